//! The tools of the gate and the market checks. A paid one takes its x402 payment in `_meta`.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, MetaObject, Tool, ToolAnnotations};
use rmcp::service::RequestContext;
use serde_json::{Map, Value, json};

use crate::api::error::ApiError;
use crate::api::trade::{TradeRefusal, market_input};
use crate::app::{App, Caller, ErrorKind};
use crate::trade::catalogue::{self, GATE_TOOL, Offering};
use crate::trade::market::MarketCheck;

const PAYMENT_KEY: &str = "x402/payment";
const SETTLEMENT_KEY: &str = "x402/payment-response";

pub fn tools(app: &App) -> Vec<Tool> {
    // This cannot fail here, because the daemon opened the paywall when it started.
    let paywall = app.paywall().ok().flatten();
    let mut tools = vec![tool(&catalogue::gate(), None)];
    for check in MarketCheck::ALL {
        let price = paywall.as_ref().map(|paywall| paywall.price_tag(check));
        tools.push(tool(&catalogue::market(check), price.as_deref()));
    }
    tools
}

pub fn tool(offering: &Offering, price: Option<&str>) -> Tool {
    let description = match price {
        Some(price) => format!("{} Each call costs {price} in USDC.", offering.description),
        None => offering.description.to_owned(),
    };
    let hints = ToolAnnotations::new()
        .read_only(price.is_none())
        .open_world(true);
    Tool::new(
        offering.tool,
        description,
        rmcp::model::object(offering.input.clone()),
    )
    .with_annotations(hints)
}

pub fn has_tool(name: &str) -> bool {
    name == GATE_TOOL || catalogue::check_of_tool(name).is_some()
}

/// Errors about payment or quotes become tool results here. Any other is returned as an `ApiError`.
pub async fn call(
    app: &Arc<App>,
    tool: &str,
    caller: Caller,
    arguments: Value,
    context: &RequestContext<RoleServer>,
) -> Result<CallToolResult, ApiError> {
    let Some(check) = catalogue::check_of_tool(tool) else {
        return Ok(result(
            json!(app.preflight(caller, &arguments).await?),
            None,
        ));
    };
    let http = context.extensions.get::<Parts>();
    let headers = http.map(|http| http.headers.clone()).unwrap_or_default();
    let payment = context.meta.get(PAYMENT_KEY).cloned();
    let input = market_input(check, arguments, payment, &headers);
    match app.clone().market_check(caller, input).await {
        Ok(sold) => Ok(result(json!(sold.answer), sold.settlement)),
        Err(error) => match error.kind {
            ErrorKind::PaymentRequired | ErrorKind::Conflict(_) | ErrorKind::Unquoted => Ok(
                CallToolResult::structured_error(TradeRefusal::from(error).body()),
            ),
            _ => Err(error.into()),
        },
    }
}

pub fn result(answer: Value, settlement: Option<Value>) -> CallToolResult {
    let member = |settlement| Map::from_iter([(SETTLEMENT_KEY.to_owned(), settlement)]);
    let mut result = CallToolResult::structured(answer);
    result.meta = settlement.map(member).map(MetaObject);
    result
}

pub fn error_result(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
