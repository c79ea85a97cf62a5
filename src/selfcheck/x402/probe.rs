//! The requests of one measurement. Their limits keep a stranger from using us as a probe.

use std::time::Instant;

use hyper::Method;
use serde::Serialize;
use url::Url;
use utoipa::ToSchema;

use crate::config::Contracts;
use crate::net::{FetchError, Refusal, Request, Response, Session, host_of, site_of};
use crate::report::{self, AnswerLint};
use crate::x402::offer::Offer;
use crate::x402::{Reading, unpaid_request};

pub const MAX_REQUESTS: usize = 6;
const MAX_REDIRECTS: usize = 2;
const MAX_BODY_BYTES: usize = 64 * 1024;
const MAX_DID_BYTES: usize = 8 * 1024;

pub struct Probe {
    /// The last answer, after any redirects and any change of method.
    pub last: report::Probe,
    pub retried: Option<MethodRetried>,
}

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MethodRetried {
    pub from: String,
    pub to: String,
    pub first_status: u16,
}

impl Probe {
    pub async fn send(session: &Session<'_>, url: &Url, method: &Method) -> Self {
        let last = ask(session, url, method.clone()).await;
        if let Ok(first) = &last.outcome
            && let Some(other) = method_to_retry(first, method)
        {
            let retried = MethodRetried {
                from: method.to_string(),
                to: other.to_string(),
                first_status: first.status.as_u16(),
            };
            return Self {
                last: ask(session, url, other).await,
                retried: Some(retried),
            };
        }
        Self {
            last,
            retried: None,
        }
    }

    /// Without the values that were found, since no byte of the answer is passed on.
    pub fn lint(&self, url: &Url, contracts: &Contracts) -> AnswerLint {
        let offer = Offer::read(self.last.reading.entries(), contracts);
        let mut lint = AnswerLint::of(url, &self.last, &offer);
        for finding in &mut lint.findings {
            finding.seller_text = None;
        }
        lint
    }
}

async fn ask(session: &Session<'_>, url: &Url, method: Method) -> report::Probe {
    let started = Instant::now();
    let outcome = follow(session, url, method.clone()).await;
    report::Probe {
        method,
        reading: outcome.as_ref().map(Reading::of).unwrap_or_default(),
        outcome,
        millis: started.elapsed().as_millis() as u64,
    }
}

fn method_to_retry(first: &Response, tried: &Method) -> Option<Method> {
    if !matches!(first.status.as_u16(), 404 | 405) {
        return None;
    }
    if tried == Method::POST {
        return Some(Method::GET);
    }
    let allowed = first.header("allow")?;
    let allows_post = allowed
        .split(',')
        .any(|method| method.trim().eq_ignore_ascii_case("POST"));
    allows_post.then_some(Method::POST)
}

async fn follow(
    session: &Session<'_>,
    pasted: &Url,
    mut method: Method,
) -> Result<Response, FetchError> {
    let mut url = pasted.clone();
    for redirects in 0..=MAX_REDIRECTS {
        let request = Request {
            max_bytes: MAX_BODY_BYTES,
            ..unpaid_request(&url, method.clone(), None)
        };
        let response = match session.fetch_once(&request).await {
            Err(FetchError::Refused(why)) if redirects > 0 => Err(FetchError::RedirectRefused(why)),
            other => other,
        }?;
        let Some(next) = response.redirect()? else {
            return Ok(Response {
                redirects,
                ..response
            });
        };
        vet_redirect(&next, pasted).map_err(FetchError::RedirectRefused)?;
        if !matches!(response.status.as_u16(), 307 | 308) {
            method = Method::GET;
        }
        url = next;
    }
    Err(FetchError::TooManyRedirects)
}

/// Stricter than the guard, which also takes plain http and the operator's own ports.
pub fn vet_https(url: &Url) -> Result<(), Refusal> {
    match url.scheme() == "https" && url.port().is_none() {
        true => Ok(()),
        false => Err(Refusal::Rule("only https on port 443 is checked")),
    }
}

fn vet_redirect(next: &Url, pasted: &Url) -> Result<(), Refusal> {
    vet_https(next)?;
    match site_of(next) == site_of(pasted) {
        true => Ok(()),
        false => Err(Refusal::Rule("it leaves the host and its www sibling")),
    }
}

/// The measured party chooses the DID, so another host is asked for one fixed file only.
pub fn did_request(document: Url, pasted: &Url) -> Result<Request, Refusal> {
    vet_https(&document)?;
    if host_of(&document) != host_of(pasted) && document.path() != "/.well-known/did.json" {
        return Err(Refusal::Rule(
            "another host is asked only for /.well-known/did.json",
        ));
    }
    Ok(Request {
        max_redirects: 0,
        ..Request::secure_file(document, MAX_DID_BYTES)
    })
}
