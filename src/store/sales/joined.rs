//! Transfers with their amendments applied: each sale appears as coming from its buyer, and
//! transfers into or out of a holding contract are removed.

use std::ops::ControlFlow;

use super::amendments::{Amendment, Among, Change};
use super::{SalesReader, Scheme};
use crate::chain::{BlockRange, Units};
use crate::store::overlay::Overlay;
use crate::store::segment::Group;
use crate::store::snapshot::Shelf;
use crate::store::transfer::{Position, PositionRange, Side};
use crate::store::{AddressId, Direction, Event, Flow, FlowStream, Kind, Result, StoreError};

/// A leg that passes on `origin`'s payment, and that the flows of its sender show as its own.
#[derive(Clone, Copy)]
pub struct Relayed {
    pub position: Position,
    pub origin: AddressId,
    pub from: AddressId,
    pub to: AddressId,
    pub units: Units,
}

fn apply(overlay: &mut Overlay, amendment: &Amendment, way: Direction, subjects: &[AddressId]) {
    let mut event = Event {
        position: amendment.position,
        units: amendment.units,
        backing_distance: 0,
    };
    let (replaces, added) = match &amendment.change {
        Change::Dropped | Change::PaidOut => (true, None),
        Change::Plain => (true, Some((Kind::Plain, Scheme::Exact))),
        Change::Signed(scheme) => (true, Some((Kind::Authorized, *scheme))),
        // A fully refunded sale does not count.
        Change::Sale(scheme) if event.units > Units(0) => {
            (false, Some((Kind::Authorized, *scheme)))
        }
        Change::Moved(scheme) => (false, Some((Kind::Plain, *scheme))),
        Change::Forwarded(route)
            if way == Direction::Received && avoids(&route.routers, subjects) =>
        {
            event.backing_distance = route.distance;
            let origin = route.origin;
            (true, Some((Kind::Forwarded { origin }, route.scheme)))
        }
        _ => return,
    };
    let peer = match way {
        Direction::Sent => amendment.to,
        Direction::Received => amendment.from,
    };
    if replaces {
        overlay.remove(peer, event.position);
    }
    if let Some((kind, scheme)) = added {
        let kind = if event.units.is_real() {
            kind
        } else {
            Kind::Dust
        };
        overlay.add(peer, kind.into(), event, scheme);
    }
}

fn avoids(routers: &[AddressId], subjects: &[AddressId]) -> bool {
    !routers.iter().any(|router| subjects.contains(router))
}

impl<'a> SalesReader<'_, 'a> {
    /// What `wallets` together sent to, or got from, each peer. A sale is `Authorized` and comes
    /// from its buyer. Its recipient sees a routed leg as `Forwarded`. Deposits, payouts and
    /// returns are omitted.
    pub fn flows(
        &self,
        wallets: &[AddressId],
        way: Direction,
        within: PositionRange,
        subjects: &[AddressId],
    ) -> Result<FlowStream<'a>> {
        let overlay = self.overlay(wallets, way, within, subjects)?;
        let flows = self
            .index
            .groups(Shelf::Transfers, wallets, Side::with_sales(way), within)?;
        Ok(match overlay {
            None => flows,
            Some(overlay) => flows.with(overlay),
        })
    }

    /// Visits a wallet's flows in no order, and perhaps in pieces, until `visit` breaks.
    #[inline]
    pub fn each_flow(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
        subjects: &[AddressId],
        mut visit: impl FnMut(Flow) -> ControlFlow<()>,
    ) -> Result<()> {
        // Recipients show in a wallet's own transfers. Tracing what it received needs whole blocks.
        let side = match way {
            Direction::Sent => Side::Sent,
            Direction::Received => Side::Paid,
        };
        let Some(overlay) = self.overlay(&[wallet], way, within, subjects)? else {
            let visit = |group: Group| visit(group.into());
            return self
                .index
                .each_group(Shelf::Transfers, wallet, side, within, visit);
        };
        let mut flows = self
            .index
            .groups(Shelf::Transfers, &[wallet], side, within)?
            .with(overlay);
        while flows.advance()?.map(&mut visit) == Some(ControlFlow::Continue(())) {}
        Ok(())
    }

    /// A route is not followed past a subject, since all that a subject sends is its own.
    fn overlay(
        &self,
        wallets: &[AddressId],
        way: Direction,
        within: PositionRange,
        subjects: &[AddressId],
    ) -> Result<Option<Overlay>> {
        let (mut overlay, mut rows) = (Overlay::default(), 0);
        for &wallet in wallets {
            // Delay each `Plain` amendment, since an account's `Dropped` may follow and override
            // it.
            let mut plain = None::<Amendment>;
            self.each_amendment(Among::Party(wallet, way), within, |mut amendment| {
                rows += 1;
                self.index.permit_rows(rows)?;
                if let Some(earlier) = plain.take_if(|plain| plain.position < amendment.position) {
                    apply(&mut overlay, &earlier, way, subjects);
                }
                match amendment.change {
                    Change::Plain => {
                        plain = Some(amendment);
                        return Ok(());
                    }
                    Change::Dropped => plain = None,
                    Change::Sale(_) => {
                        amendment.units = self.less_refunds(&amendment, within.end)?
                    }
                    _ => {}
                }
                apply(&mut overlay, &amendment, way, subjects);
                Ok(())
            })?;
            if let Some(last) = plain {
                apply(&mut overlay, &last, way, subjects);
            }
        }
        Ok(overlay.finish())
    }

    /// The legs that others passed on for `wallet`, and then those that it did; each ascending.
    pub fn relayed(
        &self,
        wallet: AddressId,
        within: PositionRange,
        subjects: &[AddressId],
    ) -> Result<Vec<Relayed>> {
        let mut legs = Vec::new();
        for among in [Among::Origin(wallet), Among::Party(wallet, Direction::Sent)] {
            self.each_amendment(among, within, |leg| {
                if let Change::Forwarded(route) = &leg.change
                    && avoids(&route.routers, subjects)
                {
                    legs.push(Relayed {
                        position: leg.position,
                        origin: route.origin,
                        from: leg.from,
                        to: leg.to,
                        units: leg.units,
                    });
                }
                self.index.permit_rows(legs.len())
            })?;
        }
        Ok(legs)
    }

    /// Whether `wallet` sent a leg of any route.
    pub fn passes_on(&self, wallet: AddressId, within: PositionRange) -> Result<bool> {
        let mut found = false;
        self.each_amendment(Among::Party(wallet, Direction::Sent), within, |sent| {
            found |= matches!(sent.change, Change::Forwarded(_));
            Ok(())
        })?;
        self.index.each_raw_recipient(wallet, within, |_, kind| {
            found |= matches!(kind, Kind::Forwarded { .. });
            match found {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        Ok(found)
    }

    /// The legs of `block` in which `router` passed on a payment straight from `payer`.
    pub fn first_legs_in(
        &self,
        block: u64,
        payer: AddressId,
        router: AddressId,
    ) -> Result<Vec<Relayed>> {
        let mut legs = Vec::new();
        let blocks = BlockRange::single(block);
        self.index.each_transfer(blocks, None, |leg, kind| {
            if kind == (Kind::Forwarded { origin: payer })
                && leg.from == router
                && leg.to != router
                && self.amendments_at(leg.position)?.is_empty()
            {
                legs.push(Relayed {
                    position: leg.position,
                    origin: payer,
                    from: router,
                    to: leg.to,
                    units: leg.units,
                });
            }
            Ok::<_, StoreError>(())
        })?;
        Ok(legs)
    }

    /// The amount of the transfer at `position`, or of the claim or capture there before refunds.
    pub fn amount_at(&self, position: Position) -> Result<Units> {
        let mut here = self.amendments_at(position)?.into_iter();
        let sale = here.find(|amendment| matches!(amendment.change, Change::Sale(_)));
        let mut units = sale.map_or(Units(0), |sale| sale.units);
        let block = BlockRange::single(position.block());
        self.index.each_transfer(block, None, |transfer, _| {
            if transfer.position == position {
                units = transfer.units;
            }
            Ok::<_, StoreError>(())
        })?;
        Ok(units)
    }

    fn amendments_at(&self, position: Position) -> Result<Vec<Amendment>> {
        let mut found = Vec::new();
        self.each_amendment(Among::All, position.into(), |amendment| {
            found.push(amendment);
            Ok(())
        })?;
        Ok(found)
    }
}
