//! The routes that an agent calls before it pays.

use axum::Json;
use utoipa_axum::routes;

use super::Routes;
use crate::api::body::Upload;
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::app::{VerdictsAnswer, VerdictsInput};
use crate::decision::decide::{DecideInput, Decided};
use crate::decision::gate::MAX_REQUEST_BYTES;
use crate::util::input;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(decide))
        .routes(routes!(verdicts))
}

/// Whether to pay the 402 that you hold, and by which entry. Nothing is sent to the seller.
#[utoipa::path(
    post,
    path = "/v1/decide",
    request_body = DecideInput,
    responses(
        (status = 200, description = "pay, ask or refuse", body = Decided),
        (status = "default", description = "400, 408, 413, 415, 429 or 503", body = ApiError)
    )
)]
async fn decide(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<Decided>, ApiError> {
    let request = upload.json(MAX_REQUEST_BYTES).await?;
    Ok(Json(app.decide(caller, request).await?))
}

/// The demand verdicts of up to 500 addresses, each up to a minute old.
#[utoipa::path(
    post,
    path = "/v1/verdicts",
    request_body = VerdictsInput,
    responses(
        (status = 200, description = "One row for each address", body = VerdictsAnswer),
        (status = "default", description = "400, 408, 413, 415, 429 or 503", body = ApiError)
    )
)]
async fn verdicts(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<VerdictsAnswer>, ApiError> {
    let input = input::read(upload.json(MAX_REQUEST_BYTES).await?)?;
    Ok(Json(app.verdicts(caller, input).await?))
}
