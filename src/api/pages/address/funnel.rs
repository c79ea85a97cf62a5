//! From all inflows down to returning customers, and the buyers by standing.

use maud::{Markup, html};

use super::chart::swatch;
use crate::api::pages::widgets::{count, counted, usdc};
use crate::api::pages::wording;
use crate::json::name_of;
use crate::payers::demand::Figures;

struct Stage {
    name: &'static str,
    meaning: &'static str,
    figure: String,
    percent: u64,
}

/// Nothing, if the answer ran past its budget.
pub fn render(figures: &Figures) -> Markup {
    let Some((stages, by_standing)) = stages(figures).zip(figures.by_standing) else {
        return html! {};
    };
    html! {
        div.columns {
            section.card {
                h2 { "From inflows to customers" }
                ol.funnel {
                    @for stage in stages {
                        li {
                            div.spread { span { (stage.name) } span { (stage.figure) } }
                            svg.meter width="100%" height="10" aria-hidden="true" {
                                rect width=(format!("{}%", stage.percent)) height="10" {}
                            }
                            small { (stage.meaning) }
                        }
                    }
                }
            }
            section.card {
                h2 { "Buyers by standing" }
                table.wide {
                    thead { tr {
                        th scope="col" { "Standing" }
                        @for name in ["Buyers", "Payments", "USDC"] { th.number scope="col" { (name) } }
                    } }
                    tbody {
                        @for (standing, share) in by_standing.each().into_iter().rev() {
                            @let (name, meaning) = wording::standing(standing);
                            tr.muted[share.buyers == 0] {
                                th scope="row" { (swatch(&name_of(standing))) (name) small { (meaning) } }
                                td.number data-name="Buyers" { (count(share.buyers)) }
                                td.number data-name="Payments" { (count(share.payments)) }
                                td.number data-name="USDC" { (usdc(share.units)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// The first three are shares of all transfers in, and the last two of all buyers.
fn stages(figures: &Figures) -> Option<[Stage; 5]> {
    let (paid, other) = (figures.payments?, figures.other_inflows?);
    let inflows = (paid.count + other.count, paid.units + other.units);
    let percent = |part: u64, whole: u64| (part * 100).div_ceil(whole.max(1));
    let money = |name, meaning, (transfers, units)| Stage {
        name,
        meaning,
        figure: format!("{}, worth {} USDC", count(transfers), usdc(units)),
        percent: percent(transfers, inflows.0),
    };
    let people = |name, meaning, customers| Stage {
        name,
        meaning,
        figure: format!("{} of {}", count(customers), counted(paid.buyers, "buyer")),
        percent: percent(customers, paid.buyers),
    };
    let (payments, outside) = ((paid.count, paid.units), figures.by_standing?.outside());
    Some([
        money("All inflows", "Every transfer, dust included", inflows),
        money("Payments", "Authorized, directly or by a router", payments),
        money("From outside", "By unlinked buyers and clusters", outside),
        people("Customers", "A cluster counts once", figures.customers?),
        people(
            "Returning",
            "Paid again after a day",
            figures.returning_customers?,
        ),
    ])
}
