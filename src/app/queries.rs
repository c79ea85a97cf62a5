//! Operations that compute over the index.

use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::Address;
use schemars::JsonSchema;
use serde::Deserialize;

use super::caller::{Caller, Transport};
use super::error::{Error, ErrorKind, Result};
use super::{App, blocking};
use crate::admin::export::{Csv, ExportTable, tables};
use crate::chain::Quantity;
use crate::config::Span;
use crate::payers::days::Dates;
use crate::payers::demand::{Rules, Standing, Verdict};
use crate::payers::{
    Answer, BuyerAnswer, Completeness, DemandAnswer, Lane, Payers, PayersAnswer, Profile,
};
use crate::payers::{Pins, Query, QueryError};
use crate::sellers::{SellerOrder, Sellers, SellersAnswer, SellersQuery};
use crate::util::text::parse_address;
use crate::util::words::count;

const MOST_ADDRESSES: usize = 8;
const MOST_ROWS: usize = 1000;
/// The limit of a CSV download. Its rows are sorted, so they are all held in memory.
pub const MOST_FILE_ROWS: usize = 20_000;
const WAIT_FOR_A_SCAN: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
pub struct AddressInput {
    /// An address on Base, or up to 8 with commas between them
    pub address: String,
    /// How far back to look, such as 90m, 28h or 30d
    #[schemars(title = "duration", example = &"28h")]
    pub window: Option<String>,
    /// End the window at this block instead of the newest
    #[schemars(range(max = Quantity::LARGEST))]
    pub to_block: Option<u64>,
    #[serde(flatten)]
    pub rows: RowRange,
    /// Set by pages alone.
    #[serde(skip)]
    pub pins: Pins,
}

#[derive(Deserialize, JsonSchema)]
pub struct DemandInput {
    #[serde(flatten)]
    pub about: AddressInput,
    /// The version of the rules: demand/3 (the default), demand/2 or demand/1
    #[schemars(title = "version")]
    pub rules: Option<Rules>,
    /// List only buyers that are self, seller_funded, sweeper, same_funder or unlinked
    pub standing: Option<Standing>,
}

#[derive(Deserialize, JsonSchema)]
pub struct BuyerInput {
    #[serde(flatten)]
    pub about: AddressInput,
    /// The version of the rules: demand/3 (the default), demand/2 or demand/1
    #[schemars(title = "version")]
    pub rules: Option<Rules>,
    /// The buyer's address
    pub buyer: String,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct SellersInput {
    /// How far back to look, such as 7d; by default as for demand
    #[schemars(title = "duration", example = &"7d")]
    pub window: Option<String>,
    /// End the window at this block instead of the newest
    #[schemars(range(max = Quantity::LARGEST))]
    pub to_block: Option<u64>,
    /// List only sellers with this verdict, such as outside_demand or self_dealt
    pub verdict: Option<Verdict>,
    /// backing (the default), customers, returning_customers, payments, value or own
    #[schemars(title = "field")]
    pub sort: Option<SellerOrder>,
    /// The version of the rules: demand/3 (the default), demand/2 or demand/1
    #[schemars(title = "version")]
    pub rules: Option<Rules>,
    #[serde(flatten)]
    pub rows: RowRange,
    /// Set by pages alone.
    #[serde(skip)]
    pub pins: Pins,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct RowRange {
    /// Rows to show, 1 to 1000; 10 by default
    #[schemars(range(min = 1, max = MOST_ROWS))]
    pub limit: Option<usize>,
    /// Rows to skip
    #[schemars(range(max = Quantity::LARGEST))]
    pub offset: Option<usize>,
}

/// Every payer or buyer of an address, as CSV.
pub struct CsvFile {
    pub status: Completeness,
    pub csv: Vec<u8>,
}

impl App {
    pub async fn payers(
        &self,
        caller: Caller,
        input: AddressInput,
    ) -> Result<Arc<Answer<PayersAnswer>>> {
        let query = input.query()?;
        let _ticket = self.admission.queries.admit(caller).await?;
        self.answered(self.index_for(caller).summary(query, Lane::Queries).await)
    }

    pub async fn demand(
        &self,
        caller: Caller,
        input: DemandInput,
    ) -> Result<Arc<Answer<DemandAnswer>>> {
        let query = input.query()?;
        let _ticket = self.admission.queries.admit(caller).await?;
        self.answered(self.index_for(caller).demand(query, Lane::Queries).await)
    }

    /// One buyer's payments and fundings.
    pub async fn buyer(
        &self,
        caller: Caller,
        input: BuyerInput,
    ) -> Result<Arc<Answer<BuyerAnswer>>> {
        let query = Query {
            buyer: Some(address_in("buyer", &input.buyer)?),
            rules: input.rules.unwrap_or_default(),
            ..input.about.query()?
        };
        let _ticket = self.admission.queries.admit(caller).await?;
        self.answered(self.index_for(caller).buyer(query).await)
    }

    /// All that the page of one address shows.
    pub async fn profile(
        &self,
        caller: Caller,
        input: DemandInput,
    ) -> Result<Arc<Answer<Profile>>> {
        let query = input.query()?;
        let _ticket = self.admission.queries.admit(caller).await?;
        self.answered(self.index_for(caller).profile(query).await)
    }

    pub async fn sellers(&self, caller: Caller, input: SellersInput) -> Result<SellersAnswer> {
        let query = SellersQuery {
            page: Query {
                pins: input.pins,
                rules: input.rules.unwrap_or_default(),
                ..input
                    .rows
                    .of(query_about([], &input.window, input.to_block)?)
            },
            sort: input.sort.unwrap_or_default(),
            verdict: input.verdict,
        };
        let patience = wait_for_a_scan(caller);
        let _ticket = self.admission.rankings.admit(caller).await?;
        self.answered(self.sellers_for(caller).ranking(query, patience).await)
    }

    /// A seller's verdict on the default window, and the time of the block at which that ends.
    pub async fn dated_verdict(&self, caller: Caller, address: Address) -> Result<(Verdict, u64)> {
        let _ticket = self.admission.queries.admit(caller).await?;
        self.answered(self.sellers_for(caller).dated_verdict(address).await)
    }

    /// `input` has one address.
    pub async fn payers_file(&self, caller: Caller, input: AddressInput) -> Result<CsvFile> {
        let query = Query {
            offset: 0,
            limit: MOST_FILE_ROWS,
            ..input.query()?
        };
        let address = query.subjects[0];
        let ticket = self.admission.files.admit(caller).await?;
        let answer = self.answered(self.index_for(caller).summary(query, Lane::Queries).await)?;
        if answer.value.summary.payers_truncated > 0 {
            return Err(Error::bad_request(too_many_for_a_file()));
        }
        let write = move || {
            let summary = &answer.value.summary;
            let mut csv = Csv::new(Vec::new(), &ExportTable::Payers.columns())?;
            for payer in &summary.payers {
                csv.write(&tables::payer(address, payer, &summary.window))?;
            }
            Ok(CsvFile {
                status: summary.status,
                csv: csv.into_inner()?,
            })
        };
        blocking(ticket, write).await
    }

    /// `input` has one address.
    pub async fn buyers_file(&self, caller: Caller, input: DemandInput) -> Result<CsvFile> {
        let query = Query {
            offset: 0,
            limit: MOST_FILE_ROWS,
            ..input.query()?
        };
        let address = query.subjects[0];
        let ticket = self.admission.files.admit(caller).await?;
        let answer = self.answered(self.index_for(caller).demand(query, Lane::Queries).await)?;
        if answer.value.demand.figures.buyers_truncated != Some(0) {
            let most = count(MOST_FILE_ROWS);
            let problem = format!("A download holds up to {most} buyers. Choose a shorter window.");
            return Err(Error::bad_request(problem));
        }
        let write = move || {
            let demand = &answer.value.demand;
            let mut csv = Csv::new(Vec::new(), &tables::BUYERS)?;
            for buyer in demand.figures.buyers.iter().flatten() {
                csv.write(&tables::buyer(address, buyer, demand))?;
            }
            Ok(CsvFile {
                status: demand.status,
                csv: csv.into_inner()?,
            })
        };
        blocking(ticket, write).await
    }

    /// The payer rules, with their work counted against this caller's share.
    pub(super) fn index_for(&self, caller: Caller) -> Payers {
        self.parts.payers.on_behalf_of(caller.holder())
    }

    pub(super) fn sellers_for(&self, caller: Caller) -> Sellers {
        self.parts.sellers.on_behalf_of(caller.holder())
    }

    /// `None` if the index cannot be opened. The operation then goes on, and says what it did not
    /// check.
    pub(super) fn index_if_sound(&self, caller: Caller) -> Option<Sellers> {
        let file = &self.parts.index_file;
        if !file.is_held()
            && let Err(error) = file.connect()
        {
            tracing::warn!("the index is not used: {error:#}");
            return None;
        }
        Some(self.sellers_for(caller))
    }

    /// Converts the error, and adds to "not ready" that the index file is missing, if it is.
    pub(super) fn answered<T>(&self, outcome: std::result::Result<T, QueryError>) -> Result<T> {
        let mut outcome = outcome.map_err(Error::from);
        if let Err(error) = &mut outcome
            && error.kind == ErrorKind::NotReady
            && let Some(absence) = self.absence_of_index()
        {
            error.detail = format!("{}; {absence}", error.detail);
        }
        outcome
    }
}

impl AddressInput {
    fn query(&self) -> Result<Query> {
        let addresses = self.address.split(',');
        if addresses.clone().count() > MOST_ADDRESSES {
            let problem = format!("address: give at most {MOST_ADDRESSES} addresses");
            return Err(Error::bad_request(problem));
        }
        let subjects: Result<Vec<_>> = addresses.map(|text| address_in("address", text)).collect();
        Ok(Query {
            pins: self.pins.clone(),
            ..self
                .rows
                .of(query_about(subjects?, &self.window, self.to_block)?)
        })
    }
}

impl DemandInput {
    pub fn query(&self) -> Result<Query> {
        Ok(Query {
            rules: self.rules.unwrap_or_default(),
            standing: self.standing,
            ..self.about.query()?
        })
    }
}

impl RowRange {
    pub(super) fn of(&self, query: Query) -> Query {
        Query {
            limit: self.limit.unwrap_or(query.limit),
            offset: self.offset.unwrap_or(query.offset),
            ..query
        }
    }
}

/// An error starts with the name of the input's `field`.
pub(super) fn address_in(field: &str, text: &str) -> Result<Address> {
    parse_address(text).map_err(|problem| Error::bad_request(format!("{field}: {problem}")))
}

pub(super) fn query_about(
    subjects: impl IntoIterator<Item = Address>,
    window: &Option<String>,
    to_block: Option<u64>,
) -> Result<Query> {
    Ok(Query {
        window_seconds: window_seconds(window.as_deref())?,
        to_block,
        ..Query::about(subjects)
    })
}

pub(super) fn wait_for_a_scan(caller: Caller) -> Duration {
    match caller.transport {
        Transport::Command => Duration::MAX,
        Transport::Http | Transport::Mcp => WAIT_FOR_A_SCAN,
    }
}

pub(super) fn window_seconds(text: Option<&str>) -> Result<Option<u64>> {
    let problem = match text.map(str::parse::<Span>) {
        None => return Ok(None),
        Some(Ok(span)) if span.seconds() >= 1 => return Ok(Some(span.seconds())),
        Some(Ok(_)) => "it must be at least 1s",
        Some(Err(problem)) => problem,
    };
    Err(Error::bad_request(format!("window: {problem}")))
}

/// The first and last day, which take the place of a window and a last block.
pub(super) fn dates(
    [from, to]: [&Option<String>; 2],
    window: &Option<String>,
    to_block: Option<u64>,
) -> Result<Dates> {
    let date = |name: &str, text: &Option<String>| {
        let date = text.as_deref().map(str::parse).transpose();
        date.map_err(|_| Error::bad_request(format!("{name}: expected a date such as 2026-10-01")))
    };
    let (from, to) = (date("from", from)?, date("to", to)?);
    let problem = match (from, to) {
        (Some(_), _) if window.is_some() => "from: give it or window, not both",
        (_, Some(_)) if to_block.is_some() => "to: give it or a last block, not both",
        (Some(from), Some(to)) if from > to => "from: it is later than to",
        _ => return Ok(Dates { from, to }),
    };
    Err(Error::bad_request(problem))
}

pub fn too_many_for_a_file() -> String {
    let most = count(MOST_FILE_ROWS);
    format!(
        "A download holds up to {most} payers. Choose a shorter window, or use coldread export."
    )
}
