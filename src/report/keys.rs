//! The signing key, and the public record of every key that has signed here.
//!
//! Both are in `data_dir/keys`: `signing.key` is secret, `public.json` is not.

use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use chrono::Utc;
use ed25519_dalek::{Signer as _, SigningKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::timestamp;
use crate::{db, json, text};

const SECRET_FILE: &str = "signing.key";
const PUBLIC_FILE: &str = "public.json";
const MAX_FILE_BYTES: u64 = 1 << 20;
/// What comes before the 32-byte seed in an Ed25519 PKCS#8 file (RFC 8410).
const PKCS8_PREFIX: [u8; 16] = alloy::hex!("302e020100300506032b657004220420");

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyRecord {
    pub kid: String,
    alg: String,
    pub public_key: String,
    encoding: String,
    created_at: String,
    pub revoked_at: Option<String>,
    status: KeyStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum KeyStatus {
    Active,
    /// It signs no more, and its reports stay valid.
    Retired,
}

pub struct KeyFolder(PathBuf);

pub struct Signer {
    key: SigningKey,
    pub record: KeyRecord,
}

impl Signer {
    /// The signature, in unpadded base64url.
    pub fn sign(&self, message: &str) -> String {
        URL_SAFE_NO_PAD.encode(self.key.sign(message.as_bytes()).to_bytes())
    }
}

impl KeyFolder {
    pub fn of(data_dir: &Path) -> Self {
        Self(data_dir.join("keys"))
    }

    /// The public keys; none if no key was made yet. Creates nothing.
    pub fn records(&self) -> Result<Vec<KeyRecord>> {
        let Some(text) = self.read(PUBLIC_FILE)? else {
            return Ok(Vec::new());
        };
        serde_json::from_str(&text)
            .with_context(|| format!("{} is damaged", self.0.join(PUBLIC_FILE).display()))
    }

    /// Takes the key in `signing.key`, or makes one.
    pub fn signer(&self) -> Result<Signer> {
        let turn = db::lock_file(&self.0, "keys")?;
        turn.lock()?;
        let key = SigningKey::from_bytes(&self.seed()?);
        let record = self.activate(URL_SAFE_NO_PAD.encode(key.verifying_key()))?;
        Ok(Signer { key, record })
    }

    fn seed(&self) -> Result<[u8; 32]> {
        if let Some(text) = self.read(SECRET_FILE)? {
            let path = self.0.join(SECRET_FILE);
            return parse_seed(&text).with_context(|| {
                format!(
                    "{} is not an Ed25519 private key in PEM, JWK, hex or \
                    base64url; restore it from a backup",
                    path.display()
                )
            });
        }
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(anyhow::Error::msg)?;
        let der = STANDARD.encode([&PKCS8_PREFIX[..], &seed].concat());
        self.write(
            SECRET_FILE,
            &format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n"),
        )?;
        Ok(seed)
    }

    /// Records this key as the one that signs, and any other as retired.
    fn activate(&self, public_key: String) -> Result<KeyRecord> {
        let mut records = self.records()?;
        let known = records
            .iter()
            .position(|record| record.public_key == public_key);
        let mut record =
            known.map_or_else(|| KeyRecord::new(public_key), |index| records.remove(index));
        ensure!(
            record.revoked_at.is_none(),
            "the signing key {} is revoked; move {SECRET_FILE} away to make a new one",
            record.kid
        );
        if known.is_none() || record.status != KeyStatus::Active {
            record.status = KeyStatus::Active;
            for old in &mut records {
                old.status = KeyStatus::Retired;
            }
            records.insert(0, record.clone());
            self.write(PUBLIC_FILE, &serde_json::to_string_pretty(&records)?)?;
            // Other users of the machine verify with it.
            std::fs::set_permissions(self.0.join(PUBLIC_FILE), Permissions::from_mode(0o644))?;
            tracing::info!(
                kid = record.kid,
                public_key = record.public_key,
                "reports are now signed by a new key"
            );
        }
        Ok(record)
    }

    fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.0.join(name);
        match text::read_file(&path, MAX_FILE_BYTES) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            other => other
                .map(Some)
                .with_context(|| format!("cannot read {}", path.display())),
        }
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        crate::db::write_private(&self.0.join(name), text)
    }
}

impl KeyRecord {
    fn new(public_key: String) -> Self {
        let now = Utc::now();
        Self {
            // Installations that start on the same day still get different ids.
            kid: format!(
                "coldread-{}-{:.8}",
                now.date_naive(),
                json::sha256_hex(&public_key)
            ),
            alg: "Ed25519".into(),
            public_key,
            encoding: "raw 32 bytes, base64url".into(),
            created_at: timestamp(now),
            revoked_at: None,
            status: KeyStatus::Active,
        }
    }
}

fn parse_seed(text: &str) -> Option<[u8; 32]> {
    let text = text.trim();
    let bytes = if text.starts_with("-----BEGIN PRIVATE KEY") {
        let body: String = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with("-----"))
            .collect();
        STANDARD
            .decode(body)
            .ok()?
            .strip_prefix(&PKCS8_PREFIX)?
            .to_vec()
    } else if let Some(jwk) = json::lenient(text.as_bytes()).filter(|jwk| jwk["crv"] == "Ed25519") {
        URL_SAFE_NO_PAD.decode(jwk["d"].as_str()?).ok()?
    } else {
        let from_base64 = || URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok();
        alloy::hex::decode(text).ok().or_else(from_base64)?
    };
    bytes.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_made_once_and_kept_private() {
        let data = tempfile::tempdir().unwrap();
        let folder = KeyFolder::of(data.path());
        assert!(folder.records().unwrap().is_empty());
        assert_eq!(std::fs::read_dir(data.path()).unwrap().count(), 0);

        let kids: Vec<String> = std::thread::scope(|scope| {
            let racers = [(); 4].map(|()| scope.spawn(|| folder.signer().unwrap().record.kid));
            racers.map(|racer| racer.join().unwrap()).into()
        });
        assert!(kids.iter().all(|kid| *kid == kids[0]));
        let mode = folder
            .0
            .join(SECRET_FILE)
            .metadata()
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600);
    }

    #[test]
    fn an_own_key_is_taken_in_each_form_and_the_old_one_is_retired() {
        let data = tempfile::tempdir().unwrap();
        let folder = KeyFolder::of(data.path());
        folder.signer().unwrap();
        let seed = [0xfb; 32];
        let encoded = URL_SAFE_NO_PAD.encode(seed);
        for form in [
            format!("\u{feff}{encoded}\r\n"),
            alloy::hex::encode(seed),
            format!(r#"{{"kty":"OKP","crv":"Ed25519","d":"{encoded}"}}"#),
        ] {
            folder.write(SECRET_FILE, &form).unwrap();
            assert_eq!(folder.signer().unwrap().key.to_bytes(), seed);
        }
        let statuses: Vec<_> = folder
            .records()
            .unwrap()
            .iter()
            .map(|record| record.status)
            .collect();
        assert_eq!(statuses, [KeyStatus::Active, KeyStatus::Retired]);
    }

    #[test]
    fn a_damaged_key_is_neither_replaced_nor_shown() {
        let data = tempfile::tempdir().unwrap();
        let folder = KeyFolder::of(data.path());
        folder.signer().unwrap();
        folder.write(SECRET_FILE, "half-a-secret").unwrap();
        let error = format!("{:#}", folder.signer().err().unwrap());
        assert!(
            error.contains(SECRET_FILE) && !error.contains("half-a-secret"),
            "{error}"
        );
        assert_eq!(folder.read(SECRET_FILE).unwrap().unwrap(), "half-a-secret");
    }
}
