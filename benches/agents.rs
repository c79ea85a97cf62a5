//! A named agent's decision with its durable hold, beside a bare synced insert into SQLite.

#[path = "../tests/it/harness/mod.rs"]
#[allow(
    dead_code,
    unused_imports,
    reason = "the tests use the rest of the harness"
)]
mod harness;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use coldread::sim::wallet;
use coldread::sim::web::seller;
use harness::Server;
use harness::shop::Shop;
use rusqlite::Connection;
use serde_json::json;

const RECORDS: [usize; 2] = [20_000, 200_000];
const HOSTS: usize = 20;
const TURNS: usize = 2000;
const SETTINGS: &str = "payers.max_lag = '1h'\n\
    agents.scout = { token = 'scout', policy = { maxDailyUsd = 1000000 } }";

fn main() {
    let mut daemons = RECORDS.map(Daemon::with_records);
    let bare = Connection::open(daemons[0].shop.install.path().join("bare.sqlite")).unwrap();
    let set_up = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE holds (units)";
    bare.execute_batch(set_up).unwrap();
    let mut insert = bare.prepare("INSERT INTO holds VALUES (10000)").unwrap();

    // The three take turns, so that a busy moment on the machine falls on all of them.
    let mut times = [const { Vec::new() }; 3];
    for turn in 0..TURNS {
        times[0].push(timed(|| assert_eq!(insert.execute([]), Ok(1))));
        for (place, one) in daemons.iter_mut().enumerate() {
            times[place + 1].push(timed(|| one.decide(turn)));
        }
    }
    let [insert, few, many] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[TURNS / 2] * 1000.0
    });
    println!(
        "a synced insert takes {insert:.3} ms, and a decision over HTTP {few:.3} ms: {:.2}x\n\
         with {} records in place of {}, a decision takes {:.2}x as long",
        few / insert,
        RECORDS[1],
        RECORDS[0],
        many / few
    );
}

struct Daemon {
    connection: BufReader<TcpStream>,
    requests: Vec<String>,
    _server: Server,
    shop: Shop,
}

impl Daemon {
    /// All the records are holds of the last day, at the hosts that are then asked about.
    fn with_records(records: usize) -> Self {
        let shop = Shop::open(SETTINGS);
        shop.install.sync();
        let mut first = Self::serve(shop);
        (0..HOSTS).for_each(|turn| first.decide(turn));
        let Self { shop, _server, .. } = first;
        drop(_server);

        let db = Connection::open(shop.install.path().join("data/reports.sqlite")).unwrap();
        let copy = format!(
            "CREATE TEMP TABLE first AS SELECT * FROM payments; UPDATE first SET id = NULL;
             WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {})
             INSERT INTO payments SELECT first.* FROM copies CROSS JOIN first",
            records / HOSTS
        );
        db.execute_batch(&copy).unwrap();
        drop(db);
        Self::serve(shop)
    }

    fn serve(shop: Shop) -> Self {
        let server = shop.install.serve();
        let connection = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        let request = |host: usize| {
            let url = format!("https://shop{host}.example/api");
            let terms = seller::terms(&url, wallet(&url));
            let body = json!({"url": url, "payment_required": terms, "from": wallet("buyer")});
            let body = body.to_string();
            format!(
                "POST /v1/decide HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer scout\r\n\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            )
        };
        Self {
            connection: BufReader::new(connection),
            requests: (0..HOSTS).map(request).collect(),
            _server: server,
            shop,
        }
    }

    /// On one open connection, with no client library whose own time would count.
    fn decide(&mut self, turn: usize) {
        let request = self.requests[turn % HOSTS].as_bytes();
        self.connection.get_mut().write_all(request).unwrap();
        let lines = (&mut self.connection).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        self.connection.read_exact(&mut body).unwrap();
        assert!(body.starts_with(br#"{"decision":"pay","id":"#));
    }
}

fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}
