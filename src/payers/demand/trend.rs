//! A seller's revenue and customers by day, and its customers against the period before.

use alloy::primitives::Address;
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use utoipa::ToSchema;

use super::buyers::Buyer;
use super::standings::{Judgement, RowSplit, Split};
use super::{Demand, Period, Rules, Standing, compute_with_buyers, rules};
use crate::chain::Units;
use crate::payers::days::{Day, Days};
use crate::payers::reach::wallets_of;
use crate::payers::{Completeness, Context, Query, QueryError, Window, window};
use crate::store::{AddressId, Totals};
use crate::util::time::DAY;

const LONGEST_DEFAULT_PERIOD: u64 = 7 * DAY;

/// A figure is `null`, never zero, if it rests on something that was not read.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Trend {
    pub rules: Rules,
    pub status: Completeness,
    /// Why it is `partial`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[schema(value_type = String)]
    pub address: Address,
    #[serde(flatten)]
    pub current: Takings,
    /// The period of the same length just before the window. `null` unless all of it was read.
    pub previous: Option<Takings>,
    /// Customers who did not pay in the period before.
    pub new_customers: Option<u64>,
    /// Customers who paid in the period before too.
    pub returning_customers: Option<u64>,
    /// Customers of the period before who did not pay in the window.
    pub lost_customers: Option<u64>,
    /// Oldest first. Empty if the seller is past demand's budget.
    pub days: Vec<TrendDay>,
}

/// What `demand` gives for one window.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Takings {
    pub window: Window,
    pub payments: Option<u64>,
    pub units: Option<Units>,
    pub customers: Option<u64>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TrendDay {
    #[serde(flatten)]
    pub day: Day,
    pub payments: Option<u64>,
    pub units: Option<Units>,
    #[serde(flatten)]
    pub money: RowSplit,
    /// Those of the window's customers who paid on this day.
    pub customers: Option<u64>,
}

/// A customer, as `demand` counts them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Customer {
    Alone(AddressId),
    /// Identified by its members' shared funder.
    Cluster(AddressId),
}

impl Customer {
    fn of(buyer: &Buyer) -> Option<Self> {
        match buyer.standing {
            Standing::Unlinked => Some(Self::Alone(buyer.wallet)),
            Standing::SameFunder => buyer.cluster.map(Self::Cluster),
            _ => None,
        }
    }
}

/// `query` has one subject.
pub fn compute(context: &Context, query: &Query) -> Result<Trend, QueryError> {
    let query = &Query {
        window_seconds: Some(window_seconds(context, query)?),
        limit: 1,
        ..query.clone()
    };
    let (demand, buyers) = compute_with_buyers(context, query, Period::read(context, query)?)?;
    beside(context, &demand, buyers.as_deref())
}

/// The default is at most half of the indexed period, so that the previous period fits too.
fn window_seconds(context: &Context, query: &Query) -> Result<u64, QueryError> {
    if let Some(seconds) = query.window_seconds {
        return Ok(seconds);
    }
    let end = window::end(context, query)?.at;
    let unbroken = context.index.timed().range_holding(end.block);
    let since = window::moment(context, unbroken.map_or(end.block, |range| range.from))?;
    Ok((end.time.saturating_sub(since.time) / 2).clamp(1, LONGEST_DEFAULT_PERIOD))
}

/// The trend over a demand answer's window. `buyers` is `None` if the demand exceeded its budget.
pub(super) fn beside(
    context: &Context,
    demand: &Demand,
    buyers: Option<&[Buyer]>,
) -> Result<Trend, QueryError> {
    let current = Takings::of(demand);
    let mut trend = Trend {
        rules: demand.rules,
        status: Completeness::Partial,
        reason: None,
        address: demand.pay_to.first().copied().unwrap_or_default(),
        previous: None,
        new_customers: None,
        returning_customers: None,
        lost_customers: None,
        days: Vec::new(),
        current,
    };
    if let Some(buyers) = buyers {
        let has_customers = trend.current.customers.is_some();
        trend.days = by_day(context, demand, buyers, has_customers)?;
        if let Some((earlier, earlier_buyers)) = period_before(context, demand)? {
            let previous = Takings::of(&earlier);
            if let Some(customers) = trend.current.customers {
                let returning = customers_among(buyers, &earlier_buyers);
                trend.returning_customers = Some(returning);
                trend.new_customers = Some(customers.saturating_sub(returning));
            }
            if let Some(customers) = previous.customers.filter(|_| demand.window.is_whole()) {
                let stayed = customers_among(&earlier_buyers, buyers);
                trend.lost_customers = Some(customers.saturating_sub(stayed));
            }
            trend.previous = Some(previous);
        }
    }
    trend.reason = demand.reason.clone().or(trend.lack().map(str::to_owned));
    trend.status = Completeness::unless(&trend.reason);
    Ok(trend)
}

impl Trend {
    /// Why the trend is partial, apart from any reason that the demand itself gives.
    pub fn lack(&self) -> Option<&'static str> {
        match &self.previous {
            _ if self.current.customers.is_none() => {
                Some("its customers are not counted until their payments and funding are read")
            }
            None => Some(
                "the period before the window could not be read whole, so there is nothing to \
                 compare with; a shorter window may have one",
            ),
            Some(previous) if previous.customers.is_none() => Some(
                "the customers of the period before are not counted, as their funding has not \
                 been read",
            ),
            Some(_) => None,
        }
    }
}

impl Takings {
    fn of(demand: &Demand) -> Self {
        let (window, paid) = (&demand.window, demand.figures.payments);
        let payments = window.figure(paid.map(|paid| paid.count)).found();
        Self {
            window: window.clone(),
            payments,
            units: payments.and(paid).map(|paid| paid.units),
            customers: demand.figures.customers.filter(|_| window.is_whole()),
        }
    }
}

/// The demand of the previous period. `None` if that is partly unread, or exceeds the budget.
fn period_before(
    context: &Context,
    demand: &Demand,
) -> Result<Option<(Demand, Vec<Buyer>)>, QueryError> {
    let window = &demand.window;
    let is_timed = |block: &u64| context.index.timed().range_holding(*block).is_some();
    let Some(to_block) = window.from_block.checked_sub(1).filter(is_timed) else {
        return Ok(None);
    };
    let end = window::moment(context, window.to_block)?;
    let start = end.time.saturating_sub(2 * window.seconds);
    let seconds = window::moment(context, to_block)?
        .time
        .saturating_sub(start);
    let query = Query {
        window_seconds: Some(seconds.max(1)),
        to_block: Some(to_block),
        limit: 1,
        ..Query::about(demand.pay_to.clone())
    };
    let period = Period::read(context, &query)?;
    if context
        .index
        .timed()
        .gaps_in(period.window.range())
        .blocks()
        > 0
    {
        return Ok(None);
    }
    let (earlier, buyers) = compute_with_buyers(context, &query, period)?;
    let buyers = buyers.filter(|_| earlier.window.is_whole());
    Ok(buyers.map(|buyers| (earlier, buyers)))
}

/// How many customers of `buyers` share a wallet, or their cluster's funder, with `others`.
fn customers_among(buyers: &[Buyer], others: &[Buyer]) -> u64 {
    let wallets = |buyer: &Buyer| [Some(buyer.wallet), buyer.cluster].into_iter().flatten();
    let known = HashSet::from_iter(others.iter().flat_map(wallets));
    let is_known = |buyer: &&Buyer| wallets(buyer).any(|wallet| known.contains(&wallet));
    let customers = buyers.iter().filter(is_known).filter_map(Customer::of);
    HashSet::from_iter(customers).len() as u64
}

#[derive(Clone, Default)]
struct Sum {
    payments: u64,
    money: Split,
    customers: u64,
}

fn by_day(
    context: &Context,
    demand: &Demand,
    buyers: &[Buyer],
    has_customers: bool,
) -> Result<Vec<TrendDay>, QueryError> {
    let (index, window) = (context.index, &demand.window);
    let (days, mut judgement) = (Days::of(context, window)?, Judgement::of(demand, buyers));
    let mut sums = days.sums::<Sum>();
    // For each customer, a bit for each day that it paid on, 64 days to an entry.
    let mut seen = HashMap::<(Customer, usize), u64>::default();
    let mut add = |wallet, paid: Totals| {
        let place = days.place_of(paid.first);
        let sum = &mut sums[place];
        sum.payments += paid.count;
        sum.money += judgement.split(wallet, paid.units);
        let found = buyers.binary_search_by_key(&wallet, |buyer| buyer.wallet);
        if let Some(customer) = found.ok().and_then(|found| Customer::of(&buyers[found])) {
            let (bits, bit) = (
                seen.entry((customer, place / 64)).or_default(),
                1 << (place % 64),
            );
            sum.customers += u64::from(*bits & bit == 0);
            *bits |= bit;
        }
    };
    let subjects = wallets_of(index, &demand.pay_to)?;
    let mut flows = demand
        .rules
        .inflows(index, &subjects, window.positions(), &subjects)?;
    while let Some(flow) = flows.advance()? {
        let Some(wallet) = rules::buyer(flow.kind, flow.peer, &subjects) else {
            continue;
        };
        match days.place_of(flow.totals.first) == days.place_of(flow.totals.last) {
            true => add(wallet, flow.totals),
            false => flows.each_event(|event| add(wallet, event.into()))?,
        }
    }
    let row = |(day, sum): (Day, Sum)| TrendDay {
        day,
        payments: day.figure(sum.payments, sum.payments),
        units: day.figure(sum.payments, sum.money.total()),
        money: day.figure(sum.payments, sum.money).into(),
        customers: has_customers.then_some(sum.customers),
    };
    Ok(days.each(window).zip(sums).map(row).collect())
}
