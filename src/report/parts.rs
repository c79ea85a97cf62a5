//! The findings of a report, part by part.

use serde::Serialize;
use utoipa::ToSchema;

use super::history::History;
use super::identity::IdentityPart;
use super::lint::EndpointPart;
use super::live_challenge::LiveChallenge;
use super::payers::{DemandPart, PayToPart, PayersPart};
use crate::x402::offers::SignedOffers;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ReportParts)]
pub struct Parts {
    pub endpoint: EndpointPart,
    pub live_challenge: LiveChallenge,
    pub signed_offers: SignedOffers,
    pub erc8004: IdentityPart,
    pub payers: PayersPart,
    pub demand: DemandPart,
    /// With several payTos, the two parts above are of all together, and these of each alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub pay_tos: Vec<PayToPart>,
    /// Further EVM payTos, such as those on another chain, if their demand on Base is `self_dealt`
    /// or was not read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub other_pay_tos: Vec<PayToPart>,
    /// `null` if there are no terms, or earlier reports could not be read.
    pub history: Option<History>,
}
