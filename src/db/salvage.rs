//! Copies every row that can still be read out of a damaged file.

use std::path::Path;

use anyhow::Result;
use rusqlite::types::Value;
use rusqlite::{Connection, Params, Statement, params_from_iter};

use super::damage::is_damage;

/// Some rows of a table could not be read.
#[derive(Debug)]
pub struct Loss {
    pub table: String,
    /// In a table with row ids, those of the lost rows are within this.
    pub row_ids: std::ops::RangeInclusive<i64>,
}

struct TableCopy<'a> {
    source: &'a Connection,
    name: &'a str,
    insert: Statement<'a>,
    last_row_id: Option<i64>,
}

/// Makes `target`, with the source's own schema and version. It fails if even those cannot be read.
pub fn salvage(source: &Connection, target: &Path) -> Result<Vec<Loss>> {
    let snapshot = source.unchecked_transaction()?;
    let mut copy = Connection::open(target)?;
    copy.pragma_update(None, "foreign_keys", false)?;
    let writing = copy.transaction()?;
    let own = "SELECT sql FROM sqlite_schema WHERE sql NOT NULL AND name NOT LIKE 'sqlite%' ORDER BY rowid";
    for statement in texts(&snapshot, own, [])? {
        writing.execute_batch(&statement)?;
    }
    let version: u32 = snapshot.pragma_query_value(None, "user_version", |row| row.get(0))?;
    writing.pragma_update(None, "user_version", version)?;

    let mut losses = Vec::new();
    // Copy the AUTOINCREMENT counters first, so that later inserts update them and add no
    // duplicates.
    let tables =
        "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name != 'sqlite_sequence'";
    for name in texts(&writing, tables, [])? {
        losses.extend(TableCopy::new(&snapshot, &writing, &name)?.run()?);
    }
    writing.commit()?;
    Ok(losses)
}

impl<'a> TableCopy<'a> {
    fn new(source: &'a Connection, target: &'a Connection, name: &'a str) -> Result<Self> {
        let columns = texts(target, "SELECT name FROM pragma_table_info(?)", [name])?;
        let places = vec!["?"; columns.len()].join(", ");
        let insert = format!("INSERT OR IGNORE INTO \"{name}\" VALUES ({places})");
        Ok(Self {
            source,
            name,
            insert: target.prepare(&insert)?,
            last_row_id: None,
        })
    }

    fn run(mut self) -> Result<Vec<Loss>> {
        let sql = "SELECT wr FROM pragma_table_list(?)";
        match self.source.query_row(sql, [self.name], |row| row.get(0))? {
            true => self.copy_from_both_ends(),
            false => self.copy_by_row_id(),
        }
    }

    fn copy_by_row_id(&mut self) -> Result<Vec<Loss>> {
        let sql = format!("SELECT rowid, * FROM \"{}\" WHERE rowid >= ?", self.name);
        let sql = format!("{sql} ORDER BY rowid");
        let (mut losses, mut from) = (Vec::new(), Some(0));
        while let Some(first) = from
            && !self.copy(&sql, [first])?
        {
            let lost_from = self.last_row_id.map_or(first, |last| first.max(last + 1));
            from = self.first_readable_after(&sql, lost_from)?;
            losses.push(self.loss(lost_from..=from.map_or(i64::MAX, |next| next - 1)));
        }
        Ok(losses)
    }

    /// Finds the next readable row id, by exponential search and then binary search.
    fn first_readable_after(&self, sql: &str, mut unreadable: i64) -> Result<Option<i64>> {
        let mut select = self.source.prepare(sql)?;
        let mut is_readable =
            |from: i64| unless_damaged(select.exists([from])).map(|found| found.is_some());
        let mut step = 1_i64;
        let mut readable = loop {
            let next = unreadable.saturating_add(step);
            match is_readable(next)? {
                true => break next,
                false if next == i64::MAX => return Ok(None),
                false => (unreadable, step) = (next, step.saturating_mul(2)),
            }
        };
        while readable - unreadable > 1 {
            let middle = unreadable.midpoint(readable);
            match is_readable(middle)? {
                true => readable = middle,
                false => unreadable = middle,
            }
        }
        Ok(Some(readable))
    }

    /// Without row ids, damage cannot be skipped, so rows between two bad pages are lost too.
    fn copy_from_both_ends(&mut self) -> Result<Vec<Loss>> {
        let key = "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk";
        let key = texts(self.source, key, [self.name])?;
        let in_order = |order: &str| {
            let columns = Vec::from_iter(key.iter().map(|column| format!("{column} {order}")));
            let (table, columns) = (self.name, columns.join(", "));
            format!("SELECT NULL, * FROM \"{table}\" NOT INDEXED ORDER BY {columns}")
        };
        let (forward, backward) = (in_order("ASC"), in_order("DESC"));
        if self.copy(&forward, [])? {
            return Ok(Vec::new());
        }
        self.copy(&backward, [])?;
        Ok(vec![self.loss(0..=i64::MAX)])
    }

    /// Copies what `sql` selects after its first column, and says whether it reached the end.
    fn copy(&mut self, sql: &str, values: impl Params) -> Result<bool> {
        let mut select = self.source.prepare(sql)?;
        let columns = 1..select.column_count();
        let rows = select.query_map(values, |row| {
            let values: rusqlite::Result<Vec<Value>> =
                columns.clone().map(|at| row.get(at)).collect();
            Ok((row.get(0)?, values?))
        })?;
        for row in rows {
            let Some((row_id, values)) = unless_damaged(row)? else {
                return Ok(false);
            };
            self.insert.execute(params_from_iter(values))?;
            self.last_row_id = row_id;
        }
        Ok(true)
    }

    fn loss(&self, row_ids: std::ops::RangeInclusive<i64>) -> Loss {
        Loss {
            table: self.name.to_owned(),
            row_ids,
        }
    }
}

fn unless_damaged<T>(outcome: rusqlite::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if is_damage(&error) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

fn texts(db: &Connection, sql: &str, values: impl Params) -> rusqlite::Result<Vec<String>> {
    db.prepare(sql)?
        .query_map(values, |row| row.get(0))?
        .collect()
}
