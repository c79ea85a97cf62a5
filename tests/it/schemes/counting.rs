//! What counts as a sale, and whose money it was.

use coldread::sim::schemes::{self, BATCH, BATCH_COLLECTOR, Channel, Escrowed, GATEWAY_WALLET};
use coldread::sim::{Chain, wallet};
use serde_json::json;

use super::{Market, PRICE, WAYS, plain, routers};
use crate::demand::{WHOLE_CHAIN, demand_under};
use crate::harness::DAY;
use crate::model::{self, assert_has};

#[test]
fn thirty_buyers_are_outside_demand_and_thirty_puppets_a_ring_under_every_scheme() {
    let market = Market::new("");
    let sellers = Vec::from_iter(WAYS.iter().enumerate().map(|(number, &(_, purchase))| {
        let ring = format!("ring {number}");
        let honest = market.crowd(&format!("honest {number}"), None, purchase);
        (honest, market.crowd(&ring, Some(wallet(&ring)), purchase))
    }));
    market.install.sync();
    let units = (30 * PRICE).to_string();
    for ((scheme, _), (honest, ring)) in WAYS.into_iter().zip(sellers) {
        let sales = json!({
            "status": "ok",
            "payments": {"count": 30, "units": units, "buyers": 30},
            "other_inflows": {"count": 0},
            "by_scheme": [{"scheme": scheme, "payments": 30, "units": units}],
        });
        for (seller, judged) in [
            (
                honest,
                json!({"verdict": "outside_demand", "customers": 30, "own_units": "0"}),
            ),
            (ring, json!({"verdict": "self_dealt", "own_units": units})),
        ] {
            let demand = market.demand(&[seller]);
            assert_has(&demand, sales.clone());
            assert_has(&demand, judged);
        }
        let frozen = demand_under("demand/1", &market.install, &[honest], 3 * DAY);
        assert_has(&frozen, model::demand_1(&market.chain, &[honest], 3 * DAY));
        assert!(frozen.get("by_scheme").is_none());
    }
}

#[test]
fn a_ring_is_followed_through_every_scheme_that_funds_its_buyers() {
    let market = Market::new("");
    let rings = Vec::from_iter(WAYS.iter().enumerate().map(|(number, (_, funding))| {
        let ring = wallet(&format!("ring {number}"));
        for place in 0..30 {
            let puppet = wallet(&format!("puppet {place} of {number}"));
            market.put(
                Market::BEFORE_THE_WINDOW + place,
                &funding(ring, puppet, PRICE),
            );
            market.put(
                Market::IN_THE_WINDOW,
                &[schemes::upto(puppet, ring, PRICE / 2)],
            );
        }
        ring
    }));
    market.install.sync();
    for ring in rings {
        let demand = market.demand(&[ring]);
        let funded = json!({"seller_funded": {"buyers": 30}});
        assert_has(
            &demand,
            json!({"verdict": "self_dealt", "by_standing": funded}),
        );
        assert_has(&demand["buyers"][0]["trail"], json!([{"funder": ring}]));
    }
}

#[test]
fn deposits_payouts_and_refunds_are_no_sales() {
    let market = Market::new("");
    let [buyer, seller] = ["buyer", "seller"].map(wallet);
    let channel = Channel::new(buyer, seller);
    let [held, refunded] = [0, 1].map(|salt| Escrowed::new(buyer, seller, salt));
    market.put(
        Market::IN_THE_WINDOW,
        &[
            channel.open(PRICE),
            channel.deposit(PRICE),
            channel.refund(PRICE),
            held.authorize(PRICE),
            refunded.charge(PRICE),
            refunded.refund(PRICE),
            schemes::gateway_deposit(buyer, PRICE),
        ],
    );
    market.install.sync();
    let holders = [
        BATCH,
        BATCH_COLLECTOR,
        schemes::ESCROW_COLLECTORS[1],
        Escrowed::store(),
    ];
    for address in holders.into_iter().chain([buyer, seller, GATEWAY_WALLET]) {
        let nothing =
            json!({"status": "ok", "verdict": "no_payments", "other_inflows": {"count": 0}});
        assert_has(&market.demand(&[address]), nothing);
    }
    assert_eq!(
        market.install.json(&["sellers", "--window=3d"])["sellers"],
        json!([])
    );

    // A refund counts from its own block on.
    let charged = (Market::IN_THE_WINDOW + 4).to_string();
    let then = market
        .install
        .json(&["demand", &seller.to_string(), "--to-block", &charged]);
    assert_has(
        &then["demand"]["payments"],
        json!({"count": 1, "units": "10000"}),
    );
}

#[test]
fn a_route_is_one_payment_whichever_of_its_wallets_are_asked_about() {
    let market = Market::new("");
    let ([buyer, seller], routers) = (["buyer", "seller"].map(wallet), routers(3));
    let route = schemes::routed(buyer, &routers, seller, PRICE, 500);
    market.put(Market::IN_THE_WINDOW, &[route]);
    market.install.sync();
    for subjects in [
        vec![seller],
        vec![routers[0], seller],
        vec![routers[1], seller],
        vec![routers[0], routers[2], seller],
        vec![schemes::fee_wallet(), seller],
    ] {
        let once = json!({"payments": {"count": 1}, "buyers": [{"address": buyer}]});
        assert_has(&market.demand(&subjects), once);
    }
}

#[test]
fn a_buyers_statement_lists_a_claim_with_its_transaction() {
    let market = Market::new("");
    let [buyer, seller] = ["buyer", "seller"].map(wallet);
    let (channel, block) = (Channel::new(buyer, seller), Market::IN_THE_WINDOW);
    market.put(block, &[channel.open(PRICE), channel.claim(4000)]);
    market.install.sync();
    let mut tx = None;
    market
        .chain
        .each_event(block + 1, block + 1, &mut |logged, _| tx = Some(logged.tx));
    let statement = market
        .install
        .json(&["buyer", &seller.to_string(), &buyer.to_string()]);
    let claim = json!([{"block": block + 1, "tx": tx, "from": buyer, "units": "4000"}]);
    assert_has(&statement["buyer"]["payments"], claim);
}

#[test]
fn buyers_that_the_chain_does_not_show_are_not_visible_and_never_none() {
    let market = Market::new("");
    let [buyer, by_gateway, by_channel, by_escrow, mixed] =
        ["buyer", "by gateway", "by channel", "by escrow", "mixed"].map(wallet);
    market.put(
        Market::IN_THE_WINDOW,
        &[
            schemes::gateway_withdrawal(by_gateway, PRICE),
            Channel::new(buyer, by_channel).claim(PRICE),
            schemes::payout(by_channel, PRICE),
            Escrowed::new(buyer, by_escrow, 0).capture(PRICE),
            schemes::gateway_withdrawal(mixed, PRICE),
            schemes::upto(buyer, mixed, 500),
        ],
    );
    for number in 0..3 {
        let drawer = wallet(&format!("drawer {number}"));
        market.put(
            Market::BEFORE_THE_WINDOW,
            &[plain(GATEWAY_WALLET, drawer, PRICE)],
        );
        market.put(
            Market::IN_THE_WINDOW,
            &[schemes::upto(drawer, mixed, PRICE)],
        );
    }
    market.install.sync();
    for (seller, field) in [
        (by_gateway, "gateway_units"),
        (by_channel, "older_deposit_units"),
        (by_escrow, "older_deposit_units"),
    ] {
        let demand = market.demand(&[seller]);
        assert_has(
            &demand,
            json!({"verdict": "incomplete", "not_visible": {field: "10000"}}),
        );
        assert!(demand["reason"].as_str().unwrap().contains("not visible"));
    }
    // Gateway's wallet links nobody.
    let demand = market.demand(&[mixed]);
    assert_has(&demand, json!({"status": "ok", "customers": 4}));
    assert!(
        demand["limits"]
            .to_string()
            .contains("Left out: the buyers behind 0.01 USDC")
    );
}

const COLLECTORS_OF_0_2_0: [&str; 8] = [
    "0x4020806089470a89826cB9fB1f4059150b550004",
    "0x4020425FAf3B746C082C2f942b4E5159887B0005",
    "0x0E3dF9510de65469C4518D7843919c0b8C7A7757",
    "0x992476B9Ee81d52a5BdA0622C333938D0Af0aB26",
    "0x934907bffd0901b6A21e398B9C53A4A38F02fa5d",
    "0x8612dfdc421f80336cd14E8EF9cb1E765dB5ab88",
    "0xD69831Aed5bfe262067ec4c751f4F830EcdD446e",
    "0x7a03443724d14798c4AB4622F1DAAcA761Fea486",
];

#[test]
fn a_deposit_through_an_allowance_collector_is_no_funding_even_with_a_copied_list_of_collectors() {
    let copied = format!("contracts.collectors = {COLLECTORS_OF_0_2_0:?}");
    let market = Market::new(&copied);
    let collectors = [
        schemes::PRE_APPROVAL_COLLECTOR,
        schemes::SPEND_PERMISSION_COLLECTOR,
    ];
    let buyers = collectors.map(|collector| {
        let mut payment = Escrowed::new(
            wallet(&format!("buyer at {collector}")),
            wallet("seller"),
            0,
        );
        payment.allowance_collector = Some(collector);
        let steps = [
            payment.authorize(3 * PRICE),
            payment.capture(PRICE),
            payment.void(2 * PRICE),
        ];
        market.put(Market::IN_THE_WINDOW, &steps);
        payment.payer
    });
    market.install.sync();
    for buyer in buyers {
        let bought = json!({"spent": {"count": 1, "units": "10000"}, "funded": [], "funders": []});
        assert_has(&market.wallet(buyer), bought);
    }
    // demand/2 knows neither collector, and still sees the deposit arrive.
    let frozen = || demand_under("demand/2", &market.install, &collectors[1..], 3 * DAY);
    let fingerprint = frozen()["contracts"].take();
    assert_has(&frozen(), json!({"other_inflows": {"count": 1}}));

    // Without them, no log is read again and its fingerprint stays.
    let settings = format!("{WHOLE_CHAIN}\ncontracts.allowance_collectors = []");
    market.install.configure(&[market.node.url()], &settings);
    market.node.set(|faults| faults.logs_start_at = 1900);
    assert_eq!(market.install.sync()["unread_schemes"], json!([]));
    assert_has(&frozen(), json!({"status": "ok", "contracts": fingerprint}));
    assert_has(
        &market.wallet(buyers[0])["funded"],
        json!([{"address": Escrowed::store()}]),
    );
}

#[test]
fn a_refund_takes_back_the_newest_captures_first_however_the_blocks_were_committed() {
    let market = Market::new("");
    let payment = Escrowed::new(wallet("buyer"), wallet("seller"), 0);
    let captures = [1000, 2000, 3000].map(|units| payment.capture(units));
    market.put(
        Market::IN_THE_WINDOW,
        &[&[payment.authorize(PRICE)], &captures[..]].concat(),
    );
    market.install.sync();
    for (logs, count, units) in [
        (payment.refund(3500), 2, "2500"),
        (payment.capture(400), 3, "2900"),
        (payment.refund(2000), 1, "900"),
    ] {
        market.chain.mine_logs(&[&logs]);
        market.install.sync();
        let left = json!({"count": count, "units": units});
        assert_has(&market.wallet(payment.payer)["spent"], left.clone());
        assert_has(&market.volume()["payments"], left.clone());
        assert_has(&market.demand(&[payment.seller])["payments"], left);
    }
}
