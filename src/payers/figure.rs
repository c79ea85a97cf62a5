//! Whether a figure is exact, a lower bound or unknown, given how much of its window was read.

use serde::Serialize;
use utoipa::ToSchema;

use crate::chain::Units;
use crate::store::Totals;

/// A number of payments, and their value.
#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
#[schema(as = PaymentTotal)]
pub struct Amount {
    pub count: u64,
    pub units: Units,
}

impl From<Totals> for Amount {
    fn from(Totals { count, units, .. }: Totals) -> Self {
        Self { count, units }
    }
}

/// What is known of something that was counted in a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure<T> {
    Known(T),
    /// Found in the part of the window that was read.
    AtLeast(T),
    /// Withheld, or none was found where not everything was read.
    Unknown,
}

impl Figure<u64> {
    /// `number` is `None` if the answer withheld it.
    pub fn new(number: Option<u64>, is_all_read: bool) -> Self {
        match number {
            Some(number) if is_all_read => Self::Known(number),
            Some(number @ 1..) => Self::AtLeast(number),
            _ => Self::Unknown,
        }
    }
}

impl Figure<Units> {
    /// As [`Figure::new`], for an amount.
    pub fn of_units(units: Option<Units>, is_all_read: bool) -> Self {
        match units {
            Some(units) if is_all_read => Self::Known(units),
            Some(units @ Units(1..)) => Self::AtLeast(units),
            _ => Self::Unknown,
        }
    }
}

impl<T> Figure<T> {
    /// Transforms the value, and keeps how well it is known.
    pub fn map<U>(self, show: impl FnOnce(T) -> U) -> Figure<U> {
        match self {
            Self::Known(value) => Figure::Known(show(value)),
            Self::AtLeast(value) => Figure::AtLeast(show(value)),
            Self::Unknown => Figure::Unknown,
        }
    }

    pub fn found(self) -> Option<T> {
        match self {
            Self::Known(value) | Self::AtLeast(value) => Some(value),
            Self::Unknown => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zero_from_a_partly_read_window_is_unknown() {
        assert_eq!(Figure::new(Some(0), true), Figure::Known(0));
        assert_eq!(Figure::new(Some(0), false), Figure::Unknown);
        assert_eq!(Figure::new(Some(3), false), Figure::AtLeast(3));
        assert_eq!(Figure::new(None, true), Figure::Unknown);
    }
}
