//! `/v1/decide` and `/v1/verdicts`, and the ways in which agents reach them.

mod budget;
mod models;
mod outside;
mod pay_tos;
mod rules;
mod unread;
mod verdicts;
mod whole_offer;

use alloy::primitives::Address;
use coldread::sim::web::seller;
use coldread::sim::{Chain, Scripted, Transfer, wallet};
use serde_json::{Value, json};

use crate::demand::{WHOLE_CHAIN, slow_chain};
use crate::harness::shop::{Shop, URL};
use crate::harness::{Install, Server};

/// Thirty payments by ten outside buyers to `honest`, and by thirty puppets to `ring`.
fn trade(chain: &Scripted) {
    let block = chain.head() - 30;
    for number in 0..30 {
        let buyer = wallet(&format!("customer {}", number % 10));
        let puppet = wallet(&format!("puppet {number}"));
        chain.put(
            block - 2,
            &[Transfer::plain(wallet("ring"), puppet, 50_000)],
        );
        chain.put(block - 2, &[Transfer::plain(Address::ZERO, buyer, 10_000)]);
        chain.put(
            block - 1,
            &[Transfer::authorized(puppet, wallet("ring"), 50_000)],
        );
        chain.put(
            block,
            &[Transfer::authorized(buyer, wallet("honest"), 10_000)],
        );
    }
}

/// A seller whose host can be checked, on a chain that is indexed with all its history.
pub struct Market {
    shop: Shop,
    _node: coldread::sim::Node,
}

impl Market {
    pub fn open(settings: &str, more_trade: impl FnOnce(&Scripted)) -> Self {
        let (shop, (chain, node)) = (Shop::open(""), slow_chain());
        trade(&chain);
        more_trade(&chain);
        let outbound = shop.web.settings(shop.install.path()).unwrap();
        let own = "api.checks_per_minute = 0\npayers.max_lag = '1h'";
        let settings = format!("{WHOLE_CHAIN}\n{own}\n{settings}\n{outbound}");
        shop.install.configure(&[node.url()], &settings);
        shop.install.sync();
        Self { shop, _node: node }
    }

    pub fn install(&self) -> &Install {
        &self.shop.install
    }
}

/// Sound terms for 0.01 USDC, with each of `changes` laid over one entry.
pub fn terms_with(pay_to: Address, changes: &[Value]) -> Value {
    let mut terms = seller::terms(URL, pay_to);
    let sound = terms["accepts"][0].take();
    let entry = |changes: &Value| {
        let mut entry = sound.as_object().unwrap().clone();
        entry.extend(changes.as_object().unwrap().clone());
        Value::Object(entry)
    };
    terms["accepts"] = changes.iter().map(entry).collect();
    terms
}

fn gateway() -> Value {
    let extra = json!({"name": "GatewayWalletBatched", "version": "1", "verifyingContract": "0x77777777Dcc4d5A8B6E418Fd04D8997ef11000eE"});
    json!({"extra": extra, "maxTimeoutSeconds": 604_900})
}

pub fn on_polygon(pay_to: Address) -> Value {
    let usdc = "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359";
    json!({"network": "eip155:137", "asset": usdc, "payTo": pay_to})
}

pub fn on_solana() -> Value {
    let account = "9WzDXwBbmkg8ZTbNMqUxvQRAyrZzDsGYdLVL9zYtAWWM";
    json!({
        "network": "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp", "payTo": account,
        "asset": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v", "extra": {"feePayer": account},
    })
}

/// A channel whose price is 0.001 USDC.
pub fn channel(min_deposit: Value) -> Value {
    json!({"scheme": "batch-settlement", "amount": "1000", "extra": {
        "name": "USD Coin", "version": "2", "receiverAuthorizer": wallet("authorizer"),
        "minDeposit": min_deposit,
    }})
}

pub fn request(pay_to: Address) -> Value {
    json!({"url": URL, "payment_required": seller::terms(URL, pay_to)})
}

#[track_caller]
pub fn decide(server: &Server, request: &Value) -> Value {
    let reply = server.post("/v1/decide", request);
    assert_eq!(reply.status, 200, "{}", reply.json);
    reply.json
}

/// The decision and its reasons' codes, with spaces between them.
pub fn outcome(answer: &Value) -> String {
    let codes = answer["reasons"].as_array().unwrap().iter();
    let words = [&answer["decision"]]
        .into_iter()
        .chain(codes.map(|reason| &reason["code"]));
    Vec::from_iter(words.map(|word| word.as_str().unwrap())).join(" ")
}

pub fn twin_of(mut address: Address) -> Address {
    address[10] ^= 1;
    address
}
