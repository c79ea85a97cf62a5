//! Reports that a worker signs in workerd, anchored by the box beside it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use coldread::sim::Conduct;
use serde_json::Value;

use super::ots::{assert_verified, ots};
use super::rig;
use crate::harness::notary::{Notary, kill_run_at};
use crate::harness::{Install, Ran, agent, days_ago, wait_out_midnight};

const TOKEN: &str = "the-edges-token";

struct Edge {
    runner: Child,
    url: String,
    /// The digest of every report that it has signed.
    digests: Vec<String>,
}

impl Edge {
    fn start() -> Self {
        wait_out_midnight();
        let mut command = Command::new("node");
        command.arg(rig("serve-signing-worker.mjs")).arg(TOKEN);
        let mut runner = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(runner.stdout.take().unwrap()).lines();
        Self {
            url: lines.next().expect("the worker's URL").unwrap(),
            runner,
            digests: Vec::new(),
        }
    }

    fn box_beside_it(&self, notary: &Notary) -> Install {
        let source = format!("{{ url = '{}/v1/digests', token = '{TOKEN}' }}", self.url);
        notary.install(&format!(
            "anchor.sources = [{source}]\nanchor.timeout = '5s'"
        ))
    }

    fn post(&self, path: &str) -> String {
        let reply = agent().post(format!("{}{path}", self.url)).send_empty();
        reply.unwrap().body_mut().read_to_string().unwrap()
    }

    fn sign(&mut self, days: u64) -> Value {
        let text = self.post(&format!("/sign?date={}", days_ago(days)));
        let envelope: Value = serde_json::from_str(&text).expect(&text);
        self.digests
            .push(envelope["digest"]["hex"].as_str().unwrap().into());
        envelope
    }
}

impl Drop for Edge {
    /// Waiting closes the runner's stdin, which stops it.
    fn drop(&mut self) {
        let _ = self.runner.wait();
    }
}

/// An anchoring run with the box's clock set back by whole days.
fn anchor_days_ago(install: &Install, days: u64) -> Ran {
    let mut command = Command::new("faketime");
    command.args(["--exclude-monotonic", "-f", &format!("-{days}d")]);
    command.args([env!("CARGO_BIN_EXE_coldread"), "anchor", "--json"]);
    let output = command.current_dir(install.path()).output();
    output.expect("faketime is missing; run .ci/run").into()
}

#[test]
#[ignore = "outside check: needs miniflare, faketime and the ots client"]
fn three_days_without_the_edge_lose_no_digest_and_the_reference_client_reads_the_proofs() {
    let (notary, mut edge) = (Notary::start(), Edge::start());
    let install = edge.box_beside_it(&notary);
    edge.sign(4);
    assert_eq!(anchor_days_ago(&install, 4).json()["pulled_digests"], 1);
    let just_after_the_run = edge.sign(4);
    for (days, outage) in [(3, "error"), (2, "nonsense"), (1, "silence")] {
        edge.post(&format!("/outage?as={outage}"));
        edge.sign(days);
        anchor_days_ago(&install, days).assert_fails(1, &days_ago(days));
    }
    let source = install.json(&["status"])["anchor"]["sources"][0].take();
    assert_eq!(source["unread_days"], 4);

    edge.post("/outage?as=over");
    edge.sign(0);
    assert_eq!(install.json(&["anchor"])["pulled_digests"], 5);
    notary.mine();
    install.json(&["anchor"]);
    notary.assert_anchored(&install, &edge.digests);

    let (digest, folder) = (&edge.digests[1], install.path());
    let proof = install.serve().get(&format!("/v1/report/{digest}/proof"));
    std::fs::write(folder.join("report.ots"), proof.bytes).unwrap();
    std::fs::write(folder.join("report.json"), just_after_the_run.to_string()).unwrap();
    notary.set(Conduct::Down);
    assert_verified(ots(
        &notary,
        &install,
        &["verify", "-d", digest, "report.ots"],
    ));
    for days in 0..=4 {
        let days_proof = format!("data/anchors/{}/digests.txt.ots", days_ago(days));
        assert_verified(ots(&notary, &install, &["verify", &days_proof]));
    }

    let key = just_after_the_run["signature"]["public_key"]
        .as_str()
        .unwrap();
    let verify = ["verify", "report.json", "--proof", "report.ots"];
    let with_key = install.json(&[&verify[..], &["--key", key]].concat());
    assert!(with_key["valid"] == true && with_key["proof"]["status"] == "confirmed");
    // Anchoring a digest does not make the box vouch for whoever signed the report.
    assert_eq!(install.run(&verify).json()["key_ok"], false);
}

#[test]
#[ignore = "outside check: needs miniflare"]
fn a_kill_at_any_step_loses_none_of_the_edges_digests() {
    let (notary, mut edge) = (Notary::start(), Edge::start());
    let install = edge.box_beside_it(&notary);
    // A settled day is asked for only until it is read, so a kill must not leave it marked as read.
    for days in [10, 40, 70] {
        edge.sign(days);
    }
    for _ in 0..3 {
        assert!(kill_run_at(&install, 0));
    }
    install.json(&["anchor"]);
    for step in 0.. {
        // This run pulls two days, seals, stamps, writes, and confirms the batch before.
        edge.sign(0);
        edge.sign(1);
        notary.mine();
        let was_reached = kill_run_at(&install, step);
        install.json(&["anchor"]);
        if !was_reached {
            assert!(step > 12, "a run had only {step} steps");
            break;
        }
    }
    notary.mine();
    install.json(&["anchor"]);
    notary.assert_anchored(&install, &edge.digests);
}
