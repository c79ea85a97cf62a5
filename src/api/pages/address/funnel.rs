//! From all inflows down to returning customers, and the buyers by standing.

use maud::{Markup, html};

use crate::api::pages::bars::swatch;
use crate::api::pages::widgets::{count, counted, figure, known, meter, usdc};
use crate::api::pages::wording;
use crate::payers::Figure;
use crate::payers::demand::{ByStanding, Demand, Share, Standing};
use crate::util::json::name_of;

struct FunnelStep {
    name: &'static str,
    meaning: &'static str,
    figure: Option<String>,
    /// A part, and its whole.
    share: (u64, u64),
}

/// Empty if the query exceeded its work budget, or if standings are withheld.
pub fn render(demand: &Demand) -> Markup {
    let Some((stages, by_standing)) = stages(demand).zip(demand.figures.by_standing) else {
        return html! {};
    };
    html! {
        div.columns {
            section.card {
                h2 { "From inflows to customers" }
                ol.funnel {
                    @for stage in stages {
                        li {
                            div.spread { span { (stage.name) } span { (known(stage.figure)) } }
                            (meter(stage.share.0, stage.share.1))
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
                    tbody { (standings(demand, by_standing)) }
                }
            }
        }
    }
}

/// While funding is unread, the outside buyers share one row, and more may be seller-funded.
fn standings(demand: &Demand, all: ByStanding) -> Markup {
    let is_unread = demand.is_funding_unread();
    let settled = all.each().into_iter().rev();
    let settled = settled.filter(|(standing, _)| demand.is_settled(*standing));
    html! {
        @if is_unread {
            @let name = html! { (wording::FUNDING_NOT_READ) small { "It may or may not be this address's money" } };
            (row(name, demand.window.figure(all.outside().buyers).map(|_| all.outside())))
        }
        @for (standing, share) in settled {
            @let (name, meaning) = wording::standing(standing);
            @let buyers = match is_unread && standing == Standing::SellerFunded {
                true => Figure::new(Some(share.buyers), false),
                false => demand.window.figure(share.buyers),
            };
            (row(html! { (swatch(&name_of(standing))) (name) small { (meaning) } }, buyers.map(|_| share)))
        }
    }
}

fn row(name: Markup, share: Figure<Share>) -> Markup {
    html! {
        tr.muted[share.found().is_none_or(|share| share.buyers == 0)] {
            th scope="row" { (name) }
            td.number data-name="Buyers" { (figure(share.map(|share| count(share.buyers)))) }
            td.number data-name="Payments" { (figure(share.map(|share| count(share.payments)))) }
            td.number data-name="USDC" { (figure(share.map(|share| usdc(share.units)))) }
        }
    }
}

/// The first three are shares of all transfers in, and the others of all buyers.
fn stages(demand: &Demand) -> Option<Vec<FunnelStep>> {
    let (figures, window) = (&demand.figures, &demand.window);
    let is_settled = demand.is_settled(Standing::Unlinked);
    let (paid, other) = (figures.payments?, figures.other_inflows?);
    let inflows = (paid.count + other.count, paid.units + other.units);
    let money = |name, meaning, (transfers, units)| FunnelStep {
        name,
        meaning,
        figure: window
            .figure(transfers)
            .found()
            .map(|n| format!("{}, worth {} USDC", count(n), usdc(units))),
        share: (transfers, inflows.0),
    };
    let people = |name, meaning, customers: Option<u64>| {
        let customers = window.figure(customers.filter(|_| is_settled)).found();
        FunnelStep {
            name,
            meaning,
            figure: customers.map(|n| format!("{} of {}", count(n), counted(paid.buyers, "buyer"))),
            share: (customers.unwrap_or(0), paid.buyers),
        }
    };
    let outside = figures.by_standing?.outside();
    let (name, meaning) = ("No link found", "By unlinked buyers and clusters");
    let no_link_found = match is_settled {
        true => money(name, meaning, (outside.payments, outside.units)),
        false => FunnelStep {
            name,
            meaning,
            figure: None,
            share: (0, inflows.0),
        },
    };
    let mut stages = vec![
        money("All inflows", "Every transfer, dust included", inflows),
        money(
            "Payments",
            "Under any x402 scheme, each counted once",
            (paid.count, paid.units),
        ),
        no_link_found,
        people("Customers", "A cluster counts once", figures.customers),
    ];
    if demand.support.is_some() {
        let meaning = "Their money was followed back to an exchange or the like";
        stages.push(people("Seen customers", meaning, demand.seen_customers()));
    }
    stages.push(people(
        "Returning",
        "Paid again after a day",
        demand.returning_customers(),
    ));
    Some(stages)
}
