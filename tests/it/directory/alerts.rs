//! Events of monitored URLs, and their delivery.

use std::time::Duration;

use coldread::sim::web::seller::terms;
use coldread::sim::web::{Hit, Page};
use coldread::sim::{Transfer, wallet};
use serde_json::{Value, json};

use super::{SILENT, Town, column, history_path};
use crate::harness::{Install, Server};
use crate::model::assert_has;
use crate::operations::doctor::finding;

pub const URL: &str = "https://shop.example/api";
pub const MONITOR: &str = "monitor.urls = ['https://shop.example/api']\nmonitor.every = '1s'";
pub const SECRET: &str = "whsec_Y29sZHJlYWQgdGVzdHMsIGFuZCBubyBzZWNyZXQgYXQgYWxs";

pub fn shop() -> Town {
    let town = Town::new(&["shop.example", "other.example"]);
    move_to(&town, "first");
    town
}

pub fn move_to(town: &Town, payee: &str) {
    town.sell(URL, &terms(URL, wallet(payee)));
}

fn hex(payee: &str) -> String {
    format!("{:#x}", wallet(payee))
}

/// Waits for so many more looks that count.
pub fn let_it_look(server: &Server, url: &str, looks: u64) {
    let probes = |seen: &Value| seen["uptime"]["probes"].as_u64().unwrap_or(0);
    let before = probes(&server.get(&history_path(url)).json);
    server.wait_for(&history_path(url), |seen| probes(seen) >= before + looks);
}

/// Waits for the event with this id.
#[track_caller]
pub fn event(server: &Server, id: u64) -> Value {
    let path = format!("/v1/events?after={}", id - 1);
    server.wait_for(&path, |answer| answer["events"][0].is_object())["events"][0].take()
}

fn body(hit: &Hit) -> Value {
    serde_json::from_str(&hit.body).unwrap()
}

#[test]
fn each_kind_of_event_has_its_old_and_new_value_and_outlives_a_restore() {
    let town = shop();
    let receiver = town.receiver("/hook");
    town.configure(&[]);
    town.install.sync();
    let server = town.serve(&[MONITOR, &receiver.setting]);
    let_it_look(&server, URL, 2);
    let expect = |id, kind: &str, old: &str, new: &str| {
        let expected = json!({"id": id, "kind": kind, "url": URL, "old": old, "new": new});
        assert_has(&event(&server, id), expected);
    };

    let mut now = terms(URL, wallet("second"));
    town.sell(URL, &now);
    expect(1, "pay_to_changed", &hex("first"), &hex("second"));
    now["accepts"][0]["amount"] = "25000".into();
    town.sell(URL, &now);
    expect(2, "price_changed", "10000", "25000");
    town.answer(URL, Page::status(503));
    expect(3, "down", "up", "down");
    town.sell(URL, &now);
    expect(4, "up", "down", "up");
    now["accepts"][0]["extra"]["name"] = "Not the token's".into();
    town.sell(URL, &now);
    expect(5, "lint_changed", "ok", "fail");
    let own = Transfer::authorized(wallet("second"), wallet("second"), 25_000);
    town.chain.mine(&[&[own]]);
    expect(6, "verdict_changed", "no_payments", "no_outside_buyers");

    let all = server.get("/v1/events").json;
    assert_eq!(
        json!(Vec::from_iter(receiver.wait_for(204, 6).iter().map(body))),
        all["events"]
    );
    assert_eq!(town.install.json(&["events"]), all);
    let ids = |query: &str| {
        column(
            &server.get(&format!("/v1/events?{query}")).json["events"],
            "id",
        )
    };
    assert_eq!(ids("limit=2"), ["5", "6"]);
    assert_eq!(ids(&format!("url={URL}&after=1&limit=2")), ["2", "3"]);
    assert_eq!(ids("url=https://other.example/"), [""; 0]);
    let feed = String::from_utf8(server.get("/v1/events.atom").bytes).unwrap();
    assert_eq!(feed.matches("<entry>").count(), 6);

    town.install.json(&["backup", "copy"]);
    let fresh = Install::on(&town.node, "");
    fresh.json(&[
        "restore",
        town.install.path().join("copy").to_str().unwrap(),
    ]);
    assert_eq!(fresh.json(&["events"]), all);
}

#[test]
fn a_rotating_pay_to_a_blip_and_a_lagging_index_raise_nothing() {
    let town = shop();
    let other = "https://other.example/api";
    town.web.handle("other.example/api", move |_| {
        Page::payment_required(&terms(other, wallet(&fastrand::u64(..).to_string())))
    });
    let own = Transfer::authorized(wallet("first"), wallet("first"), 25_000);
    town.chain.mine(&[&[own]]);
    // The index starts empty, is whole for a moment, and lags once the chain stands still.
    let both = format!("monitor.urls = ['{URL}', '{other}']\nmonitor.every = '1s'");
    let server = town.serve(&[&both, "payers.max_lag = '6s'"]);
    let_it_look(&server, URL, 2);
    let requests = std::sync::atomic::AtomicU32::new(0);
    town.web.handle("shop.example/api", move |_| {
        match requests.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
            ..5 => Page::status(502),
            _ => Page::payment_required(&terms(URL, wallet("first"))),
        }
    });
    server.wait_for("/ready", |ready| {
        ready["detail"].to_string().contains(" s old")
    });
    let_it_look(&server, URL, 4);
    assert_eq!(server.get("/v1/events").json["events"], json!([]));
    let seen = server.get(&history_path(other)).json;
    assert_has(
        &seen["listing"],
        json!({"pay_to": null, "pay_to_rotates": true, "verdict": null}),
    );
}

#[test]
fn rotating_on_one_network_hides_no_move_on_another() {
    let town = shop();
    let sell = |payee: &'static str| {
        town.web.handle("shop.example/api", move |_| {
            let mut both = terms(URL, wallet(payee));
            let mut other = terms(URL, wallet(&fastrand::u64(..).to_string()))["accepts"][0].take();
            other["network"] = "eip155:137".into();
            both["accepts"].as_array_mut().unwrap().push(other);
            Page::payment_required(&both)
        });
    };
    sell("first");
    let server = town.serve(&[MONITOR]);
    let_it_look(&server, URL, 3);
    sell("second");
    let [old, new] = ["first", "second"].map(|payee| hex(payee) + ",rotating");
    assert_has(&event(&server, 1), json!({"old": old, "new": new}));
}

#[test]
fn silence_counts_only_while_something_else_answers() {
    let town = shop();
    // A port that this test holds, and on which every connection is dropped.
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let route = format!("'cut.example:443' = '{}'", closed.local_addr().unwrap());
    let (sender, tries) = std::sync::mpsc::channel();
    std::thread::spawn(move || closed.incoming().try_for_each(|_| sender.send(())));
    town.configure(&["monitor.urls = ['https://cut.example/']\nmonitor.every = '1s'"]);
    let file = town.install.path().join("config.toml");
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + &route).unwrap();
    town.node.set(|faults| faults.garbling = 1.0);

    let server = town.install.serve();
    // A look makes seven requests.
    for _ in 0..7 * 5 {
        tries.recv_timeout(Duration::from_secs(120)).unwrap();
    }
    assert_eq!(server.get("/v1/events").json["events"], json!([]));
    town.node.set(|faults| faults.garbling = 0.0);
    assert_has(&event(&server, 1), json!({"kind": "down", "old": null}));
}

#[test]
fn kills_and_a_receivers_outage_lose_no_event_and_keep_the_order() {
    let town = shop();
    let receiver = town.receiver("/hook");
    let mut server = town.serve(&[MONITOR, &receiver.setting]);
    let_it_look(&server, URL, 1);
    let restart = |server: Server| {
        drop(server);
        town.install.serve()
    };

    // Killed while the receiver holds the first event, unanswered.
    receiver.answer_with(SILENT);
    move_to(&town, "1");
    let held = receiver.wait_for(SILENT, 1).remove(0);
    receiver.answer_with(503);
    // The second change happens while no daemon runs.
    drop(server);
    move_to(&town, "2");
    server = town.install.serve();
    event(&server, 2);
    receiver.wait_for(503, 1);
    let diagnosis = town
        .install
        .run(&["doctor", "--json", "--samples", "1"])
        .json();
    assert!(
        diagnosis.to_string().contains("yet to take 2 events"),
        "{diagnosis}"
    );

    // The others are killed at random points between the change and its delivery.
    let mut random = fastrand::Rng::with_seed(19);
    for id in 3..=8 {
        move_to(&town, &id.to_string());
        for _ in 0..2 {
            std::thread::sleep(Duration::from_millis(random.u64(..500)));
            server = restart(server);
        }
        event(&server, id);
        if id == 4 {
            receiver.answer_with(204);
        }
    }
    let events = server.get("/v1/events").json["events"].take();
    let expected = ["1", "2", "3", "4", "5", "6", "7", "8"].map(hex);
    assert_eq!(column(&events, "new"), expected);
    assert_eq!(column(&events, "old")[1..], expected[..7]);
    let taken = crate::harness::eventually(|| {
        let mut taken = receiver.wait_for(204, 8);
        taken.dedup_by_key(|hit| hit.headers["webhook-id"].clone());
        (taken.len() >= 8).then_some(taken).ok_or(server.log())
    });
    assert_eq!(json!(Vec::from_iter(taken.iter().map(body))), events);
    assert_eq!(taken[0].headers["webhook-id"], held.headers["webhook-id"]);
}

#[test]
fn a_chat_gets_a_message_in_which_a_seller_can_mention_nobody() {
    for (path, field) in [
        ("/services/T1/B2/c", "text"),
        ("/api/webhooks/1/a", "content"),
    ] {
        let town = shop();
        let receiver = town.receiver(path);
        let server = town.serve(&[MONITOR, &receiver.setting]);
        let_it_look(&server, URL, 1);
        let mut hostile = terms(URL, wallet("first"));
        hostile["accepts"][0]["payTo"] = "<!channel> @everyone".into();
        town.sell(URL, &hostile);
        let message = body(&receiver.wait_for(204, 1)[0]);
        let expected = format!(
            "The address to pay changed from {} to __channel___everyone. {URL}",
            hex("first")
        );
        assert_eq!(message[field], expected);
    }
}

#[test]
fn doctor_tries_the_webhook_only_when_asked() {
    let town = shop();
    let receiver = town.receiver("/SECRETKEY");
    town.configure(&[
        &receiver.setting,
        "monitor.urls = ['https://shop.example:8443/']",
    ]);
    let doctor = |flags: &[&str]| {
        let ran = town.install.run(&[&["doctor", "--json"], flags].concat());
        assert!(!format!("{ran:?}").contains("SECRETKEY"));
        ran.json()
    };
    let unasked = doctor(&[]);
    let statuses = ["webhook", "alerts", "monitor"].map(|name| &finding(&unasked, name)["status"]);
    assert_eq!(statuses, ["unchecked", "warn", "fail"]);
    assert!(receiver.deliveries.lock().unwrap().is_empty());
    assert_eq!(finding(&doctor(&["--webhook"]), "webhook")["status"], "ok");
    assert_eq!(body(&receiver.wait_for(204, 1)[0])["kind"], "test");
    receiver.answer_with(401);
    assert_eq!(
        finding(&doctor(&["--webhook"]), "webhook")["status"],
        "fail"
    );
}

#[test]
fn an_event_that_the_webhook_keeps_refusing_is_set_aside_and_later_ones_go_out() {
    for status in [400, 403] {
        let town = shop();
        let (sender, tries) = std::sync::mpsc::channel();
        let webhook = town.web.handle_plain("/hook", move |hit| {
            let id = body(hit)["id"].as_u64().unwrap();
            let _ = sender.send(id);
            Page::status(if id == 1 { status } else { 204 })
        });
        let server = town.serve(&[MONITOR, &format!("alerts.webhook = '{webhook}'")]);
        let_it_look(&server, URL, 1);
        for id in 1..=2 {
            move_to(&town, &id.to_string());
            event(&server, id);
        }
        let next_try = || tries.recv_timeout(Duration::from_secs(120)).unwrap();
        let refusals = std::iter::repeat_with(next_try)
            .take_while(|id| *id == 1)
            .count();
        assert!(
            refusals == 5 || (status == 403 && refusals > 5),
            "{refusals}"
        );
        server.wait_for("/v1/events", |answer| {
            answer["events"][0]["webhook_refused_with"] == status
        });
        assert!(town.install.run(&["events"]).stdout.contains("Set aside"));
        let diagnosis = town.install.run(&["doctor", "--samples", "1"]).stdout;
        assert!(diagnosis.contains("refused 1 event"), "{diagnosis}");
    }
}

#[test]
fn a_webhook_that_refuses_the_secret_loses_no_event() {
    let town = shop();
    let receiver = town.receiver("/hook");
    receiver.answer_with(401);
    let server = town.serve(&[MONITOR, &receiver.setting]);
    let_it_look(&server, URL, 1);
    move_to(&town, "second");
    receiver.wait_for(401, 6);
    receiver.answer_with(204);
    assert_eq!(body(&receiver.wait_for(204, 1)[0])["id"], 1);
}
