//! The verdicts of the newest default table, held in memory. In a large market, a decision about
//! any seller then needs no query of its own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use alloy::primitives::Address;
use foldhash::HashMap;

use super::lookup::is_small;
use super::market::Market;
use super::table::{Header, Seller, Table};
use super::verdict::SellerVerdict;
use crate::payers::{Context, Lane, Query, QueryError, Recent, window};
use crate::util::shares::Holder;
use crate::util::sync::Lock;

/// How long a verdict is used, from the start of its computation. The rest of the promised minute
/// is for the index's lag and the decision's other lookups.
pub const VERDICT_LIFETIME: Duration = Duration::from_secs(50);

const MOST_SECONDS_BEHIND_THE_INDEX: u64 = 60;

pub struct NewestVerdicts {
    market: Arc<Market>,
    loaded: Mutex<Option<Arc<Loaded>>>,
    /// The header of the default table, unless a reorg, a gap or a lag has made it unfit for use.
    fit_header: Recent<(), Option<Header>>,
}

struct Loaded {
    header: Header,
    sellers: HashMap<Address, Seller>,
}

impl NewestVerdicts {
    pub fn new(market: Arc<Market>) -> Arc<Self> {
        Arc::new(Self {
            fit_header: Recent::new(market.workers.clone(), size_of_val),
            loaded: Mutex::default(),
            market,
        })
    }

    /// To be called when a default table has been stored. A small market is not loaded, since its
    /// verdicts are quick to compute from the very newest block.
    pub fn load(&self, context: &Context) -> Result<(), QueryError> {
        *self.loaded.locked() = None;
        let table = Table::fit_for_verdicts(context, &self.market, None)?;
        if let Some(table) = table.filter(|_| !is_small(context)) {
            let sellers = table.whole_sellers(context.index.connection())?;
            let header = table.header;
            *self.loaded.locked() = Some(Arc::new(Loaded { header, sellers }));
        }
        Ok(())
    }

    /// `None` if this seller's verdict must be read from the index.
    pub async fn get(
        &self,
        address: Address,
        holder: Holder,
    ) -> Result<Option<SellerVerdict>, QueryError> {
        let loaded = self.loaded.locked().clone();
        let Some(loaded) = loaded.filter(|loaded| loaded.header.age() < VERDICT_LIFETIME) else {
            return Ok(None);
        };
        let Some(seller) = loaded.sellers.get(&address) else {
            return Ok(None);
        };
        let market = self.market.clone();
        let read = move |context: &Context| {
            // While history is missing, asking about a seller must put it on the watchlist.
            if market.workers.watchlist.lacks_history(context)? {
                return Ok(None);
            }
            let Some(table) = Table::fit_for_verdicts(context, &market, None)? else {
                return Ok(None);
            };
            Ok((!trails_the_index(context, &table.header)?).then_some(table.header))
        };
        let fit = self
            .fit_header
            .get((), (Lane::Checks, holder), read)
            .await?;
        let is_fit = (*fit).as_ref() == Some(&loaded.header);
        Ok(is_fit.then(|| SellerVerdict::of_stored(seller, &loaded.header)))
    }
}

/// A scan that began just now can still end at an old block, if the index was catching up.
fn trails_the_index(context: &Context, header: &Header) -> Result<bool, QueryError> {
    let newest = window::end(context, &Query::about([]))?.at;
    let scanned = window::moment(context, header.to_block)?;
    Ok(newest.time.saturating_sub(scanned.time) > MOST_SECONDS_BEHIND_THE_INDEX)
}
