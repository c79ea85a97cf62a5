//! Small pieces that several pages show.

use alloy::primitives::Address;
use chrono::DateTime;
use maud::{Markup, Render, html};

pub use super::prose::sentence;
use crate::chain::Units;
use crate::payers::Figure;
pub use crate::util::words::{count, counted, duration};

/// How good or bad a finding is. Each tone has its own symbol, so colour is never the only cue.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Plain,
    Warn,
    Bad,
    Unknown,
}

impl Tone {
    fn class_and_sign(self) -> (&'static str, &'static str) {
        match self {
            Self::Good => ("good", "✓"),
            Self::Plain => ("plain", "i"),
            Self::Warn => ("warn", "!"),
            Self::Bad => ("bad", "✕"),
            Self::Unknown => ("unknown", "?"),
        }
    }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    let (class, sign) = tone.class_and_sign();
    html! { span.badge.(class) { span.sign aria-hidden="true" { (sign) } (text) } }
}

/// A page's main finding.
pub fn verdict(tone: Tone, title: &str, more: Markup) -> Markup {
    let (class, sign) = tone.class_and_sign();
    html! {
        section.verdict.(class) {
            span.sign aria-hidden="true" { (sign) }
            div { h2 { (title) } (more) }
        }
    }
}

/// An address is never abbreviated, because look-alike addresses copy its first and last digits.
pub fn address(address: Address) -> Markup {
    html! { a.hex href=(format!("/address/{address:#x}")) { (format!("{address:#x}")) } }
}

/// Text that a seller or a caller wrote. It is never a link, and cannot reorder what is around it.
pub fn foreign(text: &str) -> Markup {
    html! { bdi.foreign { (text) } }
}

pub fn fact(name: &str, value: Markup) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

/// A large figure, with a note under it. `None` was not counted, which is not zero.
pub fn tile(name: &str, figure: Option<String>, note: &str) -> Markup {
    html! { div { dt { (name) } dd.figure { (known(figure)) } dd.muted { (note) } } }
}

/// A bar as long as `part` is of `whole`. Its figure must stand beside it.
pub fn meter(part: u64, whole: u64) -> Markup {
    let percent = (part * 100).div_ceil(whole.max(1));
    html! {
        svg.meter width="100%" height="10" aria-hidden="true" {
            rect width=(format!("{percent}%")) height="10" {}
        }
    }
}

/// A row of links, of which the `chosen` one is marked. Each option is a value and its name.
pub fn choices(
    label: &str,
    options: impl IntoIterator<Item = (String, impl Render)>,
    chosen: Option<&str>,
    link: impl Fn(&str) -> String,
) -> Markup {
    html! {
        nav.choices aria-label=(label) {
            @for (value, name) in options {
                a href=(link(&value)) aria-current=[(chosen == Some(&value)).then_some("true")] { (name) }
            }
        }
    }
}

pub fn limits(limits: &[String]) -> Markup {
    html! {
        section.card {
            h2 { "What this does not show" }
            ul.muted { @for limit in limits { li { (sentence(limit)) } } }
        }
    }
}

pub fn known(figure: Option<String>) -> Markup {
    html! {
        @match figure {
            Some(figure) => (figure),
            None => span.muted { "unknown" },
        }
    }
}

pub fn figure(figure: Figure<String>) -> Markup {
    match figure {
        Figure::AtLeast(shown) => html! { span { span.muted { "at least " } (shown) } },
        other => known(other.found()),
    }
}

const CENT: u128 = 10_000;

/// Exact, with at least two decimals.
pub fn usdc(units: Units) -> String {
    let text = units.to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    format!("{}.{fraction:0<2}", count(whole))
}

/// Rounded to the nearest cent. An amount that would round to nothing says so instead.
pub fn cents(units: Units) -> String {
    match (units + Units(CENT / 2)).0 / CENT {
        0 if units > Units(0) => "under 0.01".to_owned(),
        cents => usdc(Units(cents * CENT)),
    }
}

/// Rounded down to a cent.
pub fn dollars(units: Units) -> String {
    format!("${}", usdc(Units(units.0 / CENT * CENT)))
}

pub fn utc(seconds: u64, format: &str) -> String {
    let time = DateTime::from_timestamp(seconds.cast_signed(), 0).unwrap_or_default();
    time.format(format).to_string()
}

/// A time in a table, where the heading says that it is UTC.
pub fn day_and_time(seconds: u64) -> String {
    utc(seconds, "%-d %b %H:%M")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_grouped_and_stay_exact() {
        let amounts = [0, 5_000, 1_500_000, 1_234_567_000_001].map(|units| usdc(Units(units)));
        assert_eq!(amounts, ["0.00", "0.005", "1.50", "1,234,567.000001"]);
        assert_eq!([count(999), count(1000)], ["999", "1,000"]);
        assert_eq!([duration(1), duration(86_400)], ["1 second", "24 hours"]);
    }
}
