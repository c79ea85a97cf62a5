//! The result of a repository check, including the notices about what it does not measure.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::evidence::{MAX_ADVISORIES, RepoEvidence};
use super::github::RepoSource;
use super::name::RepoName;
use super::signals::{self, Control, Visibility};
use crate::util::time::timestamp;

const RULES: RepoRules = RepoRules {
    version: "2026-10-28.3",
    reviewed_on: "2026-10-28",
    basis: "Eight selected signals, not the eight requirements of Annex I, part II. Five bear on \
        its points 1, 2, 3, 5, 6 and 7; lockfile, maintenance and licence are general good \
        practice. No lawyer has reviewed the choice. A workflow counts for what it uses or runs.",
    regulation: "Regulation (EU) 2024/2847 (Cyber Resilience Act), Annex I, part II",
};

const NOT_MEASURED: &[&str] = &[
    "Whether the Regulation applies to this software.",
    "Whether vulnerabilities are fixed without delay, and fixed ones made public.",
    "How incidents are reported to the authorities, and the technical documentation.",
    "Anything done on another build server, in a registry or in GitHub's settings.",
    "What the scripts that a workflow starts do, and whether its runs succeed.",
];

const NOTICE: &str = "This is an indication from public data. It is not a compliance check, \
    and not legal advice. What is not visible here may still exist.";

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepoReadiness {
    pub ok: bool,
    pub cached: bool,
    pub repo: String,
    pub measured_at: String,
    /// Until then, the same question gets this answer again.
    pub cached_until: String,
    pub rules: RepoRules,
    pub summary: RepoSummary,
    pub controls: Vec<Control>,
    pub advisories: String,
    pub what_this_does_not_measure: Vec<&'static str>,
    pub notice: &'static str,
    pub sources: Vec<RepoSource>,
}

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepoRules {
    pub version: &'static str,
    pub reviewed_on: &'static str,
    pub basis: &'static str,
    pub regulation: &'static str,
}

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepoSummary {
    pub measured: usize,
    pub visible: usize,
    pub not_visible: usize,
    pub not_measured: usize,
}

impl RepoReadiness {
    pub fn new(
        repo: &RepoName,
        evidence: &RepoEvidence,
        sources: Vec<RepoSource>,
        now: DateTime<Utc>,
        cached_for: Duration,
    ) -> Self {
        let controls = signals::judge(evidence, now);
        let count = |status| controls.iter().filter(|one| one.status == status).count();
        let (visible, not_visible) = (count(Visibility::Visible), count(Visibility::NotVisible));
        Self {
            ok: true,
            cached: false,
            repo: repo.to_string(),
            measured_at: timestamp(now),
            cached_until: timestamp(now + cached_for),
            rules: RULES,
            summary: RepoSummary {
                measured: visible + not_visible,
                visible,
                not_visible,
                not_measured: count(Visibility::NotMeasured),
            },
            controls,
            advisories: match evidence.advisories {
                None => "The published security advisories could not be read.".into(),
                Some(count @ MAX_ADVISORIES..) => {
                    format!("Published security advisories: {count} or more.")
                }
                Some(count) => format!("Published security advisories: {count}."),
            },
            what_this_does_not_measure: NOT_MEASURED.to_vec(),
            notice: NOTICE,
            sources,
        }
    }
}
