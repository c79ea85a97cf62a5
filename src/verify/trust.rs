//! The public keys that a verifier trusts. A key is never trusted just because a report includes
//! it.

use anyhow::{Context, Result, ensure};

use chrono::{DateTime, Utc};
use ed25519_dalek::VerifyingKey;

use crate::report::keys::KeyFolder;
use crate::util::json;
use crate::util::text::base64url;

const BUILT_IN: &str = include_str!("../../PUBLIC_KEY.txt");

pub struct Trust {
    /// Each key with its id. One given on the command line has none, and matches any.
    trusted: Vec<(Option<String>, VerifyingKey)>,
    /// Each key with the time of its revocation, if that is stated.
    revoked: Vec<(VerifyingKey, Option<DateTime<Utc>>)>,
}

#[derive(Debug, PartialEq)]
pub enum KeyStanding {
    Trusted,
    Revoked,
    Unknown,
}

impl Trust {
    /// The keys of `PUBLIC_KEY.txt`, and those of the local installation.
    pub fn local(folder: &KeyFolder) -> Result<Self> {
        let mut trust = Self {
            trusted: Vec::new(),
            revoked: Vec::new(),
        };
        for line in BUILT_IN
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let (kid, key) = line
                .split_once(' ')
                .context("a line of PUBLIC_KEY.txt lacks its key")?;
            trust.trusted.push((
                Some(kid.to_owned()),
                parse_key(key).map_err(anyhow::Error::msg)?,
            ));
        }
        for record in folder.records()? {
            let key = parse_key(&record.public_key).map_err(anyhow::Error::msg)?;
            trust
                .revoked
                .extend(record.revoked_at.map(|time| (key, time.parse().ok())));
            trust.trusted.push((Some(record.kid), key));
        }
        Ok(trust)
    }

    pub fn add(&mut self, key: VerifyingKey) {
        self.trusted.push((None, key));
    }

    /// Applies the revocations in a keys file, and returns the keys that it lists. It does not
    /// start trusting any of them.
    pub fn revoke_from(&mut self, keys_file: &[u8]) -> Result<Vec<VerifyingKey>> {
        let file = json::strict(keys_file)?;
        ensure!(file["keys"].is_array(), "it has no list of keys");
        let mut listed = Vec::new();
        for record in json::items(&file["keys"]) {
            let Some(key) = record["public_key"]
                .as_str()
                .and_then(|key| parse_key(key).ok())
            else {
                continue;
            };
            if !record["revoked_at"].is_null() || record["status"] == "revoked" {
                let time = record["revoked_at"].as_str().unwrap_or_default();
                self.revoked.push((key, time.parse().ok()));
            }
            listed.push(key);
        }
        Ok(listed)
    }

    /// Ignores revocations after `time` (Unix seconds), for a report that is proven to have existed
    /// by then.
    pub fn ignore_revocations_after(&mut self, time: u64) {
        let is_later = |revoked_at: DateTime<Utc>| revoked_at.timestamp() > time.cast_signed();
        self.revoked
            .retain(|(_, revoked_at)| !revoked_at.is_some_and(is_later));
    }

    pub fn standing(&self, kid: &str, key: &VerifyingKey) -> KeyStanding {
        let matches = |(known_kid, known): &(Option<String>, _)| {
            known == key && known_kid.as_ref().is_none_or(|known| known == kid)
        };
        if self.revoked.iter().any(|(revoked, _)| revoked == key) {
            KeyStanding::Revoked
        } else if self.trusted.iter().any(matches) {
            KeyStanding::Trusted
        } else {
            KeyStanding::Unknown
        }
    }
}

pub fn parse_key(text: &str) -> Result<VerifyingKey, &'static str> {
    let bytes = base64url(text.trim());
    let key = bytes.and_then(|bytes| VerifyingKey::try_from(bytes.as_slice()).ok());
    key.ok_or("expected an Ed25519 public key: 32 bytes in base64url")
}
