//! The record of named agents' decisions.

use axum::Json;
use utoipa_axum::routes;

use super::Routes;
use crate::agents::{OutcomeReport, PaymentRecord, Payments};
use crate::api::body::Upload;
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Params, Visit};
use crate::app::PaymentsInput;
use crate::util::input;

const MAX_OUTCOME_BYTES: usize = 4 << 10;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(payments))
        .routes(routes!(report_outcome))
}

/// Every decision made for a named agent, and what became of it. It needs a token.
#[utoipa::path(
    get,
    path = "/v1/payments",
    params(PaymentsInput),
    responses(
        (status = 200, description = "An agent's own rows, or with an API token all", body = Payments),
        (status = "default", description = "400, 401, 429 or 503", body = ApiError)
    )
)]
async fn payments(
    Visit { app, caller }: Visit,
    params: Params,
) -> Result<Json<Payments>, ApiError> {
    Ok(Json(app.payments(caller, params.read()?).await?))
}

/// Says what became of a decision. It needs that agent's token.
#[utoipa::path(
    post,
    path = "/v1/payments/{id}",
    params(("id" = String, Path, description = "The decision's id")),
    request_body = OutcomeReport,
    responses(
        (status = 200, description = "The row as it now stands", body = PaymentRecord),
        (status = "default", description = "400, 401, 404, 408, 409, 413, 415 or 503", body = ApiError)
    )
)]
async fn report_outcome(
    Visit { app, caller }: Visit,
    id: InPath<String>,
    mut upload: Upload,
) -> Result<Json<PaymentRecord>, ApiError> {
    let report = input::read(upload.json(MAX_OUTCOME_BYTES).await?)?;
    Ok(Json(app.report_outcome(caller, &id?.0, report).await?))
}
