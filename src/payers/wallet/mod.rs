//! The wallet view: what a wallet bought, who funded it and whom it funded. `docs/views.md` states
//! the rules.

mod fundings;
mod spending;

use alloy::primitives::{Address, B256};
use serde::Serialize;
use utoipa::ToSchema;

pub use spending::{Purchases, window_of};

use super::days::Day;
use super::demand::Period;
use super::{Amount, Completeness, Context, Query, QueryError, Window, window};
use crate::chain::{BlockRange, Units};
use crate::store::transfer::Side;
use crate::store::{AddressId, Direction, Scheme, Totals};

/// How many sellers are listed for each funded wallet.
const LEADING_SELLERS: usize = 3;

const LIMITS: [&str; 2] = [
    "Payments through Circle Gateway are not visible on chain, and are not counted.",
    "Money in a batch channel counts once the seller claims it, and money in an escrow once it is captured.",
];

/// If it is `partial`, its figures are a floor and its lists may lack rows.
#[derive(Debug, Serialize, ToSchema)]
pub struct Wallet {
    pub status: Completeness,
    /// Why it is `partial`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[schema(value_type = String)]
    pub address: Address,
    pub window: Window,
    /// Funders and funded wallets are sought from this block on.
    pub history_from_block: u64,
    /// Whether that is all seven days before the window.
    pub history_complete: bool,
    /// Its payments in the window, each counted once, with what routers kept of them.
    pub spent: Amount,
    /// The payments that it got in the window.
    pub earned: Amount,
    /// Claims and captures that it may have paid or earned besides, but whose parties cannot be read.
    pub unseen_units: Units,
    /// Oldest first.
    pub days: Vec<WalletDay>,
    /// The most paid first.
    pub sellers: Vec<SellerRow>,
    /// How many rows come after those shown.
    pub sellers_truncated: u64,
    /// Who sent it USDC other than as a payment, the largest first.
    pub funders: Vec<Funding>,
    pub funders_truncated: u64,
    /// Whom it sent USDC other than as a payment, the largest first.
    pub funded: Vec<Funded>,
    pub funded_truncated: u64,
    pub limits: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WalletDay {
    #[serde(flatten)]
    pub day: Day,
    pub payments: Option<u64>,
    pub units: Option<Units>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = WalletSeller)]
pub struct SellerRow {
    #[schema(value_type = String)]
    pub address: Address,
    pub payments: u64,
    /// What the wallet paid.
    pub units: Units,
    /// The part of `units` that routers kept.
    pub fee_units: Units,
    pub schemes: Vec<Scheme>,
    /// Unix seconds.
    pub first_seen: u64,
    pub last_seen: u64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Funding {
    #[schema(value_type = String)]
    pub address: Address,
    pub transfers: u64,
    pub units: Units,
    /// Unix seconds.
    pub first_seen: u64,
    pub last_seen: u64,
    /// The last of the transfers, to check on any explorer.
    #[schema(value_type = String)]
    pub tx: B256,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Funded {
    #[serde(flatten)]
    pub funding: Funding,
    /// What it bought in the window, with anybody's money. `null` if that was not all read.
    pub spent: Option<Amount>,
    /// Where it spent most.
    pub sellers: Vec<SellerRow>,
    pub sellers_truncated: u64,
}

/// `query` has one subject. Its offset and limit apply to each list.
pub fn compute(context: &Context, query: &Query) -> Result<Wallet, QueryError> {
    let address = query.subjects.first().copied().unwrap_or_default();
    let (index, period) = (context.index, Period::read(context, query)?);
    for side in [Side::Paid, Side::Spent] {
        index.rely_on(address, side, period.history_blocks());
    }
    let end = window::end(context, query)?;
    let mut window = window_of(context, address, end, period.window.seconds)?;
    window.add_gaps(&period.window.gaps.iter().copied().collect());
    let history = BlockRange {
        from: period.history_from.min(window.from_block),
        to: window.to_block,
    };
    // Without the scheme logs, a deposit or a sale under another scheme would look like funding.
    window.require_schemes(index, history);

    // No transfer uses the default id, so an unknown address gets empty results.
    let wallet = index.wallet_of(address)?.unwrap_or_default();
    let purchases = Purchases::read(index, wallet, window.range())?;
    let (sellers, sellers_truncated) = purchases.sellers(index, query.offset, query.limit)?;
    let ranked = |way| fundings::ranked(index, wallet, way, history, query);
    let (funders, funders_truncated) = ranked(Direction::Received)?;
    let (funded, funded_truncated) = ranked(Direction::Sent)?;
    let funded = funded
        .into_iter()
        .map(|(other, funding)| with_purchases(context, window.range(), other, funding))
        .collect::<Result<_, _>>()?;
    let mut earned = Totals::default();
    for sales in index
        .sales()
        .totals(wallet, Direction::Received, window.positions())?
    {
        earned.add(sales.totals);
    }

    let (sales, within) = (index.sales(), window.positions());
    let takings = sales.not_visible(&[wallet], history.into(), within.start)?;
    window.add_unseen(takings.older_deposits);
    if earned.count + purchases.total().count == 0 && window.unseen.is_none() {
        // An address with no activity may still be a party to a channel that cannot be attributed.
        window.add_unseen(sales.unattributed_claims(within)?);
    }

    window.note_missing(context)?;
    Ok(Wallet {
        status: window.status(),
        reason: window.shortfall(),
        address,
        history_from_block: history.from,
        history_complete: period.history_complete,
        spent: purchases.total(),
        earned: earned.into(),
        unseen_units: window.unseen.unwrap_or_default(),
        days: spending::by_day(context, wallet, &window)?,
        sellers,
        sellers_truncated,
        funders: funders.into_iter().map(|(_, funding)| funding).collect(),
        funders_truncated,
        funded,
        funded_truncated,
        limits: LIMITS.map(str::to_owned).into(),
        window,
    })
}

fn with_purchases(
    context: &Context,
    blocks: BlockRange,
    wallet: AddressId,
    funding: Funding,
) -> Result<Funded, QueryError> {
    let index = context.index;
    let is_read = index.is_read(wallet, Side::Spent, blocks)?;
    let is_read = is_read && index.unread_schemes(blocks).blocks() == 0;
    let purchases = Purchases::read(index, wallet, blocks)?;
    let (sellers, sellers_truncated) = purchases.sellers(index, 0, LEADING_SELLERS)?;
    Ok(Funded {
        funding,
        spent: is_read.then(|| purchases.total()),
        sellers,
        sellers_truncated,
    })
}
