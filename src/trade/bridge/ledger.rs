//! What the wallet has signed for today, in a file that several bridges can share.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::chain::Units;
use crate::db;
use crate::util::text;

#[derive(Clone)]
pub struct SpendLedger {
    /// Absolute.
    pub path: PathBuf,
    pub daily_cap: Units,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct DaySpend {
    date: NaiveDate,
    units: Units,
}

/// The file's contents.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct LedgerFile {
    #[serde(flatten)]
    current: DaySpend,
    /// The day before the last change of date, in case the clock was wrong and returns to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    previous: Option<DaySpend>,
}

impl LedgerFile {
    fn on(self, today: NaiveDate) -> Self {
        let carried = match (self.current.date - today).num_days() {
            // A clock that went back over midnight does not open a new day.
            0 | 1 => return self,
            ..0 => Units(0),
            // The clock was far ahead. What was spent then counts today, and not until that date.
            2.. => self.current.units,
        };
        let earlier_today = self.previous.filter(|day| day.date == today);
        Self {
            current: DaySpend {
                date: today,
                units: carried + earlier_today.map_or(Units(0), |day| day.units),
            },
            previous: Some(self.current),
        }
    }
}

impl SpendLedger {
    /// Counts a payment before it is signed. Once signed it can be settled, so it is never taken back.
    pub fn spend(&self, amount: Units, today: NaiveDate) -> Result<()> {
        let (folder, name) = self
            .path
            .parent()
            .zip(self.path.file_name())
            .context("SPEND_LEDGER_PATH names no file")?;
        let turn = db::lock_file(folder, &name.to_string_lossy())?;
        turn.lock()?;
        let stored = self.read()?.unwrap_or(LedgerFile {
            current: DaySpend {
                date: today,
                units: Units(0),
            },
            previous: None,
        });
        let mut spending = stored.on(today);
        let (spent, cap) = (spending.current.units, self.daily_cap);
        let fits = spent + amount <= cap;
        if fits {
            spending.current.units += amount;
        }
        // A corrected date is stored even if the payment is refused, so that tomorrow is a new day.
        if spending != stored {
            db::write_private(&self.path, &serde_json::to_string(&spending)?)?;
        }
        ensure!(
            fits,
            "${amount} more would pass MAX_DAILY_USD: ${spent} of ${cap} is spent today"
        );
        Ok(())
    }

    fn read(&self) -> Result<Option<LedgerFile>> {
        let damaged = || {
            format!(
                "{} cannot be read, so today's spending is unknown",
                self.path.display()
            )
        };
        match text::read_file(&self.path, 4096) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => serde_json::from_str(&text.with_context(damaged)?)
                .map(Some)
                .with_context(damaged),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_daily_cap_holds_under_concurrent_payments_and_resets_each_day() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = SpendLedger {
            path: folder.path().join("ledger.json"),
            daily_cap: Units(30),
        };
        let spend = |day| {
            ledger
                .spend(Units(10), NaiveDate::from_ymd_opt(2027, 1, day).unwrap())
                .is_ok()
        };
        let allowed = std::thread::scope(|scope| {
            [(); 8]
                .map(|()| scope.spawn(|| spend(2)))
                .map(|racer| racer.join().unwrap())
        });
        assert_eq!(allowed.iter().filter(|allowed| **allowed).count(), 3);
        assert_eq!([spend(1), spend(3)], [false, true]);
        // The clock is four weeks ahead for a moment.
        assert_eq!(
            [31, 31, 31, 3, 4].map(spend),
            [true, true, true, false, true]
        );
        // What was spent before such a jump still counts after it, whichever way it went.
        assert_eq!([4, 31, 4, 5].map(spend), [true, true, false, true]);
        assert_eq!([5, 5, 1, 5, 6].map(spend), [true, true, false, false, true]);

        std::fs::write(&ledger.path, "{\"date\":").unwrap();
        assert!(!spend(4));
    }
}
