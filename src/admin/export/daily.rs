//! A folder of Parquet files, one for each UTC day. A file is whole, or it is not there.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use chrono::NaiveDate;
use serde::Serialize;

use super::{ExportRequest, Exported, Exporter, FileFormat, LongerWindow};
use crate::chain::BlockRange;
use crate::indexer::timeline::Moment;
use crate::payers::days::UtcDay;
use crate::payers::demand::LONGEST_DEFAULT_WINDOW;
use crate::payers::{Completeness, Context, window};
use crate::util::json::name_of;
use crate::util::time::DAY;

/// A day is written only once the index is this far past its end, because a reorg would never be
/// corrected in its file.
const SETTLING_SECONDS: u64 = 600;

#[derive(Debug, Default, Serialize)]
pub struct FolderExport {
    pub folder: PathBuf,
    pub written: Vec<Exported>,
    pub already_there: u64,
    /// Finished days that were left out, because not all of their blocks were read.
    pub incomplete: Vec<IncompleteDay>,
    /// Whether a day was left out, or `--from` is before the index. Unless `--from` asks for it,
    /// the day in which the index starts does not count, since it will never be whole.
    #[serde(skip)]
    pub lacks_a_wanted_day: bool,
}

#[derive(Debug, Serialize)]
pub struct IncompleteDay {
    pub day: NaiveDate,
    pub unread: Vec<BlockRange>,
}

impl Exporter {
    /// A blocking call. Adds each finished day that overlaps the index, and the window if there is
    /// one.
    pub fn to_folder(&self, request: ExportRequest, root: &Path) -> Result<FolderExport> {
        let (first, end) = self.read(|context| bounds(context, request))?;
        let table = name_of(request.table);
        let folder = root.join(match request.address {
            Some(address) => format!("{table}-{address:#x}"),
            None => table,
        });
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let mut days = FolderExport::default();
        let finished = first / DAY..end.time.saturating_sub(SETTLING_SECONDS) / DAY;
        for number in request.dates.narrow(finished) {
            let day = UtcDay::numbered(number).date();
            let path = day_file(&folder, day);
            if path.try_exists()? {
                days.already_there += 1;
                continue;
            }
            match self.write_day(request, number, end, &path)? {
                Ok(exported) => days.written.push(exported),
                Err(unread) => days.incomplete.push(IncompleteDay { day, unread }),
            }
        }
        days.lacks_a_wanted_day = lacks_a_wanted_day(&days, &folder, first, request.dates.from);
        Ok(FolderExport { folder, ..days })
    }

    /// Gives the unread ranges instead, if the day has any.
    fn write_day(
        &self,
        request: ExportRequest,
        number: u64,
        end: Moment,
        path: &Path,
    ) -> Result<Result<Exported, Vec<BlockRange>>> {
        let request = match self.read(|context| one_day(context, request, number, end))? {
            Ok(request) => request,
            Err(unread) => return Ok(Err(unread)),
        };
        let draft = self.write(request, path, FileFormat::Parquet)?;
        // Old blocks may have been dropped in the meantime, or a watchlist may lack some payers.
        match draft.exported.about.status {
            Completeness::Ok => draft.keep().map(Ok),
            Completeness::Partial => Ok(Err(draft.exported.about.unread)),
        }
    }
}

fn lacks_a_wanted_day(
    days: &FolderExport,
    folder: &Path,
    first: u64,
    from: Option<NaiveDate>,
) -> bool {
    let first_day = UtcDay::numbered(first / DAY).date();
    // Earlier runs may have written days that the index has since dropped.
    let asked = from.iter().flat_map(NaiveDate::iter_days);
    let mut before_the_index = asked.take_while(|day| *day < first_day);
    let mut left_out = days.incomplete.iter();
    before_the_index.any(|day| !day_file(folder, day).exists())
        || left_out.any(|left_out| from.is_some() || left_out.day > first_day)
}

fn day_file(folder: &Path, day: NaiveDate) -> PathBuf {
    folder.join(format!("{day}.parquet"))
}

/// The first second to consider, and the last block.
fn bounds(context: &Context, request: ExportRequest) -> Result<(u64, Moment)> {
    let end = window::end(context, &request.query())?.at;
    let oldest = context.index.timed().oldest().unwrap_or(end.block);
    let oldest = window::moment(context, oldest)?;
    let asked = request.window_seconds.map(|w| end.time.saturating_sub(w));
    Ok((oldest.time.max(asked.unwrap_or(0)), end))
}

/// Narrows `request` to the day with this `number` since 1970. If some of the day's blocks are
/// unread, it gives those instead.
fn one_day(
    context: &Context,
    request: ExportRequest,
    number: u64,
    end: Moment,
) -> Result<Result<ExportRequest, Vec<BlockRange>>> {
    let Some(blocks) = UtcDay::numbered(number).blocks(context)? else {
        return Ok(Err(Vec::new()));
    };
    // The block after the day is needed too, since only its time shows that the day has ended.
    let needed = BlockRange {
        to: blocks.to + 1,
        ..blocks
    };
    let unread = request.unread(context.index, needed)?;
    let unread = unread.joined(&request.unread_schemes(context.index, needed));
    if unread.blocks() > 0 {
        return Ok(Err(unread.ranges().to_vec()));
    }
    let (start, last) = (number * DAY, window::moment(context, blocks.to)?);
    Ok(Ok(ExportRequest {
        window_seconds: Some((last.time + 1).saturating_sub(start)),
        to_block: Some(last.block),
        judged_over: Some(window_to_judge(context, start, last, end)?),
        ..request
    }))
}

/// The window over which a day's sales are judged: the 30 days up to `end`, so that the day has the
/// same own money as in a 30-day export. It always reaches back to the day's `start`, and otherwise
/// stops at a gap in the indexed blocks.
fn window_to_judge(
    context: &Context,
    start: u64,
    last: Moment,
    end: Moment,
) -> Result<LongerWindow> {
    let unbroken = context.index.timed().range_holding(last.block);
    let unbroken = unbroken.unwrap_or(BlockRange::single(last.block));
    let end = window::moment(context, unbroken.to.min(end.block))?;
    let stored_seconds = end.time - window::moment(context, unbroken.from)?.time.min(end.time);
    let since_the_day_began = (end.time + 1).saturating_sub(start);
    Ok(LongerWindow {
        seconds: stored_seconds
            .min(LONGEST_DEFAULT_WINDOW)
            .max(since_the_day_began),
        to_block: end.block,
    })
}
