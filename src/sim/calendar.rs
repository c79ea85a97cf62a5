//! A simulated OpenTimestamps calendar. It encodes proofs independently of the code under test.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use alloy::hex;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use sha2::{Digest, Sha256};

use super::Bitcoin;
use super::loopback::Loopback;
use crate::util::sync::Lock;

const APPEND: u8 = 0xf0;
const PREPEND: u8 = 0xf1;
const SHA256: u8 = 0x08;
const PENDING: [u8; 9] = hex!("00 83dfe30d2ef90c8e");
const IN_BITCOIN: [u8; 9] = hex!("00 0588960d73d71901");
const TRANSACTION_START: &[u8] = b"a simulated transaction";

pub struct Calendar {
    server: Loopback,
    bitcoin: Arc<Bitcoin>,
    book: Shared,
}

#[derive(Clone, Default, PartialEq)]
pub enum Conduct {
    #[default]
    Honest,
    Down,
    /// Holds each request until its conduct changes.
    Stalls,
    /// Sends these bytes as every answer.
    Sends(Vec<u8>),
    /// Names a block that does not hold the commitment.
    NamesAWrongBlock,
    /// Promises upgrades at this URL, and not at its own.
    RefersTo(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Requests {
    pub stamps: u64,
    pub upgrades: u64,
}

type Shared = Arc<Mutex<Book>>;
type Answer = Result<Vec<u8>, StatusCode>;

#[derive(Default)]
struct Book {
    url: String,
    conduct: Conduct,
    requests: Requests,
    waiting: Vec<Vec<u8>>,
    heights: HashMap<String, u64>,
}

impl Calendar {
    pub fn start(bitcoin: &Arc<Bitcoin>) -> std::io::Result<Self> {
        let book = Shared::default();
        let router = Router::new()
            .route("/digest", post(stamp))
            .route("/timestamp/{commitment}", get(upgrade))
            .with_state(book.clone());
        let server = Loopback::serve(router)?;
        book.locked().url = server.url();
        Ok(Self {
            server,
            bitcoin: bitcoin.clone(),
            book,
        })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn set(&self, conduct: Conduct) {
        self.book.locked().conduct = conduct;
    }

    pub fn requests(&self) -> Requests {
        self.book.locked().requests
    }

    /// Puts each waiting commitment into a block of this time.
    pub fn mine(&self, time: u64) {
        let mut book = self.book.locked();
        for commitment in std::mem::take(&mut book.waiting) {
            let transaction = [TRANSACTION_START, &commitment].concat();
            let height = self.bitcoin.mine(&transaction, time);
            book.heights.insert(hex::encode(commitment), height);
        }
    }

    /// TOML settings that anchor at `calendars`, and read headers from their simulated Bitcoin.
    pub fn settings(calendars: &[Self]) -> String {
        let urls: Vec<String> = calendars.iter().map(Self::url).collect();
        let esplora = calendars.first().map(|first| first.bitcoin.url());
        format!(
            "anchor.calendars = {urls:?}\nanchor.upgrade_from = {urls:?}\nanchor.esplora_url = {:?}\n",
            esplora.unwrap_or_default()
        )
    }
}

async fn stamp(State(book): State<Shared>, digest: Bytes) -> Answer {
    book.locked().requests.stamps += 1;
    let url = match conduct(&book).await {
        Conduct::Down => return Err(StatusCode::SERVICE_UNAVAILABLE),
        Conduct::Sends(bytes) => return Ok(bytes),
        Conduct::RefersTo(url) => url,
        _ => book.locked().url.clone(),
    };
    let (nonce, serial) = (
        fastrand::u128(..).to_be_bytes(),
        fastrand::u32(..).to_be_bytes(),
    );
    let hash = Sha256::digest([&digest[..], &nonce].concat());
    book.locked().waiting.push([&serial[..], &hash].concat());
    let steps = [
        with_bytes(&[APPEND], &nonce),
        vec![SHA256],
        with_bytes(&[PREPEND], &serial),
        with_bytes(&PENDING, &with_bytes(&[], url.as_bytes())),
    ];
    Ok(steps.concat())
}

async fn upgrade(State(book): State<Shared>, Path(commitment): Path<String>) -> Answer {
    book.locked().requests.upgrades += 1;
    let height = match conduct(&book).await {
        Conduct::Down => return Err(StatusCode::SERVICE_UNAVAILABLE),
        Conduct::Sends(bytes) => return Ok(bytes),
        Conduct::NamesAWrongBlock => Some(0),
        _ => book.locked().heights.get(&commitment).copied(),
    };
    let steps = [
        with_bytes(&[PREPEND], TRANSACTION_START),
        vec![SHA256, SHA256],
        with_bytes(&IN_BITCOIN, &leb128(height.ok_or(StatusCode::NOT_FOUND)?)),
    ];
    Ok(steps.concat())
}

/// The calendar's current behaviour, once it is no longer `Stalls`.
async fn conduct(book: &Shared) -> Conduct {
    loop {
        let conduct = book.locked().conduct.clone();
        if conduct != Conduct::Stalls {
            return conduct;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn with_bytes(tag: &[u8], bytes: &[u8]) -> Vec<u8> {
    [tag, &leb128(bytes.len() as u64), bytes].concat()
}

fn leb128(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}
