//! A query or a body may hold a key. Only its sender and the operator may see it again.

mod reports;
pub mod walk;

use coldread::sim::web::{Page, seller};
use serde_json::Value;

use crate::harness::shop::{Shop, pay_to};

/// Lowercase letters only, so that no encoding, escaping or search index changes it.
const SECRET: &str = "xyzzyplugh";
const TOKEN: &str = "the-operators-token";
const WITH_TOKEN: [(&str, &str); 1] = [("authorization", "Bearer the-operators-token")];
/// A refusal for too many requests would hide what the route shows.
pub const UNLIMITED: &str = "api.checks_per_minute = 0\napi.host_checks_per_minute = 0\n\
    gate.per_minute = 0\nmarket.per_minute = 0\n\
    selfcheck.x402_per_10_minutes = 0\nselfcheck.x402_per_host_per_hour = 0\n\
    selfcheck.challenges_per_5_minutes = 0\nselfcheck.proofs_per_5_minutes = 0";

fn settings(more: &str) -> String {
    format!("api.tokens = ['{TOKEN}']\n{UNLIMITED}\n{more}")
}

/// A seller that repeats the request's URL and body in the text of its terms.
fn sell_with_echo(shop: &Shop, place: &str) {
    shop.web.handle(place, |hit| {
        let echo = format!("{} {}", hit.target, hit.body);
        let mut terms = seller::terms(&format!("https://{}", hit.target), pay_to());
        terms["resource"]["description"] = format!("Tea for {echo}").into();
        terms["error"] = format!("payment is required for {echo}").into();
        terms["accepts"][0]["extra"]["memo"] = echo.into();
        Page::payment_required(&terms)
    });
}

fn digest_of(answer: &Value) -> &str {
    answer["digest"]["hex"].as_str().unwrap()
}

/// The query of a private report's link, with its `?`.
fn link_query(answer: &Value) -> &str {
    let link = answer["report_url"].as_str().unwrap();
    &link[link.find('?').expect("a private link")..]
}
