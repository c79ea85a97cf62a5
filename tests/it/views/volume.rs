//! The market's volume, and the sample of its facilitators.

use std::collections::BTreeMap;

use coldread::sim::{FACILITATORS, Transactions, sender_of};
use serde_json::{Value, json};

use super::{Scene, hex, row_with, rows, sum};
use crate::harness::{DAY, HOUR, Install};
use crate::model::assert_has;
use crate::pages::visit;

const PARTS: [&str; 3] = ["outside_units", "own_units", "unjudged_units"];

#[track_caller]
fn assert_rows_add_up(volume: &Value) {
    let (list, totals) = (&volume["rows"], &volume["payments"]);
    assert_eq!(sum(list, "payments") as u64, totals["count"], "{volume}");
    assert_eq!(sum(list, "units").to_string(), totals["units"], "{volume}");
    for part in PARTS {
        assert_eq!(sum(list, part).to_string(), volume[part], "{volume}");
    }
}

#[test]
fn volume_counts_each_sale_once_and_says_whose_money_it_was() {
    let scene = Scene::market();
    let names = format!("volume.facilitators.'<b>Ours' = ['{}']", FACILITATORS[0]);
    let install = scene.synced(&names);
    let server = install.serve();
    let get = |query: &str| server.get(&format!("/v1/volume?{query}")).json["volume"].take();
    let by_day = get("window=2d");
    assert_has(
        &by_day,
        json!({
            "status": "ok", "by": "day", "estimated": false, "fee_units": "1000",
            "payments": {"count": 42, "units": "125003"},
            "outside_units": "27003", "own_units": "91000", "unjudged_units": "7000",
        }),
    );
    assert!(
        by_day["unjudged_reason"]
            .as_str()
            .unwrap()
            .contains("indexer.backfill")
    );
    let ring = server
        .get(&format!("/v1/demand/{}?window=2d", hex("ring")))
        .json;
    assert_eq!(ring["demand"]["own_units"], by_day["own_units"]);
    assert_eq!(
        row_with(&by_day["rows"], "day", &scene.day(7 * HOUR))["unjudged_units"],
        "7000"
    );

    let by_scheme = install.json(&["volume", "--window=2d", "--by=scheme"])["volume"].take();
    assert_has(
        &by_scheme["rows"][0],
        json!({"scheme": "exact", "payments": 38}),
    );
    for (scheme, units) in [
        ("upto", "2000"),
        ("exact-permit2", "3000"),
        ("batch-settlement", "4000"),
        ("auth-capture", "4000"),
    ] {
        assert_has(
            row_with(&by_scheme["rows"], "scheme", scheme),
            json!({"payments": 1, "units": units}),
        );
    }
    // At most, one sender has been read for each payee that no other scheme confirms.
    assert!(scene.node.traffic().transactions <= 3);

    let path = "/v1/volume?window=2d&by=facilitator";
    let by_facilitator =
        server.wait_for(path, |answer| answer["volume"]["status"] == "ok")["volume"].take();
    assert_has(
        &by_facilitator,
        json!({"estimated": true, "sample": {"transactions": 42, "drawn": 42, "read": 42}}),
    );
    let ours = row_with(&by_facilitator["rows"], "facilitator", "<b>Ours");
    assert_eq!(
        ours["addresses"],
        json!([format!("{:#x}", FACILITATORS[0])])
    );
    assert_eq!(ours["payments"], ours["sampled"]);
    let partial = get("window=6d");
    assert_has(
        &partial,
        json!({"status": "partial", "payments": {"count": 42}, "outside_units": "0"}),
    );
    let unread_day = row_with(&partial["rows"], "day", &scene.day(5 * DAY));
    assert_has(
        unread_day,
        json!({"status": "partial", "payments": null, "units": null}),
    );
    [&by_day, &by_scheme, &by_facilitator, &partial]
        .into_iter()
        .for_each(assert_rows_add_up);

    let shown = [
        ">0.13<",
        "USDC by day",
        "Escrow",
        "&lt;b&gt;Ours",
        "estimates, from 42 of 42",
    ];
    visit(&server, "/volume?window=2d").assert_shows(200, &shown);
    visit(&server, "/volume?window=6d")
        .assert_shows(200, &["Not fully read", "in the part that was read"]);
    assert_eq!(scene.node.traffic().transactions, 42);
    assert_eq!(server.get("/v1/volume?by=colour").status, 400);
    let table = install.run(&["volume", "--window=2d"]).stdout;
    assert!(table.contains("0.125003 USDC in 42 payments"), "{table}");
}

/// 1,000 small payments, and one that is worth a thousand times all of those.
fn crowd() -> Scene {
    let scene = Scene::new();
    for number in 0..1000 {
        scene.pay(number / 2, "buyer", "shop", 1000);
    }
    scene.pay(300, "whale", "shop", 1_000_000_000);
    scene
}

fn facilitators(install: &Install) -> Value {
    let volume = install.json(&["volume", "--window=10m", "--by=facilitator"])["volume"].take();
    assert_rows_add_up(&volume);
    volume
}

fn settings(own: &str) -> String {
    format!("indexer.backfill = '20m'\npayers.max_lag = '1h'\n{own}")
}

#[test]
fn the_sample_is_the_lowest_hashes_and_the_largest_payments_and_is_read_once() {
    let scene = crowd();
    let install = Install::on(&scene.node, &settings("volume.sample = 200"));
    install.sync();
    let volume = facilitators(&install);
    assert_has(
        &volume,
        json!({"status": "ok", "sample": {"transactions": 1001, "read": 240}}),
    );

    let mut all = scene.chain.transfers();
    all.sort_by_key(|log| (log.transfer.units, log.tx));
    let (mut sampled, mut truth) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, [f64; 2]>::new());
    for (place, log) in all.iter().enumerate() {
        let place_of_sender = FACILITATORS
            .iter()
            .position(|known| *known == sender_of(log.tx));
        let sender =
            ["coinbase", "anyspend", "bitrefill", "cascade"][place_of_sender.unwrap()].to_owned();
        *sampled.entry(sender.clone()).or_default() += u64::from(!(200..961).contains(&place));
        let [payments, units] = truth.entry(sender).or_default();
        (*payments, *units) = (*payments + 1.0, *units + log.transfer.units as f64);
    }
    for (sender, [payments, units]) in truth {
        let row = row_with(&volume["rows"], "facilitator", &sender);
        assert_eq!(row["sampled"], sampled[&sender]);
        // Three standard errors of a sample of 200 are 100 of the 1,000 small payments.
        assert!(
            (row["payments"].as_f64().unwrap() - payments).abs() < 100.0,
            "{row}"
        );
        let estimate: f64 = row["units"].as_str().unwrap().parse().unwrap();
        assert!((estimate - units).abs() < 100_000.0, "{row}");
    }
    assert_eq!(facilitators(&install)["rows"], volume["rows"]);
    assert_eq!(scene.node.traffic().transactions, 240);
}

#[test]
fn senders_that_are_not_read_stay_unknown_and_no_limit_is_passed() {
    crate::harness::wait_out_midnight();
    let scene = crowd();
    let (install, node) = (Install::on(&scene.node, &settings("")), &scene.node);
    install.sync();
    let lacking = |own: &str, why: &str| {
        install.configure(&[node.url()], &settings(own));
        let before = node.traffic().transactions;
        let volume = facilitators(&install);
        assert_has(
            &volume,
            json!({"status": "partial", "payments": {"count": 1001}}),
        );
        assert!(volume["reason"].as_str().unwrap().contains(why), "{volume}");
        assert!(
            rows(&volume["rows"])
                .iter()
                .any(|row| row["facilitator"].is_null())
        );
        node.traffic().transactions - before
    };
    assert_eq!(lacking("volume.sample = 0", "volume.sample is 0"), 0);
    let spent = node.traffic().calls;
    let budget = format!(
        "rpc.8453 = [{{ url = '{}', calls_per_day = {spent} }}]",
        node.url()
    );
    assert_eq!(lacking(&budget, "calls a day"), 0);
    node.set(|faults| faults.transactions = Transactions::Unsupported);
    assert!((1..=3).contains(&lacking("", "no such method")));
    node.set(|faults| faults.transactions = Transactions::Pruned);
    assert_eq!(lacking("volume.sample = 10", "no endpoint has them"), 12);
    assert_eq!(lacking("volume.sample = 10", "no endpoint has them"), 0);
    node.set(|faults| faults.transactions = Transactions::Served);
    assert_eq!(
        lacking("volume.calls_per_day = 70", "volume.calls_per_day"),
        58
    );
    assert_eq!(
        lacking("volume.calls_per_day = 70", "volume.calls_per_day"),
        0
    );

    for (bad, key) in [
        ("volume.sample = 10001", "volume.sample"),
        ("volume.facilitators.ours = ['0x12']", "volume.facilitators"),
        (
            "volume.facilitators.\"a\\u001b\" = []",
            "volume.facilitators",
        ),
    ] {
        install.configure(&[node.url()], &settings(bad));
        install.run(&["volume"]).assert_fails(2, key);
    }
}
