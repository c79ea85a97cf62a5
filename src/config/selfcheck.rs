//! Settings of the self-checks for sellers. A count of zero turns its limit off.

use std::time::Duration;

use serde::Deserialize;

use super::Origin;
use super::values::Deadline;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct SelfCheck {
    pub allowed_origins: Vec<Origin>,

    pub ownership: bool,
    pub challenges_per_5_minutes: u32,
    pub proofs_per_5_minutes: u32,

    pub x402: bool,
    pub x402_per_10_minutes: u32,
    pub x402_per_host_per_hour: u32,
    pub x402_per_hour: u32,
    pub x402_deadline: Deadline,

    pub repo: bool,
    pub repo_anonymous: bool,
    pub repo_per_10_minutes: u32,
    /// By default it depends on whether there is a GitHub token.
    pub repo_per_hour: Option<u32>,
    pub repo_deadline: Deadline,
}

impl Default for SelfCheck {
    fn default() -> Self {
        Self {
            allowed_origins: Vec::new(),
            ownership: true,
            challenges_per_5_minutes: 30,
            proofs_per_5_minutes: 10,
            x402: true,
            x402_per_10_minutes: 8,
            x402_per_host_per_hour: 12,
            x402_per_hour: 200,
            x402_deadline: Deadline(Duration::from_secs(45)),
            repo: true,
            repo_anonymous: false,
            repo_per_10_minutes: 6,
            repo_per_hour: None,
            repo_deadline: Deadline(Duration::from_secs(30)),
        }
    }
}
