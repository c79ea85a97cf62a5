//! Events of monitored URLs, and their delivery.

mod delivery;
mod webhook;

use anyhow::Result;
use rusqlite::{Connection, Row, named_params, params};
use serde::Serialize;
use serde_json::json;
use url::Url;
use utoipa::ToSchema;

pub use webhook::Webhook;

use super::privacy::{Audience, masked_url};
use super::{Change, Directory, timestamp};
use crate::db::json_in;

#[derive(Serialize, ToSchema)]
pub struct Event {
    /// It rises with each event.
    pub id: u64,
    /// Without a token, its query values are `***`.
    pub url: String,
    pub at: String,
    #[serde(flatten)]
    pub change: Change,
    /// Unique in the world, as `id` is not after a restore or on another server.
    #[serde(skip)]
    pub uuid: String,
}

#[derive(Serialize, ToSchema)]
pub struct Events {
    /// The oldest first.
    pub events: Vec<Event>,
    /// Whether the limit cut the list: at its end if `after` was given, else at its start.
    pub more: bool,
}

pub struct Selection {
    pub url: Option<Url>,
    /// Without it, the newest are given.
    pub after: Option<u64>,
    pub limit: usize,
}

impl Event {
    fn of_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            url: row.get("url")?,
            at: timestamp(row.get("at")?),
            change: json_in(row, "change")?,
            uuid: row.get("uuid")?,
        })
    }
}

/// `is_owed`: whether a webhook is to get it.
pub(super) fn raise(
    db: &Connection,
    url: &Url,
    change: &Change,
    at: i64,
    is_owed: bool,
) -> Result<()> {
    let (uuid, change) = (uuid::Uuid::new_v4(), serde_json::to_string(change)?);
    db.execute(
        "INSERT INTO events (uuid, url, at, change, is_owed) VALUES (?, ?, ?, ?, ?)",
        params![uuid.to_string(), url.as_str(), at, change, is_owed],
    )?;
    Ok(())
}

impl Directory {
    /// Blocks.
    pub fn events(&self, selection: &Selection, audience: Audience) -> Result<Events> {
        let Selection { url, after, limit } = selection;
        let of_url = if url.is_some() {
            "url IN (SELECT value FROM json_each(:urls))"
        } else {
            ":urls IS NULL"
        };
        let order = if after.is_some() { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT * FROM events WHERE {of_url} AND id > :after ORDER BY id {order} LIMIT :limit"
        );
        let mut events: Vec<Event> = self.records.read_here(|db| {
            let urls = url.as_ref().map(|url| urls_shown_as(db, url)).transpose()?;
            let wanted = named_params! {
                ":urls": urls.map(|urls| json!(urls).to_string()),
                ":after": after.unwrap_or(0),
                ":limit": limit + 1,
            };
            let mut select = db.prepare(&sql)?;
            let rows = select.query_map(wanted, Event::of_row)?;
            Ok(rows.collect::<Result<_, _>>()?)
        })?;
        let more = events.len() > *limit;
        events.truncate(*limit);
        events.sort_by_key(|event| event.id);
        for event in &mut events {
            event.url = audience.monitored_url(&event.url);
        }
        Ok(Events { events, more })
    }

    /// How many events the webhook has yet to take. Blocks.
    pub fn owed_alerts(&self) -> Result<u64> {
        self.records.read_here(count_owed)
    }
}

/// `wanted` itself, and each URL that was ever monitored and looks like it once it is masked.
fn urls_shown_as(db: &Connection, wanted: &Url) -> Result<Vec<String>> {
    let mut select = db.prepare_cached("SELECT url FROM monitors")?;
    let urls = select.query_map([], |row| row.get(0))?;
    let mut urls: Vec<String> = urls.collect::<Result<_, _>>()?;
    urls.retain(|url| masked_url(url) == wanted.as_str());
    urls.push(wanted.to_string());
    Ok(urls)
}

fn count_owed(db: &Connection) -> Result<u64> {
    let sql = "SELECT count(*) FROM events WHERE is_owed";
    Ok(db.query_row(sql, [], |row| row.get(0))?)
}
