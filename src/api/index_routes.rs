//! Routes that read the index, and those that say whether it can be relied on.

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::caller::Caller;
use super::error::ApiError;
use super::{App, Overview, Routes};
use crate::indexer::{Backfill, Status};
use crate::payers::{Answer, DemandAnswer, PayersAnswer, RawQuery, RawSellersQuery, SellersAnswer};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(payers))
        .routes(routes!(demand))
        .routes(routes!(sellers))
        .routes(routes!(status))
        .routes(routes!(health))
        .routes(routes!(ready))
}

fn json_of<T>(answer: &Answer<T>) -> Response {
    let json = HeaderValue::from_static("application/json");
    ([(header::CONTENT_TYPE, json)], answer.json.clone()).into_response()
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct Subjects {
    /// Up to 8, with commas between them
    #[param(pattern = "^0x[0-9a-fA-F]{40}(,0x[0-9a-fA-F]{40}){0,7}$")]
    addresses: String,
}

/// Who sent USDC to these addresses, and in what pattern.
#[utoipa::path(
    get,
    path = "/v1/payers/{addresses}",
    params(Subjects, RawQuery),
    responses(
        (status = 200, description = "The summary", body = PayersAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn payers(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    subjects: Result<Path<Subjects>, PathRejection>,
    options: Result<Query<RawQuery>, QueryRejection>,
) -> Result<Response, ApiError> {
    let query = options?.about(&subjects?.addresses)?;
    Ok(json_of(&*app.payers(caller, query).await?))
}

/// Who bought from these addresses, and whether the money came from outside.
#[utoipa::path(
    get,
    path = "/v1/demand/{addresses}",
    params(Subjects, RawQuery),
    responses(
        (status = 200, description = "The verdict and its evidence", body = DemandAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn demand(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    subjects: Result<Path<Subjects>, PathRejection>,
    options: Result<Query<RawQuery>, QueryRejection>,
) -> Result<Response, ApiError> {
    let query = options?.about(&subjects?.addresses)?;
    Ok(json_of(&*app.demand(caller, query).await?))
}

/// The addresses that got payments, ranked, each with its verdict.
#[utoipa::path(
    get,
    path = "/v1/sellers",
    params(RawSellersQuery),
    responses(
        (status = 200, description = "One page of the ranking", body = SellersAnswer),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn sellers(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    query: Result<Query<RawSellersQuery>, QueryRejection>,
) -> Result<Json<SellersAnswer>, ApiError> {
    app.sellers(caller, &query?.0.parse()?).await.map(Json)
}

/// What has been indexed, and how indexing and anchoring go.
#[utoipa::path(
    get,
    path = "/v1/status",
    responses((status = 200, description = "The state of the index and of anchoring", body = Overview))
)]
async fn status(State(app): State<Arc<App>>) -> Result<Json<Overview>, ApiError> {
    app.overview().await.map(Json)
}

#[derive(Serialize, ToSchema)]
struct Health {
    ok: bool,
    service: &'static str,
    version: &'static str,
}

/// The process is alive.
#[utoipa::path(get, path = "/health", responses((status = 200, description = "Alive", body = Health)))]
async fn health() -> Json<Health> {
    Json(Health {
        ok: true,
        service: "coldread",
        version: env!("CARGO_PKG_VERSION"),
    })
}

#[derive(Serialize, ToSchema)]
struct Readiness {
    ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    backfill: Option<Backfill>,
}

/// Whether the default window is whole and recent.
#[utoipa::path(
    get,
    path = "/ready",
    responses(
        (status = 200, description = "Ready", body = Readiness),
        (status = 503, description = "Why not, with progress and time left", body = Readiness)
    )
)]
async fn ready(State(app): State<Arc<App>>) -> Result<(StatusCode, Json<Readiness>), ApiError> {
    let status = app.status().await?;
    let detail = app
        .unreadiness()
        .await?
        .map(|reason| explain(reason, &status));
    let code = match detail {
        None => StatusCode::OK,
        Some(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    let readiness = Readiness {
        ready: detail.is_none(),
        error: detail.as_ref().map(|_| "not_ready"),
        detail,
        backfill: status.backfill,
    };
    Ok((code, Json(readiness)))
}

fn explain(reason: String, status: &Status) -> String {
    match (&status.problem, status.backfill) {
        (Some(problem), _) if *problem != reason => format!("{reason}; {problem}"),
        (None, Some(backfill)) if backfill.blocks_left > 0 => format!("{reason}; {backfill}"),
        _ => reason,
    }
}
