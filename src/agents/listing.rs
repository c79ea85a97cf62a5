//! The record of decisions, as the API and the CSV export give it.

use anyhow::Result;
use rusqlite::{Connection, Row, named_params};
use serde::Serialize;
use utoipa::ToSchema;

use super::record::{PaymentOutcome, StoredVariant, outcome_in};
use crate::chain::Units;
use crate::db::{all_rows, json_in};
use crate::decision::decide::{Decision, Why};
use crate::util::json::name_of;
use crate::util::time::iso_time;

#[derive(Clone, Default)]
pub struct PaymentFilter {
    pub agent: Option<String>,
    pub host: Option<String>,
    /// Without it, the newest rows are given.
    pub after: Option<i64>,
    pub limit: usize,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Payments)]
pub struct PaymentList {
    /// Oldest first.
    pub payments: Vec<PaymentRecord>,
    /// Whether `limit` left rows out: later ones with `after`, and otherwise earlier ones.
    pub truncated: bool,
}

/// One decision, and what became of it.
#[derive(Clone, Serialize, ToSchema)]
pub struct PaymentRecord {
    pub id: String,
    pub at: String,
    pub agent: String,
    pub host: String,
    /// The URL that the agent asked for, without its query.
    pub url: String,
    pub network: Option<String>,
    pub pay_to: Option<String>,
    /// The price, in the asset's atomic units.
    pub units: Option<String>,
    /// What it takes from the budget if it is paid: the price, or a channel's deposit. `null` unless USDC.
    pub counted_units: Option<Units>,
    pub decision: Decision,
    pub reasons: Vec<Why>,
    /// `null` for a refusal, and for an ask that nobody allowed.
    pub outcome: Option<PaymentOutcome>,
    pub transaction: Option<String>,
}

impl PaymentRecord {
    pub(super) fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get::<_, i64>("id")?.to_string(),
            at: iso_time(row.get("at")?),
            agent: row.get("agent")?,
            host: row.get("host")?,
            url: row.get("url")?,
            network: row.get("network")?,
            pay_to: row.get("pay_to")?,
            units: row.get("units")?,
            counted_units: row.get("counted_units")?,
            decision: row.get::<_, StoredVariant<_>>("decision")?.0,
            reasons: json_in(row, "reasons")?,
            outcome: outcome_in(row)?,
            transaction: row.get("tx")?,
        })
    }

    /// The reasons' codes, separated by spaces.
    pub fn reason_codes(&self) -> String {
        Vec::from_iter(self.reasons.iter().map(|why| name_of(why.code))).join(" ")
    }
}

pub(super) const MATCHES_FILTER: &str =
    "(:agent IS NULL OR agent = :agent) AND (:host IS NULL OR host = :host)";

pub fn one(db: &Connection, id: i64) -> Result<PaymentRecord> {
    let mut select = db.prepare_cached("SELECT * FROM payments WHERE id = ?")?;
    Ok(select.query_row([id], PaymentRecord::read)?)
}

pub fn list(db: &Connection, filter: &PaymentFilter) -> Result<PaymentList> {
    let order = if filter.after.is_some() {
        "ASC"
    } else {
        "DESC"
    };
    let sql = format!(
        "SELECT * FROM payments WHERE id > :after AND {MATCHES_FILTER} ORDER BY id {order} LIMIT :limit"
    );
    let values = named_params! {
        ":after": filter.after.unwrap_or(0),
        ":agent": filter.agent,
        ":host": filter.host,
        ":limit": filter.limit + 1,
    };
    let mut payments = all_rows(db, &sql, values, PaymentRecord::read)?;
    let truncated = payments.len() > filter.limit;
    payments.truncate(filter.limit);
    if filter.after.is_none() {
        payments.reverse();
    }
    Ok(PaymentList {
        payments,
        truncated,
    })
}

/// A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@`. The only foreign text here is
/// the URL, which starts with its scheme; the host is left out, since it could start with one.
pub fn csv(payments: &[PaymentRecord], with_header: bool) -> Result<Vec<u8>> {
    let mut file = csv::Writer::from_writer(Vec::new());
    if with_header {
        let names = "id at agent url network pay_to units counted_units decision reasons outcome transaction";
        file.write_record(names.split(' '))?;
    }
    for row in payments {
        file.serialize((
            (&row.id, &row.at, &row.agent, &row.url),
            (&row.network, &row.pay_to, &row.units, row.counted_units),
            (
                row.decision,
                row.reason_codes(),
                row.outcome,
                &row.transaction,
            ),
        ))?;
    }
    Ok(file.into_inner()?)
}
