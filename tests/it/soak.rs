//! Provider faults, reorgs, pruning, checks, anchoring and `kill -9`, all at once.
//! `SOAK_SECONDS=900` runs the long form, which also shows that nothing grows.

use std::time::{Duration, Instant};

use alloy::primitives::Address;
use coldread::sim::{Bitcoin, Calendar, Chain, Node, Scripted, Transfer, wallet};
use fastrand::Rng;

use crate::harness::shop::{Shop, URL, pay_to};
use crate::harness::{Server, eventually, now};
use crate::property::{Forks, silent_faults, someone};

/// Enough to fill `retain` several times over, so that the index has its lasting size.
const LONG_RUN_SECONDS: u64 = 600;
/// However slow the machine is.
const FEWEST_STEPS: u32 = 60;

fn trade(chain: &Scripted, random: &mut Rng, block: u64) {
    let stranger = wallet(&random.u64(..).to_string());
    let buyer = someone(random);
    let transfers = [
        // On so short a history, `demand/3` is `ok` only if the buyers' money is seen to come from a hub.
        Transfer::plain(Address::ZERO, buyer, 50_000),
        Transfer::authorized(buyer, pay_to(), random.u128(..2000)),
        Transfer::plain(
            someone(random),
            [stranger, someone(random)][random.usize(..2)],
            5000,
        ),
    ];
    chain.put(block, &transfers);
}

/// Resident KiB, the index's bytes, and open files.
fn usage(server: &Server) -> [u64; 3] {
    let process = format!("/proc/{}", server.child.id());
    let status = std::fs::read_to_string(format!("{process}/status")).unwrap();
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap();
    [
        resident.split_whitespace().next().unwrap().parse().unwrap(),
        server.get("/v1/status").json["disk_bytes"]
            .as_u64()
            .unwrap(),
        std::fs::read_dir(format!("{process}/fd")).unwrap().count() as u64,
    ]
}

fn assert_flat(samples: &[[u64; 3]]) {
    let third = samples.len() / 3;
    for (column, name) in ["resident KiB", "index bytes", "open files"]
        .into_iter()
        .enumerate()
    {
        let peak = |part: &[[u64; 3]]| part.iter().map(|sample| sample[column]).max().unwrap();
        let (middle, last) = (
            peak(&samples[third..2 * third]),
            peak(&samples[2 * third..]),
        );
        println!("{name}: {middle}, then {last}");
        assert!(last <= middle * 5 / 4, "{name} grows");
    }
}

#[test]
#[ignore = "outside check: a soak"]
fn in_a_soak_every_ok_answer_is_the_models_and_every_acknowledged_report_stays() {
    std::thread::scope(|threads| {
        for scope in ["all", "watchlist"] {
            threads.spawn(move || soak(scope));
        }
    });
}

/// Holds a summary and the demand under two rules against the model, and gives the last block of each that is `ok`.
fn hold_answers(server: &Server, forks: &Forks, address: Address) -> [Option<u64>; 3] {
    let ask = |route, more: &str| {
        let path = format!("/v1/{route}/{address}?window=4m&limit=1000{more}");
        server.get(&path).json
    };
    [
        forks.hold_summary(&ask("payers", "")["summary"], &[address], 240),
        forks.hold_demand(&ask("demand", "&rules=demand/2")["demand"], &[address], 240),
        forks.hold_demand(&ask("demand", "")["demand"], &[address], 240),
    ]
}

/// Waits until all three answers are `ok` at `head`. Any `ok` answer on the way must be right too.
fn catch_up(server: &Server, forks: &Forks, head: u64) {
    eventually(
        || match hold_answers(server, forks, pay_to()) == [Some(head); 3] {
            true => Ok(()),
            false => Err(format!(
                "{}\n{}",
                server.get("/v1/status").json,
                server.log()
            )),
        },
    );
}

fn soak(scope: &str) {
    let seconds = std::env::var("SOAK_SECONDS").map_or(20, |text| text.parse().unwrap());
    let shop = Shop::open("");
    let (chain, mut random) = (&shop.chain, Rng::with_seed(seconds));
    let (node, bitcoin) = (
        Node::start(chain.clone()).unwrap(),
        Bitcoin::start().unwrap(),
    );
    let calendars = [(); 2].map(|()| Calendar::start(&bitcoin).unwrap());
    let limits = "api.checks_per_minute = 0\napi.host_checks_per_minute = 0";
    let own = "indexer.retain = '10m'\nindexer.poll = '200ms'\nanchor.schedule = '*/7 * * * * *'";
    let scoped = format!(
        "indexer.scope = '{scope}'\nindexer.watch = ['{}']",
        pay_to()
    );
    shop.configure(
        &node.url(),
        &format!(
            "{limits}\n{own}\n{scoped}\n{}",
            Calendar::settings(&calendars)
        ),
    );

    let (started, mut server) = (Instant::now(), shop.install.serve());
    let (mut digests, mut samples, mut kills) = (Vec::new(), Vec::new(), 0);
    let (mut forks, mut held) = (Forks::of(chain), 0);
    let mut steps = 0;
    while started.elapsed().as_secs() < seconds || steps < FEWEST_STEPS {
        steps += 1;
        (1..=10).for_each(|ahead| trade(chain, &mut random, chain.head() + ahead));
        chain.mine_to(chain.head() + 10);
        // One daemon lives through the second half, so that a leak would show.
        let may_kill = started.elapsed().as_secs() < seconds / 2 || steps < FEWEST_STEPS / 2;
        match random.u8(..40) {
            0..2 if may_kill => {
                drop(server);
                (server, kills) = (shop.install.serve(), kills + 1);
            }
            2 => node.set(|faults| *faults = silent_faults(&mut random, chain.head())),
            3 => forks.reorg(1 << random.u8(..8), 130, &[]),
            4 => calendars.iter().for_each(|calendar| calendar.mine(now())),
            5..11 => {
                let answer = server.get(&format!("/v1/check?url={URL}")).json;
                assert_eq!(answer["stored"], true, "{answer}");
                digests.push(answer["digest"]["hex"].as_str().unwrap().to_owned());
            }
            // The blocks are read again while questions keep arriving.
            11 => {
                let blocks = format!("{}-{}", chain.head() - 2800, chain.head() - 1300);
                assert_eq!(shop.install.run(&["reindex", &blocks]).code, 0);
            }
            _ if !may_kill => samples.push(usage(&server)),
            _ => {}
        }
        if steps % 25 == 0 {
            catch_up(&server, &forks, chain.head());
        }
        for address in [pay_to(), someone(&mut random)] {
            held += hold_answers(&server, &forks, address)
                .iter()
                .flatten()
                .count();
        }
        std::thread::sleep(Duration::from_millis(150));
    }

    catch_up(&server, &forks, chain.head());
    for digest in &digests {
        let stored = server.wait_for(&format!("/v1/report/{digest}"), |stored| {
            stored["anchor"]["status"] != "pending"
        });
        assert_eq!(stored["digest"]["hex"], *digest);
        assert_eq!(
            server.get(&format!("/v1/report/{digest}/proof")).status,
            200
        );
    }
    let compared = forks.hold_against_full_indexes();
    assert!(compared > 0);
    println!(
        "{scope}: {held} ok answers held, {compared} also against a full index, {kills} kills, {} reports, {} transfers",
        digests.len(),
        chain.transfers().len()
    );
    if seconds >= LONG_RUN_SECONDS {
        assert_flat(&samples);
    }
}
