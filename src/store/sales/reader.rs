//! The one reader that rules use, for sales and for the money that moves around them.

use crate::store::Snapshot;

/// Which definition of a sale a reader follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edition {
    /// As release 0.2.0 read the chain. It is frozen, so that its signed reports recompute.
    Demand2,
    Current,
}

/// Reads one snapshot under every x402 scheme.
#[derive(Clone, Copy)]
pub struct SalesReader<'s, 'a> {
    pub(super) index: &'s Snapshot<'a>,
    #[expect(dead_code, reason = "the editions do not differ yet")]
    pub edition: Edition,
}

impl<'a> Snapshot<'a> {
    pub fn sales(&self) -> SalesReader<'_, 'a> {
        self.sales_in(Edition::Current)
    }

    pub fn sales_in(&self, edition: Edition) -> SalesReader<'_, 'a> {
        SalesReader {
            index: self,
            edition,
        }
    }
}
