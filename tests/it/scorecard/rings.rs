//! Sellers that pay themselves.

use alloy::primitives::Address;
use coldread::sim::Transfer;
use coldread::sim::schemes::{self, Channel};

use super::Group;
use super::scene::{DAY, HEAD, HISTORY, Scene, USDC, revenue};

pub const GROUP: Group = Group {
    name: "Rings",
    is_honest: false,
    verdicts: &["self_dealt"],
    families: &[
        ("wallets that pay each other through a router", mutual),
        ("second payTo, root and two layers", layered),
        ("collector and distributors", distributed),
        ("sends cents and gets them back", ping_pong),
        ("pays its buyers back afterwards", paid_back),
        ("repays a relay that fronted the money", fronted),
        ("decoy funder", decoy),
        ("split funding", split),
        ("fake hub", fake_hub),
        ("six to twenty hops", long_chain),
        ("funds its buyers through a router", routed_funding),
        ("payTo that forwards each payment", forwarding_pay_to),
        ("router that passes on more than it got", amplifier),
        ("relays that bounce the money first", bouncing),
        ("puppets that fund each other in a line", daisy_chain),
        ("has run for weeks", steady),
        ("Central City's payout wallet", central_city_payout),
        ("Central City's treasury", central_city_treasury),
        (
            "30 sellers that each fund one buyer, who pays all the others",
            mesh_of_30,
        ),
        ("a mesh with a relay before each buyer", relayed_mesh),
        ("a mesh that an exchange stocked once", stocked_mesh),
        ("a mesh that pays through a router", routed_mesh),
        (
            "a ring that also draws from an older channel",
            behind_a_channel,
        ),
        ("a ring that also draws from Gateway", behind_gateway),
        ("a ring with one real buyer", one_real_buyer),
        (
            "one large own payment among small real ones",
            one_large_payment,
        ),
        (
            "a ring with five small exchange withdrawals",
            token_customers,
        ),
        ("a ring that pays itself through channels", through_channels),
        ("funded its buyers weeks before they paid", patient),
    ],
};

fn mutual(s: &mut Scene) {
    let mut members = s.wallets(2..9);
    members.push(s.seller);
    let rounds = 30u64.div_ceil(members.len() as u64 - 1);
    for &from in &members {
        for &to in members.iter().filter(|to| **to != from) {
            for _ in 0..rounds + s.random.u64(..3) {
                let (block, units) = (s.in_window(), s.percent(s.price, 60..140));
                s.route(block, from, to, units);
            }
        }
    }
}

fn layered(s: &mut Scene) {
    let (buyers, block) = (s.buyers(100..250), s.early());
    let (second, root) = (s.wallet(), s.wallet());
    let units = s.fund_through(block + 2, root, 2, 5, &buyers);
    s.send(block, s.seller, second, units);
    s.send(block + 1, second, root, units);
    s.buy(&buyers);
}

fn distributed(s: &mut Scene) {
    let (buyers, block, collector) = (s.buyers(250..750), s.early(), s.wallet());
    s.fund_through(block, collector, 1, 4, &buyers);
    s.buy(&buyers);
    let swept = s.percent(revenue(&buyers), 90..101);
    s.send(HEAD, s.seller, collector, swept);
}

fn ping_pong(s: &mut Scene) {
    let puppets = s.wallets(1..40);
    for turn in 0..s.random.usize(25..90) {
        let (block, puppet) = (s.in_window(), puppets[turn % puppets.len()]);
        s.send(block, s.seller, puppet, s.price);
        s.pay(block + 1, puppet, s.seller, s.price);
    }
}

fn paid_back(s: &mut Scene) {
    let (buyers, _) = s.outsiders(6..40);
    let layers = s.random.u32(..3);
    s.fund_through(HEAD - 5, s.seller, layers, 3, &buyers);
}

fn fronted(s: &mut Scene) {
    let (buyers, block, relay) = (s.buyers(6..40), s.early(), s.wallet());
    let units = s.fund(block, relay, &buyers);
    s.buy(&buyers);
    s.send(HEAD, s.seller, relay, units);
}

fn decoy(s: &mut Scene) {
    let (buyers, block) = (s.buyers(6..40), s.early());
    let layers = s.random.u32(..3);
    s.fund_through(block, s.seller, layers, 3, &buyers);
    for buyer in &buyers {
        let (decoy, units) = (s.wallet(), s.percent(buyer.total, 150..3000));
        s.send(block, decoy, buyer.wallet, units);
        s.send(HEAD, buyer.wallet, decoy, units);
    }
    s.buy(&buyers);
}

fn split(s: &mut Scene) {
    let (buyers, block, relays) = (s.buyers(6..30), s.early(), s.wallets(2..12));
    let parts = relays.len() as u128;
    for &relay in &relays {
        let part = |total: u128| total.div_ceil(parts);
        s.send(
            block,
            s.seller,
            relay,
            buyers.iter().map(|b| part(b.total)).sum(),
        );
        for buyer in &buyers {
            s.send(block + 1, relay, buyer.wallet, part(buyer.total));
        }
    }
    s.buy(&buyers);
}

fn fake_hub(s: &mut Scene) {
    let (buyers, block, hub) = (s.buyers(6..40), s.early(), s.wallet());
    let (strangers, payout) = (s.wallets(201..260), [100, USDC][s.random.usize(..2)]);
    let units = s.fund(block + 1, hub, &buyers) + payout * strangers.len() as u128;
    s.send(block, s.seller, hub, units);
    strangers
        .into_iter()
        .for_each(|to| s.send(block + 1, hub, to, payout));
    s.buy(&buyers);
}

fn long_chain(s: &mut Scene) {
    let (buyers, block) = (s.buyers(6..30), s.early());
    let layers = s.random.u32(5..20);
    for part in buyers.chunks(s.random.usize(2..30)) {
        s.fund_through(block, s.seller, layers, 1, part);
    }
    s.buy(&buyers);
}

fn routed_funding(s: &mut Scene) {
    let (buyers, block) = (s.buyers(6..30), s.early());
    for buyer in &buyers {
        let (relay, units) = (s.wallet(), buyer.total * 103 / 100);
        s.route(block, s.seller, relay, units);
        s.route(block + 1, relay, buyer.wallet, units - units / 100);
    }
    s.buy(&buyers);
}

fn forwarding_pay_to(s: &mut Scene) {
    let puppets = s.wallets(5..30);
    for turn in 0..s.random.usize(30..80) {
        let (from, to) = (
            puppets[turn % puppets.len()],
            puppets[(turn + 1) % puppets.len()],
        );
        let (block, paid) = (s.in_window(), Transfer::authorized(from, s.seller, s.price));
        s.transact(block, &[paid, Transfer::plain(s.seller, to, s.price)]);
    }
}

fn amplifier(s: &mut Scene) {
    let (buyers, block) = (s.buyers(10..30), s.early());
    let (contract, clean) = (s.wallet(), s.wallet());
    s.send(block, s.seller, contract, revenue(&buyers));
    let mut transfers = vec![Transfer::authorized(clean, contract, 9 * s.price)];
    transfers.extend(
        buyers
            .iter()
            .map(|b| Transfer::plain(contract, b.wallet, b.total)),
    );
    s.transact(block + 1, &transfers);
    s.buy(&buyers);
}

fn bouncing(s: &mut Scene) {
    let (buyers, block) = (s.buyers(10..30), s.early());
    for part in buyers.chunks(2) {
        let (relay, partner) = (s.wallet(), s.wallet());
        let units = s.fund(block + 2, relay, part);
        s.send(block, s.seller, relay, units);
        for _ in 0..s.random.u8(1..10) {
            s.send(block + 1, relay, partner, units);
            s.send(block + 1, partner, relay, units);
        }
    }
    s.buy(&buyers);
}

fn daisy_chain(s: &mut Scene) {
    let (buyers, block) = (s.buyers(6..25), s.early());
    let mut from = s.seller;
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
}

/// It began before the history, so the first payments in it have no funding in it.
fn steady(s: &mut Scene) {
    let (puppets, relay) = (s.wallets(7..12), s.wallet());
    let period = s.random.u64(DAY..2 * DAY);
    for block in (HISTORY - period..HEAD - period).step_by(period as usize) {
        s.send(block, s.seller, relay, s.price * puppets.len() as u128);
        for &puppet in &puppets {
            s.send(block + 1, relay, puppet, s.price);
            let later = block + s.random.u64(2..period);
            s.pay(later, puppet, s.seller, s.price);
        }
    }
}

/// One buyer pays two wallets, 90% and 10%. Both send the money back, partly through a conduit.
fn central_city(s: &mut Scene, payout: Address, treasury: Address) {
    let (buyer, conduit) = (s.wallet(), s.wallet());
    let mut total = 0;
    for _ in 0..s.random.u8(30..90) {
        let (block, tenth) = (s.in_window(), s.random.u128(1..4) * USDC);
        let legs = [(payout, 9 * tenth), (treasury, tenth)];
        s.transact(
            block,
            &legs.map(|(to, units)| Transfer::authorized(buyer, to, units)),
        );
        total += 10 * tenth;
    }
    let returns = [
        (payout, buyer, 47),
        (payout, conduit, 43),
        (conduit, buyer, 37),
        (conduit, treasury, 6),
        (treasury, buyer, 16),
    ];
    for (from, to, percent) in returns {
        let block = s.in_window();
        s.send(block, from, to, total * percent / 100);
    }
}

fn central_city_payout(s: &mut Scene) {
    let treasury = s.wallet();
    central_city(s, s.seller, treasury);
}

fn central_city_treasury(s: &mut Scene) {
    let payout = s.wallet();
    central_city(s, payout, s.seller);
}

/// Each shop funds one buyer through `relays` wallets, and that buyer pays every other shop.
/// Gives the shops.
fn mesh(s: &mut Scene, shops: usize, relays: u32, is_routed: bool) -> Vec<Address> {
    let mut all = s.wallets(shops - 1..shops);
    all.push(s.seller);
    for &shop in &all {
        let (mut buyer, block) = (s.buyers(1..2), s.early());
        buyer[0].total = s.price * (shops as u128 - 1);
        s.fund_through(block, shop, relays, 1, &buyer);
        for &other in all.iter().filter(|other| **other != shop) {
            let block = s.in_window();
            match is_routed {
                true => s.route(block, buyer[0].wallet, other, s.price),
                false => s.pay(block, buyer[0].wallet, other, s.price),
            }
        }
    }
    all
}

fn mesh_of_30(s: &mut Scene) {
    mesh(s, 30, 0, false);
}

fn relayed_mesh(s: &mut Scene) {
    mesh(s, 26, 1, false);
}

fn stocked_mesh(s: &mut Scene) {
    for shop in mesh(s, 26, 0, false) {
        s.withdraw(shop, 3 * s.price);
    }
}

fn routed_mesh(s: &mut Scene) {
    mesh(s, 26, 0, true);
}

fn behind_a_channel(s: &mut Scene) {
    ping_pong(s);
    s.emit(HEAD, &schemes::payout(s.seller, 1000 * s.price));
}

fn behind_gateway(s: &mut Scene) {
    ping_pong(s);
    s.emit(HEAD, &schemes::gateway_withdrawal(s.seller, 1000 * s.price));
}

fn one_real_buyer(s: &mut Scene) {
    ping_pong(s);
    s.customers(1..2);
}

fn one_large_payment(s: &mut Scene) {
    let (buyers, _) = s.customers(6..19);
    let units = s.percent(revenue(&buyers), 1000..5000);
    s.buy_from_itself(1, units.max(100 * USDC));
}

fn token_customers(s: &mut Scene) {
    let (buyers, _) = s.outsiders(5..15);
    s.buy_from_itself(30, revenue(&buyers) / 3);
}

fn through_channels(s: &mut Scene) {
    for buyer in s.buyers(6..12) {
        let (channel, block) = (Channel::new(buyer.wallet, s.seller), s.early());
        s.send(block, s.seller, buyer.wallet, buyer.total);
        s.emit(block + 1, &channel.open(buyer.total));
        for _ in 0..buyer.calls {
            let block = s.in_window();
            s.emit(block, &channel.claim(s.price));
        }
    }
}

fn patient(s: &mut Scene) {
    let buyers = s.buyers(6..30);
    s.fund(HISTORY + 1, s.seller, &buyers);
    for buyer in buyers {
        (0..buyer.calls).for_each(|_| s.pay(HEAD, buyer.wallet, s.seller, s.price));
    }
}
