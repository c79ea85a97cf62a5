//! The report itself: a pure function of the evidence.

use serde::Serialize;
use utoipa::ToSchema;

use super::evidence::CheckEvidence;
use super::freshness::Freshness;
use super::identity::IdentityPart;
use super::lint;
use super::live_challenge::LiveChallenge;
use super::overall::Overall;
use super::parts::Parts;
use super::payers::IndexParts;
use super::request::AgentId;
use super::signals::{self, Signal};
use super::wording;
use crate::config;
use crate::net::{host_of, is_within};
use crate::util::time::timestamp;
use crate::x402::offers::{self, SignedOffers};

#[derive(Debug, Serialize, ToSchema)]
pub struct Report {
    report_version: &'static str,
    report_id: String,
    pub subject: Subject,
    pub checked_at: String,
    service: Service,
    pub overall: Overall,
    pub overall_meaning: &'static str,
    pub signals: Vec<Signal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict_of_interest: Option<&'static str>,
    untrusted_text: UntrustedText,
    pub parts: Parts,
    freshness: Freshness,
    pub cannot_check: Vec<&'static str>,
    method_notes: MethodNotes,
    disclaimer: &'static str,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ReportSubject)]
pub struct Subject {
    pub url: String,
    pub host: String,
    pub method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected_pay_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<AgentId>,
    /// The JSON text that was POSTed, so that the request can be repeated.
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ReportService)]
struct Service {
    name: &'static str,
    version: &'static str,
    repo: String,
    operator: String,
    libraries: Libraries,
}

/// The hosted service's two libraries. Here their jobs are built in.
#[derive(Debug, Serialize, ToSchema)]
struct Libraries {
    proofcheck: Library,
    x402lint: Library,
}

#[derive(Debug, Serialize, ToSchema)]
struct Library {
    version: &'static str,
    commit: &'static str,
}

#[derive(Debug, Serialize, ToSchema)]
struct UntrustedText {
    notice: &'static str,
    fields: Vec<&'static str>,
}

#[derive(Debug, Serialize, ToSchema)]
struct MethodNotes {
    subrequests_used: usize,
    elapsed_ms: u64,
    execution: &'static str,
    never_pays: bool,
    never_signs_payments: bool,
    run_from: &'static str,
}

impl Report {
    pub fn judge(
        evidence: &CheckEvidence,
        IndexParts {
            payers,
            demand,
            each,
            others,
        }: IndexParts,
        settings: &config::Reports,
        report_id: String,
    ) -> Self {
        let request = &evidence.request;
        let host = host_of(&request.url);
        let parts = Parts {
            endpoint: lint::lint(evidence),
            live_challenge: LiveChallenge::of(&evidence.answers.chosen, &evidence.offer),
            signed_offers: judge_offers(evidence).unwrap_or_default(),
            erc8004: IdentityPart::of(&evidence.identities, host, evidence.entries()),
            payers,
            demand,
            pay_tos: each,
            other_pay_tos: others,
            history: evidence.history.clone(),
        };
        let signals = signals::of(evidence, &parts);
        let overall = Overall::of(evidence.answers.is_reachable(), &signals);
        let is_own = settings
            .own_domains
            .iter()
            .any(|domain| is_within(host, &domain.0));
        Self {
            report_version: "coldread/1",
            report_id,
            subject: Subject {
                url: request.url.to_string(),
                host: host.to_owned(),
                method: evidence.answers.chosen.method.to_string(),
                expected_pay_to: request.pay_to.clone(),
                agent: request.agent.clone(),
                body: request.body.clone(),
            },
            checked_at: timestamp(evidence.checked_at),
            service: Service::of(settings),
            overall,
            overall_meaning: wording::meaning(overall),
            conflict_of_interest: is_own.then_some(wording::CONFLICT_OF_INTEREST),
            untrusted_text: UntrustedText {
                notice: wording::UNTRUSTED_NOTICE,
                fields: wording::UNTRUSTED_FIELDS.to_vec(),
            },
            freshness: Freshness::of(evidence, &parts.signed_offers),
            cannot_check: wording::cannot_check(evidence, &parts, &signals),
            method_notes: MethodNotes {
                subrequests_used: evidence.requests_used,
                elapsed_ms: evidence.elapsed_ms,
                execution: "the parts ran side by side in one process, under one deadline",
                never_pays: true,
                never_signs_payments: true,
                run_from: "box",
            },
            disclaimer: wording::DISCLAIMER,
            signals,
            parts,
        }
    }
}

impl Service {
    fn of(settings: &config::Reports) -> Self {
        const VERSION: &str = env!("CARGO_PKG_VERSION");
        const BUILT_IN: Library = Library {
            version: VERSION,
            commit: "built-in",
        };
        Self {
            name: "ColdRead",
            version: VERSION,
            repo: settings.repo.clone(),
            operator: settings.operator.clone(),
            libraries: Libraries {
                proofcheck: BUILT_IN,
                x402lint: BUILT_IN,
            },
        }
    }
}

fn judge_offers(evidence: &CheckEvidence) -> Option<SignedOffers> {
    Some(offers::judge(&offers::OfferContext {
        challenge: evidence.challenge()?,
        checked_url: &evidence.request.url,
        final_url: &evidence.answers.chosen.response()?.url,
        published: &evidence.published,
        agent_accounts: evidence.identities.vouching_accounts().as_deref(),
        now: evidence.checked_at,
    }))
}
