//! Which listing a look belongs to, and what it makes of each kind of answer.

use coldread::sim::wallet;
use coldread::sim::web::Page;
use coldread::sim::web::seller::terms;
use serde_json::{Value, json};

use super::alerts::{MONITOR, URL, event, let_it_look, shop};
use super::{
    PROBED_FAST, Town, UNPROBED, column, found, history_path, listed, listing, once_walked,
};
use crate::model::assert_has;
use crate::pages::visit;

fn priced(amount: &str) -> Value {
    let mut terms = terms(URL, wallet("shop"));
    terms["accepts"][0]["amount"] = amount.into();
    terms
}

fn declaring(url: &str, input: Value, amount: &str) -> Value {
    let mut item = listed(url, "", wallet("shop"));
    item["accepts"][0]["amount"] = amount.into();
    item["extensions"] = json!({"bazaar": {"info": {"input": input}}});
    item
}

fn sell_by_method(town: &Town) {
    town.web
        .handle("shop.example/api", |hit| match &*hit.method {
            "GET" => Page::payment_required(&priced("1000")),
            _ => Page::payment_required(&priced("2000")),
        });
}

#[test]
fn each_method_and_tool_has_a_listing_and_only_get_and_post_are_probed() {
    let town = Town::new(&["shop.example", "tools.example"]);
    sell_by_method(&town);
    let (mcp, put) = ("https://tools.example/mcp", "https://tools.example/put");
    let tool = |name, amount| declaring(mcp, json!({"type": "mcp", "toolName": name}), amount);
    let list = town.list(vec![
        declaring(URL, json!({"method": "GET"}), "1"),
        declaring(URL, json!({"method": "post"}), "2"),
        declaring(URL, json!({"method": "DELETE"}), "3"),
        declaring(put, json!({"method": "PUT"}), "4"),
        tool("get_quote", "5"),
        tool("translate", "6"),
        tool("summarise", "7"),
    ]);
    let server = town.serve(&[&list, PROBED_FAST, "directory.refresh = '1s'"]);
    let with = |query: &str| format!("{}&{query}", history_path(URL));
    for (method, units) in [("GET", "1000"), ("POST", "2000")] {
        let path = with(&format!("method={method}"));
        let seen = server.wait_for(&path, |seen| seen["uptime"]["probes"].as_u64() >= Some(3));
        assert_has(&seen["listing"], json!({"units": units, "state": "up"}));
    }
    let answer = server.get("/v1/directory").json;
    let mut prices = column(&answer["results"], "units");
    prices.sort();
    assert_eq!(prices, ["1000", "2000", "3", "4", "5", "6", "7"]);
    let quote = server.get("/v1/directory?q=quote").json["results"].take();
    assert_eq!(column(&quote, "tool"), ["get_quote"]);

    assert_has(
        &listing(&server, put),
        json!({"method": "PUT", "state": null, "failure": null}),
    );
    visit(&server, &format!("/directory/endpoint?url={put}"))
        .assert_shows(200, &["Not probed", "It takes PUT"]);
    visit(&server, "/directory?q=translate").assert_shows(200, &["&amp;tool=translate"]);
    let hits = town.web.take_hits();
    assert!(!hits.iter().any(|hit| hit.target.starts_with("tools.")));
}

#[test]
fn checks_of_get_and_post_make_a_listing_each() {
    let town = Town::new(&["shop.example"]);
    sell_by_method(&town);
    town.configure(&[]);
    for method in ["GET", "POST", "GET"] {
        town.install.json(&["check", URL, "--method", method]);
    }
    let mut prices = column(&town.install.json(&["find"])["results"], "units");
    prices.sort();
    assert_eq!(prices, ["1000", "2000"]);
}

#[test]
fn a_url_that_stops_giving_its_price_is_down_whatever_it_answers() {
    let disabled = Page::status(402).header("x-vercel-error", "DEPLOYMENT_DISABLED");
    let answers = [
        (
            disabled.body("Payment required\n\nDEPLOYMENT_DISABLED"),
            "HTTP 402, but names no way to pay",
        ),
        (Page::status(400), "HTTP 400"),
        (Page::status(429), "HTTP 429"),
    ];
    let town = Town::new(&["shop.example"]);
    let urls = [0, 1, 2].map(|number| format!("{URL}/{number}"));
    for url in &urls {
        town.sell(url, &terms(url, wallet("shop")));
    }
    let needs_input = format!("{URL}/needs-input");
    town.answer(&needs_input, Page::status(400));
    let all = [&urls[..], std::slice::from_ref(&needs_input)].concat();
    let server = town.serve(&[&format!("monitor.urls = {all:?}\nmonitor.every = '1s'")]);
    for (url, (page, _)) in urls.iter().zip(&answers) {
        let_it_look(&server, url, 1);
        town.answer(url, page.clone());
    }
    for (url, (_, why)) in urls.iter().zip(answers) {
        let seen = server.wait_for(&history_path(url), |seen| {
            seen["listing"]["state"] == "down"
        });
        assert_eq!(column(&seen["changes"], "kind"), ["down"]);
        assert!(seen["uptime"]["answered"].as_u64() < seen["uptime"]["probes"].as_u64());
        visit(&server, &format!("/directory/endpoint?url={url}")).assert_shows(
            200,
            &["The last try failed, on 20", why, "Last known price"],
        );
    }
    assert_eq!(
        column(&server.get("/v1/events").json["events"], "kind"),
        ["down"; 3]
    );
    assert_has(
        &listing(&server, &needs_input),
        json!({"state": "up", "failure": null}),
    );
}

#[test]
fn what_a_check_finds_shows_on_the_listing_and_moves_it_below_working_ones() {
    let town = Town::new(&["shop.example"]);
    let [gone, broken, input] = ["gone", "broken", "input"].map(|name| format!("{URL}/{name}"));
    let working = Vec::from_iter((0..5).map(|number| format!("{URL}/{number}")));
    let all = [&gone, &broken, &input].into_iter().chain(&working);
    let mut items = Vec::from_iter(all.map(|url| listed(url, "Tea", wallet("shop"))));
    items[0]["method"] = "POST".into();
    town.sell(&broken, &priced("0.01"));
    town.answer(&input, Page::status(400));
    let server = town.serve(&[&town.list(items), UNPROBED]);
    once_walked(&server);
    let check = |request: Value| assert_eq!(server.post("/v1/check", &request).status, 200);
    for url in [&gone, &broken, &input] {
        check(json!({ "url": url }));
    }
    // Neither of these is the request that the listing is for.
    check(json!({"url": working[0], "method": "POST"}));
    check(json!({"url": format!("{}?own=input", working[1])}));

    let results = server.get("/v1/directory?q=tea").json["results"].take();
    let groups = "leading leading leading further further further failing failing";
    assert_eq!(column(&results, "group").join(" "), groups);
    let mut last = column(&results, "url").split_off(6);
    last.sort();
    assert_eq!(last, [broken.clone(), gone.clone()]);
    let explained = [
        "Last try failed",
        "Broken terms",
        "More from the same sellers",
        "These failed",
    ];
    visit(&server, "/directory?q=tea").assert_shows(200, &explained);

    town.sell(&broken, &priced("10000"));
    check(json!({ "url": broken }));
    assert_eq!(listing(&server, &broken)["failure"], json!(null));
    assert_eq!(found(&server, "offset=7"), [gone]);
}

#[test]
fn a_feed_entrys_link_outlives_the_monitor() {
    let town = shop();
    let server = town.serve(&[&MONITOR.replace("/api", "/api?key=SECRET")]);
    let_it_look(&server, &format!("{URL}?key=SECRET"), 1);
    town.answer(URL, Page::status(503));
    event(&server, 1);
    let feed = String::from_utf8(server.get("/v1/events.atom").bytes).unwrap();
    let link = &feed[feed.find("/directory/endpoint").unwrap()..];
    let link = link.split('"').next().unwrap().replace("&amp;", "&");
    visit(&server, &link).assert_shows(200, &["Monitored endpoint", "HTTP 503"]);

    drop(server);
    let server = town.serve(&[]);
    server.wait_for("/v1/directory", |answer| answer["listings"] == 0);
    let page = visit(&server, &link);
    page.assert_shows(200, &["No longer monitored", "HTTP 503"]);
    assert!(!page.text.contains("SECRET"));
}

#[test]
fn work_goes_on_after_the_clock_was_a_month_ahead() {
    let town = shop();
    let list = town.list(vec![listed(URL, "Tea", wallet("first"))]);
    let server = town.serve(&[&list, PROBED_FAST]);
    server.wait_for(&history_path(URL), |seen| {
        seen["uptime"]["probes"] == 1 && seen["listing"]["verdict_at"].is_string()
    });
    drop(server);
    let db = rusqlite::Connection::open(town.install.path().join("data/directory.sqlite")).unwrap();
    let a_month_on = "
        UPDATE listings SET due = due + MONTH, seen_at = seen_at + MONTH, looked_at = looked_at + MONTH;
        UPDATE hosts SET rests_until = rests_until + MONTH, first_due = first_due + MONTH;
        UPDATE payees SET turn_at = turn_at + MONTH, customers = 77;
        UPDATE origins SET named_at = named_at + MONTH;";
    db.execute_batch(&a_month_on.replace("MONTH", "2592000000"))
        .unwrap();
    // More payees than are judged in one batch, whose turns would always come first.
    for number in 0..250 {
        let payee = format!("{:#x}", wallet(&number.to_string()));
        db.execute(
            "INSERT INTO payees (payee, turn_at) VALUES (?, 2)",
            [&payee],
        )
        .unwrap();
        db.execute("INSERT INTO listing_payees VALUES (?, 0, 1)", [&payee])
            .unwrap();
    }

    let server = town.install.serve();
    server.wait_for(&history_path(URL), |seen| {
        seen["uptime"]["probes"] == 2 && seen["listing"]["customers"] != 77
    });
    town.sell(URL, &priced("20000"));
    server.post("/v1/check", &json!({ "url": URL }));
    assert_eq!(listing(&server, URL)["units"], "20000");
}
