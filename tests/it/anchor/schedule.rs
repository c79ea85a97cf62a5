//! When the daemon anchors, and how runs take turns.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use chrono::Utc;
use coldread::sim::Conduct;

use super::DATE;
use crate::harness::eventually;
use crate::harness::notary::{Notary, add_digests};
use crate::harness::shop::Shop;

#[test]
fn the_schedule_seals_and_the_daemon_upgrades_by_itself() {
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings("anchor.schedule = '* * * * * *'"));
    let server = shop.install.serve();
    for batches in [1, 2] {
        shop.save_report();
        server.wait_for("/v1/status", |status| {
            notary.mine();
            status["anchor"]["confirmed_batches"] == batches
        });
    }
    assert_eq!(server.terminate(), Some(0));
}

#[test]
fn a_missed_run_is_made_up_at_start_and_a_failed_one_is_retried() {
    let notary = Notary::start();
    let install = notary.install("anchor.schedule = '0 0 1 1 *'");
    add_digests(&install, DATE, 3);
    notary.set(Conduct::Down);
    let server = install.serve();
    server.wait_for("/v1/status", |status| {
        status["anchor"]["pending_batches"] == 1 && status["anchor"]["problems"][0].is_string()
    });
    notary.set(Conduct::Honest);
    server.wait_for("/v1/status", |status| {
        status["anchor"]["stamped_batches"] == 1
    });
}

#[test]
fn a_restart_upgrades_but_seals_nothing_ahead_of_its_time() {
    let notary = Notary::start();
    let hours_away = Utc::now() + chrono::Duration::hours(12);
    let schedule = hours_away.format("anchor.schedule = '%M %H * * *'\n");
    let shop = Shop::open(&notary.settings(&format!("{schedule}anchor.upgrade_every = '100ms'")));
    shop.save_report();
    shop.install.json(&["anchor"]);
    shop.save_report();
    let server = shop.install.serve();
    notary.mine();
    let status = server.wait_for("/v1/status", |status| {
        status["anchor"]["confirmed_batches"] == 1
    });
    assert_eq!(status["anchor"]["unsealed_digests"], 1);
    let next_run = hours_away.format("%Y-%m-%dT%H:%M:00Z").to_string();
    assert_eq!(status["anchor"]["next_run"], next_run);
}

#[test]
fn the_command_waits_for_the_daemons_run() {
    let notary = Notary::start();
    let install = notary.install("anchor.timeout = '5m'");
    add_digests(&install, DATE, 3);
    notary.set(Conduct::Stalls);
    let _server = install.serve();
    // All three are asked before any has answered.
    eventually(|| {
        (notary.stamps() == [1, 1, 1])
            .then_some(())
            .ok_or("not asked".into())
    });

    let mut command = install.command(&["anchor"]);
    command.stdout(Stdio::null()).stderr(Stdio::piped());
    let mut second = command.spawn().unwrap();
    let mut log = BufReader::new(second.stderr.take().unwrap()).lines();
    assert!(log.next().unwrap().unwrap().contains("waiting"));
    notary.set(Conduct::Honest);
    assert!(second.wait().unwrap().success());
    assert_eq!(notary.stamps(), [1, 1, 1]);
}
