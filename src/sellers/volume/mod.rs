//! Every x402 sale on Base, counted once. `docs/sellers.md` states the rules.

mod answer;
mod between_dates;
mod recorded;

use std::sync::Arc;
use std::time::Duration;

pub use answer::{Counted, Group, Grouping, Row, Volume, VolumeAnswer};
pub use recorded::{record_days, record_days_up_to, record_finished_days};

use super::basis::Basis;
use super::lookup::{Opened, Tables};
use crate::payers::days::Dates;
use crate::payers::{Context, Lane, Query, QueryError};
use crate::util::shares::Holder;

pub struct VolumeQuery {
    pub window: Query,
    pub dates: Dates,
    pub by: Grouping,
}

pub(super) async fn count(
    tables: &Arc<Tables>,
    query: VolumeQuery,
    holder: Holder,
    patience: Duration,
) -> Result<Counted, QueryError> {
    let market = tables.market.clone();
    let choose = move |context: &Context| between_dates::choose(&market, context, &query);
    let workers = &tables.market.workers;
    match workers.run(Lane::Queries, holder, choose).await? {
        Source::Window(basis) => {
            let counted = |opened: &Opened| Ok(Counted::of_table(opened));
            tables.read(basis, holder, patience, counted).await
        }
        Source::Days(days) => between_dates::count(tables, days, holder, patience).await,
    }
}

/// What a volume is added up from.
enum Source {
    /// One table.
    Window(Basis),
    /// The totals of these days (since the Unix epoch), recorded or scanned.
    Days(std::ops::RangeInclusive<u64>),
}
