//! One entry for each parser of foreign bytes. `cargo fuzz` drives them, and so does a seeded test.
//! Each says whether the input was accepted, and must never panic.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use chrono::DateTime;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};

use crate::anchor::{DigestList, JsonList, OtsProof};
use crate::api::Pasted;
use crate::chain::BlockRange;
use crate::config::Config;
use crate::db::BtreePage;
use crate::decision::decide::{self, Facts, PayQuestion};
use crate::decision::gate;
use crate::net::Response;
use crate::report::brief::Brief;
use crate::report::keys::KeyFolder;
use crate::report::stored::StoredAnswer;
use crate::report::terms::Terms;
use crate::report::{AnswerLint, Probe, ReportLink, packing};
use crate::util::{json, text};
use crate::verify::{Received, Trust};
use crate::x402::offer::Offer;
use crate::x402::offers::{self, Published};
use crate::x402::{TERMS_HEADER, TermsReading};

static SETTINGS: LazyLock<Config> = LazyLock::new(Config::default);

/// An `eth_getLogs` answer. Its length decides in what pieces it arrives.
pub fn logs(input: &[u8]) -> bool {
    let logs = crate::indexer::decode_in_pieces(input, input.len() % 199 + 1);
    logs.is_some_and(|logs| {
        logs.decode(BlockRange {
            from: 1,
            to: 1 << 30,
        })
        .is_ok()
    })
}

/// One log. The quick reader must agree with the JSON parser.
pub fn log(input: &[u8]) -> bool {
    str::from_utf8(input).is_ok_and(crate::indexer::is_compact_log)
}

/// A 402: the terms header, a zero byte, then the body.
pub fn challenge(input: &[u8]) -> bool {
    let (header, body) = halves(input);
    offers_terms(payment_required(header, body))
}

/// An MCP server's answer: its content type, a zero byte, then the body.
pub fn tool_result(input: &[u8]) -> bool {
    let (content_type, body) = halves(input);
    let mut response = payment_required(&[], body);
    response.status = StatusCode::OK;
    if let Ok(value) = HeaderValue::from_bytes(content_type) {
        response.headers.insert(CONTENT_TYPE, value);
    }
    offers_terms(response)
}

/// Reads a seller's answer, and lints it.
fn offers_terms(response: Response) -> bool {
    let url = response.url.clone();
    let probe = Probe {
        method: Method::GET,
        reading: TermsReading::of(&response),
        outcome: Ok(response),
        millis: 0,
    };
    let offer = Offer::read(probe.reading.entries(), &SETTINGS.contracts);
    AnswerLint::of(&url, &probe, None, &offer);
    let reading = probe.reading;
    Terms::of(reading.entries()).fingerprint();
    !reading.entries().is_empty()
}

/// Terms with signed offers, a zero byte, then the host's DID document.
pub fn offer(input: &[u8]) -> bool {
    let (terms, document) = halves(input);
    let response = payment_required(&[], terms);
    let Some(challenge) = TermsReading::of(&response).challenge else {
        return false;
    };
    let judged = offers::judge(&offers::OfferContext {
        challenge: &challenge,
        checked_url: &response.url,
        final_url: &response.url,
        published: &Published::from_document(&response.url, document),
        agent_accounts: None,
        now: response.fetched_at,
    });
    !judged.signer_ids().is_empty()
}

/// A report's envelope. Its canonical form must read back as itself.
pub fn envelope(input: &[u8]) -> bool {
    let Ok(received) = Received::read(input) else {
        return false;
    };
    let canonical = json::canonical(received.envelope());
    let again = json::strict(canonical.as_bytes()).map(|value| json::canonical(&value));
    assert_eq!(again.ok().as_ref(), Some(&canonical));
    let no_keys = KeyFolder::of("/nonexistent".as_ref());
    Trust::local(&no_keys).is_ok_and(|trust| received.judge(&trust).recomputed_digest.is_some())
}

/// A report as pages and models are shown it. It must also come back whole from storage.
pub fn report(input: &[u8]) -> bool {
    let (Ok(text), Some(answer)) = (str::from_utf8(input), json::lenient(input)) else {
        return false;
    };
    let stored = packing::pack(text).and_then(|packed| packing::unpack(&packed));
    assert_eq!(stored.ok().as_deref(), Some(input));
    Brief::of(&answer);
    StoredAnswer::read(&answer).report.time().is_some()
}

/// An `.ots` file. What is accepted must make the same claims once written again.
pub fn proof(input: &[u8]) -> bool {
    let Ok(proof) = OtsProof::from_file(input) else {
        return false;
    };
    let counts = |proof: &OtsProof| (proof.claims().len(), proof.promises().len());
    let before = counts(&proof);
    if proof.digest().len() == 32 {
        let again = OtsProof::from_file(&proof.into_file());
        assert_eq!(again.ok().as_ref().map(counts), Some(before));
    }
    true
}

/// A transaction's data.
pub fn calldata(input: &[u8]) -> bool {
    let data = alloy::hex::encode_prefixed(input);
    gate::passes_offline(&serde_json::json!({"to": crate::chain::BASE_USDC, "data": data}))
}

/// A request for a decision.
pub fn decision(input: &[u8]) -> bool {
    let question = json::lenient(input)
        .and_then(|request| PayQuestion::read(request, &SETTINGS.contracts).ok());
    let decided = question.map(|question| decide::judge(&question, &Facts::none(), |_, _| {}));
    decided.is_some_and(|decided| decided.judged_index.is_some())
}

/// A page of a discovery list.
pub fn list(input: &[u8]) -> bool {
    let page = crate::directory::ListPage::read(input, &SETTINGS.contracts, |_| true);
    page.is_ok_and(|page| !page.claims.is_empty())
}

/// A file of digests. What is accepted must read the same once it is written one to a line.
pub fn digest_file(input: &[u8]) -> bool {
    let Ok(list) = DigestList::read(&text::decode_lossily(input)) else {
        return false;
    };
    let lines = String::from_iter(list.digests.iter().map(|digest| format!("{digest:x}\n")));
    assert_eq!(
        DigestList::read(&lines).map(|again| again.digests),
        Ok(list.digests)
    );
    true
}

/// The answer of a source of digests.
pub fn digest_answer(input: &[u8]) -> bool {
    JsonList::read(&text::decode_lossily(input)).is_ok_and(|answer| answer.bad_entry.is_none())
}

/// A report's digest or link. What is accepted must read the same once it is written as a URL.
pub fn report_link(input: &[u8]) -> bool {
    let Some(link) = ReportLink::parse(&text::decode_lossily(input)) else {
        return false;
    };
    assert_eq!(
        ReportLink::parse(&link.url("https://box.example")),
        Some(link)
    );
    true
}

/// What a visitor pastes into the start page. An address or a report that is found in it must be
/// found again in the link to its own page.
pub fn pasted(input: &[u8]) -> bool {
    let read = |text: &str| Pasted::read(text, "box.example");
    let found = read(&String::from_utf8_lossy(input));
    let link = match &found {
        Ok(Pasted::Address(address)) => format!("https://box.example/address/{address:#x}"),
        Ok(Pasted::Report(report)) => report.url("https://box.example"),
        other => return other.is_ok(),
    };
    assert_eq!(read(&link), found);
    true
}

/// A directory search. Only a query that has a word in it counts as accepted.
pub fn search_query(input: &[u8]) -> bool {
    let words = str::from_utf8(input).map_or(Vec::new(), crate::directory::query_words);
    assert!(words.iter().all(|word| !word.text.is_empty()));
    !words.is_empty()
}

/// A page of an SQLite file. The input is padded to a size that SQLite can read, and tried both as
/// the file's first page and as a later one. What passes the strict check must pass the lenient one.
pub fn database_page(input: &[u8]) -> bool {
    let mut bytes = input.to_vec();
    bytes.resize(input.len().next_power_of_two().clamp(512, 1 << 16), 0);
    let is_intact = |is_first| {
        BtreePage::read(&bytes, is_first).is_some_and(|page| {
            let (strict, lenient) = (page.is_intact(false), page.is_intact(true));
            assert!(lenient || !strict);
            strict
        })
    };
    is_intact(true) | is_intact(false)
}

fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    )
}

fn payment_required(header: &[u8], body: &[u8]) -> Response {
    let mut headers = HeaderMap::new();
    if let Some(value) = HeaderValue::from_bytes(header)
        .ok()
        .filter(|value| !value.is_empty())
    {
        headers.insert(TERMS_HEADER, value);
    }
    Response {
        url: "https://shop.example/api".parse().expect("a fixed URL"),
        status: StatusCode::PAYMENT_REQUIRED,
        headers,
        body: Ok(body.to_vec()),
        redirects: 0,
        fetched_at: DateTime::UNIX_EPOCH,
    }
}
