//! Plants a secret, then reads everything that the server offers a stranger.
//!
//! Routes come from `/openapi.json`, tools from `tools/list` and pages from following links, so
//! that a new one is walked without a change here.

use std::collections::BTreeSet;

use coldread::sim::web::{Page, seller};
use serde_json::{Value, json};

use super::{SECRET, WITH_TOKEN, digest_of, link_query, sell_with_echo, settings};
use crate::harness::notary::Notary;
use crate::harness::shop::{self, PLACE, Shop, URL, pay_to};
use crate::harness::{Server, days_ago};
use crate::reports::mcp::call;

const MONITORED: &str = "https://other.example/watched";
/// Pages that differ only in their query, such as sort orders, could go on for ever.
const MOST_LINKS_TO_ONE_PATH: usize = 12;

/// Sends requests, and keeps every answer with the request that got it.
pub struct Walker<'a> {
    server: &'a Server,
    answers: Vec<(String, String)>,
    visited: BTreeSet<String>,
}

impl<'a> Walker<'a> {
    /// Tries everything with what anybody can know: `digests`, `urls`, and the listed URLs that
    /// have a query. The server must have the settings [`super::UNLIMITED`].
    pub fn walk(server: &'a Server, digests: &[&str], urls: &[&str]) -> Self {
        let mut walker = Self {
            server,
            answers: Vec::new(),
            visited: BTreeSet::new(),
        };
        let listings = server.get("/v1/directory?limit=100").json["results"].take();
        let listed = listings.as_array().unwrap().iter();
        let listed = listed.filter_map(|listing| listing["url"].as_str());
        let mut urls = urls.to_vec();
        urls.extend(listed.filter(|url| url.contains('?')));
        for turn in 0..digests.len().max(urls.len()) {
            let (digest, url) = (digests[turn % digests.len()], urls[turn % urls.len()]);
            let known = known_fields(digest, url);
            walker.try_routes(&known);
            walker.try_tools(&known);
            for file in ["", "/report.json", "/proof.ots"] {
                walker.follow(&format!("/report/{digest}{file}"));
            }
        }
        for start in [
            "/",
            "/llms.txt",
            "/openapi.json",
            "/directory",
            "/self-check",
        ] {
            walker.follow(start);
        }
        walker
    }

    /// The requests whose answer holds `text`.
    pub fn leaks_of(&self, text: &str) -> Vec<&str> {
        let leaking = self
            .answers
            .iter()
            .filter(|(_, answer)| answer.contains(text));
        leaking.map(|(request, _)| request.as_str()).collect()
    }

    fn send(&mut self, method: &str, path: &str, body: &str) -> String {
        let reply = self.server.request(method, path, &[], body.as_bytes());
        assert_ne!(reply.status, 429, "a limit hid {method} {path}");
        let text = String::from_utf8_lossy(&reply.bytes).into_owned();
        let whole = format!("{:?}\n{text}", reply.headers);
        self.answers
            .push((format!("{method} {path} {body:.90}"), whole));
        text
    }

    /// Gets a path once, and then every local link in the answer.
    fn follow(&mut self, path: &str) {
        let without_query = |path: &str| path.split('?').next().unwrap().to_owned();
        let alike = self
            .visited
            .iter()
            .filter(|seen| without_query(seen) == without_query(path));
        if alike.count() >= MOST_LINKS_TO_ONE_PATH || !self.visited.insert(path.to_owned()) {
            return;
        }
        let text = self.send("GET", path, "");
        for link in text.split("href=\"").skip(1) {
            let link = link.split(['"', '#']).next().unwrap().replace("&amp;", "&");
            if link.starts_with('/') {
                self.follow(&link);
            }
        }
    }

    fn try_routes(&mut self, known: &Value) {
        let description = self.server.get("/openapi.json").json;
        for (pattern, methods) in description["paths"].as_object().unwrap() {
            if methods["post"].is_object() {
                self.send("POST", pattern, &known.to_string());
            }
            let Some(get) = methods.get("get") else {
                continue;
            };
            let mut path = pattern.clone();
            let mut query = url::form_urlencoded::Serializer::new(String::new());
            for parameter in get["parameters"].as_array().into_iter().flatten() {
                let name = parameter["name"].as_str().unwrap();
                let value = known[name].as_str();
                if parameter["in"] == "path" {
                    path = path.replace(&format!("{{{name}}}"), value.unwrap_or("x"));
                } else if let Some(value) = value {
                    query.append_pair(name, value);
                }
            }
            self.follow(&path);
            self.follow(&format!("{path}?{}", query.finish()));
        }
    }

    fn try_tools(&mut self, known: &Value) {
        let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
        let list = self.server.post("/mcp", &list).json;
        for tool in list["result"]["tools"].as_array().unwrap() {
            let mut arguments = known.as_object().unwrap().clone();
            arguments.retain(|name, _| tool["inputSchema"]["properties"].get(name).is_some());
            let request = call(tool["name"].as_str().unwrap(), arguments.into());
            self.send("POST", "/mcp", &request.to_string());
        }
    }
}

/// A value for each field that a route or a tool may take. The payTo in the terms is a new one,
/// which makes a decision quote what it saw at that URL before.
fn known_fields(digest: &str, url: &str) -> Value {
    let address = format!("{:#x}", pay_to());
    let mut fields = json!({
        "digest": digest, "reportDigest": digest, "url": url, "resource": url, "date": days_ago(0),
        "address": address, "addresses": address, "buyer": address, "name": "digests.txt",
        "file": format!("{address}.svg"), "envelope": {"digest": {"hex": digest}},
        "payment_required": seller::terms(url, coldread::sim::wallet("newcomer")),
    });
    let payment = shop::terms()["accepts"][0].take();
    let members = fields.as_object_mut().unwrap();
    members.extend(payment.as_object().unwrap().clone());
    fields
}

/// Sellers that hand the request back in each way that one can.
fn open_careless_sellers(shop: &Shop) -> [&'static str; 4] {
    sell_with_echo(shop, PLACE);
    shop.web.handle("shop.example/moved", |hit| {
        let query = hit.target.split_once('?').map_or("", |(_, query)| query);
        Page::status(307).header("location", &format!("{URL}?{query}"))
    });
    shop.web.handle("shop.example/failing", |hit| {
        Page::json(
            400,
            &json!({"error": format!("{} {}", hit.target, hit.body)}),
        )
    });
    shop.web.handle("shop.example/garbled", |hit| {
        let mut terms = seller::terms(&format!("https://{}", hit.target), pay_to());
        let sound = terms["accepts"][0].clone();
        for field in ["scheme", "network", "asset", "payTo"] {
            let mut entry = sound.clone();
            if format!("{hit:?}").contains(SECRET) {
                entry[field] = SECRET.into();
            }
            terms["accepts"].as_array_mut().unwrap().insert(0, entry);
        }
        Page::payment_required(&terms)
    });
    [
        URL,
        "https://shop.example/moved",
        "https://shop.example/failing",
        "https://shop.example/garbled",
    ]
}

#[test]
fn a_stranger_finds_a_planted_secret_nowhere() {
    crate::harness::wait_out_midnight();
    let notary = Notary::start();
    let monitored = format!("{MONITORED}?key={SECRET}");
    let shop = Shop::open(&notary.settings(&settings(&format!(
        "monitor.urls = ['{monitored}']\nmonitor.every = '1s'"
    ))));
    let sellers = open_careless_sellers(&shop);
    sell_with_echo(&shop, "other.example/watched");
    let mut command = shop.install.command(&["serve"]);
    command.env("COLDREAD_LOG", "trace");
    let server = Server::start(command);

    let mut planted = vec![server.post("/v1/check", &json!({"url": monitored})).json];
    for url in sellers {
        let with_query = json!({"url": format!("{url}?api_key={SECRET}")});
        let with_body = json!({"url": url, "body": {"password": SECRET}});
        planted.push(server.post("/v1/check", &with_query).json);
        let by_tool = server.post("/mcp", &call("coldread_check", with_body));
        planted.push(by_tool.json["result"]["structuredContent"].clone());
        server.post("/api/x402/check", &with_query);
        let terms = seller::terms(with_query["url"].as_str().unwrap(), pay_to());
        let question = json!({"url": with_query["url"], "payment_required": terms});
        assert_eq!(server.post("/v1/decide", &question).status, 200);
    }
    // An outage and a recovery, so that the monitored URL has events.
    let wait_for_event = |kind: &str| {
        server.wait_for("/v1/events", |answer| {
            let events = answer["events"].as_array().unwrap();
            events.last().is_some_and(|event| event["kind"] == kind)
        });
    };
    shop.web.handle("other.example/watched", |hit| {
        Page::status(500).body(&*hit.target)
    });
    wait_for_event("down");
    sell_with_echo(&shop, "other.example/watched");
    wait_for_event("up");
    shop.install.json(&["anchor"]);

    let urls = [&sellers[..], &[MONITORED]].concat();
    let digests = Vec::from_iter(planted.iter().map(digest_of));
    let stranger = Walker::walk(&server, &digests, &urls);
    assert_eq!(stranger.leaks_of(SECRET), [""; 0]);
    for answer in &planted {
        let link_secret = link_query(answer).trim_start_matches("?secret=");
        assert_eq!(stranger.leaks_of(link_secret), [""; 0]);
        assert!(!server.log().contains(link_secret));
        // The walk did reach places that name the report.
        assert!(!stranger.leaks_of(digest_of(answer)).is_empty());
    }
    for reached in ["coldread_request_seconds", "<feed", "/directory/endpoint"] {
        assert!(!stranger.leaks_of(reached).is_empty(), "{reached}");
    }
    let search = server.get(&format!("/v1/directory?q={SECRET}")).json;
    assert_eq!(search["results"], json!([]));

    // The same request shows the secret to a token's holder, so the walk can see one.
    let path = format!("/v1/report/{}", digest_of(&planted[1]));
    let opened = server.request("GET", &path, &WITH_TOKEN, &[]);
    assert!(opened.json.to_string().contains(SECRET) && stranger.visited.contains(&path));
    assert!(!server.log().contains(SECRET), "{}", server.log());
}
