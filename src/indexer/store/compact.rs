//! Merges small segments into larger ones, so that a question reads few of them.

use rusqlite::Connection;

use super::segment::{Builder, Pages};
use super::spans::{self, Span};
use super::{Direction, Flows, Interrupt, Result, Wallet};
use crate::chain::BlockRange;

/// Adjacent spans below one of these sizes merge once they hold that many transfers together.
/// The last is about half a day of Base, and bounds the time that one merge takes.
const TIERS: [u64; 4] = [1_000, 16_000, 120_000, 2_400_000];
/// On a quiet chain, this many spans of the smallest tier merge however little they hold.
const MOST_TINY_SPANS: usize = 8;

/// The next run of spans to merge, if any is due.
pub fn due(spans: &[Span]) -> Option<&[Span]> {
    TIERS.iter().find_map(|&size| {
        let mergeable = |a: &Span, b: &Span| {
            let adjacent = a.blocks.to + 1 == b.blocks.from;
            adjacent && a.whole == b.whole && a.transfers.max(b.transfers) < size
        };
        spans
            .chunk_by(mergeable)
            .find_map(|run| full_prefix(run, size))
    })
}

fn full_prefix(run: &[Span], size: u64) -> Option<&[Span]> {
    let mut transfers = 0;
    let last = run.iter().enumerate().position(|(index, span)| {
        transfers += span.transfers;
        transfers >= size || (size == TIERS[0] && index + 1 >= MOST_TINY_SPANS)
    })?;
    run.get(..=last).filter(|prefix| prefix.len() > 1)
}

/// Replaces adjacent spans with one.
pub fn merge(db: &Connection, run: &[Span], interrupt: &Interrupt) -> Result<()> {
    let (Some(first), Some(last)) = (run.first(), run.last()) else {
        return Ok(());
    };
    let mut builder = Builder::new(db, first.blocks.from)?;
    for direction in Direction::BOTH {
        merge_direction(db, run, direction, &mut builder, interrupt)?;
    }
    let merged = Span {
        blocks: BlockRange {
            from: first.blocks.from,
            to: last.blocks.to,
        },
        segment: builder.finish()?,
        whole: first.whole,
        transfers: run.iter().map(|span| span.transfers).sum(),
    };
    spans::replace(db, run, &[merged])
}

fn merge_direction(
    db: &Connection,
    run: &[Span],
    direction: Direction,
    builder: &mut Builder,
    interrupt: &Interrupt,
) -> Result<()> {
    let mut sources = Vec::new();
    for span in run {
        let mut pages = Pages::new(span.segment, direction);
        let next = pages.seek(db, Wallet::default())?;
        sources.push((next, pages, span.blocks.into()));
    }
    let mut flows = Flows::new(db, interrupt);
    while let Some(wallet) = sources.iter().filter_map(|(next, ..)| *next).min() {
        flows.clear();
        for (next, pages, stretch) in &mut sources {
            if *next == Some(wallet) {
                if let Some(list) = pages.list_of(db, wallet)? {
                    flows.add(list, *stretch);
                }
                *next = pages.seek(db, wallet.after(1))?;
            }
        }
        while let Some((peer, kind)) = flows.next_key()? {
            let mut any = false;
            flows.each_event(|event| {
                builder.push(kind, event);
                any = true;
            })?;
            if any {
                builder.close_group(peer, kind)?;
            }
        }
        builder.close_list(direction, wallet)?;
    }
    builder.close_page(direction)
}
