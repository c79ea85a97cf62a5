//! What one endpoint will serve: how many blocks at once, how many logs, and how far back.

use std::sync::Arc;
use std::time::Instant;

use super::{Diagnostic, Grade};
use crate::chain::rpc::{Endpoint, Fault, RpcError};
use crate::chain::{BlockRange, Header};
use crate::config;
use crate::indexer::inspect::{Inspector, Trial};
use crate::util::words::duration;

/// Behind a load balancer, the newest blocks may not have reached every node.
const HEAD_MARGIN: u64 = 20;
/// Narrower than this, a day of Base takes over 4,000 requests.
const WORKABLE_WIDTH: u64 = 100;
/// Enough to pass the usual caps of 10,000 and 20,000 logs, at about 15 MB.
const ENOUGH_TRANSFERS: usize = 20_000;
const HISTORY_HALVINGS: u32 = 10;
const BLOCKS_A_HISTORY_PROBE: u64 = 100;

pub struct ProbedEndpoint {
    pub inspector: Inspector,
    /// The most blocks of one request.
    pub widest: u64,
    /// How far back its logs were seen to go. `None` if the probe was cut short.
    pub history_seconds: Option<u64>,
    pub timing: Option<LogTiming>,
    /// `None` until [`Self::try_backfill`] has run, or if that failed.
    pub trial: Option<Trial>,
    /// Between the head and the oldest block that was probed.
    pub blocks_a_second: Option<f64>,
    pub head_block: u64,
}

/// An answer of about the size that the indexer asks for.
#[derive(Clone, Copy)]
pub struct LogTiming {
    pub seconds: f64,
    pub blocks: u64,
    pub transfers: usize,
}

struct LogProbe<'a> {
    inspector: &'a Inspector,
    head: &'a Header,
    /// Everything up to a block that is safe to ask for.
    settled: BlockRange,
    timing: Option<LogTiming>,
    blocks_a_second: Option<f64>,
}

/// `None` if it serves no logs at all.
pub async fn probe(
    endpoint: Arc<Endpoint>,
    head: &Header,
    config: &config::Config,
    checks: &mut Vec<Diagnostic>,
) -> Option<ProbedEndpoint> {
    let settings = &config.indexer;
    let to = head.number - HEAD_MARGIN.min(head.number / 2);
    let inspector = Inspector::new(endpoint, config);
    if let Err(error) = inspector.ask_for_nothing(BlockRange::single(to)).await {
        let fix = "it can only serve headers; keep it last in rpc.8453, or replace it";
        checks.push(Grade::Warn.of("logs", error).fix(fix));
        return None;
    }
    let mut probe = LogProbe {
        inspector: &inspector,
        head,
        settled: BlockRange { from: 0, to },
        timing: None,
        blocks_a_second: None,
    };
    let (widest, range) = probe.range_cap(settings.chunk_blocks).await;
    let results = probe.result_cap(widest).await;
    let (history_seconds, history) = probe.history(settings.backfill.seconds()).await;
    checks.extend([range, results, history]);
    Some(ProbedEndpoint {
        timing: probe.timing,
        trial: None,
        blocks_a_second: probe.blocks_a_second,
        head_block: head.number,
        inspector,
        widest,
        history_seconds,
    })
}

impl LogProbe<'_> {
    fn host(&self) -> String {
        self.inspector.endpoint().host()
    }

    async fn range_cap(&self, most: u64) -> (u64, Diagnostic) {
        let (mut served, mut refused, mut width) = (1, most + 1, most);
        while served + 1 < refused {
            let range = self.settled.newest(width);
            match self.inspector.ask_for_nothing(range).await {
                Ok(()) => served = width,
                Err(error) if is_unrelated_to_the_range(&error) => {
                    return (served, Grade::Unchecked.of("range cap", error));
                }
                Err(_) => refused = width,
            }
            width = served.midpoint(refused);
        }
        let detail = format!("{}: serves {served} blocks at once", self.host());
        let check = match served < WORKABLE_WIDTH.min(most) {
            true => Grade::Warn.of("range cap", detail).fix(
                "backfill will be slow and may use up a quota; put an endpoint with a wider range first",
            ),
            false => Grade::Ok.of("range cap", detail),
        };
        (served, check)
    }

    /// Asks for ever wider ranges that end at the same block. Each response must therefore end with
    /// the same transfer as the one before, or the endpoint is dropping logs.
    async fn result_cap(&mut self, widest: u64) -> Diagnostic {
        let host = self.host();
        let (mut served, mut newest, mut width) = (0, None, widest.min(25));
        loop {
            let budget = self.inspector.endpoint().budget();
            let (began, waited) = (Instant::now(), budget.time_waited());
            match self.inspector.ask(self.settled.newest(width)).await {
                Ok(transfers)
                    if transfers.len() < served
                        || transfers.last() != newest.as_ref().or(transfers.last()) =>
                {
                    let detail = format!("{host}: left logs out of {width} blocks, with no error");
                    let fix = format!("remove it, or set indexer.chunk_blocks = {}", width / 2);
                    return Grade::Warn.of("result cap", detail).fix(fix);
                }
                Ok(mut transfers) => {
                    let took = began
                        .elapsed()
                        .saturating_sub(budget.time_waited() - waited);
                    if transfers.len() <= ENOUGH_TRANSFERS || self.timing.is_none() {
                        self.timing = Some(LogTiming {
                            seconds: took.as_secs_f64(),
                            blocks: width,
                            transfers: transfers.len(),
                        });
                    }
                    (served, newest) = (transfers.len(), transfers.pop());
                }
                Err(error) if matches!(error.fault, Fault::TooWide { .. }) => {
                    let refused = format!("refused {width} blocks ({})", error.message);
                    let detail =
                        format!("{host}: served {served} transfers at once, and {refused}");
                    return Grade::Ok.of("result cap", detail);
                }
                Err(error) => return Grade::Unchecked.of("result cap", error),
            }
            if width == widest || served > ENOUGH_TRANSFERS {
                let detail = format!("{host}: served {served} transfers at once, and met no cap");
                return Grade::Ok.of("result cap", detail);
            }
            width = widest.min(width * 2);
        }
    }

    /// Asks for ever older blocks until the endpoint refuses, then bisects to find its oldest one.
    async fn history(&mut self, wanted_seconds: u64) -> (Option<u64>, Diagnostic) {
        let host = self.host();
        let (mut served, mut age, mut refused, mut halvings) = (0, 0, None, 0);
        let mut is_silent = false;
        loop {
            if age >= wanted_seconds || served == self.settled.to {
                let detail = format!("{host}: serves logs as old as indexer.backfill needs");
                return (Some(wanted_seconds), Grade::Ok.of("history", detail));
            }
            if halvings == HISTORY_HALVINGS {
                break;
            }
            halvings += u32::from(refused.is_some());
            let back = match refused {
                Some(refused) => served.midpoint(refused),
                None => self.settled.to.min(1024.max(served * 4)),
            };
            match self.age_of(self.settled.to - back).await {
                Ok(seconds) => {
                    (served, age) = (back, seconds);
                    let blocks = self.head.number - (self.settled.to - back);
                    self.blocks_a_second = (age > 0).then(|| blocks as f64 / age as f64);
                }
                Err(error) if is_unrelated_to_the_range(&error) => {
                    return (None, Grade::Unchecked.of("history", error));
                }
                Err(error) => {
                    is_silent |= error.fault == Fault::Incomplete;
                    refused = Some(back);
                }
            }
        }
        let mut detail = format!("{host}: serves logs for only about {}", duration(age));
        if is_silent {
            detail += ", and leaves out older ones with no error";
        }
        let fix = "keep another endpoint in rpc.8453 for older blocks";
        (Some(age), Grade::Warn.of("history", detail).fix(fix))
    }

    /// Fails unless the logs from this block on are served, and shown to be whole.
    async fn age_of(&self, block: u64) -> Result<u64, RpcError> {
        let headers = self.inspector.endpoint().headers(&[block]).await?;
        let range = BlockRange {
            from: block,
            ..self.settled
        }
        .oldest(BLOCKS_A_HISTORY_PROBE);
        self.inspector.prove(range, self.head.number).await?;
        let time = headers.first().map_or(u64::MAX, |header| header.timestamp);
        Ok(self.head.timestamp.saturating_sub(time))
    }
}

fn is_unrelated_to_the_range(error: &RpcError) -> bool {
    matches!(
        error.fault,
        Fault::RateLimited | Fault::OverBudget | Fault::Transient
    )
}
