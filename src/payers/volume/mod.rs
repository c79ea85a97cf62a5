//! Every sale on Base, counted once. `docs/views.md` states the rules.

mod sample;
mod scan;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::AddAssign;

use alloy::primitives::{Address, B256};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::sample::Sample;
use super::days::Day;
use super::demand::{RowSplit, Rules, Split};
use super::scan::Shown;
use super::window::unseen_claims;
use super::{Amount, Completeness, Window};
use crate::chain::Units;
use crate::config;
use crate::indexer::Senders;
use crate::store::Scheme;

const LIMITS: [&str; 3] = [
    "Payments through Circle Gateway are not visible on chain, and are not counted.",
    "A batch claim counts as one payment, however many calls it settles.",
    "An authorized transfer looks the same whether or not x402 asked for it.",
];

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schema(as = VolumeGrouping)]
pub enum Grouping {
    #[default]
    Day,
    Scheme,
    Facilitator,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct VolumeAnswer {
    pub computed_at: String,
    pub volume: Volume,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Volume {
    pub rules: Rules,
    pub status: Completeness,
    /// Why it is `partial`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub window: Window,
    /// What reached sellers. It is a floor if blocks of the window were not read.
    pub payments: Amount,
    /// What routers kept besides.
    pub fee_units: Units,
    /// Claims and captures whose buyer or seller cannot be read. They are in no other figure.
    pub unseen_units: Units,
    #[serde(flatten)]
    pub money: Split,
    /// Why some of the money is unjudged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unjudged_reason: Option<String>,
    pub by: Grouping,
    /// Whether the rows are estimates from `sample`. The totals above never are.
    pub estimated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<SampleSize>,
    /// They add up to the totals. Days are oldest first; the others have the most payments first.
    pub rows: Vec<Row>,
    pub limits: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct SampleSize {
    /// The window's transactions that hold a payment.
    pub transactions: u64,
    /// How many of them are in the sample.
    pub drawn: u64,
    /// How many of those have had their sender read.
    pub read: u64,
}

/// Its figures are `null` for a day that was not read whole, and in which nothing was found.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = VolumeRow)]
pub struct Row {
    #[serde(flatten)]
    pub group: Group,
    pub payments: Option<u64>,
    pub units: Option<Units>,
    #[serde(flatten)]
    pub money: RowSplit,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
#[schema(as = VolumeGroup)]
pub enum Group {
    Day(Day),
    Scheme {
        scheme: Scheme,
    },
    Facilitator {
        /// Its name, or its address if it has none. `null` stands for senders that were not read.
        facilitator: Option<String>,
        /// Its addresses that were seen.
        #[schema(value_type = Vec<String>)]
        addresses: BTreeSet<Address>,
        /// The sampled transactions that the row rests on.
        sampled: u64,
    },
}

#[derive(Clone, Copy, Default)]
struct Sum {
    payments: u64,
    money: Split,
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.payments += other.payments;
        self.money += other.money;
    }
}

impl Sum {
    fn row(self, group: Group) -> Row {
        let is_known = match group {
            Group::Day(day) => day.figure(self.payments, ()).is_some(),
            _ => true,
        };
        Row {
            group,
            payments: is_known.then_some(self.payments),
            units: is_known.then_some(self.money.total()),
            money: is_known.then_some(self.money).into(),
        }
    }
}

pub struct Table {
    computed_at: String,
    window: Window,
    all: Sum,
    fees: Units,
    unseen: Units,
    unjudged_reason: Option<String>,
    by_day: Vec<(Day, Sum)>,
    by_scheme: BTreeMap<Scheme, Sum>,
    sample: Sample,
}

/// One window's sales, ready to be grouped in any way.
pub struct Counted(pub(super) Shown<Table>);

impl Counted {
    pub fn by_day(&self) -> VolumeAnswer {
        let days = self.0.table.by_day.iter();
        let rows = days.map(|&(day, sum)| sum.row(Group::Day(day)));
        self.answer(Grouping::Day, rows.collect())
    }

    pub fn by_scheme(&self) -> VolumeAnswer {
        let schemes = self.0.table.by_scheme.iter();
        let rows = schemes.map(|(&scheme, sum)| sum.row(Group::Scheme { scheme }));
        self.answer(Grouping::Scheme, ranked(rows))
    }

    /// The transactions whose senders [`Self::by_facilitator`] needs.
    pub fn sampled(&self) -> Vec<B256> {
        self.0.table.sample.hashes().collect()
    }

    pub fn by_facilitator(&self, senders: &Senders, settings: &config::Volume) -> VolumeAnswer {
        let (sample, names) = (&self.0.table.sample, settings.names());
        let name_of = |sender: &Address| match names.get(sender) {
            Some(name) => (*name).to_owned(),
            None => format!("{sender:#x}"),
        };
        let mut addresses = HashMap::<Option<String>, BTreeSet<Address>>::new();
        for sender in senders.known.values() {
            let own = addresses.entry(Some(name_of(sender))).or_default();
            own.insert(*sender);
        }
        let estimates = sample.estimate(|tx| senders.known.get(&tx).map(name_of));
        let rows = estimates.into_iter().map(|(facilitator, estimate)| {
            estimate.sum.row(Group::Facilitator {
                addresses: addresses.remove(&facilitator).unwrap_or_default(),
                facilitator,
                sampled: estimate.sampled,
            })
        });
        let mut answer = self.answer(Grouping::Facilitator, ranked(rows));
        let size = SampleSize {
            transactions: sample.transactions,
            drawn: sample.hashes().count() as u64,
            read: senders.known.len() as u64,
        };
        let volume = &mut answer.volume;
        let causes = volume.reason.take().into_iter();
        let causes = Vec::from_iter(causes.chain(size.lack(senders.problem.as_deref())));
        volume.reason = (!causes.is_empty()).then(|| causes.join("; "));
        volume.status = Completeness::unless(&volume.reason);
        (volume.estimated, volume.sample) = (true, Some(size));
        answer
    }

    fn answer(&self, by: Grouping, rows: Vec<Row>) -> VolumeAnswer {
        let Shown { table, window } = &self.0;
        let left_out = (table.unseen > Units(0))
            .then(|| format!("Left out: {}.", unseen_claims(table.unseen)));
        let volume = Volume {
            rules: Rules::default(),
            status: window.status(),
            reason: window.shortfall(),
            window: window.clone(),
            payments: Amount {
                count: table.all.payments,
                units: table.all.money.total(),
            },
            fee_units: table.fees,
            unseen_units: table.unseen,
            money: table.all.money,
            unjudged_reason: table.unjudged_reason.clone(),
            by,
            estimated: false,
            sample: None,
            rows,
            limits: left_out
                .into_iter()
                .chain(LIMITS.map(str::to_owned))
                .collect(),
        };
        VolumeAnswer {
            computed_at: table.computed_at.clone(),
            volume,
        }
    }
}

impl SampleSize {
    fn lack(self, problem: Option<&str>) -> Option<String> {
        if self.drawn == 0 && self.transactions > 0 {
            return Some("facilitators are not read, since volume.sample is 0".into());
        }
        let (unread, drawn) = (self.drawn.saturating_sub(self.read), self.drawn);
        let why = problem.unwrap_or("no endpoint has them");
        (unread > 0).then(|| {
            format!(
                "the senders of {unread} of the {drawn} sampled transactions are not read: {why}"
            )
        })
    }
}

fn ranked(rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| Reverse((row.payments, row.units)));
    rows
}
