//! Pulling digests from `anchor.sources`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use coldread::sim::web::{Page, Web};
use serde_json::{Value, json};

use super::digest;
use crate::harness::notary::Notary;
use crate::harness::{Install, days_ago, wait_out_midnight};
use crate::operations::doctor::finding;

const TOKEN: &str = "the-sources-token";

#[derive(Default)]
struct Behaviour {
    digests: BTreeMap<String, Vec<String>>,
    /// Answers in place of the list: for one date, or under "" for every date.
    faults: BTreeMap<String, Page>,
}

/// A source of digests that needs a token.
struct Source {
    url: String,
    web: Web,
    behaviour: Arc<Mutex<Behaviour>>,
    _runtime: tokio::runtime::Runtime,
}

impl Source {
    fn start() -> Self {
        wait_out_midnight();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let web = runtime.block_on(Web::start(&["edge.example"])).unwrap();
        let behaviour = Arc::<Mutex<Behaviour>>::default();
        let shared = behaviour.clone();
        let url = web.handle_plain("/v1/digests", move |hit| {
            let sent = hit.headers.get("authorization");
            if sent.is_none_or(|sent| *sent != format!("Bearer {TOKEN}")) {
                return Page::status(401);
            }
            let (date, behaviour) = (
                hit.target.split("date=").nth(1).unwrap(),
                shared.lock().unwrap(),
            );
            let digests = behaviour.digests.get(date).cloned().unwrap_or_default();
            let fault = behaviour.faults.get(date).or(behaviour.faults.get(""));
            let list = || Page::json(200, &json!({"date": date, "digests": digests}));
            fault.cloned().unwrap_or_else(list)
        });
        Self {
            url,
            web,
            behaviour,
            _runtime: runtime,
        }
    }

    fn entry(&self) -> String {
        format!(
            "{{ url = '{}?key=SECRETKEY', token = '{TOKEN}' }}",
            self.url
        )
    }

    /// Gives the new report's digest.
    fn sign(&self, days: u64) -> String {
        let mut behaviour = self.behaviour.lock().unwrap();
        let day = behaviour.digests.entry(days_ago(days)).or_default();
        day.push(digest(format!("{} {days} {}", self.url, day.len())));
        day.last().unwrap().clone()
    }

    fn fail(&self, date: &str, page: Page) {
        self.behaviour
            .lock()
            .unwrap()
            .faults
            .insert(date.into(), page);
    }

    fn recover(&self) {
        self.behaviour.lock().unwrap().faults.clear();
    }
}

fn pulling_from(notary: &Notary, sources: &[&Source], more: &str) -> Install {
    let entries = Vec::from_iter(sources.iter().map(|source| source.entry()));
    notary.install(&format!(
        "anchor.sources = [{}]\n{more}",
        entries.join(", ")
    ))
}

fn states(install: &Install) -> Value {
    install.json(&["status"])["anchor"]["sources"].take()
}

#[track_caller]
fn assert_all_confirmed(notary: &Notary, install: &Install, digests: &[String]) {
    install.json(&["anchor"]);
    notary.mine();
    install.json(&["anchor"]);
    notary.assert_anchored(install, digests);
}

#[test]
fn the_first_run_goes_90_days_back_and_later_ones_ask_only_for_recent_days() {
    let (notary, source) = (Notary::start(), Source::start());
    let install = pulling_from(&notary, &[&source], "");
    let mut digests = Vec::from([0, 1, 45, 90].map(|days| source.sign(days)));
    source.sign(91);
    assert_eq!(states(&install)[0]["unread_days"], 90);
    assert_eq!(install.json(&["anchor"])["pulled_digests"], 4);
    assert_eq!(source.web.take_hits().len(), 91);
    assert_eq!(states(&install)[0]["unread_days"], 0);
    let oldest = format!("data/anchors/{}/digests.txt", days_ago(90));
    assert!(install.path().join(oldest).exists());

    digests.extend([0, 1, 2].map(|days| source.sign(days)));
    assert_eq!(install.json(&["anchor"])["pulled_digests"], 3);
    assert_eq!(source.web.take_hits().len(), 3);
    assert_all_confirmed(&notary, &install, &digests);
}

#[test]
fn a_failing_source_loses_nothing_and_holds_back_no_other() {
    let (notary, failing, sound) = (Notary::start(), Source::start(), Source::start());
    let install = pulling_from(&notary, &[&failing, &sound], "anchor.timeout = '3s'");
    let mut digests = Vec::from([0, 3, 60].map(|days| failing.sign(days)));
    let wrong_day = json!({"date": "2020-01-01", "digests": [digest("of another day")]});
    for (fault, naming) in [
        (Page::status(503), "HTTP 503"),
        (Page::status(302).header("location", &sound.url), "HTTP 302"),
        (Page::silence(), "no answer in time"),
        (
            Page::status(200).body(format!("<html>{TOKEN}</html>")),
            "expected JSON",
        ),
        (
            Page::json(200, &json!({"date": TOKEN, "digests": []})),
            "expected JSON",
        ),
        (Page::json(200, &json!({"error": "busy"})), "expected JSON"),
        (Page::json(200, &json!([])), "does not name the date"),
        (Page::json(200, &wrong_day), "does not name the date"),
        (Page::status(200).body(vec![b' '; 17 << 20]), "is over"),
    ] {
        failing.fail("", fault);
        digests.push(sound.sign(0));
        let ran = install.run(&["anchor", "--json"]);
        ran.assert_fails(1, naming);
        assert_eq!(ran.json()["sealed_digests"], 1, "{ran:?}");
        assert_eq!(failing.web.take_hits().len(), 4);
        let states = states(&install);
        assert!(states[0]["problem"].as_str().unwrap().contains(naming));
        assert!(states[1]["problem"].is_null());
        let said = format!("{ran:?}{states}");
        assert!(
            !said.contains(TOKEN) && !said.contains("SECRETKEY"),
            "{said}"
        );
    }
    failing.recover();
    assert_all_confirmed(&notary, &install, &digests);
    assert!(states(&install)[0]["problem"].is_null());
}

#[test]
fn days_that_keep_failing_block_no_other_day() {
    let (notary, source) = (Notary::start(), Source::start());
    let install = pulling_from(&notary, &[&source], "");
    let digests = [source.sign(5), source.sign(30), source.sign(80)];
    for days in 4..12 {
        source.fail(&days_ago(days), Page::status(500));
    }
    let one_bad_entry = json!({"date": days_ago(30), "digests": ["junk", digests[1]]});
    source.fail(&days_ago(30), Page::json(200, &one_bad_entry));
    let pull = |_| install.run(&["anchor", "--json"]).json()["pulled_digests"].as_u64();
    assert_eq!((0..3).map(pull).sum::<Option<u64>>(), Some(2));
    assert_eq!(states(&install)[0]["unread_days"], 9);
    let diagnosis = install.run(&["doctor", "--json"]).json();
    assert_eq!(finding(&diagnosis, "digest source")["status"], "warn");

    source.recover();
    assert_all_confirmed(&notary, &install, &digests);
}

#[test]
fn the_daemon_shows_a_source_that_is_down_and_retries_it() {
    let (notary, source) = (Notary::start(), Source::start());
    let install = pulling_from(&notary, &[&source], "anchor.schedule = '@daily'");
    let yesterdays = source.sign(1);
    source.fail("", Page::status(503));
    let server = install.serve();
    server.wait_for("/v1/status", |status| {
        status["anchor"]["sources"][0]["problem"].is_string()
    });
    let gauge = |name: &str| {
        let metrics = String::from_utf8(server.get("/metrics").bytes).unwrap();
        let line = metrics.lines().find(|line| line.starts_with(name));
        line.unwrap().rsplit(' ').next().unwrap().to_owned()
    };
    let gauges =
        || ["failing", "unread_days"].map(|name| gauge(&format!("coldread_anchor_source_{name}")));
    let diagnosis = || finding(&install.run(&["doctor", "--json"]).json(), "digest source").clone();
    assert_eq!(gauges(), ["1", "90"]);
    assert_eq!(diagnosis()["status"], "fail");
    assert!(
        install
            .run(&["status"])
            .stdout
            .contains("never read; days unread: 90")
    );

    // Its day was due at midnight, so it is stamped without waiting for the next one.
    source.recover();
    server.wait_for("/v1/status", |status| {
        status["anchor"]["stamped_batches"] == 1
            && status["anchor"]["sources"][0]["unread_days"] == 0
    });
    assert_eq!(
        server.get(&format!("/v1/report/{yesterdays}/proof")).status,
        200
    );
    assert_eq!(gauges(), ["0", "0"]);
    assert_eq!(diagnosis()["status"], "ok");
}

#[test]
fn a_wrong_entry_is_named_and_its_token_is_never_printed() {
    let (notary, source) = (Notary::start(), Source::start());
    let url = &source.url;
    for (entries, code, naming) in [
        (format!("'{url}'"), 1, "its token is missing or wrong"),
        (
            format!("{{ url = '{url}', tokn = '{TOKEN}' }}"),
            2,
            "url and token",
        ),
        (format!("{{ url = '{TOKEN}' }}"), 2, "expected a URL"),
        (format!("{{ url = '{url}', token = '' }}"), 2, "not empty"),
        (format!("'{url}?date=2026-11-01'"), 2, "leave date out"),
        (format!("'{url}', '{url}'"), 2, "each once"),
    ] {
        let ran = notary
            .install(&format!("anchor.sources = [{entries}]"))
            .run(&["anchor"]);
        ran.assert_fails(code, naming);
        assert!(!ran.stderr.contains(TOKEN), "{ran:?}");
    }
}
