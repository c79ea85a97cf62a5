//! Stacked bars over time. Widths are percentages, so the text never shrinks.

use maud::{Markup, html};

use super::table::HtmlTable;
use super::widgets::{cents, count, usdc, utc};
use crate::chain::Units;
use crate::payers::Completeness;
use crate::payers::days::Day;
use crate::payers::demand::RowSplit;
use crate::util::time::DAY;

const TOP: f64 = 10.0;
const BOTTOM: f64 = 190.0;
const HEIGHT: u32 = 214;
const MOST_LABELS: usize = 8;

const UNREAD: &str = "unread";
/// For what was counted, but could not be classified.
pub const UNKNOWN: &str = "unknown-kind";
/// Each is named for the standing whose colour it has, and has the path of its texture.
const TEXTURES: [(&str, &str); 7] = [
    ("unlinked", ""),
    ("same_funder", "M2.5 2.5h1v1h-1z"),
    ("sweeper", "M0 3h6"),
    ("seller_funded", "M-1 1l2-2M0 6l6-6M5 7l2-2"),
    ("self", "M0 0l6 6M0 6l6-6"),
    (UNKNOWN, "M3 0v6"),
    (UNREAD, "M-1 5l2 2M0 0l6 6M5-1l2 2"),
];
const PLAIN: &str = TEXTURES[0].0;
const KINDS_OF_MONEY: [(&str, &str); 3] = [
    ("Outside money", PLAIN),
    ("Own money", "seller_funded"),
    ("Not judged", UNKNOWN),
];

pub struct Bars {
    /// What the bars measure, such as `payments`.
    pub subject: &'static str,
    pub scale: Scale,
    pub step_seconds: u64,
    /// From the bottom up.
    pub layers: Vec<Layer>,
    /// Oldest first.
    pub bars: Vec<Bar>,
}

#[derive(Clone, Copy)]
pub enum Scale {
    Count,
    Usdc,
    /// USDC, with a bar's amounts rounded to cents.
    Cents,
}

pub struct Layer {
    pub name: &'static str,
    pub texture: String,
}

pub struct Bar {
    /// Unix seconds.
    pub start: u64,
    pub is_read: bool,
    /// One for each layer.
    pub values: Vec<u128>,
}

/// The fills that bars and swatches name. A page has them once.
pub fn textures() -> Markup {
    html! {
        svg.textures width="0" height="0" aria-hidden="true" {
            @for (name, path) in TEXTURES {
                pattern.(name) id=(name) width="6" height="6" patternUnits="userSpaceOnUse" {
                    rect width="6" height="6" {}
                    @if !path.is_empty() { path d=(path) {} }
                }
            }
        }
    }
}

pub fn swatch(texture: &str) -> Markup {
    html! {
        svg.swatch width="14" height="14" aria-hidden="true" {
            rect width="14" height="14" fill=(format!("url(#{texture})")) {}
        }
    }
}

impl Scale {
    fn show(self, value: u128) -> String {
        match self {
            Self::Count => count(value),
            Self::Usdc | Self::Cents => usdc(Units(value)),
        }
    }

    fn show_rounded(self, value: u128) -> String {
        match self {
            Self::Cents => cents(Units(value)),
            _ => self.show(value),
        }
    }
}

impl Bars {
    /// One figure for each day.
    pub fn daily(
        name: &'static str,
        scale: Scale,
        days: impl Iterator<Item = (Day, Option<u128>)>,
    ) -> Self {
        let days = days.map(|(day, value)| (day, vec![value.unwrap_or(0)]));
        Self::of_days(name, scale, &[(name, PLAIN)], days)
    }

    /// USDC for each day, by whose money it was.
    pub fn daily_money(days: impl Iterator<Item = (Day, RowSplit)>) -> Self {
        let days = days.map(|(day, money)| {
            let parts = money.parts().map(|units| units.unwrap_or_default().0);
            (day, parts.into())
        });
        Self::of_days("USDC", Scale::Usdc, &KINDS_OF_MONEY, days)
    }

    fn of_days(
        subject: &'static str,
        scale: Scale,
        layers: &[(&'static str, &str)],
        days: impl Iterator<Item = (Day, Vec<u128>)>,
    ) -> Self {
        let layer = |&(name, texture): &(&'static str, &str)| Layer {
            name,
            texture: texture.to_owned(),
        };
        let bar = |(day, values): (Day, _)| Bar {
            start: u64::try_from(day.day.to_epoch_days()).unwrap_or(0) * DAY,
            is_read: day.status == Completeness::Ok,
            values,
        };
        Self {
            subject,
            scale,
            step_seconds: DAY,
            layers: layers.iter().map(layer).collect(),
            bars: days.map(bar).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.layers_in_use().is_empty() && !self.has_unread()
    }

    /// The plot, its legend and its figures as a table.
    pub fn render(&self) -> Markup {
        html! {
            (self.chart())
            details { summary { "Show as a table" } (self.table(&self.layers_in_use())) }
        }
    }

    /// The plot and its legend, for a page that has a table of its own.
    pub fn chart(&self) -> Markup {
        let layers = self.layers_in_use();
        html! {
            (self.plot())
            @if self.layers.len() > 1 || self.has_unread() {
                ul.legend {
                    @for (_, layer) in &layers { li { (swatch(&layer.texture)) (layer.name) } }
                    @if self.has_unread() { li { (swatch(UNREAD)) "Not fully read" } }
                }
            }
        }
    }

    fn has_unread(&self) -> bool {
        self.bars.iter().any(|bar| !bar.is_read)
    }

    fn layers_in_use(&self) -> Vec<(usize, &Layer)> {
        let occurs = |place: usize| self.bars.iter().any(|bar| bar.values[place] > 0);
        let layers = self.layers.iter().enumerate();
        layers.filter(|(place, _)| occurs(*place)).collect()
    }

    fn plot(&self) -> Markup {
        let tallest = self.bars.iter().map(|bar| bar.values.iter().sum()).max();
        let ceiling = ceiling(tallest.unwrap_or(0));
        let y = |value: u128| BOTTOM - (BOTTOM - TOP) * value as f64 / ceiling as f64;
        let x = |place: f64| format!("{:.3}%", place * 100.0 / self.bars.len() as f64);
        let levels = [0, ceiling / 2, ceiling];
        let widest = levels.map(|level| self.scale.show(level).len());
        let axis_width = 8 * widest.into_iter().max().unwrap_or(1) + 8;
        // A day's name goes under its bar, and a time at the start of its bar.
        let label_offset = if self.step_seconds == DAY { 0.5 } else { 0.0 };
        let about = format!(
            "Bars of {} over time. The table below has their figures.",
            self.subject
        );
        html! {
            div.chart role="img" aria-label=(about) {
                svg width=(axis_width) height=(HEIGHT) {
                    @for level in levels {
                        text x=(axis_width - 8) y=(y(level) + 4.0) text-anchor="end" { (self.scale.show(level)) }
                    }
                }
                svg width="100%" height=(HEIGHT) {
                    @for level in levels { line x1="0" x2="100%" y1=(y(level)) y2=(y(level)) {} }
                    @for (place, bar) in self.bars.iter().enumerate() {
                        @let place = place as f64;
                        g {
                            title { (self.describe(bar)) }
                            @if !bar.is_read {
                                rect x=(x(place)) width=(x(1.0)) y=(TOP) height=(BOTTOM - TOP)
                                    fill=(format!("url(#{UNREAD})")) shape-rendering="crispEdges" {}
                            }
                            @for (layer, below, above) in self.stack(bar) {
                                rect x=(x(place + 0.12)) width=(x(0.76)) y=(format!("{:.1}", y(above)))
                                    height=(format!("{:.1}", (y(below) - y(above)).max(1.0)))
                                    fill=(format!("url(#{})", layer.texture)) {}
                            }
                        }
                    }
                    @for (order, (place, label)) in self.labels().enumerate() {
                        @let x = x(place as f64 + label_offset);
                        line x1=(x) x2=(x) y1=(BOTTOM) y2=(BOTTOM + 5.0) {}
                        text.minor[order % 2 == 1] x=(x) y=(BOTTOM + 19.0) text-anchor="middle" { (label) }
                    }
                }
            }
        }
    }

    /// Each layer that occurs, with the value below it and up to its top.
    fn stack<'a>(&'a self, bar: &'a Bar) -> impl Iterator<Item = (&'a Layer, u128, u128)> {
        let mut top = 0;
        self.layers
            .iter()
            .zip(&bar.values)
            .filter_map(move |(layer, value)| {
                let below = top;
                top += value;
                (top > below).then_some((layer, below, top))
            })
    }

    /// The bars that start on a round time.
    fn labels(&self) -> impl Iterator<Item = (usize, String)> {
        let least = self.bars.len().div_ceil(MOST_LABELS) as u64;
        let is_round = |every: &u64| DAY.is_multiple_of(*every) || every.is_multiple_of(DAY);
        let every = (least..)
            .map(|count| count * self.step_seconds)
            .find(is_round);
        let every = every.unwrap_or(DAY);
        let round = self.bars.iter().enumerate();
        let round = round.filter(move |(_, bar)| bar.start.is_multiple_of(every));
        round.map(|(place, bar)| match bar.start.is_multiple_of(DAY) {
            true => (place, utc(bar.start, "%-d %b")),
            false => (place, utc(bar.start, "%H:%M")),
        })
    }

    fn start_of(&self, bar: &Bar) -> String {
        match self.step_seconds.is_multiple_of(DAY) {
            true => utc(bar.start, "%Y-%m-%d"),
            false => utc(bar.start, "%Y-%m-%d %H:%M"),
        }
    }

    fn describe(&self, bar: &Bar) -> String {
        let mut text = format!("{} UTC", self.start_of(bar));
        for (layer, below, above) in self.stack(bar) {
            text += &format!(
                "\n{}: {}",
                layer.name,
                self.scale.show_rounded(above - below)
            );
        }
        if !bar.is_read {
            text += "\nNot fully read";
        }
        text
    }

    fn table(&self, layers: &[(usize, &Layer)]) -> Markup {
        let start = |bar: &Bar| {
            html! {
                (self.start_of(bar))
                @if !bar.is_read { span.muted { " · not fully read" } }
            }
        };
        let mut table = HtmlTable::of(&self.bars, "From (UTC)", start);
        for (place, layer) in layers {
            table = table.number(layer.name, |bar| match bar.values[*place] {
                0 if !bar.is_read => "?".to_owned(),
                value => self.scale.show(value),
            });
        }
        html! { (table) }
    }
}

/// The least of 2, 4, 6, 8, 10, 20, 40 and so on that is `tallest` or more.
fn ceiling(tallest: u128) -> u128 {
    let unit = 2 * 10u128.pow((tallest.max(2) - 1).ilog10());
    tallest.max(1).next_multiple_of(unit)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_axis_ends_on_a_round_even_number() {
        let tops = [0, 1, 3, 10, 11, 100, 101, 7_300].map(super::ceiling);
        assert_eq!(tops, [2, 2, 4, 10, 20, 100, 200, 8_000]);
    }
}
