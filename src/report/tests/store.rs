use chrono::TimeDelta;

use super::*;

impl Rig {
    async fn checked(&self) -> Checked {
        self.try_check(json!({ "url": URL })).await.unwrap()
    }

    pub(super) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path().join("data/reports.sqlite")).unwrap()
    }

    fn count(&self, table: &str) -> u64 {
        self.database()
            .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| {
                row.get(0)
            })
            .unwrap()
    }
}

fn usage() -> Usage {
    Usage {
        asker: asker(),
        host: HOST.into(),
        overall: Overall::Attention,
    }
}

#[tokio::test]
async fn the_cap_is_per_day_and_a_failed_write_leaves_nothing() {
    let rig = Rig::with(&[HOST], "[reports]\nstored_per_day = 1").await;
    rig.database()
        .execute_batch(
            "CREATE TRIGGER full BEFORE INSERT ON reports BEGIN SELECT raise(FAIL, 'full'); END",
        )
        .unwrap();
    let [first, second] = [rig.checked().await, rig.checked().await];
    assert!(!first.stored && first.stored_note.is_some() && first.report_url.is_none());
    assert_eq!(rig.count("digests"), 0);

    rig.database().execute_batch("DROP TRIGGER full").unwrap();
    let (store, now) = (&rig.checker.store, Utc::now());
    assert_eq!(
        store
            .save(&first.envelope, None, now, &usage(), &[])
            .unwrap(),
        Saved::Durably
    );
    assert_eq!(
        store
            .save(&second.envelope, None, now, &usage(), &[])
            .unwrap(),
        Saved::OverDailyCap
    );
    assert_eq!(
        store
            .save(
                &second.envelope,
                None,
                now + TimeDelta::days(1),
                &usage(),
                &[]
            )
            .unwrap(),
        Saved::Durably
    );
}

#[tokio::test]
async fn reports_expire_and_their_digests_stay() {
    let rig = Rig::new().await;
    let (old, new) = (
        rig.checked().await.envelope,
        Rig::new().await.checked().await.envelope,
    );
    let (store, link) = (
        &rig.checker.store,
        ReportLink::parse(&old.digest.hex).unwrap(),
    );
    let in_days = |days| Utc::now() + TimeDelta::days(days);
    assert!(matches!(
        store
            .get(link, ReportReader::Stranger, in_days(89))
            .unwrap(),
        ReportLookup::Found(_)
    ));
    let ReportLookup::Removed(date) = store
        .get(link, ReportReader::Stranger, in_days(91))
        .unwrap()
    else {
        panic!("the report should have expired");
    };

    // One reading of the clock, or a few in a row, may be a jump.
    store.save(&new, None, in_days(100), &usage(), &[]).unwrap();
    for days in [101, 104] {
        assert!(matches!(
            store.get(link, ReportReader::Stranger, Utc::now()).unwrap(),
            ReportLookup::Found(_)
        ));
        let later = Rig::new().await.checked().await.envelope;
        store
            .save(&later, None, in_days(days), &usage(), &[])
            .unwrap();
    }
    assert_eq!(
        ["digests", "reports", "usage", "salts"].map(|table| rig.count(table)),
        [4, 3, 3, 1]
    );
    assert_eq!(
        store.digests(date.parse().unwrap()).unwrap().digests,
        [old.digest.hex]
    );
}

#[tokio::test]
async fn a_caller_is_stored_only_as_a_hash_that_changes_daily() {
    let rig = Rig::new().await;
    let envelope = Rig::new().await.checked().await.envelope;
    rig.checked().await;
    rig.checker
        .store
        .save(
            &envelope,
            None,
            Utc::now() + TimeDelta::days(1),
            &usage(),
            &[],
        )
        .unwrap();
    assert_eq!(
        rig.count("(SELECT DISTINCT caller FROM usage WHERE length(caller) = 16)"),
        2
    );
    for file in ["reports.sqlite", "reports.sqlite-wal"] {
        let bytes = std::fs::read(rig.folder.path().join("data").join(file)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("192.0.2.7"));
    }
}
