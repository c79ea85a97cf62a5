//! `coldread doctor` and `coldread reindex`

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use alloy::primitives::Address;
use coldread::sim::{Canned, Chain, Conduct, Node, Scripted, Transfer, wallet};
use serde_json::Value;

use crate::harness::notary::Notary;
use crate::harness::{HOUR, Install, base_chain, now, with_node};
use crate::providers::filled;

const SHORT: &str = "indexer.backfill = '5m'\nindexer.retain = '10m'\n";

/// The first check of that name.
#[track_caller]
pub fn finding<'a>(diagnosis: &'a Value, name: &str) -> &'a Value {
    let mut checks = diagnosis["checks"].as_array().unwrap().iter();
    checks
        .find(|check| check["name"] == name)
        .unwrap_or_else(|| panic!("no {name}: {diagnosis}"))
}

/// Each line of `expected` is `NAME | STATUS | WORDS`, where the words may be left out.
#[track_caller]
fn assert_finds(diagnosis: &Value, expected: &str) {
    for line in expected.lines() {
        let mut parts = line.split('|').map(str::trim);
        let [name, status, words] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let fits = |check: &Value| {
            check["name"] == name && check["status"] == status && check.to_string().contains(words)
        };
        let mut checks = diagnosis["checks"].as_array().unwrap().iter();
        assert!(checks.any(fits), "no {line}: {diagnosis:#}");
    }
}

fn examine(install: &Install, code: i32) -> Value {
    let ran = install.run(&["doctor", "--json"]);
    assert!(
        ran.code == code && !format!("{ran:?}").contains("SECRETKEY"),
        "{ran:?}"
    );
    ran.json()
}

#[test]
fn a_sound_installation_passes_and_an_unmade_one_stays_unmade() {
    let ((chain, node), notary) = (filled(7), Notary::start());
    let second = Node::start(chain).unwrap();
    let install = Install::new(&[node.url(), second.url()], &notary.settings(SHORT));
    assert_finds(&examine(&install, 0), "audit | unchecked | no index");
    assert!(!install.path().join("data").exists());

    install.sync();
    install.json(&["keys", "rotate"]);
    let diagnosis = examine(&install, 0);
    for name in "range cap,result cap,history,backfill,clock,calendar,anchoring,keys,reports,index,disk,audit,supply".split(',') {
        assert_finds(&diagnosis, &format!("{name} | ok"));
    }
    assert_finds(&diagnosis, "bitcoin | warn | not mainnet");
    assert!(
        install
            .run(&["doctor"])
            .stdout
            .contains("-> set anchor.esplora_url")
    );
}

#[test]
fn each_endpoints_fault_is_named_with_what_to_change() {
    let (chain, _) = filled(7);
    let nodes = [(); 5].map(|()| Node::start(chain.clone()).unwrap());
    let (_, stuck) = with_node(Scripted::base(now() - HOUR));
    let archive = Canned::error(403, -32602, "archive access for SECRETKEY has ended");
    nodes[0].set(|faults| faults.chain_id = Some(1));
    nodes[1].set(|faults| faults.range_cap = Some((37, Canned::error(200, -32602, "bad range"))));
    nodes[2].set(|faults| faults.result_cap = Some(100));
    nodes[3].set(|faults| faults.empty_over = Some(400));
    nodes[4].set(|faults| faults.refuses = Some((0..=chain.head() - 3100, archive)));
    let with_key = |node: &Node| format!("{}/SECRETKEY", node.url());
    let mut urls: Vec<String> = nodes.iter().chain([&stuck]).map(with_key).collect();
    urls.push("http://127.0.0.1:1".into());

    let diagnosis = examine(&Install::new(&urls, ""), 1);
    assert_finds(
        &diagnosis,
        "endpoint | fail | serves chain 1, not 8453
         endpoint | fail | is 60 minutes
         endpoint | fail | cannot connect
         range cap | warn | serves 37 blocks
         result cap | ok | refused 400 blocks
         result cap | warn | chunk_blocks = 400
         backfill | ok",
    );

    let diagnosis = examine(&Install::new(&urls[4..5], ""), 1);
    assert_finds(&diagnosis, "history | warn | about 10 minutes");
    assert_finds(
        &diagnosis,
        r#"backfill | fail | indexer.backfill = \"10m\""#,
    );
}

#[test]
fn logs_that_cannot_be_read_are_no_result_cap() {
    let (_, node) = base_chain();
    let junk = Canned::text(
        200,
        r#"{"jsonrpc": "2.0", "id": 0, "result": [{"junk": 1}]}"#,
    );
    node.set(|faults| faults.refuses = Some((0..=u64::MAX, junk)));
    let diagnosis = Install::on(&node, SHORT).run(&["doctor", "--json"]).json();
    assert_finds(
        &diagnosis,
        "logs | warn | unreadable answer\nbackfill | fail",
    );
    assert!(!diagnosis.to_string().contains("result cap"));
}

#[test]
fn the_clock_calendars_key_and_disk_are_each_checked() {
    let ((_, node), notary) = (with_node(Scripted::base(now() + HOUR)), Notary::start());
    notary.calendars[0].set(Conduct::Down);
    notary.calendars[1].set(Conduct::RefersTo("http://127.0.0.1:1".into()));
    notary.bitcoin.set_down(true);
    let settings = "indexer.backfill = '30000d'\nindexer.retain = 'forever'";
    let install = Install::on(&node, &notary.settings(settings));
    install.json(&["keys", "rotate"]);
    let key = install.path().join("data/keys/signing.key");
    fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();

    let diagnosis = examine(&install, 1);
    assert_finds(
        &diagnosis,
        "clock | fail | slow
         calendar | warn | HTTP 503
         calendar | warn | anchor.upgrade_from
         anchoring | fail | work: 1; needed: 2
         bitcoin | fail | HTTP 404
         keys | fail | chmod 600
         disk | fail | indexer.backfill needs",
    );
    fs::remove_file(key).unwrap();
    assert_finds(&examine(&install, 1), "keys | fail | keys import");
}

#[test]
fn a_data_folder_that_cannot_be_made_fails() {
    let (_, node) = base_chain();
    let install = Install::on(&node, &format!("{SHORT}data_dir = 'config.toml/data'"));
    assert_finds(&examine(&install, 1), "disk | fail | cannot be written");
}

#[test]
fn a_range_that_was_read_wrong_is_found_and_read_again_while_serving() {
    let (chain, node) = base_chain();
    let (head, seller) = (chain.head(), wallet("seller"));
    chain.put(head - 900, &[Transfer::plain(seller, Address::ZERO, 300)]);
    chain.put(head, &[Transfer::plain(Address::ZERO, seller, 500)]);
    let second = Node::start(chain.clone()).unwrap();
    let install = Install::new(&[node.url(), second.url()], SHORT);
    install.sync();
    // The standing audit is not to find it first.
    install.configure(
        &[node.url(), second.url()],
        &format!("{SHORT}indexer.poll = '3s'"),
    );
    let server = install.serve();
    server.wait_until_indexed(head);
    // As if the endpoint had left this mint out of its answer.
    chain.put(head - 700, &[Transfer::plain(Address::ZERO, seller, 900)]);

    let diagnosis = examine(&install, 1);
    for name in ["supply", "audit"] {
        let fix = finding(&diagnosis, name)["fix"].as_str().unwrap();
        let (from, to) = fix
            .strip_prefix("coldread reindex ")
            .unwrap()
            .split_once('-')
            .unwrap();
        let range = from.parse::<u64>().unwrap()..=to.parse().unwrap();
        assert!(
            range.contains(&(head - 700)) && range.count() <= 200,
            "{fix}"
        );
    }
    let elsewhere = format!("{}-{head}", head - 600);
    install.json(&["doctor", "--blocks", &elsewhere]);
    let beyond = format!("{}-{}", head - 600, head + 7);
    let partly = install.json(&["doctor", "--blocks", &beyond]);
    assert_finds(&partly, "audit | unchecked | lacks 7 of");

    let fix = finding(&diagnosis, "audit")["fix"].as_str().unwrap();
    install.json(&fix.split(' ').skip(1).collect::<Vec<_>>());
    server.wait_for("/v1/status", |status| status["transfers"] == 3);
    server.wait_until_indexed(head);
    node.set(|faults| faults.state_from = u64::MAX);
    second.set(|faults| faults.logs_stop_at = Some(head - 800));
    second.set(|faults| faults.state_from = head - 100);
    let diagnosis = examine(&install, 0);
    assert_finds(
        &diagnosis,
        "supply | ok
         audit | warn | left out transfers",
    );

    for bad in [
        &["reindex"][..],
        &["reindex", "9-1"],
        &["doctor", "--samples", "0"],
        &["reindex", "1-2", "--all"],
    ] {
        assert_eq!(install.run(bad).code, 2);
    }
    install
        .run(&["reindex", "--all"])
        .assert_fails(1, "stop it first");
}

#[test]
fn a_watchlist_is_audited_for_its_own_addresses_only() {
    let (chain, node) = filled(7);
    let head = chain.head();
    chain.put(
        head - 300,
        &[Transfer::plain(wallet("far"), wallet("away"), 900)],
    );
    let second = Node::start(chain.clone()).unwrap();
    let watch = format!(
        "indexer.scope = 'watchlist'\nindexer.watch = ['{}']",
        wallet("seller")
    );
    let install = Install::new(
        &[node.url(), second.url()],
        &format!("{SHORT}payers.window = '2m'\n{watch}"),
    );
    install.sync();
    let diagnosis = examine(&install, 0);
    assert_finds(
        &diagnosis,
        "audit | ok
         supply | unchecked",
    );

    chain.put(
        head - 100,
        &[Transfer::plain(wallet("missed"), wallet("seller"), 900)],
    );
    assert_finds(&examine(&install, 1), "audit | fail | coldread reindex");
}
