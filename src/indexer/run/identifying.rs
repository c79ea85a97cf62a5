//! Looks up the parties of older channels, whenever there are no blocks to read.

use tokio::task::JoinSet;

use super::Indexer;
use crate::chain::rpc::in_background;
use crate::indexer::older_channels;
use crate::indexer::write_queue::Task;
use crate::store::StoreError;
use crate::store::sales::ChannelLookup;

#[derive(Default)]
pub(super) struct ChannelLookups {
    pub running: JoinSet<Result<Vec<ChannelLookup>, StoreError>>,
    /// No block has been stored, and no channel looked up, since the last round began.
    pub is_up_to_date: bool,
}

impl Indexer {
    pub(super) fn are_channels_looked_up(&self) -> bool {
        self.channel_lookups.is_up_to_date && self.channel_lookups.running.is_empty()
    }

    /// It waits for a backfill, which may yet find the log that opened a channel.
    pub(super) fn look_up_channels_if_due(&mut self) {
        let is_idle = self.wanted().is_some() && self.jobs.is_empty() && self.writes.is_empty();
        let lookups = &mut self.channel_lookups;
        if is_idle && !lookups.is_up_to_date && lookups.running.is_empty() {
            lookups.is_up_to_date = true;
            let round = older_channels::look_up(self.rpc.clone(), self.index.clone());
            lookups.running.spawn(in_background(round));
        }
    }

    pub(super) fn on_channel_lookups(&mut self, lookups: Vec<ChannelLookup>) {
        if !lookups.is_empty() {
            self.progress.last_served = tokio::time::Instant::now();
            self.channel_lookups.is_up_to_date = false;
            self.writes.send(Task::IdentifyChannels(lookups));
        }
    }
}
