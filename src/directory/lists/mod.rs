//! Walks the discovery lists. A page adds its listings at once; only whole walks remove any.

mod fetch;
pub mod page;
mod paging;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::join_all;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use utoipa::ToSchema;

use self::fetch::ListClient;
use self::paging::ListPaging;
use super::listings::{self, FROM_MONITOR, FROM_REPORT, ListingClaim, ListingRow, SpareCapacity};
use super::{Directory, filing, keep_doing, now, timestamp};
use crate::config::SecretUrl;
use crate::db::{Disk, Writing, first_column};
use crate::net::{Guard, OperatorClient};
use crate::util::json::sha256_hex;

/// Those that need no key.
pub const PUBLIC_LISTS: [&str; 3] = [
    "https://api.cdp.coinbase.com/platform/v2/x402/discovery/resources",
    "https://facilitator.payai.network/discovery/resources",
    "https://api.circle.com/v2/x402/discovery/resources",
];

const MOST_ITEMS: u64 = 200_000;
const MOST_PAGES: u32 = 10_000;
const TRIES: u32 = 4;
/// The pause after a page is as long as the page took, within these.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const AFTER_A_FAILED_WALK: Duration = Duration::from_mins(30);
const STORED_AT_ONCE: usize = 200;
/// A list that changes while it is read can slip an item past one walk.
const MISSES_TO_REMOVE: u32 = 2;
/// A list that has lost over half of its items is more likely broken than right.
const MISSES_TO_REMOVE_MOST: u32 = 7;

const NO_ROOM: &str = "the directory is full (directory.max_mib, or its number of listings)";

/// How the last walk of one list went.
#[derive(Serialize, ToSchema)]
#[schema(as = DirectorySource)]
pub struct ListState {
    pub host: String,
    /// `null` until the first walk has ended.
    pub read_at: Option<String>,
    pub items: u64,
    /// Of those, the ones that were bad, or for which there was no room.
    pub skipped: u64,
    /// Why the walk was not whole, if it was not.
    pub problem: Option<String>,
}

#[derive(Default)]
struct ListWalk {
    items: u64,
    skipped: u64,
    /// Whether some item was skipped because the directory is full.
    lacked_room: bool,
    problem: Option<String>,
    has_failed: bool,
}

impl ListState {
    pub(super) fn of_each(db: &Connection, lists: &[SecretUrl]) -> Result<Vec<Self>> {
        let sql = "SELECT walked_at, items, skipped, problem FROM walks WHERE origin = ?";
        let read = |list: &SecretUrl| {
            let mut select = db.prepare_cached(sql)?;
            let row = select.query_row([origin_of(list)], |row| row.try_into());
            let (at, items, skipped, problem): (Option<i64>, _, _, _) =
                row.optional()?.unwrap_or_default();
            Ok(Self {
                host: list.to_string(),
                read_at: at.map(timestamp),
                items,
                skipped,
                problem,
            })
        };
        lists.iter().map(read).collect()
    }
}

/// A list's URL may hold a key, so the file has only its hash.
fn origin_of(list: &SecretUrl) -> String {
    format!("{:.16}", sha256_hex(list.expose().as_str()))
}

impl Directory {
    /// Never ends, unless there are no lists.
    pub async fn keep_walking(&self, client: &OperatorClient, guard: &Arc<Guard>) {
        let mut lists = Vec::from_iter(&self.config.directory.sources);
        lists.sort_by_key(|list| list.expose());
        lists.dedup();
        if let Err(error) = self.follow_settings(&lists).await {
            tracing::warn!("the directory was not brought in line with the settings: {error:#}");
        }
        let walking = lists.into_iter().map(|url| async move {
            let reader = ListClient {
                client,
                guard,
                contracts: &self.config.contracts,
                url,
            };
            keep_doing("reading a discovery list", || self.walk_if_due(&reader)).await;
        });
        join_all(walking).await;
    }

    /// Removes the listings that came only from lists that are no longer in the settings.
    async fn follow_settings(&self, lists: &[&SecretUrl]) -> Result<()> {
        let mut wanted = Vec::from_iter(lists.iter().map(|list| origin_of(list)));
        wanted.extend([FROM_MONITOR, FROM_REPORT].map(str::to_owned));
        let known = self.write_listings(move |db| {
            // Retry failed lists at once, since the operator may have fixed the cause before
            // restarting.
            db.execute("UPDATE walks SET walked_at = NULL WHERE has_failed", [])?;
            Ok(first_column::<String>(
                db,
                "SELECT DISTINCT origin FROM origins",
                [],
            )?)
        });
        for origin in known.await? {
            if !wanted.contains(&origin) {
                self.withdraw_missed(&origin, 0).await?;
                let forget = move |db: &Connection| {
                    Ok(db.execute("DELETE FROM walks WHERE origin = ?", [origin])?)
                };
                self.listings.write(forget).await?;
            }
        }
        Ok(())
    }

    async fn walk_if_due(&self, reader: &ListClient<'_>) -> Result<Duration> {
        let (origin, refresh) = (origin_of(reader.url), self.config.directory.refresh.0);
        let own = origin.clone();
        let wait = self.listings.read(move |db| wait_for(db, &own, refresh));
        if let Some(wait) = wait.await? {
            return Ok(wait);
        }
        let started = now();
        let walk = self.walk(reader, &origin, started).await?;
        let (list, items, skipped) = (reader.url.to_string(), walk.items, walk.skipped);
        match &walk.problem {
            None => tracing::info!(list, items, skipped, "read a discovery list"),
            Some(why) => tracing::warn!(list, items, skipped, "read part of a list: {why}"),
        }
        let own = origin.clone();
        let closing = self.listings.write(move |db| walk.close(db, &own, started));
        if let Some(misses) = closing.await? {
            self.withdraw_missed(&origin, misses).await?;
        }
        Ok(Duration::ZERO)
    }

    /// Reads until a page brings nothing, whatever `total` says.
    async fn walk(&self, reader: &ListClient<'_>, origin: &str, started: i64) -> Result<ListWalk> {
        let (mut walk, mut total) = (ListWalk::default(), None);
        let mut paging = ListPaging::new(reader.page_size());
        let mut before_last_page = (0, 0);
        for _ in 0..MOST_PAGES {
            Disk::of(&self.config).has_room_for(Writing::Refetchable)?;
            // Some lists answer an offset past their end with an error.
            let is_at_the_end = total == Some(paging.reached);
            let (asked, tries) = (Instant::now(), if is_at_the_end { 1 } else { TRIES });
            let mut page = match reader.page(paging.offset, tries).await {
                Ok(page) if !page.identities.is_empty() => page,
                Ok(page) => return Ok(walk.ended(total.or(page.total), paging.reached)),
                Err(_) if is_at_the_end => return Ok(walk.ended(total, paging.reached)),
                Err(why) => return Ok(walk.failed(why)),
            };
            let pause = asked.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            total = page.total;
            // A page that comes again is counted in place of its first copy.
            let is_repeat = paging.advance(&page);
            match is_repeat {
                true => (walk.items, walk.skipped) = before_last_page,
                false => before_last_page = (walk.items, walk.skipped),
            }
            walk.items += page.identities.len() as u64;
            walk.skipped += page.identities.len() as u64;
            while !page.claims.is_empty() {
                let some = page.claims.len().min(STORED_AT_ONCE);
                let (claims, origin) = (page.claims.drain(..some).collect(), origin.to_owned());
                let max_mib = self.config.directory.max_mib;
                let store = move |db: &Connection| store(db, claims, &origin, started, max_mib);
                let listed = self.listings.write(store).await?;
                walk.skipped -= listed;
                walk.lacked_room |= listed < some as u64;
            }
            if paging.is_stuck() || (is_repeat && total == Some(paging.reached)) {
                return Ok(walk.ended(total, paging.reached));
            }
            if walk.items >= MOST_ITEMS {
                break;
            }
            tokio::time::sleep(pause).await;
        }
        walk.problem = Some(format!(
            "it goes on past {MOST_ITEMS} items or {MOST_PAGES} pages"
        ));
        Ok(walk)
    }

    async fn withdraw_missed(&self, origin: &str, misses: u32) -> Result<()> {
        loop {
            let origin = origin.to_owned();
            let withdraw_some = move |db: &Connection| {
                let sql = "SELECT listing FROM origins WHERE origin = ? AND misses >= ? LIMIT ?";
                let ids = first_column(db, sql, params![origin, misses, STORED_AT_ONCE])?;
                listings::withdraw(db, &origin, &ids)?;
                Ok(ids.len())
            };
            if self.listings.write(withdraw_some).await? < STORED_AT_ONCE {
                return Ok(());
            }
        }
    }
}

/// `None` if the list is due now.
fn wait_for(db: &Connection, origin: &str, refresh: Duration) -> Result<Option<Duration>> {
    let sql = "SELECT walked_at, has_failed FROM walks WHERE origin = ? AND walked_at IS NOT NULL";
    let last = db.query_row(sql, [origin], |row| <(i64, bool)>::try_from(row));
    Ok(last.optional()?.and_then(|(walked_at, has_failed)| {
        let rest = match has_failed {
            true => refresh.min(AFTER_A_FAILED_WALK),
            false => refresh,
        };
        rest.checked_sub(Duration::from_millis(now().abs_diff(walked_at)))
    }))
}

/// Gives how many were listed.
fn store(
    db: &Connection,
    claims: Vec<ListingClaim>,
    origin: &str,
    at: i64,
    max_mib: u64,
) -> Result<u64> {
    let (mut listed, mut changed) = (0, Vec::new());
    for claim in claims {
        let room = SpareCapacity::within(db, max_mib)?;
        let old = match ListingRow::find(db, &claim.operation)? {
            Some(record) => record,
            None if room.for_listings => ListingRow::add(db, &claim.operation, now())?,
            None => continue,
        };
        old.name_by(db, origin, at)?;
        let new = old.with_claim(claim);
        if room.for_text || new.claimed_bytes() <= old.claimed_bytes() {
            changed.extend(new.save_over(db, &old)?);
        }
        listed += 1;
    }
    changed.sort_unstable();
    changed.dedup();
    filing::refile(db, &changed)?;
    Ok(listed)
}

impl ListWalk {
    /// `reached` is the offset past its last item. Short pages on the way make that more than its
    /// items; a list that hides up to one item in a hundred that way was still read whole.
    fn ended(mut self, total: Option<u64>, reached: u64) -> Self {
        let items = self.items;
        let is_whole = |total| total == items || (total == reached && items >= total - total / 100);
        self.problem = match total {
            Some(total) if !is_whole(total) => {
                Some(format!("it gave {items} items, and says it has {total}"))
            }
            _ if items == self.skipped => Some("it has no item that can be listed".to_owned()),
            _ => None,
        };
        self
    }

    fn failed(self, why: String) -> Self {
        Self {
            problem: Some(why),
            has_failed: true,
            ..self
        }
    }

    /// After a whole walk, gives how many misses remove a listing.
    fn close(self, db: &Connection, origin: &str, started: i64) -> Result<Option<u32>> {
        // Listings that the list has dropped must still go, since that is what makes room.
        let no_room = self.lacked_room.then_some(NO_ROOM);
        db.execute(
            "REPLACE INTO walks VALUES (?, ?, ?, ?, ?, ?)",
            params![
                origin,
                now(),
                self.items,
                self.skipped,
                self.problem.as_deref().or(no_room),
                self.has_failed
            ],
        )?;
        if self.problem.is_some() {
            return Ok(None);
        }
        let sql = "UPDATE origins SET misses = misses + 1 WHERE origin = ? AND named_at < ?";
        let missed = db.execute(sql, params![origin, started])? as u64;
        Ok(Some(match missed > self.items - self.skipped {
            true => MISSES_TO_REMOVE_MOST,
            false => MISSES_TO_REMOVE,
        }))
    }
}
