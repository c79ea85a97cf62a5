//! Routes that say whether the server and its index can be relied on.

use axum::Json;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::route::Route;
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::app::{ErrorKind, ServerStatus, TaskState};
use crate::indexer::{Backfill, IndexStatus};
use crate::payers::demand::Verdicts;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/status", "status")
            .summary("What has been indexed, and how indexing and anchoring go.")
            .success("The state of the index and of anchoring")
            .returns::<ServerStatus>()
            .handler(status),
        Route::get("/health", "health")
            .summary("The process is alive.")
            .success("Alive")
            .returns::<Health>()
            .handler(health),
        Route::get("/ready", "ready")
            .summary("Whether the default window is whole and recent.")
            .success("Ready")
            .returns::<ReadyResponse>()
            .response::<ReadyResponse>("503", "Why not, with progress and time left")
            .handler(ready),
    ]
}

async fn status(Visit { app, caller }: Visit) -> Result<Json<ServerStatus>, ApiError> {
    Ok(Json(app.status(caller).await?))
}

#[derive(Serialize, ToSchema)]
struct Health {
    ok: bool,
    service: &'static str,
    version: &'static str,
}

async fn health() -> Json<Health> {
    Json(Health {
        ok: true,
        service: "coldread",
        version: env!("CARGO_PKG_VERSION"),
    })
}

#[derive(Serialize, ToSchema)]
#[schema(as = Readiness)]
struct ReadyResponse {
    ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    backfill: Option<Backfill>,
    /// `null` if the index is lost.
    verdicts: Option<Verdicts>,
    tasks: Vec<TaskState>,
}

async fn ready(
    Visit { app, caller }: Visit,
) -> Result<(StatusCode, Json<ReadyResponse>), ApiError> {
    let (detail, backfill, verdicts) = match app.readiness(caller).await {
        Ok(state) => (
            state.reason.map(|reason| explain(reason, &state.index)),
            state.index.backfill,
            Some(state.verdicts),
        ),
        Err(error) if error.kind == ErrorKind::StorageLost => (Some(error.detail), None, None),
        Err(error) => return Err(error.into()),
    };
    let code = match detail {
        None => StatusCode::OK,
        Some(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    let readiness = ReadyResponse {
        ready: detail.is_none(),
        error: detail.as_ref().map(|_| "not_ready"),
        detail,
        backfill,
        verdicts,
        tasks: app.tasks.states(),
    };
    Ok((code, Json(readiness)))
}

fn explain(reason: String, status: &IndexStatus) -> String {
    match (&status.problem, status.backfill) {
        (Some(problem), _) if *problem != reason => format!("{reason}; {problem}"),
        (None, Some(backfill)) if backfill.blocks_left > 0 => {
            format!("{reason}; the whole backfill is {backfill}")
        }
        _ => reason,
    }
}
