//! The `[volume]` table, and the names of facilitators that are built in.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use alloy::primitives::Address;
use serde::Deserialize;

use super::require;
use super::values::addresses;
use crate::util::text::clean;

const LARGEST_SAMPLE: usize = 10_000;
const LONGEST_NAME: usize = 40;

static BUILT_IN: LazyLock<Facilitators> = LazyLock::new(|| {
    toml::from_str(include_str!("facilitators.toml")).expect("the built-in table is valid")
});

type Facilitators = BTreeMap<String, SenderList>;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(transparent)]
struct SenderList(#[serde(deserialize_with = "addresses")] Vec<Address>);

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct VolumeSettings {
    pub sample: usize,
    pub calls_per_day: u64,
    facilitators: Facilitators,
}

impl VolumeSettings {
    /// Facilitator names by sender address. The operator's entries override the built-in ones.
    pub fn names(&self) -> HashMap<Address, &str> {
        let mut names = HashMap::new();
        for (name, SenderList(addresses)) in BUILT_IN.iter().chain(&self.facilitators) {
            names.extend(addresses.iter().map(|&address| (address, name.as_str())));
        }
        names
    }

    pub(super) fn check(&self) -> Result<(), String> {
        require(
            self.sample <= LARGEST_SAMPLE,
            &format!("volume.sample must be 0 to {LARGEST_SAMPLE}"),
        )?;
        let is_plain = |name: &String| !name.is_empty() && clean(name, LONGEST_NAME) == *name;
        require(
            self.facilitators.keys().all(is_plain),
            &format!("volume.facilitators: a name must be 1 to {LONGEST_NAME} visible characters"),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_sender_has_one_name_until_the_operator_gives_another() {
        let listed: usize = BUILT_IN.values().map(|senders| senders.0.len()).sum();
        let mut settings = crate::config::Config::default().volume;
        assert_eq!((listed, settings.names().len()), (127, 127));
        let sender = BUILT_IN["coinbase"].0[0];
        assert_eq!(settings.names()[&sender], "coinbase");
        settings
            .facilitators
            .insert("a".into(), SenderList(vec![sender]));
        assert_eq!(settings.names()[&sender], "a");
    }
}
