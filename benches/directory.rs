//! A search over 50,000 listings beside one over 5,000, and what probing them costs the daemon.
//!
//! Arguments: the smaller number of listings, and the seconds to probe for (0: until all are done).
//! With `RELEASE` set to the path of an earlier release's binary, it compares searches with that instead.

#[path = "../tests/it/harness/mod.rs"]
#[allow(
    dead_code,
    unused_imports,
    reason = "the tests use the rest of the harness"
)]
mod harness;
#[path = "index/rig.rs"]
#[allow(dead_code, reason = "the index benchmarks use the rest of it")]
mod rig;

use std::ffi::OsStr;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use coldread::sim::web::directory::{item, page_of};
use coldread::sim::web::seller::terms;
use coldread::sim::web::{Page, Web};
use coldread::sim::{Busy, Node};
use rig::{Daemon, block_now, meanwhile, median};

const OWN_BINARY: &str = env!("CARGO_BIN_EXE_coldread");
const SEARCH_TARGET: f64 = 3.0;
const MEMORY_TARGET_MIB: f64 = 256.0;
/// Base's blocks in one poll of the indexer: the lag moves by this much on its own.
const LAG_NOISE_BLOCKS: f64 = 10.0;
const UNPROBED: &str = "directory.probes_per_minute = 0";
/// Enough other searches to push any earlier one out of a cache.
const SEARCHES_TO_FORGET: usize = 600;
const FIRST_TIME_ROUNDS: usize = 41;
const ROUNDS: usize = 101;
/// Enough for the system's coarse count of processor time.
const ROUNDS_FOR_CPU_TIME: usize = 1000;
const LISTINGS_PER_HOST: usize = 20;
/// Words are drawn so that the n-th is in about one listing of every n.
const QUERIES: [(&str, &str); 7] = [
    ("no words", ""),
    ("a word in every listing", "q=service"),
    ("a common word", "q=word3"),
    ("a rare word", "q=word150"),
    ("two words", "q=word2+word5"),
    ("no match", "q=nothing"),
    ("words and filters", "q=word2&max_price=0.002&network=base"),
];

struct Market {
    web: Web,
    install: harness::Install,
    node: Node,
    settings: String,
    listings: usize,
}

fn main() {
    let mut numbers = std::env::args().filter_map(|text| text.parse::<usize>().ok());
    let (few, seconds) = (numbers.next().unwrap_or(5000), numbers.next().unwrap_or(15));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let chain = Arc::new(Busy::ending_at(block_now()));
    if let Some(release) = std::env::var_os("RELEASE") {
        let markets =
            [few * 10; 2].map(|listings| runtime.block_on(Market::open(listings, &chain)));
        let keep_time = || chain.set_head(block_now());
        return meanwhile(keep_time, || compare_with_release(&markets, &release));
    }
    let markets = [few, few * 10].map(|listings| runtime.block_on(Market::open(listings, &chain)));
    let keep_time = || chain.set_head(block_now());
    meanwhile(keep_time, || {
        let worst = compare_searches(&markets);
        let (peak_mib, extra_lag) = probe(&markets[1], Duration::from_secs(seconds as u64));
        assert!(worst <= SEARCH_TARGET, "the target is {SEARCH_TARGET}x");
        assert!(peak_mib < MEMORY_TARGET_MIB && extra_lag <= LAG_NOISE_BLOCKS);
    });
}

impl Market {
    /// As in the real lists, one host has a fifth of all listings.
    async fn open(listings: usize, chain: &Arc<Busy>) -> Self {
        let hosts = (0..listings.div_ceil(LISTINGS_PER_HOST)).map(|n| format!("shop{n}.example"));
        let hosts = Vec::from_iter(hosts);
        let web = Web::start(&Vec::from_iter(hosts.iter().map(String::as_str)))
            .await
            .unwrap();
        for (n, host) in (0..).zip(&hosts) {
            let own = terms(&format!("http://{host}/api"), Busy::small_seller(n));
            web.serve(&format!("{host}/api"), Page::payment_required(&own));
        }
        let mut random = fastrand::Rng::with_seed(1);
        let items = Vec::from_iter((0..listings).map(|n| {
            let shop = if n % 5 == 0 {
                0
            } else {
                random.usize(..hosts.len())
            };
            let url = format!("http://{}/api?item={n}", hosts[shop]);
            let words = (2..200).filter(|rank| random.u32(..*rank) == 0);
            let words = Vec::from_iter(words.map(|rank| format!("word{rank}"))).join(" ");
            let mut own = terms(&url, Busy::small_seller(shop as u64));
            own["accepts"][0]["amount"] = (1000_u32 << random.u32(..10)).to_string().into();
            item(&url, &format!("A service for {words}"), &own)
        }));
        let list = web.handle_plain("/list", move |hit| Page::json(200, &page_of(&items, hit)));
        let node = Node::start(chain.clone()).unwrap();
        Self {
            install: harness::Install::on(&node, ""),
            settings: format!(
                "directory.sources = ['{list}?limit=1000']\nindexer.backfill = '20m'\n\
                 payers.window = '10m'\n{}",
                rig::DEFAULT_POLL
            ),
            web,
            node,
            listings,
        }
    }

    fn serve(&self, probes: &str) -> Daemon {
        self.serve_by(OWN_BINARY.as_ref(), probes)
    }

    /// Starts a daemon for the first time, and prints what reading the list cost it.
    fn import_by(&self, binary: &OsStr) -> Daemon {
        let (daemon, seconds) = rig::timed(|| self.serve_by(binary, UNPROBED));
        let (listings, cpu, peak) = (
            self.listings,
            daemon.cpu_seconds_so_far(),
            daemon.peak_mib(),
        );
        assert_eq!(daemon.get("/v1/directory").0["listings"], listings);
        println!(
            "{}: {listings} listings read in {seconds:.1} s, with {cpu:.1} s of CPU and a peak RSS of {peak:.0} MiB",
            binary.display()
        );
        daemon
    }

    fn serve_by(&self, binary: &OsStr, probes: &str) -> Daemon {
        let outbound = self.web.settings(self.install.path()).unwrap();
        let settings = format!("{}\n{probes}\n{outbound}", self.settings);
        self.install.configure(&[self.node.url()], &settings);
        let mut command = Command::new(binary);
        command.arg("serve").current_dir(self.install.path());
        let server = harness::Server::start(command);
        server.wait_for("/ready", |ready| ready["ready"] == true);
        server.wait_for("/v1/directory", |answer| {
            answer["sources"][0]["read_at"].is_string()
        });
        Daemon::of(server)
    }
}

/// Prints each ratio, and gives the worst.
fn compare_searches(markets: &[Market; 2]) -> f64 {
    let daemons = markets
        .each_ref()
        .map(|market| market.import_by(OWN_BINARY.as_ref()));
    let ratios = QUERIES.map(|(name, query)| {
        let path = format!("/v1/directory?{query}");
        let rounds =
            Vec::from_iter((0..ROUNDS).map(|_| daemons.each_ref().map(|d| d.get(&path).1)));
        let [few, many] = [0, 1].map(|side| median(rounds.iter().map(|pair| pair[side])) * 1000.0);
        println!("{name}: {few:.2} ms, then {many:.2} ms, {:.2}x", many / few);
        many / few
    });
    ratios.into_iter().fold(0.0, f64::max)
}

/// Times each search as it is repeated, and as it is after many others.
fn compare_with_release([old, new]: &[Market; 2], release: &OsStr) {
    let daemons = [old.import_by(release), new.import_by(OWN_BINARY.as_ref())];
    for daemon in &daemons {
        // Listings move until every payee has its verdict.
        let has_none = |answer: &serde_json::Value| answer["results"][0].is_null();
        daemon
            .server
            .wait_for("/v1/directory?verdict=incomplete", has_none);
    }
    print_cpu_times(&daemons);
    let time_each = || {
        QUERIES.map(|(_, query)| {
            let path = format!("/v1/directory?{query}");
            daemons
                .each_ref()
                .map(|daemon| daemon.get(&path).1 * 1000.0)
        })
    };
    let repeated = Vec::from_iter((0..ROUNDS).map(|_| time_each()));
    let first_time = Vec::from_iter((0..FIRST_TIME_ROUNDS).map(|_| {
        for number in 0..SEARCHES_TO_FORGET {
            for daemon in &daemons {
                daemon.get(&format!("/v1/directory?q=absent{number}"));
            }
        }
        time_each()
    }));
    let mut worst: f64 = 0.0;
    for (query, (name, _)) in QUERIES.iter().enumerate() {
        for (when, rounds) in [("repeated", &repeated), ("the first time", &first_time)] {
            let [released, now] =
                [0, 1].map(|side| median(rounds.iter().map(|round| round[query][side])));
            let ratio = now / released;
            println!("{name}, {when}: release {released:.2} ms, now {now:.2} ms, {ratio:.2}x");
            worst = worst.max(ratio);
        }
    }
    assert!(worst <= 1.0, "a search is {worst:.2}x the release's");
}

/// Unlike the time to an answer, this holds up on a busy machine. It includes background work.
fn print_cpu_times(daemons: &[Daemon; 2]) {
    for (name, query) in QUERIES {
        let path = format!("/v1/directory?{query}");
        let before = daemons.each_ref().map(Daemon::cpu_seconds_so_far);
        for daemon in daemons.iter().cycle().take(2 * ROUNDS_FOR_CPU_TIME) {
            daemon.get(&path);
        }
        let [released, now] = [0, 1].map(|side| {
            let seconds = daemons[side].cpu_seconds_so_far() - before[side];
            seconds * 1000.0 / ROUNDS_FOR_CPU_TIME as f64
        });
        let ratio = now / released;
        println!("{name}, CPU time: release {released:.2} ms, now {now:.2} ms, {ratio:.2}x");
    }
}

/// Gives the peak memory, and how many blocks the probes add to the lag.
fn probe(market: &Market, time: Duration) -> (f64, f64) {
    let lag_until = |daemon: &Daemon, is_done: &dyn Fn() -> bool| {
        let mut samples = Vec::new();
        while samples.is_empty() || !is_done() {
            std::thread::sleep(Duration::from_millis(130));
            samples.push(daemon.blocks_behind() as f64);
        }
        median(samples)
    };
    let (resting, started) = (market.serve(UNPROBED), Instant::now());
    let calm = lag_until(&resting, &|| started.elapsed() > Duration::from_secs(8));
    drop(resting);

    let daemon = market.serve("directory.probes_per_minute = 600000\ndirectory.host_rest = '0s'");
    let probes = || {
        let metrics = String::from_utf8(daemon.server.get("/metrics").bytes).unwrap();
        let mut lines = metrics.lines();
        let count = lines.find_map(|line| line.strip_prefix("coldread_probes_total "));
        count.map_or(0, |count| count.parse().unwrap())
    };
    let started = Instant::now();
    let is_done = || probes() >= market.listings || (!time.is_zero() && started.elapsed() > time);
    let busy = lag_until(&daemon, &is_done);
    let (made, peak_mib) = (probes(), daemon.peak_mib());
    assert!(made > 0, "nothing was probed");
    println!(
        "{made} probes in {:.0?}: peak RSS {peak_mib:.0} MiB; median lag {busy} blocks, {calm} without probes",
        started.elapsed()
    );
    (peak_mib, busy - calm)
}
