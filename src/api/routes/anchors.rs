//! Routes that serve batches, their files, and each report's proof.

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::route::Route;
use crate::api::body::{self, BINARY, Upload};
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Visit};
use crate::app::{AddDigestsInput, AddedDigests, ReportInput};
use crate::util::input;

const MAX_DIGESTS_BYTES: usize = 1 << 20;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/anchors", "anchors")
            .summary("The batches of digests, newest first, each with its state and files.")
            .success("One page of batches")
            .errors("400 or 429")
            .ignoring_unknown_parameters()
            .on_query(async |app, caller, input| app.anchors(caller, input).await),
        Route::post("/v1/anchors", "add_digests")
            .summary("Add the digests of reports that were made elsewhere. It needs a token.")
            .body::<AddDigestsInput>()
            .success("They are stored, and a later run stamps them")
            .returns::<AddedDigests>()
            .errors("400, 401, 408, 413, 415, or 503 if anchoring is off")
            .handler(add_digests),
        Route::get("/v1/anchors/{date}/{name}", "anchor_file")
            .summary("A list of digests, or with `.ots` added to its name, its proof.")
            .success("The file")
            .returns_media("text/plain", json!({}))
            .returns_media(BINARY, json!({}))
            .errors("404 or 429")
            .handler(anchor_file),
        Route::get("/v1/report/{digest}/proof", "proof")
            .summary(
                "A standalone OpenTimestamps proof of one report's digest. It outlives the stored \
                 report.",
            )
            .success("The .ots file")
            .returns_media(BINARY, json!({}))
            .errors("404, as `not_stamped` if it is still to come, or 429")
            .handler(proof),
    ]
}

async fn add_digests(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<AddedDigests>, ApiError> {
    app.may_add_digests(caller)?;
    let input: AddDigestsInput = input::read(upload.json(MAX_DIGESTS_BYTES).await?)?;
    Ok(Json(app.add_digests(caller, input.list()?).await?))
}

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

async fn proof(visit: Visit, input: InPath<ReportInput>) -> Result<Response, ApiError> {
    body::proof_file(visit, input?.0).await
}
