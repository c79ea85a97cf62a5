//! Ownership tokens. They are computed, never stored.

use alloy::primitives::Address;
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use url::{Position, Url};

/// The claim that `owner` owns `endpoint`, with the secret from which its token is computed.
pub struct TokenClaim<'a> {
    pub secret: &'a [u8],
    pub endpoint: &'a Url,
    pub owner: Address,
}

/// A published token that was made for the claim.
#[derive(Debug, PartialEq)]
pub struct IssuedToken {
    pub token: String,
    pub expiry: Option<DateTime<Utc>>,
}

impl TokenClaim<'_> {
    /// Computes the token. An expiry is both covered by the MAC and appended as plain text, so a
    /// verifier can read it from the token.
    pub fn token(&self, expiry: Option<DateTime<Utc>>) -> String {
        let mut message = format!("{}\n{:#x}", normalised(self.endpoint), self.owner);
        let mut suffix = String::new();
        if let Some(expiry) = expiry {
            message += &format!("\n{}", expiry.timestamp());
            suffix = format!(".{}", expiry.timestamp());
        }
        let mac = Hmac::<Sha256>::new_from_slice(self.secret).expect("HMAC takes any key length");
        let digest = mac.chain_update(message).finalize().into_bytes();
        format!("tok_{}{suffix}", alloy::hex::encode(digest))
    }

    /// This claim's tokens among published lines, the longest-lived first.
    pub fn find(&self, lines: &[String]) -> Vec<IssuedToken> {
        let mut found: Vec<_> = lines.iter().filter_map(|line| self.read(line)).collect();
        found.sort_by_key(|found| (found.expiry.is_some(), std::cmp::Reverse(found.expiry)));
        found
    }

    fn read(&self, line: &str) -> Option<IssuedToken> {
        let line = line.trim();
        let expiry = match line.split_once('.') {
            Some((_, seconds)) => Some(DateTime::from_timestamp(seconds.parse().ok()?, 0)?),
            None => None,
        };
        let token = self.token(expiry);
        (token == line).then_some(IssuedToken { token, expiry })
    }
}

fn normalised(endpoint: &Url) -> String {
    let path = match endpoint.path() {
        "/" => "/",
        path => path.strip_suffix('/').unwrap_or(path),
    };
    format!("{}{path}", &endpoint[..Position::BeforePath])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoints_are_normalised() {
        for (endpoint, expected) in [
            ("HTTPS://A.Example:443/x/?q#f", "https://a.example/x"),
            ("https://a.example", "https://a.example/"),
            ("http://a.example:8080/X//", "http://a.example:8080/X/"),
        ] {
            assert_eq!(normalised(&endpoint.parse().unwrap()), expected);
        }
    }

    #[test]
    fn an_expiry_cannot_be_moved_or_dropped() {
        let claim = TokenClaim {
            secret: b"secret",
            endpoint: &"https://a.example".parse().unwrap(),
            owner: Address::ZERO,
        };
        let expiry = DateTime::from_timestamp(1000, 0);
        let token = claim.token(expiry);
        let edited = [".9000", ""].map(|suffix| token.replace(".1000", suffix));
        assert_eq!(claim.find(&edited), []);
        assert_eq!(
            claim.find(std::slice::from_ref(&token)),
            [IssuedToken { token, expiry }]
        );
    }
}
