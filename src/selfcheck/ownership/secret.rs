//! The secret behind the tokens. Every published proof depends on it, so it is never replaced.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::config::ConfigError;
use crate::{db, text};

const VARIABLE: &str = "TRUST_ATTEST_OWNERSHIP_SECRET";
const FILE: &str = "ownership.secret";
const MIN_CHARS: usize = 32;

/// From the environment; else from the data folder, where it is made on first use.
pub fn load(data_dir: &Path) -> Result<String> {
    let is_long = |secret: &str| secret.chars().count() >= MIN_CHARS;
    if let Some(given) = std::env::var_os(VARIABLE).filter(|given| !given.is_empty()) {
        let fault = || {
            ConfigError(format!(
                "{VARIABLE} must be {MIN_CHARS} or more characters of text"
            ))
        };
        let given = given.into_string().ok().filter(|secret| is_long(secret));
        return Ok(given.ok_or_else(fault)?);
    }
    let folder = data_dir.join("keys");
    let turn = db::lock_file(&folder, "keys")?;
    turn.lock()?;
    let path = folder.join(FILE);
    let secret = match text::read_file(&path, 4096) {
        Err(error) if error.kind() == ErrorKind::NotFound => make(&path)?,
        kept => kept.with_context(|| format!("cannot read {}", path.display()))?,
    };
    ensure!(
        is_long(secret.trim()),
        "{} is damaged; restore it, or delete it and void every ownership proof",
        path.display()
    );
    Ok(secret.trim().to_owned())
}

fn make(path: &Path) -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|cause| anyhow::anyhow!("no randomness: {cause}"))?;
    let secret = alloy::hex::encode(bytes);
    db::write_private(path, &format!("{secret}\n"))?;
    Ok(secret)
}
