//! What handlers take from a request.

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;

use super::App;
use super::caller::Caller;
use super::error::ApiError;

/// Left as results, so that `?` refuses them in the handler's own kind of error.
pub type InPath<T> = Result<Path<T>, PathRejection>;
pub type InQuery<T> = Result<Query<T>, QueryRejection>;

/// The operations, and the caller whose limits they spend.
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
