//! Rounded figures for display. No rule reads them.

use serde::{Serialize, Serializer};

/// A JSON number that prints as JavaScript's do: `1`, never `1.0`.
#[derive(Clone, Copy, Debug, PartialEq, utoipa::ToSchema)]
pub struct Number(pub f64);

impl Number {
    /// `part / whole` to `decimals` places, with ties rounded up.
    pub fn rounded(part: u64, whole: u64, decimals: u32) -> Self {
        let scale = 10u128.pow(decimals);
        let whole = u128::from(whole.max(1));
        let scaled = (2 * u128::from(part) * scale + whole) / (2 * whole);
        Self(scaled as f64 / scale as f64)
    }

    /// `part / whole` to six places, rounded down so that only the whole gives 1.
    pub fn share(part: u64, whole: u64) -> Self {
        let scaled = u128::from(part) * 1_000_000 / u128::from(whole.max(1));
        Self(scaled as f64 / 1e6)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        const EXACT_UP_TO: f64 = (1u64 << 53) as f64;
        match self.0.fract() == 0.0 && self.0 <= EXACT_UP_TO {
            true => out.serialize_u64(self.0 as u64),
            false => out.serialize_f64(self.0),
        }
    }
}
