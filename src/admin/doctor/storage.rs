//! The data folder: its keys, its databases, and the disk that they will need.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use indicatif::HumanBytes;

use super::{Diagnostic, Grade};
use crate::admin::backup;
use crate::config::{Config, IndexerSettings, Retain, Scope, Span};
use crate::db::{self, Database, DatabaseName};
use crate::indexer::cost;
use crate::report;
use crate::report::keys::KeyFolder;
use crate::store;
use crate::util::time::DAY;

const INDEX_BYTES_PER_DAY: u64 = cost::disk_bytes(DAY * cost::BLOCKS_A_SECOND);
const LARGEST_QUICK_FILE: u64 = 1 << 30;

pub fn check(config: &Config, deep: bool) -> Vec<Diagnostic> {
    let data_dir = &config.data_dir;
    let unusable = |error| Grade::Fail.of("keys", format!("{error:#}"));
    let mut checks = vec![keys(config).unwrap_or_else(unusable)];
    for database in [report::DATABASE, store::DATABASE, db::DIRECTORY] {
        checks.extend(integrity(&database, data_dir, deep));
    }
    let used = size_of(&store::DATABASE, data_dir).unwrap_or(0);
    checks.push(match (try_writing(data_dir), db::free_bytes(data_dir)) {
        (Err(error), _) => Grade::Fail
            .of(
                "disk",
                format!("{} cannot be written: {}", data_dir.display(), error.kind()),
            )
            .fix("set data_dir to a folder that this user may write"),
        (_, Some(free)) => disk(&config.indexer, free + used),
        (_, None) => Grade::Unchecked.of("disk", "its free space cannot be read"),
    });
    checks
}

/// Tries the folder, or the one in which it would be made.
fn try_writing(data_dir: &Path) -> std::io::Result<()> {
    let path = std::path::absolute(data_dir)?;
    let nearest = path.ancestors().find(|folder| folder.exists());
    tempfile::tempfile_in(nearest.unwrap_or(&path)).map(drop)
}

fn keys(config: &Config) -> Result<Diagnostic> {
    let data_dir = &config.data_dir;
    let folder = KeyFolder::of(data_dir);
    let was_made = !folder.records()?.is_empty();
    if folder.secret()?.is_none() {
        anyhow::ensure!(!was_made && !has_reports(config)?, folder.missing());
        return Ok(Grade::Unchecked.of("keys", "there is none yet; the first start makes one"));
    }
    let mut exposed = Vec::new();
    for file in backup::secret_files(data_dir)? {
        let path = data_dir.join(file);
        if path.metadata()?.permissions().mode() & 0o077 != 0 {
            exposed.push(path.display().to_string());
        }
    }
    Ok(match exposed.is_empty() {
        true => Grade::Ok.of("keys", "only their owner can read them"),
        false => Grade::Fail
            .of("keys", "other users have access to a secret")
            .fix(format!("chmod 600 {}", exposed.join(" "))),
    })
}

/// Makes no database where there is none.
fn has_reports(config: &Config) -> Result<bool> {
    Ok(report::DATABASE.path(&config.data_dir).exists()
        && report::ReportStore::new(db::DatabaseFile::new(db::REPORTS, &config.data_dir), config)
            .has_reports()?)
}

/// `None` if there is no such file yet.
fn integrity(database: &Database, data_dir: &Path, deep: bool) -> Option<Diagnostic> {
    let (bytes, name) = (size_of(database, data_dir)?, database.name.stem());
    if bytes > LARGEST_QUICK_FILE && !deep && !database.durable {
        let large = Grade::Unchecked.of(name, format!("{} takes long to read", HumanBytes(bytes)));
        return Some(large.fix("pass --deep to look for damage"));
    }
    let checked = match database.name {
        DatabaseName::Reports => report::check_store(data_dir),
        DatabaseName::Index => store::rebuild::check(data_dir),
        DatabaseName::Directory => database.check(data_dir),
    };
    Some(match checked {
        Ok(()) => Grade::Ok.of(name, format!("{}, undamaged", HumanBytes(bytes))),
        Err(error) => Grade::Fail.of(name, format!("{error:#}")),
    })
}

pub fn size_of(database: &Database, data_dir: &Path) -> Option<u64> {
    database
        .path(data_dir)
        .metadata()
        .ok()
        .map(|file| file.len())
}

/// `bytes` is the free space and what the index has already.
fn disk(settings: &IndexerSettings, bytes: u64) -> Diagnostic {
    let room = bytes.saturating_sub(settings.min_free_mib.saturating_mul(1 << 20));
    if settings.scope == Scope::Watchlist {
        let detail = format!(
            "a watchlist's size depends on its addresses; there is room for {}",
            HumanBytes(room)
        );
        return match room {
            0 => Grade::Fail
                .of("disk", detail)
                .fix("add disk, or lower indexer.min_free_mib"),
            _ => Grade::Unchecked.of("disk", detail),
        };
    }
    let need = |span: Span| span.seconds() * (INDEX_BYTES_PER_DAY / DAY);
    let days = room / INDEX_BYTES_PER_DAY;
    let holds = format!(
        "there is room for {}, or {days} days of Base",
        HumanBytes(room)
    );
    let shorten = format!("add disk, or set indexer.retain = \"{days}d\" or less");
    match settings.retain {
        _ if need(settings.backfill) > room => {
            let detail = format!(
                "indexer.backfill needs {}; {holds}",
                HumanBytes(need(settings.backfill))
            );
            Grade::Fail
                .of("disk", detail)
                .fix("add disk, shorten indexer.backfill and retain, or use the watchlist scope")
        }
        Retain::Forever => Grade::Warn
            .of("disk", format!("the index grows for ever; {holds}"))
            .fix(shorten),
        Retain::For(span) => {
            let detail = format!("indexer.retain needs {}; {holds}", HumanBytes(need(span)));
            match need(span) > room {
                true => Grade::Warn.of("disk", detail).fix(shorten),
                false => Grade::Ok.of("disk", detail),
            }
        }
    }
}
