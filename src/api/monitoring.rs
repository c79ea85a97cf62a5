//! Prometheus metrics. Labels hold route patterns and RPC hosts, never anything of a caller's.

use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio_util::sync::CancellationToken;

use super::error::ApiError;
use crate::util::shares::{Full, Resource};

const BUCKETS: [f64; 10] = [0.001, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];
const UPKEEP: Duration = Duration::from_secs(5);
const REFUSALS: [(StatusCode, &str); 8] = [
    (StatusCode::BAD_REQUEST, "bad_request"),
    (StatusCode::UNAUTHORIZED, "unauthorized"),
    (StatusCode::FORBIDDEN, "forbidden"),
    (StatusCode::REQUEST_TIMEOUT, "too_slow"),
    (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
    (StatusCode::UNSUPPORTED_MEDIA_TYPE, "bad_encoding"),
    (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
    (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
];

/// The Prometheus recorder. It is global, so it can be installed only once.
#[derive(Clone)]
pub struct Metrics(PrometheusHandle);

impl Metrics {
    pub fn install() -> anyhow::Result<Self> {
        let handle = PrometheusBuilder::new()
            .set_buckets(&BUCKETS)?
            .install_recorder()?;
        describe_histogram!(
            "coldread_request_seconds",
            "Time to answer, by route and status"
        );
        describe_counter!("coldread_refusals_total", "Requests that were refused");
        describe_counter!(
            "coldread_guard_refusals_total",
            "Checks of a URL that is not public"
        );
        describe_counter!(
            "coldread_rpc_outcomes_total",
            "RPC answers and faults, by host"
        );
        describe_counter!(
            "coldread_share_refusals_total",
            "Times that a caller's share, or the total, was used up"
        );
        describe_counter!(
            "coldread_decisions_total",
            "Decisions, by result and by their worst reason"
        );
        describe_counter!("coldread_probes_total", "Probes of listed URLs");
        describe_gauge!(
            "coldread_alerts_owed",
            "Events that the webhook has yet to take"
        );
        describe_gauge!(
            "coldread_alerts_set_aside",
            "Events that the webhook refused for good"
        );
        gauge!("coldread_alerts_owed").set(0);
        gauge!("coldread_alerts_set_aside").set(0);
        // Counters are created at zero, or Prometheus's `increase` would miss their first event.
        counter!("coldread_guard_refusals_total").increment(0);
        for (_, reason) in REFUSALS {
            counter!("coldread_refusals_total", "reason" => reason).increment(0);
        }
        for resource in Resource::ALL {
            resource.refusals(Full::Share).increment(0);
            resource.refusals(Full::Total).increment(0);
        }
        Ok(Self(handle))
    }

    /// Folds histogram samples into buckets regularly. They would otherwise pile up between
    /// scrapes.
    pub async fn keep_up(self, stop: CancellationToken) -> anyhow::Result<()> {
        while stop
            .run_until_cancelled(tokio::time::sleep(UPKEEP))
            .await
            .is_some()
        {
            self.0.run_upkeep();
        }
        Ok(())
    }

    pub fn render(&self) -> String {
        self.0.render()
    }
}

pub async fn record(request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>();
    let route = route.map_or("unknown", MatchedPath::as_str).to_owned();
    let started = Instant::now();
    let response = next.run(request).await;
    let status = response.status();
    let refusal = REFUSALS.iter().find(|(code, _)| *code == status);
    if let Some(&(_, reason)) = refusal.filter(|_| route != "/ready") {
        counter!("coldread_refusals_total", "reason" => reason).increment(1);
    }
    let labels = [("route", route), ("status", status.as_str().to_owned())];
    histogram!("coldread_request_seconds", &labels).record(started.elapsed());
    response
}

/// The one line that a self-check logs. It never names what was checked.
pub fn log_self_check<T>(check: &'static str, outcome: &Result<T, ApiError>) {
    let status = outcome
        .as_ref()
        .map_or_else(|error| error.status, |_| StatusCode::OK);
    tracing::info!(check, status = status.as_u16(), "self-check");
}
