//! Sales by buyer, by seller and by block, each counted once.

use std::collections::BTreeMap;

use alloy::primitives::B256;
use foldhash::HashSet;

use super::amendments::{self, Amendment, Among, Change};
use super::ledger::{self, Party};
use super::{Role, Sale, SaleTotals, SalesReader, Scheme, stage, steps};
use crate::chain::{BlockRange, RangeSet, Units};
use crate::store::blocks;
use crate::store::contracts::Contract;
use crate::store::flow_stream::Overlay;
use crate::store::marker::Marker;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Direction, Event, Kind, Result, Snapshot, StoreError, Totals};

/// One sale, or all the direct EIP-3009 sales with one peer.
enum Sales {
    One(Sale),
    Direct(AddressId, Totals),
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Totals,
    Each { refunds_to: u64 },
}

impl Snapshot<'_> {
    /// Of a transfer, or of a sale that has none.
    pub fn transaction_at(&self, position: Position) -> Result<B256> {
        match blocks::transaction_at(self.db, position)? {
            Some(tx) => Ok(tx),
            None => steps::transaction_at(self.db, position)?.ok_or(StoreError::Damaged),
        }
    }

    /// The stored blocks of `range` whose scheme logs have not been read yet.
    pub fn unread_schemes(&self, range: BlockRange) -> RangeSet {
        self.schemes_read().gaps_in(range).overlap(self.timed())
    }

    /// The markers of those blocks of `range` that were read only for some addresses.
    pub fn kept_markers(&self, range: BlockRange) -> Result<Vec<Marker>> {
        stage::kept_markers(self.db, range.into())
    }

    /// Whether some channel or escrowed payment was used in `range`, and opened before it.
    pub fn has_older_account(&self, range: BlockRange) -> Result<bool> {
        steps::has_older_account(self.db, range.into())
    }
}

impl SalesReader<'_, '_> {
    /// What `wallet` bought, if `way` is `Sent`, or else sold. Ascending by peer, then scheme.
    pub fn totals(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
    ) -> Result<Vec<SaleTotals>> {
        let mut rows = BTreeMap::<(AddressId, Scheme), (Totals, Units)>::new();
        self.sales_of(wallet, way, within, Detail::Totals, |sales| {
            let (key, totals, fee) = match sales {
                Sales::Direct(peer, totals) => ((peer, Scheme::Exact), totals, Units(0)),
                Sales::One(sale) => {
                    let peer = match way {
                        Direction::Sent => sale.seller,
                        Direction::Received => sale.buyer,
                    };
                    let event = Event {
                        position: sale.position,
                        units: sale.units,
                        backing_distance: 0,
                    };
                    ((peer, sale.scheme), event.into(), sale.fee)
                }
            };
            let row = rows.entry(key).or_default();
            row.0.add(totals);
            row.1 += fee;
        })?;
        let row = |((peer, scheme), (totals, fee))| SaleTotals {
            peer,
            scheme,
            totals,
            fee,
        };
        Ok(rows.into_iter().map(row).collect())
    }

    /// The same sales one by one, in no order, less their refunds up to block `refunds_to`.
    pub fn each_sale_of(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
        refunds_to: u64,
        mut visit: impl FnMut(Sale),
    ) -> Result<()> {
        self.sales_of(wallet, way, within, Detail::Each { refunds_to }, |sales| {
            if let Sales::One(sale) = sales {
                visit(sale);
            }
        })
    }

    fn sales_of(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
        detail: Detail,
        mut visit: impl FnMut(Sales),
    ) -> Result<()> {
        let (routed, passed_on) = match way {
            Direction::Sent => (self.routes_of(wallet, Party::Buyer, within)?, None),
            Direction::Received => (
                self.routes_of(wallet, Party::Seller, within)?,
                Some(self.routes_of(wallet, Party::Router, within)?),
            ),
        };
        // A routed sale stands in the place of the payment to its first router.
        let replaced = passed_on.as_ref().unwrap_or(&routed);
        let ends = replaced.iter().map(|sale| (sale.buyer, sale.router));
        let routed_pairs = HashSet::from_iter(ends);
        let replaced = HashSet::<Position>::from_iter(replaced.iter().map(|sale| sale.position));
        let mut amendments = self.amendments(Among::Party(wallet, way), within)?;
        if let Detail::Each { refunds_to } = detail {
            self.add_later_refunds(&mut amendments, within.end, refunds_to)?;
        }
        let overlay = Overlay::of(amendments, way, &[]);
        let (mut flows, mut peers) = (self.flows_under(overlay, &[wallet], way, within)?, 0);
        while let Some(flow) = flows.advance()? {
            if flow.kind != Kind::Authorized {
                continue;
            }
            peers += 1;
            self.index.permit_rows(peers)?;
            let ends = match way {
                Direction::Sent => (wallet, flow.peer),
                Direction::Received => (flow.peer, wallet),
            };
            let is_routed = routed_pairs.contains(&(ends.0, Some(ends.1)));
            if detail == Detail::Totals && !is_routed && flows.added().is_empty() {
                visit(Sales::Direct(flow.peer, flow.totals));
                continue;
            }
            flows.each_event_and_scheme(|event, scheme| {
                if !replaced.contains(&event.position) {
                    let sale = Sale::direct(event.position, ends, event.units, scheme);
                    visit(Sales::One(sale));
                }
            })?;
        }
        routed.into_iter().map(Sales::One).for_each(visit);
        Ok(())
    }

    fn add_later_refunds(
        &self,
        found: &mut Vec<Amendment>,
        start: Position,
        to: u64,
    ) -> Result<()> {
        let end = Position::new(
            to.min(self.index.schemes_read().newest().unwrap_or(0)) + 1,
            0,
        );
        let is_refundable = |found: &&Amendment| found.change == Change::Sale(Scheme::AuthCapture);
        let buyers = HashSet::from_iter(found.iter().filter(is_refundable).map(|sale| sale.from));
        for buyer in buyers.into_iter().filter(|_| start < end) {
            let among = Among::Party(buyer, Direction::Sent);
            let later = self.amendments(among, PositionRange { start, end })?;
            found.extend(
                later
                    .into_iter()
                    .filter(|a| matches!(a.change, Change::Refund(_))),
            );
        }
        Ok(())
    }

    fn routes_of(
        &self,
        wallet: AddressId,
        party: Party,
        within: PositionRange,
    ) -> Result<Vec<Sale>> {
        let read = self.index.schemes_read();
        let ends = read.oldest().zip(read.newest());
        let read = ends.and_then(|(from, to)| within.overlap(BlockRange { from, to }.into()));
        let Some(within) = read else {
            return Ok(Vec::new());
        };
        let routes = ledger::routes_of(self.index.db, wallet, party, within)?;
        self.index.permit_rows(routes.len())?;
        Ok(routes)
    }

    /// Every sale of `range` in chain order, with its transaction's hash, and less its refunds up to
    /// block `refunds_to`. It has none of the blocks in [`Snapshot::unread_schemes`].
    pub fn each_sale_in<E: From<StoreError>>(
        &self,
        range: BlockRange,
        refunds_to: u64,
        mut visit: impl FnMut(Sale, B256) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut prepaid = self
            .prepaid_sales(range.into(), refunds_to)?
            .into_iter()
            .peekable();
        let mut next = range.from;
        while next <= range.to {
            self.index.check_interrupt()?;
            let row = ledger::row_from(self.index.db, next)?;
            next = row.last().map_or(u64::MAX, |(s, _)| s.position.block() + 1);
            for (sale, tx) in row {
                while let Some((earlier, tx)) = prepaid.next_if(|(s, _)| s.position < sale.position)
                {
                    visit(earlier, tx)?;
                }
                if range.contains(sale.position.block()) {
                    visit(sale, tx)?;
                }
            }
        }
        prepaid.try_for_each(|(sale, tx)| visit(sale, tx))
    }

    fn prepaid_sales(&self, within: PositionRange, refunds_to: u64) -> Result<Vec<(Sale, B256)>> {
        let mut all = self.amendments(Among::Accounts, within)?;
        self.add_later_refunds(&mut all, within.end, refunds_to)?;
        amendments::net_of_refunds(&mut all);
        let mut sales = Vec::new();
        for found in all.into_iter().filter(|found| found.units.is_real()) {
            if let Change::Sale(scheme) = found.change {
                let sale =
                    Sale::direct(found.position, (found.from, found.to), found.units, scheme);
                let tx = steps::transaction_at(self.index.db, found.position)?;
                sales.push((sale, tx.ok_or(StoreError::Damaged)?));
            }
        }
        Ok(sales)
    }

    /// `None` for a wallet that got no payment, or in which most of their value was its own sales.
    pub fn role_of(&self, wallet: AddressId, within: PositionRange) -> Result<Option<Role>> {
        match self.index.contracts().at(self.index.address_of(wallet)?) {
            Some(Contract::Collector) => return Ok(Some(Role::Collector)),
            Some(Contract::ExactPermit2 | Contract::Upto) => return Ok(Some(Role::Router)),
            Some(_) => return Ok(Some(Role::Escrow)),
            None => {}
        }
        let is_payment = |kind| matches!(kind, Kind::Authorized | Kind::Forwarded { .. });
        let paid = self.joined_total(wallet, Direction::Received, within, is_payment)?;
        let sales = self.totals(wallet, Direction::Received, within)?;
        let sold: Units = sales.iter().map(|sales| sales.totals.units).sum();
        if sold + sold >= paid {
            return Ok(None);
        }
        let is_leg = |kind| matches!(kind, Kind::Forwarded { .. });
        let mut passed_on = self.joined_total(wallet, Direction::Sent, within, is_leg)?;
        for leg in self.relayed(wallet, within, &[])? {
            if leg.from == wallet {
                passed_on += leg.units;
            }
        }
        Ok(Some(match passed_on + passed_on + sold >= paid {
            true => Role::Router,
            false => Role::FeeWallet,
        }))
    }

    fn joined_total(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
        counts: fn(Kind) -> bool,
    ) -> Result<Units> {
        let (mut flows, mut total) = (self.flows(&[wallet], way, within, &[])?, Units(0));
        while let Some(flow) = flows.advance()? {
            if counts(flow.kind) {
                total += flow.totals.units;
            }
        }
        Ok(total)
    }
}
