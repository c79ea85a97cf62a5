//! The reference OpenTimestamps client, on our proofs.

use std::process::Command;

use crate::harness::notary::{Notary, add_digests, files};
use crate::harness::shop::Shop;
use crate::harness::{Install, Ran};

/// It may ask only the loopback calendars, and reads headers from the loopback node.
pub fn ots(notary: &Notary, install: &Install, args: &[&str]) -> Ran {
    let mut command = Command::new(std::env::var("OTS").expect("OTS is unset; run .ci/run"));
    command.args(["--no-cache", "--no-default-whitelist", "--btc-regtest"]);
    for calendar in &notary.calendars {
        command.args(["-l", &calendar.url()]);
    }
    let node = notary.bitcoin.url().replace("//", "//user:password@");
    command.args(["--bitcoin-node", &node]).args(args);
    let folder = install.path();
    command.env("HOME", folder).current_dir(folder);
    command.output().unwrap().into()
}

#[track_caller]
pub fn assert_verified(ran: Ran) {
    let is_attested = ran.stderr.contains("Success! Bitcoin block");
    assert!(ran.code == 0 && is_attested, "{ran:?}");
}

#[test]
#[ignore = "needs the ots client"]
fn the_reference_client_verifies_our_files_and_a_single_report() {
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings(""));
    add_digests(&shop.install, "2026-11-01", 700);
    let answer = shop.save_report();
    let digest = answer["digest"]["hex"].as_str().unwrap();
    shop.install.json(&["anchor"]);
    let server = shop.install.serve();
    let save_proof = |name| {
        shop.write(
            name,
            server.get(&format!("/v1/report/{digest}/proof")).bytes,
        )
    };
    save_proof("early.ots");
    assert_eq!(
        ots(
            &notary,
            &shop.install,
            &["verify", "-d", digest, "early.ots"]
        )
        .code,
        1
    );

    notary.mine();
    assert_eq!(
        ots(&notary, &shop.install, &["upgrade", "early.ots"]).code,
        0
    );
    let ours = shop
        .install
        .json(&["verify", "report.json", "--proof", "early.ots"]);
    assert_eq!(ours["proof"]["status"], "confirmed");

    shop.install.json(&["anchor"]);
    save_proof("report.ots");
    notary.set(coldread::sim::Conduct::Down);
    assert_verified(ots(
        &notary,
        &shop.install,
        &["verify", "-d", digest, "report.ots"],
    ));
    let files = files(&shop.install);
    let paths = files.keys().map(|path| path.to_str().unwrap());
    let proofs: Vec<&str> = paths.filter(|path| path.ends_with(".ots")).collect();
    assert_eq!(proofs.len(), 4);
    for proof in &proofs {
        assert_verified(ots(&notary, &shop.install, &["verify", proof]));
    }
    std::fs::write(proofs[0].trim_end_matches(".ots"), "changed").unwrap();
    assert_eq!(ots(&notary, &shop.install, &["verify", proofs[0]]).code, 1);
}
