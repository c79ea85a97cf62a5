//! Every error response, as `{error, detail}`. Internals go to the log and never to the caller.

use std::fmt::Display;

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{self, ErrorKind};
use crate::util::input::InputError;
use crate::util::limits::RetryAfter;
use crate::util::text::clean;

#[derive(Debug, Serialize, ToSchema)]
pub struct ApiError {
    #[serde(skip)]
    pub status: StatusCode,
    /// A stable code.
    pub error: &'static str,
    pub detail: String,
    #[serde(skip)]
    pub retry_after: Option<RetryAfter>,
}

impl ApiError {
    pub fn new(status: StatusCode, error: &'static str, detail: impl Display) -> Self {
        Self {
            status,
            error,
            detail: detail.to_string(),
            retry_after: None,
        }
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", detail)
    }

    pub fn unauthorized() -> Self {
        let detail = "this is private; send Authorization: Bearer TOKEN";
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
    }

    pub fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", detail)
    }

    pub fn method_not_allowed() -> Self {
        let detail = "this route does not take that method";
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
    }

    pub fn internal(cause: impl Display) -> Self {
        app::Error::internal(cause).into()
    }

    pub fn retry_header(&self) -> Option<[(HeaderName, u64); 1]> {
        Some([(header::RETRY_AFTER, self.retry_after?.seconds())])
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, self.retry_header(), challenge, Json(&self)).into_response()
    }
}

pub fn status_of(kind: ErrorKind) -> StatusCode {
    use ErrorKind::*;
    match kind {
        BadRequest | NotPublic | InvalidKind | InvalidPolicy => StatusCode::BAD_REQUEST,
        Unauthorized => StatusCode::UNAUTHORIZED,
        PaymentRequired => StatusCode::PAYMENT_REQUIRED,
        NotFound | NotStamped => StatusCode::NOT_FOUND,
        Conflict(_) | OutcomeRefused => StatusCode::CONFLICT,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        RateLimited | Crowded => StatusCode::TOO_MANY_REQUESTS,
        Settings | Internal => StatusCode::INTERNAL_SERVER_ERROR,
        Upstream => StatusCode::BAD_GATEWAY,
        Busy
        | NotReady
        | SwitchedOff
        | StorageLost
        | ChainUnavailable
        | Unquoted
        | GateUnavailable
        | FacilitatorUnavailable
        | SettlementPending => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl From<app::Error> for ApiError {
    fn from(error: app::Error) -> Self {
        if let Some(cause) = &error.cause {
            tracing::error!("a request failed: {cause}");
        }
        Self {
            status: status_of(error.kind),
            error: error.kind.code(),
            detail: error.detail,
            retry_after: error.retry_after,
        }
    }
}

impl From<InputError> for ApiError {
    fn from(error: InputError) -> Self {
        Self::bad_request(error)
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(clean(&rejection.body_text(), 200))
    }
}

impl From<PathRejection> for ApiError {
    fn from(rejection: PathRejection) -> Self {
        Self::bad_request(clean(&rejection.body_text(), 200))
    }
}
