//! A report's signals, worst first, each with what the seller can do about it.

use maud::{Markup, html};
use serde_json::Value;

use super::text;
use crate::api::pages::widgets::{Tone, badge, foreign};
use crate::json::items;

const SEVERITIES: [(&str, Tone, &str); 4] = [
    ("red", Tone::Bad, "Red"),
    ("amber", Tone::Warn, "Amber"),
    ("good", Tone::Good, "Good"),
    ("info", Tone::Plain, "Note"),
];
/// The signals that sum up the lint findings.
const LINT_FAULTS: [&str; 2] = ["E001", "E002"];

pub fn render(report: &Value) -> Markup {
    let signals = items(&report["signals"]);
    let findings = items(&report["parts"]["endpoint"]["findings"]);
    html! {
        section.card {
            h2 { "Signals" }
            ul.findings {
                @for (severity, tone, name) in SEVERITIES {
                    @for signal in signals.iter().filter(|signal| signal["severity"] == severity) {
                        @let id = text(&signal["id"]);
                        li {
                            (badge(tone, name))
                            div {
                                p { (text(&signal["text"])) " " code.muted { (id) } }
                                @if LINT_FAULTS.contains(&id) {
                                    @for fault in findings.iter().filter(|f| f["severity"] != "info") {
                                        (finding(fault))
                                    }
                                } @else if let Some(fix) = fix(id) {
                                    p.fix { strong { "Fix: " } (fix) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn finding(finding: &Value) -> Markup {
    let level = match text(&finding["severity"]) {
        "error" => "Error: ",
        "warn" => "Warning: ",
        _ => "",
    };
    html! {
        div.fix {
            p { strong { (level) } (text(&finding["message"])) " " code.muted { (text(&finding["id"])) } }
            @if let Some(found) = finding["seller_text"].as_str() {
                p.muted {
                    "The seller sent " q { (foreign(found)) }
                    @if let Some(place) = finding["where"].as_str() { " at " code { (place) } }
                }
            }
            p { strong { "Fix: " } (text(&finding["fix"])) }
        }
    }
}

fn fix(id: &str) -> Option<&'static str> {
    Some(match id {
        "E000" => "Check the URL. An unpaid request must get status 402 with the terms.",
        "E004" => "List every live payTo in /.well-known/x402.",
        "E005" => "Do not pay until the seller confirms the address by another channel.",
        "S001" => "Sign each offer anew, for this URL and these exact terms.",
        "S003" => {
            "Sign with the payTo's key, or list the key in /.well-known/did.json. \
             Send at most 32 offers."
        }
        "I001" => "Set the agent's wallet in the registry to the live payTo.",
        "I002" => "List the agent in /.well-known/agent-registration.json.",
        "I004" => "Check the agent's id and chain.",
        "I005" => "Register the agent, or remove it from /.well-known/agent-registration.json.",
        "I006" => "Check again later. If this stays, the file or the chain's RPC endpoint is down.",
        "P001" | "P002" | "P010" => {
            "Send test payments to another address, or on a test network. \
             The signal clears as they leave the window."
        }
        "P004" | "P015" => "The gap is on this server, not the seller's. Check again later.",
        _ => return None,
    })
}
