//! What a buyer has spent in the last day, including signed payments that are not on chain yet.

use alloy::primitives::Address;
use foldhash::HashMap;

use super::wallet::window_of;
use super::{Context, Query, QueryError, window};
use crate::chain::{BlockRange, Units};
use crate::store::{Direction, Scheme};
use crate::util::time::DAY;

/// Payments that a buyer says it has signed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signed {
    pub units: Units,
    /// The payments settle after this block. If `None`, all of them are assumed to be still
    /// pending.
    pub after_block: Option<u64>,
}

/// The recipient of a transfer that the buyer itself sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PaidTo {
    /// A seller, or the router that the buyer paid to reach a seller.
    Address(Address),
    Channels,
}

#[derive(Clone, Debug)]
pub struct DailySpend {
    /// A lower bound, unless `is_whole` says that the whole day was read.
    pub units: Units,
    pub is_whole: bool,
    /// Whether the buyer may have paid through a channel whose claims cannot be attributed.
    pub has_unseen: bool,
    /// The newest block that was counted.
    pub block: u64,
    /// The part that was paid after [`Signed::after_block`].
    pub landed: Vec<(PaidTo, Units)>,
}

impl DailySpend {
    /// Approximate size in memory, for the cache's limit.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.landed[..])
    }
}

pub(super) fn compute(
    context: &Context,
    buyer: Address,
    signed: Signed,
) -> Result<DailySpend, QueryError> {
    let end = window::end(context, &Query::about([buyer]))?;
    let day = window_of(context, buyer, end, DAY)?;
    let since_signing = signed.after_block.and_then(|block| {
        BlockRange::new(block.saturating_add(1).max(day.from_block), day.to_block)
    });
    let landed = match since_signing {
        Some(blocks) => spent_by_recipient(context, buyer, blocks)?,
        None => Vec::new(),
    };
    let in_flight = (signed.units).saturating_sub(landed.iter().map(|(_, units)| *units).sum());
    Ok(DailySpend {
        units: spent_in(context, buyer, day.range())? + in_flight,
        is_whole: day.shortfall().is_none(),
        has_unseen: day.unseen.is_some(),
        block: day.to_block,
        landed,
    })
}

/// Channel payments count at deposit time, so the seller's later claims are left out.
fn spent_in(context: &Context, buyer: Address, blocks: BlockRange) -> Result<Units, QueryError> {
    let index = context.index;
    let Some(wallet) = index.wallet_of(buyer)? else {
        return Ok(Units(0));
    };
    let purchases = index
        .sales()
        .totals(wallet, Direction::Sent, blocks.into())?;
    let paid_at_once = purchases
        .iter()
        .filter(|sales| sales.scheme != Scheme::BatchSettlement)
        .map(|sales| sales.totals.units + sales.fee);
    Ok(paid_at_once.sum::<Units>() + index.channel_deposits(wallet, blocks.into())?)
}

/// As [`spent_in`], but by recipient. This is slower, because it reads each payment.
fn spent_by_recipient(
    context: &Context,
    buyer: Address,
    blocks: BlockRange,
) -> Result<Vec<(PaidTo, Units)>, QueryError> {
    let index = context.index;
    let Some(wallet) = index.wallet_of(buyer)? else {
        return Ok(Vec::new());
    };
    let mut by_wallet = HashMap::<_, Units>::default();
    let sales = index.sales();
    sales.each_sale_of(wallet, Direction::Sent, blocks.into(), blocks.to, |sale| {
        if sale.scheme != Scheme::BatchSettlement {
            let recipient = sale.router.unwrap_or(sale.seller);
            *by_wallet.entry(recipient).or_default() += sale.units + sale.fee;
        }
    })?;
    let deposits = index.channel_deposits(wallet, blocks.into())?;
    let mut parts = vec![(PaidTo::Channels, deposits)];
    for (recipient, units) in by_wallet {
        parts.push((PaidTo::Address(index.address_of(recipient)?), units));
    }
    Ok(parts)
}
