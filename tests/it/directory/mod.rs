//! Listings, search, probes, events and alerts.

mod alerts;
mod backing;
mod lists;
mod looks;
mod outside;
mod payees;
mod privacy;
mod probes;
mod search;
mod words;

use std::sync::{Arc, Mutex};

use alloy::primitives::Address;
use coldread::sim::web::directory::{item, page_of};
use coldread::sim::web::{Hit, Page, Web, seller};
use coldread::sim::{Node, Scripted};
use serde_json::Value;

use crate::harness::{Install, Server, base_chain};

const UNPROBED: &str = "directory.probes_per_minute = 0";
const PROBED_FAST: &str = "directory.probes_per_minute = 6000\ndirectory.host_rest = '10ms'";

/// An installation that can reach only simulated hosts: its name server knows no name.
struct Town {
    web: Web,
    install: Install,
    chain: Arc<Scripted>,
    node: Node,
    _runtime: tokio::runtime::Runtime,
}

impl Town {
    fn new(hosts: &[&str]) -> Self {
        Self::on(base_chain(), hosts)
    }

    fn on((chain, node): (Arc<Scripted>, Node), hosts: &[&str]) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        Self {
            web: runtime.block_on(Web::start(hosts)).unwrap(),
            install: Install::on(&node, ""),
            chain,
            node,
            _runtime: runtime,
        }
    }

    fn configure(&self, settings: &[&str]) {
        let mut lines = settings.join("\n");
        if !lines.contains("indexer.backfill") {
            lines += "\nindexer.backfill = '10m'\npayers.window = '5m'";
        }
        let outbound = self.web.settings(self.install.path()).unwrap();
        (self.install).configure(&[self.node.url()], &format!("{lines}\n{outbound}"));
    }

    fn serve(&self, settings: &[&str]) -> Server {
        self.configure(settings);
        self.install.serve()
    }

    /// Gives the setting that reads the list.
    fn list(&self, items: Vec<Value>) -> String {
        self.list_by(move |hit| Page::json(200, &page_of(&items, hit)))
    }

    fn list_by(&self, answer: impl Fn(&Hit) -> Page + Send + Sync + 'static) -> String {
        let url = self.web.handle_plain("/list", answer);
        format!("directory.sources = ['{url}?key=SECRETKEY']")
    }

    fn sell(&self, url: &str, terms: &Value) {
        self.answer(url, Page::payment_required(terms));
    }

    fn answer(&self, url: &str, page: Page) {
        self.web.serve(url.trim_start_matches("https://"), page);
    }

    /// A webhook that answers with `status`, whatever that is at the time.
    fn receiver(&self, path: &str) -> Receiver {
        let (status, taken) = (Arc::new(Mutex::new(204)), Arc::<Mutex<Vec<_>>>::default());
        let (own_status, own_taken) = (status.clone(), taken.clone());
        let url = self.web.handle_plain(path, move |hit| {
            let status = *own_status.lock().unwrap();
            own_taken.lock().unwrap().push((status, hit.clone()));
            match status {
                SILENT => Page::silence(),
                status => Page::status(status),
            }
        });
        Receiver {
            setting: format!("alerts.webhook = '{url}'"),
            status,
            deliveries: taken,
        }
    }
}

/// In place of a status: the request is read, and never answered.
const SILENT: u16 = 0;

struct Receiver {
    setting: String,
    status: Arc<Mutex<u16>>,
    /// Each with the status that it got.
    deliveries: Arc<Mutex<Vec<(u16, Hit)>>>,
}

impl Receiver {
    fn answer_with(&self, status: u16) {
        *self.status.lock().unwrap() = status;
    }

    #[track_caller]
    fn wait_for(&self, status: u16, count: usize) -> Vec<Hit> {
        crate::harness::eventually(|| {
            let mut all = self.deliveries.lock().unwrap().clone();
            all.retain(|(own, _)| *own == status);
            match all.len() >= count {
                true => Ok(all.into_iter().map(|(_, hit)| hit).collect()),
                false => Err(format!("{all:?}")),
            }
        })
    }
}

fn listed(url: &str, description: &str, pay_to: Address) -> Value {
    item(url, description, &seller::terms(url, pay_to))
}

/// One field of each row.
fn column(rows: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let rows = rows.as_array().unwrap_or_else(|| panic!("no rows: {rows}"));
    rows.iter().map(|row| text(&row[field])).collect()
}

fn found(server: &Server, query: &str) -> Vec<String> {
    let reply = server.get(&format!("/v1/directory?{query}"));
    assert_eq!(reply.status, 200, "{query}: {}", reply.json);
    column(&reply.json["results"], "url")
}

/// Waits until a walk that began after now has ended, and gives the answer then.
fn after_a_new_walk(server: &Server) -> Value {
    let mut answer = server.get("/v1/directory").json;
    for _ in 0..2 {
        let before = answer["sources"][0]["read_at"].clone();
        answer = server.wait_for("/v1/directory", |new| {
            new["sources"][0]["read_at"] != before
        });
    }
    answer
}

fn once_walked(server: &Server) -> Value {
    server.wait_for("/v1/directory", |answer| {
        answer["sources"][0]["read_at"].is_string()
    })
}

/// Listings move as their verdicts come in.
fn once_judged(server: &Server) {
    server.wait_for("/v1/directory?verdict=incomplete", |answer| {
        answer["results"].as_array().is_some_and(Vec::is_empty)
    });
}

fn listing(server: &Server, url: &str) -> Value {
    server.get(&history_path(url)).json["listing"].take()
}

fn history_path(url: &str) -> String {
    format!("/v1/directory/endpoint?url={url}")
}
