//! Who can open a private report, and what deleting a report removes.

use coldread::sim::wallet;
use serde_json::{Value, json};

use super::{SECRET, WITH_TOKEN, digest_of, link_query, sell_with_echo, settings};
use crate::harness::notary::Notary;
use crate::harness::shop::{self, PLACE, Shop, URL};
use crate::harness::{Reply, Server};
use crate::reports::mcp::call;

fn text(reply: &Reply) -> String {
    String::from_utf8_lossy(&reply.bytes).into_owned()
}

#[test]
fn a_query_or_a_body_makes_a_report_private_unless_it_is_published() {
    let shop = Shop::open(&settings(""));
    let server = shop.install.serve();
    let with_key = format!("{URL}?key={SECRET}");
    let by_route = |request| server.post("/v1/check", &request).json;
    let by_command = |args: &[&str]| shop.install.json(&[&["check"], args].concat());
    for (answer, is_private) in [
        (by_route(json!({"url": URL})), false),
        (by_route(json!({"url": format!("{URL}?#{SECRET}")})), false),
        (by_route(json!({"url": with_key})), true),
        (by_route(json!({"url": URL, "body": {}})), true),
        (by_route(json!({"url": with_key, "publish": false})), true),
        (by_route(json!({"url": with_key, "publish": true})), false),
        (server.get(&format!("/v1/check?url={with_key}")).json, true),
        (by_command(&[URL, "--body", "[1]"]), true),
        (by_command(&["--publish", URL, "--body", "[1]"]), false),
    ] {
        let subject = &answer["report"]["subject"];
        assert_eq!(answer["stored"], true, "{subject}");
        assert_eq!(answer["private"], is_private, "{subject}");
        let link = answer["report_url"].as_str().unwrap();
        assert_eq!(link.contains('?'), is_private, "{subject}");
        let by_digest = server.get(&format!("/v1/report/{}", digest_of(&answer)));
        assert_eq!(by_digest.status, if is_private { 404 } else { 200 });
    }
    let printed = shop.install.run(&["check", &with_key]).stdout;
    assert!(printed.contains("Private link") && printed.contains("?secret="));
}

#[test]
fn only_its_own_link_or_a_token_opens_a_private_report() {
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings(&settings("")));
    let check = || {
        shop.install
            .json(&["check", &format!("{URL}?key={SECRET}")])
    };
    let (answer, other) = (check(), check());
    let (digest, query) = (digest_of(&answer), link_query(&answer));
    shop.install.json(&["anchor"]);
    let server = shop.install.serve();

    for path in [
        format!("/v1/report/{digest}"),
        format!("/report/{digest}"),
        format!("/report/{digest}/report.json"),
    ] {
        let by_link = server.get(&format!("{path}{query}"));
        let by_token = server.request("GET", &path, &WITH_TOKEN, &[]);
        for opened in [by_link, by_token] {
            assert!(opened.status == 200 && text(&opened).contains(SECRET));
            let caching = opened.headers["cache-control"].to_str().unwrap();
            assert!(caching.contains("private") || caching.contains("no-store"));
        }
        let cut_short = &query[..query.len() - 1];
        for wrong in ["", "?secret=", "?secret=x", cut_short, link_query(&other)] {
            let refused = server.get(&format!("{path}{wrong}"));
            assert!(refused.status == 404 && text(&refused).contains("private"));
        }
    }
    let page = server.get(&format!("/report/{digest}{query}"));
    assert!(text(&page).contains(&format!("/report/{digest}/report.json{query}")));

    // A relay's token admits the request, and opens nothing for the caller behind the relay.
    let relayed = [WITH_TOKEN[0], ("coldread-relayed-for", "203.0.113.9")];
    let status = |query| {
        let path = format!("/v1/report/{digest}{query}");
        server.request("GET", &path, &relayed, &[]).status
    };
    assert_eq!((status(""), status(query)), (404, 200));

    let tool_opens = |arguments| {
        let reply = server.post("/mcp", &call("coldread_get_report", arguments));
        text(&reply).contains(SECRET)
    };
    let secret = query.trim_start_matches("?secret=");
    assert!(tool_opens(json!({"digest": answer["report_url"]})));
    assert!(tool_opens(json!({"digest": digest, "secret": secret})));
    assert!(!tool_opens(json!({"digest": digest})));

    let shown = shop.install.json(&["reports", "show", digest]);
    assert_eq!(shown["report_url"], answer["report_url"]);
    assert_eq!(shown["anchor"]["status"], "stamped");
    let link = format!("{}/v1/report/{digest}{query}", server.url);
    assert_eq!(shop.install.json(&["verify", &link])["valid"], true);
    assert_eq!(
        server.get(&format!("/v1/report/{digest}/proof")).status,
        200
    );
}

#[test]
fn the_start_page_leads_to_a_private_report_by_its_link() {
    let shop = Shop::open(&settings(""));
    let server = shop.install.serve();
    let submit = |fields: &[(&str, &str)]| {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let form = form.extend_pairs(fields).finish();
        let reply = server.request("POST", "/", &[], form.as_bytes());
        reply.headers["location"].to_str().unwrap().to_owned()
    };
    let with_key = format!("{URL}?key={SECRET}");
    let private = submit(&[("q", &with_key)]);
    assert!(text(&server.get(&private)).contains("This report is private"));
    assert_eq!(
        submit(&[("q", &format!("{}/v1{private}", server.url))]),
        private
    );

    let published = submit(&[("q", &with_key), ("publish", "true")]);
    assert!(!published.contains('?') && server.get(&published).status == 200);
}

#[test]
fn the_gate_reads_a_private_report_only_for_its_link_or_a_token() {
    let shop = Shop::open(&settings(""));
    let answer = shop
        .install
        .json(&["check", &format!("{URL}?key={SECRET}")]);
    let server = shop.install.serve();
    let finds_report = |named: &Value, headers: &[(&str, &str)]| {
        let mut payment = shop::terms()["accepts"][0].take();
        payment["from"] = json!(wallet("buyer"));
        payment["reportDigest"] = named.clone();
        let reply = server.request(
            "POST",
            "/preflight",
            headers,
            payment.to_string().as_bytes(),
        );
        assert_eq!(reply.status, 200, "{}", reply.json);
        assert!(!text(&reply).contains(link_query(&answer)));
        !text(&reply).contains("report_not_found")
    };
    assert!(!finds_report(&answer["digest"]["hex"], &[]));
    assert!(finds_report(&answer["digest"]["hex"], &WITH_TOKEN));
    assert!(finds_report(&answer["report_url"], &[]));
}

fn listed_urls(server: &Server) -> Vec<Value> {
    let results = server.get("/v1/directory").json["results"].take();
    let results = results.as_array().unwrap().iter();
    results.map(|listing| listing["url"].clone()).collect()
}

#[test]
fn a_deleted_report_leaves_only_its_digest_and_its_proof() {
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings(&settings("")));
    let key_in_path = format!("shop.example/{SECRET}");
    sell_with_echo(&shop, PLACE);
    sell_with_echo(&shop, &key_in_path);
    let server = shop.install.serve();
    let check = |request| server.post("/v1/check", &request).json;
    let mistakes = [
        check(json!({"url": format!("{URL}?key={SECRET}"), "publish": true})),
        check(json!({"url": format!("https://{key_in_path}")})),
    ];
    let kept = check(json!({"url": URL}));
    shop.install.json(&["anchor"]);
    assert_eq!(listed_urls(&server).len(), 2);

    let database = shop.install.path().join("data/reports.sqlite");
    for mistake in &mistakes {
        let digest = digest_of(mistake);
        let sql = "SELECT substr(envelope, 100, 32) FROM reports JOIN digests USING (sequence)
                   WHERE digest = unhex(?)";
        let db = rusqlite::Connection::open(&database).unwrap();
        let stored: Vec<u8> = db.query_row(sql, [digest], |row| row.get(0)).unwrap();
        drop(db);
        let is_on_disk = || {
            let files = [database.clone(), database.with_extension("sqlite-wal")];
            let bytes = files.map(|file| std::fs::read(file).unwrap()).concat();
            bytes.windows(stored.len()).any(|window| window == stored)
        };
        let proof = || server.get(&format!("/v1/report/{digest}/proof"));
        let proof_before = proof();
        assert!(is_on_disk() && proof_before.status == 200);

        let delete = || shop.install.run(&["reports", "delete", digest]);
        assert_eq!(delete().code, 0);
        let gone = server.request("GET", &format!("/v1/report/{digest}"), &WITH_TOKEN, &[]);
        assert_eq!(gone.status, 404);
        assert!(!is_on_disk());
        assert_eq!(proof().bytes, proof_before.bytes);
        delete().assert_fails(1, "no longer kept");
    }

    assert_eq!(listed_urls(&server), [URL]);
    assert!(!text(&server.get("/v1/directory")).contains(SECRET));
    let left = shop.install.json(&["reports", "list"])["reports"].take();
    assert_eq!(left.as_array().unwrap().len(), 1);
    assert_eq!(left[0]["digest"], digest_of(&kept));
    let unknown = shop.install.run(&["reports", "delete", &"0".repeat(64)]);
    unknown.assert_fails(1, "no report with that digest");
}
