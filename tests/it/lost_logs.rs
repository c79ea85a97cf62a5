//! Endpoints that take few addresses, lose a single log, or answer `[]` past their own head.

use std::sync::Arc;

use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::{Canned, Chain, Faults, Log, LostLog, Node, Scripted, Transfer, wallet};
use serde_json::{Value, json};

use crate::harness::{Install, eventually};
use crate::model::assert_has;
use crate::omissions::{SCOPES, market, node_with, settings};
use crate::providers::{assert_complete, assert_fired, filled};

/// A market in which the seller is also paid through each scheme's contract.
fn market_of_schemes() -> Arc<Scripted> {
    let (chain, seller) = (market(), wallet("seller"));
    for turn in 0..12 {
        let buyer = wallet(&format!("scheme buyer {turn}"));
        let channel = Channel::new(buyer, seller);
        let transactions = [
            schemes::upto(buyer, seller, 1000),
            schemes::permit2(buyer, seller, 1000),
            channel.open(5000),
            channel.claim(1000),
            schemes::payout(seller, 1000),
            Escrowed::new(buyer, seller, turn).charge(1000),
        ];
        for (step, logs) in (0..).zip(&transactions) {
            chain.put_logs(chain.head() - 5900 + turn * 490 + step * 50, logs);
        }
    }
    chain
}

fn sales_after_sync(node: &Node, scope: &str) -> Value {
    let install = Install::on(node, &settings(scope));
    install.sync();
    let mut demand = install.json(&["demand", &wallet("seller").to_string()])["demand"].take();
    json!([demand["payments"].take(), demand["by_scheme"].take()])
}

#[test]
fn a_request_is_split_under_a_cap_on_addresses_and_loses_no_scheme() {
    let chain = market_of_schemes();
    let expected = sales_after_sync(&node_with(&chain, |_| {}), "all");
    assert_eq!(expected[1].as_array().unwrap().len(), 5);
    let blocked = "Request blocked. Details: blocked parameter: params.0.address.#";
    let honest = |_: &mut Faults| {};
    let lagging = |faults: &mut Faults| (faults.logs_lag, faults.faulty_one_in) = (700, 3);
    let cutting = |faults: &mut Faults| (faults.logs_cut_at, faults.faulty_one_in) = (Some(60), 3);
    for (scope, cap, refusal, other_fault) in [
        (
            "all",
            5,
            Canned::error(403, -32602, blocked),
            honest as fn(&mut Faults),
        ),
        (
            "all",
            2,
            Canned::error(200, -32000, "the kettle says no"),
            honest,
        ),
        ("all", 5, Canned::error(200, -32602, blocked), lagging),
        ("all", 5, Canned::error(200, -32602, blocked), cutting),
        ("watchlist", 5, Canned::text(403, "Forbidden"), honest),
    ] {
        let node = node_with(&chain, other_fault);
        node.set(|faults| faults.address_cap = Some((cap, refusal)));
        assert_eq!(sales_after_sync(&node, scope), expected, "{scope}, {cap}");
        assert_fired(&node, "address_cap");
    }
}

/// Makes the node lose the last transfer of `block` from this many answers.
fn lose_transfer(chain: &Scripted, node: &Node, block: u64, answers: u32) {
    let mut transfers = chain.transfers().into_iter();
    let lost = transfers.rfind(|logged| logged.block == block).unwrap();
    let lost = LostLog {
        block,
        log_index: lost.log_index,
        answers,
    };
    node.set(|faults| faults.loses = Some(lost));
}

#[test]
fn an_answer_that_lost_the_transfer_of_a_payment_is_requested_again() {
    let (buyer, seller) = (wallet("buyer"), wallet("seller"));
    let payments: [Vec<Log>; 3] = [
        vec![Transfer::authorized(buyer, seller, 900).into()],
        schemes::upto(buyer, seller, 900),
        schemes::payout(seller, 900),
    ];
    for (logs, depth) in payments.iter().flat_map(|logs| [(logs, 1234), (logs, 0)]) {
        let (chain, node) = filled(7);
        let block = chain.head() - depth;
        chain.put_logs(block, logs);
        lose_transfer(&chain, &node, block, 1);
        let install = Install::on(&node, &settings("all"));
        install.sync();
        assert_fired(&node, "loses");
        assert_complete(&install, &chain);
    }
}

#[test]
fn a_block_whose_transfer_is_always_lost_stays_unread_until_another_endpoint_has_it() {
    for (scope, depth) in [("all", 0), ("all", 29 * 40), ("watchlist", 29 * 40)] {
        let (chain, node) = filled(29);
        let block = chain.head() - depth;
        lose_transfer(&chain, &node, block, u32::MAX);
        let install = Install::on(&node, &settings(scope));
        let server = install.serve();
        server.wait_for("/v1/status", |status| {
            let holds_it = |refused: &Value| {
                let (from, to) = (&refused["from_block"], &refused["to_block"]);
                (from.as_u64()..=to.as_u64()).contains(&Some(block))
            };
            status["refused"].as_array().unwrap().iter().any(holds_it)
        });
        let answer = &server.get(&format!("/v1/payers/{}", wallet("seller"))).json["summary"];
        assert!(answer["status"] != "ok" || answer["window"]["to_block"].as_u64() < Some(block));
        drop(server);

        let sound = node_with(&chain, |_| {});
        install.configure(&[node.url(), sound.url()], &settings(scope));
        install.sync();
        assert_complete(&install, &chain);
    }
}

#[test]
fn blocks_are_read_once_a_lagging_gateway_has_them_though_the_chain_moves_on() {
    for (scope, stays_busy) in SCOPES.into_iter().flat_map(|s| [(s, false), (s, true)]) {
        let chain = market();
        let node = node_with(&chain, |_| {});
        let install = Install::on(&node, &settings(scope));
        install.sync();
        node.set(|faults| (faults.logs_lag, faults.is_blank_past_its_head) = (20, true));
        let server = install.serve();
        let payment = Transfer::authorized(wallet("late buyer"), wallet("seller"), 500);
        let last_payment = [(); 3].map(|()| chain.mine(&[&[payment]]))[2];
        let noise = [Transfer::plain(wallet("near"), wallet("far"), 700)];
        let path = format!("/v1/payers/{}?limit=1000", wallet("seller"));
        let answer = eventually(|| {
            chain.mine(&[&noise[..usize::from(stays_busy)]]);
            let answer = server.get(&path).json["summary"].take();
            let has_them = answer["window"]["to_block"].as_u64() >= Some(last_payment);
            match has_them && answer["status"] == "ok" {
                true => Ok(answer),
                false => Err(format!("{answer}\n{}", server.get("/v1/status").json)),
            }
        });
        let then = chain.up_to(answer["window"]["to_block"].as_u64().unwrap());
        assert_has(
            &answer,
            crate::model::summary(&then, &[wallet("seller")], 1200),
        );
        assert_fired(&node, "logs_lag");
    }
}
