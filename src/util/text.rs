//! Text that people and other programs wrote: reading it, and making it safe to show.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use alloy::primitives::Address;
use encoding_rs::UTF_8;
use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;

/// An empty value, as a form sends for a blank field, counts as none.
pub fn given(text: &Option<String>) -> Option<&str> {
    let text = text.as_deref()?.trim();
    (!text.is_empty()).then_some(text)
}

/// Truncates untrusted text to `max_chars`, and removes control and invisible characters, which
/// could command a terminal or hide text from a reader.
pub fn clean(text: &str, max_chars: usize) -> String {
    let mut kept = text.chars().filter_map(|c| match c {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => Some(' '),
        _ if c.is_control() || is_invisible(c) => None,
        _ => Some(c),
    });
    let mut cleaned: String = kept.by_ref().take(max_chars).collect();
    if kept.next().is_some() {
        cleaned.pop();
        cleaned.push('…');
    }
    cleaned
}

/// What Unicode renders as nothing: bidi controls, zero-width characters, fillers, variation
/// selectors and tags.
fn is_invisible(c: char) -> bool {
    let is_annotation_mark = ('\u{fff9}'..='\u{fffb}').contains(&c);
    is_annotation_mark || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

/// A pasted URL that names no scheme is taken as https.
pub fn with_scheme(url: &str) -> String {
    match url.split_once("://") {
        Some((start, _)) if !start.contains(['/', '?', '#']) => url.to_owned(),
        _ => format!("https://{url}"),
    }
}

/// Reads `0x` and 40 hex digits, in any letter case.
pub fn parse_address(text: &str) -> Result<Address, String> {
    let text = text.trim();
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    digits
        .filter(|digits| digits.len() == 40)
        .and_then(|digits| digits.parse().ok())
        .ok_or_else(|| {
            let shown = clean(text, 50);
            format!("\"{shown}\" is not an address (0x and 40 hex digits)")
        })
}

/// Reads a text file as editors save it: UTF-8 or UTF-16, with or without a byte order mark.
pub fn read_file(path: &Path, max_bytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(max_bytes + 1);
    if file.read_to_end(&mut bytes)? as u64 > max_bytes {
        let cause = format!("the file is over the limit of {max_bytes} bytes");
        return Err(io::Error::new(ErrorKind::InvalidData, cause));
    }
    let cause = "the file is not UTF-8 text; save it as UTF-8";
    decode(&bytes).ok_or_else(|| io::Error::new(ErrorKind::InvalidData, cause))
}

/// UTF-8, unless a byte order mark says UTF-16. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

/// Like [`decode`], but replaces invalid bytes with U+FFFD instead of failing.
pub fn decode_lossily(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}

/// Decodes base64url, with or without its padding.
pub fn base64url(text: &str) -> Option<Vec<u8>> {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    BASE64_URL_SAFE_NO_PAD
        .decode(text.trim_end_matches('='))
        .ok()
}

pub const MAX_URL_CHARS: usize = 2048;

/// A URL that a caller wants fetched, without its fragment.
pub fn parse_url(text: &str) -> Result<url::Url, String> {
    if text.chars().count() > MAX_URL_CHARS {
        return Err(format!("the limit is {MAX_URL_CHARS} characters"));
    }
    let mut url = url::Url::parse(text)
        .map_err(|cause| format!("{cause}; expected one like https://shop.example/path"))?;
    url.set_fragment(None);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untrusted_text_is_stripped_of_control_characters_and_truncated() {
        assert_eq!(clean("a\u{1b}[31m\u{202e}b\nc", 20), "a[31mb c");
        assert_eq!(clean("abcdef", 4), "abc…");
        assert_eq!(clean("abcd", 4), "abcd");
        assert_eq!(clean("a\u{fe01}\u{3164}\u{34f}\u{e0041}é", 20), "aé");
    }

    #[test]
    fn a_scheme_inside_the_query_string_is_not_taken_for_the_urls_own() {
        let urls = ["a.example?to=http://b", "http://a.example"].map(with_scheme);
        assert_eq!(urls, ["https://a.example?to=http://b", "http://a.example"]);
    }

    #[test]
    fn byte_order_marks_are_understood() {
        assert_eq!(decode(b"\xef\xbb\xbfa").as_deref(), Some("a"));
        assert_eq!(decode(b"\xff\xfea\0").as_deref(), Some("a"));
        assert_eq!(decode(b"\xfe\xff\0a").as_deref(), Some("a"));
        assert_eq!(decode(b"caf\xe9"), None);
    }
}
