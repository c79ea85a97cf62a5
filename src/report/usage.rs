//! Counts of stored reports. A caller is kept only as a salted hash that changes daily.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use rusqlite::{Connection, Result, params};
use serde::Serialize;
use utoipa::ToSchema;

use super::Overall;
use crate::db::all_rows;
use crate::util::json::sha256_hex;
use crate::util::time::timestamp;

const IS_OUTSIDE: &str = "client NOT IN ('self', 'crawler')";
const NOTES: [&str; 3] = [
    "Only stored reports are counted, for as long as reports are kept.",
    "Callers are told apart by a hash whose random salt is destroyed by a later day's first report.",
    "Outside means neither the operator's own checks nor a crawler, going by the User-Agent.",
];

/// Who asked for a check, and how.
#[derive(Clone)]
pub struct Asker {
    /// `http`, `mcp` or `cli`.
    pub transport: &'static str,
    /// As [`client_class`] gives it.
    pub client: &'static str,
    pub caller: String,
    /// Whether only the daily cap limits its stored reports, and no share of it.
    pub is_exempt: bool,
}

pub struct Usage {
    pub asker: Asker,
    pub host: String,
    pub overall: Overall,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Stats {
    totals: StatsTotals,
    days: BTreeMap<String, StatsDay>,
    notes: Vec<&'static str>,
    generated_at: String,
    cache_seconds: u64,
}

#[derive(Debug, Serialize, ToSchema)]
struct StatsTotals {
    checks: u64,
    outside_checks: u64,
    /// The sum of each day's count, since callers cannot be matched across days.
    distinct_outside_callers_by_day: u64,
}

#[derive(Debug, Default, Serialize, ToSchema)]
struct StatsDay {
    checks: u64,
    by_ua: BTreeMap<String, u64>,
    by_tool: BTreeMap<String, u64>,
    by_overall: BTreeMap<String, u64>,
    outside_checks: u64,
    distinct_outside_callers: u64,
    distinct_hosts_checked_by_outside: u64,
}

/// The caller as that day's rows name it.
fn pseudonym(db: &Connection, date: &str, asker: &Asker) -> Result<String> {
    db.execute("DELETE FROM salts WHERE date < ?", [date])?;
    db.execute(
        "INSERT OR IGNORE INTO salts VALUES (?, hex(randomblob(32)))",
        [date],
    )?;
    let salt: String = db.query_row("SELECT salt FROM salts WHERE date = ?", [date], |row| {
        row.get(0)
    })?;
    let hash = sha256_hex(format!("{salt}|{date}|{}", asker.caller));
    Ok(format!("{hash:.16}"))
}

pub fn stored_by(db: &Connection, date: &str, asker: &Asker) -> Result<u64> {
    let sql = "SELECT coalesce(sum(checks), 0) FROM usage WHERE date = ? AND caller = ?";
    db.query_row(sql, [date, &pseudonym(db, date, asker)?], |row| row.get(0))
}

pub fn count(db: &Connection, date: &str, usage: &Usage) -> Result<()> {
    let (transport, client) = (usage.asker.transport, usage.asker.client);
    let caller = pseudonym(db, date, &usage.asker)?;
    db.execute(
        "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET checks = checks + 1",
        params![date, transport, client, usage.overall.name(), caller, usage.host],
    )?;
    Ok(())
}

pub fn forget_before(db: &Connection, time: DateTime<Utc>) -> Result<()> {
    db.execute(
        "DELETE FROM usage WHERE date < ?",
        [time.date_naive().to_string()],
    )?;
    Ok(())
}

impl Stats {
    pub fn read(db: &mut Connection, now: DateTime<Utc>) -> Result<Self> {
        let snapshot = db.transaction()?;
        let mut days: BTreeMap<String, StatsDay> = BTreeMap::new();

        let sql =
            "SELECT date, transport, client, overall, sum(checks) FROM usage GROUP BY 1, 2, 3, 4";
        for row in all_rows(&snapshot, sql, [], |row| row.try_into())? {
            let (date, transport, client, overall, checks): (_, _, _, _, u64) = row;
            let day = days.entry(date).or_default();
            day.checks += checks;
            *day.by_tool.entry(transport).or_default() += checks;
            *day.by_ua.entry(client).or_default() += checks;
            *day.by_overall.entry(overall).or_default() += checks;
        }

        let sql = format!(
            "SELECT date, sum(checks), count(DISTINCT caller), count(DISTINCT host)
             FROM usage WHERE {IS_OUTSIDE} GROUP BY 1"
        );
        for (date, checks, callers, hosts) in all_rows(&snapshot, &sql, [], |row| row.try_into())? {
            let day = days.entry(date).or_default();
            day.outside_checks = checks;
            day.distinct_outside_callers = callers;
            day.distinct_hosts_checked_by_outside = hosts;
        }

        let total = |field: fn(&StatsDay) -> u64| days.values().map(field).sum();
        let totals = StatsTotals {
            checks: total(|day| day.checks),
            outside_checks: total(|day| day.outside_checks),
            distinct_outside_callers_by_day: total(|day| day.distinct_outside_callers),
        };
        Ok(Self {
            totals,
            days,
            notes: NOTES.to_vec(),
            generated_at: timestamp(now),
            cache_seconds: 0,
        })
    }
}

/// The kind of program that a `User-Agent` names.
pub fn client_class(user_agent: &str) -> &'static str {
    let user_agent = user_agent.to_lowercase();
    let has_any = |words: &str| words.split(' ').any(|word| user_agent.contains(word));
    if user_agent.is_empty() {
        "none"
    } else if has_any("coldread-selftest") {
        "self"
    } else if has_any("bot crawl spider scan monitor uptime preview") && !has_any("mcp agent") {
        "crawler"
    } else if has_any("mcp claude cursor openai anthropic langchain agent") {
        "agent"
    } else if has_any("curl python node undici axios go-http httpx requests wget deno bun") {
        "script"
    } else if has_any("mozilla") {
        "browser"
    } else {
        "other"
    }
}
