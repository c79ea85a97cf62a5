//! The start page's field, the report page and the verifier.

use coldread::sim::wallet;
use coldread::sim::web::{Page, seller};
use serde_json::json;

use super::{Html, ask, submit, visit};
use crate::harness::Server;
use crate::harness::notary::Notary;
use crate::harness::shop::{PLACE, Shop, URL, signal_ids, terms};

#[test]
fn the_field_takes_a_url_an_address_or_a_digest() {
    let shop = Shop::open("");
    let server = shop.install.serve();
    let enter = |text: &str| submit(&server, "/", &[("q", text)]);
    let report = enter(" shop.example/api ").location;
    visit(&server, &report).assert_shows(
        200,
        &[
            URL,
            "Holds",
            "Anchoring is turned off",
            "What was not checked",
        ],
    );
    let digest = report.strip_prefix("/report/").unwrap();
    assert_eq!(enter(&digest.to_uppercase()).location, report);
    assert_eq!(enter(&format!("0x{digest}")).location, report);
    let address = wallet("shop");
    assert_eq!(
        enter(&address.to_string()).location,
        format!("/address/{address:#x}")
    );
    enter("0x1234").assert_shows(400, &["40 hex digits", "value=\"0x1234\""]);

    let elsewhere = wallet("other").to_string();
    let wrong_payee = submit(&server, "/", &[("q", URL), ("pay_to", &elsewhere)]);
    visit(&server, &wrong_payee.location).assert_shows(200, &["Red flags", "E005", "Fix:"]);
}

#[test]
fn the_field_takes_what_people_paste() {
    let shop = Shop::open("");
    let server = shop.install.serve();
    let enter = |text: &str| submit(&server, "/", &[("q", text)]);
    let (address, token) = (wallet("shop"), wallet("token"));
    for pasted in [
        format!("https://basescan.org/address/{address}#tokentxns"),
        format!("basescan.org/token/{token}?a={address}"),
        format!("https://base.blockscout.com/address/{address}?tab=txs"),
        format!("https://www.x402scan.com/recipient/{address}"),
        format!("{}/address/{address}/buyers?window=7d", server.url),
        format!("\"{address}\","),
        format!("“{address}”"),
        format!("({address})."),
        format!("\u{200b}{address}\u{feff}\u{a0}"),
        format!("{address:x}"),
        format!("{}", address.into_word()),
        format!("{:x}", address.into_word()),
        format!("\"payTo\": \"{address}\","),
        format!("  'pay_to':'{address}'"),
        format!("https://basescan.org/address/{address})."),
        format!("https://polygonscan.com/address/{address}"),
        format!("https://basescan.org/advanced-filter?tkn={token}&txntype=2&fadd={address}"),
        format!("https://basescan.org/advanced-filter?fadd={token}&tadd={address}"),
        format!("https://basescan.org/tokentxns?contractaddress={token}&a={address}"),
        format!("base:{address}"),
        format!("eip155:8453:{address}"),
        format!("ethereum:{address}@8453"),
    ] {
        assert_eq!(
            enter(&pasted).location,
            format!("/address/{address:#x}"),
            "{pasted}"
        );
    }
    let transaction = format!("https://basescan.org/tx/0x{}", "ab".repeat(32));
    enter(&transaction).assert_shows(400, &["names no address"]);
    for (pasted, explanation) in [
        (format!("0x{}", "ab".repeat(32)), "a transaction's hash"),
        ("shop.eth".into(), "ENS name"),
        ("https://Shop.Base.ETH/".into(), "ENS name"),
        (
            format!("https://sepolia.basescan.org/address/{address}"),
            "test network",
        ),
        (
            format!("https://base-sepolia.blockscout.com/address/{address}"),
            "test network",
        ),
        (
            format!("https://sepolia-explorer.base.org/address/{address}"),
            "test network",
        ),
        (
            "https://explorer.solana.com/address/x?cluster=devnet".into(),
            "test network",
        ),
        (
            format!("https://basescan.org/token/{token}"),
            "names no address",
        ),
    ] {
        enter(&pasted).assert_shows(400, &[explanation]);
    }
    assert!(shop.web.take_hits().is_empty());
    for (pasted, checked) in [
        (format!("{URL})."), URL.to_owned()),
        (format!("\"url\": \"{URL}\","), URL.to_owned()),
        (format!("({URL}/a_(b))."), format!("{URL}/a_(b)")),
    ] {
        let report = server.get(&format!("/v1{}", enter(&pasted).location)).json;
        assert_eq!(report["report"]["subject"]["url"], checked, "{pasted}");
    }

    let report = enter(&format!("<{URL}>.")).location;
    visit(&server, &report).assert_shows(200, &["Well formed"]);
    for link in ["", "/report.json"].map(|end| format!("https://box.example{report}{end}")) {
        assert_eq!(enter(&link).location, report);
    }
    let lookup = enter(&format!("https://shop.example/address/{address}"));
    assert!(lookup.location.starts_with("/report/"));
}

#[test]
fn a_report_opens_with_its_price_network_payee_and_demand() {
    let shop = Shop::open("");
    let server = shop.install.serve();
    let glance = |amount: &str| {
        let mut terms = terms();
        terms["accepts"][0]["amount"] = amount.into();
        shop.sell(&terms);
        let page = visit(&server, &submit(&server, "/", &[("q", URL)]).location);
        // Advice for the seller must name the fields that it is to change.
        let (before, advice) = page.text.split_once(" for the seller</summary>").unwrap();
        let shown = before.to_owned() + advice.split_once("</details>").unwrap().1;
        for jargon in ["checked_at", "cannot_check", "payTo", "eip155"] {
            assert!(!shown.contains(jargon), "{jargon} in {shown}");
        }
        page.text.split("<form").next().unwrap().to_owned()
    };
    let (cheap, dear) = (glance("10000"), glance("5000000000"));
    let payee = format!("{:#x}", wallet("shop"));
    for shown in [
        "5,000.00 USDC",
        "High for one call",
        "<dd>Base</dd>",
        &payee,
        "Demand",
    ] {
        assert!(dear.contains(shown), "{shown} in {dear}");
    }
    assert!(cheap.contains("0.01 USDC") && !cheap.contains("High for one call"));
}

#[test]
fn a_seller_that_wants_input_can_be_checked_again_from_its_report() {
    let shop = Shop::open("");
    shop.web.serve(PLACE, Page::status(422));
    let server = shop.install.serve();
    visit(&server, "/").assert_shows(200, &["Reports are public"]);
    let page = visit(&server, &submit(&server, "/", &[("q", URL)]).location);
    page.assert_shows(
        200,
        &["<details open>", "name=\"body\"", "Reports are public"],
    );
    shop.sell(&terms());
    let again = submit(&server, "/", &[("url", URL), ("body", "{\"n\":1}")]);
    visit(&server, &again.location).assert_shows(200, &["Well formed", "{&quot;n&quot;:1}"]);
}

#[test]
fn what_a_seller_or_caller_wrote_stays_text() {
    const MARKUP: &str = "\"><a href=javascript:alert(1)>";
    let shop = Shop::open("");
    let mut terms = terms();
    for field in ["scheme", "network", "asset", "payTo", "amount"] {
        terms["accepts"][0][field] = MARKUP.into();
    }
    shop.sell(&terms);
    let server = shop.install.serve();
    let body = json!({ "note": MARKUP }).to_string();
    let report = submit(&server, "/", &[("q", URL), ("body", &body)]).location;
    let closing = format!("</textarea>{MARKUP}");
    for page in [
        visit(&server, &report),
        submit(&server, "/", &[("q", MARKUP), ("body", &closing)]),
        submit(&server, "/verify-report", &[("report", &closing)]),
    ] {
        assert!(page.text.contains("&lt;a href=javascript:alert(1)&gt;"));
        assert!(
            !page.text.contains("<a href=javascript") && !page.text.contains("href=\"https://shop")
        );
    }
}

#[test]
fn a_report_that_is_not_stored_is_shown_with_its_only_copy() {
    let shop = Shop::open("reports.stored_per_day = 1\napi.queries_per_minute = 1");
    let server = shop.install.serve();
    let lookups = [(); 2].map(|()| server.get("/v1/stats").status);
    assert_eq!(lookups, [200, 429]);
    // The cap starts over at midnight.
    let mut pages = (0..3).map(|_| submit(&server, "/", &[("q", URL)]));
    let unstored = pages.find(|page| page.status != 303).unwrap();
    unstored.assert_shows(
        200,
        &[
            "Keep this copy",
            "Holds",
            "href=\"data:application/json;base64,",
        ],
    );
}

#[test]
fn the_verifier_tells_a_sound_report_from_a_changed_or_a_strangers() {
    let (shop, stranger) = (Shop::open(""), Shop::open(""));
    let server = shop.install.serve();
    let page = submit(&server, "/", &[("q", URL)]).location;
    let report = visit(&server, &format!("{page}/report.json")).text;
    let paste = |text: &str| submit(&server, "/verify-report", &[("report", text)]);
    let payee = format!("{:#x}", wallet("shop"));
    for pasted in [
        &report,
        &page["/report/".len()..],
        &format!("{}{page}", server.url),
    ] {
        paste(pasted).assert_shows(200, &["The report holds", "0.01 USDC", &payee]);
    }
    let private = submit(&server, "/", &[("q", &format!("{URL}?key=1"))]).location;
    paste(&format!("{}{private}", server.url)).assert_shows(200, &["The report holds"]);
    paste(&private["/report/".len()..][..64]).assert_shows(404, &["private"]);
    paste(&"ab".repeat(32)).assert_shows(404, &["No report"]);
    paste(&report.replace("shop.example", "evil.example")).assert_shows(200, &["does not hold"]);
    paste(&stranger.save_report().to_string()).assert_shows(200, &["not by a trusted key"]);
    paste("{}").assert_shows(200, &["does not hold", "There is no report"]);
    paste("{").assert_shows(400, &["not JSON"]);
    paste("").assert_shows(400, &["Paste a report"]);

    let upload = |ending: &str| {
        let head = "--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"r.json\"";
        let form = format!("{head}\r\n\r\n\u{feff}{report}{ending}");
        let kind = ("content-type", "multipart/form-data; boundary=x");
        ask(&server, "POST", "/verify-report", &[kind], form.as_bytes())
    };
    upload("\r\n--x--\r\n").assert_shows(200, &["The report holds"]);
    upload("").assert_shows(400, &["did not arrive whole"]);
}

#[test]
fn the_anchor_is_shown_as_it_stands_and_a_proof_once_there_is_one() {
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings("anchor.schedule = '0 0 29 2 *'"));
    let server = shop.install.serve();
    let page = submit(&server, "/", &[("q", URL)]).location;
    let proof = format!("{page}/proof.ots");
    let pending = visit(&server, &page);
    assert!(pending.text.contains("Pending") && !pending.text.contains(&proof));
    visit(&server, &proof).assert_shows(404, &["No proof"]);

    shop.install.json(&["anchor"]);
    visit(&server, &page).assert_shows(200, &["Stamped", &proof]);
    notary.calendars[0].mine(1_800_000_000);
    shop.install.json(&["anchor"]);
    visit(&server, &page).assert_shows(200, &["Confirmed", "Bitcoin block 1 "]);
    assert_eq!(
        server.get(&proof).bytes,
        server.get(&format!("/v1{page}/proof")).bytes
    );
    let digest = &page["/report/".len()..];
    for (file, ending) in [("report.json", "json"), ("proof.ots", "ots")] {
        let reply = server.get(&format!("{page}/{file}"));
        let expected = format!("attachment; filename=\"{digest}.{ending}\"");
        assert_eq!(reply.headers["content-disposition"], expected);
    }
}

fn upload(server: &Server, parts: &[(&str, &[u8])]) -> Html {
    let mut form = Vec::new();
    for (name, bytes) in parts {
        let head = format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
        form.extend([head.as_bytes(), bytes, b"\r\n"].concat());
    }
    form.extend(b"--edge--\r\n");
    let kind = ("content-type", "multipart/form-data; boundary=edge");
    ask(server, "POST", "/verify-report", &[kind], &form)
}

#[test]
fn the_verifier_takes_a_proof_and_gives_a_revoked_key_no_way_round() {
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings("anchor.schedule = '0 0 29 2 *'"));
    let server = shop.install.serve();
    let fetch = |page: &str, file| server.get(&format!("{page}/{file}")).bytes;
    let page = submit(&server, "/", &[("q", URL)]).location;
    shop.install.json(&["anchor"]);
    notary.calendars[0].mine(1_700_000_000);
    shop.install.json(&["anchor"]);
    let (report, proof) = (fetch(&page, "report.json"), fetch(&page, "proof.ots"));

    let undated = ["What was not checked", "When it was made"];
    upload(&server, &[("file", &report)]).assert_shows(200, &undated);
    let dated = upload(&server, &[("file", &report), ("proof", &proof)]);
    dated.assert_shows(200, &["The report holds", "Confirmed", "2023-11-14"]);
    assert!(!dated.text.contains("When it was made"));
    upload(&server, &[("file", &report), ("report", &report)]).assert_shows(400, &["only one"]);

    let later = fetch(&submit(&server, "/", &[("q", URL)]).location, "report.json");
    let mismatched = upload(&server, &[("file", &later), ("proof", &proof)]);
    mismatched.assert_shows(200, &["The report is genuine", "for another digest"]);

    let keys = shop.install.json(&["keys", "show"]);
    shop.install
        .json(&["keys", "revoke", keys["keys"][0]["kid"].as_str().unwrap()]);
    let revoked = upload(&server, &[("file", &later)]);
    revoked.assert_shows(200, &["Signed by a revoked key"]);
    assert!(!revoked.text.contains("coldread verify"));
}

/// Sends the hidden fields of a report's form, and gives the new report.
fn check_again(server: &Server, digest: &serde_json::Value) -> serde_json::Value {
    let page = visit(server, &format!("/report/{}", digest.as_str().unwrap())).text;
    let hidden = page
        .split("<input type=\"hidden\" name=\"")
        .skip(1)
        .map(|input| {
            let (name, rest) = input.split_once("\" value=\"").unwrap();
            (name, rest.split('"').next().unwrap())
        });
    let location = submit(server, "/", &Vec::from_iter(hidden)).location;
    server.get(&format!("/v1{location}")).json
}

#[test]
fn checking_again_keeps_the_method_and_another_methods_payee_is_no_change() {
    let shop = Shop::open("");
    let sell = |by_get: &'static str, by_post: &'static str| {
        shop.web.handle(PLACE, move |hit| {
            match if hit.method == "GET" { by_get } else { by_post } {
                "" => Page::status(405),
                payee => Page::payment_required(&seller::terms(URL, wallet(payee))),
            }
        });
    };
    let has_changed = |answer: &serde_json::Value| signal_ids(answer).contains("E006");
    sell("first", "second");
    shop.install.sync();
    let server = shop.install.serve();
    let check = |method| {
        server
            .post("/v1/check", &json!({"url": URL, "method": method}))
            .json
    };
    for (method, described) in [("POST", "POST"), ("GET", "GET"), ("auto", "GET")] {
        let first = check(method);
        let again = check_again(&server, &first["digest"]["hex"]);
        assert_eq!(again["report"]["subject"]["method"], described);
        assert_eq!(signal_ids(&again), signal_ids(&first), "{method}");
        assert!(!has_changed(&first), "{method}");
    }
    sell("first", "third");
    assert!(has_changed(&check("POST")) && !has_changed(&check("GET")));

    // A seller cannot hide a new payee by moving to the other method.
    let moved = json!({"url": format!("{URL}?moved")});
    sell("first", "");
    assert!(!has_changed(&server.post("/v1/check", &moved).json));
    sell("", "second");
    for _ in 0..2 {
        assert!(has_changed(&server.post("/v1/check", &moved).json));
    }
}
