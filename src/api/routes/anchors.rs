//! Routes that serve batches, their files, and each report's proof.

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use utoipa_axum::routes;

use super::Routes;
use crate::anchor::AnchorPage;
use crate::api::body::{self, BINARY, Upload};
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Params, Visit};
use crate::app::{AddDigestsInput, AddedDigests, AnchorsInput, ReportInput};
use crate::util::input;

const MAX_DIGESTS_BYTES: usize = 1 << 20;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(anchors, add_digests))
        .routes(routes!(anchor_file))
        .routes(routes!(proof))
}

/// The batches of digests, newest first, each with its state and files.
#[utoipa::path(
    get,
    path = "/v1/anchors",
    params(AnchorsInput),
    responses(
        (status = 200, description = "One page of batches", body = AnchorPage),
        (status = "default", description = "400 or 429", body = ApiError)
    )
)]
async fn anchors(
    Visit { app, caller }: Visit,
    params: Params,
) -> Result<Json<AnchorPage>, ApiError> {
    Ok(Json(
        app.anchors(caller, params.read_ignoring_others()?).await?,
    ))
}

/// Add the digests of reports that were made elsewhere. It needs a token.
#[utoipa::path(
    post,
    path = "/v1/anchors",
    request_body = AddDigestsInput,
    responses(
        (status = 200, description = "They are stored, and a later run stamps them", body = AddedDigests),
        (status = "default", description = "400, 401, 408, 413, 415, or 503 if anchoring is off", body = ApiError)
    )
)]
async fn add_digests(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<AddedDigests>, ApiError> {
    app.may_add_digests(caller)?;
    let input: AddDigestsInput = input::read(upload.json(MAX_DIGESTS_BYTES).await?)?;
    Ok(Json(app.add_digests(caller, input.list()?).await?))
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
    let bytes = app.anchor_file(caller, date, name.clone()).await?;
    Ok(match name.ends_with(".ots") {
        true => body::attachment(&name, BINARY, bytes),
        false => ([(header::CONTENT_TYPE, "text/plain")], bytes).into_response(),
    })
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
async fn proof(
    Visit { app, caller }: Visit,
    input: InPath<ReportInput>,
) -> Result<Response, ApiError> {
    let input = input?.0;
    let digest = input.link()?.digest;
    let proof = app.proof(caller, input).await?;
    Ok(body::attachment(&format!("{digest:x}.ots"), BINARY, proof))
}
