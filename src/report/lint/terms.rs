//! The terms as a whole: how they travel, their version, and their entries side by side.

use std::collections::HashSet;

use alloy::primitives::U256;
use url::Url;

use super::finding::{Level, LintFindings};
use super::{entry, resource};
use crate::net::Response;
use crate::util::json;
use crate::x402::offer::{Client, Offer};
use crate::x402::{Carrier, Challenge, Entry, HeaderForm, MAX_ENTRIES, TermsReading, same_account};

const SEND_STANDARD: &str =
    "Send the terms once, as JSON in standard, padded base64, in the PAYMENT-REQUIRED header.";

pub fn lint(
    asked: &Url,
    response: &Response,
    reading: &TermsReading,
    offer: &Offer,
    out: &mut LintFindings,
) {
    let Some(challenge) = &reading.challenge else {
        let mut message = "The 402 holds no x402 terms that can be read.".to_owned();
        if let Err(error) = &response.body {
            message += &format!(" Its body was not read: {error}.");
        }
        out.error("X101", message).fix(SEND_STANDARD);
        return;
    };
    if let Some(form) = reading.header_form {
        lint_header_form(form, out);
    }
    lint_version(challenge, response, out);
    if challenge.is_sign_in_only() {
        out.warn(
            "X211",
            "The route asks for a wallet sign-in and sells nothing, so there are no terms to judge.",
        )
        .fix("Nothing is wrong if the route is free. Buyers: check a route that has a price.");
        return;
    }
    lint_accepts(challenge, offer, out);
    resource::lint(challenge, [asked, &response.url], out);
    if let Some(copy) = &reading.body_copy
        && contradicts(copy, challenge)
    {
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
    if challenge.has_broken_text {
        out.info(
            "X212",
            "Some text in the terms is not valid Unicode, which strict readers refuse.",
        )
        .fix("Encode the terms as UTF-8, and cut text only between whole characters.");
    }
    if challenge.extension("bazaar").is_null() {
        out.info(
            "X131",
            "There is no bazaar extension, so directories cannot describe the call.",
        )
        .fix("Add extensions.bazaar with an example input and output.");
    }
}

fn lint_header_form(form: HeaderForm, out: &mut LintFindings) {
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

fn lint_version(challenge: &Challenge, response: &Response, out: &mut LintFindings) {
    match (challenge.version(), challenge.carrier) {
        (None, _) => {
            out.error("X102", "x402Version is not the number 1 or 2.")
                .fix("Send \"x402Version\": 2.")
                .found(&challenge.raw["x402Version"]);
        }
        (Some(1), Carrier::Body | Carrier::ToolResult) => {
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
        (Some(_), Carrier::Header | Carrier::ToolResult) => {}
    }
    if challenge.carrier == Carrier::Body && !response.is_marked("json") {
        out.warn(
            "X006",
            "The terms are in a body that is not marked as JSON.",
        )
        .fix("Send Content-Type: application/json.");
    }
}

fn lint_accepts(challenge: &Challenge, offer: &Offer, out: &mut LintFindings) {
    let accepts = json::items(&challenge.raw["accepts"]);
    if accepts.is_empty() {
        out.error("X110", "accepts is missing, empty or not a list.")
            .fix("List at least one way to pay in accepts.");
    } else if accepts.len() > MAX_ENTRIES {
        let message = format!(
            "accepts has over {MAX_ENTRIES} entries; clients refuse that, \
             and the rest were not read."
        );
        out.error("X110", message).fix("Offer fewer ways to pay.");
    }

    lint_entries(offer, out);

    let pay_tos: HashSet<String> = challenge.entries.iter().map(Entry::pay_to_key).collect();
    if pay_tos.len() > 1 {
        out.info(
            "X120",
            format!("The entries name {} different payees.", pay_tos.len()),
        )
        .fix("Buyers: check the payTo of the entry that you will use.");
    }
}

/// Clients take the first entry that they can, so what comes after a good one matters less.
fn lint_entries(offer: &Offer, out: &mut LintFindings) {
    let one_is_payable = offer.options.iter().any(|option| option.is_payable());
    let mut follows_a_good_one = false;
    for (index, option) in offer.options.iter().enumerate() {
        let is_for_few = option.client == Client::Unknown || option.is_on_testnet();
        let is_a_spare = follows_a_good_one && is_for_few;
        follows_a_good_one |= option.is_payable() && !is_for_few;
        for mut finding in entry::lint(option).0 {
            finding.severity = match finding.severity {
                Level::Error if one_is_payable => Level::Warn,
                // A finding about the price (X115) stays a warning, even on a spare entry.
                Level::Warn if is_a_spare && finding.id != "X115" => Level::Info,
                level => level,
            };
            finding.at(&format!("accepts[{index}]"));
            out.0.push(finding);
        }
    }
}

/// An entry, read once: each of up to 1,024 is compared with each of as many more.
struct ComparedEntry<'a> {
    network: &'a str,
    asset: &'a str,
    pay_to: &'a str,
    units: Option<U256>,
}

impl<'a> ComparedEntry<'a> {
    fn of(entry: &'a Entry) -> Self {
        Self {
            network: entry.network(),
            asset: entry.asset(),
            pay_to: entry.pay_to(),
            units: entry.units(),
        }
    }

    /// On a network that the header lacks, only the payee and the price are compared.
    fn is_among(&self, header: &[Self]) -> bool {
        let fits = |own: &str, other: &str| own.is_empty() || same_account(own, other);
        let is_offered = header.iter().any(|other| other.network == self.network);
        header.iter().any(|other| {
            (self.units.is_none() || self.units == other.units)
                && fits(self.pay_to, other.pay_to)
                && (!is_offered || (self.network == other.network && fits(self.asset, other.asset)))
        })
    }
}

/// A body may hold fewer entries or fewer fields than the header, but nothing else.
fn contradicts(body: &Challenge, header: &Challenge) -> bool {
    let header: Vec<ComparedEntry> = header.entries.iter().map(ComparedEntry::of).collect();
    let mut copies = body.entries.iter().map(ComparedEntry::of);
    copies.any(|copy| !copy.is_among(&header))
}
