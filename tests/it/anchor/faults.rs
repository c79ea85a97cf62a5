//! Calendars that are down, slow or false, and runs that are killed.

use coldread::sim::{Calendar, Conduct};

use super::{DATE, NEXT_DATE};
use crate::harness::notary::{Notary, add_digests, files, kill_run_at};
use crate::harness::{Install, eventually};

fn garbage() -> [Conduct; 6] {
    [
        Vec::new(),
        b"<html>maintenance</html>".to_vec(),
        vec![0xf3; 40],
        vec![0xff; 9000],
        vec![0x08; 3 << 20],
        alloy::hex!("000102030405060708ffffffffffffffff7f").to_vec(),
    ]
    .map(Conduct::Sends)
}

fn problems(install: &Install) -> String {
    install.json(&["status"])["anchor"]["problems"].to_string()
}

#[test]
fn a_batch_waits_for_enough_calendars_and_keeps_the_first_answer() {
    let notary = Notary::start();
    let install = notary.install("");
    let digests = add_digests(&install, DATE, 5);
    for conduct in garbage().into_iter().chain([Conduct::Down]) {
        notary.set(conduct);
        notary.calendars[0].set(Conduct::Honest);
        install.run(&["anchor"]).assert_fails(1, "min_calendars");
    }
    assert_eq!((notary.stamps(), files(&install).len()), ([1, 7, 7], 2));
    assert!(problems(&install).contains("HTTP 503"));

    notary.calendars[1].set(Conduct::Honest);
    assert_eq!(install.json(&["anchor"])["stamped_batches"], 1);
    notary.mine();
    install.json(&["anchor"]);
    notary.assert_anchored(&install, &digests);
    assert_eq!(problems(&install), "[]");
}

#[test]
fn a_silent_calendar_is_given_up_on() {
    let notary = Notary::start();
    let install = notary.install("anchor.timeout = '300ms'");
    let digests = add_digests(&install, DATE, 2);
    notary.set(Conduct::Stalls);
    install
        .run(&["anchor"])
        .assert_fails(1, "no answer in time");

    notary.calendars[0].set(Conduct::Honest);
    notary.calendars[1].set(Conduct::Honest);
    eventually(|| {
        notary.mine();
        let ran = install.run(&["anchor", "--json"]);
        let is_confirmed = ran.json()["confirmed_batches"] == 1;
        is_confirmed.then_some(()).ok_or(ran.stderr)
    });
    notary.assert_anchored(&install, &digests);
}

#[test]
fn only_a_path_that_matches_its_header_gets_into_a_proof() {
    let notary = Notary::start();
    let install = notary.install("");
    let digests = add_digests(&install, DATE, 2);
    install.json(&["anchor"]);
    let stamped = files(&install);
    notary.mine();
    for conduct in garbage().into_iter().chain([Conduct::NamesAWrongBlock]) {
        notary.set(conduct);
        assert_eq!(install.json(&["anchor"])["confirmed_batches"], 0);
    }
    assert!(problems(&install).contains("Merkle root of Bitcoin block 0"));
    notary.set(Conduct::Honest);
    notary.bitcoin.set_down(true);
    assert_eq!(install.json(&["anchor"])["confirmed_batches"], 0);
    assert_eq!(files(&install), stamped);

    notary.bitcoin.set_down(false);
    notary.calendars[0].set(Conduct::NamesAWrongBlock);
    assert_eq!(install.json(&["anchor"])["confirmed_batches"], 1);
    notary.assert_anchored(&install, &digests);
}

#[test]
fn without_headers_a_proof_is_upgraded_but_not_confirmed() {
    let notary = Notary::start();
    let settings = notary
        .settings("")
        .replace(&format!("{:?}", notary.bitcoin.url()), "''");
    let nowhere = ["http://127.0.0.1:1".into()];
    let install = Install::new(&nowhere, &settings);
    let digests = add_digests(&install, DATE, 2);
    install.json(&["anchor"]);
    notary.mine();
    assert_eq!(install.json(&["anchor"])["confirmed_batches"], 0);
    notary.assert_anchored(&install, &digests);

    let node = format!("anchor.bitcoind_url = '{}'", notary.bitcoin.url());
    install.configure(&nowhere, &(settings + &node));
    notary.set(Conduct::Down);
    assert_eq!(install.json(&["anchor"])["confirmed_batches"], 1);
}

#[test]
fn a_calendar_cannot_send_the_upgrade_elsewhere() {
    let notary = Notary::start();
    let unlisted = Calendar::start(&notary.bitcoin).unwrap();
    notary.set(Conduct::RefersTo(unlisted.url()));
    let install = notary.install("");
    add_digests(&install, DATE, 1);
    install.json(&["anchor"]);
    assert!(problems(&install).contains("anchor.upgrade_from"));
    assert_eq!(unlisted.requests().upgrades, 0);
}

#[test]
fn a_kill_at_any_step_loses_and_repeats_no_digest() {
    let notary = Notary::start();
    for step in 0.. {
        let install = notary.install("anchor.publish = ['true']");
        let mut digests = add_digests(&install, DATE, 2);
        install.json(&["anchor"]);
        notary.mine();
        // This run seals, stamps, restamps a union, confirms the first batch, and publishes.
        digests.extend(add_digests(&install, DATE, 2));
        digests.extend(add_digests(&install, NEXT_DATE, 1));
        let was_reached = kill_run_at(&install, step);
        digests.extend(add_digests(&install, DATE, 1));
        install.json(&["anchor"]);
        notary.mine();
        install.json(&["anchor"]);
        notary.assert_anchored(&install, &digests);
        if !was_reached {
            assert!(step > 15, "a run had only {step} steps");
            break;
        }
    }
}
