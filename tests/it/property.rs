//! Random chains, faults, reorgs and restarts, against the model.

use alloy::primitives::Address;
use coldread::sim::{ByHash, Canned, Chain, Faults, LogTimes, Scripted, Transfer, wallet};
use fastrand::Rng;

use crate::harness::{HOUR, Install, eventually, now, with_node};
use crate::model::{self, SWEEPER, compare, joined};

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
        ..Faults::default()
    }
}

fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (chain, node) = with_node(Scripted::starting(0, now() - 20 * HOUR, 1, 2));
    (0..3).for_each(|_| grow(&chain, &mut random, 500));
    let install = Install::on(&node, "indexer.backfill = '10d'");
    let mut server = install.serve();
    for _ in 0..3 {
        for _ in 0..6 {
            node.set(|faults| *faults = random_faults(&mut random));
            let size = 1 << random.u64(..10);
            match random.u8(..5) {
                0 => chain.reorg(size, size + random.u64(..3), &transaction(&mut random)),
                1 => {
                    drop(server);
                    chain.reorg(size, size, &transaction(&mut random));
                    server = install.serve();
                }
                _ => grow(&chain, &mut random, size),
            }
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..80)));
        }
        for _ in 0..4 {
            let mut subjects = vec![someone(&mut random), someone(&mut random)];
            subjects.truncate(random.usize(1..3));
            let seconds = random.u64(1..12 * HOUR);
            let expected = model::summary(&chain, &subjects, seconds);
            let path = format!(
                "/v1/payers/{}?window={seconds}s&limit=1000",
                joined(&subjects)
            );
            eventually(|| {
                let difference = compare(&expected, &server.get(&path).json["summary"]);
                difference.map_err(|at| {
                    format!(
                        "seed {seed}{at}\n{}\n{}",
                        server.get("/v1/status").json,
                        server.log()
                    )
                })
            });
        }
        server.wait_for("/v1/status", |status| {
            status["transfers"] == chain.transfers().len()
        });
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
            together
                .iter()
                .for_each(|&seed| drop(scope.spawn(move || run(seed))))
        });
    }
}

#[test]
fn summaries_equal_the_model_through_faults_reorgs_and_kills() {
    for_each_seed(0..8, run);
}
