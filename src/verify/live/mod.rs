//! Whether a valid report still applies: repeats its unpaid request, and compares.

mod discovery;
mod freshness;

use std::time::Duration;

use chrono::Utc;
use hyper::Method;
use serde::Serialize;
use url::Url;

use crate::net::{FetchError, Guard, Session};
use crate::report::stored::{Scalar, StoredReport, Subject};
use crate::report::{Discovery, Probe};
use crate::util::time::timestamp;
use crate::x402::offers::{self, Published, SignedOffers};
use crate::x402::unpaid_request;
use discovery::DiscoveryNow;
use freshness::FreshnessNow;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LiveState {
    Fresh,
    Stale,
    Unknown,
    Timeout,
}

#[derive(Debug, Serialize)]
pub struct Live {
    live_checked_at: String,
    pub state: LiveState,
    freshness: FreshnessNow,
    #[serde(skip_serializing_if = "Option::is_none")]
    discovery: Option<DiscoveryNow>,
}

/// What the endpoint says now.
struct LiveEndpoint {
    answer: Probe,
    offers: SignedOffers,
    discovery: Discovery,
}

pub async fn compare(report: &StoredReport, guard: &Guard, timeout: Duration) -> Live {
    let started = Utc::now();
    let live = |state, freshness, discovery| Live {
        live_checked_at: timestamp(started),
        state,
        freshness,
        discovery,
    };
    let incomparable =
        |state, note: &str| live(state, FreshnessNow::incomparable(note, None), None);
    let subject = &report.subject;
    let Ok(url) = Url::parse(&subject.url) else {
        return incomparable(LiveState::Unknown, "the report names no URL");
    };
    let session = Session::patient(guard, timeout);
    let now = read(&session, &url, subject).await;
    if tokio::time::Instant::now() >= session.deadline() {
        return incomparable(LiveState::Timeout, &FetchError::TimedOut.to_string());
    }

    let freshness = FreshnessNow::of(report, &now, started);
    let discovery = DiscoveryNow::of(&report.freshness, &now);
    let states = [freshness.state(), discovery.state()];
    let state = [LiveState::Stale, LiveState::Unknown]
        .into_iter()
        .find(|state| states.contains(state));
    live(
        state.unwrap_or(LiveState::Fresh),
        freshness,
        Some(discovery),
    )
}

async fn read(session: &Session<'_>, url: &Url, subject: &Subject) -> LiveEndpoint {
    let method = if subject.method == "POST" {
        Method::POST
    } else {
        Method::GET
    };
    let terms = async {
        let request = unpaid_request(url, method, subject.body.as_deref());
        let answer = Probe::send(session, request).await;
        let published = Published::gather(session, url, answer.challenge()).await;
        // Only the signers' ids are compared, so the ERC-8004 agent need not be read from the
        // chain.
        let offers = answer.challenge().map(|challenge| {
            offers::judge(&offers::OfferContext {
                challenge,
                checked_url: url,
                final_url: url,
                published: &published,
                agent_accounts: None,
                now: Utc::now(),
            })
        });
        (answer, offers.unwrap_or_default())
    };
    let ((answer, offers), discovery) = tokio::join!(terms, Discovery::fetch(session, url));
    LiveEndpoint {
        answer,
        offers,
        discovery,
    }
}

/// The strings in a report's list, sorted; `None` if it recorded no list.
fn recorded_set(list: Option<&[Scalar]>) -> Option<Vec<String>> {
    let mut items: Vec<String> = list?.iter().filter_map(|item| item.0.clone()).collect();
    items.sort();
    items.dedup();
    Some(items)
}
