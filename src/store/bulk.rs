//! Multi-row inserts, for rows so small that running a statement costs more than storing one.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::Result;

const ROWS_A_STATEMENT: usize = 64;

pub fn insert_rows<T, const COLUMNS: usize>(
    db: &Connection,
    table: &str,
    rows: &[T],
    values: impl Fn(&T) -> [ValueRef; COLUMNS],
) -> Result<()> {
    let (many, few) = rows.split_at(rows.len() - rows.len() % ROWS_A_STATEMENT);
    for (rows, at_once) in [(many, ROWS_A_STATEMENT), (few, 1)] {
        if rows.is_empty() {
            continue;
        }
        let row = format!("({})", ["?"; COLUMNS].join(", "));
        let places = vec![row; at_once].join(", ");
        // With OR FAIL, SQLite needs no statement journal to undo a failed insert.
        let sql = format!("INSERT OR FAIL INTO {table} VALUES {places}");
        let mut insert = db.prepare_cached(&sql)?;
        for rows in rows.chunks(at_once) {
            insert.execute(params_from_iter(rows.iter().flat_map(&values)))?;
        }
    }
    Ok(())
}
