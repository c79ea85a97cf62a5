//! The pages and the export.

mod access;
mod address;
mod export;
pub mod first_screen;
mod leads;
mod outside;
mod paging;
mod reports;

use std::sync::Arc;

use coldread::sim::{Node, Scripted, market};

use crate::harness::{Install, Server, now, with_node};

pub struct Html {
    status: u16,
    pub text: String,
    pub location: String,
}

impl Html {
    #[track_caller]
    pub fn assert_shows(&self, status: u16, phrases: &[&str]) {
        let (_, body) = self.text.split_once("<main").expect("it is a page");
        assert_eq!(self.status, status, "{body}");
        for phrase in phrases {
            assert!(body.contains(phrase), "no {phrase:?} in {body}");
        }
    }
}

fn ask(server: &Server, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Html {
    let reply = server.request(method, path, headers, body);
    let location = reply.headers.get("location");
    Html {
        status: reply.status,
        location: location.map_or("", |to| to.to_str().unwrap()).to_owned(),
        text: String::from_utf8(reply.bytes).unwrap(),
    }
}

pub fn visit(server: &Server, path: &str) -> Html {
    ask(server, "GET", path, &[("accept", "text/html")], &[])
}

pub fn submit(server: &Server, path: &str, fields: &[(&str, &str)]) -> Html {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    let form = form.extend_pairs(fields).finish();
    ask(server, "POST", path, &[], form.as_bytes())
}

/// The demo's market, not yet indexed.
fn demo_market(backfill: &str) -> (Arc<Scripted>, Node, Install) {
    let (chain, node) = with_node(market::chain(now()));
    let settings = format!("indexer.backfill = '{backfill}'\npayers.max_lag = '1h'");
    let install = Install::on(&node, &settings);
    (chain, node, install)
}
