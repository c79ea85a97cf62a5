//! An installation in a throwaway folder, and the daemon as a child process.

pub mod notary;
mod server;
pub mod shop;

use std::path::Path;
use std::process::{Command, Output};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use coldread::sim::{Node, Scripted};
use serde_json::Value;
pub use server::{Reply, Server, agent};

pub const HOUR: u64 = 3600;
pub const DAY: u64 = 24 * HOUR;

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// A UTC date, as YYYY-MM-DD.
pub fn days_ago(days: u64) -> String {
    (chrono::Utc::now().date_naive() - chrono::Days::new(days)).to_string()
}

/// For a test of what is counted by the day: waits until the day has five minutes left or more.
pub fn wait_out_midnight() {
    let left = DAY - now() % DAY;
    if left < 300 {
        std::thread::sleep(Duration::from_secs(left + 1));
    }
}

/// Polls until `probe` gives a value. Its last `Err` is shown if it never does.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        match probe() {
            Ok(value) => return value,
            Err(state) => assert!(Instant::now() < deadline, "never got there: {state}"),
        }
        std::thread::sleep(Duration::from_millis(40));
    }
}

/// An empty chain on Base's schedule whose head is now, and its node.
pub fn base_chain() -> (Arc<Scripted>, Node) {
    with_node(Scripted::base(now()))
}

pub fn with_node(chain: Scripted) -> (Arc<Scripted>, Node) {
    let chain = Arc::new(chain);
    let node = Node::start(chain.clone()).unwrap();
    (chain, node)
}

pub struct Install {
    folder: tempfile::TempDir,
}

impl Install {
    /// `settings` are TOML lines with dotted keys, such as `indexer.backfill = '1h'`.
    pub fn new(rpc_urls: &[String], settings: &str) -> Self {
        let install = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        install.configure(rpc_urls, settings);
        install
    }

    pub fn on(node: &Node, settings: &str) -> Self {
        Self::new(&[node.url()], settings)
    }

    /// Writes the settings file anew. Whatever `settings` leave out stays on loopback.
    pub fn configure(&self, rpc_urls: &[String], settings: &str) {
        let defaults = [
            format!("rpc.8453 = {rpc_urls:?}"),
            "api.listen = '127.0.0.1:0'".into(),
            "api.queries_per_minute = 0".into(),
            "indexer.poll = '50ms'".into(),
            "indexer.min_free_mib = 1".into(),
            "market.data_url = ''".into(),
            "reports.ipfs_gateways = []".into(),
            "anchor.calendars = []".into(),
            "anchor.upgrade_from = []".into(),
            "anchor.esplora_url = ''".into(),
        ];
        let key = |line: &str| line.split('=').next().unwrap().trim().to_owned();
        let is_unset = |line: &String| settings.lines().all(|own| key(own) != key(line));
        let mut lines: Vec<String> = defaults.into_iter().filter(is_unset).collect();
        lines.push(settings.to_owned());
        std::fs::write(self.path().join("config.toml"), lines.join("\n")).unwrap();
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coldread"));
        command
            .args(args)
            .current_dir(self.path())
            .env_remove("RUST_BACKTRACE");
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        let ran = self.run(&[args, &["--json"]].concat());
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.json()
    }

    /// Gives the status at the end.
    #[track_caller]
    pub fn sync(&self) -> Value {
        self.json(&["sync"])
    }

    pub fn serve(&self) -> Server {
        Server::start(self.command(&["serve"]))
    }

    /// With 256 MiB of memory.
    pub fn serve_capped(&self) -> Server {
        self.serve_limited("true")
    }

    /// The same, after a shell command that sets a further limit.
    pub fn serve_limited(&self, limit: &str) -> Server {
        Server::start(self.limited_daemon(limit))
    }

    /// Gives the log, if the daemon does not start.
    pub fn try_serve_capped(&self) -> Result<Server, String> {
        Server::try_start(self.limited_daemon("true"))
    }

    fn limited_daemon(&self, limit: &str) -> Command {
        let script = format!("ulimit -d {} && {limit} && exec \"$0\" serve", 256 << 10);
        let mut command = Command::new("sh");
        // Threads' stacks count towards the cap, so their number must not follow the cores.
        command
            .args(["-c", &script, env!("CARGO_BIN_EXE_coldread")])
            .envs([("TOKIO_WORKER_THREADS", "2"), ("COLDREAD_LOG", "debug")])
            .current_dir(self.path());
        command
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn assert_fails(&self, code: i32, naming: &str) {
        assert!(
            self.code == code && self.stderr.contains(naming),
            "{self:?}"
        );
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}
