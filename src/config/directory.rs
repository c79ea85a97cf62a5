//! The `[directory]`, `[monitor]` and `[alerts]` tables.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::require;
use super::values::{SecretUrl, Span, secret_list, url_or_blank, urls};

const MOST_SOURCES: usize = 16;
const MOST_MONITORED: usize = 1000;
const SHORTEST_KEY_BYTES: usize = 16;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct DirectorySettings {
    #[serde(deserialize_with = "urls")]
    pub sources: Vec<SecretUrl>,
    pub refresh: Span,
    pub probes_per_minute: u32,
    pub host_rest: Span,
    pub max_mib: u64,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct MonitorSettings {
    #[serde(deserialize_with = "urls")]
    pub urls: Vec<SecretUrl>,
    pub every: Span,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Alerts {
    #[serde(default, deserialize_with = "url_or_blank")]
    pub webhook: Option<SecretUrl>,
    #[serde(default)]
    pub secret: WebhookKeys,
    pub format: AlertFormat,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum AlertFormat {
    /// Chosen from the webhook's URL.
    Auto,
    Event,
    Slack,
    Discord,
}

/// Every delivery is signed with each of these keys, so that a receiver can rotate keys without a
/// gap.
#[derive(Clone, Default, PartialEq)]
pub struct WebhookKeys(pub Vec<Vec<u8>>);

impl DirectorySettings {
    pub(super) fn check(&self) -> Result<(), String> {
        require(
            self.sources.len() <= MOST_SOURCES,
            &format!("directory.sources takes up to {MOST_SOURCES} lists"),
        )?;
        require(
            self.refresh.seconds() >= 1,
            "directory.refresh must be at least 1s",
        )
    }
}

impl MonitorSettings {
    pub(super) fn check(&self) -> Result<(), String> {
        require(
            self.urls.len() <= MOST_MONITORED,
            &format!("monitor.urls takes up to {MOST_MONITORED} URLs"),
        )?;
        require(
            self.every.seconds() >= 1,
            "monitor.every must be at least 1s",
        )
    }
}

impl fmt::Debug for WebhookKeys {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} keys", self.0.len())
    }
}

impl<'de> Deserialize<'de> for WebhookKeys {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let decode = |text: &String| {
            let encoded = text.trim().trim_start_matches("whsec_");
            let key = STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok();
            key.filter(|key| key.len() >= SHORTEST_KEY_BYTES)
        };
        let keys: Option<_> = secret_list(input)?.iter().map(decode).collect();
        keys.map(Self).ok_or_else(|| {
            D::Error::custom(format!(
                "expected whsec_ and at least {SHORTEST_KEY_BYTES} bytes in base64, \
                 such as the output of `openssl rand -base64 32`"
            ))
        })
    }
}
