//! Named agents' outcomes and records.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Deserialize;

use super::caller::Caller;
use super::error::{Error, ErrorKind, Result};
use super::{App, Ticket, blocking};
use crate::agents::{
    self, Agent, OutcomeRefusal, OutcomeReport, PaymentFilter, PaymentList, PaymentRecord,
};
use crate::chain::Quantity;

pub const MOST_PAYMENTS: usize = 1000;
const MOST_IN_A_FILE: usize = 20_000;
const TIDY_EVERY: Duration = Duration::from_hours(1);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct PaymentsInput {
    /// Only this agent's decisions
    #[schemars(title = "name", example = &"scout")]
    pub agent: Option<String>,
    /// Only those about this host
    #[schemars(example = &"shop.example")]
    pub host: Option<String>,
    /// Only those after the one with this id; without it, the newest are given
    #[schemars(title = "id", range(max = Quantity::LARGEST))]
    pub after: Option<u64>,
    /// Rows to give, 1 to 1000; 1000 by default
    #[schemars(range(min = 1, max = MOST_PAYMENTS))]
    pub limit: Option<usize>,
}

impl App {
    /// The named agent whose token the caller holds.
    pub(super) fn agent_of(&self, caller: Caller) -> Result<Option<Agent>> {
        let Some(place) = caller.agent else {
            return Ok(None);
        };
        Ok(self.parts.roster()?.all().get(place).cloned())
    }

    /// The agents whose records the caller may read.
    pub fn agents(&self, caller: Caller) -> Result<Vec<Agent>> {
        Ok(match caller.is_trusted {
            true => self.parts.roster()?.all().to_vec(),
            false => self.agent_of(caller)?.into_iter().collect(),
        })
    }

    pub async fn report_outcome(
        &self,
        caller: Caller,
        id: &str,
        report: OutcomeReport,
    ) -> Result<PaymentRecord> {
        let needs_token = "only the agent itself can report an outcome; send its token";
        let agent = self.agent_of(caller)?;
        let agent = agent.ok_or_else(|| Error::new(ErrorKind::Unauthorized, needs_token))?;
        let id = id.parse().map_err(|_| OutcomeRefusal::Unknown)?;
        let payments = self.parts.payments.clone();
        let work = move || payments.report(&agent, id, &report, Utc::now().timestamp());
        Ok(blocking(Ticket::default(), work).await??)
    }

    pub async fn payments(&self, caller: Caller, input: PaymentsInput) -> Result<PaymentList> {
        let (filter, payments) = (self.filter_for(caller, input)?, self.parts.payments.clone());
        let ticket = self.admission.lookups.admit(caller).await?;
        blocking(ticket, move || payments.list(&filter)).await
    }

    pub async fn payments_csv(&self, caller: Caller, input: PaymentsInput) -> Result<Vec<u8>> {
        let (mut filter, payments) = (self.filter_for(caller, input)?, self.parts.payments.clone());
        filter.limit = MOST_IN_A_FILE;
        let ticket = self.admission.files.admit(caller).await?;
        let file = blocking(ticket, move || {
            let found = payments.list(&filter)?;
            let whole = (!found.truncated).then(|| agents::csv(&found.payments, true));
            whole.transpose()
        });
        file.await?.ok_or_else(|| {
            Error::bad_request(format!(
                "there are over {MOST_IN_A_FILE} rows; choose an agent or a host, or run \
                 `coldread payments --csv`"
            ))
        })
    }

    pub async fn payments_overview(
        &self,
        caller: Caller,
        input: PaymentsInput,
    ) -> Result<agents::PaymentOverview> {
        let (filter, payments) = (self.filter_for(caller, input)?, self.parts.payments.clone());
        let ticket = self.admission.lookups.admit(caller).await?;
        blocking(ticket, move || {
            payments.overview(&filter, Utc::now().timestamp())
        })
        .await
    }

    /// Runs until it is dropped. A failure is logged, and tried again in an hour.
    pub async fn delete_expired_payments(self: Arc<Self>) {
        loop {
            let payments = self.parts.payments.clone();
            let work = move || payments.delete_expired(Utc::now().timestamp());
            if let Err(error) = blocking(Ticket::default(), work).await {
                tracing::warn!("expired payments were not deleted: {error}");
            }
            tokio::time::sleep(TIDY_EVERY).await;
        }
    }

    /// An agent may read only its own records.
    fn filter_for(&self, caller: Caller, input: PaymentsInput) -> Result<PaymentFilter> {
        let refused = |why: &str| Err(Error::new(ErrorKind::Unauthorized, why));
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let agent = match (self.agent_of(caller)?, given(input.agent)) {
            (_, asked) if caller.is_trusted => asked,
            (Some(own), Some(asked)) if asked != own.name => {
                return refused("an agent's token opens only its own records");
            }
            (Some(own), _) => Some(own.name),
            (None, _) => return refused("payments are private; send Authorization: Bearer TOKEN"),
        };
        Ok(PaymentFilter {
            agent,
            host: given(input.host).map(|host| host.trim_end_matches('.').to_lowercase()),
            after: input.after.map(|id| id.try_into().unwrap_or(i64::MAX)),
            limit: input.limit.unwrap_or(MOST_PAYMENTS),
        })
    }
}

impl From<OutcomeRefusal> for Error {
    fn from(refusal: OutcomeRefusal) -> Self {
        match refusal {
            OutcomeRefusal::Unknown => Self::new(ErrorKind::NotFound, refusal),
            _ => Self::new(ErrorKind::OutcomeRefused, refusal),
        }
    }
}
