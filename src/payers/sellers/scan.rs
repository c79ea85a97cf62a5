//! One scan over every address that got a payment.

use std::cmp::Reverse;

use alloy::primitives::Address;

use super::{Seller, Table};
use crate::chain::Units;
use crate::payers::demand::{self, Outlook, Pass, Verdict};
use crate::payers::scan::{Scan, Scanned};
use crate::payers::{Query, QueryError, Window};
use crate::store::{AddressId, Role};
use crate::util::words::counted;

/// The leading addresses by buyers, by payments and by value are judged, this many of each.
const MOST_BY_EACH: usize = 5000;

#[derive(Clone, Copy)]
struct Candidate {
    wallet: AddressId,
    /// `None` if there are too many buyers to count.
    paid: Option<Paid>,
    is_fee_wallet: bool,
}

#[derive(Clone, Copy)]
struct Paid {
    buyers: u64,
    payments: u64,
    units: Units,
}

#[derive(Default)]
struct Found {
    /// The leading ones, ascending. Neighbours were active at one time, and share their peers.
    candidates: Vec<Candidate>,
    sellers: u64,
    intermediaries: u64,
}

impl Scanned for Table {
    const NAME: &'static str = "ranking";

    fn make(scan: &Scan) -> Result<Self, QueryError> {
        let found = find_candidates(scan)?;
        let (sellers, awaiting) = judge(scan, &found.candidates)?;
        let outlook = scan.read(|context| Outlook::read(context, &scan.period))?;
        let unread_funding = outlook.filter(|_| awaiting > 0).map(|outlook| {
            let some = counted(awaiting, "seller");
            format!(
                "the customers of {some} are not counted, as their funding has not been read; {outlook}"
            )
        });
        Ok(Self {
            computed_at: scan.computed_at.clone(),
            window: scan.period.window.clone(),
            unranked: found.sellers - sellers.len() as u64,
            intermediaries: found.intermediaries,
            sellers,
            unread_funding,
        })
    }

    fn window(&self) -> &Window {
        &self.window
    }
}

fn find_candidates(scan: &Scan) -> Result<Found, QueryError> {
    let (mut found, mut after) = (Found::default(), AddressId::default());
    scan.in_snapshots(|context, period| {
        let (index, positions) = (context.index, period.window.positions());
        let wallets = index.wallets_after(after)?;
        for &wallet in &wallets {
            after = wallet;
            let paid = demand::payments_to(index, wallet, positions, scan.basis.rules)?;
            let paid = paid.map(|(totals, buyers)| Paid {
                buyers,
                payments: totals.count,
                units: totals.units,
            });
            if paid.is_some_and(|paid| paid.buyers == 0) {
                continue;
            }
            let role = index.sales().role_of(wallet, positions)?;
            if role.is_some_and(|role| role != Role::FeeWallet) {
                found.intermediaries += 1;
                continue;
            }
            found.sellers += 1;
            found.candidates.push(Candidate {
                wallet,
                paid,
                is_fee_wallet: role.is_some(),
            });
        }
        if found.candidates.len() > 10 * MOST_BY_EACH {
            keep_leaders(&mut found.candidates);
        }
        Ok(!wallets.is_empty())
    })?;
    keep_leaders(&mut found.candidates);
    Ok(found)
}

/// The sellers, and how many of them have no verdict until their buyers' funding is read.
fn judge(scan: &Scan, candidates: &[Candidate]) -> Result<(Vec<Seller>, u64), QueryError> {
    let (mut pass, mut awaiting) = (Pass::default(), 0);
    let (mut waiting, mut sellers) = (candidates.iter(), Vec::new());
    scan.in_snapshots(|context, period| {
        let Some(candidate) = waiting.next() else {
            return Ok(false);
        };
        let mut seller = candidate.unjudged(context.index.address_of(candidate.wallet)?);
        if candidate.paid.is_some() {
            let query = Query {
                limit: 1,
                rules: scan.basis.rules,
                ..Query::about([seller.address])
            };
            let demand = pass.demand(context, &query, period)?;
            seller.verdict = demand.verdict;
            seller.backing_units = demand.backing();
            seller.seen_customers = demand.seen_customers();
            seller.customers = demand.figures.customers;
            seller.returning_customers = demand.returning_customers();
            awaiting += u64::from(demand.awaits_funding());
            seller.is_funding_unread = demand.is_funding_unread();
            seller.own_units = demand.money.and_then(|money| money.own_units);
        }
        sellers.push(seller);
        Ok(true)
    })?;
    Ok((sellers, awaiting))
}

impl Candidate {
    fn unjudged(&self, address: Address) -> Seller {
        Seller {
            address,
            fee_wallet: self.is_fee_wallet,
            verdict: Verdict::Incomplete,
            backing_units: None,
            seen_customers: None,
            customers: None,
            returning_customers: None,
            buyers: self.paid.map(|paid| paid.buyers),
            payments: self.paid.map(|paid| paid.payments),
            units: self.paid.map(|paid| paid.units),
            own_units: None,
            is_funding_unread: false,
        }
    }
}

fn keep_leaders(candidates: &mut Vec<Candidate>) {
    let measures: [fn(Paid) -> u128; 3] = [
        |paid| paid.buyers.into(),
        |paid| paid.payments.into(),
        |paid| paid.units.0,
    ];
    let mut leaders = Vec::new();
    for measure in measures {
        candidates.sort_by_key(|candidate| candidate.paid.map(measure).map(Reverse));
        leaders.extend(candidates.iter().take(MOST_BY_EACH));
    }
    leaders.sort_by_key(|leader: &Candidate| leader.wallet);
    leaders.dedup_by_key(|leader| leader.wallet);
    *candidates = leaders;
}
