//! Merges small segments into larger ones, so that a query reads few of them.

use rusqlite::Connection;

use super::segment::{Builder, Pages, SegmentId};
use super::spans::{Span, SpanTable};
use super::{AddressId, Direction, FlowStream, Interrupt, Result};
use crate::chain::BlockRange;

/// Each tier is `(below, size)`: adjacent spans with fewer than `below` transfers each are merged
/// once they total `size`. Most backfill spans skip the third tier, and so are merged only once.
const TIERS: [(u64, u64); 4] = [
    (SMALLEST_TIER, SMALLEST_TIER),
    (16_000, 16_000),
    (32_000, 120_000),
    (LARGEST_TIER, LARGEST_TIER),
];
const SMALLEST_TIER: u64 = 1_000;
/// About half a day of Base. It bounds the time that one merge takes.
pub const LARGEST_TIER: u64 = 2_400_000;
/// On a quiet chain, this many spans of the smallest tier merge however little they hold.
const MOST_TINY_SPANS: usize = 8;
const ROWS_AT_ONCE: usize = 256;

/// The next run of spans to merge, if any is due.
pub fn due(spans: &[Span]) -> Option<&[Span]> {
    let full = |&(below, size)| runs_below(spans, below).find_map(|run| full_prefix(run, size));
    TIERS.iter().find_map(full).or_else(|| stranded(spans))
}

fn touch(a: &Span, b: &Span) -> bool {
    a.blocks.to + 1 == b.blocks.from
}

/// Splits `spans` into runs that could merge. A span of `size` transfers or more stands alone.
fn runs_below(spans: &[Span], size: u64) -> impl Iterator<Item = &[Span]> {
    spans.chunk_by(move |a, b| {
        touch(a, b) && a.whole == b.whole && a.transfers.max(b.transfers) < size
    })
}

/// A run of small spans between two full ones. It can never grow to a tier's size, and would slow
/// every query if left unmerged.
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
        transfers >= size || (size == SMALLEST_TIER && index + 1 >= MOST_TINY_SPANS)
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
    let (segment, mut builder) = (SegmentId::create(db)?, Builder::new(first.blocks.from));
    for direction in Direction::BOTH {
        merge_direction(db, run, direction, (segment, &mut builder), interrupt)?;
    }
    segment.store(db, builder.finish()?)?;
    let merged = Span {
        blocks: BlockRange {
            from: first.blocks.from,
            to: last.blocks.to,
        },
        segment,
        whole: first.whole,
        transfers: run.iter().map(|span| span.transfers).sum(),
    };
    table.replace(db, run, &[merged])
}

fn merge_direction(
    db: &Connection,
    run: &[Span],
    direction: Direction,
    (segment, builder): (SegmentId, &mut Builder),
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
                builder.close_group(peer, label);
            }
            if builder.finished.len() >= ROWS_AT_ONCE {
                segment.store(db, std::mem::take(&mut builder.finished))?;
            }
        }
        builder.close_list(direction, wallet);
    }
    builder.close_page(direction);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn backfilling_each_day_newest_first_compacts_to_two_spans_a_day() {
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
