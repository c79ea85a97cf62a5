//! Compares a report's terms and signers with the endpoint's current ones, and checks its age. It
//! does no I/O.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use super::{LiveEndpoint, LiveState, recorded_set};
use crate::report::stored::{Freshness, StoredReport};
use crate::report::terms::{Drift, TOLERANCE_BPS, Terms};
use crate::report::{MAX_AGE_HOURS, evm_pay_tos};

/// How far in the future a report's time may be, since the signer's clock may differ from ours.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(60);
/// The hosted ColdRead service writes this placeholder where a signer's id should be.
const LOST_SIGNER: &str = "[object object]";

#[derive(Debug, Serialize)]
pub struct FreshnessNow {
    comparable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    age_hours: Option<f64>,
    #[serde(flatten)]
    comparison: Option<Comparison>,
}

#[derive(Debug, Serialize)]
struct Comparison {
    terms_match: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    amount_drift: Option<AmountDrift>,
    report_fingerprint: String,
    live_fingerprint: String,
    live_pay_tos: Vec<String>,
    /// Null if the report has no ids, or a live signer's key could not be fetched.
    signers_match: Option<bool>,
    live_offer_signers: Vec<String>,
    stale: bool,
    why: String,
    #[serde(skip)]
    signer_unread: bool,
}

#[derive(Debug, Serialize)]
struct AmountDrift {
    payee_match: bool,
    #[serde(flatten)]
    amounts: Option<AmountChange>,
}

#[derive(Debug, Serialize)]
struct AmountChange {
    within_tolerance: bool,
    max_amount_drift_bps: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tolerance_bps: Option<u64>,
}

impl FreshnessNow {
    pub fn incomparable(note: impl ToString, age_hours: Option<f64>) -> Self {
        Self {
            comparable: false,
            note: Some(note.to_string()),
            age_hours,
            comparison: None,
        }
    }

    pub fn of(report: &StoredReport, now: &LiveEndpoint, time: DateTime<Utc>) -> Self {
        let Some(age) = report
            .time()
            .map(|then| time - then)
            .filter(|age| *age >= -CLOCK_SKEW)
        else {
            return Self::incomparable("checked_at is missing or in the future", None);
        };
        let hours = (age.num_seconds().max(0) as f64 / 360.0).round() / 10.0;
        let recorded = &report.freshness;
        let note = match (
            recorded.terms_fingerprint.hex.as_deref(),
            &now.answer.outcome,
        ) {
            (None, _) => "the report has no terms fingerprint".to_owned(),
            (_, Err(error)) => format!("the endpoint could not be read: {error}"),
            (_, Ok(response)) if now.answer.entries().is_empty() => {
                format!(
                    "the endpoint answers HTTP {} without terms",
                    response.status.as_u16()
                )
            }
            (Some(fingerprint), Ok(_)) => {
                let comparison = Comparison::of(recorded, fingerprint, now, hours);
                return Self {
                    comparable: true,
                    note: None,
                    age_hours: Some(hours),
                    comparison: Some(comparison),
                };
            }
        };
        Self::incomparable(note, Some(hours))
    }

    pub fn state(&self) -> LiveState {
        match &self.comparison {
            Some(comparison) if comparison.stale => LiveState::Stale,
            Some(comparison) if !comparison.signer_unread => LiveState::Fresh,
            _ => LiveState::Unknown,
        }
    }
}

impl Comparison {
    fn of(recorded: &Freshness, fingerprint: &str, now: &LiveEndpoint, age_hours: f64) -> Self {
        let entries = now.answer.entries();
        let live = Terms::of(entries);
        let terms_match = live.fingerprint() == fingerprint;
        let old = recorded.terms.clone().filter(|_| !terms_match);
        let drift = old.map(|old| Terms(old).drift_to(&live));

        let live_offer_signers: Vec<String> = now
            .offers
            .signer_ids()
            .iter()
            .map(|id| id.as_str().to_owned())
            .collect();
        let signer_unread = now.offers.results.iter().any(|result| result.key_unread);
        let signers = recorded_set(recorded.offer_signers.as_deref())
            .filter(|ids| !signer_unread && !ids.iter().any(|id| id == LOST_SIGNER));
        let signers_match = signers.map(|ids| ids == live_offer_signers);

        let max_age = recorded
            .suggested_max_age_hours
            .unwrap_or(MAX_AGE_HOURS as f64);
        let reasons = [
            (age_hours > max_age, "the report is past its suggested age"),
            (
                !terms_match && !drift.as_ref().is_some_and(Drift::is_tolerable),
                "the payment terms have changed",
            ),
            (
                signers_match == Some(false),
                "the offers' signers have changed",
            ),
        ];
        let reasons: Vec<&str> = reasons
            .into_iter()
            .filter_map(|(holds, reason)| holds.then_some(reason))
            .collect();
        let why = match reasons[..] {
            [] if signer_unread => {
                "the terms hold, but a signer's key could not be fetched".to_owned()
            }
            [] => "the terms hold, and the report is within its suggested age".to_owned(),
            _ => reasons.join("; "),
        };
        Self {
            terms_match,
            amount_drift: drift.as_ref().map(AmountDrift::of),
            report_fingerprint: crate::util::text::clean(fingerprint, 64),
            live_fingerprint: live.fingerprint(),
            live_pay_tos: evm_pay_tos(entries),
            signers_match,
            live_offer_signers,
            stale: !reasons.is_empty(),
            why,
            signer_unread,
        }
    }
}

impl AmountDrift {
    fn of(drift: &Drift) -> Self {
        let bps = match drift {
            Drift::OtherPayees => {
                return Self {
                    payee_match: false,
                    amounts: None,
                };
            }
            Drift::Incomparable => None,
            Drift::Millionths(change) => Some(*change as f64 / 100.0),
        };
        let amounts = AmountChange {
            within_tolerance: drift.is_tolerable(),
            max_amount_drift_bps: bps,
            tolerance_bps: bps.map(|_| TOLERANCE_BPS),
        };
        Self {
            payee_match: true,
            amounts: Some(amounts),
        }
    }
}
