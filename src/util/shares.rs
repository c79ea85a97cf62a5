//! Limited resources, such as workers and memory, of which each caller may hold only a share.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::sync::Lock;

/// The caller whose share is being used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Network(IpAddr),
    /// The operator, or a caller with an API token. Only the total limit applies to them.
    Exempt,
}

/// The resources that are divided among callers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Connections,
    Uploads,
    Downloads,
    Queries,
    Rankings,
    Files,
    Lookups,
    Status,
    Checks,
    Gate,
    Market,
    SelfChecks,
    StoredReports,
    Watchlist,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Full {
    /// The caller has used up its own share.
    Share,
    /// The caller is within its share, but the whole resource is in use.
    Total,
}

impl Resource {
    #[rustfmt::skip]
    pub const ALL: [Self; 14] = [
        Self::Connections, Self::Uploads, Self::Downloads, Self::Queries, Self::Rankings,
        Self::Files, Self::Lookups, Self::Status, Self::Checks, Self::Gate, Self::Market,
        Self::SelfChecks, Self::StoredReports, Self::Watchlist,
    ];

    /// The name that metrics and error messages use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Connections => "connections",
            Self::Uploads => "uploads",
            Self::Downloads => "downloads",
            Self::Queries => "queries",
            Self::Rankings => "rankings",
            Self::Files => "files",
            Self::Lookups => "lookups",
            Self::Status => "status_requests",
            Self::Checks => "checks",
            Self::Gate => "gate_calls",
            Self::Market => "market_checks",
            Self::SelfChecks => "self_checks",
            Self::StoredReports => "stored_reports",
            Self::Watchlist => "watchlist",
        }
    }

    pub fn refusals(self, full: Full) -> metrics::Counter {
        let limit = match full {
            Full::Share => "caller",
            Full::Total => "total",
        };
        let labels = [("resource", self.name()), ("limit", limit)];
        metrics::counter!("coldread_share_refusals_total", &labels)
    }
}

/// One caller's share of `total`. It is rounded up, so it is zero only if `total` or `percent` is.
pub fn share_of(total: u64, percent: u8) -> u64 {
    total.saturating_mul(percent.into()).div_ceil(100)
}

/// A number of slots or bytes that callers take and give back.
///
/// A caller queues first for its own share and only then for the total. So however many requests it
/// sends, at most its share is ever queued ahead of other callers.
pub struct Pool {
    resource: Resource,
    share: u32,
    total: Arc<Semaphore>,
    shares: Mutex<HashMap<IpAddr, Weak<Semaphore>>>,
}

/// Gives back what was taken when it is dropped.
pub struct Permit {
    _own: Option<OwnedSemaphorePermit>,
    _of_total: OwnedSemaphorePermit,
}

impl Pool {
    pub fn new(resource: Resource, total: u32, share: u32) -> Self {
        Self {
            resource,
            share: share.min(total),
            total: Semaphore::new(total as usize).into(),
            shares: Mutex::default(),
        }
    }

    /// Takes `units`, waiting up to `patience`, and counts a refusal in the metrics. A request for
    /// more than one caller's share takes exactly that share.
    pub async fn take(
        &self,
        holder: Holder,
        units: usize,
        patience: Duration,
    ) -> Result<Permit, Full> {
        let outcome = match self.try_take(holder, units) {
            Err(_) if !patience.is_zero() => self.wait(holder, units, patience).await,
            outcome => outcome,
        };
        outcome.inspect_err(|&full| self.resource.refusals(full).increment(1))
    }

    pub fn try_take(&self, holder: Holder, units: usize) -> Result<Permit, Full> {
        let units = self.clamp(units);
        let own = self
            .share_for(holder)
            .map(|own| own.try_acquire_many_owned(units));
        let own = own.transpose().map_err(|_| Full::Share)?;
        let of_total = self.total.clone().try_acquire_many_owned(units);
        Ok(Permit {
            _own: own,
            _of_total: of_total.map_err(|_| Full::Total)?,
        })
    }

    pub fn resource(&self) -> Resource {
        self.resource
    }

    async fn wait(&self, holder: Holder, units: usize, patience: Duration) -> Result<Permit, Full> {
        let (units, deadline) = (self.clamp(units), Instant::now() + patience);
        let queue = async |places: Arc<Semaphore>| {
            let taking = timeout_at(deadline, places.acquire_many_owned(units));
            taking.await.ok()?.ok()
        };
        let own = match self.share_for(holder) {
            Some(own) => Some(queue(own).await.ok_or(Full::Share)?),
            None => None,
        };
        Ok(Permit {
            _own: own,
            _of_total: queue(self.total.clone()).await.ok_or(Full::Total)?,
        })
    }

    fn clamp(&self, units: usize) -> u32 {
        units.try_into().unwrap_or(u32::MAX).min(self.share)
    }

    fn share_for(&self, holder: Holder) -> Option<Arc<Semaphore>> {
        let Holder::Network(network) = holder else {
            return None;
        };
        let mut shares = self.shares.locked();
        if let Some(own) = shares.get(&network).and_then(Weak::upgrade) {
            return Some(own);
        }
        // Before the map has to grow, remove the callers that hold nothing.
        if shares.len() == shares.capacity() {
            shares.retain(|_, own| own.strong_count() > 0);
        }
        let own = Arc::new(Semaphore::new(self.share as usize));
        shares.insert(network, Arc::downgrade(&own));
        Some(own)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn caller(number: u16) -> Holder {
        Holder::Network(std::net::Ipv4Addr::from(u32::from(number)).into())
    }

    #[test]
    fn a_caller_gets_its_share_and_an_exempt_one_the_total() {
        let pool = Pool::new(Resource::Checks, 4, 2);
        let held = pool.try_take(caller(1), 99);
        assert_eq!(pool.try_take(caller(1), 1).err(), Some(Full::Share));
        let exempt = pool.try_take(Holder::Exempt, 2);
        assert!(held.is_ok() && exempt.is_ok());
        assert_eq!(pool.try_take(caller(2), 1).err(), Some(Full::Total));
        drop(held);
        assert!((0..5000).all(|number| pool.try_take(caller(number), 2).is_ok()));
        assert!(pool.shares.locked().len() < 10);
    }

    #[tokio::test]
    async fn one_callers_long_queue_does_not_delay_another_caller() {
        let (pool, long) = (Pool::new(Resource::Checks, 1, 1), Duration::from_secs(600));
        let running = pool.try_take(caller(1), 1);
        let mut queue = [1, 1, 1, 2].map(|number| pool.take(caller(number), 1, long).boxed());
        assert!(queue.iter_mut().all(|take| take.now_or_never().is_none()));
        drop(running);
        let served = queue.each_mut().map(|take| take.now_or_never().is_some());
        assert_eq!(served, [false, false, false, true]);
    }
}
