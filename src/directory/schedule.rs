//! When each listing and host is next probed, and what happens to stored times if the clock jumps.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::time::timeout;

use super::{Directory, keep_doing, millis, now};
use crate::util::time::until_the_clock_goes_back;

/// For a host that answers 429. No other rest is longer, unless the operator sets one.
pub const LONG_REST: Duration = Duration::from_mins(30);
pub const AFTER_A_FAILURE: Duration = Duration::from_hours(1);
/// A command may also have written while the clock was wrong.
const LOOK_UNPROMPTED_EVERY: Duration = Duration::from_hours(1);

/// The columns that say when something happened.
const PAST_TIMES: [(&str, &str); 9] = [
    ("listings", "seen_at"),
    ("listings", "looked_at"),
    ("listings", "first_probed_at"),
    ("listings", "probed_at"),
    ("origins", "named_at"),
    ("walks", "walked_at"),
    ("payees", "verdict_at"),
    ("changes", "at"),
    ("listed_reports", "at"),
];

/// Sets the listing's next probe, unless it is never probed, and lets its host rest.
pub fn probe_after(db: &Connection, id: i64, wait: Duration, host_rest: Duration) -> Result<()> {
    reschedule(db, id, "?1", wait, now() + millis(host_rest))
}

/// Brings the listing's next probe forward, if it is due later than this.
pub fn probe_within(db: &Connection, id: i64, wait: Duration) -> Result<()> {
    reschedule(db, id, "min(due, ?1)", wait, 0)
}

/// Keeps the prober from a listing that a monitor has just looked at.
pub fn skip_probe(db: &Connection, id: i64, wait: Duration) -> Result<()> {
    reschedule(db, id, "max(due, ?1)", wait, 0)
}

/// `due` is SQL, in which `?1` is the time after `wait`.
fn reschedule(db: &Connection, id: i64, due: &str, wait: Duration, rests_until: i64) -> Result<()> {
    let mut update = db.prepare_cached(&format!(
        "UPDATE listings SET due = iif(due IS NULL, NULL, {due}) WHERE id = ?2 RETURNING host"
    ))?;
    let host = update.query_row([now() + millis(wait), id], |row| row.get::<_, String>(0));
    match host.optional()? {
        Some(host) => schedule_host(db, &host, rests_until),
        None => Ok(()),
    }
}

/// Sets when the host is next asked: once it has rested, and one of its listings is due.
/// A `rests_until` of 0 leaves its rest as it is.
pub fn schedule_host(db: &Connection, host: &str, rests_until: i64) -> Result<()> {
    let sql = "INSERT INTO hosts (host, rests_until, first_due)
               VALUES (?1, ?2, (SELECT min(due) FROM listings WHERE host = ?1))
               ON CONFLICT DO UPDATE SET first_due = excluded.first_due,
                   rests_until = iif(?2 > 0, ?2, rests_until)";
    db.prepare_cached(sql)?
        .execute(params![host, rests_until])?;
    Ok(())
}

impl Directory {
    /// Corrects the times that a fast clock left in the future: at the start, and whenever the
    /// clock goes back. This also heeds a `refresh` that has been shortened. Never ends.
    pub async fn keep_times_sound(&self) {
        let settings = &self.config.directory;
        let (refresh, longest_rest) = (settings.refresh.0, settings.host_rest.0.max(LONG_REST));
        keep_doing("correcting stored times", || async {
            let started = chrono::Utc::now();
            let mend = move |db: &Connection| pull_back(db, refresh, longest_rest);
            self.listings.write(mend).await?;
            let _ = timeout(LOOK_UNPROMPTED_EVERY, until_the_clock_goes_back(started)).await;
            Ok(Duration::ZERO)
        })
        .await;
    }
}

/// Moves future timestamps back to now, and also any due time that no schedule could have set.
fn pull_back(db: &Connection, refresh: Duration, longest_rest: Duration) -> Result<()> {
    let now = now();
    for (table, column) in PAST_TIMES {
        db.execute(
            &format!("UPDATE {table} SET {column} = ?1 WHERE {column} > ?1"),
            [now],
        )?;
    }
    // Put these payees next in the queue, after those that have never been judged.
    db.execute("UPDATE payees SET turn_at = 1 WHERE turn_at > ?", [now])?;
    let sql = "UPDATE listings SET due = ? WHERE due > ?";
    db.execute(sql, [now, now + millis(refresh)])?;
    let sql = "UPDATE hosts SET rests_until = ? WHERE rests_until > ?";
    db.execute(sql, [now, now + millis(longest_rest)])?;
    db.execute_batch(
        "DELETE FROM hosts WHERE host NOT IN (SELECT host FROM listings);
         UPDATE hosts SET first_due = (SELECT min(due) FROM listings WHERE host = hosts.host)",
    )?;
    Ok(())
}
