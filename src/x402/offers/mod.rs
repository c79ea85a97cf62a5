//! Signed offers (the `offer-receipt` extension).
//!
//! [`Published::gather`] reads what the host says about its keys; [`judge`] is pure.

mod authority;
mod binding;
mod did_web;
mod key;
mod outcome;
mod published;
mod signature;

use alloy::primitives::Address;
use chrono::{DateTime, Utc};
use serde_json::Value;
use url::Url;

use super::Challenge;
use crate::util::json;
use authority::{AuthorizationStatus, OfferAuthorization};
use outcome::OfferSigner;
pub use outcome::{OfferResult, OfferVerdict, SignedOffers};
pub use published::Published;
use signature::SignatureFault;
pub use signature::eip712_hash;

pub const EXTENSION: &str = "offer-receipt";
const MAX_OFFERS: usize = 32;

/// All that offers are judged against.
pub struct OfferContext<'a> {
    pub challenge: &'a Challenge,
    pub checked_url: &'a Url,
    /// The URL that answered, after any redirects.
    pub final_url: &'a Url,
    pub published: &'a Published,
    /// The owner and wallet of the host's ERC-8004 agent, or `None` if they were not read.
    pub agent_accounts: Option<&'a [Address]>,
    pub now: DateTime<Utc>,
}

pub fn judge(context: &OfferContext) -> SignedOffers {
    let challenge = context.challenge;
    let results: Vec<_> = offers_to_check(challenge)
        .iter()
        .map(|offer| judge_one(offer, context))
        .collect();
    SignedOffers {
        has_extension: !challenge.extension(EXTENSION).is_null(),
        offers_found: all_offers(challenge).len(),
        offers_checked: results.len(),
        results,
    }
}

fn all_offers(challenge: &Challenge) -> &[Value] {
    json::items(&challenge.extension(EXTENSION)["info"]["offers"])
}

fn offers_to_check(challenge: &Challenge) -> &[Value] {
    let offers = all_offers(challenge);
    &offers[..offers.len().min(MAX_OFFERS)]
}

fn judge_one(offer: &Value, context: &OfferContext) -> OfferResult {
    let format = ["eip712", "jws"]
        .into_iter()
        .find(|format| offer["format"] == *format)
        .unwrap_or("unknown");
    let opened = match signature::open(offer, context.published) {
        Ok(opened) => opened,
        Err(fault) => {
            let key_unread = matches!(fault, SignatureFault::Did(error) if error.is_unread());
            let summary = match key_unread {
                true => format!("The signature could not be checked: {fault}."),
                false => format!("The signature does not verify: {fault}."),
            };
            return OfferResult {
                format,
                verdict: OfferVerdict::InvalidSignature,
                signer: None,
                summary,
                authorization: OfferAuthorization::NONE,
                key_unread,
                unsupported: signature::is_unsupported(offer),
            };
        }
    };
    let authorization = OfferAuthorization::of(&opened, context);
    let rejection = binding::rejection(&opened.payload, context);
    let (verdict, summary) = match (rejection, authorization.status) {
        (Some(why), _) => (
            OfferVerdict::Rejected,
            format!("The offer is signed, but {why}."),
        ),
        (None, AuthorizationStatus::Authorized) => (
            OfferVerdict::ValidAuthorized,
            "The signature holds, and the signer speaks for this host or its payTo.".into(),
        ),
        (None, _) => (
            OfferVerdict::ValidSignerUnproven,
            "The signature holds, but nothing ties the signer to this host.".into(),
        ),
    };
    OfferResult {
        format,
        verdict,
        signer: Some(OfferSigner::of(&opened)),
        summary,
        authorization,
        key_unread: false,
        unsupported: false,
    }
}
