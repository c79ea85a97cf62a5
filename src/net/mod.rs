//! The only code that opens an outbound connection.

mod guard;
mod localhost;
mod operator;
#[cfg(test)]
mod tests;

pub use guard::{
    FetchError, Guard, Refusal, Request, Response, Session, host_of, is_loopback, is_within,
    site_file, site_of,
};
pub use localhost::listening_address;
pub use operator::{Drain, HttpError, OperatorClient, Reply, ReplyLimits};

const USER_AGENT: &str = concat!("coldread/", env!("CARGO_PKG_VERSION"));

/// Settings that every client shares: ignore proxy variables, and never follow a redirect
/// automatically.
fn client_builder() -> reqwest::ClientBuilder {
    // Fails only when a provider is installed already.
    let _ = crypto_provider().install_default();
    reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
}

#[expect(
    deprecated,
    reason = "ring builds in seconds; the other provider takes minutes"
)]
pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
