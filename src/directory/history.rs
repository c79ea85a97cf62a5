//! What is known of one listed URL, and of the hosts that name an address.

use std::collections::HashMap;

use alloy::primitives::Address;
use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, named_params, params};
use serde::Serialize;
use url::Url;
use utoipa::ToSchema;

use super::listings::FROM_MONITOR;
use super::privacy::{Audience, is_named_by};
use super::proof::PayToProof;
use super::shown::Listing;
use super::watch::EndpointChange;
use super::{Directory, alerts, timestamp};
use crate::db::{all_rows, json_in, variant_in};
use crate::net::host_of;
use crate::report::Overall;

const CHANGES_SHOWN: usize = 50;
/// One more than a page shows, so that it can tell that there are others.
const HOSTS_GIVEN: usize = 4;

#[derive(Serialize, ToSchema)]
pub struct ListingHistory {
    pub listing: Listing,
    pub monitored: bool,
    pub uptime: Uptime,
    pub same_address: SameAddress,
    /// The newest first, as are the reports.
    pub changes: Vec<DatedChange>,
    pub reports: Vec<ListedReport>,
}

/// The other listings that name this one's `weakest_pay_to`. Its customers are theirs too.
#[derive(Serialize, ToSchema)]
pub struct SameAddress {
    pub listings: u64,
    /// How many hosts other than this one they are on.
    pub other_hosts: u64,
}

/// Probes that say nothing of the endpoint, such as those during our own outage, are left out.
#[derive(Serialize, ToSchema)]
pub struct Uptime {
    pub probes: u64,
    pub answered: u64,
    pub first_probed_at: Option<String>,
    pub last_probed_at: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct DatedChange {
    pub at: String,
    #[serde(flatten)]
    pub change: EndpointChange,
}

#[derive(Serialize, ToSchema)]
pub struct ListedReport {
    pub digest: String,
    pub checked_at: String,
    pub overall: Option<Overall>,
}

#[derive(Clone)]
pub struct KnownHost {
    pub host: String,
    pub is_proven: bool,
}

/// Which listing a caller asks for. Where several fit, the oldest is given.
pub struct WantedListing {
    /// In full, or masked as strangers see it.
    pub url: Url,
    pub method: Option<String>,
    pub tool: Option<String>,
    pub id: Option<i64>,
    /// An event of the URL, which tells apart monitored URLs that look alike once they are masked.
    pub event: Option<u64>,
}

impl WantedListing {
    /// Gives the listing's id and its whole URL. `whole_url` is the event's, if one was named.
    fn find(&self, db: &Connection, whole_url: Option<&str>) -> Result<Option<(i64, Url)>> {
        let mut select = db.prepare_cached(
            "SELECT id, url FROM listings
             WHERE url_hash IN (
                 SELECT :url_hash UNION
                 SELECT url_hash FROM origins CROSS JOIN listings ON id = listing
                 WHERE origin = :monitor AND host = :host
             )
             AND (:id IS NULL OR id = :id) AND (:tool IS NULL OR tool = :tool)
             AND (:method IS NULL OR method = upper(:method))
             ORDER BY id",
        )?;
        let wanted = whole_url.unwrap_or(self.url.as_str());
        let mut rows = select.query(named_params! {
            ":url_hash": super::hash(wanted),
            ":monitor": FROM_MONITOR,
            ":host": host_of(&self.url),
            ":id": self.id,
            ":tool": self.tool,
            ":method": self.method,
        })?;
        while let Some(row) = rows.next()? {
            let (id, url): (i64, String) = row.try_into()?;
            if is_named_by(&url, wanted) {
                return Ok(Some((id, url.parse()?)));
            }
        }
        Ok(None)
    }
}

impl Directory {
    /// `None` if the URL is not listed. Blocks.
    pub fn history(
        &self,
        wanted: &WantedListing,
        audience: Audience,
    ) -> Result<Option<ListingHistory>> {
        let whole_url = self.url_of_event(wanted)?;
        let found = self.read_listings(|db| {
            let read = |(id, url)| Ok((ListingHistory::read(db, id, audience)?, url));
            wanted
                .find(db, whole_url.as_ref().map(Url::as_str))?
                .map(read)
                .transpose()
        })?;
        let Some((mut history, url)) = found else {
            return Ok(None);
        };
        // A monitor's own record is the fuller one, and outlives both the monitor and the listing.
        let events = self.changes_seen_by_monitor(url)?;
        let last_event = events.first().map(|event| event.at.clone());
        history
            .changes
            .retain(|own| !history.monitored && Some(&own.at) > last_event.as_ref());
        if history.listing.not_probed.is_none() {
            history.changes.extend(events);
        }
        history.changes.truncate(CHANGES_SHOWN);
        Ok(Some(history))
    }

    /// What a monitor saw at a URL that may no longer be listed, the newest first. Blocks.
    pub fn past_changes(&self, wanted: &WantedListing) -> Result<Vec<DatedChange>> {
        let url = self.url_of_event(wanted)?;
        self.changes_seen_by_monitor(url.unwrap_or_else(|| wanted.url.clone()))
    }

    fn changes_seen_by_monitor(&self, url: Url) -> Result<Vec<DatedChange>> {
        let selection = alerts::EventFilter {
            url: Some(url),
            after: None,
            limit: CHANGES_SHOWN,
        };
        let dated = |event: alerts::MonitorEvent| DatedChange {
            at: event.at,
            change: event.change,
        };
        let events = self.events(&selection, Audience::Public)?.events;
        Ok(events.into_iter().rev().map(dated).collect())
    }

    fn url_of_event(&self, wanted: &WantedListing) -> Result<Option<Url>> {
        let Some(id) = wanted.event else {
            return Ok(None);
        };
        let url: Option<String> = self.records.read_here(|db| {
            let sql = "SELECT url FROM events WHERE id = ?";
            Ok(db.query_row(sql, [id], |row| row.get(0)).optional()?)
        })?;
        let url = url.filter(|url| is_named_by(url, wanted.url.as_str()));
        Ok(url.as_deref().map(Url::parse).transpose()?)
    }

    /// The first hosts that name each address as their payTo, those that proved it first. Blocks.
    pub fn hosts_of(&self, addresses: &[Address]) -> Result<HashMap<Address, Vec<KnownHost>>> {
        self.read_listings(|db| {
            let mut select = db.prepare(
                "SELECT host, max(proof) FROM listing_payees AS named CROSS JOIN listings ON id = listing
                 WHERE named.pay_to = ? GROUP BY host ORDER BY 2 DESC, min(id) LIMIT ?",
            )?;
            let mut known = HashMap::new();
            for address in addresses {
                let hosts =
                    select.query_map(params![format!("{address:#x}"), HOSTS_GIVEN], |row| {
                        Ok(KnownHost {
                            host: row.get(0)?,
                            is_proven: PayToProof::from_number(row.get(1)?).is_proven(),
                        })
                    })?;
                known.insert(*address, hosts.collect::<Result<_, _>>()?);
            }
            Ok(known)
        })
    }
}

impl ListingHistory {
    fn read(db: &Connection, id: i64, audience: Audience) -> Result<Self> {
        let uptime = db.query_row("SELECT * FROM listings WHERE id = ?", [id], |row| {
            let time = |column| row.get(column).map(|at: Option<i64>| at.map(timestamp));
            Ok(Uptime {
                probes: row.get("probes")?,
                answered: row.get("answers")?,
                first_probed_at: time("first_probed_at")?,
                last_probed_at: time("probed_at")?,
            })
        })?;
        let sql = "SELECT * FROM changes WHERE listing = ? ORDER BY id DESC";
        let changes = all_rows(db, sql, [id], |row| {
            Ok(DatedChange {
                at: timestamp(row.get("at")?),
                change: json_in(row, "change")?,
            })
        })?;
        let sql = "SELECT * FROM listed_reports WHERE listing = ? ORDER BY at DESC";
        let reports = all_rows(db, sql, [id], |row| {
            Ok(ListedReport {
                digest: row.get("digest")?,
                checked_at: timestamp(row.get("at")?),
                overall: variant_in(row, "overall")?,
            })
        })?;
        let mut origin = db.prepare("SELECT 1 FROM origins WHERE origin = ? AND listing = ?")?;
        let listing = Listing::read(db, id, None, audience)?;
        let sql = "SELECT count(*), count(DISTINCT nullif(host, ?3))
                   FROM listing_payees AS named CROSS JOIN listings ON id = listing
                   WHERE named.pay_to = ?1 AND id != ?2";
        let own = params![listing.weakest_pay_to, id, listing.host];
        let (listings, other_hosts) = db.query_row(sql, own, |row| row.try_into())?;
        Ok(Self {
            listing,
            same_address: SameAddress {
                listings,
                other_hosts,
            },
            monitored: origin.exists(params![FROM_MONITOR, id])?,
            uptime,
            changes,
            reports,
        })
    }
}
