//! `/info`: the service's description, in the shape that verify402 gives its own.

use serde_json::{Map, Value, json};

use crate::app::{self, App};
use crate::config::ChainId;
use crate::config::trade::TRADED_CHAINS;
use crate::decision::gate;
use crate::trade::answer::BUNDLE_SPEC;
use crate::trade::catalogue::{self, GATE_TOOL, Offering};
use crate::trade::market::{ChainListing, MarketCheck};
use crate::trade::paywall::{MAX_REPLAYS, Paywall};
use crate::x402::payment::IDEMPOTENCY_HEADERS;

const FREE: &str = "free";

pub fn describe(app: &App) -> app::Result<Value> {
    let (paywall, market) = (app.paywall()?, app.market()?);
    let paywall = paywall.as_deref();
    let price = |check| paywall.map_or(FREE.into(), |paywall| paywall.price_tag(check));
    let mut prices = Map::from_iter(
        ["preflight", "preflight_verify"].map(|name| (name.to_owned(), FREE.into())),
    );
    let mut endpoints = vec![
        endpoint("/preflight", FREE, &catalogue::gate()),
        json!({ "method": "POST", "path": "/preflight/verify", "price": FREE, "body": { "receipt": {}, "intent": {} } }),
    ];
    for check in MarketCheck::ALL {
        prices.insert(check.name().into(), price(check).into());
        endpoints.push(endpoint(
            &check.path(),
            &price(check),
            &catalogue::market(check),
        ));
    }
    let listings = market.listings.iter();
    let readable =
        listings.filter(|listing| app.config.rpc.contains_key(&ChainId(listing.chain_id)));
    Ok(json!({
        "name": "coldread",
        "description": "A gate to call before signing, and five market checks from venues' own quotes. It follows verify402's interface.",
        "prices": prices,
        "usage": { "path": "/usage", "price": FREE },
        "payment": paywall.map(payment),
        "chains": readable.map(chain).collect::<Vec<_>>(),
        "endpoints": endpoints,
        "preflight": preflight(app),
        "mcp": {
            "url": format!("{}/mcp", app.config.api.base_url()),
            "stdio": "coldread bridge",
            "freeTool": GATE_TOOL,
            "paidTools": MarketCheck::ALL.map(|check| catalogue::market(check).tool),
        },
        "recovery": paywall.map(recovery),
        "evidence_bundle": { "spec": BUNDLE_SPEC },
        "honesty": ["Each answer is what was measured at one block. It is no promise, audit or financial advice."],
    }))
}

fn endpoint(path: &str, price: &str, offering: &Offering) -> Value {
    json!({
        "method": "POST",
        "path": path,
        "price": price,
        "body": offering.example,
        "use_when": offering.description,
    })
}

fn payment(paywall: &Paywall) -> Value {
    let example = paywall.requirements(MarketCheck::Verify);
    json!({ "protocol": "x402", "scheme": "exact", "acceptsExample": example })
}

fn recovery(paywall: &Paywall) -> Value {
    let minutes = paywall.window_minutes();
    json!({ "header": IDEMPOTENCY_HEADERS[0], "ttlMinutes": minutes, "maxReplays": MAX_REPLAYS })
}

fn chain(listing: &ChainListing) -> Value {
    json!({
        "chainId": listing.chain_id,
        "name": listing.name,
        "tokens": listing.tokens().map(|token| &token.symbol).collect::<Vec<_>>(),
        "venues": listing.venues.iter().map(|venue| &venue.name).collect::<Vec<_>>(),
    })
}

fn preflight(app: &App) -> Value {
    json!({
        "spec": gate::SPEC,
        "receiptSpec": gate::RECEIPT_SPEC,
        "price": FREE,
        "defaultTtlSeconds": gate::DEFAULT_TTL_SECONDS,
        "limits": { "perMinutePerIp": app.config.gate.per_minute, "maxInFlight": app.config.gate.in_flight },
        "intents": ["payment", "transaction"],
        "paymentNetworks": format!("EVM chains {:?}, Solana and its devnet", gate::EVM_CHAINS),
        "transactionChains": TRADED_CHAINS,
        "blockFreshness": { "cautionAfterSeconds": gate::CAUTION_AGE_SECONDS, "blockAfterSeconds": gate::BLOCK_AGE_SECONDS },
        "verify": "POST /preflight/verify",
        "mcpTool": GATE_TOOL,
        "doesNotCheck": gate::NEVER_CHECKED,
        "note": gate::NOTE,
    })
}
