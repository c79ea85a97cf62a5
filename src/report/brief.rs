//! A check's answer in a few lines, for a model. It is not signed, and holds no seller's text.

use serde::Serialize;
use serde_json::Value;

use super::overview::{PayeeDemand, WayToPay};
use super::signals::Severity;
use super::stored::StoredAnswer;
use crate::payers::demand::Verdict;
use crate::x402::network::{is_address, is_known, normalise};

#[derive(Serialize)]
pub struct Brief {
    overall: String,
    overall_meaning: String,
    /// Why the verdict is amber or red.
    #[serde(skip_serializing_if = "Option::is_none")]
    main_reason: Option<String>,
    /// The amber and red signals.
    warnings: Vec<Warning>,
    /// The entries that a stock client might pay. If there is none, all that the report lists.
    accepts: Vec<BriefEntry>,
    /// How many more entries the seller has.
    #[serde(skip_serializing_if = "is_zero")]
    accepts_truncated: usize,
    digest: String,
    /// `null` if it was not stored.
    report_url: Option<String>,
}

#[derive(Serialize)]
struct Warning {
    id: String,
    severity: Option<Severity>,
    text: String,
}

/// What is unknown, or is only the seller's word, is `null`.
#[derive(Serialize)]
struct BriefEntry {
    accept_index: usize,
    price: Option<String>,
    /// What a client puts into a channel before its first call.
    #[serde(skip_serializing_if = "Option::is_none")]
    deposit: Option<String>,
    network: Option<String>,
    pay_to: Option<String>,
    verdict: Option<Verdict>,
    customers: Option<u64>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Brief {
    pub fn of(answer: &Value) -> Self {
        let answer = StoredAnswer::read(answer);
        let (report, ways) = (&answer.report, answer.report.likely_ways_to_pay());
        let warnings = report.warnings().map(|signal| Warning {
            id: signal.id.clone(),
            severity: signal.severity,
            text: signal.text.clone(),
        });
        let terms = &report.parts.live_challenge;
        let unlisted = terms.accepts_truncated.unwrap_or(0) as usize;
        Self {
            overall: report.overall.text.clone(),
            overall_meaning: report.overall_meaning.clone(),
            main_reason: report.main_reason().map(str::to_owned),
            warnings: warnings.collect(),
            accepts: ways.iter().map(BriefEntry::of).collect(),
            accepts_truncated: (terms.accepts.len() - ways.len()).saturating_add(unlisted),
            digest: answer.digest.hex.clone(),
            report_url: answer.report_url.clone(),
        }
    }
}

impl BriefEntry {
    fn of(way: &WayToPay) -> Self {
        let entry = way.entry;
        let (pay_to, network) = (entry.pay_to.as_str(), normalise(entry.network.as_str()));

        let (verdict, customers) = match way.demand {
            PayeeDemand::Judged { verdict, customers } => (Some(verdict), customers),
            PayeeDemand::Unread | PayeeDemand::NotMeasured(_) => (None, None),
        };
        Self {
            accept_index: way.index,
            price: entry.price.clone(),
            deposit: entry.deposit_units.map(|units| format!("{units} USDC")),
            network: is_known(network).then(|| network.to_owned()),
            pay_to: is_address(pay_to).then(|| pay_to.to_owned()),
            verdict,
            customers: customers.map(|customers| customers.count),
        }
    }
}
