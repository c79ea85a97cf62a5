//! A batch's Merkle tree. Digests form groups by sequence; the groups' roots and the files form the top.
//!
//! Only the top's leaves are stored, so one report's path costs one group and not the whole batch.

use alloy::primitives::B256;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::ots::Op;

pub const GROUP_SIZE: u64 = 256;
const NONCE_BYTES: usize = 16;

/// The secret that a batch's nonces come from. Without it, a proof's siblings name no report.
#[derive(Clone, Copy)]
pub struct Seed(pub B256);

/// A digest with its own nonce.
pub struct Leaf {
    digest: B256,
    nonce: Vec<u8>,
}

impl Seed {
    pub fn random() -> anyhow::Result<Self> {
        let mut seed = B256::ZERO;
        getrandom::fill(seed.as_mut()).map_err(anyhow::Error::msg)?;
        Ok(Self(seed))
    }

    pub fn report(self, digest: B256) -> Leaf {
        self.file("", digest)
    }

    /// Two files can have one digest, so the name counts too.
    pub fn file(self, name: &str, digest: B256) -> Leaf {
        let mac = Hmac::<Sha256>::new_from_slice(self.0.as_slice()).expect("HMAC takes any key");
        let tag = mac.chain_update(digest).chain_update(name).finalize();
        Leaf {
            digest,
            nonce: tag.into_bytes()[..NONCE_BYTES].to_vec(),
        }
    }
}

impl Leaf {
    pub fn hash(&self) -> B256 {
        hash_pair(self.digest.as_slice(), &self.nonce)
    }

    /// The steps from the digest to [`Self::hash`].
    pub fn path(&self) -> Vec<Op> {
        vec![Op::Append(self.nonce.clone()), Op::Sha256]
    }
}

pub fn root(mut level: Vec<B256>) -> B256 {
    while level.len() > 1 {
        level = parents(&level);
    }
    level.pop().unwrap_or_default()
}

/// The steps from `node` to the root. `None` if it is not in `level`.
pub fn path(mut level: Vec<B256>, node: B256) -> Option<Vec<Op>> {
    let mut place = level.iter().position(|other| *other == node)?;
    let mut steps = Vec::new();
    while level.len() > 1 {
        match level.get(place ^ 1).map(|sibling| sibling.to_vec()) {
            Some(right) if place % 2 == 0 => steps.extend([Op::Append(right), Op::Sha256]),
            Some(left) => steps.extend([Op::Prepend(left), Op::Sha256]),
            None => {}
        }
        (level, place) = (parents(&level), place / 2);
    }
    Some(steps)
}

/// An odd node out moves up as it is.
fn parents(level: &[B256]) -> Vec<B256> {
    let (pairs, odd) = level.as_chunks();
    let parent = |[left, right]: &[B256; 2]| hash_pair(left.as_slice(), right.as_slice());
    pairs.iter().map(parent).chain(odd.to_vec()).collect()
}

pub fn sha256(bytes: &[u8]) -> B256 {
    hash_pair(bytes, &[])
}

fn hash_pair(left: &[u8], right: &[u8]) -> B256 {
    let hash = Sha256::new().chain_update(left).chain_update(right);
    B256::new(hash.finalize().into())
}
