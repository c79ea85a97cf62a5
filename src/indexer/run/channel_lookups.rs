//! Looks up the parties of older channels, whenever there are no blocks to read.

use tokio::task::JoinSet;

use super::setup::Setup;
use crate::chain::rpc::in_background;
use crate::indexer::older_channels;
use crate::store::StoreError;
use crate::store::sales::ChannelLookup;

#[derive(Default)]
pub(super) struct ChannelLookups {
    pub running: JoinSet<Result<Vec<ChannelLookup>, StoreError>>,
    /// No block has been stored, and no channel looked up, since the last round began.
    is_up_to_date: bool,
}

impl ChannelLookups {
    pub fn are_done(&self) -> bool {
        self.is_up_to_date && self.running.is_empty()
    }

    /// Something new was stored, so another round is due.
    pub fn mark_outdated(&mut self) {
        self.is_up_to_date = false;
    }

    pub fn start_if_due(&mut self, setup: &Setup) {
        if !self.is_up_to_date && self.running.is_empty() {
            self.is_up_to_date = true;
            let round = older_channels::look_up(setup.rpc.clone(), setup.index.clone());
            self.running.spawn(in_background(round));
        }
    }
}
