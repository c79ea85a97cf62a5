//! Routes that serve batches, their files, and each report's proof.

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use super::body::{self, BINARY};
use super::error::ApiError;
use super::extract::{InPath, InQuery, Visit};
use super::reports::{parse_day, parse_digest};
use crate::anchor::AnchorPage;

const DEFAULT_LIMIT: u16 = 100;
const LARGEST_LIMIT: u16 = 1000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(anchors))
        .routes(routes!(anchor_file))
        .routes(routes!(proof))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// Only batches that hold reports of this UTC day.
    #[param(format = Date)]
    date: Option<String>,
    /// Only batches before this one.
    before: Option<u32>,
    /// 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u16>,
}

/// The batches of digests, newest first, each with its state and files.
#[utoipa::path(
    get,
    path = "/v1/anchors",
    params(Paging),
    responses(
        (status = 200, description = "One page of batches", body = AnchorPage),
        (status = "default", description = "400 or 429", body = ApiError)
    )
)]
async fn anchors(
    Visit { app, caller }: Visit,
    paging: InQuery<Paging>,
) -> Result<Json<AnchorPage>, ApiError> {
    let paging = paging?.0;
    paging.date.as_deref().map(parse_day).transpose()?;
    let limit = paging.limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=LARGEST_LIMIT).contains(&limit) {
        return Err(ApiError::bad_request("limit: expected 1 to 1000"));
    }
    let (before, base_url) = (paging.before.unwrap_or(u32::MAX), app.config.api.base_url());
    let page = app.reports.read_ledger(caller, move |ledger| {
        ledger.page(paging.date.as_deref(), before, limit, &base_url)
    });
    page.await.map(Json)
}

/// A list of digests, or with `.ots` added to its name, its proof.
#[utoipa::path(
    get,
    path = "/v1/anchors/{date}/{name}",
    params(
        ("date" = String, Path, format = Date),
        ("name" = String, Path, example = "digests.txt")
    ),
    responses(
        (status = 200, description = "The file", content(("text/plain"), ("application/octet-stream"))),
        (status = "default", description = "404 or 429", body = ApiError)
    )
)]
async fn anchor_file(
    Visit { app, caller }: Visit,
    place: InPath<(String, String)>,
) -> Result<Response, ApiError> {
    let (date, name) = place?.0;
    let wanted = name.clone();
    let file = app
        .reports
        .read_ledger(caller, move |ledger| ledger.file(&date, &wanted));
    match file.await? {
        Some(bytes) if name.ends_with(".ots") => Ok(body::attachment(&name, BINARY, bytes)),
        Some(bytes) => Ok(([(header::CONTENT_TYPE, "text/plain")], bytes).into_response()),
        None => Err(ApiError::not_found(
            "there is no such file; /v1/anchors lists them",
        )),
    }
}

/// A standalone OpenTimestamps proof of one report's digest. It outlives the stored report.
#[utoipa::path(
    get,
    path = "/v1/report/{digest}/proof",
    params(("digest" = String, Path, pattern = "^[0-9a-fA-F]{64}$")),
    responses(
        (status = 200, description = "The .ots file", content_type = "application/octet-stream"),
        (status = "default", description = "404, as `not_stamped` if it is still to come, or 429", body = ApiError)
    )
)]
async fn proof(Visit { app, caller }: Visit, digest: InPath<String>) -> Result<Response, ApiError> {
    let digest = parse_digest(&digest?)?;
    let proof = app.reports.proof(caller, digest).await?;
    Ok(body::attachment(&format!("{digest:x}.ots"), BINARY, proof))
}
