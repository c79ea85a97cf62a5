//! What the terms say is for sale. Version 2 says it once, and version 1 in each entry.

use serde_json::Value;
use url::Url;

use super::finding::LintFindings;
use crate::net::host_of;
use crate::x402::{Carrier, Challenge, schema};

/// Coinbase's facilitator refuses a payment that echoes a longer one.
pub const MAX_DESCRIPTION_CHARS: usize = 500;

pub fn lint(challenge: &Challenge, served_at: [&Url; 2], out: &mut LintFindings) {
    let url_fault = |url: &Url| {
        let names_a_tool = challenge.carrier == Carrier::ToolResult && url.scheme() == "mcp";
        let is_here = served_at.iter().any(|own| host_of(own) == host_of(url));
        let is_served_securely = served_at.iter().all(|own| own.scheme() == "https");
        if !is_here && !names_a_tool {
            Some("is on another host")
        } else if url.scheme() == "http" && is_served_securely {
            Some("is http://, though the route is served over https")
        } else {
            None
        }
    };
    match challenge.version() {
        Some(1) => {
            for (index, entry) in challenge.entries.iter().enumerate() {
                let place = format!("accepts[{index}]");
                lint_url("resource", entry.field("resource"), url_fault, &place, out);
                lint_description(entry.field("description"), &place, out);
            }
        }
        Some(_) => {
            let resource = &challenge.raw["resource"];
            lint_url("resource.url", &resource["url"], url_fault, "resource", out);
            if resource.is_object() {
                lint_description(&resource["description"], "resource", out);
                lint_other_fields(challenge, out);
            }
        }
        None => {}
    }
}

fn lint_url(
    name: &str,
    value: &Value,
    url_fault: impl Fn(&Url) -> Option<&'static str>,
    place: &str,
    out: &mut LintFindings,
) {
    let fault = match value.as_str().and_then(|url| Url::parse(url).ok()) {
        None => Some("is missing or is not a full URL"),
        Some(url) => url_fault(&url),
    };
    let Some(fault) = fault else {
        return;
    };
    out.warn("X130", format!("{name} {fault}."))
        .fix(format!("Set {name} to the public URL of this route."))
        .at(place)
        .found(value);
}

fn lint_description(value: &Value, place: &str, out: &mut LintFindings) {
    let finding = match value.as_str().unwrap_or_default().chars().count() {
        0 => out
            .info("X130", "The resource has no description.")
            .fix("Say in description what the buyer gets."),
        1..=MAX_DESCRIPTION_CHARS => return,
        length => {
            let message = format!(
                "The description has {length} characters, and Coinbase's facilitator \
                 refuses every payment past {MAX_DESCRIPTION_CHARS}."
            );
            out.warn("X210", message).fix(format!(
                "Shorten the description: cut it to {MAX_DESCRIPTION_CHARS} characters."
            ))
        }
    };
    finding.at(place);
}

/// A buyer echoes `resource` in its payment, where the same schema may be applied to it.
fn lint_other_fields(challenge: &Challenge, out: &mut LintFindings) {
    let problems = schema::problems(&challenge.raw);
    let is_other = |problem: &&String| {
        problem.starts_with("resource.") && !problem.starts_with("resource.url")
    };
    if let Some(problem) = problems.iter().find(is_other) {
        out.warn("X130", format!("The official schema refuses {problem}."))
            .fix("Correct that field, or leave it out.")
            .at("resource");
    }
}
