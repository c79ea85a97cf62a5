//! `/verify-report`: whether a pasted or uploaded report holds, and its proof.

use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::json;

use super::form::Form;
use super::layout::{Page, PageError};
use super::pasted::Pasted;
use super::report;
use super::widgets::{self, Tone, badge, fact, foreign, sentence, utc};
use crate::anchor::MAX_PROOF_BYTES;
use crate::api::body::Upload;
use crate::api::error::ApiError;
use crate::api::extract::Visit;
use crate::app::{App, Caller, EnvelopeInput};
use crate::report::stored::{StoredAnswer, StoredReport};
use crate::verify::proof::{ProofStatus, ProofVerdict};
use crate::verify::{MAX_ENVELOPE_BYTES, Received, VerifyVerdict};

const PATH: &str = "/verify-report";
/// With room for the form's own framing.
const MAX_FORM_BYTES: usize = MAX_ENVELOPE_BYTES + MAX_PROOF_BYTES + 4096;

pub async fn show() -> Page {
    page(html! {}, "")
}

pub async fn judge(
    Visit { app, caller }: Visit,
    headers: HeaderMap,
    mut upload: Upload,
) -> Response {
    let form = match Form::read_upload(&headers, &mut upload, MAX_FORM_BYTES).await {
        Ok(form) => form,
        Err(error) => return refuse(error, ""),
    };
    let pasted = form.text("report");
    match examine(&app, caller, &form).await {
        Ok(outcome) => page(outcome, &pasted).into_response(),
        Err(error) => refuse(error, &pasted),
    }
}

async fn examine(app: &App, caller: Caller, form: &Form) -> Result<Markup, ApiError> {
    let envelope = match Pasted::read(&form.text("report"), "") {
        Ok(Pasted::Report(link) | Pasted::Hash(link)) if form.bytes("file").is_empty() => {
            Received::Readable(json!(app.report(caller, link.into()).await?))
        }
        _ => receive(form)?,
    };
    let report = StoredAnswer::read(envelope.envelope()).report;
    let input = EnvelopeInput { envelope };
    let (verdict, proof) = match form.bytes("proof") {
        [] => (app.verify(caller, input).await?, None),
        file => app.verify_with_proof(caller, input, file).await?,
    };
    Ok(html! {
        (headline(&verdict))
        (findings(&report, &verdict, proof.as_ref()))
        @if verdict.holds_apart_from_proof() {
            (report::glance::render(&report))
            (report::staleness(&report))
            (not_checked(proof.is_some_and(|proof| proof.time.is_some())))
        }
    })
}

fn refuse(error: ApiError, pasted: &str) -> Response {
    let error = PageError(error);
    error.respond_with(page(error.notice(), pasted))
}

fn receive(form: &Form) -> Result<Received, ApiError> {
    let refusal = |why| Err(ApiError::bad_request(why));
    let text = match (form.text("report"), form.bytes("file")) {
        (pasted, []) if pasted.is_empty() => return refusal("paste a report, or choose its file"),
        (pasted, []) => Some(pasted),
        (pasted, file) if pasted.is_empty() => crate::util::text::decode(file),
        _ => return refusal("you gave both a pasted report and a file; give only one of them"),
    };
    match text {
        None => refusal("the file is not UTF-8 or UTF-16 text; a proof goes in its own field"),
        Some(text) if text.len() > MAX_ENVELOPE_BYTES => refusal("the report is over 1 MiB"),
        Some(text) => Received::read(text.as_bytes())
            .map_err(|cause| ApiError::bad_request(format!("that is not JSON: {cause}"))),
    }
}

fn page(outcome: Markup, pasted: &str) -> Page {
    let body = html! {
        h1 { "Verify a report" }
        p.lead { "See whether a report is unchanged, and signed by a key that this server trusts." }
        (outcome)
        form.card method="post" action=(PATH) enctype="multipart/form-data" {
            label {
                "Paste the report's JSON, or the digest or link of a report that is stored here"
                textarea name="report" rows="10" spellcheck="false" { (pasted) }
            }
            label {
                "Or choose its file, of up to 1 MiB"
                input type="file" name="file" accept=".json,.txt,application/json";
            }
            label {
                "Its timestamp proof, if you have one: the file that ends in .ots"
                input type="file" name="proof" accept=".ots";
            }
            button { "Verify" }
        }
    };
    Page::new(PATH, "Verify a report", body)
}

/// The report's contents are shown only if its signature is valid.
fn findings(
    report: &StoredReport,
    verdict: &VerifyVerdict,
    proof: Option<&ProofVerdict>,
) -> Markup {
    let (tone, overall) = report::headline::title(report);
    let distrust = match verdict.is_revoked {
        true => "Revoked",
        false => "Not trusted here",
    };
    html! {
        @if let Some(digest) = &verdict.recomputed_digest {
            section.card { dl.facts {
                (fact("Contents", answer(verdict.digest_ok, "Unchanged", "Changed since they were signed")))
                (fact("Signature", answer(verdict.signature_ok, "Correct", "Missing or wrong")))
                (fact("Key", answer(verdict.key_known == Some(true), "Trusted here", distrust)))
                @if let Some(proof) = proof { (fact("Timestamp", timestamp(proof))) }
                (fact("Digest", report::digest(digest)))
                @if verdict.holds_apart_from_proof() {
                    (fact("Endpoint", foreign(&report.subject.url)))
                    (fact("Its verdict", html! {
                        (badge(tone, overall))
                        @if let Some(reason) = report.main_reason() { small { (sentence(reason)) } }
                    }))
                    (fact("Checked", report::checked_at(report)))
                }
            } }
        }
    }
}

fn timestamp(proof: &ProofVerdict) -> Markup {
    let (tone, state) = match proof.status {
        ProofStatus::Confirmed => (Tone::Good, "Confirmed"),
        ProofStatus::Pending => (Tone::Unknown, "Pending"),
        ProofStatus::Unchecked => (Tone::Unknown, "Not checked"),
        ProofStatus::Wrong => (Tone::Bad, "Wrong"),
    };
    html! {
        (badge(tone, state))
        small {
            (sentence(&proof.detail))
            @if let Some(time) = proof.time { " That block is dated " (utc(time, "%Y-%m-%d %H:%M UTC")) "." }
        }
    }
}

fn headline(verdict: &VerifyVerdict) -> Markup {
    let problems = html! { @for problem in &verdict.problems { p { (sentence(problem)) } } };
    let is_signed = verdict.digest_ok && verdict.signature_ok;
    let (tone, title, advice) = if verdict.is_valid() {
        let meaning = "It is unchanged since a trusted key signed it. \
                       That says who made it, not that the endpoint is safe.";
        (Tone::Good, "The report holds", meaning)
    } else if verdict.holds_apart_from_proof() {
        let advice = "The report itself is unchanged since a trusted key signed it. Only its date \
                      is unproven: download the proof from the report's own page, and try again.";
        (
            Tone::Warn,
            "The report is genuine, but that is not its proof",
            advice,
        )
    } else if is_signed && verdict.is_revoked {
        let advice = "Whoever has that key can sign anything, with any date. Do not rely on the \
                      report, unless a timestamp proof shows that it is older than the revocation.";
        (Tone::Bad, "Signed by a revoked key", advice)
    } else if is_signed && verdict.problems.len() == 1 && verdict.key_known == Some(false) {
        let advice = "Anyone can make a key. If you trust the signer, verify the report on the \
                      signer's own server, which also knows whether the key is revoked.";
        (Tone::Warn, "Signed, but not by a trusted key", advice)
    } else {
        let advice = "Do not rely on it. Get a whole copy, or check the endpoint again.";
        (Tone::Bad, "The report does not hold", advice)
    };
    widgets::verdict(tone, title, html! { (problems) p { (advice) } })
}

fn not_checked(is_dated: bool) -> Markup {
    html! {
        section.card {
            h2 { "What was not checked" }
            ul {
                @if !is_dated {
                    li { "When it was made. The time above is the signer's word, until a timestamp proof confirms it." }
                }
                li { "Whether the endpoint still has the same price and payee. Check it again to see." }
                li { "Whether its figures on payers are right. Anyone with an index can work them out again." }
            }
            small { "The command " code { "coldread verify" } " can check all of these on your own machine." }
        }
    }
}

fn answer(holds: bool, yes: &str, no: &str) -> Markup {
    match holds {
        true => badge(Tone::Good, yes),
        false => badge(Tone::Bad, no),
    }
}
