//! Answers one kind of query about addresses, from the most history that has been read for them.

use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use super::recent::Recent;
use super::watchlist::Interest;
use super::workers::{Lane, Workers};
use super::{Context, Query, QueryError};
use crate::config::Scope;
use crate::util::shares::Holder;

/// A value with its serialized JSON, which the routes, MCP tools and commands all return.
#[derive(Debug)]
pub struct Answer<T> {
    pub value: T,
    pub json: Bytes,
}

pub struct Runner<T> {
    workers: Arc<Workers>,
    interest: Interest,
    compute: fn(&Context, &Query) -> Result<T, QueryError>,
    recent: Recent<Query, Answer<T>>,
}

impl<T: Serialize + Send + Sync + 'static> Runner<T> {
    pub fn new(
        workers: Arc<Workers>,
        interest: Interest,
        compute: fn(&Context, &Query) -> Result<T, QueryError>,
    ) -> Arc<Self> {
        Arc::new(Self {
            recent: Recent::new(workers.clone(), |answer| answer.json.len()),
            workers,
            interest,
            compute,
        })
    }

    pub async fn ask(
        &self,
        query: Query,
        lane: Lane,
        holder: Holder,
    ) -> Result<Arc<Answer<T>>, QueryError> {
        let (workers, compute, key) = (self.workers.clone(), self.compute, query.clone());
        // A check pins `to_block` only to match its summary, so checks do not count as pinned.
        let is_full_scope = workers.watchlist.scope == Scope::All;
        let interest = match (query.to_block, lane) {
            _ if is_full_scope && self.interest == Interest::Window => Interest::None,
            (Some(_), Lane::Queries) => Interest::Pinned,
            _ => self.interest,
        };
        let work = move |context: &Context| {
            let (list, question) = (&workers.watchlist, (&query, interest, holder));
            let compute = |context: &Context| compute(context, &query);
            let (value, wait) = list.answer(&workers.index, context, question, compute)?;
            // A check is not refused. It continues, and its report says what was not read.
            if let Some(wait) = wait.filter(|_| lane == Lane::Queries) {
                return Err(QueryError::WatchlistShareUsed(wait));
            }
            let json = serde_json::to_vec(&value).unwrap_or_default().into();
            Ok(Answer { value, json })
        };
        self.recent.get(key, (lane, holder), work).await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;
    use crate::payers::workers::{LONGEST_QUERY, QUICK};
    use crate::store::Index;
    use crate::{chain, config};

    static STARTED: AtomicU32 = AtomicU32::new(0);
    static STOPPED: AtomicU32 = AtomicU32::new(0);

    /// Reads for ever, unless it is interrupted or asks for no rows.
    fn endless(context: &Context, query: &Query) -> Result<u8, QueryError> {
        assert_eq!(query.offset, 0, "a panic that the test asks for");
        if query.limit == 0 {
            return Ok(0);
        }
        STARTED.fetch_add(1, SeqCst);
        let mut flows = context.index.raw_flows(
            &[],
            crate::store::Direction::Sent,
            chain::BlockRange::single(0).into(),
        )?;
        loop {
            flows
                .advance()
                .inspect_err(|_| _ = STOPPED.fetch_add(1, SeqCst))?;
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    #[tokio::test]
    async fn costly_queries_are_deduplicated_do_not_block_cheap_ones_and_stop_when_abandoned() {
        let folder = tempfile::tempdir().unwrap();
        let workers = Workers::new(
            Index::open(folder.path()).unwrap(),
            &config::Config::default(),
        );
        let runner = Runner::new(Arc::new(workers), Interest::None, endless);
        let [greedy, other] = [1, 2].map(|last| Holder::Network([192, 0, 2, last].into()));
        let ask = |limit, offset, holder| {
            let (runner, query) = (
                runner.clone(),
                Query {
                    limit,
                    offset,
                    ..Query::about([])
                },
            );
            tokio::spawn(async move { runner.ask(query, Lane::Queries, holder).await })
        };
        let callers = [1, 1, 1, 1, 2, 2].map(|limit| ask(limit, 0, greedy));
        tokio::time::sleep(QUICK * 3).await;
        let third = ask(3, 0, greedy).await.unwrap();
        assert!(matches!(third, Err(QueryError::ShareUsed)));
        assert!(ask(0, 0, other).await.unwrap().is_ok());
        assert!(matches!(
            ask(0, 1, other).await.unwrap(),
            Err(QueryError::Crashed)
        ));
        assert_eq!((STARTED.load(SeqCst), STOPPED.load(SeqCst)), (3, 1));
        callers.iter().for_each(|caller| caller.abort());
        let all_stopped = async {
            while STOPPED.load(SeqCst) < 3 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        assert!(timeout(LONGEST_QUERY / 2, all_stopped).await.is_ok());
    }
}
