//! What a buyer needs to tell later whether a report still applies.

use serde::Serialize;
use utoipa::ToSchema;

use super::discovery::DiscoveryStatus;
use super::endpoint::Probe;
use super::evidence::CheckEvidence;
use super::terms::{TOLERANCE_BPS, Term, Terms};
use crate::util::json::sha256_hex;
use crate::util::time::timestamp;
use crate::x402::offers::SignedOffers;
use crate::x402::{Entry, SellerText, TERMS_HEADER};

pub const MAX_AGE_HOURS: u64 = 24;
const SHOWN_TERMS: usize = 20;
const SHOWN_PAY_TOS: usize = 64;
const TERMS_ALGO: &str =
    "sha256(JCS(sort_by_JCS([{scheme,network,asset:lower,pay_to:lower,amount:string}])))";
const PAYEE_ALGO: &str = "sha256(JCS(sort_by_JCS([{scheme,network,asset:lower,pay_to:lower}])))";
const STALE_IF: [&str; 5] = [
    "the report is older than suggested_max_age_hours",
    "a payTo, asset, network or scheme has changed",
    "a price has moved by more than amount_tolerance_bps",
    "other keys sign the offers",
    "the discovery file lists addresses, and none is a live payTo",
];
const ROTATES: &str =
    "at once, for its payee: the payTo rotates, so the payee fingerprint cannot stay fresh";

#[derive(Debug, Serialize, ToSchema)]
pub struct Freshness {
    checked_at: String,
    terms_fingerprint: Option<Fingerprint>,
    payee_fingerprint: Option<Fingerprint>,
    terms: Option<Vec<Term>>,
    amount_tolerance_bps: u64,
    suggested_max_age_hours: u64,
    challenge_pay_tos: Vec<String>,
    pay_to_rotates: bool,
    offer_signers: Vec<SellerText>,
    discovery_status: DiscoveryStatus,
    discovery_pay_tos: Option<Vec<String>>,
    fetch_evidence: Vec<Fetch>,
    stale_if: Vec<&'static str>,
    how_to_compare: &'static str,
}

#[derive(Debug, Serialize, ToSchema)]
struct Fingerprint {
    algo: &'static str,
    hex: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    entries: Option<usize>,
}

/// Hashes of one answer, so that whoever holds the same bytes can show what was checked.
#[derive(Debug, Serialize, ToSchema)]
struct Fetch {
    /// `lint`, or `probe` for the repeated request. The first is the answer that the report describes.
    part: &'static str,
    url: SellerText,
    method: String,
    fetched_at: String,
    status: u16,
    body_sha256: Option<String>,
    body_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payment_required_sha256: Option<String>,
}

impl Freshness {
    pub fn of(evidence: &CheckEvidence, offers: &SignedOffers) -> Self {
        let (entries, site) = (evidence.entries(), &evidence.site);
        let terms = (!entries.is_empty()).then(|| Terms::of(entries));
        let terms = terms.as_ref();
        let discovery_status = terms.map_or(DiscoveryStatus::Unknown, |_| site.discovery.status);
        let is_known = matches!(
            discovery_status,
            DiscoveryStatus::Read | DiscoveryStatus::Absent
        );
        let linted = evidence
            .answers
            .all()
            .chain([&site.preflight, &site.discovery.probe])
            .map(|probe| ("lint", probe));
        let fetches = linted.chain(evidence.repeat.iter().map(|probe| ("probe", probe)));
        let pay_to_rotates = evidence.pay_to_rotates;
        Self {
            checked_at: timestamp(evidence.checked_at),
            terms_fingerprint: terms.map(|terms| Fingerprint {
                algo: TERMS_ALGO,
                hex: terms.fingerprint(),
                entries: Some(entries.len()),
            }),
            payee_fingerprint: terms.map(|terms| Fingerprint {
                algo: PAYEE_ALGO,
                hex: terms.payee_fingerprint(),
                entries: None,
            }),
            terms: terms.map(|terms| {
                terms
                    .0
                    .iter()
                    .take(SHOWN_TERMS)
                    .map(Term::cleaned)
                    .collect()
            }),
            amount_tolerance_bps: TOLERANCE_BPS,
            suggested_max_age_hours: MAX_AGE_HOURS,
            challenge_pay_tos: evm_pay_tos(entries),
            pay_to_rotates,
            offer_signers: offers.signer_ids(),
            discovery_status,
            discovery_pay_tos: is_known.then(|| site.discovery.shown_pay_tos(entries)),
            fetch_evidence: fetches
                .filter_map(|(part, probe)| Fetch::of(part, probe))
                .collect(),
            stale_if: STALE_IF
                .into_iter()
                .chain(pay_to_rotates.then_some(ROTATES))
                .collect(),
            how_to_compare: "Repeat the unpaid request and compare fingerprints, as \
                `coldread verify REPORT --live` does.",
        }
    }
}

impl Fetch {
    fn of(part: &'static str, probe: &Probe) -> Option<Self> {
        let response = probe.response()?;
        let body = response.body.as_ref().ok();
        Some(Self {
            part,
            url: SellerText::identifier(response.url.as_str()),
            method: probe.method.to_string(),
            fetched_at: timestamp(response.fetched_at),
            status: response.status.as_u16(),
            body_sha256: body.map(sha256_hex),
            body_bytes: body.map(Vec::len),
            payment_required_sha256: response.header(TERMS_HEADER).map(sha256_hex),
        })
    }
}

/// The first distinct EVM payTos, lowercase, in the seller's order.
pub fn evm_pay_tos(entries: &[Entry]) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let distinct = entries
        .iter()
        .filter_map(Entry::evm_pay_to)
        .filter(|address| seen.insert(*address));
    distinct
        .take(SHOWN_PAY_TOS)
        .map(|address| format!("{address:#x}"))
        .collect()
}
