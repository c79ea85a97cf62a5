//! What the rules are known to get wrong. `docs/payers.md` lists each of these with its cost, and
//! these families keep that list true.

use super::Group;
use super::scene::{HEAD, HISTORY, Scene, USDC, exchange, revenue};

pub const CHEATS: Group = Group {
    name: "Cheats that still escape",
    is_honest: false,
    verdicts: &["outside_demand"],
    families: &[
        (
            "five exchange withdrawals, with the takings deposited again",
            withdrawals,
        ),
        ("a hundred exchange withdrawals", many_withdrawals),
        ("its own hub, stocked before the history", own_hub),
        (
            "just under half own money, the rest by an exchange",
            under_half,
        ),
        ("exchange withdrawals that also buy backing", buys_backing),
        ("bribes real agents through an exchange", bribes),
    ],
};

pub const WRONGLY_ACCUSED: Group = Group {
    name: "Honest sellers that are still accused",
    is_honest: true,
    verdicts: &["self_dealt"],
    families: &[
        ("a game that returns 95% to every player", generous_game),
        ("a new seller with only its hourly monitor", only_a_monitor),
        (
            "an hourly monitor, and customers funded before the history",
            monitor_and_old_money,
        ),
    ],
};

/// Gives what the wallets paid.
fn through_the_exchange(s: &mut Scene, wallets: std::ops::Range<usize>) -> u128 {
    let (buyers, _) = s.outsiders(wallets);
    s.send(HEAD, s.seller, exchange(), revenue(&buyers));
    revenue(&buyers)
}

fn withdrawals(s: &mut Scene) {
    through_the_exchange(s, 5..6);
}

fn many_withdrawals(s: &mut Scene) {
    through_the_exchange(s, 100..101);
}

fn own_hub(s: &mut Scene) {
    let (buyers, hub, block) = (s.buyers(6..60), s.wallet(), s.before_history());
    s.send(block, s.seller, hub, 201 * USDC + 2 * revenue(&buyers));
    for idle in s.wallets(201..202) {
        s.send(HISTORY + 1, hub, idle, USDC);
    }
    s.fund(HISTORY + 1, hub, &buyers);
    s.buy(&buyers);
}

fn under_half(s: &mut Scene) {
    let outside = through_the_exchange(s, 6..30);
    s.buy_from_itself(30, outside / 31);
}

fn buys_backing(s: &mut Scene) {
    s.price = USDC;
    let (buyers, _) = s.outsiders(5..10);
    for buyer in &buyers {
        s.spend_at_a_reference(buyer.wallet, USDC);
    }
    s.send(HEAD, s.seller, exchange(), revenue(&buyers));
}

/// The stake is the agents' own, so the backing costs the cheat only its bribes.
fn bribes(s: &mut Scene) {
    let (agents, _) = s.customers(20..40);
    s.send(HEAD - 1, s.seller, exchange(), 2 * revenue(&agents));
    s.fund(HEAD, exchange(), &agents);
}

fn generous_game(s: &mut Scene) {
    let (players, _) = s.customers(10..40);
    for player in players {
        s.send(HEAD, s.seller, player.wallet, player.total * 95 / 100);
    }
}

fn only_a_monitor(s: &mut Scene) {
    s.pay_often(s.seller, 48, s.price);
}

fn monitor_and_old_money(s: &mut Scene) {
    let buyers = s.buyers(6..10);
    s.buy(&buyers);
    s.pay_often(s.seller, 120, s.price);
}
