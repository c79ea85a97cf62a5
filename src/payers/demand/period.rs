//! The window of a demand answer, and the history in which funding is sought.

use super::Rules;
use super::rules::{self, HISTORY_SECONDS, LONGEST_DEFAULT_WINDOW};
use crate::chain::BlockRange;
use crate::payers::window::{self, Window};
use crate::payers::{Context, Query, QueryError};
use crate::store::Snapshot;
use crate::store::transfer::PositionRange;

#[derive(Clone, Debug)]
pub struct Period {
    pub window: Window,
    pub history_from: u64,
    /// Whether the history includes the full seven days before the window.
    pub history_complete: bool,
    /// The window's length once enough history is indexed. A default window grows until then.
    pub settled_window_seconds: u64,
    /// The gap that made the default window shorter.
    pub shortened_by: Option<BlockRange>,
}

impl Period {
    pub fn read(context: &Context, query: &Query) -> Result<Self, QueryError> {
        let end = window::end(context, query)?;
        let coverage = context.index.timed();
        let unbroken = coverage.range_holding(end.at.block);
        let unbroken_from = unbroken.map_or(end.at.block, |range| range.from);
        let since = window::moment(context, unbroken_from)?.time;
        let shortest = context.settings.window.seconds();
        let default = rules::default_window(end.at.time.saturating_sub(since), shortest);
        let seconds = query.window_seconds.unwrap_or(default);

        let wanted_from = window::first_block(context, end.at, seconds + HISTORY_SECONDS)?;
        let history_seconds = query.rules.history_seconds(seconds);
        let sought_from = window::first_block(context, end.at, history_seconds)?;
        let (oldest, history_complete) = match query.pins.history {
            None => (unbroken_from, wanted_from >= unbroken_from),
            // A report's claim of a complete history is accepted, unless this index has older
            // blocks that disprove it.
            Some((from, claimed)) => (
                from,
                claimed && (wanted_from >= from || from <= unbroken_from),
            ),
        };
        let older = coverage
            .ranges()
            .iter()
            .rfind(|range| range.to < unbroken_from);
        let gap = older.and_then(|older| BlockRange::new(older.to + 1, unbroken_from - 1));
        let chosen = query.chosen_window();
        let is_shortened = chosen.is_none() && seconds < LONGEST_DEFAULT_WINDOW;
        Ok(Self {
            window: Window::read(context, &query.subjects, end, seconds)?,
            history_from: sought_from.max(oldest),
            history_complete,
            settled_window_seconds: match chosen {
                None => seconds.max(HISTORY_SECONDS),
                Some(seconds) => seconds,
            },
            shortened_by: gap.filter(|_| is_shortened),
        })
    }

    /// The default period, not shortened by small gaps. Gaps that total under a thousandth of the
    /// window are treated as read. Also returns the number of blocks so ignored.
    pub fn across_gaps(context: &Context, query: &Query) -> Result<(Self, u64), QueryError> {
        let (end, read) = (window::end(context, query)?.at, context.index.timed());
        let oldest = window::moment(context, read.oldest().unwrap_or(end.block))?;
        let shortest = context.settings.window.seconds();
        let seconds = rules::default_window(end.time.saturating_sub(oldest.time), shortest);
        let in_that_window = Query {
            window_seconds: Some(seconds),
            ..query.clone()
        };
        let mut period = Self::read(context, &in_that_window)?;
        period.settled_window_seconds = seconds.max(HISTORY_SECONDS);

        let blocks = period.window.blocks;
        let is_small = |unread: u64| unread.saturating_mul(1000) < blocks;
        let mut overlooked = period.window.unread_blocks();
        if !is_small(overlooked) {
            return Ok((period, 0));
        }
        period.window.overlook_gaps();

        // The history reaches back to the first gap that is too large to overlook.
        let wanted_from = window::first_block(context, end, query.rules.history_seconds(seconds))?;
        let before = BlockRange::new(wanted_from, period.window.from_block.saturating_sub(1));
        let gaps = before
            .map(|before| read.gaps_in(before))
            .unwrap_or_default();
        period.history_from = wanted_from;
        for gap in gaps.ranges().iter().rev() {
            if gap.from == wanted_from || !is_small(overlooked + gap.blocks()) {
                period.history_from = gap.to + 1;
                break;
            }
            overlooked += gap.blocks();
        }
        let week_before = window::first_block(context, end, seconds + HISTORY_SECONDS)?;
        period.history_complete = period.history_from <= week_before;
        Ok((period, overlooked))
    }

    /// Makes the window partial if scheme logs are unread. `demand/1` counts only EIP-3009
    /// payments, and does not need those logs.
    pub fn require_schemes(&mut self, index: &Snapshot, rules: Rules) {
        if rules != Rules::V1 {
            self.window.require_schemes(index, self.history_blocks());
        }
    }

    pub fn history_blocks(&self) -> BlockRange {
        BlockRange {
            from: self.history_from,
            to: self.window.to_block,
        }
    }

    pub fn history(&self) -> PositionRange {
        self.history_blocks().into()
    }
}
