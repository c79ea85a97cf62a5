//! Packs the figures that listings are ordered by into one small number. Lower is better.
//!
//! The order is by whole dollars of backing, then seen customers, then all customers. Three exact
//! figures would not fit, so each is rounded as a floating-point number is.

use crate::chain::Units;

pub const BITS: u32 = 25;
const EXPONENT_BITS: u32 = 4;

/// A figure is `None` if it was not counted.
pub fn of(backing: Option<Units>, seen_customers: Option<u64>, customers: Option<u64>) -> u32 {
    let dollars = backing.map_or(0, Units::whole_usdc);
    let seen = u128::from(seen_customers.unwrap_or(0));
    // Unknown customers rank below none.
    let all = customers.map_or(0, |customers| u128::from(customers) + 1);
    // Most sellers have no backing, so their customers get all the bits.
    let figures: &[(u128, u32)] = match dollars {
        0 => &[(seen, 12), (all, 12)],
        _ => &[(dollars, 10), (seen, 9), (all, 5)],
    };
    let append =
        |packed: u32, &(figure, bits): &(u128, u32)| (packed << bits) | rounded(figure, bits);
    let strength = figures.iter().fold(u32::from(dollars > 0), append);
    (1 << BITS) - 1 - strength
}

/// Keeps the order of figures. It is exact below 2 to the power `bits - 3`.
fn rounded(figure: u128, bits: u32) -> u32 {
    let mantissa_bits = bits - EXPONENT_BITS;
    let exponent = figure.max(1).ilog2().saturating_sub(mantissa_bits);
    let code = (u128::from(exponent) << mantissa_bits) + (figure >> exponent);
    code.min((1 << bits) - 1) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_is_exact_for_small_figures_and_never_reverses_an_order() {
        for bits in [5, 9, 10, 12] {
            let codes = Vec::from_iter((0..200_000).map(|figure| rounded(figure, bits)));
            assert!(codes.is_sorted());
            assert!((0..1 << (bits - 3)).all(|figure| codes[figure] == figure as u32));
            assert_eq!(rounded(u128::MAX, bits), (1 << bits) - 1);
        }
    }
}
