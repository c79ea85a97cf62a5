//! The count and value of some sales, with the value split into outside, own and unjudged money.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::payers::demand::Split;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    pub payments: u64,
    #[serde(flatten)]
    pub money: Split,
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.payments += other.payments;
        self.money += other.money;
    }
}

impl std::iter::Sum for Sum {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.for_each(|part| all += part);
        all
    }
}
