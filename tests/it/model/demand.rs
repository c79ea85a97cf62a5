use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use alloy::primitives::Address;
use coldread::sim::{Logged, Scripted};
use serde_json::{Value, json};

use super::{SWEEPER, is_real, window_start};

/// An index into the history, which is in chain order.
pub type At = usize;
/// Funder, total and last transfer.
pub type Trail = Vec<(Address, u128, At)>;

pub struct World<'a> {
    pub history: Vec<Logged>,
    pub window: std::ops::Range<At>,
    pub subjects: &'a [Address],
}

pub struct Buyer {
    pub address: Address,
    pub payments: Vec<At>,
    pub own: u128,
    pub trail: Trail,
    pub standing: &'static str,
    pub cluster: Option<Address>,
}

impl Buyer {
    pub fn new(address: Address, payments: &[At]) -> Self {
        Self {
            address,
            payments: payments.to_vec(),
            own: 0,
            trail: Vec::new(),
            standing: "unlinked",
            cluster: None,
        }
    }
}

impl World<'_> {
    pub fn units(&self, places: &[At]) -> u128 {
        places
            .iter()
            .map(|&at| self.history[at].transfer.units)
            .sum()
    }

    pub fn real(&self, places: std::ops::Range<At>) -> impl Iterator<Item = (At, &Logged)> {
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

    pub fn standing(&self, buyer: &Buyer, is_funded: bool) -> &'static str {
        let signed = self
            .real(self.window.clone())
            .filter(|(_, l)| l.transfer.authorized && l.transfer.from == buyer.address);
        let payees = BTreeSet::from_iter(signed.map(|(_, logged)| logged.transfer.to));
        let is_known = buyer.address == SWEEPER.parse::<Address>().unwrap();
        if self.subjects.contains(&buyer.address) {
            "self"
        } else if is_funded {
            "seller_funded"
        } else if is_known || (buyer.payments.len() <= 3 && payees.len() >= 10) {
            "sweeper"
        } else {
            "unlinked"
        }
    }

    fn share(&self, buyers: &[&Buyer]) -> Value {
        let payments = all_payments(buyers);
        json!({"buyers": buyers.len(), "payments": payments.len(), "units": self.units(&payments).to_string()})
    }

    fn verdict(&self, all: &[At], own: (usize, u128), customers: &[Vec<At>]) -> &'static str {
        let outside = customers.concat();
        let top = customers
            .iter()
            .map(|payments| self.units(payments))
            .max()
            .unwrap_or(0);
        let mostly_own = own.0 * 2 > all.len() || own.1 * 2 > self.units(all);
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

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    V1,
    V2,
    /// Only as far as it agrees with `V2`, over its longer history.
    V3,
}

/// The demand at the head of a chain that is indexed whole.
pub fn demand(chain: &Scripted, subjects: &[Address], seconds: u64) -> Value {
    demand_since(0, chain, subjects, seconds)
}

/// The same, if the blocks before `oldest` have been pruned.
pub fn demand_since(oldest: u64, chain: &Scripted, subjects: &[Address], seconds: u64) -> Value {
    answer(Rules::V2, oldest, chain, subjects, seconds)
}

/// The figures of `demand/3` that the model has. It has none for seen customers or backing.
///
/// `funding_unread` rests on the seen customers, so the caller takes it from the answer.
pub fn demand_3_since(
    oldest: u64,
    chain: &Scripted,
    subjects: &[Address],
    seconds: u64,
    funding_unread: bool,
) -> Value {
    let mut answer = answer(Rules::V3, oldest, chain, subjects, seconds);
    if funding_unread && answer["customers"].as_u64() >= Some(5) {
        (answer["customers"], answer["returning_customers"]) = (Value::Null, Value::Null);
    }
    answer
}

/// Takes out the figures that rest on rules which the model lacks.
fn keep_what_holds_in_demand_3(answer: &mut Value, world: &World, own: u128, paid: &[At]) {
    let remove = |object: &mut Value, names: &[&str]| {
        let fields = object.as_object_mut().unwrap();
        fields.retain(|name, _| !names.contains(&name.as_str()));
    };
    let value = world.units(paid);
    // Seen customers decide between these verdicts and `mixed` or `funding_unseen`.
    if own * 2 > value
        || ["self_dealt", "outside_demand"]
            .iter()
            .any(|v| answer["verdict"] == *v)
    {
        remove(answer, &["verdict"]);
    }
    // A closed circle adds own money, and is sought only if all three of these hold.
    let transfers = world.history.iter().map(|logged| logged.transfer);
    let sent_out = transfers.filter(|transfer| world.subjects.contains(&transfer.from));
    let sent_out: u128 = sent_out.map(|transfer| transfer.units).sum();
    if paid.len() >= 10 && (value - own) * 10 > value && sent_out * 10 > value {
        let by_standing = [
            "by_standing",
            "customers",
            "returning_customers",
            "clusters",
        ];
        remove(answer, &by_standing);
        remove(answer, &["verdict", "own_units"]);
        for row in answer["buyers"].as_array_mut().unwrap() {
            remove(row, &["standing", "own_units", "trail"]);
        }
    }
}

pub fn demand_1(chain: &Scripted, subjects: &[Address], seconds: u64) -> Value {
    answer(Rules::V1, 0, chain, subjects, seconds)
}

fn answer(
    rules: Rules,
    oldest: u64,
    chain: &Scripted,
    subjects: &[Address],
    seconds: u64,
) -> Value {
    let from_block = window_start(chain, seconds);
    let wanted_from = window_start(chain, seconds + 7 * 86_400);
    let sought_from = match rules {
        Rules::V3 => wanted_from.min(window_start(chain, 37 * 86_400)),
        _ => wanted_from,
    };
    let history_from = sought_from.max(oldest);
    let mut history = chain.transfers();
    history.retain(|logged| logged.block >= history_from);
    let window = history.partition_point(|logged| logged.block < from_block)..history.len();
    let world = World {
        history,
        window,
        subjects,
    };
    let (paid, other) = world.funnel();
    let mut buyers = match rules {
        Rules::V1 => world.buyers_1(&paid),
        Rules::V2 | Rules::V3 => world.buyers_2(&paid),
    };
    buyers.sort_by_key(|b| {
        (
            Reverse((b.payments.len(), world.units(&b.payments))),
            b.address,
        )
    });

    let with = |standings: &[&str]| {
        buyers
            .iter()
            .filter(|b| standings.contains(&b.standing))
            .collect::<Vec<_>>()
    };
    let mut by_funder = BTreeMap::<Address, Vec<&Buyer>>::new();
    with(&["same_funder"]).into_iter().for_each(|buyer| {
        by_funder
            .entry(buyer.cluster.unwrap())
            .or_default()
            .push(buyer)
    });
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
    let own_units = buyers.iter().map(|buyer| buyer.own).sum();
    let own = (
        all_payments(&with(&["self", "seller_funded"])).len(),
        own_units,
    );
    let mut answer = json!({
        "status": "ok",
        "window": {"from_block": from_block},
        "history_from_block": history_from,
        "verdict": world.verdict(&all, own, &customers),
        "payments": {"count": all.len(), "units": world.units(&all).to_string(), "buyers": buyers.len()},
        "other_inflows": {"count": other.len(), "units": world.units(&other).to_string()},
        "lookalikes": {"count": bait.len(), "senders": bait.iter().collect::<BTreeSet<_>>().len()},
        "by_standing": BTreeMap::from(standings.map(|standing| (standing, world.share(&with(&[standing]))))),
        "customers": customers.len(),
        "returning_customers": customers.iter().filter(returns).count(),
        "clusters": clusters.iter().map(cluster).collect::<Vec<_>>(),
        "buyers": buyers.iter().map(|buyer| world.row(buyer)).collect::<Vec<_>>(),
    });
    if rules == Rules::V1 {
        return answer;
    }

    for (at, buyer) in buyers.iter().enumerate() {
        answer["buyers"][at]["own_units"] = json!(buyer.own.to_string());
    }
    answer["own_units"] = json!(own_units.to_string());
    if rules == Rules::V3 {
        keep_what_holds_in_demand_3(&mut answer, &world, own_units, &all);
        return answer;
    }

    let outside = with(&["same_funder", "unlinked"]);
    let seen: u128 = outside.iter().map(|buyer| world.funding_seen(buyer)).sum();
    let is_unread = history_from > wanted_from
        && !customers.is_empty()
        && seen * 2 <= world.units(&customers.concat());
    answer["outside_units"] = json!((world.units(&all) - own_units).to_string());
    answer["funding_seen_units"] = json!(seen.to_string());
    answer["funding_unread"] = json!(is_unread);
    let mut withheld = vec![];
    if is_unread && customers.len() >= 5 {
        withheld.extend(["customers", "returning_customers"]);
    }
    if is_unread && answer["verdict"] == "outside_demand" {
        withheld.extend(["by_standing", "clusters", "outside_units"]);
        (answer["status"], answer["verdict"]) = (json!("partial"), json!("incomplete"));
    }
    withheld
        .into_iter()
        .for_each(|name| answer[name] = Value::Null);
    answer
}
