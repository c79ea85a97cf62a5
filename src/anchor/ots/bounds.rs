//! Walks a proof's bytes without running them, and refuses any that would cost too much.
//!
//! The `opentimestamps` crate trusts lengths and integers, so it sees only what has passed here.
//! It also lacks Keccak-256, so a branch that uses it, as Ethereum's do, is left out.

const MAGIC: &[u8] = b"\0OpenTimestamps\0\0Proof\0\xbf\x89\xe2\xe8\x84\xe8\x92\x94";
const BITCOIN: [u8; 8] = alloy::hex!("0588960d73d71901");
const PENDING: [u8; 8] = alloy::hex!("83dfe30d2ef90c8e");
const ATTESTATION: u8 = 0x00;
const FORK: u8 = 0xff;
const SHA1: u8 = 0x02;
const RIPEMD160: u8 = 0x03;
const SHA256: u8 = 0x08;
const KECCAK256: u8 = 0x67;
const APPEND: u8 = 0xf0;
const PREPEND: u8 = 0xf1;
const REVERSE: u8 = 0xf2;
const HEX: u8 = 0xf3;

const LONGEST_MESSAGE: usize = 4096;
const LONGEST_PAYLOAD: usize = 8192;
const LONGEST_URI: usize = 1000;
/// Roughly what a parsed step takes beside its message.
const STEP_BYTES: usize = 128;

#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    /// Of the parsed tree, which keeps every step's message.
    memory: usize,
    depth: usize,
    attestations: usize,
}

impl Limits {
    pub const FILE: Self = Self {
        bytes: 1 << 20,
        memory: 4 << 20,
        depth: 255,
        attestations: 256,
    };
    /// Leaves room in a file for the path from a leaf to the root.
    pub const FROM_ROOT: Self = Self {
        bytes: 512 << 10,
        memory: 3 << 20,
        depth: 255 - 64,
        ..Self::FILE
    };
    /// For one calendar's response. It is small, so that every calendar's branch fits in one proof.
    pub const REPLY: Self = Self {
        bytes: 10_000,
        memory: 120 << 10,
        attestations: 8,
        ..Self::FROM_ROOT
    };
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BadProof {
    #[error("it is not a well-formed OpenTimestamps proof: {0}")]
    Malformed(&'static str),
    #[error("it is over the limit on {0}")]
    Over(&'static str),
    #[error("every branch of it uses Keccak-256, which is unsupported")]
    Unsupported,
}

type Result<T> = std::result::Result<T, BadProof>;

/// A whole `.ots` file. Gives what the crate can read of it.
pub fn check_file(bytes: &[u8]) -> Result<Vec<u8>> {
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Err(BadProof::Malformed("its first bytes are wrong"));
    };
    let mut input = ByteReader(rest);
    if input.byte()? != 1 {
        return Err(BadProof::Malformed("its version is not 1"));
    }
    let digest_length = hash_length(input.byte()?)?;
    input.take(digest_length)?;
    let head = &bytes[..bytes.len() - input.0.len()];
    Ok([head, &check_tree(input.0, digest_length, Limits::FILE)?].concat())
}

/// The steps alone, as a calendar sends them, for a message of this length.
pub fn check_tree(bytes: &[u8], message: usize, limits: Limits) -> Result<Vec<u8>> {
    if bytes.len() > limits.bytes {
        return Err(BadProof::Over("size"));
    }
    let mut walk = BoundsCheck {
        input: ByteReader(bytes),
        left: limits,
    };
    let readable = walk.node(message, limits.depth)?;
    walk.input.end()?;
    readable.ok_or(BadProof::Unsupported)
}

struct BoundsCheck<'a> {
    input: ByteReader<'a>,
    left: Limits,
}

impl BoundsCheck<'_> {
    /// Gives the bytes of its readable branches, if it has any.
    fn node(&mut self, message: usize, mut depth: usize) -> Result<Option<Vec<u8>>> {
        if self.input.0.first() == Some(&FORK) {
            depth = spend(depth, 1, "depth")?;
            self.keep(message)?;
        }
        let mut branches = Vec::new();
        while self.input.0.first() == Some(&FORK) {
            self.input.byte()?;
            branches.extend(self.branch(message, depth)?);
        }
        branches.extend(self.branch(message, depth)?);
        let Some(last) = branches.pop() else {
            return Ok(None);
        };
        let forks = branches.iter().flat_map(|branch| [&[FORK], &branch[..]]);
        Ok(Some(forks.chain([&last[..]]).collect::<Vec<_>>().concat()))
    }

    fn branch(&mut self, message: usize, depth: usize) -> Result<Option<Vec<u8>>> {
        let start = self.input.0;
        let read_so_far = |input: &ByteReader| &start[..start.len() - input.0.len()];
        let tag = self.input.byte()?;
        let depth = spend(depth, 1, "depth")?;
        let output = match tag {
            ATTESTATION => {
                self.attestation(message)?;
                return Ok(Some(read_so_far(&self.input).to_vec()));
            }
            KECCAK256 => 32,
            APPEND | PREPEND => match self.input.string(LONGEST_MESSAGE)? {
                [] => return Err(BadProof::Malformed("it adds no bytes in a step")),
                added => message + added.len(),
            },
            REVERSE => message,
            HEX => message * 2,
            hash => hash_length(hash)?,
        };
        if output > LONGEST_MESSAGE {
            return Err(BadProof::Over("a message's length"));
        }
        self.keep(output)?;
        let step = read_so_far(&self.input);
        let rest = self.node(output, depth)?.filter(|_| tag != KECCAK256);
        Ok(rest.map(|rest| [step, &rest].concat()))
    }

    fn attestation(&mut self, message: usize) -> Result<()> {
        self.left.attestations = spend(self.left.attestations, 1, "attestations")?;
        self.keep(message)?;
        let tag = self.input.take(BITCOIN.len())?;
        let mut payload = ByteReader(self.input.string(LONGEST_PAYLOAD)?);
        if tag == BITCOIN {
            payload.number()?;
        } else if tag == PENDING {
            payload.string(LONGEST_URI)?;
        } else {
            return Ok(());
        }
        payload.end()
    }

    fn keep(&mut self, message: usize) -> Result<()> {
        self.left.memory = spend(self.left.memory, STEP_BYTES + message, "work")?;
        Ok(())
    }
}

fn spend(left: usize, amount: usize, of: &'static str) -> Result<usize> {
    left.checked_sub(amount).ok_or(BadProof::Over(of))
}

fn hash_length(tag: u8) -> Result<usize> {
    match tag {
        SHA256 => Ok(32),
        SHA1 | RIPEMD160 => Ok(20),
        KECCAK256 => Err(BadProof::Unsupported),
        _ => Err(BadProof::Malformed("it has an unknown operation")),
    }
}

struct ByteReader<'a>(&'a [u8]);

impl<'a> ByteReader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let taken = self.0.split_off(..count);
        taken.ok_or(BadProof::Malformed("it is cut short"))
    }

    fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// LEB128 of at most 28 bits, which holds any length and any block height.
    fn number(&mut self) -> Result<usize> {
        let mut number = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.byte()?;
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(BadProof::Over("an integer's width"))
    }

    fn string(&mut self, longest: usize) -> Result<&'a [u8]> {
        match self.number()? {
            length if length <= longest => self.take(length),
            _ => Err(BadProof::Over("a field's length")),
        }
    }

    fn end(&self) -> Result<()> {
        match self.0 {
            [] => Ok(()),
            _ => Err(BadProof::Malformed("bytes follow its end")),
        }
    }
}
