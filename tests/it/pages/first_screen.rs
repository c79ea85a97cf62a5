//! What a report says first, on its page, from `check` and in the MCP brief.

use alloy::primitives::Address;
use coldread::sim::web::{Page, seller};
use coldread::sim::{Chain, Transfer, wallet};
use serde_json::{Value, json};

use super::{submit, visit};
use crate::harness::Server;
use crate::harness::shop::{PLACE, Shop, URL};

const SOLANA_PAYEE: &str = "9WzDXwBbmkg8ZTbNMqUxvQRAyrZzDsGYdLVL9zYtAWWM";

/// One row of the first screen: the values of its attributes, and its HTML.
#[derive(Debug)]
pub struct Row {
    pub entries: String,
    pub amount: String,
    pub pay_to: String,
    pub html: String,
}

pub fn rows(page: &str) -> Vec<Row> {
    let row = |start: &str| {
        let html = start.split("</dl>").next().unwrap();
        let attribute = |name: &str| {
            let (_, rest) = html.split_once(&format!("data-{name}=\"")).unwrap();
            rest.split('"').next().unwrap().to_owned()
        };
        Row {
            entries: attribute("entries"),
            amount: attribute("amount"),
            pay_to: attribute("pay-to"),
            html: html.split_once('>').unwrap().1.to_owned(),
        }
    };
    page.split("<dl class=\"way\"").skip(1).map(row).collect()
}

fn verdict_box(page: &str) -> &str {
    let (_, rest) = page.split_once("<section class=\"verdict").unwrap();
    rest.split("</section>").next().unwrap()
}

fn entry(payee: &str, changes: Value) -> Value {
    let mut entry = seller::terms(URL, wallet(payee))["accepts"][0].take();
    for (name, value) in changes.as_object().unwrap() {
        entry[name] = value.clone();
    }
    entry
}

fn on_polygon(payee: &str) -> Value {
    let usdc = "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359";
    entry(payee, json!({"network": "eip155:137", "asset": usdc}))
}

fn on_solana() -> Value {
    let changes = json!({
        "network": "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp",
        "asset": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v",
        "payTo": SOLANA_PAYEE,
        "extra": {"feePayer": "2wKupLR9q6wXYppw8Gr2NvWxKBUqm4PPJKkQfoxHDBg4"},
    });
    entry("unused", changes)
}

/// `busy` has six customers with newly minted money, and `ring` funds all of its six buyers.
fn market() -> (Shop, Server) {
    let shop = Shop::open("api.checks_per_minute = 0");
    let head = shop.chain.head();
    for number in 0..6 {
        for (seller, funder) in [("busy", Address::ZERO), ("ring", wallet("ring"))] {
            let buyer = wallet(&format!("buyer {number} of {seller}"));
            let payment = Transfer::authorized(buyer, wallet(seller), 10_000);
            shop.chain
                .put(head - 2000, &[Transfer::plain(funder, buyer, 50_000)]);
            shop.chain.put(head - 100 - number, &[payment; 5]);
        }
    }
    shop.install.sync();
    let server = shop.install.serve();
    (shop, server)
}

/// Each offer gets a URL of its own, so that none is a change from the one before.
fn offer(shop: &Shop, case: &str, accepts: &[Value]) -> String {
    let url = format!("{URL}/{case}");
    let mut terms = seller::terms(&url, wallet("unused"));
    terms["accepts"] = json!(accepts);
    shop.web
        .serve(&format!("{PLACE}/{case}"), Page::payment_required(&terms));
    url
}

fn page_of(server: &Server, url: &str) -> String {
    visit(server, &submit(server, "/", &[("q", url)]).location).text
}

fn brief_of(server: &Server, url: &str) -> Value {
    let params = json!({"name": "coldread_check", "arguments": {"url": url, "brief": true}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    server.post("/mcp", &call).json["result"]["structuredContent"].take()
}

#[test]
fn no_entry_is_shown_with_the_customers_of_another_address() {
    let (shop, server) = market();
    let (busy, stranger) = (wallet("busy").to_string(), wallet("stranger").to_string());
    for (case, first, payee, amount) in [
        ("solana", on_solana(), SOLANA_PAYEE, "10000"),
        ("polygon", on_polygon("stranger"), &stranger, "10000"),
        (
            "dust",
            entry("stranger", json!({"amount": "99"})),
            &stranger,
            "99",
        ),
        ("new", entry("stranger", json!({})), &stranger, "10000"),
    ] {
        let url = offer(&shop, case, &[first, entry("busy", json!({}))]);
        let [own, borrowed] = <[Row; 2]>::try_from(rows(&page_of(&server, &url))).unwrap();
        assert_eq!(
            [&own.entries, &own.amount, &own.pay_to],
            ["0", amount, payee]
        );
        assert!(
            own.html.to_lowercase().contains(&payee.to_lowercase()),
            "{own:?}"
        );
        let demand = if case == "new" {
            "No payments"
        } else {
            "Not measured"
        };
        assert!(
            own.html.contains(demand) && !own.html.contains("6 customers"),
            "{own:?}"
        );
        assert!(
            borrowed.pay_to == busy && borrowed.html.contains("6 customers"),
            "{borrowed:?}"
        );

        let accepts = brief_of(&server, &url)["accepts"].take();
        assert_eq!(
            [&accepts[0]["pay_to"], &accepts[1]["pay_to"]],
            [payee, &busy]
        );
        assert!(
            accepts[0]["customers"] != 6 && accepts[1]["customers"] == 6,
            "{accepts}"
        );

        let printed = shop.install.run(&["check", &url]).stdout;
        let terms = Vec::from_iter(printed.split("\nSignals").next().unwrap().split("\nTerms"));
        assert!(
            terms[1].contains(payee) && !terms[1].contains("6 customers"),
            "{printed}"
        );
        assert!(
            terms[2].contains(&busy) && terms[2].contains("6 customers"),
            "{printed}"
        );
    }
}

#[test]
fn entries_that_no_stock_client_picks_do_not_hide_the_one_that_it_pays() {
    let (shop, server) = market();
    let decoy = entry("busy", json!({"scheme": "novel", "amount": "100"}));
    let mut accepts = vec![decoy.clone(); 5];
    accepts.push(entry("ring", json!({"amount": "900000"})));
    let url = offer(&shop, "decoys", &accepts);

    let page = page_of(&server, &url);
    let [paid] = <[Row; 1]>::try_from(rows(&page)).unwrap();
    assert_eq!(
        [paid.entries, paid.pay_to],
        ["5".into(), wallet("ring").to_string()]
    );
    assert!(paid.html.contains("0.90 USDC") && paid.html.contains("Self-dealt"));
    assert!(page.contains("Left out: 5 ways"));

    let brief = brief_of(&server, &url);
    let expected = json!([{"accept_index": 5, "price": "0.9 USDC", "verdict": "self_dealt"}]);
    crate::model::assert_has(&brief, json!({"accepts": expected, "accepts_truncated": 5}));

    let page = page_of(
        &server,
        &offer(&shop, "only-decoys", std::slice::from_ref(&decoy)),
    );
    assert!(rows(&page).len() == 1 && page.contains("can pay none of these"));
    accepts.splice(..0, vec![decoy; 30]);
    assert!(
        page_of(&server, &offer(&shop, "past-the-list", &accepts))
            .contains("4 more ways to pay than")
    );
}

#[test]
fn one_price_and_payee_on_several_networks_share_a_row_and_a_deposit_is_named() {
    let (shop, server) = market();
    let extra = json!({"name": "USD Coin", "version": "2", "receiverAuthorizer": wallet("busy"), "minDeposit": "5000000000"});
    let channel = entry(
        "busy",
        json!({"scheme": "batch-settlement", "extra": extra}),
    );
    let url = offer(
        &shop,
        "networks",
        &[on_polygon("busy"), channel, entry("busy", json!({}))],
    );
    let [direct, channel] = <[Row; 2]>::try_from(rows(&page_of(&server, &url))).unwrap();
    assert_eq!(direct.entries, "0 2");
    assert!(direct.html.contains("Polygon, Base") && direct.html.contains("6 customers on Base"));
    assert!(channel.html.contains("5,000.00 USDC"), "{channel:?}");
    assert_eq!(
        brief_of(&server, &url)["accepts"][1]["deposit"],
        "5000 USDC"
    );
}

#[test]
fn an_amber_or_red_verdict_comes_with_its_main_reason() {
    let (shop, server) = market();
    let slow_ring = entry("ring", json!({"maxTimeoutSeconds": 5}));
    let wrong_domain = entry("ring", json!({"extra": {"name": "USDC", "version": "2"}}));
    for (case, entry, cause) in [("amber", slow_ring, "P010"), ("red", wrong_domain, "X118")] {
        let url = offer(&shop, case, &[entry]);
        let report = server.post("/v1/check", &json!({"url": url})).json["report"].take();
        let lists = [&report["signals"], &report["parts"]["endpoint"]["findings"]];
        let mut all = lists.into_iter().flat_map(|list| list.as_array().unwrap());
        let found = all.find(|found| found["id"] == cause).unwrap();
        let reason = found["text"]
            .as_str()
            .or(found["message"].as_str())
            .unwrap();

        assert_eq!(brief_of(&server, &url)["main_reason"], reason);
        let printed = shop.install.run(&["check", &url]).stdout;
        assert!(
            printed.lines().nth(2).unwrap().ends_with(reason),
            "{printed}"
        );
        let page = page_of(&server, &url);
        // The page rewords field names, so the reason is compared with its own list below.
        let shown = verdict_box(&page).split_once("<p>").unwrap().1;
        let (shown, more) = shown.split_once(" <a href=\"#signals\">").unwrap();
        assert!(
            page.to_lowercase()
                .contains(&format!("{shown} <code class=\"muted\">{cause}").to_lowercase()),
            "{shown}"
        );
        assert!(more.starts_with("1 more warning<"));
    }
}

#[test]
fn a_site_that_answers_is_not_called_unreachable() {
    let shop = Shop::open("");
    let server = shop.install.serve();
    for (status, title) in [
        (200, "Asks for no payment"),
        (404, "Nothing at this URL"),
        (403, "The request was refused"),
        (502, "The server gave an error"),
    ] {
        shop.web.serve(PLACE, Page::status(status));
        let page = page_of(&server, URL);
        assert!(
            verdict_box(&page).contains(title) && !page.contains("Unreachable"),
            "{status}"
        );
    }
    assert!(verdict_box(&page_of(&server, "https://absent.example/")).contains("Unreachable"));
    drop(server);

    // Without the simulated authority's root, the seller's certificate is untrusted.
    let file = shop.install.path().join("config.toml");
    let settings = std::fs::read_to_string(&file).unwrap();
    let others = Vec::from_iter(settings.lines().filter(|line| !line.contains("ca_file")));
    std::fs::write(file, others.join("\n")).unwrap();
    let page = page_of(&shop.install.serve(), URL);
    assert!(
        verdict_box(&page).contains("No secure connection")
            && page.contains("Serve a current certificate")
    );
}

#[test]
fn the_host_stands_whole_and_apart_from_the_path_that_may_be_cut() {
    let shop = Shop::open("");
    let host = format!(
        "api.honest.example.{0}.{0}.{0}.other.example",
        "a".repeat(60)
    );
    let page = page_of(&shop.install.serve(), &format!("https://{host}/api?q=1"));
    let heading = format!("<h1><bdi class=\"foreign\">https://{host}</bdi><span class=\"path\">");
    assert!(page.contains(&heading), "{page}");
}
