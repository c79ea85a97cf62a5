//! The dictionary that gives each address a small id.

use alloy::primitives::Address;
use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension};

use super::{Result, StoreError};

/// Fills a hash table of 2^19 slots: about 13 MB, and a day of Base's addresses.
const CACHE_GENERATION: usize = 450_000;

/// An address, by its id in this index. Ids mean nothing elsewhere, and are never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wallet(pub(super) u32);

impl Wallet {
    pub(super) fn after(self, distance: u64) -> Self {
        Self(self.0.wrapping_add(distance as u32))
    }
}

pub fn wallet_of(db: &Connection, address: Address) -> Result<Option<Wallet>> {
    let mut select = db.prepare_cached("SELECT id FROM addresses WHERE address = ?")?;
    let id = select.query_row([address.as_slice()], |row| row.get(0));
    Ok(id.optional()?.map(Wallet))
}

pub fn address_of(db: &Connection, wallet: Wallet) -> Result<Address> {
    let mut select = db.prepare_cached("SELECT address FROM addresses WHERE id = ?")?;
    let bytes = select.query_row([wallet.0], |row| row.get::<_, [u8; 20]>(0));
    let bytes = bytes.optional()?.ok_or(StoreError::Damaged)?;
    Ok(Address::from(bytes))
}

pub fn wallets_after(db: &Connection, wallet: Wallet) -> Result<Vec<Wallet>> {
    let mut select =
        db.prepare_cached("SELECT id FROM addresses WHERE id > ? ORDER BY id LIMIT 256")?;
    let wallets = select.query_map([wallet.0], |row| row.get(0).map(Wallet))?;
    Ok(wallets.collect::<rusqlite::Result<_>>()?)
}

/// Hands out ids, remembering the two newest generations of addresses that it saw.
#[derive(Default)]
pub struct Interner {
    young: HashMap<[u8; 20], Wallet>,
    old: HashMap<[u8; 20], Wallet>,
}

impl Interner {
    #[inline]
    pub fn intern(&mut self, db: &Connection, address: Address) -> Result<Wallet> {
        match self.young.get(&address.0.0) {
            Some(&wallet) => Ok(wallet),
            None => self.fetch(db, address),
        }
    }

    fn fetch(&mut self, db: &Connection, address: Address) -> Result<Wallet> {
        let wallet = match self.old.get(&address.0.0) {
            Some(&wallet) => wallet,
            None => wallet_of(db, address)?.map_or_else(|| insert(db, address), Ok)?,
        };
        if self.young.len() >= CACHE_GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(address.0.0, wallet);
        Ok(wallet)
    }
}

fn insert(db: &Connection, address: Address) -> Result<Wallet> {
    // OR FAIL spares SQLite the journal that it would keep to undo this one statement.
    let mut insert = db.prepare_cached("INSERT OR FAIL INTO addresses (address) VALUES (?)")?;
    insert.execute([address.as_slice()])?;
    let id = u32::try_from(db.last_insert_rowid());
    id.map(Wallet).map_err(|_| StoreError::Damaged)
}

/// A set of wallets, one bit for each id up to its highest.
#[derive(Default)]
pub struct WalletSet(Vec<u64>);

impl WalletSet {
    pub fn insert(&mut self, Wallet(id): Wallet) {
        let word = id as usize / 64;
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (id % 64);
    }

    fn contains(&self, Wallet(id): Wallet) -> bool {
        let word = self.0.get(id as usize / 64);
        word.is_some_and(|word| word & (1 << (id % 64)) != 0)
    }
}

/// Deletes every address that is not in use.
pub fn sweep(db: &Connection, in_use: &WalletSet) -> Result<()> {
    let mut unused = Vec::new();
    let mut select = db.prepare("SELECT id FROM addresses")?;
    for wallet in select.query_map([], |row| row.get(0).map(Wallet))? {
        unused.extend(Some(wallet?).filter(|wallet| !in_use.contains(*wallet)));
    }
    let mut delete = db.prepare("DELETE FROM addresses WHERE id = ?")?;
    for wallet in unused {
        delete.execute([wallet.0])?;
    }
    Ok(())
}
