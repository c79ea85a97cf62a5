//! What one agent's own payments say about a host: its payees, its prices and whether it delivers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row, ToSql, params};

use super::record::{PaymentOutcome, PaymentPlace, StoredVariant, fingerprint};
use super::roster::Agent;
use crate::chain::Units;
use crate::db::all_rows;
use crate::decision::decide::{Facts, PayQuestion, warn_of_change, warn_of_lookalike};
use crate::report::{Operation, is_steep_rise};
use crate::trade::findings::{Code, Findings, Severity};
use crate::util::time::DAY;
use crate::x402::Account;
use crate::x402::offer::PaymentOption;

const WEEK: i64 = 7 * DAY.cast_signed();
const MONTH: i64 = 30 * DAY.cast_signed();
/// How many of the newest rows are recalled for a host, and for a URL.
const RECALLED: usize = 32;
const FAILURES_IN_A_ROW: usize = 3;
/// After this many payments to one payee, only other payments show that a host's payees vary.
/// Until then its offers do too, so that an unattended agent can learn it.
const STEADY_AT_A_HOST: usize = 5;
const STEADY_AT_A_URL: usize = 2;

/// One entry for each URL of a request.
pub struct AgentMemory(Vec<PlaceMemory>);

/// Each list has the newest first. "At the URL" leaves out its other methods and tools.
struct PlaceMemory {
    place: PaymentPlace,
    paid_at_host: Vec<Rc<PastDecision>>,
    paid_at_url: Vec<Rc<PastDecision>>,
    /// Every decision, paid or not.
    offered_at_host: Vec<Rc<PastDecision>>,
    /// Within seven days.
    lowest_price_at_url: Option<Units>,
    allowances: Vec<AllowedReason>,
    now: i64,
}

struct PastDecision {
    id: i64,
    at: i64,
    url: String,
    operation: Operation,
    pay_to: String,
    price: Option<Units>,
    outcome: Option<PaymentOutcome>,
}

/// A reason that a person overruled, for these terms and up to these amounts.
struct AllowedReason {
    terms: String,
    code: Code,
    price: String,
    counted: Option<Units>,
}

impl AgentMemory {
    pub fn recall(
        db: &Connection,
        agent: &Agent,
        places: &[PaymentPlace],
        now: i64,
    ) -> Result<Self> {
        let each = places
            .iter()
            .map(|place| PlaceMemory::recall(db, agent, place, now));
        each.collect::<Result<_>>().map(Self)
    }

    /// Adds the reasons that earlier payments give, and removes those that a person has overruled.
    pub fn review(
        &self,
        question: &PayQuestion,
        facts: &Facts,
        option: &PaymentOption,
        out: &mut Findings,
    ) {
        for place in &self.0 {
            if !facts.has_rotating_payee(option) {
                place.judge_payee(option, out);
            }
            place.judge_price(option, out);
            place.judge_delivery(out);
        }
        // Allowances are kept under the URL that the agent asked for.
        let allowances = self.0.first().map_or(&[][..], |place| &place.allowances);
        if allowances.is_empty() {
            return;
        }
        let (terms, counted) = (fingerprint(option), question.counted_units(option));
        let covers = |allowance: &&AllowedReason| {
            let allowed_price = allowance.price.parse().ok();
            allowance.terms == terms
                && option.price <= allowed_price
                && counted <= allowance.counted
        };
        let allowed = Vec::from_iter(allowances.iter().filter(covers).map(|one| one.code));
        out.reasons.retain(|reason| match reason.code {
            _ if reason.severity == Severity::Block => true,
            Code::HostNotDelivering => true,
            // The person accepted an unread payee, not one that has since been found to fund its
            // own buyers.
            Code::PayeeUnread if facts.shows_a_ring() => true,
            code => !allowed.contains(&code),
        });
    }
}

impl PlaceMemory {
    fn recall(db: &Connection, agent: &Agent, place: &PaymentPlace, now: i64) -> Result<Self> {
        let (name, host, url) = (&agent.name, &place.host, &place.url);
        let newest = |filter: &str, values: &[&dyn ToSql], most: usize| {
            let sql = format!(
                "SELECT id, at, url, pay_to, usdc_units, outcome, operation FROM payments
                 WHERE agent = ? AND {filter} ORDER BY id DESC"
            );
            let mut select = db.prepare_cached(&sql)?;
            let found = select.query_map(values, |row| PastDecision::read(row).map(Rc::new))?;
            found.take(most).collect::<rusqlite::Result<Vec<_>>>()
        };
        let at_host = params![name, host];
        let paid_at_host = newest("host = ? AND held_at IS NOT NULL", at_host, RECALLED)?;

        // The other two lists start from those rows, so that no row is read twice.
        let at_url = paid_at_host.iter().filter(|past| past.is_at(place));
        let mut paid_at_url = Vec::from_iter(at_url.cloned());
        let (missing, mut lowest_prices) = (RECALLED - paid_at_url.len(), Vec::new());
        for operation in comparable_operations(db, agent, place)? {
            if let Some(oldest) = paid_at_host.get(RECALLED - 1) {
                let filter = "url = ? AND operation = ? AND id < ? AND held_at IS NOT NULL";
                let values = params![name, url, operation, oldest.id];
                paid_at_url.extend(newest(filter, values, missing)?);
            }
            lowest_prices.extend(lowest_price(db, agent, url, &operation, now - WEEK)?);
        }
        let mut offered_at_host = newest("host = ? AND held_at IS NULL", at_host, RECALLED)?;
        offered_at_host.extend_from_slice(&paid_at_host);

        let recent = |mut list: Vec<Rc<PastDecision>>| {
            list.sort_by_key(|past| Reverse(past.id));
            list.truncate(RECALLED);
            list.retain(|past| now - past.at <= MONTH && !past.pay_to.is_empty());
            list
        };
        let sql = "SELECT * FROM allowances WHERE agent = ? AND host = ? AND at >= ?";

        Ok(Self {
            place: place.clone(),
            paid_at_host: recent(paid_at_host),
            paid_at_url: recent(paid_at_url),
            offered_at_host: recent(offered_at_host),
            lowest_price_at_url: lowest_prices.into_iter().min(),
            allowances: all_rows(
                db,
                sql,
                params![name, host, now - MONTH],
                AllowedReason::read,
            )?,
            now,
        })
    }

    fn judge_payee(&self, option: &PaymentOption, out: &mut Findings) {
        let Some(payee) = &option.payee else {
            return;
        };
        let pay_to = payee.to_string();
        let was_paid = |paid: &[Rc<PastDecision>]| paid.iter().any(|past| past.pay_to == pay_to);
        let is_steady_here = most_to_one_payee(&self.paid_at_url) >= STEADY_AT_A_URL;
        let (earlier, is_expected) = match self.paid_at_url.is_empty() {
            true => (
                &self.paid_at_host,
                was_paid(&self.paid_at_host) || self.has_other_payees_than(&pay_to),
            ),
            false => (
                &self.paid_at_url,
                was_paid(&self.paid_at_url)
                    || (was_paid(&self.paid_at_host) && !is_steady_here)
                    || self.rotates_to(&pay_to, is_steady_here),
            ),
        };
        if !is_expected && !earlier.is_empty() {
            warn_of_change(payee, &payees_in(earlier), "this agent paid", out);
        }
        if !was_paid(&self.paid_at_host) {
            warn_of_lookalike(
                payee,
                &payees_in(&self.paid_at_host),
                "this agent paid",
                out,
            );
        }
    }

    /// Whether the host has shown two payees besides this one, so that a third is no surprise.
    fn has_other_payees_than(&self, pay_to: &str) -> bool {
        let evidence = match most_to_one_payee(&self.paid_at_host) >= STEADY_AT_A_HOST {
            true => &self.paid_at_host,
            false => &self.offered_at_host,
        };
        let others = evidence.iter().map(|past| &past.pay_to);
        BTreeSet::from_iter(others.filter(|other| *other != pay_to)).len() >= 2
    }

    /// Whether each of the URL's last two or three payees, and now this one, differs from the one before.
    fn rotates_to(&self, pay_to: &str, is_steady: bool) -> bool {
        let evidence = match is_steady || most_to_one_payee(&self.paid_at_host) >= STEADY_AT_A_HOST
        {
            true => &self.paid_at_url,
            false => &self.offered_at_host,
        };
        let here = evidence.iter().filter(|past| past.is_at(&self.place));
        let mut payees = vec![pay_to];
        payees.extend(here.take(3).map(|past| past.pay_to.as_str()));
        payees.len() >= 3 && payees.windows(2).all(|pair| pair[0] != pair[1])
    }

    fn judge_price(&self, option: &PaymentOption, out: &mut Findings) {
        let Some(price) = option.usdc_price() else {
            return;
        };
        let earlier = (self.lowest_price_at_url).or_else(|| self.highest_price_elsewhere(option));
        if let Some(earlier) = earlier.filter(|earlier| is_steep_rise(*earlier, price)) {
            let text = format!(
                "The price is {price} USDC, over ten times the {earlier} that this agent paid there \
                 within the last seven days."
            );
            out.caution(Code::PriceRose, text);
        }
    }

    /// The highest price paid at the host's other paths. If each path has a seller of its own, only
    /// payments to this seller count.
    fn highest_price_elsewhere(&self, option: &PaymentOption) -> Option<Units> {
        let offered = &self.offered_at_host;
        let pairs = BTreeSet::from_iter(offered.iter().map(|past| (&past.url, &past.pay_to)));
        let urls = BTreeSet::from_iter(pairs.iter().map(|(url, _)| url));
        let payees = BTreeSet::from_iter(pairs.iter().map(|(_, pay_to)| pay_to));
        let serves_many_sellers = payees.len() > 1 && urls.len() == pairs.len();
        let is_this_seller = |past: &PastDecision| {
            (option.payee.as_ref()).is_some_and(|payee| payee.is(&past.pay_to))
        };
        let recent = self
            .paid_at_host
            .iter()
            .filter(|past| self.now - past.at <= WEEK);
        let comparable = recent.filter(|past| !serves_many_sellers || is_this_seller(past));
        comparable.filter_map(|past| past.price).max()
    }

    fn judge_delivery(&self, out: &mut Findings) {
        let recent = self
            .paid_at_host
            .iter()
            .filter(|past| self.now - past.at <= WEEK);
        let failures = recent
            .take_while(|past| past.outcome != Some(PaymentOutcome::Delivered))
            .filter(|past| past.outcome == Some(PaymentOutcome::Failed));
        if failures.count() >= FAILURES_IN_A_ROW {
            let text = "This agent's last three paid calls to the host failed.";
            out.caution(Code::HostNotDelivering, text);
        }
    }
}

/// The operations that the agent has paid at this URL, and that the request could be for.
/// Each takes one index lookup, however many payments there are.
fn comparable_operations(
    db: &Connection,
    agent: &Agent,
    place: &PaymentPlace,
) -> Result<Vec<String>> {
    let mut next = db.prepare_cached(
        "SELECT min(operation) FROM payments
         WHERE agent = ? AND url = ? AND operation >= ? AND held_at IS NOT NULL",
    )?;
    let (mut names, mut from) = (Vec::new(), String::new());
    while let Some::<String>(name) =
        next.query_row([&agent.name, &place.url, &from], |row| row.get(0))?
    {
        // The first text that sorts after the name.
        from = format!("{name}\0");
        names.push(name);
    }
    names.retain(|name| Operation::named(name).could_be(&place.operation));
    Ok(names)
}

/// Takes one index lookup for each distinct price, however many payments there are.
fn lowest_price(
    db: &Connection,
    agent: &Agent,
    url: &str,
    operation: &str,
    since: i64,
) -> Result<Option<Units>> {
    let mut next_price = db.prepare_cached(
        "SELECT usdc_units, held_at FROM payments
         WHERE agent = ? AND url = ? AND operation = ? AND usdc_units > ? AND held_at IS NOT NULL
         ORDER BY usdc_units, held_at DESC LIMIT 1",
    )?;
    let mut above = 0;
    loop {
        let values = params![agent.name, url, operation, above];
        let found = next_price.query_row(values, |row| row.try_into());
        match found.optional()? {
            None::<(u64, i64)> => return Ok(None),
            Some((price, last_paid)) if last_paid >= since => return Ok(Some(Units(price.into()))),
            Some((price, _)) => above = price,
        }
    }
}

fn payees_in(paid: &[Rc<PastDecision>]) -> Vec<Account> {
    let each = paid.iter().filter_map(|past| Account::parse(&past.pay_to));
    each.collect()
}

fn most_to_one_payee(paid: &[Rc<PastDecision>]) -> usize {
    let mut counts = BTreeMap::new();
    for past in paid {
        *counts.entry(&past.pay_to).or_default() += 1;
    }
    counts.into_values().max().unwrap_or(0)
}

impl PastDecision {
    fn is_at(&self, place: &PaymentPlace) -> bool {
        self.url == place.url && self.operation.could_be(&place.operation)
    }

    /// Reads columns by position, since finding them by name would take longer than the query.
    fn read(row: &Row) -> rusqlite::Result<Self> {
        let (id, at, url) = (row.get(0)?, row.get(1)?, row.get(2)?);
        let pay_to: Option<String> = row.get(3)?;
        let outcome: Option<StoredVariant<PaymentOutcome>> = row.get(5)?;
        Ok(Self {
            id,
            at,
            url,
            operation: Operation::named(row.get_ref(6)?.as_str()?),
            pay_to: pay_to.unwrap_or_default(),
            price: row.get(4)?,
            outcome: outcome.map(|named| named.0),
        })
    }
}

impl AllowedReason {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            terms: row.get("terms")?,
            code: row.get::<_, StoredVariant<_>>("code")?.0,
            price: row.get("units")?,
            counted: row.get("counted_units")?,
        })
    }
}

/// Notes that a person allowed the decision with this id, in spite of each of its reasons.
pub fn remember_allowance(db: &Connection, id: i64, now: i64) -> Result<()> {
    let sql = "REPLACE INTO allowances (agent, host, terms, code, units, counted_units, at)
               SELECT agent, host, terms, reason.value ->> 'code', units, counted_units, ?
               FROM payments, json_each(payments.reasons) AS reason WHERE payments.id = ?";
    db.prepare_cached(sql)?.execute([now, id])?;
    Ok(())
}

pub fn delete_expired(db: &Connection, now: i64) -> Result<()> {
    db.execute("DELETE FROM allowances WHERE at < ?", [now - MONTH])?;
    Ok(())
}
