//! The stored table of the whole market, on a chain in the real market's shape.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use coldread::sim::web::seller;
use coldread::sim::{Busy, Chain, Node, RealMarket};
use serde_json::{Value, json};

use crate::harness::Server;
use crate::rig::{Daemon, Install, block_now, cpu_seconds_of_commands, meanwhile, median, timed};
use crate::{decide, load};

const REAL: RealMarket = RealMarket { percent: 100 };
const SETTINGS: &str = "payers.max_lag = '100d'";
const DUCKDB: &str = "import duckdb, time
started = time.perf_counter()
duckdb.sql(\"SELECT seller, count(*) AS payments, sum(units) FROM 'sales.parquet' GROUP BY seller ORDER BY payments DESC LIMIT 10\").fetchall()
duckdb.sql(\"SELECT CAST(time AS DATE) AS day, count(*), sum(units) FROM 'sales.parquet' GROUP BY day\").fetchall()
print(time.perf_counter() - started)";

struct Synced {
    chain: Arc<Busy>,
    install: Install,
    window: String,
    node: Node,
}

impl Synced {
    /// A sync of 30 days takes long, so `KEPT_IN` may name a folder in which it is kept for later runs.
    fn new(days: u64, market: Option<RealMarket>) -> Self {
        let name = format!("{days}-days-{}", market.map_or(0, |market| market.percent));
        let kept =
            std::env::var_os("KEPT_IN").map(|folder| std::path::Path::new(&folder).join(name));
        let kept_end = kept
            .as_ref()
            .and_then(|kept| std::fs::read_to_string(kept.join("end")).ok());
        let end = kept_end.map_or(block_now(), |end| end.trim().parse().unwrap());
        let chain = Busy::ending_at(end);
        let chain = Arc::new(market.into_iter().fold(chain, Busy::with));
        chain.set_head(block_now());
        let node = Node::start(chain.clone()).unwrap();
        let install = Install::new(&node, &format!("{SETTINGS}\nindexer.backfill = '{days}d'"));
        if let Some(kept) = kept {
            std::fs::create_dir_all(&kept).unwrap();
            std::fs::write(kept.join("end"), end.to_string()).unwrap();
            std::os::unix::fs::symlink(kept, install.path().join("data")).unwrap();
        }
        install.sync();
        Self {
            chain,
            install,
            window: format!("--window={days}d"),
            node,
        }
    }

    /// The CPU seconds and peak MiB of a ranking with no stored table, and the sellers in it.
    fn judge_from_nothing(&self) -> (f64, f64, u64) {
        let mut answered = None;
        let rank = || answered = Some(self.install.answer(&["sellers", &self.window]));
        let seconds = cpu_seconds_of_commands(rank);
        let (answer, run) = answered.unwrap();
        let shown = answer["sellers"].as_array().unwrap().len() as u64;
        (
            seconds,
            run.peak_mib,
            shown + answer["sellers_truncated"].as_u64().unwrap(),
        )
    }

    fn forget_the_tables(&self) {
        let index = rusqlite::Connection::open(self.install.path().join("data/index.sqlite"));
        let sql = "DELETE FROM seller_tables; DELETE FROM sellers; DELETE FROM payee_senders;
                   DELETE FROM senders";
        index.unwrap().execute_batch(sql).unwrap();
    }
}

/// Judging from nothing, on a market of the real size and on one of a tenth of it.
pub fn scaling(days: u64) {
    let markets = [10, 100].map(|percent| Synced::new(days, Some(RealMarket { percent })));
    let rounds = [(); 3].map(|()| markets.each_ref().map(Synced::judge_from_nothing));
    let [small, large] = [0, 1].map(|size| median(rounds.map(|round| round[size].0)));
    println!(
        "{} sellers: {small:.1} s of CPU; {} sellers: {large:.1} s, {:.1}x",
        rounds[0][0].2,
        rounds[0][1].2,
        large / small
    );
}

/// The ranking on the harsh chain, beside that of the release whose binary `RELEASE` names.
pub fn harsh(days: u64) {
    let release = std::env::var("RELEASE").expect("RELEASE names the binary of release 0.2.0");
    let synced = Synced::new(days, None);
    let earlier = Install::new(
        &synced.node,
        &format!("{SETTINGS}\nindexer.backfill = '{days}d'"),
    );
    let released = |args: &[&str]| {
        let mut command = Command::new(&release);
        command
            .args(args)
            .current_dir(earlier.path())
            .env("COLDREAD_LOG", "warn");
        cpu_seconds_of_commands(|| _ = crate::rig::measure(&mut command))
    };
    let release_sync = released(&["sync"]);
    let rounds = [(); 3].map(|()| {
        (
            synced.judge_from_nothing(),
            released(&["sellers", &synced.window]),
        )
    });
    let ours = median(rounds.map(|round| round.0.0));
    let theirs = median(rounds.map(|round| round.1));
    println!(
        "all {} sellers: {ours:.0} s of CPU and {:.0} MiB; the release's leaders: {theirs:.0} s; {:.2}x. Its sync: {release_sync:.0} s",
        rounds[0].0.2,
        rounds[0].0.1,
        ours / theirs
    );
}

/// Summaries and decisions under `wrk`, as in the `history` benchmark, on an index that can be kept.
pub fn serving(days: u64) {
    let Synced { chain, install, .. } = &Synced::new(days, Some(REAL));
    let daemon = install.serve();
    load::run(&daemon, chain, install.path());
    println!("peak RSS: {:.0} MiB", daemon.peak_mib());
    drop(daemon);
    decide::run(install, chain);
}

pub fn run(days: u64) {
    let synced = Synced::new(days, Some(REAL));
    synced.forget_the_tables();
    let rounds = [(); 3].map(|()| synced.judge_from_nothing());
    println!(
        "judging all {} sellers from nothing: {:.1} s of CPU, {:.0} MiB",
        rounds[0].2,
        median(rounds.map(|round| round.0)),
        median(rounds.map(|round| round.1))
    );
    let follow = || synced.chain.set_head(block_now());
    println!("-- on the first day, when few payees' senders are read");
    meanwhile(follow, || following(&synced, synced.install.serve()));
    println!("-- once all payees' senders are read");
    meanwhile(follow, || following(&synced, with_all_senders(&synced)));
    after_a_restart(&synced, days);
}

/// The default budget of calls would take about two weeks to read them.
fn with_all_senders(synced: &Synced) -> Daemon {
    let mut serve = synced.install.0.command(&["serve"]);
    serve.env("COLDREAD_VOLUME__CALLS_PER_DAY", "1000000");
    let daemon = Daemon::of(Server::start(serve));
    while daemon.get("/v1/volume").0["volume"]["unconfirmed_units"] != "0" {
        std::thread::sleep(Duration::from_secs(1));
    }
    daemon
}

fn following(synced: &Synced, daemon: Daemon) {
    let is_there = |window| {
        daemon
            .server
            .get(&format!("/v1/sellers?window={window}"))
            .status
            == 200
    };
    let ((), seconds) = timed(|| while !["24h", "7d", "30d"].into_iter().all(is_there) {});
    println!("all windows were ready after {seconds:.0} s");

    let (mut lags, mut ages) = (Vec::new(), Vec::new());
    let mut watch = || {
        for _ in 0..60 {
            std::thread::sleep(Duration::from_secs(2));
            lags.push(daemon.blocks_behind() as f64);
            let block = daemon.get("/v1/sellers?limit=1").0["as_of_block"].as_u64();
            ages.push((block_now() - block.unwrap()) as f64 / 5.0);
        }
    };
    let shares = [(); 3].map(|()| {
        let (cpu, seconds) = timed(|| daemon.cpu_seconds(&mut watch));
        cpu / seconds
    });
    let most = |samples: &[f64]| samples.iter().copied().fold(0.0, f64::max);
    println!(
        "following, scans included: {shares:.2?} of a core; {} blocks behind, {} at most; \
         the default table is {:.0} s old, {:.0} at most",
        median(lags.clone()),
        most(&lags),
        median(ages.clone()),
        most(&ages)
    );
    decisions(synced, &daemon);
    println!("peak RSS: {:.0} MiB", daemon.peak_mib());
}

/// Nine in ten are about sellers that this daemon has not been asked about.
fn decisions(synced: &Synced, daemon: &Daemon) {
    let days_ago = |days: u64| synced.chain.head() - days * Busy::BLOCKS_A_DAY;
    let mut sellers = [0, 10, 20]
        .map(|days| REAL.sellers(&synced.chain, days_ago(days)))
        .concat();
    sellers.sort();
    sellers.dedup();
    let request = |pay_to| {
        let url = "https://shop.example/api";
        let body = json!({"url": url, "payment_required": seller::terms(url, pay_to)});
        format!("'POST', '/v1/decide', nil, [==[{body}]==]")
    };
    let ratios = sellers.chunks(sellers.len().div_ceil(3)).map(|unasked| {
        let mut requests = Vec::new();
        for nine in unasked.chunks(9) {
            requests.extend(nine.iter().chain(&sellers[..1]).copied().map(request));
        }
        let folder = synced.install.path();
        let health = load::rate(daemon, folder, &["'GET', '/health'".to_owned()]);
        load::rate_of_one_round(daemon, folder, &requests) / health
    });
    println!(
        "decide, nine in ten for new sellers: {:.3?} of /health's rate",
        Vec::from_iter(ratios)
    );
}

fn after_a_restart(synced: &Synced, days: u64) {
    let install = &synced.install;
    install.answer(&[
        "export",
        "sales",
        &synced.window,
        "--allow-partial",
        "--out=sales.parquet",
    ]);
    let python = std::env::var("SQL_PYTHON").unwrap_or("python3".to_owned());
    let duckdb = || {
        let ran = Command::new(&python)
            .args(["-c", DUCKDB])
            .current_dir(install.path())
            .output();
        serde_json::from_slice::<f64>(&ran.unwrap().stdout).expect("DuckDB is not installed")
    };
    let ours = || {
        let daemon = install.serve();
        let first =
            |route: &str| -> (Value, f64) { daemon.get(&format!("/v1/{route}?window={days}d")) };
        first("sellers").1 + first("volume").1
    };
    let rounds = [(); 3].map(|()| (ours(), duckdb()));
    let (ours, theirs) = (
        median(rounds.map(|round| round.0)),
        median(rounds.map(|round| round.1)),
    );
    println!(
        "first ranking and volume after a restart: {:.1} ms; DuckDB: {:.0} ms, {:.0}x that",
        ours * 1e3,
        theirs * 1e3,
        theirs / ours
    );
}
