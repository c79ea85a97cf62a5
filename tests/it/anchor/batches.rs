//! Sealing, the files, and publishing them.

use std::fs;

use super::{DATE, NEXT_DATE};
use crate::harness::notary::{Notary, add_digests, files};

#[test]
fn a_late_digest_gets_a_new_run_file_and_only_the_union_is_restamped() {
    let notary = Notary::start();
    let install = notary.install("");
    let mut digests = add_digests(&install, DATE, 600);
    digests.extend(add_digests(&install, NEXT_DATE, 2));
    assert_eq!(install.json(&["anchor"])["sealed_digests"], 602);
    assert_eq!(notary.stamps(), [1, 1, 1]);
    let first = files(&install);
    assert_eq!(first.len(), 8);

    assert_eq!(install.json(&["anchor"])["sealed_digests"], 0);
    assert_eq!((notary.stamps(), &files(&install)), ([1, 1, 1], &first));

    digests.extend(add_digests(&install, DATE, 1));
    install.json(&["anchor"]);
    let second = files(&install);
    let changed = first.keys().filter(|path| first[*path] != second[*path]);
    let union = install
        .path()
        .join("data/anchors")
        .join(DATE)
        .join("digests.txt");
    let expected = [&union, &union.with_extension("txt.ots")];
    assert_eq!((changed.collect(), second.len()), (expected.to_vec(), 10));

    notary.mine();
    assert_eq!(install.json(&["anchor"])["confirmed_batches"], 2);
    notary.assert_anchored(&install, &digests);

    let server = install.serve();
    for place in [0, 255, 256, 599, 601, 602] {
        let proof = server.get(&format!("/v1/report/{}/proof", digests[place]));
        let digest = alloy::hex::decode(&digests[place]).unwrap();
        assert!(notary.confirms(&proof.bytes, &digest) && proof.bytes.len() < 1500);
        let shown = alloy::hex::encode(proof.bytes);
        assert_eq!(digests.iter().filter(|d| shown.contains(*d)).count(), 1);
    }
}

#[test]
fn lost_and_damaged_files_are_made_again_and_the_api_serves_the_same_bytes() {
    let notary = Notary::start();
    let install = notary.install("");
    for date in [DATE, DATE, NEXT_DATE] {
        add_digests(&install, date, 3);
        install.json(&["anchor"]);
    }
    let whole = files(&install);
    fs::remove_dir_all(install.path().join("data/anchors").join(NEXT_DATE)).unwrap();
    for path in files(&install).keys().step_by(3) {
        fs::write(path, "damaged").unwrap();
    }
    install.json(&["anchor"]);
    assert_eq!(files(&install), whole);

    let server = install.serve();
    let page = server.get("/v1/anchors").json;
    let batches = page["anchors"].as_array().unwrap().iter();
    let listed = batches.flat_map(|batch| batch["files"].as_array().unwrap());
    let urls = listed.flat_map(|file| [&file["url"], &file["proof_url"]]);
    let served = urls.map(|url| {
        let (_, place) = url.as_str().unwrap().split_once("/v1/").unwrap();
        let path = install.path().join("data").join(place);
        (path, server.get(&format!("/v1/{place}")).bytes)
    });
    assert_eq!(whole, served.collect());

    let page = server.get(&format!("/v1/anchors?date={DATE}&limit=1")).json;
    assert_eq!(page["anchors"][0]["batch"], 2);
    assert_eq!(page["next_before"], 2);
    let rest = server.get("/v1/anchors?before=2").json;
    assert!(rest["anchors"][0]["batch"] == 1 && rest["next_before"].is_null());
    for (path, status) in [
        ("/v1/anchors?limit=0", 400),
        ("/v1/anchors?date=soon", 400),
        ("/v1/anchors/..%2Fkeys/signing.key", 404),
        ("/v1/report/12/proof", 404),
    ] {
        assert_eq!(server.get(path).status, status, "{path}");
    }
}

#[test]
fn a_date_that_cannot_be_written_holds_back_no_other() {
    let notary = Notary::start();
    let install = notary.install("anchor.publish = ['sh', '-c', 'basename $0 >> log']");
    let mut digests = add_digests(&install, DATE, 1);
    digests.extend(add_digests(&install, NEXT_DATE, 1));
    let anchors = install.path().join("data/anchors");
    fs::create_dir_all(&anchors).unwrap();
    fs::write(anchors.join(DATE), "in the folder's way").unwrap();
    let published = || fs::read_to_string(install.path().join("log")).unwrap();

    install.run(&["anchor"]).assert_fails(1, DATE);
    assert!(anchors.join(NEXT_DATE).join("digests.txt.ots").exists());
    assert_eq!(published(), format!("{NEXT_DATE}\n"));

    fs::remove_file(anchors.join(DATE)).unwrap();
    notary.mine();
    install.json(&["anchor"]);
    assert!(published().contains(DATE));
    notary.assert_anchored(&install, &digests);
}

#[test]
fn a_file_that_was_there_first_keeps_its_name() {
    let notary = Notary::start();
    let install = notary.install("");
    add_digests(&install, DATE, 1);
    let day = install.path().join("data/anchors").join(DATE);
    fs::create_dir_all(&day).unwrap();
    for minute in 0..10 {
        let time = chrono::Utc::now() + chrono::Duration::minutes(minute);
        fs::write(
            day.join(time.format("digests-%H%MZ.txt").to_string()),
            "old",
        )
        .unwrap();
    }
    install.json(&["anchor"]);
    let files = files(&install);
    assert_eq!(files.values().filter(|bytes| *bytes == b"old").count(), 10);
    let has_suffix = |path: &std::path::PathBuf| path.to_str().unwrap().ends_with("Z-2.txt.ots");
    assert!(files.keys().any(has_suffix));
}

#[test]
fn publishing_follows_each_batch_and_confirmation_and_is_retried() {
    let script = r#"test -e up || { echo secret-output; exit 7; }; test -s "$1/digests.txt.ots" && echo "$0 $1" >> log"#;
    let notary = Notary::start();
    let install = notary.install(&format!(
        "anchor.publish = ['sh', '-c', '{script}', '$HOME; *']"
    ));
    add_digests(&install, DATE, 1);
    let failed = install.run(&["anchor", "--json"]);
    failed.assert_fails(1, "secret-output");
    assert_eq!(failed.json()["stamped_batches"], 1);
    let problems = install.json(&["status"])["anchor"]["problems"].to_string();
    assert!(problems.contains("exit status: 7") && !problems.contains("secret"));

    fs::write(install.path().join("up"), "").unwrap();
    let day = install.path().join("data/anchors").join(DATE);
    let line = format!("$HOME; * {}\n", day.canonicalize().unwrap().display());
    for times in [1, 2, 2] {
        install.json(&["anchor"]);
        let log = fs::read_to_string(install.path().join("log")).unwrap();
        assert_eq!(log, line.repeat(times));
        notary.mine();
    }
}
