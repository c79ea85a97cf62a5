//! Counts of the gate's calls since the process started. No caller is recorded.

use std::collections::BTreeMap;
use std::sync::Mutex;

use chrono::{DateTime, Utc};

use super::caller::Transport;
use super::error::{ErrorKind, Result};
use crate::decision::gate::{IntentKind, Preflight, Verdict};
use crate::util::sync::Lock;

pub struct GateCounter(Mutex<GateCalls>);

#[derive(Clone, Default)]
pub struct GateCalls {
    pub since: DateTime<Utc>,
    pub first_at: Option<DateTime<Utc>>,
    pub last_at: Option<DateTime<Utc>>,
    pub by_verdict: BTreeMap<Verdict, u64>,
    pub by_kind: BTreeMap<IntentKind, u64>,
    pub by_transport: BTreeMap<&'static str, u64>,
    /// `None` counts those that were answered.
    pub by_refusal: BTreeMap<Option<ErrorKind>, u64>,
}

impl GateCounter {
    pub fn new() -> Self {
        Self(Mutex::new(GateCalls {
            since: Utc::now(),
            by_verdict: [Verdict::Pass, Verdict::Caution, Verdict::Block]
                .map(|verdict| (verdict, 0))
                .into(),
            by_kind: [(IntentKind::Payment, 0), (IntentKind::Transaction, 0)].into(),
            ..GateCalls::default()
        }))
    }

    pub fn count(&self, transport: Transport, outcome: &Result<Preflight>) {
        let (mut calls, now) = (self.0.locked(), Utc::now());
        calls.first_at.get_or_insert(now);
        calls.last_at = Some(now);
        *calls.by_transport.entry(transport.name()).or_default() += 1;
        let refusal = outcome.as_ref().err().map(|error| error.kind);
        *calls.by_refusal.entry(refusal).or_default() += 1;
        if let Ok(preflight) = outcome {
            *calls.by_verdict.entry(preflight.verdict).or_default() += 1;
            *calls.by_kind.entry(preflight.kind).or_default() += 1;
        }
    }

    pub fn read(&self) -> GateCalls {
        self.0.locked().clone()
    }
}
