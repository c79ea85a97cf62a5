//! The ranking of sellers: its orders, and one page of it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::lookup::Opened;
use super::table::Seller;
use crate::chain::Units;
use crate::payers::demand::{Rules, Verdict};
use crate::payers::{Completeness, Figure, Query, QueryError, Window};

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
    /// Rules before `demand/3` compute no backing, so they sort by customers instead.
    fn under(self, rules: Rules) -> Self {
        match self == Self::Backing && rules != Rules::V3 {
            true => Self::Customers,
            false => self,
        }
    }

    /// The `ORDER BY` columns for this order. Unknown (`NULL`) figures sort last.
    fn columns(self) -> &'static str {
        macro_rules! then_the_rest {
            ($first:literal) => {
                concat!(
                    $first,
                    ", is_fee_wallet, customers DESC, payments DESC, units DESC, address"
                )
            };
        }
        match self {
            // The index `sellers_by_backing` has this order.
            Self::Backing => {
                "backing_usdc DESC, seen_customers DESC, customers DESC, is_fee_wallet, \
                 payments DESC, units DESC, address"
            }
            Self::Customers => then_the_rest!("customers DESC"),
            Self::ReturningCustomers => then_the_rest!("returning_customers DESC"),
            Self::Payments => then_the_rest!("payments DESC"),
            Self::Value => then_the_rest!("units DESC"),
            Self::Own => then_the_rest!("own_units DESC"),
        }
    }
}

pub struct SellersQuery {
    pub page: Query,
    pub sort: SellerOrder,
    /// List only the sellers with this verdict.
    pub verdict: Option<Verdict>,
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
    /// Payees that are left out because their authorized transfers are not x402 payments.
    pub unranked: u64,
    /// Routers, collectors and escrows that got payments. They are no sellers, and are left out.
    pub intermediaries: u64,
    /// Whether it comes from a stored table, which a newer one replaces within minutes.
    #[serde(skip)]
    pub is_stored: bool,
}

impl SellersAnswer {
    /// A customer count, or unknown while blocks or funding are unread: buyers that the seller
    /// funded could then be mistaken for customers.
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

    /// Whether the figure that the rows are sorted by is known for any of them.
    pub fn has_its_order(&self) -> bool {
        self.sellers.iter().any(|seller| match self.sort {
            SellerOrder::Backing => seller.backing_units.is_some(),
            SellerOrder::Customers => self.customers(seller, seller.customers) != Figure::Unknown,
            SellerOrder::ReturningCustomers => {
                self.customers(seller, seller.returning_customers) != Figure::Unknown
            }
            SellerOrder::Payments | SellerOrder::Value => seller.payments.is_some(),
            SellerOrder::Own => self.own_money(seller) != Figure::Unknown,
        })
    }
}

pub fn page(opened: &Opened, query: &SellersQuery) -> Result<SellersAnswer, QueryError> {
    let Opened { table, totals, .. } = opened;
    let Query { offset, limit, .. } = query.page;
    let sort = query.sort.under(query.page.rules);
    let ranked = match query.verdict {
        None => totals.verdicts.values().sum(),
        Some(verdict) => totals.verdicts.get(&verdict).copied().unwrap_or(0),
    };
    let reason = opened.window.shortfall().or(totals.unread_funding.clone());
    Ok(SellersAnswer {
        computed_at: table.header.computed_at.clone(),
        as_of_block: table.header.to_block,
        rules: query.page.rules,
        status: Completeness::unless(&reason),
        reason,
        window: opened.window.clone(),
        sort,
        sellers: table.ranked(opened.db, sort.columns(), query.verdict, (offset, limit))?,
        sellers_truncated: ranked.saturating_sub((offset + limit) as u64),
        unranked: totals.other_payees,
        intermediaries: totals.intermediaries,
        is_stored: opened.is_stored,
    })
}
