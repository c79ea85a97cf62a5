//! Damage to the databases, and the room left on their disk.

use std::time::Duration;

use super::error::Result;
use super::{App, Ticket, blocking};
use crate::db::{self, DatabaseName, Disk, Writing};
use crate::report;
use crate::store::rebuild;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Looking for damage reads whole files, so repeated errors must not keep it running.
const SEARCH_AT_MOST_EVERY: Duration = Duration::from_secs(60);

impl App {
    /// What is wrong with the files or their disk, as far as this process has found.
    pub(super) fn storage_trouble(&self) -> Option<String> {
        let lost = self.parts.reports_file.confirm().err();
        let damaged = DatabaseName::all_damaged().into_iter();
        let low = Disk::of(&self.config)
            .has_room_for(Writing::Refetchable)
            .err();
        let causes = (lost.map(|lost| lost.to_string()).into_iter())
            .chain(damaged.map(DatabaseName::damage))
            .chain(low.map(|low| low.to_string()));
        causes.reduce(|first, second| format!("{first}; {second}"))
    }

    /// Logs each damaged file once, and searches for it where an error did not name it. Never ends.
    pub async fn watch_for_damage(&self) {
        let logging = async {
            let mut logged = Vec::new();
            loop {
                let damaged = DatabaseName::all_damaged();
                for database in damaged.iter().filter(|one| !logged.contains(*one)) {
                    tracing::error!("{}", database.damage());
                }
                logged = damaged;
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let searching = async {
            loop {
                if db::take_suspicion() {
                    self.search_for_damage().await;
                    tokio::time::sleep(SEARCH_AT_MOST_EVERY).await;
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::join!(logging, searching);
    }

    /// Each check records any damage that it finds. The index is skipped, because its errors
    /// already name the file.
    async fn search_for_damage(&self) {
        let data_dir = self.config.data_dir.clone();
        let search = move || {
            if db::DIRECTORY.path(&data_dir).exists() {
                let _ = db::DIRECTORY.check(&data_dir);
            }
            report::check_store(&data_dir)
        };
        let _ = blocking(Ticket::default(), search).await;
    }

    pub fn is_index_damaged(&self) -> bool {
        DatabaseName::Index.is_damaged()
    }

    /// Drops the damaged blocks, so that the indexer downloads them again. The indexer must not be
    /// running.
    pub async fn repair_index(&self) -> Result<()> {
        let data_dir = self.config.data_dir.clone();
        let dropped = blocking(Ticket::default(), move || rebuild::repair(&data_dir)).await?;
        self.parts.index.forget_what_was_read();
        DatabaseName::Index.note_repair();
        let blocks = dropped.blocks();
        tracing::warn!(
            blocks,
            "the index is repaired, and its damaged blocks are read again"
        );
        Ok(())
    }
}
