//! Damaged files and a full disk: the right answer or a refusal, and never a wrong `ok`.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use coldread::sim::web::directory::{item, page_of};
use coldread::sim::web::{Page, seller};
use coldread::sim::{Chain, Transfer, wallet};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::harness::shop::{Shop, URL, pay_to};
use crate::harness::{Install, Server, eventually};

const SECTOR: usize = 512;
const PAGE: usize = 4096;
const FILES: [&str; 3] = ["index", "reports", "directory"];
const PAYMENTS: u64 = 900;
const SETTINGS: &str = "payers.max_lag = '1d'\napi.tokens = ['sesame']\napi.checks_per_minute = 0\n\
                        agents.scout.token = 'scout'\ndirectory.probes_per_minute = 0";

/// An installation with something in each file, and no daemon running.
struct Filled {
    shop: Shop,
    digests: Vec<String>,
    head: u64,
}

impl Filled {
    /// The shop is a ring: it funds each of its buyers.
    fn new() -> Self {
        let shop = Shop::open("");
        let head = shop.chain.head();
        for number in 0..PAYMENTS {
            let puppet = wallet(&format!("puppet {}", number % 300));
            let funding = Transfer::plain(pay_to(), puppet, 10_000);
            shop.chain.put(head - 1000 + number, &[funding]);
            let payment = Transfer::authorized(puppet, pay_to(), 10_000);
            shop.chain.put(head - 999 + number, &[payment]);
        }
        let items = Vec::from_iter((0..60).map(|number| {
            let url = format!("https://other.example/{number}");
            item(&url, "Weather", &seller::terms(&url, wallet(&url)))
        }));
        let list =
            (shop.web).handle_plain("/list", move |hit| Page::json(200, &page_of(&items, hit)));
        let settings = format!("{SETTINGS}\ndirectory.sources = ['{list}']");
        shop.configure(&shop.node.url(), &settings);
        shop.install.sync();

        let server = shop.install.serve();
        let check = |_| server.post("/v1/check", &json!({"url": URL})).json["digest"]["hex"].take();
        let digests = (0..8)
            .map(check)
            .map(|hex| hex.as_str().unwrap().to_owned());
        let digests = digests.collect();
        for _ in 0..30 {
            ask(&server, "scout", "/v1/decide", Some(&request_to_pay()));
        }
        // Listings get their verdicts in the background, and the answers compared later hold them.
        server.wait_for("/v1/directory?q=weather&limit=100", |found| {
            let mut results = found["results"].as_array().into_iter().flatten();
            found["matches"] == 60 && results.all(|listing| listing["verdict"] == "no_payments")
        });
        server.terminate();
        Self {
            shop,
            digests,
            head,
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        let path = self.shop.install.path().join(format!("data/{name}.sqlite"));
        let db = Connection::open(&path).unwrap();
        db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        path
    }

    /// Zeroes some `bytes` of a table's pages of that type: of `most` of them, the fullest first.
    fn zero(&self, name: &str, table: &str, page_type: &str, bytes: Range<usize>, most: usize) {
        let path = self.file(name);
        let sql = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = ? ORDER BY payload DESC";
        let db = Connection::open(&path).unwrap();
        let mut contents = fs::read(&path).unwrap();
        let mut select = db.prepare(sql).unwrap();
        let pages = select.query_map([table, page_type], |row| row.get::<_, usize>(0));
        for page in pages.unwrap().take(most) {
            contents[(page.unwrap() - 1) * PAGE..][bytes.clone()].fill(0);
        }
        drop(select);
        drop(db);
        fs::write(path, contents).unwrap();
    }

    /// The routes that read each file.
    fn paths(&self, file: &str) -> Vec<String> {
        let (shop, blocks) = (pay_to(), format!("window=5m&to_block={}", self.head));
        match file {
            "index" => vec![
                format!("/v1/demand/{shop}?{blocks}&limit=100"),
                format!("/v1/payers/{shop}?{blocks}"),
                format!("/v1/wallet/{}?{blocks}", wallet("puppet 7")),
                format!("/v1/volume?{blocks}"),
            ],
            "reports" => {
                let reports = self.digests.iter().map(|hex| format!("/v1/report/{hex}"));
                reports.chain(["/v1/payments".to_owned()]).collect()
            }
            _ => vec![
                "/v1/directory?q=weather&limit=100".to_owned(),
                "/v1/directory/endpoint?url=https://other.example/7".to_owned(),
            ],
        }
    }
}

fn request_to_pay() -> Value {
    json!({"url": URL, "payment_required": seller::terms(URL, pay_to())})
}

fn ask(server: &Server, token: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
    let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
    let bearer = format!("Bearer {token}");
    let reply = server.request(method, path, &[("authorization", &bearer)], body.as_bytes());
    (reply.status, reply.json)
}

/// Leaves out what follows the clock, the port, or work in the background.
fn lasting(mut answer: Value) -> Value {
    let passing =
        "computed_at lag_seconds sources demand_of verdict_block limits report_url verdict_at";
    match &mut answer {
        Value::Object(members) => {
            members.retain(|name, _| !passing.split(' ').any(|other| other == name));
            (members.values_mut()).for_each(|member| *member = lasting(member.take()));
        }
        Value::Array(items) => (items.iter_mut()).for_each(|item| *item = lasting(item.take())),
        _ => {}
    }
    answer
}

/// Damages one sector at a time, with zeros or with noise, and gives how often that was refused.
fn damage_sectors(in_each_file: usize) -> usize {
    let filled = Filled::new();
    let (install, data) = (
        &filled.shop.install,
        filled.shop.install.path().join("data"),
    );
    let answers = |server: &Server, file| {
        let paths = filled.paths(file).into_iter();
        Vec::from_iter(paths.map(|path| (ask(server, "sesame", &path, None), path)))
    };
    let server = install.serve_capped();
    let right = FILES.map(|file| answers(&server, file));
    assert!(
        right
            .iter()
            .flatten()
            .all(|((status, _), _)| *status == 200)
    );
    server.terminate();
    let sound = FILES.map(|file| fs::read(filled.file(file)).unwrap());

    let (mut random, mut refusals) = (fastrand::Rng::with_seed(30), 0);
    for turn in 0..3 * in_each_file {
        let (damaged, mut files) = (turn % 3, sound.clone());
        let sectors = files[damaged].chunks(SECTOR).enumerate();
        let in_use = sectors.filter(|(_, bytes)| bytes.iter().any(|byte| *byte != 0));
        let sector = random
            .choice(Vec::from_iter(in_use.map(|(number, _)| number)))
            .unwrap();
        let is_noise = random.u8(..4) == 0;
        let case = format!("{}, sector {sector}, noise {is_noise}", FILES[damaged]);
        files[damaged][sector * SECTOR..][..SECTOR]
            .fill_with(|| random.u8(..) * u8::from(is_noise));
        for (file, bytes) in FILES.iter().zip(files) {
            for ending in ["wal", "shm"] {
                let _ = fs::remove_file(data.join(format!("{file}.sqlite-{ending}")));
            }
            fs::write(data.join(format!("{file}.sqlite")), bytes).unwrap();
        }

        let server = match install.try_serve_capped() {
            Ok(server) => server,
            Err(log) => {
                assert!(log.contains("is damaged"), "{case}: {log}");
                refusals += 1;
                continue;
            }
        };
        let found = answers(&server, FILES[damaged]).into_iter();
        for (((status, answer), path), ((_, right), _)) in found.zip(&right[damaged]) {
            let is_partial = answer.to_string().contains(r#""status":"partial""#);
            if status == 503 || (status == 200 && is_partial && damaged == 0) {
                refusals += 1;
            } else {
                let right = lasting(right.clone());
                assert_eq!((status, lasting(answer)), (200, right), "{case}: {path}");
            }
        }
        let (status, decided) = ask(&server, "scout", "/v1/decide", Some(&request_to_pay()));
        assert!(
            status == 503 || decided["decision"] == "ask",
            "{case}: {decided}"
        );
    }
    refusals
}

#[test]
fn a_damaged_sector_gives_the_right_answer_or_a_refusal() {
    assert!(damage_sectors(5) > 0);
}

#[test]
#[ignore = "slow: it starts the daemon 300 times"]
fn no_answer_is_wrong_and_ok_with_any_of_300_sectors_damaged() {
    let refusals = damage_sectors(100);
    println!("{refusals} refusals");
    assert!(refusals > 50);
}

#[test]
fn damage_to_some_blocks_is_named_and_they_are_read_again() {
    let filled = Filled::new();
    let install = &filled.shop.install;
    for (table, page_type, bytes) in [
        ("pages", "leaf", 0..PAGE),
        ("blocks", "overflow", SECTOR..2 * SECTOR),
        ("sales", "overflow", SECTOR..2 * SECTOR),
        ("address_ids", "leaf", PAGE - SECTOR..PAGE),
    ] {
        filled.zero("index", table, page_type, bytes, usize::MAX);
        let doctor = install.run(&["doctor"]);
        assert!(
            doctor.stdout.contains("index.sqlite is damaged"),
            "{table}: {doctor:?}"
        );

        let server = install.serve_capped();
        let puppets = Vec::from_iter((0..300).map(|number| wallet(&format!("puppet {number}"))));
        eventually(|| {
            // Between them, these read every table.
            server.post("/v1/verdicts", &json!({"addresses": puppets}));
            let mut answers = filled
                .paths("index")
                .into_iter()
                .map(|path| server.get(&path));
            let is_whole = answers.all(|reply| reply.status == 200);
            let log = server.log();
            let is_repaired =
                log.contains("index.sqlite is damaged") && log.contains("is repaired");
            (is_whole && is_repaired)
                .then_some(())
                .ok_or(format!("{table}: {log}"))
        });
        server.wait_for(&filled.paths("index")[0], |answer| {
            answer["demand"]["status"] == "ok" && answer["demand"]["payments"]["count"] == PAYMENTS
        });
        server.terminate();
        assert!(
            !install.run(&["doctor"]).stdout.contains("is damaged"),
            "{table}"
        );
    }
}

#[track_caller]
fn wait_until_named(server: &Server, naming: &str) {
    eventually(|| {
        let (ready, log) = (server.get("/ready"), server.log());
        let is_named = ready.status == 503 && ready.json["detail"].to_string().contains(naming);
        (is_named && log.contains(naming))
            .then_some(())
            .ok_or(format!("{ready:?} {log}"))
    });
}

#[test]
fn a_damaged_page_of_reports_or_listings_is_503_and_a_backup_saves_the_rest() {
    let filled = Filled::new();
    let install = &filled.shop.install;
    filled.zero("directory", "listings", "leaf", 0..PAGE, 1);
    let server = install.serve();
    let refused = server.get(&filled.paths("directory")[0]);
    assert_eq!(
        (refused.status, &refused.json["error"]),
        (503, &json!("storage_lost"))
    );
    wait_until_named(&server, "directory.sqlite is damaged");
    server.terminate();
    let diagnosis = install.run(&["doctor", "--json"]).json();
    let checks = diagnosis["checks"].as_array().unwrap().iter();
    let of_the_directory = checks.filter(|check| check["name"] == "directory");
    let statuses = Vec::from_iter(of_the_directory.map(|check| &check["status"]));
    assert_eq!(statuses, ["fail"]);

    filled.zero("reports", "reports", "leaf", 0..PAGE, 1);
    filled.zero("reports", "monitors", "leaf", 0..PAGE, 1);
    let server = install.serve();
    let statuses = |server: &Server| {
        let reports = filled
            .digests
            .iter()
            .map(|hex| server.get(&format!("/v1/report/{hex}")));
        Vec::from_iter(reports.map(|reply| reply.status))
    };
    let before = statuses(&server);
    assert!(before.contains(&503) && before.contains(&200), "{before:?}");
    wait_until_named(&server, "reports.sqlite is damaged");

    let backup = install.run(&["backup", "copy"]);
    backup.assert_fails(1, "the table monitors");
    backup.assert_fails(1, "the table reports");
    let restored = Install::on(&filled.shop.node, "");
    restored.json(&["restore", install.path().join("copy").to_str().unwrap()]);
    let expected = Vec::from_iter(before.iter().map(|status| *status == 200));
    let after = statuses(&restored.serve())
        .into_iter()
        .map(|status| status == 200);
    assert_eq!(Vec::from_iter(after), expected);
    assert_eq!(
        restored.json(&["payments"])["payments"]
            .as_array()
            .unwrap()
            .len(),
        30
    );
}

#[test]
fn as_the_disk_fills_what_can_be_fetched_again_stops_first() {
    let shop = Shop::open("");
    shop.install.sync();
    let items = vec![item(URL, "Weather", &seller::terms(URL, pay_to()))];
    let list = (shop.web).handle_plain("/list", move |hit| Page::json(200, &page_of(&items, hit)));
    let disk = rustix::fs::statvfs(shop.install.path()).unwrap();
    let free_mib = (disk.f_bavail * disk.f_frsize) >> 20;
    for (floor_percent, stores_reports, holds_payments) in
        [(94, true, true), (150, false, true), (300, false, false)]
    {
        let floor = free_mib * floor_percent / 100;
        let settings =
            format!("{SETTINGS}\nindexer.min_free_mib = {floor}\ndirectory.sources = ['{list}']");
        shop.configure(&shop.node.url(), &settings);
        let server = shop.install.serve();
        wait_until_named(&server, "indexer.min_free_mib");

        let checked = server.post("/v1/check", &json!({"url": URL})).json;
        assert_eq!(
            checked["stored"], stores_reports,
            "{}",
            checked["stored_note"]
        );
        let (status, _) = ask(&server, "scout", "/v1/decide", Some(&request_to_pay()));
        assert_eq!(status, if holds_payments { 200 } else { 503 });
        eventually(|| {
            let log = server.log();
            log.contains("reading a discovery list failed")
                .then_some(())
                .ok_or(log)
        });
        assert_eq!(server.get("/v1/directory").json["matches"], 0);
    }
}
