//! The HMAC key for ownership tokens. Every published token depends on it, so it is never replaced.

use std::path::Path;

use anyhow::Result;

use crate::config::ConfigError;
use crate::db;

const VARIABLE: &str = "TRUST_ATTEST_OWNERSHIP_SECRET";
const FILE: &str = "ownership.secret";
const MIN_CHARS: usize = 32;

/// From the environment; else from the data folder, where it is made on first use.
pub fn load(data_dir: &Path) -> Result<String> {
    let Some(given) = std::env::var_os(VARIABLE).filter(|given| !given.is_empty()) else {
        return db::kept_secret(data_dir, FILE);
    };
    let secret = given.into_string().ok();
    let secret = secret.filter(|secret| secret.chars().count() >= MIN_CHARS);
    let rule = format!("{VARIABLE} must be {MIN_CHARS} or more characters of text");
    Ok(secret.ok_or(ConfigError(rule))?)
}
