//! Tokens, limits and headers are the same for pages as for the API.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use coldread::sim::{Chain, wallet};

use super::{ask, submit, visit};
use crate::harness::shop::{Shop, URL};
use crate::harness::{Install, base_chain};

fn basic(password: &str) -> String {
    format!("Basic {}", STANDARD.encode(format!("anyone:{password}")))
}

#[test]
fn a_private_server_takes_a_token_as_the_password_of_pages_only() {
    let shop = Shop::open("api.public = false\napi.tokens = ['open:sesame']");
    let server = shop.install.serve();
    let status = |path, authorization: &str| {
        ask(
            &server,
            "GET",
            path,
            &[("authorization", authorization)],
            &[],
        )
        .status
    };
    for path in ["/", "/sellers", "/verify-report", "/report/x", "/address/x"] {
        visit(&server, path).assert_shows(401, &["private"]);
        assert_eq!(status(path, &basic("wrong")), 401);
    }
    let challenge = server.get("/").headers["www-authenticate"].clone();
    assert!(challenge.as_bytes().starts_with(b"Basic "));
    assert_eq!(status("/", &basic("open:sesame")), 200);
    assert_eq!(status("/", "Bearer open:sesame"), 200);
    assert_eq!(status("/v1/status", &basic("open:sesame")), 401);
}

#[test]
fn pages_spend_the_same_limits_as_the_api() {
    let shop = Shop::open("api.checks_per_minute = 1\napi.queries_per_minute = 1");
    let server = shop.install.serve();
    server.wait_until_indexed(shop.chain.head());
    assert_eq!(server.get(&format!("/v1/check?url={URL}")).status, 200);
    submit(&server, "/", &[("q", URL)]).assert_shows(429, &["try again in", URL]);

    let address = wallet("shop");
    assert_eq!(server.get(&format!("/v1/payers/{address}")).status, 200);
    let page = format!("/address/{address}");
    for path in [&page, &format!("{page}/payers.csv"), "/sellers"] {
        let reply = server.get(path);
        assert!(reply.status == 429 && reply.headers.contains_key("retry-after"));
    }
}

#[test]
fn neither_a_link_nor_another_site_makes_a_report() {
    let shop = Shop::open("");
    let server = shop.install.serve();
    let form = format!("q={URL}");
    let post = |header| ask(&server, "POST", "/", &[header], form.as_bytes()).status;
    assert_eq!(visit(&server, &format!("/?{form}")).status, 200);
    assert_eq!(post(("sec-fetch-site", "cross-site")), 403);
    assert_eq!(post(("origin", "https://other.example")), 403);
    let today = chrono::Utc::now().date_naive();
    let stored = server.get(&format!("/v1/digests?date={today}")).json;
    assert_eq!(stored["digests"], serde_json::json!([]));
    assert_eq!(post(("origin", &server.url)), 303);
}

#[test]
fn an_empty_index_and_bad_input_are_explained_under_a_strict_policy() {
    let (_chain, node) = base_chain();
    node.set(|faults| faults.delay = std::time::Duration::from_secs(600));
    let install = Install::on(&node, "");
    let server = install.serve();
    let address = format!("/address/{}", wallet("shop"));
    for (path, status, phrase) in [
        ("/", 200, "No block has been indexed yet"),
        ("/sellers", 503, "The index is not ready"),
        ("/sellers?sort=luck", 400, "expected customers"),
        (&address, 503, "The index is not ready"),
        (&format!("{address}?window=soon"), 400, "window:"),
        (&format!("{address}?page=0"), 400, "no page “0”"),
        ("/address/%3Cb%3E", 400, "&lt;b&gt;"),
        ("/address/%ff", 400, "could not be used"),
        (&format!("/report/{}", "0".repeat(64)), 404, "No report"),
        ("/nowhere", 404, "no such page"),
    ] {
        visit(&server, path).assert_shows(status, &[phrase]);
        let reply = server.request("GET", path, &[("accept", "text/html")], &[]);
        let policy = reply.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    }
    assert_eq!(server.get("/nowhere").json["error"], "not_found");
}
