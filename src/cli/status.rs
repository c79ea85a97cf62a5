//! `coldread status`

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};

use super::output::{Format, facts, or_unknown};
use crate::anchor::Anchoring;
use crate::app::{App, Caller, ServerStatus};

pub async fn run(app: &App, format: Format) -> Result<()> {
    format.print(&app.status(Caller::OPERATOR).await?, render)
}

fn render(overview: &ServerStatus) -> String {
    let status = &overview.index;
    let indexed = match status.indexed_block.zip(status.lag_seconds) {
        Some((block, lag)) => format!("{block}, {lag} s behind now"),
        None if status.indexing => "nothing yet".to_owned(),
        None => "nothing yet; run `coldread sync` or `coldread serve`".to_owned(),
    };
    let stored = format!(
        "{} in {}",
        HumanCount(status.transfers),
        HumanBytes(status.disk_bytes)
    );
    let mut rows = vec![
        ("Head block", or_unknown(status.head_block)),
        ("Indexed block", indexed),
        ("Transfers", stored),
    ];
    for range in &status.coverage {
        rows.push(("Coverage", range.to_string()));
    }
    for range in &status.unread_schemes {
        rows.push(("Scheme logs to read", range.to_string()));
    }
    if let Some(backfill) = status.backfill.filter(|backfill| backfill.blocks_left > 0) {
        let text = match status.indexing {
            true => backfill.to_string(),
            false => format!("{backfill}, since nothing is indexing now"),
        };
        rows.push(("Backfill", text));
    }
    if let Some(list) = status.watchlist {
        let (all, left) = (list.addresses, list.addresses_left);
        let noun = if all == 1 { "address" } else { "addresses" };
        let verb = if status.indexing { "being" } else { "to be" };
        let text = format!("{all} {noun}, {left} still {verb} read");
        rows.push(("Watchlist", text));
    }
    for refused in &status.refused {
        let text = format!("{} by {}: {}", refused.range, refused.host, refused.reason);
        rows.push(("Refused", text));
    }
    for endpoint in &status.endpoints {
        let working = || {
            let (blocks, calls) = (endpoint.blocks_per_request, endpoint.calls_today);
            format!(
                "up to {blocks} blocks a request; {} calls today, and {} this month",
                HumanCount(calls),
                HumanCount(endpoint.calls_this_month)
            )
        };
        let state = endpoint.error.clone().unwrap_or_else(working);
        rows.push(("Endpoint", format!("{}: {state}", endpoint.host)));
    }
    let audit = &status.audit;
    if audit.last.is_some() {
        let text = format!(
            "of its rounds, {} matched, {} found transfers amiss, {} could not be checked",
            audit.matched, audit.mismatches, audit.unchecked
        );
        rows.push(("Audit", text));
    }
    rows.extend(
        audit
            .disputed
            .iter()
            .map(|range| ("Disputed", range.to_string())),
    );
    rows.extend(status.problem.clone().map(|problem| ("Problem", problem)));
    rows.extend(anchor_rows(&overview.anchor));
    facts(rows)
}

fn anchor_rows(anchor: &Anchoring) -> Vec<(&'static str, String)> {
    let next_run = anchor
        .next_run
        .as_deref()
        .unwrap_or("none, since anchoring is off");
    let batches = format!(
        "{} confirmed, {} stamped, {} pending",
        anchor.confirmed_batches, anchor.stamped_batches, anchor.pending_batches
    );
    let mut rows = vec![
        (
            "Unsealed reports",
            format!("{}; next run: {next_run}", anchor.unsealed_digests),
        ),
        ("Anchor batches", batches),
    ];
    if let (Some(height), Some(time)) = (anchor.bitcoin_height, &anchor.bitcoin_time) {
        rows.push(("Last confirmed", format!("Bitcoin block {height}, {time}")));
    }
    for source in &anchor.sources {
        let mut text = match &source.last_read_at {
            Some(time) => format!("{}: last read at {time}", source.host),
            None => format!("{}: never read", source.host),
        };
        if source.unread_days > 0 {
            text += &format!("; days unread: {}", source.unread_days);
        }
        if let Some(problem) = &source.problem {
            text += &format!("; failing for {problem}");
        }
        rows.push(("Digest source", text));
    }
    for problem in &anchor.problems {
        rows.push(("Anchor problem", problem.clone()));
    }
    rows
}
