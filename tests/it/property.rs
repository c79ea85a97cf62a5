//! Random chains, faults, reorgs and restarts, against the model.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use alloy::primitives::Address;
use coldread::sim::{ByHash, Canned, Chain, Faults, LogTimes, Scripted, Transfer, wallet};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::first_verdict::{BLOCKS, add_seller, crowded_chain};
use crate::full_index;
use crate::harness::{HOUR, Install, Server, eventually, now, with_node};
use crate::model::{self, SWEEPER, joined};

pub fn someone(random: &mut Rng) -> Address {
    let crowd = [3, 8, 40][random.usize(..3)];
    match random.u8(..40) {
        0 => SWEEPER.parse().unwrap(),
        _ => wallet(&random.u8(..crowd).to_string()),
    }
}

fn transaction(random: &mut Rng) -> Vec<Transfer> {
    let transfer = |_| Transfer {
        from: someone(random),
        to: someone(random),
        units: [0, 99, 100, 5000, 1 << 63][random.usize(..5)],
        authorized: random.bool(),
    };
    (0..3).map(transfer).collect()
}

fn grow(chain: &Scripted, random: &mut Rng, blocks: u64) {
    if random.bool() {
        let (blocks, seconds) = [(5, 1), (1, 2), (1, 30), (10, 1)][random.usize(..4)];
        chain.change_pace(random.u64(..HOUR), blocks, seconds);
    }
    let head = chain.head();
    for _ in 0..random.u64(..blocks / 4 + 2) {
        chain.put(head + random.u64(1..=blocks), &transaction(random));
    }
    chain.mine_to(head + blocks);
}

pub fn random_faults(random: &mut Rng) -> Faults {
    let refusal = Canned::error(200, -32000, ["range too wide", "nope"][random.usize(..2)]);
    Faults {
        range_cap: random
            .bool()
            .then(|| (random.u64(40..400), refusal.clone())),
        result_cap: random.bool().then(|| random.usize(100..400)),
        batch_cap: random.bool().then(|| (random.usize(2..12), refusal)),
        by_hash: [ByHash::Fails, ByHash::AnswersEmpty, ByHash::Unsupported][random.usize(..3)],
        log_times: [LogTimes::Present, LogTimes::Absent, LogTimes::Zero][random.usize(..3)],
        scrambles: random.bool(),
        gzip: random.bool(),
        flakiness: random.f64() * 0.04,
        garbling: random.f64() * 0.1,
        ..Faults::default()
    }
}

/// As [`random_faults`], with a backend that leaves logs out and says nothing.
pub fn silent_faults(random: &mut Rng, head: u64) -> Faults {
    let mut faults = random_faults(random);
    faults.faulty_one_in = 3;
    match random.u8(..4) {
        0 => faults.logs_start_at = head.saturating_sub(random.u64(..1500)),
        1 => faults.logs_lag = random.u64(1..60),
        2 => faults.logs_cut_at = Some(random.usize(30..90)),
        _ => (faults.logs_cut_at, faults.faulty_one_in) = (Some(random.usize(40..90)), 1),
    }
    faults.state_from = [0, head.saturating_sub(128)][random.usize(..2)];
    faults.next_head_ahead = [0, 0, 41 * 24 * HOUR][random.usize(..3)];
    faults
}

/// A chain, and each fork that it has left. An answer may be about any of them.
pub struct Forks {
    chain: Arc<Scripted>,
    left: Vec<Scripted>,
    /// The distinct `ok` answers under `demand/3`, by their text without the lag.
    default_demands: RefCell<BTreeMap<String, Value>>,
}

impl Forks {
    pub fn of(chain: &Arc<Scripted>) -> Self {
        Self {
            chain: chain.clone(),
            left: Vec::new(),
            default_demands: RefCell::default(),
        }
    }

    pub fn reorg(&mut self, depth: u64, length: u64, transfers: &[Transfer]) {
        self.left.push(self.chain.up_to(u64::MAX));
        self.chain.reorg(depth, length, transfers);
    }

    /// The chain that an `ok` answer claims to be about, up to its last block.
    pub fn behind(&self, answer: &Value) -> Option<Scripted> {
        let block = answer["window"]["to_block"].as_u64();
        let block = block.filter(|_| answer["status"] == "ok")?;
        let fork = self.newest_first().find(|fork| is_about(fork, answer));
        Some(
            fork.unwrap_or_else(|| panic!("no such block: {answer}"))
                .up_to(block),
        )
    }

    fn newest_first(&self) -> impl Iterator<Item = &Scripted> {
        self.left.iter().chain([&*self.chain]).rev()
    }

    /// If the summary is `ok`, it must be the model's at its own last block, which is given.
    #[track_caller]
    pub fn hold_summary(&self, answer: &Value, subjects: &[Address], seconds: u64) -> Option<u64> {
        let then = self.behind(answer)?;
        model::assert_has(answer, model::summary(&then, subjects, seconds));
        Some(then.head())
    }

    /// The same for a demand, which says itself how much history it had.
    #[track_caller]
    pub fn hold_demand(&self, answer: &Value, subjects: &[Address], seconds: u64) -> Option<u64> {
        let then = self.behind(answer)?;
        let oldest = answer["history_from_block"].as_u64().unwrap();
        if answer["rules"] == "demand/2" {
            model::assert_has(
                answer,
                model::demand_since(oldest, &then, subjects, seconds),
            );
            return Some(then.head());
        }
        let funding_unread = answer["funding_unread"] == true;
        let figures = model::demand_3_since(oldest, &then, subjects, seconds, funding_unread);
        model::assert_has(answer, figures);
        let mut kept = answer.clone();
        kept["window"]["lag_seconds"].take();
        self.default_demands
            .borrow_mut()
            .insert(kept.to_string(), kept);
        Some(then.head())
    }

    /// Compares each `demand/3` answer that was held so far, whole, with that of a full index of
    /// its fork. Gives their number.
    pub fn hold_against_full_indexes(&self) -> usize {
        let mut answers = Vec::from_iter(self.default_demands.take().into_values());
        let count = answers.len();
        for fork in self.newest_first() {
            let own = answers.extract_if(.., |answer| is_about(fork, answer));
            full_index::assert_all_equal(fork, own.collect());
        }
        assert!(answers.is_empty(), "{answers:?}");
        count
    }
}

fn is_about(fork: &Scripted, answer: &Value) -> bool {
    let window = &answer["window"];
    let block = window["to_block"].as_u64().unwrap();
    block <= fork.head() && json!(fork.hash(block)) == window["to_block_hash"]
}

struct Question {
    subjects: Vec<Address>,
    seconds: u64,
}

impl Question {
    fn random(random: &mut Rng) -> Self {
        let mut subjects = vec![someone(random), someone(random)];
        subjects.truncate(random.usize(1..3));
        Self {
            subjects,
            seconds: random.u64(1..12 * HOUR),
        }
    }

    /// Gives the hash of the last block of an `ok` answer.
    fn ask(&self, server: &Server, forks: &Forks) -> Option<Value> {
        let (subjects, seconds) = (joined(&self.subjects), self.seconds);
        let path = format!("/v1/payers/{subjects}?window={seconds}s&limit=1000");
        let mut answer = server.get(&path).json["summary"].take();
        forks.hold_summary(&answer, &self.subjects, seconds)?;
        Some(answer["window"]["to_block_hash"].take())
    }
}

fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (chain, node) = with_node(Scripted::starting(0, now() - 20 * HOUR, 1, 2));
    (0..3).for_each(|_| grow(&chain, &mut random, 500));
    let scope = ["all", "watchlist"][seed as usize % 2];
    let settings = "indexer.backfill = '10d'\npayers.max_lag = '10d'";
    let install = Install::on(&node, &format!("{settings}\nindexer.scope = '{scope}'"));
    node.set(|faults| *faults = silent_faults(&mut random, chain.head()));
    let (mut server, mut forks) = (install.serve(), Forks::of(&chain));
    let questions = [(); 3].map(|()| Question::random(&mut random));
    for _ in 0..3 {
        for _ in 0..6 {
            node.set(|faults| *faults = silent_faults(&mut random, chain.head()));
            let size = 1 << random.u64(..10);
            match random.u8(..5) {
                0 => forks.reorg(size, size + random.u64(..3), &transaction(&mut random)),
                1 => {
                    drop(server);
                    forks.reorg(size, size, &transaction(&mut random));
                    server = install.serve();
                }
                _ => grow(&chain, &mut random, size),
            }
            for question in &questions {
                std::thread::sleep(std::time::Duration::from_millis(random.u64(..40)));
                question.ask(&server, &forks);
            }
        }
        // Waiting only lets the index catch up: any `ok` answer on the way must be right too.
        let head = json!(chain.hash(chain.head()));
        for question in &questions {
            eventually(|| match question.ask(&server, &forks) {
                Some(hash) if hash == head => Ok(()),
                _ => Err(format!(
                    "{}\n{}",
                    server.get("/v1/status").json,
                    server.log()
                )),
            });
        }
        if scope == "all" {
            let all = chain.transfers().len();
            server.wait_for("/v1/status", |status| status["transfers"] == all);
        }
    }
}

/// `SEEDS=100..200` runs others.
pub fn for_each_seed(default: std::ops::Range<u64>, run: fn(u64)) {
    let chosen = std::env::var("SEEDS").ok().map(|text| {
        let (from, to) = text.split_once("..").unwrap();
        from.parse().unwrap()..to.parse().unwrap()
    });
    let seeds: Vec<u64> = chosen.unwrap_or(default).collect();
    for together in seeds.chunks(4) {
        std::thread::scope(|scope| {
            for &seed in together {
                let thread = std::thread::Builder::new().name(format!("seed {seed}"));
                thread.spawn_scoped(scope, move || run(seed)).unwrap();
            }
        });
    }
}

#[test]
fn every_ok_summary_equals_the_model_through_faults_reorgs_and_kills() {
    for_each_seed(0..8, run);
}

/// Sellers are asked about at random times during a slow backfill, while the chain moves and forks.
fn ask_during_a_backfill(seed: u64) {
    const WINDOW: u64 = 5 * 24 * HOUR;
    let mut random = Rng::with_seed(seed);
    let (chain, node) = crowded_chain();
    let funders = ["exchange", "seller 1", "friend"];
    let sellers = [0, 1, 2].map(|n| add_seller(&chain, &format!("seller {n}"), funders[n]));
    chain.change_pace(1, 5, 1);
    node.set(|faults| {
        (faults.result_cap, faults.scrambles) = (Some(random.usize(150..400)), random.bool());
        (faults.logs_lag, faults.faulty_one_in) = (random.u64(..20), 3);
    });
    let scope = ["all", "watchlist"][seed as usize % 2];
    let settings = format!("indexer.backfill = '14d'\nindexer.scope = '{scope}'");
    let install = Install::on(&node, &settings);
    let (server, mut forks) = (install.serve(), Forks::of(&chain));
    let (mut asked, mut judged) = (1, [[false; 2]; 3]);
    eventually(|| {
        let seller = sellers[random.usize(..3)];
        let buyer = wallet(&format!("buyer {} of seller 0", random.u8(..14)));
        let mut transfers = vec![Transfer::plain(wallet("near"), wallet("far"), 700)];
        transfers
            .extend((random.u8(..8) == 0).then(|| Transfer::authorized(buyer, seller, 10_000)));
        match random.u8(..60) {
            0 if chain.head() > BLOCKS + 4 => forks.reorg(3, 4, &transfers),
            _ => _ = chain.mine(&[&transfers]),
        }
        asked = sellers.len().min(asked + usize::from(random.u8(..10) == 0));
        let turn = random.usize(..asked);
        let seller = sellers[turn];
        let version = random.usize(..2);
        let rules = ["&rules=demand/2", ""][version];
        let path = format!("/v1/demand/{seller}?window={WINDOW}s&limit=1000{rules}");
        let answer = server.get(&path).json["demand"].take();
        let is_ok = forks.hold_demand(&answer, &[seller], WINDOW).is_some();
        judged[turn][version] |= is_ok && answer["history_complete"] == true;
        let state = || format!("{answer}\n{}", server.get("/v1/status").json);
        (judged == [[true; 2]; 3]).then_some(()).ok_or_else(state)
    });
    drop(server);
    assert!(forks.hold_against_full_indexes() >= sellers.len());
}

#[test]
fn every_ok_demand_equals_the_model_and_a_full_index_while_questions_arrive_during_a_backfill() {
    for_each_seed(0..2, ask_during_a_backfill);
}
