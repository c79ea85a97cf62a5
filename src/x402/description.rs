//! What a seller says is for sale.

use super::Challenge;
use crate::util::{json, text};

const MAX_CHARS: usize = 1200;

impl Challenge {
    /// The seller's description, or an empty string. Each x402 version and each discovery list
    /// keeps it in a different field.
    pub fn description(&self) -> String {
        let own = [&self.raw, &self.raw["resource"], &self.raw["metadata"]].into_iter();
        let places = own.chain(json::items(&self.raw["accepts"]));
        let mut texts = places.filter_map(|place| place["description"].as_str().map(str::trim));
        text::clean(
            texts.find(|text| !text.is_empty()).unwrap_or_default(),
            MAX_CHARS,
        )
    }
}
