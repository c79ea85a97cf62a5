//! Writes the `payments` table: a row for each decision, and what became of it.

use alloy::primitives::{Address, B256};
use anyhow::Result;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Row, named_params, params};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::roster::Agent;
use crate::chain::Units;
use crate::config::Retain;
use crate::decision::decide::{Decided, Decision, Facts, PayQuestion};
use crate::net::host_of;
use crate::payers::PaidTo;
use crate::report::Operation;
use crate::util::json::{name_of, sha256_hex};
use crate::x402::offer::{PaymentOption, Settlement};

const LONGEST_URL: usize = 500;
/// A trillion USDC. SQLite's integers have 64 bits, and no wallet holds this much.
const MOST_STORED: Units = Units(10u128.pow(18));
/// Rows are deleted in small batches, so that a long backlog never delays a decision.
const DELETED_AT_ONCE: usize = 200;

/// What became of a decision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PaymentOutcome {
    /// It may be signed, and the agent has said no more.
    Held,
    Unsigned,
    Signed,
    Delivered,
    /// It was signed, and the paid request did not succeed.
    Failed,
}

#[derive(Deserialize, JsonSchema)]
pub struct OutcomeReport {
    /// allowed, once a person has allowed an ask; unsigned; signed; delivered; or failed
    pub outcome: Reported,
    /// The hash of the settlement, if the seller gave one
    #[schemars(with = "Option<String>")]
    pub transaction: Option<B256>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reported {
    Allowed,
    Unsigned,
    Signed,
    Delivered,
    Failed,
}

#[derive(Debug, thiserror::Error)]
pub enum OutcomeRefusal {
    #[error("this agent has no such payment")]
    Unknown,
    #[error("only an ask can be allowed, and only before it is released")]
    NotAllowable,
    #[error("maxDailyUsd no longer has room for this payment")]
    OverBudget,
    #[error("it was reported as signed, and a signature cannot be taken back")]
    AlreadySigned,
}

impl PaymentOutcome {
    /// Whether it counts as spent. A seller can use a signature whatever it answered.
    pub fn counts(self) -> bool {
        self != Self::Unsigned
    }
}

/// Where an agent paid. It has no query, since one can hold a key.
#[derive(Clone)]
pub struct PaymentPlace {
    pub host: String,
    pub url: String,
    pub operation: Operation,
}

impl PaymentPlace {
    pub fn of(url: &Url, operation: Operation) -> Self {
        let host = host_of(url).to_ascii_lowercase();
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let whole = format!("{}://{host}{port}{}", url.scheme(), url.path());
        Self {
            host: host.chars().take(LONGEST_URL).collect(),
            url: whole.chars().take(LONGEST_URL).collect(),
            operation,
        }
    }
}

/// What a payment takes from the budget.
#[derive(Clone, Copy)]
pub struct Charge {
    pub units: Units,
    pub payer: Option<Address>,
    /// Whom the index will show it paying, if it can show it.
    pub on_base: Option<PaidTo>,
    /// The index's newest block at the time of the decision.
    pub block: Option<u64>,
}

impl Charge {
    pub fn read(row: &Row) -> rusqlite::Result<Self> {
        let address = |column| {
            let text: Option<String> = row.get(column)?;
            Ok::<_, rusqlite::Error>(text.and_then(|text| text.parse().ok()))
        };
        let paid_to = match row.get("is_deposit")? {
            true => Some(PaidTo::Channels),
            false => address("pay_to")?.map(PaidTo::Address),
        };
        let is_base_usdc: bool = row.get("is_base_usdc")?;
        Ok(Self {
            units: row
                .get::<_, Option<Units>>("counted_units")?
                .unwrap_or_default(),
            payer: address("payer")?,
            on_base: paid_to.filter(|_| is_base_usdc),
            block: row.get("block")?,
        })
    }
}

/// A row that is about to be written.
pub struct NewDecision<'a> {
    decided: &'a Decided,
    option: Option<&'a PaymentOption>,
    pub charge: Charge,
    /// The most that the agent's holds may come to, with this one.
    ceiling: Option<Units>,
}

impl<'a> NewDecision<'a> {
    pub fn new(
        question: &'a PayQuestion,
        facts: &Facts,
        decided: &'a Decided,
        held: Units,
    ) -> Self {
        let option = (decided.judged_index).and_then(|index| question.offer.options.get(index));
        let units = option.and_then(|option| question.counted_units(option));
        let paid_to = |option: &PaymentOption| match option.settlement {
            _ if !option.is_base_usdc() => None,
            Settlement::Channel => Some(PaidTo::Channels),
            Settlement::Gateway => None,
            _ => option.evm_payee().map(PaidTo::Address),
        };
        let spent_elsewhere = facts.spending.units.saturating_sub(held);
        Self {
            decided,
            option,
            charge: Charge {
                units: units.unwrap_or_default().min(MOST_STORED),
                payer: question.payer(),
                on_base: option.and_then(paid_to),
                block: facts.spending.block,
            },
            ceiling: (question.daily_cap()).map(|cap| cap.saturating_sub(spent_elsewhere)),
        }
    }

    /// Returns the new row's id.
    pub fn insert(
        &self,
        db: &Connection,
        agent: &Agent,
        place: &PaymentPlace,
        now: i64,
    ) -> Result<i64> {
        let (decided, charge) = (self.decided, self.charge);
        let is_held = decided.decision == Decision::Pay;
        let is_usdc = self.option.is_some_and(|option| option.usdc.is_some());
        let mut insert = db.prepare_cached(
            "INSERT INTO payments (at, agent, host, url, operation, decision, reasons, outcome, held_at,
                terms, network, pay_to, units, usdc_units, counted_units, payer, is_base_usdc,
                is_deposit, block, ceiling_units)
             VALUES (:at, :agent, :host, :url, :operation, :decision, :reasons, :outcome, :held_at,
                :terms, :network, :pay_to, :units, :usdc_units, :counted_units, :payer, :is_base_usdc,
                :is_deposit, :block, :ceiling_units)",
        )?;
        Ok(insert.insert(named_params! {
            ":at": now,
            ":agent": agent.name,
            ":host": place.host,
            ":url": place.url,
            ":operation": place.operation.name(),
            ":decision": name_of(decided.decision),
            ":reasons": serde_json::to_string(&decided.reasons)?,
            ":outcome": is_held.then(|| name_of(PaymentOutcome::Held)),
            ":held_at": is_held.then_some(now),
            ":terms": self.option.map(fingerprint),
            // Any other name is the seller's own text.
            ":network": self.option.and_then(PaymentOption::known_network),
            ":pay_to": decided.pay_to,
            ":units": decided.units.map(|units| units.0.to_string()),
            ":usdc_units": self.option.and_then(PaymentOption::usdc_price).map(stored),
            ":counted_units": is_usdc.then(|| stored(charge.units)),
            ":payer": charge.payer.map(|payer| format!("{payer:#x}")),
            ":is_base_usdc": charge.on_base.is_some(),
            ":is_deposit": charge.on_base == Some(PaidTo::Channels),
            ":block": charge.block,
            ":ceiling_units": self.ceiling.map(stored),
        })?)
    }
}

/// A hash of an entry's scheme, network, asset and payTo. It leaves out the price.
pub fn fingerprint(option: &PaymentOption) -> String {
    let entry = &option.entry;
    let (scheme, asset, pay_to) = (entry.scheme(), entry.asset(), entry.pay_to_key());
    let terms = format!("{scheme:?} {:?} {asset:?} {pay_to:?}", option.network());
    sha256_hex(terms)[..32].to_owned()
}

/// The columns of a decision that are needed to record its outcome.
pub struct StoredDecision {
    id: i64,
    decision: Decision,
    pub outcome: Option<PaymentOutcome>,
    pub held_at: Option<i64>,
    pub charge: Charge,
    ceiling: Option<Units>,
}

impl StoredDecision {
    pub fn find(db: &Connection, agent: &Agent, id: i64) -> Result<Option<Self>> {
        let mut select = db.prepare_cached("SELECT * FROM payments WHERE id = ? AND agent = ?")?;
        let read = |row: &Row| {
            Ok(Self {
                id,
                decision: row.get::<_, StoredVariant<_>>("decision")?.0,
                outcome: outcome_in(row)?,
                held_at: row.get("held_at")?,
                charge: Charge::read(row)?,
                ceiling: row.get("ceiling_units")?,
            })
        };
        Ok(select.query_row(params![id, agent.name], read).optional()?)
    }

    /// `None` if the report changes nothing, as when it comes twice or late.
    pub fn next_outcome(
        &self,
        reported: Reported,
        agent: &Agent,
        held: Units,
    ) -> Result<Option<PaymentOutcome>, OutcomeRefusal> {
        use PaymentOutcome::*;
        // The operator may have lowered the limit since the decision.
        let ceilings = self.ceiling.into_iter().chain(agent.policy.max_daily);
        let is_over = ceilings
            .min()
            .is_some_and(|most| held + self.charge.units > most);
        match (reported, self.outcome) {
            (Reported::Allowed, Some(Held | Signed | Delivered | Failed)) => Ok(None),
            (Reported::Allowed, None) if self.decision == Decision::Ask => match is_over {
                true => Err(OutcomeRefusal::OverBudget),
                false => Ok(Some(Held)),
            },
            (Reported::Allowed, None | Some(Unsigned)) => Err(OutcomeRefusal::NotAllowable),

            (Reported::Unsigned, Some(Held)) => Ok(Some(Unsigned)),
            (Reported::Unsigned, None | Some(Unsigned)) => Ok(None),
            (Reported::Unsigned, Some(Signed | Delivered | Failed)) => {
                Err(OutcomeRefusal::AlreadySigned)
            }

            // What was signed counts, even against the decision.
            (_, Some(Delivered | Failed)) => Ok(None),
            (Reported::Signed, _) => Ok(Some(Signed)),
            (Reported::Delivered, _) => Ok(Some(Delivered)),
            (Reported::Failed, _) => Ok(Some(Failed)),
        }
    }

    pub fn set_outcome(
        &self,
        db: &Connection,
        outcome: PaymentOutcome,
        held_at: Option<i64>,
        transaction: Option<B256>,
    ) -> Result<()> {
        let sql = "UPDATE payments SET outcome = ?, held_at = ?, tx = coalesce(?, tx) WHERE id = ?";
        let transaction = transaction.map(|hash| hash.to_string());
        let values = params![name_of(outcome), held_at, transaction, self.id];
        db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }
}

/// Deletes some expired rows, and says how many. A row's age counts from its hold, if that came
/// after the decision. The newest row always stays, so that no id is ever given twice.
pub fn delete_expired(db: &Connection, retain: Retain, now: i64) -> Result<usize> {
    let Retain::For(span) = retain else {
        return Ok(0);
    };
    let oldest_kept = now.saturating_sub_unsigned(span.seconds());
    let mut delete = db.prepare_cached(
        "DELETE FROM payments
         WHERE id IN (SELECT id FROM payments WHERE max(at, coalesce(held_at, 0)) < ? LIMIT ?)
           AND id < (SELECT max(id) FROM payments)",
    )?;
    Ok(delete.execute(params![oldest_kept, DELETED_AT_ONCE])?)
}

fn stored(units: Units) -> u64 {
    units.min(MOST_STORED).0 as u64
}

pub fn outcome_in(row: &Row) -> rusqlite::Result<Option<PaymentOutcome>> {
    let outcome: Option<StoredVariant<PaymentOutcome>> = row.get("outcome")?;
    Ok(outcome.map(|named| named.0))
}

/// An enum that is stored under its JSON name.
pub struct StoredVariant<T>(pub T);

impl<T: DeserializeOwned> FromSql for StoredVariant<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let named = T::deserialize(StrDeserializer::<serde_json::Error>::new(value.as_str()?));
        named.map(Self).map_err(FromSqlError::other)
    }
}
