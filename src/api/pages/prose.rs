//! Messages that were written for programs, as a page shows them to people.

use indicatif::HumanBytes;

use crate::util::words::{count, duration};

/// In the order in which they are applied.
const PHRASES: [(&str, &str); 17] = [
    ("checked_at", "the time of the check"),
    ("cannot_check", "what was not checked, below"),
    ("maxAmountUsd", "the limit for one payment"),
    ("maxDailyUsd", "the daily limit"),
    ("maxDepositUsd", "the limit for a deposit"),
    ("to_block", "block"),
    ("pay_to:", "the address that you expect:"),
    ("url:", "the URL:"),
    ("a live payTo", "a current payee"),
    ("A live payTo", "A current payee"),
    ("payTo", "payee"),
    ("Lint errors", "Errors in the terms"),
    ("Lint warnings", "Warnings about the terms"),
    ("The unpaid 402 is", "The payment terms are"),
    ("gave no 402", "asked for no payment"),
    ("the 402's body", "the answer's body"),
    ("(s)", "s"),
];

/// One of our messages as a sentence, with no field's name, and its spans and sizes in words.
pub fn sentence(message: &str) -> String {
    let text = PHRASES.iter().fold(message.to_owned(), |text, (from, to)| {
        text.replace(from, to)
    });
    let mut words: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match words.last().and_then(|number| measure(number, word)) {
            Some(measure) => drop(words.splice(words.len() - 1.., [measure])),
            None => words.push(without_underscores(word)),
        }
    }
    let mut sentence = format!("{}.", words.join(" ").trim_end_matches('.'));
    if !words[0].contains(['.', '/', ':'])
        && let Some(first) = sentence.get_mut(..1)
    {
        first.make_ascii_uppercase();
    }
    sentence
}

/// Rewords a number with its unit, such as `7200 s`. `None` if `next` is not a unit.
fn measure(number: &str, next: &str) -> Option<String> {
    let unit = next.trim_end_matches(['.', ',', ';', ':']);
    let worded = match unit {
        "s" => duration(number.parse().ok()?),
        "hours" => duration((number.parse::<f64>().ok()? * 3600.0) as u64),
        "bytes" => {
            let size = HumanBytes(number.parse().ok().filter(|&bytes| bytes >= 1024)?);
            size.to_string().replace(".00", "")
        }
        "blocks" => format!("{} blocks", count(number.parse::<u64>().ok()?)),
        _ => return None,
    };
    Some(worded + &next[unit.len()..])
}

/// Turns a code such as `self_dealt` into words. The name of a setting, which has a dot in it, is
/// left as it is.
fn without_underscores(word: &str) -> String {
    let bare = word.trim_end_matches(['.', ',', ';', ':']);
    let is_code = |letter: char| letter.is_ascii_lowercase() || letter == '_';
    match bare.chars().all(is_code) {
        true => word.replace('_', " "),
        false => word.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_spans_and_sizes_become_words() {
        for (message, shown) in [
            ("to_block 7 has not been read", "Block 7 has not been read."),
            ("the body is over 65536 bytes", "The body is over 64 KiB."),
            (
                "it is 7200 s old, and self_dealt",
                "It is 2 hours old, and self dealt.",
            ),
            (
                "The payTo's last 168 hours: no.",
                "The payee's last 7 days: no.",
            ),
            ("indexer.min_free_mib is 5", "indexer.min_free_mib is 5."),
            ("", "."),
        ] {
            assert_eq!(sentence(message), shown);
        }
    }
}
