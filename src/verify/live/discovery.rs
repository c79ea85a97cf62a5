//! Compares the discovery file that a report recorded with the current one. It does no I/O.

use serde::Serialize;

use super::{LiveEndpoint, LiveState, recorded_set};
use crate::report::DiscoveryStatus;
use crate::report::stored::Freshness;
use crate::x402::Entry;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum DiscoveryNow {
    Unknown {
        comparable: bool,
        unknown: bool,
        stale: bool,
        why: &'static str,
    },
    Absent {
        comparable: bool,
        note: &'static str,
    },
    Read {
        comparable: bool,
        report_discovery_pay_tos: Option<Vec<String>>,
        live_discovery_pay_tos: Vec<String>,
        conflict: bool,
        changed: Option<bool>,
        stale: bool,
        why: &'static str,
    },
}

impl DiscoveryNow {
    pub fn of(freshness: &Freshness, now: &LiveEndpoint) -> Self {
        let recorded = recorded_set(freshness.discovery_pay_tos.as_deref());
        let unknown = |why| Self::Unknown {
            comparable: false,
            unknown: true,
            stale: false,
            why,
        };
        match now.discovery.status {
            DiscoveryStatus::Read => Self::compare(recorded, now),
            DiscoveryStatus::Absent if recorded.is_none_or(|addresses| addresses.is_empty()) => {
                Self::Absent {
                    comparable: false,
                    note: "the host has no discovery file",
                }
            }
            DiscoveryStatus::Absent => unknown("the discovery file listed addresses, and is gone"),
            _ => unknown("the discovery file could not be read"),
        }
    }

    fn compare(recorded: Option<Vec<String>>, now: &LiveEndpoint) -> Self {
        let entries = now.answer.entries();
        let listed = now.discovery.pay_tos(entries);
        let paid: Vec<_> = entries.iter().filter_map(Entry::evm_pay_to).collect();
        let conflict = !listed.is_empty()
            && !paid.is_empty()
            && !paid.iter().any(|address| listed.contains(address));
        let mut shown = now.discovery.shown_pay_tos(entries);
        shown.sort();
        Self::Read {
            comparable: true,
            changed: recorded.as_ref().map(|recorded| *recorded != shown),
            report_discovery_pay_tos: recorded,
            live_discovery_pay_tos: shown,
            conflict,
            stale: conflict,
            why: match conflict {
                true => "the discovery file lists addresses, and none is a live payTo",
                false => "the discovery file does not contradict the live terms",
            },
        }
    }

    pub fn state(&self) -> LiveState {
        match self {
            Self::Unknown { .. } => LiveState::Unknown,
            Self::Read { stale: true, .. } => LiveState::Stale,
            _ => LiveState::Fresh,
        }
    }
}
