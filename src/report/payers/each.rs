//! The parts that judge one payTo alone, since a seller can list anybody's beside its own.

use alloy::primitives::Address;
use serde::Serialize;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::{DemandPart, NoSummary, NoSummaryStatus, PayersOutcome, judge_demand, summarise};
use crate::payers::demand::Verdict;
use crate::payers::{Payers, Query};

/// Rows are few, because a report may have many such parts.
const ROWS: usize = 3;

#[derive(Debug, Serialize, ToSchema)]
pub struct PayToPart {
    #[schema(value_type = String)]
    pub address: Address,
    pub payers: PayersOutcome,
    pub demand: DemandPart,
}

impl PayToPart {
    /// `query` is about `address`. With `why_no_summary`, only the demand is read.
    pub(super) async fn read(
        index: Option<&Payers>,
        address: Address,
        query: Query,
        why_no_summary: Option<&str>,
        deadline: Instant,
    ) -> Self {
        let query = Query {
            limit: ROWS,
            ..query
        };
        let summary = match why_no_summary {
            Some(why) => Err(NoSummary::new(NoSummaryStatus::NotApplicable, why, &[])),
            None => summarise(index, query.clone(), deadline).await,
        };
        Self {
            address,
            payers: summary.map_or_else(PayersOutcome::Missing, PayersOutcome::Summary),
            demand: judge_demand(index, query, deadline).await,
        }
    }

    pub fn is_self_dealt(&self) -> bool {
        matches!(&self.demand, DemandPart::Demand(demand) if demand.verdict == Verdict::SelfDealt)
    }

    /// Why the index cannot yet rule out a ring, if it cannot.
    pub fn unread(&self) -> Option<&str> {
        match &self.demand {
            DemandPart::Demand(demand) => demand.unread(),
            DemandPart::Missing(none) => none.unread(),
        }
    }
}
