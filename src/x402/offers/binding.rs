//! Whether an offer with a valid signature commits the seller to these terms, at this URL, now.

use alloy::primitives::U256;
use serde_json::Value;
use url::Url;

use super::OfferContext;
use crate::util::json;
use crate::x402::{Entry, network, same_account};

/// Why the offer does not apply, or `None` if it does.
pub fn rejection(payload: &Value, context: &OfferContext) -> Option<&'static str> {
    let entries = &context.challenge.entries;
    if payload["version"] != 1 {
        Some("its version is not 1")
    } else if !is_current(&payload["validUntil"], context) {
        Some("it has expired")
    } else if !is_for_this_url(payload, context) {
        Some("it is for another URL than the one checked")
    } else if !entries.iter().any(|entry| agrees(payload, entry)) {
        Some("no entry of accepts has its scheme, network, asset, payTo and amount")
    } else {
        None
    }
}

/// A missing or zero `validUntil` never expires.
fn is_current(valid_until: &Value, context: &OfferContext) -> bool {
    let now = U256::from(context.now.timestamp().max(0));
    valid_until.is_null()
        || Entry::whole_number(valid_until).is_some_and(|until| until.is_zero() || until >= now)
}

/// Compares the signed URL with the one that we requested. The 402's own `resource.url` cannot be
/// trusted for this, since whoever copies an offer can copy that too. It is used only to learn
/// whether this seller omits query strings.
fn is_for_this_url(payload: &Value, context: &OfferContext) -> bool {
    let Some(signed) = payload["resourceUrl"]
        .as_str()
        .and_then(|url| Url::parse(url).ok())
    else {
        return false;
    };
    let omits_query = signed.query().is_none()
        && context
            .challenge
            .resource_url()
            .is_some_and(|url| !url.contains('?'));
    [context.checked_url, context.final_url]
        .into_iter()
        .any(|url| {
            signed.origin() == url.origin()
                && signed.path().trim_end_matches('/') == url.path().trim_end_matches('/')
                && (omits_query || signed.query_pairs().eq(url.query_pairs()))
        })
}

fn agrees(payload: &Value, entry: &Entry) -> bool {
    let text = |name: &str| payload[name].as_str().unwrap_or_default();
    text("scheme") == entry.scheme()
        && network::normalise(text("network")) == entry.network()
        && same_account(text("asset"), entry.asset())
        && same_account(text("payTo"), entry.pay_to())
        && json::scalar_text(&payload["amount"]) == json::scalar_text(entry.amount())
}
