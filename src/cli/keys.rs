//! `coldread keys`

use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};
use ed25519_dalek::SigningKey;
use serde::Serialize;

use super::output::{Format, name_of, table};
use super::{Usage, input};
use crate::config::Config;
use crate::report::keys::{KeyFolder, KeyRecord, secret};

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
struct Listing {
    keys: Vec<KeyRecord>,
}

pub fn run(command: Command, config: &Config, format: Format) -> Result<()> {
    let folder = KeyFolder::of(&config.data_dir);
    match command {
        Command::Show => {}
        Command::Import { file, kid } => folder.import(&read_key(&file)?, kid.as_deref())?,
        Command::Rotate => folder.import(&secret::random()?, None)?,
        Command::Revoke { kid, at } => revoke(&folder, &kid, at)?,
    }
    let keys = folder.records()?;
    format.print(&Listing { keys }, render)
}

fn revoke(folder: &KeyFolder, kid: &str, at: Option<DateTime<Utc>>) -> Result<()> {
    let now = Utc::now();
    if at.is_some_and(|at| at > now) {
        return Err(Usage("--at cannot be in the future".into()).into());
    }
    if folder.records()?.iter().all(|record| record.kid != kid) {
        return Err(Usage("no key has that id; `coldread keys show` lists them".into()).into());
    }
    folder.revoke(kid, at.unwrap_or(now))
}

/// The errors do not repeat the name, in case the key itself was given in its place.
fn read_key(file: &Path) -> Result<SigningKey, Usage> {
    let text = input::read(file, MAX_KEY_BYTES);
    let text = text.map_err(|error| Usage(format!("cannot read the key's file: {error}")))?;
    secret::parse(&text).ok_or_else(|| Usage(format!("the file is not {}", secret::FORMS)))
}

fn parse_kid(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    match (1..=64).contains(&text.len()) && text.chars().all(is_plain) {
        true => Ok(text.to_owned()),
        false => Err("expected 1 to 64 letters, digits, dots, dashes or underscores"),
    }
}

fn render(listing: &Listing) -> String {
    if listing.keys.is_empty() {
        return "No key yet. The first `serve` or `check` makes one.".into();
    }
    let rows = listing.keys.iter().map(|key| {
        [
            key.kid.clone(),
            name_of(key.status),
            key.public_key.clone(),
            key.created_at.clone(),
            key.revoked_at.clone().unwrap_or_default(),
        ]
    });
    table(["Id", "Status", "Public key", "Created", "Revoked"], rows)
}
