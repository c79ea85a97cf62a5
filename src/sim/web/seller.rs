//! What a simulated seller says: its terms, and offers signed with throwaway keys.

use alloy::primitives::{Address, B256, Signature};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p256::ecdsa::signature::Signer;
use serde_json::{Value, json};

use crate::chain::BASE_USDC;
use crate::x402::offers::eip712_hash;

/// Sound version 2 terms: 0.01 USDC on Base.
pub fn terms(url: &str, pay_to: Address) -> Value {
    json!({
        "x402Version": 2,
        "resource": { "url": url, "description": "A simulated service", "mimeType": "application/json" },
        "accepts": [{
            "scheme": "exact",
            "network": "eip155:8453",
            "amount": "10000",
            "asset": BASE_USDC.to_string(),
            "payTo": pay_to.to_string(),
            "maxTimeoutSeconds": 300,
            "extra": { "name": "USD Coin", "version": "2" },
        }],
    })
}

/// The payload of an offer for the first entry of some terms. It never expires.
pub fn offer_payload(terms: &Value) -> Value {
    let mut payload =
        json!({ "version": 1, "resourceUrl": terms["resource"]["url"], "validUntil": 0 });
    for field in ["scheme", "network", "asset", "payTo", "amount"] {
        payload[field] = terms["accepts"][0][field].clone();
    }
    payload
}

pub fn with_offers(mut terms: Value, offers: &[Value]) -> Value {
    terms["extensions"]["offer-receipt"] = json!({ "info": { "offers": offers } });
    terms
}

/// A key that is one byte (1 to 254) repeated, and so no secret.
#[derive(Clone, Copy, Debug)]
pub enum OfferKey {
    Ed25519(u8),
    P256(u8),
    Secp256k1(u8),
}

impl OfferKey {
    /// The address of `Secp256k1(seed)`.
    pub fn address(seed: u8) -> Address {
        Address::from_private_key(&secp256k1(seed))
    }

    /// An EIP-712 offer by `Secp256k1(seed)`.
    pub fn eip712(seed: u8, payload: &Value) -> Value {
        let hash: B256 = eip712_hash(payload).expect("a whole payload");
        let signature = Signature::from(
            secp256k1(seed)
                .sign_prehash_recoverable(&hash.0)
                .expect("a 32-byte hash"),
        );
        let signature = alloy::hex::encode_prefixed(signature.as_bytes());
        json!({ "format": "eip712", "payload": payload, "signature": signature })
    }

    pub fn jws(self, kid: &str, payload: &Value) -> Value {
        let alg = match self {
            Self::Ed25519(_) => "EdDSA",
            Self::P256(_) => "ES256",
            Self::Secp256k1(_) => "ES256K",
        };
        let header = json!({ "alg": alg, "kid": kid });
        let text = format!(
            "{}.{}",
            encode(header.to_string()),
            encode(payload.to_string())
        );
        let signature = match self {
            Self::Ed25519(seed) => {
                encode(ed25519_dalek::Signer::sign(&ed25519(seed), text.as_bytes()).to_bytes())
            }
            Self::P256(seed) => encode(
                Signer::<p256::ecdsa::Signature>::sign(&p256(seed), text.as_bytes()).to_bytes(),
            ),
            Self::Secp256k1(seed) => encode(
                Signer::<k256::ecdsa::Signature>::sign(&secp256k1(seed), text.as_bytes())
                    .to_bytes(),
            ),
        };
        json!({ "format": "jws", "signature": format!("{text}.{signature}") })
    }

    pub fn did_key(self) -> String {
        let codec = match self {
            Self::Ed25519(_) => [0xed, 0x01],
            Self::P256(_) => [0x80, 0x24],
            Self::Secp256k1(_) => [0xe7, 0x01],
        };
        let bytes = [&codec[..], &self.public_bytes(true)].concat();
        format!("did:key:z{}", bs58::encode(bytes).into_string())
    }

    pub fn did_jwk(self) -> String {
        format!("did:jwk:{}", encode(self.jwk().to_string()))
    }

    /// A DID document that lists this key as `#key-1`.
    pub fn document(self, did: &str) -> Value {
        let method = json!({ "id": format!("{did}#key-1"), "type": "JsonWebKey2020", "publicKeyJwk": self.jwk() });
        json!({ "id": did, "verificationMethod": [method] })
    }

    fn jwk(self) -> Value {
        let bytes = self.public_bytes(false);
        let curve = match self {
            Self::Ed25519(_) => {
                return json!({ "kty": "OKP", "crv": "Ed25519", "x": encode(bytes) });
            }
            Self::P256(_) => "P-256",
            Self::Secp256k1(_) => "secp256k1",
        };
        json!({ "kty": "EC", "crv": curve, "x": encode(&bytes[1..33]), "y": encode(&bytes[33..]) })
    }

    fn public_bytes(self, compressed: bool) -> Vec<u8> {
        match self {
            Self::Ed25519(seed) => ed25519(seed).verifying_key().to_bytes().to_vec(),
            Self::P256(seed) => p256(seed)
                .verifying_key()
                .to_encoded_point(compressed)
                .as_bytes()
                .to_vec(),
            Self::Secp256k1(seed) => secp256k1(seed)
                .verifying_key()
                .to_encoded_point(compressed)
                .as_bytes()
                .to_vec(),
        }
    }
}

fn ed25519(seed: u8) -> ed25519_dalek::SigningKey {
    ed25519_dalek::SigningKey::from_bytes(&[seed; 32])
}

fn p256(seed: u8) -> p256::ecdsa::SigningKey {
    p256::ecdsa::SigningKey::from_slice(&[seed; 32]).expect("a seed of 1 to 254")
}

fn secp256k1(seed: u8) -> k256::ecdsa::SigningKey {
    k256::ecdsa::SigningKey::from_slice(&[seed; 32]).expect("a seed of 1 to 254")
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}
