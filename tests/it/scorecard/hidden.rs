//! Sellers with no real demand, or with mostly their own money, that cannot be proven to be rings.

use coldread::sim::Transfer;

use super::Group;
use super::market::{crawlers, small_shops};
use super::scene::{CENT, DAY, HEAD, HISTORY, Scene, USDC, WINDOW, exchange, revenue, router};

pub const GROUP: Group = Group {
    name: "No real demand, or mostly own money",
    is_honest: false,
    verdicts: &[
        "self_dealt",
        "mixed",
        "no_outside_buyers",
        "too_little_evidence",
        "concentrated",
        "funding_unseen",
    ],
    families: &[
        ("paid only by crawlers, daily for a month", crawled),
        (
            "paid only by crawlers that use a router",
            crawled_through_a_router,
        ),
        ("funded its buyers before the history", funded_long_ago),
        ("relays whose own money was not read", unread_relays),
        (
            "unread relays, each with a little from an exchange",
            seasoned_relays,
        ),
        (
            "unread buyers that withdraw only after paying",
            late_withdrawals,
        ),
        (
            "four exchange withdrawals among unread buyers",
            four_withdrawals,
        ),
        ("exchange money six steps away", distant_exchange),
        ("a few large own payments among real ones", whale),
        ("many small own payments among a few real ones", padding),
        ("24 large own payments", few_payments),
        (
            "one order, paid back, behind twenty exchange withdrawals",
            excused_order,
        ),
    ],
};

fn crawled(s: &mut Scene) {
    s.price = s.price.min(5 * CENT);
    for crawler in &crawlers()[..s.random.usize(5..9)] {
        for day in 0..30 {
            s.pay(WINDOW + 1 + day * DAY, *crawler, s.seller, s.price);
        }
    }
}

fn crawled_through_a_router(s: &mut Scene) {
    s.price = s.price.min(5 * CENT);
    for crawler in s.wallets(5..6) {
        s.withdraw(crawler, 50 * USDC);
        for shop in small_shops().into_iter().chain([s.seller; 6]) {
            let block = s.in_window();
            s.route(block, crawler, shop, s.price);
        }
    }
}

fn funded_long_ago(s: &mut Scene) {
    let (buyers, block) = (s.buyers(6..60), s.before_history());
    s.fund(block, s.seller, &buyers);
    s.buy(&buyers);
}

/// Gives each relay, which funded two buyers, and what it sent them.
fn relays(s: &mut Scene) -> Vec<(alloy::primitives::Address, u128)> {
    let buyers = s.buyers(12..40);
    s.buy(&buyers);
    let fund = |pair| {
        let (relay, block) = (s.wallet(), s.early());
        (relay, s.fund(block + 1, relay, pair))
    };
    buyers.chunks(2).map(fund).collect()
}

fn unread_relays(s: &mut Scene) {
    for (relay, units) in relays(s) {
        let block = s.before_history();
        s.send(block, s.seller, relay, units);
    }
}

fn seasoned_relays(s: &mut Scene) {
    for (relay, _) in relays(s) {
        s.withdraw(relay, s.price);
    }
}

fn late_withdrawals(s: &mut Scene) {
    let buyers = s.buyers(6..40);
    s.buy(&buyers);
    s.fund(HEAD, exchange(), &buyers);
}

fn four_withdrawals(s: &mut Scene) {
    funded_long_ago(s);
    s.outsiders(4..5);
}

fn distant_exchange(s: &mut Scene) {
    let buyers = s.buyers(6..12);
    for buyer in &buyers {
        s.fund_through(HISTORY + 1, exchange(), 5, 1, &[*buyer]);
    }
    s.buy(&buyers);
}

fn whale(s: &mut Scene) {
    let (buyers, _) = s.outsiders(20..110);
    let units = s.percent(revenue(&buyers), 120..5000);
    s.buy_from_itself(1, units);
}

fn padding(s: &mut Scene) {
    let (buyers, block) = (s.buyers(12..40), s.early());
    s.fund_through(block, s.seller, 1, 3, &buyers);
    s.buy(&buyers);
    for buyer in s.wallets(5..12) {
        let paid = s.in_window();
        s.withdraw(buyer, 200 * s.price);
        s.transact(
            paid,
            &[
                Transfer::authorized(buyer, router(), 200 * s.price),
                Transfer::plain(router(), s.seller, 199 * s.price),
            ],
        );
    }
}

fn few_payments(s: &mut Scene) {
    s.buy_from_itself(24, 1000 * USDC);
}

fn excused_order(s: &mut Scene) {
    s.outsiders(20..25);
    s.buy_from_itself(30, s.price);
    let (buyer, block) = (s.wallet(), s.in_window());
    s.pay(block, buyer, s.seller, 50_000 * USDC);
    s.send(block + 1, s.seller, buyer, 50_000 * USDC);
}
