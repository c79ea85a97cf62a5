//! What a buyer has spent in the last day, counting what it has signed and the chain does not show yet.

use std::sync::Arc;
use std::time::Instant;

use alloy::primitives::Address;
use foldhash::HashMap;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::runner::LONGEST_KEPT;
use super::wallet::window_of;
use super::window;
use super::workers::Workers;
use super::{Context, Lane, Query, QueryError};
use crate::chain::{BlockRange, Units};
use crate::store::{Direction, Scheme};
use crate::util::shares::Holder;
use crate::util::time::DAY;

const MOST_RECIPIENTS_CACHED: u64 = 50_000;

/// Payments that a buyer says it has signed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signed {
    pub units: Units,
    /// None of them is in this block or an earlier one. Without it, none is taken to be indexed.
    pub after_block: Option<u64>,
}

/// Whom a buyer's own transfer went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PaidTo {
    /// A seller, or the router that stood before it.
    Address(Address),
    Channels,
}

#[derive(Clone, Debug)]
pub struct DailySpend {
    /// A floor, unless the day is whole.
    pub units: Units,
    pub is_whole: bool,
    /// Whether it may have bought through a channel whose claims cannot be attributed.
    pub has_unseen: bool,
    /// The newest block that was counted.
    pub block: u64,
    /// The part that was paid after [`Signed::after_block`].
    pub landed: Vec<(PaidTo, Units)>,
}

/// Each buyer's last answer, reused while the index stays the same, since an agent pays in bursts.
pub struct SpendCache {
    workers: Arc<Workers>,
    cached: Cache<Address, Arc<Cached>>,
}

struct Cached {
    signed: Signed,
    spend: DailySpend,
    generation: u64,
    read_at: Instant,
}

impl SpendCache {
    pub fn new(workers: Arc<Workers>) -> Arc<Self> {
        let cached = Cache::builder()
            .max_capacity(MOST_RECIPIENTS_CACHED)
            .weigher(|_, cached: &Arc<Cached>| cached.spend.landed.len() as u32 + 10)
            .eviction_policy(EvictionPolicy::lru());
        Arc::new(Self {
            workers,
            cached: cached.build(),
        })
    }

    pub async fn get(
        &self,
        buyer: Address,
        signed: Signed,
        holder: Holder,
    ) -> Result<DailySpend, QueryError> {
        let (generation, read_at) = (self.workers.generation(), Instant::now());
        if let Some(cached) = self.cached.get(&buyer)
            && (cached.signed, Some(cached.generation)) == (signed, generation)
            && cached.read_at.elapsed() < LONGEST_KEPT
        {
            return Ok(cached.spend.clone());
        }
        let count = move |context: &Context| daily_spend(context, buyer, signed);
        let spend = self.workers.run(Lane::Checks, holder, count).await?;
        if let Some(generation) = generation {
            let cached = Cached {
                signed,
                spend: spend.clone(),
                generation,
                read_at,
            };
            self.cached.insert(buyer, Arc::new(cached));
        }
        Ok(spend)
    }
}

fn daily_spend(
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

/// A channel counts when its deposit is made, so its claims do not count again.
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

/// The same sum in parts. It reads each payment, and so takes longer.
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
