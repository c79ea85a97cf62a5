//! Runs `buyer.mjs` and `buyer.py` of `tests/rig/hooks`.
//!
//! An order is the work of one new client, as a JSON object:
//!
//! | Field | Holds |
//! |---|---|
//! | `style` | Which client, and how it is loaded |
//! | `key` | The wallet's private key |
//! | `rounds` | Lists of URLs. Those of one list are requested at once |
//! | `box`, `token`, `policy`, `fail_open`, `timeout` | The hook's options |
//! | `consent` | What a person answers to an `ask` |
//! | `meanwhile` | A request to decide that another process of the agent makes while the person is asked |
//! | `deposits` | What the client's own deposit strategy returns, call by call. The last repeats |
//! | `any_asset` | Turns off the client's own limits |
//! | `waits_for_box` | Repeats a request for as long as the box gives no decision |
//! | `unguarded` | Leaves out the hook |

use std::io::Seek;
use std::path::PathBuf;
use std::process::Command;

use alloy::primitives::{Address, B256};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::Ran;
use crate::outside::rig;

/// One client in JavaScript, and the sync and async ones in Python.
pub const MAIN_STYLES: [&str; 3] = ["fetch", "requests", "httpx"];
pub const HTTP_STYLES: [&str; 7] = [
    "fetch",
    "commonjs",
    "second-core",
    "axios",
    "axios-core",
    "requests",
    "httpx",
];
pub const WATCHED_MCP_STYLES: [&str; 3] = ["mcp-watched", "python-mcp-watched", "python-mcp-sync"];

#[derive(Debug, Deserialize)]
pub struct Round {
    pub signatures: usize,
    /// Each request's HTTP status, or its error.
    pub outcomes: Vec<String>,
}

/// An order with a wallet that has no history, and `fields` laid over it.
pub fn order(style: &str, box_url: &str, fields: &Value) -> Value {
    let mut order = json!({"style": style, "box": box_url, "key": key(0)});
    let fields = fields.as_object().unwrap().clone();
    order.as_object_mut().unwrap().extend(fields);
    order
}

pub fn key(number: usize) -> B256 {
    B256::repeat_byte(number as u8 + 1)
}

pub fn address_of(key: B256) -> Address {
    Address::from_private_key(&k256::ecdsa::SigningKey::from_slice(&key[..]).unwrap())
}

/// Runs the orders in turn, in one process for each language, and gives each order's rounds.
pub fn buy(orders: &[Value]) -> Vec<Vec<Round>> {
    let (python, javascript): (Vec<_>, Vec<_>) = orders.iter().partition(|order| is_python(order));
    let (mut python, mut javascript) = std::thread::scope(|scope| {
        let python = scope.spawn(|| run(&python));
        let javascript = run(&javascript);
        (python.join().unwrap().into_iter(), javascript.into_iter())
    });
    let next = |order| match is_python(order) {
        true => python.next().unwrap(),
        false => javascript.next().unwrap(),
    };
    orders.iter().map(next).collect()
}

fn is_python(order: &Value) -> bool {
    let style = order["style"].as_str().unwrap();
    ["requests", "httpx"].contains(&style) || style.starts_with("python")
}

fn run(orders: &[&Value]) -> Vec<Vec<Round>> {
    let Some(first) = orders.first() else {
        return Vec::new();
    };
    let hooks = PathBuf::from(std::env::var("HOOKS").expect("HOOKS is unset; run .ci/run"));
    let (program, script) = match is_python(first) {
        true => (hooks.join("py/bin/python"), rig("hooks/buyer.py")),
        false => ("node".into(), hooks.join("js/buyer.mjs")),
    };
    let mut input = tempfile::tempfile().unwrap();
    serde_json::to_writer(std::io::BufWriter::new(&input), orders).unwrap();
    input.rewind().unwrap();
    let output = Command::new(program).arg(script).stdin(input).output();
    serde_json::from_value(Ran::from(output.unwrap()).json()).unwrap()
}

/// An order, how many of its requests must succeed, and what each of the others must be told.
pub struct Case {
    pub order: Value,
    pub paid: usize,
    pub told: &'static str,
    pub signatures: usize,
}

impl Case {
    /// Each payment is one signature, and nothing else is signed.
    pub fn new(order: Value, paid: usize, told: &'static str) -> Self {
        Self {
            order,
            paid,
            told,
            signatures: paid,
        }
    }

    pub fn signing(self, signatures: usize) -> Self {
        Self { signatures, ..self }
    }
}

#[track_caller]
pub fn assert_cases(cases: &[Case]) {
    let orders = Vec::from_iter(cases.iter().map(|case| case.order.clone()));
    let mut failures = Vec::new();
    for (case, rounds) in cases.iter().zip(buy(&orders)) {
        let signatures: usize = rounds.iter().map(|round| round.signatures).sum();
        let outcomes = rounds.iter().flat_map(|round| &round.outcomes);
        let (paid, stopped): (Vec<_>, Vec<_>) = outcomes.partition(|outcome| *outcome == "200");
        let is_explained = stopped.iter().all(|outcome| outcome.contains(case.told));
        if (paid.len(), signatures) != (case.paid, case.signatures) || !is_explained {
            failures.push(format!("{}\n  gave {rounds:?}", case.order));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
