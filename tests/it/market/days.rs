//! The volume by month and between dates, and daily totals that outlive their blocks.

use coldread::sim::{Scripted, Transfer, wallet};
use serde_json::{Value, json};

use crate::harness::{DAY, HOUR, Install, with_node};
use crate::model::assert_has;
use crate::pages::visit;
use crate::views::{Scene, rows, sum};

/// 2026-01-25, 00:00 UTC.
const START: u64 = 1_769_299_200;
const BLOCKS_A_DAY: u64 = 144;
const SETTINGS: &str = "indexer.backfill = '3d'\nindexer.retain = '3d'\npayers.max_lag = '3000d'";

/// On day `n`, counted from 1, a ring pays itself `n` times 1,000 units, and a customer pays 500.
fn chain_of_days(days: u64) -> Scripted {
    let chain = Scripted::starting(0, START, 1, DAY / BLOCKS_A_DAY);
    let [ring, puppet, agent, shop] = ["ring", "puppet", "agent", "shop"].map(wallet);
    for day in 0..days {
        let (morning, units) = (day * BLOCKS_A_DAY + 10, u128::from(day + 1) * 1000);
        let evening_before = morning.saturating_sub(20);
        chain.put(evening_before, &[Transfer::plain(ring, puppet, units)]);
        chain.put(morning, &[Transfer::plain(Default::default(), agent, 500)]);
        chain.put(morning + 1, &[Transfer::authorized(puppet, ring, units)]);
        chain.put(morning + 2, &[Transfer::authorized(agent, shop, 500)]);
    }
    chain
}

fn volume(install: &Install, args: &[&str]) -> Value {
    install.json(&[&["volume"], args].concat())["volume"].take()
}

#[test]
fn daily_totals_outlive_their_blocks_a_new_index_and_a_restore() {
    let (chain, node) = with_node(chain_of_days(12));
    let install = Install::on(&node, SETTINGS);
    for day in 1..=12 {
        chain.mine_to(day * BLOCKS_A_DAY - 20);
        install.sync();
    }
    let oldest = install.run(&["demand", &wallet("ring").to_string(), "--to-block=12"]);
    oldest.assert_fails(1, "has not been read");

    let months = json!({
        "status": "ok", "by": "month", "payments": {"count": 24, "units": "84000"},
        "rows": [
            {"month": "2026-01", "status": "ok", "payments": 14, "own_units": "28000", "outside_units": "3500"},
            {"month": "2026-02", "status": "ok", "payments": 10, "own_units": "50000"},
        ],
    });
    assert_has(&volume(&install, &["--by=month"]), months.clone());
    let two_days = json!({
        "status": "ok", "own_units": "5000", "window": {"from_block": 144, "to_block": 431, "seconds": 2 * DAY},
        "rows": [{"day": "2026-01-26", "units": "2500"}, {"day": "2026-01-27", "units": "3500"}],
    });
    let dates = ["--from=2026-01-26", "--to=2026-01-27"];
    assert_has(&volume(&install, &dates), two_days.clone());
    assert_eq!(volume(&install, &["--window=10d"])["payments"]["count"], 22);

    let earlier = volume(&install, &["--from=2026-01-23", "--to=2026-01-25"]);
    let unread = json!({"status": "partial", "payments": null});
    assert_has(
        &earlier,
        json!({"status": "partial", "rows": [unread, unread, {"status": "ok", "payments": 2}]}),
    );
    install
        .run(&["volume", "--from=2025-01-01", "--to=2025-01-02"])
        .assert_fails(1, "has been read");
    install
        .run(&["volume", "--from=2026-02-01", "--to=2026-01-01"])
        .assert_fails(2, "later than");

    let server = install.serve();
    assert_has(
        &server.wait_for("/v1/volume?by=month", |answer| answer["volume"].is_object())["volume"],
        months,
    );
    visit(&server, "/volume?by=month").assert_shows(200, &["By month", "2026-01", "12 days"]);
    visit(&server, "/volume?from=2026-01-26&to=2026-01-27").assert_shows(200, &["2 days", "83.3%"]);
    server.terminate();

    install.json(&["backup", "copy"]);
    let restored = Install::on(&node, SETTINGS);
    restored.json(&["restore", install.path().join("copy").to_str().unwrap()]);
    restored.sync();
    assert_has(&volume(&restored, &dates), two_days);
}

#[test]
fn days_that_were_missed_are_unknown_and_the_day_before_them_is_partial() {
    let (chain, node) = with_node(chain_of_days(12));
    let install = Install::on(&node, SETTINGS);
    for head in [2 * BLOCKS_A_DAY + 50, 11 * BLOCKS_A_DAY + 50] {
        chain.mine_to(head);
        install.sync();
    }
    let all = volume(&install, &["--from=2026-01-25"]);
    let days = rows(&all["rows"]).iter();
    let days = Vec::from_iter(days.map(|day| (day["status"] == "ok", day["payments"].as_u64())));
    let [whole, cut_short, missed] = [(true, Some(2)), (false, Some(2)), (false, None)];
    assert_eq!(
        days,
        [
            [whole, whole, cut_short],
            [missed; 3],
            [missed; 3],
            [whole; 3]
        ]
        .concat()
    );
    assert_eq!(all["status"], "partial");
}

#[test]
fn a_day_in_the_export_folder_has_the_own_money_of_a_thirty_day_export() {
    let scene = Scene::of_few_blocks();
    let midnight = scene.time(0) % DAY + DAY;
    scene.send(midnight + 2 * DAY, "bank", "puppet", 100_000);
    for turn in 0..60 {
        scene.pay(
            midnight + 2 * DAY - HOUR / 2 - turn * HOUR * 3 / 4,
            "puppet",
            "ring",
            1001,
        );
    }
    // The ring returns most of the money only after those days have ended.
    scene.send(midnight - HOUR, "ring", "puppet", 40_000);
    let install = Install::on(
        &scene.node,
        "indexer.backfill = '5d'\npayers.max_lag = '1h'",
    );
    install.sync();

    install.json(&[
        "export",
        "sales",
        "--window=30d",
        "--allow-partial",
        "--out=month.jsonl",
    ]);
    let month = std::fs::read_to_string(install.path().join("month.jsonl")).unwrap();
    let month = Vec::from_iter(
        month
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    install.json(&["export", "sales", "--out=lake/"]);
    for ago in [midnight + 1, midnight + DAY + 1] {
        let day = scene.day(ago);
        let of_the_day = month
            .iter()
            .filter(|sale| sale["time"].as_str().unwrap().starts_with(&day));
        let expected = sum(&of_the_day.cloned().collect(), "own_units");
        let file = install.path().join(format!("lake/sales/{day}.parquet"));
        assert_eq!(own_money_in(&file), expected);
        assert!(expected > 10_000);
    }
}

fn own_money_in(file: &std::path::Path) -> u128 {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::Field;
    let reader = SerializedFileReader::new(std::fs::File::open(file).unwrap()).unwrap();
    let sales = reader.get_row_iter(None).unwrap().map(Result::unwrap);
    let own = sales
        .flat_map(|sale| sale.into_columns())
        .filter(|(name, _)| name == "own_units");
    own.map(|(_, cell)| match cell {
        Field::Decimal(units) => u128::from_be_bytes(units.data().try_into().unwrap()),
        other => panic!("{other:?}"),
    })
    .sum()
}
