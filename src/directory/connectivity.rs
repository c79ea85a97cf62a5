//! Tells an endpoint's outage from our own.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use url::Url;

use super::observation::Observation;
use crate::chain::BASE;
use crate::chain::pinned::Chains;
use crate::config::{Config, Contracts};
use crate::net::{Guard, Session, host_of};
use crate::report::Survey;
use crate::util::sync::Lock;

const LOOKUP_TIME: Duration = Duration::from_secs(8);

pub struct Connectivity {
    guard: Arc<Guard>,
    chains: Arc<Chains>,
    /// Those that `outbound.connect_to` reaches without DNS, as `host:port`.
    exceptions: BTreeSet<String>,
    contracts: Contracts,
    last_contact: Mutex<Option<Instant>>,
}

impl Connectivity {
    pub fn new(guard: Arc<Guard>, chains: Arc<Chains>, config: &Config) -> Self {
        let exceptions = config.outbound.connect_to.keys();
        Self {
            guard,
            chains,
            exceptions: exceptions.map(|place| place.to_ascii_lowercase()).collect(),
            contracts: config.contracts.clone(),
            last_contact: Mutex::default(),
        }
    }

    /// A failure to connect counts against an endpoint only if this machine is online: some other
    /// endpoint has responded within `lately`, or DNS and the chain respond now.
    pub(super) async fn weigh(&self, url: &Url, survey: &Survey, lately: Duration) -> Observation {
        let last_contact = *self.last_contact.locked();
        let had_contact = last_contact.is_some_and(|time| time.elapsed() < lately);
        if survey.answer.is_ok() || (!had_contact && self.is_online(url).await) {
            *self.last_contact.locked() = Some(Instant::now());
        } else if !had_contact {
            return Observation::Nothing;
        }
        Observation::of(url, survey, &self.contracts)
    }

    async fn is_online(&self, url: &Url) -> bool {
        self.is_dns_working(url).await && self.chains.pin(BASE).await.is_ok()
    }

    /// The node may be on this machine, so its answer alone shows little. A random name is in no
    /// DNS cache, so even the answer "no such name" shows that the network works.
    async fn is_dns_working(&self, url: &Url) -> bool {
        let (host, port) = (host_of(url), url.port_or_known_default().unwrap_or(0));
        if self.exceptions.contains(&format!("{host}:{port}")) {
            return true;
        }
        let top_level = host.rsplit('.').next().unwrap_or_default();
        let name = format!("coldread-{:x}.{top_level}", fastrand::u64(..));
        let session = Session::new(&self.guard, LOOKUP_TIME);
        session.txt(&name).await.is_ok()
    }
}
