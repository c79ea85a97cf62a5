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
