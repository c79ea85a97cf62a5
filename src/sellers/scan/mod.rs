//! Judges every seller in one window. It uses many short snapshots with the same end block, because
//! one long read transaction would keep SQLite from resetting its write-ahead log.

mod payee;
mod sales;

use std::time::{Duration, Instant};

use rusqlite::Connection;

use self::payee::Judge;
use super::Confirmations;
use super::basis::Basis;
use super::market::Market;
use super::sample::{Drawing, Drawn};
use super::sum::Sum;
use super::table::{Draft, Header, SellerRow};
use super::totals::{DayTotals, Totals};
use crate::chain::{RangeSet, Units};
use crate::payers::days::{Days, UtcDay};
use crate::payers::demand::{Outlook, Pass, Period, Rules};
use crate::payers::{Context, QueryError, Window, window};
use crate::store::{Interrupt, StoreError};
use crate::util::time::DAY;
use crate::util::words::counted;

const SNAPSHOT_TIME: Duration = Duration::from_secs(1);
/// Ten minutes of Base.
const BLOCKS_A_STEP: u64 = 3000;

struct Scan<'a> {
    market: &'a Market,
    interrupt: &'a Interrupt,
    /// Pinned to the window that the scan began with.
    basis: Basis,
    period: Period,
    confirmations: Confirmations,
}

/// Scans the window and replaces its table in `db`. Blocks the thread.
pub fn make_table(
    market: &Market,
    basis: Basis,
    pass: &mut Pass,
    db: &mut Connection,
    interrupt: &Interrupt,
) -> Result<Totals, QueryError> {
    let mut draft = Draft::begin(db)?;
    let (header, totals) = run(market, basis, pass, interrupt, |row| draft.add(row))?;
    draft.finish(basis.window_seconds, &header, &totals)?;
    Ok(totals)
}

/// Calls `keep` with a row for each payee, in order of id. Blocks the thread.
pub fn run(
    market: &Market,
    basis: Basis,
    pass: &mut Pass,
    interrupt: &Interrupt,
    mut keep: impl FnMut(SellerRow) -> Result<(), StoreError>,
) -> Result<(Header, Totals), QueryError> {
    let confirmations = market.confirmations()?;
    let (period, header, days, payees) = market.workers.read(interrupt, |context| {
        let mut period = Period::read(context, &basis.query())?;
        period.require_schemes(context.index, basis.rules);
        let (window, sales) = (&period.window, context.index.sales());
        let header = Header::new(context, market, &confirmations, basis.pinned_to(window))?;
        let payees = match basis.rules == Rules::V3 && window.scheme_gaps.is_empty() {
            true => sales.payees_in(window.range())?,
            false => sales.recipients_in(window.range())?,
        };
        let days = Days::of(context, window)?;
        Ok((period, header, days, payees))
    })?;
    let scan = Scan {
        market,
        interrupt,
        basis: basis.pinned_to(&period.window),
        period,
        confirmations,
    };

    let drawn = scan.draw_sample()?;
    let mut judge = Judge::new(&scan.confirmations, scan.basis, &days, drawn, pass);
    let mut payees = payees.iter();
    let window = scan.in_snapshots(|context, period| {
        let Some(wallet) = payees.next() else {
            return Ok(false);
        };
        judge
            .payee(context, period, wallet)?
            .map(&mut keep)
            .transpose()?;
        Ok(true)
    })?;
    let totals = market.workers.read(interrupt, |context| {
        if !header.is_valid(market, context.index)? {
            let detail = "the chain changed while the market was being judged";
            return Err(QueryError::NotReady(detail.into()));
        }
        scan.add_up(context, window, judge, &days)
    })?;
    Ok((header, totals))
}

impl Scan<'_> {
    /// Calls `step` until it returns false, on a fresh snapshot every second. Gives the window with
    /// every gap that any snapshot had, since old blocks may be pruned in the meantime.
    fn in_snapshots(
        &self,
        mut step: impl FnMut(&Context, &Period) -> Result<bool, QueryError>,
    ) -> Result<Window, QueryError> {
        let (mut window, mut has_more) = (self.period.window.clone(), true);
        while has_more {
            self.market.workers.read(self.interrupt, |context| {
                let period = Period::read(context, &self.basis.query())?;
                window.add_gaps(&context.index.coverage().gaps_in(window.range()));
                let started = Instant::now();
                context.index.with_large_cache(|| {
                    while has_more && started.elapsed() < SNAPSHOT_TIME {
                        has_more = step(context, &period)?;
                    }
                    Ok(())
                })
            })?;
        }
        Ok(window)
    }

    /// Samples the transactions whose senders are used to estimate the volume by facilitator.
    fn draw_sample(&self) -> Result<Drawn, QueryError> {
        let window = &self.period.window;
        let (left_out, mut unread) = self.market.workers.read(self.interrupt, |context| {
            let left_out = self.confirmations.others(context.index, window.to_block)?;
            Ok((left_out, counted_blocks(context, window)))
        })?;
        let mut drawing = Drawing::new(self.market.config.volume.sample);
        self.in_snapshots(|context, _| {
            let Some(blocks) = unread
                .ranges()
                .first()
                .map(|next| next.oldest(BLOCKS_A_STEP))
            else {
                return Ok(false);
            };
            unread.remove(blocks);
            let sales = context.index.sales();
            sales.each_sale_in(blocks, window.to_block, |sale, tx| {
                if !left_out.contains(&sale.seller) {
                    drawing.add(tx, sale);
                }
                Ok::<_, StoreError>(())
            })?;
            Ok(true)
        })?;
        Ok(drawing.finish())
    }

    fn add_up(
        &self,
        context: &Context,
        mut window: Window,
        judge: Judge,
        days: &Days,
    ) -> Result<Totals, QueryError> {
        let (mut totals, shortfalls) = judge.finish();
        totals.gaps.clone_from(&window.gaps);
        totals.scheme_gaps.clone_from(&window.scheme_gaps);
        let has_whole_history = window.is_whole();
        window.require_schemes(context.index, window.range());
        let read = counted_blocks(context, &window);
        for (totals, (number, has_gaps)) in totals.days.iter_mut().zip(days.with_gaps(&window)) {
            (totals.day, totals.has_gaps) = (number, has_gaps);
            describe_day(context, &window, &read, totals)?;
        }

        let outlook = Outlook::read(context, &self.period)?;
        if let Some(outlook) = outlook.as_ref().filter(|_| shortfalls.awaiting_funding > 0) {
            let some = counted(shortfalls.awaiting_funding, "seller");
            totals.unread_funding = Some(format!(
                "the customers of {some} are not counted, as their funding has not been read; {outlook}"
            ));
        }
        let all: Sum = totals.days.iter().map(DayTotals::sum).sum();
        if all.money.unjudged_units > Units(0) {
            let reason = why_unjudged(has_whole_history, outlook, shortfalls.past_the_budget);
            totals.unjudged_reason = Some(reason);
        }
        Ok(totals)
    }
}

/// The blocks of the window whose sales are stored, and were so when the scan began.
fn counted_blocks(context: &Context, window: &Window) -> RangeSet {
    let stored = context
        .index
        .coverage()
        .overlap(context.index.schemes_read());
    let gaps = RangeSet::from_iter(window.gaps.iter().chain(&window.scheme_gaps).copied());
    let in_window = RangeSet::from_iter([window.range()]);
    stored.overlap(&in_window).without(&gaps)
}

/// Records which of the day's blocks were counted, and the value of unattributed sales in them.
fn describe_day(
    context: &Context,
    window: &Window,
    read: &RangeSet,
    totals: &mut DayTotals,
) -> Result<(), QueryError> {
    let day = UtcDay::numbered(totals.day);
    let blocks = day.blocks(context)?;
    let end_time = window::moment(context, window.to_block)?.time;
    totals.starts_late = (end_time + 1).saturating_sub(window.seconds) > totals.day * DAY;
    totals.ends_early = !day.has_ended_by(context, window.to_block);
    let read = read.overlap(&RangeSet::from_iter(blocks));
    for &range in read.ranges() {
        totals.unseen_units += context.index.sales().unseen_sales(range.into())?;
    }
    totals.read = read.ranges().to_vec();
    Ok(())
}

fn why_unjudged(has_whole_history: bool, outlook: Option<Outlook>, past_the_budget: u64) -> String {
    let mut causes = Vec::new();
    if !has_whole_history {
        causes.push(
            "no money counts as outside until the whole window and its history are read".to_owned(),
        );
    } else if let Some(outlook) = outlook {
        causes.push(format!(
            "the funding of some sellers' buyers has not been read; {outlook}"
        ));
    }
    if past_the_budget > 0 {
        let some = counted(past_the_budget, "seller");
        causes.push(format!("judging {some} takes too much time or memory"));
    }
    let unseen =
        "the funding of some sellers' buyers was not read, or could not be followed back to a hub";
    match causes.is_empty() {
        true => unseen.to_owned(),
        false => causes.join("; "),
    }
}
