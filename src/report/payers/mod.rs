//! `parts.payers` and `parts.demand`: which live payTos the index can speak of, and what it says.

mod each;

use alloy::primitives::Address;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;

pub use self::each::PayToPart;
use super::endpoint::Rotation;
use crate::payers::demand::Demand;
use crate::payers::{Lane, Payers, Pins, Query, QueryError, Summary, Window};
use crate::x402::network;
use crate::x402::offer::{Offer, PaymentOption, Settlement, Unseen};

pub const MAX_SUBJECTS: usize = 8;
/// How many further EVM payTos are looked up for a warning.
pub const MOST_OTHER_PAY_TOS: usize = 16;
const OTHER_PAY_TO: &str = "this address is judged by its sales in USDC on Base, since an EVM \
    address is the same party however it is paid";
const NO_INDEX: &str = "the index could not be opened";
const PREPAID: &str = "payments settle through a channel or an escrow, so USDC's transfers do not \
    show who paid; demand counts them from the contract's logs";

/// The two parts that come from the index. They end at the same block.
pub struct IndexParts {
    pub payers: PayersPart,
    pub demand: DemandPart,
    /// Empty unless those two are about several payTos.
    pub each: Vec<PayToPart>,
    pub others: Vec<PayToPart>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PayersPart {
    #[serde(flatten)]
    pub outcome: PayersOutcome,
    /// Why some or all of the entries are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub not_measured: Vec<&'static str>,
    /// How many payTos are past the limits of one report.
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
struct PayToGroups {
    /// The first of those whose payments demand counts.
    judged: Vec<Address>,
    /// The offer's other EVM addresses: on another chain, say, or paid through Circle Gateway.
    others: Vec<Address>,
    /// How many payTos are past the limit of either list.
    left_out: usize,
    /// Of the judged, those whose payers USDC's own transfers show.
    summarised: Vec<Address>,
    /// Why entries are missing from the summary.
    not_measured: Vec<&'static str>,
}

impl PayToGroups {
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
        all.others = offer.evm_payees();
        all.others.retain(|address| !all.judged.contains(address));
        all.left_out += all.others.len().saturating_sub(MOST_OTHER_PAY_TOS);
        all.others.truncate(MOST_OTHER_PAY_TOS);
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
    let PayToGroups {
        summarised,
        left_out,
        judged,
        others,
        not_measured,
    } = PayToGroups::of(offer, rotation);
    let not_applicable = |detail: &str| NoSummary::new(NoSummaryStatus::NotApplicable, detail, &[]);
    let summary = match (&offer.options[..], &summarised[..]) {
        ([], _) => Err(not_applicable("there are no terms, and so no payTo")),
        (_, []) => Err(not_applicable(&not_measured.join("; "))),
        _ => summarise(index, query_for(&summarised, None), deadline).await,
    };
    let demand = match &summary {
        Ok(summary) => {
            judge_demand(index, query_for(&judged, Some(&summary.window)), deadline).await
        }
        Err(_) if summarised.is_empty() && !judged.is_empty() => {
            judge_demand(index, query_for(&judged, None), deadline).await
        }
        Err(none) => DemandPart::Missing(NoSummary::new(none.status, &none.detail, &judged)),
    };
    let window = match (&summary, &demand) {
        (Ok(summary), _) => Some(&summary.window),
        (_, DemandPart::Demand(demand)) => Some(&demand.window),
        _ => None,
    };
    let alone = |address, why_no_summary| {
        let query = query_for(&[address], window);
        PayToPart::read(index, address, query, why_no_summary, deadline)
    };
    let mut each = Vec::new();
    if window.is_some() && judged.len() > 1 {
        for &address in &judged {
            each.push(alone(address, (!summarised.contains(&address)).then_some(PREPAID)).await);
        }
    }
    // Customers on Base say nothing of sales elsewhere, so only a doubt about these is reported.
    let mut in_doubt = Vec::new();
    for address in others {
        let part = alone(address, Some(OTHER_PAY_TO)).await;
        // An address that is new for each request has no history left to read.
        let is_unread = part.unread().is_some() && !rotation.has_replaced(&format!("{address:#x}"));
        if is_unread || part.is_self_dealt() {
            in_doubt.push(part);
        }
    }
    IndexParts {
        each,
        others: in_doubt,
        payers: PayersPart {
            outcome: summary.map_or_else(PayersOutcome::Missing, PayersOutcome::Summary),
            not_measured,
            unread_pay_tos: left_out,
        },
        demand,
    }
}

/// It ends at the same block as the window of an `earlier` answer.
fn query_for(subjects: &[Address], earlier: Option<&Window>) -> Query {
    Query {
        to_block: earlier.map(|window| window.to_block),
        pins: Pins {
            is_stale: earlier.is_some_and(|window| window.is_stale),
            ..Pins::default()
        },
        ..Query::about(subjects.iter().copied())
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
    query: Query,
    deadline: Instant,
) -> Result<Box<Summary>, NoSummary> {
    let asking = index.map(|index| index.summary(query.clone(), Lane::Checks));
    let answer = in_time(asking, &query, deadline).await?;
    Ok(Box::new(answer.value.summary.clone()))
}

async fn judge_demand(index: Option<&Payers>, query: Query, deadline: Instant) -> DemandPart {
    let asking = index.map(|index| index.demand(query.clone(), Lane::Checks));
    match in_time(asking, &query, deadline).await {
        Ok(answer) => DemandPart::Demand(Box::new(answer.value.demand.clone())),
        Err(none) => DemandPart::Missing(none),
    }
}

/// `asking` is `None` if the index could not be opened.
async fn in_time<T>(
    asking: Option<impl Future<Output = Result<T, QueryError>>>,
    query: &Query,
    deadline: Instant,
) -> Result<T, NoSummary> {
    let unread = |cause| NoSummary::new(NoSummaryStatus::Unread, cause, &query.subjects);
    let cause = match timeout_at(deadline, asking.ok_or_else(|| unread(NO_INDEX))?).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(QueryError::NotReady(_))) => "the index is empty",
        Ok(Err(QueryError::Store(error))) => {
            tracing::error!(%error, "the index could not be read for a check");
            "the index could not be read"
        }
        Ok(Err(_)) | Err(_) => "the index gave no answer in time",
    };
    Err(unread(cause))
}
