//! Checks that sellers run on their own service. None of them pays, signs, stores a result or logs
//! what was checked.

mod cache;
pub mod ownership;
pub mod repo;
pub mod x402;

use std::time::Duration;

use url::Url;

use crate::net::Refusal;
use crate::util::limits::RetryAfter;
use crate::util::text::{self, decode_lossily as decode};

const HOUR: Duration = Duration::from_secs(3600);

/// Why a self-check gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SelfCheckError {
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    NotFound(&'static str),
    #[error("{0}; try again in {seconds} s", seconds = .1.seconds())]
    Limited(&'static str, RetryAfter),
    #[error("{0}")]
    Unreadable(String),
}

impl SelfCheckError {
    fn field(name: &str, cause: impl std::fmt::Display) -> Self {
        Self::BadInput(format!("{name}: {cause}"))
    }

    fn hour_spent(wait: RetryAfter) -> Self {
        Self::Limited("this server has made its checks for the hour", wait)
    }
}

fn parse_url(field: &str, typed: &str) -> Result<Url, SelfCheckError> {
    text::parse_url(typed).map_err(|cause| SelfCheckError::field(field, cause))
}

fn refused(field: &str) -> impl Fn(Refusal) -> SelfCheckError {
    move |why| SelfCheckError::field(field, why)
}
