//! What a buyer must see first in a report. The pages, `check` and the MCP brief all show this.

use serde_json::json;

use super::signals::Severity;
use super::stored::{IndexPart, LiveEntry, PartStatus, Signal, StoredReport};
use crate::chain::Units;
use crate::payers::demand::Verdict;
use crate::x402::network::{BASE, normalise};
use crate::x402::offer::{self, Unseen};
use crate::x402::{Entry, same_account};

/// The signals that sum up the lint's errors and its warnings.
pub const LINT_SIGNALS: [&str; 2] = ["E001", "E002"];
/// The signals that say what this machine could not read, which is no fault of the seller's.
pub const OWN_GAP_SIGNALS: [&str; 3] = ["P004", "P015", "I006"];

/// One entry of `accepts`, with the demand of the address that it pays.
pub struct WayToPay<'a> {
    /// Its place in `accepts`, from 0.
    pub index: usize,
    pub entry: &'a LiveEntry,
    /// Whether a stock client may pick it.
    pub is_pickable: bool,
    pub demand: PayeeDemand<'a>,
}

#[derive(Clone, Copy)]
pub enum PayeeDemand<'a> {
    /// From the address's sales on Base, whichever network the entry is on.
    Judged {
        verdict: Verdict,
        /// `None` unless the whole window was read.
        customers: Option<Customers>,
    },
    /// The index could have judged the address, but gave no answer.
    Unread,
    /// With the reason.
    NotMeasured(&'a str),
}

#[derive(Clone, Copy)]
pub struct Customers {
    pub count: u64,
    /// `None` in reports from before `demand/3`.
    pub backing: Option<Units>,
    pub window_seconds: u64,
}

impl StoredReport {
    /// The amber and red signals, and any whose severity this release does not know.
    pub fn warnings(&self) -> impl Iterator<Item = &Signal> {
        let is_warning =
            |signal: &&Signal| signal.severity.is_none_or(|own| own >= Severity::Amber);
        self.signals.iter().filter(is_warning)
    }

    /// Why the verdict is amber or red. Among signals of one colour, those about the payee and
    /// the price come before the lint's, and gaps in this machine's own reading come last.
    pub fn main_reason(&self) -> Option<&str> {
        let is_lint = |signal: &Signal| LINT_SIGNALS.contains(&signal.id.as_str());
        let main = self.warnings().min_by_key(|signal| {
            let is_own_gap = OWN_GAP_SIGNALS.contains(&signal.id.as_str());
            (
                signal.severity == Some(Severity::Amber),
                is_own_gap,
                is_lint(signal),
            )
        })?;
        match self.parts.endpoint.findings.first() {
            Some(worst) if is_lint(main) => Some(&worst.message),
            _ => Some(&main.text),
        }
    }

    /// Every entry that the report lists, in the seller's order.
    pub fn ways_to_pay(&self) -> Vec<WayToPay<'_>> {
        let entries = self.parts.live_challenge.accepts.iter().enumerate();
        let way = |(index, entry)| WayToPay {
            index,
            entry,
            is_pickable: self.is_pickable(entry),
            demand: self.demand_of(entry),
        };
        entries.map(way).collect()
    }

    /// The entries that a stock client might pay. If there is none, all of them.
    pub fn likely_ways_to_pay(&self) -> Vec<WayToPay<'_>> {
        let mut ways = self.ways_to_pay();
        if ways.iter().any(|way| way.is_pickable) {
            ways.retain(|way| way.is_pickable);
        }
        ways
    }

    /// Reports of releases before 0.3.0 do not state this, but have the fields that it follows from.
    fn is_pickable(&self, entry: &LiveEntry) -> bool {
        entry.pickable.unwrap_or_else(|| {
            let fields = json!({"scheme": entry.scheme.0, "network": entry.network.0});
            let is_v1 = self.parts.live_challenge.x402_version == Some(1);
            offer::is_pickable(&Entry::new(fields, is_v1))
        })
    }

    fn demand_of<'a>(&'a self, entry: &'a LiveEntry) -> PayeeDemand<'a> {
        let is_on_base = normalise(entry.network.as_str()) == BASE;
        let why_not_indexed = (entry.not_indexed.as_deref())
            .or((!is_on_base).then(|| Unseen::NotBaseUsdc.explanation()));
        let each_alone = self.parts.pay_tos.iter().chain(&self.parts.other_pay_tos);
        let each_alone = each_alone.map(|alone| &alone.demand);
        let part = each_alone.chain([&self.parts.demand]).find(|part| {
            let mut subjects = part.pay_to.iter();
            subjects.any(|subject| same_account(subject.as_str(), entry.pay_to.as_str()))
        });
        match (part, part.and_then(|part| part.verdict), why_not_indexed) {
            // That nothing was paid on Base says nothing of an entry that the index cannot see.
            (_, None | Some(Verdict::NoPayments), Some(why)) => PayeeDemand::NotMeasured(why),
            (Some(_), None, None) => PayeeDemand::Unread,
            (Some(part), Some(verdict), _) if part.pay_to.len() == 1 => PayeeDemand::Judged {
                verdict,
                customers: Customers::of(part),
            },
            (Some(_), ..) => {
                PayeeDemand::NotMeasured("this report judges its payees only together")
            }
            (None, ..) if self.freshness.pay_to_rotates => {
                PayeeDemand::NotMeasured("the seller names a new address with each request")
            }
            (None, ..) => PayeeDemand::NotMeasured("this report has no figures for this address"),
        }
    }
}

impl Customers {
    fn of(demand: &IndexPart) -> Option<Self> {
        let is_whole = demand.status == Some(PartStatus::Ok) && demand.reason.is_none();
        Some(Self {
            count: demand.customers.filter(|_| is_whole)?,
            backing: demand.backing_units,
            window_seconds: demand.window.seconds?,
        })
    }
}
