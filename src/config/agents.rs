//! `[agents.NAME]` and `[payments]`

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::require;
use super::values::{Retain, Tokens};
use crate::util::time::DAY;

const LONGEST_NAME: usize = 40;
/// Decisions look this far back in an agent's payment history, so it must be kept as long.
const SHORTEST_RETAIN: u64 = 30 * DAY;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub token: Tokens,
    /// The same format as a request's `policy`, and parsed by the same code.
    #[serde(default)]
    pub policy: Value,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct PaymentsSettings {
    pub retain: Retain,
}

pub(super) fn check(
    agents: &BTreeMap<String, AgentSettings>,
    api_tokens: &Tokens,
) -> Result<(), String> {
    let mut taken = vec![api_tokens];
    for (name, agent) in agents {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let is_a_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.len() <= LONGEST_NAME
            && name.chars().all(is_plain);
        let rule = format!(
            "agents: a name has up to {LONGEST_NAME} letters, digits, - and _, and starts with a \
             letter or digit"
        );
        require(is_a_name, &rule)?;
        require(
            !agent.token.is_empty(),
            &format!("agents.{name}.token is empty"),
        )?;
        let is_own = taken.iter().all(|other| !agent.token.overlaps(other));
        let rule = format!("agents.{name}.token is also another agent's, or is in api.tokens");
        require(is_own, &rule)?;
        taken.push(&agent.token);
    }
    Ok(())
}

impl PaymentsSettings {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_short = matches!(self.retain, Retain::For(span) if span.seconds() < SHORTEST_RETAIN);
        require(!is_short, "payments.retain must be 30d or more")
    }
}
