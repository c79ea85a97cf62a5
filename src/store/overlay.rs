//! Corrections to some wallets' stored flows: the transfers that scheme logs remove or add.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::packing::{Pack, Unpack};
use super::segment::Label;
use super::transfer::Position;
use super::{AddressId, Event, Result, Scheme, Totals};

/// A busy seller has millions of corrections, so each takes under 20 bytes.
#[derive(Default)]
pub struct Overlay {
    /// Ascending, once [`Self::finish`] has been called.
    removed: Vec<Position>,
    /// The peers of the transfers that are removed.
    touched: HashSet<AddressId>,
    pub(super) added: BTreeMap<(AddressId, Label), Added>,
}

/// The transfers that are added to one flow.
#[derive(Default)]
pub struct Added {
    pub totals: Totals,
    packed: Vec<u8>,
}

impl Overlay {
    pub fn remove(&mut self, peer: AddressId, position: Position) {
        self.removed.push(position);
        self.touched.insert(peer);
    }

    pub fn add(&mut self, peer: AddressId, label: Label, event: Event, scheme: Scheme) {
        let added = self.added.entry((peer, label)).or_default();
        added.totals.add(event.into());
        added.packed.put(event.position.block());
        added.packed.put(event.position.log_index());
        added.packed.put_units(event.units);
        added
            .packed
            .put(u64::from(event.backing_distance) << 3 | scheme as u64);
    }

    /// `None` if it changes nothing.
    pub fn finish(mut self) -> Option<Self> {
        self.removed.sort_unstable();
        (!self.removed.is_empty() || !self.added.is_empty()).then_some(self)
    }

    pub fn touches(&self, peer: AddressId) -> bool {
        self.touched.contains(&peer)
    }

    pub fn removes(&self, position: Position) -> bool {
        self.removed.binary_search(&position).is_ok()
    }
}

impl Added {
    pub fn events(&self) -> impl Iterator<Item = (Event, Scheme)> {
        let mut bytes = Unpack(&self.packed);
        std::iter::from_fn(move || unpack(&mut bytes).ok())
    }
}

/// Fails only at the end of the bytes.
fn unpack(bytes: &mut Unpack) -> Result<(Event, Scheme)> {
    let position = Position::new(bytes.number()?, bytes.number()?);
    let (units, rest) = (bytes.units()?, bytes.number()?);
    let event = Event {
        position,
        units,
        backing_distance: (rest >> 3) as u32,
    };
    Ok((event, Scheme::stored_as(rest & 7)?))
}
