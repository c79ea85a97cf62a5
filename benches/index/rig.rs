//! Runs the built binary, and measures it from outside.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use coldread::sim::{Node, base_block_at};
use serde_json::Value;

pub fn block_now() -> u64 {
    base_block_at(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs())
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64())
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// A line of `/proc/PID/status`, in MiB. Zero once the process has ended.
fn memory(child: &Child, field: &str) -> f64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kib = line.and_then(|line| line.split_whitespace().next()?.parse::<f64>().ok());
    kib.unwrap_or(0.0) / 1024.0
}

pub struct Finished {
    pub seconds: f64,
    pub peak_mib: f64,
}

/// Runs a command to its end, start-up included.
pub fn measure(command: &mut Command) -> Finished {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak_mib: f64 = 0.0;
    loop {
        peak_mib = peak_mib.max(memory(&child, "VmHWM:"));
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success(), "{command:?} failed");
            let seconds = started.elapsed().as_secs_f64();
            return Finished { seconds, peak_mib };
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Install(tempfile::TempDir);

impl Install {
    /// `settings` are TOML lines with dotted keys.
    pub fn new(node: &Node, settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = node.url();
        let own = "api.listen = '127.0.0.1:0'\napi.queries_per_minute = 0\nanchor.calendars = []";
        let text = format!("rpc.8453 = ['{url}']\n{own}\n{settings}");
        std::fs::write(folder.path().join("config.toml"), text).unwrap();
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coldread"));
        command.arg(name).current_dir(self.path());
        command
    }

    pub fn sync(&self) -> Finished {
        measure(self.command("sync").env("COLDREAD_LOG", "warn"))
    }

    pub fn transfers(&self) -> f64 {
        let status = self
            .command("status")
            .arg("--json")
            .output()
            .unwrap()
            .stdout;
        serde_json::from_slice::<Value>(&status).unwrap()["transfers"]
            .as_f64()
            .unwrap()
    }

    pub fn bytes_a_transfer(&self) -> f64 {
        let files = std::fs::read_dir(self.path().join("data")).unwrap();
        let bytes: u64 = files
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum();
        bytes as f64 / self.transfers()
    }

    pub fn serve(&self) -> Daemon {
        let mut child = self
            .command("serve")
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let url = lines.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned()));
        std::thread::spawn(move || lines.for_each(|line| eprintln!("{line}")));
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .max_idle_age(Duration::from_secs(5));
        let daemon = Daemon {
            child,
            url: url.unwrap(),
            agent: agent.build().into(),
        };
        daemon.get("/health");
        daemon
    }
}

pub struct Daemon {
    child: Child,
    pub url: String,
    agent: ureq::Agent,
}

impl Daemon {
    /// The answer, and the seconds that it took. Any error status ends the benchmark.
    pub fn get(&self, path: &str) -> (Value, f64) {
        let request = self.agent.get(format!("{}{path}", self.url));
        let (body, seconds) = timed(|| request.call().unwrap().body_mut().read_to_vec().unwrap());
        (serde_json::from_slice(&body).unwrap(), seconds)
    }

    pub fn peak_mib(&self) -> f64 {
        memory(&self.child, "VmHWM:")
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
