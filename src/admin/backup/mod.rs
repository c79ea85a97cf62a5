//! Copies of what cannot be fetched again: reports, anchors, events and secrets. Every call here blocks.

mod manifest;
mod restore;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::anchor::{AnchorStore, Folder};
use crate::report::{self, keys::KeyFolder};
use crate::util::words::counted;
use crate::{db, store};
pub use manifest::BackupSummary;
use manifest::Manifest;
pub use restore::restore;

/// The daemon may be running. What is damaged is left out, and named in the summary.
pub fn make(data_dir: &Path, folder: &Path, with_index: bool) -> Result<BackupSummary> {
    ensure!(
        report::DATABASE.path(data_dir).exists(),
        "there is nothing to back up in {}; check data_dir",
        data_dir.display()
    );
    make_private_folder(folder)?;
    let mut lost = copy_database(&report::DATABASE, data_dir, folder)?;
    if !report::DATABASE.path(folder).exists() {
        report::DATABASE.open(folder)?;
    }
    let unreadable = report::drop_unreadable_reports(folder)? as u64;
    lost.extend((unreadable > 0).then(|| counted(unreadable, "damaged report")));
    // The keys come second, so that they include every key that signed a copied report.
    copy_keys(data_dir, folder)?;
    match write_anchors(folder) {
        Err(error) if !lost.is_empty() => lost.push(format!("some files in anchors/: {error:#}")),
        written => written?,
    }
    // An index that lacks rows would give wrong answers, so it is copied whole or not at all.
    if with_index && !copy_database(&store::DATABASE, data_dir, folder)?.is_empty() {
        let _ = fs::remove_file(store::DATABASE.path(folder));
        lost.push("the index, which is damaged and can be fetched again".to_owned());
    }
    Ok(BackupSummary {
        lost,
        ..Manifest::write(folder)?.summary(folder)
    })
}

/// Says what was left out because it is damaged.
fn copy_database(database: &db::Database, data_dir: &Path, folder: &Path) -> Result<Vec<String>> {
    let file = format!("{}.sqlite", database.name.stem());
    match database.copy(data_dir, folder) {
        Ok(losses) => {
            let tables = BTreeSet::from_iter(losses.into_iter().map(|loss| loss.table));
            let describe = |table| format!("some rows of the table {table} in {file}");
            Ok(tables.into_iter().map(describe).collect())
        }
        Err(error) if db::damage_in(&error).is_some() => {
            let _ = fs::remove_file(database.path(folder));
            Ok(vec![format!("all of {file}")])
        }
        Err(error) => Err(error),
    }
}

/// The files in `keys/` that only their owner may read, relative to `data_dir`.
pub fn secret_files(data_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let keys = Path::new("keys");
    let files = names_in(&data_dir.join(keys))?.into_iter();
    let secrets = files.filter(|name| is_secret(name));
    Ok(secrets.map(|name| keys.join(name)).collect())
}

fn is_secret(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending == "key" || ending == "secret")
}

fn make_private_folder(folder: &Path) -> Result<()> {
    let cannot_write = || format!("cannot write {}", folder.display());
    let making = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    making.with_context(cannot_write)?;
    ensure!(
        names_in(folder)?.iter().all(|name| is_clutter(name)),
        "{} is not empty; name a new folder, so that no backup is overwritten",
        folder.display()
    );
    // Not every file system has modes.
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    Ok(())
}

fn copy_keys(data_dir: &Path, folder: &Path) -> Result<()> {
    let keys = KeyFolder::of(data_dir);
    let _no_rotation = keys.lock()?;
    let mut files = secret_files(data_dir)?;
    if !keys.records()?.is_empty() {
        files.push("keys/public.json".into());
    }
    if keys.secret()?.is_none() {
        tracing::warn!("the backup has no signing key, since there is none in keys/");
    }
    files
        .iter()
        .try_for_each(|file| copy(data_dir, folder, file))
}

/// Made from the copied database, so they match it whatever a run was doing.
fn write_anchors(folder: &Path) -> Result<()> {
    let (anchors, files) = (AnchorStore::open(folder)?, Folder::of(folder));
    let dates = anchors.dates()?;
    dates
        .iter()
        .try_for_each(|date| files.write_day(&anchors, date))
}

/// Sets the file mode and does not copy it, since a backup may have been stored where modes are
/// lost.
fn copy(from: &Path, to: &Path, file: &Path) -> Result<()> {
    let (source, target) = (from.join(file), to.join(file));
    let mode = if is_secret(file) { 0o600 } else { 0o644 };
    let copying = || {
        let mut input = File::open(&source)?;
        fs::create_dir_all(target.parent().unwrap_or(to))?;
        let mut output = File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&target)?;
        io::copy(&mut input, &mut output)?;
        output.sync_all()
    };
    copying().with_context(|| format!("cannot copy {}", source.display()))
}

fn names_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?;
    entries.map(|entry| Ok(entry?.file_name().into())).collect()
}

/// What a folder may hold and still count as empty.
fn is_clutter(name: &Path) -> bool {
    name == Path::new("lost+found") || name.extension().is_some_and(|ending| ending == "lock")
}
