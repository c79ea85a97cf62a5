//! Pulling: each source's lists of digests, a day at a time, and all sources side by side.

use std::time::Duration;

use anyhow::Result;
use chrono::{NaiveDate, Utc};
use futures_util::future::{join_all, try_join_all};
use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use tokio::time::Instant;

use super::Anchorer;
use super::digest_list::JsonList;
use super::run::{LockedStore, RunSummary};
use crate::config::{self, DigestSource};
use crate::net::{OperatorClient, ReplyLimits};
use crate::util::text;

/// Room for about 250,000 digests.
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// The three days that may still gain digests, and one more.
const DAYS_AT_ONCE: usize = 4;
/// Sealing waits for the sources, so a slow one's remaining days are left to the next run.
const LONGEST_PULL: Duration = Duration::from_secs(20);

/// Requests to the sources of digests.
pub struct Sources {
    client: OperatorClient,
    limits: ReplyLimits,
}

/// The sound digests of one answer, and what was wrong with it. It may have both.
#[derive(Default)]
pub struct DayAnswer {
    pub digests: Vec<alloy::primitives::B256>,
    /// It quotes nothing that the source sent.
    pub problem: Option<String>,
}

impl Sources {
    pub fn new(settings: &config::AnchorSettings, client: &OperatorClient) -> Self {
        Self {
            client: client.clone(),
            limits: ReplyLimits::total(settings.timeout.0, MAX_ANSWER_BYTES),
        }
    }

    pub async fn ask(&self, source: &DigestSource, date: NaiveDate) -> DayAnswer {
        let reading = self.download(source, date).await;
        match reading.and_then(|text| JsonList::read(&text)) {
            // A cache that ignores the query would give every day the same list.
            Ok(answer) if answer.list.date != Some(date) => {
                DayAnswer::failed("its answer does not name the date that was asked for".into())
            }
            Ok(answer) => DayAnswer {
                digests: answer.list.digests,
                problem: answer.bad_entry,
            },
            Err(problem) => DayAnswer::failed(problem),
        }
    }

    async fn download(&self, source: &DigestSource, date: NaiveDate) -> Result<String, String> {
        let url = source.url.clone().with_query(&[("date", date.to_string())]);
        let headers =
            HeaderMap::from_iter(source.bearer.clone().map(|value| (AUTHORIZATION, value)));
        let reply = self
            .client
            .get(&url)
            .headers(headers)
            .send(self.limits)
            .await;
        match reply.map_err(|error| error.to_string())? {
            reply if reply.is_ok() => Ok(text::decode_lossily(&reply.body)),
            reply if reply.refuses_credentials() => Err(format!(
                "HTTP {}: its token is missing or wrong",
                reply.status
            )),
            reply => Err(format!("HTTP {}", reply.status)),
        }
    }
}

impl DayAnswer {
    fn failed(problem: String) -> Self {
        Self {
            digests: Vec::new(),
            problem: Some(problem),
        }
    }
}

/// What one run got from one source.
#[derive(Default)]
struct Pulled {
    new_digests: u64,
    first_problem: Option<String>,
}

impl Anchorer {
    pub(super) async fn pull_all(
        &self,
        turn: &LockedStore,
        outcome: &mut RunSummary,
    ) -> Result<()> {
        let sources = &self.settings.sources;
        let results = try_join_all(sources.iter().map(|source| self.pull(turn, source))).await?;
        for (source, pulled) in sources.iter().zip(results) {
            outcome.pulled_digests += pulled.new_digests;
            if let Some(problem) = pulled.first_problem {
                outcome.unfinished_sources += 1;
                outcome.note(format!("source {}: {problem}", source.url));
            }
        }
        Ok(())
    }

    async fn pull(&self, turn: &LockedStore, source: &DigestSource) -> Result<Pulled> {
        let (started, own) = (Instant::now(), source.clone());
        let days = turn.with(move |anchors| anchors.days_to_pull(&own, Utc::now()));
        let mut pulled = Pulled::default();
        for dates in days.await?.chunks(DAYS_AT_ONCE) {
            if started.elapsed() > LONGEST_PULL {
                let problem = || "it is slow, so some days are left for the next run".to_owned();
                pulled.first_problem.get_or_insert_with(problem);
                break;
            }
            let asked_at = Utc::now();
            let answers = join_all(dates.iter().map(|date| self.sources.ask(source, *date))).await;
            let is_down = answers
                .iter()
                .all(|day| day.problem.is_some() && day.digests.is_empty());
            for (&date, answer) in dates.iter().zip(answers) {
                let problem = answer
                    .problem
                    .as_ref()
                    .map(|problem| format!("{date}: {problem}"));
                pulled.first_problem = pulled.first_problem.or(problem);
                let own = source.clone();
                let storing = turn.with(move |anchors| {
                    let added = anchors.add(date, &answer.digests, Utc::now())?;
                    anchors.note_pull(&own, date, asked_at, answer.problem.as_deref())?;
                    Ok(added)
                });
                let digests = storing.await?;
                if digests > 0 {
                    tracing::info!(source = %source.url, %date, digests, "pulled");
                }
                pulled.new_digests += digests;
            }
            if is_down {
                break;
            }
        }
        Ok(pulled)
    }
}
