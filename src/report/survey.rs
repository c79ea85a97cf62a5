//! Reads of an endpoint that make no report. Only its terms are remembered, for decisions and
//! later reports to compare with.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use hyper::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::endpoint::{Probe, Rotation};
use super::evidence::CheckEvidence;
use super::identity::IdentityPart;
use super::payers::{DemandPart, PayToPart};
use super::{CheckRequest, Checker, Level, LintVerdict, Report, Sighting, stored};
use crate::net::{FetchError, Refusal, Session, host_of};
use crate::payers::demand::Verdict;
use crate::payers::{Completeness, Payers};
use crate::x402::offers::{self, Published};
use crate::x402::{self, Challenge, Entry};

const GLANCE_TIME: Duration = Duration::from_secs(24);
const GLANCE_REQUESTS: usize = 8;
/// This finding is ignored, since a slow response is often temporary and may be our own fault.
const SLOW_ANSWER: &str = "X008";

pub struct Survey {
    /// The HTTP status, or why there was none.
    pub answer: Result<u16, FetchError>,
    pub method: Method,
    pub challenge: Option<Challenge>,
    pub wants_input: bool,
    /// The networks on which a second request got another payTo.
    pub rotating: Vec<String>,
    pub offers: stored::Offers,
    pub identity: Arc<stored::Identity>,
    /// `None` if it was not judged.
    pub lint: Option<LintVerdict>,
    /// `None` unless the index had all that a verdict needs.
    pub verdict: Option<Verdict>,
}

impl Survey {
    fn of(probe: &Probe, repeat: Option<&Probe>) -> Self {
        let entries = probe.entries();
        let rotation = Rotation::between(entries, repeat);
        let rotating = entries.iter().filter(|entry| rotation.replaces(entry));
        let answer = probe.outcome.as_ref().map_err(|error| *error);
        Self {
            answer: match answer {
                // The terms may be in the part that never came.
                Ok(response) if response.status == 402 && probe.challenge().is_none() => {
                    response.body.as_ref().map(|_| 402).map_err(|error| *error)
                }
                answer => answer.map(|response| response.status.as_u16()),
            },
            method: probe.method.clone(),
            challenge: probe.challenge().cloned(),
            wants_input: probe.wants_input(),
            rotating: rotating.map(|entry| entry.network().to_owned()).collect(),
            offers: stored::Offers::default(),
            identity: Arc::default(),
            lint: None,
            verdict: None,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        let challenge = self.challenge.as_ref();
        challenge.map_or(&[], |challenge| &challenge.entries)
    }
}

impl Checker {
    pub fn vet_url(&self, url: &Url) -> Result<(), Refusal> {
        self.guard.vet(url)
    }

    /// All that a check reads.
    pub async fn survey(&self, url: &Url, index: Option<&Payers>) -> Result<Survey, FetchError> {
        let session = Session::new(&self.guard, self.settings.deadline.0);
        let gathering = CheckEvidence::gather(
            &session,
            &self.registries,
            &self.contracts,
            index,
            plain_request(url),
        );
        let (evidence, payers) = gathering.await?;
        self.remember(evidence.sightings()).await;
        let settings = self.settings.clone();
        let judge = move || {
            let parts = Report::judge(&evidence, payers, &settings, String::new()).parts;
            let mut findings = parts.endpoint.findings.iter();
            let has_lasting_fault =
                findings.any(|found| found.severity != Level::Info && found.id != SLOW_ANSWER);
            Survey {
                offers: as_stored(&parts.signed_offers),
                identity: Arc::new(as_stored(&parts.erc8004)),
                lint: Some(match has_lasting_fault {
                    true => parts.endpoint.verdict,
                    false => LintVerdict::Ok,
                }),
                verdict: match parts.other_pay_tos.iter().any(PayToPart::is_self_dealt) {
                    true => Some(Verdict::SelfDealt),
                    false => whole_verdict(&parts.demand),
                },
                ..Survey::of(&evidence.answers.chosen, evidence.repeat.as_ref())
            }
        };
        let judged = tokio::task::spawn_blocking(judge).await;
        judged.map_err(|_| FetchError::Broken)
    }

    /// The 402 alone, in as few requests as will do. `methods` are tried until one gets it.
    pub async fn glance(&self, url: &Url, methods: &[Method], known_pay_tos: &[String]) -> Survey {
        let session = Session::limited(&self.guard, GLANCE_TIME, GLANCE_REQUESTS);
        let ask = |method| Probe::send(&session, x402::unpaid_request(url, method, None));
        let first_method = methods.first().unwrap_or(&Method::GET);
        let mut probe = ask(first_method.clone()).await;
        for method in methods.iter().skip(1).cloned() {
            if probe.asks_for_payment() || matches!(probe.status(), None | Some(429)) {
                break;
            }
            let other = ask(method).await;
            let tells_more = other.wants_input() || probe.status() == Some(405);
            if other.asks_for_payment() || (tells_more && !probe.wants_input()) {
                probe = other;
            }
        }
        let entries = probe.entries();
        let is_new = |entry: &Entry| !known_pay_tos.contains(&entry.pay_to_key());
        let repeat = match entries.iter().any(is_new) {
            true => Some(ask(probe.method.clone()).await),
            false => None,
        };
        let mut survey = Survey::of(&probe, repeat.as_ref());
        if let (Some(challenge), Some(response)) = (probe.challenge(), probe.response()) {
            let again = repeat.as_ref().map_or(&[][..], Probe::entries);
            let seen = Sighting::new(url, entries, again, Utc::now());
            let tried = [&probe.method, first_method];
            let seen = seen.map(|seen| seen.of_request(&tried, url, "", &response.url));
            self.remember(Vec::from_iter(seen)).await;
            survey.offers = as_stored(&offers::judge(&offers::OfferContext {
                challenge,
                checked_url: url,
                final_url: &response.url,
                published: &Published::gather(&session, url, Some(challenge)).await,
                agent_accounts: Some(&[]),
                now: Utc::now(),
            }));
        }
        survey
    }

    async fn remember(&self, sightings: Vec<Sighting>) {
        if sightings.is_empty() {
            return;
        }
        let store = self.store.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || store.note(&sightings)).await {
            tracing::warn!("what a probe saw was not stored for decisions: {error:#}");
        }
    }

    /// The ERC-8004 agent that the URL's host says it is.
    pub async fn identify(&self, url: &Url) -> stored::Identity {
        let session = Session::limited(&self.guard, GLANCE_TIME, GLANCE_REQUESTS);
        let read = self.registries.read(&session, &plain_request(url)).await;
        as_stored(&IdentityPart::of(&read, host_of(url), &[]))
    }
}

fn plain_request(url: &Url) -> CheckRequest {
    CheckRequest {
        publish: false,
        url: url.clone(),
        method: None,
        pay_to: None,
        agent: None,
        body: None,
    }
}

/// Converts a live part to its stored form, so that the directory has one rule for both.
fn as_stored<T: DeserializeOwned + Default>(part: &impl Serialize) -> T {
    let part = serde_json::to_value(part).unwrap_or_default();
    T::deserialize(&part).unwrap_or_default()
}

fn whole_verdict(part: &DemandPart) -> Option<Verdict> {
    match part {
        DemandPart::Demand(demand) if demand.status == Completeness::Ok => {
            Some(demand.verdict).filter(|verdict| *verdict != Verdict::Incomplete)
        }
        _ => None,
    }
}
