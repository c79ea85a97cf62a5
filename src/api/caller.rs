//! Who is asking: their address for limits, and whether they hold a token.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;

use super::error::ApiError;
use super::extract::{credentials, header_text};
use super::server::Connection;
use crate::app::{App, Caller};
use crate::config;

/// A relay, such as the edge worker, sends this header with its token. It holds the IP address of
/// the client on whose behalf the relay asks.
const RELAYED_FOR: &str = "coldread-relayed-for";

/// Puts a [`Caller`] in every request's extensions.
pub async fn identify(
    State(app): State<Arc<App>>,
    Extension(connection): Extension<Arc<Connection>>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let settings = &app.config.api;
    let token = credentials(request.headers(), "bearer");
    let user_agent = header_text(request.headers(), header::USER_AGENT);
    let has_token = token.is_some_and(|token| settings.tokens.accepts(token));
    let address = client_address(connection.peer, request.headers(), settings);
    let relayed_for = request.headers().get(RELAYED_FOR).filter(|_| has_token);
    let relayed_address = relayed_for.and_then(|value| parse_hop(value.to_str().ok()?));
    let caller = Caller::remote(
        relayed_address.unwrap_or(address),
        has_token && relayed_for.is_none(),
        user_agent.unwrap_or_default(),
    );
    connection.charge_to(Caller::network_of(address));
    let holds_token =
        |(_, agent): (_, &config::AgentSettings)| token.is_some_and(|it| agent.token.accepts(it));
    let caller = caller.as_agent(app.config.agents.iter().position(holds_token));
    let is_let_in = match PathAccess::to(request.uri().path()) {
        PathAccess::Anyone => true,
        PathAccess::Public => settings.public || has_token,
        PathAccess::PublicOrAgents => settings.public || has_token || caller.agent.is_some(),
        PathAccess::TokenHolders => caller.is_trusted || caller.agent.is_some(),
    };
    if !is_let_in {
        return Err(ApiError::unauthorized());
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// Who may ask for a path. An API token opens them all.
enum PathAccess {
    Anyone,
    /// Anyone, unless `api.public` is off.
    Public,
    PublicOrAgents,
    /// An API token, or an agent's.
    TokenHolders,
}

impl PathAccess {
    fn to(path: &str) -> Self {
        let is_under = |top| {
            path.strip_prefix(top)
                .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with('/'))
        };
        match path {
            "/health" => Self::Anyone,
            "/v1/decide" | "/mcp" => Self::PublicOrAgents,
            _ if is_under("/v1/payments") || is_under("/payments") => Self::TokenHolders,
            _ => Self::Public,
        }
    }
}

/// The last address in `X-Forwarded-For` that is not a trusted proxy. The header counts only if the
/// peer itself is a trusted proxy.
fn client_address(peer: IpAddr, headers: &HeaderMap, settings: &config::Api) -> IpAddr {
    let is_trusted = |ip: &IpAddr| {
        settings
            .trusted_proxies
            .iter()
            .any(|net| net.0.contains(ip))
    };
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let mut hops = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(','));
    let mut client = peer.to_canonical();
    while is_trusted(&client)
        && let Some(hop) = hops.next().and_then(parse_hop)
    {
        client = hop.to_canonical();
    }
    client
}

fn parse_hop(text: &str) -> Option<IpAddr> {
    let with_port = || {
        text.trim()
            .parse()
            .ok()
            .map(|socket: SocketAddr| socket.ip())
    };
    text.trim().parse().ok().or_else(with_port)
}
