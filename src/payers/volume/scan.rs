//! One pass over a window's sales, which judges each seller as it first comes up.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use alloy::primitives::B256;

use super::sample::Drawing;
use super::{Sum, Table};
use crate::chain::{BlockRange, RangeSet, Units};
use crate::payers::days::Days;
use crate::payers::demand::{Outlook, Standings};
use crate::payers::scan::{Scan, Scanned};
use crate::payers::{QueryError, Window};
use crate::store::{Sale, StoreError};
use crate::util::words::counted;

/// Ten minutes of Base.
const STEP_BLOCKS: u64 = 3000;
/// Sellers that are not judged by then stay unjudged.
const LONGEST_JUDGING: Duration = Duration::from_secs(300);

impl Scanned for Table {
    const NAME: &'static str = "volume";

    fn make(scan: &Scan) -> Result<Self, QueryError> {
        let (started, mut window) = (Instant::now(), scan.period.window.clone());
        let (days, mut left) = scan.read(|context| {
            window.require_schemes(context.index, window.range());
            let days = Days::of(context, &window)?;
            let mut stored =
                RangeSet::from_iter([window.range()]).overlap(context.index.coverage());
            window
                .scheme_gaps
                .iter()
                .for_each(|&gap| stored.remove(gap));
            Ok((days, stored))
        })?;
        let (mut all, mut by_day) = (Sum::default(), days.sums::<Sum>());
        let (mut by_scheme, mut fees) = (BTreeMap::<_, Sum>::new(), Units(0));
        let mut unseen = Units(0);
        let mut drawing = Drawing::new(scan.workers.sample_size);
        let (mut standings, mut waiting) = (Standings::default(), VecDeque::<(Sale, B256)>::new());
        scan.in_snapshots(|context, period| {
            let Some((sale, tx)) = waiting.pop_front() else {
                let Some(blocks) = next_step(&mut left) else {
                    return Ok(false);
                };
                // Old blocks may have been dropped since the scan began.
                window.add_gaps(&context.index.coverage().gaps_in(blocks));
                unseen += context.index.sales().unseen_sales(blocks.into())?;
                context
                    .index
                    .sales()
                    .each_sale_in(blocks, window.to_block, |sale, tx| {
                        waiting.push_back((sale, tx));
                        Ok::<_, StoreError>(())
                    })?;
                return Ok(true);
            };
            standings.is_closed = started.elapsed() > LONGEST_JUDGING;
            let judgement = standings.at(context, period, sale.seller)?;
            let sum = Sum {
                payments: 1,
                money: judgement.split(sale.buyer, sale.units),
            };
            all += sum;
            fees += sale.fee;
            by_day[days.place_of(sale.position)] += sum;
            *by_scheme.entry(sale.scheme).or_default() += sum;
            drawing.add(tx, sum);
            Ok(true)
        })?;
        if unseen > all.money.total() {
            window.add_unseen(unseen);
        }
        let unjudged_reason = match all.money.unjudged_units.0 {
            0 => None,
            _ => Some(why_unjudged(scan, &window, standings.passed_over)?),
        };
        Ok(Self {
            computed_at: scan.computed_at.clone(),
            all,
            fees,
            unseen,
            unjudged_reason,
            by_day: days.each(&window).zip(by_day).collect(),
            by_scheme,
            sample: drawing.finish(all),
            window,
        })
    }

    fn window(&self) -> &Window {
        &self.window
    }
}

fn next_step(left: &mut RangeSet) -> Option<BlockRange> {
    let blocks = left.ranges().first()?.oldest(STEP_BLOCKS);
    left.remove(blocks);
    Some(blocks)
}

fn why_unjudged(scan: &Scan, window: &Window, passed_over: u64) -> Result<String, QueryError> {
    let mut causes = Vec::new();
    if !window.is_whole() || !scan.period.window.is_whole() {
        causes.push(
            "no money counts as outside until the whole window and its history are read".to_owned(),
        );
    } else if let Some(outlook) = scan.read(|context| Outlook::read(context, &scan.period))? {
        causes.push(format!(
            "the funding of some sellers' buyers has not been read; {outlook}"
        ));
    }
    if passed_over > 0 {
        let some = counted(passed_over, "seller");
        causes.push(format!("judging {some} takes too much time or memory"));
    }
    if causes.is_empty() {
        causes.push(
            "the funding of some sellers' buyers was not read, or could not be followed back to a hub"
                .to_owned(),
        );
    }
    Ok(causes.join("; "))
}
