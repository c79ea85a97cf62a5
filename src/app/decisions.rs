//! The two small answers for agents: whether to pay a 402, and many sellers' verdicts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::App;
use super::caller::{Caller, Transport};
use super::error::{Error, ErrorKind, Result};
use super::queries::window_seconds;
use super::trade::limit_size;
use crate::db::{Disk, Writing};
use crate::decision::decide::{self, DecideError, Decided, Facts, PayQuestion};
use crate::decision::gate::MAX_REQUEST_BYTES;
use crate::sellers::SellerVerdict;
use crate::util::json;
use crate::util::text::parse_address;

const MOST_VERDICTS: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub struct VerdictsInput {
    /// Up to 500 addresses on Base
    #[schemars(with = "Vec<String>", length(max = MOST_VERDICTS))]
    pub addresses: Value,
    /// How far back to look, such as 7d; by default as for demand
    #[schemars(title = "duration", example = &"7d")]
    pub window: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct VerdictsAnswer {
    /// In the order asked.
    pub verdicts: Vec<SellerVerdict>,
}

impl App {
    /// `request` is a `DecideInput`. It comes whole, so that a misplaced limit can be refused.
    pub async fn decide(&self, caller: Caller, request: Value) -> Result<Decided> {
        // The other ways in have measured it already, as bytes.
        if caller.transport == Transport::Mcp {
            limit_size("the arguments", &request, MAX_REQUEST_BYTES)?;
        }
        let mut question = PayQuestion::read(request, &self.config.contracts)?;
        let (agent, payments) = (self.agent_of(caller)?, &self.parts.payments);
        // The operator's own agents are not held to a stranger's rate or share.
        let mut limited_as = caller;
        if let Some(agent) = &agent {
            Disk::of(&self.config).has_room_for(Writing::AgentDecisions)?;
            question.for_agent(agent.policy.clone(), payments.block_before_holds(agent));
            limited_as = Caller::OPERATOR;
        }
        let _ticket = self.admission.queries.admit(limited_as).await?;
        let index = self.index_if_sound(limited_as);
        let facts = Facts::gather(&question, index.as_ref(), &self.parts.reports).await?;
        let decided = match agent {
            // On this thread: waking another, and then this task again, takes longer than the queries.
            Some(agent) => block_in_place(|| payments.decide(&agent, &question, facts))?,
            None => decide::judge(&question, &facts, |_, _| {}),
        };
        let worst = decided.reasons.first().map(|why| json::name_of(why.code));
        let labels = [
            ("result", json::name_of(decided.decision)),
            ("reason", worst.unwrap_or_else(|| "none".to_owned())),
        ];
        metrics::counter!("coldread_decisions_total", &labels).increment(1);
        Ok(decided)
    }

    pub async fn verdicts(&self, caller: Caller, input: VerdictsInput) -> Result<VerdictsAnswer> {
        let listed = json::items(&input.addresses);
        if !input.addresses.is_array() || listed.len() > MOST_VERDICTS {
            let rule = format!("addresses: expected a list of at most {MOST_VERDICTS}");
            return Err(Error::bad_request(rule));
        }
        let addresses = listed.iter().enumerate().map(|(at, text)| {
            parse_address(text.as_str().unwrap_or_default())
                .map_err(|problem| Error::bad_request(format!("addresses[{at}]: {problem}")))
        });
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        let window = window_seconds(input.window.as_deref())?;
        let _ticket = self.admission.queries.admit(caller).await?;
        let outcome = self.sellers_for(caller).verdicts(&addresses, window).await;
        Ok(VerdictsAnswer {
            verdicts: self.answered(outcome)?,
        })
    }
}

impl From<DecideError> for Error {
    fn from(error: DecideError) -> Self {
        match error {
            DecideError::BadInput(problem) => problem.into(),
            DecideError::InvalidPolicy(problem) => Self::new(ErrorKind::InvalidPolicy, problem),
            DecideError::Damaged(damage) => Self::temporary(ErrorKind::StorageLost, damage),
            DecideError::Crowded(cause) => cause.into(),
        }
    }
}
