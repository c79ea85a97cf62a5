//! Extracts the payment terms from a 402, even a malformed one, and records how they were sent.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::Serialize;
use serde_json::Value;

use super::{Entry, TERMS_HEADER, schema, tool_result};
use crate::net::Response;
use crate::util::{json, text};

/// The most entries of `accepts` that the official client allows.
pub const MAX_ENTRIES: usize = 1024;
const MAX_DESCRIPTION_CHARS: usize = 1200;

const FORGIVING_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// A `PaymentRequired` object.
#[derive(Clone, Debug)]
pub struct Challenge {
    pub raw: Value,
    pub carrier: Carrier,
    /// The first [`MAX_ENTRIES`] of `accepts`.
    pub entries: Vec<Entry>,
    pub has_repeated_key: bool,
    /// Whether some text was not Unicode, and was read with replacement characters.
    pub has_broken_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Carrier {
    Header,
    Body,
    /// The result of an MCP tool call.
    ToolResult,
}

/// How the terms header was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderForm {
    Standard,
    Unpadded,
    UrlSafe,
    PlainJson,
    Repeated,
    Unreadable,
}

/// Where a strict client looks for the terms, and how they were written there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermsLocation {
    Header(HeaderForm),
    Body,
}

/// The payment terms found in one response's header and body.
#[derive(Clone, Debug, Default)]
pub struct TermsReading {
    /// The terms to use: the header's, or the body's if the header has none.
    pub challenge: Option<Challenge>,
    /// The body's terms, when the header has terms too.
    pub body_copy: Option<Challenge>,
    pub header_form: Option<HeaderForm>,
}

impl TermsReading {
    /// Reads a 402, or the result of a paid MCP tool. Any other response gives an empty reading.
    pub fn of(response: &Response) -> Self {
        if response.status == 200 {
            let terms = tool_result::terms(response);
            return Self {
                challenge: terms.map(|raw| Challenge::new(raw, Carrier::ToolResult)),
                ..Self::default()
            };
        }
        if response.status != 402 {
            return Self::default();
        }
        let (header_form, header) = read_header(response);
        let body = read_body(response).filter(|body| body.raw.get("accepts").is_some());
        match (header, body) {
            (Some(header), Some(body)) if header.entries.is_empty() && !body.entries.is_empty() => {
                Self {
                    challenge: Some(body),
                    body_copy: None,
                    header_form: Some(HeaderForm::Unreadable),
                }
            }
            (Some(header), body_copy) => Self {
                challenge: Some(header),
                body_copy,
                header_form,
            },
            (None, body) => Self {
                challenge: body,
                body_copy: None,
                header_form,
            },
        }
    }

    pub fn entries(&self) -> &[Entry] {
        self.challenge
            .as_ref()
            .map_or(&[], |challenge| &challenge.entries)
    }
}

impl Challenge {
    /// The terms as a strict client finds them. If the header is present, the body is ignored, even
    /// when the header is broken.
    pub fn as_sent(response: &Response) -> (TermsLocation, Option<Self>) {
        match read_header(response) {
            (Some(form), terms) => (TermsLocation::Header(form), terms),
            (None, _) => (TermsLocation::Body, read_body(response)),
        }
    }

    fn parse(bytes: &[u8], carrier: Carrier) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        let mended = json::mend(text.as_bytes());
        let document = json::read(&mended).ok()?;
        let raw = Some(document.value).filter(Value::is_object)?;
        Some(Self {
            has_repeated_key: document.repeated_key.is_some(),
            has_broken_text: *mended != *bytes,
            ..Self::new(raw, carrier)
        })
    }

    pub fn new(raw: Value, carrier: Carrier) -> Self {
        let accepts = match &raw["accepts"] {
            lone @ Value::Object(_) => std::slice::from_ref(lone),
            other => json::items(other),
        };
        let is_v1 = match json::scalar_text(&raw["x402Version"]).as_deref() {
            Some("1" | "1.0") => true,
            Some("2" | "2.0") => false,
            _ => accepts.iter().all(|entry| entry["amount"].is_null()),
        };
        let entries = accepts
            .iter()
            .take(MAX_ENTRIES)
            .map(|entry| Entry::new(entry.clone(), is_v1))
            .collect();
        Self {
            raw,
            carrier,
            entries,
            has_repeated_key: false,
            has_broken_text: false,
        }
    }

    /// The version, if it is the number 1 or 2.
    pub fn version(&self) -> Option<u64> {
        schema::version(&self.raw).map(u64::from)
    }

    /// Whether the route sells nothing, and only asks a wallet to sign in.
    pub fn is_sign_in_only(&self) -> bool {
        self.raw["accepts"].as_array().is_some_and(Vec::is_empty)
            && self.extension("sign-in-with-x").is_object()
    }

    /// The URL that the seller says is for sale. Version 1 gives it in each entry.
    pub fn resource_url(&self) -> Option<&str> {
        let in_entry = || self.entries.first()?.field("resource").as_str();
        self.raw["resource"]["url"].as_str().or_else(in_entry)
    }

    /// The seller's description, or an empty string. Each x402 version and each discovery list
    /// keeps it in a different field.
    pub fn description(&self) -> String {
        let own = [&self.raw, &self.raw["resource"], &self.raw["metadata"]].into_iter();
        let places = own.chain(json::items(&self.raw["accepts"]));
        let mut texts = places.filter_map(|place| place["description"].as_str().map(str::trim));
        text::clean(
            texts.find(|text| !text.is_empty()).unwrap_or_default(),
            MAX_DESCRIPTION_CHARS,
        )
    }

    /// An extension; null if missing.
    pub fn extension(&self, name: &str) -> &Value {
        &self.raw["extensions"][name]
    }

    pub fn extension_names(&self) -> impl Iterator<Item = &str> {
        let extensions = self.raw["extensions"].as_object().into_iter();
        extensions.flat_map(|object| object.keys().map(String::as_str))
    }

    /// Whether the seller's `bazaar` extension names this HTTP method.
    pub fn declares(&self, method: &str) -> bool {
        let declared = self.extension("bazaar")["info"]["input"]["method"].as_str();
        declared.is_some_and(|declared| declared.eq_ignore_ascii_case(method))
    }
}

fn read_body(response: &Response) -> Option<Challenge> {
    Challenge::parse(response.body.as_deref().ok()?, Carrier::Body)
}

fn read_header(response: &Response) -> (Option<HeaderForm>, Option<Challenge>) {
    let mut lines = response.headers.get_all(TERMS_HEADER).iter();
    let Some(first) = lines.next() else {
        return (None, None);
    };
    let text = String::from_utf8_lossy(first.as_bytes());
    let text = text.trim();
    let (form, bytes) = if text.starts_with('{') {
        (HeaderForm::PlainJson, Some(text.as_bytes().to_vec()))
    } else {
        let standard = text.replace('-', "+").replace('_', "/");
        let form = match standard.len() % 4 {
            _ if standard != text => HeaderForm::UrlSafe,
            0 => HeaderForm::Standard,
            _ => HeaderForm::Unpadded,
        };
        (form, FORGIVING_BASE64.decode(standard).ok())
    };
    match bytes.and_then(|bytes| Challenge::parse(&bytes, Carrier::Header)) {
        None => (Some(HeaderForm::Unreadable), None),
        terms if lines.next().is_some() => (Some(HeaderForm::Repeated), terms),
        terms => (Some(form), terms),
    }
}
