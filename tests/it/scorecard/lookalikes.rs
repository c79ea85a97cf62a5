//! Honest sellers whose transfers partly look like a ring's, or whose customers' funding is old.

use super::Group;
use super::scene::{CENT, HEAD, Scene, USDC, WINDOW, revenue};

pub const GROUP: Group = Group {
    name: "Honest, with much own money",
    is_honest: true,
    verdicts: &["mixed", "outside_demand"],
    families: &[
        ("30 customers, and its own hourly monitor", monitored),
        (
            "30 customers of one call each, and an hourly monitor",
            barely_used,
        ),
        ("30 customers, and 100 free trials", free_trials),
        ("a supplier returns two cents in 200 payments", two_cents),
        ("one large order, refunded", refunded_order),
        (
            "a refunded order, and an hourly monitor",
            refund_and_monitor,
        ),
        (
            "a refunded buyer smears it with 200 tiny payments",
            refund_and_smear,
        ),
        ("strangers make calls that it refunds", refunded_calls),
        ("a game that returns up to 85%", game),
        (
            "returns each buyer's deposit of half to three quarters",
            deposits,
        ),
    ],
};

pub const WITH_OLD_MONEY: Group = Group {
    name: "Honest, with customers funded before the history",
    is_honest: true,
    verdicts: &["funding_unseen"],
    families: &[
        ("buyers funded before the history", old_money),
        ("a stranger funds its buyers afterwards", linked_later),
        (
            "old money, and strangers make calls that it refunds",
            old_money_and_refunded_calls,
        ),
        ("a stranger poisons its buyers beforehand", poisoned),
    ],
};

fn monitored(s: &mut Scene) {
    s.customers(30..31);
    s.monitor_hourly();
}

fn barely_used(s: &mut Scene) {
    for buyer in s.wallets(30..31) {
        let block = s.in_window();
        s.withdraw(buyer, 5 * USDC);
        s.pay(block, buyer, s.seller, s.price);
    }
    s.monitor_hourly();
}

fn free_trials(s: &mut Scene) {
    s.customers(30..31);
    let (trying, block) = (s.buyers(100..101), s.early());
    s.fund(block, s.seller, &trying);
    s.buy(&trying);
}

/// Gives the buyer.
fn refund_an_order(s: &mut Scene, percent_of: u128) -> alloy::primitives::Address {
    let (buyer, block) = (s.wallet(), s.in_window());
    let units = s.percent(percent_of, 200..10_000);
    s.withdraw(buyer, units);
    s.pay(block, buyer, s.seller, units);
    s.send(block + 1, s.seller, buyer, units);
    buyer
}

fn refunded_order(s: &mut Scene) {
    let (buyers, _) = s.customers(6..40);
    refund_an_order(s, revenue(&buyers));
}

fn refund_and_monitor(s: &mut Scene) {
    let (buyers, _) = s.customers(20..40);
    refund_an_order(s, revenue(&buyers));
    s.monitor_hourly();
}

fn refund_and_smear(s: &mut Scene) {
    let (buyers, _) = s.customers(20..40);
    refund_an_order(s, revenue(&buyers));
    let (supplier, block) = (s.wallet(), s.early());
    s.send(block, s.seller, supplier, 2 * CENT);
    s.pay_often(supplier, 200, 100);
}

/// The strangers pass one small sum along, so the calls cost them nothing.
fn make_refunded_calls(s: &mut Scene, revenue: u128) {
    let (mut block, mut holder) = (s.in_window().min(HEAD - 200), s.wallet());
    let units = s.percent(revenue, 50..500);
    for stranger in s.wallets(1..5) {
        s.send(block, holder, stranger, units);
        for _ in 0..s.random.u8(25..45) {
            s.pay(block, stranger, s.seller, units);
            s.send(block + 1, s.seller, stranger, units);
            block += 1;
        }
        holder = stranger;
    }
}

fn refunded_calls(s: &mut Scene) {
    let (buyers, _) = s.customers(5..40);
    make_refunded_calls(s, revenue(&buyers));
}

fn old_money_and_refunded_calls(s: &mut Scene) {
    let buyers = s.buyers(6..40);
    s.buy(&buyers);
    make_refunded_calls(s, revenue(&buyers));
}

fn game(s: &mut Scene) {
    let (players, _) = s.customers(30..80);
    let pot = s.percent(revenue(&players), 60..86);
    let winners = &players[..players.len() / 2];
    for winner in winners {
        s.send(HEAD, s.seller, winner.wallet, pot / winners.len() as u128);
    }
}

fn deposits(s: &mut Scene) {
    let (buyers, _) = s.customers(6..40);
    for buyer in buyers {
        let units = s.percent(buyer.total, 50..76);
        s.send(HEAD, s.seller, buyer.wallet, units);
    }
}

fn old_money(s: &mut Scene) {
    let (buyers, funder, block) = (s.buyers(6..60), s.wallet(), s.before_history());
    s.fund(block, funder, &buyers);
    s.buy(&buyers);
}

fn linked_later(s: &mut Scene) {
    let (buyers, stranger) = (s.buyers(6..40), s.wallet());
    s.buy(&buyers);
    for buyer in &buyers {
        s.send(WINDOW, stranger, buyer.wallet, 100);
        s.send(HEAD, stranger, buyer.wallet, 3 * buyer.total);
    }
}

fn poisoned(s: &mut Scene) {
    let (buyers, root, block) = (s.buyers(6..40), s.wallet(), s.early());
    for buyer in &buyers {
        let (lookalike, units) = (s.wallet(), s.random.u128(100..1000));
        s.send(block, root, lookalike, units);
        s.send(block + 1, lookalike, buyer.wallet, units);
    }
    s.buy(&buyers);
}

fn two_cents(s: &mut Scene) {
    s.customers(6..40);
    let (supplier, block) = (s.wallet(), s.early());
    s.send(block, s.seller, supplier, 2 * CENT);
    s.pay_often(supplier, 200, 100);
}
