//! How many calls indexing takes, and the operator's limits on them.

use coldread::sim::{Canned, Chain, Node, Scripted, Transfer, wallet};
use serde_json::Value;

use crate::harness::{DAY, Install, base_chain, eventually, now};
use crate::omissions::{SCOPES, settings};
use crate::providers::{assert_complete, filled, survives};

fn capped_at(blocks: u64) -> Option<(u64, Canned)> {
    let message = format!("the block range is limited to {blocks}");
    Some((blocks, Canned::error(200, -32602, &message)))
}

fn budgeted(node: &Node, budget: &str, own: &str) -> Install {
    let url = node.url();
    Install::on(
        node,
        &format!("rpc.8453 = [{{ url = '{url}', {budget} }}]\n{own}"),
    )
}

/// Ten blocks, as Base makes in a poll, each with transfers.
fn mine_a_poll(chain: &Scripted) {
    for block in chain.head() + 1..=chain.head() + 10 {
        let [from, to] = [block % 500, block % 499].map(|n| wallet(&format!("stranger {n}")));
        chain.put(block, &[Transfer::plain(from, to, 700); 6]);
    }
    chain.mine_to(chain.head() + 10);
}

#[test]
fn following_the_head_takes_under_two_and_a_half_calls_a_poll() {
    let (chain, node) = filled(7);
    let install = Install::on(&node, &settings("all"));
    install.sync();
    let server = install.serve();
    let mut calls_after = Vec::new();
    for _ in 0..70 {
        let polls = node.traffic().polls;
        mine_a_poll(&chain);
        while node.traffic().polls == polls {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        calls_after.push(node.traffic());
    }
    let (first, last) = (&calls_after[9], &calls_after[69]);
    let (calls, polls) = (last.calls - first.calls, last.polls - first.polls);
    assert!(calls * 2 <= polls * 5, "{calls} calls in {polls} polls");
    server.wait_for("/v1/status", |status| {
        status["audit"]["matched"].as_u64() > Some(0)
    });
    server.wait_until_indexed(chain.head());
}

#[test]
fn a_backfill_under_a_cap_of_100_blocks_takes_under_two_and_a_half_calls_for_each() {
    let calls = SCOPES.map(|scope| {
        let (chain, node) = filled(7);
        node.set(|faults| faults.range_cap = capped_at(100));
        // Polls go by the clock, and are no part of the backfill.
        let install = Install::on(&node, &format!("{}\nindexer.poll = '2s'", settings(scope)));
        install.sync();
        assert_complete(&install, &chain);
        node.traffic().calls
    });
    assert!(calls.iter().all(|calls| *calls <= 150), "{calls:?}");
}

#[test]
fn a_cap_on_results_costs_few_requests_and_no_block() {
    let (chain, node) = filled(11);
    // No request can hold both, and so neither can be proven by the other.
    let crowd = [Transfer::plain(wallet("crowd"), wallet("seller"), 500); 30];
    [900, 901]
        .iter()
        .for_each(|depth| chain.put(chain.head() - depth, &crowd));
    node.set(|faults| faults.result_cap = Some(40));
    let install = Install::on(&node, &settings("all"));
    install.sync();
    assert_complete(&install, &chain);
    // The 1,150 logs take 29 answers at the least.
    let requests = node.traffic().log_requests.len();
    assert!(requests < 150, "{requests}");
}

#[test]
fn garbled_answers_are_asked_for_again_without_narrowing() {
    let requests = survives(|faults| faults.garbling = 1.0 / 6.0)
        .traffic()
        .log_requests;
    assert!(requests.len() < 30, "{requests:?}");
}

#[test]
fn a_limit_of_two_calls_a_second_is_met_with_or_without_a_budget() {
    std::thread::scope(|scope| {
        for per_second in [0, 2] {
            scope.spawn(move || {
                let (chain, node) = filled(7);
                node.set(|faults| faults.calls_a_second = Some(2));
                let own = format!("{}\nindexer.poll = '2s'", settings("all"));
                let install = budgeted(&node, &format!("calls_per_second = {per_second}"), &own);
                install.sync();
                assert_complete(&install, &chain);
                // A loaded machine may still bunch a few.
                let traffic = node.traffic();
                assert!(per_second == 0 || traffic.rate_limited * 5 < traffic.calls);
            });
        }
    });
}

#[test]
fn a_days_budget_goes_to_the_head_first_and_outlasts_a_restart() {
    crate::harness::wait_out_midnight();
    let (chain, node) = filled(7);
    node.set(|faults| faults.range_cap = capped_at(20));
    let install = budgeted(&node, "calls_per_day = 300", &settings("all"));
    let says = |status: &Value, words| status["problem"].to_string().contains(words);
    let server = install.serve();
    let paused = server.wait_for("/v1/status", |status| says(status, "what the head needs"));
    let until_midnight = DAY - now() % DAY;
    assert!(
        paused["backfill"]["seconds_left"].as_u64() >= Some(until_midnight),
        "{paused}"
    );
    let block = chain.mine(&[&[Transfer::plain(wallet("late"), wallet("seller"), 500)]]);
    server.wait_for("/v1/status", |status| status["indexed_block"] == block);
    server.wait_for("/v1/status", |status| {
        status["endpoints"][0]["calls_today"] == 300
    });
    server.terminate();

    let server = install.serve();
    eventually(|| {
        server
            .log()
            .contains("is used up")
            .then_some(())
            .ok_or(server.log())
    });
    assert_eq!(node.traffic().calls, 300);
}

#[test]
fn a_months_budget_is_spent_at_once_and_its_count_outlasts_a_restart() {
    crate::harness::wait_out_midnight();
    let (chain, node) = filled(7);
    node.set(|faults| faults.range_cap = capped_at(20));
    // Spread evenly, this would allow 100 calls a day, and the backfill takes over 300.
    let install = budgeted(&node, "calls_per_month = 3100", &settings("all"));
    install.sync();
    assert_complete(&install, &chain);
    let calls = install.sync()["endpoints"][0]["calls_this_month"]
        .as_u64()
        .unwrap();
    assert!(calls > 300 && calls == node.traffic().calls, "{calls}");

    let used_up = format!(
        "rpc.8453 = [{{ url = '{}', calls_per_month = {calls} }}]",
        node.url()
    );
    install.configure(&[], &format!("{used_up}\n{}", settings("all")));
    install.serve().wait_for("/v1/status", |status| {
        status["problem"]
            .to_string()
            .contains("(calls_per_month) is used up")
    });
    assert_eq!(node.traffic().calls, calls);
}

#[test]
fn a_failing_backfill_names_its_error_steadily_and_gives_no_time() {
    let (chain, node) = filled(7);
    let outage = Canned::error(401, -32000, "the key has expired");
    node.set(|faults| faults.refuses = Some((0..=chain.head() - 2000, outage)));
    let install = Install::on(&node, &settings("all"));
    let server = install.serve();
    let names_it = |ready: &Value| ready["detail"].to_string().contains("the key has expired");
    server.wait_for("/ready", names_it);
    for _ in 0..20 {
        let ready = server.get("/ready").json;
        assert!(
            names_it(&ready) && ready["backfill"]["seconds_left"].is_null(),
            "{ready}"
        );
        let page = String::from_utf8(server.get("/").bytes).unwrap();
        assert!(page.contains("the key has expired") && !page.contains(" to go"));
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    node.set(|faults| faults.refuses = None);
    server.wait_for("/ready", |ready| ready["ready"] == true);
}

#[test]
fn a_misspelt_budget_is_refused_by_name_without_its_url() {
    let (_, node) = base_chain();
    let install = Install::on(
        &node,
        "rpc.8453 = [{ url = 'http://127.0.0.1:1/SECRETKEY', per_day = 5 }]",
    );
    let ran = install.run(&["status"]);
    ran.assert_fails(2, "per_day: unknown field");
    assert!(!ran.stderr.contains("SECRETKEY"));
}
