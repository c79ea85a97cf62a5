//! A running daemon whose clock jumps, by libfaketime.

use std::process::Command;

use chrono::Utc;

use crate::harness::Server;
use crate::harness::notary::{Notary, add_digests};

#[test]
#[ignore = "outside check: needs faketime"]
fn anchoring_keeps_its_schedule_after_the_clock_was_a_month_ahead() {
    let notary = Notary::start();
    let install = notary.install("anchor.schedule = '* * * * * *'");
    let offset_file = install.path().join("clock-offset");
    let set_clock = |offset: &str| {
        let draft = offset_file.with_extension("new");
        std::fs::write(&draft, offset).unwrap();
        std::fs::rename(draft, &offset_file).unwrap();
    };
    set_clock("+0");
    let mut command = install.command(&["serve"]);
    command
        .env("LD_PRELOAD", faketime_library())
        .env("FAKETIME_TIMESTAMP_FILE", &offset_file)
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let server = Server::start(command);

    let today = Utc::now().date_naive();
    // A run that the jump itself set off may seal one batch, so two are awaited after it.
    let steps = [("+0", 0), ("+30d", 30), ("+30d", 30), ("+0", 0), ("+0", 0)];
    for (batches, (offset, days_ahead)) in (1..).zip(steps) {
        set_clock(offset);
        add_digests(&install, &today.to_string(), 1);
        let status = server.wait_for("/v1/status", |status| {
            status["anchor"]["stamped_batches"] == batches
        });
        let next_run = status["anchor"]["next_run"].as_str().unwrap();
        let next_run: chrono::DateTime<Utc> = next_run.parse().unwrap();
        let days = (next_run - Utc::now() + chrono::Duration::hours(12)).num_days();
        assert_eq!(days, days_ahead, "the daemon's clock did not move");
    }
    assert_eq!(server.terminate(), Some(0));
}

/// The `faketime` command can only set a fixed offset, so its library is loaded directly.
fn faketime_library() -> String {
    let mut command = Command::new("faketime");
    let output = command
        .args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])
        .output();
    let output = output.expect("faketime is missing; run .ci/run");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
