//! What a host publishes about its keys. All of the offers' I/O is here.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use url::Url;

use super::did_web::{self, DidDocument, DidError, DidRequest};
use super::{offers_to_check, signature};
use crate::net::{FetchError, Session, host_of};
use crate::x402::Challenge;

/// The DID documents and DNS records that are needed to verify a 402's offers.
pub struct Published {
    documents: BTreeMap<String, Result<DidDocument, DidError>>,
    pub(super) controllers: Result<Vec<String>, FetchError>,
}

impl Published {
    /// Fetches nothing for a challenge without offers.
    pub async fn gather(
        session: &Session<'_>,
        checked_url: &Url,
        challenge: Option<&Challenge>,
    ) -> Self {
        Self::gather_by(session, checked_url, challenge, &did_web::usual_request).await
    }

    /// Like [`Self::gather`], but `ask` decides how, and whether, each DID document is fetched.
    pub async fn gather_by(
        session: &Session<'_>,
        checked_url: &Url,
        challenge: Option<&Challenge>,
        ask: &DidRequest<'_>,
    ) -> Self {
        let offers = challenge.map_or(&[][..], offers_to_check);
        if offers.is_empty() {
            return Self {
                documents: BTreeMap::new(),
                controllers: Ok(Vec::new()),
            };
        }
        let mut dids: BTreeSet<String> = offers.iter().filter_map(signature::did_needed).collect();
        dids.insert(did_web::did_for(checked_url));
        let documents = join_all(dids.iter().map(|did| DidDocument::fetch(session, did, ask)));
        let controllers = async {
            match checked_url.domain() {
                Some(_) => {
                    session
                        .txt(&format!("_controllers.{}", host_of(checked_url)))
                        .await
                }
                None => Ok(Vec::new()),
            }
        };
        let (documents, controllers) = tokio::join!(documents, controllers);
        Self {
            documents: dids.into_iter().zip(documents).collect(),
            controllers,
        }
    }

    /// As if the host's DID document were these bytes, and it had no DNS record.
    #[cfg(any(test, feature = "fuzz"))]
    pub fn from_document(checked_url: &Url, bytes: &[u8]) -> Self {
        let did = did_web::did_for(checked_url);
        Self {
            documents: BTreeMap::from([(did.clone(), DidDocument::parse(&did, bytes))]),
            controllers: Ok(Vec::new()),
        }
    }

    /// Whether some DID document went unread because of our own limits, and not through a fault of
    /// its host.
    pub fn met_a_limit(&self) -> bool {
        use FetchError::{BodyTooLarge, BudgetSpent, Refused, TooManyRedirects};
        self.documents.values().any(|document| {
            matches!(
                document,
                Err(DidError::Unread(
                    Refused(_) | TooManyRedirects | BodyTooLarge(_) | BudgetSpent
                ))
            )
        })
    }

    pub(super) fn document(&self, did: &str) -> Result<&DidDocument, DidError> {
        let document = self.documents.get(did).ok_or(DidError::Absent)?;
        document.as_ref().map_err(|error| *error)
    }
}
