//! The parts of a block header that coldread reads.

use std::fmt;
use std::sync::LazyLock;

use alloy::primitives::{B256, Bloom, BloomInput};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

use super::{BASE_USDC, TRANSFER_TOPIC};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    #[serde(deserialize_with = "quantity")]
    pub number: u64,
    pub hash: B256,
    #[serde(default)]
    pub parent_hash: Option<B256>,
    #[serde(deserialize_with = "quantity")]
    pub timestamp: u64,
    #[serde(default, deserialize_with = "bloom")]
    pub logs_bloom: Option<Bloom>,
}

impl Header {
    /// Whether the block's Bloom filter matches a USDC transfer, or `None` if the header has no
    /// filter. `false` is certain, but `true` can be a false positive.
    pub fn may_hold_transfer(&self) -> Option<bool> {
        static TRANSFER: LazyLock<Bloom> = LazyLock::new(|| {
            let mut bloom = Bloom::from(BloomInput::Raw(BASE_USDC.as_slice()));
            bloom.accrue(BloomInput::Raw(TRANSFER_TOPIC.as_slice()));
            bloom
        });
        Some(self.logs_bloom?.contains(&TRANSFER))
    }
}

/// Treats a malformed Bloom filter as missing, so that the rest of the header is still usable.
fn bloom<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Bloom>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    Ok(text.and_then(|text| text.parse().ok()))
}

fn quantity<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    Quantity::deserialize(input).map(|quantity| quantity.0)
}

/// A block number, time or index: hex by the standard, a plain number from some providers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity(pub u64);

impl Quantity {
    /// No real block number or timestamp comes near this, and below it our arithmetic cannot
    /// overflow.
    pub const LARGEST: u64 = (1 << 40) - 1;

    #[inline]
    pub fn from_hex(text: &str) -> Option<Self> {
        let number = u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()?;
        (number <= Self::LARGEST).then_some(Self(number))
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(QuantityVisitor)
    }
}

struct QuantityVisitor;

impl Visitor<'_> for QuantityVisitor {
    type Value = Quantity;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a hex quantity")
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Quantity, E> {
        if number > Quantity::LARGEST {
            return Err(E::custom("a quantity is too large"));
        }
        Ok(Quantity(number))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Quantity, E> {
        Quantity::from_hex(text).ok_or_else(|| E::custom("a quantity is not hex, or is too large"))
    }
}
