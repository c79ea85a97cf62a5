//! A running daemon, and requests to it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::eventually;

/// Dropping it is `kill -9`.
pub struct Server {
    pub child: Child,
    pub url: String,
    log: Arc<Mutex<String>>,
    agent: ureq::Agent,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    /// `null` if the body is not JSON.
    pub json: Value,
}

pub fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None);
    let config = config.max_redirects(0).max_idle_age(Duration::from_secs(2));
    config
        .timeout_global(Some(Duration::from_secs(120)))
        .build()
        .into()
}

impl Server {
    pub fn start(command: Command) -> Self {
        Self::try_start(command).unwrap_or_else(|log| panic!("it ended at start: {log}"))
    }

    /// Gives the log, if the daemon ends before it listens.
    pub fn try_start(mut command: Command) -> Result<Self, String> {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::new(Mutex::new(String::new()));
        let (lines, sink) = (
            BufReader::new(child.stderr.take().unwrap()).lines(),
            log.clone(),
        );
        let reader = std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .for_each(|line| *sink.lock().unwrap() += &(line + "\n"));
        });
        let mut server = Self {
            child,
            url: String::new(),
            log,
            agent: agent(),
        };
        server.url = eventually(|| {
            let (has_ended, log) = (reader.is_finished(), server.log());
            if has_ended {
                return Ok(Err(log));
            }
            let (_, rest) = log.split_once("listening on ").ok_or(log.clone())?;
            Ok(Ok(rest.split(['\n', '"']).next().unwrap().to_owned()))
        })?;
        Ok(server)
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Reply {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = match body {
            [] => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        let bytes = body.with_config().limit(1 << 30).read_to_vec().unwrap();
        Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            json: serde_json::from_slice(&bytes).unwrap_or_default(),
            bytes,
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &[], &[])
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        let headers = [("content-type", "application/json")];
        self.request("POST", path, &headers, body.to_string().as_bytes())
    }

    /// Polls `path` until its JSON passes `test`.
    #[track_caller]
    pub fn wait_for(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(|| match self.get(path).json {
            json if test(&json) => Ok(json),
            json => Err(format!("{json}\n{}", self.log())),
        })
    }

    /// Waits until the index is whole up to `block`, and gives the status.
    #[track_caller]
    pub fn wait_until_indexed(&self, block: u64) -> Value {
        self.wait_for("/v1/status", |status| {
            let from = status["backfill"]["from_block"].as_u64();
            let coverage = status["coverage"].as_array().unwrap();
            let whole = coverage.len() == 1 && from >= coverage[0]["from_block"].as_u64();
            whole && status["indexed_block"] == block
        })
    }

    /// Sends SIGTERM, and gives the exit code.
    pub fn terminate(mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        eventually(|| self.child.try_wait().unwrap().ok_or("still running".into())).code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
