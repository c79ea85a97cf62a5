//! Installations that read the chain differently give the same `demand/3` answers.

use coldread::sim::{Chain, Node, Transfer, wallet};
use fastrand::Rng;
use serde_json::json;

use super::{USDC, reference_setting};
use crate::demand::{WHOLE_CHAIN, demand_under, economy, question};
use crate::harness::shop::{Shop, URL, pay_to};
use crate::harness::{Install, eventually};
use crate::model::{assert_has, compare, joined};
use crate::property::for_each_seed;
use crate::recompute::recompute;

#[test]
fn installations_with_other_reference_sellers_recompute_each_others_reports() {
    let shop = Shop::open(&reference_setting(&["first reference"]));
    let (early, late) = (shop.chain.head() - 2000, shop.chain.head() - 100);
    let shops = Vec::from_iter((1..26).map(|number| wallet(&format!("shop {number}"))));
    let shops = [&shops[..], &[pay_to()]].concat();
    for (number, &member) in shops.iter().enumerate() {
        let buyer = wallet(&format!("circling {number}"));
        shop.chain
            .put(early, &[Transfer::plain(member, buyer, 25 * USDC)]);
        for &other in shops.iter().filter(|other| **other != member) {
            shop.chain
                .put(late, &[Transfer::authorized(buyer, other, USDC)]);
        }
    }
    for agent in (0..5).map(|number| wallet(&format!("agent {number}"))) {
        shop.chain.put(
            early,
            &[Transfer::plain(Default::default(), agent, 9 * USDC)],
        );
        let sellers = [
            (pay_to(), 2),
            (wallet("first reference"), 1),
            (wallet("second reference"), 6),
        ];
        for (seller, usdc) in sellers {
            shop.chain
                .put(late, &[Transfer::authorized(agent, seller, usdc * USDC)]);
        }
    }
    shop.install.sync();
    let node = Node::start(shop.chain.clone()).unwrap();
    let outbound = shop.web.settings(shop.install.path()).unwrap();
    let own = "indexer.backfill = '10m'\npayers.window = '5m'\nindexer.chunk_blocks = 90";
    let references = reference_setting(&["second reference"]);
    let other = Install::on(&node, &format!("{own}\n{references}\n{outbound}"));
    other.sync();

    let pairs = [
        (&shop.install, &other, "1250000"),
        (&other, &shop.install, "10000000"),
    ];
    for (issuer, checker, backing) in pairs {
        let answer = issuer.json(&["check", URL]);
        let demand = json!({"rules": "demand/3", "verdict": "mixed", "seen_customers": 5, "backing_units": backing});
        assert_has(&answer["report"]["parts"]["demand"], demand);
        let matches = (0, json!({"result": "match", "end_block_checked": true}));
        assert_eq!(recompute(checker, issuer, &answer), matches);
    }
}

#[test]
fn a_watchlist_reaches_the_answers_of_a_full_index_on_random_economies() {
    for_each_seed(50..54, |seed| {
        let (_chain, node) = economy(seed, true);
        let references = reference_setting(&["seller 1", "seller 2"]);
        let [full, watching] = ["all", "watchlist"].map(|scope| {
            Install::on(
                &node,
                &format!("{WHOLE_CHAIN}\n{references}\nindexer.scope = '{scope}'"),
            )
        });
        full.sync();
        let (server, mut random) = (watching.serve(), Rng::with_seed(seed));
        for _ in 0..2 {
            let (subjects, seconds) = question(&mut random);
            let mut expected = demand_under("demand/3", &full, &subjects, seconds);
            // These say how old the newest block is.
            expected["window"]
                .as_object_mut()
                .unwrap()
                .remove("lag_seconds");
            for name in ["reason", "limits"] {
                expected.as_object_mut().unwrap().remove(name);
            }
            let path = format!(
                "/v1/demand/{}?window={seconds}s&limit=1000",
                joined(&subjects)
            );
            eventually(|| {
                let answer = server.get(&path).json;
                compare(&expected, &answer["demand"]).map_err(|at| format!("seed {seed}{at}"))
            });
        }
    });
}
