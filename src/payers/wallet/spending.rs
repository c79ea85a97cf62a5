//! What one wallet bought. A router's fee is part of what it spent.

use alloy::primitives::Address;

use super::{SellerRow, WalletDay};
use crate::chain::{BlockRange, Units};
use crate::payers::days::{Day, Days};
use crate::payers::ranking::Ranking;
use crate::payers::window::{End, time_at};
use crate::payers::{Amount, Context, QueryError, Window};
use crate::store::transfer::Side;
use crate::store::{AddressId, Direction, SaleTotals, Snapshot, StoreError, Totals};

/// A window whose gaps are the blocks in which this address's spending has not been read.
pub fn window_of(
    context: &Context,
    address: Address,
    end: End,
    seconds: u64,
) -> Result<Window, QueryError> {
    let mut window = Window::read_for(context, &[], end, seconds)?;
    let blocks = window.range();
    context.index.rely_on(address, Side::Spent, blocks);
    window.add_gaps(&context.index.unread(address, Side::Spent, blocks)?);
    window.require_schemes(context.index, blocks);
    if let Some(buyer) = context.index.wallet_of(address)? {
        let sales = context.index.sales();
        window.add_unseen(sales.unseen_purchases(buyer, blocks.into())?);
    }
    Ok(window)
}

/// Sorted by the seller's wallet id.
pub struct Purchases(Vec<SaleTotals>);

impl Purchases {
    pub fn read(
        index: &Snapshot,
        buyer: AddressId,
        blocks: BlockRange,
    ) -> Result<Self, StoreError> {
        index
            .sales()
            .totals(buyer, Direction::Sent, blocks.into())
            .map(Self)
    }

    pub fn total(&self) -> Amount {
        let (paid, _) = sum(&self.0);
        paid.into()
    }

    /// One page of the sellers, and how many come after it.
    pub fn sellers(
        &self,
        index: &Snapshot,
        offset: usize,
        limit: usize,
    ) -> Result<(Vec<SellerRow>, u64), QueryError> {
        let mut ranking = Ranking::new(offset, limit);
        for schemes in self.0.chunk_by(|one, other| one.peer == other.peer) {
            let (paid, _) = sum(schemes);
            let seller = || index.address_of(schemes[0].peer);
            ranking.offer((paid.units, paid.count), seller, schemes)?;
        }
        let (page, after) = ranking.finish();
        let row = |(address, schemes): (Address, &[SaleTotals])| {
            let (paid, fee_units) = sum(schemes);
            Ok(SellerRow {
                address,
                payments: paid.count,
                units: paid.units,
                fee_units,
                schemes: schemes.iter().map(|sales| sales.scheme).collect(),
                first_seen: time_at(index, paid.first)?,
                last_seen: time_at(index, paid.last)?,
            })
        };
        Ok((page.map(row).collect::<Result<_, StoreError>>()?, after))
    }
}

/// What the buyer paid, and the part of that which was fees.
fn sum(purchases: &[SaleTotals]) -> (Totals, Units) {
    let (mut paid, mut fees) = (Totals::default(), Units(0));
    for sales in purchases {
        paid.add(sales.totals);
        fees += sales.fee;
    }
    paid.units += fees;
    (paid, fees)
}

pub fn by_day(
    context: &Context,
    buyer: AddressId,
    window: &Window,
) -> Result<Vec<WalletDay>, StoreError> {
    let (index, days) = (context.index, Days::of(context, window)?);
    let mut sums = days.sums::<Amount>();
    index.sales().each_sale_of(
        buyer,
        Direction::Sent,
        window.positions(),
        window.to_block,
        |sale| {
            let sum = &mut sums[days.place_of(sale.position)];
            sum.count += 1;
            sum.units += sale.units + sale.fee;
        },
    )?;
    let row = |(day, paid): (Day, Amount)| WalletDay {
        day,
        payments: day.figure(paid.count, paid.count),
        units: day.figure(paid.count, paid.units),
    };
    Ok(days.each(window).zip(sums).map(row).collect())
}
