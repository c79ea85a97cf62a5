//! The agents that the settings name.

use std::sync::Arc;

use crate::config::{Config, ConfigError};
use crate::trade::policy::Policy;

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub policy: Arc<Policy>,
}

/// In the order of `config.agents`.
pub struct Roster(Vec<Agent>);

impl Roster {
    pub fn of(config: &Config) -> Result<Self, ConfigError> {
        let agents = config.agents.iter().map(|(name, settings)| {
            let policy = Policy::parse(&settings.policy)
                .map_err(|problem| ConfigError(format!("settings: agents.{name}: {problem}")))?;
            Ok(Agent {
                name: name.clone(),
                policy: policy.into(),
            })
        });
        agents.collect::<Result<_, _>>().map(Self)
    }

    pub fn all(&self) -> &[Agent] {
        &self.0
    }
}
