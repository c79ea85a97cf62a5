//! x402 on the wire: asking for a 402, reading its terms, and checking signed offers.
//!
//! Nothing here pays or signs.

mod account;
mod challenge;
mod entry;
pub mod network;
pub mod offer;
pub mod offers;
pub mod payment;
pub mod schema;
mod seller_text;
pub mod tool_result;

use hyper::Method;
use url::Url;

use crate::net::Request;
pub use account::Account;
pub use challenge::{Carrier, Challenge, HeaderForm, MAX_ENTRIES, TermsLocation, TermsReading};
pub use entry::{Entry, same_account};
pub use seller_text::SellerText;

/// The `extra.name` of an entry that is paid from a deposit at Circle Gateway.
pub const GATEWAY_NAME: &str = "GatewayWalletBatched";
pub const TERMS_HEADER: &str = "payment-required";

/// The request that a buyer makes before it has paid. A POST carries `body`, or `{}`.
pub fn unpaid_request(url: &Url, method: Method, body: Option<&str>) -> Request {
    let json_body = (method == Method::POST).then(|| body.unwrap_or("{}").to_owned());
    let is_tool_call = body.is_some_and(|body| tool_result::is_json_rpc(body.as_bytes()));
    Request {
        headers: match is_tool_call && method == Method::POST {
            true => tool_result::ACCEPT,
            false => &[],
        },
        method,
        json_body,
        max_redirects: 3,
        ..Request::file(url.clone(), 256 * 1024)
    }
}
