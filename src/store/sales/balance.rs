//! What an account holds after one of its steps. It is stored with the step, so that the next one
//! costs the same however many came before.

use alloy::primitives::Address;

use super::{Edition, Scheme};
use crate::chain::Units;
use crate::store::Result;
use crate::store::marker::Terms;
use crate::store::packing::{Pack, Unpack};
use crate::store::transfer::Position;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Balance {
    /// `None` while its parties are unknown.
    pub open: Option<Open>,
    pub is_in_other_token: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Open {
    pub terms: Terms,
    pub scheme: Scheme,
    /// `None` if it was opened before the index starts, and so may hold deposits that were not
    /// read.
    pub opened_at: Option<Position>,
    /// Where the deposits went.
    pub holder: Address,
    /// What is left of the payer's own deposits, and of the others.
    pub own: Units,
    pub foreign: Units,
    pub hides_deposit: bool,
    /// An escrow's newest sale that can still be refunded, and what is left of it. The balance
    /// from before that sale names the one before it.
    pub refundable: Option<(Position, Units)>,
}

/// One for each of [`Edition::ALL`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Balances(pub [Balance; 2]);

impl Balances {
    pub fn of(&self, edition: Edition) -> Balance {
        self.0[edition as usize]
    }

    /// The two editions' balances are nearly always equal, and are then stored once.
    pub fn pack(&self) -> Vec<u8> {
        let (mut packed, [first, second]) = (Vec::new(), &self.0);
        first.pack(&mut packed);
        if second != first {
            second.pack(&mut packed);
        }
        packed
    }

    pub fn unpack(packed: &[u8]) -> Result<Self> {
        let mut bytes = Unpack(packed);
        let first = Balance::unpack(&mut bytes)?;
        Ok(Self(match bytes.is_empty() {
            true => [first; 2],
            false => [first, Balance::unpack(&mut bytes)?],
        }))
    }
}

impl Balance {
    fn pack(&self, packed: &mut Vec<u8>) {
        packed.put(self.is_in_other_token.into());
        packed.put(self.open.is_some().into());
        let Some(open) = &self.open else { return };
        for address in [open.terms.payer, open.terms.receiver, open.holder] {
            packed.extend_from_slice(address.as_slice());
        }
        packed.put(open.scheme as u64);
        pack_position(packed, open.opened_at);
        packed.put_units(open.own);
        packed.put_units(open.foreign);
        packed.put(open.hides_deposit.into());
        pack_position(packed, open.refundable.map(|(sale, _)| sale));
        packed.put_units(open.refundable.map_or(Units(0), |(_, left)| left));
    }

    fn unpack(bytes: &mut Unpack) -> Result<Self> {
        let is_in_other_token = bytes.number()? > 0;
        let is_open = bytes.number()? > 0;
        Ok(Self {
            open: is_open.then(|| Open::unpack(bytes)).transpose()?,
            is_in_other_token,
        })
    }
}

impl Open {
    fn unpack(bytes: &mut Unpack) -> Result<Self> {
        let mut address = || bytes.bytes(Address::len_bytes()).map(Address::from_slice);
        let (payer, receiver, holder) = (address()?, address()?, address()?);
        Ok(Self {
            terms: Terms { payer, receiver },
            holder,
            scheme: Scheme::stored_as(bytes.number()?)?,
            opened_at: unpack_position(bytes)?,
            own: bytes.units()?,
            foreign: bytes.units()?,
            hides_deposit: bytes.number()? > 0,
            refundable: unpack_position(bytes)?.zip(Some(bytes.units()?)),
        })
    }
}

fn pack_position(packed: &mut Vec<u8>, position: Option<Position>) {
    packed.put(position.is_some().into());
    if let Some(position) = position {
        packed.put(position.block());
        packed.put(position.log_index());
    }
}

fn unpack_position(bytes: &mut Unpack) -> Result<Option<Position>> {
    Ok(match bytes.number()? {
        0 => None,
        _ => Some(Position::new(bytes.number()?, bytes.number()?)),
    })
}
