//! Formats numbers and durations for use in sentences.

use std::fmt::Display;

/// A number with commas in its whole part.
pub fn count(number: impl Display) -> String {
    let text = number.to_string();
    let (digits, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let mut grouped = String::new();
    for (place, digit) in digits.chars().enumerate() {
        if place > 0 && (digits.len() - place).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped + fraction
}

/// Such as `1 buyer` or `1,200 buyers`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", count(number))
}

/// A rounded duration, in the largest unit of which there are at least two: 90 minutes, but 3
/// hours.
pub fn duration(seconds: u64) -> String {
    match seconds {
        ..120 => counted(seconds, "second"),
        120..7200 => counted((seconds + 30) / 60, "minute"),
        7200..172_800 => counted((seconds + 1800) / 3600, "hour"),
        _ => counted(seconds.saturating_add(43_200) / 86_400, "day"),
    }
}
