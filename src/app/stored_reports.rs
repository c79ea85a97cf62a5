//! Operations that fetch, list and delete stored reports.

use alloy::primitives::B256;
use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::App;
use super::caller::Caller;
use super::error::{Error, Result};
use crate::report::stored::StoredAnswer;
use crate::report::{Anchor, Envelope, KeptReport, LinkSecret, ReportLink, ReportLookup};

pub(super) const NEVER_STORED: &str = "no report with that digest was stored here";
const DEFAULT_LISTED: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub struct ReportInput {
    /// The report's digest (64 hex digits), or its whole report_url
    pub digest: String,
    /// For a private report: the secret in the query of its report_url
    pub secret: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ListReportsInput {
    /// Only the private ones
    private: Option<bool>,
    /// Reports to list; 100 by default
    #[schemars(range(min = 1, max = 100_000))]
    limit: Option<usize>,
}

/// A stored report, and its anchor as it stands now.
#[derive(Serialize, ToSchema)]
#[schema(as = StoredReport)]
pub struct AnchoredReport {
    #[serde(flatten)]
    pub envelope: Envelope,
    /// For a private report, it holds the secret that opens it.
    pub report_url: String,
    /// Whether only `report_url`, or a token, opens it.
    pub private: bool,
    pub anchor: Anchor,
    #[serde(skip)]
    pub link: ReportLink,
}

#[derive(Serialize)]
pub struct ReportList {
    pub reports: Vec<ReportSummary>,
}

#[derive(Serialize)]
pub struct ReportSummary {
    pub digest: String,
    pub checked_at: String,
    pub url: String,
    pub private: bool,
    report_url: String,
}

impl App {
    pub async fn report(&self, caller: Caller, input: ReportInput) -> Result<AnchoredReport> {
        let link = input.link()?;
        let (store, base_url) = (self.parts.reports.clone(), self.config.api.base_url());
        let reading = self.look_up(caller, move |anchors| {
            let lookup = store.get(link, caller.reader(), Utc::now())?;
            Ok((lookup, anchors.anchor_of(link.digest, &base_url)?))
        });
        let (lookup, anchor) = reading.await?;
        let report = found(lookup)?;
        Ok(AnchoredReport {
            report_url: report.link.url(&self.config.api.base_url()),
            private: report.is_private(),
            anchor: anchor.unwrap_or_else(|| Anchor::pending(self.config.anchor.is_on())),
            envelope: report.envelope,
            link: report.link,
        })
    }

    /// For the operator alone, since it shows every report's URL and link. Blocks.
    pub fn list_reports(&self, input: ListReportsInput) -> Result<ReportList> {
        let limit = input.limit.unwrap_or(DEFAULT_LISTED);
        let is_wanted = |report: &KeptReport| {
            input
                .private
                .is_none_or(|wanted| report.is_private() == wanted)
        };
        let base_url = self.config.api.base_url();
        let summarize = |kept: KeptReport| {
            let answer = StoredAnswer::of(&kept.envelope);
            ReportSummary {
                digest: answer.digest.hex,
                checked_at: answer.report.checked_at,
                url: answer.report.subject.url,
                private: kept.is_private(),
                report_url: kept.link.url(&base_url),
            }
        };
        let reports = self.parts.reports.newest(limit, Utc::now(), is_wanted)?;
        Ok(ReportList {
            reports: reports.into_iter().map(summarize).collect(),
        })
    }

    /// For the operator alone. Returns the digest, which is kept so that its proof stays available.
    pub async fn delete_report(&self, input: ReportInput) -> Result<B256> {
        let (digest, store) = (input.link()?.digest, &self.parts.reports);
        let report = found(store.find_on_disk(digest)?)?;
        // The directory goes first, so that the command can be repeated if either step fails.
        self.parts.directory.forget_report(&report.envelope).await?;
        store.delete(digest)?;
        Ok(digest)
    }
}

fn found(lookup: ReportLookup) -> Result<KeptReport> {
    Err(Error::not_found(match lookup {
        ReportLookup::Found(report) => return Ok(*report),
        ReportLookup::Private => {
            "that report is private; open it with the whole link that its check \
                            returned, or with a token"
                .to_owned()
        }
        ReportLookup::Removed(date) => {
            format!("that report, of {date}, is no longer kept; its digest and its proof are")
        }
        ReportLookup::MadeElsewhere => {
            "that report was made elsewhere, and this server has never seen \
                                  it; only its digest is timestamped here, and its proof served"
                .to_owned()
        }
        ReportLookup::Unknown => NEVER_STORED.to_owned(),
    }))
}

impl ReportInput {
    /// A malformed secret counts as none.
    pub fn link(&self) -> Result<ReportLink> {
        let mut link = ReportLink::parse(&self.digest)
            .ok_or_else(|| Error::not_found("a digest is 64 hex digits"))?;
        let given_apart = self.secret.as_deref().and_then(LinkSecret::parse);
        link.secret = given_apart.or(link.secret);
        Ok(link)
    }
}

impl From<ReportLink> for ReportInput {
    fn from(link: ReportLink) -> Self {
        Self {
            digest: format!("{:x}", link.digest),
            secret: link.secret.map(LinkSecret::expose),
        }
    }
}
