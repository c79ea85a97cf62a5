//! A JSON-RPC node on loopback, in a thread of its own.

mod calls;
mod state;

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::write::GzEncoder;

use self::calls::CallOutcome;
use super::chain::Chain;
use super::faults::{Canned, Faults};
use super::loopback::Loopback;
use crate::util::sync::Lock;

/// Stops when dropped.
pub struct Node {
    server: Loopback,
    shared: Arc<Shared>,
}

/// What a node has been asked.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// Each call of a batch counts, and so does one that was refused.
    pub calls: u64,
    /// Calls for the newest header.
    pub polls: u64,
    pub rate_limited: u64,
    pub headers: u64,
    pub transactions: u64,
    /// When each request for a range of logs came, and for how many blocks.
    pub log_requests: Vec<(Instant, u64)>,
    pub logs_sent: u64,
    /// For each answer with logs: whether it was for certain wallets, and how many logs it had.
    pub log_answers: Vec<(bool, usize)>,
    pub bytes_sent: u64,
    pub most_in_flight: u64,
    /// The fields of [`Faults`] that have changed some answer.
    pub faults_fired: BTreeSet<&'static str>,
    in_flight: u64,
}

struct Shared {
    chain: Arc<dyn Chain>,
    faults: Mutex<Faults>,
    traffic: Mutex<Traffic>,
    random: Mutex<fastrand::Rng>,
    /// When the calls of the last second were let in.
    admitted: Mutex<VecDeque<Instant>>,
}

impl Node {
    pub fn start(chain: Arc<dyn Chain>) -> std::io::Result<Self> {
        let shared = Arc::new(Shared {
            chain,
            admitted: Mutex::default(),
            faults: Mutex::default(),
            traffic: Mutex::default(),
            random: Mutex::new(fastrand::Rng::with_seed(402)),
        });
        let router = Router::new().fallback(answer).with_state(shared.clone());
        let server = Loopback::serve(router)?;
        Ok(Self { server, shared })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn set(&self, change: impl FnOnce(&mut Faults)) {
        change(&mut self.shared.faults.locked());
    }

    pub fn traffic(&self) -> Traffic {
        self.shared.traffic.locked().clone()
    }
}

struct InFlight(Arc<Shared>);

impl InFlight {
    fn begin(shared: &Arc<Shared>) -> Self {
        let mut traffic = shared.traffic.locked();
        traffic.in_flight += 1;
        traffic.most_in_flight = traffic.most_in_flight.max(traffic.in_flight);
        Self(shared.clone())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.traffic.locked().in_flight -= 1;
    }
}

async fn answer(State(shared): State<Arc<Shared>>, headers: HeaderMap, request: Bytes) -> Response {
    let _in_flight = InFlight::begin(&shared);
    let (delay, gzip) = {
        let faults = shared.faults.locked();
        (faults.delay, faults.gzip)
    };
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    let node = shared.clone();
    let outcome = tokio::task::spawn_blocking(move || calls::answer(&node, &request));
    let mut pieces = match outcome.await {
        Ok(CallOutcome::Json(pieces)) => pieces,
        Ok(CallOutcome::Canned(canned)) => return canned_response(canned),
        Ok(CallOutcome::Hang) | Err(_) => return std::future::pending().await,
    };
    let mut response = Response::builder().header(header::CONTENT_TYPE, "application/json");
    let accepted = headers
        .get(header::ACCEPT_ENCODING)
        .and_then(|v| v.to_str().ok());
    if gzip && accepted.is_some_and(|encodings| encodings.contains("gzip")) {
        shared.note_fired("gzip");
        response = response.header(header::CONTENT_ENCODING, "gzip");
        pieces = vec![compress(&pieces).unwrap_or_default()];
    }
    let length: usize = pieces.iter().map(Vec::len).sum();
    shared.traffic.locked().bytes_sent += length as u64;
    let body = futures_util::stream::iter(pieces.into_iter().map(Ok::<_, Infallible>));
    let response = response.header(header::CONTENT_LENGTH, length);
    response.body(Body::from_stream(body)).unwrap_or_default()
}

fn compress(pieces: &[Vec<u8>]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    pieces
        .iter()
        .try_for_each(|piece| encoder.write_all(piece))?;
    encoder.finish()
}

fn canned_response(canned: Canned) -> Response {
    let status = StatusCode::from_u16(canned.status).unwrap_or_default();
    let mut response = (status, canned.body).into_response();
    let headers = response.headers_mut();
    if canned.is_gzip {
        headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    if let Some(seconds) = canned.retry_after {
        headers.insert(header::RETRY_AFTER, seconds.into());
    }
    response
}
