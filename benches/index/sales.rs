//! What one very busy channel, seller or escrow buyer costs. `percent` scales the sizes.
//!
//! `BASELINE` may name another binary, which then does the same work on the same chains.

use std::process::Command;
use std::sync::Arc;

use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::{Chain, Node, Scripted, wallet};

use crate::harness::{self, Install, Server};
use crate::rig::{Daemon, Finished, cpu_seconds_of_commands, measure};

/// Base makes this many blocks in a day.
const DAY_BLOCKS: u64 = 432_000;
const FURTHER_CLAIMS: u64 = 100;
const QUERIES_AT_ONCE: u64 = 6;

/// A chain, and an installation for each binary.
struct Trial {
    chain: Arc<Scripted>,
    node: Node,
    days: u64,
}

struct Program {
    name: &'static str,
    install: Install,
    binary: Option<std::ffi::OsString>,
}

impl Program {
    fn command(&self, args: &[&str]) -> Command {
        let own = self.install.command(args);
        let Some(binary) = &self.binary else {
            return own;
        };
        let mut other = Command::new(binary);
        other.args(own.get_args());
        other.current_dir(self.install.path());
        other
    }

    fn run(&self, args: &[&str]) -> Finished {
        measure(self.command(args).env("COLDREAD_LOG", "warn"))
    }

    fn serve(&self, chain: &Scripted) -> Daemon {
        let daemon = Daemon::of(Server::start(self.command(&["serve"])));
        daemon.server.wait_until_indexed(chain.head());
        daemon
    }
}

impl Trial {
    fn of_days(days: u64) -> Self {
        let chain = Arc::new(Scripted::base(harness::now()));
        let node = Node::start(chain.clone()).unwrap();
        Self { chain, node, days }
    }

    /// The block of the `number`th of `count` transactions, which fill most of the days.
    fn block_of(&self, number: u64, count: u64) -> u64 {
        let blocks = self.days * DAY_BLOCKS * 9 / 10;
        self.chain.head() - blocks + number * blocks / count
    }

    fn programs(&self) -> Vec<Program> {
        let baseline = std::env::var_os("BASELINE").map(|binary| ("baseline", Some(binary)));
        let settings = format!("indexer.backfill = '{}d'", self.days);
        let program = |(name, binary)| Program {
            name,
            install: Install::on(&self.node, &settings),
            binary,
        };
        [("this build", None)]
            .into_iter()
            .chain(baseline)
            .map(program)
            .collect()
    }
}

fn one_channel(claims: u64) {
    let trial = Trial::of_days(1);
    let (chain, channel) = (
        &trial.chain,
        Channel::new(wallet("buyer"), wallet("seller")),
    );
    chain.put_logs(trial.block_of(0, 1), &channel.open(1 << 40));
    for number in 0..claims {
        chain.put_logs(trial.block_of(number, claims), &channel.claim(100));
    }
    for program in trial.programs() {
        let sync = program.run(&["sync"]);
        let daemon = program.serve(chain);
        let cpu = daemon.cpu_seconds(|| {
            for _ in 0..FURTHER_CLAIMS {
                let block = chain.mine_logs(&[&channel.claim(100)]);
                daemon.server.wait_until_indexed(block);
            }
        });
        let (demand, _) = daemon.get(&format!("/v1/demand/{}?window=23h", channel.seller));
        assert!(demand["demand"]["payments"]["count"].as_u64() > Some(claims));
        println!(
            "{}, a channel with {claims} claims: {:.0} MiB to sync, {:.0} MiB to serve, \
             {:.1} ms of CPU for each further claim",
            program.name,
            sync.peak_mib,
            daemon.peak_mib(),
            cpu * 1e3 / FURTHER_CLAIMS as f64
        );
    }
}

fn one_seller(payments: u64) {
    let (trial, seller) = (Trial::of_days(1), wallet("seller"));
    for number in 0..payments {
        let payment = schemes::upto(wallet(&format!("buyer {}", number % 1000)), seller, 1000);
        trial
            .chain
            .put_logs(trial.block_of(number, payments), &payment);
    }
    for program in trial.programs() {
        program.run(&["sync"]);
        let daemon = program.serve(&trial.chain);
        let ask = |limit| {
            // A caller's share of the workers may be in use.
            let path = format!("/v1/demand/{seller}?window=23h&limit={limit}");
            let answer = daemon
                .server
                .wait_for(&path, |answer| answer["demand"].is_object());
            assert_eq!(answer["demand"]["payments"]["count"], payments);
        };
        std::thread::scope(|scope| {
            for limit in 1..=QUERIES_AT_ONCE {
                scope.spawn(move || ask(limit));
            }
        });
        println!(
            "{}, {QUERIES_AT_ONCE} queries at once about {payments} upto payments: {:.0} MiB",
            program.name,
            daemon.peak_mib()
        );
    }
}

/// The CPU seconds of each program's volume, over `days` of one buyer's escrowed payments.
fn escrow_volume(days: u64, a_day: u64) -> Vec<(&'static str, f64)> {
    let (trial, payments) = (Trial::of_days(days), days * a_day);
    for number in 0..payments {
        let charge = Escrowed::new(wallet("buyer"), wallet("seller"), number).charge(1000);
        trial
            .chain
            .put_logs(trial.block_of(number, payments), &charge);
    }
    let window = format!("--window={}h", days * 23);
    let cost = |program: Program| {
        program.run(&["sync"]);
        let volume = || _ = program.run(&["volume", &window]);
        (program.name, cpu_seconds_of_commands(volume))
    };
    trial.programs().into_iter().map(cost).collect()
}

pub fn run(percent: u64) {
    for claims in [3000, 300_000] {
        one_channel(claims * percent / 100);
    }
    one_seller(500_000 * percent / 100);
    let [short, long] = [1, 10].map(|days| escrow_volume(days, 10_000 * percent / 100));
    for ((name, short), (_, long)) in short.into_iter().zip(long) {
        println!(
            "{name}, volume of one escrow buyer: {short:.2} s of CPU for a day, {long:.2} s for ten, {:.1}×",
            long / short
        );
    }
}
