//! Recent answers, in memory only, each with a lifetime of its own.

use std::time::{Duration, Instant};

use moka::Expiry;
use moka::policy::EvictionPolicy;

const MAX_ENTRIES: u64 = 2000;

pub struct ExpiringCache<T>(moka::sync::Cache<String, (T, Duration)>);

struct OwnLifetime;

impl<T> Expiry<String, (T, Duration)> for OwnLifetime {
    fn expire_after_create(
        &self,
        _: &String,
        entry: &(T, Duration),
        _: Instant,
    ) -> Option<Duration> {
        Some(entry.1)
    }
}

impl<T: Clone + Send + Sync + 'static> ExpiringCache<T> {
    pub fn new() -> Self {
        let bounded = moka::sync::Cache::builder()
            .max_capacity(MAX_ENTRIES)
            .eviction_policy(EvictionPolicy::lru());
        Self(bounded.expire_after(OwnLifetime).build())
    }

    pub fn get(&self, key: &str) -> Option<T> {
        self.0.get(key).map(|(value, _)| value)
    }

    pub fn put(&self, key: String, value: T, lifetime: Duration) {
        self.0.invalidate(&key);
        self.0.insert(key, (value, lifetime));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::selfcheck::HOUR;

    #[test]
    fn entries_expire_and_their_number_is_bounded() {
        let cache = ExpiringCache::new();
        cache.put("stale".into(), 0, Duration::ZERO);
        assert_eq!(cache.get("stale"), None);

        cache.put("oldest".into(), 0, HOUR);
        for number in 0..MAX_ENTRIES {
            cache.put(number.to_string(), number, HOUR);
        }
        cache.0.run_pending_tasks();
        assert_eq!((cache.get("oldest"), cache.get("7")), (None, Some(7)));
        assert_eq!(cache.0.entry_count(), MAX_ENTRIES);
    }
}
