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
use crate::util::text::decode_lossily as decode;

const HOUR: Duration = Duration::from_secs(3600);
const MAX_URL_CHARS: usize = 2048;

/// Why a self-check gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CheckError {
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    NotFound(&'static str),
    #[error("{0}; try again in {seconds} s", seconds = .1.seconds())]
    Limited(&'static str, RetryAfter),
    #[error("{0}")]
    Unreadable(String),
}

impl CheckError {
    fn field(name: &str, cause: impl std::fmt::Display) -> Self {
        Self::BadInput(format!("{name}: {cause}"))
    }

    fn hour_spent(wait: RetryAfter) -> Self {
        Self::Limited("this server has made its checks for the hour", wait)
    }
}

fn parse_url(field: &str, text: &str) -> Result<Url, CheckError> {
    if text.chars().count() > MAX_URL_CHARS {
        let cause = format!("the limit is {MAX_URL_CHARS} characters");
        return Err(CheckError::field(field, cause));
    }
    let mut url = Url::parse(text).map_err(|cause| {
        let cause = format!("{cause}; expected one like https://shop.example/path");
        CheckError::field(field, cause)
    })?;
    url.set_fragment(None);
    Ok(url)
}

fn refused(field: &str) -> impl Fn(Refusal) -> CheckError {
    move |why| CheckError::field(field, why)
}
