//! All that the page of one address shows, from one snapshot and for one window.

use serde::Serialize;

use super::demand::series::Series;
use super::demand::trend::{self, Trend};
use super::demand::{self, Demand};
use super::reach::wallets_of;
use super::wallet::{self, Wallet};
use super::{Context, Query, QueryError, Reading, Summary, summary};
use crate::store::Role;

/// How many of the top buyers the page draws trails for.
const BUYERS: usize = 100;
const WALLET_ROWS: usize = 5;
/// A shorter trend runs the demand analysis twice more, which is too slow for larger sellers.
const MOST_BUYERS_COMPARED_AGAIN: u64 = 20_000;

#[derive(Serialize)]
pub struct Profile {
    pub demand: Demand,
    pub reading: Option<Reading>,
    /// `None` if the demand ran past its budget.
    #[serde(skip)]
    pub series: Option<Series>,
    /// The page of payers that the query asks for.
    pub summary: Summary,
    /// `None` under `demand/1`.
    pub trend: Option<Trend>,
    /// The trend over its own default window, if the page's window has no previous period indexed.
    pub shorter_trend: Option<Trend>,
    pub wallet: Wallet,
    /// Set if the address is an intermediary, such as a router or a fee wallet.
    pub role: Option<Role>,
}

pub(super) fn compute(context: &Context, query: &Query) -> Result<Profile, QueryError> {
    let leading_buyers = Query {
        limit: BUYERS,
        offset: 0,
        standing: None,
        ..query.clone()
    };
    let (demand, series, trend) = demand::compute_over_time(context, &leading_buyers)?;
    let (paid, aside) = (demand.figures.payments, context.aside());
    let compares_again = query.chosen_window().is_none()
        && trend.as_ref().is_some_and(|trend| trend.previous.is_none())
        && paid.is_some_and(|paid| (1..=MOST_BUYERS_COMPARED_AGAIN).contains(&paid.buyers));
    let by_default = Query {
        window_seconds: None,
        ..query.clone()
    };
    let shorter_trend = compares_again.then(|| trend::compute(&aside, &by_default));
    let shorter_trend = shorter_trend.transpose()?;
    let same_window = Query {
        window_seconds: Some(demand.window.seconds),
        ..query.clone()
    };
    let leading_rows = Query {
        limit: WALLET_ROWS,
        offset: 0,
        ..same_window.clone()
    };
    let role = match wallets_of(context.index, &query.subjects)?[..] {
        [wallet] => context
            .index
            .sales()
            .role_of(wallet, demand.window.positions())?,
        _ => None,
    };
    // Discard the trends' record of unread transfers, so that it cannot make the summary partial.
    aside.lacks_transfers()?;
    Ok(Profile {
        summary: summary::compute(&aside, &same_window)?,
        reading: context.reading()?,
        role,
        demand,
        series,
        trend,
        shorter_trend: shorter_trend.filter(|trend| trend.previous.is_some()),
        wallet: wallet::compute(&context.aside(), &leading_rows)?,
    })
}
