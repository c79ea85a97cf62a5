//! A seller on loopback that offers any terms, over HTTP and MCP, and records what it is paid.
//! It verifies and settles nothing. A path that ends in `/fails` answers a payment with an error,
//! and one that ends in `/hangs-up` closes the connection.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use alloy::primitives::Address;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use coldread::sim::loopback::Loopback;
use coldread::sim::wallet;
use serde_json::{Value, json};

use crate::decide::Market;
use crate::outside::anvil::USDC;

#[derive(Clone)]
enum Route {
    Sells(Value),
    RedirectsTo(String),
    SellsOverMpp(Address),
}

#[derive(Default)]
struct Site {
    routes: HashMap<String, Route>,
    payments: HashMap<String, Vec<Value>>,
}

pub struct Seller {
    server: Loopback,
    site: Arc<Mutex<Site>>,
}

impl Seller {
    pub fn start() -> Self {
        let site = Arc::default();
        let router = Router::new().fallback(answer).with_state(Arc::clone(&site));
        let server = Loopback::serve(router).unwrap();
        Self { server, site }
    }

    /// A market whose box may check this seller.
    pub(super) fn open_market(&self) -> Market {
        // Every offer is on this one host, and a quick machine checks over 60 of them a minute.
        let market = Market::open("api.host_checks_per_minute = 0", |_| {});
        let path = market.install().path().join("config.toml");
        let (settings, address) = (
            std::fs::read_to_string(&path).unwrap(),
            self.server.url().replace("http://", ""),
        );
        // The settings end in the table `outbound.connect_to`.
        std::fs::write(path, format!("{settings}'{address}' = '{address}'\n")).unwrap();
        market
    }

    /// Gives the URL. A path that starts with `/mcp` is an MCP server whose tools have these terms.
    pub fn sell(&self, path: &str, terms: Value) -> String {
        self.route(path, Route::Sells(terms))
    }

    /// Gives the URL. Its challenge has the kind of id that mppx gives to x402 terms.
    pub fn sell_over_mpp(&self, path: &str, pay_to: Address) -> String {
        self.route(path, Route::SellsOverMpp(pay_to))
    }

    /// Answers with a 307. Gives the URL.
    pub fn redirect(&self, path: &str, target: &str) -> String {
        self.route(path, Route::RedirectsTo(target.to_owned()))
    }

    /// The payloads that were sent to a URL since the last call.
    pub fn take_payments(&self, url: &str) -> Vec<Value> {
        let path = url.strip_prefix(&self.server.url()).unwrap();
        let payments = self.site.lock().unwrap().payments.remove(path);
        payments.unwrap_or_default()
    }

    fn route(&self, path: &str, route: Route) -> String {
        let mut site = self.site.lock().unwrap();
        site.routes.insert(path.to_owned(), route);
        format!("{}{path}", self.server.url())
    }
}

/// The units that a payload lets the seller take from the wallet. A voucher alone takes none.
pub fn units_of(payment: &Value) -> u128 {
    let places = [
        "/deposit/amount",
        "/authorization/value",
        "/permit2Authorization/permitted/amount",
    ];
    let payload = &payment["payload"];
    match places.iter().find_map(|place| payload.pointer(place)) {
        Some(units) => units.as_str().unwrap().parse().unwrap(),
        None if payload["type"] == "voucher" => 0,
        None => panic!("unknown payload: {payment}"),
    }
}

async fn answer(
    State(site): State<Arc<Mutex<Site>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut site = site.lock().unwrap();
    let terms = match site.routes.get(uri.path()).cloned() {
        Some(Route::Sells(terms)) => terms,
        Some(Route::RedirectsTo(target)) => return Redirect::temporary(&target).into_response(),
        Some(Route::SellsOverMpp(pay_to)) => return mpp_challenge(pay_to),
        None => return StatusCode::NOT_FOUND.into_response(),
    };
    let payments = site.payments.entry(uri.path().to_owned()).or_default();
    let paid_before = payments.len();
    let is_mcp = uri.path().starts_with("/mcp");
    let delivers = !uri.path().ends_with("/fails");
    let response = match (is_mcp, method) {
        (false, _) => answer_http(terms, &headers, payments, delivers),
        (true, Method::POST) => answer_mcp(
            terms,
            &serde_json::from_slice(&body).unwrap(),
            payments,
            delivers,
        ),
        (true, _) => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    };
    if payments.len() > paid_before && uri.path().ends_with("/hangs-up") {
        drop(site);
        // This ends the connection's task, and prints nothing.
        std::panic::resume_unwind(Box::new(()));
    }
    response
}

fn mpp_challenge(pay_to: Address) -> Response {
    let request = json!({
        "amount": "10000",
        "currency": USDC,
        "recipient": pay_to,
        "methodDetails": {"chainId": 8453, "credentialTypes": ["authorization"]},
    });
    let request = URL_SAFE_NO_PAD.encode(request.to_string());
    let challenge = format!(
        r#"Payment id="x402:0", realm="127.0.0.1", method="evm", intent="charge", request="{request}""#
    );
    (
        StatusCode::PAYMENT_REQUIRED,
        [("www-authenticate", challenge)],
    )
        .into_response()
}

fn answer_http(
    terms: Value,
    headers: &HeaderMap,
    payments: &mut Vec<Value>,
    delivers: bool,
) -> Response {
    let encode = |value: &Value| STANDARD.encode(value.to_string());
    let Some(header) = headers
        .get("payment-signature")
        .or(headers.get("x-payment"))
    else {
        if terms["x402Version"] == 1 {
            return (StatusCode::PAYMENT_REQUIRED, Json(terms)).into_response();
        }
        let header = [("payment-required", encode(&terms))];
        return (StatusCode::PAYMENT_REQUIRED, header, Json(json!({}))).into_response();
    };
    let payment: Value = serde_json::from_slice(&STANDARD.decode(header).unwrap()).unwrap();
    let header = [("payment-response", encode(&settlement(&payment)))];
    payments.push(payment);
    let status = if delivers {
        StatusCode::OK
    } else {
        StatusCode::INTERNAL_SERVER_ERROR
    };
    (status, header, Json(json!({}))).into_response()
}

fn answer_mcp(terms: Value, call: &Value, payments: &mut Vec<Value>, delivers: bool) -> Response {
    let payment = &call["params"]["_meta"]["x402/payment"];
    let result = match call["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": call["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "seller", "version": "1"},
        }),
        "tools/list" => json!({"tools": [{"name": "search", "inputSchema": {"type": "object"}}]}),
        "tools/call" if payment.is_null() => json!({
            "isError": true,
            "content": [{"type": "text", "text": terms.to_string()}],
            "structuredContent": terms,
        }),
        "tools/call" => {
            payments.push(payment.clone());
            let meta = json!({"x402/payment-response": settlement(payment)});
            json!({"isError": !delivers, "content": [], "_meta": meta})
        }
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": result})).into_response()
}

/// A channel's client learns from `chargedAmount` how much of its deposit is left.
fn settlement(payment: &Value) -> Value {
    json!({
        "success": true,
        "transaction": format!("0x{}", "ab".repeat(32)),
        "network": "eip155:8453",
        "extra": {"chargedAmount": payment["accepted"]["amount"]},
    })
}

/// The same terms as a version 1 seller at `url` states them.
pub fn as_version_1(terms: &Value, url: &str) -> Value {
    let mut accepts = terms["accepts"].clone();
    for entry in accepts.as_array_mut().unwrap() {
        entry["maxAmountRequired"] = entry.as_object_mut().unwrap().remove("amount").unwrap();
        entry["network"] = "base".into();
        entry["resource"] = url.into();
    }
    json!({"x402Version": 1, "accepts": accepts})
}

/// The fields that make an entry a payment channel.
pub fn channel(min_deposit: u64) -> Value {
    json!({
        "scheme": "batch-settlement",
        "extra": {
            "name": "USD Coin",
            "version": "2",
            "receiverAuthorizer": wallet("authorizer"),
            "withdrawDelay": 86_400,
            "minDeposit": min_deposit.to_string(),
        },
    })
}

/// The fields that make an entry USDC on Polygon.
pub fn on_polygon(pay_to: Address) -> Value {
    json!({
        "network": "eip155:137",
        "asset": "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359",
        "payTo": pay_to,
    })
}
