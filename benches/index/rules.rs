//! What following value costs: `demand/3` beside `demand/2`, on 30 days and on sellers that send much.

use std::sync::Arc;

use coldread::sim::{Node, Scripted, Transfer, wallet};

use crate::demand::{cost, spread};
use crate::harness::now;
use crate::rig::{Install, median};
use crate::typical;

const USDC: u128 = 1_000_000;

/// The two versions take turns, so that the machine's drift falls on both.
pub fn compare_rules(install: &Install, days: u64) {
    let rounds = [(); 5].map(|()| {
        ["demand/2", "demand/3"].map(|rules| typical::times(install, 200..700, days, rules))
    });
    for (source, place) in [("disk", 0), ("memory", 1)] {
        let [old, new] = [0, 1].map(|rules| median(rounds.map(|round| round[rules][place])));
        println!(
            "typical {days}-day demand from {source}: demand/3 {:.2} ms, {:.2}x demand/2",
            new * 1e3,
            new / old
        );
    }
}

/// The seller funds each buyer through one of many relays.
fn ring(chain: &Scripted, name: &str, count: u64) {
    let named = |role: &str, number: u64| wallet(&format!("{name} {role} {number}"));
    spread(chain, count, |number| {
        let (relay, buyer) = (named("relay", number / 10), named("buyer", number));
        vec![
            Transfer::plain(wallet(name), relay, 1000),
            Transfer::plain(relay, buyer, 1000),
            Transfer::authorized(buyer, wallet(name), 1000),
        ]
    });
}

/// A seller with 100 customers sends `units` to each of `recipients`.
fn paying(
    chain: &Scripted,
    name: &str,
    units: u128,
    recipients: impl Fn(u64) -> String,
    count: u64,
) {
    let seller = wallet(name);
    spread(chain, 100, |number| {
        vec![Transfer::authorized(
            wallet(&format!("{name} buyer {number}")),
            seller,
            USDC,
        )]
    });
    spread(chain, count, |number| {
        vec![Transfer::plain(seller, wallet(&recipients(number)), units)]
    });
}

pub fn outflows() {
    let chain = Arc::new(Scripted::base(now()));
    for count in [20_000, 200_000] {
        ring(&chain, &format!("a ring of {count} buyers"), count);
        let recipient = |number| format!("recipient {number} of {count}");
        paying(
            &chain,
            &format!("{count} recipients"),
            USDC,
            recipient,
            count,
        );
    }
    let deposits = [
        ("100 USDC", 100),
        ("1 million USDC", 1_000_000),
        ("10 million USDC", 10_000_000),
    ];
    let depositor = |amount| format!("{amount} to an exchange with 2 million counterparties");
    for (amount, usdc) in deposits {
        paying(
            &chain,
            &depositor(amount),
            usdc * USDC,
            |_| "exchange".into(),
            1,
        );
    }
    spread(&chain, 1_000_000, |number| {
        let [from, to] = [0, 1].map(|side| wallet(&format!("user {number} {side}")));
        vec![
            Transfer::plain(from, wallet("exchange"), 50 * USDC),
            Transfer::plain(wallet("exchange"), to, 50 * USDC),
        ]
    });
    let node = Node::start(chain).unwrap();
    let install = Install::new(&node, "indexer.backfill = '8d'\npayers.max_lag = '1d'");
    install.sync();

    for kind in ["a ring of N buyers", "N recipients"] {
        let [few, many] = ["20000", "200000"].map(|count| {
            let name = kind.replace('N', count);
            cost(&install, &name, &name)
        });
        println!("ten times as many: {:.1}x the time", many.0 / few.0);
    }
    for name in deposits.map(|(amount, _)| depositor(amount)) {
        cost(&install, &name, &name);
    }
}
