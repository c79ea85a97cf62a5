//! Judges one payee after another, and adds each one's sales to the market's totals.

use alloy::primitives::Address;

use super::sales::PayeeSales;
use crate::payers::days::Days;
use crate::payers::demand::{self, Judgement, Pass, Period};
use crate::payers::{Context, Query, QueryError};
use crate::sellers::basis::Basis;
use crate::sellers::sample::Drawn;
use crate::sellers::table::{Seller, SellerRow};
use crate::sellers::totals::{DayTotals, Totals};
use crate::sellers::{Confirmation, Confirmations};
use crate::store::{AddressId, Direction, Role};

pub struct Judge<'a> {
    confirmations: &'a Confirmations,
    basis: Basis,
    days: &'a Days,
    drawn: Drawn,
    pass: &'a mut Pass,
    totals: Totals,
    shortfalls: Shortfalls,
}

/// How many sellers got no verdict, for each reason.
#[derive(Default)]
pub struct Shortfalls {
    pub awaiting_funding: u64,
    pub past_the_budget: u64,
}

impl<'a> Judge<'a> {
    pub fn new(
        confirmations: &'a Confirmations,
        basis: Basis,
        days: &'a Days,
        drawn: Drawn,
        pass: &'a mut Pass,
    ) -> Self {
        Self {
            confirmations,
            basis,
            days,
            drawn,
            pass,
            totals: Totals {
                days: days.sums(),
                ..Totals::default()
            },
            shortfalls: Shortfalls::default(),
        }
    }

    /// `None` if it sold nothing in the window.
    pub fn payee(
        &mut self,
        context: &Context,
        period: &Period,
        wallet: AddressId,
    ) -> Result<Option<SellerRow>, QueryError> {
        let (index, window) = (context.index, &period.window);
        let role = index.sales().role_of(wallet, window.positions())?;
        let is_intermediary = role.is_some_and(|role| role != Role::FeeWallet);
        if is_intermediary {
            let paid = demand::payments_to(index, wallet, window.positions(), self.basis.rules)?;
            self.totals.intermediaries += u64::from(paid.is_none_or(|(_, buyers)| buyers > 0));
            // A router may have a few sales of its own, and those count in the volume.
            let sold = (index.sales()).totals(wallet, Direction::Received, window.positions())?;
            if sold.is_empty() {
                return Ok(None);
            }
        }

        let address = index.address_of(wallet)?;
        let confirmation = (self.confirmations).of(index, (wallet, address), window.to_block)?;
        let (mut seller, mut judgement) = match confirmation {
            Confirmation::Other => (Seller::unjudged(address), Judgement::default()),
            _ => self.judge(context, period, address)?,
        };
        if seller.payments == Some(0) {
            return Ok(None);
        }
        let sales = PayeeSales::read(index, window, wallet, self.days, &judgement, &self.drawn)?;
        let mut payments_to_read = sales.payments_to_read();
        // A fee wallet has payments, but no sales.
        if payments_to_read.is_empty() {
            payments_to_read.extend(judgement.newest_payment);
        }
        match confirmation {
            Confirmation::Confirmed => payments_to_read.clear(),
            Confirmation::Other if payments_to_read.is_empty() => return Ok(None),
            Confirmation::Other => {
                self.totals.other_payees += 1;
                seller.units = Some(sales.units());
            }
            Confirmation::Unconfirmed => {}
        }
        sales.add_to(
            &mut self.totals.days,
            &mut self.drawn,
            confirmation,
            &mut judgement,
        );

        seller.confirmed = confirmation == Confirmation::Confirmed;
        seller.fee_wallet = role == Some(Role::FeeWallet);
        let is_ranked = !is_intermediary && confirmation != Confirmation::Other;
        if is_ranked {
            *self.totals.verdicts.entry(seller.verdict).or_default() += 1;
        }
        Ok(Some(SellerRow {
            wallet,
            seller,
            is_ranked,
            payments_to_read,
        }))
    }

    fn judge(
        &mut self,
        context: &Context,
        period: &Period,
        address: Address,
    ) -> Result<(Seller, Judgement), QueryError> {
        let query = Query {
            subjects: vec![address],
            ..self.basis.query()
        };
        let (demand, judgement) = self.pass.judge(context, &query, period)?;
        self.shortfalls.awaiting_funding += u64::from(demand.awaits_funding());
        self.shortfalls.past_the_budget += u64::from(judgement.is_none());
        Ok((Seller::of(address, &demand), judgement.unwrap_or_default()))
    }

    pub fn finish(mut self) -> (Totals, Shortfalls) {
        let all = self.totals.days.iter().map(DayTotals::sum).sum();
        self.totals.sample = self.drawn.into_sample(all);
        (self.totals, self.shortfalls)
    }
}
