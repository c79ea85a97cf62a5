//! `coldread keys`

use std::fs;

use serde_json::{Value, json};

use super::doctor::finding;
use crate::harness::notary::Notary;
use crate::harness::shop::{Shop, URL};
use crate::harness::{HOUR, Server, now};

/// The first test vector of RFC 8032.
const SEED: &str = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
const PUBLIC_KEY: &str = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo";

fn check(server: &Server) -> Value {
    server.post("/v1/check", &json!({"url": URL})).json
}

fn kid(answer: &Value) -> &str {
    answer["signature"]["key_id"].as_str().unwrap()
}

fn statuses(server: &Server) -> Vec<Value> {
    let file = server.get("/.well-known/coldread-keys.json").json;
    let keys = file["keys"].as_array().unwrap().iter();
    keys.map(|key| key["status"].clone()).collect()
}

fn is_valid(server: &Server, answer: &Value) -> bool {
    server.post("/v1/verify", answer).json["valid"] == true
}

#[test]
fn a_running_daemon_follows_a_rotation_and_an_import_and_old_reports_stay_valid() {
    let shop = Shop::open("");
    let server = shop.install.serve();
    let first = check(&server);
    let rotated = shop.install.json(&["keys", "rotate"]);
    let second = check(&server);
    assert!(kid(&second) != kid(&first) && rotated["keys"][0]["kid"] == kid(&second));

    shop.write("own.key", format!("\u{feff}{SEED}\r\n"));
    let imported = shop
        .install
        .run(&["keys", "import", "own.key", "--kid", "ours"]);
    assert!(imported.stdout.contains(PUBLIC_KEY) && !format!("{imported:?}").contains(SEED));
    let third = check(&server);
    assert!(kid(&third) == "ours" && third["signature"]["public_key"] == PUBLIC_KEY);
    assert_eq!(statuses(&server), ["active", "retired", "retired"]);
    for answer in [first, second, third] {
        shop.write("report.json", answer.to_string());
        assert!(
            is_valid(&server, &answer) && shop.install.run(&["verify", "report.json"]).code == 0
        );
    }

    let before = shop.install.json(&["keys", "show"]);
    shop.write("half.key", &SEED[..40]);
    shop.write("other.key", "07".repeat(32));
    for (args, code, naming) in [
        (&["import", "half.key"][..], 2, "Ed25519"),
        (&["import", SEED], 2, "cannot read"),
        (&["import", "other.key", "--kid", "ours"], 1, "another key"),
        (&["revoke", "nobody"], 2, "keys show"),
        (
            &["revoke", "ours", "--at", "2999-01-01T00:00:00Z"],
            2,
            "future",
        ),
    ] {
        let ran = shop.install.run(&[&["keys"], args].concat());
        ran.assert_fails(code, naming);
        assert!(!ran.stderr.contains(&SEED[..40]));
    }
    assert_eq!(shop.install.json(&["keys", "show"]), before);
    assert_eq!(kid(&check(&server)), "ours");
}

#[test]
fn a_revoked_keys_report_is_valid_only_with_a_proof_from_before() {
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings(""));
    let server = shop.install.serve();
    let [early, late] = [now() - 2 * HOUR, now() + HOUR].map(|block_time| {
        let answer = check(&server);
        shop.install.json(&["anchor"]);
        notary.calendars[0].mine(block_time);
        shop.install.json(&["anchor"]);
        answer
    });
    fs::copy(
        shop.install.path().join("data/keys/signing.key"),
        shop.install.path().join("old.key"),
    )
    .unwrap();
    shop.install.json(&["keys", "revoke", kid(&early)]);
    assert_eq!(statuses(&server), ["active", "revoked"]);
    assert!(is_valid(&server, &check(&server)));
    shop.install
        .run(&["keys", "import", "old.key"])
        .assert_fails(1, "revoked");

    let stranger = notary.install("");
    let exit_codes = |answer: &Value| {
        let url = answer["report_url"].as_str().unwrap();
        let proof = server.get(&format!("{}/proof", url.strip_prefix(&server.url).unwrap()));
        fs::write(stranger.path().join("report.ots"), proof.bytes).unwrap();
        let key = answer["signature"]["public_key"].as_str().unwrap();
        let args = [
            "verify",
            url,
            "--key",
            key,
            "--online",
            &server.url,
            "--proof",
            "report.ots",
        ];
        [&args[..6], &args].map(|args| stranger.run(args).code)
    };
    assert_eq!(
        (exit_codes(&early), is_valid(&server, &early)),
        ([1, 0], true)
    );
    assert_eq!(
        (exit_codes(&late), is_valid(&server, &late)),
        ([1, 1], false)
    );

    shop.install.json(&[
        "keys",
        "revoke",
        kid(&early),
        "--at",
        "2026-01-01T00:00:00Z",
    ]);
    shop.install.json(&["keys", "revoke", kid(&early)]);
    assert_eq!(exit_codes(&early), [1, 1]);
}

#[test]
fn a_missing_key_beside_reports_stops_the_start() {
    let shop = Shop::open("");
    let first = shop.save_report();
    let (keys, saved) = (
        shop.install.path().join("data/keys"),
        shop.install.path().join("saved"),
    );
    fs::rename(&keys, &saved).unwrap();
    for args in [&["serve"][..], &["check", URL]] {
        shop.install
            .run(args)
            .assert_fails(1, "coldread keys import");
    }
    let diagnosis = shop.install.run(&["doctor", "--json"]).json();
    assert_eq!(finding(&diagnosis, "keys")["status"], "fail");
    let backup = shop.install.run(&["backup", "copy"]);
    assert!(backup.stderr.contains("no signing key"), "{backup:?}");
    assert!(!keys.join("signing.key").exists());

    shop.install
        .json(&["keys", "import", "saved/signing.key", "--kid", kid(&first)]);
    assert_eq!(kid(&shop.save_report()), kid(&first));
    fs::remove_file(keys.join("signing.key")).unwrap();
    shop.install.json(&["keys", "rotate"]);
    assert!(is_valid(&shop.install.serve(), &first));
}
