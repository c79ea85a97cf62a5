//! Who bought from an address, and whether the money came from outside.

mod answer;
mod budget;
mod buyers;
mod funnel;
mod lookalikes;
mod outlook;
mod pass;
mod period;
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
mod v2;
mod version;

pub use answer::{BuyerRow, Demand, Figures, TrailEntry};
pub use outlook::{Outlook, Verdicts};
pub use pass::Pass;
pub use period::Period;
pub use rules::{Standing, Verdict, buyer};
pub use standings::{RowSplit, Split, Standings};
pub use v2::prorate;
pub use version::Rules;

use self::answer::{Inflows, Money, Payments, Schemes};
use self::budget::Stop;
use self::buyers::{Buyer, Inquiry, Judged};
use self::funnel::Other;
use self::lookalikes::LookalikeCounter;
use self::rows::Rows;
use self::rules::{ENOUGH_CUSTOMERS, Evidence};
use self::v2::{Memo, Provenance};
use super::reach::wallets_of;
use super::window::Clock;
use super::{Completeness, Context, Query, QueryError};
use crate::chain::Units;
use crate::store::transfer::PositionRange;
use crate::store::{AddressId, Snapshot, Totals};
use crate::util::words::count;

/// How much of an answer is wanted.
#[derive(Clone, Copy)]
enum Detail<'a> {
    Whole,
    /// No rows of buyers and no look-alikes, as for one seller among many.
    Figures(Option<&'a Memo>),
}

pub fn compute(context: &Context, query: &Query) -> Result<Demand, QueryError> {
    compute_in(context, query, Period::read(context, query)?)
}

pub fn compute_in(context: &Context, query: &Query, period: Period) -> Result<Demand, QueryError> {
    compute_with_buyers(context, query, period).map(|(demand, _)| demand)
}

/// The demand of one subject, with what its page charts. Past the budget there is no series, and
/// under `demand/1` no trend.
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

/// Also gives every buyer, ascending, unless the answer runs past its budget.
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
    let mut draft = Draft::default();
    draft.schemes.contracts = query.rules.sales(context.index).contracts_fingerprint();
    let gathered = gather(context, query, &period, detail, &mut draft);
    period.window.note_missing(context)?;
    let (mut buyers, mut is_unread) = (None, true);
    let reason = match gathered {
        Ok((judged, provenance)) => {
            let clock = Clock::of(context, &period.window)?;
            draft.evidence = tally::sum_up(context.index, &clock, &judged, &mut draft.figures)?;
            if let Some(provenance) = &provenance {
                draft.count_money(&period, &judged, provenance.funding_seen);
            }
            if let Detail::Whole = detail {
                let rows = Rows {
                    index: context.index,
                    clock: &clock,
                    buyers: &judged.buyers,
                    paths: provenance.map(|provenance| provenance.trace.into_paths()),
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
    let verdict_so_far = rules::verdict(&draft.evidence);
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
            Rules::V2 => v2::wording::meaning(verdict, &draft.evidence, draft.money.funding_unread),
        },
        figures: draft.figures,
        money: (query.rules != Rules::V1).then_some(draft.money),
        limits: limits(query.rules, &period, reason.as_deref(), &draft.schemes),
        schemes: (query.rules != Rules::V1).then_some(draft.schemes),
        reason,
        window: period.window,
    };
    Ok((demand, buyers))
}

/// The payments to one wallet and the number of its buyers, with no trail followed.
/// `None` if it has too many buyers to count.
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
    let inquiry = Inquiry {
        context,
        period,
        rules: query.rules,
        subjects: &subjects,
        sweepers: &wallets_of(index, &context.known_sweepers(query))?,
    };
    match query.rules {
        Rules::V1 => Ok((v1::judge(&inquiry, funnel.buyers)?, None)),
        Rules::V2 => {
            draft
                .schemes
                .fill(query.rules.sales(index), &subjects, period, &funnel)?;
            let (judged, provenance) = v2::judge(&inquiry, memo, funnel.buyers)?;
            Ok((judged, Some(provenance)))
        }
    }
}

/// An answer's figures, as far as they have been reached.
#[derive(Default)]
struct Draft {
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

    fn count_money(&mut self, period: &Period, judged: &Judged, funding_seen: Units) {
        let (evidence, buyers) = (&self.evidence, judged.buyers.iter());
        let mostly_own = buyers.filter(|buyer| v2::is_over_half(buyer.own, buyer.paid.units));
        let is_seen = v2::is_over_half(funding_seen, evidence.by_customers.units);
        self.money = Money {
            own_units: Some(evidence.own.units),
            own_payments: Some(mostly_own.map(|buyer| buyer.paid.count).sum()),
            outside_units: Some(Units(evidence.payments.units.0 - evidence.own.units.0)),
            funding_seen_units: Some(funding_seen),
            funding_unread: !period.history_complete && evidence.customers > 0 && !is_seen,
            own_buyers: None,
        };
    }

    fn hidden_by_the_schemes(&self) -> Option<String> {
        let visible = self.evidence.payments.units;
        let hidden = self.schemes.not_visible?;
        hidden.sentence().filter(|_| hidden.outweighs(visible))
    }

    /// Takes out what rests on unread transfers, and says why there is no verdict, if there is none.
    fn withhold_the_unread(
        &mut self,
        context: &Context,
        period: &Period,
    ) -> Result<Option<String>, QueryError> {
        let shortfall = period.window.shortfall();
        if period.window.lacks_others {
            self.figures.withhold_standings();
            self.money = Money::default();
        }
        // A handful of buyers passes for no demand, whoever funded them.
        if !self.money.funding_unread || self.evidence.customers < ENOUGH_CUSTOMERS {
            return Ok(shortfall);
        }
        self.figures.withhold_customers();
        if rules::verdict(&self.evidence) != Verdict::OutsideDemand {
            return Ok(shortfall);
        }
        self.figures.withhold_standings();
        self.money.outside_units = None;
        let unread = format!(
            "funding before block {} has not been read, and inflows that were seen cover only {} \
             of the {} USDC that its buyers paid",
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
        Rules::V2 => &v2::wording::LIMITS,
    };
    limits.extend(lasting.iter().map(|limit| limit.to_string()));
    limits
}
