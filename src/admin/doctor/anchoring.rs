//! The calendars, each given a random digest to stamp, the source of Bitcoin headers, and the
//! sources of digests.

use alloy::primitives::{B256, b256};
use chrono::Utc;
use futures_util::future::join_all;

use super::{Diagnostic, Grade};
use crate::anchor::bitcoin::HeaderSource;
use crate::anchor::{AnchorStore, Calendars, SourceState, Sources};
use crate::config::{self, Config, DigestSource, SecretUrl};
use crate::db::{self, DatabaseFile};
use crate::net::OperatorClient;
use crate::util::text::clean;

const MAINNET_GENESIS: B256 =
    b256!("000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f");

pub async fn check(settings: &config::AnchorSettings, client: &OperatorClient) -> Vec<Diagnostic> {
    if !settings.is_on() {
        let off = Grade::Warn.of("anchoring", "it is off, so no report gets a proof");
        return vec![off.fix("list calendars in anchor.calendars")];
    }
    let calendars = Calendars::new(settings, client);
    let tries = settings
        .calendars
        .iter()
        .map(|url| try_calendar(&calendars, url));
    let mut checks = join_all(tries).await;
    let working = checks.iter().filter(|check| check.status == Grade::Ok);
    let (working, needed) = (working.count(), settings.min_calendars);
    let detail = format!("calendars that work: {working}; needed: {needed}");
    checks.push(match working >= needed {
        true => Grade::Ok.of("anchoring", detail),
        false => Grade::Fail
            .of("anchoring", detail)
            .fix("add to anchor.calendars, or lower anchor.min_calendars"),
    });
    checks.push(try_headers(HeaderSource::of(settings, client)).await);
    checks
}

/// Asks each source for today's digests, and looks at how the last run went with the other days.
pub async fn check_sources(config: &Config, client: &OperatorClient) -> Vec<Diagnostic> {
    let (settings, now) = (&config.anchor, Utc::now());
    if settings.sources.is_empty() {
        return Vec::new();
    }
    // A database that cannot be read is the storage check's finding.
    let anchors = AnchorStore::of(&DatabaseFile::new(db::REPORTS, &config.data_dir));
    let anchoring = anchors.and_then(|anchors| anchors.anchoring(settings, now));
    let states = anchoring
        .map(|anchoring| anchoring.sources)
        .unwrap_or_default();
    let sources = Sources::new(settings, client);
    let each = settings.sources.iter().enumerate();
    join_all(each.map(|(index, source)| try_source(&sources, source, states.get(index)))).await
}

async fn try_source(
    sources: &Sources,
    source: &DigestSource,
    state: Option<&SourceState>,
) -> Diagnostic {
    const NAME: &str = "digest source";
    let (host, answer) = (
        &source.url,
        sources.ask(source, Utc::now().date_naive()).await,
    );
    if let Some(problem) = answer.problem {
        let fix = "check its URL and token in anchor.sources; \
                   it must answer ?date=YYYY-MM-DD with {date, digests}";
        return Grade::Fail.of(NAME, format!("{host}: {problem}")).fix(fix);
    }
    match state.and_then(|state| state.problem.as_ref()) {
        Some(problem) => Grade::Warn
            .of(
                NAME,
                format!("{host}: it answers for today, but failed for {problem}"),
            )
            .fix("run `coldread anchor` to ask for the missed days again"),
        None => Grade::Ok.of(
            NAME,
            format!("{host}: digests today: {}", answer.digests.len()),
        ),
    }
}

async fn try_calendar(calendars: &Calendars, url: &SecretUrl) -> Diagnostic {
    let digest = B256::new([(); 32].map(|()| fastrand::u8(..)));
    let promises = match calendars.stamp(url, digest).await {
        Ok(proof) => proof.promises(),
        Err(error) => {
            let failing = Grade::Warn.of("calendar", format!("{url}: {error:#}"));
            return failing.fix("if this lasts, replace it in anchor.calendars");
        }
    };
    match promises
        .iter()
        .find(|promise| calendars.source_of(promise).is_none())
    {
        None => Grade::Ok.of("calendar", format!("{url}: stamps")),
        Some(promise) => {
            let named = clean(&promise.calendar, 100);
            let detail = format!("{url}: its proofs are upgraded at {named}, which is not allowed");
            Grade::Warn
                .of("calendar", detail)
                .fix("if you trust that URL, add it to anchor.upgrade_from")
        }
    }
}

async fn try_headers(source: Option<HeaderSource>) -> Diagnostic {
    let fix = "set anchor.esplora_url or anchor.bitcoind_url to a working mainnet source";
    let Some(source) = source else {
        return Grade::Warn
            .of("bitcoin", "with no source of headers, nothing is confirmed")
            .fix(fix);
    };
    match source.header(0).await {
        Ok(first) if first.hash() == MAINNET_GENESIS => {
            Grade::Ok.of("bitcoin", "mainnet headers are served")
        }
        Ok(_) => Grade::Warn
            .of("bitcoin", "the headers are not mainnet's")
            .fix(fix),
        Err(error) => Grade::Fail.of("bitcoin", format!("{error:#}")).fix(fix),
    }
}
