//! The versions of the demand rules. A report pins one, and each released one stays computable.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rules::{HISTORY_SECONDS, LONGEST_DEFAULT_WINDOW};
use crate::store::transfer::PositionRange;
use crate::store::{AddressId, Direction, Edition, FlowStream, SalesReader, Snapshot, StoreError};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    schemars::JsonSchema,
)]
#[schema(as = DemandRules)]
pub enum Rules {
    /// Frozen. It follows each buyer's largest funder.
    #[serde(rename = "demand/1")]
    V1,
    /// Frozen. It follows the value that left the subjects.
    #[serde(rename = "demand/2")]
    V2,
    /// It also finds closed circles and crawlers, asks where customers' money came from, and gives backing.
    #[default]
    #[serde(rename = "demand/3")]
    V3,
}

impl Rules {
    /// The reader of sales for these rules. Released rules keep the definition that they came with.
    pub fn sales<'s, 'a>(self, index: &'s Snapshot<'a>) -> SalesReader<'s, 'a> {
        index.sales_in(match self {
            Self::V1 | Self::V2 => Edition::Demand2,
            Self::V3 => Edition::Current,
        })
    }

    /// How far back from the end of a window funding is sought.
    pub fn history_seconds(self, window_seconds: u64) -> u64 {
        let window_and_a_week = window_seconds + HISTORY_SECONDS;
        match self {
            Self::V1 | Self::V2 => window_and_a_week,
            Self::V3 => window_and_a_week.max(LONGEST_DEFAULT_WINDOW + HISTORY_SECONDS),
        }
    }

    /// The flows of `wallets`, as this rule version sees them in an answer about `subjects`.
    pub fn flows<'a>(
        self,
        index: &Snapshot<'a>,
        wallets: &[AddressId],
        way: Direction,
        within: PositionRange,
        subjects: &[AddressId],
    ) -> Result<FlowStream<'a>, StoreError> {
        match self {
            Self::V1 => index.raw_flows(wallets, way, within),
            Self::V2 | Self::V3 => self.sales(index).flows(wallets, way, within, subjects),
        }
    }

    pub fn inflows<'a>(
        self,
        index: &Snapshot<'a>,
        wallets: &[AddressId],
        within: PositionRange,
        subjects: &[AddressId],
    ) -> Result<FlowStream<'a>, StoreError> {
        self.flows(index, wallets, Direction::Received, within, subjects)
    }
}
