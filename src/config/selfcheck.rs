//! Settings of the self-checks for sellers. A count of zero turns its limit off.

use serde::Deserialize;

use super::Origin;
use super::values::Deadline;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct SelfCheckSettings {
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
