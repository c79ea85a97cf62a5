//! `parts.payers`: which live payTos have payers that the index can show, and their summary.

use alloy::primitives::Address;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;

use super::endpoint::Rotation;
use crate::payers::summary::Label;
use crate::payers::{Lane, Payers, Query, QueryError, Summary};
use crate::x402::{Entry, network};

const MAX_SUBJECTS: usize = 8;
const COUNTED_ROWS: usize = 1000;

#[derive(Debug, Serialize, ToSchema)]
pub struct PayersPart {
    #[serde(flatten)]
    pub outcome: PayersOutcome,
    /// Why some or all of the entries are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub not_measured: Vec<&'static str>,
    /// Base payTos past the most that one summary takes.
    #[serde(skip)]
    pub unread_pay_tos: usize,
    #[serde(skip)]
    pub real_transfers: u64,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum PayersOutcome {
    Summary(Box<Summary>),
    Missing(NoSummary),
}

#[derive(Debug, Serialize, ToSchema)]
pub struct NoSummary {
    pub status: NoSummaryStatus,
    pub detail: String,
    chain: &'static str,
    #[schema(value_type = String)]
    asset: Address,
    #[schema(value_type = Vec<String>)]
    pay_to: Vec<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoSummaryStatus {
    /// No live payTo takes Base USDC in a way that its logs show.
    NotApplicable,
    /// The index is empty, or gave no answer.
    Unread,
}

pub async fn read(
    index: Option<&Payers>,
    entries: &[Entry],
    rotation: &Rotation,
    deadline: Instant,
) -> PayersPart {
    let mut subjects = Vec::new();
    let mut not_measured = Vec::new();
    for entry in entries {
        match subject(entry, rotation) {
            Ok(address) if !subjects.contains(&address) => subjects.push(address),
            Err(reason) if !not_measured.contains(&reason) => not_measured.push(reason),
            _ => {}
        }
    }
    let unread_pay_tos = subjects.len().saturating_sub(MAX_SUBJECTS);
    subjects.truncate(MAX_SUBJECTS);

    let missing = |status, detail| {
        PayersOutcome::Missing(NoSummary {
            status,
            detail,
            chain: network::BASE,
            asset: crate::chain::BASE_USDC,
            pay_to: subjects.clone(),
        })
    };
    let mut real_transfers = 0;
    let outcome = if entries.is_empty() {
        missing(
            NoSummaryStatus::NotApplicable,
            "there are no terms, and so no payTo".into(),
        )
    } else if subjects.is_empty() {
        missing(NoSummaryStatus::NotApplicable, not_measured.join("; "))
    } else {
        match summarise(index, &subjects, deadline).await {
            Ok((summary, real)) => {
                real_transfers = real;
                PayersOutcome::Summary(Box::new(summary))
            }
            Err(cause) => missing(NoSummaryStatus::Unread, cause),
        }
    };
    PayersPart {
        outcome,
        not_measured,
        unread_pay_tos,
        real_transfers,
    }
}

/// The address whose payers are this entry's, or why there is none.
fn subject(entry: &Entry, rotation: &Rotation) -> Result<Address, &'static str> {
    if entry.network() != network::BASE || entry.usdc().is_none() {
        Err("only USDC on Base is indexed")
    } else if entry.settles_indirectly() {
        Err(
            "payments settle through a gateway, a batch or an escrow, so USDC's logs do not show who paid",
        )
    } else if rotation.replaces(entry) {
        Err("the payTo rotates with each request, so it has no history")
    } else if entry.usdc_price().is_some_and(|price| !price.is_real()) {
        Err("the price is under 100 units, so payments look like dust")
    } else {
        entry.evm_pay_to().ok_or("the payTo is not an address")
    }
}

/// The default summary, and how many real transfers it covers.
async fn summarise(
    index: Option<&Payers>,
    subjects: &[Address],
    deadline: Instant,
) -> Result<(Summary, u64), String> {
    let index = index.ok_or("the index could not be opened")?;
    let default = Query::about(subjects.iter().copied());
    let shown = default.limit;
    let asking = index.summary(
        Query {
            limit: COUNTED_ROWS,
            ..default
        },
        Lane::Checks,
    );
    let mut summary = match timeout_at(deadline, asking).await {
        Ok(Ok(answer)) => answer.value.summary.clone(),
        Ok(Err(QueryError::NotReady(_))) => return Err("the index is empty".into()),
        Ok(Err(QueryError::Store(error))) => {
            tracing::error!(%error, "the index could not be read for a check");
            return Err("the index could not be read".into());
        }
        Ok(Err(_)) | Err(_) => return Err("the index gave no answer in time".into()),
    };
    let real_transfers = real_transfers(&summary);
    summary.payers_truncated += summary.payers.len().saturating_sub(shown) as u64;
    summary.payers.truncate(shown);
    Ok((summary, real_transfers))
}

/// Exact for the rows listed. Each further payer that is not dust counts once.
fn real_transfers(summary: &Summary) -> u64 {
    let outside = summary
        .payers
        .iter()
        .filter(|row| !matches!(row.label, Label::Subject | Label::Dust));
    let beyond_the_first: u64 = outside
        .map(|row| row.real_transfers.saturating_sub(1))
        .sum();
    summary.self_payments.transfers + summary.repeats.payers + beyond_the_first
}
