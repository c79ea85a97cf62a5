//! Finds the chain's head, and where the stored chain left it if there was a reorg.
//!
//! Everything stored lies on one chain, because each chunk is checked against a hash of that
//! chain before it is written. So the stored hashes match the node's up to one point and differ
//! after it, and that point can be found by bisection.

use std::sync::{Arc, Mutex};

use super::fetch_error::ReadError;
use super::timeline::Moment;
use crate::chain::rpc::{AllFailed, Call, Fault, Rpc};
use crate::chain::{self, BlockRange, Header, Quantity};
use crate::store::Index;
use crate::store::transfer::BlockId;
use crate::util::sync::Lock;

/// A head this old may be a stuck node's, so the next endpoint is asked too.
const STALE_SECONDS: u64 = 60;
/// A head may be dated this much later than the clock, or than its blocks explain.
const EARLY_SECONDS: u64 = 60;
const LONGEST_BLOCK_SECONDS: u64 = 2;
/// Within this many blocks, the logs of the next fetch show whether the chain goes on.
pub const ONE_FETCH: u64 = 500;

pub struct HeadReading {
    pub head: Header,
    /// The head's timestamp, capped at what the clock or an earlier header confirms. Pruning uses
    /// it, so that one false timestamp cannot delete blocks.
    pub sure_time: u64,
    pub relation: Relation,
}

/// How the node's chain stands to the one that was followed so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Extends,
    /// Nothing says otherwise, and the next fetch will tell.
    Presumed,
    /// No endpoint has the newest stored block's header. The fetch that joins it will check it.
    Apart,
    /// The node's head is older, but no stored hash differs. `first_unsure` follows the last match.
    Shorter {
        first_unsure: u64,
    },
    /// Stored blocks from `first_wrong` on may be wrong.
    Forked {
        first_wrong: u64,
    },
    /// Older stored blocks, which could not be checked before (see `Apart`), are from another fork.
    ForkedBelow(BlockRange),
}

#[derive(Clone)]
pub struct HeadCheck {
    pub rpc: Arc<Rpc>,
    pub index: Arc<Index>,
    /// The newest block that is known to lie on the stored chain.
    pub trusted_block: Option<BlockId>,
    /// A block that a fetch found replaced.
    pub suspect: Option<BlockId>,
    /// The last head, with its sure time.
    pub previous: Option<Moment>,
    /// Whether a fetch will follow, whose logs can stand in for a header.
    pub may_presume: bool,
}

impl HeadCheck {
    pub async fn look(&self) -> Result<HeadReading, ReadError> {
        let followed = match self.trusted_block {
            Some(block) => Some(block),
            None => self.stored_up_to(Quantity::LARGEST).await?,
        };
        let latest = self.best_head(followed.map_or(0, |block| block.number));
        let (head, sure_time) = self.vouch_for(latest.await?).await?;
        Ok(HeadReading {
            head,
            sure_time,
            relation: self.relation(followed, &head).await?,
        })
    }

    async fn relation(
        &self,
        followed: Option<BlockId>,
        head: &Header,
    ) -> Result<Relation, ReadError> {
        let shorter = followed.is_some_and(|block| block.number > head.number);
        let comparable = match shorter {
            true => self.stored_up_to(head.number).await?,
            false => followed,
        };
        let suspect = self.suspect.filter(|block| block.number <= head.number);
        let mut relation = Relation::Extends;
        if let Some(block) = comparable {
            let distance = head.number - block.number;
            let presumes =
                self.may_presume && self.trusted_block == comparable && suspect.is_none();
            if presumes && distance <= ONE_FETCH && matches_head(block, head) != Some(false) {
                return Ok(Relation::Presumed);
            }
            match self.is_canonical(block, head).await {
                Ok(true) => {}
                Ok(false) => {
                    let first_wrong = self.first_wrong_below(block.number, head).await?;
                    return Ok(Relation::Forked { first_wrong });
                }
                Err(_) if distance > ONE_FETCH => relation = Relation::Apart,
                Err(errors) if errors.all(&Fault::Pruned) => relation = Relation::Apart,
                Err(errors) => return Err(errors.into()),
            }
        }
        if shorter {
            let first_unsure = comparable.map_or(0, |block| block.number + 1);
            return Ok(Relation::Shorter { first_unsure });
        }
        let is_below = |block: &BlockId| comparable.is_some_and(|top| block.number < top.number);
        if let Some(block) = suspect.filter(is_below)
            && !self.is_canonical(block, head).await?
        {
            let from = self.first_wrong_below(block.number, head).await?;
            let to = block.number;
            return Ok(Relation::ForkedBelow(BlockRange { from, to }));
        }
        Ok(relation)
    }

    /// The first fresh head that is not behind `at_least`; failing that, the highest.
    async fn best_head(&self, at_least: u64) -> Result<Header, AllFailed> {
        let (call, passed_over) = (Call::latest_header(), Mutex::new(Vec::new()));
        let (call, others) = (&call, &passed_over);
        let fresh = self.rpc.first_answer(|endpoint| async move {
            let head: Header = endpoint.with_retries(false, || endpoint.call(call)).await?;
            if head.number >= at_least && head.timestamp + STALE_SECONDS > chain::now() {
                return Ok(head);
            }
            others.locked().push(head);
            Err(endpoint.error(Fault::Behind, "its head is old"))
        });
        fresh.await.or_else(|errors| {
            let heads = passed_over.locked();
            let highest = heads.iter().rev().max_by_key(|head| head.number);
            highest.copied().ok_or(errors)
        })
    }

    /// Gives the head and its confirmed time. If its timestamp is later than the clock and the last
    /// head can explain, the header is read again together with its parent.
    async fn vouch_for(&self, head: Header) -> Result<(Header, u64), AllFailed> {
        let by_blocks = self.previous.map_or(0, |previous| {
            previous.time + head.number.saturating_sub(previous.block) * LONGEST_BLOCK_SECONDS
        });
        let expected = chain::now().max(by_blocks);
        if head.timestamp <= expected + EARLY_SECONDS {
            return Ok((head, head.timestamp));
        }
        let again = self
            .rpc
            .headers(&[head.number])
            .await?
            .pop()
            .unwrap_or(head);
        let parent = self.rpc.headers(&[head.number.saturating_sub(1)]).await;
        let parent_time = parent.iter().flatten().map(|h| h.timestamp).max();
        let by_parent = parent_time.map_or(0, |time| time + LONGEST_BLOCK_SECONDS);
        Ok((again, again.timestamp.min(expected.max(by_parent))))
    }

    async fn is_canonical(&self, block: BlockId, head: &Header) -> Result<bool, AllFailed> {
        if let Some(matches) = matches_head(block, head) {
            return Ok(matches);
        }
        let headers = self.rpc.headers(&[block.number]).await?;
        Ok(headers.iter().all(|header| header.hash == block.hash))
    }

    /// An old block whose header is refused is kept. The fetch that joins it will check it.
    async fn is_wrong(&self, block: BlockId, head: &Header) -> Result<bool, AllFailed> {
        match self.is_canonical(block, head).await {
            Err(errors)
                if errors.are_about_the_block() && block.number + ONE_FETCH < head.number =>
            {
                Ok(false)
            }
            outcome => Ok(!outcome?),
        }
    }

    /// The block after the newest stored one that still matches. `wrong` is known not to.
    async fn first_wrong_below(&self, mut wrong: u64, head: &Header) -> Result<u64, ReadError> {
        // Every stored block below `sound` matches. Steps start short, since most reorgs are.
        let (mut sound, mut after_match, mut step) = (0, 0, 1);
        while sound < wrong {
            let probe = wrong.saturating_sub(step).max(sound.midpoint(wrong));
            let stored = self.stored_up_to(probe).await?;
            match stored.filter(|block| block.number >= sound) {
                Some(block) if self.is_wrong(block, head).await? => wrong = block.number,
                matching => {
                    after_match = matching.map_or(after_match, |block| block.number + 1);
                    sound = probe + 1;
                }
            }
            step = step.saturating_mul(2);
        }
        Ok(after_match)
    }

    async fn stored_up_to(&self, block: u64) -> Result<Option<BlockId>, ReadError> {
        let stored = self
            .index
            .read_async(move |index| index.last_hash_up_to(block));
        Ok(stored.await?)
    }
}

/// Whether `block` is the head or its parent, if it has the number of either.
fn matches_head(block: BlockId, head: &Header) -> Option<bool> {
    match head.number.checked_sub(block.number)? {
        0 => Some(block.hash == head.hash),
        1 => Some(block.hash == head.parent_hash?).filter(|matches| *matches),
        _ => None,
    }
}
