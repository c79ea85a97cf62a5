//! Which of the wallets that one payment reaches is the seller, and which takes a fee.

use alloy::primitives::Address;
use coldread::sim::{Log, Transfer, wallet};
use serde_json::{Value, json};

use super::{Market, plain};
use crate::model::assert_has;

fn shop(number: usize) -> Address {
    wallet(&format!("shop {number}"))
}

fn paid(buyer: Address, seller: Address, units: u128) -> Vec<Log> {
    vec![Transfer::authorized(buyer, seller, units).into()]
}

/// The buyer pays the splitter, which passes all of it on.
fn split(buyer: Address, shares: &[(Address, u128)]) -> Vec<Log> {
    let splitter = wallet("splitter");
    let total = shares.iter().map(|(_, units)| units).sum();
    let legs = shares
        .iter()
        .flat_map(|&(to, units)| plain(splitter, to, units));
    paid(buyer, splitter, total)
        .into_iter()
        .chain(legs)
        .collect()
}

/// The ranking's sellers and its fee wallets, each sorted.
fn ranked(market: &Market) -> [Vec<Address>; 2] {
    let ranking = market.install.json(&["sellers", "--window=3d"]);
    [false, true].map(|is_fee_wallet| {
        let rows = ranking["sellers"].as_array().unwrap().iter();
        let rows = rows.filter(|row| (row["fee_wallet"] == true) == is_fee_wallet);
        sorted(rows.map(|row: &Value| row["address"].as_str().unwrap().parse().unwrap()))
    })
}

fn sorted(addresses: impl IntoIterator<Item = Address>) -> Vec<Address> {
    let mut addresses = Vec::from_iter(addresses);
    addresses.sort();
    addresses
}

#[test]
fn the_shops_are_the_sellers_when_a_splitter_takes_a_larger_flat_fee() {
    let [buyer, fees] = ["buyer", "fees"].map(wallet);
    let shares = Vec::from_iter((0..6).map(|number| (shop(number), 5000)));
    let in_one_basket = vec![split(buyer, &[&shares[..], &[(fees, 10_000)]].concat())];
    let one_by_one = shares
        .iter()
        .map(|&share| split(buyer, &[(fees, 10_000), share]));
    for (purchases, fee, spent) in [
        (in_one_basket, "10000", "40000"),
        (one_by_one.collect(), "60000", "90000"),
    ] {
        let market = Market::new("");
        market.put(Market::IN_THE_WINDOW, &purchases);
        market.install.sync();
        assert_eq!(ranked(&market), [sorted((0..6).map(shop)), vec![fees]]);
        let sold = json!({"payments": {"count": 6, "units": "30000"}, "fee_units": fee});
        assert_has(&market.volume(), sold);
        assert_has(
            &market.wallet(buyer)["spent"],
            json!({"count": 6, "units": spent}),
        );
        assert_has(
            &market.wallet(shop(3))["earned"],
            json!({"count": 1, "units": "5000"}),
        );
        assert_has(&market.wallet(fees)["earned"], json!({"count": 0}));
    }
}

#[test]
fn a_flat_fee_is_found_among_baskets_of_different_prices() {
    let (market, [buyer, fees]) = (Market::new(""), ["buyer", "fees"].map(wallet));
    let basket = |first| {
        let shares = [
            (shop(first), 7000),
            (shop(3), 4000),
            (shop(4), 3000),
            (fees, 10_000),
        ];
        split(buyer, &shares)
    };
    market.put(Market::IN_THE_WINDOW, &[0, 1, 2].map(basket));
    market.install.sync();
    assert_eq!(ranked(&market), [sorted((0..5).map(shop)), vec![fees]]);
    assert_has(
        &market.volume(),
        json!({"payments": {"count": 9}, "fee_units": "30000"}),
    );
}

#[test]
fn a_shop_stays_the_seller_beside_its_affiliates_and_a_strangers_splits() {
    let (market, [buyer, stranger, fees]) =
        (Market::new(""), ["buyer", "stranger", "fees"].map(wallet));
    for number in 0..3 {
        let [affiliate, puppet] =
            ["affiliate", "puppet"].map(|name| wallet(&format!("{name} {number}")));
        let purchases = [
            split(buyer, &[(shop(number), 10_000), (fees, 3000)]),
            split(buyer, &[(shop(3), 9000), (affiliate, 1000)]),
            split(buyer, &[(shop(4), 700_000), (affiliate, 300_000)]),
            split(stranger, &[(shop(0), 10_000), (puppet, 5000)]),
        ];
        market.put(Market::IN_THE_WINDOW, &purchases);
    }
    market.install.sync();
    let bought = market.wallet(buyer);
    let sellers = bought["sellers"].as_array().unwrap().iter();
    let sellers = sellers.map(|row| row["address"].as_str().unwrap().parse().unwrap());
    assert_eq!(sorted(sellers), sorted((0..5).map(shop)));
}

#[test]
fn a_wallet_that_always_gets_a_tenth_beside_the_price_is_a_fee_wallet() {
    let (market, [treasury, cheap]) = (Market::new(""), ["treasury", "cheap"].map(wallet));
    for number in 0..5 {
        let buyer = wallet(&format!("buyer {number}"));
        let purchases = [
            [
                paid(buyer, shop(number % 2), 90_000),
                paid(buyer, treasury, 10_000),
            ]
            .concat(),
            // A cheap seller, which a facilitator sometimes settles together with a dear one.
            [paid(buyer, shop(2), 90_000), paid(buyer, cheap, 1000)].concat(),
            paid(buyer, cheap, 1000),
        ];
        market.put(Market::IN_THE_WINDOW + 3 * number as u64, &purchases);
    }
    market.install.sync();
    let sellers = sorted((0..3).map(shop).chain([cheap]));
    assert_eq!(ranked(&market), [sellers, vec![treasury]]);
    let sold = json!({"payments": {"count": 20, "units": "910000"}, "fee_units": "50000"});
    assert_has(&market.volume(), sold);
    let spent = json!({"count": 4, "units": "192000"});
    assert_has(&market.wallet(wallet("buyer 0"))["spent"], spent);

    // One such transaction shows no habit, and later blocks do not change an earlier answer.
    let first = Market::IN_THE_WINDOW.to_string();
    let then = market
        .install
        .json(&["volume", "--window=1d", "--to-block", &first]);
    assert_has(
        &then["volume"],
        json!({"payments": {"count": 2}, "fee_units": "0"}),
    );
}
