//! Why an operation gave no answer. `api` turns its kind into a status, and `cli` into an exit code.

use std::fmt::{self, Display};
use std::time::Duration;

use serde_json::Value;

use crate::config::ConfigError;
use crate::db::{self, DiskLow, Lost};
use crate::payers::{BadInput, QueryError};
use crate::store::StoreError;
use crate::trade::paywall::Conflict;
use crate::util::input::InputError;
use crate::util::limits::RetryAfter;

/// The `Retry-After` of a temporary failure. Most requests finish within this time.
pub(super) const SHORTLY: RetryAfter = RetryAfter(Duration::from_secs(2));

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// Safe to show to any caller.
    pub detail: String,
    /// Internal details, for the log and the command line only.
    pub cause: Option<String>,
    pub retry_after: Option<RetryAfter>,
    /// The x402 terms that come with [`ErrorKind::PaymentRequired`].
    pub terms: Option<Box<Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    BadRequest,
    /// The guard refused the URL.
    NotPublic,
    InvalidKind,
    InvalidPolicy,
    TooLarge,
    /// The operation needs a token that the caller does not hold.
    Unauthorized,
    NotFound,
    NotStamped,
    PaymentRequired,
    Conflict(Conflict),
    /// An agent reported an outcome that its payment cannot take.
    OutcomeRefused,
    /// The caller's rate or share is used up.
    RateLimited,
    /// The gate or the market is at its limit of concurrent requests.
    Crowded,
    Busy,
    NotReady,
    SwitchedOff,
    /// A database is gone or damaged.
    StorageLost,
    ChainUnavailable,
    /// The chain could not be read for a market check.
    Unquoted,
    GateUnavailable,
    FacilitatorUnavailable,
    SettlementPending,
    Upstream,
    Settings,
    Internal,
}

impl ErrorKind {
    /// Stable, since programs depend on it.
    pub fn code(self) -> &'static str {
        match self {
            Self::BadRequest | Self::NotPublic => "bad_request",
            Self::InvalidKind => "invalid_kind",
            Self::InvalidPolicy => "invalid_policy",
            Self::TooLarge => "too_large",
            Self::OutcomeRefused => "outcome_refused",
            Self::Unauthorized => "unauthorized",
            Self::NotFound => "not_found",
            Self::NotStamped => "not_stamped",
            Self::PaymentRequired => "payment_required",
            Self::Conflict(_) => "recovery_conflict",
            Self::RateLimited => "rate_limited",
            Self::Crowded | Self::Busy => "busy",
            Self::NotReady => "not_ready",
            Self::SwitchedOff => "off",
            Self::StorageLost => "storage_lost",
            Self::ChainUnavailable | Self::Unquoted => "chain_unavailable",
            Self::GateUnavailable => "preflight_unavailable",
            Self::FacilitatorUnavailable => "facilitator_unavailable",
            Self::SettlementPending => "settlement_pending",
            Self::Upstream => "upstream",
            Self::Settings | Self::Internal => "internal",
        }
    }
}

impl Error {
    pub fn new(kind: ErrorKind, detail: impl Display) -> Self {
        Self {
            kind,
            detail: detail.to_string(),
            cause: None,
            retry_after: None,
            terms: None,
        }
    }

    /// The same request may work in a moment.
    pub fn temporary(kind: ErrorKind, detail: impl Display) -> Self {
        Self {
            retry_after: Some(SHORTLY),
            ..Self::new(kind, detail)
        }
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(ErrorKind::BadRequest, detail)
    }

    pub fn not_found(detail: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, detail)
    }

    pub fn limited(why: impl Display, wait: RetryAfter) -> Self {
        let detail = format!("{why}; try again in {} s", wait.seconds());
        Self {
            retry_after: Some(wait),
            ..Self::new(ErrorKind::RateLimited, detail)
        }
    }

    pub fn internal(cause: impl Display) -> Self {
        let detail = "the server failed; its log has the cause";
        Self {
            cause: Some(format!("{cause:#}")),
            ..Self::new(ErrorKind::Internal, detail)
        }
    }

    fn of_failure(failure: &anyhow::Error) -> Self {
        if let Some(lost) = failure.downcast_ref::<Lost>() {
            return lost.clone().into();
        }
        if let Some(error) = failure.downcast_ref() {
            return Self::of_store(error);
        }
        if let Some(damage) = db::damage_in(failure) {
            return Self {
                cause: Some(format!("{failure:#}")),
                ..Self::temporary(ErrorKind::StorageLost, damage)
            };
        }
        let kind = match failure.is::<ConfigError>() {
            true => ErrorKind::Settings,
            false => ErrorKind::Internal,
        };
        Self {
            kind,
            ..Self::internal(failure)
        }
    }

    fn of_store(error: &StoreError) -> Self {
        error.note_damage();
        match error {
            StoreError::Open(failure) => Self::of_failure(failure),
            StoreError::Damaged => Self::temporary(ErrorKind::StorageLost, error),
            _ => Self::internal(error),
        }
    }
}

/// Shows the internal cause, so it is not for remote callers.
impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.cause.as_ref().unwrap_or(&self.detail))
    }
}

impl std::error::Error for Error {}

impl From<anyhow::Error> for Error {
    fn from(failure: anyhow::Error) -> Self {
        Self::of_failure(&failure)
    }
}

impl From<Lost> for Error {
    fn from(lost: Lost) -> Self {
        Self::temporary(ErrorKind::StorageLost, lost)
    }
}

impl From<DiskLow> for Error {
    fn from(low: DiskLow) -> Self {
        Self::temporary(ErrorKind::NotReady, low)
    }
}

impl From<InputError> for Error {
    fn from(error: InputError) -> Self {
        Self::bad_request(error)
    }
}

impl From<BadInput> for Error {
    fn from(error: BadInput) -> Self {
        Self::bad_request(error)
    }
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::BadInput(_) => Self::bad_request(error),
            QueryError::NotReady(_) => Self::temporary(ErrorKind::NotReady, error),
            QueryError::Busy | QueryError::TooSlow => Self::temporary(ErrorKind::Busy, error),
            QueryError::ShareUsed => Self::temporary(ErrorKind::RateLimited, error),
            QueryError::WatchlistShareUsed(wait) => Self::limited(error, wait),
            QueryError::Crashed => Self::internal(error),
            QueryError::Store(error) => Self::of_store(&error),
        }
    }
}
