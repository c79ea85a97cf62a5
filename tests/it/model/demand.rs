use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use alloy::primitives::Address;
use coldread::sim::{Logged, Scripted};
use serde_json::{Value, json};

use super::{SWEEPER, is_real, window_start};

/// An index into the history, which is in chain order.
type At = usize;

struct World<'a> {
    history: Vec<Logged>,
    window: std::ops::Range<At>,
    subjects: &'a [Address],
}

struct Buyer {
    address: Address,
    payments: Vec<At>,
    /// Funder, total and last transfer.
    trail: Vec<(Address, u128, At)>,
    standing: &'static str,
}

impl World<'_> {
    fn units(&self, places: &[At]) -> u128 {
        places
            .iter()
            .map(|&at| self.history[at].transfer.units)
            .sum()
    }

    fn real(&self, places: std::ops::Range<At>) -> impl Iterator<Item = (At, &Logged)> {
        places
            .map(|at| (at, &self.history[at]))
            .filter(|(_, logged)| is_real(logged))
    }

    /// Payments by buyer, and the other inflows.
    fn funnel(&self) -> (BTreeMap<Address, Vec<At>>, Vec<At>) {
        let (mut payments, mut other, mut used) =
            (BTreeMap::<_, Vec<_>>::new(), Vec::new(), BTreeSet::new());
        for at in self
            .window
            .clone()
            .filter(|&at| self.subjects.contains(&self.history[at].transfer.to))
        {
            let (logged, transfer) = (&self.history[at], self.history[at].transfer);
            let to_sender = |l: &Logged| {
                l.tx == logged.tx && l.transfer.authorized && l.transfer.to == transfer.from
            };
            let backing = self
                .real(0..at)
                .filter(|(_, earlier)| to_sender(earlier))
                .last();
            let buyer = match backing {
                _ if !is_real(logged) => None,
                _ if transfer.authorized => Some(transfer.from),
                _ if self.subjects.contains(&transfer.from) => None,
                Some((place, earlier))
                    if earlier.transfer.units >= transfer.units && used.insert(place) =>
                {
                    Some(earlier.transfer.from)
                }
                _ => None,
            };
            match buyer {
                Some(buyer) => payments.entry(buyer).or_default().push(at),
                None => other.push(at),
            }
        }
        (payments, other)
    }

    fn is_lookalike(&self, at: At) -> bool {
        let digits = |address: Address| format!("{address:x}");
        let sender = digits(self.history[at].transfer.from);
        let alike = |other: Address| {
            let other = digits(other);
            other != sender && other[..3] == sender[..3] && other[36..] == sender[36..]
        };
        let met = self.real(0..at).any(|(_, Logged { transfer, .. })| {
            (self.subjects.contains(&transfer.to) && alike(transfer.from))
                || (self.subjects.contains(&transfer.from) && alike(transfer.to))
        });
        met || self.subjects.iter().copied().any(alike)
    }

    fn funder(&self, of: Address, before: At) -> Option<(Address, u128, At)> {
        let mut sent = BTreeMap::<Address, Vec<At>>::new();
        for (at, logged) in self
            .real(0..before)
            .filter(|(_, l)| l.transfer.to == of && l.transfer.from != of)
        {
            sent.entry(logged.transfer.from).or_default().push(at);
        }
        let (funder, places) = sent
            .into_iter()
            .max_by_key(|(_, places)| (self.units(places), Reverse(places[0])))?;
        Some((funder, self.units(&places), places[places.len() - 1]))
    }

    fn is_hub(&self, address: Address, buyers: &BTreeMap<Address, Vec<At>>) -> bool {
        let sent = self
            .real(0..self.window.end)
            .filter(|(_, logged)| logged.transfer.from == address);
        let payees: BTreeSet<_> = sent.map(|(_, logged)| logged.transfer.to).collect();
        let buying = payees
            .iter()
            .filter(|payee| buyers.contains_key(*payee))
            .count();
        address.is_zero()
            || (!self.subjects.contains(&address)
                && payees.len() > 200
                && buying * 2 < payees.len())
    }

    fn trail(
        &self,
        buyer: Address,
        buyers: &BTreeMap<Address, Vec<At>>,
    ) -> Vec<(Address, u128, At)> {
        let mut trail: Vec<(Address, u128, At)> = Vec::new();
        let (mut from, mut point) = (buyer, *buyers[&buyer].last().unwrap());
        while let Some((funder, total, last)) = self
            .funder(from, point)
            .filter(|_| !self.subjects.contains(&buyer))
        {
            let seen = funder == buyer || trail.iter().any(|entry| entry.0 == funder);
            if seen || self.is_hub(funder, buyers) || total * 100 < self.units(&buyers[&buyer]) * 80
            {
                break;
            }
            trail.push((funder, total, last));
            if self.subjects.contains(&funder) || trail.len() == 4 {
                break;
            }
            (from, point) = (funder, last);
        }
        trail
    }

    fn ends_at_subject(&self, buyer: &Buyer) -> bool {
        buyer
            .trail
            .last()
            .is_some_and(|entry| self.subjects.contains(&entry.0))
    }

    fn buyers(&self, paid: &BTreeMap<Address, Vec<At>>) -> Vec<Buyer> {
        let new = |(&address, payments): (&Address, &Vec<At>)| Buyer {
            address,
            payments: payments.clone(),
            trail: self.trail(address, paid),
            standing: "unlinked",
        };
        let mut buyers: Vec<Buyer> = paid.iter().map(new).collect();
        let before_subject = |b: &Buyer| {
            (self.ends_at_subject(b) && b.trail.len() > 1).then(|| b.trail[b.trail.len() - 2].0)
        };
        for wallet in buyers
            .iter()
            .filter_map(before_subject)
            .collect::<BTreeSet<_>>()
        {
            let group: Vec<_> = buyers
                .iter_mut()
                .filter(|b| before_subject(b) == Some(wallet))
                .collect();
            let paid: u128 = group.iter().map(|buyer| self.units(&buyer.payments)).sum();
            let from_subjects =
                |l: &Logged| self.subjects.contains(&l.transfer.from) && l.transfer.to == wallet;
            let sent: Vec<At> = self
                .real(0..self.window.end)
                .filter(|(_, l)| from_subjects(l))
                .map(|(at, _)| at)
                .collect();
            if self.units(&sent) * 100 < paid * 80 {
                group
                    .into_iter()
                    .for_each(|buyer| buyer.trail.truncate(buyer.trail.len() - 1));
            }
        }
        for buyer in &mut buyers {
            let signed = self
                .real(self.window.clone())
                .filter(|(_, l)| l.transfer.authorized && l.transfer.from == buyer.address);
            let payees = signed
                .map(|(_, logged)| logged.transfer.to)
                .collect::<BTreeSet<_>>()
                .len();
            if self.subjects.contains(&buyer.address) {
                buyer.standing = "self";
            } else if self.ends_at_subject(buyer) {
                buyer.standing = "seller_funded";
            } else if buyer.address == SWEEPER.parse::<Address>().unwrap()
                || (buyer.payments.len() <= 3 && payees >= 10)
            {
                buyer.standing = "sweeper";
            }
        }
        let start = |buyer: &Buyer| {
            buyer
                .trail
                .first()
                .filter(|_| buyer.standing == "unlinked")
                .map(|entry| entry.0)
        };
        let starts: Vec<_> = buyers.iter().map(start).collect();
        for (buyer, own) in buyers.iter_mut().zip(&starts) {
            if own.is_some() && starts.iter().filter(|other| *other == own).count() >= 3 {
                buyer.standing = "same_funder";
            }
        }
        buyers.sort_by_key(|buyer| {
            (
                Reverse((buyer.payments.len(), self.units(&buyer.payments))),
                buyer.address,
            )
        });
        buyers
    }

    fn share(&self, buyers: &[&Buyer]) -> Value {
        let payments = all_payments(buyers);
        json!({"buyers": buyers.len(), "payments": payments.len(), "units": self.units(&payments).to_string()})
    }

    fn verdict(&self, all: &[At], own: &[At], customers: &[Vec<At>]) -> &'static str {
        let outside = customers.concat();
        let top = customers
            .iter()
            .map(|payments| self.units(payments))
            .max()
            .unwrap_or(0);
        let mostly_own = own.len() * 2 > all.len() || self.units(own) * 2 > self.units(all);
        let rules = [
            (all.is_empty(), "no_payments"),
            (all.len() >= 25 && mostly_own, "self_dealt"),
            (customers.is_empty(), "no_outside_buyers"),
            (outside.len() < 25, "too_little_evidence"),
            (top * 100 >= self.units(&outside) * 95, "concentrated"),
            (customers.len() < 5, "too_little_evidence"),
        ];
        rules
            .iter()
            .find(|rule| rule.0)
            .map_or("outside_demand", |rule| rule.1)
    }

    fn row(&self, buyer: &Buyer) -> Value {
        let entry = |&(funder, units, at): &(Address, u128, At)| json!({"funder": funder, "units": units.to_string(), "tx": self.history[at].tx});
        json!({
            "address": buyer.address,
            "standing": buyer.standing,
            "payments": buyer.payments.len(),
            "units": self.units(&buyer.payments).to_string(),
            "first_seen": self.history[buyer.payments[0]].time,
            "last_seen": self.history[*buyer.payments.last().unwrap()].time,
            "trail": buyer.trail.iter().map(entry).collect::<Vec<_>>(),
        })
    }
}

fn all_payments(buyers: &[&Buyer]) -> Vec<At> {
    let mut payments: Vec<At> = buyers
        .iter()
        .flat_map(|buyer| buyer.payments.clone())
        .collect();
    payments.sort();
    payments
}

/// The demand at the head of a chain that is indexed whole.
pub fn demand(chain: &Scripted, subjects: &[Address], seconds: u64) -> Value {
    demand_since(0, chain, subjects, seconds)
}

/// The same, if the blocks before `oldest` have been pruned.
pub fn demand_since(oldest: u64, chain: &Scripted, subjects: &[Address], seconds: u64) -> Value {
    let from_block = window_start(chain, seconds);
    let history_from = window_start(chain, seconds + 7 * 86_400).max(oldest);
    let mut history = chain.transfers();
    history.retain(|logged| logged.block >= history_from);
    let window = history.partition_point(|logged| logged.block < from_block)..history.len();
    let world = World {
        history,
        window,
        subjects,
    };
    let (paid, other) = world.funnel();
    let buyers = world.buyers(&paid);

    let with = |standings: &[&str]| {
        buyers
            .iter()
            .filter(|b| standings.contains(&b.standing))
            .collect::<Vec<_>>()
    };
    let mut by_funder = BTreeMap::<Address, Vec<&Buyer>>::new();
    with(&["same_funder"])
        .into_iter()
        .for_each(|buyer| by_funder.entry(buyer.trail[0].0).or_default().push(buyer));
    let mut clusters: Vec<_> = by_funder.into_iter().collect();
    clusters.sort_by_key(|(funder, members)| (Reverse(members.len()), *funder));
    let mut customers: Vec<Vec<At>> = with(&["unlinked"])
        .iter()
        .map(|buyer| buyer.payments.clone())
        .collect();
    customers.extend(clusters.iter().map(|(_, members)| all_payments(members)));
    let returns = |paid: &&Vec<At>| {
        world.history[paid[paid.len() - 1]].time - world.history[paid[0]].time > 86_400
    };
    let all = all_payments(&buyers.iter().collect::<Vec<_>>());
    let bait: Vec<_> = other
        .iter()
        .filter(|&&at| world.is_lookalike(at))
        .map(|&at| world.history[at].transfer.from)
        .collect();
    let standings = [
        "self",
        "seller_funded",
        "sweeper",
        "same_funder",
        "unlinked",
    ];
    let cluster = |(funder, members): &(Address, Vec<&Buyer>)| {
        let mut row = world.share(members);
        row["funder"] = json!(funder);
        row
    };
    json!({
        "status": "ok",
        "window": {"from_block": from_block},
        "history_from_block": history_from,
        "verdict": world.verdict(&all, &all_payments(&with(&["self", "seller_funded"])), &customers),
        "payments": {"count": all.len(), "units": world.units(&all).to_string(), "buyers": buyers.len()},
        "other_inflows": {"count": other.len(), "units": world.units(&other).to_string()},
        "lookalikes": {"count": bait.len(), "senders": bait.iter().collect::<BTreeSet<_>>().len()},
        "by_standing": BTreeMap::from(standings.map(|standing| (standing, world.share(&with(&[standing]))))),
        "customers": customers.len(),
        "returning_customers": customers.iter().filter(returns).count(),
        "clusters": clusters.iter().map(cluster).collect::<Vec<_>>(),
        "buyers": buyers.iter().map(|buyer| world.row(buyer)).collect::<Vec<_>>(),
    })
}
