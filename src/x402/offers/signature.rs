//! Verifies an offer's signature, and extracts what was signed and by whom.

use alloy::primitives::{B256, Signature, U256};
use alloy::sol_types::{SolStruct, eip712_domain};
use serde_json::Value;

use super::Published;
use super::did_web::{self, DidError};
use super::key::PublicKey;
use crate::util::json;
use crate::util::text::base64url;
use crate::x402::Entry;

const ALGORITHMS: [&str; 3] = ["EdDSA", "ES256", "ES256K"];

alloy::sol! {
    struct Offer {
        uint256 version;
        string resourceUrl;
        string scheme;
        string network;
        string asset;
        string payTo;
        string amount;
        uint256 validUntil;
    }
}

/// An offer whose signature is valid.
pub struct VerifiedOffer {
    pub payload: Value,
    pub key: PublicKey,
    pub kid: Option<String>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum SignatureFault {
    #[error("the format is neither eip712 nor jws")]
    UnknownFormat,
    #[error("the payload or signature is malformed")]
    Malformed,
    #[error("the JWS needs an alg of EdDSA, ES256 or ES256K, a kid, and no crit")]
    UnsupportedHeader,
    #[error("the kid names no usable did:web, did:key, did:jwk or did:pkh key")]
    UnknownKey,
    #[error(transparent)]
    Did(#[from] DidError),
    #[error("the signature is not that key's")]
    Mismatch,
}

pub fn open(offer: &Value, published: &Published) -> Result<VerifiedOffer, SignatureFault> {
    match offer["format"].as_str() {
        Some("eip712") => open_eip712(offer).ok_or(SignatureFault::Malformed),
        Some("jws") => Jws::parse(offer)
            .ok_or(SignatureFault::Malformed)?
            .open(published),
        _ => Err(SignatureFault::UnknownFormat),
    }
}

/// The did:web whose document is needed to verify an offer.
pub fn did_needed(offer: &Value) -> Option<String> {
    let jws = Jws::parse(offer)?;
    did_web::did_of(jws.header["kid"].as_str()?).map(str::to_owned)
}

/// Whether a JWS uses an algorithm or a DID method that we cannot verify, so that it may still be
/// valid.
pub fn is_unsupported(offer: &Value) -> bool {
    let Some(Jws { header, .. }) = Jws::parse(offer) else {
        return false;
    };
    let method = header["kid"]
        .as_str()
        .and_then(|kid| kid.strip_prefix("did:")?.split(':').next());
    let is_other_alg = |alg| alg != "none" && !ALGORITHMS.contains(&alg);
    header["alg"].as_str().is_some_and(is_other_alg)
        || method.is_some_and(|method| !matches!(method, "web" | "key" | "jwk" | "pkh"))
}

/// The EIP-712 hash of an offer. Its domain names chain 1 on every network.
pub fn eip712_hash(payload: &Value) -> Option<B256> {
    let text = |name: &str| payload[name].as_str().map(str::to_owned);
    let number = |name: &str| match &payload[name] {
        Value::Null => Some(U256::ZERO),
        value => Entry::whole_number(value),
    };
    let offer = Offer {
        version: number("version")?,
        resourceUrl: text("resourceUrl")?,
        scheme: text("scheme")?,
        network: text("network")?,
        asset: text("asset")?,
        payTo: text("payTo")?,
        amount: text("amount")?,
        validUntil: number("validUntil")?,
    };
    let domain = eip712_domain! { name: "x402 offer", version: "1", chain_id: 1, };
    Some(offer.eip712_signing_hash(&domain))
}

fn open_eip712(offer: &Value) -> Option<VerifiedOffer> {
    let bytes: [u8; 65] = alloy::hex::decode_to_array(offer["signature"].as_str()?).ok()?;
    let parity = match bytes[64] {
        0 | 27 => false,
        1 | 28 => true,
        _ => return None,
    };
    let signature = Signature::from_bytes_and_parity(&bytes[..64], parity);
    let signer = signature
        .recover_address_from_prehash(&eip712_hash(&offer["payload"])?)
        .ok()?;
    // The EIP-712 type does not include `issuedAt`, so remove it or it would appear to be signed.
    let mut payload = offer["payload"].clone();
    payload.as_object_mut()?.remove("issuedAt");
    Some(VerifiedOffer {
        payload,
        key: PublicKey::Secp256k1(signer),
        kid: None,
    })
}

/// A compact JWS, not yet verified.
struct Jws<'a> {
    header: Value,
    payload: Value,
    signed_text: &'a str,
    signature: &'a str,
}

impl<'a> Jws<'a> {
    fn parse(offer: &'a Value) -> Option<Self> {
        let (signed_text, signature) = offer["signature"].as_str()?.rsplit_once('.')?;
        let (header, payload) = signed_text.split_once('.')?;
        let object = |part: &str| {
            json::strict(&base64url(part)?)
                .ok()
                .filter(Value::is_object)
        };
        Some(Self {
            header: object(header)?,
            payload: object(payload)?,
            signed_text,
            signature,
        })
    }

    fn open(self, published: &Published) -> Result<VerifiedOffer, SignatureFault> {
        let header = &self.header;
        let alg = header["alg"]
            .as_str()
            .filter(|alg| ALGORITHMS.contains(alg));
        let (Some(alg), Some(kid), None) = (alg, header["kid"].as_str(), header.get("crit")) else {
            return Err(SignatureFault::UnsupportedHeader);
        };
        let signature =
            base64url(self.signature).and_then(|bytes| <[u8; 64]>::try_from(bytes).ok());
        let signature = signature.ok_or(SignatureFault::Malformed)?;

        let candidates = match did_web::did_of(kid) {
            Some(did) => published.document(did)?.keys_for(kid),
            None => PublicKey::from_did(kid).into_iter().collect(),
        };
        if candidates.is_empty() {
            return Err(SignatureFault::UnknownKey);
        }
        let signed = |key: &PublicKey| key.verifies(alg, self.signed_text.as_bytes(), &signature);
        let key = candidates
            .into_iter()
            .find(signed)
            .ok_or(SignatureFault::Mismatch)?;
        Ok(VerifiedOffer {
            payload: self.payload,
            key,
            kid: Some(kid.to_owned()),
        })
    }
}
