//! The terms as a whole: how they travel, their version and their resource.

use std::collections::HashSet;

use url::Url;

use super::entry;
use super::finding::{Findings, Level};
use crate::json;
use crate::net::{Response, host_of};
use crate::report::evidence::Evidence;
use crate::x402::{Carrier, Challenge, Entry, HeaderForm, MAX_ENTRIES, same_account};

const SEND_STANDARD: &str =
    "Send the terms once, as JSON in standard, padded base64, in the PAYMENT-REQUIRED header.";

pub fn lint(evidence: &Evidence, response: &Response, out: &mut Findings) {
    let reading = &evidence.answers.chosen.reading;
    let Some(challenge) = &reading.challenge else {
        let cause = response
            .body
            .as_ref()
            .err()
            .map(|error| format!(" Its body was not read: {error}."));
        out.error(
            "X101",
            format!(
                "The 402 holds no x402 terms that can be read.{}",
                cause.unwrap_or_default()
            ),
        )
        .fix(SEND_STANDARD);
        return;
    };
    if let Some(form) = reading.header_form {
        lint_header_form(form, out);
    }
    lint_version(challenge, response, out);
    lint_accepts(challenge, out);
    if challenge.version() == Some(2) {
        lint_resource(challenge, [&evidence.request.url, &response.url], out);
    }
    let mut copied = reading.body_copy.iter().flat_map(|copy| &copy.entries);
    if copied.any(|entry| contradicts(entry, &challenge.entries)) {
        out.error(
            "X204",
            "The header and the body name different payees or prices, so \
            what a buyer pays depends on its client.",
        )
        .fix("Build both from the same terms, or send {} as the body.");
    }
    if challenge.has_repeated_key {
        out.warn(
            "X205",
            "The terms repeat a JSON key, and clients differ on which value counts.",
        )
        .fix("Send each key once.");
    }
    if evidence.pay_to_rotates {
        out.info(
            "X206",
            "The payTo rotates: a second request named another. The \
            payee fingerprint cannot stay fresh.",
        )
        .fix("Nothing is wrong. A fixed payTo would let buyers see a payment history.");
    }
    if challenge.extension("bazaar").is_null() {
        out.info(
            "X131",
            "There is no bazaar extension, so directories cannot describe the call.",
        )
        .fix("Add extensions.bazaar with an example input and output.");
    }
}

fn lint_header_form(form: HeaderForm, out: &mut Findings) {
    let finding = match form {
        HeaderForm::Standard => return,
        HeaderForm::Unpadded => out.warn(
            "X201",
            "The header's base64 lacks its padding, which strict decoders refuse.",
        ),
        HeaderForm::UrlSafe => out.error(
            "X202",
            "The header is base64url, which the reference TypeScript client cannot read.",
        ),
        HeaderForm::PlainJson => out.error(
            "X202",
            "The header is plain JSON, and clients expect base64.",
        ),
        HeaderForm::Repeated => out.error(
            "X202",
            "The header is sent more than once, and clients cannot read the joined lines.",
        ),
        HeaderForm::Unreadable => out.warn(
            "X101",
            "The header holds no usable terms, so the body's were read.",
        ),
    };
    finding.fix(SEND_STANDARD);
}

fn lint_version(challenge: &Challenge, response: &Response, out: &mut Findings) {
    match (challenge.version(), challenge.carrier) {
        (None, _) => {
            out.error("X102", "x402Version is not the number 1 or 2.")
                .fix("Send \"x402Version\": 2.")
                .found(&challenge.raw["x402Version"]);
        }
        (Some(1), Carrier::Body) => {
            out.info("X102", "The terms are x402 version 1, the older format.")
                .fix("Move to version 2 when you can.");
        }
        (Some(1), Carrier::Header) => {
            out.warn(
                "X102",
                "Version 1 terms are in the header, and version 1 clients read only the body.",
            )
            .fix("Send version 2 in the header, or version 1 as the body.");
        }
        (Some(_), Carrier::Body) => {
            out.error(
                "X103",
                "Version 2 terms are in the body only, and version 2 clients read only the header.",
            )
            .fix(SEND_STANDARD);
        }
        (Some(_), Carrier::Header) => {}
    }
    let is_json = response
        .header("content-type")
        .is_some_and(|kind| kind.to_lowercase().contains("json"));
    if challenge.carrier == Carrier::Body && !is_json {
        out.warn(
            "X006",
            "The terms are in a body that is not marked as JSON.",
        )
        .fix("Send Content-Type: application/json.");
    }
}

fn lint_accepts(challenge: &Challenge, out: &mut Findings) {
    let accepts = json::items(&challenge.raw["accepts"]);
    if accepts.is_empty() {
        out.error("X110", "accepts is missing, empty or not a list.")
            .fix("List at least one way to pay in accepts.");
    } else if accepts.len() > MAX_ENTRIES {
        out.error(
            "X110",
            format!(
                "accepts has over {MAX_ENTRIES} entries; clients \
            refuse that, and the rest were not read."
            ),
        )
        .fix("Offer fewer ways to pay.");
    }

    let by_entry: Vec<Findings> = challenge.entries.iter().map(entry::lint).collect();
    let one_is_payable = by_entry
        .iter()
        .any(|findings| findings.count(Level::Error) == 0);
    for (index, findings) in by_entry.into_iter().enumerate() {
        for mut finding in findings.0 {
            if one_is_payable {
                finding.severity = finding.severity.max(Level::Warn);
            }
            finding.at(&format!("accepts[{index}]"));
            out.0.push(finding);
        }
    }

    let pay_tos: HashSet<String> = challenge.entries.iter().map(Entry::pay_to_key).collect();
    if pay_tos.len() > 1 {
        out.info(
            "X120",
            format!("The entries name {} different payTos.", pay_tos.len()),
        )
        .fix("Buyers: check the payTo of the entry that you will use.");
    }
}

fn lint_resource(challenge: &Challenge, served_at: [&Url; 2], out: &mut Findings) {
    let resource = &challenge.raw["resource"];
    let url = resource["url"]
        .as_str()
        .and_then(|url| Url::parse(url).ok());
    let fault = match url {
        None => Some("resource.url is missing or is not a full URL."),
        Some(url) if served_at.iter().all(|own| host_of(own) != host_of(&url)) => {
            Some("resource.url is on another host.")
        }
        Some(_) => None,
    };
    if let Some(message) = fault {
        out.warn("X130", message)
            .fix("Set resource.url to the public URL of this route.")
            .at("resource")
            .found(&resource["url"]);
    }
    if resource.is_object() && resource["description"].as_str().is_none_or(str::is_empty) {
        out.info("X130", "The resource has no description.")
            .fix("Say in resource.description what the buyer gets.")
            .at("resource");
    }
}

/// A body may hold fewer entries or fewer fields than the header, but nothing else.
fn contradicts(copy: &Entry, header: &[Entry]) -> bool {
    let on_network = |entry: &&Entry| entry.network() == copy.network();
    let is_offered = header.iter().any(|entry| on_network(&entry));
    let agrees = |entry: &Entry| {
        (copy.pay_to().is_empty() || same_account(copy.pay_to(), entry.pay_to()))
            && (copy.units().is_none() || copy.units() == entry.units())
            && (!is_offered || copy.asset().is_empty() || same_account(copy.asset(), entry.asset()))
    };
    !header
        .iter()
        .filter(|entry| !is_offered || on_network(entry))
        .any(agrees)
}
