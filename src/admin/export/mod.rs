//! Writes the index out as tables. `docs/export.md` describes them.

mod daily;
mod format;
mod parquet;
mod sales;
mod sink;
mod source;
pub mod tables;
#[cfg(test)]
mod tests;

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use alloy::primitives::Address;
use anyhow::{Context as _, Result};
use serde::Serialize;
use tempfile::NamedTempFile;

pub use daily::FolderExport;
pub use format::FileFormat;
pub use sink::Csv;
pub use tables::ExportTable;

use crate::chain::{BlockRange, RangeSet};
use crate::payers::days::Dates;
use crate::payers::demand::{Period, Rules};
use crate::payers::{Completeness, Context, Query, Window, window};
use crate::sellers::Sellers;
use crate::store::transfer::Side;
use crate::store::{Interrupt, Snapshot};

/// What to export.
#[derive(Clone, Copy)]
pub struct ExportRequest {
    pub table: ExportTable,
    pub address: Option<Address>,
    pub window_seconds: Option<u64>,
    pub to_block: Option<u64>,
    pub dates: Dates,
    /// For the verdicts of `sellers`.
    pub rules: Rules,
    /// Set if sales are judged over a longer window than the export's own.
    pub judged_over: Option<LongerWindow>,
}

#[derive(Clone, Copy)]
pub struct LongerWindow {
    seconds: u64,
    to_block: u64,
}

pub struct Exporter {
    pub sellers: Sellers,
    pub interrupt: Interrupt,
    pub progress: Box<dyn Fn(ExportProgress) + Send>,
}

pub struct ExportProgress<'a> {
    pub file: &'a Path,
    pub rows: u64,
    /// `done` of `total`, in blocks or in addresses.
    pub done: u64,
    pub total: u64,
}

/// What a file holds, and what it lacks. It is kept in the file or beside it.
#[derive(Debug, Serialize)]
pub struct FileMetadata {
    pub table: ExportTable,
    pub address: Option<Address>,
    pub status: Completeness,
    #[serde(flatten)]
    pub blocks: BlockRange,
    pub seconds: u64,
    pub unread: Vec<BlockRange>,
    /// Blocks whose logs of other schemes are not read yet, as after an upgrade.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread_schemes: Vec<BlockRange>,
    /// Why it is partial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub rows: u64,
}

#[derive(Debug, Serialize)]
pub struct Exported {
    pub file: PathBuf,
    #[serde(flatten)]
    pub about: FileMetadata,
}

impl Exporter {
    /// A blocking call. `path` is replaced only once the new file is complete.
    pub fn to_file(
        &self,
        request: ExportRequest,
        path: &Path,
        format: FileFormat,
    ) -> Result<Exported> {
        let request = self.read(|context| request.in_blocks(context))?;
        self.write(request, path, format)?.keep()
    }

    fn write(
        &self,
        request: ExportRequest,
        path: &Path,
        format: FileFormat,
    ) -> Result<PendingFile> {
        let (window, unread_schemes) = self.read(|context| {
            let window = request.window(context)?;
            let unread = request.unread_schemes(context.index, window.range());
            Ok((window, unread.ranges().to_vec()))
        })?;
        let file = temporary_file_beside(path)?;
        let mut sink = format.open(file.reopen()?, request.table.columns())?;
        let (window, rows) = source::write_rows(self, request, window, &mut *sink, path)?;
        let about = FileMetadata {
            table: request.table,
            address: request.address,
            status: window.status(),
            blocks: window.range(),
            seconds: window.seconds,
            note: window.shortfall(),
            unread: window.gaps,
            unread_schemes,
            rows,
        };
        sink.finish(&serde_json::to_string(&about)?)?;
        let exported = Exported {
            file: path.to_owned(),
            about,
        };
        Ok(PendingFile {
            file,
            format,
            exported,
        })
    }

    fn read<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        self.interrupt.check()?;
        let workers = self.sellers.payers.workers();
        workers.read(&self.interrupt, |context| Ok(work(context)))?
    }
}

impl ExportRequest {
    /// The same request, with a window and a last block in place of its dates.
    fn in_blocks(self, context: &Context) -> Result<Self> {
        let query = self.dates.narrow_query(context, &self.query())?;
        Ok(Self {
            window_seconds: query.window_seconds,
            to_block: query.to_block,
            dates: Dates::default(),
            ..self
        })
    }

    fn query(self) -> Query {
        Query {
            window_seconds: self.window_seconds,
            to_block: self.to_block,
            rules: self.rules,
            ..Query::about(self.address)
        }
    }

    /// The blocks of `range` whose rows may be missing. With an address, only its own transfers
    /// need to have been read.
    fn unread(self, index: &Snapshot, range: BlockRange) -> Result<RangeSet> {
        let Some(address) = self.address else {
            return Ok(index.coverage().gaps_in(range));
        };
        let mut unread = index.unread(address, Side::Paid, range)?;
        if self.table == ExportTable::Transfers {
            unread = unread.joined(&index.unread(address, Side::Sent, range)?);
        }
        Ok(unread)
    }

    fn unread_schemes(self, index: &Snapshot, range: BlockRange) -> RangeSet {
        match self.table.rests_on_schemes() {
            true => index.unread_schemes(range),
            false => RangeSet::default(),
        }
    }

    /// By default, the window of the route that answers about the same rows.
    fn window(self, context: &Context) -> Result<Window> {
        Ok(match self.table {
            ExportTable::Payments | ExportTable::Sellers => {
                Period::read(context, &self.query())?.window
            }
            ExportTable::Sales => {
                let mut window = Period::read(context, &self.query())?.window;
                window.require_schemes(context.index, window.range());
                window
            }
            ExportTable::Transfers | ExportTable::Payers => {
                let default = context.settings.window.seconds();
                let end = window::end(context, &self.query())?;
                let seconds = self.window_seconds.unwrap_or(default);
                Window::read(context, self.address.as_slice(), end, seconds)?
            }
        })
    }
}

/// A complete file that still has its temporary name. Dropping it deletes it.
struct PendingFile {
    file: NamedTempFile,
    format: FileFormat,
    exported: Exported,
}

impl PendingFile {
    fn keep(self) -> Result<Exported> {
        let path = &self.exported.file;
        if self.format == FileFormat::Parquet {
            rename(self.file, path)?;
            return Ok(self.exported);
        }
        let about_path = path.with_added_extension("about.json");
        let mut about = temporary_file_beside(&about_path)?;
        writeln!(about, "{}", serde_json::to_string(&self.exported.about)?)?;
        // The old `.about.json` is deleted first, so that after a crash it cannot describe the new
        // rows.
        if about_path.try_exists()? {
            std::fs::remove_file(&about_path).with_context(|| cannot_write(&about_path))?;
        }
        rename(self.file, path)?;
        rename(about, &about_path)?;
        Ok(self.exported)
    }
}

/// It is hidden and has no extension, so that a pattern such as `*.parquet` does not match it.
fn temporary_file_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    tempfile::Builder::new()
        .prefix(".coldread-export-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .with_context(|| cannot_write(path))
}

fn rename(file: NamedTempFile, path: &Path) -> Result<()> {
    file.as_file().sync_all()?;
    let kept = file.persist(path).map_err(|failure| failure.error);
    kept.with_context(|| cannot_write(path))?;
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
