//! Tests the store against a plain list of transfers, through writes, removals, merges and sweeps.

use std::collections::BTreeMap;

use alloy::primitives::{Address, B256, U256};

use super::*;
use crate::chain::clock::Run;
use crate::chain::{BlockRange, Units};
use crate::store::Chunk;
use crate::store::transfer::{BlockId, Position, PositionRange, Transfer};

fn address(number: u64) -> Address {
    Address::left_padding_from(&number.to_be_bytes())
}

/// A few busy addresses, so that lists and events overflow, among many quiet ones.
fn random_chunk(random: &mut fastrand::Rng, range: BlockRange, crowd: u64) -> Chunk {
    let (mut blocks, mut transfers) = (Vec::new(), Vec::new());
    for number in range.from..=range.to {
        let hash = B256::from(U256::from(random.u128(..)));
        blocks.push(BlockId { number, hash });
        for log in 0..random.u64(0..60) {
            let mut pick = || match random.bool() {
                true => address(random.u64(0..3)),
                false => address(crowd + random.u64(0..3000)),
            };
            transfers.push(Transfer {
                position: Position::new(number, log * 2),
                from: pick(),
                to: pick(),
                tx: B256::from(U256::from(random.u128(..))),
                units: Units([0, 99, 100, 5000, 1 << 80][random.usize(..5)]),
                authorized: random.bool(),
            });
        }
    }
    let times = vec![Run::steady(range.from, range.to, 2 * range.from, 1, 2)];
    Chunk {
        range,
        blocks,
        transfers,
        markers: Some(Vec::new()),
        times,
        watched: None,
    }
}

fn assert_agrees(
    snapshot: &Snapshot,
    model: &[Transfer],
    who: Address,
    blocks: BlockRange,
) -> Result<()> {
    let stretch = PositionRange::from(blocks);
    let wallets = Vec::from_iter(snapshot.wallet_of(who)?);
    for way in Direction::BOTH {
        let mut expected = BTreeMap::<_, Totals>::new();
        for transfer in model.iter().filter(|t| stretch.contains(t.position)) {
            let (own, peer) = match way {
                Direction::Sent => (transfer.from, transfer.to),
                Direction::Received => (transfer.to, transfer.from),
            };
            let kind = match (transfer.units.is_real(), transfer.authorized) {
                (false, _) => Kind::Dust,
                (true, false) => Kind::Plain,
                (true, true) => Kind::Authorized,
            };
            let event = Event {
                position: transfer.position,
                units: transfer.units,
                backing_distance: 0,
            };
            if own == who {
                expected.entry((peer, kind)).or_default().add(event.into());
            }
        }
        let mut found = BTreeMap::new();
        let mut flows = snapshot.raw_flows(&wallets, way, stretch)?;
        while let Some(flow) = flows.advance()? {
            let key = (snapshot.address_of(flow.peer)?, flow.kind);
            assert_eq!(found.insert(key, flow.totals), None);
        }
        assert_eq!(found, expected);
    }
    Ok(())
}

#[test]
fn the_store_agrees_with_a_list_of_transfers() {
    let folder = tempfile::tempdir().unwrap();
    let index = Index::open(folder.path()).unwrap();
    let mut writer = Writer::open(index.clone()).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let mut model: Vec<Transfer> = Vec::new();
    let mut merges = 0;
    for step in 0..90 {
        let from = if step < 60 {
            step * 15
        } else {
            random.u64(0..900)
        };
        let range = BlockRange::new(from, from + random.u64(14..30)).unwrap();
        model.retain(|transfer| !range.contains(transfer.position.block()));
        if step >= 60 && random.bool() {
            writer.forget(range).unwrap();
        } else {
            let chunk = random_chunk(&mut random, range, 3);
            model.extend(&chunk.transfers);
            writer.commit(&[chunk]).unwrap();
        }
        while writer.tidy(&Interrupt::default()).unwrap() {
            merges += 1;
        }
        let from = random.u64(0..500);
        let blocks = BlockRange::new(from, from + random.u64(0..600)).unwrap();
        let sample = model[random.usize(..model.len())];
        let check = |snapshot: &Snapshot| {
            assert_eq!(snapshot.transfers(), model.len() as u64);
            assert_eq!(snapshot.transaction_at(sample.position)?, sample.tx);
            let mut some = Vec::from_iter(model.iter().step_by(3));
            some.sort_by_key(|transfer| transfer.position);
            let (positions, expected): (Vec<_>, Vec<_>) =
                some.iter().map(|t| (t.position, Some(t.tx))).unzip();
            assert_eq!(snapshot.transactions_if_stored(&positions)?, expected);
            assert_agrees(snapshot, &model, sample.from, blocks)
        };
        index.read(&Interrupt::default(), check).unwrap();
    }
    assert!(merges > 10);
}

#[test]
fn pruning_reuses_space_and_forgets_unused_addresses() {
    let folder = tempfile::tempdir().unwrap();
    let index = Index::open(folder.path()).unwrap();
    let mut writer = Writer::open(index.clone()).unwrap();
    let mut random = fastrand::Rng::with_seed(8);
    let db = DATABASE.open(folder.path()).unwrap();
    let count = |sql| db.query_row(sql, [], |row| row.get::<_, u64>(0)).unwrap();
    let mut pages = Vec::new();
    for step in 1..=60 {
        let range = BlockRange::new(step * 40, step * 40 + 39).unwrap();
        writer
            .commit(&[random_chunk(&mut random, range, step * 3000)])
            .unwrap();
        writer
            .forget(BlockRange::new(0, range.from.saturating_sub(200)).unwrap())
            .unwrap();
        while writer.tidy(&Interrupt::default()).unwrap() {}
        pages.push(count("PRAGMA page_count"));
    }
    assert!(pages[59] < pages[14] * 12 / 10, "{pages:?}");
    assert!(count("SELECT count(*) FROM addresses") < 9000);
}

#[test]
fn a_long_reader_pauses_the_writer_instead_of_growing_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let index = Index::open(folder.path()).unwrap();
    let mut writer = Writer::open(index.clone()).unwrap();
    let mut random = fastrand::Rng::with_seed(9);
    let mut chunks = (0..200).map(|step| {
        let range = BlockRange::new(step * 40, step * 40 + 39).unwrap();
        random_chunk(&mut random, range, 3)
    });
    let log = DATABASE.path(folder.path()).with_extension("sqlite-wal");
    let log_bytes = || log.metadata().unwrap().len();

    let read_for_long = |_: &Snapshot| {
        let refusal = chunks.find_map(|chunk| writer.commit(&[chunk]).err());
        assert!(matches!(refusal, Some(StoreError::LogHeld)), "{refusal:?}");
        assert!(log_bytes() < checkpoint::LARGEST_LOG_BYTES * 5 / 4);
        writer.save_problem("held")
    };
    index.read(&Interrupt::default(), read_for_long).unwrap();

    let activity = index.read(&Interrupt::default(), |snapshot| snapshot.activity());
    assert_eq!(activity.unwrap().unwrap(), r#"{"problem":"held"}"#);
    writer.commit(&[chunks.next().unwrap()]).unwrap();
    assert!(log_bytes() < checkpoint::LARGEST_LOG_BYTES / 4);
}

#[test]
fn only_one_snapshot_at_a_time_holds_many_rows() {
    let folder = tempfile::tempdir().unwrap();
    let index = Index::open(folder.path()).unwrap();
    // A raised interrupt turns any wait into an error.
    let impatient = Interrupt::default();
    impatient.raise();
    let hold = |rows| index.read(&impatient, |other| other.permit_rows(rows));
    let while_holding_many = |snapshot: &Snapshot| {
        snapshot.permit_rows(memory_permit::FEW_ROWS + 1)?;
        assert!(hold(memory_permit::FEW_ROWS).is_ok());
        assert!(matches!(hold(usize::MAX), Err(StoreError::Interrupted)));
        let hold_urgently = |rows| {
            index.read(&impatient, |other| {
                other.mark_urgent();
                other.permit_rows(rows)
            })
        };
        assert!(hold(2 * memory_permit::FEW_ROWS).is_err());
        assert!(hold_urgently(2 * memory_permit::FEW_ROWS).is_ok());
        assert!(hold_urgently(usize::MAX).is_err());
        snapshot.permit_rows(usize::MAX)
    };
    index.read(&impatient, while_holding_many).unwrap();
    assert!(hold(usize::MAX).is_ok());
}
