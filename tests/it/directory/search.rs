//! Ranking, filters, proof of a payTo, and the ways in.

use coldread::sim::web::Agent;
use coldread::sim::web::seller::{OfferKey, offer_payload, terms, with_offers};
use coldread::sim::{market, wallet};
use serde_json::{Value, json};

use super::{PROBED_FAST, Town, UNPROBED, column, found, history_path, listed, once_walked};
use crate::harness::{now, with_node};
use crate::model::assert_has;
use crate::pages::visit;

const HOSTILE: &str = "Weather <script>alert(1)</script>";

fn url(name: &str) -> String {
    format!("https://{name}.example/api")
}

#[test]
fn results_go_by_outside_customers_and_every_way_in_agrees() {
    let town = Town::on(with_node(market::chain(now())), &[]);
    let mut items = Vec::from_iter(
        ["ring", "fleet", "honest", "nobody"].map(|name| listed(&url(name), HOSTILE, wallet(name))),
    );
    items[1]["accepts"][0]["amount"] = "10001".into();
    let mut elsewhere = listed(&url("testnet"), "Weather", wallet("honest"));
    elsewhere["accepts"][0]["network"] = "base-sepolia".into();
    items.push(elsewhere);
    let history = "indexer.backfill = '8d'\npayers.max_lag = '1h'";
    town.configure(&[history]);
    town.install.sync();
    let server = town.serve(&[&town.list(items), UNPROBED, history]);
    server.wait_for("/v1/directory?q=weather", |answer| {
        answer["listings"] == 5 && !answer.to_string().contains("incomplete")
    });
    super::once_judged(&server);
    let all = server.get("/v1/directory?q=weather").json;

    let rows = all["results"].as_array().unwrap();
    for (row, name) in rows.iter().zip(["honest", "fleet"]) {
        let demand = server.get(&format!("/v1/demand/{}", wallet(name))).json["demand"].take();
        let expected = json!({
            "url": url(name), "description": HOSTILE, "proven": false,
            "verdict": demand["verdict"], "customers": demand["customers"],
        });
        assert_has(row, expected);
    }
    let unseen = json!({"url": url("testnet"), "verdict": null, "customers": null});
    assert_has(&rows[4], unseen);
    for (query, names) in [
        ("min_customers=2", &["honest"][..]),
        ("verdict=self_dealt", &["ring"]),
        ("q=WEATHER&verdict=no_payments&max_price=0.01", &["nobody"]),
        ("min_customers=1&max_price=0.01", &["honest"]),
        ("min_customers=1&max_price=0.010001", &["honest", "fleet"]),
        ("max_price=0", &[]),
        ("network=base-sepolia", &["testnet"]),
        ("q=https://ring.example/api", &["ring"]),
        (&format!("q={}", wallet("fleet")), &["fleet"]),
        ("q=%22ring%22+(*:%5E-%00", &["ring"]),
        ("q=ring+OR+fleet", &[]),
        ("limit=1&offset=1", &["fleet"]),
    ] {
        let expected = Vec::from_iter(names.iter().map(|name| url(name)));
        assert_eq!(found(&server, query), expected, "{query}");
    }
    let long = format!("q={}", "a".repeat(501));
    for query in [
        "max_price=-1",
        "verdict=good",
        "network=mars",
        "qq=a",
        &long,
    ] {
        let reply = server.get(&format!("/v1/directory?{query}"));
        let field = query.split('=').next().unwrap();
        let detail = reply.json["detail"].as_str().unwrap();
        assert!(reply.status == 400 && detail.starts_with(field), "{detail}");
    }

    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
        "name": "coldread_find", "arguments": {"q": "weather"},
    }});
    let by_tool = server.post("/mcp", &call).json["result"]["structuredContent"].take();
    assert_eq!(
        by_tool["untrusted_text"]["fields"][0],
        "results[].description"
    );
    let by_command = |args: &[&str]| town.install.json(args);
    for answer in [
        by_tool,
        by_command(&["find", "weather"]),
        by_command(&["find", "--q", "weather"]),
    ] {
        assert_eq!(
            column(&answer["results"], "url"),
            column(&all["results"], "url")
        );
    }

    let page = visit(&server, "/directory?q=weather");
    page.assert_shows(200, &["&lt;script&gt;", "Self-dealt", "Customers unknown"]);
    assert!(!page.text.contains("<script>"));
    visit(&server, "/directory?q=kept&max_price=x").assert_shows(400, &["Top price: ", "kept"]);
    visit(&server, "/sellers").assert_shows(200, &["Named, without proof, by", "fleet.example"]);

    for page in ["", "/wallet"] {
        let path = format!("/address/{:#x}{page}", wallet("customer 4"));
        visit(&server, &path).assert_shows(200, &["honest.example"]);
    }

    let badge = server.get(&format!("/badge/{}.svg", wallet("ring")));
    assert_eq!(badge.headers["content-type"], "image/svg+xml");
    let (svg, ring) = (String::from_utf8(badge.bytes).unwrap(), wallet("ring"));
    assert!(svg.contains(">self-dealt · 20") && svg.contains(&format!("/address/{ring:#x}\"")));
    assert_eq!(server.get("/badge/0x12.svg").status, 400);
}

#[test]
fn with_nothing_read_there_is_no_count_and_no_verdict() {
    let town = Town::new(&[]);
    town.node.set(|faults| faults.chain_id = Some(1));
    let list = town.list(vec![listed(&url("shop"), "", wallet("shop"))]);
    let server = town.serve(&[&list, UNPROBED]);
    let row = once_walked(&server)["results"][0].take();
    assert_has(&row, json!({"verdict": "incomplete", "customers": null}));
    let badge = server.get(&format!("/badge/{}.svg", wallet("shop"))).bytes;
    assert!(String::from_utf8(badge).unwrap().contains(">incomplete · "));
}

#[test]
fn no_host_or_address_fills_a_page_and_paging_still_gives_all() {
    let town = Town::new(&[]);
    let mut items = Vec::new();
    for n in 0..120 {
        items.push(listed(
            &format!("https://big.example/{n}"),
            "Tea",
            wallet("big"),
        ));
        items.push(listed(&url(&format!("clone{n}")), "Tea", wallet("cloned")));
    }
    items.extend(["a", "b"].map(|name| listed(&url(name), "Tea", wallet(name))));
    let server = town.serve(&[&town.list(items), UNPROBED]);
    once_walked(&server);
    super::once_judged(&server);

    for words in ["q=tea", "q="] {
        let first = found(&server, words);
        let of = |name: &str| first.iter().filter(|url| url.contains(name)).count();
        assert_eq!(
            [of("big"), of("clone"), of("//a."), of("//b.")],
            [3, 5, 1, 1]
        );
        let page = |n| found(&server, &format!("{words}&limit=50&offset={}", n * 50));
        let mut all = Vec::from_iter((0..6).flat_map(page));
        assert_eq!((&all[..10], all.len()), (&first[..], 242));
        all.sort();
        all.dedup();
        assert_eq!(all.len(), 242);
    }
}

#[test]
fn only_the_address_itself_can_prove_a_host() {
    let names = [
        "signer",
        "agent",
        "self-signed",
        "gifted",
        "copier",
        "plain",
    ];
    let hosts = names.map(|name| format!("{name}.example"));
    let town = Town::new(&hosts.each_ref().map(String::as_str));
    let busy = OfferKey::address(9);
    let own_terms = |name| terms(&url(name), busy);
    let offering = |name, offer: &Value| {
        town.sell(
            &url(name),
            &with_offers(own_terms(name), std::slice::from_ref(offer)),
        );
    };
    for name in names {
        town.sell(&url(name), &own_terms(name));
    }
    let real_offer = OfferKey::eip712(9, &offer_payload(&own_terms("signer")));
    offering("signer", &real_offer);
    offering("copier", &real_offer);
    let (key, did) = (OfferKey::Ed25519(1), "did:web:self-signed.example");
    offering(
        "self-signed",
        &key.jws(did, &offer_payload(&own_terms("self-signed"))),
    );
    let document = coldread::sim::web::Page::json(200, &key.document(did));
    town.answer("self-signed.example/.well-known/did.json", document);
    let gifted = Agent {
        wallet: Default::default(),
        ..Agent::serving(&url("gifted"), busy)
    };
    town.web
        .set_agents(vec![Agent::serving(&url("agent"), busy), gifted]);
    for (host, agent) in [
        ("agent.example", 0),
        ("copier.example", 0),
        ("gifted.example", 1),
    ] {
        town.web.list_agent(host, agent);
    }

    let list = town.list(
        names
            .iter()
            .rev()
            .map(|name| listed(&url(name), "", busy))
            .collect(),
    );
    let registry = format!("rpc.1 = '{}'", town.web.registry_url());
    let server = town.serve(&[&list, PROBED_FAST, &registry]);
    let answer = server.wait_for("/v1/directory", |answer| {
        column(&answer["results"], "state") == ["up"; 6]
    });
    let rows = &answer["results"];
    assert_eq!(column(rows, "url")[..2], [url("signer"), url("agent")]);
    let proofs = "signed_offer identity host_only host_only none none";
    assert_eq!(column(rows, "proof").join(" "), proofs);
    assert_eq!(
        column(rows, "proven").join(" "),
        "true true false false false false"
    );
    assert_eq!(
        column(rows, "proven_by_another_host")[1..3],
        ["false", "true"]
    );
    let page = visit(&server, &format!("/address/{busy:#x}"));
    page.assert_shows(200, &["Proven by", "signer.example", "/badge/0x"]);
    assert!(!page.text.contains("copier.example"));
}

#[test]
fn a_report_with_a_valid_402_lists_its_url_without_the_callers_query() {
    let town = Town::new(&["shop.example", "broken.example"]);
    let (shop, private) = (url("shop"), "https://shop.example/private");
    town.sell(&shop, &terms(&shop, wallet("shop")));
    town.sell(private, &terms(private, wallet("shop")));
    let mut broken = terms(&url("broken"), wallet("broken"));
    broken["accepts"][0]["amount"] = "0.01".into();
    town.sell(&url("broken"), &broken);
    town.configure(&[]);
    town.install.sync();
    let with_key = format!("{private}?key=SECRETKEY");
    let reports = [
        &shop,
        &with_key,
        &url("broken"),
        "https://shop.example/none",
    ]
    .map(|url| town.install.json(&["check", url]));

    let answer = town.install.json(&["find", "shop"]);
    let mut urls = column(&answer["results"], "url");
    urls.sort();
    assert_eq!(urls, [&shop, private]);
    assert_eq!(column(&answer["results"], "verdict"), ["no_payments"; 2]);
    assert!(answer["listings"] == 2 && !answer.to_string().contains("SECRETKEY"));

    // As after a restore, or an upgrade.
    for ending in ["", "-wal", "-shm"] {
        let _ = std::fs::remove_file(
            town.install
                .path()
                .join(format!("data/directory.sqlite{ending}")),
        );
    }
    let server = town.install.serve();
    server.wait_for("/v1/directory", |answer| answer["listings"] == 2);
    let digest = reports[0]["digest"]["hex"].as_str().unwrap();
    let history = server.get(&history_path(&shop)).json;
    assert_eq!(column(&history["reports"], "digest"), [digest]);
    assert_eq!(
        server.get(&history_path(private)).json["reports"],
        json!([])
    );
    assert_eq!(server.get(&history_path(&url("broken"))).status, 404);
    let page = visit(&server, &format!("/directory/endpoint?url={shop}"));
    page.assert_shows(200, &[&format!("/report/{digest}"), "not been tried yet"]);
}
