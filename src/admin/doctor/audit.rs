//! Reads samples of the index again from every endpoint, and compares them transfer by transfer.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::join_all;

use super::logs::ProbedEndpoint;
use super::{Depth, Diagnostic, Grade, read_again, supply};
use crate::chain::{BlockRange, RangeSet};
use crate::indexer::inspect::{self, Transfer};
use crate::store::{self, Index};

const SAMPLE_BLOCKS: u64 = 200;
/// An endpoint that needs more requests than this for one sample is left out.
const MOST_REQUESTS: u64 = 20;

pub async fn check(data_dir: &Path, sources: &[ProbedEndpoint], depth: &Depth) -> Vec<Diagnostic> {
    let checks = audit(data_dir, sources, depth).await;
    checks.unwrap_or_else(|error| vec![unchecked("audit", &error)])
}

fn unchecked(name: &'static str, error: &anyhow::Error) -> Diagnostic {
    Grade::Unchecked.of(name, format!("{error:#}"))
}

async fn audit(
    data_dir: &Path,
    sources: &[ProbedEndpoint],
    depth: &Depth,
) -> Result<Vec<Diagnostic>> {
    anyhow::ensure!(
        store::DATABASE.path(data_dir).exists(),
        "there is no index yet"
    );
    let index = Index::open(data_dir)?;
    let reading = index.read_async(|index| Ok((index.timed().clone(), index.coverage().clone())));
    let (mut covered, mut whole) = reading.await?;
    if let Some(chosen) = depth.blocks {
        let chosen = RangeSet::from_iter([chosen]);
        (covered, whole) = (covered.overlap(&chosen), whole.overlap(&chosen));
    }
    anyhow::ensure!(covered.blocks() > 0, "no block to audit has been read");
    let mut samples = pieces(covered.ranges(), SAMPLE_BLOCKS);
    let mut checks = Vec::new();
    match depth
        .blocks
        .map(|chosen| chosen.blocks() - covered.blocks())
    {
        None => samples = spread(samples, depth.samples.into()),
        Some(0) => {}
        Some(lacking) => {
            let detail = format!("the index lacks {lacking} of those blocks");
            checks.push(Grade::Unchecked.of("audit", detail));
        }
    }
    // From here on an error becomes one more diagnostic, so that the mismatches found so far are
    // still shown.
    let mut tally = AuditTally::default();
    for sample in samples {
        if let Err(error) = tally.compare(&index, sources, sample).await {
            checks.push(unchecked("audit", &error));
            break;
        }
    }
    checks.extend(tally.into_checks());
    checks.push(match whole.ranges().last() {
        Some(&newest) => supply::check(&index, sources, newest)
            .await
            .unwrap_or_else(|error| unchecked("supply", &error)),
        None => Grade::Unchecked.of("supply", "no block has been read for all addresses"),
    });
    Ok(checks)
}

fn pieces(ranges: &[BlockRange], width: u64) -> Vec<BlockRange> {
    let cut = |range: &BlockRange| {
        let (starts, end) = ((range.from..=range.to).step_by(width as usize), range.to);
        starts.filter_map(move |from| BlockRange::new(from, end.min(from + width - 1)))
    };
    ranges.iter().flat_map(cut).collect()
}

/// Divides the pieces into `count` equal runs, and picks one at random from each.
fn spread(pieces: Vec<BlockRange>, count: usize) -> Vec<BlockRange> {
    let count = count.min(pieces.len());
    let start = |share: usize| share * pieces.len() / count;
    let pick = |share| pieces[fastrand::usize(start(share)..start(share + 1))];
    (0..count).map(pick).collect()
}

#[derive(Default)]
struct AuditTally {
    wrong: RangeSet,
    agreed: RangeSet,
    agreed_by_two: RangeSet,
    unread: RangeSet,
    /// Hosts that lacked transfers which the index and another endpoint have.
    omitting_hosts: Vec<String>,
}

impl AuditTally {
    async fn compare(
        &mut self,
        index: &Arc<Index>,
        sources: &[ProbedEndpoint],
        range: BlockRange,
    ) -> Result<()> {
        let answers = join_all(sources.iter().map(|source| fetch(source, range))).await;
        let reading = index.read_async(move |index| {
            let mut comparable = Vec::new();
            // A running indexer may have pruned it meanwhile.
            if index.timed().gaps_in(range).blocks() == 0 {
                for (host, transfers) in answers.into_iter().flatten() {
                    comparable.push((host, inspect::claimed(index, transfers)?));
                }
            }
            let stored = inspect::claimed(index, index.transfers_in(range)?)?;
            Ok((stored, comparable))
        });
        let (stored, answers) = reading.await?;
        if answers.is_empty() {
            self.unread.insert(range);
            return Ok(());
        }
        let is_stored = |transfer: &Transfer| {
            let place = stored.binary_search_by_key(&transfer.position, |own| own.position);
            place.is_ok_and(|place| stored[place] == *transfer)
        };
        let (same, other): (Vec<_>, Vec<_>) =
            answers.into_iter().partition(|(_, all)| *all == stored);
        if same.is_empty() || !other.iter().flat_map(|(_, all)| all).all(is_stored) {
            self.wrong.insert(range);
            return Ok(());
        }
        self.agreed.insert(range);
        if same.len() > 1 {
            self.agreed_by_two.insert(range);
        }
        self.omitting_hosts
            .extend(other.into_iter().map(|(host, _)| host));
        Ok(())
    }

    fn into_checks(mut self) -> Vec<Diagnostic> {
        let mut checks = Vec::new();
        for &range in self.wrong.ranges() {
            let detail = format!("blocks {range} differ from what an endpoint serves");
            checks.push(Grade::Fail.of("audit", detail).fix(read_again(range)));
        }
        self.omitting_hosts.sort();
        self.omitting_hosts.dedup();
        for host in self.omitting_hosts {
            let detail = format!("{host}: left out transfers, with no error");
            checks.push(
                Grade::Warn
                    .of("audit", detail)
                    .fix("remove it from rpc.8453"),
            );
        }
        let (agreed, twice) = (self.agreed.blocks(), self.agreed_by_two.blocks());
        let detail =
            format!("{agreed} blocks match an endpoint, and {twice} match a second one too");
        if twice > 0 {
            checks.push(Grade::Ok.of("audit", detail));
        } else if agreed > 0 {
            let fix = "add a second endpoint to rpc.8453, since one cannot show its own omissions";
            checks.push(Grade::Warn.of("audit", detail).fix(fix));
        }
        if self.unread.blocks() > 0 {
            let detail = format!("no endpoint served {} sampled blocks", self.unread.blocks());
            checks.push(Grade::Unchecked.of("audit", detail));
        }
        checks
    }
}

/// The host and its transfers, if it serves the whole range.
async fn fetch(source: &ProbedEndpoint, range: BlockRange) -> Option<(String, Vec<Transfer>)> {
    if range.blocks() > source.widest * MOST_REQUESTS {
        return None;
    }
    let mut transfers = Vec::new();
    for piece in pieces(&[range], source.widest) {
        transfers.extend(source.inspector.ask(piece).await.ok()?);
    }
    Some((source.inspector.endpoint().host(), transfers))
}
