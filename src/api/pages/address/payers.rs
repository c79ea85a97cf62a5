//! An address's payers: a page of them, and all of them as CSV.

use axum::response::Response;
use maud::{Markup, html};

use crate::api::extract::{InPath, InQuery, Visit};
use crate::api::pages::layout::PageError;
use crate::api::pages::listing::PageQuery;
use crate::api::pages::table::HtmlTable;
use crate::api::pages::widgets::{self, count, counted, day_and_time, usdc};
use crate::api::pages::wording;
use crate::app::{MOST_FILE_ROWS, too_many_for_a_file};
use crate::payers::Summary;

pub fn render(summary: &Summary, path: &str, options: &PageQuery) -> Markup {
    let (window, repeats) = (&summary.window, &summary.repeats);
    let payers = summary.inbound.distinct_payers;
    // Later pages and the CSV file cover exactly the same blocks as this page.
    let pinned = options.pinned_to(window);
    let csv = pinned.link(&format!("{path}/payers.csv"), |_| ());
    html! {
        section.card #payers {
            div.spread {
                h2 { "Payers" }
                @if (1..=MOST_FILE_ROWS as u64).contains(&payers) {
                    a.button.quiet href=(csv) { "Download CSV" }
                }
            }
            @if window.figure(payers).found().is_none() {
                p { "Unknown: none was found, but not all of this window was read." }
            } @else if payers == 0 {
                p {
                    "No USDC reached this address in this window. "
                    "Check that it is the address paid on Base, or choose a longer window."
                }
            } @else {
                p.muted {
                    @if !window.gaps.is_empty() { "In the part that was read: " }
                    (counted(payers, "sender")) " of USDC, for payments or not. Leaving out dust and itself, "
                    (count(repeats.returned_after_1h)) " returned after more than an hour and "
                    (count(repeats.burst_only)) " paid in one burst."
                }
            }
            // In watchlist scope, payers' labels are kept current only for `payers.window`, which
            // may be shorter than this window.
            @if window.lacks_others && window.gaps.is_empty() {
                p.notice.warn {
                    "A payer is unclassified until its own transfers are read. "
                    "Choosing a window above asks this server to read them."
                }
            }
            @if !summary.payers.is_empty() { (table(summary)) }
            (pinned.pager(path, "#payers", summary.payers.len(), summary.payers_truncated))
            @if payers > MOST_FILE_ROWS as u64 { small { (too_many_for_a_file()) } }
        }
    }
}

fn table(summary: &Summary) -> Markup {
    let table = HtmlTable::of(&summary.payers, "Payer", |payer| {
        widgets::address(payer.address)
    })
    .text("Pattern", |payer| wording::pattern(payer.pattern))
    .text("Label", |payer| {
        html! { span title=(payer.evidence) { (wording::label(payer.label)) } }
    })
    .number("Transfers", |payer| {
        let dust = payer.amount.transfers - payer.real_transfers;
        html! {
            (count(payer.real_transfers))
            @if dust > 0 { span.muted { " + " (count(dust)) " dust" } }
        }
    })
    .number("USDC", |payer| usdc(payer.amount.units))
    .number("Last seen (UTC)", |payer| day_and_time(payer.last_seen));
    html! {
        (table)
        small {
            "“Pays many” paid 20 or more addresses in the window, as crawlers and routers do. "
            "Dust is under 0.0001 USDC, which anyone can forge or afford."
        }
    }
}

pub async fn payers_csv(
    Visit { app, caller }: Visit,
    address: InPath<String>,
    options: InQuery<PageQuery>,
) -> Result<Response, PageError> {
    let address = super::subject(address)?;
    let file = app
        .payers_file(caller, options?.about(address)?.about)
        .await?;
    Ok(super::csv_file("payers", address, file.status, file.csv))
}
