//! The results of verifying a 402's signed offers, as a report shows them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::authority::OfferAuthorization;
use super::key::KeyType;
use super::signature::VerifiedOffer;
use crate::x402::SellerText;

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
    pub signer: Option<OfferSigner>,
    pub summary: String,
    pub authorization: OfferAuthorization,
    /// The key could not be fetched, so the signature is unchecked rather than wrong.
    #[serde(skip)]
    pub key_unread: bool,
    /// It uses an algorithm or a DID method that we do not know.
    #[serde(skip)]
    pub unsupported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OfferVerdict {
    InvalidSignature,
    Rejected,
    ValidAuthorized,
    ValidSignerUnproven,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OfferSigner {
    /// In EIP-55 case.
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kid: Option<SellerText>,
    key_type: KeyType,
}

impl OfferSigner {
    pub(super) fn of(offer: &VerifiedOffer) -> Self {
        Self {
            address: offer.key.address().map(|address| address.to_checksum(None)),
            kid: offer.kid.as_deref().map(SellerText::identifier),
            key_type: offer.key.key_type(),
        }
    }

    fn id(&self) -> Option<SellerText> {
        let address = || Some(SellerText::new(&self.address.as_ref()?.to_lowercase()));
        self.kid.clone().or_else(address)
    }
}

impl SignedOffers {
    /// Whether some offer's verdict rests on a key or a record that could not be read.
    pub fn lack_a_source(&self) -> bool {
        self.results.iter().any(|result| {
            let is_unproven = result.verdict == OfferVerdict::ValidSignerUnproven;
            result.key_unread || (is_unproven && result.authorization.unread().is_some())
        })
    }

    /// The distinct signers, sorted: each a kid, or else a lowercase address.
    pub fn signer_ids(&self) -> Vec<SellerText> {
        let results = self.results.iter();
        let ids = results.filter_map(|result| result.signer.as_ref()?.id());
        Vec::from_iter(ids.collect::<BTreeSet<_>>())
    }
}
