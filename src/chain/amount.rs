//! USDC amounts.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use alloy::primitives::U256;
use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize, Serializer};

const UNITS_PER_USDC: u128 = 1_000_000;

/// An exact amount in atomic units, a million to the USDC. In JSON it is a decimal string.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Hash,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, pattern = "^[0-9]+$")]
pub struct Units(pub u128);

impl Units {
    /// The smallest transfer that says anything about its sender. Anyone can forge a smaller
    /// transfer in another's name, or send one for next to nothing.
    pub const SMALLEST_REAL: Self = Self(100);

    /// Far above USDC's supply, yet low enough that a sum of billions of transfers cannot overflow.
    pub const LARGEST_TRANSFER: Self = Self((1 << 88) - 1);

    pub fn saturating_from(units: U256) -> Self {
        Self(units.saturating_to())
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn is_real(self) -> bool {
        self >= Self::SMALLEST_REAL
    }

    /// Rounded down.
    pub fn whole_usdc(self) -> u128 {
        self.0 / UNITS_PER_USDC
    }

    /// The amount in USDC as a float, which the hosted ColdRead format requires. Use it for display
    /// only, never for sums.
    pub fn approximate_usdc(self) -> f64 {
        self.0 as f64 / UNITS_PER_USDC as f64
    }
}

impl Add for Units {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Units {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Units {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self(0), Add::add)
    }
}

impl From<Units> for String {
    fn from(units: Units) -> Self {
        units.0.to_string()
    }
}

impl TryFrom<String> for Units {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        digits.parse().map(Self)
    }
}

impl FromSql for Units {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        u64::column_result(value).map(|units| Self(units.into()))
    }
}

/// Writes a number as a string of decimal digits, since a JSON number loses digits past 2^53.
pub fn as_digits<S: Serializer>(number: &U256, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(number)
}

/// Exact USDC, such as `0.005` or `12`.
impl fmt::Display for Units {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = format!("{}.{:06}", self.0 / UNITS_PER_USDC, self.0 % UNITS_PER_USDC);
        out.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_print_exactly() {
        let shown = [0, 5_000, 10_000_000, (1 << 64) + 1].map(|units| Units(units).to_string());
        assert_eq!(shown, ["0", "0.005", "10", "18446744073709.551617"]);
    }
}
