//! Why a question about addresses got no answer.

use std::sync::Arc;

use crate::store::StoreError;
use crate::util::input::BadInput;
use crate::util::limits::RetryAfter;
use crate::util::shares::Full;

#[derive(Clone, Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    BadInput(#[from] BadInput),
    #[error("{0}")]
    NotReady(String),
    #[error("too many costly queries are running; try again shortly")]
    Busy,
    #[error("your share of costly queries is in use; try again when one has ended")]
    ShareUsed,
    #[error("your share of this server's watchlist is used up, so this will not be read")]
    WatchlistShareUsed(RetryAfter),
    #[error("the query crashed")]
    Crashed,
    #[error("the query took too long; ask for a shorter window")]
    TooSlow,
    #[error(transparent)]
    Store(Arc<StoreError>),
}

impl QueryError {
    pub fn is_about_a_share(&self) -> bool {
        matches!(self, Self::ShareUsed | Self::WatchlistShareUsed(_))
    }
}

impl From<Full> for QueryError {
    fn from(full: Full) -> Self {
        match full {
            Full::Share => Self::ShareUsed,
            Full::Total => Self::Busy,
        }
    }
}

impl From<StoreError> for QueryError {
    fn from(error: StoreError) -> Self {
        error.note_damage();
        Self::Store(Arc::new(error))
    }
}

impl From<rusqlite::Error> for QueryError {
    fn from(error: rusqlite::Error) -> Self {
        StoreError::from(error).into()
    }
}
