//! Ranks the addresses that got payments, from a scan that is run on request and kept for a while.

mod scan;

use std::cmp::Reverse;

use alloy::primitives::Address;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::demand::{Rules, Verdict};
use super::{Completeness, Figure, Query, Window};
use crate::chain::Units;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SellerOrder {
    /// Whole dollars of backing, then seen customers, then all customers.
    #[default]
    Backing,
    Customers,
    ReturningCustomers,
    Payments,
    Value,
    /// The value of own money.
    Own,
}

impl SellerOrder {
    /// Older rules give no backing, so that order becomes the one by customers.
    fn under(self, rules: Rules) -> Self {
        match self == Self::Backing && rules != Rules::V3 {
            true => Self::Customers,
            false => self,
        }
    }

    /// The figures that decide a seller's place, the weightiest first.
    fn figures(self, seller: &Seller) -> [Option<u128>; 3] {
        let customers = seller.customers.map(u128::from);
        let only = |figure| [figure, None, None];
        match self {
            Self::Backing => [
                seller.backing_units.map(Units::whole_usdc),
                seller.seen_customers.map(u128::from),
                customers,
            ],
            Self::Customers => only(customers),
            Self::ReturningCustomers => only(seller.returning_customers.map(u128::from)),
            Self::Payments => only(seller.payments.map(u128::from)),
            Self::Value => only(seller.units.map(|units| units.0)),
            Self::Own => only(seller.own_units.map(|units| units.0)),
        }
    }
}

pub struct SellersQuery {
    pub page: Query,
    pub sort: SellerOrder,
    /// List only the sellers with this verdict.
    pub verdict: Option<Verdict>,
}

/// A figure is `null` if it rests on something that was not read.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Seller {
    #[schema(value_type = String)]
    pub address: Address,
    /// Most of what it got was the fee on sales to others.
    pub fee_wallet: bool,
    pub verdict: Verdict,
    /// `null` before `demand/3`, as is `seen_customers`.
    pub backing_units: Option<Units>,
    pub seen_customers: Option<u64>,
    pub customers: Option<u64>,
    /// Also `null` in a window of a day or less, which can show none.
    pub returning_customers: Option<u64>,
    pub buyers: Option<u64>,
    pub payments: Option<u64>,
    pub units: Option<Units>,
    /// The part of `units` that was its own money. `null` under `demand/1`.
    pub own_units: Option<Units>,
    #[serde(skip)]
    is_funding_unread: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SellersAnswer {
    pub computed_at: String,
    pub as_of_block: u64,
    pub rules: Rules,
    pub status: Completeness,
    /// Why it is `partial`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub window: Window,
    pub sort: SellerOrder,
    pub sellers: Vec<Seller>,
    /// How many rows come after those shown.
    pub sellers_truncated: u64,
    /// Addresses that got payments, but lead by no measure and so were left out.
    pub unranked: u64,
    /// Routers, collectors and escrows that got payments. They are no sellers, and are left out.
    pub intermediaries: u64,
}

impl SellersAnswer {
    /// A count of a seller's customers. With blocks or funding unread, buyers that it funded would
    /// pass for customers.
    pub fn customers(&self, seller: &Seller, number: Option<u64>) -> Figure<u64> {
        self.window
            .figure(number.filter(|_| self.is_settled(seller)))
    }

    fn is_settled(&self, seller: &Seller) -> bool {
        self.window.is_whole() && !seller.is_funding_unread
    }

    /// While transfers or funding are unread, more of a seller's money may turn out to be its own.
    pub fn own_money(&self, seller: &Seller) -> Figure<Units> {
        Figure::of_units(seller.own_units, self.is_settled(seller))
    }
}

pub struct Table {
    computed_at: String,
    window: Window,
    sellers: Vec<Seller>,
    unranked: u64,
    intermediaries: u64,
    /// Set if some sellers' customers are not counted, since their funding is unread.
    unread_funding: Option<String>,
}

impl Table {
    /// `window` is the table's own, with its lag as it is now.
    pub fn page(&self, query: &SellersQuery, window: Window) -> SellersAnswer {
        let is_wanted = |seller: &&Seller| query.verdict.is_none_or(|only| only == seller.verdict);
        let mut ranked: Vec<&Seller> = self.sellers.iter().filter(is_wanted).collect();
        let sort = query.sort.under(query.page.rules);
        ranked.sort_unstable_by_key(|seller| {
            (
                Reverse((
                    sort.figures(seller),
                    !seller.fee_wallet,
                    seller.customers,
                    seller.payments,
                    seller.units,
                )),
                seller.address,
            )
        });
        let Query { offset, limit, .. } = query.page;
        let reason = window.shortfall().or(self.unread_funding.clone());
        SellersAnswer {
            computed_at: self.computed_at.clone(),
            as_of_block: self.window.to_block,
            rules: query.page.rules,
            status: Completeness::unless(&reason),
            reason,
            window,
            sort,
            sellers_truncated: ranked.len().saturating_sub(offset + limit) as u64,
            sellers: ranked
                .into_iter()
                .skip(offset)
                .take(limit)
                .cloned()
                .collect(),
            unranked: self.unranked,
            intermediaries: self.intermediaries,
        }
    }
}
