//! `manifest.json`: every file of a backup with its hash. It is written last, so it marks a whole one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{is_clutter, names_in};
use crate::db;
use crate::report;
use crate::store;
use crate::util::text;
use crate::util::time::timestamp;

const NAME: &str = "manifest.json";
const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    coldread: String,
    created_at: String,
    pub files: BTreeMap<PathBuf, FileHash>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct FileHash {
    pub bytes: u64,
    sha256: String,
}

#[derive(Serialize)]
pub struct BackupSummary {
    pub folder: String,
    pub created_at: String,
    pub files: usize,
    pub bytes: u64,
    pub has_index: bool,
    /// What could not be read, and so is not in the backup.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
}

impl Manifest {
    pub fn write(folder: &Path) -> Result<Self> {
        let mut manifest = Self {
            coldread: env!("CARGO_PKG_VERSION").into(),
            created_at: timestamp(Utc::now()),
            files: BTreeMap::new(),
        };
        manifest.add(folder, Path::new(""))?;
        db::write_private(
            &folder.join(NAME),
            &serde_json::to_string_pretty(&manifest)?,
        )?;
        Ok(manifest)
    }

    /// Lists and syncs what is under `place`.
    fn add(&mut self, folder: &Path, place: &Path) -> io::Result<()> {
        let path = folder.join(place);
        if path.is_dir() {
            let names = names_in(&path)?;
            for name in names.iter().filter(|name| !is_clutter(name)) {
                self.add(folder, &place.join(name))?;
            }
        } else {
            self.files.insert(place.to_owned(), FileHash::of(&path)?);
        }
        File::open(path)?.sync_all()
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let text = text::read_file(&path, MAX_BYTES).with_context(|| {
            format!(
                "{} is not a whole backup: cannot read its {NAME}",
                folder.display()
            )
        })?;
        let damaged = || format!("{} is damaged", path.display());
        let manifest: Self = serde_json::from_str(&text).with_context(damaged)?;
        let mut steps = manifest.files.keys().flat_map(|file| file.components());
        let stays_inside = steps.all(|step| matches!(step, Component::Normal(_)));
        ensure!(stays_inside && manifest.has(&report::DATABASE), damaged());
        Ok(manifest)
    }

    pub fn has(&self, database: &db::Database) -> bool {
        self.files.contains_key(&database.path(Path::new("")))
    }

    pub fn summary(&self, folder: &Path) -> BackupSummary {
        BackupSummary {
            folder: folder.display().to_string(),
            created_at: text::clean(&self.created_at, 40),
            files: self.files.len(),
            bytes: self.files.values().map(|file| file.bytes).sum(),
            has_index: self.has(&store::DATABASE),
            lost: Vec::new(),
        }
    }
}

impl FileHash {
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
        let (mut hash, mut bytes) = (Sha256::new(), 0);
        while let piece @ [_, ..] = file.fill_buf()? {
            let length = piece.len();
            hash.update(piece);
            file.consume(length);
            bytes += length as u64;
        }
        let sha256 = alloy::hex::encode(hash.finalize());
        Ok(Self { bytes, sha256 })
    }
}
