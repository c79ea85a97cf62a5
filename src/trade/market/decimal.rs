//! Exact numbers for amounts, prices and ratios. A float appears only when one is printed.

use std::fmt;

use alloy::primitives::{U256, U512};
use serde::{Serialize, Serializer};
use serde_json::Value;
use utoipa::ToSchema;

use crate::chain::as_digits;
use crate::config::trade::MOST_DECIMALS;
use crate::util::json;

const PLACES: u8 = MOST_DECIMALS;
const MOST_DIGITS: usize = 200;
/// Room for any float. A larger one would only make a long row of zeros to read.
const LARGEST_EXPONENT: usize = 400;

/// An amount in a token's smallest unit. In JSON it is a decimal string.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = RawAmount, value_type = String, pattern = "^[0-9]+$")]
pub struct Raw(#[serde(serialize_with = "as_digits")] pub U256);

/// A number from zero up, to 36 places. Results round down, and saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = f64)]
pub struct Decimal(U256);

impl Decimal {
    pub const ZERO: Self = Self(U256::ZERO);

    pub fn whole(number: u64) -> Self {
        Self::scaled(number, 0)
    }

    /// `digits` with the point moved `places` to the left.
    pub fn scaled(digits: u64, places: u8) -> Self {
        Self::of_raw(U256::from(digits), places)
    }

    pub fn of_raw(raw: U256, decimals: u8) -> Self {
        Self(raw.saturating_mul(power_of_ten(PLACES.saturating_sub(decimals))))
    }

    pub fn to_raw(self, decimals: u8) -> U256 {
        self.0 / power_of_ten(PLACES.saturating_sub(decimals))
    }

    /// Reads digits with an optional point and exponent, such as `12`, `0.25` or `2e-5`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}");
        if !(1..=MOST_DIGITS).contains(&digits.len())
            || !digits.bytes().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        let exponent = exponent
            .parse::<isize>()
            .ok()
            .filter(|exponent| exponent.unsigned_abs() <= LARGEST_EXPONENT)?;
        // Padding or cutting the digits moves the point.
        let kept = whole
            .len()
            .saturating_add_signed(exponent + isize::from(PLACES));
        let units = format!("0{digits:0<kept$.kept$}");
        U256::from_str_radix(&units, 10).ok().map(Self)
    }

    /// A JSON number, or a string that holds one.
    pub fn from_json(value: &Value) -> Option<Self> {
        Self::parse(json::scalar_text(value)?.trim())
    }

    /// `None` if `whole` is zero.
    pub fn ratio(part: U256, whole: U256) -> Option<Self> {
        multiply_divide(part, power_of_ten(PLACES), whole).map(Self)
    }

    /// By how many percent `got` falls short of `due`; zero if it does not.
    pub fn shortfall_pct(got: U256, due: U256) -> Self {
        let share = Self::ratio(due.saturating_sub(got), due).unwrap_or_default();
        share.times(Self::whole(100))
    }

    pub fn times(self, other: Self) -> Self {
        Self(multiply_divide(self.0, other.0, power_of_ten(PLACES)).unwrap_or_default())
    }

    /// `None` if `other` is zero.
    pub fn over(self, other: Self) -> Option<Self> {
        Self::ratio(self.0, other.0)
    }

    /// Zero if `other` is larger.
    pub fn less(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// Drops what follows `places` decimals.
    pub fn cut(self, places: u8) -> Self {
        Self::of_raw(self.to_raw(places), places)
    }

    /// For display, never for sums.
    pub fn approximate(self) -> f64 {
        self.to_string().parse().unwrap_or_default()
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&human(self.0, PLACES))
    }
}

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.to_string().parse() {
            Ok(whole) => out.serialize_u32(whole),
            Err(_) => out.serialize_f64(self.approximate()),
        }
    }
}

/// A raw amount in whole tokens, exactly: `1.5`, `12`.
pub fn human(raw: U256, decimals: u8) -> String {
    let places = usize::from(decimals);
    let digits = format!("{:0>width$}", raw.to_string(), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    match fraction.trim_end_matches('0') {
        "" => whole.to_owned(),
        fraction => format!("{whole}.{fraction}"),
    }
}

fn power_of_ten(exponent: u8) -> U256 {
    U256::from(10).saturating_pow(U256::from(exponent))
}

fn multiply_divide(left: U256, right: U256, divisor: U256) -> Option<U256> {
    let product: U512 = left.widening_mul(right);
    Some(product.checked_div(U512::from(divisor))?.saturating_to())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_exactly() {
        for (text, shown) in [
            ("0.29", "0.29"),
            ("2e-5", "0.00002"),
            ("1.5E+3", "1500"),
            (".5", "0.5"),
            ("1e-99", "0"),
        ] {
            assert_eq!(Decimal::parse(text).unwrap().to_string(), shown);
        }
        for text in [
            "", ".", "-1", "1e", "0x10", "1_0", "1e60", "0e401", "1e99999", "NaN", "1.2.3",
        ] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
        // As a float, 0.29 million rounds down to 289,999.
        assert_eq!(
            Decimal::from_json(&0.29.into()).unwrap().to_raw(6),
            U256::from(290_000)
        );
    }

    #[test]
    fn arithmetic_neither_overflows_nor_divides_by_zero() {
        let huge = Decimal::of_raw(U256::MAX, 0);
        assert_eq!(huge.times(huge), huge);
        assert_eq!(huge.over(Decimal::ZERO), None);
        let shortfall = |got: u64| Decimal::shortfall_pct(U256::from(got), U256::from(200));
        assert_eq!(
            [shortfall(199), shortfall(201)],
            [Decimal::scaled(5, 1), Decimal::ZERO]
        );
    }
}
