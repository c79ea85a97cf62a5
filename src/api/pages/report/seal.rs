//! A report's signature and anchor, and its downloads.

use maud::{Markup, html};

use crate::api::pages::widgets::{Tone, badge, count, fact, sentence};
use crate::report::AnchorStatus;
use crate::report::stored::{Anchor, StoredAnswer};
use crate::verify::VerifyVerdict;

pub fn render(answer: &StoredAnswer, holds: &VerifyVerdict, copy: &str) -> Markup {
    let digest = &answer.digest.hex;
    let has_proof = answer.anchor.proof_url.is_some();
    let signature = html! {
        @if holds.is_valid() { (badge(Tone::Good, "Holds")) } @else { (badge(Tone::Bad, "Does not hold")) }
        @for problem in &holds.problems { small { (sentence(problem)) } }
        small { "By the key " code { (&answer.signature.key_id) } }
    };
    html! {
        section.card {
            h2 { "Signature and timestamp" }
            dl.facts {
                (fact("Signature", signature))
                (fact("Timestamp", anchor(&answer.anchor)))
                (fact("Digest", super::digest(digest)))
            }
            p.row {
                a.button.quiet href=(copy) download=(format!("{digest}.json")) { "Download report" }
                @if has_proof {
                    a.button.quiet href=(format!("/report/{digest}/proof.ots")) { "Download proof" }
                }
            }
        }
    }
}

fn anchor(anchor: &Anchor) -> Markup {
    html! {
        @if let Some(note) = &anchor.note {
            (badge(Tone::Unknown, "None"))
            small { (sentence(note)) }
        } @else if let Some(height) = anchor.bitcoin_height {
            (badge(Tone::Good, "Confirmed"))
            small { "It existed before Bitcoin block " (count(height)) " was mined." }
        } @else if anchor.status == Some(AnchorStatus::Stamped) {
            (badge(Tone::Plain, "Stamped"))
            small { "The OpenTimestamps servers have it. No Bitcoin block is known to hold it yet." }
        } @else {
            (badge(Tone::Unknown, "Pending"))
            small { "Its proof can be downloaded here once this server has sent the day's reports to be timestamped." }
        }
    }
}
