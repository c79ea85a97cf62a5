//! Keeps a URL's query values and a request's body, which may hold keys, away from strangers.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

const MASK: &str = "***";
/// A shorter word of a request is too likely to occur inside a longer one by chance.
const SHORTEST_EMBEDDED_BYTES: usize = 4;
/// A seller may repeat only part of a key. A shorter part than this gives little away.
const SHORTEST_FRAGMENT_BYTES: usize = 6;

/// Who will read an answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// Runs a command, holds a token, or receives the webhook.
    Operator,
    Public,
}

impl Audience {
    /// A monitored URL, as this audience may see it.
    pub fn monitored_url(self, url: &str) -> String {
        match self {
            Self::Operator => url.to_owned(),
            Self::Public => masked_url(url),
        }
    }

    /// What a monitored URL says about itself, which may repeat its query.
    pub(super) fn monitored_text(self, url: &str, text: &str) -> String {
        match self {
            Self::Operator => text.to_owned(),
            Self::Public => {
                let query = url.split_once('?').map_or("", |(_, query)| query);
                let values = query.split('&').map(|pair| split_pair(pair).1);
                PrivateWords::of(values).mask(text)
            }
        }
    }
}

/// `?key=SECRET&TOKEN` becomes `?key=***&***`.
fn masked_url(url: &str) -> String {
    let Some((start, query)) = url.split_once('?').filter(|(_, query)| !query.is_empty()) else {
        return url.to_owned();
    };
    let pairs = query.split('&');
    let pairs = pairs.map(|pair| format!("{}{MASK}", split_pair(pair).0));
    format!("{start}?{}", Vec::from_iter(pairs).join("&"))
}

/// Whether a caller who asks for `wanted` may mean this monitored URL.
pub fn is_named_by(url: &str, wanted: &str) -> bool {
    url == wanted || masked_url(url) == wanted
}

pub fn is_masked(url: &str) -> bool {
    url.ends_with(MASK) && url.contains('?')
}

/// Gives the name with its `=`, and the value. A bare token is all value, even if it ends in
/// base64 padding or has separators of another kind.
fn split_pair(pair: &str) -> (&str, &str) {
    match pair.split_once('=') {
        Some((name, value)) if !value.trim_matches('=').is_empty() && !name.contains(';') => {
            pair.split_at(name.len() + 1)
        }
        _ => ("", pair),
    }
}

/// The words of a request that must not be shown, in lower case.
struct PrivateWords(BTreeSet<String>);

impl PrivateWords {
    /// Takes each text both as it was sent and percent-decoded, since a seller may repeat either.
    fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words = BTreeSet::new();
        for text in texts {
            for form in [text, &percent_decode_str(text).decode_utf8_lossy()] {
                let own = form.split(is_separator).filter(|word| !word.is_empty());
                words.extend(own.map(str::to_lowercase));
            }
        }
        Self(words)
    }

    fn mask(&self, text: &str) -> String {
        let pieces = text.split_inclusive(is_separator).map(|piece| {
            let word = piece.trim_end_matches(is_separator);
            match self.covers(word) {
                true => piece.replacen(word, MASK, 1),
                false => piece.to_owned(),
            }
        });
        pieces.collect()
    }

    fn covers(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        self.0.iter().any(|private| {
            let embeds_it = private.len() >= SHORTEST_EMBEDDED_BYTES && word.contains(private);
            let is_part_of_it = word.len() >= SHORTEST_FRAGMENT_BYTES && private.contains(&word);
            word == *private || embeds_it || is_part_of_it
        })
    }
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric()
}
