//! Bad input, limits and tokens.

use std::io::{Read, Write};

use coldread::sim::wallet;
use serde_json::json;

use crate::harness::{Install, base_chain};

#[test]
fn bad_input_is_named_over_http_and_on_the_command_line() {
    let (_chain, node) = base_chain();
    let install = Install::on(&node, "indexer.backfill = '1m'");
    let server = install.serve();
    let good = wallet("seller").to_string();
    let nine = [good.as_str(); 9].join(",");
    for (addresses, field, value) in [
        ("0x1234", "address", ""),
        (&good[2..], "address", ""),
        (&nine, "address", ""),
        (&good, "window", "5"),
        (&good, "window", "0s"),
        (&good, "window", "99999999999999999999d"),
        (&good, "limit", "0"),
        (&good, "limit", "1001"),
        (&good, "offset", "-1"),
        (&good, "to_block", "latest"),
    ] {
        let flag = format!("--{}={value}", field.replace('_', "-"));
        let (query, args) = match value {
            "" => (String::new(), vec!["payers", addresses]),
            _ => (
                format!("?{field}={value}"),
                vec!["payers", addresses, &flag],
            ),
        };
        let reply = server.get(&format!("/v1/payers/{addresses}{query}"));
        assert_eq!(
            (reply.status, &reply.json["error"]),
            (400, &json!("bad_request"))
        );
        assert!(
            reply.json["detail"].as_str().unwrap().starts_with(field),
            "{}",
            reply.json
        );
        install.run(&args).assert_fails(2, field);
    }
    let misspelt = server.get(&format!("/v1/payers/{good}?windw=1h"));
    assert!(misspelt.status == 400 && misspelt.json["detail"].to_string().contains("windw"));
    assert_eq!(server.get("/v1/payers/%ff").json["error"], "bad_request");
    assert_eq!(server.get("/nothing").json["error"], "not_found");
}

#[test]
fn an_empty_index_is_not_ready_and_needs_no_rpc_to_say_so() {
    let (_chain, node) = base_chain();
    node.set(|faults| faults.hangs_over = Some(0));
    let install = Install::on(&node, "");
    assert_eq!(install.json(&["status"])["indexed_block"], json!(null));
    install
        .run(&["payers", &wallet("seller").to_string()])
        .assert_fails(1, "index is empty");
    assert_eq!(node.traffic().headers, 0);
    let server = install.serve();
    let reply = server.get(&format!("/v1/payers/{}", wallet("seller")));
    assert_eq!(
        (reply.status, &reply.json["error"]),
        (503, &json!("not_ready"))
    );
    let ready = server.wait_for("/ready", |ready| ready["backfill"].is_object());
    assert!(ready["backfill"]["blocks_left"].as_u64() > Some(500_000));
    assert!(
        ready["detail"].as_str().unwrap().contains("0% read"),
        "{ready}"
    );
}

#[test]
fn queries_are_limited_for_each_caller_that_a_trusted_proxy_names() {
    let (_chain, node) = base_chain();
    let path = format!("/v1/payers/{}", wallet("seller"));
    for (proxies, others_pass) in [("['127.0.0.0/8']", true), ("[]", false)] {
        let settings = format!(
            "api.queries_per_minute = 1\napi.tokens = ['sesame']\napi.trusted_proxies = {proxies}"
        );
        let install = Install::on(&node, &format!("{settings}\nindexer.backfill = '1m'"));
        let server = install.serve();
        let with = |name, value| server.request("GET", &path, &[(name, value)], &[]);
        let from = |chain| with("x-forwarded-for", chain);
        assert_ne!(from("2001:db8::1").status, 429);
        let refused = from("198.51.100.7, 2001:db8::2");
        assert_eq!(
            (refused.status, &refused.json["error"]),
            (429, &json!("rate_limited"))
        );
        assert!(refused.headers.contains_key("retry-after"));
        assert_eq!(from("2001:db8:1::1").status != 429, others_pass);
        assert!((0..3).all(|_| with("authorization", "Bearer sesame").status != 429));
        assert_eq!(server.get("/v1/status").status, 200);
    }
}

#[test]
fn a_private_server_wants_a_token_for_all_but_health() {
    let (_chain, node) = base_chain();
    let install = Install::on(
        &node,
        "api.public = false\napi.tokens = ['sesame']\nindexer.backfill = '1m'",
    );
    let server = install.serve();
    let with = |token| {
        server
            .request("GET", "/v1/status", &[("authorization", token)], &[])
            .status
    };
    assert_eq!(
        [
            with("Bearer sesame"),
            with("Bearer sesam"),
            with("Basic sesame")
        ],
        [200, 401, 401]
    );
    assert_eq!(
        (server.get("/ready").status, server.get("/health").status),
        (401, 200)
    );
}

#[test]
fn a_client_that_never_finishes_its_request_is_cut_off() {
    let (_chain, node) = base_chain();
    let install = Install::on(&node, "indexer.backfill = '1m'");
    let server = install.serve();
    let mut stream = std::net::TcpStream::connect(&server.url["http://".len()..]).unwrap();
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(90)))
        .unwrap();
    stream
        .write_all(b"GET /health HTTP/1.1\r\nHost: slow")
        .unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    assert!(!answer.starts_with(b"HTTP/1.1 200"));
}

#[test]
fn compressed_deep_and_ambiguous_bodies_are_refused_in_each_routes_format() {
    let (_chain, node) = base_chain();
    let install = Install::on(&node, "indexer.backfill = '1m'");
    let server = install.serve();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"{}").unwrap();
    let gzip = gzip.finish().unwrap();
    let post = |path, coding, body: &[u8]| {
        server.request("POST", path, &[("content-encoding", coding)], body)
    };
    let deep = "[".repeat(128) + &"]".repeat(128);
    let wide = format!("[{}0]", "0,".repeat(150_000));
    for (path, place) in [
        ("/v1/check", "/detail"),
        ("/preflight", "/message"),
        ("/api/challenge", "/error"),
        ("/mcp", "/error/message"),
    ] {
        for (coding, body, status, naming) in [
            ("gzip", &gzip[..], 415, "Content-Encoding"),
            ("identity", deep.as_bytes(), 400, "recursion limit"),
        ] {
            let reply = post(path, coding, body);
            let said = reply.json.pointer(place).map(ToString::to_string);
            let is_named = said.is_some_and(|said| said.contains(naming));
            assert!(reply.status == status && is_named, "{path}: {}", reply.json);
        }
    }
    let too_wide = post("/mcp", "identity", wide.as_bytes());
    assert!(too_wide.status == 400 && too_wide.json.to_string().contains("150000 values"));
    // To the verifier, JSON that is past a limit is a report that does not hold.
    assert_eq!(
        post("/v1/verify", "gzip", &gzip).json["error"],
        "bad_encoding"
    );
    let verdict = post("/v1/verify", "identity", deep.as_bytes()).json;
    assert!(verdict["valid"] == false && verdict.to_string().contains("127 deep"));

    for page in ["/", "/verify-report", "/self-check/x402"] {
        let reply = post(page, "gzip", &gzip);
        assert!(reply.status == 415 && reply.bytes.starts_with(b"<!DOCTYPE"));
        let reply = post(page, "identity", "a=&".repeat(33).as_bytes());
        let text = String::from_utf8(reply.bytes).unwrap();
        assert!(reply.status == 400 && text.contains("over 32 fields"));
    }

    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call",
        "params":{"name":"coldread_check","arguments":{"url":"a","url":"b"}}}"#;
    let result = post("/mcp", "identity", call.as_bytes()).json["result"].take();
    assert!(result["isError"] == true && result.to_string().contains("twice"));
}

#[test]
fn too_many_or_too_large_headers_are_refused() {
    let (_chain, node) = base_chain();
    let install = Install::on(&node, "indexer.backfill = '1m'");
    let server = install.serve();
    let status = |count| {
        let headers = vec![("x-padding", "a"); count];
        server.request("GET", "/health", &headers, &[]).status
    };
    assert_eq!([status(90), status(101)], [200, 431]);

    // The server reads all of these bytes, so that no reset can overtake its answer.
    let start = "GET /health HTTP/1.1\r\nx-padding: ";
    let head = start.to_owned() + &"a".repeat((64 << 10) - start.len());
    let mut stream = std::net::TcpStream::connect(&server.url["http://".len()..]).unwrap();
    stream.write_all(head.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 431"), "{answer}");
}
