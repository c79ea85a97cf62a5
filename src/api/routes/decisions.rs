//! The routes that an agent calls before it pays, and the record of its payments.

use axum::Json;

use super::route::Route;
use crate::agents::{OutcomeReport, PaymentRecord};
use crate::api::body::Upload;
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Visit};
use crate::decision::decide::{DecideInput, Decided};
use crate::decision::gate::MAX_REQUEST_BYTES;
use crate::util::input;

const MAX_OUTCOME_BYTES: usize = 4 << 10;

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/decide", "decide")
            .summary(
                "Whether to pay the 402 that you hold, and by which entry. Nothing is sent to \
                 the seller.",
            )
            .body::<DecideInput>()
            .success("pay, ask or refuse")
            .returns::<Decided>()
            .errors("400, 408, 413, 415, 429 or 503")
            .handler(decide),
        Route::post("/v1/verdicts", "verdicts")
            .summary("The demand verdicts of up to 500 addresses, each up to a minute old.")
            .success("One row for each address")
            .errors("400, 408, 413, 415, 429 or 503")
            .on_body(MAX_REQUEST_BYTES, async |app, caller, input| {
                app.verdicts(caller, input).await
            }),
        Route::get("/v1/payments", "payments")
            .summary(
                "Every decision made for a named agent, and what became of it. It needs a token.",
            )
            .success("An agent's own rows, or with an API token all")
            .errors("400, 401, 429 or 503")
            .on_query(async |app, caller, input| app.payments(caller, input).await),
        Route::post("/v1/payments/{id}", "report_outcome")
            .summary("Says what became of a decision. It needs that agent's token.")
            .body::<OutcomeReport>()
            .success("The row as it now stands")
            .returns::<PaymentRecord>()
            .errors("400, 401, 404, 408, 409, 413, 415 or 503")
            .handler(report_outcome),
    ]
}

async fn decide(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<Decided>, ApiError> {
    let request = upload.json(MAX_REQUEST_BYTES).await?;
    Ok(Json(app.decide(caller, request).await?))
}

async fn report_outcome(
    Visit { app, caller }: Visit,
    id: InPath<String>,
    mut upload: Upload,
) -> Result<Json<PaymentRecord>, ApiError> {
    let report = input::read(upload.json(MAX_OUTCOME_BYTES).await?)?;
    Ok(Json(app.report_outcome(caller, &id?.0, report).await?))
}
