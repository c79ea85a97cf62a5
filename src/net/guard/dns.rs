//! DNS lookups for names that a caller or a seller chose.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;

use super::{FetchError, Refusal, address};

/// The resolver is `None` on a system with no DNS settings. Lookups then fail, but features that
/// need no DNS still work.
pub struct Dns(Option<TokioResolver>);

impl Dns {
    /// Asks `servers`, or the system's if there are none.
    pub fn new(servers: &[SocketAddr]) -> Self {
        let builder = if servers.is_empty() {
            TokioResolver::builder_tokio()
        } else {
            let config =
                ResolverConfig::from_name_servers(servers.iter().map(name_server).collect());
            Ok(TokioResolver::builder_with_config(
                config,
                TokioRuntimeProvider::default(),
            ))
        };
        let resolver = builder.and_then(|mut builder| {
            let options = builder.options_mut();
            // Look up both IPv4 and IPv6, so that a public address of one kind cannot hide a
            // private address of the other.
            options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
            options.use_hosts_file = ResolveHosts::Never;
            options.timeout = Duration::from_secs(3);
            builder.build()
        });
        if let Err(error) = &resolver {
            tracing::warn!(%error, "no DNS resolver; set outbound.dns_servers");
        }
        Self(resolver.ok())
    }

    /// The addresses of a name, if every one of them is public.
    pub async fn public_addresses(&self, name: &str) -> Result<Vec<IpAddr>, FetchError> {
        let addresses: Vec<IpAddr> = match self.resolver()?.lookup_ip(absolute(name)).await {
            Ok(answer) => answer.iter().collect(),
            Err(error) if error.is_no_records_found() => Vec::new(),
            Err(_) => return Err(FetchError::Dns),
        };
        if let Some(kind) = address::first_non_public(&addresses) {
            return Err(Refusal::Address(kind).into());
        }
        if addresses.is_empty() {
            return Err(FetchError::NoSuchHost);
        }
        Ok(addresses)
    }

    /// The TXT records of a name, each with its pieces joined.
    pub async fn txt(&self, name: &str) -> Result<Vec<String>, FetchError> {
        let answer = match self.resolver()?.txt_lookup(absolute(name)).await {
            Ok(answer) => answer,
            Err(error) if error.is_no_records_found() => return Ok(Vec::new()),
            Err(_) => return Err(FetchError::Dns),
        };
        let texts = answer
            .answers()
            .iter()
            .filter_map(|record| match &record.data {
                RData::TXT(txt) => {
                    Some(String::from_utf8_lossy(&txt.txt_data.concat()).into_owned())
                }
                _ => None,
            });
        Ok(texts.collect())
    }

    fn resolver(&self) -> Result<&TokioResolver, FetchError> {
        self.0.as_ref().ok_or(FetchError::Dns)
    }
}

/// Adds a trailing dot, so that the resolver does not append the system's search domains.
fn absolute(name: &str) -> String {
    format!("{name}.")
}

fn name_server(address: &SocketAddr) -> NameServerConfig {
    let mut server = NameServerConfig::udp_and_tcp(address.ip());
    for connection in &mut server.connections {
        connection.port = address.port();
    }
    server
}
