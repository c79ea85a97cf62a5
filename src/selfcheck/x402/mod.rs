//! One unpaid measurement of a seller's endpoint. No byte of its answer is passed on.

mod buyer;
mod ladder;
mod probe;

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use hyper::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::cache::Cache;
use super::{CheckError, HOUR, parse_url, refused};

use crate::config::Contracts;
use crate::config::selfcheck::SelfCheck;
use crate::net::{FetchError, Guard, Session, site_of};
use crate::report::{AnswerLint, LintVerdict};
use crate::util::limits::Budget;
use crate::util::text::{given, with_scheme};
use crate::x402::Challenge;
use crate::x402::offers::{self, Published, SignedOffers};
use buyer::BuyerCheck;
use ladder::Ladder;
use probe::Probe;

use crate::util::time::timestamp;

const CACHE_TIME: Duration = Duration::from_secs(120);

const LIMITS: &[&str] = &[
    "This is one anonymous look, from one place, at the time given.",
    "Nothing was paid: settlement, delivery and levels 3 to 5 are not measured.",
    "The buyer schema is that of @x402/core 2.29. It does not judge prices or addresses.",
    "The lint judges this one answer; a full report also reads the host's files and the other method.",
    "A signer is not looked up in the ERC-8004 registry; a full report does that.",
];

#[derive(Clone, Deserialize, JsonSchema)]
pub struct X402CheckInput {
    /// The endpoint: https, on a public host and port 443
    #[schemars(example = &"https://shop.example/api", length(max = 2048))]
    pub url: String,
    /// POST (the default) or GET
    pub method: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = X402CheckStatus)]
pub enum Status {
    Pass,
    Fail,
    NotMeasured,
    /// A ladder level that was never reached.
    NotEvaluated,
}

impl Status {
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
    pub summary: String,
    pub buyer_check: BuyerCheck,
    pub ladder: Ladder,
    pub requests_made: usize,
    pub limits: Vec<&'static str>,
}

/// The lint and the buyer check, taken together.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    NotMeasured,
    Unpayable,
    RefusedBySchema,
    SellsNothing,
    Doubtful,
    Payable,
}

impl Measurement {
    pub fn standing(&self) -> Standing {
        let is_sign_in_only = self.lint.levels.iter().any(|(_, id)| *id == "X211");
        match (self.buyer_check.status, self.lint.verdict) {
            (Status::NotMeasured, _) => Standing::NotMeasured,
            (_, LintVerdict::Fail) => Standing::Unpayable,
            _ if is_sign_in_only => Standing::SellsNothing,
            // Without terms there is nothing for the schema to refuse.
            (Status::Fail, _) if self.buyer_check.source.is_some() => Standing::RefusedBySchema,
            (Status::Pass, LintVerdict::Ok) => Standing::Payable,
            _ => Standing::Doubtful,
        }
    }
}

impl Standing {
    pub fn headline(self) -> &'static str {
        match self {
            Self::NotMeasured => "Not measured",
            Self::Unpayable => "Buyers cannot pay this safely",
            Self::RefusedBySchema => "Strict buyers will refuse these terms",
            Self::SellsNothing => "This route asks for a sign-in, and sells nothing",
            Self::Doubtful => "Some buyers may be unable to pay this",
            Self::Payable => "Nothing was found that stops a payment",
        }
    }
}

pub struct Checker {
    guard: Arc<Guard>,
    contracts: Contracts,
    deadline: Duration,
    per_host: Budget<String>,
    in_all: Budget<()>,
    cache: Cache<Measurement>,
}

impl Checker {
    pub fn new(guard: Arc<Guard>, settings: &SelfCheck, contracts: &Contracts) -> Self {
        Self {
            guard,
            contracts: contracts.clone(),
            deadline: settings.x402_deadline.0,
            per_host: Budget::new(settings.x402_per_host_per_hour, HOUR),
            in_all: Budget::new(settings.x402_per_hour, HOUR),
            cache: Cache::new(),
        }
    }

    pub async fn check(&self, input: &X402CheckInput) -> Result<Measurement, CheckError> {
        let (url, method) = (self.url(&input.url)?, method(given(&input.method))?);
        let key = format!("{method} {url}");
        if let Some(known) = self.cache.get(&key) {
            return Ok(Measurement {
                cached: true,
                ..known
            });
        }
        self.spend(site_of(&url).to_owned())?;
        let measurement = self.measure(&url, &method).await?;
        self.cache.put(key, measurement.clone(), CACHE_TIME);
        Ok(measurement)
    }

    fn url(&self, text: &str) -> Result<Url, CheckError> {
        let url = parse_url("url", &with_scheme(text.trim()))?;
        probe::vet_https(&url).map_err(refused("url"))?;
        self.guard.vet(&url).map_err(refused("url"))?;
        Ok(url)
    }

    fn spend(&self, site: String) -> Result<(), CheckError> {
        let host_spent =
            |wait| CheckError::Limited("this host has had its checks for the hour", wait);
        self.per_host.take(site.clone()).map_err(host_spent)?;
        self.in_all.take(()).map_err(|wait| {
            self.per_host.give_back(&site);
            CheckError::hour_spent(wait)
        })
    }

    async fn measure(&self, url: &Url, method: &Method) -> Result<Measurement, CheckError> {
        let session = Session::limited(&self.guard, self.deadline, probe::MAX_REQUESTS);
        let probe = Probe::send(&session, url, method).await;
        let (lint, answer, retried) = (
            probe.lint(url, &self.contracts),
            probe.last.outcome,
            probe.retried,
        );
        if let Err(FetchError::Refused(why)) = answer {
            return Err(refused("url")(why));
        }
        let response = answer.as_ref().ok();
        let terms = buyer::terms_of(&answer);
        let buyer_check = BuyerCheck::of(response.map(|seen| seen.status.as_u16()), &terms);
        let ladder = match &terms {
            Ok((_, terms)) => {
                let terms = ladder::with_standard_names(terms);
                let final_url = response.map_or(url, |seen| &seen.url);
                let offers = verify_offers(&session, url, final_url, &terms).await;
                Ladder::climb(Ok((&terms, &offers)), retried)
            }
            Err(none) => Ladder::climb(Err(none), retried),
        };
        Ok(Measurement {
            ok: true,
            cached: false,
            url: url.to_string(),
            method: method.to_string(),
            measured_at: timestamp(Utc::now()),
            cached_until: timestamp(Utc::now() + CACHE_TIME),
            lint,
            summary: summary(&buyer_check, &ladder),
            buyer_check,
            ladder,
            requests_made: session.requests_used(),
            limits: LIMITS.to_vec(),
        })
    }
}

fn method(text: Option<&str>) -> Result<Method, CheckError> {
    match text.map(str::to_ascii_uppercase).as_deref() {
        None | Some("POST") => Ok(Method::POST),
        Some("GET") => Ok(Method::GET),
        Some(_) => Err(CheckError::field("method", "expected GET or POST")),
    }
}

async fn verify_offers(
    session: &Session<'_>,
    checked_url: &Url,
    final_url: &Url,
    challenge: &Challenge,
) -> SignedOffers {
    let did_request = |document| probe::did_request(document, checked_url);
    let published = Published::gather_by(session, checked_url, Some(challenge), &did_request).await;
    offers::judge(&offers::Context {
        challenge,
        checked_url,
        final_url,
        published: &published,
        agent_accounts: Some(&[]),
        now: Utc::now(),
    })
}

fn summary(buyer_check: &BuyerCheck, ladder: &Ladder) -> String {
    let schema = match buyer_check.status {
        Status::Pass => "The terms pass the buyer schema.",
        Status::Fail => "The endpoint fails the buyer check.",
        _ => return "Nothing was measured: no whole answer could be read.".into(),
    };
    let stop = ladder
        .levels
        .iter()
        .find(|level| level.status != Status::Pass);
    let unknown_above = stop.is_some_and(|level| level.status == Status::NotMeasured);
    let reach = match ladder.highest_level {
        -1 => "It reaches no level of the receipt ladder".to_owned(),
        level => format!("It reaches level {level} of the receipt ladder"),
    };
    match unknown_above {
        true => format!("{schema} {reach}; the next was not measured."),
        false => format!("{schema} {reach}."),
    }
}
