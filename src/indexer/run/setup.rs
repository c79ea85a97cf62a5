//! What all parts of the indexer share, and none of them changes.

use std::sync::Arc;
use std::time::Duration;

use crate::chain::rpc::{Period, Rpc};
use crate::config::{self, Config, Scope};
use crate::db::Disk;
use crate::indexer::cost;
use crate::store::Index;

/// To make a monthly budget last, the poll interval is lengthened by this factor at most.
const MOST_POLL_STRETCH: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Go on until stopped.
    Follow,
    /// Read up to the head that was seen first, then end.
    CatchUp,
}

pub(super) struct Setup {
    pub settings: config::IndexerSettings,
    pub goal: Goal,
    pub rpc: Arc<Rpc>,
    pub index: Arc<Index>,
    pub disk: Disk,
}

impl Setup {
    pub fn new(config: &Config, goal: Goal, rpc: Arc<Rpc>, index: Arc<Index>) -> Self {
        let mut settings = config.indexer.clone();
        settings.poll.0 = affordable_poll(&rpc, settings.poll.0);
        Self {
            settings,
            goal,
            rpc,
            index,
            disk: Disk::of(config),
        }
    }

    pub fn poll(&self) -> Duration {
        self.settings.poll.0
    }

    pub fn follows(&self) -> bool {
        self.goal == Goal::Follow
    }

    pub fn reads_everything(&self) -> bool {
        self.settings.scope == Scope::All
    }
}

/// A longer poll than `poll`, if the head alone would use up every endpoint's monthly budget.
fn affordable_poll(rpc: &Rpc, poll: Duration) -> Duration {
    let allowances = rpc
        .endpoints()
        .map(|endpoint| endpoint.budget().allowance());
    let monthly = allowances.map(|a| a.limit(Period::Month).and(a.sustained_calls_a_day()));
    let Some(allowed) = monthly.sum::<Option<u64>>() else {
        return poll;
    };
    if cost::head_calls_a_day(poll, cost::USUAL_WIDTH) <= allowed / 10 * 9 {
        return poll;
    }
    let longer = cost::poll_within(allowed, cost::USUAL_WIDTH);
    let longer = longer.filter(|longer| (poll..=poll * MOST_POLL_STRETCH).contains(longer));
    longer
        .inspect(|longer| tracing::info!("polling every {longer:?}, so that calls_per_month lasts"))
        .unwrap_or(poll)
}
