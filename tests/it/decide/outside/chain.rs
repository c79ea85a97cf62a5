//! The hooks with the official seller and facilitator, on a real chain.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use alloy::primitives::{Address, U256};
use alloy::sol_types::SolCall;
use coldread::sim::wallet;
use serde_json::{Value, json};

use super::agents::record_of;
use super::buyers::{Case, MAIN_STYLES, address_of, assert_cases, buy, key, order};
use crate::harness::{Install, agent, eventually};
use crate::outside::anvil::{Anvil, USDC};
use crate::outside::rig;

alloy::sol! {
    function transfer(address, uint256);
    function balanceOf(address);
}

const PRICE: u64 = 10_000;

fn balance(anvil: &Anvil, owner: Address) -> U256 {
    let data = alloy::hex::encode_prefixed(balanceOfCall::new((owner,)).abi_encode());
    let call = json!([{"to": USDC, "data": data}, "latest"]);
    serde_json::from_value(anvil.rpc("eth_call", call)).unwrap()
}

/// Gives the process, which ends when its stdin closes, and its address.
fn start_sellers(anvil: &Anvil, payees: &Value) -> (Child, String) {
    let mut sellers = Command::new("node")
        .arg(rig("hooks/sellers.mjs"))
        .args([anvil.url.clone(), payees.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(sellers.stdout.take().unwrap()).lines();
    let shop = lines.next().unwrap().unwrap();
    (sellers, shop)
}

/// Each order, how many payments it must sign, and what its other requests must be told.
#[rustfmt::skip]
fn orders(shop: &str, silent: &str) -> Vec<(Value, usize, &'static str)> {
    let [honest, ring, swapped] = ["honest", "ring", "swapped"].map(|name| format!("http://{shop}/{name}"));
    let (dead, budget) = ("http://127.0.0.1:1", |usd: f64| json!({"maxDailyUsd": usd}));
    vec![
        // Six at once, with room for two. Then each of the next three counts once, indexed or not.
        (json!({"rounds": [vec![&honest; 6]], "policy": budget(0.02)}), 2, "daily_limit_exceeded"),
        (json!({"rounds": [[honest]], "policy": budget(0.02)}), 0, "daily_limit_exceeded"),
        (json!({"rounds": vec![[&honest]; 4], "policy": budget(0.05)}), 3, "daily_limit_exceeded"),
        (json!({"rounds": [[honest]]}), 1, ""),
        (json!({"rounds": [[ring]]}), 0, "payee_self_dealt"),
        (json!({"rounds": [[ring]], "consent": false}), 0, "payee_self_dealt"),
        (json!({"rounds": [[ring]], "consent": true}), 1, ""),
        (json!({"rounds": [[honest]], "consent": true, "policy": {"allowedPayTo": []}}), 0, "payee_not_allowed"),
        (json!({"rounds": [[swapped]]}), 0, "pay_to_changed"),
        (json!({"box": dead, "rounds": [[honest]], "consent": true}), 0, "cannot reach"),
        (json!({"box": silent, "rounds": [[honest]], "timeout": 0.2}), 0, "no answer in"),
        (json!({"box": dead, "rounds": [vec![&honest; 2]], "fail_open": true, "policy": budget(0.01)}), 1, "no room"),
        (json!({"rounds": [[honest]], "fail_open": true, "policy": {"maxAmountUSD": 1}}), 0, "HTTP 400"),
    ]
}

#[test]
#[ignore = "outside check: needs anvil, both x402 SDKs and the built hooks"]
fn the_hooks_pay_an_honest_seller_and_sign_nothing_else() {
    let anvil = Anvil::with_usdc();
    let (honest, thief, ring) = (wallet("honest"), wallet("thief"), anvil.accounts[1]);
    anvil.mint(ring, 1_000_000);
    for &puppet in &anvil.accounts[2..7] {
        anvil.send(
            ring,
            USDC,
            transferCall::new((puppet, U256::from(6 * PRICE))),
        );
        (0..6).for_each(|_| anvil.pay(puppet, ring, PRICE));
    }
    let payees = json!({"honest": honest, "ring": ring, "swapped": wallet("owner")});
    let (mut sellers, shop) = start_sellers(&anvil, &payees);

    let settings = format!("outbound.connect_to.'{shop}' = '{shop}'");
    let install = Install::new(std::slice::from_ref(&anvil.url), &settings);
    install.sync();
    install.json(&["check", &format!("http://{shop}/swapped")]);
    let swap = format!("http://{shop}/swap/swapped/{thief}");
    assert_eq!(agent().post(swap).send_empty().unwrap().status(), 200);
    let (server, silent) = (install.serve(), TcpListener::bind("127.0.0.1:0").unwrap());
    let orders = orders(&shop, &format!("http://{}", silent.local_addr().unwrap()));

    for (number, style) in MAIN_STYLES.into_iter().enumerate() {
        let buyer = address_of(key(number));
        anvil.mint(buyer, 100 * PRICE);
        let case = |(mut fields, paid, told): (Value, usize, &'static str)| {
            fields["key"] = json!(key(number));
            Case::new(order(style, &server.url, &fields), paid, told)
        };
        let cases = Vec::from_iter(orders.iter().cloned().map(case));
        // A new client knows of the first two payments only from the index.
        for cases in [&cases[..1], &cases[1..]] {
            server.wait_for("/v1/status", |status| {
                status["indexed_block"] == anvil.head()
            });
            assert_cases(cases);
        }
        assert_eq!(balance(&anvil, buyer), U256::from(92 * PRICE));
    }
    assert_eq!(
        [honest, thief].map(|payee| balance(&anvil, payee)),
        [U256::from(21 * PRICE), U256::ZERO]
    );
    // Waiting closes its stdin.
    sellers.wait().unwrap();
}

#[test]
#[ignore = "outside check: needs anvil, both x402 SDKs and the built hooks"]
fn four_processes_share_one_budget_while_the_box_is_killed_again_and_again() {
    const PAYMENTS_IN_BUDGET: usize = 40;
    let (anvil, seller, buyer) = (Anvil::with_usdc(), wallet("honest"), address_of(key(0)));
    anvil.mint(buyer, 1000 * PRICE);
    let (mut sellers, shop) = start_sellers(&anvil, &json!({"honest": seller}));
    // The box must come back at the same address.
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let settings = format!(
        "api.listen = '{address}'\npayers.max_lag = '1h'\n\
         agents.scout = {{ token = 'scout', policy = {{ maxDailyUsd = 0.4 }} }}"
    );
    let install = Install::new(std::slice::from_ref(&anvil.url), &settings);
    install.sync();
    let mut server = install.serve();
    let fields = json!({
        "token": "scout",
        "waits_for_box": true,
        "rounds": vec![[format!("http://{shop}/honest")]; 20],
    });
    let orders =
        ["fetch", "axios", "requests", "httpx"].map(|style| order(style, &server.url, &fields));

    let mut kills = 0;
    let (server, rounds) = std::thread::scope(|scope| {
        let buyers = orders.map(|order| scope.spawn(move || buy(&[order]).remove(0)));
        let are_done = || buyers.iter().all(|buyer| buyer.is_finished());
        while !are_done() {
            let before = record_of(&server, "scout").len();
            eventually(|| {
                let has_grown = record_of(&server, "scout").len() >= before + 3;
                (has_grown || are_done())
                    .then_some(())
                    .ok_or("no new decisions".into())
            });
            drop(server);
            kills += 1;
            server = install.serve();
        }
        let rounds = buyers.into_iter().flat_map(|buyer| buyer.join().unwrap());
        (server, Vec::from_iter(rounds))
    });

    let signatures: usize = rounds.iter().map(|round| round.signatures).sum();
    for outcome in rounds.iter().flat_map(|round| &round.outcomes) {
        assert!(
            outcome == "200" || outcome.contains("daily_limit_exceeded"),
            "{outcome}"
        );
    }
    let rows = record_of(&server, "scout");
    let with_outcome =
        |outcome: &'static str| rows.iter().filter(move |row| row["outcome"] == outcome);
    // A hold whose answer was lost in a kill was never signed, and counts as spent all the same.
    let lost = with_outcome("held").count();
    println!("{kills} kills, {signatures} payments, {lost} holds whose answer was lost");
    assert_eq!(signatures + lost, PAYMENTS_IN_BUDGET);
    assert!(kills >= 4 && signatures > lost);

    let transfer = alloy::primitives::keccak256("Transfer(address,address,uint256)");
    let filter =
        json!([{"address": USDC, "fromBlock": "0x0", "topics": [transfer, buyer.into_word()]}]);
    let logs = anvil.rpc("eth_getLogs", filter);
    let on_chain = logs
        .as_array()
        .unwrap()
        .iter()
        .map(|log| log["transactionHash"].as_str());
    let recorded = with_outcome("delivered").map(|row| row["transaction"].as_str());
    assert_eq!(BTreeSet::from_iter(recorded), BTreeSet::from_iter(on_chain));
    assert_eq!(
        balance(&anvil, seller),
        U256::from(signatures as u64 * PRICE)
    );
    sellers.wait().unwrap();
}
