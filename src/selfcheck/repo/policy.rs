//! Whether a security policy says how to reach someone.

use super::github::Seen;

const MAX_LINE_CHARS: usize = 1000;
const PHRASES: &[&str] = &[
    "security/advisories",
    "private vulnerability reporting",
    "report a vulnerability",
];
const CHANNEL_WORDS: &[&str] = &[
    "security",
    "advis",
    "report",
    "disclos",
    "vulnerab",
    "psirt",
    "csirt",
    "cert",
    "bounty",
    "hackerone",
    "bugcrowd",
    "intigriti",
    "yeswehack",
    "contact",
];
const IMAGE_ENDINGS: &[&str] = &[".png", ".svg", ".jpg", ".jpeg", ".gif", ".webp"];

/// The kind of the first contact in the text.
pub fn contact(text: &str) -> Seen<Option<&'static str>> {
    let is_short = |line: &&str| line.chars().count() <= MAX_LINE_CHARS;
    let lines = || text.split(['\n', '\r']);
    Seen {
        content: lines().filter(is_short).find_map(contact_in_line),
        is_whole: lines().all(|line| is_short(&line)),
    }
}

fn contact_in_line(line: &str) -> Option<&'static str> {
    let line = without_images(&line.to_lowercase());
    if line.contains("badge") || line.contains("shields.io") {
        return None;
    }
    let words = || {
        line.split(|c: char| c.is_whitespace() || "<>()[]\"'`*,;|".contains(c))
            .map(|word| word.trim_end_matches(['.', ':', '!', '?', '_']))
            .filter(|word| !IMAGE_ENDINGS.iter().any(|ending| word.ends_with(ending)))
    };
    if words().any(is_email) {
        Some("an e-mail address")
    } else if PHRASES.iter().any(|phrase| line.contains(phrase)) {
        Some("a way to report")
    } else if words().any(is_reporting_link) {
        Some("a reporting link")
    } else {
        None
    }
}

fn without_images(line: &str) -> String {
    let mut kept = line.to_owned();
    for (opening, closing) in [("![", ')'), ("<img", '>')] {
        while let Some(start) = kept.find(opening) {
            let length = kept[start..].find(closing).map(|end| end + 1);
            kept.replace_range(
                start..length.map_or(kept.len(), |length| start + length),
                " ",
            );
        }
    }
    kept
}

fn is_email(word: &str) -> bool {
    let Some((mailbox, rest)) = word.split_once('@') else {
        return false;
    };
    let domain = rest.split('?').next().unwrap_or_default();
    let has_suffix = domain.rsplit_once('.').is_some_and(|(name, suffix)| {
        !name.is_empty() && suffix.len() >= 2 && suffix.chars().all(char::is_alphabetic)
    });
    !mailbox.is_empty() && !mailbox.contains('/') && !domain.contains(['/', ':']) && has_suffix
}

fn is_reporting_link(word: &str) -> bool {
    let address = word.split_once("https://").or(word.split_once("http://"));
    address.is_some_and(|(_, rest)| CHANNEL_WORDS.iter().any(|word| rest.contains(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reporting_channel_is_a_contact() {
        for (text, expected) in [
            ("Write to <Sec@Shop.example>.", Some("an e-mail address")),
            (
                "[us](mailto:a@shop.example?subject=x)",
                Some("an e-mail address"),
            ),
            (
                "Use Private Vulnerability Reporting",
                Some("a way to report"),
            ),
            ("See https://shop.example/bounty.", Some("a reporting link")),
            ("See https://shop.example/ for security", None),
            ("![x](https://shop.example/security) ask @us", None),
            ("[badge](https://shop.example/security)", None),
            ("Upgrade to shop@1.2.3, see logo@2x.png", None),
        ] {
            let seen = contact(text);
            assert_eq!((seen.content, seen.is_whole), (expected, true), "{text}");
        }
        let long = contact(&format!("{} a@shop.example", "x".repeat(1000)));
        assert_eq!((long.content, long.is_whole), (None, false));
    }
}
