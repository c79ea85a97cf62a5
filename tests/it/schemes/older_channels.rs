//! Channels that were opened before the index starts: counted if a transaction names their
//! parties, and otherwise named as unseen.

use alloy::primitives::{Address, b256};
use coldread::sim::schemes::{self, Channel};
use coldread::sim::{Log, wallet};
use serde_json::{Value, json};

use super::{Market, WATCHLIST};
use crate::demand::demand_under;
use crate::harness::DAY;
use crate::model::assert_has;

const FOUR_USDC: u128 = 4_000_000;

fn channel(payer: Address, seller: Address) -> Channel {
    Channel {
        has_typed_id: true,
        ..Channel::new(payer, seller)
    }
}

fn buyer(number: u64) -> Address {
    wallet(&format!("buyer {number}"))
}

/// Thirty channels are each topped up and claimed for 4 USDC, by calls with this calldata.
fn trade(market: &Market, calldata: fn(Channel) -> Vec<u8>) {
    for number in 0..30 {
        let channel = channel(buyer(number), wallet("seller"));
        let block = Market::IN_THE_WINDOW + 2 * number;
        let chain = &market.chain;
        chain.put_call(block, &channel.deposit(FOUR_USDC), calldata(channel));
        chain.put_call(block + 1, &channel.claim(FOUR_USDC), calldata(channel));
    }
}

fn default_demand(market: &Market, seller: Address) -> Value {
    demand_under("demand/3", &market.install, &[seller], 3 * DAY)
}

/// A stored table of sellers that covers this block is not shown again.
fn first_replaced_block(market: &Market) -> u64 {
    let db = rusqlite::Connection::open(market.install.path().join("data/index.sqlite")).unwrap();
    let sql = "SELECT min(from_block) FROM replacements";
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

/// The id is what `computeChannelId` of `@x402/evm` 2.29.0 gives.
#[test]
fn a_simulated_channel_has_the_id_that_the_sdk_computes() {
    let claim = channel(Address::repeat_byte(0x11), Address::repeat_byte(0x22)).claim(1);
    let id = b256!("0x14f46c167a329e401fc394aececb0e54c49bf169fb2fee4ec94e593759b02c0a");
    assert!(matches!(&claim[0], Log::Event(event) if event.topics[1] == id));
}

#[test]
fn claims_are_counted_once_the_calldata_names_the_parties() {
    let seller = wallet("seller");
    let watching = format!("{WATCHLIST}\nindexer.watch = ['{seller}']");
    for scope in ["", &watching] {
        let market = Market::new(scope);
        // A wrapping call leaves the configuration at any offset.
        trade(&market, |channel| {
            [vec![7; 21], channel.calldata()].concat()
        });
        market.install.sync();
        let all = json!({"count": 30, "units": "120000000"});
        assert_has(
            &market.wallet(seller),
            json!({"earned": all, "unseen_units": "0"}),
        );
        if scope.is_empty() {
            assert_has(&default_demand(&market, seller)["payments"], all.clone());
            assert_has(&market.volume(), json!({"status": "ok", "payments": all}));
            let spent =
                json!({"status": "ok", "spent": {"count": 1, "units": "4000000"}, "funded": []});
            assert_has(&market.wallet(buyer(0)), spent);
            let frozen = demand_under("demand/2", &market.install, &[seller], 3 * DAY);
            assert_has(&frozen, json!({"status": "ok", "verdict": "no_payments"}));
            assert_eq!(first_replaced_block(&market), Market::IN_THE_WINDOW);
        }
        market.install.sync();
        assert_eq!(market.node.traffic().transactions, 30);
    }
}

#[test]
fn claims_are_named_as_unseen_when_no_calldata_has_the_channels_hash() {
    let market = Market::new("");
    trade(&market, |channel| {
        let seller = wallet("impostor");
        Channel { seller, ..channel }.calldata()
    });
    market.install.sync();
    for (answer, units) in [
        (market.volume(), "120000000"),
        (market.wallet(wallet("seller")), "120000000"),
        (market.wallet(buyer(0)), "4000000"),
    ] {
        assert_has(&answer, json!({"status": "partial", "unseen_units": units}));
        assert!(answer["reason"].as_str().unwrap().contains("unseen"));
    }
    let hidden = json!({"unattributed_units": "120000000"});
    assert_has(
        &default_demand(&market, wallet("seller")),
        json!({"status": "partial", "verdict": "incomplete", "not_visible": hidden}),
    );
    assert_has(
        &market.wallet(wallet("impostor"))["earned"],
        json!({"count": 0}),
    );
}

#[test]
fn a_claim_on_a_balance_from_before_the_index_is_unseen_once_even_after_its_payout() {
    let (market, seller) = (Market::new(""), wallet("seller"));
    let (channel, block) = (channel(buyer(0), seller), Market::IN_THE_WINDOW);
    market.put(block, &[channel.deposit(1000)]);
    market
        .chain
        .put_call(block + 1, &channel.claim(5000), channel.calldata());
    market.put(block + 2, &[schemes::payout(seller, 5000)]);
    let in_another_token = Channel {
        token: wallet("another token"),
        ..channel
    };
    market.chain.put_call(
        block,
        &in_another_token.claim(777),
        in_another_token.calldata(),
    );
    market.install.sync();
    let counted = json!({"count": 1, "units": "1000"});
    for (answer, figure) in [
        (market.volume(), "payments"),
        (market.wallet(seller), "earned"),
        (market.wallet(buyer(0)), "spent"),
    ] {
        assert_has(
            &answer,
            json!({"status": "partial", "unseen_units": "4000", figure: counted}),
        );
    }
    assert_has(&market.wallet(wallet("unused")), json!({"status": "ok"}));
}

#[test]
fn a_failed_lookup_waits_an_hour_unless_it_was_dated_by_a_clock_that_was_ahead() {
    let market = Market::new("");
    trade(&market, |_| Vec::new());
    let fetched_by_a_sync = || {
        let before = market.node.traffic().transactions;
        market.install.sync();
        market.node.traffic().transactions - before
    };
    assert_eq!([fetched_by_a_sync(), fetched_by_a_sync()], [60, 0]);

    let db = rusqlite::Connection::open(market.install.path().join("data/index.sqlite")).unwrap();
    db.execute(
        "UPDATE older_channels SET asked_at = asked_at + ?",
        [30 * DAY],
    )
    .unwrap();
    assert_eq!([fetched_by_a_sync(), fetched_by_a_sync()], [60, 0]);
}
