//! What the index says about a payment's payees and its payer.

use std::time::Duration;

use alloy::primitives::Address;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

use crate::payers::{DailySpend, QueryError, Signed};
use crate::sellers::{SellerVerdict, Sellers};

/// A buyer is waiting, and the gate's pinned block ages.
const INDEX_WAIT: Duration = Duration::from_secs(5);
pub const MOST_PAYEES: usize = 16;

/// What to look up.
pub struct Inquiry {
    /// Only the first [`MOST_PAYEES`] are looked up.
    pub payees: Vec<Address>,
    pub payer: Option<Address>,
    /// Set if the payer's spending is needed, with what it says it has signed.
    pub signed: Option<Signed>,
}

#[derive(Default)]
pub struct Evidence {
    pub payees: Vec<PayeeEvidence>,
    /// `None` if it was not needed, or there is no payer.
    pub spend: Option<Lookup<DailySpend>>,
}

pub struct PayeeEvidence {
    pub address: Address,
    pub seller: Lookup<SellerVerdict>,
    /// An address that the payer has paid and that this one imitates. `None` without a payer.
    pub imitated: Option<Lookup<Option<Address>>>,
}

pub type Lookup<T> = Result<T, NoAnswer>;

/// Why the index could not say.
#[derive(Clone, Debug)]
pub enum NoAnswer {
    /// It has not read enough, as the text explains.
    Unread(String),
    /// It is damaged, or could not be opened.
    Unusable,
    Late,
    /// It refused the query, because too many are running.
    Crowded(QueryError),
}

impl Evidence {
    /// `index` is `None` if it could not be opened.
    pub async fn gather(index: Option<&Sellers>, inquiry: &Inquiry) -> Self {
        let deadline = Instant::now() + INDEX_WAIT;
        let payees = &inquiry.payees[..inquiry.payees.len().min(MOST_PAYEES)];
        let sellers = payees
            .iter()
            .map(|&payee| look_up(index.map(|index| index.verdict(payee)), deadline));
        // One after another, since the first reads the payer's list of payees for the rest.
        let lookalikes = async {
            let mut found = Vec::new();
            for &payee in payees {
                let asking = |payer| index.map(|index| index.payers.paid_lookalike(payer, payee));
                found.push(match inquiry.payer {
                    Some(payer) => Some(look_up(asking(payer), deadline).await),
                    None => None,
                });
            }
            found
        };
        let spend = async {
            let (payer, signed) = inquiry.payer.zip(inquiry.signed)?;
            let asking = index.map(|index| index.payers.daily_spend(payer, signed));
            Some(look_up(asking, deadline).await)
        };
        let (sellers, lookalikes, spend) = tokio::join!(join_all(sellers), lookalikes, spend);
        let each = payees.iter().zip(sellers).zip(lookalikes);
        let payees = each.map(|((&address, seller), imitated)| PayeeEvidence {
            address,
            seller,
            imitated,
        });
        Self {
            payees: payees.collect(),
            spend,
        }
    }

    pub fn about(&self, payee: Option<Address>) -> Option<&PayeeEvidence> {
        let mut payees = self.payees.iter();
        payees.find(|evidence| Some(evidence.address) == payee)
    }

    /// The index's refusal of some query, if there was one.
    pub fn crowding(&self) -> Option<&QueryError> {
        let of_payees = self.payees.iter().flat_map(|payee| {
            let imitated = payee.imitated.iter().map(|found| found.as_ref().err());
            imitated.chain([payee.seller.as_ref().err()])
        });
        let of_spend = self.spend.iter().map(|spend| spend.as_ref().err());
        of_payees.chain(of_spend).find_map(|cause| match cause? {
            NoAnswer::Crowded(error) => Some(error),
            _ => None,
        })
    }
}

async fn look_up<T>(
    asking: Option<impl Future<Output = Result<T, QueryError>>>,
    deadline: Instant,
) -> Lookup<T> {
    let answer = timeout_at(deadline, asking.ok_or(NoAnswer::Unusable)?).await;
    answer.map_err(|_| NoAnswer::Late)?.map_err(NoAnswer::from)
}

impl From<QueryError> for NoAnswer {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Busy | QueryError::ShareUsed => Self::Crowded(error),
            QueryError::TooSlow => Self::Late,
            QueryError::Store(_) | QueryError::Crashed => {
                tracing::error!(%error, "the index could not be read for a payment");
                Self::Unusable
            }
            _ => Self::Unread(error.to_string()),
        }
    }
}
