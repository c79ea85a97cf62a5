//! Whether a buyer's client can read the terms.

use serde::Serialize;
use utoipa::ToSchema;

use super::CheckStatus;
use crate::report::Probe;
use crate::x402::{Carrier, Challenge, HeaderForm, TermsLocation, network, schema};

const MAX_PROBLEMS: usize = 10;
const MAX_WARNINGS: usize = 5;

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BuyerCheck {
    pub status: CheckStatus,
    pub http_status: Option<u16>,
    pub source: Option<Carrier>,
    pub x402_version: Option<u8>,
    /// Up to 10. Those of the schema read `path: message`.
    pub problems: Vec<String>,
    /// Up to 5, for an EVM `asset` or `payTo` that is no address.
    pub warnings: Vec<String>,
    /// On how the terms were sent, which the schema does not cover.
    pub notes: Vec<&'static str>,
}

/// Why a response has no payment terms to check.
pub struct NoTerms {
    pub status: CheckStatus,
    pub reason: String,
}

pub fn terms_of(probe: &Probe) -> Result<(TermsLocation, Challenge), NoTerms> {
    let none = |status, reason| Err(NoTerms { status, reason });
    let response = match &probe.outcome {
        Ok(response) => response,
        Err(error) => {
            return none(
                CheckStatus::NotMeasured,
                format!("no answer was read: {error}"),
            );
        }
    };
    if let Some(terms) = probe
        .challenge()
        .filter(|terms| terms.carrier == Carrier::ToolResult)
    {
        return Ok((TermsLocation::Body, terms.clone()));
    }
    let status = response.status.as_u16();
    if status != 402 {
        let reason = format!("the answer is HTTP {status}, not 402");
        return none(CheckStatus::Fail, reason);
    }
    let (sent, terms) = Challenge::as_sent(response);
    let reason = match (sent, terms, &response.body) {
        (TermsLocation::Header(HeaderForm::Repeated), ..) => {
            "the Payment-Required header is sent twice"
        }
        (_, Some(terms), _) => return Ok((sent, terms)),
        (TermsLocation::Header(_), ..) => "the Payment-Required header holds no JSON object",
        (TermsLocation::Body, _, Ok(_)) => {
            "there is no Payment-Required header, and the body is no JSON object"
        }
        (TermsLocation::Body, _, Err(error)) => {
            let reason = format!("the body of the 402 was not read: {error}");
            return none(CheckStatus::NotMeasured, reason);
        }
    };
    none(CheckStatus::Fail, reason.into())
}

impl BuyerCheck {
    pub fn of(
        http_status: Option<u16>,
        terms: &Result<(TermsLocation, Challenge), NoTerms>,
    ) -> Self {
        let (sent, terms) = match terms {
            Ok(found) => found,
            Err(NoTerms { status, reason }) => {
                return Self {
                    status: *status,
                    http_status,
                    source: None,
                    x402_version: None,
                    problems: vec![reason.clone()],
                    warnings: Vec::new(),
                    notes: Vec::new(),
                };
            }
        };
        let mut problems = schema::problems(&terms.raw);
        problems.truncate(MAX_PROBLEMS);
        let x402_version = schema::version(&terms.raw);
        Self {
            status: CheckStatus::passing_if(problems.is_empty()),
            http_status,
            source: Some(terms.carrier),
            x402_version,
            problems,
            warnings: address_warnings(terms),
            notes: transport_note(*sent, terms).into_iter().collect(),
        }
    }
}

fn address_warnings(terms: &Challenge) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, entry) in terms.entries.iter().enumerate() {
        for field in ["asset", "payTo"] {
            let is_evm = entry.network().starts_with("eip155:");
            if is_evm && network::evm_address(entry.text(field)).is_none() {
                warnings.push(format!("accepts.{index}.{field}: not an EVM address"));
            }
        }
    }
    warnings.truncate(MAX_WARNINGS);
    warnings
}

fn transport_note(sent: TermsLocation, terms: &Challenge) -> Option<&'static str> {
    match sent {
        TermsLocation::Header(HeaderForm::PlainJson | HeaderForm::UrlSafe) => {
            Some("The official client reads the header only in standard base64.")
        }
        TermsLocation::Body
            if terms.carrier != Carrier::ToolResult && schema::version(&terms.raw) == Some(2) =>
        {
            Some("The official client reads version 2 terms only from the Payment-Required header.")
        }
        _ => None,
    }
}
