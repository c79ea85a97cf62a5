//! Variable-length integers (LEB128), of which every packed column is made.

use alloy::primitives::B256;

use super::{Result, StoreError};
use crate::chain::Units;

/// The continuation bit of each byte in a word.
const MORE: u64 = 0x8080_8080_8080_8080;
const LEAST_OVER_A_WORD: u64 = 1 << 56;
/// Masks and shifts that join 7-bit groups: in pairs, in fours, then all eight.
const FOLDS: [(u64, u32); 3] = [
    (0x7f00_7f00_7f00_7f00, 1),
    (0x3fff_0000_3fff_0000, 2),
    (0x0fff_ffff_0000_0000, 4),
];

pub trait Pack {
    fn put(&mut self, number: u64);
    fn put_units(&mut self, units: Units);
}

impl Pack for Vec<u8> {
    #[inline]
    fn put(&mut self, number: u64) {
        match number {
            ..0x80 => self.push(number as u8),
            0x80..LEAST_OVER_A_WORD => put_word(self, number),
            _ => self.put_units(Units(number.into())),
        }
    }

    #[inline]
    fn put_units(&mut self, Units(mut number): Units) {
        while number >= u128::from(LEAST_OVER_A_WORD) {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        put_word(self, number as u64);
    }
}

/// The reverse of [`Unpack::in_one_word`].
#[inline]
fn put_word(bytes: &mut Vec<u8>, mut bits: u64) {
    let followed = (bits | 1).ilog2() / 7;
    for (upper, shift) in FOLDS.into_iter().rev() {
        bits = (bits & !(upper >> shift)) | (bits << shift & upper);
    }
    let end = bytes.len() + followed as usize + 1;
    let marks = MORE & ((1 << (8 * followed)) - 1);
    bytes.extend_from_slice(&(bits | marks).to_le_bytes());
    bytes.truncate(end);
}

/// Reads from the front of a slice. Bytes that end too soon mean a damaged index.
pub struct Unpack<'a>(pub &'a [u8]);

impl<'a> Unpack<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn byte(&mut self) -> Result<u8> {
        let Some((&byte, rest)) = self.0.split_first() else {
            return Err(StoreError::Damaged);
        };
        self.0 = rest;
        Ok(byte)
    }

    /// Decodes from one 8-byte load, since a branch per byte is often mispredicted. `None` if the
    /// number is longer, or fewer than eight bytes are left.
    #[inline]
    fn in_one_word(&mut self) -> Option<u64> {
        let word = u64::from_le_bytes(*self.0.first_chunk()?);
        let ends = !word & MORE;
        if ends == 0 {
            return None;
        }
        self.0 = self.0.get(ends.trailing_zeros() as usize / 8 + 1..)?;
        let mut bits = word & (ends ^ (ends - 1)) & !MORE;
        for (upper, shift) in FOLDS {
            bits = (bits & !upper) | (bits & upper) >> shift;
        }
        Some(bits)
    }

    /// Numbers stay under 2^56, so that adding a few cannot overflow.
    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        match self.in_one_word() {
            Some(number) => Ok(number),
            None => Ok(self.byte_by_byte(8)?.0 as u64),
        }
    }

    #[inline]
    pub fn units(&mut self) -> Result<Units> {
        match self.in_one_word() {
            Some(number) => Ok(Units(number.into())),
            None => self.byte_by_byte(18),
        }
    }

    #[inline]
    fn byte_by_byte(&mut self, most: u32) -> Result<Units> {
        let mut number = 0;
        for place in 0..most {
            let byte = self.byte()?;
            number |= u128::from(byte & 0x7f) << (7 * place);
            if byte < 0x80 {
                return Ok(Units(number));
            }
        }
        Err(StoreError::Damaged)
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        let Some((taken, rest)) = self.0.split_at_checked(count) else {
            return Err(StoreError::Damaged);
        };
        self.0 = rest;
        Ok(taken)
    }

    pub fn hash(&mut self) -> Result<B256> {
        self.bytes(32).map(B256::from_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leb128(number: u128) -> Vec<u8> {
        match number {
            ..0x80 => vec![number as u8],
            _ => [vec![number as u8 | 0x80], leb128(number >> 7)].concat(),
        }
    }

    #[test]
    fn numbers_of_every_length_are_leb128_whatever_follows_them() {
        let mut random = fastrand::Rng::with_seed(7);
        for bits in 0..126 {
            for number in [(1 << bits) - 1, 1 << bits, random.u128(..1 << bits)] {
                let (mut units, mut plain) = (Vec::new(), Vec::new());
                units.put_units(Units(number));
                plain.put(number as u64);
                assert_eq!(units, leb128(number));
                assert_eq!(plain, leb128((number as u64).into()));
                for after in [&[][..], &[0xff; 9], &[0; 9]] {
                    let bytes = [&units[..], after].concat();
                    let (mut as_units, mut as_number) = (Unpack(&bytes), Unpack(&bytes));
                    assert_eq!((as_units.units().unwrap().0, as_units.0), (number, after));
                    let small = (number < 1 << 56).then_some(number as u64);
                    assert_eq!(as_number.number().ok(), small);
                }
                assert!(Unpack(&units[..units.len() - 1]).units().is_err());
            }
        }
    }
}
