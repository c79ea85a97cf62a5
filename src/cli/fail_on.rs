//! `--fail-on` and `--ignore`: which faults fail a seller's CI.

use std::collections::BTreeSet;
use std::process::ExitCode;

use crate::report::{Level, Severity};

const EXIT_FAIL_ON: u8 = 3;

#[derive(clap::Args)]
pub struct FailOn {
    /// Exit 3 on a fault of the seller's that is this severe or worse
    #[arg(long, value_name = "LEVEL")]
    fail_on: Option<Threshold>,
    /// Rules that --fail-on leaves out, such as X007,S003; they are still shown
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = rule_id)]
    pub ignore: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Threshold {
    Amber,
    Red,
}

/// A rule that fired.
pub type FiredRule = (Severity, &'static str);

fn rule_id(text: &str) -> Result<String, &'static str> {
    match text.trim().as_bytes() {
        [letter, digits @ ..]
            if letter.is_ascii_alphabetic()
                && digits.len() == 3
                && digits.iter().all(u8::is_ascii_digit) =>
        {
            Ok(text.trim().to_ascii_uppercase())
        }
        _ => Err("expected the id of a finding or a signal, such as X007"),
    }
}

pub fn lint_faults(levels: &BTreeSet<(Level, &'static str)>) -> impl Iterator<Item = FiredRule> {
    levels.iter().map(|&(level, id)| match level {
        Level::Error => (Severity::Red, id),
        Level::Warn => (Severity::Amber, id),
        Level::Info => (Severity::Info, id),
    })
}

impl FailOn {
    pub fn ignores(&self, id: &str) -> bool {
        self.ignore.iter().any(|ignored| ignored == id)
    }

    /// Says on stderr which rules failed it.
    pub fn exit_code(&self, faults: impl Iterator<Item = FiredRule>) -> ExitCode {
        let least = match self.fail_on {
            None => return ExitCode::SUCCESS,
            Some(Threshold::Amber) => Severity::Amber,
            Some(Threshold::Red) => Severity::Red,
        };
        let failing = faults.filter(|(severity, id)| *severity >= least && !self.ignores(id));
        let ids: BTreeSet<&str> = failing.map(|(_, id)| id).collect();
        if ids.is_empty() {
            return ExitCode::SUCCESS;
        }
        super::output::complain(&format!("Failed on {}.", Vec::from_iter(ids).join(", ")));
        EXIT_FAIL_ON.into()
    }
}
