//! The fetches of one job, such as a check. They share a deadline and a maximum number of requests.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::{Destination, FetchError, Guard, Refusal, Request, Response, exchange, host_of};
use crate::util::sync::Lock;

const HOP_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REQUESTS: usize = 45;

type Resolution = Result<Vec<IpAddr>, FetchError>;

pub struct Session<'a> {
    guard: &'a Guard,
    deadline: Instant,
    hop_timeout: Duration,
    max_requests: usize,
    requests: AtomicUsize,
    /// Each name is resolved only once, so that DNS rebinding cannot redirect a later request.
    resolved: Mutex<HashMap<String, Arc<OnceCell<Resolution>>>>,
}

impl<'a> Session<'a> {
    pub fn new(guard: &'a Guard, time: Duration) -> Self {
        Self {
            guard,
            deadline: Instant::now() + time,
            hop_timeout: HOP_TIMEOUT,
            max_requests: MAX_REQUESTS,
            requests: AtomicUsize::new(0),
            resolved: Mutex::default(),
        }
    }

    /// A session in which a single request may use all of `time`.
    pub fn patient(guard: &'a Guard, time: Duration) -> Self {
        Self {
            hop_timeout: time,
            ..Self::new(guard, time)
        }
    }

    /// A session of at most `max_requests`, each of which may take a third of `time`.
    pub fn limited(guard: &'a Guard, time: Duration, max_requests: usize) -> Self {
        Self {
            hop_timeout: time / 3,
            max_requests,
            ..Self::new(guard, time)
        }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn requests_used(&self) -> usize {
        self.requests.load(Ordering::Relaxed).min(self.max_requests)
    }

    /// Whether some request was not sent because the session had reached its maximum.
    pub fn overspent(&self) -> bool {
        self.requests.load(Ordering::Relaxed) > self.max_requests
    }

    /// Fetches, following redirects with the same method and body.
    pub async fn fetch(&self, request: &Request) -> Result<Response, FetchError> {
        let mut url = request.url.clone();
        for redirects in 0..=request.max_redirects {
            let response = match self.hop(&url, request).await {
                Err(FetchError::Refused(why)) if redirects > 0 => {
                    return Err(FetchError::RedirectRefused(why));
                }
                other => other?,
            };
            match response.redirect()? {
                Some(next) => url = next,
                None => {
                    return Ok(Response {
                        redirects,
                        ..response
                    });
                }
            }
        }
        Err(FetchError::TooManyRedirects)
    }

    /// Sends one request, and returns a redirect instead of following it.
    pub async fn fetch_once(&self, request: &Request) -> Result<Response, FetchError> {
        self.hop(&request.url, request).await
    }

    /// Checks that the URL's host resolves only to public addresses. It ignores the port, and makes
    /// no connection.
    pub async fn vet_addresses(&self, url: &Url) -> Result<(), FetchError> {
        if let Ok(Destination::Exception(_)) = self.guard.route(url) {
            return Ok(());
        }
        let addresses = timeout_at(self.hop_deadline(), self.resolve(host_of(url))).await?;
        addresses.map(|_| ())
    }

    pub async fn txt(&self, name: &str) -> Result<Vec<String>, FetchError> {
        timeout_at(self.hop_deadline(), self.guard.dns.txt(name)).await?
    }

    async fn hop(&self, url: &Url, request: &Request) -> Result<Response, FetchError> {
        if request.https_only && url.scheme() != "https" {
            return Err(Refusal::NotHttps.into());
        }
        let deadline = self.hop_deadline();
        let route = self.guard.route(url)?;
        if self.requests.fetch_add(1, Ordering::Relaxed) >= self.max_requests {
            return Err(FetchError::BudgetSpent);
        }
        let addresses = match route {
            Destination::Exception(address) => vec![address],
            Destination::Public { name, port } => {
                let addresses = timeout_at(deadline, self.resolve(name)).await??;
                addresses
                    .into_iter()
                    .map(|ip| SocketAddr::new(ip, port))
                    .collect()
            }
        };
        exchange::send(&self.guard.tls, addresses, url, request, deadline).await
    }

    async fn resolve(&self, name: &str) -> Resolution {
        let cell = Arc::clone(self.resolved.locked().entry(name.to_owned()).or_default());
        let look_up = || self.guard.dns.public_addresses(name);
        cell.get_or_init(look_up).await.clone()
    }

    fn hop_deadline(&self) -> Instant {
        self.deadline.min(Instant::now() + self.hop_timeout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Outbound;
    use crate::sim::web::NameServer;

    // These tests only resolve names. They connect to nothing but their own name server.
    async fn guard() -> (NameServer, Guard) {
        let names = NameServer::start().await.unwrap();
        let settings = Outbound {
            dns_servers: vec![names.address()],
            ..Outbound::default()
        };
        (names, Guard::new(&settings).unwrap())
    }

    fn ips(list: &[&str]) -> Vec<IpAddr> {
        list.iter().map(|ip| ip.parse().unwrap()).collect()
    }

    #[tokio::test]
    async fn a_mixed_answer_is_refused_whichever_family_is_private() {
        let (names, guard) = guard().await;
        names.set_addresses("a.example", &ips(&["11.0.0.1", "127.0.0.1"]));
        names.set_addresses("b.example", &ips(&["11.0.0.1", "::1"]));
        let session = Session::new(&guard, Duration::from_secs(60));
        for name in ["a.example", "b.example"] {
            assert_eq!(
                session.resolve(name).await,
                Err(Refusal::Address("loopback").into())
            );
        }
        assert_eq!(
            session.resolve("c.example").await,
            Err(FetchError::NoSuchHost)
        );
    }

    #[tokio::test]
    async fn dns_rebinding_cannot_change_the_address_that_was_checked() {
        let (names, guard) = guard().await;
        names.set_addresses("a.example", &ips(&["11.0.0.1"]));
        let first = Session::new(&guard, Duration::from_secs(60));
        assert_eq!(first.resolve("a.example").await, Ok(ips(&["11.0.0.1"])));

        names.set_addresses("a.example", &ips(&["127.0.0.1"]));
        assert_eq!(first.resolve("a.example").await, Ok(ips(&["11.0.0.1"])));
        let second = Session::new(&guard, Duration::from_secs(60));
        assert_eq!(
            second.resolve("a.example").await,
            Err(Refusal::Address("loopback").into())
        );
    }
}
