//! What the routes and the tools of the gate and the market checks share: their input's headers,
//! and their own format of errors.

use axum::Json;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::error::ApiError;
use super::extract::header_text;
use crate::app::{self, ErrorKind, MarketInput};
use crate::trade::market::MarketCheck;
use crate::trade::paywall::Conflict;
use crate::x402::{TERMS_HEADER, payment};

pub fn market_input(
    check: MarketCheck,
    body: Value,
    payment: Option<Value>,
    headers: &HeaderMap,
) -> MarketInput {
    let key = payment::IDEMPOTENCY_HEADERS
        .iter()
        .find_map(|name| headers.get(*name));
    MarketInput {
        check,
        body,
        payment,
        idempotency_key: key.map(|key| key.as_bytes().to_vec()),
        dialled_host: header_text(headers, header::HOST).map(str::to_owned),
    }
}

pub struct TradeRefusal {
    error: ApiError,
    /// `None` if the request never reached its operation.
    kind: Option<ErrorKind>,
    terms: Option<Box<Value>>,
}

/// `message` repeats `detail`, for clients of verify402.
#[derive(Serialize, ToSchema)]
pub struct TradeError<'a> {
    error: &'static str,
    detail: &'a str,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    conflict: Option<Conflict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quote_status: Option<&'static str>,
}

impl TradeRefusal {
    pub fn body(&self) -> Value {
        if let Some(terms) = &self.terms {
            return json!(terms);
        }
        json!(TradeError {
            error: self.error.error,
            detail: &self.error.detail,
            message: &self.error.detail,
            conflict: match self.kind {
                Some(ErrorKind::Conflict(conflict)) => Some(conflict),
                _ => None,
            },
            quote_status: (self.kind == Some(ErrorKind::Unquoted)).then_some("failed"),
        })
    }
}

impl IntoResponse for TradeRefusal {
    fn into_response(self) -> Response {
        let wait = self.error.retry_header();
        let terms = self
            .terms
            .as_ref()
            .map(|terms| [(TERMS_HEADER, payment::encode(terms))]);
        (self.error.status, wait, terms, Json(self.body())).into_response()
    }
}

impl From<ApiError> for TradeRefusal {
    fn from(error: ApiError) -> Self {
        Self {
            error,
            kind: None,
            terms: None,
        }
    }
}

impl From<app::Error> for TradeRefusal {
    fn from(mut error: app::Error) -> Self {
        Self {
            kind: Some(error.kind),
            terms: error.terms.take(),
            error: error.into(),
        }
    }
}
