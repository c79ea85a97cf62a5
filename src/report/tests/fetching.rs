use std::io::Read;

use super::*;
use crate::util::json::sha256_hex;

fn redirect(to: &str) -> Page {
    Page::status(302).header("location", to)
}

#[tokio::test]
async fn a_private_listener_is_reached_neither_directly_nor_by_redirect() {
    let rig = Rig::new().await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    rig.web
        .names
        .set_addresses("inside.example", &[listener.local_addr().unwrap().ip()]);
    for host in [
        "127.0.0.1",
        "2130706433",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
        "localhost",
        "inside.example",
    ] {
        let url = format!("http://{host}:{port}/");
        assert!(
            matches!(
                rig.try_check(json!({ "url": url })).await,
                Err(CheckError::Refused(_))
            ),
            "{url}"
        );

        let report = rig.check_page(redirect(&url)).await;
        assert_eq!(report["overall"], "unreachable");
        assert_finds(&report, "X001", "redirect was refused");
    }
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn redirects_keep_the_method_and_end_after_three() {
    let rig = Rig::new().await;
    rig.web.handle("shop.example/moved", |hit| {
        if hit.body == "{}" {
            Page::payment_required(&terms())
        } else {
            Page::status(405)
        }
    });
    assert_eq!(
        faults(&rig.check_page(redirect("/moved")).await),
        "X004:warn"
    );
    assert_eq!(
        faults(&rig.check_page(redirect("/api")).await),
        "X001:error"
    );
}

#[tokio::test]
async fn a_connect_to_exception_still_verifies_the_certificate() {
    let other_web = Web::start(&[HOST]).await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let settings = other_web.settings(folder.path()).unwrap();
    let untrusted = settings.lines().find(|line| line.contains(":443")).unwrap();
    let report = Rig::with(&["other.example"], untrusted)
        .await
        .check(json!({ "url": URL }))
        .await;
    assert_finds(&report, "X001", "TLS");
    assert!(other_web.take_hits().is_empty());
}

#[tokio::test]
async fn a_dead_or_silent_host_gets_a_signed_report() {
    let rig = Rig::with(&[HOST], "[reports]\ndeadline = '300ms'").await;
    rig.web.serve(PLACE, Page::silence());
    for url in [URL, "https://nowhere.example/"] {
        let checked = json!(rig.try_check(json!({ "url": url })).await.unwrap());
        assert_eq!(signals(&checked["report"], 'E'), "E000:info E001:red");
        assert!(checked["signature"]["value"].is_string());
    }
}

#[tokio::test]
async fn a_part_that_times_out_does_not_fail_the_other_parts() {
    let rig = Rig::with(&[HOST], "[reports]\ndeadline = '5s'").await;
    rig.web.serve(
        "shop.example/.well-known/x402",
        Page::json(200, &json!({})).stalled_body(),
    );
    rig.web.serve(
        "shop.example/.well-known/agent-registration.json",
        Page::silence(),
    );
    let offer = OfferKey::eip712(WALLET, &seller::offer_payload(&terms()));
    let report = rig
        .check_terms(&seller::with_offers(terms(), &[offer]))
        .await;
    assert_eq!(
        labels(&report["signals"], |_| true),
        "E003:good S002:good I006:info P004:amber P015:info"
    );
    assert_eq!(report["freshness"]["discovery_status"], "unreadable");
}

#[tokio::test]
async fn size_limits_apply_to_headers_and_to_decompressed_bodies() {
    let rig = Rig::new().await;
    let mut bomb = Vec::new();
    flate2::read::GzEncoder::new(
        std::io::repeat(b' ').take(4 << 20),
        flate2::Compression::fast(),
    )
    .read_to_end(&mut bomb)
    .unwrap();
    let report = rig
        .check_page(
            Page::status(402)
                .header("content-encoding", "gzip")
                .body(bomb),
        )
        .await;
    assert_finds(&report, "X101", "over 256 KiB");

    let report = rig
        .check_page(Page::payment_required(&terms()).header("x-filler", &"a".repeat(140_000)))
        .await;
    assert_finds(&report, "X001", "over 128 KiB");
}

#[tokio::test]
async fn the_endpoint_is_read_once_and_repeated_once_without_payment() {
    let rig = Rig::new().await;
    rig.web
        .serve(PLACE, Page::payment_required(&terms()).body("first"));
    let report = rig
        .check(json!({ "url": format!("{URL}?q=a%20b"), "method": "get" }))
        .await;
    let hits = rig.web.take_hits();
    assert_eq!(
        hits.iter()
            .filter(|hit| hit.method == "GET" && hit.target == "shop.example/api?q=a%20b")
            .count(),
        2
    );
    for hit in &hits {
        assert_eq!(hit.headers["accept"], "application/json");
        assert!(
            hit.method != "POST"
                && !hit
                    .headers
                    .keys()
                    .any(|name| name.as_str().contains("payment"))
        );
    }
    assert_eq!(report["method_notes"]["subrequests_used"], hits.len());
    assert_eq!(
        report["freshness"]["fetch_evidence"][0]["body_sha256"],
        sha256_hex("first")
    );
}

#[tokio::test]
async fn the_operators_own_hosts_are_disclosed() {
    let rig = Rig::with(&[HOST], "[reports]\nown_domains = ['Shop.Example']").await;
    for (host, is_own) in [
        (HOST, true),
        ("eu.shop.example.", true),
        ("myshop.example", false),
    ] {
        let report = rig
            .check(json!({ "url": format!("https://{host}/") }))
            .await;
        assert_eq!(report["conflict_of_interest"].is_string(), is_own, "{host}");
    }
}
