//! What is in `deploy/`, under the real programs, and the binary that `cargo install` gives.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use coldread::sim::{Chain, Transfer, wallet};
use serde_json::Value;

use super::anvil::Anvil;
use super::rig;
use crate::harness::notary::Notary;
use crate::harness::shop::Shop;
use crate::harness::{Install, Ran, Server, agent, base_chain, eventually};
use crate::operations::doctor::finding;

fn tool(variable: &str) -> Command {
    let path = std::env::var(variable);
    Command::new(path.unwrap_or_else(|_| panic!("{variable} is unset; run .ci/run")))
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "outside check: needs miniflare"]
fn the_edge_worker_asks_the_box_and_serves_its_cache_while_the_box_is_down() {
    crate::harness::wait_out_midnight();
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings("api.public = false\napi.tokens = ['sesame']"));
    let (chain, install) = (&shop.chain, &shop.install);
    let sellers = [wallet("one"), wallet("two")];
    chain.mine(&[&[Transfer::authorized(wallet("buyer"), sellers[0], 5000)]]);
    assert_eq!(install.sync()["indexed_block"], chain.head());
    shop.save_report();
    install.json(&["anchor"]);
    let server = install.serve();

    let mut command = Command::new("node");
    command
        .arg(rig("edge-worker.mjs"))
        .args([&server.url, "sesame"]);
    command.args(sellers.map(|seller| format!("{seller:#x}")));
    let mut script = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
    let is_cued = lines.any(|line| line.unwrap() == "stop the box");
    drop(server);
    // Waiting closes its stdin.
    assert!(script.wait().unwrap().success() && is_cued);
}

#[test]
#[ignore = "outside check: needs prometheus"]
fn prometheus_scrapes_the_box_and_raises_the_example_alerts() {
    let source = "anchor.sources = ['http://127.0.0.1:1/v1/digests']";
    let install = Install::new(&["http://127.0.0.1:1".into()], source);
    let server = install.serve();
    let rules = std::fs::read_to_string("deploy/alerts.yml").unwrap();
    let target = server.url.trim_start_matches("http://");
    let settings = format!(
        "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: [alerts.yml]\n\
         scrape_configs: [{{job_name: coldread, static_configs: [{{targets: ['{target}']}}]}}]"
    );
    std::fs::write(install.path().join("alerts.yml"), &rules).unwrap();
    std::fs::write(install.path().join("prometheus.yml"), settings).unwrap();
    let free_port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut command = tool("PROMETHEUS");
    command.args([
        &format!("--web.listen-address={free_port}"),
        "--storage.tsdb.path=series",
        "--log.level=warn",
    ]);
    let _prometheus = Running(command.current_dir(install.path()).spawn().unwrap());

    let wait_for = |query: &str| {
        eventually(|| {
            let request = agent().get(format!("http://{free_port}/api/v1/query"));
            let mut reply = request
                .query("query", query)
                .call()
                .map_err(|error| error.to_string())?;
            let text = reply.body_mut().read_to_string().unwrap();
            let answer: Value = serde_json::from_str(&text).unwrap_or_default();
            answer["data"]["result"][0]
                .is_object()
                .then_some(())
                .ok_or(format!("{query}: {text}"))
        });
    };
    wait_for("ALERTS{alertname='ColdreadNotReady'}");
    let words = rules.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    words
        .filter(|word| word.starts_with("coldread_"))
        .for_each(wait_for);
    drop(server);
    wait_for("ALERTS{alertname='ColdreadDown'}");
}

#[test]
#[ignore = "outside check: needs systemd-analyze"]
fn the_systemd_unit_is_valid_and_hardened() {
    let folder = tempfile::tempdir().unwrap();
    let (unit, path) = (
        include_str!("../../../deploy/coldread.service"),
        folder.path().join("coldread.service"),
    );
    // `verify` wants the program to exist.
    let here = unit.replace("/usr/local/bin/coldread", env!("CARGO_BIN_EXE_coldread"));
    std::fs::write(&path, here).unwrap();
    for args in [
        &["verify"][..],
        &["security", "--offline=true", "--threshold=20"],
    ] {
        let ran: Ran = Command::new("systemd-analyze")
            .args(args)
            .arg(&path)
            .output()
            .unwrap()
            .into();
        assert!(ran.code == 0 && !ran.stderr.contains("coldread"), "{ran:?}");
    }
}

#[test]
#[ignore = "outside check: needs the installed crate"]
fn the_installed_binary_runs_the_demo_and_serves_in_an_empty_folder() {
    let (_chain, node) = base_chain();
    for subcommand in ["demo", "serve"] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = tool("INSTALLED_COLDREAD");
        command
            .arg(subcommand)
            .current_dir(folder.path())
            .stdout(Stdio::null());
        // The defaults name public hosts.
        command.envs([
            ("COLDREAD_RPC__8453", node.url().as_str()),
            ("COLDREAD_ANCHOR__CALENDARS", ""),
            ("COLDREAD_API__LISTEN", "127.0.0.1:0"),
            ("COLDREAD_INDEXER__BACKFILL", "10m"),
            ("COLDREAD_INDEXER__MIN_FREE_MIB", "1"),
            ("COLDREAD_PAYERS__WINDOW", "5m"),
        ]);
        let server = Server::start(command);
        server.wait_for("/ready", |ready| ready["ready"] == true);
        assert_eq!(server.terminate(), Some(0));
    }
}

#[test]
#[ignore = "outside check: needs anvil"]
fn the_audit_agrees_with_the_real_token_on_a_real_node() {
    let anvil = Anvil::with_usdc();
    anvil.mint(anvil.accounts[1], 1_000_000);
    anvil.pay(anvil.accounts[1], wallet("seller"), 30_000);
    anvil.mint(anvil.accounts[2], 70);
    let install = Install::new(&[anvil.url.clone(), format!("{}/?second", anvil.url)], "");
    install.sync();
    let diagnosis = install.run(&["doctor", "--json"]).json();
    for name in ["audit", "supply"] {
        assert_eq!(finding(&diagnosis, name)["status"], "ok", "{diagnosis}");
    }
}
