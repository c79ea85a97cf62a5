//! Payments over time, stacked by standing.

use maud::{Markup, html};

use crate::api::pages::bars::{Bar, Bars, Layer, Scale, UNKNOWN};
use crate::api::pages::widgets::duration;
use crate::api::pages::wording;
use crate::payers::demand::series::{Series, Step};
use crate::payers::demand::{Demand, Standing};
use crate::util::json::name_of;

/// From the bottom up.
const LAYERS: [Standing; 5] = [
    Standing::Unlinked,
    Standing::SameFunder,
    Standing::Sweeper,
    Standing::SellerFunded,
    Standing::Subject,
];

/// Payments whose standing is not settled are drawn as one layer, on top.
pub fn render(series: &Series, demand: &Demand) -> Markup {
    let (settled, unsettled): (Vec<_>, Vec<_>) = LAYERS
        .into_iter()
        .partition(|&standing| demand.is_settled(standing));
    let layer = |&standing: &Standing| Layer {
        name: wording::standing(standing).0,
        texture: name_of(standing),
    };
    let unknown = Layer {
        name: wording::FUNDING_NOT_READ,
        texture: UNKNOWN.into(),
    };
    let bar = |step: &Step| {
        let payments = |&standing: &Standing| u128::from(step.payments[standing as usize]);
        let unknown = unsettled.iter().map(payments).sum();
        Bar {
            start: step.start,
            is_read: step.is_read,
            values: settled.iter().map(payments).chain([unknown]).collect(),
        }
    };
    let bars = Bars {
        subject: "payments",
        scale: Scale::Count,
        step_seconds: series.step_seconds,
        layers: settled.iter().map(layer).chain([unknown]).collect(),
        bars: series.steps.iter().map(bar).collect(),
    };
    html! {
        @if !bars.is_empty() {
            section.card {
                div.spread {
                    h2 { "Payments over time" }
                    small { "One bar for every " (duration(series.step_seconds)) ", in UTC" }
                }
                (bars.render())
            }
        }
    }
}
