//! Compares `ok` demand answers, whole, with those of an index that has read every transfer.

use std::sync::Arc;

use coldread::sim::{Chain, Node, Scripted};
use serde_json::Value;

use crate::harness::Install;

fn block(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// `answers` are about blocks of `chain`, and were asked for with `limit=1000`.
///
/// An answer says itself how much history it had. The full index is cut back to the same first
/// block, and asked about the same window and last block.
pub fn assert_all_equal(chain: &Scripted, mut answers: Vec<Value>) {
    answers.sort_by_key(|answer| block(&answer["history_from_block"]));
    let Some(oldest) = answers.first().map(|a| block(&a["history_from_block"])) else {
        return;
    };
    let node = Node::start(Arc::new(chain.up_to(u64::MAX))).unwrap();
    let seconds = chain.time(chain.head()) - chain.time(oldest) + 60;
    let full = Install::on(&node, &format!("indexer.backfill = '{seconds}s'"));
    let mut first_block = block(&full.sync()["coverage"][0]["from_block"]);
    for answer in answers {
        let history_from = block(&answer["history_from_block"]);
        if history_from > first_block {
            full.json(&["reindex", &format!("{first_block}-{}", history_from - 1)]);
            first_block = history_from;
        }
        assert_equal(answer, &full);
    }
}

fn assert_equal(mut answer: Value, full: &Install) {
    let subjects = answer["pay_to"].as_array().unwrap().iter();
    let subjects = Vec::from_iter(subjects.map(|subject| subject.as_str().unwrap())).join(",");
    let window = format!("--window={}s", answer["window"]["seconds"]);
    let end = format!("--to-block={}", answer["window"]["to_block"]);
    let args = ["demand", &subjects, &window, &end, "--limit=1000"];
    let mut expected = full.json(&args)["demand"].take();
    // The lag depends on when it was asked. The hash chose the chain, and is not kept for an empty block.
    for demand in [&mut answer, &mut expected] {
        demand["window"]["lag_seconds"].take();
        demand["window"]["to_block_hash"].take();
    }
    assert_eq!(answer, expected);
}
