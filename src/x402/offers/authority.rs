//! Whether an offer's signer is authorized to sign for the host. There are four ways to show that.

use serde::Serialize;
use utoipa::ToSchema;

use super::OfferContext;
use super::did_web;
use super::key::PublicKey;
use super::signature::VerifiedOffer;
use crate::x402::same_account;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OfferAuthorization {
    pub status: AuthorizationStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub independent_roots: Option<Roots>,
    pub evidence: Vec<SignerEvidence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuthorizationStatus {
    Authorized,
    WeakOnly,
    Unproven,
}

/// What an attacker would have to control to forge the strong evidence.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Roots {
    count: usize,
    roots: Vec<&'static str>,
    note: &'static str,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SignerEvidence {
    /// `payTo`, `did_web`, `dns_controllers` or `erc8004`.
    pub method: &'static str,
    result: EvidenceResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
    detail: String,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum EvidenceResult {
    Authorized,
    NotFound,
    Revoked,
    Error,
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    Strong,
    Weak,
}

/// What one method found.
struct AuthorityFinding(EvidenceResult, Option<Strength>, String);

fn strong(detail: &str) -> AuthorityFinding {
    AuthorityFinding(
        EvidenceResult::Authorized,
        Some(Strength::Strong),
        detail.to_owned(),
    )
}

fn weak(detail: &str) -> AuthorityFinding {
    AuthorityFinding(
        EvidenceResult::Authorized,
        Some(Strength::Weak),
        detail.to_owned(),
    )
}

fn nothing(result: EvidenceResult, detail: impl ToString) -> AuthorityFinding {
    AuthorityFinding(result, None, detail.to_string())
}

impl OfferAuthorization {
    /// For an offer that has no signer to look up.
    pub const NONE: Self = Self {
        status: AuthorizationStatus::Unproven,
        independent_roots: None,
        evidence: Vec::new(),
    };

    /// If a source that could have authorized the signer was not read, the reason why.
    pub fn unread(&self) -> Option<&str> {
        let failed = |item: &&SignerEvidence| matches!(item.result, EvidenceResult::Error);
        self.evidence.iter().find(failed).map(|item| &*item.detail)
    }

    pub fn of(offer: &VerifiedOffer, context: &OfferContext) -> Self {
        let mut roots = Vec::new();
        let mut evidence = Vec::new();
        for (method, root, AuthorityFinding(result, strength, detail)) in [
            ("payTo", "web_host", by_pay_to(offer, context)),
            ("did_web", "web_host", by_did_web(offer, context)),
            ("dns_controllers", "dns", by_dns(offer, context)),
            ("erc8004", "web_host", by_agent(offer, context)),
        ] {
            if strength == Some(Strength::Strong) {
                roots.push(root);
            }
            evidence.push(SignerEvidence {
                method,
                result,
                strength,
                detail,
            });
        }
        roots.sort_unstable();
        roots.dedup();

        let status = match roots.len() {
            0 if evidence.iter().any(|item| item.strength.is_some()) => {
                AuthorizationStatus::WeakOnly
            }
            0 => AuthorizationStatus::Unproven,
            _ => AuthorizationStatus::Authorized,
        };
        let note = match roots.len() {
            1 => "Whoever controls this one root could replace the key.",
            _ => "Both the web host and its DNS name this key.",
        };
        let independent_roots = (!roots.is_empty()).then_some(Roots {
            count: roots.len(),
            roots,
            note,
        });
        Self {
            status,
            independent_roots,
            evidence,
        }
    }
}

fn by_pay_to(offer: &VerifiedOffer, context: &OfferContext) -> AuthorityFinding {
    let Some(signer) = offer.key.address() else {
        return nothing(EvidenceResult::Skipped, "the signer has no EVM address");
    };
    let own_pay_to = offer.payload["payTo"].as_str().unwrap_or_default();
    if context
        .challenge
        .entries
        .iter()
        .any(|entry| entry.evm_pay_to() == Some(signer))
    {
        strong("the signer is a payTo of the live terms")
    } else if same_account(&signer.to_string(), own_pay_to) {
        weak("the signer is this offer's payTo, which the live terms do not name")
    } else {
        nothing(EvidenceResult::NotFound, "the signer is not a payTo")
    }
}

fn by_did_web(offer: &VerifiedOffer, context: &OfferContext) -> AuthorityFinding {
    let own_did = offer.kid.as_deref().and_then(did_web::did_of);
    let own_did = own_did.filter(|did| did_web::is_hosted_at(did, context.checked_url));
    let host_did = did_web::did_for(context.checked_url);
    let document = match context.published.document(own_did.unwrap_or(&host_did)) {
        Ok(document) => document,
        Err(error) if error.is_unread() => return nothing(EvidenceResult::Error, error),
        Err(error) => return nothing(EvidenceResult::NotFound, error),
    };
    let listings = || {
        document
            .keys
            .iter()
            .filter(|listed| listed.key == offer.key)
    };
    if listings().next().is_none() {
        let detail = "the host's DID document does not list the key";
        return nothing(EvidenceResult::NotFound, detail);
    }
    let issued_at = offer.payload["issuedAt"].as_i64();
    match listings().filter_map(|listed| listed.revoked_at).min() {
        None => strong("a DID document on the host lists the key"),
        Some(revoked_at) if issued_at.is_some_and(|issued_at| issued_at < revoked_at) => {
            weak("the key is revoked, and only the offer itself says that it is older")
        }
        Some(_) => nothing(
            EvidenceResult::Revoked,
            "the host's DID document marks the key as revoked",
        ),
    }
}

fn by_dns(offer: &VerifiedOffer, context: &OfferContext) -> AuthorityFinding {
    let records = match &context.published.controllers {
        Ok(records) => records,
        Err(error) => return nothing(EvidenceResult::Error, error),
    };
    let words = records
        .iter()
        .flat_map(|record| record.split([' ', ',', ';', '=']));
    if words
        .filter_map(PublicKey::from_did)
        .any(|key| key == offer.key)
    {
        strong("the host's _controllers TXT record names the key")
    } else {
        nothing(
            EvidenceResult::NotFound,
            "no _controllers TXT record of the host names the key",
        )
    }
}

fn by_agent(offer: &VerifiedOffer, context: &OfferContext) -> AuthorityFinding {
    let Some(signer) = offer.key.address() else {
        return nothing(EvidenceResult::Skipped, "the signer has no EVM address");
    };
    match context.agent_accounts {
        None => nothing(
            EvidenceResult::Error,
            "the host's ERC-8004 agent could not be read",
        ),
        Some(accounts) if accounts.contains(&signer) => strong(
            "the signer is the owner or wallet of an agent that the host lists, and that lists the host",
        ),
        Some(_) => nothing(
            EvidenceResult::NotFound,
            "no agent bound to the host has the signer as owner or wallet",
        ),
    }
}
