//! S000 to S003: one signal at most, for the worst offer.

use super::Severity::{Amber, Good, Info, Red};
use super::{Signal, signal};
use crate::x402::offers::{OfferVerdict, SignedOffers};

pub fn signals(part: &SignedOffers) -> Option<Signal> {
    let with = |verdicts: &[OfferVerdict]| {
        let mut results = part.results.iter();
        results.find(|result| verdicts.contains(&result.verdict))
    };
    if let Some(bad) = with(&[OfferVerdict::InvalidSignature, OfferVerdict::Rejected]) {
        let text = match bad.key_unread {
            true => format!("A signed offer cannot be relied on. {}", bad.summary),
            false => format!("A signed offer does not hold. {}", bad.summary),
        };
        return Some(signal("S001", Red, text));
    }
    if let Some(unproven) = with(&[OfferVerdict::ValidSignerUnproven]) {
        let text = match unproven.authorization.unread() {
            Some(cause) => format!("An offer's signer could not be tied to this host: {cause}."),
            None => {
                "An offer is signed by a key that nothing ties to this host or its payTo.".into()
            }
        };
        return Some(signal("S003", Amber, text));
    }
    let (checked, found) = (part.offers_checked, part.offers_found);
    if checked < found {
        let text = format!("Only {checked} of {found} offers were checked.");
        return Some(signal("S003", Amber, text));
    }
    if checked > 0 {
        let text = "Every offer is signed by a key that speaks for this host or its payTo.";
        return Some(signal("S002", Good, text));
    }
    (!part.has_extension).then(|| signal("S000", Info, "The seller does not sign its offers."))
}
