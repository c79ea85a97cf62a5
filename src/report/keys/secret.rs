//! A private key as text.

use anyhow::Result;

use ed25519_dalek::SigningKey;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};

use crate::util::json;
use crate::util::text::base64url;

pub const FORMS: &str = "an Ed25519 private key in PEM, JWK, hex or base64url";

pub fn random() -> Result<SigningKey> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(anyhow::Error::msg)?;
    Ok(SigningKey::from_bytes(&seed))
}

/// Without the public half, since OpenSSL reads only that form.
pub fn to_pem(key: &SigningKey) -> String {
    let bytes = KeypairBytes {
        secret_key: key.to_bytes(),
        public_key: None,
    };
    let pem = bytes.to_pkcs8_pem(LineEnding::LF);
    pem.expect("32 bytes fit in PKCS#8").to_string()
}

pub fn parse(text: &str) -> Option<SigningKey> {
    let text = text.trim();
    if text.starts_with("-----BEGIN") {
        // A pasted key is often indented.
        let lines: Vec<&str> = text.lines().map(str::trim).collect();
        return SigningKey::from_pkcs8_pem(&lines.join("\n")).ok();
    }
    let bytes = match json::lenient(text.as_bytes()).filter(|jwk| jwk["crv"] == "Ed25519") {
        Some(jwk) => base64url(jwk["d"].as_str()?)?,
        None => alloy::hex::decode(text).ok().or_else(|| base64url(text))?,
    };
    SigningKey::try_from(bytes.as_slice()).ok()
}
