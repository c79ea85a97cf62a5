//! Restoring: the backup is copied aside and checked there, and only then moved into place.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::manifest::{BackupSummary, FileHash, Manifest};
use super::{copy, is_clutter, names_in};
use crate::db;
use crate::report::{self, keys::KeyFolder};
use crate::store;
use crate::util::text;

const STAGING_FOLDER: &str = ".restoring";

pub fn restore(folder: &Path, data_dir: &Path) -> Result<BackupSummary> {
    let manifest = Manifest::read(folder)?;
    let no_daemon = db::lock_file(data_dir, "indexer")?;
    let is_spare = |name: &Path| is_clutter(name) || name == Path::new(STAGING_FOLDER);
    ensure!(
        no_daemon.try_lock().is_ok() && names_in(data_dir)?.iter().all(|name| is_spare(name)),
        "{} already holds data; stop coldread and move that aside, or set another data_dir",
        data_dir.display()
    );
    let staging = data_dir.join(STAGING_FOLDER);
    // An earlier restore may have been killed.
    let _ = fs::remove_dir_all(&staging);
    let outcome = stage(&manifest, folder, &staging)
        .context("nothing was restored")
        .and_then(|()| move_in(&staging, data_dir));
    let _ = fs::remove_dir_all(&staging);
    outcome.map(|()| manifest.summary(data_dir))
}

fn stage(manifest: &Manifest, folder: &Path, staging: &Path) -> Result<()> {
    for (file, fingerprint) in &manifest.files {
        let name = text::clean(&file.to_string_lossy(), 200);
        let damaged = || format!("the backup's {name} is damaged: it differs from its manifest");
        let found = folder.join(file).metadata();
        let found = found.with_context(|| format!("cannot read the backup's {name}"))?;
        // Before the copy, which a pipe would stall and a wrong file could fill the disk with.
        ensure!(
            found.is_file() && found.len() == fingerprint.bytes,
            damaged()
        );
        copy(folder, staging, file)?;
        ensure!(
            FileHash::of(&staging.join(file))? == *fingerprint,
            damaged()
        );
    }
    for database in [report::DATABASE, store::DATABASE] {
        if manifest.has(&database) {
            database.check(staging)?;
        }
    }
    let keys = KeyFolder::of(staging);
    keys.records().and(keys.secret()).map(drop)
}

fn move_in(staging: &Path, data_dir: &Path) -> Result<()> {
    for name in names_in(staging)?.iter().filter(|name| !is_clutter(name)) {
        fs::rename(staging.join(name), data_dir.join(name))?;
    }
    Ok(File::open(data_dir)?.sync_all()?)
}
