//! A ring's demand, and a typical wallet against a typical seller.

use coldread::sim::Busy;

use crate::rig::{Install, median};

const ROUNDS: usize = 5;

pub fn run(install: &Install, days: u64) {
    let window = format!("window={days}d");
    rings(install, &window);
    wallets(install, &window);
}

/// The busiest of each shape.
fn rings(install: &Install, window: &str) {
    for (ring, shape) in [(1, "refilled"), (2, "with a relay"), (3, "in a circle")] {
        let path = format!("/v1/demand/{}?{window}", Busy::ring_seller(ring));
        let firsts = [(); ROUNDS].map(|()| install.serve().get(&path));
        let demand = &firsts[0].0["demand"];
        assert_eq!(demand["verdict"], "self_dealt");
        println!(
            "first demand of a ring {shape}, {} payments from {} buyers: {:.1} ms",
            demand["payments"]["count"],
            demand["payments"]["buyers"],
            median(firsts.iter().map(|first| first.1)) * 1e3
        );
    }
}

/// Small sellers and their buyers, asked about in turn. Each round has a new process, so that no
/// answer is cached.
fn wallets(install: &Install, window: &str) {
    let daemon = install.serve();
    let pair = |number| {
        let demand = format!("/v1/demand/{}?{window}", Busy::small_seller(number));
        let (answer, _) = daemon.get(&demand);
        let buyer = &answer["demand"]["buyers"][0]["address"];
        Some((demand, format!("/v1/wallet/{}?{window}", buyer.as_str()?)))
    };
    let pairs = Vec::from_iter((0..Busy::SMALL_SELLERS).filter_map(pair));
    drop(daemon);
    let (mut sellers, mut wallets) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let daemon = install.serve();
        for (demand, wallet) in &pairs {
            // Which goes first alternates, since the first warms pages for the second.
            let is_seller_first = sellers.len() % 2 == 0;
            sellers.extend(is_seller_first.then(|| daemon.get(demand).1));
            let (answer, seconds) = daemon.get(wallet);
            assert!(answer["wallet"]["spent"]["count"].as_u64() > Some(0));
            wallets.push(seconds);
            sellers.extend((!is_seller_first).then(|| daemon.get(demand).1));
        }
    }
    let (seller, wallet) = (median(sellers), median(wallets));
    println!(
        "typical wallet, of {}: {:.2} ms, {:.2}x a typical seller's demand",
        pairs.len(),
        wallet * 1e3,
        wallet / seller
    );
}
