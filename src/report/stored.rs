//! The one reader of a report that was signed earlier, by any release or by the hosted service.
//!
//! Nothing here fails. A field that is missing or of another shape reads as empty, and a code
//! that this release does not know reads as unknown, which no user of it may take for fine.
//! Signatures are checked on the JSON as it came, never on these types.

use chrono::{DateTime, Utc};
use serde::de::value::{Error, StrDeserializer};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::anchor::AnchorStatus;
use super::envelope::Envelope;
use super::identity::Binding;
use super::lint::{Level, LintVerdict};
use super::overall::Overall;
use super::signals::Severity;
use super::terms::Term;
use crate::chain::Units;
use crate::payers::demand::Verdict;
use crate::x402::offers::OfferVerdict;

/// Declares structs in which a field that cannot be read takes its default.
macro_rules! lenient {
    ($($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Default, Deserialize)]
        #[serde(default)]
        pub struct $name {$(
            $(#[$note])*
            #[serde(deserialize_with = "or_default")]
            pub $field: $kind,
        )*}
    )*};
}

lenient! {
    /// An envelope, with what a check or a lookup gives beside it.
    StoredAnswer {
        report: StoredReport,
        digest: Digest,
        signature: Signature,
        anchor: Anchor,
        stored_note: Option<String>,
        report_url: Option<String>,
        private: bool,
    }
    Digest {
        hex: String,
    }
    Signature {
        key_id: String,
    }
    Anchor {
        status: Option<AnchorStatus>,
        bitcoin_height: Option<u64>,
        note: Option<String>,
        proof_url: Option<String>,
    }

    StoredReport {
        subject: Subject,
        checked_at: String,
        overall: Code<Overall>,
        overall_meaning: String,
        conflict_of_interest: Option<String>,
        signals: Vec<Signal>,
        parts: Parts,
        freshness: Freshness,
        cannot_check: Vec<String>,
        disclaimer: String,
    }
    Subject {
        url: String,
        host: String,
        method: String,
        expected_pay_to: String,
        agent: Option<Agent>,
        body: Option<String>,
    }
    Agent {
        agent_id: Scalar,
        chain_id: Scalar,
    }
    Signal {
        id: String,
        severity: Option<Severity>,
        text: String,
    }
    Freshness {
        terms_fingerprint: Fingerprint,
        terms: Option<Vec<Term>>,
        pay_to_rotates: bool,
        offer_signers: Option<Vec<Scalar>>,
        discovery_pay_tos: Option<Vec<Scalar>>,
        suggested_max_age_hours: Option<f64>,
    }
    Fingerprint {
        hex: Option<String>,
    }

    Parts {
        endpoint: Lint,
        live_challenge: LiveChallenge,
        signed_offers: Offers,
        erc8004: Identity,
        payers: IndexPart,
        demand: IndexPart,
        pay_tos: Vec<PayToPart>,
        other_pay_tos: Vec<PayToPart>,
        history: History,
    }
    PayToPart {
        payers: IndexPart,
        demand: IndexPart,
    }
    Lint {
        verdict: Option<LintVerdict>,
        findings: Vec<LintFinding>,
        probes: Probes,
    }
    Probes {
        get: Option<IgnoredAny>,
        post: Option<IgnoredAny>,
    }
    LintFinding {
        id: String,
        severity: Option<Level>,
        message: String,
        seller_text: Option<String>,
        #[serde(rename = "where")]
        place: Option<String>,
        fix: String,
    }
    LiveChallenge {
        http_status: Option<u64>,
        final_url: Option<String>,
        x402_version: Option<u64>,
        accepts: Vec<LiveEntry>,
        accepts_truncated: Option<u64>,
        error: Option<String>,
    }
    LiveEntry {
        scheme: Scalar,
        network: Scalar,
        asset: Scalar,
        pay_to: Scalar,
        amount: Scalar,
        price: Option<String>,
        deposit_units: Option<Units>,
        pickable: Option<bool>,
        not_indexed: Option<String>,
    }
    History {
        other_hosts: Vec<String>,
    }
    Offers {
        offers_found: Option<u64>,
        offers_checked: Option<u64>,
        results: Vec<Offer>,
    }
    Offer {
        verdict: Code<OfferVerdict>,
        summary: String,
        format: String,
        signer: Signer,
    }
    Signer {
        address: Scalar,
        kid: Scalar,
    }
    Identity {
        status: Option<IdentityStatus>,
        agent_id: Option<String>,
        chain_id: Option<u64>,
        binding: Option<Binding>,
        binding_meaning: Option<String>,
        wallet_matches_pay_to: Option<bool>,
        detail: Option<String>,
        owner: Scalar,
        agent_wallet: Scalar,
        agent_uri: Scalar,
        registration: Registration,
        registration_error: Option<String>,
    }
    Registration {
        name: Scalar,
    }

    /// `payers` or `demand`. Each has only some of these.
    IndexPart {
        status: Option<PartStatus>,
        detail: Option<String>,
        note: Option<String>,
        pay_to: Vec<Scalar>,
        window: Window,
        inbound: Flow,
        self_payments: Flow,
        payments: Flow,
        verdict: Option<Verdict>,
        verdict_meaning: Option<String>,
        reason: Option<String>,
        customers: Option<u64>,
        returning_customers: Option<u64>,
        backing_units: Option<Units>,
    }
    Window {
        seconds: Option<u64>,
        lacks_others: bool,
    }
    Flow {
        #[serde(alias = "transfers")]
        count: Option<u64>,
        units: Option<Units>,
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IdentityStatus {
    Found,
    NotFound,
    NonePublished,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartStatus {
    Ok,
    Partial,
    NotApplicable,
}

/// A string or a number that a seller sent, as text.
#[derive(Default)]
pub struct Scalar(pub Option<String>);

/// A code as it was written, and its meaning if this release knows it.
pub struct Code<T> {
    pub text: String,
    pub known: Option<T>,
}

impl StoredAnswer {
    pub fn read(answer: &Value) -> Self {
        Self::deserialize(answer).unwrap_or_default()
    }

    pub fn of(envelope: &Envelope) -> Self {
        Self::read(&serde_json::json!(envelope))
    }
}

impl Subject {
    /// Reads the subject from the report's text, and skips the rest.
    pub(super) fn of(envelope: &Envelope) -> Self {
        #[derive(Deserialize)]
        struct Head {
            subject: Value,
        }
        let head = serde_json::from_str::<Head>(envelope.report.get());
        head.and_then(|head| Self::deserialize(head.subject))
            .unwrap_or_default()
    }
}

impl StoredReport {
    /// The method that the caller asked for. `None` if the check tried both.
    pub fn named_method(&self) -> Option<&str> {
        let probes = &self.parts.endpoint.probes;
        let tried_both = probes.get.is_some() && probes.post.is_some();
        (!tried_both).then_some(&self.subject.method)
    }

    pub fn time(&self) -> Option<DateTime<Utc>> {
        DateTime::parse_from_rfc3339(&self.checked_at)
            .ok()
            .map(|time| time.to_utc())
    }
}

impl Scalar {
    /// Empty if there is none.
    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

/// Sound only because the input is a whole `Value`, so a field that fails leaves nothing half read.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(input).unwrap_or_default())
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Either {
            Text(String),
            Number(serde_json::Number),
        }
        Ok(Self(Either::deserialize(input).ok().map(
            |value| match value {
                Either::Text(text) => text,
                Either::Number(number) => number.to_string(),
            },
        )))
    }
}

impl<T> Default for Code<T> {
    fn default() -> Self {
        Self {
            text: String::new(),
            known: None,
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Code<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        let known = T::deserialize(StrDeserializer::<Error>::new(&text)).ok();
        Ok(Self { text, known })
    }
}

/// For tests of what is made of a report.
#[cfg(test)]
pub fn read_part<T: DeserializeOwned>(part: Value) -> T {
    T::deserialize(&part).unwrap()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_of_the_wrong_type_does_not_affect_the_other_fields() {
        let report: StoredReport = read_part(json!({
            "subject": {"url": "https://shop.example/", "host": 7},
            "overall": "of_a_later_release",
            "signals": [{"id": "E001", "severity": {"level": 9}}],
            "parts": {"live_challenge": {"accepts": [{"amount": 5, "asset": [], "pay_to": "0x1"}]}},
        }));
        assert_eq!(
            (&*report.subject.url, &*report.subject.host),
            ("https://shop.example/", "")
        );
        assert_eq!(
            (&*report.overall.text, report.overall.known),
            ("of_a_later_release", None)
        );
        assert_eq!(
            (&*report.signals[0].id, report.signals[0].severity),
            ("E001", None)
        );
        let entry = &report.parts.live_challenge.accepts[0];
        assert_eq!(
            [&entry.amount, &entry.asset, &entry.pay_to].map(Scalar::as_str),
            ["5", "", "0x1"]
        );
    }
}
