//! The pre-signing gate: whether to sign this payment or transaction now. `docs/gate.md` has the rules.

mod intent;
mod payment;
mod receipt;
mod report;
mod rules;

use std::sync::Arc;
use std::time::Instant;

use alloy::primitives::B256;
use chrono::Utc;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

pub use payment::EVM_CHAINS;
pub use receipt::{ReceiptStanding, SPEC as RECEIPT_SPEC};

use self::intent::Intent;
use self::payment::PayerBalance;
use self::receipt::{Notary, Receipt};
use super::evidence::Evidence;
use crate::chain::pinned::{Chains, Outage, in_time};
use crate::chain::{self, Header};
use crate::config::{Config, Contracts};
use crate::report::{ReportReader, ReportStore};
use crate::sellers::Sellers;
use crate::trade::findings::{Code, Findings};
pub use crate::trade::findings::{NEVER_CHECKED, Verdict};
use crate::trade::market::Decimal;
pub use crate::trade::sent::IntentKind;
use crate::trade::transaction::{DecodedTransaction, Simulation, TransactionState};

pub const SPEC: &str = "verify402/preflight@1";
pub const MAX_REQUEST_BYTES: usize = 64 << 10;
pub const DEFAULT_TTL_SECONDS: u16 = 90;
const SHORTEST_TTL_SECONDS: f64 = 15.0;
const LONGEST_TTL_SECONDS: f64 = 300.0;
pub const CAUTION_AGE_SECONDS: u64 = 30;
pub const BLOCK_AGE_SECONDS: u64 = 120;
pub const NOTE: &str = "A PASS says that the checks in `checked` passed at this block. It is no audit of the other party.";

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("{0}")]
    InvalidKind(String),
    #[error("{0}")]
    InvalidPolicy(String),
    #[error(transparent)]
    Outage(#[from] Outage),
    #[error(transparent)]
    Internal(#[from] anyhow::Error),
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preflight {
    ok: bool,
    spec: &'static str,
    pub kind: IntentKind,
    pub verdict: Verdict,
    #[serde(rename = "sign_allowed")]
    sign_allowed: bool,
    #[serde(rename = "requires_ack")]
    requires_ack: bool,
    pub summary: &'static str,
    #[serde(flatten)]
    pub findings: Findings,
    #[schema(value_type = Object)]
    intent: Intent,
    pub intent_hash: String,
    /// Null on a network that is not read.
    pub block: Option<PinnedBlock>,
    #[serde(flatten)]
    details: Details,
    pub receipt: Receipt,
    note: &'static str,
    elapsed_ms: u64,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = PreflightDetails)]
struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    payer_balance: Option<PayerBalance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    decoded: Option<DecodedTransaction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    simulation: Option<Simulation>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PinnedBlock {
    pub number: u64,
    #[schema(value_type = String)]
    hash: B256,
    timestamp: u64,
    pub age_seconds: u64,
}

pub struct Gate {
    chains: Arc<Chains>,
    reports: Arc<ReportStore>,
    contracts: Contracts,
    notary: Notary,
}

impl Gate {
    pub fn open(
        config: &Config,
        chains: Arc<Chains>,
        reports: Arc<ReportStore>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            chains,
            reports,
            contracts: config.contracts.clone(),
            notary: Notary::open(&config.data_dir)?,
        })
    }

    /// `payers` is `None` if the index could not be opened.
    pub async fn preflight(
        &self,
        request: &Value,
        payers: Option<Sellers>,
        reader: ReportReader,
    ) -> Result<Preflight, GateError> {
        let started = Instant::now();
        let intent = Intent::parse(request)?;
        let mut findings = Findings::default();
        let examining = self.examine(&intent, payers.as_ref(), reader, &mut findings);
        let (header, details) = in_time(examining).await?;
        let block = header.map(|header| PinnedBlock::new(header, chain::now()));
        judge_freshness(block, &mut findings);
        findings.not_checked.extend(NEVER_CHECKED);
        intent.policy().judge_required(&mut findings);

        let verdict = findings.verdict();
        Ok(Preflight {
            ok: true,
            spec: SPEC,
            kind: intent.kind(),
            verdict,
            sign_allowed: verdict != Verdict::Block,
            requires_ack: verdict == Verdict::Caution,
            summary: summary(verdict),
            receipt: self.notary.issue(
                &intent,
                &findings,
                header,
                ttl_seconds(request),
                Utc::now(),
            ),
            findings,
            intent_hash: intent.hash(),
            intent,
            block,
            details,
            note: NOTE,
            elapsed_ms: started.elapsed().as_millis() as u64,
        })
    }

    pub fn verify(&self, request: &Value) -> ReceiptStanding {
        self.notary.verify(request, Utc::now())
    }

    /// Gathers the evidence at one block, then applies the rules.
    async fn examine(
        &self,
        intent: &Intent,
        payers: Option<&Sellers>,
        reader: ReportReader,
        out: &mut Findings,
    ) -> Result<(Option<Header>, Details), GateError> {
        let chain_id = match intent {
            Intent::Payment(payment) => payment.chain_to_read(),
            Intent::Transaction(transaction) => transaction.chain_to_read(),
        };
        let chain = match chain_id {
            Some(id) => Some(self.chains.pin(id).await?),
            None => None,
        };
        let mut details = Details::default();
        match intent {
            Intent::Payment(payment) => {
                let option = payment.as_option(&self.contracts);
                let inquiry = payment.inquiry(&option);
                let (balance, evidence, report) = tokio::join!(
                    payment.balance(&option, chain.as_ref()),
                    Evidence::gather(payers, &inquiry),
                    payment.named_report(&self.reports, reader),
                );
                let (balance, report) = (balance?, report?);
                payment.judge(&option, balance, chain::now(), out);
                payment.judge_evidence(&option, &evidence, out);
                payment.judge_against(report.as_ref(), Utc::now(), out);
                details.payer_balance = balance.shown();
            }
            Intent::Transaction(transaction) => {
                let state = TransactionState::read(transaction, chain.as_ref()).await?;
                transaction.judge(chain::now(), out);
                state.judge(transaction, out);
                details.decoded = transaction.decoded(&state);
                details.simulation = Some(state.simulation());
            }
        }
        Ok((chain.map(|chain| chain.block), details))
    }
}

/// The rules that need no chain. Gives whether the request is a transaction that is not blocked.
#[cfg(any(test, feature = "fuzz"))]
pub fn passes_offline(request: &Value) -> bool {
    let Ok(Intent::Transaction(transaction)) = Intent::parse(request) else {
        return false;
    };
    let mut findings = Findings::default();
    transaction.judge(0, &mut findings);
    findings.verdict() != Verdict::Block
}

impl PinnedBlock {
    fn new(header: Header, now: u64) -> Self {
        Self {
            number: header.number,
            hash: header.hash,
            timestamp: header.timestamp,
            age_seconds: now.saturating_sub(header.timestamp),
        }
    }
}

fn judge_freshness(block: Option<PinnedBlock>, out: &mut Findings) {
    out.record("block_freshness", block.is_some());
    let Some(age) = block.map(|block| block.age_seconds) else {
        return;
    };
    let message = format!("The newest block that could be read is {age} s old.");
    if age > BLOCK_AGE_SECONDS {
        out.block(Code::StaleBlock, message);
    } else if age > CAUTION_AGE_SECONDS {
        out.caution(Code::StaleBlock, message);
    }
}

fn ttl_seconds(request: &Value) -> u16 {
    let asked = &request["ttlSeconds"];
    let from_text = || Decimal::from_json(asked).map(Decimal::approximate);
    match asked.as_f64().or_else(from_text) {
        Some(seconds) => seconds.clamp(SHORTEST_TTL_SECONDS, LONGEST_TTL_SECONDS) as u16,
        None => DEFAULT_TTL_SECONDS,
    }
}

fn summary(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "Every check that was made passed.",
        Verdict::Caution => "Read the reasons, and decide before signing.",
        Verdict::Block => "Do not sign.",
    }
}
