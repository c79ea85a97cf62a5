//! Turns a search's words and filters into a query of the index, and counts what matches.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, named_params};

use super::filing::{Places, Tag};
use super::tables::counter;
use super::words::{Word, stem};
use crate::chain::Units;
use crate::payers::demand::Verdict;

/// FTS5 reads every match of a prefix before it gives the first. So a prefix that starts no more
/// terms than this is replaced by those terms, which are read only as far as they are needed.
const MOST_COMPLETIONS: usize = 16;

/// The tags narrow a price or a number of customers to a band. This settles the band at the edge.
const EXACT_FILTERS: &str = "
    (:price IS NULL OR coalesce(other_prices ->> :network_path, price) <= :price)
    AND (:customers IS NULL
         OR :customers <= (SELECT customers FROM payees WHERE payee = listings.payee))";

#[derive(Default)]
pub struct Filter {
    /// `None` matches every listing. A query that has no words in it matches none.
    pub words: Option<Vec<Word>>,
    /// On `network`, if that is given.
    pub max_price: Option<Units>,
    /// A CAIP-2 id.
    pub network: Option<String>,
    pub min_customers: Option<u64>,
    pub verdict: Option<Verdict>,
    pub offset: usize,
    pub limit: usize,
}

/// A filter, ready to be run on one snapshot.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Matcher {
    /// In FTS5's language, for all but the price.
    clauses: Vec<String>,
    max_price: Option<i64>,
    network: Option<String>,
    min_customers: Option<u64>,
    /// Rises with every change to the index, so equal matchers have equal counts.
    index_version: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub matches: u64,
    /// Those that only the price filter left out, and only for having no known price.
    pub without_price: u64,
}

pub struct Match {
    pub id: i64,
    pub place: i64,
    pub host: String,
    pub pay_to: Option<String>,
}

impl Matcher {
    /// `None` if nothing can match.
    pub fn new(db: &Connection, filter: &Filter) -> Result<Option<Self>> {
        if filter.words.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let words = filter.words.iter().flatten();
        let mut clauses: Vec<_> = words.map(|word| clause(db, word)).collect::<Result<_>>()?;
        let min_customers = filter.min_customers.filter(|least| *least > 0);
        clauses.extend(
            filter
                .network
                .as_deref()
                .map(|id| any_of([Tag::Network(id)])),
        );
        clauses.extend(
            filter
                .verdict
                .map(|verdict| any_of([Tag::Verdict(verdict)])),
        );
        clauses.extend(min_customers.map(|least| any_of(Tag::customers_from(least))));
        Ok(Some(Self {
            clauses,
            max_price: filter.max_price.map(super::stored_price),
            network: filter.network.clone(),
            min_customers,
            index_version: counter(db, "index_version")?,
        }))
    }

    pub fn count(&self, db: &Connection) -> Result<Counts> {
        let is_exact = self.min_customers.is_none();
        let Some(max_price) = self.max_price else {
            return Ok(Counts {
                matches: self.count_among(db, None, is_exact)?,
                without_price: 0,
            });
        };
        let mut cheaper = Tag::prices_up_to(self.network.as_deref(), max_price);
        let at_the_edge = cheaper.pop().map(|tag| any_of([tag]));
        let mut matches = self.count_among(db, at_the_edge, false)?;
        if !cheaper.is_empty() {
            matches += self.count_among(db, Some(any_of(cheaper)), is_exact)?;
        }
        let unpriced = any_of([Tag::Price(self.network.as_deref(), None)]);
        let at_any_price = Self {
            max_price: None,
            ..self.clone()
        };
        Ok(Counts {
            matches,
            without_price: at_any_price.count_among(db, Some(unpriced), is_exact)?,
        })
    }

    /// `is_exact`: whether the index alone settles it, so that no listing's row has to be read.
    fn count_among(&self, db: &Connection, prices: Option<String>, is_exact: bool) -> Result<u64> {
        let Some(expression) = self.expression(prices) else {
            return Ok(counter(db, "listings")?);
        };
        if is_exact {
            let mut select = db.prepare_cached("SELECT count(*) FROM words WHERE words MATCH ?")?;
            return Ok(select.query_row([expression], |row| row.get(0))?);
        }
        let mut select = db.prepare_cached(&format!(
            "SELECT count(*) FROM words CROSS JOIN listings ON place = words.rowid
             WHERE words MATCH :words AND {EXACT_FILTERS}"
        ))?;
        let values = named_params! {
            ":words": expression,
            ":price": self.max_price,
            ":network_path": self.network_path(),
            ":customers": self.min_customers,
        };
        Ok(select.query_row(values, |row| row.get(0))?)
    }

    /// Visits the matches within `places` in order, for as long as `visit` gives true.
    pub fn each(
        &self,
        db: &Connection,
        places: Places,
        mut visit: impl FnMut(Match) -> bool,
    ) -> Result<()> {
        let prices = |most| any_of(Tag::prices_up_to(self.network.as_deref(), most));
        let expression = self.expression(self.max_price.map(prices));
        let (source, order) = match expression {
            Some(_) => (
                "words CROSS JOIN listings ON place = words.rowid WHERE words MATCH :words",
                "words.rowid",
            ),
            None => ("listings WHERE :words IS NULL", "place"),
        };
        let mut select = db.prepare_cached(&format!(
            "SELECT id, place, host, pay_to FROM {source} AND {order} >= :first AND {order} <= :last
             AND {EXACT_FILTERS} ORDER BY {order}"
        ))?;
        let mut rows = select.query(named_params! {
            ":words": expression,
            ":first": places.start(),
            ":last": places.end(),
            ":price": self.max_price,
            ":network_path": self.network_path(),
            ":customers": self.min_customers,
        })?;
        while let Some(row) = rows.next()? {
            let (id, place, host, pay_to) = row.try_into()?;
            if !visit(Match {
                id,
                place,
                host,
                pay_to,
            }) {
                break;
            }
        }
        Ok(())
    }

    fn expression(&self, prices: Option<String>) -> Option<String> {
        let clauses = Vec::from_iter(self.clauses.iter().cloned().chain(prices));
        (!clauses.is_empty()).then(|| clauses.join(" AND "))
    }

    /// A JSON path into `other_prices`. A CAIP-2 id has no quotes in it.
    fn network_path(&self) -> Option<String> {
        self.network.as_ref().map(|id| format!("$.\"{id}\""))
    }
}

/// A term holds only letters and digits and is quoted, so none is read as an operator.
fn clause(db: &Connection, word: &Word) -> Result<String> {
    let quoted = |term: &String| format!("\"{term}\"");
    let mut terms = vec![quoted(&stem(&word.text))];
    match word
        .is_prefix
        .then(|| completions(db, &word.text))
        .transpose()?
    {
        Some(many) if many.len() > MOST_COMPLETIONS => terms.push(quoted(&word.text) + "*"),
        few => terms.extend(few.iter().flatten().map(quoted)),
    }
    terms.sort_unstable();
    terms.dedup();
    Ok(format!("({})", terms.join(" OR ")))
}

/// The indexed terms that start with `prefix`, up to one more than [`MOST_COMPLETIONS`].
fn completions(db: &Connection, prefix: &str) -> Result<Vec<String>> {
    let mut select = db.prepare_cached("SELECT term FROM vocabulary WHERE term >= ? LIMIT 1")?;
    let (mut terms, mut from) = (Vec::new(), prefix.to_owned());
    while terms.len() <= MOST_COMPLETIONS {
        let next: Option<String> = select.query_row([&from], |row| row.get(0)).optional()?;
        let Some(term) = next.filter(|term| term.starts_with(prefix)) else {
            break;
        };
        // Every character of a term sorts after a space.
        from = format!("{term} ");
        terms.push(term);
    }
    Ok(terms)
}

fn any_of<'a>(tags: impl IntoIterator<Item = Tag<'a>>) -> String {
    let terms = Vec::from_iter(tags.into_iter().map(|tag| tag.term()));
    format!("({})", terms.join(" OR "))
}
