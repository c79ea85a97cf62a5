use axum::body::{Body, Bytes};
use axum::http::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

/// An answer of a simulated host.
#[derive(Clone, Default)]
pub struct Page {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    stall: Option<Stall>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stall {
    BeforeHead,
    BeforeBody,
}

impl Page {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            ..Self::default()
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::status(status)
            .header("content-type", "application/json")
            .body(body.to_string())
    }

    /// A 402 as the official version 2 seller sends it.
    pub fn payment_required(terms: &Value) -> Self {
        Self::json(402, &json!({})).header("payment-required", &STANDARD.encode(terms.to_string()))
    }

    /// Takes the request and never answers.
    pub fn silence() -> Self {
        Self {
            stall: Some(Stall::BeforeHead),
            ..Self::default()
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
    }

    /// Sends the head, and never the body.
    pub fn stalled_body(self) -> Self {
        Self {
            stall: Some(Stall::BeforeBody),
            ..self
        }
    }

    pub(super) async fn into_response(self) -> anyhow::Result<Response<Body>> {
        let body = match self.stall {
            Some(Stall::BeforeHead) => std::future::pending().await,
            Some(Stall::BeforeBody) => {
                Body::from_stream(futures_util::stream::pending::<std::io::Result<Bytes>>())
            }
            None => self.body.into(),
        };
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        Ok(response.body(body)?)
    }
}
