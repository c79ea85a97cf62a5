//! The gate's routes, and those that describe the service.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::route::{JSON, Route, any_object};
use crate::api::body::Upload;
use crate::api::error::{ApiError, status_of};
use crate::api::extract::Visit;
use crate::api::trade::{TradeError, TradeRefusal};
use crate::app::GateCalls;
use crate::decision::gate::{IntentKind, MAX_REQUEST_BYTES, Preflight, ReceiptStanding, Verdict};
use crate::trade::catalogue;
use crate::util::time::timestamp;

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/preflight", "preflight")
            .summary("Whether to sign this x402 payment or transaction now.")
            .any_body(Some(json!(catalogue::gate().example)))
            .success("PASS, CAUTION or BLOCK, with a receipt")
            .returns::<Preflight>()
            .response::<TradeError>(
                "default",
                "400, 413, 415 or 429; 503 if the chain cannot be read",
            )
            .handler(preflight),
        Route::post("/preflight/verify", "verify_receipt")
            .summary(
                "Whether a receipt is ours, still valid, and for this intent. Send \
                 `{receipt, intent}`.",
            )
            .any_body(None)
            .success("The receipt's standing")
            .returns::<ReceiptStanding>()
            .response::<TradeError>("default", "400, 413, 415 or 429")
            .handler(verify_receipt),
        Route::get("/usage", "usage")
            .summary("How often the gate has been called since the daemon started.")
            .success("The counts")
            .returns::<GateUsage>()
            .handler(usage),
        Route::get("/info", "info")
            .summary(
                "The gate and the market checks as this installation offers them: prices, chains \
                 and limits.",
            )
            .success("The description")
            .returns_media(JSON, any_object())
            .handler(info),
    ]
}

async fn preflight(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<Preflight>, TradeRefusal> {
    let request = upload.json(MAX_REQUEST_BYTES).await?;
    Ok(Json(app.preflight(caller, &request).await?))
}

async fn verify_receipt(
    Visit { app, caller }: Visit,
    mut upload: Upload,
) -> Result<Json<ReceiptStanding>, TradeRefusal> {
    // Room for the largest intent and its receipt.
    let request = upload.json(2 * MAX_REQUEST_BYTES).await?;
    Ok(Json(app.verify_receipt(caller, &request).await?))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct GateUsage {
    spec: &'static str,
    scope: &'static str,
    since: String,
    first_at: Option<String>,
    last_at: Option<String>,
    total: u64,
    by_verdict: BTreeMap<Verdict, u64>,
    by_kind: BTreeMap<IntentKind, u64>,
    #[schema(value_type = BTreeMap<String, u64>)]
    by_client: BTreeMap<&'static str, u64>,
    #[schema(value_type = BTreeMap<String, u64>)]
    by_status: BTreeMap<u16, u64>,
}

impl From<GateCalls> for GateUsage {
    fn from(calls: GateCalls) -> Self {
        let mut by_status = BTreeMap::new();
        for (refusal, count) in calls.by_refusal {
            let status = refusal.map_or(StatusCode::OK, status_of);
            *by_status.entry(status.as_u16()).or_default() += count;
        }
        Self {
            spec: "verify402/usage@1",
            scope: "calls of the gate since this process started",
            since: timestamp(calls.since),
            first_at: calls.first_at.map(timestamp),
            last_at: calls.last_at.map(timestamp),
            total: by_status.values().sum(),
            by_verdict: calls.by_verdict,
            by_kind: calls.by_kind,
            by_client: calls.by_transport,
            by_status,
        }
    }
}

async fn usage(Visit { app, .. }: Visit) -> Json<GateUsage> {
    Json(app.gate_calls().into())
}

async fn info(Visit { app, .. }: Visit) -> Result<Json<Value>, ApiError> {
    Ok(Json(super::info::describe(&app)?))
}
