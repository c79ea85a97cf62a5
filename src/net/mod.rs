//! The only code that opens an outbound connection.

mod operator;

pub use operator::{HttpError, OperatorClient, Patience, Reply};

const USER_AGENT: &str = concat!("coldread/", env!("CARGO_PKG_VERSION"));

/// What every client shares: no proxy from the environment, and no redirect followed unseen.
fn client_builder() -> reqwest::ClientBuilder {
    // Fails only when a provider is installed already.
    #[expect(
        deprecated,
        reason = "ring builds in seconds; the other provider takes minutes"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
}
