//! Runs the built binary, and measures it from outside.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

use coldread::sim::{Node, base_block_at};
use serde_json::Value;

use crate::harness::{self, Server};

/// The tests' installations poll faster than a real one.
pub const DEFAULT_POLL: &str = "indexer.poll = '2s'";

pub fn block_now() -> u64 {
    base_block_at(harness::now())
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
    measure_into(command, Stdio::null())
}

fn measure_into(command: &mut Command, output: Stdio) -> Finished {
    let started = Instant::now();
    let mut child = command.stdout(output).spawn().unwrap();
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

pub struct Install(pub harness::Install);

impl Install {
    /// `settings` are TOML lines with dotted keys.
    pub fn new(node: &Node, settings: &str) -> Self {
        Self(harness::Install::on(
            node,
            &format!("{DEFAULT_POLL}\n{settings}"),
        ))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn sync(&self) -> Finished {
        measure(self.0.command(&["sync"]).env("COLDREAD_LOG", "warn"))
    }

    /// A command's JSON answer, and what it took.
    pub fn answer(&self, args: &[&str]) -> (Value, Finished) {
        let file = self.path().join("answer.json");
        let output = std::fs::File::create(&file).unwrap();
        let finished = measure_into(self.0.command(args).arg("--json"), output.into());
        let answer = serde_json::from_slice(&std::fs::read(file).unwrap());
        (answer.unwrap(), finished)
    }

    pub fn transfers(&self) -> f64 {
        self.0.json(&["status"])["transfers"].as_f64().unwrap()
    }

    pub fn bytes_a_transfer(&self) -> f64 {
        let files = std::fs::read_dir(self.path().join("data")).unwrap();
        let bytes: u64 = files
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum();
        bytes as f64 / self.transfers()
    }

    pub fn serve(&self) -> Daemon {
        Daemon::of(self.0.serve())
    }
}

pub struct Daemon {
    pub server: Server,
    agent: ureq::Agent,
}

impl Daemon {
    pub fn of(server: Server) -> Self {
        let daemon = Self {
            server,
            agent: harness::agent(),
        };
        daemon.get("/health");
        daemon
    }

    /// The answer, and the seconds that it took. Any error status ends the benchmark.
    pub fn get(&self, path: &str) -> (Value, f64) {
        let request = self.agent.get(format!("{}{path}", self.server.url));
        let (body, seconds) = timed(|| {
            let mut response = request.call().unwrap();
            assert_eq!(response.status(), 200, "{path}");
            response.body_mut().read_to_vec().unwrap()
        });
        (serde_json::from_slice(&body).unwrap(), seconds)
    }

    pub fn blocks_behind(&self) -> u64 {
        let indexed = self.get("/v1/status").0["indexed_block"].as_u64().unwrap();
        block_now().saturating_sub(indexed)
    }

    pub fn peak_mib(&self) -> f64 {
        memory(&self.server.child, "VmHWM:")
    }

    /// The processor time that it uses during `work`.
    pub fn cpu_seconds(&self, work: impl FnOnce()) -> f64 {
        let before = self.cpu_seconds_so_far();
        work();
        self.cpu_seconds_so_far() - before
    }

    pub fn cpu_seconds_so_far(&self) -> f64 {
        cpu_seconds_so_far(&self.server.child.id().to_string(), OWN_TICKS)
    }
}

/// Where `/proc/PID/stat` has the user time, with the system time after it.
const OWN_TICKS: usize = 13;
const ENDED_CHILDREN_TICKS: usize = 15;

fn cpu_seconds_so_far(process: &str, field: usize) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let user_and_system = stat.split(' ').skip(field).take(2);
    let ticks = user_and_system.map(|ticks| ticks.parse::<f64>().unwrap());
    ticks.sum::<f64>() / TICKS_A_SECOND
}

/// The processor time of the commands that `work` runs.
pub fn cpu_seconds_of_commands(work: impl FnOnce()) -> f64 {
    let before = cpu_seconds_so_far("self", ENDED_CHILDREN_TICKS);
    work();
    cpu_seconds_so_far("self", ENDED_CHILDREN_TICKS) - before
}

/// Runs `work` while `step` is repeated on another thread.
pub fn meanwhile<T>(step: impl Fn() + Sync, work: impl FnOnce() -> T) -> T {
    let (_working, ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let (_working, step) = (_working, &step);
        scope.spawn(move || {
            while ended.try_recv() == Err(TryRecvError::Empty) {
                step();
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        work()
    })
}
