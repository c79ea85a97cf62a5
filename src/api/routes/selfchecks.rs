//! The routes under `/api`. Their errors are `{ok: false, error}`, with a sentence in `error`.

use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::route::Route;
use crate::api::body::{self, MAX_SELF_CHECK_BYTES, Upload};
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::api::monitoring::log_self_check;
use crate::app::{self, App, Caller};
use crate::util::input::{self, Input};

const ERRORS: &str = "400, 408, 413, 415, 429 or 503";

#[derive(Serialize, ToSchema)]
struct SelfCheckHealth {
    ok: bool,
}

#[derive(Serialize, ToSchema)]
struct SelfCheckError {
    ok: bool,
    error: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/health", "self_check_health")
            .summary("Whether the server is up.")
            .success("It is")
            .returns::<SelfCheckHealth>()
            .handler(async || Json(SelfCheckHealth { ok: true })),
        Route::post("/api/challenge", "ownership_challenge")
            .summary(
                "Get the token that proves control of an endpoint's host, and where to publish it.",
            )
            .success("The token and its two locations")
            .self_check("challenge", ERRORS, async |app, caller, input| {
                app.ownership_challenge(caller, input).await
            }),
        Route::post("/api/verify-ownership", "verify_ownership")
            .summary("Look for the published token.")
            .success("The outcome, proven or not")
            .self_check("ownership", ERRORS, async |app, caller, input| {
                app.ownership_proof(caller, input).await
            }),
        Route::post("/api/x402/check", "x402_self_check")
            .summary(
                "Measure an endpoint against the buyer schema and the receipt ladder, without \
                 paying.",
            )
            .success("The measurement, even of an endpoint that is down")
            .self_check("x402", ERRORS, async |app, caller, input| {
                app.x402_self_check(caller, input).await
            }),
        Route::post("/api/cra/check", "repository_self_check")
            .summary("Read eight signals of a public GitHub repository. It is no compliance check.")
            .success("The signals, and what was read")
            .self_check(
                "repo",
                "400, 404, 408, 413, 415, 429, 502 or 503",
                async |app, caller, input| app.repo_self_check(caller, input).await,
            ),
    ]
}

impl Route {
    /// Like [`Self::on_body`], but it logs the call as `name`, and fails with a [`SelfCheckError`].
    fn self_check<I: Input + Send, O: Serialize + ToSchema, F>(
        self,
        name: &'static str,
        errors: &str,
        operation: impl Fn(Arc<App>, Caller, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = app::Result<O>> + Send,
    {
        let handler = move |Visit { app, caller }: Visit, mut upload: Upload| async move {
            let run = async { Ok(operation(app, caller, read(&mut upload).await?).await?) };
            let outcome = run.await;
            log_self_check(name, &outcome);
            outcome.map(Json).map_err(refusal)
        };
        self.body::<I>()
            .returns::<O>()
            .response::<SelfCheckError>("default", errors)
            .handler(handler)
    }
}

async fn read<T: Input>(upload: &mut Upload) -> Result<T, ApiError> {
    let value = upload.json(MAX_SELF_CHECK_BYTES).await?;
    if !value.is_object() {
        return Err(body::bad_json("the body must be a JSON object"));
    }
    Ok(input::read(value)?)
}

fn refusal(error: ApiError) -> impl IntoResponse {
    let body = Json(SelfCheckError {
        ok: false,
        error: error.detail.clone(),
    });
    (error.status, error.retry_header(), body)
}
