//! Tests the real migrations on the released schema, and the mechanism with made-up steps.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tempfile::TempDir;

use super::{Database, INDEX, REPORTS, connect};

const RELEASED_SCHEMA: &str = include_str!("../../tests/released/0.1.0/schema.sql");

/// Fails if it runs twice.
const ADD_NOTE: &str = "ALTER TABLE digests ADD COLUMN note TEXT; UPDATE digests SET note = 'a'";
const EXTEND_NOTE: &str = "UPDATE digests SET note = note || 'b'";
const FIRST: Database = with_steps(&[]);
const SECOND: Database = with_steps(&[ADD_NOTE]);
const THIRD: Database = with_steps(&[ADD_NOTE, EXTEND_NOTE]);

const fn with_steps(migrations: &'static [&'static str]) -> Database {
    Database {
        migrations,
        ..REPORTS
    }
}

fn released(database: &Database) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut sections = RELEASED_SCHEMA.split("-- database: ");
    let schema = sections.find_map(|section| section.strip_prefix(database.name.stem()));
    let db = Connection::open(database.path(folder.path())).unwrap();
    let header = "PRAGMA journal_mode = WAL; PRAGMA user_version = 1;";
    db.execute_batch(&format!("{header}{}", schema.unwrap()))
        .unwrap();
    folder
}

fn one_report() -> TempDir {
    let folder = released(&REPORTS);
    let rows = "INSERT INTO digests VALUES (1, x'01', '2026-01-01');
                INSERT INTO reports VALUES (1, 0, '{}')";
    let db = FIRST.open(folder.path()).unwrap();
    db.execute_batch(rows).unwrap();
    folder
}

/// Each table, index and trigger, without the comments, spacing and quotes that `ALTER` changes.
fn definitions(db: &Connection) -> BTreeMap<String, String> {
    let bare = |sql: String| {
        let code = sql.lines().filter_map(|line| line.split("--").next());
        let words = code.flat_map(str::split_whitespace);
        words.collect::<String>().replace('"', "")
    };
    let sql = "SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL";
    let mut select = db.prepare(sql).unwrap();
    let rows = select.query_map([], |row| Ok((row.get(0)?, bare(row.get(1)?))));
    rows.unwrap().map(Result::unwrap).collect()
}

/// The names of the definitions that differ between a migrated file and a new one.
fn differences_from_fresh(database: &Database) -> Vec<String> {
    let (old, new) = (released(database), tempfile::tempdir().unwrap());
    let [migrated, fresh] = [&old, &new].map(|folder| {
        let db = database.open(folder.path()).unwrap();
        assert_eq!(super::stored_version(&db), Ok(database.version()));
        definitions(&db)
    });
    let dropped = migrated.keys().filter(|name| !fresh.contains_key(*name));
    let names = fresh.keys().chain(dropped);
    let differing = names.filter(|name| migrated.get(*name) != fresh.get(*name));
    differing.cloned().collect()
}

fn note(db: &Connection) -> String {
    db.query_row("SELECT note FROM digests", [], |row| row.get(0))
        .unwrap()
}

#[track_caller]
fn assert_still_first_version(folder: &Path) {
    FIRST.check(folder).unwrap();
    let (db, untouched) = (FIRST.open(folder).unwrap(), one_report());
    let expected = definitions(&FIRST.open(untouched.path()).unwrap());
    assert_eq!(definitions(&db), expected);
    let whole = db.prepare("SELECT 1 FROM digests JOIN reports USING (sequence)");
    assert!(whole.unwrap().exists([]).unwrap());
}

fn refusal(database: &Database, folder: &Path) -> String {
    format!("{:#}", database.open(folder).unwrap_err())
}

#[test]
fn a_migrated_file_equals_a_fresh_one() {
    for database in [INDEX, REPORTS] {
        let (name, differences) = (database.name.stem(), differences_from_fresh(&database));
        assert!(
            differences.is_empty(),
            "{name}: schema.sql and src/db/migrations.rs disagree on {differences:?}. \
             Append a step for each change; a column that it adds comes last in its table"
        );
    }
}

#[test]
fn a_mismatch_between_schema_and_migrations_is_detected() {
    assert!(differences_from_fresh(&SECOND).contains(&"digests".to_owned()));
    let lacks_an_index = with_steps(&["DROP INDEX reports_by_time"]);
    assert!(differences_from_fresh(&lacks_an_index).contains(&"reports_by_time".to_owned()));
}

#[test]
fn each_step_runs_once_from_any_version() {
    let (at_once, in_turn) = (one_report(), one_report());
    assert_eq!(note(&SECOND.open(in_turn.path()).unwrap()), "a");
    for folder in [&at_once, &in_turn, &at_once] {
        assert_eq!(note(&THIRD.open(folder.path()).unwrap()), "ab");
    }
    let newer = refusal(&SECOND, at_once.path());
    assert!(newer.contains("version 3, and this coldread reads version 2"));
}

#[test]
fn a_step_may_rebuild_a_table_that_others_refer_to() {
    let rebuilding = with_steps(&["
        CREATE TABLE rebuilt (sequence INTEGER PRIMARY KEY, note TEXT NOT NULL);
        INSERT INTO rebuilt SELECT sequence, date FROM digests;
        DROP TABLE digests;
        ALTER TABLE rebuilt RENAME TO digests"]);
    let folder = one_report();
    let db = rebuilding.open(folder.path()).unwrap();
    assert_eq!(note(&db), "2026-01-01");
    assert!(db.execute("DELETE FROM digests", []).is_err());
}

#[test]
fn a_failed_step_undoes_those_before_it() {
    for (database, cause) in [
        (with_steps(&[ADD_NOTE, ADD_NOTE]), "duplicate column"),
        (with_steps(&[ADD_NOTE, "DELETE FROM digests"]), "not there"),
    ] {
        let folder = one_report();
        let error = refusal(&database, folder.path());
        assert!(error.contains("keeps schema version 1"), "{error}");
        assert!(error.contains(cause), "{error}");
        assert_still_first_version(folder.path());
    }
}

#[test]
fn concurrent_openers_all_get_the_migrated_file() {
    let (folder, start) = (one_report(), Barrier::new(8));
    let race = || {
        start.wait();
        THIRD.open(folder.path()).unwrap()
    };
    std::thread::scope(|scope| {
        for racer in [(); 8].map(|()| scope.spawn(race)) {
            assert_eq!(note(&racer.join().unwrap()), "ab");
        }
    });
}

#[test]
fn a_file_open_in_an_older_release_can_be_copied_but_not_migrated() {
    let (folder, copy) = (one_report(), tempfile::tempdir().unwrap());
    let older = FIRST.open(folder.path()).unwrap();
    let error = refusal(&THIRD, folder.path());
    assert!(error.contains("an older coldread"), "{error}");
    THIRD.copy(folder.path(), copy.path()).unwrap();
    assert_still_first_version(folder.path());
    assert_still_first_version(copy.path());

    let later = "UPDATE digests SET date = 'later'";
    assert_eq!(older.execute(later, []), Ok(1));
    drop(older);
    let db = THIRD.open(folder.path()).unwrap();
    let kept = db.prepare("SELECT 1 FROM digests WHERE date = 'later' AND note = 'ab'");
    assert!(kept.unwrap().exists([]).unwrap());
}

#[test]
fn a_kill_in_mid_migration_leaves_the_old_file() {
    const FOLDER_TO_MIGRATE: &str = "FOLDER_TO_MIGRATE";
    // Writes more than the cache holds, so that it reaches the disk, and then keeps busy.
    const UNFINISHED: &str = "
        DELETE FROM reports;
        CREATE TABLE filler AS SELECT zeroblob(16000000);
        WITH RECURSIVE counting(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counting LIMIT 2e9)
        SELECT count(*) FROM counting";
    if let Some(folder) = std::env::var_os(FOLDER_TO_MIGRATE) {
        let unfinished = with_steps(&[ADD_NOTE, UNFINISHED]);
        unfinished.open(folder.as_ref()).unwrap();
        return;
    }

    let folder = one_report();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .arg("a_kill_in_mid_migration")
        .env(FOLDER_TO_MIGRATE, folder.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let path = REPORTS.path(folder.path());
    let log = path.with_extension("sqlite-wal");
    let has_written = || log.metadata().is_ok_and(|log| log.len() > 4 << 20);
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_written() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    assert!(has_written());

    assert_eq!(connect(&path).unwrap().1, 1);
    assert_still_first_version(folder.path());
    assert_eq!(note(&THIRD.open(folder.path()).unwrap()), "ab");
}

/// Calling an intact page damaged would lock a user out of their own reports.
#[test]
fn the_page_check_accepts_valid_pages_and_rejects_zeroed_sectors() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("churned");
    let mut db = Connection::open(&path).unwrap();
    let churning = db.transaction().unwrap();
    let tables = "CREATE TABLE plain (value); CREATE INDEX by_value ON plain (value);
                  CREATE TABLE keyed (key PRIMARY KEY, value) WITHOUT ROWID";
    churning.execute_batch(tables).unwrap();
    let mut random = fastrand::Rng::with_seed(30);
    for _ in 0..6000 {
        let (key, longest) = (
            random.i64(-900..900) << random.u8(..50),
            1 << random.u8(..14),
        );
        let value = Vec::from_iter((0..random.usize(..longest)).map(|_| random.u8(1..)));
        let change = *random
            .choice(&[
                "REPLACE INTO plain (rowid, value) VALUES (?, ?)",
                "REPLACE INTO plain (rowid, value) VALUES (? % 900, ?)",
                "REPLACE INTO keyed VALUES (? % 900, ?)",
                "DELETE FROM plain WHERE rowid = ? % 900 AND ? NOT NULL",
                "DELETE FROM keyed WHERE key = ? % 900 AND ? NOT NULL",
            ])
            .unwrap();
        churning.execute(change, (key, value)).unwrap();
    }
    churning.commit().unwrap();

    let file = std::fs::read(&path).unwrap();
    let mut select = db
        .prepare("SELECT pageno, unused FROM dbstat WHERE pagetype != 'overflow'")
        .unwrap();
    let pages = select
        .query_map([], |row| <(usize, usize)>::try_from(row))
        .unwrap();
    let mut damaged = 0;
    for (number, unused) in pages.map(Result::unwrap) {
        let is_intact = |bytes: &[u8]| {
            super::page::BtreePage::read(bytes, number == 1)
                .unwrap()
                .is_intact(false)
        };
        let bytes = &file[(number - 1) * 4096..][..4096];
        assert!(is_intact(bytes), "page {number}");
        for sector in (1..8).filter(|_| unused < 16) {
            let mut zeroed = bytes.to_vec();
            zeroed[sector * 512..][..512].fill(0);
            assert!(!is_intact(&zeroed), "page {number}, sector {sector}");
            damaged += 1;
        }
    }
    assert!(damaged > 20);
}
