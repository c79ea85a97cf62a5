//! The API key of Coinbase's or PayAI's facilitator, which signs a short-lived JWT for each request.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use ed25519_dalek::Signer;
use ed25519_dalek::pkcs8::DecodePrivateKey;
use hyper::Method;
use hyper::header::HeaderValue;
use rustls::SignatureScheme;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use url::{Position, Url};
use uuid::Uuid;

use crate::chain;
use crate::config::ConfigError;
use crate::net::{crypto_provider, host_of, is_loopback, is_within};
use crate::util::environment::variable;

const LIFETIME_SECONDS: u64 = 120;

#[derive(Clone, Copy)]
enum Issuer {
    Coinbase,
    PayAi,
}

enum JwtKey {
    Ed25519(Box<ed25519_dalek::SigningKey>),
    P256(Arc<dyn rustls::sign::Signer>),
}

pub struct ApiKey {
    issuer: Issuer,
    id: String,
    key: JwtKey,
}

impl Issuer {
    /// A key signs only for its issuer's domain, or for a proxy on this machine.
    fn all_for(facilitator: &Url) -> impl Iterator<Item = Self> {
        let domains = [
            (Self::Coinbase, "coinbase.com"),
            (Self::PayAi, "payai.network"),
        ];
        domains.into_iter().filter_map(|(issuer, domain)| {
            let is_own = facilitator.scheme() == "https" && is_within(host_of(facilitator), domain);
            (is_own || is_loopback(facilitator)).then_some(issuer)
        })
    }

    /// The names that its own package reads.
    fn variables(self) -> [&'static str; 2] {
        match self {
            Self::Coinbase => ["CDP_API_KEY_ID", "CDP_API_KEY_SECRET"],
            Self::PayAi => ["PAYAI_API_KEY_ID", "PAYAI_API_KEY_SECRET"],
        }
    }

    fn read_key(self, secret: &str) -> Result<JwtKey, &'static str> {
        let ed25519 = |key| JwtKey::Ed25519(Box::new(key));
        match self {
            Self::Coinbase => STANDARD
                .decode(secret)
                .ok()
                .and_then(|pair| {
                    ed25519_dalek::SigningKey::from_keypair_bytes(&pair.try_into().ok()?).ok()
                })
                .map(ed25519)
                .or_else(|| read_p256(secret))
                .ok_or("an Ed25519 key of 64 bytes in base64, or a P-256 key in PEM"),
            Self::PayAi => {
                let standard = secret
                    .trim_start_matches("payai_sk_")
                    .replace('-', "+")
                    .replace('_', "/");
                let der = STANDARD_NO_PAD.decode(standard.trim_end_matches('='));
                der.ok()
                    .and_then(|der| ed25519_dalek::SigningKey::from_pkcs8_der(&der).ok())
                    .map(ed25519)
                    .ok_or("payai_sk_ and an Ed25519 key as PKCS#8 in base64")
            }
        }
    }
}

/// The key file that Coinbase hands out is JSON, so line breaks often arrive as `\n`.
fn read_p256(pem: &str) -> Option<JwtKey> {
    let der = PrivateKeyDer::from_pem_slice(pem.replace("\\n", "\n").as_bytes()).ok()?;
    let key = crypto_provider().key_provider.load_private_key(der).ok()?;
    let signer = key.choose_scheme(&[SignatureScheme::ECDSA_NISTP256_SHA256])?;
    Some(JwtKey::P256(signer.into()))
}

impl ApiKey {
    /// `None` if no key is set for this facilitator. No error shows a key.
    pub fn from_environment(facilitator: &Url) -> Result<Option<Self>, ConfigError> {
        for issuer in Issuer::all_for(facilitator) {
            let [id_name, secret_name] = issuer.variables();
            let (id, secret) = match (variable(id_name), variable(secret_name)) {
                (None, None) => continue,
                (Some(id), Some(secret)) => (id, secret),
                _ => {
                    let rule = format!("{id_name} and {secret_name} must be set together");
                    return Err(ConfigError(rule));
                }
            };
            let key = issuer
                .read_key(&secret)
                .map_err(|expected| ConfigError(format!("{secret_name}: expected {expected}")))?;
            return Ok(Some(Self { issuer, id, key }));
        }
        Ok(None)
    }

    /// The `Authorization` header of one request.
    pub fn bearer(&self, method: &Method, url: &Url) -> anyhow::Result<HeaderValue> {
        let algorithm = match self.key {
            JwtKey::Ed25519(_) => "EdDSA",
            JwtKey::P256(_) => "ES256",
        };
        let now = chain::now();
        let mut header = json!({ "alg": algorithm, "kid": self.id, "typ": "JWT" });
        let mut claims = json!({ "sub": self.id, "iat": now, "exp": now + LIFETIME_SECONDS });
        match self.issuer {
            Issuer::Coinbase => {
                let place = &url[Position::BeforeHost..Position::AfterPath];
                header["nonce"] = Uuid::new_v4().simple().to_string().into();
                claims["iss"] = "cdp".into();
                claims["nbf"] = now.into();
                claims["uris"] = json!([format!("{method} {place}")]);
            }
            Issuer::PayAi => {
                claims["iss"] = "payai-merchant".into();
                claims["jti"] = Uuid::new_v4().to_string().into();
            }
        }
        let message = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        let message = message.join(".");
        let signature = URL_SAFE_NO_PAD.encode(self.key.sign(message.as_bytes())?);
        let mut bearer = HeaderValue::try_from(format!("Bearer {message}.{signature}"))?;
        bearer.set_sensitive(true);
        Ok(bearer)
    }
}

impl JwtKey {
    fn sign(&self, message: &[u8]) -> anyhow::Result<Vec<u8>> {
        Ok(match self {
            Self::Ed25519(key) => key.sign(message).to_vec(),
            // TLS writes the two numbers in DER, and a JWT side by side.
            Self::P256(key) => p256::ecdsa::Signature::from_der(&key.sign(message)?)?.to_vec(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_signs_only_for_its_issuer_or_this_machine() {
        for (url, expected) in [
            (
                "https://api.cdp.coinbase.com/platform/v2/x402",
                "CDP_API_KEY_ID",
            ),
            ("https://facilitator.payai.network", "PAYAI_API_KEY_ID"),
            ("http://facilitator.payai.network", ""),
            ("https://payai.network.other.example", ""),
            ("http://localhost:9", "CDP_API_KEY_ID PAYAI_API_KEY_ID"),
        ] {
            let url = url.parse().unwrap();
            let names = Issuer::all_for(&url).map(|issuer| issuer.variables()[0]);
            assert_eq!(names.collect::<Vec<_>>().join(" "), expected, "{url}");
        }
    }
}
