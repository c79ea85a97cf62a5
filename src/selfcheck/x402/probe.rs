//! The requests of one x402 self-check. Their limits stop a caller from using this server to scan
//! other hosts.

use hyper::Method;
use serde::Serialize;
use url::Url;
use utoipa::ToSchema;

use crate::config::Contracts;
use crate::net::{FetchError, Refusal, Request, Response, Session, host_of, site_of};
use crate::report::{self, AnswerLint, CheckRequest};
use crate::x402::offer::Offer;
use crate::x402::unpaid_request;

pub const MAX_REQUESTS: usize = 6;
const MAX_REDIRECTS: usize = 2;
const MAX_BODY_BYTES: usize = 64 * 1024;
const MAX_DID_BYTES: usize = 8 * 1024;

pub struct ChosenProbe {
    /// The response that is measured, after any redirects.
    pub chosen: report::Probe,
    /// The other method's response, if both were tried.
    other: Option<report::Probe>,
    /// Set if the chosen response is the second one.
    pub retried: Option<MethodRetried>,
}

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MethodRetried {
    pub from: String,
    pub to: String,
    pub first_status: u16,
}

impl ChosenProbe {
    /// Requests the endpoint. If both methods are tried, it chooses the response that a report
    /// would describe.
    pub async fn send(session: &Session<'_>, request: &CheckRequest) -> Self {
        let first = ask(session, request, first_method(request)).await;
        let Some(method) = method_to_retry(&first, request) else {
            return Self {
                chosen: first,
                other: None,
                retried: None,
            };
        };
        let second = ask(session, request, method).await;
        let has_body = request.body.is_some();
        if first.worth(has_body) > second.worth(has_body) {
            return Self {
                chosen: first,
                other: Some(second),
                retried: None,
            };
        }
        Self {
            retried: first.status().map(|first_status| MethodRetried {
                from: first.method.to_string(),
                to: second.method.to_string(),
                first_status,
            }),
            chosen: second,
            other: Some(first),
        }
    }

    /// Lints the response, and removes the quoted seller text, since a self-check never repeats
    /// what the endpoint sent.
    pub fn lint(&self, url: &Url, contracts: &Contracts) -> AnswerLint {
        let offer = Offer::read(self.chosen.entries(), contracts);
        let mut lint = AnswerLint::of(url, &self.chosen, self.other.as_ref(), &offer);
        for finding in &mut lint.findings {
            finding.seller_text = None;
        }
        lint
    }
}

async fn ask(session: &Session<'_>, request: &CheckRequest, method: Method) -> report::Probe {
    let body = request.body.as_deref();
    let following = follow(session, &request.url, method.clone(), body);
    report::Probe::timed(method, following).await
}

pub fn first_method(request: &CheckRequest) -> Method {
    request.method.clone().unwrap_or(Method::POST)
}

/// The method to try next, if any. If the caller named a method, the other is tried only when the
/// endpoint refuses that one.
fn method_to_retry(first: &report::Probe, request: &CheckRequest) -> Option<Method> {
    let status = first.status()?;
    if first.has_terms() || status == 429 {
        return None;
    }
    match request.method {
        None => Some(Method::GET),
        Some(Method::POST) => {
            let is_refused =
                first.is_refusal() && !first.asks_for_payment() && !first.wants_input();
            is_refused.then_some(Method::GET)
        }
        Some(_) if matches!(status, 404 | 405) => post_if_allowed(first),
        Some(_) => None,
    }
}

fn post_if_allowed(refusal: &report::Probe) -> Option<Method> {
    let allowed = refusal.header("allow")?;
    let allows_post = allowed
        .split(',')
        .any(|method| method.trim().eq_ignore_ascii_case("POST"));
    allows_post.then_some(Method::POST)
}

async fn follow(
    session: &Session<'_>,
    pasted: &Url,
    mut method: Method,
    body: Option<&str>,
) -> Result<Response, FetchError> {
    let mut url = pasted.clone();
    for redirects in 0..=MAX_REDIRECTS {
        let request = Request {
            max_bytes: MAX_BODY_BYTES,
            ..unpaid_request(&url, method.clone(), body)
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

/// The request for a DID document. The seller chooses the DID and could point it anywhere, so from
/// any other host only `/.well-known/did.json` is fetched.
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
