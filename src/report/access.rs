//! Who may read a stored report. A query or a body may hold a key or personal data, so a report
//! on such a request is private unless its maker publishes it.

use alloy::primitives::{B128, B256};
use subtle::ConstantTimeEq;
use url::Url;

/// The query parameter of a private report's link.
const SECRET_PARAMETER: &str = "secret";

/// Whether a request holds anything beyond the endpoint's own address.
pub fn has_caller_input(url: &str, body: Option<&str>) -> bool {
    let query = url.split_once('?').map(|(_, query)| query);
    body.is_some() || query.is_some_and(|query| !query.is_empty())
}

/// Random, so that neither the public digest nor the report itself reveals it.
#[derive(Clone, Copy)]
pub struct LinkSecret(pub(super) B128);

impl LinkSecret {
    pub(super) fn random() -> anyhow::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
        Ok(Self(bytes.into()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.trim().parse().ok().map(Self)
    }

    pub fn expose(self) -> String {
        format!("{:x}", self.0)
    }
}

impl PartialEq for LinkSecret {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_slice().ct_eq(other.0.as_slice()).into()
    }
}

impl std::fmt::Debug for LinkSecret {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("***")
    }
}

/// How far a reader is trusted, whatever link they hold.
#[derive(Clone, Copy, PartialEq)]
pub enum ReportReader {
    /// Reads every report.
    Operator,
    /// Reads a private report only with its secret.
    Stranger,
}

/// Names a report, with the secret that opens it if it is private.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReportLink {
    pub digest: B256,
    pub secret: Option<LinkSecret>,
}

impl ReportLink {
    /// Reads a digest, or the URL of a report's route or page.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        match text.parse::<B256>() {
            Ok(digest) => Some(digest.into()),
            Err(_) => Self::of_url(&text.parse().ok()?),
        }
    }

    pub fn of_url(url: &Url) -> Option<Self> {
        let after_report = url.path_segments()?.skip_while(|part| *part != "report");
        let digest = after_report.skip(1).find(|part| !part.is_empty())?;
        let secret = url.query_pairs().find(|(name, _)| name == SECRET_PARAMETER);
        Some(Self {
            digest: digest.parse().ok().filter(|_| digest.len() == 64)?,
            secret: secret.and_then(|(_, value)| LinkSecret::parse(&value)),
        })
    }

    /// The report's route, which answers JSON.
    pub fn url(&self, base_url: &str) -> String {
        format!("{base_url}/v1{}", self.page_path())
    }

    pub fn page_path(&self) -> String {
        format!("/report/{:x}{}", self.digest, self.query())
    }

    /// What follows a path of this report: nothing, or `?` and the secret.
    pub fn query(&self) -> String {
        match self.secret {
            Some(secret) => format!("?{SECRET_PARAMETER}={}", secret.expose()),
            None => String::new(),
        }
    }
}

impl From<B256> for ReportLink {
    fn from(digest: B256) -> Self {
        Self {
            digest,
            secret: None,
        }
    }
}

/// Only the digest, so that nothing which quotes a link gives its secret away.
impl serde::Serialize for ReportLink {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.digest.serialize(out)
    }
}
