//! The routes of the five market checks.

use axum::Json;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::route::{JSON, Route, any_object};
use crate::api::body::{self, Upload};
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::api::trade::{TradeError, TradeRefusal, market_input};
use crate::app::MAX_MARKET_BYTES;
use crate::trade::catalogue;
use crate::trade::market::{
    ArbitrageAnswer, DepthAnswer, FairnessAnswer, MarketCheck, RouteAnswer, SafetyAnswer,
};
use crate::util::json;
use crate::x402::payment;

pub fn routes() -> Vec<Route> {
    vec![
        route::<ArbitrageAnswer>(MarketCheck::Verify, "verify_arbitrage")
            .summary("Whether an arbitrage pays after its costs"),
        route::<SafetyAnswer>(MarketCheck::Safety, "safety")
            .summary("Whether a token can be sold again, and at a real price"),
        route::<RouteAnswer>(MarketCheck::Route, "route")
            .summary("What each venue pays for a swap"),
        route::<FairnessAnswer>(MarketCheck::Quotecheck, "quotecheck")
            .summary("Whether an offered quote is fair"),
        route::<DepthAnswer>(MarketCheck::Depth, "depth")
            .summary("What a round trip costs at each size"),
    ]
}

fn route<Measured: ToSchema>(check: MarketCheck, id: &str) -> Route {
    let mut route = Route::post(&check.path(), id);
    let unmeasurable = json!({
        "type": "object",
        "description": "The chain lacks a pool that the check needs. This is never charged.",
        "required": ["ok", "reason"],
        "properties": { "ok": { "type": "boolean" }, "reason": { "type": "string" } },
    });
    let schema = json!({
        "description": "An answer also holds `ok`, `cache`, `elapsedMs` and `evidence_bundle`.",
        "oneOf": [route.inline::<Measured>(), unmeasurable],
    });
    route.operation["responses"]["402"] = json!({
        "description": "The x402 terms, if this server charges",
        "content": { JSON: any_object() },
    });
    let errors = "400, 409, 413, 415 or 429; 503 if the chain cannot be read";
    route
        .any_body(Some(json!(catalogue::market(check).example)))
        .success("What was measured")
        .returns_media(JSON, json!({ "schema": schema }))
        .response::<TradeError>("default", errors)
        .handler(move |visit, headers, upload| sell(visit, check, headers, upload))
}

async fn sell(
    Visit { app, caller }: Visit,
    check: MarketCheck,
    headers: HeaderMap,
    mut upload: Upload,
) -> Result<Response, TradeRefusal> {
    let bytes = upload.bytes(MAX_MARKET_BYTES).await?;
    // An empty body is allowed, so that a client can ask for the price with it.
    let body = match bytes.is_empty() {
        true => Value::Null,
        false => json::strict(&bytes).map_err(body::bad_json)?,
    };
    let unreadable = || ApiError::bad_request("the payment-signature header is not JSON in base64");
    let offered = match (app.paywall()?, headers.get(payment::PAYMENT_HEADER)) {
        (Some(_), Some(header)) => Some(payment::decode(header).ok_or_else(unreadable)?),
        _ => None,
    };
    let sold = app
        .market_check(caller, market_input(check, body, offered, &headers))
        .await?;
    let mut response = Json(sold.answer).into_response();
    if let Some(settlement) = &sold.settlement {
        let headers = response.headers_mut();
        headers.insert(payment::SETTLEMENT_HEADER, payment::encode(settlement));
    }
    Ok(response)
}
