//! `coldread export`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::UsageError;
use super::flags::Flags;
use super::output::{self, Format, facts};
use super::payers::status_row;
use crate::admin::export::{
    ExportProgress, ExportTable, Exported, Exporter, FileFormat, FolderExport,
};
use crate::app::{App, ExportInput};
use crate::chain::BlockRange;
use crate::daemon;
use crate::payers::Completeness;
use crate::store::Interrupt;
use crate::util::sync::Lock;

const LOG_INTERVAL: Duration = Duration::from_secs(5);
const EXIT_PARTIAL: u8 = 3;

#[derive(Clone, Copy, clap::ValueEnum)]
enum TableName {
    /// Every USDC Transfer, dust included
    Transfers,
    /// The sales, and the other transfers that pay somebody, each with its buyer
    Payments,
    /// Each purchase once, under any scheme, with whose money it was
    Sales,
    /// Each sender to each recipient, with its pattern and label
    Payers,
    /// Each address that got a payment, with its verdict
    Sellers,
}

impl From<TableName> for ExportTable {
    fn from(name: TableName) -> Self {
        match name {
            TableName::Transfers => Self::Transfers,
            TableName::Payments => Self::Payments,
            TableName::Sales => Self::Sales,
            TableName::Payers => Self::Payers,
            TableName::Sellers => Self::Sellers,
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    table: TableName,
    #[command(flatten)]
    input: Flags<ExportInput>,
    /// A .csv, .jsonl or .parquet file; or DIR/, to add a Parquet file for each missing day
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Exit 0, and not 3, if the file is partial or the folder lacks a day
    #[arg(long)]
    allow_partial: bool,
}

pub async fn run(args: Args, app: &App, format: Format) -> Result<ExitCode> {
    let request = args.input.read()?.of(args.table.into())?;
    let out = args.out;
    let is_whole = match file_format(&out)? {
        Some(kind) => {
            let write = move |exporter: Exporter| exporter.to_file(request, &out, kind);
            let exported = until_stopped(app, write).await?;
            format.print(&exported, render_file)?;
            exported.about.status == Completeness::Ok
        }
        None => {
            let write = move |exporter: Exporter| exporter.to_folder(request, &out);
            let days = until_stopped(app, write).await?;
            format.print(&days, render_days)?;
            !days.lacks_a_wanted_day
        }
    };
    if is_whole || args.allow_partial {
        return Ok(ExitCode::SUCCESS);
    }
    output::complain(
        "error: the export is partial, since not all of its data has been read; \
         wait for the index, ask for a shorter period, or accept it with --allow-partial",
    );
    Ok(EXIT_PARTIAL.into())
}

/// `None` for a folder.
fn file_format(out: &Path) -> Result<Option<FileFormat>, UsageError> {
    if out.as_os_str().as_encoded_bytes().ends_with(b"/") || out.is_dir() {
        return Ok(None);
    }
    let problem = "--out: end it in .csv, .jsonl or .parquet, or in / for a folder of days";
    let format = FileFormat::of(out).ok_or_else(|| UsageError(problem.into()))?;
    Ok(Some(format))
}

/// A signal stops the work, which then leaves no half-written file behind.
async fn until_stopped<T: Send + 'static>(
    app: &App,
    work: impl FnOnce(Exporter) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (stop, interrupt) = (daemon::stop_signal()?, Interrupt::default());
    let style = ProgressStyle::with_template("{bar:30} {percent}% {wide_msg}")?;
    let bar = ProgressBar::no_length().with_style(style);
    let exporter = app.exporter(interrupt.clone(), show_progress(bar.clone()));
    let mut task = tokio::task::spawn_blocking(move || work(exporter));
    let outcome = match stop.run_until_cancelled(&mut task).await {
        Some(outcome) => outcome,
        None => {
            interrupt.raise();
            task.await
        }
    };
    bar.finish_and_clear();
    match outcome? {
        Err(_) if stop.is_cancelled() => bail!("stopped; the unfinished file was not kept"),
        outcome => outcome,
    }
}

/// A bar on a terminal, and a line now and then in a log.
fn show_progress(bar: ProgressBar) -> impl Fn(ExportProgress) + Send {
    let on_terminal = super::stderr_is_terminal();
    let logged_at = Mutex::new(Instant::now());
    move |progress| {
        let (rows, file) = (progress.rows, progress.file.display());
        if on_terminal {
            bar.set_length(progress.total);
            bar.set_position(progress.done);
            bar.set_message(format!("{rows} rows of {file}"));
        } else if logged_at.locked().elapsed() >= LOG_INTERVAL {
            *logged_at.locked() = Instant::now();
            let percent = progress.done * 100 / progress.total.max(1);
            tracing::info!(%file, rows, percent, "exporting");
        }
    }
}

fn ranges(ranges: &[BlockRange]) -> String {
    let each: Vec<_> = ranges.iter().map(BlockRange::to_string).collect();
    each.join(", ")
}

fn render_file(exported: &Exported) -> String {
    let about = &exported.about;
    let mut rows = vec![
        ("File", exported.file.display().to_string()),
        ("Rows", about.rows.to_string()),
        ("Blocks", about.blocks.to_string()),
        status_row(about.note.as_deref()),
    ];
    if !about.unread.is_empty() {
        rows.push(("Unread", ranges(&about.unread)));
    }
    if !about.unread_schemes.is_empty() {
        let blocks = ranges(&about.unread_schemes);
        rows.push((
            "Schemes",
            format!("not read yet for blocks {blocks}; their sales are missing"),
        ));
    }
    facts(rows)
}

fn render_days(days: &FolderExport) -> String {
    let mut rows = vec![
        ("Folder", days.folder.display().to_string()),
        ("Days added", days.written.len().to_string()),
        ("Already there", days.already_there.to_string()),
    ];
    for day in &days.incomplete {
        let unread = match day.unread.as_slice() {
            [] => "the transfers of some payers or funders".to_owned(),
            blocks => format!("blocks {}", ranges(blocks)),
        };
        rows.push(("Left out", format!("{}: {unread} were not read", day.day)));
    }
    facts(rows)
}
