//! Routes that make, fetch and verify reports.

use axum::Json;

use super::route::Route;
use crate::api::body::{self, Upload};
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::app::EnvelopeInput;
use crate::report::Stats;
use crate::verify::{MAX_ENVELOPE_BYTES, Received, VerifyVerdict};

const MAX_CHECK_BYTES: usize = 64 * 1024;

pub fn routes() -> Vec<Route> {
    let mut verify = Route::post("/v1/verify", "verify")
        .summary("Check a report's digest, signature and key.")
        .any_body(None)
        .success("The verdict")
        .returns::<VerifyVerdict>()
        .errors("400, 408, 413, 415 or 429")
        .handler(verify);
    verify.operation["requestBody"]["description"] =
        "An envelope, bare or as `envelope`; at most 1 MiB".into();
    vec![
        Route::post("/v1/check", "check")
            .summary("Check an x402 endpoint without paying it, and get a signed report.")
            .success("The report, whatever its verdict")
            .errors("400, 408, 413, 415 or 429")
            .on_body(MAX_CHECK_BYTES, async |app, caller, input| {
                Ok(app.check(caller, input).await?.1)
            }),
        Route::get("/v1/check", "check_by_query")
            .summary("The same check, from a query.")
            .success("The report, whatever its verdict")
            .errors("400 or 429")
            .ignoring_unknown_parameters()
            .on_query(async |app, caller, input| Ok(app.check(caller, input).await?.1)),
        Route::get("/v1/report/{digest}", "report")
            .summary(
                "A stored report, by its digest. A private one needs the secret of its link, or \
                 a token.",
            )
            .success("The envelope as it was signed")
            .errors("404 or 429")
            .ignoring_unknown_parameters()
            .on_query(async |app, caller, input| app.report(caller, input).await),
        verify,
        Route::get("/v1/digests", "digests")
            .summary(
                "Every digest of one day, sorted: those of stored reports, and those added from \
                 elsewhere.",
            )
            .success("The whole list")
            .errors("400 or 429")
            .ignoring_unknown_parameters()
            .on_query(async |app, caller, input| app.digests(caller, input).await),
        Route::get("/v1/stats", "stats")
            .summary("Counts of stored reports, by day.")
            .success("The counts")
            .returns::<Stats>()
            .errors("429")
            .handler(stats),
    ]
}

async fn verify(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<VerifyVerdict>, ApiError> {
    let bytes = upload.bytes(MAX_ENVELOPE_BYTES).await?;
    let envelope = Received::read(&bytes).map_err(body::bad_json)?;
    Ok(Json(app.verify(caller, EnvelopeInput { envelope }).await?))
}

async fn stats(Visit { app, caller }: Visit) -> Result<Json<Stats>, ApiError> {
    Ok(Json(app.stats(caller).await?))
}
