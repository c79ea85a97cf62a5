//! What one look at an endpoint showed, whoever looked.

use hyper::Method;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::proof::PayToProof;
use super::way::{ListedWays, ROTATING};
use crate::config::Contracts;
use crate::net::FetchError;
use crate::payers::demand::Verdict;
use crate::report::{LintVerdict, Survey};
use crate::x402::Challenge;
use crate::x402::offer::{Fault, Offer, PaymentOption};

/// No text here quotes the endpoint.
#[derive(Clone)]
pub enum Observation {
    /// It says nothing of the endpoint, since we were offline.
    Nothing,
    Failure(String),
    /// It told us to slow down, or refused a placeholder in its path.
    Inconclusive(String),
    /// It works, but names no price without input or a sign-in.
    NoPrice(String),
    Terms(Box<LiveTerms>),
}

/// A 402 with at least one way to pay.
#[derive(Clone, Default)]
pub struct LiveTerms {
    pub method: Method,
    pub ways: ListedWays,
    /// Whether the payTo of the main way to pay changes with each request.
    pub rotates: bool,
    pub description: String,
    /// Whether a stronger proof would have been found, had there been one.
    pub is_proof_settled: bool,
    /// Whether the lint found an error, or no entry can be paid.
    pub is_broken: bool,
    pub lint: Option<LintVerdict>,
    pub verdict: Option<Verdict>,
}

/// An observation, as a listing keeps and shows its last one.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = DirectoryLook)]
pub struct Look {
    pub outcome: LookOutcome,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DirectoryLookOutcome)]
pub enum LookOutcome {
    Price,
    NoPrice,
    Inconclusive,
    BrokenTerms,
    Failed,
}

impl Look {
    pub fn is_failure(&self) -> bool {
        matches!(self.outcome, LookOutcome::BrokenTerms | LookOutcome::Failed)
    }
}

impl Observation {
    pub fn of(url: &Url, survey: &Survey, contracts: &Contracts) -> Self {
        let status = match survey.answer {
            Ok(status) => status,
            Err(FetchError::BudgetSpent) => return Self::Nothing,
            Err(error) => return Self::Failure(error.to_string()),
        };
        let terms = LiveTerms::of(survey, contracts);
        if !terms.ways.is_empty() {
            return Self::Terms(Box::new(terms));
        }
        let wants_a_sign_in = survey
            .challenge
            .as_ref()
            .is_some_and(Challenge::is_sign_in_only);
        Self::without_terms(url, status, survey.wants_input || wants_a_sign_in)
    }

    /// `wants_more`: whether the answer asks for input or for a sign-in.
    pub fn without_terms(url: &Url, status: u16, wants_more: bool) -> Self {
        let text = match status {
            402 => "it answers HTTP 402, but names no way to pay".to_owned(),
            _ => format!("it answers HTTP {status}, not 402"),
        };
        match status {
            _ if wants_more => Self::NoPrice(text),
            402 => Self::Failure(text),
            429 => Self::Inconclusive(text),
            400..500 if is_template(url) => Self::Inconclusive(text),
            _ => Self::Failure(text),
        }
    }

    /// `None` if there is nothing to show.
    pub fn look(&self) -> Option<Look> {
        let (outcome, text) = match self {
            Self::Nothing => return None,
            Self::Failure(text) => (LookOutcome::Failed, text.as_str()),
            Self::Inconclusive(text) => (LookOutcome::Inconclusive, text.as_str()),
            Self::NoPrice(text) => (LookOutcome::NoPrice, text.as_str()),
            Self::Terms(terms) if terms.is_broken => (
                LookOutcome::BrokenTerms,
                "its terms have errors, so a payment may fail",
            ),
            Self::Terms(_) => (LookOutcome::Price, "it named its price"),
        };
        let text = text.to_owned();
        Some(Look { outcome, text })
    }
}

/// No other method is ever sent, and no tool is ever called, whatever a list says.
pub fn is_probed(method: Option<&str>, tool: &str) -> bool {
    tool.is_empty() && matches!(method, None | Some("GET" | "POST"))
}

/// Such as `/tx/:hash` or `/tx/{hash}`.
fn is_template(url: &Url) -> bool {
    url.path().contains("/:") || url.path().contains("%7B")
}

impl LiveTerms {
    fn of(survey: &Survey, contracts: &Contracts) -> Self {
        let offer = Offer::read(survey.entries(), contracts);
        let mut ways = ListedWays::of(&offer);
        let rotates = ways
            .main()
            .is_some_and(|way| survey.rotating.contains(&way.network));
        for way in &mut ways.0 {
            way.proof = PayToProof::of(&way.pay_to, &survey.offers, &survey.identity);
            // Else a seller that rotates on one network could move its payTo on another unseen.
            if !rotates && survey.rotating.contains(&way.network) {
                way.pay_to = ROTATING.to_owned();
            }
        }
        let cannot_be_paid = |option: &PaymentOption| option.faults.iter().any(Fault::is_fatal);
        let description = survey.challenge.as_ref().map(Challenge::description);
        Self {
            method: survey.method.clone(),
            rotates,
            description: description.unwrap_or_default(),
            is_proof_settled: PayToProof::can_be_ruled_out(&survey.identity),
            is_broken: survey.lint == Some(LintVerdict::Fail)
                || offer.options.iter().all(cannot_be_paid),
            lint: survey.lint,
            verdict: survey.verdict,
            ways,
        }
    }
}
