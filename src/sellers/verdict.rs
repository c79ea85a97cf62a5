//! A seller's demand in one row, as a decision and `/v1/verdicts` use it.

use std::sync::Arc;

use alloy::primitives::Address;
use serde::Serialize;
use utoipa::ToSchema;

use super::table::{Header, Seller};
use crate::chain::Units;
use crate::payers::demand::{Demand, Verdict};
use crate::payers::{Completeness, Figure};

/// A figure is `null` if it rests on something that was not read.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SellerVerdict {
    #[schema(value_type = String)]
    pub address: Address,
    pub status: Completeness,
    pub verdict: Verdict,
    pub backing_units: Option<Units>,
    pub seen_customers: Option<u64>,
    pub customers: Option<u64>,
    pub returning_customers: Option<u64>,
    pub payments: Option<u64>,
    pub units: Option<Units>,
    /// Where its window ends. `null` if it was not judged in time.
    pub block: Option<u64>,
    #[serde(skip)]
    pub window_seconds: Option<u64>,
    /// The verdict on the payments that were read and are visible.
    #[serde(skip)]
    pub verdict_so_far: Verdict,
    /// What has yet to be read before the verdict can be trusted, and when it will be there.
    #[serde(skip)]
    pub unread: Option<Arc<str>>,
    /// The blocks of gaps that were too small to withhold the verdict for.
    #[serde(skip)]
    pub overlooked_blocks: u64,
    #[serde(skip)]
    pub awaits_funding: bool,
}

impl SellerVerdict {
    pub fn of(address: Address, demand: &Demand) -> Self {
        let (figures, is_ok) = (&demand.figures, demand.status == Completeness::Ok);
        let is_read = demand.window.shortfall().is_none();
        let paid = figures.payments;
        let paid = paid.filter(|paid| Figure::new(Some(paid.count), is_read) != Figure::Unknown);
        Self {
            address,
            status: demand.status,
            verdict: demand.verdict,
            backing_units: demand.backing().filter(|_| is_read),
            seen_customers: demand.seen_customers().filter(|_| is_ok),
            customers: figures.customers.filter(|_| is_ok),
            returning_customers: demand.returning_customers().filter(|_| is_ok),
            payments: paid.map(|paid| paid.count),
            units: paid.map(|paid| paid.units),
            block: Some(demand.window.to_block),
            window_seconds: Some(demand.window.seconds),
            verdict_so_far: demand.verdict_so_far,
            unread: demand.unread().map(Arc::from),
            overlooked_blocks: 0,
            awaits_funding: demand.awaits_funding(),
        }
    }

    /// `seller` must be a row with `is_whole` set, from the table that has this header.
    pub(super) fn of_stored(seller: &Seller, header: &Header) -> Self {
        Self {
            status: Completeness::Ok,
            verdict: seller.verdict,
            backing_units: seller.backing_units,
            seen_customers: seller.seen_customers,
            customers: seller.customers,
            returning_customers: seller.returning_customers,
            payments: seller.payments,
            units: seller.units,
            block: Some(header.to_block),
            window_seconds: Some(header.seconds),
            verdict_so_far: seller.verdict,
            ..Self::unread(seller.address)
        }
    }

    /// Whether the verdict was computed from complete data.
    pub fn is_whole(&self) -> bool {
        self.verdict != Verdict::Incomplete && self.unread.is_none() && self.overlooked_blocks == 0
    }

    pub fn unread(address: Address) -> Self {
        Self {
            address,
            status: Completeness::Partial,
            verdict: Verdict::Incomplete,
            backing_units: None,
            seen_customers: None,
            customers: None,
            returning_customers: None,
            payments: None,
            units: None,
            block: None,
            window_seconds: None,
            verdict_so_far: Verdict::Incomplete,
            unread: None,
            overlooked_blocks: 0,
            awaits_funding: false,
        }
    }
}
