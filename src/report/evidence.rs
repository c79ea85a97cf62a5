//! Everything that one check reads, side by side under one deadline.

use chrono::{DateTime, Utc};
use hyper::Method;
use tokio::time::Instant;

use super::CheckRequest;
use super::discovery::Discovery;
use super::endpoint::{Answers, Probe, Rotation};
use super::history::{History, Sighting};
use super::identity::{Identities, Registries};
use super::payers::{self, IndexParts};
use crate::config::Contracts;
use crate::net::{Refusal, Request, Session, site_file};
use crate::payers::Payers;
use crate::util::json;
use crate::x402::offer::Offer;
use crate::x402::offers::Published;
use crate::x402::{Challenge, Entry};

const PREFLIGHT: &[(&str, &str)] = &[
    ("origin", "https://buyer.example"),
    ("access-control-request-method", "POST"),
    (
        "access-control-request-headers",
        "content-type,payment-signature,x-payment",
    ),
];

pub struct CheckEvidence {
    pub request: CheckRequest,
    pub checked_at: DateTime<Utc>,
    pub answers: Answers,
    /// What the chosen answer offers.
    pub offer: Offer,
    pub repeat: Option<Probe>,
    /// Made only if the other method got payTos of its own.
    other_repeat: Option<Probe>,
    pub pay_to_rotates: bool,
    pub site: SiteFiles,
    pub published: Published,
    pub identities: Identities,
    pub requests_used: usize,
    pub overspent: bool,
    pub elapsed_ms: u64,
    /// `None` if there are no terms, or the store could not be read.
    pub history: Option<History>,
}

/// What the host serves around the endpoint.
pub struct SiteFiles {
    pub preflight: Probe,
    pub discovery: Discovery,
    pub llms_txt: Probe,
    pub openapi: Probe,
    /// Null unless `/openapi.json` was read and is JSON.
    pub openapi_json: serde_json::Value,
}

impl CheckEvidence {
    /// Fails only if the guard refuses the checked URL itself.
    pub async fn gather(
        session: &Session<'_>,
        registries: &Registries,
        contracts: &Contracts,
        index: Option<&Payers>,
        request: CheckRequest,
    ) -> Result<(Self, IndexParts), Refusal> {
        let (checked_at, started) = (Utc::now(), Instant::now());
        let terms = async {
            let answers = Answers::read(session, &request).await?;
            let entries = answers.chosen.entries();
            let offer = Offer::read(entries, contracts);
            let none_yet = Rotation::default();
            let (repeat, other_repeat, published, mut payers) = tokio::join!(
                answers.chosen.repeat(session, &request),
                answers.repeat_other(session, &request),
                Published::gather(session, &request.url, answers.chosen.challenge()),
                payers::read(index, &offer, &none_yet, session.deadline()),
            );
            let rotation = Rotation::between(entries, repeat.as_ref());
            if rotation.is_seen() {
                // A payTo made for one request has no history: read again without it.
                payers = payers::read(index, &offer, &rotation, session.deadline()).await;
            }
            Ok((
                answers,
                offer,
                [repeat, other_repeat],
                rotation.is_seen(),
                published,
                payers,
            ))
        };
        let host = async {
            Ok(tokio::join!(
                SiteFiles::read(session, &request),
                registries.read(session, &request)
            ))
        };
        let ((answers, offer, repeats, pay_to_rotates, published, payers), (site, identities)) =
            tokio::try_join!(terms, host)?;
        let [repeat, other_repeat] = repeats;
        let evidence = Self {
            request,
            checked_at,
            answers,
            offer,
            repeat,
            other_repeat,
            pay_to_rotates,
            site,
            published,
            identities,
            requests_used: session.requests_used(),
            overspent: session.overspent(),
            history: None,
            elapsed_ms: started.elapsed().as_millis() as u64,
        };
        Ok((evidence, payers))
    }

    /// One for each method that got terms, with the chosen answer's first.
    pub fn sightings(&self) -> Vec<Sighting> {
        let (url, body) = (&self.request.url, self.request.body.as_deref());
        let without_terms = self.answers.all().filter(|probe| !probe.has_terms());
        let without_terms = Vec::from_iter(without_terms.map(|probe| &probe.method));
        let sighting = |(probe, repeat): (&Probe, &Option<Probe>)| {
            let again = repeat.as_ref().map(|repeat| repeat.entries());
            let entries = probe.entries();
            let seen = Sighting::new(url, entries, again.unwrap_or_default(), self.checked_at)?;
            let methods = [&[&probe.method], &without_terms[..]].concat();
            Some(seen.of_request(
                &methods,
                url,
                body.unwrap_or_default(),
                &probe.response()?.url,
            ))
        };
        let repeats = [&self.repeat, &self.other_repeat];
        self.answers
            .all()
            .zip(repeats)
            .filter_map(sighting)
            .collect()
    }

    pub fn challenge(&self) -> Option<&Challenge> {
        self.answers.chosen.challenge()
    }

    pub fn entries(&self) -> &[Entry] {
        self.answers.chosen.entries()
    }
}

impl SiteFiles {
    async fn read(session: &Session<'_>, request: &CheckRequest) -> Self {
        let file = |path, max_bytes| {
            Probe::send(
                session,
                Request::file(site_file(&request.url, path), max_bytes),
            )
        };
        let preflight = Request {
            method: Method::OPTIONS,
            headers: PREFLIGHT,
            ..Request::file(request.url.clone(), 4096)
        };
        let (preflight, discovery, llms_txt, openapi) = tokio::join!(
            Probe::send(session, preflight),
            Discovery::fetch(session, &request.url),
            file("/llms.txt", 4096),
            file("/openapi.json", 512 * 1024),
        );
        let openapi_json = openapi
            .response()
            .and_then(|response| json::lenient(response.file().ok()?));
        Self {
            preflight,
            discovery,
            llms_txt,
            openapi,
            openapi_json: openapi_json.unwrap_or_default(),
        }
    }

    /// The OpenAPI operation for a path, which the document may give without its prefix.
    pub fn operation(&self, path: &str, method: &Method) -> Option<&serde_json::Value> {
        let paths = self.openapi_json["paths"].as_object()?;
        let is_suffix =
            |listed: &str| listed.len() > 1 && listed.starts_with('/') && path.ends_with(listed);
        let by_suffix = || {
            paths
                .iter()
                .find(|(listed, _)| is_suffix(listed))
                .map(|(_, item)| item)
        };
        paths
            .get(path)
            .or_else(by_suffix)?
            .get(method.as_str().to_lowercase())
    }
}
