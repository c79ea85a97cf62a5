//! What a job reads of its blocks.

use crate::store::transfer::Watched;

#[derive(Clone)]
pub enum Reads {
    /// Every transfer, and the schemes' logs.
    Everything,
    /// The blocks' times and the schemes' logs, and only the transfers that those logs are about.
    SchemeLogs,
    /// The same, and the transfers of these addresses.
    Addresses(Watched),
}

impl Reads {
    /// Reading for no address leaves only the schemes' logs.
    pub fn of(addresses: Watched) -> Self {
        match addresses.is_empty() {
            true => Self::SchemeLogs,
            false => Self::Addresses(addresses),
        }
    }

    pub fn is_filtered(&self) -> bool {
        !matches!(self, Self::Everything)
    }

    /// As the store records it: the addresses that were read, or `None` for all.
    pub fn addresses(&self) -> Option<Watched> {
        match self {
            Self::Everything => None,
            Self::SchemeLogs => Some([].into()),
            Self::Addresses(addresses) => Some(addresses.clone()),
        }
    }
}
