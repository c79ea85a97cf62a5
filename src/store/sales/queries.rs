//! Sales by buyer, by seller and by block, each counted once.
//!
//! Most are final when their block is written. Two kinds depend on later blocks and have rows of
//! their own: prepaid sales, which may be refunded, and those whose fee wallet is in doubt.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use alloy::primitives::B256;

use super::amendments::{Among, Change};
use super::by_wallet::Heading;
use super::shares::Share;
use super::{Role, Sale, SaleTotals, SalesReader, Scheme, ambiguous, by_block, steps};
use crate::chain::{BlockRange, Units};
use crate::store::contracts::Contract;
use crate::store::snapshot::Shelf;
use crate::store::transfer::{Position, PositionRange, Side};
use crate::store::{AddressId, Direction, Event, Result, StoreError, Totals};

impl SalesReader<'_, '_> {
    /// What `wallet` bought, if `way` is `Sent`, or else sold. Ascending by peer, then scheme.
    pub fn totals(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
    ) -> Result<Vec<SaleTotals>> {
        Ok(self.first_totals(wallet, way, within, usize::MAX)?.0)
    }

    /// As [`Self::totals`], but it stops at the first new peer once it has `enough` rows. Also says
    /// whether it read them all.
    pub fn first_totals(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
        enough: usize,
    ) -> Result<(Vec<SaleTotals>, bool)> {
        let mut first_unread_peer = None;
        let mut rows = BTreeMap::<(AddressId, Scheme), (Totals, Units)>::new();
        let mut groups =
            self.index
                .groups(Shelf::Sales, &[wallet], Side::with_sales(way), within)?;
        while let Some(group) = groups.next_group()? {
            let is_new = |((last, _), _): (&(AddressId, _), _)| *last < group.peer;
            if rows.len() >= enough && rows.last_key_value().is_some_and(is_new) {
                first_unread_peer = Some(group.peer);
                break;
            }
            self.index.permit_rows(rows.len())?;
            let key = |scheme| (group.peer, scheme);
            match Heading::of(group.label)? {
                Heading::Sales(how) => rows.entry(key(how.scheme)).or_default().0.add(group.totals),
                Heading::Fees(how) => {
                    rows.entry(key(how.scheme)).or_default().1 += group.totals.units
                }
                Heading::Handled(_) => {}
            }
        }
        self.each_revisable_share(Some((wallet, way)), within, within.end, |share, _| {
            let Share::Sold(sale) = share else { return };
            let peer = match way {
                Direction::Sent => sale.seller,
                Direction::Received => sale.buyer,
            };
            if first_unread_peer.is_some_and(|unread| peer >= unread) {
                return;
            }
            let event = Event {
                position: sale.position,
                units: sale.units,
                backing_distance: 0,
            };
            let (totals, fees) = rows.entry((peer, sale.scheme)).or_default();
            totals.add(event.into());
            *fees += sale.fee;
        })?;
        let row = |((peer, scheme), (totals, fee))| SaleTotals {
            peer,
            scheme,
            totals,
            fee,
        };
        Ok((
            rows.into_iter().map(row).collect(),
            first_unread_peer.is_none(),
        ))
    }

    /// The same sales one by one, in no order, as they stood at block `as_of`.
    pub fn each_sale_of(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
        as_of: u64,
        mut visit: impl FnMut(Sale),
    ) -> Result<()> {
        let mut groups =
            self.index
                .groups(Shelf::Sales, &[wallet], Side::with_sales(way), within)?;
        let mut fees = Vec::<(Position, Units)>::new();
        while let Some(group) = groups.next_group()? {
            let (buyer, seller) = match way {
                Direction::Sent => (wallet, group.peer),
                Direction::Received => (group.peer, wallet),
            };
            match Heading::of(group.label)? {
                Heading::Fees(_) => {
                    self.index.permit_rows(group.totals.count as usize)?;
                    groups.each_event(|fee| fees.push((fee.position, fee.units)))?;
                }
                Heading::Sales(how) => {
                    let mut fees = fees.drain(..).peekable();
                    groups.each_event(
                        |Event {
                             position, units, ..
                         }| {
                            let fee = fees.next_if(|(at, _)| *at == position);
                            visit(Sale {
                                position,
                                buyer,
                                seller,
                                units,
                                fee: fee.map_or(Units(0), |(_, fee)| fee),
                                scheme: how.scheme,
                                router: how.router,
                            });
                        },
                    )?;
                }
                Heading::Handled(_) => {}
            }
        }
        self.each_revisable_share(Some((wallet, way)), within, end_of(as_of), |share, _| {
            share.sale().into_iter().for_each(&mut visit);
        })
    }

    /// Every sale of a short `range` in chain order, with its transaction's hash, as it stood at
    /// block `as_of`. Blocks whose scheme logs are unread have none.
    pub fn each_sale_in<E: From<StoreError>>(
        &self,
        range: BlockRange,
        as_of: u64,
        mut visit: impl FnMut(Sale, B256) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (db, mut revisable) = (self.index.db, Vec::new());
        self.each_revisable_share(None, range.into(), end_of(as_of), |share, tx| {
            revisable.extend(share.sale().map(|sale| (sale, tx)));
        })?;
        revisable.sort_by_key(|(sale, _)| sale.position);
        let with_tx = |(sale, tx): (Sale, Option<B256>)| match tx {
            Some(tx) => Ok((sale, tx)),
            None => Ok((
                sale,
                steps::transaction_at(db, sale.position)?.ok_or(StoreError::Damaged)?,
            )),
        };
        let revisable = revisable.into_iter().map(with_tx);
        let mut revisable = revisable
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .peekable();
        let mut next = range.from;
        while next <= range.to {
            self.index.check_interrupt()?;
            let row = by_block::row_from(db, next)?;
            next = row.last().map_or(u64::MAX, |(s, _)| s.position.block() + 1);
            for (sale, tx) in row {
                while let Some((earlier, tx)) =
                    revisable.next_if(|(s, _)| s.position < sale.position)
                {
                    visit(earlier, tx)?;
                }
                if range.contains(sale.position.block()) {
                    visit(sale, tx)?;
                }
            }
        }
        revisable.try_for_each(|(sale, tx)| visit(sale, tx))
    }

    /// `None` for a wallet that got no payment, or in which most of their value was its own sales.
    pub fn role_of(&self, wallet: AddressId, within: PositionRange) -> Result<Option<Role>> {
        match self.contract_at(wallet)? {
            Some(Contract::Collector | Contract::AllowanceCollector) => {
                return Ok(Some(Role::Collector));
            }
            Some(Contract::ExactPermit2 | Contract::Upto) => return Ok(Some(Role::Router)),
            Some(_) => return Ok(Some(Role::Escrow)),
            None => {}
        }
        let (mut sold, mut routed, mut taken) = (Units(0), Units(0), Units(0));
        let mut add = |role, units| match role {
            None => sold += units,
            Some(Role::Router) => routed += units,
            Some(_) => taken += units,
        };
        let way = Direction::Received;
        self.index.each_group(
            Shelf::Sales,
            wallet,
            Side::with_sales(way),
            within,
            |group| {
                match Heading::of(group.label) {
                    Ok(Heading::Sales(_)) => add(None, group.totals.units),
                    Ok(Heading::Handled(role)) => add(Some(role), group.totals.units),
                    _ => {}
                }
                ControlFlow::Continue(())
            },
        )?;
        self.each_revisable_share(
            Some((wallet, way)),
            within,
            within.end,
            |share, _| match share {
                Share::Sold(sale) => add(None, sale.units),
                Share::Handled { role, units, .. } => add(Some(role), units),
            },
        )?;
        Ok(match (sold >= routed + taken, routed >= taken) {
            (true, _) => None,
            (false, true) => Some(Role::Router),
            (false, false) => Some(Role::FeeWallet),
        })
    }

    /// Visits the shares that later blocks can change (ambiguous and prepaid ones), as known before
    /// `known_to`. A prepaid sale comes without its transaction's hash.
    fn each_revisable_share(
        &self,
        party: Option<(AddressId, Direction)>,
        within: PositionRange,
        known_to: Position,
        mut visit: impl FnMut(Share, Option<B256>),
    ) -> Result<()> {
        let known_to = known_to.max(within.end);
        ambiguous::each_share(self.index, party, within, known_to, |share, tx| {
            visit(share, Some(tx));
        })?;
        let among = party.map_or(Among::Accounts, |(wallet, way)| {
            Among::AccountsOf(wallet, way)
        });
        self.each_amendment(among, within, |found| {
            if let Change::Sale(scheme) = found.change {
                let units = self.less_refunds(&found, known_to)?;
                if units.is_real() {
                    let sale = Sale::direct(found.position, (found.from, found.to), units, scheme);
                    visit(Share::Sold(sale), None);
                }
            }
            Ok(())
        })
    }
}

fn end_of(block: u64) -> Position {
    Position::new(block + 1, 0)
}
