//! The volume response: its totals, and its rows in each grouping.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use alloy::primitives::{Address, B256};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::chain::Units;
use crate::config;
use crate::indexer::Senders;
use crate::payers::days::{Day, UtcDay};
use crate::payers::demand::{RowSplit, Rules, Split};
use crate::payers::{Amount, Completeness, Figure, Window, unseen_claims};
use crate::sellers::lookup::Opened;
use crate::sellers::sample::Sample;
use crate::sellers::sum::Sum;
use crate::sellers::totals::DayTotals;
use crate::store::Scheme;

const LIMITS: [&str; 3] = [
    "Payments through Circle Gateway are not visible on chain, and are not counted.",
    "A batch claim counts as one payment, however many calls it settles.",
    "A payee's transfers count as x402 all together or not at all. One that is in no listing or \
     report, and uses no known facilitator, is left out.",
];
const UNJUDGED_ON_SOME_DAYS: &str = "on some of these days, the funding of some sellers' buyers \
                                     was not read, or could not be followed back to a hub";

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schema(as = VolumeGrouping)]
pub enum Grouping {
    #[default]
    Day,
    Month,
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
    /// The part of `payments` that went to payees that are not yet known to take x402 payments.
    pub unconfirmed_units: Units,
    /// Authorized transfers that are not x402, such as gasless swaps. They are in no other figure.
    pub other_units: Units,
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
    /// They add up to the totals. Days and months are oldest first; the others have the most payments first.
    pub rows: Vec<Row>,
    pub limits: Vec<String>,
    #[serde(skip)]
    has_unread_days: bool,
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

/// Its figures are `null` for a day or month that was not read whole, and in which nothing was found.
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
    Month {
        /// Such as `2026-10`. The window may cut into the first month and the last.
        month: String,
        /// `partial` if one of its days is.
        status: Completeness,
    },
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

impl Volume {
    /// Whether its figures count every sale, and are not just a lower bound.
    pub fn is_all_read(&self) -> bool {
        self.window.figure(0) == Figure::Known(0) && !self.has_unread_days
    }

    /// Like [`Self::is_all_read`], for one row.
    pub fn is_row_read(&self, row: &Row) -> bool {
        match row.group {
            Group::Day(Day { status, .. }) | Group::Month { status, .. } => {
                status == Completeness::Ok
            }
            _ => self.is_all_read(),
        }
    }
}

impl Sum {
    fn row(self, group: Group) -> Row {
        let is_known = match group {
            Group::Day(Day { status, .. }) | Group::Month { status, .. } => {
                self.payments > 0 || status == Completeness::Ok
            }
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

/// Some days' sales, ready to be grouped in any way.
pub struct Counted {
    computed_at: String,
    window: Window,
    days: Vec<DayTotals>,
    /// Describes the days that were only partly read, which the window's gaps may not show.
    unread_days: Option<String>,
    unjudged_reason: Option<String>,
    /// `None` for a volume that was added up from recorded days.
    sample: Option<Sample>,
}

impl Counted {
    pub(super) fn of_table(opened: &Opened) -> Self {
        let (mut window, totals) = (opened.window.clone(), &opened.totals);
        // Unread scheme logs before the window matter to verdicts, but not to what was sold.
        let (blocks, gaps) = (window.range(), window.scheme_gaps.iter());
        window.scheme_gaps = gaps.filter_map(|gap| gap.overlap(blocks)).collect();
        let computed_at = opened.table.header.computed_at.clone();
        Self {
            unjudged_reason: totals.unjudged_reason.clone(),
            sample: Some(totals.sample.clone()),
            ..Self::of_days(computed_at, window, totals.days.clone(), None)
        }
    }

    pub(super) fn of_days(
        computed_at: String,
        window: Window,
        days: Vec<DayTotals>,
        unread_days: Option<String>,
    ) -> Self {
        let mut counted = Self {
            computed_at,
            window,
            days,
            unread_days,
            unjudged_reason: None,
            sample: None,
        };
        let (money, unseen) = (counted.sum().money, counted.total(|day| day.unseen_units));
        if unseen > money.total() {
            counted.window.add_unseen(unseen);
        }
        if money.unjudged_units > Units(0) {
            counted.unjudged_reason = Some(UNJUDGED_ON_SOME_DAYS.to_owned());
        }
        counted
    }

    fn sum(&self) -> Sum {
        self.days.iter().map(DayTotals::sum).sum()
    }

    fn total(&self, figure: fn(&DayTotals) -> Units) -> Units {
        self.days.iter().map(figure).sum()
    }

    fn status_of(&self, days: &[DayTotals]) -> Completeness {
        match self.window.unseen.is_some() || days.iter().any(|day| day.has_gaps) {
            true => Completeness::Partial,
            false => Completeness::Ok,
        }
    }

    pub fn by_day(&self) -> VolumeAnswer {
        let rows = self.days.iter().map(|totals| {
            totals.sum().row(Group::Day(Day {
                day: UtcDay::numbered(totals.day).date(),
                status: self.status_of(std::slice::from_ref(totals)),
            }))
        });
        self.answer(Grouping::Day, rows.collect())
    }

    pub fn by_month(&self) -> VolumeAnswer {
        let month_of =
            |day: &DayTotals| UtcDay::numbered(day.day).date().format("%Y-%m").to_string();
        let months = self
            .days
            .chunk_by(|day, next| month_of(day) == month_of(next));
        let rows = months.map(|days| {
            let sum: Sum = days.iter().map(DayTotals::sum).sum();
            sum.row(Group::Month {
                month: month_of(&days[0]),
                status: self.status_of(days),
            })
        });
        self.answer(Grouping::Month, rows.collect())
    }

    pub fn by_scheme(&self) -> VolumeAnswer {
        let mut schemes = BTreeMap::<Scheme, Sum>::new();
        for (&scheme, &sum) in self.days.iter().flat_map(|day| &day.by_scheme) {
            *schemes.entry(scheme).or_default() += sum;
        }
        let rows = schemes.into_iter();
        let rows = rows.map(|(scheme, sum)| sum.row(Group::Scheme { scheme }));
        self.answer(Grouping::Scheme, ranked(rows))
    }

    /// The transactions whose senders [`Self::by_facilitator`] needs. `None` if it has no sample.
    pub fn sampled(&self) -> Option<Vec<B256>> {
        Some(self.sample.as_ref()?.hashes().collect())
    }

    pub fn by_facilitator(
        &self,
        senders: &Senders,
        settings: &config::VolumeSettings,
    ) -> VolumeAnswer {
        let (sample, names) = (self.sample.clone().unwrap_or_default(), settings.names());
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
        let (all, unseen) = (self.sum(), self.total(|day| day.unseen_units));
        let left_out = (unseen > Units(0)).then(|| format!("Left out: {}.", unseen_claims(unseen)));
        let causes = self
            .unread_days
            .clone()
            .into_iter()
            .chain(self.window.shortfall());
        let reason = causes.reduce(|first, second| format!("{first}; {second}"));
        let volume = Volume {
            rules: Rules::default(),
            status: Completeness::unless(&reason),
            reason,
            window: self.window.clone(),
            payments: Amount {
                count: all.payments,
                units: all.money.total(),
            },
            fee_units: self.total(|day| day.fee_units),
            unseen_units: unseen,
            unconfirmed_units: self.total(|day| day.unconfirmed_units),
            other_units: self.total(|day| day.other_units),
            money: all.money,
            unjudged_reason: self.unjudged_reason.clone(),
            has_unread_days: self.unread_days.is_some(),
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
            computed_at: self.computed_at.clone(),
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
