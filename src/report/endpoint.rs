//! The unpaid requests to the checked URL, and which answer the report describes.

use std::collections::HashSet;

use hyper::Method;
use tokio::time::Instant;

use super::CheckRequest;
use crate::net::{FetchError, Refusal, Request, Response, Session};
use crate::x402::tool_result::is_json_rpc;
use crate::x402::{self, Challenge, Entry, TermsReading};

/// One request, and what came of it.
pub struct Probe {
    pub method: Method,
    pub outcome: Result<Response, FetchError>,
    pub reading: TermsReading,
    pub millis: u64,
}

impl Probe {
    pub async fn send(session: &Session<'_>, request: Request) -> Self {
        Self::timed(request.method.clone(), session.fetch(&request)).await
    }

    pub async fn timed(
        method: Method,
        fetching: impl Future<Output = Result<Response, FetchError>>,
    ) -> Self {
        let started = Instant::now();
        let outcome = fetching.await;
        Self {
            method,
            reading: outcome.as_ref().map(TermsReading::of).unwrap_or_default(),
            outcome,
            millis: started.elapsed().as_millis() as u64,
        }
    }

    /// Asks once more, only to see whether the payTo changes.
    pub async fn repeat(&self, session: &Session<'_>, request: &CheckRequest) -> Option<Self> {
        if !self.has_terms() {
            return None;
        }
        let body = request.body.as_deref();
        let again = x402::unpaid_request(&request.url, self.method.clone(), body);
        Some(Self::send(session, again).await)
    }

    pub fn entries(&self) -> &[Entry] {
        self.reading.entries()
    }

    pub fn has_terms(&self) -> bool {
        !self.entries().is_empty()
    }

    pub fn response(&self) -> Option<&Response> {
        self.outcome.as_ref().ok()
    }

    pub fn status(&self) -> Option<u16> {
        self.response().map(|response| response.status.as_u16())
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.response()?.header(name)
    }

    pub fn challenge(&self) -> Option<&Challenge> {
        self.reading.challenge.as_ref()
    }

    /// Whether the seller says that the request lacks something.
    pub fn wants_input(&self) -> bool {
        let body = self
            .response()
            .and_then(|answer| answer.body.as_deref().ok());
        // An MCP server answers 406 to anything but a call.
        let wants_a_call = self.status() == Some(406) && body.is_some_and(is_json_rpc);
        matches!(self.status(), Some(400 | 415 | 422)) || wants_a_call
    }

    /// Whether the status blames the request or its method, and not the server.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status(), Some(400..=499 | 501))
    }

    /// A 402, even without terms, or an MCP result with them.
    pub fn asks_for_payment(&self) -> bool {
        self.status() == Some(402) || self.challenge().is_some()
    }

    pub fn is_declared(&self) -> bool {
        self.challenge()
            .is_some_and(|challenge| challenge.declares(self.method.as_str()))
    }

    /// A sort key by which the more informative response is greater. Each field outweighs those
    /// after it.
    pub fn worth(&self, has_body: bool) -> impl Ord {
        (
            self.has_terms(),
            self.asks_for_payment(),
            has_body && self.method == Method::POST && self.status().is_some(),
            self.is_declared(),
            self.wants_input(),
            self.status().is_some_and(|status| status != 405),
        )
    }
}

/// The answers of the checked URL.
pub struct Answers {
    /// The one that lint, terms, offers and fingerprints all describe.
    pub chosen: Probe,
    /// The other method's, when both were tried.
    pub other: Option<Probe>,
}

impl Answers {
    pub async fn read(session: &Session<'_>, request: &CheckRequest) -> Result<Self, Refusal> {
        let ask = |method| {
            Probe::send(
                session,
                x402::unpaid_request(&request.url, method, request.body.as_deref()),
            )
        };
        let (chosen, other) = match &request.method {
            Some(method) => (ask(method.clone()).await, None),
            None => {
                let (get, post) = tokio::join!(ask(Method::GET), ask(Method::POST));
                let has_body = request.body.is_some();
                let post_wins = post.worth(has_body) > get.worth(has_body);
                if post_wins {
                    (post, Some(get))
                } else {
                    (get, Some(post))
                }
            }
        };
        match chosen.outcome {
            Err(FetchError::Refused(refusal)) => Err(refusal),
            _ => Ok(Self { chosen, other }),
        }
    }

    /// A 402 is an answer even without terms, and so is a request for input.
    pub fn is_reachable(&self) -> bool {
        self.chosen.asks_for_payment() || self.chosen.wants_input()
    }

    pub fn all(&self) -> impl Iterator<Item = &Probe> {
        std::iter::once(&self.chosen).chain(&self.other)
    }

    pub fn by_method(&self, method: &Method) -> Option<&Probe> {
        self.all().find(|probe| probe.method == method)
    }

    /// Repeats the other method's request, if that got a payTo which the chosen one did not.
    pub async fn repeat_other(
        &self,
        session: &Session<'_>,
        request: &CheckRequest,
    ) -> Option<Probe> {
        let other = self.other.as_ref()?;
        let chosen = self.chosen.entries();
        let chosen: HashSet<String> = chosen.iter().map(Entry::pay_to_key).collect();
        let mut entries = other.entries().iter();
        match entries.all(|entry| chosen.contains(&entry.pay_to_key())) {
            true => None,
            false => other.repeat(session, request).await,
        }
    }
}

/// The payTos that the repeated request replaced with others.
#[derive(Default)]
pub struct Rotation(HashSet<String>);

impl Rotation {
    pub fn between(first: &[Entry], repeat: Option<&Probe>) -> Self {
        let again = repeat.map_or(&[][..], |probe| probe.entries());
        Self::from_to(first, again)
    }

    pub fn from_to(first: &[Entry], again: &[Entry]) -> Self {
        let networks: HashSet<&str> = again.iter().map(Entry::network).collect();
        let pay_tos: HashSet<String> = again.iter().map(Entry::pay_to_key).collect();
        let offered_again = first
            .iter()
            .filter(|entry| networks.contains(entry.network()));
        Self(
            offered_again
                .map(Entry::pay_to_key)
                .filter(|pay_to| !pay_tos.contains(pay_to))
                .collect(),
        )
    }

    pub fn is_seen(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn replaces(&self, entry: &Entry) -> bool {
        self.has_replaced(&entry.pay_to_key())
    }

    pub fn has_replaced(&self, pay_to: &str) -> bool {
        self.0.contains(pay_to)
    }
}
