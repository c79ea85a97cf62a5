//! What handlers take from a request.

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, AsHeaderName};
use axum::http::request::Parts;
use serde_json::Map;

use super::error::ApiError;
use crate::app::{App, Caller, ReportInput};
use crate::util::input::{self, Field, Input};
use crate::util::text::clean;

/// These are results, so that a handler's `?` turns a rejection into its own error type.
pub type InPath<T> = Result<Path<T>, PathRejection>;
pub type InQuery<T> = Result<Query<T>, QueryRejection>;

/// The application, and the caller against whose limits this request counts.
pub struct Visit {
    pub app: Arc<App>,
    pub caller: Caller,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let caller = head.extensions.get().copied();
        Ok(Self {
            app: app.clone(),
            caller: caller.ok_or_else(|| ApiError::internal("the caller was not identified"))?,
        })
    }
}

/// A request's query, to be read as an operation's input.
pub struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self(Query::try_from_uri(&head.uri)?.0))
    }
}

impl Params {
    /// Adds a field that the path holds.
    pub fn with(mut self, name: &str, value: String) -> Self {
        self.0.push((name.to_owned(), value));
        self
    }

    /// The report that a path's digest names, with the secret of its link.
    pub fn report(self, digest: InPath<String>) -> Result<ReportInput, ApiError> {
        self.with("digest", digest?.0).read_ignoring_others()
    }

    /// Refuses a parameter that the input does not have, since it is likely misspelt.
    pub fn read<T: Input>(self) -> Result<T, ApiError> {
        match self.0.iter().find(|(name, _)| !takes::<T>(name)) {
            Some((name, _)) => Err(ApiError::bad_request(format!(
                "{}: there is no such parameter",
                clean(name, 60)
            ))),
            None => self.read_ignoring_others(),
        }
    }

    pub fn read_ignoring_others<T: Input>(self) -> Result<T, ApiError> {
        let mut sent = Map::new();
        for (name, value) in self.0.into_iter().filter(|(name, _)| takes::<T>(name)) {
            if sent.insert(name.clone(), value.into()).is_some() {
                return Err(ApiError::bad_request(format!("{name}: it is given twice")));
            }
        }
        Ok(input::read(sent.into())?)
    }
}

fn takes<T: Input>(name: &str) -> bool {
    let mut fields = input::fields(input::schema_of::<T>()).filter(Field::is_scalar);
    fields.any(|field| field.name == name)
}

/// `None` if the header is missing, or is not visible ASCII.
pub fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// What follows `scheme` in the `Authorization` header.
pub fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = header_text(headers, AUTHORIZATION)?.split_once(' ')?;
    given
        .eq_ignore_ascii_case(scheme)
        .then(|| credentials.trim())
}
