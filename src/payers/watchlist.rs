//! What the indexer must read in watchlist scope: whatever the answers about some addresses need.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use alloy::primitives::Address;
use serde::{Deserialize, Serialize};

use super::needs::Needs;
use super::query::View;
use super::{Context, Query, QueryError, demand, summary, wallet};
use crate::chain;
use crate::config::{self, Config, Scope};
use crate::indexer::ListNeeds;
use crate::store::transfer::Side;
use crate::store::{Index, Need, Snapshot, StoreError};
use crate::util::limits::RetryAfter;
use crate::util::shares::{Full, Holder, Resource, share_of};
use crate::util::sync::Lock;

/// A caller's question is dropped once it is seen to need more than this. `watch` has no limit.
const MOST_INBOUND_ASKED: u64 = 10_000;
const MOST_NEEDS_ASKED: usize = 5000;
/// A question's expiry is moved on only when this share of its time has gone.
const RENEWAL_PARTS: u64 = 10;

#[derive(Clone)]
pub struct Watchlist {
    pub watch: Vec<Address>,
    most_questions: u64,
    questions_per_caller: u64,
    keep_seconds: u64,
    /// Who put each question on the list, and when it expires. No caller is written to disk.
    askers: Arc<Mutex<HashMap<String, (IpAddr, u64)>>>,
}

/// What of a query decides which transfers it needs.
#[derive(Serialize, Deserialize)]
struct Question {
    subjects: Vec<Address>,
    window_seconds: Option<u64>,
    to_block: Option<u64>,
    #[serde(default)]
    rules: demand::Rules,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    view: Option<View>,
    /// For a wallet, whose answer reads each funded wallet that it lists: its offset and limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    page: Option<(usize, usize)>,
}

impl Watchlist {
    pub fn of(config: &Config) -> Option<Self> {
        let settings = &config.indexer;
        (settings.scope == Scope::Watchlist).then(|| Self {
            watch: settings.watch.clone(),
            most_questions: settings.watch_questions,
            keep_seconds: settings.watch_questions_for.seconds(),
            questions_per_caller: share_of(settings.watch_questions, config.api.share_percent),
            askers: Arc::default(),
        })
    }

    /// Puts a caller's question on the list. If the caller's share is used up, gives how long that lasts.
    pub fn note(
        &self,
        index: &Index,
        context: &Context,
        query: &Query,
        holder: Holder,
    ) -> Result<Option<RetryAfter>, StoreError> {
        // A report pins its demand to the head that its summary has just seen.
        let is_head = |block: &u64| Some(*block) == context.index.timed().newest();
        let question = Question {
            subjects: query.subjects.clone(),
            window_seconds: query.window_seconds,
            to_block: query.to_block.filter(|block| !is_head(block)),
            rules: query.rules,
            view: query.view,
            page: (query.view == Some(View::Wallet)).then_some((query.offset, query.limit)),
        };
        let is_watched = matches!(&question.subjects[..], [only] if self.watch.contains(only));
        let is_default =
            question.window_seconds.or(question.to_block).is_none() && query.view.is_none();
        if is_watched && is_default && question.rules == demand::Rules::default() {
            return Ok(None);
        }
        let text = serde_json::to_string(&question).unwrap_or_default();
        let listed = context.index.questions(context.now)?;
        let renew_by = context.now + self.keep_seconds - self.keep_seconds / RENEWAL_PARTS;
        let expires = context.now + self.keep_seconds;
        match listed.iter().find(|(known, _)| *known == text) {
            Some((_, listed_until)) if *listed_until >= renew_by => return Ok(None),
            Some(_) => {
                let mut askers = self.askers.locked();
                askers
                    .entry(text.clone())
                    .and_modify(|asker| asker.1 = expires);
            }
            None if listed.len() as u64 >= self.most_questions => {
                Resource::Watchlist.refusals(Full::Total).increment(1);
                return Ok(None);
            }
            None => {
                if let Err(wait) = self.take_from_share(holder, &text, context.now) {
                    Resource::Watchlist.refusals(Full::Share).increment(1);
                    return Ok(Some(wait));
                }
            }
        }
        index.note_question(&text, context.now, self.keep_seconds, self.most_questions)?;
        Ok(None)
    }

    fn take_from_share(&self, holder: Holder, question: &str, now: u64) -> Result<(), RetryAfter> {
        let Holder::Network(network) = holder else {
            return Ok(());
        };
        let mut askers = self.askers.locked();
        askers.retain(|known, (_, expires)| *expires > now && known != question);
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

/// Callers' questions come first, the latest first, since someone is waiting for those.
pub fn list_needs(config: &Config) -> ListNeeds {
    let (settings, watch) = (config.payers.clone(), config.indexer.watch.clone());
    Arc::new(move |index| {
        let mut needs = Vec::new();
        for (text, _) in index.questions(chain::now())? {
            let Ok(question) = serde_json::from_str::<Question>(&text) else {
                continue;
            };
            let mut query = Query {
                view: question.view,
                window_seconds: question.window_seconds,
                to_block: question.to_block,
                rules: question.rules,
                ..Query::about(question.subjects)
            };
            (query.offset, query.limit) = question.page.unwrap_or((query.offset, query.limit));
            let (inbound, asked) = needs_of(index, &settings, &query)?;
            if inbound <= MOST_INBOUND_ASKED && asked.len() <= MOST_NEEDS_ASKED {
                needs.extend(asked);
            }
        }
        for &address in &watch {
            needs.extend(needs_of(index, &settings, &Query::about([address]))?.1);
        }
        Ok(needs)
    })
}

/// How many transfers of the subjects have been seen so far, and what the answer needs.
fn needs_of(
    index: &Snapshot,
    settings: &config::Payers,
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
            // Both sides of the subjects are asked for at once, which saves a round.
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
