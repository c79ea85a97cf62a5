//! The four parts of a report: terms, signed offers, identity, and who pays.

use maud::{Markup, html};

use super::card::{account, card, sent};
use super::{glance, payers, signals};
use crate::api::pages::widgets::{self, Tone, fact, foreign, sentence};
use crate::api::pages::wording::plain;
use crate::report::stored::{
    Identity, IdentityStatus, Offers, PartStatus, Parts, StoredReport, Subject,
};
use crate::report::{Binding, Level, LintVerdict};
use crate::x402::offers::OfferVerdict;

pub fn render(report: &StoredReport) -> Markup {
    let parts = &report.parts;
    let is_measured = parts.demand.status != Some(PartStatus::NotApplicable);
    html! {
        div.columns {
            (terms(&report.subject, parts))
            @if is_measured || parts.other_pay_tos.is_empty() { (payers::render(&parts.payers, &parts.demand)) }
            @for other in &parts.other_pay_tos { (payers::render(&other.payers, &other.demand)) }
            (offers(&parts.signed_offers))
            (identity(&parts.erc8004))
        }
    }
}

fn terms(subject: &Subject, parts: &Parts) -> Markup {
    let (lint, live, history) = (&parts.endpoint, &parts.live_challenge, &parts.history);
    let entries = &live.accepts;
    let state = match lint.verdict {
        _ if entries.is_empty() => (Tone::Unknown, "No terms"),
        Some(LintVerdict::Ok) => (Tone::Good, "Well formed"),
        Some(LintVerdict::Warn) => (Tone::Warn, "Warnings"),
        _ => (Tone::Bad, "Errors"),
    };
    let notes = lint.findings.iter();
    let notes = Vec::from_iter(notes.filter(|finding| finding.severity == Some(Level::Info)));
    let body = html! {
        p { (&subject.method) " " (foreign(&subject.url)) }
        @if let Some(status) = live.http_status {
            p {
                "The endpoint answered with HTTP status " (status)
                @if let Some(version) = live.x402_version { ", in x402 version " (version) }
                "."
            }
        }
        @if let Some(error) = &live.error { p { (sentence(error)) } }
        @for (place, entry) in (1..).zip(entries) {
            @if entries.len() > 1 { h3 { "Way to pay " (place) } }
            dl.facts {
                (fact("Price", glance::price(entry)))
                (account("Payee", &entry.pay_to))
                (fact("Network", glance::network(entry)))
                (sent("Token", &entry.asset))
                (sent("Payment scheme", &entry.scheme))
            }
        }
        @if let Some(more) = live.accepts_truncated { small { (more) " more are not shown." } }
        @if let hosts @ [_, ..] = &history.other_hosts[..] {
            p.muted {
                "Other hosts that named the same address:"
                @for host in hosts { " " (foreign(host)) }
            }
        }
        @if !notes.is_empty() {
            details {
                summary { (widgets::counted(notes.len() as u64, "suggestion")) " for the seller" }
                @for note in notes { (signals::finding(note)) }
            }
        }
    };
    card("Payment terms", state, body)
}

fn offers(part: &Offers) -> Markup {
    let results = &part.results;
    let any = |verdict| {
        results
            .iter()
            .any(|result| result.verdict.known == Some(verdict))
    };
    let all = |verdict| {
        results
            .iter()
            .all(|result| result.verdict.known == Some(verdict))
    };
    let state = if results.is_empty() {
        (Tone::Unknown, "None seen")
    } else if any(OfferVerdict::InvalidSignature) || any(OfferVerdict::Rejected) {
        (Tone::Bad, "Not valid")
    } else if all(OfferVerdict::ValidAuthorized) && part.offers_checked == part.offers_found {
        (Tone::Good, "Valid")
    } else {
        (Tone::Warn, "Unproven")
    };
    let body = html! {
        @if results.is_empty() {
            p { "No signed offer was seen. One is optional, and would commit the seller to its terms." }
        }
        @for result in results {
            p { (sentence(&result.summary)) }
            dl.facts {
                (fact("Result", html! { (plain(&result.verdict.text)) }))
                (account("Signer", &result.signer.address))
                (sent("Key", &result.signer.kid))
                (fact("Format", html! { (&result.format.to_uppercase()) }))
            }
        }
    };
    card("Signed offers", state, body)
}

fn identity(part: &Identity) -> Markup {
    use IdentityStatus::*;
    let state = match (part.status, part.binding) {
        (Some(Found), _) if part.wallet_matches_pay_to == Some(false) => {
            (Tone::Warn, "Another wallet")
        }
        (Some(Found), Some(Binding::TwoWay)) => (Tone::Good, "Bound both ways"),
        (Some(Found), Some(Binding::HostOnly)) => (Tone::Plain, "Named by the host"),
        (Some(Found), _) => (Tone::Warn, "Not bound to the host"),
        (Some(NonePublished), _) => (Tone::Unknown, "None published"),
        (Some(NotFound), _) => (Tone::Warn, "No such agent"),
        _ => (Tone::Unknown, "Not read"),
    };
    let body = html! {
        small { "A seller can register itself on the chain as an agent, under the ERC-8004 standard." }
        @for explanation in [&part.binding_meaning, &part.detail, &part.registration_error] {
            @if let Some(explanation) = explanation { p { (sentence(explanation)) } }
        }
        @if let Some(id) = &part.agent_id {
            dl.facts {
                (fact("Agent", html! { (id) @if let Some(chain) = part.chain_id { " on chain " (chain) } }))
                (sent("Name", &part.registration.name))
                (account("Owner", &part.owner))
                (account("Wallet", &part.agent_wallet))
                (sent("Registration", &part.agent_uri))
            }
        }
    };
    card("Registered identity", state, body)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::report::stored::read_part;
    use crate::util::json::name_of;

    #[test]
    fn an_offer_verdict_of_another_release_is_not_valid() {
        let shown =
            |verdict: &str| offers(&read_part(json!({ "results": [{ "verdict": verdict }] }))).0;
        assert!(shown(&name_of(OfferVerdict::ValidAuthorized)).contains("badge good"));
        assert!(shown("not_examined").contains("Unproven"));
    }
}
