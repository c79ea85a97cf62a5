//! How much of each buyer's payments was the subjects' own money.

use foldhash::HashMap;

use super::circle::Circle;
use super::graph::Graph;
use super::rules::prorate;
use super::trace::Trace;
use crate::chain::Units;
use crate::payers::demand::budget::Stop;
use crate::payers::demand::buyers::{Buyer, Inquiry};
use crate::payers::demand::rules;
use crate::store::transfer::PositionRange;
use crate::store::{AddressId, Direction, Totals};

/// One buyer's payments to the subjects over the whole history.
#[derive(Clone, Copy)]
struct Account {
    paid: Units,
    own: Units,
}

type Accounts = HashMap<AddressId, Account>;

pub fn assign(
    inquiry: &Inquiry,
    trace: &Trace,
    circle: Option<&Circle>,
    buyers: &mut [Buyer],
) -> Result<(), Stop> {
    // Funding is summed over the whole history, so it is compared with the history's payments.
    let mut accounts = Accounts::default();
    for buyer in buyers.iter() {
        let is_in_circle = circle.is_some_and(|circle| circle.has_member(buyer.wallet));
        if is_in_circle || trace.reached(buyer.wallet).is_some() {
            let (paid, own) = (buyer.paid.units, Units(0));
            accounts.insert(buyer.wallet, Account { paid, own });
        }
    }
    if !accounts.is_empty() {
        each_earlier_payment(inquiry, |buyer, paid| {
            if let Some(account) = accounts.get_mut(&buyer) {
                account.paid += paid.units;
            }
        })?;
    }
    add_traced_money(trace, &mut accounts);
    if let Some(circle) = circle {
        add_circling_money(circle, &mut accounts);
    }
    for buyer in buyers {
        if inquiry.is_subject(buyer.wallet) {
            buyer.own = buyer.paid.units;
            buyer.was_funded_in_advance = true;
        } else if let Some(account) = accounts.get(&buyer.wallet) {
            buyer.own = prorate(buyer.paid.units, account.own, account.paid);
            let is_new = account.paid == buyer.paid.units;
            let last_funding = trace.reached(buyer.wallet).map(|reached| reached.last);
            buyer.was_funded_in_advance =
                is_new && last_funding.is_some_and(|last| last < buyer.paid.first);
        }
    }
    Ok(())
}

fn add_traced_money(trace: &Trace, accounts: &mut Accounts) {
    let (mut all_covered, mut arrived) = (Units(0), Units(0));
    for (&wallet, account) in accounts.iter_mut() {
        let reached = trace.reached(wallet).unwrap_or_default();
        account.own = reached.all.units().min(account.paid);
        all_covered += account.own;
        arrived += reached.fresh.units();
    }
    // Money that buyers pass among themselves reaches several, but was only sent once.
    for account in accounts.values_mut() {
        account.own = prorate(account.own, arrived, all_covered);
    }
}

/// The trace may have found the same money, so the circle adds only what it finds beyond that.
fn add_circling_money(circle: &Circle, accounts: &mut Accounts) {
    let members = accounts.iter_mut();
    let members = members.filter(|(wallet, _)| circle.has_member(**wallet));
    let members = Vec::from_iter(members);
    let paid: Units = members.iter().map(|(_, account)| account.paid).sum();
    let traced: Units = members.iter().map(|(_, account)| account.own).sum();
    let missed = circle.own_part_of(paid).saturating_sub(traced);
    for (&wallet, account) in members {
        let untraced = account.paid.saturating_sub(account.own);
        let circling = prorate(untraced, missed, paid.saturating_sub(traced));
        let received = circle.received_from_members(wallet);
        account.own += circling.min(received.saturating_sub(account.own));
    }
}

/// Marks the own money that is a refund: what the subjects sent directly to a buyer who had paid
/// first. Refunds must come call by call, since a ring refills its wallets in lump sums.
pub fn find_refunds(inquiry: &Inquiry, graph: &Graph, buyers: &mut [Buyer]) -> Result<(), Stop> {
    let own = buyers.iter().map(|buyer| buyer.own).sum();
    // Refunds matter only where own money could decide the verdict.
    if !rules::is_over_half(own, buyers.iter().map(|buyer| buyer.paid.units).sum()) {
        return Ok(());
    }
    let with_own_money = buyers.iter().filter(|buyer| buyer.own > Units(0));
    let mut dealings = HashMap::from_iter(
        with_own_money.map(|buyer| (buyer.wallet, (buyer.paid, Totals::default()))),
    );
    each_earlier_payment(inquiry, |buyer, earlier| {
        if let Some((paid, _)) = dealings.get_mut(&buyer) {
            paid.add(earlier);
        }
    })?;
    for &subject in inquiry.subjects {
        graph.skim(subject, Direction::Sent, |flow| {
            if let Some((_, returned)) = dealings.get_mut(&flow.peer) {
                returned.add(flow.totals);
            }
            true
        })?;
    }
    for buyer in buyers {
        if let Some((paid, returned)) = dealings.get(&buyer.wallet)
            && paid.first < returned.first
            && returned.count * 2 >= paid.count
            && !inquiry.is_subject(buyer.wallet)
        {
            let in_window = prorate(buyer.paid.units, returned.units, paid.units);
            buyer.refunded = in_window.min(buyer.own);
        }
    }
    Ok(())
}

/// Visits the payments to the subjects in the history before the window, by buyer.
fn each_earlier_payment(
    inquiry: &Inquiry,
    mut visit: impl FnMut(AddressId, Totals),
) -> Result<(), Stop> {
    let earlier = PositionRange {
        start: inquiry.period.history().start,
        end: inquiry.period.window.positions().start,
    };
    if earlier.start >= earlier.end {
        return Ok(());
    }
    let (index, subjects) = (inquiry.context.index, inquiry.subjects);
    let mut flows = inquiry.rules.inflows(index, subjects, earlier, subjects)?;
    while let Some(flow) = flows.advance()? {
        if let Some(buyer) = rules::buyer(flow.kind, flow.peer, subjects) {
            visit(buyer, flow.totals);
        }
    }
    Ok(())
}
