//! The start page's field, the report page and the verifier.

use coldread::sim::wallet;
use serde_json::json;

use super::{ask, submit, visit};
use crate::harness::notary::Notary;
use crate::harness::shop::{Shop, URL, terms};

#[test]
fn the_field_takes_a_url_an_address_or_a_digest() {
    let shop = Shop::open("");
    let server = shop.install.serve();
    let enter = |text: &str| submit(&server, "/", &[("q", text)]);
    let report = enter(" shop.example/api ").location;
    visit(&server, &report).assert_shows(
        200,
        &[
            URL,
            "Holds",
            "Anchoring is turned off",
            "What was not checked",
        ],
    );
    let digest = report.strip_prefix("/report/").unwrap();
    assert_eq!(enter(&digest.to_uppercase()).location, report);
    let address = wallet("shop");
    assert_eq!(
        enter(&address.to_string()).location,
        format!("/address/{address:#x}")
    );
    enter("0x1234").assert_shows(400, &["40 hex digits", "value=\"0x1234\""]);

    let elsewhere = wallet("other").to_string();
    let wrong_payee = submit(&server, "/", &[("q", URL), ("pay_to", &elsewhere)]);
    visit(&server, &wrong_payee.location).assert_shows(200, &["Red flags", "E005", "Fix:"]);
}

#[test]
fn what_a_seller_or_caller_wrote_stays_text() {
    const MARKUP: &str = "\"><a href=javascript:alert(1)>";
    let shop = Shop::open("");
    let mut terms = terms();
    for field in ["scheme", "network", "asset", "payTo", "amount"] {
        terms["accepts"][0][field] = MARKUP.into();
    }
    shop.sell(&terms);
    let server = shop.install.serve();
    let body = json!({ "note": MARKUP }).to_string();
    let report = submit(&server, "/", &[("q", URL), ("body", &body)]).location;
    let closing = format!("</textarea>{MARKUP}");
    for page in [
        visit(&server, &report),
        submit(&server, "/", &[("q", MARKUP), ("body", &closing)]),
        submit(&server, "/verify-report", &[("report", &closing)]),
    ] {
        assert!(page.text.contains("&lt;a href=javascript:alert(1)&gt;"));
        assert!(
            !page.text.contains("<a href=javascript") && !page.text.contains("href=\"https://shop")
        );
    }
}

#[test]
fn a_report_that_is_not_stored_is_shown_with_its_only_copy() {
    let shop = Shop::open("reports.stored_per_day = 1\napi.queries_per_minute = 1");
    let server = shop.install.serve();
    let lookups = [(); 2].map(|()| server.get("/v1/stats").status);
    assert_eq!(lookups, [200, 429]);
    // The cap starts over at midnight.
    let mut pages = (0..3).map(|_| submit(&server, "/", &[("q", URL)]));
    let unstored = pages.find(|page| page.status != 303).unwrap();
    unstored.assert_shows(
        200,
        &[
            "Keep this copy",
            "Holds",
            "href=\"data:application/json;base64,",
        ],
    );
}

#[test]
fn the_verifier_tells_a_sound_report_from_a_changed_or_a_strangers() {
    let (shop, stranger) = (Shop::open(""), Shop::open(""));
    let server = shop.install.serve();
    let page = submit(&server, "/", &[("q", URL)]).location;
    let report = visit(&server, &format!("{page}/report.json")).text;
    let paste = |text: &str| submit(&server, "/verify-report", &[("report", text)]);
    paste(&report).assert_shows(200, &["The report holds"]);
    paste(&report.replace("shop.example", "evil.example")).assert_shows(200, &["does not hold"]);
    paste(&stranger.save_report().to_string()).assert_shows(200, &["not by a trusted key"]);
    paste("{}").assert_shows(200, &["does not hold", "There is no report"]);
    paste("{").assert_shows(400, &["not JSON"]);
    paste("").assert_shows(400, &["Paste a report"]);

    let upload = |ending: &str| {
        let head = "--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"r.json\"";
        let form = format!("{head}\r\n\r\n\u{feff}{report}{ending}");
        let kind = ("content-type", "multipart/form-data; boundary=x");
        ask(&server, "POST", "/verify-report", &[kind], form.as_bytes())
    };
    upload("\r\n--x--\r\n").assert_shows(200, &["The report holds"]);
    upload("").assert_shows(400, &["did not arrive whole"]);
}

#[test]
fn the_anchor_is_shown_as_it_stands_and_a_proof_once_there_is_one() {
    let notary = Notary::start();
    let shop = Shop::open(&notary.settings("anchor.schedule = '0 0 29 2 *'"));
    let server = shop.install.serve();
    let page = submit(&server, "/", &[("q", URL)]).location;
    let proof = format!("{page}/proof.ots");
    let pending = visit(&server, &page);
    assert!(pending.text.contains("Pending") && !pending.text.contains(&proof));
    visit(&server, &proof).assert_shows(404, &["No proof"]);

    shop.install.json(&["anchor"]);
    visit(&server, &page).assert_shows(200, &["Stamped", &proof]);
    notary.calendars[0].mine(1_800_000_000);
    shop.install.json(&["anchor"]);
    visit(&server, &page).assert_shows(200, &["Confirmed", "Bitcoin block 1 "]);
    assert_eq!(
        server.get(&proof).bytes,
        server.get(&format!("/v1{page}/proof")).bytes
    );
}
