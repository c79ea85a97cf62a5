//! A folder of Parquet files, one for each UTC day. A file is whole, or it is not there.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use chrono::NaiveDate;
use serde::Serialize;

use super::{Exported, Exporter, FileFormat, LongerWindow, Request};
use crate::chain::{BlockRange, RangeSet};
use crate::indexer::timeline::Moment;
use crate::payers::days::UtcDay;
use crate::payers::{Completeness, Context, window};
use crate::util::json::name_of;
use crate::util::time::DAY;

/// A day is written once the index is this far past it, since its file is never looked at again.
const SETTLING_SECONDS: u64 = 600;
const DAYS_JUDGED: u64 = 30;

#[derive(Debug, Default, Serialize)]
pub struct Days {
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
    /// Blocks. Adds the finished days that the index touches, within the window if there is one.
    pub fn to_folder(&self, request: Request, root: &Path) -> Result<Days> {
        let (first, end) = self.read(|context| bounds(context, request))?;
        let table = name_of(request.table);
        let folder = root.join(match request.address {
            Some(address) => format!("{table}-{address:#x}"),
            None => table,
        });
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let mut days = Days::default();
        let finished = first / DAY..end.time.saturating_sub(SETTLING_SECONDS) / DAY;
        for number in request.dates.narrow(finished) {
            let start = number * DAY;
            let day = UtcDay::numbered(number).date();
            let path = day_file(&folder, day);
            if path.try_exists()? {
                days.already_there += 1;
                continue;
            }
            match self.write_day(request, start, end, &path)? {
                Ok(exported) => days.written.push(exported),
                Err(unread) => days.incomplete.push(IncompleteDay { day, unread }),
            }
        }
        days.lacks_a_wanted_day = lacks_a_wanted_day(&days, &folder, first, request.dates.from);
        Ok(Days { folder, ..days })
    }

    /// Gives the unread ranges instead, if the day has any.
    fn write_day(
        &self,
        request: Request,
        start: u64,
        end: Moment,
        path: &Path,
    ) -> Result<Result<Exported, Vec<BlockRange>>> {
        let request = match self.read(|context| one_day(context, request, start, end))? {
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

fn lacks_a_wanted_day(days: &Days, folder: &Path, first: u64, from: Option<NaiveDate>) -> bool {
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
fn bounds(context: &Context, request: Request) -> Result<(u64, Moment)> {
    let end = window::end(context, &request.query())?.at;
    let oldest = context.index.timed().oldest().unwrap_or(end.block);
    let oldest = window::moment(context, oldest)?;
    let asked = request.window_seconds.map(|w| end.time.saturating_sub(w));
    Ok((oldest.time.max(asked.unwrap_or(0)), end))
}

/// The request whose window is the day from `start`, or else the blocks that are in the way.
fn one_day(
    context: &Context,
    request: Request,
    start: u64,
    end: Moment,
) -> Result<Result<Request, Vec<BlockRange>>> {
    let first_block_from = |time| window::first_block(context, end, end.time + 1 - time);
    let (from, next) = (first_block_from(start)?, first_block_from(start + DAY)?);
    // Only the block after the day shows that the day has ended.
    let needed = BlockRange {
        from,
        to: next.max(from),
    };
    let mut unread = RangeSet::default();
    for gaps in [
        request.unread(context.index, needed)?,
        request.unread_schemes(context.index, needed),
    ] {
        gaps.ranges().iter().for_each(|&gap| unread.insert(gap));
    }
    if unread.blocks() > 0 || next <= from {
        return Ok(Err(unread.ranges().to_vec()));
    }
    let last = window::moment(context, next - 1)?;
    Ok(Ok(Request {
        window_seconds: Some((last.time + 1).saturating_sub(start)),
        to_block: Some(last.block),
        judged_over: Some(window_to_judge(context, start, last, end)?),
        ..request
    }))
}

/// The 30 days up to `end`, so that a day has the same own money as in an export of them all. It
/// reaches back to the day's `start` in any case, and goes no further than the blocks are unbroken.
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
            .min(DAYS_JUDGED * DAY)
            .max(since_the_day_began),
        to_block: end.block,
    })
}
