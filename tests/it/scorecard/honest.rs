//! Sellers with real customers, who do ordinary things that look like a link.

use alloy::primitives::Address;
use coldread::sim::schemes;

use super::Group;
use super::market::crawlers;
use super::scene::{CENT, HEAD, HISTORY, Scene, USDC, WINDOW, exchange, revenue};

pub const GROUP: Group = Group {
    name: "Honest",
    is_honest: true,
    verdicts: &["outside_demand"],
    families: &[
        ("cashes out at its buyers' exchange", cashes_out),
        ("refunds failed calls", refunds),
        ("refunded much in the week before", earlier_refunds),
        ("gives trial credit", trial_credit),
        ("gives every buyer a rebate", rebate),
        ("pays a supplier who funds one buyer", supplier),
        ("trades with the agents who buy from it", trades),
        ("sells to agents who trade with each other", community),
        ("buyers funded by friends and small teams", friends),
        ("paid through a router that it uses too", routed),
        ("tests its own endpoint", self_test),
        ("a stranger sends to it and to its buyers", smeared),
        ("a stranger returns its refund many times", echoed),
        ("a stranger is paid by its buyers, then buys", bridged),
        ("a stranger draws its buyers into a circle", encircled),
        ("a marketplace that pays out nine tenths", marketplace),
        (
            "a marketplace whose vendors also buy a little",
            vendors_who_buy,
        ),
        (
            "gives credits and prizes that pay for a third of its sales",
            prizes,
        ),
        (
            "customers funded in equal parts by an exchange, a bridge and a friend",
            several_exchanges,
        ),
        (
            "customers four wallets from an exchange",
            far_from_the_exchange,
        ),
        ("crawlers that are also real customers", crawlers_that_stay),
        (
            "a stranger makes it draw from Gateway and an older channel",
            unseen_takings,
        ),
    ],
};

fn cashes_out(s: &mut Scene) {
    let (buyers, _) = s.customers(6..80);
    let (deposit, units) = (s.wallet(), s.percent(revenue(&buyers), 80..300));
    s.send(HEAD - 1, s.seller, deposit, units);
    s.send(HEAD, deposit, exchange(), units);
}

/// Tiny gifts join the seller and its customers to two wallets that buy much from each other.
fn encircled(s: &mut Scene) {
    let (buyers, _) = s.customers(10..40);
    let [treasury, stranger, first, second, relay] = [(); 5].map(|()| s.wallet());
    let (block, takings, gift) = (s.in_window(), revenue(&buyers), CENT / 100);
    s.send(block, s.seller, treasury, takings);
    s.send(block, treasury, stranger, CENT);
    for wallet in buyers.iter().map(|buyer| buyer.wallet).chain([first]) {
        s.send(block, stranger, wallet, gift);
    }
    for _ in 0..40 {
        s.pay(block, first, second, 2 * takings);
        s.pay(block, second, first, 2 * takings);
    }
    s.send(block, first, relay, takings);
    s.send(block, relay, stranger, gift);
}

fn refunds(s: &mut Scene) {
    let (_, mut payments) = s.customers(8..60);
    s.random.shuffle(&mut payments);
    let failed = payments.len() * s.random.usize(2..30) / 100;
    for &(block, buyer) in &payments[..failed] {
        s.send(block + 1, s.seller, buyer, s.price);
    }
}

fn earlier_refunds(s: &mut Scene) {
    let (buyers, _) = s.customers(6..30);
    for buyer in buyers {
        let (block, earlier) = (s.early(), s.percent(buyer.total, 500..2000));
        s.pay(block, buyer.wallet, s.seller, earlier);
        s.send(block + 1, s.seller, buyer.wallet, earlier / 5);
    }
}

fn trial_credit(s: &mut Scene) {
    let (paying, _) = s.customers(15..60);
    let (trying, block) = (s.buyers(1..paying.len() / 3), s.early());
    s.fund(block, s.seller, &trying);
    s.buy(&trying);
    for idle in s.wallets(0..50) {
        s.send(block, s.seller, idle, 5 * s.price);
    }
}

fn rebate(s: &mut Scene) {
    let (buyers, _) = s.customers(6..60);
    for buyer in buyers {
        let units = s.percent(buyer.total, 5..45);
        s.send(HEAD, s.seller, buyer.wallet, units);
    }
}

fn supplier(s: &mut Scene) {
    let (buyers, _) = s.customers(6..60);
    let (supplier, block, its_agent) = (s.wallet(), s.early(), s.buyers(1..2));
    let units = s.percent(revenue(&buyers), 30..95);
    s.send(block, s.seller, supplier, units);
    s.fund(block + 1, supplier, &its_agent);
    s.buy(&its_agent);
}

fn trades(s: &mut Scene) {
    let (buyers, _) = s.customers(12..40);
    for agent in &buyers[..buyers.len() / 4] {
        let (block, units) = (s.in_window(), s.percent(agent.total, 20..150));
        s.pay(block, s.seller, agent.wallet, units);
    }
}

/// What the seller spends goes round among the agents, and so reaches each many times.
fn community(s: &mut Scene) {
    let (agents, _) = s.customers(12..25);
    for agent in &agents {
        let (block, units) = (s.in_window(), s.percent(agent.total, 20..40));
        s.pay(block, s.seller, agent.wallet, units);
        for other in agents.iter().filter(|other| other.wallet != agent.wallet) {
            let (block, units) = (s.in_window(), s.percent(agent.total, 10..30));
            s.pay(block, agent.wallet, other.wallet, units);
        }
    }
}

fn friends(s: &mut Scene) {
    let buyers = s.buyers(30..60);
    for team in buyers.chunks(s.random.usize(1..6)) {
        let (friend, block) = (s.wallet(), s.early());
        let units = s.fund(block + 1, friend, team);
        s.send(block, exchange(), friend, units + USDC);
    }
    s.buy(&buyers);
}

fn routed(s: &mut Scene) {
    let buyers = s.buyers(6..40);
    for buyer in &buyers {
        for _ in 0..buyer.calls {
            let block = s.in_window();
            s.route(block, buyer.wallet, s.seller, s.price);
        }
        let (block, elsewhere) = (s.early(), s.wallet());
        s.withdraw(elsewhere, 2 * buyer.total);
        s.route(block, elsewhere, buyer.wallet, 2 * buyer.total);
    }
    let supplier = s.wallet();
    s.route(HEAD, s.seller, supplier, revenue(&buyers));
}

fn self_test(s: &mut Scene) {
    let (_, payments) = s.customers(6..40);
    for _ in 0..s.random.usize(1..payments.len() / 2) {
        let block = s.in_window();
        s.pay(block, s.seller, s.seller, s.price);
    }
}

fn smeared(s: &mut Scene) {
    let (buyers, payments) = s.customers(6..40);
    let stranger = s.wallet();
    s.send(WINDOW, stranger, s.seller, revenue(&buyers));
    for (block, buyer) in payments {
        s.send(block, s.seller, buyer, 0);
        s.send(block + 1, stranger, buyer, 10 * s.price);
    }
}

/// It got one refund, and bounces it through the buyers' wallets with money of its own.
fn echoed(s: &mut Scene) {
    let (buyers, _) = s.customers(6..40);
    let (stranger, block) = (s.wallet(), s.in_window());
    s.pay(block, stranger, s.seller, s.price);
    s.send(block + 1, s.seller, stranger, s.price);
    s.fund(HEAD, stranger, &buyers);
}

fn bridged(s: &mut Scene) {
    let (buyers, _) = s.customers(6..16);
    let stranger = s.wallet();
    for some in buyers.chunks(4) {
        let (shop, block) = (s.wallet(), s.early());
        some.iter()
            .for_each(|buyer| s.pay(block, buyer.wallet, shop, s.price));
        s.send(block + 1, shop, stranger, 4 * s.price);
    }
    s.pay(HEAD, stranger, s.seller, s.price);
}

/// Gives the vendors.
fn pay_vendors(s: &mut Scene) -> Vec<Address> {
    let (buyers, _) = s.customers(20..80);
    let vendors = s.wallets(3..15);
    let each = revenue(&buyers) * 9 / 10 / vendors.len() as u128;
    for &vendor in &vendors {
        s.send(HEAD - 2, s.seller, vendor, each);
        s.send(HEAD - 1, vendor, exchange(), each / 2);
    }
    vendors
}

fn marketplace(s: &mut Scene) {
    pay_vendors(s);
}

fn vendors_who_buy(s: &mut Scene) {
    for vendor in pay_vendors(s) {
        s.pay_often(vendor, 2, s.price);
    }
}

fn prizes(s: &mut Scene) {
    let (paying, _) = s.customers(20..60);
    let (winners, sponsor) = (s.buyers(paying.len() / 2..paying.len()), s.wallet());
    let units = s.fund(HISTORY + 2, sponsor, &winners);
    s.withdraw(sponsor, units);
    s.buy(&winners);
}

fn several_exchanges(s: &mut Scene) {
    let buyers = s.buyers(6..30);
    for buyer in &buyers {
        let (friend, third) = (s.wallet(), buyer.total.div_ceil(3));
        s.withdraw(friend, third);
        for source in [exchange(), Address::ZERO, friend] {
            s.send(HISTORY + 2, source, buyer.wallet, third);
        }
    }
    s.buy(&buyers);
}

fn far_from_the_exchange(s: &mut Scene) {
    let buyers = s.buyers(6..12);
    for buyer in &buyers {
        s.fund_through(HISTORY + 1, exchange(), 4, 1, &[*buyer]);
    }
    s.buy(&buyers);
}

fn crawlers_that_stay(s: &mut Scene) {
    for crawler in crawlers() {
        s.pay_often(crawler, 5, USDC);
        s.stake += 3 * CENT;
    }
}

fn unseen_takings(s: &mut Scene) {
    let (buyers, _) = s.customers(6..40);
    let units = 10 * revenue(&buyers);
    s.emit(HEAD, &schemes::gateway_withdrawal(s.seller, units));
    s.emit(HEAD, &schemes::payout(s.seller, units));
}
