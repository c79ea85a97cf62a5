//! The watchlist: queries whose history the indexer fetches first, and the transfers they need.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use alloy::primitives::Address;
use serde::{Deserialize, Serialize};

use super::asked::Answering;
use super::needs::{Listing, Needs};
use super::query::View;
use super::{Context, Query, QueryError, demand, summary, wallet, window};
use crate::chain;
use crate::config::{self, Config, Scope};
use crate::indexer::{self, ListQuestions};
use crate::store::transfer::Side;
use crate::store::{Index, Need, Snapshot, StoreError, live_expiries};
use crate::util::limits::RetryAfter;
use crate::util::shares::{Full, Holder, Resource, share_of};
use crate::util::sync::Lock;

/// A caller's query is dropped once it exceeds these limits. `indexer.watch` has no limit.
const MOST_INBOUND_ASKED: u64 = 10_000;
const MOST_WALLETS_ASKED: usize = 5000;
/// A hub adds many wallets to a query until enough is read to recognise it. So a query over the
/// limit is dropped only after this many of its wallets have been read.
const WALLETS_READ_PAST_THE_LIMIT: usize = 900;
/// A `to_block` this close to the newest block is assumed to come from a check, not a real pin.
const NEAR_THE_HEAD: u64 = 500;
/// An entry's expiry is extended only after a tenth of its lifetime, to save writes.
const RENEWAL_PARTS: u64 = 10;

/// When a query is added to the watchlist.
#[derive(Clone, Copy, PartialEq)]
pub enum Interest {
    /// Even if its answer is complete, since a longer history improves a verdict.
    History,
    /// Only in watchlist scope. In full scope the backfill soon covers a summary's short window.
    Window,
    /// Only if its answer is partial. Pages pin their links to a block, and most need no more
    /// reading.
    Pinned,
    /// Never, as when many addresses are queried at once.
    None,
}

#[derive(Clone)]
pub struct Watchlist {
    pub scope: Scope,
    history_seconds: u64,
    pub watch: Vec<Address>,
    most_questions: u64,
    questions_per_caller: u64,
    keep_seconds: u64,
    /// Who put each question on the list, and when it expires. No caller is written to disk.
    askers: Arc<Mutex<HashMap<String, (IpAddr, u64)>>>,
}

/// The fields of a query that determine which transfers it needs.
#[derive(Serialize, Deserialize)]
struct Question {
    subjects: Vec<Address>,
    window_seconds: Option<u64>,
    to_block: Option<u64>,
    #[serde(default)]
    rules: demand::Rules,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    view: Option<View>,
    /// The offset and limit of a wallet view, which reads each funded wallet on its page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    page: Option<(usize, usize)>,
}

impl Watchlist {
    pub fn of(config: &Config) -> Self {
        let settings = &config.indexer;
        Self {
            scope: settings.scope,
            history_seconds: settings.watch_backfill_seconds(),
            watch: settings.watch.clone(),
            most_questions: settings.watch_questions,
            keep_seconds: settings.watch_questions_for.seconds(),
            questions_per_caller: share_of(settings.watch_questions, config.api.share_percent),
            askers: Arc::default(),
        }
    }

    /// The best answer that the index can give. If more history would improve it, the query is
    /// added to the watchlist. Also returns a retry time if only the watchlist can supply the
    /// missing transfers and the caller's quota is used up.
    pub fn answer<T>(
        &self,
        index: &Index,
        context: &Context,
        (query, interest, holder): (&Query, Interest, Holder),
        compute: impl Fn(&Context) -> Result<T, QueryError>,
    ) -> Result<(T, Option<RetryAfter>), QueryError> {
        let may_list = interest != Interest::None && self.lacks_history(context)?;
        let is_pinned = interest == Interest::Pinned || pinned_block(context, query).is_some();
        let note = || self.note(index, context, query, holder);
        let mut noted = (may_list && !is_pinned).then(note).transpose()?;
        let mut answering = Answering {
            context,
            query,
            listing: noted.as_ref().map_or(Listing::NotOffered, |noted| noted.0),
            compute,
        };
        let mut best = answering.best()?;
        if may_list && noted.is_none() && !best.is_whole() {
            answering.listing = noted.insert(note()?).0;
            best = answering.best()?;
        }
        let is_stuck = self.scope == Scope::Watchlist && best.lacks_transfers();
        let wait = noted.and_then(|(_, wait)| wait).filter(|_| is_stuck);
        Ok((best.answer?, wait))
    }

    /// Whether the history that the watchlist would fetch includes blocks that are not fully
    /// indexed.
    pub fn lacks_history(&self, context: &Context) -> Result<bool, QueryError> {
        let whole = context.index.coverage().ranges().last();
        let Some(whole) = whole.filter(|_| self.scope == Scope::All) else {
            return Ok(true);
        };
        let end = window::moment(context, whole.to)?;
        Ok(window::first_block(context, end, self.history_seconds)? < whole.from)
    }

    /// Adds a caller's query to the watchlist. If the caller's quota is used up, also returns when
    /// to retry.
    fn note(
        &self,
        index: &Index,
        context: &Context,
        query: &Query,
        holder: Holder,
    ) -> Result<(Listing, Option<RetryAfter>), StoreError> {
        const LISTED: (Listing, Option<RetryAfter>) = (Listing::Listed, None);
        let question = Question {
            subjects: query.subjects.clone(),
            window_seconds: query.window_seconds,
            to_block: pinned_block(context, query),
            rules: query.rules,
            view: query.view,
            page: (query.view == Some(View::Wallet)).then_some((query.offset, query.limit)),
        };
        let is_watched = matches!(&question.subjects[..], [only] if self.watch.contains(only));
        let is_default =
            question.window_seconds.or(question.to_block).is_none() && query.view.is_none();
        if is_watched && is_default && question.rules == demand::Rules::default() {
            return Ok(LISTED);
        }
        let text = serde_json::to_string(&question).unwrap_or_default();
        let listed = context.index.questions(context.now, self.keep_seconds)?;
        let renew_by = context.now + self.keep_seconds - self.keep_seconds / RENEWAL_PARTS;
        let expires = context.now + self.keep_seconds;
        match listed.iter().find(|(known, _)| *known == text) {
            Some((_, listed_until)) if *listed_until >= renew_by => return Ok(LISTED),
            Some(_) => {
                let mut askers = self.askers.locked();
                askers
                    .entry(text.clone())
                    .and_modify(|asker| asker.1 = expires);
            }
            None if listed.len() as u64 >= self.most_questions => {
                Resource::Watchlist.refusals(Full::Total).increment(1);
                return Ok((Listing::Refused, None));
            }
            None => {
                if let Err(wait) = self.take_from_share(holder, &text, context.now) {
                    Resource::Watchlist.refusals(Full::Share).increment(1);
                    return Ok((Listing::Refused, Some(wait)));
                }
            }
        }
        index.note_question(&text, context.now, self.keep_seconds, self.most_questions)?;
        Ok(LISTED)
    }

    fn take_from_share(&self, holder: Holder, question: &str, now: u64) -> Result<(), RetryAfter> {
        let Holder::Network(network) = holder else {
            return Ok(());
        };
        let mut askers = self.askers.locked();
        let live = live_expiries(now, self.keep_seconds);
        askers.retain(|known, (_, expires)| live.contains(expires) && known != question);
        let own = askers.values().filter(|(asker, _)| *asker == network);
        let expiries: Vec<u64> = own.map(|(_, expires)| *expires).collect();
        if expiries.len() as u64 >= self.questions_per_caller {
            let soonest = expiries.into_iter().min().unwrap_or(now);
            return Err(RetryAfter(Duration::from_secs(soonest - now)));
        }
        askers.insert(question.to_owned(), (network, now + self.keep_seconds));
        Ok(())
    }
}

fn pinned_block(context: &Context, query: &Query) -> Option<u64> {
    let newest = context.index.timed().newest().unwrap_or(0);
    let is_a_reports = |block: u64| {
        let is_default = query.window_seconds.is_none() && query.pins.history.is_none();
        block == newest || is_default && block.abs_diff(newest) <= NEAR_THE_HEAD
    };
    query.to_block.filter(|block| !is_a_reports(*block))
}

/// The queries for the indexer to fetch. Callers' come first, newest first, because someone is
/// waiting for them. The operator's watched addresses follow.
pub fn list_questions(config: &Config) -> ListQuestions {
    let watched = config
        .indexer
        .watch
        .iter()
        .map(|&address| Query::about([address]));
    let watched = list_own_questions(config, watched.collect());
    let settings = config.payers.clone();
    let keep_seconds = config.indexer.watch_questions_for.seconds();
    Arc::new(move |index| {
        let mut questions = Vec::new();
        for (text, _) in index.questions(chain::now(), keep_seconds)? {
            if let Ok(question) = serde_json::from_str::<Question>(&text) {
                questions.push(within_limits(index, &settings, &question.into_query())?);
            }
        }
        questions.extend(watched(index)?);
        Ok(questions)
    })
}

/// The operator's own questions, which have no limits.
pub fn list_own_questions(config: &Config, queries: Vec<Query>) -> ListQuestions {
    let settings = config.payers.clone();
    Arc::new(move |index| {
        let question = |query: &Query| {
            Ok(indexer::PlannedQuestion {
                subjects: query.subjects.clone(),
                needs: needs_of(index, &settings, query)?.1,
                is_too_large: false,
            })
        };
        queries.iter().map(question).collect()
    })
}

impl Question {
    fn into_query(self) -> Query {
        let mut query = Query {
            view: self.view,
            window_seconds: self.window_seconds,
            to_block: self.to_block,
            rules: self.rules,
            ..Query::about(self.subjects)
        };
        (query.offset, query.limit) = self.page.unwrap_or((query.offset, query.limit));
        query
    }
}

fn within_limits(
    index: &Snapshot,
    settings: &config::PayersSettings,
    query: &Query,
) -> Result<indexer::PlannedQuestion, StoreError> {
    let (inbound, mut needs) = needs_of(index, settings, query)?;
    let mut is_too_large = inbound > MOST_INBOUND_ASKED;
    if HashSet::<_>::from_iter(needs.iter().map(|need| need.address)).len() > MOST_WALLETS_ASKED {
        needs.truncate(WALLETS_READ_PAST_THE_LIMIT);
        let mut unread = 0;
        for need in &needs {
            unread += index.unread(need.address, need.side, need.blocks)?.blocks();
        }
        is_too_large |= unread == 0;
    }
    needs.retain(|_| !is_too_large);
    Ok(indexer::PlannedQuestion {
        subjects: query.subjects.clone(),
        needs,
        is_too_large,
    })
}

/// How many of the subjects' transfers are indexed so far, and the reads that the answer needs.
fn needs_of(
    index: &Snapshot,
    settings: &config::PayersSettings,
    query: &Query,
) -> Result<(u64, Vec<Need>), StoreError> {
    let context = Context {
        index,
        settings,
        now: chain::now(),
        needs: Needs::default(),
    };
    let (transfers, needs) = index.list_needs(|| transfers_seen(&context, query))?;
    match transfers {
        Ok(transfers) => Ok((transfers, needs)),
        Err(QueryError::Store(error)) => Err(Arc::into_inner(error).unwrap_or(StoreError::Damaged)),
        Err(_) => Ok((0, Vec::new())),
    }
}

fn transfers_seen(context: &Context, query: &Query) -> Result<u64, QueryError> {
    Ok(match query.view {
        None => {
            // Request the subjects' inflows and outflows together, to save a round of fetching.
            let history = demand::Period::read(context, query)?.history_blocks();
            for &subject in &query.subjects {
                context.index.rely_on(subject, Side::Paid, history);
                context.index.rely_on(subject, Side::Spent, history);
            }
            summary::compute(context, query)?;
            let figures = demand::compute(context, query)?.figures;
            let inflows = figures.payments.zip(figures.other_inflows);
            inflows.map_or(u64::MAX, |(payments, other)| payments.count + other.count)
        }
        Some(View::Trend) => {
            let trend = demand::trend::compute(context, query)?;
            let periods = [trend.current].into_iter().chain(trend.previous);
            periods.filter_map(|period| period.payments).sum()
        }
        Some(View::Wallet) => {
            let wallet = wallet::compute(context, query)?;
            let funded = wallet.funded.iter().flat_map(|funded| &funded.sellers);
            let by_funded: u64 = funded.map(|seller| seller.payments).sum();
            let fundings = wallet.funded_truncated + wallet.funders_truncated;
            wallet.spent.count + wallet.earned.count + by_funded + fundings
        }
    })
}
