//! Reading discovery lists.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use coldread::sim::wallet;
use coldread::sim::web::directory::{asked, page_of};
use coldread::sim::web::{Hit, Page};
use serde_json::{Value, json};

use super::{Town, UNPROBED, after_a_new_walk, found, listed, once_walked};
use crate::model::assert_has;

const OFTEN: &str = "directory.refresh = '1s'";

fn numbered(count: usize) -> Vec<Value> {
    let item = |n| {
        listed(
            &format!("https://shop{n}.example/a"),
            "Goods",
            wallet("shop"),
        )
    };
    (0..count).map(item).collect()
}

/// Serves `items`, but each page after the first meets the next of four faults, once.
pub fn with_faults(items: Vec<Value>) -> impl Fn(&Hit) -> Page + Send + Sync {
    let (faults, refused_at) = (AtomicUsize::new(0), std::sync::Mutex::new(None));
    move |hit| {
        let mut page = page_of(&items, hit);
        page["pagination"]["total"] = 7.into();
        let refused_at = &mut *refused_at.lock().unwrap();
        if refused_at.is_some_and(|at: Instant| at.elapsed() < Duration::from_secs(2)) {
            return Page::json(200, &json!({ "items": [] }));
        }
        if asked(hit, "offset").unwrap() <= faults.load(SeqCst) * 100 {
            return Page::json(200, &page);
        }
        match faults.fetch_add(1, SeqCst) {
            0 => {
                *refused_at = Some(Instant::now());
                Page::status(429).header("retry-after", "2")
            }
            1 => Page::status(200).body(&page.to_string().as_bytes()[..5000]),
            2 => Page::silence(),
            3 => {
                page["items"].as_array_mut().unwrap().truncate(13);
                Page::json(200, &page)
            }
            _ => Page::json(200, &page),
        }
    }
}

#[test]
fn a_hang_a_429_cut_pages_and_a_wrong_total_lose_nothing() {
    let town = Town::new(&[]);
    let server = town.serve(&[&town.list_by(with_faults(numbered(550))), UNPROBED]);
    let answer = once_walked(&server);
    assert_eq!(answer["listings"], 550);
    let problem = "it gave 550 items, and says it has 7";
    assert_has(
        &answer["sources"][0],
        json!({"skipped": 0, "problem": problem}),
    );
    assert!(!format!("{answer}{}", server.log()).contains("SECRETKEY"));
    let hits = town.web.take_hits();
    assert!(hits.iter().all(|hit| hit.target.contains("key=SECRETKEY")));
}

#[test]
fn only_whole_walks_remove_a_listing() {
    let town = Town::new(&[]);
    let list = town.list(numbered(6));
    let server = town.serve(&[&list, UNPROBED, OFTEN]);
    assert_eq!(once_walked(&server)["listings"], 6);

    let four = numbered(4);
    town.list_by(move |hit| {
        let mut page = page_of(&four, hit);
        page["pagination"]["total"] = 6.into();
        Page::json(200, &page)
    });
    after_a_new_walk(&server);
    assert_eq!(after_a_new_walk(&server)["listings"], 6);
    town.list(Vec::new());
    after_a_new_walk(&server);
    assert_eq!(after_a_new_walk(&server)["listings"], 6);
    town.list_by(|_| Page::status(503).header("retry-after", "86400"));
    let failed = after_a_new_walk(&server);
    assert_eq!(failed["listings"], 6);
    assert_eq!(failed["sources"][0]["problem"], "it answered HTTP 503");

    town.list(numbered(4));
    server.wait_for("/v1/directory", |answer| answer["listings"] == 4);
    assert_eq!(found(&server, "q=goods").len(), 4);

    drop(server);
    let server = town.serve(&[UNPROBED]);
    server.wait_for("/v1/directory", |answer| answer["listings"] == 0);
    assert_eq!(found(&server, "q=goods"), [""; 0]);
}

#[test]
fn each_shape_of_list_is_read_and_bad_items_are_counted() {
    let town = Town::new(&[]);
    let sound = |name: &str| listed(&format!("https://{name}.example/a"), name, wallet(name));
    let version_1 = json!({"url": "https://old.example/a#part", "accepts": [{
        "scheme": "exact", "network": "base", "maxAmountRequired": "2000",
        "description": "Résumés \u{1b}[31m checked\u{202e}", "payTo": wallet("old").to_string(),
        "asset": "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",
    }]});
    let mut deep = sound("deep").to_string();
    deep.insert_str(1, &format!("\"x\":{}{},", "[".repeat(500), "]".repeat(500)));
    let bad = json!([
        null,
        "https://text.example/",
        {"resource": "monopoly://game/1", "accepts": []},
        {"resource": "http://test.localhost:3001/a"},
        {"resource": "https://user:word@shop.example/"},
        {"resource": "https://odd.example/", "accepts": "none"},
        {"resource": format!("https://long.example/{}", "a".repeat(3000))},
    ])
    .to_string();
    let bare = json!({"resource": "https://bare.example/", "tags": ["sparse"]});
    let bodies = [
        format!("{{\"items\":[{deep},{version_1},{}}}", &bad[1..]),
        json!({"resources": [sound("second"), sound("second")]}).to_string(),
        json!({"data": {"items": [bare], "pagination": {"total": "1"}}}).to_string(),
        format!("\u{feff}{}", json!([sound("fourth"), sound("second")])),
    ];
    // None of them heeds the offset.
    let lists = bodies.into_iter().enumerate().map(|(n, body)| {
        let page = Page::status(200).body(body);
        town.web
            .handle_plain(&format!("/{n}"), move |_| page.clone())
    });
    let sources = format!("directory.sources = {:?}", Vec::from_iter(lists));
    let server = town.serve(&[&sources, UNPROBED]);
    let answer = server.wait_for("/v1/directory", |answer| {
        !answer["sources"].to_string().contains("\"read_at\":null")
    });
    assert_eq!(
        super::column(&answer["sources"], "skipped"),
        ["8", "0", "0", "0"]
    );
    assert_eq!(super::column(&answer["sources"], "problem"), ["null"; 4]);
    assert_eq!(answer["listings"], 4);
    assert_has(
        &server.get("/v1/directory?q=resume+check").json["results"][0],
        json!({
            "url": "https://old.example/a", "description": "Résumés [31m checked",
            "pay_to": format!("{:#x}", wallet("old")), "units": "2000",
            "network": "eip155:8453", "terms_seen_at": null, "state": null,
        }),
    );
    assert_has(
        &server.get("/v1/directory?q=sparse").json["results"][0],
        json!({"pay_to": null, "units": null, "verdict": null, "customers": null}),
    );
}

#[test]
fn init_offers_the_public_lists_and_sets_them_only_when_asked() {
    let town = Town::new(&[]);
    for (flags, lists) in [(&[][..], 0), (&["--public-lists"], 3)] {
        let ran = (town.install).run(&[&["init", &town.node.url(), "--force"], flags].concat());
        assert!(ran.stdout.contains("public lists"), "{ran:?}");
        // This command only reads the settings and the files.
        let sources = town.install.json(&["find"])["sources"].take();
        assert_eq!(sources.as_array().unwrap().len(), lists);
        assert!(!town.install.path().join("data").exists());
    }
}

#[test]
fn a_list_whose_offsets_snap_to_a_pages_start_is_read_past_a_short_page() {
    for (short_page, states_its_limit) in [(3, true), (0, false)] {
        let town = Town::new(&[]);
        let items = numbered(550);
        let list = town.list_by(move |hit| {
            let number = asked(hit, "offset").unwrap() / 100;
            let length = if number == short_page { 99 } else { 100 };
            let page = Vec::from_iter(items.iter().skip(number * 100).take(length));
            let pagination = json!({"total": 550, "limit": states_its_limit.then_some(100)});
            Page::json(200, &json!({"items": page, "pagination": pagination}))
        });
        let answer = once_walked(&town.serve(&[&list, UNPROBED]));
        assert_eq!(answer["listings"], 549);
        assert_has(
            &answer["sources"][0],
            json!({"items": 549, "skipped": 0, "problem": null}),
        );
    }
}

/// Every field is as long as an item's limits allow, and no two listings share a word.
fn wordy(number: u64) -> Value {
    let mut random = fastrand::Rng::with_seed(number);
    let mut letters = |length| String::from_iter((0..length).map(|_| random.alphanumeric()));
    let url = format!("https://shop.example/{}", letters(2000));
    let entry = |_| {
        let [scheme, network, asset, pay_to] = [100; 4].map(&mut letters);
        json!({"scheme": scheme, "network": network, "asset": asset, "payTo": pay_to, "amount": "1"})
    };
    let accepts = Vec::from_iter((0..32).map(entry));
    let description = String::from_iter((0..1200).map(|_| random.char('\u{20000}'..'\u{2a000}')));
    json!({"resource": url, "description": description, "tags": [description], "accepts": accepts})
}

#[test]
fn a_wordy_list_fills_neither_a_listing_nor_the_disk() {
    let town = Town::new(&[]);
    let list = town.list((0..450).map(wordy).collect());
    let answer = once_walked(&town.serve(&[&list, UNPROBED, "directory.max_mib = 3"]));
    let source = &answer["sources"][0];
    assert!(
        source["problem"]
            .as_str()
            .unwrap()
            .contains("directory.max_mib")
    );
    let listings = answer["listings"].as_u64().unwrap();
    assert_eq!(source["skipped"], 450 - listings);

    let db = rusqlite::Connection::open(town.install.path().join("data/directory.sqlite")).unwrap();
    let sql = "SELECT (page_count - freelist_count) * page_size
               FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    let bytes: u64 = db.query_row(sql, [], |row| row.get(0)).unwrap();
    println!("{listings} listings in {bytes} bytes");
    assert!(
        bytes < 5 << 20 && bytes / listings < 22_000,
        "{listings} in {bytes}"
    );
}
