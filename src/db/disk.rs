//! The free space that each writer leaves on the data folder's disk.

use std::path::PathBuf;

use super::free_bytes;
use crate::config::Config;

/// Kinds of write, in the order in which they stop as the disk fills. Events, anchors, paid answers
/// and payment outcomes are small and urgent, so they always go ahead, using the reserved space.
#[derive(Clone, Copy)]
pub enum Writing {
    /// The index and the directory, which can be fetched again.
    Refetchable,
    Reports,
    AgentDecisions,
}

#[derive(Clone)]
pub struct Disk {
    folder: PathBuf,
    floor_mib: u64,
}

/// The message has no path, so it is safe to show to remote callers.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the disk has less than {mib} MiB free (indexer.min_free_mib is {floor_mib}); \
     free some space or shorten indexer.retain"
)]
pub struct DiskLow {
    mib: u64,
    floor_mib: u64,
}

impl Disk {
    pub fn of(config: &Config) -> Self {
        Self {
            folder: config.data_dir.clone(),
            floor_mib: config.indexer.min_free_mib,
        }
    }

    pub fn has_room_for(&self, writing: Writing) -> Result<(), DiskLow> {
        self.has_room_for_bytes(writing, 0)
    }

    /// A disk whose free space cannot be read counts as having room.
    pub fn has_room_for_bytes(&self, writing: Writing, bytes: u64) -> Result<(), DiskLow> {
        let floor_mib = self.floor_mib;
        let mib = match writing {
            Writing::Refetchable => floor_mib.saturating_add(floor_mib / 8),
            Writing::Reports => floor_mib,
            Writing::AgentDecisions => floor_mib / 2,
        };
        let is_low = |free: u64| free.saturating_sub(bytes) >> 20 < mib;
        match free_bytes(&self.folder).is_some_and(is_low) {
            true => Err(DiskLow { mib, floor_mib }),
            false => Ok(()),
        }
    }
}
