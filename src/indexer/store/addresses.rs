//! The dictionary that gives each address a small id.

use std::time::{Duration, Instant};

use alloy::primitives::Address;
use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension};

use super::counters::Counter;
use super::segment::Members;
use super::{Result, StoreError};

/// Fills a hash table of 2^19 slots: about 13 MB, and a day of Base's addresses.
const CACHE_GENERATION: usize = 450_000;

/// While commits this large keep coming, new addresses wait to be listed, up to this many.
const BACKFILL_TRANSFERS: usize = 5_000;
const BACKFILL_PAUSE: Duration = Duration::from_secs(5);
const MOST_UNLISTED: usize = 200_000;

/// An address, by its id in this index. Ids mean nothing elsewhere, and are never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wallet(pub(super) u32);

impl Wallet {
    pub(super) fn after(self, distance: u64) -> Self {
        Self(self.0.wrapping_add(distance as u32))
    }
}

pub fn wallet_of(db: &Connection, address: Address) -> Result<Option<Wallet>> {
    if let Some(wallet) = listed_wallet(db, address)? {
        return Ok(Some(wallet));
    }
    let mut scan = db.prepare_cached("SELECT id FROM addresses WHERE id > ? AND address = ?")?;
    let id = scan.query_row((Counter::Listed.get(db)?, address.as_slice()), |row| {
        row.get(0)
    });
    Ok(id.optional()?.map(Wallet))
}

fn listed_wallet(db: &Connection, address: Address) -> Result<Option<Wallet>> {
    let mut select = db.prepare_cached("SELECT id FROM address_ids WHERE address = ?")?;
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
    /// Every address that is not in `address_ids` yet. `None` until that is known.
    unlisted: Option<HashMap<[u8; 20], Wallet>>,
    last_backfill: Option<Instant>,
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
            None => self.find_or_insert(db, address)?,
        };
        if self.young.len() >= CACHE_GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(address.0.0, wallet);
        Ok(wallet)
    }

    fn find_or_insert(&mut self, db: &Connection, address: Address) -> Result<Wallet> {
        if self.unlisted.is_none() {
            self.list(db)?;
        }
        let unlisted = self.unlisted.get_or_insert_default();
        if let Some(&wallet) = unlisted.get(&address.0.0) {
            return Ok(wallet);
        }
        if let Some(wallet) = listed_wallet(db, address)? {
            return Ok(wallet);
        }
        let wallet = insert(db, address)?;
        unlisted.insert(address.0.0, wallet);
        Ok(wallet)
    }

    /// To be called at the start of a commit of this many transfers.
    pub fn expect(&mut self, db: &Connection, transfers: usize) -> Result<()> {
        if transfers >= BACKFILL_TRANSFERS && self.last_backfill.replace(Instant::now()).is_none() {
            self.recall_newest(db)?;
        }
        Ok(())
    }

    /// One scan of the newest addresses costs far less than looking each up.
    fn recall_newest(&mut self, db: &Connection) -> Result<()> {
        let mut select =
            db.prepare("SELECT address, id FROM addresses ORDER BY id DESC LIMIT ?")?;
        let mut rows = select.query([CACHE_GENERATION - self.old.len()])?;
        while let Some(row) = rows.next()? {
            self.old.insert(row.get(0)?, Wallet(row.get(1)?));
        }
        Ok(())
    }

    /// To be called at the end of a commit.
    pub fn list_if_due(&mut self, db: &Connection) -> Result<()> {
        let in_backfill = self
            .last_backfill
            .is_some_and(|at| at.elapsed() < BACKFILL_PAUSE);
        match &self.unlisted {
            Some(unlisted) if in_backfill && unlisted.len() < MOST_UNLISTED => Ok(()),
            _ => self.list(db),
        }
    }

    pub fn list(&mut self, db: &Connection) -> Result<()> {
        let listed = Counter::Listed.get(db)?;
        let sql = "INSERT OR FAIL INTO address_ids SELECT address, id FROM addresses WHERE id > ? ORDER BY address";
        if db.prepare_cached(sql)?.execute([listed])? > 0 {
            let newest = db.query_row("SELECT max(id) FROM addresses", [], |row| row.get(0))?;
            Counter::Listed.set(db, newest)?;
        }
        self.unlisted = Some(HashMap::default());
        Ok(())
    }
}

fn insert(db: &Connection, address: Address) -> Result<Wallet> {
    // OR FAIL spares SQLite the journal that it would keep to undo this one statement.
    let mut insert = db.prepare_cached("INSERT OR FAIL INTO addresses (address) VALUES (?)")?;
    insert.execute([address.as_slice()])?;
    let id = u32::try_from(db.last_insert_rowid());
    id.map(Wallet).map_err(|_| StoreError::Damaged)
}

/// Deletes every address that is not in use.
pub fn sweep(db: &Connection, in_use: &Members) -> Result<()> {
    let mut unused = Vec::new();
    let mut select = db.prepare("SELECT id FROM addresses")?;
    for wallet in select.query_map([], |row| row.get(0).map(Wallet))? {
        unused.extend(Some(wallet?).filter(|wallet| !in_use.contains(*wallet)));
    }
    let sql =
        "DELETE FROM address_ids WHERE address = (SELECT address FROM addresses WHERE id = ?)";
    let mut unlist = db.prepare(sql)?;
    let mut delete = db.prepare("DELETE FROM addresses WHERE id = ?")?;
    for wallet in unused {
        unlist.execute([wallet.0])?;
        delete.execute([wallet.0])?;
    }
    Ok(())
}
