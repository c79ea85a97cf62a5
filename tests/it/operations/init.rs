//! `coldread init`

use std::fs;
use std::os::unix::fs::PermissionsExt;

use coldread::sim::{Canned, Chain};
use serde_json::json;

use super::doctor::finding;
use crate::harness::{DAY, Install, Server, base_chain};
use crate::model::assert_has;
use crate::providers::filled;

fn unset() -> Install {
    let install = Install::new(&[], "");
    fs::remove_file(install.path().join("config.toml")).unwrap();
    install
}

#[test]
fn it_writes_what_a_pruning_endpoint_can_serve_and_that_syncs() {
    let ((chain, node), install) = (filled(7), unset());
    node.set(|faults| faults.logs_start_at = chain.head() - 3100);
    let url = format!("{}/SECRETKEY", node.url());
    let ran = install.run(&["init", &url, "--calls-per-day", "100000", "--json"]);
    assert!(!format!("{ran:?}").contains("SECRETKEY"));
    assert_has(
        &ran.json(),
        json!({"backfill": "9m", "limited_by": "endpoint"}),
    );
    let file = install.path().join("config.toml");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let text = fs::read_to_string(&file).unwrap();
    assert!(
        text.lines().count() < 15 && text.contains("poll = \"4s\""),
        "{text}"
    );
    assert_eq!(install.sync()["backfill"]["blocks_left"], 0);

    install.run(&["init", &url]).assert_fails(2, "--force");
    assert_eq!(fs::read_to_string(&file).unwrap(), text);
}

#[test]
fn with_all_history_only_the_disk_shortens_the_backfill_and_its_cost_is_told() {
    let ((_, node), install) = (base_chain(), unset());
    let refusal = Canned::error(200, -32602, "bad range");
    node.set(|faults| faults.range_cap = Some((100, refusal)));
    let written = install.json(&["init", &node.url(), "--config", "own.toml"]);
    assert!(
        written["backfill"] == "37d" || written["limited_by"] == "disk",
        "{written}"
    );
    let cost = finding(&written, "backfill cost")["detail"].to_string();
    assert!(
        cost.contains(" days: about") && !cost.contains("month"),
        "{cost}"
    );
    for name in ["backfill cost", "monthly cost"] {
        let detail = finding(&written, name)["detail"].to_string();
        assert!(
            ["calls", "of JSON", "of disk"]
                .iter()
                .all(|word| detail.contains(word))
        );
    }
    assert!(install.path().join("own.toml").exists());
}

#[test]
fn an_endpoint_that_cannot_do_gets_no_file() {
    let ((_, node), install) = (base_chain(), unset());
    install
        .run(&["init", "wss://node.test"])
        .assert_fails(2, "http");
    install
        .run(&["init", "http://127.0.0.1:1"])
        .assert_fails(1, "cannot connect");
    let refusal = Canned::error(403, -32000, "logs need a paid plan");
    node.set(|faults| faults.refuses = Some((0..=u64::MAX, refusal)));
    install
        .run(&["init", &node.url()])
        .assert_fails(1, "a paid plan");
    node.set(|faults| faults.chain_id = Some(1));
    install
        .run(&["init", &node.url()])
        .assert_fails(1, "serves chain 1");
    assert_eq!(fs::read_dir(install.path()).unwrap().count(), 0);
}

#[test]
fn a_plan_that_cannot_follow_the_head_is_refused_and_a_slow_one_gets_a_shorter_backfill() {
    let ((_, node), install) = (filled(1), unset());
    let refusal = Canned::error(400, -32600, "the range is limited to 10 blocks");
    node.set(|faults| faults.range_cap = Some((10, refusal)));
    let ran = install.run(&["init", &node.url(), "--calls-per-month", "500000"]);
    ran.assert_fails(1, "cannot follow Base's head");
    assert_eq!(fs::read_dir(install.path()).unwrap().count(), 0);

    let written = install.json(&["init", &node.url(), "--calls-per-day", "60000"]);
    assert_eq!(written["limited_by"], "time", "{written}");
    let seconds = written["seconds_left"].as_u64().unwrap();
    assert!((2 * DAY..=7 * DAY).contains(&seconds), "{written}");
}

#[test]
fn a_monthly_budget_is_written_and_lets_the_backfill_end_within_hours() {
    let ((_, node), install) = (base_chain(), unset());
    let refusal = Canned::error(200, -32602, "the range is limited to 100 blocks");
    node.set(|faults| faults.range_cap = Some((100, refusal)));
    let written = install.json(&["init", &node.url(), "--calls-per-month", "3000000"]);
    assert!(written["seconds_left"].as_u64().unwrap() < DAY, "{written}");
    let text = fs::read_to_string(install.path().join("config.toml")).unwrap();
    assert!(
        text.contains("calls_per_month = 3000000") && text.contains("poll = \"5s\""),
        "{text}"
    );
}

#[test]
fn serve_with_an_rpc_url_says_the_cost_and_starts_with_no_settings_file() {
    let (chain, node) = filled(7);
    node.set(|faults| faults.logs_start_at = chain.head() - 3100);
    let url = format!("{}/SECRETKEY", node.url());
    for (args, variable) in [(&["serve", "--rpc", &url][..], ""), (&["serve"], &url)] {
        let install = unset();
        let mut command = install.command(args);
        command.envs([
            ("COLDREAD_RPC", variable),
            ("COLDREAD_API__LISTEN", "127.0.0.1:0"),
            ("COLDREAD_ANCHOR__CALENDARS", ""),
        ]);
        let server = Server::start(command);
        let status = server.wait_until_indexed(chain.head());
        assert_eq!(
            status["backfill"]["blocks_wanted"].as_u64().unwrap() / 100,
            27
        );
        let log = server.log();
        assert!(
            log.contains("backfill cost: for 9 minutes: about") && !log.contains("SECRETKEY"),
            "{log}"
        );
        assert!(!install.path().join("config.toml").exists());
    }
    node.set(|faults| faults.chain_id = Some(1));
    unset()
        .run(&["serve", "--rpc", &url])
        .assert_fails(1, "serves chain 1");
    unset()
        .run(&["serve", "--calls-per-day", "5"])
        .assert_fails(2, "needs --rpc");
}
