//! A report's signature and anchor, and its downloads.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{Markup, html};
use serde_json::Value;

use super::text;
use crate::api::pages::widgets::{Tone, badge, count, fact, sentence};
use crate::verify::Verdict;

pub fn render(answer: &Value, holds: &Verdict) -> Markup {
    let digest = text(&answer["digest"]["hex"]);
    let is_stored = answer["stored"] != false;
    let has_proof = answer["anchor"]["proof_url"].is_string();
    let copy = match is_stored {
        true => format!("/report/{digest}/report.json"),
        false => format!(
            "data:application/json;base64,{}",
            STANDARD.encode(answer.to_string())
        ),
    };
    let signature = html! {
        @if holds.is_valid() { (badge(Tone::Good, "Holds")) } @else { (badge(Tone::Bad, "Does not hold")) }
        @for problem in &holds.problems { small { (sentence(problem)) } }
        small { "Ed25519, key " code { (text(&answer["signature"]["key_id"])) } }
    };
    html! {
        section.card {
            h2 { "Signature and timestamp" }
            dl.facts {
                (fact("Signature", signature))
                (fact("Anchor", anchor(&answer["anchor"])))
                (fact("Digest", html! { span.hex { (digest) } }))
            }
            p.row {
                a.button.quiet href=(copy) download="report.json" { "Download report" }
                @if has_proof {
                    a.button.quiet href=(format!("/report/{digest}/proof.ots")) { "Download proof" }
                }
            }
        }
    }
}

fn anchor(anchor: &Value) -> Markup {
    html! {
        @if let Some(note) = anchor["note"].as_str() {
            (badge(Tone::Unknown, "None"))
            small { (sentence(note)) }
        } @else if let Some(height) = anchor["bitcoin_height"].as_u64() {
            (badge(Tone::Good, "Confirmed"))
            small { "It existed before Bitcoin block " (count(height)) " was mined." }
        } @else if anchor["status"] == "stamped" {
            (badge(Tone::Plain, "Stamped"))
            small { "OpenTimestamps calendars have it. No Bitcoin block is known to hold it yet." }
        } @else {
            (badge(Tone::Unknown, "Pending"))
            small { "Its proof can be downloaded here after the next anchoring run." }
        }
    }
}
