//! Finds wallets' lists in a segment. Asking in ascending order reads each page once.

use std::rc::Rc;

use rusqlite::Connection;

use super::{List, SegmentId};
use crate::store::packing::Unpack;
use crate::store::{AddressId, Direction, Result};

pub struct Pages {
    segment: SegmentId,
    direction: Direction,
    open: Option<Page>,
    /// No wallet from this one on has a list.
    end: Option<AddressId>,
}

struct Page {
    bytes: Rc<[u8]>,
    base: u64,
    last: AddressId,
    /// The wallet that was asked for last. The entries before `at` are all lower.
    asked: AddressId,
    at: usize,
    /// The wallet of the entry before `at`.
    passed: AddressId,
}

impl Pages {
    pub fn new(segment: SegmentId, direction: Direction) -> Self {
        Self {
            segment,
            direction,
            open: None,
            end: None,
        }
    }

    /// Whether asking for `wallet` would need no read.
    #[inline]
    pub fn is_open_at(&self, wallet: AddressId) -> bool {
        let covers = |page: &Page| page.asked <= wallet && wallet <= page.last;
        self.open.as_ref().is_some_and(covers)
    }

    /// The first wallet from `wallet` on that has a list.
    #[inline]
    pub fn seek(&mut self, db: &Connection, wallet: AddressId) -> Result<Option<AddressId>> {
        if !self.is_open_at(wallet) {
            self.load(db, wallet)?;
        }
        self.open.as_mut().map(|page| page.seek(wallet)).transpose()
    }

    #[inline]
    pub fn list_of(&mut self, db: &Connection, wallet: AddressId) -> Result<Option<List>> {
        let found = self.seek(db, wallet)?;
        let Some(page) = self.open.as_ref().filter(|_| found == Some(wallet)) else {
            return Ok(None);
        };
        let mut entry = page.rest();
        entry.number()?;
        let length = entry.number()? as usize;
        let start = page.bytes.len() - entry.0.len();
        List::new(
            self.segment,
            page.base,
            page.bytes.clone(),
            start..start + length,
        )
        .map(Some)
    }

    fn load(&mut self, db: &Connection, wallet: AddressId) -> Result<()> {
        self.open = None;
        if self.end.is_some_and(|end| end <= wallet) {
            return Ok(());
        }
        let Some((last, bytes)) = self
            .segment
            .read_from(db, self.direction.into(), wallet.0)?
        else {
            self.end = Some(wallet);
            return Ok(());
        };
        let mut head = Unpack(&bytes);
        self.open = Some(Page {
            base: head.number()?,
            at: bytes.len() - head.0.len(),
            bytes,
            last: AddressId(last),
            asked: wallet,
            passed: AddressId::default(),
        });
        Ok(())
    }
}

impl Page {
    fn rest(&self) -> Unpack<'_> {
        Unpack(self.bytes.get(self.at..).unwrap_or_default())
    }

    /// Moves to the first entry that is not below `wallet`, and returns that entry's wallet.
    #[inline]
    fn seek(&mut self, wallet: AddressId) -> Result<AddressId> {
        self.asked = wallet;
        let mut entries = Unpack(self.bytes.get(self.at..).unwrap_or_default());
        loop {
            let next = self.passed.after(entries.number()?);
            if next >= wallet {
                return Ok(next);
            }
            let length = entries.number()?;
            entries.bytes(length as usize)?;
            self.at = self.bytes.len() - entries.0.len();
            self.passed = next;
        }
    }
}
