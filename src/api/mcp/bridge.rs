//! The bridge's tools, as MCP over standard input and output.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use super::catalogue::{CHECK, CheckArguments, DECIDE, DEMAND, shorten};
use super::subset::Subset;
use super::trade::{error_result, result, tool};
use crate::config::ConfigError;
use crate::trade::bridge::{Bridge, MarketAccess, RelayedAnswer};
use crate::trade::catalogue::{self, GATE_TOOL};
use crate::trade::market::MarketCheck;
use crate::util::input::read;

struct BridgeTools(Bridge, Subset);

/// The daemon's own tools that a buyer needs.
fn about_sellers() -> Vec<Tool> {
    let mut tools = super::catalogue::tools();
    tools.retain(|tool| [DECIDE, CHECK, DEMAND].contains(&&*tool.name));
    tools
}

/// Ends when the client closes its side.
pub async fn serve_bridge(bridge: Bridge, tools: Option<&str>) -> anyhow::Result<()> {
    let chosen = Subset::parse(tools, about_sellers).map_err(ConfigError)?;
    match BridgeTools(bridge, chosen)
        .serve(rmcp::transport::stdio())
        .await
    {
        Ok(service) => drop(service.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

impl BridgeTools {
    async fn check(&self, arguments: &Value) -> anyhow::Result<RelayedAnswer> {
        let is_brief = read::<CheckArguments>(arguments.clone())?.is_brief();
        let mut relayed = self.0.check(arguments).await?;
        relayed.answer = shorten(relayed.answer, is_brief);
        Ok(relayed)
    }
}

impl ServerHandler for BridgeTools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(
                "coldread-bridge",
                env!("CARGO_PKG_VERSION"),
            ))
            .with_instructions("Call coldread_decide before paying a 402, and preflight_gate before signing anything else.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = vec![tool(&catalogue::gate(), None)];
        let (checks, price) = match self.0.market_access().await {
            MarketAccess::Free => (&MarketCheck::ALL[..], None),
            MarketAccess::PaidUpTo(cap) => (&MarketCheck::ALL[..], Some(format!("up to ${cap}"))),
            MarketAccess::NoWallet => (&[][..], None),
        };
        for &check in checks {
            tools.push(tool(&catalogue::market(check), price.as_deref()));
        }
        tools.extend(about_sellers());
        tools.retain(|tool| self.1.has(&tool.name));
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let name = Some(&*request.name).filter(|name| self.1.has(name));
        let outcome = match (name, name.and_then(catalogue::check_of_tool)) {
            (_, Some(check)) => self.0.buy(check, &arguments).await,
            (Some(GATE_TOOL), _) => self.0.preflight(&arguments).await,
            (Some(DECIDE), _) => self.0.decide(&arguments).await,
            (Some(CHECK), _) => self.check(&arguments).await,
            (Some(DEMAND), _) => self.0.demand(&arguments).await,
            _ => return Err(ErrorData::invalid_params("there is no such tool", None)),
        };
        Ok(match outcome {
            Ok(relayed) => result(relayed.answer, relayed.settlement).into(),
            Err(error) => error_result(format!("{error:#}")).into(),
        })
    }
}
