//! `coldread export`

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use chrono::DateTime;
use coldread::sim::{Chain, Transfer, market, wallet};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::{Value, json};

use super::demo_market;
use crate::harness::{DAY, Install, base_chain};

type Row = BTreeMap<String, String>;

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn iso(seconds: u64) -> String {
    let time = DateTime::from_timestamp(seconds as i64, 0).unwrap();
    time.format("%FT%TZ").to_string()
}

fn parquet_text(field: &Field) -> String {
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::TimestampMillis(ms) => iso(*ms as u64 / 1000),
        Field::Decimal(_) => {
            let digits = field.to_string();
            let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
            let exact = format!("{whole:0>1}.{}", fraction.trim_end_matches('0'));
            exact.trim_end_matches('.').to_owned()
        }
        other => other.to_string(),
    }
}

/// A file's rows as text, and what it says of itself.
fn read(path: &Path) -> (Vec<Row>, Value) {
    let extension = path.extension().unwrap();
    if extension == "parquet" {
        let reader = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
        let about = &reader
            .metadata()
            .file_metadata()
            .key_value_metadata()
            .unwrap()[0];
        let about = serde_json::from_str(about.value.as_ref().unwrap()).unwrap();
        let rows = reader.into_iter().map(|row| {
            let cells = row.unwrap().into_columns().into_iter();
            cells
                .map(|(name, field)| (name, parquet_text(&field)))
                .collect()
        });
        return (rows.collect(), about);
    }
    let text = std::fs::read_to_string(path).unwrap();
    let rows = if extension == "csv" {
        let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
        rows.map(Result::unwrap).collect()
    } else {
        let row = |line| {
            let cells: BTreeMap<String, Value> = serde_json::from_str(line).unwrap();
            cells
                .into_iter()
                .map(|(name, cell)| (name, text_of(&cell)))
                .collect()
        };
        text.lines().map(row).collect()
    };
    let about = std::fs::read(path.with_added_extension("about.json")).unwrap();
    (rows, serde_json::from_slice(&about).unwrap())
}

/// Exports in every format, which must agree.
fn export(install: &Install, args: &[&str]) -> (Vec<Row>, Value) {
    let [csv, lines, parquet] = ["out.csv", "out.jsonl", "out.parquet"].map(|name| {
        let mut said =
            install.json(&[&["export", "--allow-partial", "--out", name], args].concat());
        assert_eq!(said.as_object_mut().unwrap().remove("file").unwrap(), name);
        let (rows, about) = read(&install.path().join(name));
        assert_eq!((&said, &said["rows"]), (&about, &json!(rows.len())));
        (rows, about)
    });
    assert!(csv == lines && csv == parquet, "{args:?}");
    csv
}

fn column<'a>(rows: impl IntoIterator<Item = &'a Row>, name: &str) -> Vec<&'a str> {
    rows.into_iter().map(|row| row[name].as_str()).collect()
}

#[test]
fn every_table_agrees_with_the_chain_and_the_commands() {
    let (chain, _node, install) = demo_market("8d");
    install.sync();
    let export = |table| export(&install, &[table, "--window", "4d"]);
    let (transfers, about) = export("transfers");
    assert_eq!(
        (&about["status"], &about["unread"]),
        (&json!("ok"), &json!([]))
    );
    let mut logged = chain.transfers();
    logged.retain(|log| log.block >= about["from_block"].as_u64().unwrap());
    assert_eq!(transfers.len(), logged.len());
    for (row, log) in transfers.iter().zip(logged) {
        let Transfer {
            from,
            to,
            units,
            authorized,
        } = log.transfer;
        let expected = json!({
            "block": log.block, "log_index": log.log_index, "time": iso(log.time), "tx": log.tx,
            "sender": from, "recipient": to, "units": units.to_string(), "authorized": authorized,
            "usdc": format!("{}.{:06}", units / 1_000_000, units % 1_000_000).trim_end_matches('0').trim_end_matches('.'),
        });
        assert!(
            row.iter()
                .all(|(name, cell)| *cell == text_of(&expected[name])),
            "{row:?}"
        );
    }

    let [payments, payers, sellers] =
        ["payments", "payers", "sellers"].map(|table| export(table).0);
    let ranking = install.json(&["sellers", "--window=4d", "--limit=1000"]);
    let ranked = sellers.iter().filter(|row| row["role"] != "router");
    assert_eq!(ranked.count(), ranking["sellers"].as_array().unwrap().len());
    for seller in &market::SELLERS {
        let address = format!("{:#x}", seller.address());
        let own = |rows: &[Row], keys: &[&str]| {
            let is_own = |row: &&Row| keys.iter().any(|key| row[*key] == address);
            Vec::from_iter(rows.iter().filter(is_own).cloned())
        };
        let ask = |what| install.json(&[what, &address, "--window=4d", "--limit=1000"]);
        let (demand, summary) = (
            ask("demand")["demand"].take(),
            ask("payers")["summary"].take(),
        );

        let row = &own(&sellers, &["seller"])[0];
        for key in ["verdict", "customers", "returning_customers"] {
            assert_eq!(row[key], text_of(&demand[key]));
        }
        let (paid, sent) = (own(&payments, &["seller"]), own(&payers, &["recipient"]));
        assert_eq!(paid.len(), demand["payments"]["count"]);
        for buyer in demand["buyers"].as_array().unwrap() {
            let rows = paid.iter().filter(|row| row["buyer"] == buyer["address"]);
            let units: u128 = rows.map(|row| row["units"].parse::<u128>().unwrap()).sum();
            assert_eq!(units.to_string(), buyer["units"]);
        }
        assert!(
            paid.iter()
                .all(|row| row["router"].is_empty() == (seller.name != "routed"))
        );
        assert_eq!(sent.len(), summary["inbound"]["distinct_payers"]);
        for payer in summary["payers"].as_array().unwrap() {
            let row = sent
                .iter()
                .find(|row| row["payer"] == payer["address"])
                .unwrap();
            for key in ["pattern", "label", "transfers", "real_transfers", "units"] {
                assert_eq!(row[key], text_of(&payer[key]));
            }
        }

        for (table, expected) in [
            ("transfers", own(&transfers, &["sender", "recipient"])),
            ("payments", paid),
            ("payers", sent),
            ("sellers", vec![row.clone()]),
        ] {
            install.json(&[
                "export",
                table,
                "--window=4d",
                "--address",
                &address,
                "--out=one.csv",
            ]);
            assert_eq!(read(&install.path().join("one.csv")).0, expected);
        }
    }
}

#[test]
fn units_are_exact_and_unread_ranges_are_named() {
    let (chain, node) = base_chain();
    let (whale, shop, huge) = (wallet("whale"), wallet("shop"), (1 << 80) + 1);
    let sent = [huge, huge, 0].map(|units| Transfer::authorized(whale, shop, units));
    chain.put(chain.head() - 10, &sent);
    let install = Install::on(&node, "indexer.backfill = '1h'");
    let oldest = install.sync()["coverage"][0]["from_block"]
        .as_u64()
        .unwrap();
    let head = chain.head().to_string();
    let export = |table| export(&install, &[table, "--window=300d", "--to-block", &head]);

    let (rows, about) = export("transfers");
    assert_eq!(
        column(&rows, "units"),
        [&huge.to_string(), &huge.to_string(), "0"]
    );
    let unread = json!([{ "from_block": about["from_block"], "to_block": oldest - 1 }]);
    assert_eq!(
        (&about["status"], &about["unread"]),
        (&json!("partial"), &unread)
    );
    let (rows, about) = export("sellers");
    assert_eq!(column(&rows, "units"), [(2 * huge).to_string()]);
    assert_eq!(
        (column(&rows, "verdict"), &about["unread"]),
        (vec!["incomplete"], &unread)
    );
    let refused = install.run(&["export", "payers", "--out=p.csv"]);
    refused.assert_fails(3, "--allow-partial");
    let said = refused.stdout;
    assert!(
        said.contains("partial") && said.contains(&format!("-{}", oldest - 1)),
        "{said}"
    );
}

#[test]
fn a_folder_gains_only_the_whole_days_that_it_lacks() {
    let (chain, node, install) = demo_market("3d");
    install.sync();
    let add = || install.json(&["export", "transfers", "--out", "lake/"]);
    let added = |days: &Value| days["written"].as_array().unwrap().len() as u64;
    let first = add();
    assert!(added(&first) >= 1);
    assert_eq!(first["incomplete"].as_array().unwrap().len(), 1);
    let again = add();
    assert_eq!(
        (added(&again), &again["already_there"]),
        (0, &json!(added(&first)))
    );

    // A script that names its first day must learn that the folder lacks it.
    let cut_day = first["incomplete"][0]["day"].as_str().unwrap();
    for from in [cut_day, "2026-01-01"] {
        let args = ["export", "transfers", "--out", "lake/", "--from", from];
        install.run(&args).assert_fails(3, "--allow-partial");
        install.json(&[&args[..], &["--allow-partial"]].concat());
    }

    install.configure(&[node.url()], "indexer.backfill = '5d'");
    install.sync();
    assert_eq!(added(&add()), 2);
    let files = Vec::from_iter(install.path().join("lake/transfers").read_dir().unwrap());
    assert_eq!(files.len() as u64, added(&first) + 2);
    let logged = chain.transfers();
    for path in files.into_iter().map(|file| file.unwrap().path()) {
        let day = path.file_stem().unwrap().to_str().unwrap();
        let of_day = logged.iter().filter(|log| iso(log.time).starts_with(day));
        let expected = Vec::from_iter(of_day.map(|log| log.tx.to_string()));
        let (rows, about) = read(&path);
        assert_eq!(column(&rows, "tx"), expected);
        assert_eq!(
            (&about["status"], &about["seconds"]),
            (&json!("ok"), &json!(DAY))
        );
    }
}

#[test]
fn a_failed_export_names_the_cause_and_keeps_the_old_file() {
    let (_chain, node) = base_chain();
    let install = Install::on(&node, "indexer.backfill = '1m'");
    let old = install.path().join("old.csv");
    std::fs::write(&old, "kept").unwrap();
    let run = |args: &[&str]| install.run(&[&["export", "transfers"], args].concat());
    run(&["--out=old.csv"]).assert_fails(1, "the index is empty");
    install.sync();
    run(&["--out=old.xlsx"]).assert_fails(2, ".parquet");
    run(&["--out=old.csv", "--address=0x12"]).assert_fails(2, "not an address");
    run(&["--out=old.csv", "--window=soon"]).assert_fails(2, "window");
    run(&["--out=old.csv", "--to-block=5"]).assert_fails(1, "has not been read");
    run(&["--out=missing/new.csv"]).assert_fails(1, "cannot write missing/new.csv");
    run(&["--out=old.csv/"]).assert_fails(1, "cannot make");
    std::fs::create_dir(install.path().join("old.csv.about.json")).unwrap();
    run(&["--out=old.csv"]).assert_fails(1, "cannot write old.csv.about.json");
    assert_eq!(std::fs::read_to_string(old).unwrap(), "kept");
}

#[test]
fn a_watchlist_exports_whole_only_what_it_watches() {
    let (_chain, node, install) = demo_market("2d");
    let (watched, other) = (wallet("honest").to_string(), wallet("ring").to_string());
    let settings = format!(
        "indexer.backfill = '2d'\npayers.max_lag = '1h'\n\
         indexer.scope = 'watchlist'\nindexer.watch = ['{watched}']"
    );
    install.configure(&[node.url()], &settings);
    install.sync();
    let export = |table, only: &[&str]| {
        let ran = install.run(&[&["export", table, "--out=out.csv", "--json"], only].concat());
        assert_eq!(ran.code == 0, ran.json()["status"] == "ok", "{ran:?}");
        ran.json()
    };
    for table in ["transfers", "payments", "sales", "payers", "sellers"] {
        let own = export(table, &["--address", &watched]);
        assert!(own["status"] == "ok" && own["rows"] != 0, "{own}");
        for rest in [export(table, &[]), export(table, &["--address", &other])] {
            assert!(
                rest["status"] == "partial" && rest["unread"] != json!([]),
                "{rest}"
            );
        }
    }
}
