//! What a segment holds about one wallet: a flow for each peer and kind of transfer.

use super::AddressId;
use crate::chain::Units;
use crate::store::transfer::{Position, Transfer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Sent,
    Received,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Sent, Self::Received];
}

/// A transfer's classification. It depends only on its own transaction, never on the query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Too small to say anything about its sender, authorized or not.
    Dust,
    Plain,
    Authorized,
    /// Passes on a payment: not authorized, but earlier in the transaction its sender got an
    /// authorized transfer from `origin`, at least as large and not yet forwarded to this
    /// recipient.
    Forwarded {
        origin: AddressId,
    },
}

impl Kind {
    pub fn is_real(self) -> bool {
        self != Self::Dust
    }
}

/// One transfer of a flow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub position: Position,
    pub units: Units,
    /// If forwarded, how many logs earlier the authorized transfer lies. Else zero.
    pub backing_distance: u32,
}

impl Event {
    /// The authorized transfer that a forwarded one passes on.
    pub fn backing(&self) -> Position {
        let log_index = self.position.log_index();
        let earlier = log_index.saturating_sub(self.backing_distance.into());
        Position::new(self.position.block(), earlier)
    }
}

/// `first` and `last` mean nothing while `count` is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub count: u64,
    pub units: Units,
    pub first: Position,
    pub last: Position,
}

impl Totals {
    #[inline]
    pub fn add(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
        } else if other.count > 0 {
            self.count += other.count;
            self.units += other.units;
            self.first = self.first.min(other.first);
            self.last = self.last.max(other.last);
        }
    }
}

impl From<Event> for Totals {
    fn from(event: Event) -> Self {
        Self {
            count: 1,
            units: event.units,
            first: event.position,
            last: event.position,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    pub peer: AddressId,
    pub kind: Kind,
    pub totals: Totals,
}

/// The kind and event of each transfer, in the same order.
pub fn classify(transfers: &[Transfer<AddressId>]) -> Vec<(Kind, Event)> {
    let mut classified = Vec::with_capacity(transfers.len());
    // The latest authorized transfer to each wallet. Dust is skipped, so it cannot hide one.
    let mut nearest = foldhash::HashMap::<AddressId, &Transfer<AddressId>>::default();
    let mut passed_on = foldhash::HashSet::<(Position, AddressId)>::default();
    for transaction in transfers.chunk_by(Transfer::is_with) {
        nearest.clear();
        passed_on.clear();
        for transfer in transaction {
            let backing = nearest.get(&transfer.from).copied();
            let (kind, distance) = match backing {
                _ if !transfer.units.is_real() => (Kind::Dust, 0),
                _ if transfer.authorized => {
                    nearest.insert(transfer.to, transfer);
                    (Kind::Authorized, 0)
                }
                Some(backing)
                    if backing.units >= transfer.units
                        && passed_on.insert((backing.position, transfer.to)) =>
                {
                    let distance = transfer.position.log_index() - backing.position.log_index();
                    let origin = backing.from;
                    (Kind::Forwarded { origin }, distance)
                }
                _ => (Kind::Plain, 0),
            };
            let event = Event {
                position: transfer.position,
                units: transfer.units,
                backing_distance: distance as u32,
            };
            classified.push((kind, event));
        }
    }
    classified
}
