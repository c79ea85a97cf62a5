//! Replacing and revoking keys. A running daemon signs its next report with the new one.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use ed25519_dalek::SigningKey;

use super::{KeyFolder, KeyStatus, SECRET_FILE, secret};
use crate::util::time::timestamp;

impl KeyFolder {
    /// Signs with `key` from now on. The private half of the one before is gone.
    pub fn import(&self, key: &SigningKey, kid: Option<&str>) -> Result<()> {
        let _turn = self.lock()?;
        self.replace(key, kid)
    }

    /// If that key signs now, a new one takes over first. A revocation never moves to a later time.
    pub fn revoke(&self, kid: &str, at: DateTime<Utc>) -> Result<()> {
        let _turn = self.lock()?;
        let is_active = |record: &super::KeyRecord| record.status == KeyStatus::Active;
        if self
            .records()?
            .iter()
            .any(|record| record.kid == kid && is_active(record))
        {
            self.replace(&secret::random()?, None)?;
        }
        let mut records = self.records()?;
        let record = records.iter_mut().find(|record| record.kid == kid);
        let record = record.context("there is no such key")?;
        let earlier = record
            .revoked_at
            .as_ref()
            .and_then(|time| time.parse().ok());
        record.revoked_at = Some(timestamp(at.min(earlier.unwrap_or(at))));
        record.status = KeyStatus::Revoked;
        self.save(&records)
    }

    /// The public record is written first, since it may refuse the key. After a crash between the
    /// two writes, the old key still signs.
    fn replace(&self, key: &SigningKey, kid: Option<&str>) -> Result<()> {
        self.activate(key, kid)?;
        self.write(SECRET_FILE, &secret::to_pem(key))
    }
}
