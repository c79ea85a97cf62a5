//! The first start on each release's data, with whatever migrations there are by now.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use coldread::sim::{Canned, Transfer, wallet};
use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::json;

use super::answers::assert_answers_as_released;
use super::chain::{chain, head};
use super::{TIMELESS, V0_1_0, V0_2_0, for_each_release};
use crate::harness::{Install, with_node};
use crate::model::assert_has;

const DATABASES: [&str; 2] = ["index", "reports"];

fn open(install: &Install, database: &str) -> Connection {
    Connection::open(install.path().join(format!("data/{database}.sqlite"))).unwrap()
}

fn rows(db: &Connection, sql: &str) -> Vec<Vec<Cell>> {
    let mut select = db.prepare(sql).unwrap();
    let width = select.column_count();
    let rows = select.query_map([], |row| (0..width).map(|at| row.get(at)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

/// The version, and the name of every table, index and column.
fn outline(install: &Install, database: &str) -> Vec<Vec<Cell>> {
    let sql = "SELECT user_version, object.name, part.name FROM pragma_user_version,
               sqlite_schema AS object LEFT JOIN pragma_table_info(object.name) AS part
               ORDER BY object.name, part.cid";
    rows(&open(install, database), sql)
}

fn fresh() -> Install {
    let (_, node) = with_node(chain());
    let install = Install::on(&node, "indexer.backfill = '1m'");
    let server = install.serve();
    // The directory's file is made on first use.
    assert_eq!(server.get("/v1/directory").status, 200);
    assert_eq!(server.terminate(), Some(0));
    install
}

#[test]
fn commands_that_start_together_leave_the_schema_of_a_fresh_file() {
    for_each_release(|release| {
        let (install, fresh) = (release.offline("full", ""), fresh());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| install.json(&["status"]));
            }
        });
        for database in DATABASES {
            assert_eq!(outline(&install, database), outline(&fresh, database));
        }
    });
}

#[test]
fn what_an_older_release_left_in_unused_space_is_erased() {
    for_each_release(|release| {
        let install = release.offline("full", "");
        let secret = "apikey=left-behind";
        let leave_behind = format!(
            "CREATE TABLE removed AS SELECT replace(hex(zeroblob(20000)), '00', '{secret}');
             DROP TABLE removed"
        );
        open(&install, "reports")
            .execute_batch(&leave_behind)
            .unwrap();
        let is_on_disk = || {
            let bytes = std::fs::read(install.path().join("data/reports.sqlite")).unwrap();
            String::from_utf8_lossy(&bytes).contains(secret)
        };
        assert!(is_on_disk());
        install.json(&["reports", "list"]);
        assert!(!is_on_disk());
    });
}

#[test]
fn the_directory_gets_the_schema_of_a_fresh_file() {
    let (install, fresh) = (V0_2_0.offline("full", ""), fresh());
    install.json(&["find"]);
    assert_eq!(outline(&install, "directory"), outline(&fresh, "directory"));
}

#[test]
fn every_row_that_cannot_be_made_again_is_kept() {
    for_each_release(|release| {
        let (install, untouched) = (release.offline("full", ""), release.offline("full", ""));
        install.json(&["status"]);
        let (today, released) = (open(&install, "reports"), open(&untouched, "reports"));
        let reads =
            "SELECT format('SELECT %s FROM %s ORDER BY 1, 2', group_concat(part.name), list.name)
                 FROM sqlite_schema AS list, pragma_table_info(list.name) AS part
                 WHERE list.name != 'sqlite_sequence' GROUP BY list.name";
        let mut select = released.prepare(reads).unwrap();
        let mut kept = 0;
        for sql in select.query_map([], |row| row.get(0)).unwrap() {
            let sql: String = sql.unwrap();
            let old = rows(&released, &sql);
            assert!(rows(&today, &sql) == old, "{sql}");
            kept += old.len();
        }
        assert!(kept > 30, "{kept}");
    });
}

#[test]
fn a_kill_during_the_first_start_loses_nothing() {
    for_each_release(|release| {
        let (released, fresh) = (release.offline("full", ""), fresh());
        for pause in [0, 1, 2, 4, 8, 16].map(Duration::from_millis) {
            let install = release.offline("full", "");
            let mut command = install.command(&["serve"]);
            let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
            let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
            let has_begun = |line: &str| line.contains("migrating") || line.contains("listening");
            let began = log.any(|line| has_begun(&line.unwrap()));
            std::thread::sleep(pause);
            child.kill().unwrap();
            child.wait().unwrap();
            assert!(began);
            for database in DATABASES {
                let whole = [&released, &fresh].map(|other| outline(other, database));
                assert!(whole.contains(&outline(&install, database)), "{pause:?}");
            }
            let transfers = &release.read_json("answers/full-status.json")["transfers"];
            assert_eq!(&install.json(&["status"])["transfers"], transfers);
        }
    });
}

/// An open connection stands for the release's daemon, which always has one to each file.
#[test]
fn nothing_is_migrated_under_a_running_release() {
    for_each_release(|release| {
        let (install, fresh) = (release.offline("full", ""), fresh());
        let before = DATABASES.map(|database| outline(&install, database));
        let is_current = before == DATABASES.map(|database| outline(&fresh, database));
        let daemon = DATABASES.map(|database| open(&install, database));
        for db in &daemon {
            assert!(!rows(db, "SELECT name FROM sqlite_schema").is_empty());
        }
        let status = install.run(&["status"]);
        match is_current {
            true => assert_eq!(status.code, 0, "{status:?}"),
            false => status.assert_fails(1, "an older coldread"),
        }
        install.json(&["backup", "backup", "--index"]);
        assert_eq!(DATABASES.map(|name| outline(&install, name)), before);
        drop(daemon);
        assert_answers_as_released(release, &install, "full");
    });
}

#[test]
fn indexing_goes_on_without_reading_history_again() {
    for_each_release(|release| {
        let (chain, node) = with_node((release.chain)());
        let pruned = Canned::error(403, -32602, "Archive data needs a personal token");
        node.set(|faults| faults.refuses = Some((0..=head() - 20_000, pruned)));
        let install = Install::on(&node, TIMELESS);
        release.add_data(&install, "full");
        let payment = Transfer::authorized(wallet("customer 0"), wallet("honest"), 10_000);
        let newest = chain.mine(&[&[payment]]);

        let mut expected = release.read_json("answers/full-status.json");
        expected["coverage"][0]["to_block"] = newest.into();
        let transfers = expected["transfers"].as_u64().unwrap() + 1;
        assert_has(
            &install.sync(),
            json!({"coverage": expected["coverage"], "transfers": transfers, "refused": []}),
        );
    });
}

#[test]
fn what_the_release_left_unproven_is_read_again() {
    let (chain, node) = with_node(chain());
    let install = Install::on(&node, &TIMELESS.replace("'16d'", "'2h'"));
    V0_1_0.add_data(&install, "unproven");
    let released = V0_1_0.read_json("answers/unproven-status.json");
    assert_ne!(released["unproven"], json!([]));
    let newest = chain.mine(&[&[Transfer::plain(wallet("exchange"), wallet("client 0"), 500)]]);

    let oldest = released["coverage"][0]["from_block"].as_u64().unwrap();
    let mut on_chain = chain.transfers();
    on_chain.retain(|logged| logged.block >= oldest);
    assert!(released["transfers"].as_u64() < Some(on_chain.len() as u64 - 1));
    install.serve().wait_for("/v1/status", |status| {
        status["indexed_block"] == newest && status["transfers"] == on_chain.len()
    });
}
