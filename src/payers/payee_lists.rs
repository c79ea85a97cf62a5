//! Whether a payee imitates an address that the payer has paid.

use std::sync::Arc;

use alloy::primitives::Address;

use super::lookalikes::Ends;
use super::reach::wallets_of;
use super::recent::Recent;
use super::window::{self, Window};
use super::workers::Workers;
use super::{Context, Lane, Query, QueryError};
use crate::chain::BlockRange;
use crate::store::Direction;
use crate::store::transfer::Position;
use crate::util::shares::Holder;

/// A longer list is not cached in full, so that payer is read again for each payee.
const LONGEST_LIST: usize = 10_000;

/// Caches the addresses that each payer has paid, since a buyer asks often. If a payer's list is
/// too long, the key also names a payee, and the list holds only that payee's look-alikes.
pub struct PayeeLists(Recent<(Address, Option<Address>), Option<PayeeList>>);

/// The sellers and other recipients of one wallet, in every block that was read.
struct PayeeList {
    /// Each payee, with the position of the first transfer to it. A payee may appear several times.
    payees: Vec<(Ends, Address, Position)>,
    shortfall: Option<String>,
}

impl PayeeLists {
    pub fn new(workers: Arc<Workers>) -> Arc<Self> {
        let bytes = |list: &Option<PayeeList>| {
            let payees = list
                .as_ref()
                .map_or(0, |list| size_of_val(&list.payees[..]));
            size_of::<PayeeList>() + payees
        };
        Arc::new(Self(Recent::new(workers, bytes)))
    }

    /// An address that looks like `payee`, and that `from` paid before it ever paid `payee`. If
    /// none is found and the default window is partial or stale, this is an error and not `None`.
    pub async fn imitated(
        &self,
        from: Address,
        payee: Address,
        holder: Holder,
    ) -> Result<Option<Address>, QueryError> {
        for only_like in [None, Some(payee)] {
            let read = move |context: &Context| PayeeList::read(context, from, only_like);
            let list = self.0.get((from, only_like), (Lane::Checks, holder), read);
            if let Some(list) = &*list.await? {
                return list.imitated_by(payee);
            }
        }
        Err(QueryError::Crashed)
    }
}

impl PayeeList {
    /// `None` if `only_like` is unset and the full list would be too long.
    fn read(
        context: &Context,
        from: Address,
        only_like: Option<Address>,
    ) -> Result<Option<Self>, QueryError> {
        let (index, sales) = (context.index, context.index.sales());
        let end = window::end(context, &Query::about([from]))?;
        let window = Window::read(context, &[], end, context.settings.window.seconds())?;
        let everything = BlockRange {
            from: 0,
            to: end.at.block,
        };
        let wallets = wallets_of(index, &[from])?;
        let mut flows = sales.flows(&wallets, Direction::Sent, everything.into(), &[])?;
        let mut payees = Vec::new();
        // Returns whether the list has room for more.
        let mut add = |wallet, first| {
            let address = index.address_of(wallet)?;
            if only_like.is_none_or(|payee| Ends::from(address) == Ends::from(payee)) {
                payees.push((address.into(), address, first));
            }
            Ok::<_, QueryError>(only_like.is_some() || payees.len() < LONGEST_LIST)
        };
        while let Some(flow) = flows.advance()? {
            if flow.kind.is_real() && !add(flow.peer, flow.totals.first)? {
                return Ok(None);
            }
        }
        // A seller that was paid through a router got no transfer from the payer itself.
        for &wallet in &wallets {
            for sold in sales.totals(wallet, Direction::Sent, everything.into())? {
                if !add(sold.peer, sold.totals.first)? {
                    return Ok(None);
                }
            }
        }
        let shortfall = window.shortfall();
        Ok(Some(Self { payees, shortfall }))
    }

    fn imitated_by(&self, payee: Address) -> Result<Option<Address>, QueryError> {
        let wanted = Ends::from(payee);
        let alike = self.payees.iter().filter(|(ends, ..)| *ends == wanted);
        let original = alike.min_by_key(|(.., first)| *first);
        match (original, &self.shortfall) {
            (Some(&(_, address, _)), _) if address != payee => Ok(Some(address)),
            (_, Some(why)) => Err(QueryError::NotReady(why.clone())),
            (_, None) => Ok(None),
        }
    }
}
