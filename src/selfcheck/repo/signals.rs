//! The eight signals, judged from the evidence alone.
//!
//! A signal is "not visible" only if everything that could show it was read.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::evidence::RepoEvidence;
use super::files::{self, File};
use crate::util::text;

const MAX_EVIDENCE_CHARS: usize = 120;
const MAX_IDLE_DAYS: i64 = 90;

// Patterns for `Call::is`. One that starts with a space matches an argument of any program.
const SBOM_TOOLS: &[&str] = &[
    "anchore/sbom-action",
    "cyclonedx",
    "syft",
    "spdx-sbom-generator",
    "trivy sbom",
    "trivy cyclonedx",
    "trivy spdx",
    "npm sbom",
    "cdxgen",
    "sbom-tool",
    "advanced-security/spdx",
    "cargo sbom",
    " --sbom",
];
const SIGNING_TOOLS: &[&str] = &[
    "attest-build-provenance",
    "actions/attest",
    "slsa-framework",
    "cosign",
    "sigstore",
    " --provenance",
    "gpg --detach",
    "minisign",
];
const SCANNERS: &[&str] = &[
    "codeql",
    "semgrep",
    "trivy",
    "grype",
    "osv-scanner",
    "snyk",
    "gitleaks",
    "trufflehog",
    "scorecard",
    "npm audit",
    "yarn audit",
    "pip-audit",
    "pip_audit",
    "cargo audit",
    "cargo-audit",
    "cargo deny",
    "cargo-deny",
    "audit-check",
    "govulncheck",
    "bandit",
    "brakeman",
    "sonarcloud",
    "sonarqube",
    "dependency-review",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    Visible,
    NotVisible,
    NotMeasured,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = RepoControl)]
pub struct Control {
    pub id: &'static str,
    pub topic: &'static str,
    pub status: Visibility,
    pub explanation: &'static str,
    /// Where it was seen. This may hold a name that the repository's owner chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<&'static str>,
}

/// The result of looking for a signal in one place.
enum SignalResult {
    Found(String),
    Nothing,
    /// The place could not be read, for this reason.
    Unknown(&'static str),
}

impl SignalResult {
    fn new(found: Option<String>, is_whole: bool, unread: &'static str) -> Self {
        match found {
            Some(evidence) => Self::Found(evidence),
            None if is_whole => Self::Nothing,
            None => Self::Unknown(unread),
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (found @ Self::Found(_), _) | (_, found @ Self::Found(_)) => found,
            (Self::Nothing, other) => other,
            (unknown, _) => unknown,
        }
    }
}

struct RepoSignal {
    id: &'static str,
    topic: &'static str,
    look: fn(&RepoEvidence, DateTime<Utc>) -> SignalResult,
    /// What was looked for.
    explanation: &'static str,
    fix: &'static str,
}

const SIGNALS: [RepoSignal; 8] = [
    RepoSignal {
        id: "vulnerability-policy",
        topic: "A way to report vulnerabilities",
        look: |seen, _| {
            let unread =
                "A security policy, or a file list that may hold one, was not read in full.";
            SignalResult::new(seen.contact.content.clone(), seen.contact.is_whole, unread)
        },
        explanation: "Looked for a contact in the repository's security policy, or else its owner's.",
        fix: "Put an e-mail address or a reporting link in SECURITY.md.",
    },
    RepoSignal {
        id: "sbom",
        topic: "Software bill of materials",
        look: |seen, _| {
            in_tree(seen, |file| files::is_sbom(file.name()))
                .or(in_assets(seen, files::is_sbom))
                .or(in_workflows(seen, SBOM_TOOLS))
        },
        explanation: "Looked in the files, the 8 newest releases and the workflows. One made elsewhere does not show.",
        fix: "Attach a CycloneDX or SPDX file to each release, or make one in a workflow.",
    },
    RepoSignal {
        id: "release-provenance",
        topic: "Signed releases or provenance",
        look: |seen, _| in_assets(seen, files::is_signature).or(in_workflows(seen, SIGNING_TOOLS)),
        explanation: "Looked in the 8 newest releases and the workflows. Signing done elsewhere does not show.",
        fix: "Attach signatures to each release, or attest the build in a workflow.",
    },
    RepoSignal {
        id: "pinned-dependencies",
        topic: "Pinned dependencies",
        look: |seen, _| match in_tree(seen, files::is_lockfile) {
            SignalResult::Nothing if !seen.tree.content.iter().any(files::is_manifest) => {
                SignalResult::Unknown(
                    "No known manifest was found, so there may be nothing to lock.",
                )
            }
            look => look,
        },
        explanation: "Looked for a lockfile in every folder.",
        fix: "Commit your package manager's lockfile.",
    },
    RepoSignal {
        id: "dependency-updates",
        topic: "Automatic dependency updates",
        look: |seen, _| {
            let key = &seen.renovate_key;
            let found = key
                .content
                .then(|| "the renovate key of package.json".into());
            let in_manifest =
                SignalResult::new(found, key.is_whole, "package.json was not read in full.");
            in_tree(seen, files::is_update_config).or(in_manifest)
        },
        explanation: "Looked for Dependabot or Renovate settings. Alerts switched on at GitHub do not show.",
        fix: "Add .github/dependabot.yml or renovate.json.",
    },
    RepoSignal {
        id: "security-scanning",
        topic: "Security scan in CI",
        look: |seen, _| in_workflows(seen, SCANNERS),
        explanation: "Looked for a known scanner in the workflows. A scan switched on at GitHub does not show.",
        fix: "Run a scanner such as CodeQL or OSV-Scanner in a workflow.",
    },
    RepoSignal {
        id: "maintenance",
        topic: "Recent maintenance",
        look: maintenance,
        explanation: "Looked for a commit to the default branch in the last 90 days, in a repository that is not archived.",
        fix: "Keep the repository unarchived, and commit to its default branch.",
    },
    RepoSignal {
        id: "license",
        topic: "Licence",
        look: |seen, _| match &seen.about.license {
            Some(name) => SignalResult::Found(format!("GitHub reports {name}")),
            None => in_tree(seen, files::is_license),
        },
        explanation: "Asked GitHub, and looked for a licence file in the root.",
        fix: "Add a LICENSE file to the root.",
    },
];

pub fn judge(evidence: &RepoEvidence, now: DateTime<Utc>) -> Vec<Control> {
    let control = |signal: &RepoSignal| {
        let mut control = Control {
            id: signal.id,
            topic: signal.topic,
            status: Visibility::Visible,
            explanation: signal.explanation,
            evidence: None,
            fix: None,
        };
        match (signal.look)(evidence, now) {
            SignalResult::Found(place) => {
                control.evidence = Some(text::clean(&place, MAX_EVIDENCE_CHARS))
            }
            SignalResult::Nothing => {
                control.status = Visibility::NotVisible;
                control.fix = Some(signal.fix);
            }
            SignalResult::Unknown(reason) => {
                control.status = Visibility::NotMeasured;
                control.explanation = reason;
            }
        }
        control
    };
    SIGNALS.iter().map(control).collect()
}

fn in_tree(seen: &RepoEvidence, is_wanted: fn(&File) -> bool) -> SignalResult {
    let file = seen.tree.content.iter().find(|file| is_wanted(file));
    let found = file.map(|file| file.path.clone());
    SignalResult::new(
        found,
        seen.tree.is_whole,
        "The file list was not read in full.",
    )
}

fn in_assets(seen: &RepoEvidence, is_wanted: fn(&str) -> bool) -> SignalResult {
    let asset = seen.assets.content.iter().find(|name| is_wanted(name));
    let found = asset.map(|name| format!("the release asset {name}"));
    SignalResult::new(found, seen.assets.is_whole, "The releases were not read.")
}

fn in_workflows(seen: &RepoEvidence, tools: &[&str]) -> SignalResult {
    let mut calls_unread_code = false;
    for workflow in &seen.workflows.content {
        for call in &workflow.calls {
            if let Some(tool) = tools.iter().find(|tool| call.is(tool)) {
                return SignalResult::Found(format!("{} in {}", tool.trim(), workflow.path));
            }
            calls_unread_code |= call.is_opaque;
        }
    }
    if calls_unread_code {
        return SignalResult::Unknown(
            "A workflow calls a local action or another repository's workflow, which was not read.",
        );
    }
    let unread = "The workflows, or the file list that names them, were not read in full.";
    SignalResult::new(None, seen.workflows.is_whole, unread)
}

fn maintenance(seen: &RepoEvidence, now: DateTime<Utc>) -> SignalResult {
    if seen.about.archived {
        return SignalResult::Nothing;
    }
    let commit = &seen.last_commit;
    let (event, time) = match commit.is_whole {
        true => ("commit", commit.content),
        false => ("push", seen.about.pushed_at),
    };
    let recent = time.filter(|time| (now - *time).num_days() <= MAX_IDLE_DAYS);
    let found = recent.map(|time| format!("last {event} on {}", time.date_naive()));
    SignalResult::new(found, commit.is_whole, "The last commit was not read.")
}
