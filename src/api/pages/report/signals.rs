//! A report's signals, worst first, each with what the seller can do about it.

use maud::{Markup, html};

use crate::api::pages::widgets::{Tone, badge, foreign, sentence};
use crate::report::overview::LINT_SIGNALS;
use crate::report::stored::{LintFinding, Signal, StoredReport};
use crate::report::{Level, Severity};

pub fn render(report: &StoredReport) -> Markup {
    let mut signals = Vec::from_iter(&report.signals);
    signals.sort_by_key(|signal| severity(signal).0);
    let findings = &report.parts.endpoint.findings;
    html! {
        section.card #signals {
            h2 { "Signals" }
            ul.findings { @for signal in signals { (item(signal, findings)) } }
        }
    }
}

/// Its place in the list, and its badge. One that this release does not know may be the worst.
fn severity(signal: &Signal) -> (u8, Tone, &'static str) {
    match signal.severity {
        Some(Severity::Red) => (1, Tone::Bad, "Red"),
        Some(Severity::Amber) => (2, Tone::Warn, "Amber"),
        Some(Severity::Good) => (3, Tone::Good, "Good"),
        Some(Severity::Info) => (4, Tone::Plain, "Note"),
        None => (0, Tone::Unknown, "Unknown"),
    }
}

fn item(signal: &Signal, findings: &[LintFinding]) -> Markup {
    let (_, tone, name) = severity(signal);
    let id = signal.id.as_str();
    let faults = findings
        .iter()
        .filter(|found| found.severity != Some(Level::Info));
    html! {
        li {
            (badge(tone, name))
            div {
                p { (sentence(&signal.text)) " " code.muted { (id) } }
                @if LINT_SIGNALS.contains(&id) {
                    @for fault in faults { (finding(fault)) }
                } @else if let Some(fix) = fix(id) {
                    p.fix { strong { "Fix: " } (fix) }
                }
            }
        }
    }
}

pub fn finding(finding: &LintFinding) -> Markup {
    let level = match finding.severity {
        Some(Level::Error) => "Error: ",
        Some(Level::Warn) => "Warning: ",
        _ => "",
    };
    html! {
        div.fix {
            p { strong { (level) } (&finding.message) " " code.muted { (&finding.id) } }
            @if let Some(found) = &finding.seller_text {
                p.muted {
                    "The seller sent " q { (foreign(found)) }
                    @if let Some(place) = &finding.place { " at " code { (place) } }
                }
            }
            p { strong { "Fix: " } (&finding.fix) }
        }
    }
}

fn fix(id: &str) -> Option<&'static str> {
    Some(match id {
        "E004" => "List every current payee in /.well-known/x402.",
        "E005" => "Do not pay until the seller confirms the address by another channel.",
        "S001" => "Sign each offer anew, for this URL and these exact terms.",
        "S003" => {
            "Sign with the payee's key, or list the key in /.well-known/did.json. \
             Send at most 32 offers."
        }
        "I001" => "Set the agent's wallet in the registry to the current payee.",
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::report::stored::read_part;

    #[test]
    fn signals_are_shown_worst_first_and_none_is_dropped() {
        let signals = ["info", "red", "novel"].map(|name| json!({ "severity": name, "id": name }));
        let page = super::render(&read_part(json!({ "signals": signals }))).0;
        let places = [">novel<", ">red<", ">info<"].map(|id| page.find(id).unwrap());
        assert!(places.is_sorted());
    }
}
