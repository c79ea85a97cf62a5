//! Gathers what the box knows about a request's payees, payer and URLs.

use chrono::Utc;

use super::question::{DecideError, PayQuestion};
use crate::db;
use crate::decision::budget::Spending;
use crate::decision::evidence::{Evidence, PayeeEvidence};
use crate::payers::DailySpend;
use crate::report::{PayToHistory, ReportStore, SeenAtUrl};
use crate::sellers::Sellers;
use crate::x402::offer::PaymentOption;

/// Everything that a decision rests on, besides the request.
pub struct Facts {
    pub(super) index: Evidence,
    /// What this box itself saw at each URL of the request.
    pub(super) seen: Vec<SeenAtUrl>,
    pub spending: Spending,
    pub now: i64,
}

impl Facts {
    /// `payers` is `None` if the index could not be opened.
    pub async fn gather(
        question: &PayQuestion,
        payers: Option<&Sellers>,
        reports: &ReportStore,
    ) -> Result<Self, DecideError> {
        let index = Evidence::gather(payers, &question.inquiry()).await;
        if let Some(error) = index.crowding() {
            return Err(DecideError::Crowded(error.clone()));
        }
        let mut seen = Vec::new();
        for link in question.urls() {
            match reports.terms_seen_at(link.url(), question.operation_at(link)) {
                Ok(terms) => seen.push(terms),
                Err(error) => match db::damage_in(&error) {
                    Some(damage) => return Err(DecideError::Damaged(damage)),
                    None => tracing::error!("earlier terms could not be read: {error:#}"),
                },
            }
        }
        Ok(Self {
            seen,
            spending: Spending::from_index(index.spend.as_ref(), question.signed.units),
            index,
            now: Utc::now().timestamp(),
        })
    }

    /// The payer's last day in the index, if that was asked for and could be read.
    pub fn wallet_spend(&self) -> Option<&DailySpend> {
        self.index.spend.as_ref()?.as_ref().ok()
    }

    pub fn shows_a_ring(&self) -> bool {
        let mut payees = self.index.payees.iter();
        payees.any(PayeeEvidence::is_self_dealt_so_far)
    }

    /// How an entry's payTo compares with what was seen at each of the request's URLs.
    pub(super) fn pay_to_history(&self, option: &PaymentOption) -> Vec<PayToHistory> {
        let compare = |seen: &SeenAtUrl| seen.pay_to_history(option, self.now);
        self.seen.iter().map(compare).collect()
    }

    pub fn has_rotating_payee(&self, option: &PaymentOption) -> bool {
        self.pay_to_history(option).contains(&PayToHistory::Rotates)
    }

    /// `None` for a payTo that is made for one request, since its history says nothing of the seller.
    pub(super) fn payee_of(&self, option: &PaymentOption) -> Option<&PayeeEvidence> {
        let payee = self.index.about(option.evm_payee());
        payee.filter(|_| !self.has_rotating_payee(option))
    }

    #[cfg(any(test, feature = "fuzz"))]
    pub fn none() -> Self {
        Self {
            index: Evidence::default(),
            seen: Vec::new(),
            spending: Spending::from_index(None, Default::default()),
            now: 0,
        }
    }
}
