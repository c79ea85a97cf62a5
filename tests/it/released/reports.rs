//! What cannot be made again: each release's reports, proofs, paid answers and backup.

use std::path::Path;

use alloy::hex;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use coldread::sim::Bitcoin;
use ed25519_dalek::{Signer, SigningKey};
use rusqlite::Connection;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::answers::assert_answers_as_released;
use super::compare::assert_same_values;
use super::{
    NO_ENDPOINT, Release, TIMELESS, V0_2_0, add_secrets, files_under, for_each_release, secret,
    text, write,
};
use crate::harness::notary::Notary;
use crate::harness::shop::Shop;
use crate::harness::{Install, now};
use crate::model::assert_has;
use crate::pages::{first_screen, visit};
use crate::privacy::UNLIMITED;
use crate::privacy::walk::Walker;
use crate::trade::paid_install::{PaidInstall, buy, header};

fn report(release: &Release, name: &str) -> Value {
    release.read_json(&format!("reports/{name}.json"))
}

fn route_of(release: &Release, name: &str) -> String {
    format!(
        "/v1/report/{}",
        text(&report(release, name)["digest"]["hex"])
    )
}

/// Gives the exit code and the answer.
fn verify(release: &Release, install: &Install, name: &str, flags: &[&str]) -> (i32, Value) {
    let file = install.path().join("report.json");
    write(&file, release.read(format!("reports/{name}.json")));
    let ran = install.run(&[&["verify", "report.json"], flags].concat());
    (ran.code, ran.json())
}

#[track_caller]
fn assert_serves_the_released_reports(release: &Release, install: &Install) {
    let server = install.serve();
    for &(name, state, _) in release.reports {
        let released = report(release, name);
        let shown = install.json(&["reports", "show", text(&released["digest"]["hex"])]);
        let link: url::Url = text(&shown["report_url"]).parse().unwrap();
        let mut today = server.get(&link[url::Position::BeforePath..]).json;
        assert_eq!(today["report"], released["report"]);
        assert_eq!(today["anchor"]["status"], state);
        // The links start with the daemon's own address.
        for link in ["proof_url", "file_url"] {
            if let Some(url) = today["anchor"][link].as_str() {
                let path = url.trim_start_matches(&server.url);
                assert!(text(&released["anchor"][link]).ends_with(path));
                today["anchor"][link] = released["anchor"][link].clone();
            }
        }
        assert_same_values(&released, &today, name);
        let proof = server.get(&format!("{}/proof", route_of(release, name)));
        match state {
            "pending" => assert_eq!(proof.json["error"], "not_stamped"),
            _ => assert_eq!(
                proof.bytes,
                release.read(format!("reports/{name}.ots")),
                "{name}"
            ),
        }
    }
    let anchors = Path::new("full/anchors");
    for file in files_under(&release.path(anchors)) {
        let served = server.get(&format!("/v1/anchors/{}", file.display()));
        assert_eq!(served.bytes, release.read(anchors.join(file)));
    }
}

#[test]
fn reports_and_proofs_are_served_as_they_were() {
    for_each_release(|release| {
        assert_serves_the_released_reports(release, &release.offline("full", ""));
    });
}

#[test]
fn stored_reports_with_a_query_or_a_body_become_private() {
    // The walk makes checks, so host names must go to the shop's simulated name server.
    let shop = Shop::open("");
    let kept = "reports.retain = 'forever'\ndirectory.probes_per_minute = 0";
    shop.configure(NO_ENDPOINT, &format!("{kept}\n{UNLIMITED}"));
    let install = &shop.install;
    V0_2_0.add_data(install, "full");
    let private = install.json(&["reports", "list", "--private"])["reports"].take();
    let private = private.as_array().unwrap().iter();
    let [with_body, with_query] = ["with-body", "with-query"].map(|name| report(&V0_2_0, name));
    assert_eq!(
        Vec::from_iter(private.map(|listed| &listed["digest"])),
        [&with_body["digest"]["hex"], &with_query["digest"]["hex"]]
    );

    let server = install.serve();
    let urls = ["https://routed.example/api", "https://honest.example/api"];
    let listing = server
        .get(&format!("/v1/directory/endpoint?url={}", urls[0]))
        .json;
    let linked = listing["reports"].to_string();
    assert!(linked.contains(text(&report(&V0_2_0, "routed")["digest"]["hex"])));
    assert!(!linked.contains(text(&with_body["digest"]["hex"])));

    let digests = [&with_body, &with_query].map(|answer| text(&answer["digest"]["hex"]));
    let stranger = Walker::walk(&server, &digests, &urls);
    for secret in ["k-123", "Oslo", "a private question"] {
        assert_eq!(stranger.leaks_of(secret), [""; 0]);
    }
}

#[test]
fn reports_verify_and_recompute() {
    for_each_release(|release| {
        let install = release.offline("full", "");
        for &(name, _, verdict) in release.reports {
            let demand = json!({
                "rules": release.demand_rules, "verdict": verdict, "history_complete": name != "short-history",
            });
            assert_has(&report(release, name)["report"]["parts"]["demand"], demand);
            let (code, answer) = verify(release, &install, name, &["--recompute"]);
            let matches = json!({"result": "match", "end_block_checked": true});
            assert_has(&answer, json!({"valid": true, "recompute": matches}));
            assert_eq!(code, 0, "{name}: {answer}");
        }
    });
}

#[test]
fn a_stranger_verifies_reports_and_proofs() {
    for_each_release(|release| {
        let bitcoin = Bitcoin::start().unwrap();
        for (height, header) in (0..).zip(release.read_list("reports/bitcoin-headers.json")) {
            bitcoin.add(height, hex::decode(text(&header)).unwrap());
        }
        let headers = format!("anchor.esplora_url = '{}'", bitcoin.url());
        let stranger = Install::new(&[NO_ENDPOINT.into()], &headers);
        for (name, state, _) in &release.reports[..3] {
            let released = report(release, name);
            let key = format!("--key={}", text(&released["signature"]["public_key"]));
            let proof = release.path(format!("reports/{name}.ots"));
            let (code, answer) = verify(
                release,
                &stranger,
                name,
                &[&key, "--proof", proof.to_str().unwrap()],
            );
            let existed_by = &released["anchor"]["bitcoin_time"];
            assert_has(
                &answer,
                json!({"valid": true, "proof": {"existed_by": existed_by}}),
            );
            assert_eq!(code, if *state == "confirmed" { 0 } else { 4 }, "{answer}");
        }
    });
}

#[test]
fn pending_reports_go_on_to_be_confirmed() {
    for_each_release(|release| {
        let notary = Notary::start();
        let install = release.offline("full", &notary.settings(""));
        let pending = &release.reports[3..];
        assert_eq!(install.json(&["anchor"])["sealed_digests"], pending.len());
        notary.mine();
        install.json(&["anchor"]);
        let server = install.serve();
        for (name, _, _) in pending {
            let proof = server
                .get(&format!("{}/proof", route_of(release, name)))
                .bytes;
            let digest = hex::decode(text(&report(release, name)["digest"]["hex"])).unwrap();
            assert!(notary.confirms(&proof, &digest), "{name}");
        }
    });
}

#[test]
fn paid_answers_are_given_again_and_settled_once() {
    for_each_release(|release| {
        let paid_install = PaidInstall::new("paywall.replay_window = '6h'");
        let install = &paid_install.chain.install;
        release.add_data(install, "full");
        // As if they had been bought just before the upgrade.
        let db = Connection::open(install.path().join("data/reports.sqlite")).unwrap();
        let sql = "UPDATE paid_answers SET created_at = ?1, settled_at = iif(settled_at, ?1, NULL)";
        assert_eq!(db.execute(sql, [(now() - 1) * 1000]), Ok(2));
        drop(db);

        let (server, mut sale) = (install.serve(), release.read_json("answers/paid.json"));
        let again = buy(&server, "settled", None, &sale["request"]);
        assert_same_values(&sale["answer"].take(), &again.json, "the paid answer");
        assert_eq!(again.json["recovery"]["replayed"], true);
        assert_eq!(header(&again, "payment-response"), sale["settlement"]);
        assert_eq!(paid_install.books().attempts, 0);

        let in_doubt = buy(&server, "in doubt", None, &sale["request"]);
        assert_eq!(in_doubt.json["best"], again.json["best"]);
        assert_eq!(paid_install.books().settled.len(), 1);
    });
}

#[test]
fn a_gate_receipt_is_still_known_as_ours() {
    for_each_release(|release| {
        let (install, gate) = (
            release.offline("full", ""),
            release.read_json("answers/gate.json"),
        );
        let server = install.serve();
        let reason = |receipt: &Value| {
            let body = json!({"receipt": receipt, "intent": gate["request"]});
            server.post("/preflight/verify", &body).json["reason"].take()
        };
        let mut receipt = gate["answer"]["receipt"].clone();
        let of_genuine = reason(&receipt);
        assert!(
            of_genuine == "expired" || of_genuine.is_null(),
            "{of_genuine}"
        );
        receipt["intentHash"] = "00".into();
        assert_eq!(reason(&receipt), "bad_signature");
    });
}

#[test]
fn the_backup_restores() {
    for_each_release(|release| {
        let install = Install::new(&[NO_ENDPOINT.into()], TIMELESS);
        let backup = install.path().join("backup");
        release.unpack("backup", &backup);
        add_secrets(&backup);
        assert_eq!(install.json(&["restore", "backup"])["has_index"], true);
        for file in ["reports.sqlite", "index.sqlite"] {
            let kept = std::fs::read(backup.join(file)).unwrap();
            assert!(
                kept == release.read(format!("backup/{file}")),
                "{file} was changed"
            );
        }
        assert_answers_as_released(release, &install, "full");
        assert_serves_the_released_reports(release, &install);
    });
}

/// As an issuer would who lies about its figures.
fn sign_again(envelope: &mut Value) {
    let seed = hex::decode_to_array(secret("signing key")).unwrap();
    let digest = hex::encode(Sha256::digest(
        serde_jcs::to_vec(&envelope["report"]).unwrap(),
    ));
    let message = format!("coldread-report-v1:{digest}");
    let signature = SigningKey::from_bytes(&seed).sign(message.as_bytes());
    envelope["digest"]["hex"] = digest.into();
    envelope["signature"]["value"] = URL_SAFE_NO_PAD.encode(signature.to_bytes()).into();
}

/// A field that is missing from the frozen list of `demand/2` would go uncompared.
#[test]
fn a_changed_figure_of_demand_2_does_not_recompute() {
    let install = V0_2_0.offline("full", "");
    for (field, forged) in [
        ("own_units", json!("1")),
        ("own_payments", json!(1)),
        ("outside_units", json!("1")),
        ("funding_seen_units", json!("1")),
        ("funding_unread", json!(true)),
        ("own_buyers/0/own_units", json!("1")),
        ("not_visible/gateway_units", json!("1")),
        ("by_scheme/0/scheme", json!("upto")),
        ("customers", json!(9)),
    ] {
        let mut changed = report(&V0_2_0, "ring");
        let pointer = format!("/report/parts/demand/{field}");
        *changed.pointer_mut(&pointer).unwrap() = forged;
        sign_again(&mut changed);
        let (_, outcome) = crate::recompute::recompute(&install, &install, &changed);
        assert_eq!(outcome["result"], "differs", "{field}: {outcome}");
    }
}

#[test]
fn a_stored_reports_page_shows_each_payee_with_its_own_demand() {
    for_each_release(|release| {
        let install = release.offline("full", "");
        let server = install.serve();
        let rows_of = |name| {
            let page = visit(&server, &route_of(release, name).replace("/v1", ""));
            first_screen::rows(&page.text)
        };
        let dealer = rows_of("dealer");
        assert!(
            dealer.len() == 1 && dealer[0].html.contains("Self-dealt"),
            "{dealer:?}"
        );
        if release.version == V0_2_0.version {
            let demands = [
                "Not measured",
                "Outside demand",
                "Self-dealt",
                "Too little evidence",
            ];
            let rows = rows_of("several-pay-tos");
            assert_eq!(rows.len(), demands.len());
            for (row, demand) in rows.iter().zip(demands) {
                assert!(row.html.contains(demand), "{row:?}");
            }
        }
    });
}
