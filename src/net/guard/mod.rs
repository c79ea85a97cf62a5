//! The HTTP client for URLs that a caller or a checked endpoint chose. It prevents server-side
//! request forgery.
//!
//! For each request and redirect it checks the URL, resolves the name, refuses it if any address is
//! not public, and connects only to the addresses that it checked.

mod address;
mod dns;
mod exchange;
mod session;
mod target;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;

use crate::config;
pub use exchange::{Request, Response};
pub use session::Session;
pub use target::{Refusal, host_of, is_loopback, is_within, site_file, site_of};

/// Why a fetch failed. No message quotes the remote server, so each is safe to show anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FetchError {
    #[error("{0}")]
    Refused(#[from] Refusal),
    #[error("a redirect was refused: {0}")]
    RedirectRefused(Refusal),
    #[error("a redirect names no valid URL")]
    BadRedirect,
    #[error("too many redirects")]
    TooManyRedirects,
    #[error("the host has no address in DNS")]
    NoSuchHost,
    #[error("the DNS lookup failed")]
    Dns,
    #[error("the connection failed")]
    Connect,
    #[error(
        "TLS failed: the certificate is untrusted, expired or for another name, or the port speaks no TLS"
    )]
    Tls,
    #[error("the answer was cut short or is not HTTP")]
    Broken,
    #[error("no whole answer came in time")]
    TimedOut,
    #[error("the headers are over 128 KiB or 256 lines")]
    HeadersTooLarge,
    #[error("the body is over {0} KiB")]
    BodyTooLarge(usize),
    #[error("the body is compressed, and not by gzip alone")]
    UnknownEncoding,
    #[error("HTTP {0}")]
    Status(u16),
    #[error("this check has used all of its requests")]
    BudgetSpent,
}

impl From<tokio::time::error::Elapsed> for FetchError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TimedOut
    }
}

pub struct Guard {
    dns: dns::Dns,
    tls: rustls::ClientConfig,
    /// `outbound.connect_to`: the hosts that the operator has exempted, by `host:port`.
    connect_to: BTreeMap<String, SocketAddr>,
}

/// Where to connect for a URL that passed the checks.
enum Destination<'a> {
    Exception(SocketAddr),
    Public { name: &'a str, port: u16 },
}

impl Guard {
    pub fn new(settings: &config::Outbound) -> anyhow::Result<Self> {
        let exceptions = settings.connect_to.iter();
        Ok(Self {
            dns: dns::Dns::new(&settings.dns_servers),
            tls: tls_config(settings.ca_file.as_deref())?,
            connect_to: exceptions
                .map(|(from, to)| (from.to_ascii_lowercase(), *to))
                .collect(),
        })
    }

    /// Refuses a URL that can be ruled out from its text alone, without a DNS lookup.
    pub fn vet(&self, url: &Url) -> Result<(), Refusal> {
        self.route(url).map(|_| ())
    }

    fn route<'a>(&self, url: &'a Url) -> Result<Destination<'a>, Refusal> {
        target::vet_form(url)?;
        let port = url.port_or_known_default().ok_or(Refusal::Scheme)?;
        match self.connect_to.get(&format!("{}:{port}", host_of(url))) {
            Some(address) => Ok(Destination::Exception(*address)),
            None => Ok(Destination::Public {
                name: target::public_name(url)?,
                port,
            }),
        }
    }
}

/// Trusts the system's roots and those in `ca_file`.
fn tls_config(ca_file: Option<&Path>) -> anyhow::Result<rustls::ClientConfig> {
    let extra_roots = match ca_file {
        Some(path) => read_roots(path)
            .with_context(|| format!("cannot use outbound.ca_file {}", path.display()))?,
        None => Vec::new(),
    };
    let provider = Arc::new(super::crypto_provider());
    let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(
        extra_roots,
        provider.clone(),
    )
    .context(
        "cannot load TLS roots; install the system's CA certificates or set outbound.ca_file",
    )?;
    Ok(rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

fn read_roots(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let pem = crate::util::text::decode_lossily(&std::fs::read(path)?);
    let roots = CertificateDer::pem_slice_iter(pem.as_bytes());
    let roots: Vec<_> = roots.collect::<Result<_, _>>()?;
    ensure!(!roots.is_empty(), "it holds no PEM certificate");
    Ok(roots)
}
