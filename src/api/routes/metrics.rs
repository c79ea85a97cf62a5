//! `/metrics`

use axum::Extension;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::route::Route;
use crate::anchor::SourceState;
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::api::monitoring::Metrics;
use crate::app::{ErrorKind, ServerStatus};
use crate::chain::RangeSet;
use crate::db;

pub fn route() -> Route {
    Route::get("/metrics", "metrics")
        .summary("Metrics in Prometheus's text format. A value that is not known is NaN.")
        .success("The metrics")
        .returns_text("text/plain")
        .handler(metrics)
}

async fn metrics(
    Visit { app, caller }: Visit,
    Extension(metrics): Extension<Metrics>,
) -> Result<Response, ApiError> {
    match tokio::try_join!(app.readiness(caller), app.status(caller)) {
        Ok((readiness, overview)) => set_gauges(
            &overview,
            readiness.reason.is_none(),
            db::free_bytes(&app.config.data_dir),
        ),
        // The counters are still served when a database is lost. Other gauges keep their values.
        Err(error) if error.kind == ErrorKind::StorageLost => gauge!("coldread_ready").set(0),
        Err(error) => return Err(error.into()),
    }
    describe_counter!(
        "coldread_task_failures_total",
        "Times that a task of the daemon stopped"
    );
    for task in app.tasks.states() {
        counter!("coldread_task_failures_total", "task" => task.name).absolute(task.failures);
    }
    let text = [(header::CONTENT_TYPE, "text/plain; version=0.0.4")];
    Ok((text, metrics.render()).into_response())
}

#[rustfmt::skip]
fn set_gauges(ServerStatus { index, anchor }: &ServerStatus, is_ready: bool, free_bytes: Option<u64>) {
    let addresses_left = index.watchlist.as_ref().map(|list| list.addresses_left as u64);
    let covered = index.coverage.iter().map(|range| range.blocks()).sum();
    let refused = index.refused.iter().map(|refused| refused.range).collect::<RangeSet>();
    let disputed = index.audit.disputed.iter().map(|range| range.blocks()).sum();
    let missing = index.backfill.map(|backfill| backfill.blocks_left);
    let unconfirmed = anchor.oldest_unconfirmed_seconds.filter(|_| anchor.next_run.is_some());
    let gauges = [
        ("ready", "1 if the default window is whole and recent", Some(is_ready.into())),
        ("lag_seconds", "Age of the newest indexed block", index.lag_seconds),
        ("head_block", "The chain's head, as last seen", index.head_block),
        ("indexed_block", "The newest indexed block", index.indexed_block),
        ("covered_blocks", "Blocks that have been read", Some(covered)),
        ("missing_blocks", "Wanted blocks that have not been read", missing),
        ("refused_blocks", "Blocks that an endpoint would not serve", Some(refused.blocks())),
        ("watchlist_addresses_left", "Watched addresses with blocks to be read", addresses_left),
        ("audit_matches", "Audit rounds in which the index explained the balances", Some(index.audit.matched)),
        ("audit_mismatches", "Audit rounds that had blocks read again", Some(index.audit.mismatches)),
        ("audit_unchecked", "Audit rounds that no endpoint could serve", Some(index.audit.unchecked)),
        ("audit_disputed_blocks", "Blocks whose logs do not explain a balance", Some(disputed)),
        ("transfers", "Transfers in the index", Some(index.transfers)),
        ("index_bytes", "Size of the index", Some(index.disk_bytes)),
        ("disk_free_bytes", "Free space under data_dir", free_bytes),
        ("anchor_unstamped_batches", "Batches that wait for calendars", Some(anchor.pending_batches)),
        ("anchor_oldest_unconfirmed_seconds", "Age of the oldest unconfirmed report", unconfirmed.or(Some(0))),
    ];
    for (name, help, value) in gauges {
        let name = format!("coldread_{name}");
        describe_gauge!(name.clone(), help);
        gauge!(name).set(value.map_or(f64::NAN, |value: u64| value as f64));
    }
    set_source_gauges(&anchor.sources);
}

fn set_source_gauges(sources: &[SourceState]) {
    const FAILING: &str = "coldread_anchor_source_failing";
    const UNREAD_DAYS: &str = "coldread_anchor_source_unread_days";
    describe_gauge!(
        FAILING,
        "1 if a request for some day's digests failed, and awaits a retry"
    );
    describe_gauge!(
        UNREAD_DAYS,
        "Finished days whose digests have not been read"
    );
    // The position tells apart two sources on one host.
    for (position, source) in (1_u32..).zip(sources) {
        let labels = [
            ("host", source.host.clone()),
            ("position", position.to_string()),
        ];
        gauge!(FAILING, &labels).set(u8::from(source.problem.is_some()));
        gauge!(UNREAD_DAYS, &labels).set(source.unread_days as f64);
    }
}
