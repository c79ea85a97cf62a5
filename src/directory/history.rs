//! What is known of one listed URL, and of the hosts that name an address.

use std::collections::HashMap;

use alloy::primitives::Address;
use anyhow::Result;
use rusqlite::{Connection, params};
use serde::Serialize;
use url::Url;
use utoipa::ToSchema;

use super::listings::FROM_MONITOR;
use super::privacy::{Audience, masked_url};
use super::proof::Proof;
use super::search::Listing;
use super::tables::variant_in;
use super::watch::Change;
use super::{Directory, alerts, timestamp};
use crate::config::Retain;
use crate::db::json_in;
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
    /// The newest first, as are the reports.
    pub changes: Vec<DatedChange>,
    pub reports: Vec<ListedReport>,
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
    pub change: Change,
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

/// Which listing a caller asks for.
pub struct Wanted {
    /// In full, or masked as strangers see it.
    pub url: Url,
    /// Needed only where several listings show the same URL.
    pub id: Option<i64>,
}

impl Wanted {
    /// Gives the listing's id and its whole URL.
    fn find(&self, db: &Connection) -> Result<Option<(i64, Url)>> {
        let mut select = db.prepare_cached(
            "SELECT id, url FROM listings WHERE url = ?1
             UNION ALL
             SELECT id, url FROM origins CROSS JOIN listings ON id = listing
             WHERE origin = ?2 AND host = ?3",
        )?;
        let wanted = self.url.as_str();
        let mut rows = select.query([wanted, FROM_MONITOR, host_of(&self.url)])?;
        while let Some(row) = rows.next()? {
            let (id, url): (i64, String) = row.try_into()?;
            let is_named = url == wanted || masked_url(&url) == wanted;
            if is_named && self.id.is_none_or(|wanted| wanted == id) {
                return Ok(Some((id, url.parse()?)));
            }
        }
        Ok(None)
    }
}

impl Directory {
    /// `None` if the URL is not listed. Blocks.
    pub fn history(&self, wanted: &Wanted, audience: Audience) -> Result<Option<ListingHistory>> {
        let oldest_report = match self.config.reports.retain {
            Retain::For(span) => super::now() - super::millis(span.0),
            Retain::Forever => 0,
        };
        let found = self.read_listings(|db| {
            let read =
                |(id, url)| Ok((ListingHistory::read(db, id, oldest_report, audience)?, url));
            wanted.find(db)?.map(read).transpose()
        })?;
        let Some((mut history, url)) = found else {
            return Ok(None);
        };
        // A monitor's own record is the fuller one, and outlives the listings.
        if history.monitored {
            let selection = alerts::Selection {
                url: Some(url),
                after: None,
                limit: CHANGES_SHOWN,
            };
            let events = self.events(&selection, audience)?;
            let dated = |event: alerts::Event| DatedChange {
                at: event.at,
                change: event.change,
            };
            history.changes = events.events.into_iter().rev().map(dated).collect();
        }
        Ok(Some(history))
    }

    /// The first hosts that name each address as their payTo, those that proved it first. Blocks.
    pub fn hosts_of(&self, addresses: &[Address]) -> Result<HashMap<Address, Vec<KnownHost>>> {
        self.read_listings(|db| {
            let mut select = db.prepare(
                "SELECT host, max(proof) FROM listings WHERE pay_to = ?
                 GROUP BY host ORDER BY 2 DESC, min(id) LIMIT ?",
            )?;
            let mut known = HashMap::new();
            for address in addresses {
                let hosts =
                    select.query_map(params![format!("{address:#x}"), HOSTS_GIVEN], |row| {
                        Ok(KnownHost {
                            host: row.get(0)?,
                            is_proven: Proof::from_number(row.get(1)?).is_proven(),
                        })
                    })?;
                known.insert(*address, hosts.collect::<Result<_, _>>()?);
            }
            Ok(known)
        })
    }
}

impl ListingHistory {
    fn read(db: &Connection, id: i64, oldest_report: i64, audience: Audience) -> Result<Self> {
        let uptime = db.query_row("SELECT * FROM listings WHERE id = ?", [id], |row| {
            let time = |column| row.get(column).map(|at: Option<i64>| at.map(timestamp));
            Ok(Uptime {
                probes: row.get("probes")?,
                answered: row.get("answers")?,
                first_probed_at: time("first_probed_at")?,
                last_probed_at: time("probed_at")?,
            })
        })?;
        let mut changes = db.prepare("SELECT * FROM changes WHERE listing = ? ORDER BY id DESC")?;
        let changes = changes.query_map([id], |row| {
            Ok(DatedChange {
                at: timestamp(row.get("at")?),
                change: json_in(row, "change")?,
            })
        })?;
        let sql = "SELECT * FROM listed_reports WHERE listing = ? AND at >= ? ORDER BY at DESC";
        let mut reports = db.prepare(sql)?;
        let reports = reports.query_map([id, oldest_report], |row| {
            Ok(ListedReport {
                digest: row.get("digest")?,
                checked_at: timestamp(row.get("at")?),
                overall: variant_in(row, "overall")?,
            })
        })?;
        let mut origin = db.prepare("SELECT 1 FROM origins WHERE origin = ? AND listing = ?")?;
        Ok(Self {
            listing: Listing::read(db, id, audience)?,
            monitored: origin.exists(params![FROM_MONITOR, id])?,
            uptime,
            changes: changes.collect::<Result<_, _>>()?,
            reports: reports.collect::<Result<_, _>>()?,
        })
    }
}
