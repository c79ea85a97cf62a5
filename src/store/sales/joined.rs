//! The transfers with their amendments: each sale from its buyer, and no leg that only carries money.

use std::ops::ControlFlow;

use foldhash::HashSet;

use super::amendments::{self, Amendment, Among, Change};
use super::{SalesReader, Scheme};
use crate::chain::{BlockRange, Units};
use crate::store::flow_stream::Overlay;
use crate::store::transfer::{Position, PositionRange};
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

/// Takings whose buyers the index cannot show.
#[derive(Clone, Copy, Default)]
pub struct NotVisible {
    /// Withdrawn from Circle Gateway.
    pub gateway: Units,
    /// Paid out of channels and escrows that were funded before the index starts.
    pub older_deposits: Units,
}

impl Overlay {
    /// A route is not followed past a subject, since all that a subject sends is its own.
    pub(super) fn of(
        mut amendments: Vec<Amendment>,
        way: Direction,
        subjects: &[AddressId],
    ) -> Self {
        amendments::net_of_refunds(&mut amendments);
        let dropped = amendments.iter().filter(|a| a.change == Change::Dropped);
        let dropped = HashSet::from_iter(dropped.map(|amendment| amendment.position));
        let mut overlay = Self::default();
        for amendment in amendments {
            let mut event = Event {
                position: amendment.position,
                units: amendment.units,
                backing_distance: 0,
            };
            let (replaces, added) = match amendment.change {
                Change::Dropped | Change::PaidOut => (true, None),
                Change::Plain if dropped.contains(&event.position) => continue,
                Change::Plain => (true, Some((Kind::Plain, Scheme::Exact))),
                Change::Signed(scheme) => (true, Some((Kind::Authorized, scheme))),
                Change::Sale(scheme) => (false, Some((Kind::Authorized, scheme))),
                Change::Moved(scheme) => (false, Some((Kind::Plain, scheme))),
                Change::Forwarded(route)
                    if way == Direction::Received && avoids(&route.routers, subjects) =>
                {
                    event.backing_distance = route.distance;
                    let origin = route.origin;
                    (true, Some((Kind::Forwarded { origin }, route.scheme)))
                }
                _ => continue,
            };
            let peer = match way {
                Direction::Sent => amendment.to,
                Direction::Received => amendment.from,
            };
            if replaces {
                overlay.removed.insert(event.position);
                overlay.touched.insert(peer);
            }
            if let Some((kind, scheme)) = added {
                let kind = if event.units.is_real() {
                    kind
                } else {
                    Kind::Dust
                };
                let events = overlay.added.entry((peer, kind)).or_default();
                events.push((event, scheme));
            }
        }
        overlay
    }

    fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }
}

fn avoids(routers: &[AddressId], subjects: &[AddressId]) -> bool {
    !routers.iter().any(|router| subjects.contains(router))
}

impl<'a> SalesReader<'_, 'a> {
    /// What `wallets` together sent to, or got from, each peer. A sale is `Authorized` and comes from its buyer; a
    /// leg of any route is `Forwarded` to its recipient; deposits, payouts and returns are gone.
    pub fn flows(
        &self,
        wallets: &[AddressId],
        way: Direction,
        within: PositionRange,
        subjects: &[AddressId],
    ) -> Result<FlowStream<'a>> {
        let overlay = self.overlay(wallets, way, within, subjects)?;
        self.flows_under(overlay, wallets, way, within)
    }

    pub(super) fn flows_under(
        &self,
        overlay: Overlay,
        wallets: &[AddressId],
        way: Direction,
        within: PositionRange,
    ) -> Result<FlowStream<'a>> {
        let flows = self.index.raw_flows(wallets, way, within)?;
        Ok(match overlay.is_empty() {
            true => flows,
            false => flows.with(overlay),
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
        let overlay = self.overlay(&[wallet], way, within, subjects)?;
        if overlay.is_empty() {
            return self.index.each_raw_flow(wallet, way, within, visit);
        }
        let mut flows = self.index.raw_flows(&[wallet], way, within)?.with(overlay);
        while flows.advance()?.map(&mut visit) == Some(ControlFlow::Continue(())) {}
        Ok(())
    }

    fn overlay(
        &self,
        wallets: &[AddressId],
        way: Direction,
        within: PositionRange,
        subjects: &[AddressId],
    ) -> Result<Overlay> {
        let mut all = Vec::new();
        for &wallet in wallets {
            all.append(&mut self.amendments(Among::Party(wallet, way), within)?);
        }
        Ok(Overlay::of(all, way, subjects))
    }

    pub(super) fn amendments(&self, among: Among, within: PositionRange) -> Result<Vec<Amendment>> {
        let amendments = amendments::read(self.index.db, among, within)?;
        self.index.permit_rows(amendments.len())?;
        Ok(amendments)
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
            for leg in self.amendments(among, within)? {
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
            }
        }
        Ok(legs)
    }

    /// Whether `wallet` sent a leg of any route.
    pub fn passes_on(&self, wallet: AddressId, within: PositionRange) -> Result<bool> {
        let sent = self.amendments(Among::Party(wallet, Direction::Sent), within)?;
        let is_leg = |sent: &Amendment| matches!(sent.change, Change::Forwarded(_));
        let mut found = sent.iter().any(is_leg);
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
                && self.amendments(Among::All, leg.position.into())?.is_empty()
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
        let mut here = self.amendments(Among::All, position.into())?.into_iter();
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

    /// For the end of `history` from `since` on. A payout is held against the claims before it.
    pub fn not_visible(
        &self,
        sellers: &[AddressId],
        history: PositionRange,
        since: Position,
    ) -> Result<NotVisible> {
        const BATCH: Scheme = Scheme::BatchSettlement;
        let mut found = NotVisible::default();
        for &seller in sellers {
            let mut claimed = Units(0);
            for amendment in self.amendments(Among::Party(seller, Direction::Received), history)? {
                let (sum, units) = match amendment.change {
                    Change::Sale(BATCH) | Change::Moved(BATCH) => {
                        claimed += amendment.units;
                        continue;
                    }
                    Change::PaidOut => {
                        let known = std::mem::take(&mut claimed);
                        let rest = Units(amendment.units.0.saturating_sub(known.0));
                        (&mut found.older_deposits, rest)
                    }
                    Change::UnknownPayer => (&mut found.older_deposits, amendment.units),
                    Change::Gateway => (&mut found.gateway, amendment.units),
                    _ => continue,
                };
                if amendment.position >= since && units.is_real() {
                    *sum += units;
                }
            }
        }
        Ok(found)
    }
}
