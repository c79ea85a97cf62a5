//! The hooks with the official seller and facilitator, on a real chain.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use alloy::primitives::{Address, U256};
use alloy::sol_types::SolCall;
use coldread::sim::wallet;
use serde_json::{Value, json};

use super::buyers::{Case, MAIN_STYLES, address_of, assert_cases, key, order};
use crate::harness::{Install, agent};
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
    let mut sellers = Command::new("node")
        .arg(rig("hooks/sellers.mjs"))
        .args([anvil.url.clone(), payees.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(sellers.stdout.take().unwrap()).lines();
    let shop = lines.next().unwrap().unwrap();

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
