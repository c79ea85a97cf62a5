//! A report as it is stored: deflated against a fixed one, since most of their text is the same.

use std::io::{self, ErrorKind, Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;

use super::Envelope;

/// Stored reports refer to its bytes, so it never changes. Another would need a new `FORMAT`.
const DICTIONARY: &[u8] = include_bytes!("dictionary.json");
/// The first byte of what is stored.
const FORMAT: u8 = 1;

/// The part of one deflate stream that follows the dictionary.
pub fn pack(text: &str) -> io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(DICTIONARY)?;
    // This ends a block, and keeps the window.
    encoder.flush()?;
    *encoder.get_mut() = vec![FORMAT];
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

/// The first release stored the JSON itself.
pub fn unpack(stored: &[u8]) -> io::Result<Vec<u8>> {
    let packed = match stored {
        [b'{', ..] => return Ok(stored.to_vec()),
        [FORMAT, packed @ ..] => packed,
        _ => {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "a stored report is damaged",
            ));
        }
    };
    // An uncompressed block (RFC 1951, 3.2.4) puts the dictionary into the decoder's window.
    let length = DICTIONARY.len() as u16;
    let header = [&[0][..], &length.to_le_bytes(), &(!length).to_le_bytes()].concat();
    let mut text = Vec::new();
    DeflateDecoder::new(header.chain(DICTIONARY).chain(packed)).read_to_end(&mut text)?;
    Ok(text.split_off(DICTIONARY.len()))
}

/// `None` if the stored bytes are damaged.
pub fn unpack_envelope(stored: &[u8]) -> Option<Envelope> {
    serde_json::from_slice(&unpack(stored).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::json::sha256_hex;

    #[test]
    fn the_dictionary_is_unchanged_and_any_text_survives_a_round_trip() {
        let released = "b3a25289b90eec3253c7165e69a05281e141b42a1b69827e760e6314f0619b19";
        assert_eq!(sha256_hex(DICTIONARY), released);
        for text in ["", "{}", &"é🙂".repeat(50_000)] {
            assert_eq!(unpack(&pack(text).unwrap()).unwrap(), text.as_bytes());
        }
        assert!(unpack(b"").is_err());
    }
}
