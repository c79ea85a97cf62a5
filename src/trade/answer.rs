//! A market check's answer, with its evidence bundle.

use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::order::MarketOrder;
use crate::trade::market::Measured;
use crate::util::json;
use crate::util::time::timestamp;

pub const BUNDLE_SPEC: &str = "verify402/evidence-bundle@1";
const RECOMPUTE: &str = "SHA-256 of RFC 8785 JSON: of {route, body}, \
    and of this answer without evidence_bundle, recovery, cache and elapsedMs";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BundledAnswer {
    /// All that `responseHash` covers.
    #[serde(flatten)]
    finding: Map<String, Value>,
    cache: CacheStatus,
    elapsed_ms: u64,
    #[serde(rename = "evidence_bundle")]
    pub bundle: Bundle,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub recovery: Option<Recovery>,
    #[serde(skip)]
    is_free: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CacheStatus {
    hit: bool,
    pinned_block: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    spec: String,
    route: String,
    request_hash: String,
    pub response_hash: String,
    pinned_block: Option<u64>,
    mode: String,
    created_at: String,
    /// Null if the answer was free.
    payment: Option<PaidBy>,
    recompute: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PaidBy {
    protocol: String,
    scheme: String,
    answer_in: String,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Recovery {
    First {
        operation_id: String,
    },
    Remeasured {
        operation_id: String,
        remeasured: bool,
        previous_response_hash: String,
        expired_at: String,
    },
    Replayed {
        operation_id: String,
        replayed: bool,
        response_hash: String,
        replays: u32,
        ttl_minutes: f64,
        max_replays: u32,
    },
}

impl BundledAnswer {
    /// `measured` is `Err` with the reason if the chain has nothing to measure.
    pub fn new(order: &MarketOrder, measured: Result<Measured, String>, elapsed: Duration) -> Self {
        let mut finding = Map::from_iter([("ok".to_owned(), measured.is_ok().into())]);
        let members = match &measured {
            Ok(measured) => json!(measured.finding),
            Err(reason) => json!({ "reason": reason, "quote_status": "no_pool" }),
        };
        finding.extend(members.as_object().cloned().unwrap_or_default());
        let pinned_block = measured.as_ref().ok().map(|measured| measured.block);
        let is_free = match &measured {
            Ok(measured) => measured.finding.is_out_of_reach(),
            Err(_) => true,
        };
        Self {
            is_free,
            cache: CacheStatus {
                hit: measured.is_ok_and(|measured| measured.is_repeat),
                pinned_block,
            },
            elapsed_ms: elapsed.as_millis() as u64,
            bundle: Bundle {
                spec: BUNDLE_SPEC.into(),
                route: order.check.path(),
                request_hash: order.request_hash(),
                response_hash: json::sha256_hex(json::canonical(&json!(finding))),
                pinned_block,
                mode: "mainnet".into(),
                created_at: timestamp(Utc::now()),
                payment: None,
                recompute: RECOMPUTE.into(),
            },
            recovery: None,
            finding,
        }
    }

    pub fn is_worth_paying_for(&self) -> bool {
        !self.is_free
    }

    pub fn mark_paid(&mut self, on_testnet: bool) {
        self.bundle.mode = if on_testnet { "testnet" } else { "mainnet" }.into();
        self.bundle.payment = Some(PaidBy {
            protocol: "x402".into(),
            scheme: "exact".into(),
            answer_in: "the payment-response header".into(),
        });
    }
}

pub struct Sold {
    pub answer: BundledAnswer,
    /// The x402 `SettlementResponse`, if the answer was paid for.
    pub settlement: Option<Value>,
}

impl Sold {
    pub fn free(answer: BundledAnswer) -> Self {
        Self {
            answer,
            settlement: None,
        }
    }
}
