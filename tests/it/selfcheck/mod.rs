//! The self-checks, through the binary, against loopback hosts.

mod github;
mod ladder;
mod outside;
mod ownership;
mod pages;
mod repo;

use coldread::sim::Node;
use coldread::sim::web::Web;
use serde_json::Value;

use crate::harness::{Install, Server, base_chain};

const HOSTS: [&str; 5] = [
    "shop.example",
    "www.shop.example",
    "other.example",
    "api.github.com",
    "raw.githubusercontent.com",
];
const VARIABLES: [&str; 3] = [
    "TRUST_ATTEST_OWNERSHIP_SECRET",
    "CRA_CHECK_GITHUB_TOKEN",
    "CRA_CHECK_ALLOW_ANONYMOUS",
];
const LIMITS: [&str; 7] = [
    "challenges_per_5_minutes",
    "proofs_per_5_minutes",
    "x402_per_10_minutes",
    "x402_per_host_per_hour",
    "x402_per_hour",
    "repo_per_10_minutes",
    "repo_per_hour",
];

/// An installation whose every host, GitHub's too, leads to loopback.
struct Rig {
    web: Web,
    install: Install,
    _node: Node,
    _runtime: tokio::runtime::Runtime,
}

impl Rig {
    fn new(settings: &str) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let web = runtime.block_on(Web::start(&HOSTS)).unwrap();
        let (_, node) = base_chain();
        let install = Install::on(&node, "");
        let outbound = web.settings(install.path()).unwrap();
        let short = "indexer.backfill = '10m'\npayers.window = '5m'";
        install.configure(&[node.url()], &format!("{short}\n{settings}\n{outbound}"));
        Self {
            web,
            install,
            _node: node,
            _runtime: runtime,
        }
    }

    /// With every limit off that `settings` does not name.
    fn unlimited(settings: &str) -> Self {
        let unnamed = LIMITS.iter().filter(|limit| !settings.contains(**limit));
        let lines: Vec<_> = unnamed
            .map(|limit| format!("selfcheck.{limit} = 0"))
            .collect();
        Self::new(&format!("{}\n{settings}", lines.join("\n")))
    }

    fn command(&self, args: &[&str], env: &[(&str, &str)]) -> std::process::Command {
        let mut command = self.install.command(args);
        for name in VARIABLES {
            command.env_remove(name);
        }
        command.envs(env.iter().copied());
        command
    }

    fn run(&self, args: &[&str], env: &[(&str, &str)]) -> crate::harness::Ran {
        let args = [&["self-check"], args].concat();
        self.command(&args, env).output().unwrap().into()
    }

    fn serve(&self, env: &[(&str, &str)]) -> Server {
        Server::start(self.command(&["serve"], env))
    }

    fn requests(&self) -> Vec<String> {
        let hits = self.web.take_hits().into_iter();
        hits.map(|hit| format!("{} {}", hit.method, hit.target))
            .collect()
    }
}

/// Asserts the error's status and shape, and gives its `Retry-After`.
#[track_caller]
fn refused(server: &Server, path: &str, body: &Value, status: u16, naming: &str) -> Option<u64> {
    let reply = server.post(path, body);
    let error = reply.json["error"].as_str().unwrap_or_default();
    assert!(
        reply.status == status && reply.json["ok"] == false && error.contains(naming),
        "{body}: {} {}",
        reply.status,
        reply.json
    );
    let wait = reply.headers.get("retry-after");
    assert_eq!(wait.is_some(), status == 429);
    wait.map(|wait| wait.to_str().unwrap().parse().unwrap())
}

/// One field of each item of a list, with spaces between them.
fn column(list: &Value, field: &str) -> String {
    let items = list.as_array().unwrap_or_else(|| panic!("no list: {list}"));
    let values: Vec<_> = items
        .iter()
        .map(|item| item[field].as_str().unwrap())
        .collect();
    values.join(" ")
}
