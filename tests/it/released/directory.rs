//! The listings, monitors and events that 0.2.0 stored.

use coldread::sim::wallet;
use coldread::sim::web::seller::terms;
use serde_json::{Value, json};

use super::compare::{assert_same_shape, assert_same_values};
use super::{NO_ENDPOINT, TIMELESS, V0_2_0, add_secrets, text};
use crate::harness::Install;
use crate::harness::shop::{Shop, URL};
use crate::model::assert_has;

/// Their order and their verdicts follow the default rules.
#[test]
fn every_listing_is_still_found() {
    let released = V0_2_0.read_json("answers/listings.json");
    // The command names each configured list in its answer, but reads none.
    let install = V0_2_0.offline("full", &format!("directory.sources = ['{NO_ENDPOINT}']"));
    let today = install.json(&["find", "--limit=100"]);
    assert_same_shape(&released, &today, "find");
    let descriptions = |answer: &Value| {
        let results = answer["results"].as_array().unwrap().iter();
        let mut rows =
            Vec::from_iter(results.map(|row| format!("{} {}", row["url"], row["description"])));
        rows.sort();
        rows
    };
    assert!(descriptions(&released).len() > 10);
    assert_eq!(descriptions(&today), descriptions(&released));
    for old in released["results"].as_array().unwrap() {
        let mut rows = today["results"].as_array().unwrap().iter();
        let new = rows.find(|new| new["url"] == old["url"]).unwrap();
        for field in [
            "method",
            "units",
            "proof",
            "state",
            "failure",
            "terms_seen_at",
        ] {
            assert_eq!(new[field], old[field], "{field} of {}", old["url"]);
        }
        // Of several payees, the weakest is now shown.
        assert!(new["pay_to"] == old["pay_to"] || new["payees"].as_u64() > Some(1));
    }
}

#[test]
fn events_are_kept_in_the_data_folder_and_in_the_backup() {
    let restored = Install::new(&[NO_ENDPOINT.into()], TIMELESS);
    let backup = restored.path().join("backup");
    V0_2_0.unpack("backup", &backup);
    add_secrets(&backup);
    restored.json(&["restore", "backup"]);
    let released = V0_2_0.read_json("answers/events.json");
    for install in [V0_2_0.offline("full", ""), restored] {
        assert_same_values(&released, &install.json(&["events"]), "events");
    }
}

/// The release stored four events, and its webhook accepted the first two.
#[test]
fn a_monitor_reports_a_change_made_during_the_upgrade_and_owed_events_are_delivered() {
    let shop = Shop::open("");
    let mut moved = terms(URL, wallet("third"));
    moved["accepts"][0]["amount"] = "25000".into();
    shop.sell(&moved);
    let (sender, delivered) = std::sync::mpsc::channel();
    let webhook = shop.web.handle_plain("/hook", move |hit| {
        let _ = sender.send(serde_json::from_str::<Value>(&hit.body).unwrap());
        coldread::sim::web::Page::status(204)
    });
    let settings = format!(
        "monitor.urls = ['{URL}']\nmonitor.every = '1s'\nalerts.webhook = '{webhook}'\n\
         directory.probes_per_minute = 0"
    );
    shop.configure(NO_ENDPOINT, &settings);
    V0_2_0.add_data(&shop.install, "full");

    let _server = shop.install.serve();
    let next =
        || crate::harness::eventually(|| delivered.try_recv().map_err(|error| error.to_string()));
    let released = V0_2_0.read_json("answers/events.json");
    for owed in &released["events"].as_array().unwrap()[2..] {
        assert_same_values(owed, &next(), text(&owed["kind"]));
    }
    let [old, new] = ["second", "third"].map(|name| format!("{:#x}", wallet(name)));
    assert_has(
        &next(),
        json!({"id": 5, "kind": "pay_to_changed", "old": old, "new": new}),
    );
}

/// The recorded folder has no such listings, so they are added in the form that 0.2.0 gave them.
#[test]
fn keys_that_the_release_stored_are_no_longer_shown_or_found() {
    let monitored = "https://keyed.example/api?key=hushone";
    let install = V0_2_0.offline("full", "");
    let db = rusqlite::Connection::open(install.path().join("data/directory.sqlite")).unwrap();
    let rows = format!(
        "INSERT INTO listings (id, place, url, host, description, is_described_by_list) VALUES
             (901, 901, '{monitored}', 'keyed.example', 'For hushone', 0),
             (902, 902, 'https://keyed.example/old?key=hushtwo', 'keyed.example', '', 0),
             (903, 903, 'https://keyed.example/checked', 'keyed.example', 'For hushthree', 1);
         INSERT INTO origins VALUES ('monitor', 901, 0, 0), ('report', 902, 0, 0),
             ('report', 903, unixepoch() * 1000, 0);
         INSERT INTO words (rowid, text) SELECT place, url || ' ' || description FROM listings WHERE id > 900;"
    );
    db.execute_batch(&rows).unwrap();
    drop(db);

    assert_eq!(install.json(&["find", "hush"])["matches"], 0);
    let answer = install.json(&["find", "keyed"]);
    let shown = answer.to_string();
    assert_eq!(answer["matches"], 2);
    assert!(
        shown.contains(monitored) && !shown.contains("hushtwo") && !shown.contains("hushthree")
    );
}
