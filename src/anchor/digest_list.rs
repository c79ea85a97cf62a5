//! Reads lists of digests that were made elsewhere: a source's answer, or a file that a person saved.

use alloy::primitives::B256;
use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::util::text::clean;

/// Room for a million digests, one to a line.
pub const MAX_LIST_FILE_BYTES: usize = 64 << 20;
const NOT_A_DIGEST: &str = "is not a digest (64 hex digits)";
/// Spreadsheets may write `sep=;` above the headings.
const HEADINGS: [&str; 6] = ["digest", "digests", "digest.hex", "hash", "sha256", "sep="];
/// A cell with this many hex digits, and nothing else, is taken for a damaged digest.
const SHORTEST_DAMAGED_DIGEST: usize = 41;

#[derive(Debug, Default, PartialEq)]
pub struct DigestList {
    /// The UTC day that the list names, if it names one.
    pub date: Option<NaiveDate>,
    pub digests: Vec<B256>,
}

/// `{date, digests}`, read as far as it can be, so that one bad entry does not cost the others.
pub struct JsonList {
    pub list: DigestList,
    /// Names the first entry that is no digest. It quotes nothing, since `status` is public.
    pub bad_entry: Option<String>,
}

impl JsonList {
    pub fn read(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct DatedList<'a> {
            date: Option<NaiveDate>,
            #[serde(borrow)]
            digests: Vec<&'a RawValue>,
        }
        let parsed = match text.trim_start().starts_with('[') {
            true => serde_json::from_str(text).map(|digests| (None, digests)),
            false => {
                serde_json::from_str(text).map(|answer: DatedList| (answer.date, answer.digests))
            }
        };
        let (date, entries) = parsed.map_err(|error| {
            let (line, column) = (error.line(), error.column());
            format!("line {line}, column {column}: expected JSON with a date (YYYY-MM-DD) and a list of digests")
        })?;
        let (mut digests, mut bad_entry) = (Vec::new(), None);
        for (index, entry) in entries.into_iter().enumerate() {
            let entry = serde_json::from_str::<String>(entry.get());
            match entry.ok().and_then(|entry| parse_digest(&entry)) {
                Some(digest) => digests.push(digest),
                None if bad_entry.is_some() => {}
                None => bad_entry = Some(format!("digests[{index}] {NOT_A_DIGEST}")),
            }
        }
        let list = DigestList { date, digests };
        Ok(Self { list, bad_entry })
    }
}

impl DigestList {
    /// Reads lines, a spreadsheet's export, or JSON. One bad entry refuses the whole list.
    pub fn read(text: &str) -> Result<Self, String> {
        if text.trim_start().starts_with(['{', '[']) {
            let JsonList { list, bad_entry } = JsonList::read(text)?;
            return bad_entry.map_or(Ok(list), Err);
        }
        let mut digests = Vec::new();
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (number, line) in (1_u64..).zip(lines) {
            let digest = digest_on(line).map_err(|problem| format!("line {number}: {problem}"))?;
            digests.extend(digest);
        }
        Ok(Self {
            date: None,
            digests,
        })
    }
}

/// In either letter case, with or without `0x` or `sha256:`.
pub fn parse_digest(text: &str) -> Option<B256> {
    let text = text.trim().to_ascii_lowercase();
    text.strip_prefix("sha256:").unwrap_or(&text).parse().ok()
}

/// `None` for a blank line, a comment or a row of headings. Other columns are ignored.
fn digest_on(line: &str) -> Result<Option<B256>, String> {
    let line = line.split('#').next().unwrap_or_default();
    // Files that were joined keep their byte order marks, and DOS ends a file with Ctrl-Z.
    let is_padding = |letter: char| letter.is_whitespace() || "\"'\u{feff}\u{1a}".contains(letter);
    let cells = line.split([',', ';', '\t']);
    let cells = cells.map(|cell| cell.trim_matches(is_padding));
    let cells = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));

    let words = || cells.iter().flat_map(|cell| cell.split_whitespace());
    let is_heading = |cell: &&str| HEADINGS.iter().any(|name| cell.eq_ignore_ascii_case(name));
    let is_long_hex = |word: &&str| {
        word.len() >= SHORTEST_DAMAGED_DIGEST && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let mut candidates = words().filter(|word| is_long_hex(word) || parse_digest(word).is_some());
    let suspect = match (candidates.next(), candidates.next()) {
        (Some(_), Some(_)) => return Err("it has two digests; put one on each line".into()),
        (Some(only), None) => only,
        (None, _) if cells.is_empty() || cells.iter().any(is_heading) => return Ok(None),
        (None, _) => line.trim(),
    };
    let digest = parse_digest(suspect).map(Some);
    digest.ok_or_else(|| format!("\"{}\" {NOT_A_DIGEST}", clean(suspect, 80)))
}
