//! Looks for damage in `reports.sqlite`, inside its reports too.

use std::path::Path;

use anyhow::{Result, bail};
use rusqlite::Connection;

use super::{DATABASE, packing};

/// Reads the whole file, and fails if it is damaged.
pub fn check_store(data_dir: &Path) -> Result<()> {
    DATABASE.check(data_dir)?;
    match unreadable_reports(&DATABASE.open(data_dir)?)?.is_empty() {
        true => Ok(()),
        false => bail!(DATABASE.name.damaged_in(data_dir)),
    }
}

/// For a backup's copy, of any version. Their digests and proofs stay. Says how many there were.
pub fn drop_unreadable_reports(folder: &Path) -> Result<usize> {
    let copy = Connection::open(DATABASE.path(folder))?;
    let unreadable = unreadable_reports(&copy)?;
    for sequence in &unreadable {
        copy.execute("DELETE FROM reports WHERE sequence = ?", [sequence])?;
    }
    Ok(unreadable.len())
}

fn unreadable_reports(db: &Connection) -> Result<Vec<i64>> {
    let mut select = db.prepare("SELECT sequence, CAST(envelope AS BLOB) FROM reports")?;
    let (mut rows, mut unreadable) = (select.query([])?, Vec::new());
    while let Some(row) = rows.next()? {
        let stored = row.get_ref(1)?.as_blob().ok();
        if stored.and_then(packing::unpack_envelope).is_none() {
            unreadable.push(row.get(0)?);
        }
    }
    Ok(unreadable)
}
