//! A Bloom filter of the stored addresses, so that most new addresses need no disk look-up.

use rusqlite::Connection;
use sha2::{Digest, Sha256};

use super::{AddressId, Result, StoreError, checksum};

/// With 40 days of Base, the false positive rate is about 3%.
const BYTES: usize = 4 << 20;
const BITS_AN_ADDRESS: usize = 4;
/// The filter is saved after this many new addresses. `load` adds unsaved ones from `addresses`.
const MOST_UNSAVED: u32 = if cfg!(test) { 1_000 } else { 200_000 };

pub struct AddressFilter {
    bits: Vec<u8>,
    saved: AddressId,
    newest: AddressId,
}

impl AddressFilter {
    pub fn load(db: &Connection) -> Result<Self> {
        let mut stored = db.prepare("SELECT last_id, bits, checksum FROM address_filter")?;
        let (saved, bits) = match stored.query([])?.next()? {
            Some(row) => (
                AddressId(row.get(0)?),
                checksum::checked(row, 1, true)?.to_vec(),
            ),
            None => (AddressId::default(), vec![0; BYTES]),
        };
        if bits.len() != BYTES {
            return Err(StoreError::Damaged);
        }
        let mut filter = Self {
            bits,
            saved,
            newest: saved,
        };
        let mut select = db.prepare("SELECT address, id FROM addresses WHERE id > ?")?;
        let mut rows = select.query([saved.0])?;
        while let Some(row) = rows.next()? {
            filter.add(Places::of(&row.get(0)?), AddressId(row.get(1)?));
        }
        Ok(filter)
    }

    /// Makes the next `load` start afresh, without the addresses that were deleted.
    pub fn discard(db: &Connection) -> Result<()> {
        db.execute("DELETE FROM address_filter", [])?;
        Ok(())
    }

    pub fn add(&mut self, places: Places, wallet: AddressId) {
        for (byte, mask) in places.0 {
            self.bits[byte] |= mask;
        }
        self.newest = self.newest.max(wallet);
    }

    pub fn may_hold(&self, places: Places) -> bool {
        let is_set = |&(byte, mask): &(usize, u8)| self.bits[byte] & mask != 0;
        places.0.iter().all(is_set)
    }

    pub fn save_if_due(&mut self, db: &Connection) -> Result<()> {
        if self.newest.0 - self.saved.0 >= MOST_UNSAVED {
            let sql = "REPLACE INTO address_filter VALUES (1, ?, ?, ?)";
            db.execute(sql, (self.newest.0, &self.bits, checksum::of(&self.bits)))?;
            self.saved = self.newest;
        }
        Ok(())
    }
}

/// The byte and the mask of each of an address's bits. This is part of the stored format.
#[derive(Clone, Copy)]
pub struct Places([(usize, u8); BITS_AN_ADDRESS]);

impl Places {
    pub fn of(address: &[u8; 20]) -> Self {
        let digest = Sha256::digest(address);
        let (words, _) = digest.as_chunks();
        Self(std::array::from_fn(|index| {
            let bit = u32::from_le_bytes(words[index]) as usize;
            (bit / 8 % BYTES, 1 << (bit % 8))
        }))
    }
}
