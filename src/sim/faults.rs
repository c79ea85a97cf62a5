//! The faults and limits that a simulated node can have. By default it has none.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::json;

/// What a node answers when it is asked for a transaction.
#[derive(Clone, Copy, Default)]
pub enum Transactions {
    #[default]
    Served,
    Pruned,
    Unsupported,
}

#[derive(Default)]
pub struct Faults {
    pub transactions: Transactions,
    pub chain_id: Option<u64>,
    pub delay: Duration,
    pub gzip: bool,
    /// The maximum blocks per log request, and the response when that is exceeded.
    pub range_cap: Option<(u64, Canned)>,
    /// The maximum logs per response. The error suggests a range that fits.
    pub result_cap: Option<usize>,
    /// The maximum contract addresses per log filter, and the response when that is exceeded.
    pub address_cap: Option<(usize, Canned)>,
    /// The maximum calls per batch, and the response when that is exceeded.
    pub batch_cap: Option<(usize, Canned)>,
    /// Log requests wider than this are never answered.
    pub hangs_over: Option<u64>,
    /// Log requests wider than this get no logs and no error.
    pub empty_over: Option<u64>,
    /// The answer to any log request that touches these blocks.
    pub refuses: Option<(RangeInclusive<u64>, Canned)>,
    /// Answers for the next log requests, one each.
    pub next_log_answers: VecDeque<Canned>,
    /// The log backend silently omits blocks after this one.
    pub logs_stop_at: Option<u64>,
    /// The log backend has pruned the blocks before this one, and silently omits them.
    pub logs_start_at: u64,
    /// The log backend is this many blocks behind the head.
    pub logs_lag: u64,
    /// A request that ends past the backend's newest block gets no logs at all.
    pub is_blank_past_its_head: bool,
    /// The log backend silently truncates each response to this many logs.
    pub logs_cut_at: Option<usize>,
    /// Only one log request in this many, at random, reaches the faulty backend described above.
    pub faulty_one_in: u64,
    /// The logs of these blocks are left out of every answer.
    pub hides: Option<RangeInclusive<u64>>,
    /// One log is left out of the next answers that should have it.
    pub loses: Option<LostLog>,
    /// The answer to a request for a header before this block.
    pub headers_from: Option<(u64, Canned)>,
    /// Headers have no `logsBloom`.
    pub lacks_blooms: bool,
    /// The next `latest` header is dated this many seconds later than it is.
    pub next_head_ahead: u64,
    /// Each call of a batch counts, and a batch that is over the limit is refused whole.
    pub calls_a_second: Option<usize>,
    /// The share of requests that get a cut body or an HTML page.
    pub garbling: f64,
    /// Calls at an older block are refused.
    pub state_from: u64,
    pub by_hash: ByHash,
    pub log_times: LogTimes,
    /// Logs come shuffled, and some twice.
    pub scrambles: bool,
    /// The share of requests that get a transient error, a truncated body, or lagging logs.
    pub flakiness: f64,
    /// Runs once, between making the next log answer and sending it.
    pub during_next_logs: Option<Box<dyn FnOnce() + Send>>,
}

#[derive(Clone, Copy)]
pub struct LostLog {
    pub block: u64,
    pub log_index: u64,
    /// How many answers lack it.
    pub answers: u32,
}

/// What a log request by hash gets for a block that the backend lacks.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ByHash {
    #[default]
    Fails,
    AnswersEmpty,
    Unsupported,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum LogTimes {
    #[default]
    Present,
    Absent,
    Zero,
}

/// A whole HTTP answer.
#[derive(Clone, Debug)]
pub struct Canned {
    pub status: u16,
    pub body: Vec<u8>,
    pub is_gzip: bool,
    pub retry_after: Option<u64>,
}

impl Canned {
    pub fn text(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            body: body.into(),
            is_gzip: false,
            retry_after: None,
        }
    }

    pub fn error(status: u16, code: i64, message: &str) -> Self {
        let error = json!({"code": code, "message": message});
        Self::text(
            status,
            json!({"jsonrpc": "2.0", "id": 0, "error": error}).to_string(),
        )
    }

    pub(super) fn garbled(random: &mut fastrand::Rng) -> Self {
        match random.u8(..3) {
            0 => Self::text(200, "<html><title>Just a moment</title></html>"),
            1 => Self::text(502, "<html><title>Bad gateway</title></html>"),
            _ => Self::text(200, r#"{"jsonrpc":"2.0","id":0,"result":[{"address":"0x83"#),
        }
    }

    pub(super) fn passing_trouble(random: &mut fastrand::Rng) -> Self {
        match random.u8(..5) {
            0 => Self::error(429, -32016, "slow down"),
            1 => Self::error(200, -32000, "something odd happened"),
            2 | 3 => Self::garbled(random),
            _ => Self::text(503, r#"{"error":"no backend is up"}"#),
        }
    }
}

impl Faults {
    /// The reported limits of the three default endpoints: the first caps results and addresses,
    /// and has no blocks before `oldest`; the second has all history but a narrow range; the third
    /// serves no logs.
    pub fn like_the_defaults(oldest: u64) -> [Self; 3] {
        let archive = Canned::error(403, -32602, "Archive data needs a personal token");
        let blocked = "Request blocked. Details: blocked parameter: params.0.address.#";
        let narrow = Canned::error(200, -32602, "invalid params: range is over 1000 blocks");
        let limited = Canned::error(429, -32011, "request limit reached");
        let batch = Canned::error(200, -32014, "a batch may hold 10 calls");
        [
            Self {
                result_cap: Some(20_000),
                address_cap: Some((5, Canned::error(403, -32602, blocked))),
                refuses: Some((0..=oldest.saturating_sub(1), archive)),
                ..Self::default()
            },
            Self {
                range_cap: Some((1000, narrow)),
                ..Self::default()
            },
            Self {
                refuses: Some((0..=u64::MAX, limited)),
                batch_cap: Some((10, batch)),
                ..Self::default()
            },
        ]
    }
}
