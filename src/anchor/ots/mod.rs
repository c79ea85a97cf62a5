//! OpenTimestamps proofs: reading, extending and writing them. No I/O happens here.

mod bounds;

use alloy::primitives::B256;
use opentimestamps::attestation::Attestation;
pub use opentimestamps::op::Op;
use opentimestamps::ser::{Deserializer, DigestType, Serializer};
use opentimestamps::timestamp::{Step, StepData};
use opentimestamps::{DetachedTimestampFile, Timestamp};

pub use bounds::{BadProof, Limits};

/// The only error that the crate can still return once `bounds` has accepted the bytes.
const BAD_URI: BadProof = BadProof::Malformed("a calendar's URL has a forbidden character");

/// A tree of steps from one message to attestations.
#[derive(Clone, Debug, PartialEq)]
pub struct OtsProof(Timestamp);

/// A calendar's promise to put `commitment` into Bitcoin.
#[derive(Debug, PartialEq)]
pub struct Promise {
    pub calendar: String,
    pub commitment: Vec<u8>,
}

/// A claim that `root` is the Merkle root of the Bitcoin block at `height`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockAttestation {
    pub height: u64,
    pub root: Vec<u8>,
}

impl OtsProof {
    pub fn from_file(bytes: &[u8]) -> Result<Self, BadProof> {
        let bytes = bounds::check_file(bytes)?;
        let file = DetachedTimestampFile::from_reader(&bytes[..]).map_err(|_| BAD_URI)?;
        Ok(Self(file.timestamp))
    }

    /// Reads steps that start at `message`.
    pub fn from_steps(message: &[u8], bytes: &[u8], limits: Limits) -> Result<Self, BadProof> {
        let bytes = bounds::check_tree(bytes, message.len(), limits)?;
        let tree = Timestamp::deserialize(&mut Deserializer::new(&bytes[..]), message.to_vec());
        tree.map(Self).map_err(|_| BAD_URI)
    }

    pub fn steps(&self) -> Vec<u8> {
        let mut writer = Serializer::new(Vec::new());
        self.0
            .serialize(&mut writer)
            .expect("a Vec takes any bytes");
        writer.into_inner()
    }

    /// The `.ots` file. The proof must start at a SHA-256 digest.
    pub fn into_file(self) -> Vec<u8> {
        let file = DetachedTimestampFile {
            digest_type: DigestType::Sha256,
            timestamp: self.0,
        };
        let mut bytes = Vec::new();
        file.to_writer(&mut bytes).expect("a Vec takes any bytes");
        bytes
    }

    /// The message that it starts at.
    pub fn digest(&self) -> &[u8] {
        &self.0.start_digest
    }

    /// The proof for `digest`, or `None` if `path` does not lead from there to this one.
    pub fn reached_from(&self, digest: B256, path: Vec<Op>) -> Option<Self> {
        let mut message = digest.to_vec();
        let mut outputs = Vec::new();
        for op in &path {
            message = op.execute(&message);
            outputs.push(message.clone());
        }
        let link = |next, (op, output)| Step {
            data: StepData::Op(op),
            output,
            next: vec![next],
        };
        let links = path.into_iter().zip(outputs).rev();
        (message == self.digest()).then(|| {
            Self(Timestamp {
                start_digest: digest.to_vec(),
                first_step: links.fold(self.0.first_step.clone(), link),
            })
        })
    }

    /// Adds `other`'s branches wherever its first message occurs. Nothing is ever taken away.
    pub fn extended(&self, other: &Self) -> Result<Self, BadProof> {
        let mut extended = self.clone();
        graft(&mut extended.0.first_step, self.digest(), &other.0);
        bounds::check_tree(&extended.steps(), self.digest().len(), Limits::FROM_ROOT)?;
        Ok(extended)
    }

    /// Whether it starts where `other` does, and reaches all of its attestations.
    pub fn includes(&self, other: &Self) -> bool {
        let own = self.attestations();
        let is_reached = |attested| own.contains(attested);
        self.digest() == other.digest() && other.attestations().iter().all(is_reached)
    }

    pub fn promises(&self) -> Vec<Promise> {
        let promise = |(attestation, message): (&Attestation, &[u8])| match attestation {
            Attestation::Pending { uri } => Some(Promise {
                calendar: uri.clone(),
                commitment: message.to_vec(),
            }),
            _ => None,
        };
        self.attestations()
            .into_iter()
            .filter_map(promise)
            .collect()
    }

    /// Lowest block first.
    pub fn claims(&self) -> Vec<BlockAttestation> {
        let claim = |(attestation, message): (&Attestation, &[u8])| match *attestation {
            Attestation::Bitcoin { height } => Some(BlockAttestation {
                height: height as u64,
                root: message.to_vec(),
            }),
            _ => None,
        };
        let mut claims: Vec<_> = self.attestations().into_iter().filter_map(claim).collect();
        claims.sort();
        claims.dedup();
        claims
    }

    fn attestations(&self) -> Vec<(&Attestation, &[u8])> {
        let (mut found, mut unseen) = (Vec::new(), vec![&self.0.first_step]);
        while let Some(step) = unseen.pop() {
            if let StepData::Attestation(attestation) = &step.data {
                found.push((attestation, step.output.as_slice()));
            }
            unseen.extend(step.next.iter().rev());
        }
        found
    }
}

/// `node` is what follows `message`.
fn graft(node: &mut Step, message: &[u8], other: &Timestamp) {
    if message == other.start_digest {
        return merge(node, message, other.first_step.clone());
    }
    for next in &mut node.next {
        graft(next, &node.output, other);
    }
}

/// Equal steps become one, since other readers keep only the last of two.
fn merge(node: &mut Step, message: &[u8], added: Step) {
    let mut branches = branches_of(node.clone());
    for branch in branches_of(added) {
        match branches.iter_mut().find(|own| own.data == branch.data) {
            Some(own) => {
                for (own_next, next) in own.next.iter_mut().zip(branch.next) {
                    merge(own_next, &own.output, next);
                }
            }
            None => branches.push(branch),
        }
    }
    // The format puts attestations first.
    branches.sort_by_key(|branch| matches!(branch.data, StepData::Op(_)));
    *node = match <[Step; 1]>::try_from(branches) {
        Ok([only]) => only,
        Err(several) => Step {
            data: StepData::Fork,
            output: message.to_vec(),
            next: several,
        },
    };
}

fn branches_of(node: Step) -> Vec<Step> {
    match node.data {
        StepData::Fork => node.next,
        _ => vec![node],
    }
}
