use coldread::sim::wallet;
use coldread::sim::web::{Page, seller};

use super::github::Repo;
use super::{Rig, Server};

fn submit(server: &Server, check: &str, fields: &[(&str, &str)]) -> (u16, String) {
    let form = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .finish();
    let headers = [("content-type", "application/x-www-form-urlencoded")];
    let reply = server.request(
        "POST",
        &format!("/self-check/{check}"),
        &headers,
        form.as_bytes(),
    );
    (reply.status, String::from_utf8(reply.bytes).unwrap())
}

#[test]
fn every_form_runs_its_check_and_foreign_text_stays_text() {
    let rig = Rig::new("selfcheck.repo_anonymous = true");
    let server = rig.serve(&[]);
    let home = String::from_utf8(server.get("/self-check").bytes).unwrap();
    assert_eq!(home.matches("<form").count(), 4);

    let (url, owner) = ("https://shop.example/api", wallet("shop"));
    rig.web.serve(
        "shop.example/api",
        Page::payment_required(&seller::terms(url, owner)),
    );
    let (status, page) = submit(&server, "x402", &[("url", url), ("method", "POST")]);
    assert!(status == 200 && page.contains("reaches level 0"), "{page}");
    let (status, page) = submit(&server, "x402", &[("url", "\"><script>")]);
    assert!(
        status == 400 && page.contains("&quot;&gt;&lt;script&gt;") && !page.contains("<script")
    );

    let owner = owner.to_string();
    let claim = [
        ("endpoint", url),
        ("ownerAddress", &owner),
        ("method", "dns-txt"),
        ("validDays", ""),
    ];
    let (_, page) = submit(&server, "challenge", &claim);
    let token = &page[page.find("tok_").unwrap()..][..68];
    assert!(
        submit(&server, "ownership", &claim)
            .1
            .contains("Not proven")
    );
    rig.web
        .names
        .set_txt("_endpoint-attest.shop.example", token);
    assert!(
        submit(&server, "ownership", &claim)
            .1
            .contains("The host is proven")
    );

    Repo::new(&rig.web, "a/b", &[("<script>/Cargo.lock", "")]);
    let (status, page) = submit(&server, "repo", &[("repo", "a/b")]);
    assert!(
        status == 200 && page.contains("&lt;script&gt;/Cargo.lock") && !page.contains("<script")
    );
    assert!(page.contains("not a compliance check"));
}

#[test]
fn only_listed_origins_may_read_the_routes() {
    let rig = Rig::new("selfcheck.allowed_origins = ['https://shop.example']");
    let server = rig.serve(&[]);
    let (listed, other) = ("https://shop.example", "https://other.example");
    for (method, path, origin, allowed) in [
        ("GET", "/api/health", listed, Some(listed)),
        ("OPTIONS", "/api/challenge", listed, Some(listed)),
        ("POST", "/api/challenge", listed, Some(listed)),
        ("GET", "/api/health", other, None),
        ("OPTIONS", "/api/challenge", other, None),
        ("GET", "/api/health", "http://shop.example", None),
        ("GET", "/api/health", "null", None),
        ("GET", "/health", other, Some("*")),
    ] {
        let reply = server.request(method, path, &[("origin", origin)], &[]);
        let header = reply.headers.get("access-control-allow-origin");
        let header = header.map(|value| value.to_str().unwrap());
        assert_eq!(header, allowed, "{method} {path} from {origin}");
    }
}

#[test]
fn a_check_that_is_off_has_no_form() {
    let rig = Rig::new("selfcheck.ownership = false");
    let home = String::from_utf8(rig.serve(&[]).get("/self-check").bytes).unwrap();
    assert!(home.matches("<form").count() == 1 && home.contains("switched off"));
}
