//! did:web documents: where they are, and which keys they list.

use chrono::DateTime;
use serde_json::Value;
use url::Url;

use super::key::PublicKey;
use crate::net::{FetchError, Refusal, Request, Session, host_of};
use crate::util::json;

const MAX_BYTES: usize = 128 * 1024;
const MAX_KEYS: usize = 64;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum DidError {
    #[error("the did:web is malformed")]
    Malformed,
    #[error("there is no DID document")]
    Absent,
    #[error("the file in the DID document's place is not a document for that DID")]
    Foreign,
    #[error("the DID document could not be read: {0}")]
    Unread(#[from] FetchError),
    #[error("the DID document lists over {MAX_KEYS} keys, so it was not read")]
    TooManyKeys,
}

impl DidError {
    /// Whether the document was not read, so that it might still list the key.
    pub fn is_unread(self) -> bool {
        matches!(self, Self::Unread(_) | Self::TooManyKeys)
    }
}

/// Builds the request for the DID document at a URL, or refuses to fetch it.
pub type DidRequest<'a> = dyn Fn(Url) -> Result<Request, Refusal> + Sync + 'a;

pub fn usual_request(url: Url) -> Result<Request, Refusal> {
    Ok(Request::secure_file(url, MAX_BYTES))
}

pub struct ListedKey {
    id: String,
    pub key: PublicKey,
    /// When the key was revoked, in Unix seconds. An unreadable date counts as the earliest
    /// possible time.
    pub revoked_at: Option<i64>,
}

pub struct DidDocument {
    pub keys: Vec<ListedKey>,
}

impl DidDocument {
    pub async fn fetch(
        session: &Session<'_>,
        did: &str,
        ask: &DidRequest<'_>,
    ) -> Result<Self, DidError> {
        let url = document_url(did).ok_or(DidError::Malformed)?;
        let response = session.fetch(&ask(url).map_err(FetchError::from)?).await?;
        if response.is_absent() {
            return Err(DidError::Absent);
        }
        Self::parse(did, response.file()?)
    }

    pub fn parse(did: &str, bytes: &[u8]) -> Result<Self, DidError> {
        let document = json::lenient(bytes)
            .filter(|document| document["id"] == did)
            .ok_or(DidError::Foreign)?;
        let methods = json::items(&document["verificationMethod"]);
        // Refuse the whole document, since reading only some keys could miss a revocation.
        if methods.len() > MAX_KEYS {
            return Err(DidError::TooManyKeys);
        }
        Ok(Self {
            keys: methods.iter().filter_map(listed_key).collect(),
        })
    }

    /// The key that a DID URL's fragment selects, or all of them if it has none.
    pub fn keys_for(&self, kid: &str) -> Vec<PublicKey> {
        let fragment = kid.find('#').map(|start| &kid[start..]);
        let is_selected = |listed: &&ListedKey| {
            fragment.is_none_or(|fragment| listed.id == kid || listed.id == fragment)
        };
        self.keys
            .iter()
            .filter(is_selected)
            .map(|listed| listed.key.clone())
            .collect()
    }
}

fn listed_key(method: &Value) -> Option<ListedKey> {
    let revoked_at = match &method["revoked"] {
        Value::Null | Value::Bool(false) => None,
        date => {
            let date = date
                .as_str()
                .and_then(|date| DateTime::parse_from_rfc3339(date).ok());
            Some(date.map_or(i64::MIN, |date| date.timestamp()))
        }
    };
    let id = method["id"].as_str().unwrap_or_default().to_owned();
    Some(ListedKey {
        id,
        key: PublicKey::from_method(method)?,
        revoked_at,
    })
}

/// The did:web in a DID URL.
pub fn did_of(kid: &str) -> Option<&str> {
    kid.split('#')
        .next()
        .filter(|did| did.starts_with("did:web:"))
}

/// The did:web of a URL's host.
pub fn did_for(url: &Url) -> String {
    match url.port() {
        Some(port) => format!("did:web:{}%3A{port}", host_of(url)),
        None => format!("did:web:{}", host_of(url)),
    }
}

pub fn is_hosted_at(did: &str, url: &Url) -> bool {
    document_url(did).is_some_and(|document| host_of(&document) == host_of(url))
}

fn document_url(did: &str) -> Option<Url> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:%".contains(&byte);
    let name = did
        .strip_prefix("did:web:")
        .filter(|name| name.bytes().all(is_plain))?;
    let (authority, path) = name.split_once(':').unwrap_or((name, ".well-known"));
    let authority = authority.replace("%3A", ":").replace("%3a", ":");
    if authority.is_empty() {
        return None;
    }
    Url::parse(&format!(
        "https://{authority}/{}/did.json",
        path.replace(':', "/")
    ))
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_did_maps_to_its_document() {
        for (did, expected) in [
            (
                "did:web:a.example",
                Some("https://a.example/.well-known/did.json"),
            ),
            (
                "did:web:a.example:shop:7",
                Some("https://a.example/shop/7/did.json"),
            ),
            (
                "did:web:a.example%3A8443",
                Some("https://a.example:8443/.well-known/did.json"),
            ),
            ("did:web:a.example@b.example", None),
            ("did:web:a.example/upload?", None),
            ("did:web::a.example", None),
        ] {
            assert_eq!(
                document_url(did).as_ref().map(Url::as_str),
                expected,
                "{did}"
            );
        }
    }
}
