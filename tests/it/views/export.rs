//! Sales in the export, and its range of dates.

use std::process::Command;

use serde_json::{Value, json};

use super::{Scene, hex, row_with, rows, sum};
use crate::harness::{DAY, Install, Ran};
use crate::model::assert_has;
use crate::outside::rig;

/// What the command says, and the file's rows.
fn export(install: &Install, args: &[&str]) -> (Value, Value) {
    let about = install.json(&[&["export", "--allow-partial", "--out=out.jsonl"], args].concat());
    let text = std::fs::read_to_string(install.path().join("out.jsonl")).unwrap();
    let rows = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    (about, rows.collect())
}

fn those(list: &Value, keep: impl Fn(&Value) -> bool) -> Value {
    rows(list).iter().filter(|row| keep(row)).cloned().collect()
}

#[test]
fn sales_are_exported_once_with_their_scheme_and_standing() {
    let scene = Scene::market();
    let install = scene.synced("");
    let volume = install.json(&["volume", "--window=2d"])["volume"].take();
    let (about, sales) = export(&install, &["sales", "--window=2d"]);
    assert_has(&about, json!({"status": "ok", "rows": 42}));
    for key in ["outside_units", "own_units", "unjudged_units", "fee_units"] {
        assert_eq!(sum(&sales, key).to_string(), volume[key]);
    }
    assert_has(
        row_with(&sales, "scheme", "auth-capture"),
        json!({"buyer": hex("agent"), "seller": hex("other shop"), "usdc": "0.004", "standing": "unlinked"}),
    );
    assert_eq!(
        row_with(&sales, "buyer", &hex("puppet"))["standing"],
        "seller_funded"
    );
    assert!(row_with(&sales, "buyer", &hex("stranger"))["standing"].is_null());

    let (_, payments) = export(&install, &["payments", "--window=2d"]);
    let marked = those(&payments, |row| row["sale"] == true);
    assert_eq!(rows(&marked).len(), 42);
    for (payment, sale) in rows(&marked).iter().zip(rows(&sales)) {
        for key in [
            "tx", "buyer", "seller", "units", "usdc", "scheme", "standing",
        ] {
            assert_eq!(payment[key], sale[key]);
        }
    }
    let first_hop = row_with(&payments, "seller", &hex("router"));
    assert_has(
        first_hop,
        json!({"units": "10000", "scheme": "exact", "sale": false}),
    );
    assert_has(
        row_with(&payments, "units", "50000"),
        json!({"scheme": null, "sale": false}),
    );
    let shop = hex("shop");
    for (table, all) in [("sales", &sales), ("payments", &payments)] {
        let (_, own) = export(&install, &[table, "--window=2d", "--address", &shop]);
        assert_eq!(own, those(all, |row| row["seller"] == shop));
    }
    let (_, sellers) = export(&install, &["sellers", "--window=2d"]);
    assert_eq!(
        row_with(&sellers, "seller", &hex("router"))["role"],
        "router"
    );
    assert_has(
        row_with(&sellers, "seller", &shop),
        json!({"role": null, "payments": 6}),
    );
}

#[test]
fn a_range_of_dates_holds_whole_utc_days() {
    let scene = Scene::new();
    let midnight = scene.time(0) % DAY + DAY;
    for ago in [midnight + DAY + 1, midnight + DAY, midnight + 1, midnight] {
        scene.pay(ago, "buyer", "shop", 500);
    }
    let install = Install::on(
        &scene.node,
        "indexer.backfill = '4d'\npayers.max_lag = '1h'",
    );
    install.sync();
    let day = scene.day(midnight + 1);
    let (from, to) = (format!("--from={day}"), format!("--to={day}"));
    for table in ["transfers", "sales"] {
        let (about, list) = export(&install, &[table, &from, &to]);
        assert_has(&about, json!({"status": "ok", "seconds": DAY}));
        let times = ["00:00:00", "23:59:59"].map(|time| json!({"time": format!("{day}T{time}Z")}));
        assert_has(&list, json!(times));
    }
    assert_eq!(export(&install, &["sales", &from]).0["rows"], 3);
    assert_eq!(
        export(&install, &["sales", "--from=2026-01-01", &to]).0["status"],
        "partial"
    );
    let days = install.json(&["export", "sales", "--out=lake/", &from, &to]);
    assert_has(&days, json!({"written": [{"rows": 2}], "incomplete": []}));

    let run = |args: &[&str]| install.run(&[&["export", "sales", "--out=x.csv"], args].concat());
    run(&["--from=yesterday"]).assert_fails(2, "from: expected a date");
    run(&[&from, "--window=1d"]).assert_fails(2, "not both");
    run(&[&from, "--to=2020-01-01"]).assert_fails(2, "later than");
    run(&["--to=2025-01-01"]).assert_fails(1, "2025-01-01 has not been read");
    run(&["--from=2999-01-01"]).assert_fails(1, "no block of 2999-01-01");
}

#[test]
#[ignore = "needs DuckDB"]
fn the_documented_query_sums_sales_as_the_volume_does() {
    let scene = Scene::market();
    let install = scene.synced("");
    install.json(&["export", "sales", "--window=2d", "--out=sales.parquet"]);
    let (_, query) = include_str!("../../../docs/sellers.md")
        .split_once("```sql")
        .unwrap();
    let python = std::env::var("SQL_PYTHON").expect("SQL_PYTHON is not set; run .ci/run");
    let mut sql = Command::new(python);
    sql.arg(rig("pages/query.py"))
        .arg(query.split("```").next().unwrap());
    // Days are UTC's wherever the query runs.
    sql.env_remove("SQL_ENGINE").env("TZ", "Asia/Tokyo");
    let found = Ran::from(sql.current_dir(install.path()).output().unwrap()).json();

    let server = install.serve();
    let volume = |by| server.get(&format!("/v1/volume?window=2d&by={by}")).json["volume"].take();
    let (mut totals, by_scheme) = (volume("day"), volume("scheme"));
    totals["units"] = totals["payments"]["units"].take();
    totals["payments"] = totals["payments"]["count"].take();
    let groups = rows(&totals["rows"])
        .iter()
        .chain(rows(&by_scheme["rows"]))
        .chain([&totals]);
    let columns = [
        "day",
        "scheme",
        "payments",
        "units",
        "outside_units",
        "own_units",
        "unjudged_units",
    ];
    let expected = groups
        .filter(|row| row["payments"] != 0)
        .map(|row| json!(columns.map(|key| &row[key])));
    let expected = Vec::from_iter(expected);
    assert!(
        expected.len() >= 8 && expected.len() == rows(&found).len(),
        "{found}"
    );
    for row in &expected {
        assert!(rows(&found).contains(row), "{row} is not in {found}");
    }
}
