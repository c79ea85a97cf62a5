//! Who counts as a seller in the ranking, and its filters.

use coldread::sim::{Chain, schemes};
use serde_json::json;

use super::{Scene, hex, row_with, rows};
use crate::harness::{DAY, HOUR, Install};
use crate::model::assert_has;
use crate::pages::visit;

#[test]
fn the_ranking_has_no_intermediary_marks_fee_wallets_and_can_be_narrowed() {
    let scene = Scene::market();
    let install = scene.synced("");
    let server = install.serve();
    let get = |query: &str| server.get(&format!("/v1/sellers?{query}"));
    let ranking = get("window=2d").json;
    let (sellers, fee_wallet) = (&ranking["sellers"], format!("{:#x}", schemes::fee_wallet()));
    assert_eq!(rows(sellers).len(), 5, "{sellers}");
    for name in ["shop", "other shop", "ring", "stall"] {
        assert_eq!(
            row_with(sellers, "address", &hex(name))["fee_wallet"],
            false
        );
    }
    assert_eq!(
        row_with(sellers, "address", &fee_wallet)["fee_wallet"],
        true
    );
    assert!(ranking["intermediaries"].as_u64() > Some(0));

    assert_has(
        &get("window=2d&verdict=self_dealt").json,
        json!({"sellers": [{"address": hex("ring"), "returning_customers": 1}], "sellers_truncated": 0}),
    );
    assert_eq!(get("verdict=fine").status, 400);
    let earlier = scene.block(DAY);
    let pinned = get(&format!("window=1d&to_block={earlier}&sort=value")).json;
    assert_has(&pinned, json!({"status": "ok", "as_of_block": earlier}));
    assert_has(
        row_with(&pinned["sellers"], "address", &hex("shop")),
        json!({"units": "3000", "customers": 1, "returning_customers": null}),
    );
    assert_eq!(get("to_block=5").status, 503);

    let page = visit(&server, "/sellers?window=2d");
    page.assert_shows(200, &["Fee wallet", &hex("shop")]);
    assert!(!page.text.contains(&hex("router")));
    let page = visit(
        &server,
        &format!(
            "/sellers?window=4d&first=1-{earlier}-0&to_block={}",
            scene.chain.head()
        ),
    );
    page.assert_shows(200, &["Only 2", "behind the chain", ">0.02<"]);
    let page = visit(&server, "/sellers?window=2d&verdict=self_dealt");
    assert!(page.text.contains(&hex("ring")) && !page.text.contains(&hex("shop")));
}

#[test]
fn sellers_that_share_a_buyer_with_many_funders_rank_as_each_is_judged_alone() {
    let scene = Scene::new();
    let sellers = ["funds it", "does not", "nor this"];
    for number in 0..40 {
        scene.send(
            2 * DAY + number * 2,
            &format!("bank {number}"),
            "buyer",
            1000,
        );
    }
    scene.send(2 * DAY - HOUR, sellers[0], "buyer", 900_000);
    for (turn, seller) in (1..).zip(sellers) {
        for payment in 0..30 {
            scene.pay(turn * HOUR + payment * 60, "buyer", seller, 10_000);
        }
    }
    let install = scene.synced("");
    let server = install.serve();
    let ranking = server.get("/v1/sellers?window=1d").json;
    let verdicts = sellers.map(|seller| {
        let path = format!("/v1/demand/{}?window=1d", hex(seller));
        let alone = server.get(&path).json["demand"].take();
        assert_has(
            row_with(&ranking["sellers"], "address", &hex(seller)),
            json!({"verdict": alone["verdict"], "customers": alone["customers"]}),
        );
        alone["verdict"].clone()
    });
    assert_eq!(
        verdicts.map(|verdict| verdict == "self_dealt"),
        [true, false, false]
    );
}

#[test]
fn a_ranking_and_a_volume_go_partial_as_they_age() {
    let scene = Scene::new();
    scene.pay(10, "buyer", "shop", 500);
    let install = Install::on(
        &scene.node,
        "indexer.backfill = '2m'\npayers.max_lag = '2s'",
    );
    let server = install.serve();
    server.wait_until_indexed(scene.chain.head());
    let ranking = server.wait_for("/v1/sellers?window=1m", |answer| {
        answer["status"] == "partial"
    });
    assert!(
        ranking["reason"].as_str().unwrap().contains("s old"),
        "{ranking}"
    );
    assert_eq!(
        server.get("/v1/volume?window=1m").json["volume"]["status"],
        "partial"
    );
    let pinned = format!("/v1/volume?window=1m&to_block={}", scene.chain.head());
    assert_eq!(server.get(&pinned).json["volume"]["status"], "ok");
}
