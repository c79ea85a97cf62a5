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

use super::privacy::{Audience, is_named_by};
use super::{Directory, EndpointChange, timestamp};
use crate::db::{all_rows, first_column, json_in};

#[derive(Serialize, ToSchema)]
#[schema(as = Event)]
pub struct MonitorEvent {
    /// It rises with each event.
    pub id: u64,
    /// Without a token, its query values are `***`.
    pub url: String,
    pub at: String,
    #[serde(flatten)]
    pub change: EndpointChange,
    /// Set if the webhook refused it for good, so that it was set aside: the HTTP status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_refused_with: Option<u16>,
    /// Unique in the world, as `id` is not after a restore or on another server.
    #[serde(skip)]
    pub uuid: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Events)]
pub struct MonitorEvents {
    /// The oldest first.
    pub events: Vec<MonitorEvent>,
    /// Whether the limit cut the list: at its end if `after` was given, else at its start.
    pub more: bool,
}

pub struct EventFilter {
    pub url: Option<Url>,
    /// Without it, the newest are given.
    pub after: Option<u64>,
    pub limit: usize,
}

impl MonitorEvent {
    fn of_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            url: row.get("url")?,
            at: timestamp(row.get("at")?),
            change: json_in(row, "change")?,
            webhook_refused_with: row.get("refused_with")?,
            uuid: row.get("uuid")?,
        })
    }
}

/// `is_owed`: whether a webhook is to get it.
pub(super) fn raise(
    db: &Connection,
    url: &Url,
    change: &EndpointChange,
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
    pub fn events(&self, selection: &EventFilter, audience: Audience) -> Result<MonitorEvents> {
        let EventFilter { url, after, limit } = selection;
        let of_url = if url.is_some() {
            "url IN (SELECT value FROM json_each(:urls))"
        } else {
            ":urls IS NULL"
        };
        let order = if after.is_some() { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT * FROM events WHERE {of_url} AND id > :after ORDER BY id {order} LIMIT :limit"
        );
        let mut events: Vec<MonitorEvent> = self.records.read_here(|db| {
            let urls = url.as_ref().map(|url| urls_shown_as(db, url)).transpose()?;
            let wanted = named_params! {
                ":urls": urls.map(|urls| json!(urls).to_string()),
                ":after": after.unwrap_or(0),
                ":limit": limit + 1,
            };
            Ok(all_rows(db, &sql, wanted, MonitorEvent::of_row)?)
        })?;
        let more = events.len() > *limit;
        events.truncate(*limit);
        events.sort_by_key(|event| event.id);
        for event in &mut events {
            event.url = audience.monitored_url(&event.url);
        }
        Ok(MonitorEvents { events, more })
    }

    /// Blocks.
    pub fn alert_backlog(&self) -> Result<AlertBacklog> {
        self.records.read_here(AlertBacklog::read)
    }
}

/// `wanted` itself, and each URL that was ever monitored and looks like it once it is masked.
fn urls_shown_as(db: &Connection, wanted: &Url) -> Result<Vec<String>> {
    let mut urls: Vec<String> = first_column(db, "SELECT url FROM monitors", [])?;
    urls.retain(|url| is_named_by(url, wanted.as_str()));
    urls.push(wanted.to_string());
    Ok(urls)
}

/// The events that the webhook has not taken.
pub struct AlertBacklog {
    pub owed: u64,
    pub set_aside: u64,
}

impl AlertBacklog {
    fn read(db: &Connection) -> Result<Self> {
        let sql = "SELECT (SELECT count(*) FROM events WHERE is_owed),
                          (SELECT count(*) FROM events WHERE refused_with IS NOT NULL)";
        let (owed, set_aside) = db.query_row(sql, [], |row| row.try_into())?;
        Ok(Self { owed, set_aside })
    }
}
