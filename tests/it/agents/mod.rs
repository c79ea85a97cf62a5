//! Named agents: their policies, budgets, memory and records.

mod budget;
mod memory;
mod record;

use alloy::primitives::Address;
use serde_json::{Value, json};

use crate::decide::terms_with;
use crate::harness::shop::{Shop, URL};
use crate::harness::{Reply, Server};

/// Each agent's token is its name, and `sesame` is the operator's.
fn settings(scouts_policy: &str) -> String {
    format!(
        "api.tokens = ['sesame']\npayers.max_lag = '1h'\nagents.other.token = 'other'\n\
         agents.scout = {{ token = 'scout', policy = {scouts_policy} }}"
    )
}

fn open(scouts_policy: &str) -> (Server, Shop) {
    let shop = Shop::open(&settings(scouts_policy));
    shop.install.sync();
    (shop.install.serve(), shop)
}

fn asking(url: &str, pay_to: Address, units: u64) -> Value {
    let terms = terms_with(pay_to, &[json!({"amount": units.to_string()})]);
    json!({"url": url, "payment_required": terms})
}

fn offering(pay_to: Address, entry: Value) -> Value {
    json!({"url": URL, "payment_required": terms_with(pay_to, &[entry])})
}

/// Whoever holds a token.
#[derive(Clone, Copy)]
struct Holder<'a> {
    server: &'a Server,
    token: &'a str,
}

fn holder<'a>(server: &'a Server, token: &'a str) -> Holder<'a> {
    Holder { server, token }
}

impl Holder<'_> {
    fn send(self, method: &str, path: &str, body: &[u8]) -> Reply {
        let bearer = format!("Bearer {}", self.token);
        (self.server).request(method, path, &[("authorization", &bearer)], body)
    }

    fn get(self, path: &str) -> Reply {
        self.send("GET", path, b"")
    }

    #[track_caller]
    fn decide(self, request: &Value) -> Value {
        let reply = self.send("POST", "/v1/decide", request.to_string().as_bytes());
        assert_eq!(reply.status, 200, "{}", reply.json);
        reply.json
    }

    /// The decision and its reasons' codes.
    #[track_caller]
    fn is_told(self, request: &Value) -> String {
        crate::decide::outcome(&self.decide(request))
    }

    /// Gives the status.
    fn report(self, decided: &Value, outcome: &str) -> u16 {
        let path = format!("/v1/payments/{}", decided["id"].as_str().unwrap());
        let body = json!({"outcome": outcome}).to_string();
        self.send("POST", &path, body.as_bytes()).status
    }

    fn rows(self, query: &str) -> Vec<Value> {
        let reply = self.get(&format!("/v1/payments{query}"));
        reply.json["payments"].as_array().unwrap().clone()
    }
}
