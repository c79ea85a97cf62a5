//! Proof that whoever controls a host vouches for an address, and that the address agrees.

mod secret;
mod token;
mod wire;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::{Address, Signature};
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use url::Url;

use super::cache::ExpiringCache;
use super::{SelfCheckError, decode, parse_url, refused};

use crate::net::{FetchError, Guard, Refusal, Request, Session, host_of, site_file};
use crate::util::text::{self, given};
use crate::util::time::timestamp;
use token::{IssuedToken, TokenClaim};
use wire::Placement;

pub use wire::{ChallengeInput, OwnershipChallenge, OwnershipProof, ProofInput, ProofMethod};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How long an issued token is remembered: long enough for a DNS record to propagate.
const REMEMBERED_FOR: Duration = Duration::from_secs(48 * 3600);
const MAX_FILE_BYTES: usize = 8 * 1024;
const MAX_VALID_DAYS: u32 = 3650;
const FILE_PATH: &str = "/.well-known/endpoint-attest.txt";

const INSTRUCTIONS: &str = "Publish the token at either location: as a TXT record, or on a line \
    of its own in the file, served without a redirect. Then ask for verification. To prove the \
    address too, sign the token with its wallet (personal_sign) and send the signature along.";

pub struct OwnershipProver {
    guard: Arc<Guard>,
    secret: String,
    /// The last token issued for each endpoint and address, keyed by their non-expiring token. A
    /// token with an expiry cannot be recomputed without knowing that expiry.
    issued: ExpiringCache<String>,
}

impl OwnershipProver {
    pub fn open(guard: Arc<Guard>, data_dir: &Path) -> anyhow::Result<Self> {
        let secret = secret::load(data_dir)?;
        Ok(Self {
            guard,
            secret,
            issued: ExpiringCache::new(),
        })
    }

    /// Issues the token that the seller must publish. It makes no network request.
    pub fn challenge(&self, input: &ChallengeInput) -> Result<OwnershipChallenge, SelfCheckError> {
        let endpoint = self.endpoint(&input.endpoint)?;
        let expiry = match input.valid_days {
            None => None,
            Some(days @ 1..=MAX_VALID_DAYS) => {
                Some(Utc::now().trunc_subsecs(0) + TimeDelta::days(days.into()))
            }
            Some(_) => {
                let cause = format!("expected 1 to {MAX_VALID_DAYS}");
                return Err(SelfCheckError::field("validDays", cause));
            }
        };
        let claim = self.claim(&endpoint, &input.owner_address)?;
        let token = claim.token(expiry);
        self.issued
            .put(claim.token(None), token.clone(), REMEMBERED_FOR);
        let placement = |method| Placement {
            location: location(method, &endpoint),
            token: token.clone(),
        };
        Ok(OwnershipChallenge {
            ok: true,
            dns_txt: placement(ProofMethod::DnsTxt),
            well_known_file: placement(ProofMethod::WellKnownFile),
            expires_at: expiry.map(timestamp),
            instructions: INSTRUCTIONS,
        })
    }

    pub async fn verify(&self, input: &ProofInput) -> Result<OwnershipProof, SelfCheckError> {
        let endpoint = self.endpoint(&input.endpoint)?;
        let claim = self.claim(&endpoint, &input.owner_address)?;
        let signature = given(&input.signature).map(parse_signature).transpose()?;

        let session = Session::patient(&self.guard, TIMEOUT);
        let lines = match input.method {
            ProofMethod::DnsTxt => read_records(&session, &endpoint).await,
            ProofMethod::WellKnownFile => read_file(&session, &endpoint).await,
        };
        if let Err(FetchError::Refused(why)) = lines {
            return Err(SelfCheckError::field("endpoint", why));
        }
        let issued = self.issued_token(&claim, given(&input.token), &lines);
        let mut proof = judge(&claim, input.method, lines, signature, Utc::now());
        if let Some(IssuedToken { token, expiry }) = issued.filter(|_| !proof.ok) {
            (proof.token, proof.expires_at) = (token, expiry.map(timestamp));
        }
        Ok(proof)
    }

    /// The token to show in the result: the one that the caller sent, else the last one issued
    /// here, else a published one that has expired.
    fn issued_token(
        &self,
        claim: &TokenClaim,
        held: Option<&str>,
        lines: &Result<Vec<String>, FetchError>,
    ) -> Option<IssuedToken> {
        let (held, last) = (held.map(str::to_owned), self.issued.get(&claim.token(None)));
        let published = lines.as_deref().unwrap_or_default();
        let places = [held.as_slice(), last.as_slice(), published];
        places
            .into_iter()
            .flat_map(|lines| claim.find(lines))
            .next()
    }

    fn endpoint(&self, text: &str) -> Result<Url, SelfCheckError> {
        let url = parse_url("endpoint", text)?;
        match self.guard.vet(&url) {
            // Allow any port, since a proof by DNS connects to none. The guard still refuses the
            // port when the proof is a file.
            Ok(()) | Err(Refusal::Port) => Ok(url),
            Err(why) => Err(refused("endpoint")(why)),
        }
    }

    fn claim<'a>(
        &'a self,
        endpoint: &'a Url,
        owner: &str,
    ) -> Result<TokenClaim<'a>, SelfCheckError> {
        let owner = text::parse_address(owner)
            .map_err(|cause| SelfCheckError::field("ownerAddress", cause))?;
        Ok(TokenClaim {
            secret: self.secret.as_bytes(),
            endpoint,
            owner,
        })
    }
}

fn location(method: ProofMethod, endpoint: &Url) -> String {
    match method {
        ProofMethod::DnsTxt => format!("_endpoint-attest.{}", host_of(endpoint)),
        ProofMethod::WellKnownFile => site_file(endpoint, FILE_PATH).into(),
    }
}

async fn read_records(session: &Session<'_>, endpoint: &Url) -> Result<Vec<String>, FetchError> {
    match session.vet_addresses(endpoint).await {
        Ok(()) | Err(FetchError::NoSuchHost) => {}
        Err(error) => return Err(error),
    }
    session.txt(&location(ProofMethod::DnsTxt, endpoint)).await
}

async fn read_file(session: &Session<'_>, endpoint: &Url) -> Result<Vec<String>, FetchError> {
    let request = Request::file(site_file(endpoint, FILE_PATH), MAX_FILE_BYTES);
    let response = session.fetch_once(&request).await?;
    if !response.status.is_success() {
        return Err(FetchError::Status(response.status.as_u16()));
    }
    let content = decode(&response.body?);
    Ok(content.split(['\n', '\r']).map(str::to_owned).collect())
}

fn parse_signature(hex: &str) -> Result<Signature, SelfCheckError> {
    let cause = "expected 0x and 130 hex digits, from an ordinary wallet's personal_sign";
    hex.parse()
        .map_err(|_| SelfCheckError::field("signature", cause))
}

fn judge(
    claim: &TokenClaim,
    method: ProofMethod,
    lines: Result<Vec<String>, FetchError>,
    signature: Option<Signature>,
    now: DateTime<Utc>,
) -> OwnershipProof {
    let is_signed = |found: &IssuedToken| {
        signature.is_some_and(|signature| is_by(&signature, &found.token, claim.owner))
    };
    let outcome = current_tokens(claim, lines, now);
    let tokens = outcome.as_deref().unwrap_or_default();
    let signed = tokens.iter().find(|found| is_signed(found));
    let best = signed.or(tokens.first());
    OwnershipProof {
        ok: best.is_some(),
        method,
        token: best.map_or_else(|| claim.token(None), |found| found.token.clone()),
        location: location(method, claim.endpoint),
        verified_at: best.map(|_| timestamp(now)),
        expires_at: best.and_then(|found| found.expiry).map(timestamp),
        reason: outcome.as_ref().err().cloned(),
        address_proven: signed.is_some(),
        has_wrong_signature: best.is_some() && signature.is_some() && signed.is_none(),
        proves: match (best, signed, signature) {
            (None, ..) => "Nothing is proven.",
            (_, Some(_), _) => "Control of the host, and of the address.",
            (_, None, Some(_)) => {
                "Control of the host only: the signature is not this address's signature of the token."
            }
            (_, None, None) => {
                "Control of the host only. Its owner can name any address; a signature would prove it."
            }
        },
    }
}

/// The published tokens for this claim that have not expired, or the reason that there are none.
fn current_tokens(
    claim: &TokenClaim,
    lines: Result<Vec<String>, FetchError>,
    now: DateTime<Utc>,
) -> Result<Vec<IssuedToken>, String> {
    let lines = lines.map_err(|error| match error {
        FetchError::Status(300..400) => "the file is redirected; serve it in place".to_owned(),
        other => format!("the location could not be read: {other}"),
    })?;
    let mut found = claim.find(&lines);
    if found.is_empty() {
        return Err("no token for this endpoint and address is published there".into());
    }
    found.retain(|found| found.expiry.is_none_or(|expiry| now < expiry));
    if found.is_empty() {
        return Err("the published token has expired; ask for a new challenge".into());
    }
    Ok(found)
}

fn is_by(signature: &Signature, message: &str, address: Address) -> bool {
    let signer = signature.recover_address_from_msg(message);
    signer.is_ok_and(|signer| signer == address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dated_token_proves_nothing_from_its_expiry_on() {
        let claim = TokenClaim {
            secret: b"secret",
            endpoint: &"https://a.example".parse().unwrap(),
            owner: Address::ZERO,
        };
        let time = |seconds| DateTime::from_timestamp(seconds, 0).unwrap();
        let at = |seconds| {
            let lines = Ok(vec![claim.token(Some(time(1000)))]);
            judge(&claim, ProofMethod::DnsTxt, lines, None, time(seconds))
        };
        assert!(at(999).ok);
        assert!(!at(1000).ok && at(1000).reason.unwrap().contains("expired"));
    }
}
