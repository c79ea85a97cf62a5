//! Look-ups about a wallet that several rules share.

use std::ops::ControlFlow;

use alloy::primitives::Address;

use crate::store::transfer::PositionRange;
use crate::store::{AddressId, Direction, Kind, SalesReader, Snapshot, StoreError};

/// The ids of those `addresses` that the index has seen.
pub fn wallets_of(index: &Snapshot, addresses: &[Address]) -> Result<Vec<AddressId>, StoreError> {
    let wallets = addresses.iter().map(|&address| index.wallet_of(address));
    wallets.filter_map(Result::transpose).collect()
}

/// The number of distinct addresses to which `sender` made a transfer that `counts` accepts.
/// Counting stops at `ENOUGH`, the calling rule's threshold.
pub fn raw_payees_up_to<const ENOUGH: usize>(
    index: &Snapshot,
    sender: AddressId,
    stretch: PositionRange,
    counts: impl Fn(Kind) -> bool,
) -> Result<usize, StoreError> {
    let mut payees = Distinct::<ENOUGH>::new();
    index.each_raw_recipient(sender, stretch, |payee, kind| {
        payees.add_if(counts(kind), payee)
    })?;
    Ok(payees.count)
}

/// As [`raw_payees_up_to`], for payments under any scheme.
pub fn sellers_up_to<const ENOUGH: usize>(
    sales: SalesReader,
    buyer: AddressId,
    stretch: PositionRange,
) -> Result<usize, StoreError> {
    let mut sellers = Distinct::<ENOUGH>::new();
    sales.each_flow(buyer, Direction::Sent, stretch, &[], |flow| {
        sellers.add_if(flow.kind == Kind::Authorized, flow.peer)
    })?;
    Ok(sellers.count)
}

struct Distinct<const ENOUGH: usize> {
    wallets: [AddressId; ENOUGH],
    count: usize,
    /// Wallets mostly arrive in ascending order, so comparing with this usually avoids a search.
    highest: AddressId,
}

impl<const ENOUGH: usize> Distinct<ENOUGH> {
    fn new() -> Self {
        Self {
            wallets: [AddressId::default(); ENOUGH],
            count: 0,
            highest: AddressId::default(),
        }
    }

    #[inline]
    fn add_if(&mut self, counts: bool, wallet: AddressId) -> ControlFlow<()> {
        if counts && (wallet > self.highest || !self.wallets[..self.count].contains(&wallet)) {
            self.highest = self.highest.max(wallet);
            self.wallets[self.count] = wallet;
            self.count += 1;
        }
        match self.count == ENOUGH {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}
