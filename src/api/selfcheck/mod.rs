//! Routes of the self-checks for sellers.

use super::Routes;
use crate::config::Config;

pub struct SelfChecks {}

impl SelfChecks {
    pub fn new(_config: &Config) -> anyhow::Result<Self> {
        Ok(Self {})
    }
}

pub fn routes() -> Routes {
    Routes::new()
}
