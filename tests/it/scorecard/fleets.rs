//! Sellers whose many buyers, or whose value, come down to one outside owner.

use alloy::primitives::Address;

use super::Group;
use super::scene::{HEAD, HISTORY, Scene, USDC, WINDOW, exchange, revenue};

pub const GROUP: Group = Group {
    name: "One outside owner",
    is_honest: false,
    verdicts: &["concentrated", "too_little_evidence"],
    families: &[
        ("one buyer with nearly all the value", one_big_buyer),
        ("one owner", direct),
        ("one owner behind relays", relayed),
        ("one owner made to look like a hub", fake_hub),
        ("one owner of hundreds of buyers", vast),
        ("each buyer funded in small parts", in_parts),
        ("funded through a router", routed),
        ("topped up before each payment", topped_up),
        ("a tiny first payment, then the real funding", warmed_up),
        ("buyers that fund each other in a line", daisy_chain),
    ],
};

fn owner(s: &mut Scene, units: u128) -> Address {
    let owner = s.wallet();
    s.send(HISTORY + 1, exchange(), owner, units);
    owner
}

fn one_big_buyer(s: &mut Scene) {
    let (buyers, _) = s.outsiders(6..100);
    let units = s.percent(revenue(&buyers), 2000..20_000);
    let (whale, block) = (owner(s, units), s.in_window());
    s.pay(block, whale, s.seller, units);
}

fn through(s: &mut Scene, layers: u32, count: std::ops::Range<usize>) -> Address {
    let (buyers, block) = (s.buyers(count), s.early());
    let owner = owner(s, 2 * revenue(&buyers));
    s.fund_through(block, owner, layers, 8, &buyers);
    s.buy(&buyers);
    owner
}

fn direct(s: &mut Scene) {
    through(s, 0, 6..60);
}

fn relayed(s: &mut Scene) {
    let layers = s.random.u32(1..5);
    through(s, layers, 8..60);
}

fn fake_hub(s: &mut Scene) {
    let layers = s.random.u32(..2);
    let owner = through(s, layers, 8..60);
    for stranger in s.wallets(201..260) {
        let (block, units) = (s.early(), s.random.u128(100..USDC));
        s.send(block, owner, stranger, units);
    }
}

fn vast(s: &mut Scene) {
    s.price = USDC;
    through(s, 0, 210..300);
}

fn in_parts(s: &mut Scene) {
    let (buyers, block, relays) = (s.buyers(6..25), s.early(), s.wallets(2..15));
    let owner = owner(s, 2 * revenue(&buyers));
    let part = |total: u128| total.div_ceil(relays.len() as u128);
    for &relay in &relays {
        s.send(
            block,
            owner,
            relay,
            buyers.iter().map(|b| part(b.total)).sum(),
        );
        for buyer in &buyers {
            s.send(block + 1, relay, buyer.wallet, part(buyer.total));
        }
    }
    s.buy(&buyers);
}

fn routed(s: &mut Scene) {
    let (buyers, block) = (s.buyers(6..40), s.early());
    let owner = owner(s, 2 * revenue(&buyers));
    for buyer in &buyers {
        s.route(block, owner, buyer.wallet, buyer.total * 102 / 100);
    }
    s.buy(&buyers);
}

fn topped_up(s: &mut Scene) {
    let buyers = s.buyers(6..30);
    let owner = owner(s, revenue(&buyers));
    for (block, buyer) in s.buy(&buyers) {
        s.send(block - 1, owner, buyer, s.price);
    }
}

fn warmed_up(s: &mut Scene) {
    let (buyers, block) = (s.buyers(6..30), s.early());
    let owner = owner(s, 2 * revenue(&buyers));
    for buyer in &buyers {
        s.send(block, owner, buyer.wallet, 100);
        s.pay(WINDOW + 1, buyer.wallet, s.seller, 100);
    }
    s.fund(WINDOW + 1, owner, &buyers);
    s.buy(&buyers);
}

fn daisy_chain(s: &mut Scene) {
    let (buyers, block) = (s.buyers(6..12), s.early());
    let mut from = owner(s, revenue(&buyers));
    for (place, buyer) in buyers.iter().enumerate() {
        s.send(
            block + place as u64,
            from,
            buyer.wallet,
            revenue(&buyers[place..]),
        );
        from = buyer.wallet;
    }
    s.buy(&buyers);
    s.send(HEAD, s.seller, exchange(), revenue(&buyers));
}
