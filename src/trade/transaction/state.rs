//! What the chain says about a transaction: its target's code, its token, and a dry run.

use alloy::primitives::{Address, U256};
use alloy::sol_types::{Revert, SolError};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::Transaction;
use crate::chain::pinned::{CallOutcome, Outage, Pinned};
use crate::chain::rpc::Call;
use crate::config::trade::MOST_DECIMALS;
use crate::trade::findings::{Code, Findings};
use crate::trade::market::erc20;
use crate::util::text::clean;

/// Each part is `None` if there was no cause to read it.
#[derive(Default)]
pub struct TransactionState {
    code: Option<CallOutcome>,
    pub(super) token: Option<TokenFacts>,
    dry_run: Option<CallOutcome>,
}

/// The symbol is the token's own word.
#[derive(Clone, Debug, Serialize)]
pub struct TokenFacts {
    address: Address,
    symbol: Option<String>,
    decimals: Option<u32>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = GateSimulation)]
pub struct Simulation {
    status: SimulationStatus,
    /// A revert's reason is the contract's own text.
    reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = GateSimulationStatus)]
enum SimulationStatus {
    Ok,
    Revert,
    Error,
    Unavailable,
    Skipped,
}

impl TransactionState {
    pub async fn read(
        transaction: &Transaction,
        chain: Option<&Pinned<'_>>,
    ) -> Result<Self, Outage> {
        let (Some(chain), Some(&to)) = (chain, transaction.to.good()) else {
            return Ok(Self::default());
        };
        if transaction.calls_new_code() {
            let cause = "the account has no such code until the transaction runs";
            return Ok(Self {
                dry_run: Some(CallOutcome::Declined(cause.into())),
                ..Self::default()
            });
        }
        let is_token = transaction.action().is_some_and(|action| action.is_erc20());
        let wanted = [
            transaction.has_data().then(|| chain.code(to)),
            is_token.then(|| chain.view(to, &erc20::symbolCall {})),
            is_token.then(|| chain.view(to, &erc20::decimalsCall {})),
            dry_run(transaction, chain),
        ];
        let calls: Vec<Call> = wanted.iter().flatten().cloned().collect();
        let mut outcomes = chain.try_read(&calls).await?.into_iter();
        let [code, symbol, decimals, dry_run] =
            wanted.map(|call| call.and_then(|_| outcomes.next()));
        let token = symbol.zip(decimals).map(|(symbol, decimals)| TokenFacts {
            address: to,
            symbol: erc20::text(&symbol),
            decimals: erc20::number(&decimals).map(|decimals| decimals.saturating_to()),
        });
        Ok(Self {
            code,
            token,
            dry_run,
        })
    }

    pub fn judge(&self, transaction: &Transaction, out: &mut Findings) {
        self.judge_code(out);
        self.judge_token(out);
        self.judge_dry_run(transaction, out);
    }

    fn judge_code(&self, out: &mut Findings) {
        let code = self.code.as_ref().map(CallOutcome::bytes);
        out.record("contract_code", matches!(code, Some(Some(_))));
        match code {
            Some(None) => out.caution(
                Code::ContractCodeUnavailable,
                "The target's code could not be read.",
            ),
            Some(Some(code)) if code.is_empty() => out.block(
                Code::TargetNotContract,
                "Data is sent to an address that has no code.",
            ),
            _ => {}
        }
    }

    fn judge_token(&self, out: &mut Findings) {
        let decimals = self
            .token
            .as_ref()
            .map(|token| token.symbol.as_ref().and(token.decimals));
        out.record("token_metadata", matches!(decimals, Some(Some(_))));
        match decimals {
            Some(None) => out.caution(
                Code::TokenMetadataUnavailable,
                "The token's symbol or decimals could not be read.",
            ),
            Some(Some(decimals)) if decimals > MOST_DECIMALS.into() => {
                out.caution(
                    Code::ImplausibleTokenMetadata,
                    format!("The token claims over {MOST_DECIMALS} decimals."),
                );
            }
            _ => {}
        }
    }

    fn judge_dry_run(&self, transaction: &Transaction, out: &mut Findings) {
        let status = self.simulation().status;
        out.record(
            "simulation",
            !matches!(
                status,
                SimulationStatus::Unavailable | SimulationStatus::Skipped
            ),
        );
        match status {
            SimulationStatus::Revert => out.block(
                Code::SimulationRevert,
                "The transaction fails when it is simulated; see simulation.reason.",
            ),
            SimulationStatus::Error => out.block(
                Code::InsufficientFunds,
                "The sender lacks the ether for this transaction.",
            ),
            SimulationStatus::Unavailable => out.caution(
                Code::SimulationUnavailable,
                "The node would not simulate the transaction.",
            ),
            SimulationStatus::Skipped if transaction.from.is_missing() => out.caution(
                Code::SimulationSkippedNoFrom,
                "Without from, the transaction cannot be simulated.",
            ),
            SimulationStatus::Skipped | SimulationStatus::Ok => {}
        }
    }

    pub fn simulation(&self) -> Simulation {
        // Some tokens refuse by returning false.
        let is_refusal =
            |outcome| self.token.is_some() && erc20::number(outcome) == Some(U256::ZERO);
        let (status, reason) = match &self.dry_run {
            None => (SimulationStatus::Skipped, None),
            Some(outcome) if is_refusal(outcome) => (
                SimulationStatus::Revert,
                Some("the token returned false".into()),
            ),
            Some(CallOutcome::Returned(_)) => (SimulationStatus::Ok, None),
            Some(CallOutcome::Reverted(data)) => {
                let reason = Revert::abi_decode(data)
                    .map_or_else(|_| data.to_string(), |revert| revert.reason);
                (SimulationStatus::Revert, Some(clean(&reason, 160)))
            }
            Some(CallOutcome::Halted(cause)) => (SimulationStatus::Revert, Some(cause.clone())),
            Some(CallOutcome::LacksEther) => {
                (SimulationStatus::Error, Some("insufficient funds".into()))
            }
            Some(CallOutcome::Declined(cause)) => {
                (SimulationStatus::Unavailable, Some(cause.clone()))
            }
        };
        Simulation { status, reason }
    }
}

fn dry_run(transaction: &Transaction, chain: &Pinned) -> Option<Call> {
    Some(chain.simulate(json!({
        "from": transaction.from.good()?,
        "to": transaction.to.good()?,
        "data": transaction.data.good()?,
        "value": transaction.value.good()?.0,
    })))
}
