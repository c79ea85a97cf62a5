//! Adding and removing ranges of blocks, inside a transaction.

use std::collections::BTreeMap;
use std::panic::resume_unwind;

use rusqlite::Connection;

use super::counters::Counter;
use super::interner::Interner;
use super::sales::stage::{self, Stage};
use super::segment::{Row, SegmentId, encode_transfers};
use super::spans::{Coverage, SPANS, Span};
use super::{AddressId, Result, StoreError, blocks, replacements, times, watched};
use crate::chain::BlockRange;
use crate::store::Chunk;
use crate::store::transfer::{BlockId, Transfer, Watched};

/// Adjacent unfiltered chunks share one segment, so that they need no merge later.
pub fn insert_chunks(db: &Connection, interner: &mut Interner, chunks: &[Chunk]) -> Result<()> {
    let mut chunks: Vec<&Chunk> = chunks.iter().collect();
    chunks.sort_by_key(|chunk| chunk.range.from);
    let join = |a: &&Chunk, b: &&Chunk| {
        a.range.to + 1 == b.range.from && a.watched.is_none() && b.watched.is_none()
    };
    for run in chunks.chunk_by(join) {
        let transfers = intern(db, interner, run)?;
        let stage = Stage { db, interner };
        match &run[0].watched {
            Some(addresses) => insert_watched(stage, run[0], addresses, &transfers)?,
            None => insert_whole(stage, run, &transfers)?,
        }
    }
    Ok(())
}

fn intern(
    db: &Connection,
    interner: &mut Interner,
    run: &[&Chunk],
) -> Result<Vec<Transfer<AddressId>>> {
    let mut transfers = Vec::with_capacity(run.iter().map(|chunk| chunk.transfers.len()).sum());
    for chunk in run {
        let ends = chunk.transfers.iter().flat_map(|t| [t.from, t.to]);
        let wallets = interner.intern(db, &Vec::from_iter(ends))?;
        let with_ends = chunk.transfers.iter().zip(wallets.as_chunks().0);
        transfers.extend(with_ends.map(|(transfer, &[from, to])| Transfer {
            position: transfer.position,
            tx: transfer.tx,
            from,
            to,
            units: transfer.units,
            authorized: transfer.authorized,
        }));
    }
    Ok(transfers)
}

fn insert_whole(mut stage: Stage, run: &[&Chunk], transfers: &[Transfer<AddressId>]) -> Result<()> {
    let db = stage.db;
    let range = BlockRange {
        from: run[0].range.from,
        to: run[run.len() - 1].range.to,
    };
    forget(db, range)?;
    let ids: Vec<BlockId> = run
        .iter()
        .flat_map(|chunk| &chunk.blocks)
        .copied()
        .collect();
    let markers: Option<Vec<_>> = run.iter().map(|chunk| chunk.markers.as_deref()).collect();
    // The writer thread is a backfill's bottleneck, so another thread sorts and encodes.
    let rows = std::thread::scope(|scope| {
        let encode = || encode_transfers(range.from, transfers);
        let encoder = std::thread::Builder::new().name("index-encoder".into());
        let encoder = encoder.spawn_scoped(scope, encode);
        let encoder = encoder.map_err(|error| StoreError::Open(error.into()))?;
        insert_blocks(db, run, range, &ids, transfers)?;
        if let Some(markers) = markers {
            stage.write(range, transfers, &markers.concat())?;
        }
        encoder.join().unwrap_or_else(|panic| resume_unwind(panic))
    })?;
    insert_span(db, range, rows, transfers.len(), true)
}

fn insert_watched(
    mut stage: Stage,
    chunk: &Chunk,
    addresses: &Watched,
    transfers: &[Transfer<AddressId>],
) -> Result<()> {
    let db = stage.db;
    let coverage = Coverage::read(db, &SPANS.all(db)?)?;
    for &range in coverage.whole.gaps_in(chunk.range).ranges() {
        let is_new = coverage.timed.gaps_in(range).blocks() > 0;
        let has_changed = add_to_stored(db, chunk, range, transfers, is_new)?;
        match &chunk.markers {
            Some(markers) => stage::keep_markers(db, range, markers)?,
            None if has_changed => stage.write_again(range)?,
            None => {}
        }
    }
    if let Some(markers) = &chunk.markers {
        stage.write_stored(chunk.range, markers)?;
    }
    let mut each = addresses.iter();
    each.try_for_each(|&(address, side)| watched::add(db, address, side, chunk.range))
}

/// Rewrites `range` with the chunk's transfers merged in. Returns false if nothing was new.
fn add_to_stored(
    db: &Connection,
    chunk: &Chunk,
    range: BlockRange,
    added: &[Transfer<AddressId>],
    is_new: bool,
) -> Result<bool> {
    let stored = blocks::within(db, range)?;
    let stored_transfers = stored.iter().flat_map(|block| &block.transfers);
    let mut transfers: BTreeMap<_, _> = stored_transfers.map(|t| (t.position, *t)).collect();
    let mut changed = is_new;
    for transfer in added.iter().filter(|t| range.contains(t.position.block())) {
        // A log query by recipient omits `AuthorizationUsed`, so never clear `authorized`.
        let known = transfers.get(&transfer.position);
        if known.is_none_or(|known| transfer.authorized && !known.authorized) {
            transfers.insert(transfer.position, *transfer);
            changed = true;
        }
    }
    if !changed {
        return Ok(false);
    }
    let mut ids: Vec<BlockId> = stored.iter().map(|block| block.id).collect();
    ids.extend(chunk.blocks.iter().filter(|id| range.contains(id.number)));
    ids.sort_by_key(|id| id.number);
    ids.dedup_by_key(|id| id.number);
    remove_blocks(db, range)?;
    let transfers = Vec::from_iter(transfers.into_values());
    insert_blocks(db, &[chunk], range, &ids, &transfers)?;
    let rows = encode_transfers(range.from, &transfers)?;
    insert_span(db, range, rows, transfers.len(), false)?;
    Ok(true)
}

fn insert_blocks(
    db: &Connection,
    sources: &[&Chunk],
    range: BlockRange,
    ids: &[BlockId],
    transfers: &[Transfer<AddressId>],
) -> Result<()> {
    blocks::insert(db, ids, transfers)?;
    let runs = sources.iter().flat_map(|chunk| &chunk.times);
    for run in runs.filter_map(|run| run.within(range)) {
        times::insert(db, run)?;
    }
    Ok(())
}

fn insert_span(
    db: &Connection,
    blocks: BlockRange,
    rows: Vec<Row>,
    transfers: usize,
    whole: bool,
) -> Result<()> {
    let segment = SegmentId::create(db)?;
    segment.store(db, rows)?;
    let span = Span {
        blocks,
        segment,
        transfers: transfers as u64,
        whole,
    };
    SPANS.insert(db, span)
}

/// Makes a range count as unread, for every address.
pub fn forget(db: &Connection, cut: BlockRange) -> Result<()> {
    let spans = SPANS.all(db)?.into_iter();
    let mut lost = spans.filter_map(|span| span.blocks.overlap(cut).filter(|_| span.whole));
    if let Some(oldest) = lost.next() {
        replacements::note(db, oldest.from)?;
    }
    prune(db, cut)
}

/// Like [`forget`], for blocks past retention. Results computed from them stay valid.
pub fn prune(db: &Connection, cut: BlockRange) -> Result<()> {
    remove_blocks(db, cut)?;
    stage::forget(db, cut)?;
    watched::remove(db, cut)
}

fn remove_blocks(db: &Connection, cut: BlockRange) -> Result<()> {
    for span in SPANS.all(db)? {
        let Some(lost) = span.blocks.overlap(cut) else {
            continue;
        };
        let removed = blocks::delete(db, lost)?;
        let mut rest: Vec<Span> = Vec::new();
        let mut left = span.transfers.saturating_sub(removed);
        let parts: Vec<_> = span.blocks.without(cut).collect();
        for (place, &blocks) in (1..).zip(&parts) {
            let transfers = match place == parts.len() {
                true => left,
                false => blocks::count(db, blocks)?,
            };
            left = left.saturating_sub(transfers);
            rest.push(Span {
                blocks,
                transfers,
                ..span
            });
        }
        SPANS.replace(db, &[span], &rest)?;
        times::delete(db, lost)?;
        Counter::Dropped.add(db, removed)?;
    }
    Ok(())
}
