//! `parts.payers` and `parts.demand`: which live payTos the index can speak of, and what it says.

mod each;

use alloy::primitives::Address;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;

pub use self::each::PayToPart;
use super::endpoint::Rotation;
use crate::payers::demand::Demand;
use crate::payers::{Lane, Payers, Pins, Query, QueryError, Summary};
use crate::x402::network;
use crate::x402::offer::{Offer, PaymentOption, Settlement, Unseen};

const MAX_SUBJECTS: usize = 8;
const NO_INDEX: &str = "the index could not be opened";
const PREPAID: &str = "payments settle through a channel or an escrow, so USDC's transfers do not \
    show who paid; demand counts them from the contract's logs";

/// The two parts that come from the index. They end at the same block.
pub struct IndexParts {
    pub payers: PayersPart,
    pub demand: DemandPart,
    /// Empty unless those two are about several payTos.
    pub each: Vec<PayToPart>,
}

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
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum PayersOutcome {
    Summary(Box<Summary>),
    Missing(NoSummary),
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum DemandPart {
    Demand(Box<Demand>),
    Missing(NoSummary),
}

#[derive(Debug, Serialize, ToSchema)]
pub struct NoSummary {
    status: NoSummaryStatus,
    detail: String,
    chain: &'static str,
    #[schema(value_type = String)]
    asset: Address,
    #[schema(value_type = Vec<String>)]
    pay_to: Vec<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum NoSummaryStatus {
    /// No live payTo takes Base USDC in a way that its logs show.
    NotApplicable,
    /// The index is empty, or gave no answer.
    Unread,
}

impl NoSummary {
    fn new(status: NoSummaryStatus, detail: impl Into<String>, pay_to: &[Address]) -> Self {
        Self {
            status,
            detail: detail.into(),
            chain: network::BASE,
            asset: crate::chain::BASE_USDC,
            pay_to: pay_to.to_vec(),
        }
    }

    /// Why the index gave nothing, if it was asked.
    pub fn unread(&self) -> Option<&str> {
        (self.status == NoSummaryStatus::Unread).then_some(&self.detail)
    }
}

/// The live payTos, sorted by what USDC's logs can show of them.
#[derive(Default)]
struct Subjects {
    /// The first of those whose payments demand counts.
    judged: Vec<Address>,
    /// How many more there are.
    left_out: usize,
    /// Of the judged, those whose payers USDC's own transfers show.
    summarised: Vec<Address>,
    /// Why entries are missing from the summary.
    not_measured: Vec<&'static str>,
}

impl Subjects {
    fn of(offer: &Offer, rotation: &Rotation) -> Self {
        let mut all = Self::default();
        for option in &offer.options {
            let found = subject(option, rotation);
            if let Ok(address) = found {
                push_new(&mut all.judged, address);
            }
            match found {
                Ok(_) if option.settlement != Settlement::Direct => {
                    push_new(&mut all.not_measured, PREPAID)
                }
                Ok(address) => push_new(&mut all.summarised, address),
                Err(reason) => push_new(&mut all.not_measured, reason),
            }
        }
        all.left_out = all.judged.len().saturating_sub(MAX_SUBJECTS);
        all.judged.truncate(MAX_SUBJECTS);
        all.summarised
            .retain(|address| all.judged.contains(address));
        all
    }
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

pub async fn read(
    index: Option<&Payers>,
    offer: &Offer,
    rotation: &Rotation,
    deadline: Instant,
) -> IndexParts {
    let Subjects {
        summarised,
        left_out,
        judged,
        not_measured,
    } = Subjects::of(offer, rotation);
    let not_applicable = |detail: &str| NoSummary::new(NoSummaryStatus::NotApplicable, detail, &[]);
    let summary = match (&offer.options[..], &summarised[..]) {
        ([], _) => Err(not_applicable("there are no terms, and so no payTo")),
        (_, []) => Err(not_applicable(&not_measured.join("; "))),
        _ => summarise(index, &summarised, deadline).await,
    };
    let demand = match &summary {
        Ok(summary) => judge_demand(index, &judged, Some(summary), deadline).await,
        Err(_) if summarised.is_empty() && !judged.is_empty() => {
            judge_demand(index, &judged, None, deadline).await
        }
        Err(none) => Err(NoSummary::new(none.status, &none.detail, &judged)),
    };
    let window = match (&summary, &demand) {
        (Ok(summary), _) => Some(&summary.window),
        (_, Ok(DemandPart::Demand(demand))) => Some(&demand.window),
        _ => None,
    };
    let each = match index.zip(window) {
        Some((index, window)) => each::read(index, window, &judged, &summarised, deadline).await,
        None => Vec::new(),
    };
    IndexParts {
        each,
        payers: PayersPart {
            outcome: summary.map_or_else(PayersOutcome::Missing, PayersOutcome::Summary),
            not_measured,
            unread_pay_tos: left_out,
        },
        demand: demand.unwrap_or_else(DemandPart::Missing),
    }
}

/// The address whose payers are this option's, or why there is none.
fn subject(option: &PaymentOption, rotation: &Rotation) -> Result<Address, &'static str> {
    let payee = option.indexed_payee().map_err(Unseen::explanation)?;
    match rotation.replaces(&option.entry) {
        true => Err("the payTo rotates with each request, so it has no history"),
        false => Ok(payee),
    }
}

async fn summarise(
    index: Option<&Payers>,
    subjects: &[Address],
    deadline: Instant,
) -> Result<Box<Summary>, NoSummary> {
    let index = index.ok_or_else(|| unread(NO_INDEX, subjects))?;
    let asking = index.summary(Query::about(subjects.iter().copied()), Lane::Checks);
    let answer = in_time(asking, subjects, deadline).await?;
    Ok(Box::new(answer.value.summary.clone()))
}

async fn judge_demand(
    index: Option<&Payers>,
    subjects: &[Address],
    summary: Option<&Summary>,
    deadline: Instant,
) -> Result<DemandPart, NoSummary> {
    let index = index.ok_or_else(|| unread(NO_INDEX, subjects))?;
    let query = Query {
        to_block: summary.map(|summary| summary.window.to_block),
        pins: Pins {
            is_stale: summary.is_some_and(|summary| summary.window.is_stale),
            ..Pins::default()
        },
        ..Query::about(subjects.iter().copied())
    };
    let answer = in_time(index.demand(query, Lane::Checks), subjects, deadline).await?;
    Ok(DemandPart::Demand(Box::new(answer.value.demand.clone())))
}

async fn in_time<T>(
    asking: impl Future<Output = Result<T, QueryError>>,
    subjects: &[Address],
    deadline: Instant,
) -> Result<T, NoSummary> {
    let cause = match timeout_at(deadline, asking).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(QueryError::NotReady(_))) => "the index is empty",
        Ok(Err(QueryError::Store(error))) => {
            tracing::error!(%error, "the index could not be read for a check");
            "the index could not be read"
        }
        Ok(Err(_)) | Err(_) => "the index gave no answer in time",
    };
    Err(unread(cause, subjects))
}

fn unread(cause: &str, subjects: &[Address]) -> NoSummary {
    NoSummary::new(NoSummaryStatus::Unread, cause, subjects)
}
