//! A report's payers and demand, on one card.

use maud::{Markup, html};

use super::card::{account, card};
use crate::api::pages::widgets::{Tone, count, dollars, duration, fact, known, sentence, usdc};
use crate::api::pages::wording;
use crate::payers::{Figure, can_show_a_return};
use crate::report::stored::{Flow, IndexPart, PartStatus};
use crate::util::text::parse_address;

fn state(summary: &IndexPart, demand: &IndexPart) -> (Tone, &'static str) {
    match (summary.status, demand.verdict) {
        // A channel or an escrow has demand, and no summary.
        (Some(PartStatus::Ok | PartStatus::NotApplicable), Some(verdict)) => {
            wording::demand(verdict)
        }
        (Some(PartStatus::Ok), _) => (Tone::Plain, "Read"),
        (Some(PartStatus::Partial), _) => (Tone::Warn, "Partly read"),
        (Some(PartStatus::NotApplicable), _) if demand.pay_to.is_empty() => {
            (Tone::Unknown, "Cannot be measured")
        }
        _ => (Tone::Warn, "Not read"),
    }
}

pub fn render(summary: &IndexPart, demand: &IndexPart) -> Markup {
    // The demand part repeats the summary's reason when both are missing.
    let demand_detail = Some(&demand.detail).filter(|detail| **detail != summary.detail);
    let explanations = [
        demand_detail.unwrap_or(&None),
        &summary.detail,
        &summary.note,
        &demand.verdict_meaning,
        &demand.reason,
    ];
    let addresses = match demand.pay_to.is_empty() {
        true => &summary.pay_to,
        false => &demand.pay_to,
    };
    let only_address = match &addresses[..] {
        [only] => parse_address(only.as_str()).ok(),
        _ => None,
    };
    let body = html! {
        @if addresses.len() > 1 { p { strong { "These figures are of all " (addresses.len()) " addresses together." } } }
        @for explanation in explanations.into_iter().flatten() {
            p { (sentence(explanation)) }
        }
        dl.facts {
            @for address in addresses { (account("Address", address)) }
            @if let Some(window) = PartWindow::of(demand) {
                (fact("Payments", window.flow(&demand.payments)))
                (fact("Customers", window.customers(demand)))
                @if let Some(backing) = demand.backing_units.filter(|_| window.is_whole) {
                    (fact("Backing", html! { (dollars(backing)) small { (wording::BACKING) } }))
                }
            }
            @if let Some(window) = PartWindow::of(summary) {
                (fact("All inflows", window.flow(&summary.inbound)))
                (fact("From itself", known(window.found(summary.self_payments.count))))
            }
        }
        @if let Some(address) = only_address {
            p { a.onward href=(format!("/address/{address:#x}")) { "See who pays it now →" } }
        }
    };
    card("Payers and demand", state(summary, demand), body)
}

/// How much of one part's window was read.
struct PartWindow {
    seconds: u64,
    is_whole: bool,
    lacks_others: bool,
}

impl PartWindow {
    fn of(part: &IndexPart) -> Option<Self> {
        Some(Self {
            seconds: part.window.seconds?,
            is_whole: part.status == Some(PartStatus::Ok),
            lacks_others: part.window.lacks_others,
        })
    }

    /// With some of it unread, finding none does not mean that there were none.
    fn found(&self, number: Option<u64>) -> Option<String> {
        Figure::new(number, self.is_whole).map(count).found()
    }

    fn flow(&self, flow: &Flow) -> Markup {
        let Some(transfers) = self.found(flow.count) else {
            return known(None);
        };
        let value = flow.units.map(usdc);
        html! {
            (transfers) " in " @if !self.is_whole { "the read part of " } (duration(self.seconds))
            ", worth " (known(value)) " USDC"
        }
    }

    /// With funders unread, a buyer that the seller funded would pass for a customer.
    fn customers(&self, demand: &IndexPart) -> Markup {
        let Some(customers) = self.found(demand.customers).filter(|_| !self.lacks_others) else {
            return known(None);
        };
        let returning = demand
            .returning_customers
            .filter(|_| can_show_a_return(self.seconds));
        html! {
            (customers)
            @if let Some(returning) = self.found(returning) {
                ", of which " (returning) " came back after a day"
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_zero_or_customer_count_rests_on_unread_transfers() {
        let shown = |status: &str, lacks_others: bool, number: u64| {
            let part = json!({
                "status": status,
                "window": { "seconds": 604_800, "lacks_others": lacks_others },
                "payments": { "count": number, "units": "0" },
                "inbound": { "transfers": number, "units": "0" },
                "self_payments": { "transfers": number },
                "customers": number,
                "returning_customers": 0,
            });
            let part = crate::report::stored::read_part(part);
            render(&part, &part).0
        };
        let unknowns = |page: String| page.matches("unknown</span>").count();
        assert!(shown("ok", false, 0).contains("<dd>0, of which 0 came back"));
        assert_eq!(unknowns(shown("ok", false, 0)), 0);
        assert_eq!(unknowns(shown("partial", false, 0)), 4);
        assert!(shown("partial", false, 3).contains("<dt>Customers</dt><dd>3</dd>"));
        assert_eq!(unknowns(shown("partial", true, 3)), 1);
    }
}
