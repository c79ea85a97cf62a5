//! `/`: one field for anything, the state of the index, and the leading sellers.

use std::time::Duration;

use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::directory::KnownHosts;
use super::form::{Form, METHODS, body_field, method_field};
use super::layout::{Page, PageError};
use super::listing::{self, PageQuery};
use super::pasted::{self, Pasted};
use super::widgets::{Tone, badge, count, counted, duration, sentence, tile};
use super::wording::PUBLICITY;
use super::{report, sellers};
use crate::api::body::Upload;
use crate::api::error::ApiError;
use crate::api::extract::{Visit, header_text};
use crate::app::{App, Caller, ErrorKind, RowRange, SellersInput};
use crate::config::Scope;
use crate::indexer::IndexStatus;
use crate::payers::demand::Verdicts;
use crate::report::CheckInput;

const MAX_FORM_BYTES: usize = 64 * 1024;
const TOP_SELLERS: usize = 5;
/// How long the page waits for the ranking. A slower one finishes in the background, for the next
/// visit.
const PATIENCE: Duration = Duration::from_millis(1500);
const TITLE: &str = "Check an x402 endpoint before you pay";

pub async fn show(Visit { app, caller }: Visit) -> Result<Page, PageError> {
    let readiness = app.readiness(caller).await?;
    let status = readiness.index;
    let body = html! {
        (search(&Form::default(), None))
        (index(&status, app.config.indexer.scope, readiness.reason, &readiness.verdicts))
        @if status.indexed_block.is_some() { (top_sellers(&app, caller).await) }
    };
    Ok(Page::new("/", TITLE, body))
}

/// A POST, so that no link or prefetch makes a report. A refusal keeps what was typed.
pub async fn look_up(
    Visit { app, caller }: Visit,
    headers: HeaderMap,
    mut upload: Upload,
) -> Result<Response, PageError> {
    let form = Form::read(&mut upload, MAX_FORM_BYTES).await?;
    let host = header_text(&headers, header::HOST);
    let outcome = follow(&app, caller, &form, host.unwrap_or_default()).await;
    Ok(outcome.unwrap_or_else(|error| {
        error.respond_with(Page::new("/", TITLE, search(&form, Some(&error))))
    }))
}

async fn follow(app: &App, caller: Caller, form: &Form, host: &str) -> Result<Response, PageError> {
    // The “Check again” form of a report sends `url`, which is used exactly as it is.
    let pasted = match form.text("url") {
        url if url.is_empty() => Pasted::read(&form.text("q"), host),
        url => Ok(Pasted::Endpoint(url)),
    };
    let path = match pasted.map_err(ApiError::bad_request)? {
        Pasted::Address(address) => format!("/address/{address:#x}"),
        Pasted::Report(link) => link.page_path(),
        Pasted::Hash(link) => match app.report(caller, link.into()).await {
            Err(error) if error.kind == ErrorKind::NotFound => {
                return Err(ApiError::bad_request(pasted::TRANSACTION_HASH).into());
            }
            _ => link.page_path(),
        },
        Pasted::Endpoint(url) => {
            let (_, checked) = app.check(caller, check_input(url, form)?).await?;
            if !checked.stored {
                return Ok(report::unstored(app, &checked)?.into_response());
            }
            checked.link.page_path()
        }
    };
    Ok(Redirect::to(&path).into_response())
}

fn check_input(url: String, form: &Form) -> Result<CheckInput, ApiError> {
    Ok(CheckInput {
        url,
        agent_id: Some(form.text("agent_id")).filter(|id| !id.is_empty()),
        chain_id: form.text("chain_id").parse().ok(),
        pay_to: Some(form.text("pay_to")),
        method: Some(form.text("method")),
        body: form.json_body()?,
        publish: Some(form.text("publish") == "true"),
        ..CheckInput::default()
    })
}

fn search(form: &Form, error: Option<&PageError>) -> Markup {
    let (pay_to, body) = (form.text("pay_to"), form.text("body"));
    let typed = form.text("q") + &form.text("url");
    html! {
        div.hero {
            h1 { (TITLE) }
            p.lead {
                "coldread reads an endpoint's terms without paying, looks at who really pays "
                "its address, and signs what it found."
            }
        }
        @if let Some(error) = error { (error.notice()) }
        form.card method="post" action="/" {
            label for="q" { "An endpoint's URL, an address, or a link to an explorer or a report" }
            div.row {
                input #q name="q" value=(typed) required maxlength="2048"
                    placeholder="https://shop.example/api" spellcheck="false" autocapitalize="none";
                button { "Check" }
            }
            details open[!(pay_to.is_empty() && body.is_empty())] {
                summary { "Options for a URL" }
                label {
                    "The address that you expect to pay"
                    input name="pay_to" value=(pay_to) spellcheck="false" autocapitalize="none";
                }
                (method_field("Method", &METHODS, &form.text("method")))
                (body_field(&body))
                label {
                    input type="checkbox" name="publish" value="true"
                        checked[form.text("publish") == "true"];
                    " Publish the report, with the URL's query and this JSON"
                }
            }
            small { (PUBLICITY) }
        }
    }
}

fn index(
    status: &IndexStatus,
    scope: Scope,
    unreadiness: Option<String>,
    verdicts: &Verdicts,
) -> Markup {
    let is_backfilling = status
        .backfill
        .is_some_and(|run| run.blocks_left * 100 > run.blocks_wanted);
    let (tone, state) = match (status.indexed_block, &unreadiness) {
        (None, _) => (Tone::Warn, "Empty"),
        (_, Some(_)) => (Tone::Warn, "Not ready"),
        (_, None) if !verdicts.whole => (Tone::Warn, "History is short"),
        (_, None) if is_backfilling => (Tone::Plain, "Reading older blocks"),
        (_, None) => (Tone::Good, "Up to date"),
    };
    let newest = status
        .indexed_block
        .map(|n| format!("at block {}", count(n)));
    let share = status.backfill.map(|run| format!("{}%", run.percent()));
    let left = match status.backfill.and_then(|backfill| backfill.seconds_left) {
        Some(seconds @ 1..) => format!("about {} to go", duration(seconds)),
        _ => "of the history wanted".to_owned(),
    };
    html! {
        div.row.heading { h2 { "Index of USDC on Base" } (badge(tone, state)) }
        @if let Some(reason) = &unreadiness {
            p.notice.warn {
                (sentence(reason)) " Endpoints can still be checked; "
                "until the index is ready, their reports say that payers were not fully read."
            }
        }
        @if let Some(detail) = verdicts.detail.as_ref().filter(|_| status.indexed_block.is_some()) {
            p.notice.warn {
                strong { "Buyers that were funded before the history are not counted as customers yet. " }
                (sentence(detail))
                " A seller that you ask about has its history read first."
            }
        }
        @if let Some(problem) = status.problem.as_ref().filter(|&p| Some(p) != unreadiness.as_ref()) {
            p.notice.bad { strong { "Indexing is held up. " } (sentence(problem)) }
        }
        dl.tiles {
            (tile("Behind the chain", status.lag_seconds.map(duration), &newest.unwrap_or_default()))
            (tile("Coverage", share, &left))
            (reach(status, scope))
            (tile("Transfers", Some(count(status.transfers)), "stored on this server"))
        }
    }
}

/// In watchlist scope few blocks are read in full, so the tile counts addresses instead.
fn reach(status: &IndexStatus, scope: Scope) -> Markup {
    if scope == Scope::Watchlist {
        let addresses = status.watchlist.as_ref().map(|list| count(list.addresses));
        return tile("Addresses", addresses, "this server keeps a watchlist");
    }
    let blocks: u64 = status.coverage.iter().map(|range| range.blocks()).sum();
    let gaps = match status.coverage.len() as u64 {
        0 => "none yet".to_owned(),
        1 => "with no gap".to_owned(),
        ranges => format!("with {}", counted(ranges - 1, "gap")),
    };
    tile("Blocks read", Some(count(blocks)), &gaps)
}

async fn top_sellers(app: &App, caller: Caller) -> Markup {
    let input = SellersInput {
        rows: RowRange {
            limit: Some(TOP_SELLERS),
            offset: None,
        },
        ..SellersInput::default()
    };
    let answer = tokio::time::timeout(PATIENCE, app.sellers(caller, input)).await;
    html! {
        section.card {
            div.spread { h2 { "Top sellers" } a href="/sellers" { "All sellers →" } }
            @match answer {
                Ok(Ok(answer)) => {
                    small { (listing::extent(&answer.window)) }
                    (listing::shortfall(&answer.window))
                    @let addresses = answer.sellers.iter().map(|seller| seller.address);
                    (sellers::table(&answer, &PageQuery::default(), &KnownHosts::of(app, caller, addresses).await))
                },
                Ok(Err(error)) => (PageError::from(error).notice()),
                Err(_) => p { "The ranking is being worked out. Load this page again in a moment." },
            }
        }
    }
}
