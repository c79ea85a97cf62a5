//! Operations on batches of digests, their files, and each report's proof.

use schemars::JsonSchema;
use serde::Deserialize;

use super::App;
use super::caller::Caller;
use super::error::{Error, ErrorKind, Result};
use super::reports::parse_day;
use super::stored_reports::{NEVER_STORED, ReportInput};
use crate::anchor::{AnchorPage, Anchorer, Outcome, Plan};

const DEFAULT_LIMIT: u16 = 100;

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

impl App {
    pub async fn anchors(&self, caller: Caller, input: AnchorsInput) -> Result<AnchorPage> {
        input.date.as_deref().map(parse_day).transpose()?;
        let (before, limit) = (
            input.before.unwrap_or(u32::MAX),
            input.limit.unwrap_or(DEFAULT_LIMIT),
        );
        let base_url = self.config.api.base_url();
        self.look_up(caller, move |ledger| {
            ledger.page(input.date.as_deref(), before, limit, &base_url)
        })
        .await
    }

    /// A list of digests, or its proof.
    pub async fn anchor_file(&self, caller: Caller, date: String, name: String) -> Result<Vec<u8>> {
        let file = self.look_up(caller, move |ledger| ledger.file(&date, &name));
        file.await?
            .ok_or_else(|| Error::not_found("there is no such file; /v1/anchors lists them"))
    }

    /// One report's `.ots` proof. It reveals only the digest, so a private report's needs no secret.
    pub async fn proof(&self, caller: Caller, input: ReportInput) -> Result<Vec<u8>> {
        let digest = input.link()?.digest;
        let reading = self.look_up(caller, move |ledger| {
            Ok((ledger.report_proof(digest)?, ledger.knows(digest)?))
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

    /// One whole run: seal, stamp, upgrade.
    pub async fn anchor_now(&self) -> Result<Outcome> {
        if !self.config.anchor.is_on() {
            let why = "settings: anchor.calendars is empty, so anchoring is off";
            return Err(Error::new(ErrorKind::SwitchedOff, why));
        }
        Ok(self.anchorer()?.run(Plan::EVERYTHING).await?)
    }

    pub fn anchorer(&self) -> Result<Anchorer> {
        let file = self.parts.reports_file.clone();
        Ok(Anchorer::new(&self.config, &self.parts.client()?, file))
    }
}
