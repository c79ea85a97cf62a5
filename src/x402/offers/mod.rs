//! Signed offers (the `offer-receipt` extension).
//!
//! [`Published::gather`] reads what the host says about its keys; [`judge`] is pure.

mod authority;
mod did_web;
mod key;
mod signature;

use std::collections::{BTreeMap, BTreeSet};

use alloy::primitives::{Address, U256};
use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

use super::{Challenge, Entry, SellerText, network, same_account};
use crate::json;
use crate::net::{FetchError, Session, host_of};
use authority::{Authorization, AuthorizationStatus};
use did_web::{DidDocument, DidError, DidRequest};
pub use signature::eip712_hash;
use signature::{Opened, SignatureFault};

pub const EXTENSION: &str = "offer-receipt";
const MAX_OFFERS: usize = 32;

/// The DID documents and DNS records that bear on a challenge's offers.
pub struct Published {
    documents: BTreeMap<String, Result<DidDocument, DidError>>,
    controllers: Result<Vec<String>, FetchError>,
}

impl Published {
    /// Fetches nothing for a challenge without offers.
    pub async fn gather(
        session: &Session<'_>,
        checked_url: &Url,
        challenge: Option<&Challenge>,
    ) -> Self {
        Self::gather_by(session, checked_url, challenge, &did_web::usual_request).await
    }

    /// As [`Self::gather`], under the caller's own rules for DID documents.
    pub async fn gather_by(
        session: &Session<'_>,
        checked_url: &Url,
        challenge: Option<&Challenge>,
        ask: &DidRequest<'_>,
    ) -> Self {
        let offers = challenge.map_or(&[][..], offers_to_check);
        if offers.is_empty() {
            return Self {
                documents: BTreeMap::new(),
                controllers: Ok(Vec::new()),
            };
        }
        let mut dids: BTreeSet<String> = offers.iter().filter_map(signature::did_needed).collect();
        dids.insert(did_web::did_for(checked_url));
        let documents = join_all(dids.iter().map(|did| DidDocument::fetch(session, did, ask)));
        let controllers = async {
            match checked_url.domain() {
                Some(_) => {
                    session
                        .txt(&format!("_controllers.{}", host_of(checked_url)))
                        .await
                }
                None => Ok(Vec::new()),
            }
        };
        let (documents, controllers) = tokio::join!(documents, controllers);
        Self {
            documents: dids.into_iter().zip(documents).collect(),
            controllers,
        }
    }

    /// As if the host's DID document were these bytes, and it had no DNS record.
    #[cfg(any(test, fuzzing))]
    pub fn from_document(checked_url: &Url, bytes: &[u8]) -> Self {
        let did = did_web::did_for(checked_url);
        Self {
            documents: BTreeMap::from([(did.clone(), DidDocument::parse(&did, bytes))]),
            controllers: Ok(Vec::new()),
        }
    }

    fn document(&self, did: &str) -> Result<&DidDocument, DidError> {
        let document = self.documents.get(did).ok_or(DidError::Absent)?;
        document.as_ref().map_err(|error| *error)
    }
}

/// All that offers are judged against.
pub struct Context<'a> {
    pub challenge: &'a Challenge,
    pub checked_url: &'a Url,
    /// The URL that answered, after any redirects.
    pub final_url: &'a Url,
    pub published: &'a Published,
    /// Owner and wallet of the ERC-8004 agent bound to the host; `None` if unread.
    pub agent_accounts: Option<&'a [Address]>,
    pub now: DateTime<Utc>,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct SignedOffers {
    pub has_extension: bool,
    pub offers_found: usize,
    /// The first 32 are checked.
    pub offers_checked: usize,
    pub results: Vec<OfferResult>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OfferResult {
    /// `eip712`, `jws` or `unknown`.
    pub format: &'static str,
    pub verdict: OfferVerdict,
    pub signer: Option<Signer>,
    pub summary: String,
    pub authorization: Authorization,
    /// The key could not be fetched, so the signature is unchecked rather than wrong.
    #[serde(skip)]
    pub key_unread: bool,
    /// It uses an algorithm or a DID method that we do not know.
    #[serde(skip)]
    pub unsupported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OfferVerdict {
    InvalidSignature,
    Rejected,
    ValidAuthorized,
    ValidSignerUnproven,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = OfferSigner)]
pub struct Signer {
    /// In EIP-55 case.
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kid: Option<SellerText>,
    key_type: key::KeyType,
}

impl SignedOffers {
    /// The distinct signers, sorted: each a kid, or else a lowercase address.
    pub fn signer_ids(&self) -> Vec<SellerText> {
        let signers = self
            .results
            .iter()
            .filter_map(|result| result.signer.as_ref());
        let id = |signer: &Signer| {
            let address = || Some(SellerText::new(&signer.address.as_ref()?.to_lowercase()));
            signer.kid.clone().or_else(address)
        };
        signers
            .filter_map(id)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

pub fn judge(context: &Context) -> SignedOffers {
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

fn judge_one(offer: &Value, context: &Context) -> OfferResult {
    let format = ["eip712", "jws"]
        .into_iter()
        .find(|format| offer["format"] == *format)
        .unwrap_or("unknown");
    let opened = match signature::open(offer, context.published) {
        Ok(opened) => opened,
        Err(fault) => {
            return OfferResult {
                format,
                verdict: OfferVerdict::InvalidSignature,
                signer: None,
                summary: format!("The signature does not verify: {fault}."),
                authorization: Authorization::NONE,
                key_unread: matches!(fault, SignatureFault::Did(DidError::Unread(_))),
                unsupported: signature::is_unsupported(offer),
            };
        }
    };
    let authorization = Authorization::of(&opened, context);
    let (verdict, summary) = match (rejection(&opened, context), authorization.status) {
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
    let signer = Signer {
        address: opened
            .key
            .address()
            .map(|address| address.to_checksum(None)),
        kid: opened.kid.as_deref().map(SellerText::identifier),
        key_type: opened.key.key_type(),
    };
    OfferResult {
        format,
        verdict,
        signer: Some(signer),
        summary,
        authorization,
        key_unread: false,
        unsupported: false,
    }
}

/// Why a well-signed offer does not bind the seller to these terms.
fn rejection(offer: &Opened, context: &Context) -> Option<&'static str> {
    let payload = &offer.payload;
    let is_current = match &payload["validUntil"] {
        Value::Null => true,
        until => Entry::whole_number(until).is_some_and(|until| {
            until.is_zero() || until >= U256::from(context.now.timestamp().max(0))
        }),
    };
    if payload["version"] != 1 {
        Some("its version is not 1")
    } else if !is_current {
        Some("it has expired")
    } else if !is_for_this_url(payload, context) {
        Some("it is for another URL than the one checked")
    } else if !context
        .challenge
        .entries
        .iter()
        .any(|entry| agrees(payload, entry))
    {
        Some("no entry of accepts has its scheme, network, asset, payTo and amount")
    } else {
        None
    }
}

/// The challenge's own `resource.url` is no anchor: a copied offer comes with a
/// copied `resource`. It only shows whether this seller leaves queries out.
fn is_for_this_url(payload: &Value, context: &Context) -> bool {
    let Some(signed) = payload["resourceUrl"]
        .as_str()
        .and_then(|url| Url::parse(url).ok())
    else {
        return false;
    };
    let omits_query = signed.query().is_none()
        && context
            .challenge
            .resource_url()
            .is_some_and(|url| !url.contains('?'));
    [context.checked_url, context.final_url]
        .into_iter()
        .any(|url| {
            signed.origin() == url.origin()
                && signed.path().trim_end_matches('/') == url.path().trim_end_matches('/')
                && (omits_query || signed.query_pairs().eq(url.query_pairs()))
        })
}

fn agrees(payload: &Value, entry: &Entry) -> bool {
    let text = |name: &str| payload[name].as_str().unwrap_or_default();
    text("scheme") == entry.scheme()
        && network::normalise(text("network")) == entry.network()
        && same_account(text("asset"), entry.asset())
        && same_account(text("payTo"), entry.pay_to())
        && json::scalar_text(&payload["amount"]) == json::scalar_text(entry.amount())
}
