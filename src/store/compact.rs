//! Merges small segments into larger ones, so that a question reads few of them.

use rusqlite::Connection;

use super::segment::{Builder, Pages};
use super::spans::{Span, SpanTable};
use super::{AddressId, Direction, FlowStream, Interrupt, Result};
use crate::chain::BlockRange;

/// Adjacent spans below one of these sizes merge once they hold that many transfers together.
const TIERS: [u64; 4] = [1_000, 16_000, 120_000, LARGEST_TIER];
/// About half a day of Base. It bounds the time that one merge takes.
pub const LARGEST_TIER: u64 = 2_400_000;
/// On a quiet chain, this many spans of the smallest tier merge however little they hold.
const MOST_TINY_SPANS: usize = 8;

/// The next run of spans to merge, if any is due.
pub fn due(spans: &[Span]) -> Option<&[Span]> {
    let full = |&size| runs_below(spans, size).find_map(|run| full_prefix(run, size));
    TIERS.iter().find_map(full).or_else(|| stranded(spans))
}

fn touch(a: &Span, b: &Span) -> bool {
    a.blocks.to + 1 == b.blocks.from
}

/// Every span lies in one run. One of `size` or more is a run of its own.
fn runs_below(spans: &[Span], size: u64) -> impl Iterator<Item = &[Span]> {
    spans.chunk_by(move |a, b| {
        touch(a, b) && a.whole == b.whole && a.transfers.max(b.transfers) < size
    })
}

/// What a backfill leaves between two full spans can never fill up, and would slow every question.
fn stranded(spans: &[Span]) -> Option<&[Span]> {
    let runs: Vec<&[Span]> = runs_below(spans, LARGEST_TIER).collect();
    runs.windows(3).find_map(|around| match around {
        [[.., before], run @ [first, .., last], [after, ..]] => {
            (touch(before, first) && touch(last, after)).then_some(*run)
        }
        _ => None,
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
pub fn merge(
    db: &Connection,
    table: &SpanTable,
    run: &[Span],
    interrupt: &Interrupt,
) -> Result<()> {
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
    table.replace(db, run, &[merged])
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
        let next = pages.seek(db, AddressId::default())?;
        sources.push((next, pages, span.blocks.into()));
    }
    let mut flows = FlowStream::new(db, interrupt);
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
        while let Some((peer, label)) = flows.next_key()? {
            let mut any = false;
            flows.each_event(|event| {
                builder.push(label, event);
                any = true;
            })?;
            if any {
                builder.close_group(peer, label)?;
            }
        }
        builder.close_list(direction, wallet)?;
    }
    builder.close_page(direction)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::segment::SegmentId;

    fn span(from: u64, to: u64, transfers: u64) -> Span {
        Span {
            blocks: BlockRange { from, to },
            segment: SegmentId(0),
            transfers,
            whole: true,
        }
    }

    fn tidy(spans: &mut Vec<Span>) {
        while let Some(run) = due(spans) {
            let (from, to) = (run[0].blocks.from, run[run.len() - 1].blocks.to);
            let merged = span(from, to, run.iter().map(|span| span.transfers).sum());
            spans.retain(|span| !merged.blocks.contains(span.blocks.from));
            spans.push(merged);
            spans.sort_by_key(|span| span.blocks.from);
        }
    }

    #[test]
    fn days_that_are_each_read_newest_first_leave_two_spans_a_day() {
        const COMMITS_A_DAY: u64 = 39;
        let mut spans = Vec::new();
        for day in 0..30 {
            for commit in (day * COMMITS_A_DAY..(day + 1) * COMMITS_A_DAY).rev() {
                spans.push(span(commit, commit, 122_000));
                spans.sort_by_key(|span| span.blocks.from);
                tidy(&mut spans);
            }
        }
        // The oldest 19 commits may yet be joined by a longer backfill.
        assert_eq!(spans.len(), 19 + 1 + 29 * 2);
    }
}
