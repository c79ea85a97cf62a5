//! Whether a host has shown that the payTo it names is its own.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::report::Binding;
use crate::report::stored::{Identity, IdentityStatus, Offers, Scalar};
use crate::x402::offers::OfferVerdict;
use crate::x402::same_account;

/// From the weakest to the strongest. The file holds a variant's number.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum PayToProof {
    #[default]
    None,
    /// Only keys of the host vouch for it, and any host could do that for any address.
    HostOnly,
    /// It is the wallet of an ERC-8004 agent that names the host, and that the host names.
    Identity,
    /// Its own key signed an offer for this URL.
    SignedOffer,
}

impl PayToProof {
    pub fn of(pay_to: &str, offers: &Offers, agent: &Identity) -> Self {
        let is_pay_to = |account: &Scalar| same_account(account.as_str(), pay_to);
        let mut valid = offers.results.iter().collect::<Vec<_>>();
        valid.retain(|offer| offer.verdict.known == Some(OfferVerdict::ValidAuthorized));
        let is_bound = agent.binding == Some(Binding::TwoWay);
        if valid.iter().any(|offer| is_pay_to(&offer.signer.address)) {
            Self::SignedOffer
        } else if is_bound && is_pay_to(&agent.agent_wallet) {
            Self::Identity
        } else if !valid.is_empty() || (is_bound && is_pay_to(&agent.owner)) {
            // An agent can be given to an owner who never asked for it. A wallet must sign.
            Self::HostOnly
        } else {
            Self::None
        }
    }

    /// Whether the identity was read fully enough that finding no proof means that there is none.
    pub fn can_be_ruled_out(agent: &Identity) -> bool {
        match agent.status {
            Some(IdentityStatus::Found) => agent.registration_error.is_none(),
            status => status.is_some(),
        }
    }

    pub fn is_none(&self) -> bool {
        *self == Self::None
    }

    pub fn is_proven(self) -> bool {
        self >= Self::Identity
    }

    pub(super) fn from_number(number: u8) -> Self {
        let all = [Self::HostOnly, Self::Identity, Self::SignedOffer];
        let found = all.into_iter().find(|proof| *proof as u8 == number);
        found.unwrap_or_default()
    }
}
