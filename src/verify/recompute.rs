//! Works out a report's payer parts again, from this installation's own index.

use std::sync::Arc;

use alloy::primitives::{Address, B256};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::frozen;
use crate::chain::rpc::Rpc;
use crate::chain::{BlockRange, Quantity};
use crate::config::{self, Config};
use crate::payers::demand::Rules;
use crate::payers::{Lane, Payers, Pins, Query, summary};
use crate::report::{MAX_SUBJECTS, MOST_OTHER_PAY_TOS};
use crate::store::{Index, Scheme};
use crate::util::json;
use crate::util::text::clean;

/// Fields that are skipped: the index's lag, explanatory text, and the block hash, which is
/// compared separately.
const NOT_COMPARED: [&str; 11] = [
    "lag_seconds",
    "to_block_hash",
    "method",
    "labels_meaning",
    "definition",
    "evidence",
    "note",
    "limits",
    "reason",
    "verdict_meaning",
    "not_measured",
];
const MOST_LISTED: usize = config::PayersSettings::MOST_LISTED;
/// The lists of parts that are about one payTo each, and how long each may be.
const LISTS: [(&str, usize); 2] = [
    ("pay_tos", MAX_SUBJECTS),
    ("other_pay_tos", MOST_OTHER_PAY_TOS),
];

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Recomputed {
    Match {
        /// False if the end block has no transfer, and no endpoint gave its hash.
        end_block_checked: bool,
    },
    NotCovered {
        reason: String,
    },
    Differs {
        field: String,
        reported: String,
        recomputed: String,
    },
}

/// What a part pins.
#[derive(Deserialize)]
struct PinnedBasis {
    rules: String,
    status: String,
    pay_to: Vec<Address>,
    known_sweepers: Vec<Address>,
    #[serde(default)]
    reference_sellers: Vec<Address>,
    window: PinnedWindow,
    history_from_block: Option<Quantity>,
    #[serde(default)]
    history_complete: bool,
}

#[derive(Deserialize)]
struct PinnedWindow {
    from_block: Quantity,
    to_block: Quantity,
    to_block_hash: Option<B256>,
    seconds: Quantity,
    failed_chunks: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum PartKind {
    Payers,
    Demand,
}

/// A difference in either part outranks a part that is not covered.
pub async fn recompute(report: &Value, config: &Config, base: Option<&Rpc>) -> Recomputed {
    let mut outcomes = Vec::new();
    for (list, most) in LISTS {
        if json::items(&report["parts"][list]).len() > most {
            let reason = format!("parts.{list}: it lists more than {most}");
            outcomes.push(Recomputed::NotCovered { reason });
        }
    }
    for (part, path, reported) in parts_of(report) {
        if reported.is_null() || reported["status"] == "not_applicable" {
            continue;
        }
        let outcome = one_part(part, &path, reported, config, base).await;
        outcomes.push(outcome.unwrap_or_else(|reason| Recomputed::NotCovered {
            reason: format!("{path}: {reason}"),
        }));
    }
    let worst = outcomes.into_iter().min_by_key(|outcome| match outcome {
        Recomputed::Differs { .. } => 0,
        Recomputed::NotCovered { .. } => 1,
        Recomputed::Match { .. } => 2,
    });
    worst.unwrap_or(Recomputed::NotCovered {
        reason: "the report has no payer figures".into(),
    })
}

/// The two parts of all payTos together, then those of each alone.
fn parts_of(report: &Value) -> Vec<(PartKind, String, &Value)> {
    let parts = &report["parts"];
    let each = LISTS.into_iter().flat_map(|(list, most)| {
        let listed = json::items(&parts[list]).iter().take(most).enumerate();
        listed.map(move |(at, alone)| (format!("parts.{list}[{at}]"), alone))
    });
    let mut found = Vec::new();
    for (path, holder) in [("parts".to_owned(), parts)].into_iter().chain(each) {
        for (part, name) in [(PartKind::Payers, "payers"), (PartKind::Demand, "demand")] {
            found.push((part, format!("{path}.{name}"), &holder[name]));
        }
    }
    found
}

/// `Err` says why the part is not covered.
async fn one_part(
    part: PartKind,
    path: &str,
    reported: &Value,
    config: &Config,
    base: Option<&Rpc>,
) -> Result<Recomputed, String> {
    let basis = PinnedBasis::deserialize(reported)
        .map_err(|_| "it pins no rules and blocks to recompute from")?;
    let query = basis.query(part, reported)?;
    if !Index::exists(&config.data_dir) {
        return Err("there is no local index; run `coldread sync`".into());
    }
    let index = Index::open(&config.data_dir).map_err(|error| error.to_string())?;
    let needed = basis.blocks().ok_or("its blocks are out of order")?;
    let unread = index
        .read_async(move |index| Ok(index.timed().gaps_in(needed)))
        .await;
    if let Some(gap) = unread.map_err(|error| error.to_string())?.ranges().first() {
        return Err(format!("blocks {gap} are not in the local index"));
    }
    let payers = Payers::new(index.clone(), config);
    let ours = match part {
        PartKind::Payers => payers
            .summary(query, Lane::Checks)
            .await
            .map(|a| (json!(a.value.summary), a.value.summary.window.is_whole())),
        PartKind::Demand => payers
            .demand(query, Lane::Checks)
            .await
            .map(|a| (json!(a.value.demand), a.value.demand.window.is_whole())),
    };
    let (ours, is_whole) = ours.map_err(|error| error.to_string())?;
    if !is_whole || is_past_budget(part, &ours) {
        return Err("the local index cannot give the whole window".into());
    }
    if part == PartKind::Demand && basis.rules != "demand/1" {
        compare_schemes(reported, &ours, &index, needed).await?;
    }
    let end_hash = match B256::deserialize(&ours["window"]["to_block_hash"]) {
        Ok(hash) => Some(hash),
        Err(_) => hash_from_rpc(needed.to, base).await,
    };
    let hashes = end_hash.zip(basis.window.to_block_hash);
    if hashes.is_some_and(|(ours, theirs)| ours != theirs) {
        return Err(format!(
            "its end block {} was reorged: the hash differs here",
            needed.to
        ));
    }
    let is_compared =
        |name: &str| !NOT_COMPARED.contains(&name) && frozen::has_field(&basis.rules, name);
    match (
        first_difference(path, reported, &ours, &is_compared),
        hashes.is_some(),
    ) {
        (None, end_block_checked) => Ok(Recomputed::Match { end_block_checked }),
        (Some(difference), true) => Ok(difference),
        (Some(_), false) => Err(format!(
            "block {} may have been reorged: its hash is unknown",
            needed.to
        )),
    }
}

/// Two honest installations differ if they believe other contracts, or if only one has read where
/// a channel was opened.
async fn compare_schemes(
    reported: &Value,
    ours: &Value,
    index: &Arc<Index>,
    blocks: BlockRange,
) -> Result<(), String> {
    if reported["contracts"].is_string() && reported["contracts"] != ours["contracts"] {
        return Err("its issuer's [contracts] are not those of the local index".into());
    }
    let prepaid = |answer: &Value| {
        let is_prepaid =
            |row: &&Value| Scheme::deserialize(&row["scheme"]).is_ok_and(Scheme::is_prepaid);
        let rows = answer["by_scheme"].as_array().into_iter().flatten();
        let rows = Vec::from_iter(rows.filter(is_prepaid).cloned());
        let unseen = ["older_deposit_units", "unattributed_units"];
        (
            rows,
            unseen.map(|field| answer["not_visible"][field].clone()),
        )
    };
    if prepaid(reported) == prepaid(ours) {
        return Ok(());
    }
    let is_older = index.read_async(move |index| index.has_older_account(blocks));
    match is_older.await.map_err(|error| error.to_string())? {
        true => Err(
            "it rests on channels or escrows from before its history, which only one \
                     of the two indexes may have read"
                .into(),
        ),
        false => Ok(()),
    }
}

fn is_past_budget(part: PartKind, answer: &Value) -> bool {
    part == PartKind::Demand && answer["buyers"].is_null()
}

impl PinnedBasis {
    fn blocks(&self) -> Option<BlockRange> {
        let from = self.history_from_block.unwrap_or(self.window.from_block);
        BlockRange::new(from.0.min(self.window.from_block.0), self.window.to_block.0)
    }

    fn query(&self, part: PartKind, reported: &Value) -> Result<Query, String> {
        let (rules, rows) = match part {
            PartKind::Payers => {
                let is_known = self.rules == summary::VERSION;
                (is_known.then(Rules::default), &reported["payers"])
            }
            PartKind::Demand => (
                Rules::deserialize(&reported["rules"]).ok(),
                &reported["buyers"],
            ),
        };
        let rows = rows.as_array().map_or(0, Vec::len);
        let Some(rules) = rules else {
            let named = clean(&self.rules, 40);
            return Err(format!(
                "it follows the rules {named}, which this release lacks"
            ));
        };
        if self.window.failed_chunks > 0
            || reported["window"]["lacks_others"] == true
            || reported["window"]["scheme_gaps"].is_array()
            || is_past_budget(part, reported)
        {
            return Err("its issuer had not read the whole window".into());
        }
        let lists = [&self.pay_to, &self.known_sweepers, &self.reference_sellers];
        if rows > MOST_LISTED || lists.iter().any(|list| list.len() > MOST_LISTED) {
            return Err(format!("it lists more than {MOST_LISTED} addresses"));
        }
        Ok(Query {
            window_seconds: Some(self.window.seconds.0),
            to_block: Some(self.window.to_block.0),
            limit: rows.max(1),
            rules,
            pins: Pins {
                is_stale: self.status != "ok",
                history: self
                    .history_from_block
                    .map(|from| (from.0, self.history_complete)),
                known_sweepers: Some(self.known_sweepers.clone()),
                reference_sellers: Some(self.reference_sellers.clone()),
                ..Pins::default()
            },
            ..Query::about(self.pay_to.iter().copied())
        })
    }
}

/// The index keeps the hashes of blocks with a transfer, so an empty block's must be asked for.
async fn hash_from_rpc(block: u64, base: Option<&Rpc>) -> Option<B256> {
    Some(base?.headers(&[block]).await.ok()?.first()?.hash)
}

/// Walks our own answer, so that the order is ours whatever the file's.
fn first_difference(
    path: &str,
    reported: &Value,
    ours: &Value,
    is_compared: &impl Fn(&str) -> bool,
) -> Option<Recomputed> {
    match (reported, ours) {
        (Value::Object(_), Value::Object(fields)) => {
            let mut compared = fields.iter().filter(|(name, _)| is_compared(name));
            compared.find_map(|(name, field)| {
                first_difference(
                    &format!("{path}.{name}"),
                    &reported[name],
                    field,
                    is_compared,
                )
            })
        }
        (Value::Array(theirs), Value::Array(ours)) if theirs.len() == ours.len() => (0..ours.len())
            .find_map(|at| {
                first_difference(
                    &format!("{path}[{at}]"),
                    &theirs[at],
                    &ours[at],
                    is_compared,
                )
            }),
        (Value::Number(theirs), Value::Number(ours)) if theirs.as_f64() == ours.as_f64() => None,
        _ if reported == ours => None,
        _ => Some(Recomputed::Differs {
            field: path.to_owned(),
            reported: clean(&reported.to_string(), 200),
            recomputed: clean(&ours.to_string(), 200),
        }),
    }
}
