//! `/payments`: what the named agents spent, what was stopped, and what was not delivered.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::response::Response;
use maud::{Markup, html};

use super::layout::{Page, PageError};
use super::paging::with_query;
use super::table::HtmlTable;
use super::widgets::{Tone, badge, count, counted, foreign, meter, sentence, tile, usdc, utc};
use crate::agents::{
    Agent, OVERVIEW_DAYS, PaymentOutcome, PaymentOverview, PaymentRecord, PaymentTally,
};
use crate::api::body::attachment;
use crate::api::extract::{Params, Visit};
use crate::app::PaymentsInput;
use crate::chain::Units;
use crate::decision::decide::Decision;

const PATH: &str = "/payments";
const MOST_HOSTS: usize = 20;

pub async fn show(Visit { app, caller }: Visit, params: Params) -> Result<Page, PageError> {
    let input: PaymentsInput = params.read_ignoring_others()?;
    let all = app.payments_overview(caller, input.clone()).await?;
    let mut agents = app.agents(caller)?;
    let has_agents = !agents.is_empty();
    agents.retain(|agent| input.agent.as_ref().is_none_or(|name| *name == agent.name));
    let (agent, host) = (input.agent.as_deref(), input.host.as_deref());
    let body = html! {
        h1 { "Payments" }
        p.lead {
            "What this box allowed and stopped in the last " (OVERVIEW_DAYS) " days"
            @if let Some(agent) = agent { ", for " (foreign(agent)) }
            @if let Some(host) = host { ", at " (foreign(host)) }
            ". A payment that was allowed counts as spent until its agent says that it did not sign."
        }
        div.row {
            a.button.quiet href=(link("/payments/payments.csv", agent, host)) { "Download CSV" }
            @if agent.or(host).is_some() { a.button.quiet href=(PATH) { "Show all" } }
        }
        @if !has_agents {
            p.notice.plain { "The settings name no agent. Add one under [agents], and give its token to its hook." }
        }
        (tiles(all.total))
        @if host.is_none() && !agents.is_empty() { (budgets(&agents, &all)) }
        @if !all.by_day.is_empty() {
            div.columns {
                (totals("By day", "Day (UTC)", all.by_day.iter().rev().map(|(&day, tally)| {
                    (html! { (utc(day, "%-d %b")) }, *tally)
                })))
                (totals("By host", "Host", largest(&all.by_host, MOST_HOSTS).map(|(name, tally)| {
                    (html! { a href=(link(PATH, agent, Some(name))) { (foreign(name)) } }, tally)
                })))
            }
            @if all.by_host.len() > MOST_HOSTS {
                small { "Left out: " (counted((all.by_host.len() - MOST_HOSTS) as u64, "smaller host")) "." }
            }
            (totals("By agent", "Agent", largest(&all.by_agent, usize::MAX).map(|(name, tally)| {
                (html! { a href=(link(PATH, Some(name), host)) { (name) } }, tally)
            })))
        }
        (decisions("Paid, but not delivered", &all.undelivered, all.total.undelivered))
        (decisions("Stopped", &all.stopped, all.total.stopped))
        (decisions("Paid", &all.paid, all.total.payments))
    };
    Ok(Page::new(PATH, "Payments", body))
}

pub async fn csv(Visit { app, caller }: Visit, params: Params) -> Result<Response, PageError> {
    let file = app.payments_csv(caller, params.read()?).await?;
    Ok(attachment("payments.csv", "text/csv; charset=utf-8", file))
}

fn link(path: &str, agent: Option<&str>, host: Option<&str>) -> String {
    let (agent, host) = (agent.unwrap_or_default(), host.unwrap_or_default());
    with_query(path, [("agent", agent), ("host", host)])
}

fn largest(
    all: &BTreeMap<String, PaymentTally>,
    most: usize,
) -> impl Iterator<Item = (&str, PaymentTally)> {
    let mut rows = Vec::from_iter(all.iter().map(|(name, tally)| (name.as_str(), *tally)));
    rows.sort_by_key(|(_, tally)| Reverse((tally.units, tally.stopped)));
    rows.into_iter().take(most)
}

fn tiles(total: PaymentTally) -> Markup {
    let undelivered = format!("USDC, in {}", counted(total.undelivered, "payment"));
    html! {
        dl.tiles {
            (tile("Spent", Some(usdc(total.units)), &format!("USDC, in {}", counted(total.payments, "payment"))))
            (tile("Stopped", Some(count(total.stopped)), "refused, or asked and not allowed"))
            (tile("Not delivered", Some(usdc(total.undelivered_units)), &undelivered))
        }
    }
}

fn budgets(agents: &[Agent], all: &PaymentOverview) -> Markup {
    let in_percent =
        |part: Units, whole: Units| (part.min(whole).0.saturating_mul(100) / whole.0.max(1)) as u64;
    html! {
        section.card {
            h2 { "The last 24 hours" }
            ul.funnel {
                @for agent in agents {
                    @let held = all.held_by_agent.get(&agent.name).copied().unwrap_or_default();
                    li {
                        strong { (agent.name) } " spent " (usdc(held))
                        @match agent.policy.max_daily {
                            Some(cap) => { " of " (usdc(cap)) " USDC" (meter(in_percent(held, cap), 100)) }
                            None => " USDC, and has no daily limit in the settings",
                        }
                    }
                }
            }
        }
    }
}

fn totals(
    title: &str,
    heading: &str,
    rows: impl Iterator<Item = (Markup, PaymentTally)>,
) -> Markup {
    let rows = Vec::from_iter(rows);
    let table = HtmlTable::of(&rows, heading, |(name, _)| name.clone())
        .number("USDC", |(_, tally)| usdc(tally.units))
        .number("Paid", |(_, tally)| count(tally.payments))
        .number("Stopped", |(_, tally)| count(tally.stopped));
    html! { section.card { h2 { (title) } (table) } }
}

fn decisions(title: &str, newest: &[PaymentRecord], in_all: u64) -> Markup {
    html! {
        section.card {
            h2 { (title) }
            @if newest.is_empty() { p.muted { "None." } }
            ul.results { @for record in newest { li { (decision(record)) } } }
            @if in_all > newest.len() as u64 {
                small { "These are the newest " (newest.len()) " of " (count(in_all)) ". The CSV has them all." }
            }
        }
    }
}

fn decision(record: &PaymentRecord) -> Markup {
    let (tone, state) = match (record.outcome, record.decision) {
        (Some(PaymentOutcome::Delivered), _) => (Tone::Good, "Delivered"),
        (Some(PaymentOutcome::Failed), _) => (Tone::Bad, "Not delivered"),
        (Some(PaymentOutcome::Signed), _) => (Tone::Unknown, "Signed, with no word of delivery"),
        (Some(PaymentOutcome::Held), _) => (Tone::Unknown, "Allowed, with no word since"),
        (Some(PaymentOutcome::Unsigned), _) => (Tone::Plain, "Not signed"),
        (None, Decision::Refuse) => (Tone::Bad, "Refused"),
        (None, _) => (Tone::Warn, "Asked, and not allowed"),
    };
    html! {
        div.spread {
            span.row {
                (badge(tone, state))
                @if let Some(units) = record.counted_units { strong { (usdc(units)) " USDC" } }
            }
            small { (record.agent) " · " (record.at.replace('T', " ").replace('Z', " UTC")) }
        }
        p {
            (foreign(&record.url))
            @if let Some(pay_to) = &record.pay_to { small { "To " span.hex { (pay_to) } } }
        }
        @for why in &record.reasons { p.quote { (sentence(&why.text)) } }
    }
}
