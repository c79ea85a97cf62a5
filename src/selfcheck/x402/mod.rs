//! The x402 self-check: an unpaid test of a seller's endpoint. The result never quotes the
//! endpoint's response.

mod buyer;
mod ladder;
mod probe;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::Address;
use chrono::Utc;
use hyper::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

use super::cache::ExpiringCache;
use super::{HOUR, SelfCheckError, parse_url, refused};

use crate::config::Contracts;
use crate::config::selfcheck::SelfCheckSettings;
use crate::net::{FetchError, Guard, Session, site_of};
use crate::report::{
    AnswerLint, CheckInput, CheckRequest, LintVerdict, Severity, Signal, offers_signal,
};
use crate::util::json::sha256_hex;
use crate::util::limits::Budget;
use crate::util::text::with_scheme;
use crate::util::time::timestamp;
use crate::x402::Challenge;
use crate::x402::offer::{Offer, PaymentOption};
use crate::x402::offers::{self, OfferResult, OfferVerdict, Published, SignedOffers};
use buyer::BuyerCheck;
use ladder::Ladder;
use probe::ChosenProbe;

const CACHE_TIME: Duration = Duration::from_secs(120);

const LIMITS: &[&str] = &[
    "This is one anonymous look, from one place, at the time given.",
    "Nothing was paid: settlement, delivery and levels 3 to 5 are not measured.",
    "The buyer schema is that of @x402/core 2.29. It does not judge prices or addresses.",
    "The lint judges this one answer; a full report also reads the host's files and always tries both methods.",
    "A signer is not looked up in the ERC-8004 registry; a full report does that.",
];

#[derive(Clone, Deserialize, JsonSchema)]
pub struct X402CheckInput {
    /// The endpoint: https, on a public host and port 443
    #[schemars(example = &"https://shop.example/api", length(max = 2048))]
    pub url: String,
    /// GET or POST. By default POST is tried first, and then GET if that gets no terms
    pub method: Option<String>,
    /// JSON to POST to a seller that needs input before it names a price
    #[schemars(extend("type" = "object"))]
    pub body: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = X402CheckStatus)]
pub enum CheckStatus {
    Pass,
    Fail,
    NotMeasured,
    /// A ladder level that was never reached.
    NotEvaluated,
}

impl CheckStatus {
    fn passing_if(holds: bool) -> Self {
        if holds { Self::Pass } else { Self::Fail }
    }
}

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = X402Measurement)]
pub struct Measurement {
    pub ok: bool,
    pub cached: bool,
    pub url: String,
    pub method: String,
    pub measured_at: String,
    /// Until then, the same question gets this answer again.
    pub cached_until: String,
    /// Whether a stock client could pay. The buyer check judges only the terms' shape.
    pub lint: AnswerLint,
    /// The amber or red signal that a report would raise on the signed offers, if any.
    pub offers_signal: Option<Signal>,
    pub summary: String,
    pub buyer_check: BuyerCheck,
    pub ladder: Ladder,
    pub requests_made: usize,
    pub limits: Vec<&'static str>,
    /// The payees whose buyers the index can show, for the page to offer their badges.
    #[serde(skip)]
    pub indexed_payees: BTreeSet<Address>,
}

/// The overall result of the lint, the buyer check and the signed offers.
#[derive(Clone, Copy, PartialEq)]
pub enum Payability {
    NotMeasured,
    Unpayable,
    RefusedBySchema,
    BadSignedOffer,
    NeedsInput,
    SellsNothing,
    Doubtful,
    UnprovenSignedOffer,
    Payable,
}

impl Measurement {
    fn passed_on_first_post(&self) -> bool {
        self.method == "POST"
            && self.ladder.method_retried.is_none()
            && self.buyer_check.status == CheckStatus::Pass
    }

    pub fn standing(&self) -> Payability {
        let has_finding = |wanted| self.lint.levels.iter().any(|(_, id)| *id == wanted);
        let offers = self.offers_signal.as_ref().map(|signal| signal.severity);
        match (self.buyer_check.status, self.lint.verdict) {
            (CheckStatus::NotMeasured, _) => Payability::NotMeasured,
            (_, LintVerdict::Fail) => Payability::Unpayable,
            _ if has_finding("X211") => Payability::SellsNothing,
            _ if has_finding("X200") => Payability::NeedsInput,
            // A schema failure counts only if there were terms to check.
            (CheckStatus::Fail, _) if self.buyer_check.source.is_some() => {
                Payability::RefusedBySchema
            }
            _ if offers == Some(Severity::Red) => Payability::BadSignedOffer,
            (CheckStatus::Pass, LintVerdict::Ok) if offers.is_some() => {
                Payability::UnprovenSignedOffer
            }
            (CheckStatus::Pass, LintVerdict::Ok) => Payability::Payable,
            _ => Payability::Doubtful,
        }
    }
}

impl Payability {
    pub fn headline(self) -> &'static str {
        match self {
            Self::NotMeasured => "Not measured",
            Self::Unpayable => "Buyers cannot pay this safely",
            Self::RefusedBySchema => "Strict buyers will refuse these terms",
            Self::BadSignedOffer => "Buyers that check signed offers will refuse this",
            Self::NeedsInput => "The endpoint wants input before it names a price",
            Self::UnprovenSignedOffer => "Buyers can pay this, but a signed offer is unproven",
            Self::SellsNothing => "This route asks for a sign-in, and sells nothing",
            Self::Doubtful => "Some buyers may be unable to pay this",
            Self::Payable => "Nothing was found that stops a payment",
        }
    }
}

pub struct X402Checker {
    guard: Arc<Guard>,
    contracts: Contracts,
    deadline: Duration,
    per_host: Budget<String>,
    in_all: Budget<()>,
    cache: ExpiringCache<Measurement>,
}

impl X402Checker {
    pub fn new(guard: Arc<Guard>, settings: &SelfCheckSettings, contracts: &Contracts) -> Self {
        Self {
            guard,
            contracts: contracts.clone(),
            deadline: settings.x402_deadline.0,
            per_host: Budget::new(settings.x402_per_host_per_hour, HOUR),
            in_all: Budget::new(settings.x402_per_hour, HOUR),
            cache: ExpiringCache::new(),
        }
    }

    pub async fn check(&self, input: &X402CheckInput) -> Result<Measurement, SelfCheckError> {
        let request = CheckRequest::parse(CheckInput {
            url: self.url(&input.url)?.into(),
            method: input.method.clone(),
            body: input.body.clone(),
            ..CheckInput::default()
        })
        .map_err(SelfCheckError::BadInput)?;
        if let Some(known) = self.cache.get(&cache_key(&request, &request.method)) {
            return Ok(Measurement {
                cached: true,
                ..known
            });
        }
        self.spend(site_of(&request.url).to_owned())?;
        let measurement = self.measure(&request).await?;
        // If the first POST got terms, the result is the same for `method: POST` and for no method,
        // so cache it under both.
        let same_questions = match measurement.passed_on_first_post() {
            true => vec![None, Some(Method::POST)],
            false => vec![request.method.clone()],
        };
        for method in same_questions {
            self.cache.put(
                cache_key(&request, &method),
                measurement.clone(),
                CACHE_TIME,
            );
        }
        Ok(measurement)
    }

    fn url(&self, text: &str) -> Result<Url, SelfCheckError> {
        let url = parse_url("url", &with_scheme(text.trim()))?;
        probe::vet_https(&url).map_err(refused("url"))?;
        self.guard.vet(&url).map_err(refused("url"))?;
        Ok(url)
    }

    fn spend(&self, site: String) -> Result<(), SelfCheckError> {
        let host_spent =
            |wait| SelfCheckError::Limited("this host has had its checks for the hour", wait);
        self.per_host.take(site.clone()).map_err(host_spent)?;
        self.in_all.take(()).map_err(|wait| {
            self.per_host.give_back(&site);
            SelfCheckError::hour_spent(wait)
        })
    }

    async fn measure(&self, request: &CheckRequest) -> Result<Measurement, SelfCheckError> {
        let url = &request.url;
        let session = Session::limited(&self.guard, self.deadline, probe::MAX_REQUESTS);
        let probe = ChosenProbe::send(&session, request).await;
        let lint = probe.lint(url, &self.contracts);
        let ChosenProbe {
            chosen, retried, ..
        } = probe;
        if let Err(FetchError::Refused(why)) = chosen.outcome {
            return Err(refused("url")(why));
        }
        let terms = buyer::terms_of(&chosen);
        let buyer_check = BuyerCheck::of(chosen.status(), &terms);
        let (ladder, offers_signal) = match &terms {
            Ok((_, terms)) => {
                let terms = ladder::with_standard_names(terms);
                let final_url = chosen.response().map_or(url, |seen| &seen.url);
                let (offers, signal) = verify_offers(&session, url, final_url, &terms).await;
                (Ladder::climb(Ok((&terms, &offers)), retried), signal)
            }
            Err(none) => (Ladder::climb(Err(none), retried), None),
        };
        let offer = Offer::read(chosen.entries(), &self.contracts);
        let payees = offer.options.iter().map(PaymentOption::indexed_payee);
        Ok(Measurement {
            ok: true,
            cached: false,
            url: url.to_string(),
            method: probe::first_method(request).to_string(),
            measured_at: timestamp(Utc::now()),
            cached_until: timestamp(Utc::now() + CACHE_TIME),
            lint,
            offers_signal,
            summary: summary(&buyer_check, &ladder),
            buyer_check,
            ladder,
            requests_made: session.requests_used(),
            limits: LIMITS.to_vec(),
            indexed_payees: payees.filter_map(Result::ok).collect(),
        })
    }
}

/// The key is a hash, so that the cache does not keep a caller's request body.
fn cache_key(request: &CheckRequest, method: &Option<Method>) -> String {
    sha256_hex(format!("{method:?} {} {:?}", request.url, request.body))
}

/// Verifies the signed offers, and returns them with the warning that a report would raise.
async fn verify_offers(
    session: &Session<'_>,
    checked_url: &Url,
    final_url: &Url,
    challenge: &Challenge,
) -> (SignedOffers, Option<Signal>) {
    let did_request = |document| probe::did_request(document, checked_url);
    let published = Published::gather_by(session, checked_url, Some(challenge), &did_request).await;
    let offers = offers::judge(&offers::OfferContext {
        challenge,
        checked_url,
        final_url,
        published: &published,
        agent_accounts: Some(&[]),
        now: Utc::now(),
    });
    let mut warning = offers_signal(&offers).filter(|signal| signal.severity >= Severity::Amber);
    // A full report has higher limits, so it may be able to read a key that we could not.
    let is_disproven = |offer: &OfferResult| {
        let is_bad = matches!(
            offer.verdict,
            OfferVerdict::InvalidSignature | OfferVerdict::Rejected
        );
        is_bad && !offer.key_unread
    };
    if let Some(warning) = &mut warning
        && published.met_a_limit()
        && !offers.results.iter().any(is_disproven)
    {
        warning.severity = Severity::Amber;
        warning.text += " A self-check reads less than a full report, which may find the key.";
    }
    (offers, warning)
}

fn summary(buyer_check: &BuyerCheck, ladder: &Ladder) -> String {
    let schema = match buyer_check.status {
        CheckStatus::Pass => "The terms pass the buyer schema.",
        CheckStatus::Fail => "The endpoint fails the buyer check.",
        _ => return "Nothing was measured: no whole answer could be read.".into(),
    };
    let stop = ladder
        .levels
        .iter()
        .find(|level| level.status != CheckStatus::Pass);
    let unknown_above = stop.is_some_and(|level| level.status == CheckStatus::NotMeasured);
    let reach = match ladder.highest_level {
        -1 => "It reaches no level of the receipt ladder".to_owned(),
        level => format!("It reaches level {level} of the receipt ladder"),
    };
    match unknown_above {
        true => format!("{schema} {reach}; the next was not measured."),
        false => format!("{schema} {reach}."),
    }
}
