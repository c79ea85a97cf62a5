//! `coldread keys`

use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};
use ed25519_dalek::SigningKey;
use serde::Serialize;

use super::output::{Format, TextTable, name_of};
use super::{UsageError, input};
use crate::app::{App, Caller, KeyChange};
use crate::report::keys::{KeyRecord, secret};

const MAX_KEY_BYTES: usize = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the public keys
    Show,
    /// Sign with your own key from now on; the one before is retired
    Import {
        /// An Ed25519 private key as PEM, JWK, hex or base64url; - for standard input
        file: PathBuf,
        /// The id under which its earlier reports were signed
        #[arg(long, value_parser = parse_kid)]
        kid: Option<String>,
    },
    /// Sign with a new key from now on; earlier reports stay valid
    Rotate,
    /// Declare a key stolen; if it signs now, a new one takes over
    Revoke {
        /// Its id, as `keys show` lists it
        kid: String,
        /// Since when it cannot be trusted, such as 2026-11-01T12:00:00Z [default: now]
        #[arg(long, value_name = "TIME")]
        at: Option<DateTime<Utc>>,
    },
}

#[derive(Serialize)]
struct KeyList {
    keys: Vec<KeyRecord>,
}

pub async fn run(command: Command, app: &App, format: Format) -> Result<()> {
    let now = Utc::now();
    match command {
        Command::Show => {}
        Command::Import { file, kid } => {
            let key = read_key(&file)?.into();
            app.change_keys(KeyChange::Import { key, kid })?;
        }
        Command::Rotate => app.change_keys(KeyChange::Rotate)?,
        Command::Revoke { at: Some(at), .. } if at > now => {
            return Err(UsageError("--at cannot be in the future".into()).into());
        }
        Command::Revoke { kid, at } => app.change_keys(KeyChange::Revoke {
            kid,
            at: at.unwrap_or(now),
        })?,
    }
    let keys = app.keys(Caller::OPERATOR).await?;
    format.print(&KeyList { keys }, render)
}

/// The errors do not repeat the name, in case the key itself was given in its place.
fn read_key(file: &Path) -> Result<SigningKey, UsageError> {
    let text = input::read(file, MAX_KEY_BYTES);
    let text = text.map_err(|error| UsageError(format!("cannot read the key's file: {error}")))?;
    secret::parse(&text).ok_or_else(|| UsageError(format!("the file is not {}", secret::FORMS)))
}

fn parse_kid(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    match (1..=64).contains(&text.len()) && text.chars().all(is_plain) {
        true => Ok(text.to_owned()),
        false => Err("expected 1 to 64 letters, digits, dots, dashes or underscores"),
    }
}

fn render(listing: &KeyList) -> String {
    if listing.keys.is_empty() {
        return "No key yet. The first `serve` or `check` makes one.".into();
    }
    TextTable::of(&listing.keys)
        .text("Id", |key| &key.kid)
        .text("Status", |key| name_of(key.status))
        .text("Public key", |key| &key.public_key)
        .text("Created", |key| &key.created_at)
        .text("Revoked", |key| key.revoked_at.as_deref().unwrap_or(""))
        .render()
}
