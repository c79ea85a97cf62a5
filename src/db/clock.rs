//! Keeps a forward jump of the system clock from expiring rows that are still wanted.

use rusqlite::Connection;

use crate::util::time::DAY;

/// A gap this long between rows may be a clock jump. The new time is trusted after as long again.
const PROBATION_SECONDS: i64 = 3 * DAY.cast_signed();

/// The time by which the rows of `table` may be expired. It is `now`, unless the clock may have
/// jumped there; then it is the time of the last row before the jump. `column` holds Unix seconds.
pub fn trusted_time(db: &Connection, table: &str, column: &str, now: i64) -> rusqlite::Result<i64> {
    let settled = now - PROBATION_SECONDS;
    let sql = format!("SELECT max({column}) FROM {table} WHERE {column} <= ?");
    let last: Option<i64> = db.query_row(&sql, [settled], |row| row.get(0))?;
    let before_gap = last.filter(|last| *last < settled - PROBATION_SECONDS);
    Ok(before_gap.unwrap_or(now))
}
