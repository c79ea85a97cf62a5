//! A wallet's side, a seller's trend and the market's volume.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::App;
use super::caller::{Caller, Transport};
use super::error::Result;
use super::queries::{RowRange, address_in, dates, query_about, wait_for_a_scan};
use crate::chain::Quantity;
use crate::payers::{Answer, TrendAnswer, WalletAnswer};
use crate::sellers::volume::{Counted, Grouping, VolumeAnswer, VolumeQuery};

const WAIT_FOR_SENDERS: Duration = Duration::from_secs(4);

#[derive(Deserialize, JsonSchema)]
pub struct WalletInput {
    /// A wallet's address on Base
    pub address: String,
    /// How far back to look, such as 1d; by default as for demand
    #[schemars(title = "duration", example = &"1d")]
    pub window: Option<String>,
    /// End the window at this block instead of the newest
    #[schemars(range(max = Quantity::LARGEST))]
    pub to_block: Option<u64>,
    #[serde(flatten)]
    pub rows: RowRange,
}

#[derive(Deserialize, JsonSchema)]
pub struct TrendInput {
    /// A seller's address on Base
    pub address: String,
    /// The length of each period; by default 7d, or half of what is indexed if that is less
    #[schemars(title = "duration", example = &"7d")]
    pub window: Option<String>,
    /// End the window at this block instead of the newest
    #[schemars(range(max = Quantity::LARGEST))]
    pub to_block: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct VolumeInput {
    /// How far back to look, such as 7d; by default as for demand
    #[schemars(title = "duration", example = &"7d")]
    pub window: Option<String>,
    /// End the window at this block instead of the newest
    #[schemars(range(max = Quantity::LARGEST))]
    pub to_block: Option<u64>,
    /// Start with this UTC day, such as 2026-10-01, in place of a window
    #[schemars(title = "date", example = &"2026-10-01")]
    pub from: Option<String>,
    /// End with this UTC day
    #[schemars(title = "date", example = &"2026-10-31")]
    pub to: Option<String>,
    /// One row for each day (the default), month, scheme or facilitator. With no window or dates, month gives every month that is known
    #[schemars(title = "group")]
    pub by: Option<Grouping>,
}

/// One window's volume in every grouping.
pub struct Volumes {
    pub by_day: VolumeAnswer,
    pub by_month: VolumeAnswer,
    pub by_scheme: VolumeAnswer,
    /// `None` if the volume was added up from recorded days, which keep no transactions.
    pub by_facilitator: Option<VolumeAnswer>,
}

impl App {
    pub async fn wallet(
        &self,
        caller: Caller,
        input: WalletInput,
    ) -> Result<Arc<Answer<WalletAnswer>>> {
        let address = address_in("address", &input.address)?;
        let query = query_about([address], &input.window, input.to_block)?;
        let query = input.rows.of(query);
        let _ticket = self.admission.queries.admit(caller).await?;
        self.answered(self.index_for(caller).wallet(query).await)
    }

    pub async fn trend(
        &self,
        caller: Caller,
        input: TrendInput,
    ) -> Result<Arc<Answer<TrendAnswer>>> {
        let address = address_in("address", &input.address)?;
        let query = query_about([address], &input.window, input.to_block)?;
        let _ticket = self.admission.queries.admit(caller).await?;
        self.answered(self.index_for(caller).trend(query).await)
    }

    pub async fn volume(&self, caller: Caller, input: VolumeInput) -> Result<VolumeAnswer> {
        let query = input.query()?;
        let (by, _ticket) = (query.by, self.admission.rankings.admit(caller).await?);
        let counted = self.count_sales(caller, query).await?;
        match by {
            Grouping::Day => Ok(counted.by_day()),
            Grouping::Month => Ok(counted.by_month()),
            Grouping::Scheme => Ok(counted.by_scheme()),
            Grouping::Facilitator => self.by_facilitator(caller, &counted).await,
        }
    }

    /// All that the page of the volume shows.
    pub async fn volumes(&self, caller: Caller, input: VolumeInput) -> Result<Volumes> {
        let query = input.query()?;
        let _ticket = self.admission.rankings.admit(caller).await?;
        let counted = self.count_sales(caller, query).await?;
        Ok(Volumes {
            by_day: counted.by_day(),
            by_month: counted.by_month(),
            by_scheme: counted.by_scheme(),
            by_facilitator: match counted.sampled() {
                Some(_) => Some(self.by_facilitator(caller, &counted).await?),
                None => None,
            },
        })
    }

    /// Keeps the whole market judged. It is a task of the daemon, and never ends.
    pub async fn keep_sellers_judged(&self) -> anyhow::Result<()> {
        self.parts
            .sellers
            .keep_up(self.parts.sender_reader()?)
            .await;
        std::future::pending().await
    }

    async fn count_sales(&self, caller: Caller, query: VolumeQuery) -> Result<Counted> {
        let patience = wait_for_a_scan(caller);
        self.answered(self.sellers_for(caller).volume(query, patience).await)
    }

    async fn by_facilitator(&self, caller: Caller, counted: &Counted) -> Result<VolumeAnswer> {
        let reader = self.parts.sender_reader()?;
        let patience = match caller.transport {
            Transport::Command => {
                let resumed = reader.count_the_indexers_calls().await;
                self.answered(resumed.map_err(Into::into))?;
                Duration::MAX
            }
            Transport::Http | Transport::Mcp => WAIT_FOR_SENDERS,
        };
        let senders = reader
            .senders(counted.sampled().unwrap_or_default(), patience)
            .await;
        let senders = self.answered(senders.map_err(Into::into))?;
        Ok(counted.by_facilitator(&senders, &self.config.volume))
    }
}

impl VolumeInput {
    fn query(&self) -> Result<VolumeQuery> {
        Ok(VolumeQuery {
            window: query_about([], &self.window, self.to_block)?,
            dates: dates([&self.from, &self.to], &self.window, self.to_block)?,
            by: self.by.unwrap_or_default(),
        })
    }
}
