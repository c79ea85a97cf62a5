//! A compact set of wallets.

use roaring::RoaringBitmap;

use super::AddressId;

/// Wallets first seen around the same time have nearby ids, so the set compresses well.
#[derive(Default)]
pub struct WalletSet(pub(super) RoaringBitmap);

impl WalletSet {
    #[inline]
    pub fn contains(&self, wallet: AddressId) -> bool {
        self.0.contains(wallet.0)
    }

    /// Ascending.
    pub fn iter(&self) -> impl Iterator<Item = AddressId> {
        self.0.iter().map(AddressId)
    }

    pub fn insert(&mut self, wallet: AddressId) {
        self.0.insert(wallet.0);
    }

    pub fn remove(&mut self, wallet: AddressId) {
        self.0.remove(wallet.0);
    }

    pub fn add_all(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<AddressId> for WalletSet {
    fn from_iter<I: IntoIterator<Item = AddressId>>(wallets: I) -> Self {
        Self(wallets.into_iter().map(|wallet| wallet.0).collect())
    }
}
