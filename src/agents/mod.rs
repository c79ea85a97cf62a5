//! Named agents: each one's policy, budget, memory of sellers and record of decisions.
//! `docs/agents.md` has the rules.

mod holds;
mod listing;
mod memory;
mod overview;
mod record;
mod roster;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use self::holds::{Hold, Holds};
pub use self::listing::{PaymentFilter, PaymentList, PaymentRecord, csv};
use self::memory::AgentMemory;
pub use self::overview::{OVERVIEW_DAYS, PaymentOverview, PaymentTally};
use self::record::{NewDecision, PaymentPlace, StoredDecision};
pub use self::record::{OutcomeRefusal, OutcomeReport, PaymentOutcome};
pub use self::roster::{Agent, Roster};
use crate::config::Retain;
use crate::db::{DatabaseFile, trusted_time};
use crate::decision::decide::{self, Decided, Decision, Facts, PayQuestion};
use crate::payers::DailySpend;
use crate::util::sync::Lock;

/// The decisions and payments of all agents, in the durable database. Every method blocks.
pub struct PaymentStore {
    file: Arc<DatabaseFile>,
    retain: Retain,
    /// One decision at a time, so that each sees every hold before it.
    open: Mutex<Option<OpenStore>>,
    /// For each agent, the index's newest block before its oldest hold. It has a lock of its own,
    /// since async code reads it.
    first_blocks: Mutex<HashMap<String, u64>>,
}

struct OpenStore {
    db: Connection,
    holds: HashMap<String, Holds>,
}

impl PaymentStore {
    /// Touches nothing yet.
    pub fn new(file: Arc<DatabaseFile>, retain: Retain) -> Self {
        Self {
            file,
            retain,
            open: Mutex::default(),
            first_blocks: Mutex::default(),
        }
    }

    /// None of the agent's held payments is in this block or an earlier one. It does not block.
    pub fn block_before_holds(&self, agent: &Agent) -> u64 {
        let known = self.first_blocks.locked().get(&agent.name).copied();
        known.unwrap_or_default()
    }

    /// Decides, and records the decision. The hold of a `pay` is on disk before this returns.
    pub fn decide(
        &self,
        agent: &Agent,
        question: &PayQuestion,
        mut facts: Facts,
    ) -> Result<Decided> {
        let now = facts.now;
        self.write(agent, now, |db, holds| {
            if let Some(id) = question.replaces
                && let Some(earlier) = StoredDecision::find(db, agent, id)?
                && earlier.outcome == Some(PaymentOutcome::Held)
            {
                earlier.set_outcome(db, PaymentOutcome::Unsigned, None, None)?;
                holds.release(id);
            }
            facts.spending = holds.spending(question.payer(), facts.wallet_spend());
            let places = question
                .urls()
                .map(|link| PaymentPlace::of(link.url(), question.operation_at(link)));
            let places = Vec::from_iter(places);
            let memory = AgentMemory::recall(db, agent, &places, now)?;
            let mut decided = decide::judge(question, &facts, |option, findings| {
                memory.review(question, &facts, option, findings)
            });

            let draft = NewDecision::new(question, &facts, &decided, holds.total());
            let id = draft.insert(db, agent, &places[0], now)?;
            if decided.decision == Decision::Pay {
                holds.add(Hold::new(id, now, draft.charge));
            }
            let is_unread = |wallet: Option<&DailySpend>| wallet.is_none_or(|day| !day.is_whole);
            if question.daily_cap().and(question.payer()).is_some()
                && is_unread(facts.wallet_spend())
            {
                decided.unchecked.push("wallet_spending");
            }
            decided.id = Some(id.to_string());
            Ok(decided)
        })
    }

    /// Notes what became of one of the agent's decisions.
    pub fn report(
        &self,
        agent: &Agent,
        id: i64,
        report: &OutcomeReport,
        now: i64,
    ) -> Result<Result<PaymentRecord, OutcomeRefusal>> {
        self.write(agent, now, |db, holds| {
            let Some(stored) = StoredDecision::find(db, agent, id)? else {
                return Ok(Err(OutcomeRefusal::Unknown));
            };
            let outcome = match stored.next_outcome(report.outcome, agent, holds.total()) {
                Ok(outcome) => outcome,
                Err(refusal) => return Ok(Err(refusal)),
            };
            if let Some(outcome) = outcome {
                let held_at = outcome.counts().then(|| stored.held_at.unwrap_or(now));
                stored.set_outcome(db, outcome, held_at, report.transaction)?;
                match (stored.held_at, held_at) {
                    (None, Some(at)) => holds.add(Hold::new(id, at, stored.charge)),
                    (Some(_), None) => holds.release(id),
                    _ => {}
                }
                if outcome == PaymentOutcome::Held {
                    memory::remember_allowance(db, id, now)?;
                }
            }
            Ok(Ok(listing::one(db, id)?))
        })
    }

    pub fn list(&self, filter: &PaymentFilter) -> Result<PaymentList> {
        listing::list(&self.file.connect()?, filter)
    }

    pub fn overview(&self, filter: &PaymentFilter, now: i64) -> Result<PaymentOverview> {
        PaymentOverview::read(&self.file.connect()?, filter, now)
    }

    /// Deletes the records that are past `payments.retain`.
    pub fn delete_expired(&self, now: i64) -> Result<()> {
        let db = self.file.connect()?;
        let now = trusted_time(&db, "payments", "at", now)?;
        while record::delete_expired(&db, self.retain, now)? > 0 {}
        memory::delete_expired(&db, now)
    }

    /// Runs `work` in one synced transaction, with the agent's holds of the last 24 hours.
    fn write<T>(
        &self,
        agent: &Agent,
        now: i64,
        work: impl FnOnce(&Transaction, &mut Holds) -> Result<T>,
    ) -> Result<T> {
        let mut slot = self.open.locked();
        self.file.confirm()?;
        // The connection and the cached holds are put back only after a commit. A write that
        // reports failure may still have reached the disk, so the holds are then read from the file
        // again.
        let mut open = match slot.take() {
            Some(open) => open,
            None => OpenStore {
                db: self.file.connect_to_write()?,
                holds: HashMap::new(),
            },
        };
        let db = (open.db).transaction_with_behavior(TransactionBehavior::Immediate)?;
        let kept = open.holds.remove(&agent.name);
        let mut holds = match kept.and_then(|holds| holds.moved_to(now)) {
            Some(holds) => holds,
            None => Holds::read(&db, agent, now)?,
        };
        let answer = work(&db, &mut holds)?;
        db.commit()?;
        (self.first_blocks.locked()).insert(agent.name.clone(), holds.block_before());
        open.holds.insert(agent.name.clone(), holds);
        *slot = Some(open);
        Ok(answer)
    }
}
