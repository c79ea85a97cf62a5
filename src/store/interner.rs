//! Gives addresses their ids while transfers are written, with few reads of the dictionary.

use std::time::{Duration, Instant};

use alloy::primitives::Address;
use foldhash::HashMap;
use rusqlite::Connection;

use super::address_filter::{AddressFilter, Places};
use super::{AddressId, Result, StoreError, address_ids, addresses};

/// Fills a hash table of 2^19 slots: about 13 MB, and a day of Base's addresses.
const CACHE_GENERATION: usize = 450_000;

/// During a backfill (commits this large, with no longer pause between them), up to `MOST_UNLISTED`
/// new addresses are held back from `address_ids`.
const BACKFILL_TRANSFERS: usize = 5_000;
const BACKFILL_PAUSE: Duration = Duration::from_secs(5);
const MOST_UNLISTED: usize = 200_000;

/// Assigns ids, with a two-generation cache of recently seen addresses.
#[derive(Default)]
pub struct Interner {
    young: HashMap<[u8; 20], AddressId>,
    old: HashMap<[u8; 20], AddressId>,
    /// Loaded on the first cache miss.
    stored: Option<Stored>,
    last_backfill: Option<Instant>,
}

/// The state needed to tell whether an address is new or already stored.
struct Stored {
    filter: AddressFilter,
    /// Every address that is not in `address_ids` yet.
    unlisted: HashMap<[u8; 20], AddressId>,
    last_id: u64,
    /// Those that got their ids in the current call, and have no row yet.
    unsaved: Vec<(AddressId, Address)>,
}

impl Stored {
    fn load(db: &Connection) -> Result<Self> {
        address_ids::list(db)?;
        Ok(Self {
            filter: AddressFilter::load(db)?,
            unlisted: HashMap::default(),
            last_id: addresses::last_id(db)?,
            unsaved: Vec::new(),
        })
    }

    fn find(&self, db: &Connection, address: Address, places: Places) -> Result<Option<AddressId>> {
        if !self.filter.may_hold(places) {
            return Ok(None);
        }
        match self.unlisted.get(&address.0.0) {
            None => address_ids::find(db, address),
            unlisted => Ok(unlisted.copied()),
        }
    }

    fn find_or_add(&mut self, db: &Connection, address: Address) -> Result<AddressId> {
        let places = Places::of(&address.0.0);
        if let Some(wallet) = self.find(db, address, places)? {
            return Ok(wallet);
        }
        self.last_id += 1;
        let wallet = AddressId(self.last_id.try_into().map_err(|_| StoreError::Damaged)?);
        self.filter.add(places, wallet);
        self.unlisted.insert(address.0.0, wallet);
        self.unsaved.push((wallet, address));
        Ok(wallet)
    }
}

impl Interner {
    pub fn intern(&mut self, db: &Connection, addresses: &[Address]) -> Result<Vec<AddressId>> {
        // A separate loop lets the CPU overlap the memory latency of these look-ups.
        let young = |address: &Address| self.young.get(&address.0.0).copied();
        let found = Vec::from_iter(addresses.iter().map(young));
        let mut wallets = Vec::with_capacity(found.len());
        for (found, &address) in found.into_iter().zip(addresses) {
            wallets.push(found.map_or_else(|| self.fetch(db, address), Ok)?);
        }
        if let Some(stored) = &mut self.stored {
            addresses::insert(db, &std::mem::take(&mut stored.unsaved))?;
        }
        Ok(wallets)
    }

    /// Its id, if it has one.
    pub fn known(&mut self, db: &Connection, address: Address) -> Result<Option<AddressId>> {
        self.stored(db)?.find(db, address, Places::of(&address.0.0))
    }

    fn fetch(&mut self, db: &Connection, address: Address) -> Result<AddressId> {
        if let Some(&wallet) = self.young.get(&address.0.0) {
            return Ok(wallet);
        }
        let wallet = match self.old.get(&address.0.0) {
            Some(&wallet) => wallet,
            None => self.stored(db)?.find_or_add(db, address)?,
        };
        if self.young.len() >= CACHE_GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(address.0.0, wallet);
        Ok(wallet)
    }

    fn stored(&mut self, db: &Connection) -> Result<&mut Stored> {
        match &mut self.stored {
            Some(stored) => Ok(stored),
            unknown => Ok(unknown.insert(Stored::load(db)?)),
        }
    }

    /// To be called at the start of a commit of this many transfers.
    pub fn expect(&mut self, db: &Connection, transfers: usize) -> Result<()> {
        if transfers >= BACKFILL_TRANSFERS && self.last_backfill.replace(Instant::now()).is_none() {
            self.recall_newest(db)?;
        }
        Ok(())
    }

    /// Warms the cache: one scan of the newest addresses costs far less than looking each up.
    fn recall_newest(&mut self, db: &Connection) -> Result<()> {
        let mut select =
            db.prepare("SELECT address, id FROM addresses ORDER BY id DESC LIMIT ?")?;
        let mut rows = select.query([CACHE_GENERATION - self.old.len()])?;
        while let Some(row) = rows.next()? {
            self.old.insert(row.get(0)?, AddressId(row.get(1)?));
        }
        Ok(())
    }

    /// To be called at the end of a commit.
    pub fn list_if_due(&mut self, db: &Connection) -> Result<()> {
        let in_backfill = self
            .last_backfill
            .is_some_and(|at| at.elapsed() < BACKFILL_PAUSE);
        match &self.stored {
            Some(stored) if in_backfill && stored.unlisted.len() < MOST_UNLISTED => Ok(()),
            _ => self.list(db),
        }
    }

    pub fn list(&mut self, db: &Connection) -> Result<()> {
        address_ids::list(db)?;
        if let Some(stored) = &mut self.stored {
            stored.unlisted = HashMap::default();
            stored.filter.save_if_due(db)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::DATABASE;
    use crate::store::addresses::{sweep, wallet_of};

    #[test]
    fn an_address_keeps_its_one_id_through_restarts_and_sweeps() {
        let folder = tempfile::tempdir().unwrap();
        let db = DATABASE.open(folder.path()).unwrap();
        let count = |sql| db.query_row(sql, [], |row| row.get::<_, usize>(0)).unwrap();
        let mut random = fastrand::Rng::with_seed(10);
        let mut known: Vec<(Address, AddressId)> = Vec::new();
        let mut newest = AddressId::default();
        db.execute_batch("BEGIN").unwrap();
        for (step, added) in [3, 1, 700, 40, 5000, 900, 2, 1500, 2500].iter().enumerate() {
            let mut interner = Interner::default();
            let (old, ids): (Vec<_>, Vec<_>) = known.iter().copied().unzip();
            assert_eq!(interner.intern(&db, &old).unwrap(), ids);
            let fresh = |_| Address::from(std::array::from_fn(|_| random.u8(..)));
            let new = Vec::from_iter((0..*added).map(fresh));
            let twice = interner.intern(&db, &new.repeat(2)).unwrap();
            assert_eq!(twice[..*added], twice[*added..]);
            assert!(twice[0] > newest, "an id is given out again");
            newest = twice[*added - 1];
            known.extend(new.into_iter().zip(twice));
            // Every third step skips this, as if the process were killed during a backfill.
            if step % 3 != 2 {
                interner.list(&db).unwrap();
            }
            if step == 6 {
                let dropped = known.split_off(2000);
                sweep(&db, &known.iter().map(|&(_, wallet)| wallet).collect()).unwrap();
                let is_gone = |&(address, _): &_| wallet_of(&db, address).unwrap().is_none();
                assert!(dropped.iter().all(is_gone));
                let filter = AddressFilter::load(&db).unwrap();
                let is_held = |(at, _): &(Address, _)| filter.may_hold(Places::of(&at.0.0));
                assert!(!dropped.iter().any(is_held));
            }
        }
        for &(address, wallet) in &known {
            assert_eq!(wallet_of(&db, address).unwrap(), Some(wallet));
        }
        address_ids::list(&db).unwrap();
        assert_eq!(count("SELECT count(*) FROM address_ids"), known.len());
        assert_eq!(count("SELECT count(*) FROM address_filter"), 1);
        assert!(count("SELECT sum(recent) FROM address_ids") < known.len() / 2);
    }
}
