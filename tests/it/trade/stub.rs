//! A loopback server that answers each request with what a closure makes of its path and JSON.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Bytes;
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::harness::agent;

pub struct Stub {
    pub url: String,
    requests: Arc<AtomicUsize>,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Stub {
    /// `answer` may block. The body of a 402 also goes into the terms header.
    pub fn start(answer: impl Fn(&str, Value) -> (u16, Value) + Send + Sync + 'static) -> Self {
        let (answer, requests) = (Arc::new(answer), Arc::new(AtomicUsize::new(0)));
        let counter = requests.clone();
        let handler = async move |uri: Uri, body: Bytes| {
            counter.fetch_add(1, Ordering::SeqCst);
            let work = move || {
                answer(
                    uri.path(),
                    serde_json::from_slice(&body).unwrap_or_default(),
                )
            };
            let (status, json) = tokio::task::spawn_blocking(work).await.unwrap();
            let terms =
                (status == 402).then(|| [("payment-required", STANDARD.encode(json.to_string()))]);
            (
                StatusCode::from_u16(status).unwrap(),
                terms,
                axum::Json(json),
            )
                .into_response()
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(handler)).await });
        Self {
            url,
            requests,
            runtime: Some(runtime),
        }
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

pub fn forward(url: &str, body: &Value) -> (u16, Value) {
    let request = agent().post(url).content_type("application/json");
    let mut response = request.send(body.to_string()).unwrap();
    let json = serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default();
    (response.status().as_u16(), json)
}
