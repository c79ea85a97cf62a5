//! Limits on checks, which HTTP and MCP share.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use coldread::sim::web::Page;
use serde_json::json;

use super::mcp::call;
use crate::harness::shop::{PLACE, Shop, URL};
use crate::harness::{Server, eventually};

fn check_from(server: &Server, caller: &str, url: &str) -> u16 {
    let reply = server.request(
        "GET",
        &format!("/v1/check?url={url}"),
        &[("x-forwarded-for", caller)],
        &[],
    );
    assert_eq!(
        reply.headers.contains_key("retry-after"),
        reply.status == 429
    );
    reply.status
}

fn send_raw(server: &Server, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

#[test]
fn a_caller_is_limited_by_network_over_http_and_mcp_alike() {
    let shop = Shop::open("api.checks_per_minute = 1\napi.trusted_proxies = ['127.0.0.1']");
    let server = shop.install.serve();
    let callers = ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1", "127.0.0.1"];
    assert_eq!(
        callers.map(|caller| check_from(&server, caller, URL)),
        [200, 429, 200, 200]
    );

    let refused = server.post("/mcp", &call("coldread_check", json!({"url": URL})));
    assert_eq!(
        (refused.status, &refused.json["error"]["code"]),
        (429, &json!(-32000))
    );
    assert!(refused.headers.contains_key("retry-after"));
}

#[test]
fn a_host_is_limited_whoever_asks() {
    let shop = Shop::open("api.host_checks_per_minute = 1\napi.trusted_proxies = ['127.0.0.1']");
    let server = shop.install.serve();
    assert_eq!(check_from(&server, "192.0.2.1", URL), 200);
    assert_eq!(
        check_from(&server, "192.0.2.2", "https://SHOP.example./other"),
        429
    );
    assert_eq!(
        check_from(&server, "192.0.2.2", "https://other.example/"),
        200
    );
}

#[test]
fn checks_in_flight_are_limited_and_a_place_is_given_back() {
    let shop = Shop::open("api.checks_in_flight = 1\napi.checks_per_minute = 0");
    let server = shop.install.serve();
    shop.web.serve(PLACE, Page::silence());
    let waiting = send_raw(
        &server,
        &format!("GET /v1/check?url={URL} HTTP/1.1\r\nHost: x\r\n\r\n"),
    );
    eventually(|| shop.web.take_hits().pop().ok_or("no request yet".into()));
    let other = || check_from(&server, "192.0.2.1", "https://other.example/");
    assert_eq!(other(), 429);
    drop(waiting);
    eventually(|| (other() == 200).then_some(()).ok_or("still limited".into()));
}

#[test]
fn slow_and_oversized_bodies_are_cut_off() {
    let shop = Shop::open("");
    let server = shop.install.serve();
    let chunked = format!(
        "Transfer-Encoding: chunked\r\n\r\n10001\r\n{}",
        " ".repeat(0x10001)
    );
    let cases = [
        ("/v1/check", "Content-Length: 65537\r\n\r\n", "413"),
        ("/v1/check", &chunked, "413"),
        ("/v1/verify", "Content-Length: 2000000\r\n\r\n", "413"),
        ("/mcp", "Content-Length: 2000000\r\n\r\n", "413"),
        ("/v1/check", "Content-Length: 9\r\n\r\n{", "408"),
        ("/mcp", "Content-Length: 9\r\n\r\n{", "408"),
    ];
    let streams = cases.map(|(path, rest, _)| {
        send_raw(
            &server,
            &format!("POST {path} HTTP/1.1\r\nHost: localhost\r\n{rest}"),
        )
    });
    for (stream, (path, _, status)) in streams.into_iter().zip(cases) {
        let line = BufReader::new(stream).lines().next().unwrap().unwrap();
        assert!(line.contains(status), "{path}: {line}");
    }
}
