//! Public keys in the forms that DIDs use, and signatures under them.

use alloy::primitives::{Address, B256, Signature};

use p256::ecdsa::signature::Verifier;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::util::json;
use crate::util::text::base64url;
use crate::x402::network::evm_address;

/// A secp256k1 key is held as its address, so that a JWK, a did:pkh and a
/// recovered EIP-712 signer all compare equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PublicKey {
    Secp256k1(Address),
    Ed25519(ed25519_dalek::VerifyingKey),
    P256(p256::ecdsa::VerifyingKey),
}

#[derive(Clone, Copy, Debug, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyType {
    Secp256k1,
    Ed25519,
    P256,
}

impl PublicKey {
    /// The key that is encoded in a did:key, did:jwk or did:pkh.
    pub fn from_did(did_url: &str) -> Option<Self> {
        let did = did_url.split('#').next()?;
        match did.strip_prefix("did:")?.split_once(':')? {
            ("key", multibase) => Self::from_multibase(multibase),
            ("jwk", encoded) => Self::from_jwk(&json::lenient(&base64url(encoded)?)?),
            ("pkh", account) => Self::from_account(account),
            _ => None,
        }
    }

    /// The key of a DID document's `verificationMethod`.
    pub fn from_method(method: &Value) -> Option<Self> {
        let text = |name: &str| method[name].as_str();
        Self::from_jwk(&method["publicKeyJwk"])
            .or_else(|| Self::from_multibase(text("publicKeyMultibase")?))
            .or_else(|| Self::from_account(text("blockchainAccountId")?))
            .or_else(|| evm_address(text("ethereumAddress")?).map(Self::Secp256k1))
    }

    pub fn key_type(&self) -> KeyType {
        match self {
            Self::Secp256k1(_) => KeyType::Secp256k1,
            Self::Ed25519(_) => KeyType::Ed25519,
            Self::P256(_) => KeyType::P256,
        }
    }

    pub fn address(&self) -> Option<Address> {
        match self {
            Self::Secp256k1(address) => Some(*address),
            _ => None,
        }
    }

    /// Whether `signature` is this key's under the JWS algorithm `alg`. High S is allowed.
    pub fn verifies(&self, alg: &str, message: &[u8], signature: &[u8; 64]) -> bool {
        match (self, alg) {
            (Self::Ed25519(key), "EdDSA") => key
                .verify_strict(message, &ed25519_dalek::Signature::from_bytes(signature))
                .is_ok(),
            (Self::P256(key), "ES256") => p256::ecdsa::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify(message, &signature).is_ok()),
            (Self::Secp256k1(address), "ES256K") => {
                let hash = B256::from_slice(&Sha256::digest(message));
                [false, true].into_iter().any(|parity| {
                    let signer = Signature::from_bytes_and_parity(signature, parity)
                        .recover_address_from_prehash(&hash);
                    signer.is_ok_and(|signer| signer == *address)
                })
            }
            _ => false,
        }
    }

    fn from_jwk(jwk: &Value) -> Option<Self> {
        let part = |name: &str| base64url(jwk[name].as_str()?);
        let point = || Some([vec![4], part("x")?, part("y")?].concat());
        match (jwk["kty"].as_str()?, jwk["crv"].as_str()?) {
            ("OKP", "Ed25519") => Self::ed25519(&part("x")?),
            ("EC", "P-256") => Self::p256(&point()?),
            ("EC", "secp256k1") => Self::secp256k1(&point()?),
            _ => None,
        }
    }

    fn from_multibase(text: &str) -> Option<Self> {
        // Limit the length first, because decoding base58 takes quadratic time.
        let digits = text
            .strip_prefix('z')
            .filter(|digits| digits.len() <= 128)?;
        match bs58::decode(digits).into_vec().ok()?.as_slice() {
            // Older documents omit the multicodec prefix of an Ed25519 key.
            bare if bare.len() == 32 => Self::ed25519(bare),
            [0xed, 0x01, key @ ..] => Self::ed25519(key),
            [0xe7, 0x01, key @ ..] => Self::secp256k1(key),
            [0x80, 0x24, key @ ..] => Self::p256(key),
            _ => None,
        }
    }

    /// A CAIP-10 account. A Solana account is itself an Ed25519 key.
    fn from_account(account: &str) -> Option<Self> {
        match account.split(':').collect::<Vec<_>>()[..] {
            ["eip155", _, address] => evm_address(address).map(Self::Secp256k1),
            ["solana", _, address] => Self::from_multibase(&format!("z{address}")),
            _ => None,
        }
    }

    fn ed25519(bytes: &[u8]) -> Option<Self> {
        ed25519_dalek::VerifyingKey::try_from(bytes)
            .ok()
            .map(Self::Ed25519)
    }

    fn p256(point: &[u8]) -> Option<Self> {
        p256::ecdsa::VerifyingKey::from_sec1_bytes(point)
            .ok()
            .map(Self::P256)
    }

    fn secp256k1(point: &[u8]) -> Option<Self> {
        let key = k256::ecdsa::VerifyingKey::from_sec1_bytes(point).ok()?;
        Some(Self::Secp256k1(Address::from_public_key(&key)))
    }
}
