//! The six tools on `/mcp`. A paid one takes its x402 payment in `_meta`.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, MetaObject, Tool};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use super::Trade;
use super::answer::Order;
use super::catalogue::{self, GATE_TOOL};
use super::failure::Failure;
use crate::api::caller::Caller;
use crate::api::error::ApiError;
use crate::api::{App, body};
use crate::json::{Document, JsonError};
use crate::quotes::Check;
use crate::text::clean;

const PAYMENT_KEY: &str = "x402/payment";
pub const SETTLEMENT_KEY: &str = "x402/payment-response";

pub fn tools(app: &App) -> Vec<Tool> {
    let checks = Check::ALL.map(|check| {
        let price = app
            .trade
            .paywall
            .as_ref()
            .map(|paywall| paywall.price_tag(check));
        catalogue::market(check).as_tool(price.as_deref())
    });
    [catalogue::gate().as_tool(None)]
        .into_iter()
        .chain(checks)
        .collect()
}

/// `None` if the tool is not one of these. A refusal that every tool shares is left to the caller.
pub async fn call(
    app: &Arc<App>,
    tool: &str,
    caller: Caller,
    arguments: &Document,
    context: &RequestContext<RoleServer>,
) -> Result<Option<CallToolResult>, ApiError> {
    let check = catalogue::check_of_tool(tool);
    if check.is_none() && tool != GATE_TOOL {
        return Ok(None);
    }
    if let Some(key) = &arguments.repeated_key {
        return Err(body::bad_json(JsonError::RepeatedKey(clean(key, 60))));
    }
    let outcome = match check {
        Some(check) => sell(app, check, caller, &arguments.value, context).await,
        None => {
            let preflight = app.trade.preflight(caller, "mcp", &arguments.value).await;
            preflight.map(|preflight| CallToolResult::structured(json!(preflight)))
        }
    };
    match outcome {
        Ok(result) => Ok(Some(result)),
        Err(Failure::Refused(error)) => Err(error),
        Err(failure) => Ok(Some(CallToolResult::structured_error(failure.body()))),
    }
}

async fn sell(
    app: &Arc<App>,
    check: Check,
    caller: Caller,
    arguments: &Value,
    context: &RequestContext<RoleServer>,
) -> Result<CallToolResult, Failure> {
    let headers = context
        .extensions
        .get::<Parts>()
        .map(|http| http.headers.clone())
        .unwrap_or_default();
    let payment = context.meta.get(PAYMENT_KEY).cloned();
    let order = Order::new(check, arguments.clone(), payment, &headers, &app.config.api)?;
    let sold = Trade::sell(app.clone(), caller, order).await?;
    Ok(with_settlement(
        CallToolResult::structured(json!(sold.answer)),
        sold.settlement,
    ))
}

pub fn with_settlement(mut result: CallToolResult, settlement: Option<Value>) -> CallToolResult {
    result.meta = settlement.map(|settlement| {
        MetaObject(
            [(SETTLEMENT_KEY.to_owned(), settlement)]
                .into_iter()
                .collect(),
        )
    });
    result
}
