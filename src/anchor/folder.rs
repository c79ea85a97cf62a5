//! `data_dir/anchors`: a folder for each report date, brought into line with the store.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::ots::{Limits, OtsProof};
use super::store::{AnchorStore, ListFile};
use super::tree::sha256;

/// The temporary file. Runs never overlap, so one name is enough, and the next write replaces
/// whatever a crash left.
const ASIDE: &str = ".writing";

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn of(data_dir: &Path) -> Self {
        Self(data_dir.join("anchors"))
    }

    pub fn day(&self, date: &str) -> PathBuf {
        self.0.join(date)
    }

    /// Writes whichever of a date's files are missing, damaged or out of date.
    pub fn write_day(&self, anchors: &AnchorStore, date: &str) -> Result<()> {
        let day = self.day(date);
        let write_all = || {
            fs::create_dir_all(&day)?;
            let lists = anchors.lists(date)?;
            lists
                .iter()
                .try_for_each(|list| write_list(anchors, list, &day))
        };
        write_all().with_context(|| format!("cannot write the anchor files of {date}"))
    }
}

fn write_list(anchors: &AnchorStore, list: &ListFile, day: &Path) -> Result<()> {
    let (path, proof_path) = (day.join(&list.name), day.join(format!("{}.ots", list.name)));
    if !fs::read(&path).is_ok_and(|text| sha256(&text) == list.digest) {
        let text = anchors.list_text(list)?;
        // Remove a proof that is for different contents, so that the two files never disagree.
        if read_proof(&proof_path).is_none_or(|proof| proof.digest() != list.digest) {
            remove(&proof_path)?;
        }
        replace(day, &path, &text)?;
    }
    // A proof that someone upgraded by hand has more than ours, and stays.
    if let Some(proof) = anchors.list_proof(list)?
        && !read_proof(&proof_path).is_some_and(|on_disk| on_disk.includes(&proof))
    {
        replace(day, &proof_path, &proof.into_file())?;
    }
    Ok(())
}

fn read_proof(path: &Path) -> Option<OtsProof> {
    OtsProof::from_file(&read_proof_file(path).ok()?).ok()
}

/// Above the limit on a proof, so that a larger file is refused as too large and not as cut short.
pub const MAX_PROOF_BYTES: usize = 2 * Limits::FILE.bytes;

pub fn read_proof_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(MAX_PROOF_BYTES as u64);
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn replace(day: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let aside = day.join(ASIDE);
    let mut file = File::create(&aside)?;
    file.write_all(bytes)?;
    tracing::debug!(file = %path.display(), "writing");
    file.sync_all()?;
    fs::rename(aside, path)?;
    File::open(day)?.sync_all()
}
