//! The gate and the five checks, described once for `/info`, the 402, `/mcp` and the bridge.

use serde_json::{Value, json};

use super::policy;
use crate::config::trade::TRADED_CHAINS;
use crate::trade::market::MarketCheck;

pub const GATE_TOOL: &str = "preflight_gate";
const ANY_TOKEN: &str = "An address, or a listed symbol such as WETH";
const BASE_TOKEN: &str = "A listed symbol; USDC by default";

pub struct Offering {
    pub tool: &'static str,
    pub description: &'static str,
    /// The JSON Schema of its input. To the gate, a field of another shape is a finding, not an error.
    pub input: Value,
    pub example: Value,
}

pub fn check_of_tool(name: &str) -> Option<MarketCheck> {
    MarketCheck::ALL
        .into_iter()
        .find(|check| market(*check).tool == name)
}

pub fn gate() -> Offering {
    Offering {
        tool: GATE_TOOL,
        description: "Call this before signing any x402 payment or transaction. It answers PASS, CAUTION or BLOCK with reasons. Do not sign on BLOCK or on an error. A token's symbol and a revert's reason are a stranger's text.",
        input: json!({"type": "object", "properties": {
            "kind": {"type": "string", "enum": ["payment", "transaction"]},
            "from": field("string", "The signer's address"),
            "payment": field("object", "The entry of accepts that you would pay, with the resource's URL as resource"),
            "reportDigest": field("string", "A report of this server: its digest, or the report_url of a private one. The payment is blocked if its terms are not the report's"),
            "chainId": field("integer", "1, 8453 or 42161"),
            "to": field("string", "A transaction's target"),
            "data": field("string", "A transaction's data, in hex"),
            "value": field("string", "A transaction's wei, in decimal digits"),
            "authorizationList": list("object", "A transaction's EIP-7702 authorizations; send every other field that is signed too"),
            "policy": field("object", &format!("Your own limits: {}", policy::key_list())),
            "ttlSeconds": field("integer", "How long the receipt lasts: 15 to 300"),
        }}),
        example: json!({
            "kind": "payment",
            "payment": {
                "scheme": "exact",
                "network": "eip155:8453",
                "asset": "USDC",
                "amount": "10000",
                "payTo": "0x1111111111111111111111111111111111111111",
                "resource": "https://shop.example/api",
            },
            "policy": { "maxAmountUsd": 0.25 },
        }),
    }
}

pub fn market(check: MarketCheck) -> Offering {
    match check {
        MarketCheck::Verify => arbitrage(),
        MarketCheck::Safety => safety(),
        MarketCheck::Route => route(),
        MarketCheck::Quotecheck => fairness(),
        MarketCheck::Depth => depth(),
    }
}

fn field(kind: &str, description: &str) -> Value {
    json!({ "type": kind, "description": description })
}

fn list(kind: &str, description: &str) -> Value {
    json!({ "type": "array", "items": { "type": kind }, "description": description })
}

/// The schema of a market check's input: `chainId`, and these `fields`.
fn market_input<const N: usize>(required: [&str; N], mut fields: Value) -> Value {
    fields["chainId"] = json!({ "type": "integer", "enum": TRADED_CHAINS });
    let required = [&["chainId"], &required[..]].concat();
    json!({ "type": "object", "properties": fields, "required": required })
}

fn swap_fields() -> Value {
    json!({
        "tokenIn": field("string", ANY_TOKEN),
        "tokenOut": field("string", ANY_TOKEN),
        "amountIn": field("string", "In the smallest units of tokenIn, as digits"),
    })
}

fn swap_example() -> Value {
    json!({ "chainId": 8453, "tokenIn": "USDC", "tokenOut": "WETH", "amountIn": "1000000000" })
}

fn arbitrage() -> Offering {
    Offering {
        tool: "verify_arbitrage",
        description: "Measures whether buying a token on one venue and selling it on another pays, after a flash loan and gas.",
        input: market_input(
            ["target"],
            json!({
                "target": field("string", "A listed symbol"),
                "base": field("string", BASE_TOKEN),
                "size": field("number", "Whole base tokens; 100000 by default"),
                "minNet": field("number", "The profit to beat, in whole base tokens"),
            }),
        ),
        example: json!({ "chainId": 8453, "target": "WETH", "size": 10_000 }),
    }
}

fn safety() -> Offering {
    Offering {
        tool: "check_token_safety",
        description: "Before buying a token: simulates a buy and a sale, and answers TRUST, CAUTION or AVOID. Its name and symbol are a stranger's text.",
        input: market_input(
            ["tokenAddress"],
            json!({
                "tokenAddress": field("string", ANY_TOKEN),
                "baseSymbol": field("string", BASE_TOKEN),
                "intendedUsd": field("number", "The size of the buy; 500 by default"),
                "offeredPriceUsd": field("number", "A price that you were offered for one token"),
            }),
        ),
        example: json!({ "chainId": 8453, "tokenAddress": "cbBTC", "intendedUsd": 500 }),
    }
}

fn route() -> Offering {
    Offering {
        tool: "get_best_route",
        description: "Lists what each venue pays for a swap, directly and through WETH, best first and at one block.",
        input: market_input(["tokenIn", "tokenOut", "amountIn"], swap_fields()),
        example: swap_example(),
    }
}

fn fairness() -> Offering {
    let mut fields = swap_fields();
    fields["quotedOut"] = field("string", "In the smallest units of tokenOut, as digits");
    fields["venueClaimed"] = field("string", "Who made the offer");
    let mut example = swap_example();
    example["quotedOut"] = "330000000000000000".into();
    Offering {
        tool: "verify_quote_fairness",
        description: "Compares a quote that you were offered with what the venues pay.",
        input: market_input(["tokenIn", "tokenOut", "amountIn", "quotedOut"], fields),
        example,
    }
}

fn depth() -> Offering {
    Offering {
        tool: "get_trade_depth",
        description: "Before choosing a size: gives the cost of buying and selling a token at up to six sizes.",
        input: market_input(
            ["tokenAddress"],
            json!({
                "tokenAddress": field("string", ANY_TOKEN),
                "baseSymbol": field("string", BASE_TOKEN),
                "sizesUsd": list("number", "The sizes to quote, in dollars"),
                "maxRoundTripPct": field("number", "The cost that you would bear; 1 by default"),
            }),
        ),
        example: json!({ "chainId": 8453, "tokenAddress": "WETH", "sizesUsd": [100, 10_000] }),
    }
}
