//! Routes of the gate and the market checks.

use super::Routes;
use crate::config::Config;

pub struct Trade {}

impl Trade {
    pub fn new(
        _config: &Config,
        _payers: std::sync::Arc<crate::payers::Payers>,
    ) -> anyhow::Result<Self> {
        Ok(Self {})
    }
}

pub fn routes() -> Routes {
    Routes::new()
}
