//! `coldread demo`

use std::collections::BTreeSet;
use std::io::Read;
use std::process::Stdio;

use coldread::sim::wallet;

use crate::harness::{Install, Server, eventually};

pub const AGENT_TOKEN: &str = "demo-agent-token";

#[test]
fn the_demo_shows_each_pattern_and_label_and_cleans_up() {
    let install = Install::new(&["http://127.0.0.1:1".into()], "");
    let scratch = tempfile::tempdir().unwrap();
    let mut command = install.command(&["demo"]);
    command.env("TMPDIR", scratch.path()).stdout(Stdio::piped());
    let mut server = Server::start(command);
    server.wait_for("/ready", |ready| ready["ready"] == true);
    server.wait_for("/v1/status", |status| {
        status["backfill"]["blocks_left"] == 0
    });

    let summary = server.get(&format!("/v1/payers/{}", wallet("mixed"))).json["summary"].take();
    let rows = summary["payers"].as_array().unwrap();
    let distinct = |field| {
        rows.iter()
            .map(|row| row[field].to_string())
            .collect::<BTreeSet<_>>()
    };
    assert_eq!((distinct("pattern").len(), distinct("label").len()), (4, 5));

    for (shop, overall) in [
        ("honest", "no_red_flags"),
        ("broken", "red_flags"),
        ("copycat", "red_flags"),
        ("rotating", "no_red_flags"),
        ("picky", "attention"),
        ("down", "unreachable"),
    ] {
        let answer = server.get(&format!("/v1/check?url=https://{shop}.example/api"));
        assert_eq!(answer.json["report"]["overall"], overall, "{}", answer.json);
    }

    let answer = server.get("/v1/check?url=https://honest.example/api").json;
    let stored = format!("/v1/report/{}", answer["digest"]["hex"].as_str().unwrap());
    server.wait_for(&stored, |report| report["anchor"]["status"] == "confirmed");

    for (seller, verdict) in [
        ("honest", "outside_demand"),
        ("ring", "self_dealt"),
        ("generous", "mixed"),
        ("fleet", "concentrated"),
        ("routed", "outside_demand"),
        ("scanned", "no_outside_buyers"),
    ] {
        server.wait_for(&format!("/v1/demand/{}", wallet(seller)), |answer| {
            answer["demand"]["verdict"] == verdict
        });
    }

    // Each of its eight customers spent 0.30 USDC at the reference seller.
    let routed = server.get(&format!("/v1/demand/{}", wallet("routed"))).json;
    assert_eq!(routed["demand"]["backing_units"], "2400000");

    let token = format!("Bearer {AGENT_TOKEN}");
    let expected = "ask null, pay delivered, pay delivered, pay failed, refuse null";
    eventually(|| {
        let record = server.request("GET", "/v1/payments", &[("authorization", &token)], &[]);
        let rows = record.json["payments"].as_array().unwrap().iter();
        let ended = rows.map(|row| format!("{} {}", row["decision"], row["outcome"]));
        let mut ended = Vec::from_iter(ended);
        ended.sort();
        let ended = ended.join(", ").replace('"', "");
        (ended == expected).then_some(()).ok_or(ended)
    });

    server.wait_for("/v1/directory?q=weather", |answer| {
        let rows = &answer["results"];
        rows[0]["host"] == "honest.example" && rows[1]["proven_by_another_host"] == true
    });
    server.wait_for("/v1/events", |answer| {
        answer["events"][0]["kind"] == "pay_to_changed"
    });

    let mut stdout = server.child.stdout.take().unwrap();
    assert_eq!(server.terminate(), Some(0));
    let mut tour = String::new();
    stdout.read_to_string(&mut tour).unwrap();
    assert!(tour.contains("simulated") && tour.contains(&format!("{:#x}", wallet("mixed"))));
    assert!(tour.contains("/payments") && tour.contains(AGENT_TOKEN));
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
    assert!(!install.path().join("data").exists());
}
