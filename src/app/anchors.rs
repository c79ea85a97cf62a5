//! Operations on batches of digests, their files, and each report's proof.

use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::caller::Caller;
use super::error::{Error, ErrorKind, Result};
use super::reports::parse_day;
use super::stored_reports::{NEVER_STORED, ReportInput};
use super::{App, blocking};
use crate::anchor::{
    AnchorPage, AnchorStore, Anchorer, DigestList, RunSteps, RunSummary, parse_digest,
};
use crate::util::json;

const DEFAULT_LIMIT: u16 = 100;
const MOST_POSTED_DIGESTS: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct AnchorsInput {
    /// Only batches that hold reports of this UTC day
    #[schemars(extend("format" = "date"))]
    pub date: Option<String>,
    /// Only batches before this one
    pub before: Option<u32>,
    /// 100 by default
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
pub struct AddDigestsInput {
    /// Up to 10,000 digests of reports that were made elsewhere, each 64 hex digits
    #[schemars(with = "Vec<String>", length(max = MOST_POSTED_DIGESTS))]
    digests: Value,
    /// The UTC day of those reports; today by default
    #[schemars(extend("format" = "date"))]
    date: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct AddedDigests {
    pub date: String,
    pub added: u64,
    /// These keep their first date and their first proof.
    pub already_known: u64,
}

impl AddDigestsInput {
    pub fn list(&self) -> Result<DigestList> {
        let entries = json::items(&self.digests);
        if !self.digests.is_array() || entries.len() > MOST_POSTED_DIGESTS {
            let rule = format!("digests: expected a list of at most {MOST_POSTED_DIGESTS}");
            return Err(Error::bad_request(rule));
        }
        let digests = entries.iter().enumerate().map(|(index, entry)| {
            let bad = || Error::bad_request(format!("digests[{index}]: expected 64 hex digits"));
            entry.as_str().and_then(parse_digest).ok_or_else(bad)
        });
        Ok(DigestList {
            date: self.date.as_deref().map(parse_day).transpose()?,
            digests: digests.collect::<Result<_>>()?,
        })
    }
}

impl App {
    /// Lets a route refuse a stranger before it reads the body.
    pub fn may_add_digests(&self, caller: Caller) -> Result<()> {
        if !caller.is_trusted {
            let why = "adding digests needs one of api.tokens; send Authorization: Bearer TOKEN";
            return Err(Error::new(ErrorKind::Unauthorized, why));
        }
        self.require_anchoring()
    }

    /// The digests are on disk when it returns, and a later run stamps them.
    pub async fn add_digests(&self, caller: Caller, list: DigestList) -> Result<AddedDigests> {
        self.may_add_digests(caller)?;
        let now = Utc::now();
        let date = list.date.unwrap_or(now.date_naive());
        if date > now.date_naive() {
            let why = format!("date: {date} has not begun in UTC");
            return Err(Error::bad_request(why));
        }
        let (file, given) = (self.parts.reports_file.clone(), list.digests.len() as u64);
        let ticket = self.admission.lookups.admit(caller).await?;
        let add = move || AnchorStore::for_writing(&file)?.add(date, &list.digests, now);
        let added = blocking(ticket, add).await?;
        Ok(AddedDigests {
            date: date.to_string(),
            added,
            already_known: given - added,
        })
    }

    pub async fn anchors(&self, caller: Caller, input: AnchorsInput) -> Result<AnchorPage> {
        input.date.as_deref().map(parse_day).transpose()?;
        let (before, limit) = (
            input.before.unwrap_or(u32::MAX),
            input.limit.unwrap_or(DEFAULT_LIMIT),
        );
        let base_url = self.config.api.base_url();
        self.look_up(caller, move |anchors| {
            anchors.page(input.date.as_deref(), before, limit, &base_url)
        })
        .await
    }

    /// A list of digests, or its proof.
    pub async fn anchor_file(&self, caller: Caller, date: String, name: String) -> Result<Vec<u8>> {
        let file = self.look_up(caller, move |anchors| anchors.file(&date, &name));
        file.await?
            .ok_or_else(|| Error::not_found("there is no such file; /v1/anchors lists them"))
    }

    /// One report's `.ots` proof. It reveals only the digest, so a private report's needs no secret.
    pub async fn proof(&self, caller: Caller, input: ReportInput) -> Result<Vec<u8>> {
        let digest = input.link()?.digest;
        let reading = self.look_up(caller, move |anchors| {
            Ok((anchors.report_proof(digest)?, anchors.knows(digest)?))
        });
        match reading.await? {
            (Some(proof), _) => Ok(proof),
            (None, true) => Err(Error::new(
                ErrorKind::NotStamped,
                "no proof of that report exists yet; /v1/status says when the next run is",
            )),
            (None, false) => Err(Error::not_found(NEVER_STORED)),
        }
    }

    /// One whole run: pull, seal, stamp, upgrade.
    pub async fn anchor_now(&self) -> Result<RunSummary> {
        self.require_anchoring()?;
        Ok(self.anchorer()?.run(RunSteps::EVERYTHING).await?)
    }

    fn require_anchoring(&self) -> Result<()> {
        if !self.config.anchor.is_on() {
            let why = "settings: anchor.calendars is empty, so anchoring is off";
            return Err(Error::new(ErrorKind::SwitchedOff, why));
        }
        Ok(())
    }

    pub fn anchorer(&self) -> Result<Anchorer> {
        let file = self.parts.reports_file.clone();
        Ok(Anchorer::new(&self.config, &self.parts.client()?, file))
    }
}
