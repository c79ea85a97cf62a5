//! Routes that make, fetch and verify reports.

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::error::ApiError;
use super::extract::{InPath, InQuery, Visit};
use super::reports::{DayDigests, StoredReport, asker};
use super::{Routes, body};
use crate::report::{Checked, Stats};
use crate::verify::{MAX_ENVELOPE_BYTES, Received, Verdict};

const MAX_CHECK_BYTES: usize = 64 * 1024;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(check, check_by_query))
        .routes(routes!(report))
        .routes(routes!(verify))
        .routes(routes!(digests))
        .routes(routes!(stats))
}

/// What to check. A JSON body may also give `agent: {agent_id, chain_id}`, numbers for
/// those two, and `body`: any JSON to POST to a seller that needs input.
#[derive(Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
struct CheckInput {
    /// The endpoint: http or https, on a public host and the default port.
    #[param(example = "https://shop.example/api", max_length = 2048)]
    #[schema(example = "https://shop.example/api", max_length = 2048)]
    url: String,
    /// `auto` (the default), `GET` or `POST`.
    method: Option<String>,
    /// The payTo that you expect. If the endpoint does not name it, the report is red.
    pay_to: Option<String>,
    /// An ERC-8004 agent that is said to be behind the endpoint.
    agent_id: Option<String>,
    /// That agent's chain; 8453 by default.
    chain_id: Option<String>,
}

/// Check an x402 endpoint without paying it, and get a signed report.
#[utoipa::path(
    post,
    path = "/v1/check",
    request_body = CheckInput,
    responses(
        (status = 200, description = "The report, whatever its verdict", body = Checked),
        (status = "default", description = "400, 408, 413, 415 or 429", body = ApiError)
    )
)]
async fn check(
    Visit { app, caller }: Visit,
    headers: HeaderMap,
    input: Body,
) -> Result<Json<Checked>, ApiError> {
    let input = body::read_json(input, MAX_CHECK_BYTES).await?;
    let asker = asker("http", caller, &headers);
    app.reports.check(caller, asker, &input).await.map(Json)
}

/// The same check, from a query.
#[utoipa::path(
    get,
    path = "/v1/check",
    params(CheckInput),
    responses(
        (status = 200, description = "The report, whatever its verdict", body = Checked),
        (status = "default", description = "400 or 429", body = ApiError)
    )
)]
async fn check_by_query(
    Visit { app, caller }: Visit,
    headers: HeaderMap,
    input: InQuery<CheckInput>,
) -> Result<Json<Checked>, ApiError> {
    let input = json!(input?.0);
    let asker = asker("http", caller, &headers);
    app.reports.check(caller, asker, &input).await.map(Json)
}

/// A stored report, by its digest.
#[utoipa::path(
    get,
    path = "/v1/report/{digest}",
    params(("digest" = String, Path, pattern = "^[0-9a-fA-F]{64}$")),
    responses(
        (status = 200, description = "The envelope as it was signed", body = StoredReport),
        (status = "default", description = "404 or 429", body = ApiError)
    )
)]
async fn report(
    Visit { app, caller }: Visit,
    digest: InPath<String>,
) -> Result<Json<StoredReport>, ApiError> {
    app.reports.get(caller, &digest?).await.map(Json)
}

/// Check a report's digest, signature and key.
#[utoipa::path(
    post,
    path = "/v1/verify",
    request_body(content = Object, description = "An envelope, bare or as `envelope`; at most 1 MiB"),
    responses(
        (status = 200, description = "The verdict", body = Verdict),
        (status = "default", description = "400, 408, 413, 415 or 429", body = ApiError)
    )
)]
async fn verify(Visit { app, caller }: Visit, input: Body) -> Result<Json<Verdict>, ApiError> {
    let received =
        Received::read(&body::read(input, MAX_ENVELOPE_BYTES).await?).map_err(body::bad_json)?;
    app.reports.verify(caller, received).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Day {
    /// A UTC day.
    #[param(format = Date)]
    date: String,
}

/// Every digest stored on one day, sorted.
#[utoipa::path(
    get,
    path = "/v1/digests",
    params(Day),
    responses(
        (status = 200, description = "The whole list", body = DayDigests),
        (status = "default", description = "400 or 429", body = ApiError)
    )
)]
async fn digests(
    Visit { app, caller }: Visit,
    day: InQuery<Day>,
) -> Result<Json<DayDigests>, ApiError> {
    app.reports.digests(caller, &day?.date).await.map(Json)
}

/// Counts of stored reports, by day.
#[utoipa::path(
    get,
    path = "/v1/stats",
    responses(
        (status = 200, description = "The counts", body = Stats),
        (status = "default", description = "429", body = ApiError)
    )
)]
async fn stats(Visit { app, caller }: Visit) -> Result<Json<Stats>, ApiError> {
    app.reports.stats(caller).await.map(Json)
}
