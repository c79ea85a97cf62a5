//! `coldread export`

use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(
    _args: Args,
    _config: &Config,
    _format: super::output::Format,
) -> anyhow::Result<()> {
    anyhow::bail!("there is nothing to export")
}
