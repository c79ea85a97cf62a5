//! What the ownership routes take and give.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChallengeInput {
    /// The endpoint: http or https, on a public host
    #[schemars(example = &"https://shop.example/api", length(max = 2048))]
    pub endpoint: String,
    /// The EVM address that is said to own it
    #[schemars(pattern("^0x[0-9a-fA-F]{40}$"))]
    pub owner_address: String,
    /// Make a token that stops proving anything after this many days
    #[schemars(title = "days", range(min = 1, max = 3650))]
    pub valid_days: Option<u32>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProofInput {
    /// The endpoint, as given for the challenge
    #[schemars(example = &"https://shop.example/api", length(max = 2048))]
    pub endpoint: String,
    /// The address, as given for the challenge
    #[schemars(pattern("^0x[0-9a-fA-F]{40}$"))]
    pub owner_address: String,
    /// Where the token is published
    pub method: ProofMethod,
    /// That address's personal_sign (EIP-191) signature of the token
    #[schemars(title = "hex")]
    pub signature: Option<String>,
    /// The token that the challenge gave, if it expires; a failed check then shows that one
    pub token: Option<String>,
}

#[derive(Clone, Copy, Deserialize, Serialize, ToSchema, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProofMethod {
    DnsTxt,
    WellKnownFile,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnershipChallenge {
    pub ok: bool,
    pub dns_txt: Placement,
    pub well_known_file: Placement,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    pub instructions: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct Placement {
    pub location: String,
    pub token: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnershipProof {
    /// Whether whoever controls the host has published the token.
    pub ok: bool,
    pub method: ProofMethod,
    pub token: String,
    pub location: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether, besides, `ownerAddress` has signed that token.
    pub address_proven: bool,
    /// What this answer does and does not show.
    pub proves: &'static str,
    /// The host is proven, but the signature that was sent is not this address's.
    #[serde(skip)]
    pub has_wrong_signature: bool,
}
