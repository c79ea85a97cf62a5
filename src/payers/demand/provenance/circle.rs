//! Finds a closed circle of wallets that buy from each other. Each seller in such a circle supplies
//! too small a share of any buyer's money for the forward trace to follow.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::graph::Graph;
use super::hubs::Hubs;
use super::payouts::{Payout, Payouts};
use super::rules::{is_over_a_tenth, prorate};
use crate::chain::Units;
use crate::payers::demand::budget::Stop;
use crate::payers::demand::buyers::Buyer;
use crate::payers::demand::rules::Link;
use crate::store::{AddressId, Direction};

const MOST_STEPS: usize = 6;
/// A step must carry at least 1/100 of all that its sender sent.
const STEP_PARTS: u128 = 100;
/// At each step, only this many new wallets are kept: those that received the most.
const MOST_WALLETS_A_STEP: usize = 200;
/// A circle's sales are at least this many times its new money.
const LEAST_SALES_MULTIPLE: u128 = 3;

/// A circle that the forward trace misses has many shops, so each shop gets many payments.
const FEWEST_PAYMENTS: u64 = 10;

/// The search reads about a thousand wallets, so it runs only if sales are over a tenth of what the
/// subjects sent, and it could explain a tenth of the payments' value. `sent` is all that the
/// subjects sent out in the history.
pub fn is_worth_seeking(graph: &Graph, sent: Units, buyers: &[Buyer]) -> Result<bool, Stop> {
    let payments: u64 = buyers.iter().map(|buyer| buyer.paid.count).sum();
    let paid: Units = buyers.iter().map(|buyer| buyer.paid.units).sum();
    let own: Units = buyers.iter().map(|buyer| buyer.own).sum();
    let most_to_find = sent.min(paid.saturating_sub(own));
    if payments < FEWEST_PAYMENTS || !is_over_a_tenth(most_to_find, paid) {
        return Ok(false);
    }
    Ok(is_over_a_tenth(paid, sent) || is_over_a_tenth(graph.sold_by_subjects()?, sent))
}

/// A wallet that the subjects' money reaches.
struct Reached {
    payouts: Vec<Payout>,
    sent: Units,
}

impl Reached {
    fn steps(&self) -> impl Iterator<Item = &Payout> {
        let is_step = |payout: &&Payout| payout.units.0.saturating_mul(STEP_PARTS) >= self.sent.0;
        self.payouts.iter().filter(is_step)
    }
}

pub struct Circle {
    /// The members other than the subjects, each with the step that first reached it.
    members: HashMap<AddressId, Link>,
    received_from_members: HashMap<AddressId, Units>,
    sales: Units,
    new_money: Units,
    sent_by_subjects: Units,
}

impl Circle {
    /// `None` if the subjects are in no closed circle.
    pub fn find(graph: &Graph, hubs: &mut Hubs) -> Result<Option<Self>, Stop> {
        let (mut reached, mut members) = reach(graph, hubs)?;
        let returning = reaching_the_subjects(graph, &reached);
        reached.retain(|wallet, _| returning.contains(wallet));
        members.retain(|wallet, _| returning.contains(wallet));
        if members.is_empty() {
            return Ok(None);
        }
        let mut circle = Self {
            members,
            received_from_members: HashMap::default(),
            sales: Units(0),
            new_money: Units(0),
            sent_by_subjects: Units(0),
        };
        circle.add_up(graph, &reached)?;
        let least_sales = circle.new_money.0.saturating_mul(LEAST_SALES_MULTIPLE);
        Ok((circle.sales.0 >= least_sales.max(1)).then_some(circle))
    }

    fn add_up(&mut self, graph: &Graph, all: &HashMap<AddressId, Reached>) -> Result<(), Stop> {
        let (mut turnovers, mut between_members) = (Units(0), Units(0));
        for (&wallet, member) in all {
            for payout in member.payouts.iter().filter(|p| all.contains_key(&p.to)) {
                between_members += payout.units;
                *self.received_from_members.entry(payout.to).or_default() += payout.units;
                if graph.is_subject(wallet) && !graph.is_subject(payout.to) {
                    self.sent_by_subjects += payout.units;
                }
            }
            let received = graph.total(wallet, Direction::Received, Units(u128::MAX))?;
            turnovers += received.max(member.sent);
            for sales in graph.purchases_in_history(wallet)? {
                if sales.peer != wallet && all.contains_key(&sales.peer) {
                    self.sales += sales.totals.units;
                }
            }
        }
        self.new_money = turnovers.saturating_sub(between_members);
        Ok(())
    }

    pub fn has_member(&self, wallet: AddressId) -> bool {
        self.members.contains_key(&wallet)
    }

    /// Caps a member's own money, because anyone can draw a wallet into a circle with a tiny gift.
    pub fn received_from_members(&self, wallet: AddressId) -> Units {
        let received = self.received_from_members.get(&wallet);
        received.copied().unwrap_or_default()
    }

    /// How much of what the members paid to the subjects was the subjects' own money.
    pub fn own_part_of(&self, paid: Units) -> Units {
        let recycled = self.sales.saturating_sub(self.new_money);
        prorate(paid, recycled, self.sales).min(self.sent_by_subjects)
    }

    /// The trail from a member's funder back to a subject. Empty if `wallet` is not a member.
    pub fn path_to(&self, wallet: AddressId) -> Vec<Link> {
        let step_to = |wallet| self.members.get(&wallet).copied();
        Vec::from_iter(std::iter::successors(step_to(wallet), |link| {
            step_to(link.funder)
        }))
    }
}

type Reach = (HashMap<AddressId, Reached>, HashMap<AddressId, Link>);

/// The wallets that the subjects' money reaches, subjects included, and the step by which each
/// non-subject was first reached.
fn reach(graph: &Graph, hubs: &mut Hubs) -> Result<Reach, Stop> {
    let (mut reached, mut entered_by) = Reach::default();
    let (mut all_payouts, mut pairs) = (Payouts::new(graph), 0);
    let mut senders = graph.subjects().to_vec();
    for step in 0..=MOST_STEPS {
        let mut onward = Vec::new();
        for wallet in senders.drain(..) {
            let payouts = all_payouts.including_subjects(wallet)?;
            pairs += payouts.len();
            graph.hold(pairs)?;
            let sent = payouts.iter().map(|payout| payout.units).sum();
            let sender = Reached { payouts, sent };
            onward.extend(
                sender
                    .steps()
                    .map(|payout| (payout.to, payout.link(wallet))),
            );
            reached.insert(wallet, sender);
        }
        if step == MOST_STEPS {
            break;
        }
        onward.sort_unstable_by_key(|(_, link)| {
            (Reverse(link.units), link.last, link.router.is_some())
        });
        for (wallet, link) in onward {
            let is_new = !reached.contains_key(&wallet) && !entered_by.contains_key(&wallet);
            if is_new && senders.len() < MOST_WALLETS_A_STEP && !hubs.is_hub(wallet)? {
                entered_by.insert(wallet, link);
                senders.push(wallet);
            }
        }
    }
    Ok((reached, entered_by))
}

/// The subjects, and the wallets in `reached` from which steps lead back to a subject.
fn reaching_the_subjects(
    graph: &Graph,
    reached: &HashMap<AddressId, Reached>,
) -> HashSet<AddressId> {
    let mut senders_to = HashMap::<AddressId, Vec<AddressId>>::default();
    for (&wallet, sender) in reached {
        for step in sender.steps() {
            senders_to.entry(step.to).or_default().push(wallet);
        }
    }
    let mut waiting = graph.subjects().to_vec();
    let mut found = HashSet::from_iter(waiting.iter().copied());
    while let Some(wallet) = waiting.pop() {
        let senders = senders_to.remove(&wallet).unwrap_or_default();
        waiting.extend(senders.into_iter().filter(|&sender| found.insert(sender)));
    }
    found
}
