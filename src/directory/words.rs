//! Splits text into the terms of the search index, and a query into the terms to look for. Pure.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use percent_encoding::percent_decode_str;
use rust_stemmers::{Algorithm, Stemmer};

/// A shorter word would be the start of too many others.
const SHORTEST_PREFIX_CHARS: usize = 3;
/// Longer words are cut, in listings and in queries alike, so that the index's rows stay small.
const LONGEST_WORD_CHARS: usize = 80;
/// Words with which people and agents phrase a request, and which do not say what they want.
const FILLER: &str = "a about am an and any anything are at be by can could d do does find for \
    from get give has have help how i in is it like ll look looking m me my need needs of on or \
    please s show some something tell that the there this to ve want wants we what where which \
    with would you";
/// The same for Chinese and Japanese. Where one contains another, the longer comes first.
const UNSPACED_FILLER: &str = "我需要 我想知道 我想要 我想 我要 帮我 请 的 知りたい 教えて ください \
    欲しい ほしい です を が の";

/// One thing that a listing must contain.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    pub text: String,
    /// Whether a longer term that starts with `text` will do.
    pub is_prefix: bool,
}

/// A stretch of letters and digits.
enum LetterRun {
    Spaced(String),
    /// In a script that puts no spaces between words, so it is indexed by pairs of characters.
    Unspaced(Vec<char>),
}

/// Each word as it is written, so that its start finds it, and its stem, so that its forms do.
pub fn index_terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for run in runs(&fold(text)) {
        match run {
            LetterRun::Spaced(word) => terms.extend([stem(&word), word]),
            LetterRun::Unspaced(letters) => {
                terms.extend(pairs(&letters));
                // Every other character starts a pair, and is found by that.
                terms.extend(letters.last().map(char::to_string));
            }
        }
    }
    terms
}

/// Filler is left out, unless the query has nothing else.
pub fn query_words(query: &str) -> Vec<Word> {
    // A pasted URL finds its listing, which is indexed decoded and without the scheme.
    let query = fold(&percent_decode_str(query).decode_utf8_lossy());
    let query = query.replace("https://", " ").replace("http://", " ");
    let remove = |text: String, filler| text.replace(filler, " ");
    let mut words = words_in(&UNSPACED_FILLER.split(' ').fold(query.clone(), remove));
    words.retain(|word| !FILLER.split(' ').any(|filler| filler == word.text));
    if words.is_empty() {
        words = words_in(&query);
    }
    words.sort_unstable();
    words.dedup();
    words
}

pub fn stem(word: &str) -> String {
    match word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        true => Stemmer::create(Algorithm::English).stem(word).into_owned(),
        false => word.to_owned(),
    }
}

fn words_in(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    for run in runs(text) {
        match run {
            LetterRun::Spaced(text) => words.push(Word {
                is_prefix: text.chars().count() >= SHORTEST_PREFIX_CHARS || !text.is_ascii(),
                text,
            }),
            LetterRun::Unspaced(letters) if letters.len() == 1 => words.push(Word {
                text: String::from_iter(letters),
                is_prefix: true,
            }),
            LetterRun::Unspaced(letters) => words.extend(pairs(&letters).map(|text| Word {
                text,
                is_prefix: false,
            })),
        }
    }
    words
}

fn pairs(letters: &[char]) -> impl Iterator<Item = String> {
    letters.windows(2).map(String::from_iter)
}

/// Lower case, without accents, and with full-width and half-width forms made ordinary.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let is_accent = |letter: &char| ('\u{300}'..='\u{36f}').contains(letter);
    let (decomposer, composer) = (
        DecomposingNormalizerBorrowed::new_nfkd(),
        ComposingNormalizerBorrowed::new_nfc(),
    );
    let letters = decomposer.normalize_iter(text.chars());
    let letters = letters.flat_map(char::to_lowercase);
    let letters = letters.filter(|letter| !is_accent(letter));
    composer.normalize_iter(letters).collect()
}

fn runs(text: &str) -> Vec<LetterRun> {
    let letters = Vec::from_iter(text.chars());
    let kind = |letter: &char| letter.is_alphanumeric().then(|| is_unspaced(*letter));
    let stretches = letters.chunk_by(|left, right| kind(left) == kind(right));
    let runs = stretches.filter_map(|stretch| match kind(&stretch[0])? {
        true => Some(LetterRun::Unspaced(stretch.to_vec())),
        false => Some(LetterRun::Spaced(
            stretch.iter().take(LONGEST_WORD_CHARS).collect(),
        )),
    });
    runs.collect()
}

fn is_unspaced(letter: char) -> bool {
    matches!(
        letter,
        '\u{e00}'..='\u{eff}' // Thai and Lao
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3000}'..='\u{9fff}' // Kana and Han
        | '\u{ac00}'..='\u{d7af}' // Hangul, whose compounds and particles are written together
        | '\u{20000}'..='\u{3ffff}' // Rarer Han
    )
}
