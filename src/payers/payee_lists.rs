//! Whether a payee imitates an address that the payer has paid.

use std::sync::Arc;
use std::time::Instant;

use alloy::primitives::Address;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::lookalikes::Ends;
use super::reach::wallets_of;
use super::runner::LONGEST_KEPT;
use super::window::{self, Window};
use super::workers::Workers;
use super::{Context, Lane, Query, QueryError};
use crate::chain::BlockRange;
use crate::store::Direction;
use crate::store::transfer::Position;
use crate::util::shares::Holder;

/// A wallet that has paid more is read again for each payee.
const LONGEST_LIST: usize = 10_000;
const MOST_PAYEES_KEPT: u64 = 100_000;

/// Whom each payer has paid. A list is kept while the index stays the same, since a buyer asks often.
pub struct PayeeLists {
    workers: Arc<Workers>,
    kept: Cache<Address, Arc<Paid>>,
}

/// The sellers and other recipients of one wallet, in every block that was read.
struct Paid {
    /// With the first transfer of one kind to each.
    payees: Vec<(Ends, Address, Position)>,
    /// Otherwise only those are listed that end like the payee that was asked about.
    has_all: bool,
    shortfall: Option<String>,
    generation: Option<u64>,
    read_at: Instant,
}

impl PayeeLists {
    pub fn new(workers: Arc<Workers>) -> Arc<Self> {
        let kept = Cache::builder()
            .max_capacity(MOST_PAYEES_KEPT)
            .weigher(|_, paid: &Arc<Paid>| paid.payees.len() as u32 + 10)
            .eviction_policy(EvictionPolicy::lru());
        Arc::new(Self {
            workers,
            kept: kept.build(),
        })
    }

    /// An address that looks like `payee`, and that `from` paid before it ever paid `payee`.
    /// `None` needs the default window to be whole and recent.
    pub async fn imitated(
        &self,
        from: Address,
        payee: Address,
        holder: Holder,
    ) -> Result<Option<Address>, QueryError> {
        let generation = self.workers.generation();
        if let Some(paid) = self.kept.get(&from)
            && paid.generation == generation
            && paid.read_at.elapsed() < LONGEST_KEPT
        {
            return paid.imitated_by(payee);
        }
        let read = move |context: &Context| Paid::read(context, from, payee, generation);
        let paid = Arc::new(self.workers.run(Lane::Checks, holder, read).await?);
        if paid.has_all && generation.is_some() {
            self.kept.insert(from, paid.clone());
        }
        paid.imitated_by(payee)
    }
}

impl Paid {
    fn read(
        context: &Context,
        from: Address,
        payee: Address,
        generation: Option<u64>,
    ) -> Result<Self, QueryError> {
        let index = context.index;
        let end = window::end(context, &Query::about([from]))?;
        let window = Window::read(context, &[], end, context.settings.window.seconds())?;
        let mut paid = Self {
            payees: Vec::new(),
            has_all: true,
            shortfall: window.shortfall(),
            generation,
            read_at: Instant::now(),
        };
        let everything = BlockRange {
            from: 0,
            to: end.at.block,
        };
        let wallets = wallets_of(index, &[from])?;
        let mut flows = index
            .sales()
            .flows(&wallets, Direction::Sent, everything.into(), &[])?;
        let mut add = |wallet, first| {
            let address = index.address_of(wallet)?;
            paid.has_all &= paid.payees.len() < LONGEST_LIST;
            if paid.has_all || Ends::from(address) == Ends::from(payee) {
                paid.payees.push((address.into(), address, first));
            }
            Ok::<_, QueryError>(())
        };
        while let Some(flow) = flows.advance()? {
            if flow.kind.is_real() {
                add(flow.peer, flow.totals.first)?;
            }
        }
        // A seller that was paid through a router got no transfer from the payer itself.
        for &wallet in &wallets {
            for sales in index
                .sales()
                .totals(wallet, Direction::Sent, everything.into())?
            {
                add(sales.peer, sales.totals.first)?;
            }
        }
        Ok(paid)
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
