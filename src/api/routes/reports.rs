//! Routes that make, fetch and verify reports.

use axum::Json;
use utoipa_axum::routes;

use super::Routes;
use crate::api::body::{self, Upload};
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Params, Visit};
use crate::app::{AnchoredReport, DayInput, EnvelopeInput, ReportInput};
use crate::report::{CheckInput, Checked, DayDigests, Stats};
use crate::util::input;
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
    mut upload: Upload,
) -> Result<Json<Checked>, ApiError> {
    let input = input::read(upload.json(MAX_CHECK_BYTES).await?)?;
    Ok(Json(app.check(caller, input).await?.1))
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
    params: Params,
) -> Result<Json<Checked>, ApiError> {
    Ok(Json(
        app.check(caller, params.read_ignoring_others()?).await?.1,
    ))
}

/// A stored report, by its digest. A private one needs the secret of its link, or a token.
#[utoipa::path(
    get,
    path = "/v1/report/{digest}",
    params(("digest" = String, Path, pattern = "^[0-9a-fA-F]{64}$"), ReportInput),
    responses(
        (status = 200, description = "The envelope as it was signed", body = AnchoredReport),
        (status = "default", description = "404 or 429", body = ApiError)
    )
)]
async fn report(
    Visit { app, caller }: Visit,
    digest: InPath<String>,
    params: Params,
) -> Result<Json<AnchoredReport>, ApiError> {
    Ok(Json(app.report(caller, params.report(digest)?).await?))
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
async fn verify(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<Verdict>, ApiError> {
    let bytes = upload.bytes(MAX_ENVELOPE_BYTES).await?;
    let envelope = Received::read(&bytes).map_err(body::bad_json)?;
    Ok(Json(app.verify(caller, EnvelopeInput { envelope }).await?))
}

/// Every digest of one day, sorted: those of stored reports, and those added from elsewhere.
#[utoipa::path(
    get,
    path = "/v1/digests",
    params(DayInput),
    responses(
        (status = 200, description = "The whole list", body = DayDigests),
        (status = "default", description = "400 or 429", body = ApiError)
    )
)]
async fn digests(
    Visit { app, caller }: Visit,
    params: Params,
) -> Result<Json<DayDigests>, ApiError> {
    Ok(Json(
        app.digests(caller, params.read_ignoring_others()?).await?,
    ))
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
    Ok(Json(app.stats(caller).await?))
}
