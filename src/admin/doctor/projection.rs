//! What the backfill, and a month of following the head, will cost.

use indicatif::{HumanBytes, HumanCount};

use super::logs::ProbedEndpoint;
use super::{Diagnostic, Grade};
use crate::chain::{self, BASE, BlockRange};
use crate::config::{ChainId, Config, IndexerSettings, Scope};
use crate::indexer;
use crate::indexer::cost::{
    self, BLOCKS_A_SECOND, BackfillCalls, RequestShape, TRANSFERS_A_BLOCK, USUAL_WIDTH,
};
use crate::util::time::DAY;
use crate::util::words::duration;

const MONTH_DAYS: u64 = 30;

pub fn check(
    endpoints: &[ProbedEndpoint],
    config: &Config,
    index: Option<&indexer::IndexStatus>,
) -> Vec<Diagnostic> {
    let settings = &config.indexer;
    let main = main_endpoint(endpoints).map(|place| &endpoints[place]);
    let mut checks = vec![backfill(main, settings, index), month(endpoints, settings)];
    let base = ChainId(BASE);
    let defaults = Config::default().rpc.remove(&base).map(|urls| urls.0);
    let is_default = |url| defaults.iter().flatten().any(|default| default == url);
    let urls = config.rpc.get(&base);
    if urls.is_some_and(|urls| urls.0.iter().all(is_default)) && settings.scope == Scope::All {
        let day = HumanBytes(cost::download_bytes(DAY * BLOCKS_A_SECOND));
        let detail = format!(
            "rpc.{BASE} has only the keyless defaults, which may not do: they are reported to \
             stop at about 1 GB a day, and each day of Base is {day}"
        );
        let fix = "get a key from a provider, free plans included, and run `coldread serve --rpc URL`; \
                   or set indexer.scope = \"watchlist\", which reads only the sellers asked about";
        checks.push(Grade::Warn.of("keyless", detail).fix(fix));
    }
    checks
}

/// The endpoint that does most of a backfill: the first of those with the longest history.
pub fn main_endpoint(endpoints: &[ProbedEndpoint]) -> Option<usize> {
    (0..endpoints.len())
        .rev()
        .max_by_key(|&place| endpoints[place].history_seconds)
}

fn amounts(calls: u64, blocks: u64, settings: &IndexerSettings) -> String {
    let (calls, json) = (HumanCount(calls), HumanBytes(cost::download_bytes(blocks)));
    let disk = HumanBytes(cost::disk_bytes(blocks));
    let bound = match settings.scope {
        Scope::All => "about",
        Scope::Watchlist => "in full scope it would be",
    };
    format!("{bound} {calls} calls, {json} of JSON and {disk} of disk")
}

impl ProbedEndpoint {
    pub fn width(&self, settings: &IndexerSettings) -> u64 {
        self.widest.min(settings.chunk_blocks)
    }

    pub fn blocks_in(&self, seconds: u64) -> u64 {
        let pace = self.blocks_a_second.unwrap_or(BLOCKS_A_SECOND as f64);
        ((seconds as f64 * pace) as u64).min(self.head_block + 1)
    }

    /// Measures a few jobs, spread over as much of the last `seconds` as the endpoint serves.
    pub async fn try_backfill(&mut self, seconds: u64, settings: &IndexerSettings) {
        let history = self.blocks_in(self.history_seconds.unwrap_or(0).min(seconds));
        let history = BlockRange::new(0, self.head_block).map(|all| all.newest(history.max(1)));
        if let Some(history) = history {
            let (width, jobs) = (self.width(settings), settings.requests_in_flight as u64);
            let trial = self
                .inspector
                .try_backfill(history, self.head_block, width, jobs);
            self.trial = trial.await;
        }
    }

    fn calls_for(&self, blocks: u64, settings: &IndexerSettings) -> u64 {
        match self.trial {
            Some(trial) => trial.calls_for(blocks),
            None => self.calls_without_a_trial(blocks, settings).all,
        }
    }

    fn calls_without_a_trial(&self, blocks: u64, settings: &IndexerSettings) -> BackfillCalls {
        let density = self.timing.map(|t| t.transfers as f64 / t.blocks as f64);
        let density = density.unwrap_or(TRANSFERS_A_BLOCK as f64);
        cost::backfill_calls(blocks, RequestShape::plain(self.width(settings)), density)
    }

    /// How long it takes to read this many blocks while following the head. `None` if the
    /// endpoint could not be timed, or its budget would never do.
    pub fn seconds_for(&self, blocks: u64, settings: &IndexerSettings) -> Option<u64> {
        let budget = self.inspector.endpoint().budget();
        let unthrottled = match self.trial {
            Some(trial) => trial.seconds_for(blocks),
            None => {
                let requests = self.calls_without_a_trial(blocks, settings).log_requests;
                requests as f64 * self.timing?.seconds / settings.requests_in_flight as f64
            }
        };
        let calls = self.calls_for(blocks, settings);
        let pace = calls as f64 / unthrottled.max(f64::MIN_POSITIVE);
        let mut allowance = budget.allowance();
        allowance.head_calls_a_day = cost::head_calls_a_day(settings.poll.0, self.width(settings));
        allowance.seconds_for(calls, pace, chain::now())
    }
}

/// With an index, the time is that for the blocks which it still lacks.
pub fn backfill(
    endpoint: Option<&ProbedEndpoint>,
    settings: &IndexerSettings,
    index: Option<&indexer::IndexStatus>,
) -> Diagnostic {
    const NAME: &str = "backfill cost";
    let seconds = settings.backfill.seconds();
    let blocks = endpoint.map_or(seconds * BLOCKS_A_SECOND, |e| e.blocks_in(seconds));
    let calls = match endpoint {
        Some(endpoint) => endpoint.calls_for(blocks, settings),
        None => {
            let usual = RequestShape::plain(USUAL_WIDTH);
            cost::backfill_calls(blocks, usual, TRANSFERS_A_BLOCK as f64).all
        }
    };
    let amounts = amounts(calls, blocks, settings);
    let detail = format!("for {}: {amounts}", duration(seconds));
    let Some(endpoint) = endpoint.filter(|endpoint| endpoint.timing.is_some()) else {
        return Grade::Unchecked.of(NAME, format!("{detail}; no endpoint could be timed"));
    };
    let running = index.filter(|index| index.indexing);
    let running = running.and_then(|index| index.backfill?.seconds_left);
    let stored: u64 = index
        .iter()
        .flat_map(|i| &i.coverage)
        .map(|r| r.blocks())
        .sum();
    let left = running.or_else(|| endpoint.seconds_for(blocks.saturating_sub(stored), settings));
    let host = endpoint.inspector.endpoint().host();
    let detail = match left {
        Some(0) if stored > 0 => format!("{detail}; it is all read"),
        Some(left) if stored > 0 => format!("{detail}; about {} left", duration(left)),
        Some(left) => format!("{detail}; about {} from {host}", duration(left)),
        None => format!("{detail}; the budget of {host} would never bring that"),
    };
    match left.is_none_or(|left| left > seconds) {
        true => Grade::Warn
            .of(NAME, detail)
            .fix("waiting is quicker; raise the budget, lengthen indexer.poll, or add an endpoint"),
        false => Grade::Ok.of(NAME, detail),
    }
}

pub fn month(endpoints: &[ProbedEndpoint], settings: &IndexerSettings) -> Diagnostic {
    let widest = endpoints.iter().map(|e| e.width(settings)).max();
    let widest = widest.unwrap_or(USUAL_WIDTH);
    let calls_a_day = cost::head_calls_a_day(settings.poll.0, widest);
    let blocks = MONTH_DAYS * DAY * BLOCKS_A_SECOND;
    let amounts = amounts(calls_a_day.saturating_mul(MONTH_DAYS), blocks, settings);
    let detail = format!("for {MONTH_DAYS} days at the head: {amounts}");
    let allowances = endpoints
        .iter()
        .map(|e| e.inspector.endpoint().budget().allowance());
    let allowed = allowances.map(|allowance| allowance.sustained_calls_a_day().unwrap_or(u64::MAX));
    match allowed.reduce(u64::saturating_add) {
        Some(allowed) if allowed < calls_a_day => {
            let detail = format!("{detail}; that is over the budget of {allowed} calls a day");
            let fix = match cost::poll_within(allowed, widest) {
                Some(poll) => format!(
                    "set indexer.poll = \"{}s\", or raise the budget",
                    poll.as_secs()
                ),
                None => "raise the budget, or use an endpoint that serves wider ranges".to_owned(),
            };
            Grade::Warn.of("monthly cost", detail).fix(fix)
        }
        _ => Grade::Ok.of("monthly cost", detail),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_keyless_defaults_in_full_scope_are_warned_of() {
        let warns = |config: &Config| check(&[], config, None).iter().any(|c| c.name == "keyless");
        let (mut watching, mut keyed) = (Config::default(), Config::default());
        watching.indexer.scope = Scope::Watchlist;
        let own: crate::config::SecretUrl = "http://127.0.0.1:1/key".parse().unwrap();
        keyed
            .rpc
            .get_mut(&ChainId(BASE))
            .unwrap()
            .0
            .push(own.into());
        assert_eq!(
            [&Config::default(), &watching, &keyed].map(warns),
            [true, false, false]
        );
    }
}
