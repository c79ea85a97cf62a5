//! A chain as dense as Base that answers a filtered request without going through its blocks, so
//! that weeks of it can be read in minutes.

use alloy::primitives::{Address, B256};
use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::{Chain, Logged, LoggedEvent, Scripted, Transfer, wallet};

use crate::harness::now;

const TRANSFERS_A_BLOCK: u64 = 11;
/// The background's logs come after those that a block was given by hand.
const FIRST_LOG: u64 = 1000;
/// Each background wallet has one transfer, and its address says where that is.
const BACKGROUND: u8 = 0xb6;
/// The exchange pays out, and takes a deposit, once in this many blocks.
const EXCHANGE_BLOCKS: u64 = 5;
/// As in the other benchmarks' chain: the blocks for each sale under `upto`, for each channel, and
/// for each payment through an escrow.
const UPTO_BLOCKS: usize = 27;
const CHANNEL_BLOCKS: usize = 2660;
const ESCROW_BLOCKS: usize = 5000;
pub const CUSTOMERS: u64 = 30;

pub struct Crowded {
    planted: Scripted,
    exchange: Address,
    first_busy_block: u64,
}

impl Crowded {
    /// The schemes' logs go back this many blocks.
    pub fn new(blocks: u64) -> Self {
        let planted = Scripted::base(now());
        let (first, head) = (planted.head() - blocks, planted.head());
        let [buyer, seller] = ["other buyer", "other seller"].map(wallet);
        let upto = schemes::upto(buyer, seller, 1000);
        for block in (first..head).step_by(UPTO_BLOCKS) {
            planted.put_logs(block, &upto);
        }
        for block in (first..head - 1800).step_by(CHANNEL_BLOCKS) {
            let channel = Channel::new(buyer, seller).salted(block);
            planted.put_logs(block, &channel.open(1_000_000));
            planted.put_logs(block + 900, &channel.claim(190_000));
            planted.put_logs(block + 1800, &schemes::payout(seller, 190_000));
        }
        for block in (first..head).step_by(ESCROW_BLOCKS) {
            planted.put_logs(block, &Escrowed::new(buyer, seller, block).charge(1000));
        }
        Self {
            planted,
            exchange: wallet("exchange"),
            first_busy_block: first,
        }
    }

    /// Each customer withdraws from the exchange at some time, and then buys three times in the
    /// newest third of the chain. The seller deposits its takings at the exchange.
    pub fn add_seller(&self, name: &str) -> Address {
        let (seller, head) = (wallet(name), self.head());
        let (first, mut random) = (
            self.first_busy_block,
            fastrand::Rng::with_seed(seller[0].into()),
        );
        let recent = head - (head - first) / 3;
        for number in 0..CUSTOMERS {
            let buyer = wallet(&format!("customer {number} of {name}"));
            let funding = Transfer::plain(
                self.exchange,
                buyer,
                5_000_000 + u128::from(number) * 777_000,
            );
            self.planted
                .put(random.u64(first.midpoint(recent)..recent), &[funding]);
            for _ in 0..3 {
                let payment = Transfer::authorized(buyer, seller, 10_000);
                self.planted.put(random.u64(recent..head), &[payment]);
            }
        }
        let takings = Transfer::plain(seller, self.exchange, 400_000);
        self.planted.put(recent.midpoint(head), &[takings]);
        seller
    }

    fn background(&self, block: u64, slot: u64) -> Logged {
        let party = |end: u8| {
            let mut bytes = [BACKGROUND; 20];
            bytes[10..18].copy_from_slice(&block.to_be_bytes());
            (bytes[18], bytes[19]) = (slot as u8, end);
            Address::from(bytes)
        };
        let mut transfer = Transfer::plain(party(0), party(1), 20_000_000);
        transfer.authorized = (block * TRANSFERS_A_BLOCK + slot).is_multiple_of(20);
        match (block % EXCHANGE_BLOCKS, slot) {
            (0, 1) => transfer.from = self.exchange,
            (0, 2) => transfer.to = self.exchange,
            _ => {}
        }
        Logged {
            block,
            time: self.time(block),
            log_index: FIRST_LOG + 2 * slot,
            tx: party(2).into_word(),
            transfer,
        }
    }

    /// Visits these places of the background, and all that was planted, in order.
    fn visit_with(
        &self,
        places: impl Iterator<Item = (u64, u64)>,
        (from, to): (u64, u64),
        visit: &mut dyn FnMut(&Logged, B256),
    ) {
        let places = places.filter(|(block, _)| (from..=to.min(self.head())).contains(block));
        let background =
            places.map(|(block, slot)| (self.background(block, slot), self.hash(block)));
        let mut all = Vec::from_iter(background);
        self.planted
            .each_transfer(from, to, &mut |logged, hash| all.push((*logged, hash)));
        all.sort_by_key(|(logged, _)| (logged.block, logged.log_index));
        all.dedup_by_key(|(logged, _)| (logged.block, logged.log_index));
        all.iter().for_each(|(logged, hash)| visit(logged, *hash));
    }
}

impl Chain for Crowded {
    fn first(&self) -> u64 {
        0
    }

    fn first_state(&self) -> u64 {
        self.head() - 128
    }

    fn head(&self) -> u64 {
        self.planted.head()
    }

    fn time(&self, block: u64) -> u64 {
        self.planted.time(block)
    }

    fn hash(&self, block: u64) -> B256 {
        self.planted.hash(block)
    }

    fn each_transfer(&self, from: u64, to: u64, visit: &mut dyn FnMut(&Logged, B256)) {
        let slots = |block| (0..TRANSFERS_A_BLOCK).map(move |slot| (block, slot));
        self.visit_with((from..=to).flat_map(slots), (from, to), visit);
    }

    fn each_transfer_of(
        &self,
        parties: &[Address],
        from: u64,
        to: u64,
        visit: &mut dyn FnMut(&Logged, B256),
    ) {
        let in_background = parties
            .iter()
            .filter(|party| party[..10] == [BACKGROUND; 10]);
        let block_of = |party: &Address| u64::from_be_bytes(party[10..18].try_into().unwrap());
        let mut places =
            Vec::from_iter(in_background.map(|party| (block_of(party), party[18].into())));
        if parties.contains(&self.exchange) {
            let blocks = (from..=to).filter(|block| block.is_multiple_of(EXCHANGE_BLOCKS));
            places.extend(blocks.flat_map(|block| [(block, 1), (block, 2)]));
        }
        self.visit_with(places.into_iter(), (from, to), visit);
    }

    fn each_event(&self, from: u64, to: u64, visit: &mut dyn FnMut(&LoggedEvent, B256)) {
        self.planted.each_event(from, to, visit);
    }
}
