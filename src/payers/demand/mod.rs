//! Who bought from an address, and whether the money came from outside.

mod answer;
mod budget;
mod buyers;
mod funnel;
mod lookalikes;
mod outlook;
mod pass;
mod period;
mod provenance;
mod reading;
mod rows;
mod rules;
mod schemes;
pub mod series;
mod standings;
pub mod statement;
mod tally;
pub mod trend;
mod v1;
mod verdict;
mod version;

pub use answer::{BuyerRow, ByStanding, Demand, Figures, Share, Support, TrailEntry};
pub use outlook::{Outlook, Source, Verdicts};
pub use pass::Pass;
pub use period::Period;
pub use provenance::prorate;
pub use rules::{HISTORY_SECONDS, LONGEST_DEFAULT_WINDOW, Standing, buyer};
pub use standings::{Judgement, RowSplit, Split, Standings};
pub use verdict::Verdict;
pub use version::Rules;

use self::answer::{Inflows, Money, Payments, Schemes};
use self::budget::Stop;
use self::buyers::{Buyer, Inquiry, Judged};
use self::funnel::Other;
use self::lookalikes::LookalikeCounter;
use self::provenance::{Memo, Provenance};
use self::rows::Rows;
use self::verdict::{ENOUGH_CUSTOMERS, Evidence};
use super::reach::wallets_of;
use super::window::Clock;
use super::{Completeness, Context, Figure, Query, QueryError};
use crate::store::transfer::PositionRange;
use crate::store::{AddressId, Snapshot, Totals};
use crate::util::words::count;

/// How much of the answer to compute.
#[derive(Clone, Copy)]
enum Detail<'a> {
    Whole,
    /// Skips the buyer rows and the look-alikes, which a scan of many sellers does not need.
    Figures(Option<&'a Memo>),
}

/// As [`compute_in`], with no rows of buyers and no look-alikes.
pub fn figures_in(context: &Context, query: &Query, period: Period) -> Result<Demand, QueryError> {
    compute_with(context, query, period, Detail::Figures(None)).map(|(demand, _)| demand)
}

pub fn compute(context: &Context, query: &Query) -> Result<Demand, QueryError> {
    compute_in(context, query, Period::read(context, query)?)
}

pub fn compute_in(context: &Context, query: &Query, period: Period) -> Result<Demand, QueryError> {
    compute_with_buyers(context, query, period).map(|(demand, _)| demand)
}

/// The demand of one subject, with the series and trend for its page's charts. The series is `None`
/// if the budget ran out, and the trend is `None` under `demand/1`.
pub fn compute_over_time(
    context: &Context,
    query: &Query,
) -> Result<(Demand, Option<series::Series>, Option<trend::Trend>), QueryError> {
    let (demand, buyers) = compute_with_buyers(context, query, Period::read(context, query)?)?;
    let buyers = buyers.as_deref();
    let series = buyers.map(|buyers| series::compute(context, query, &demand.window, buyers));
    let trend =
        (query.rules != Rules::V1).then(|| trend::beside(&context.aside(), &demand, buyers));
    let (series, trend) = (series.transpose()?, trend.transpose()?);
    Ok((demand, series, trend))
}

/// Also returns every buyer, sorted by wallet id, or `None` if the budget ran out.
fn compute_with_buyers(
    context: &Context,
    query: &Query,
    period: Period,
) -> Result<(Demand, Option<Vec<Buyer>>), QueryError> {
    compute_with(context, query, period, Detail::Whole)
}

fn compute_with(
    context: &Context,
    query: &Query,
    mut period: Period,
    detail: Detail,
) -> Result<(Demand, Option<Vec<Buyer>>), QueryError> {
    period.require_schemes(context.index, query.rules);
    let mut draft = Draft {
        rules: query.rules,
        ..Draft::default()
    };
    draft.support.reference_sellers = context.reference_sellers(query);
    draft.schemes.contracts = query.rules.sales(context.index).contracts_fingerprint();
    let gathered = gather(context, query, &period, detail, &mut draft);
    period.window.note_missing(context)?;
    let (mut buyers, mut is_unread) = (None, true);
    let reason = match gathered {
        Ok((judged, provenance)) => {
            let clock = Clock::of(context, &period.window)?;
            draft.evidence = tally::sum_up(context.index, &clock, &judged, &mut draft.figures)?;
            draft.evidence.window_seconds = period.window.seconds;
            if let Some(provenance) = &provenance {
                draft.count_money(&period, provenance);
            }
            if let Detail::Whole = detail {
                let rows = Rows {
                    index: context.index,
                    clock: &clock,
                    buyers: &judged.buyers,
                    paths: provenance.map(Provenance::into_paths),
                };
                draft.list_buyers(&rows, query)?;
            }
            buyers = Some(judged.buyers);
            let unread = draft.withhold_the_unread(context, &period)?;
            is_unread = unread.is_some();
            unread.or_else(|| draft.hidden_by_the_schemes())
        }
        Err(Stop::Failed(error)) => return Err(error),
        Err(over) => Some(format!("past the budget: {over}")),
    };
    let verdict_so_far = draft.verdict();
    let verdict = match reason {
        None => verdict_so_far,
        Some(_) => Verdict::Incomplete,
    };
    let demand = Demand {
        rules: query.rules,
        status: Completeness::unless(&reason),
        pay_to: query.subjects.clone(),
        known_sweepers: context.known_sweepers(query),
        history_from_block: period.history_from,
        history_complete: period.history_complete,
        verdict,
        is_unread,
        verdict_so_far,
        verdict_meaning: match query.rules {
            Rules::V1 => v1::wording::meaning(verdict).into(),
            rules => provenance::wording::meaning(
                rules,
                verdict,
                &draft.evidence,
                draft.money.funding_unread,
            ),
        },
        figures: draft.figures,
        money: (query.rules != Rules::V1).then_some(draft.money),
        limits: limits(query.rules, &period, reason.as_deref(), &draft.schemes),
        schemes: (query.rules != Rules::V1).then_some(draft.schemes),
        support: (query.rules == Rules::V3).then_some(draft.support),
        reason,
        advice: period.window.advice(),
        window: period.window,
    };
    Ok((demand, buyers))
}

/// The payments to one wallet and its number of buyers, without tracing any funding. `None` if it
/// has too many buyers to count.
pub fn payments_to(
    index: &Snapshot,
    wallet: AddressId,
    window: PositionRange,
    rules: Rules,
) -> Result<Option<(Totals, u64)>, QueryError> {
    match funnel::read(index, &[wallet], window, rules, |_| Ok(())) {
        Ok(funnel) => Ok(Some((funnel.payments, funnel.buyers.len() as u64))),
        Err(Stop::Failed(error)) => Err(error),
        Err(_) => Ok(None),
    }
}

fn gather(
    context: &Context,
    query: &Query,
    period: &Period,
    detail: Detail,
    draft: &mut Draft,
) -> Result<(Judged, Option<Provenance>), Stop> {
    let (index, figures) = (context.index, &mut draft.figures);
    let subjects = wallets_of(index, &query.subjects)?;
    let mut lookalikes = LookalikeCounter::new(
        index,
        &query.subjects,
        &subjects,
        period.history(),
        query.rules,
    );
    let window = period.window.positions();
    let (is_whole, memo) = match detail {
        Detail::Whole => (true, None),
        Detail::Figures(memo) => (false, memo),
    };
    let count_lookalikes = |other: Other| match is_whole {
        true => lookalikes.count(other),
        false => Ok(()),
    };
    let funnel = funnel::read(index, &subjects, window, query.rules, count_lookalikes)?;
    figures.lookalikes = is_whole.then_some(lookalikes.found);
    drop(lookalikes);
    figures.payments = Some(Payments {
        count: funnel.payments.count,
        units: funnel.payments.units,
        buyers: funnel.buyers.len() as u64,
    });
    figures.other_inflows = Some(Inflows {
        count: funnel.other_inflows.count,
        units: funnel.other_inflows.units,
    });
    let often_sought = |addresses: &[_]| match memo {
        Some(memo) => memo.wallets_of(index, addresses),
        None => wallets_of(index, addresses),
    };
    let reference_sellers = match query.rules == Rules::V3 && !funnel.buyers.is_empty() {
        true => often_sought(&draft.support.reference_sellers)?,
        false => Vec::new(),
    };
    let inquiry = Inquiry {
        context,
        period,
        rules: query.rules,
        subjects: &subjects,
        sweepers: &often_sought(&context.known_sweepers(query))?,
        reference_sellers: &reference_sellers,
    };
    match query.rules {
        Rules::V1 => Ok((v1::judge(&inquiry, funnel.buyers)?, None)),
        Rules::V2 | Rules::V3 => {
            draft
                .schemes
                .fill(query.rules.sales(index), &subjects, period, &funnel)?;
            let (judged, provenance) = provenance::judge(&inquiry, memo, funnel.buyers)?;
            Ok((judged, Some(provenance)))
        }
    }
}

/// The figures computed so far. They are reported even if the budget runs out midway.
#[derive(Default)]
struct Draft {
    rules: Rules,
    support: Support,
    figures: Figures,
    money: Money,
    schemes: Schemes,
    evidence: Evidence,
}

impl Draft {
    fn list_buyers(&mut self, rows: &Rows, query: &Query) -> Result<(), QueryError> {
        let (page, after) = rows.page(query)?;
        (self.figures.buyers, self.figures.buyers_truncated) = (Some(page), Some(after));
        if query.rules != Rules::V1 {
            self.money.own_buyers = Some(rows.with_most_own_money(query.limit)?);
        }
        Ok(())
    }

    fn verdict(&self) -> Verdict {
        self.evidence.verdict(self.rules)
    }

    fn count_money(&mut self, period: &Period, provenance: &Provenance) {
        let evidence = &self.evidence;
        let is_enough_seen = match self.rules {
            Rules::V3 => evidence.seen_customers >= evidence.customers.min(ENOUGH_CUSTOMERS),
            _ => rules::is_over_half(provenance.funding_seen, evidence.by_customers.units),
        };
        let not_own = evidence.payments.units.saturating_sub(evidence.own.units);
        self.money = Money {
            own_units: Some(evidence.own.units),
            own_payments: Some(evidence.mostly_own_payments),
            outside_units: (self.verdict() != Verdict::FundingUnseen).then_some(not_own),
            funding_seen_units: Some(match self.rules {
                Rules::V3 => evidence.by_seen_customers.units,
                _ => provenance.funding_seen,
            }),
            funding_unread: !period.history_complete && evidence.customers > 0 && !is_enough_seen,
            own_buyers: None,
        };
        self.support.seen_customers = Some(evidence.seen_customers);
        self.support.backing_units = provenance.backing;
    }

    fn hidden_by_the_schemes(&self) -> Option<String> {
        let visible = self.evidence.payments.units;
        let hidden = self.schemes.not_visible?;
        hidden
            .sentence()
            .filter(|_| hidden.overturns(self.verdict(), visible, self.rules))
    }

    /// Replaces zeros with `None` for a partly read window. A positive figure is still a lower
    /// bound, but a zero would claim that the unread blocks hold nothing.
    fn withhold_zeros(&mut self) {
        let (figures, money) = (&mut self.figures, &mut self.money);
        if let Some(by_standing) = &mut figures.by_standing {
            by_standing.is_partial = true;
        }
        figures.clusters.take_if(|clusters| clusters.is_empty());
        for number in [
            &mut figures.customers,
            &mut figures.returning_customers,
            &mut money.own_payments,
            &mut self.support.seen_customers,
        ] {
            *number = Figure::new(*number, false).found();
        }
        for units in [
            &mut money.own_units,
            &mut money.outside_units,
            &mut money.funding_seen_units,
        ] {
            *units = Figure::of_units(*units, false).found();
        }
    }

    /// Clears the figures that depend on unread transfers. Returns the reason if that leaves the
    /// verdict incomplete.
    fn withhold_the_unread(
        &mut self,
        context: &Context,
        period: &Period,
    ) -> Result<Option<String>, QueryError> {
        let shortfall = match self.rules {
            Rules::V1 | Rules::V2 => period.window.shortfall_as_released(),
            Rules::V3 => period.window.shortfall(),
        };
        if period.window.lacks_others {
            self.figures.withhold_standings();
            self.money = Money::default();
        }
        if period.window.lacks_others || self.money.funding_unread {
            self.support.seen_customers = None;
        }
        // A refund in an unread block would lower the backing, so what was read is no lower bound.
        if !period.window.is_whole() {
            self.support.backing_units = None;
            // `demand/1` and `demand/2` are frozen, and keep their zeros if any payment was found.
            if self.rules == Rules::V3 || self.evidence.payments.count == 0 {
                self.withhold_zeros();
            }
        }
        // With so few customers the verdict claims no demand, so their funding cannot change it.
        if !self.money.funding_unread || self.evidence.customers < ENOUGH_CUSTOMERS {
            return Ok(shortfall);
        }
        self.figures.withhold_customers();
        if !matches!(
            self.verdict(),
            Verdict::OutsideDemand | Verdict::FundingUnseen
        ) {
            return Ok(shortfall);
        }
        self.figures.withhold_standings();
        self.money.outside_units = None;
        let seen = match self.rules {
            Rules::V3 => "the customers whose money was followed back to a hub",
            _ => "inflows that were seen",
        };
        let unread = format!(
            "funding before block {} has not been read, and {seen} cover only {} of the {} USDC \
             that its buyers paid",
            period.history_from,
            count(self.money.funding_seen_units.unwrap_or_default()),
            count(self.evidence.by_customers.units),
        );
        let outlook = Outlook::read(context, period)?.map(|outlook| outlook.to_string());
        let causes = Vec::from_iter(shortfall.into_iter().chain([unread]).chain(outlook));
        Ok(Some(causes.join("; ")))
    }
}

fn limits(rules: Rules, period: &Period, reason: Option<&str>, schemes: &Schemes) -> Vec<String> {
    let mut limits = Vec::from_iter(reason.map(|reason| format!("Incomplete: {reason}.")));
    let hidden = schemes.not_visible.and_then(|hidden| hidden.sentence());
    if let Some(hidden) = hidden.filter(|hidden| Some(hidden.as_str()) != reason) {
        limits.push(format!("Left out: {hidden}."));
    }
    if let Some(gap) = period.shortened_by {
        limits.push(format!(
            "The window is shorter because blocks {gap} have not been read."
        ));
    }
    if !period.history_complete {
        let from = period.history_from;
        limits.push(format!(
            "Funding before block {from} was not searched: it is not indexed."
        ));
    }
    let lasting: &[&str] = match rules {
        Rules::V1 => &v1::wording::LIMITS,
        Rules::V2 => &provenance::wording::LIMITS_OF_VERSION_2,
        Rules::V3 => &provenance::wording::LIMITS,
    };
    limits.extend(lasting.iter().map(|limit| limit.to_string()));
    limits
}
