//! Queries whose rows are all collected.

use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, Result, Row};

pub fn all_rows<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_map(params, read)?.collect()
}

pub fn first_column<T: FromSql>(db: &Connection, sql: &str, params: impl Params) -> Result<Vec<T>> {
    all_rows(db, sql, params, |row| row.get(0))
}
