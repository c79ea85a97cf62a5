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
pub struct Ledger {
    /// Absolute.
    pub path: PathBuf,
    pub daily_cap: Units,
}

#[derive(Serialize, Deserialize)]
struct Day {
    date: NaiveDate,
    units: Units,
}

impl Ledger {
    /// Counts a payment before it is signed. Once signed it can be settled, so it is never taken back.
    pub fn spend(&self, amount: Units, today: NaiveDate) -> Result<()> {
        let (folder, name) = self
            .path
            .parent()
            .zip(self.path.file_name())
            .context("SPEND_LEDGER_PATH names no file")?;
        let turn = db::lock_file(folder, &name.to_string_lossy())?;
        turn.lock()?;
        // A clock that went back does not open a new day.
        let day = self.read()?.filter(|day| day.date >= today);
        let mut day = day.unwrap_or(Day {
            date: today,
            units: Units(0),
        });
        if (day.date - today).num_days() > 1 {
            // The clock was far ahead. What was spent then counts today, and not until that date.
            day.date = today;
            db::write_private(&self.path, &serde_json::to_string(&day)?)?;
        }
        let (spent, cap) = (day.units, self.daily_cap);
        ensure!(
            spent + amount <= cap,
            "${amount} more would pass MAX_DAILY_USD: ${spent} of ${cap} is spent today"
        );
        day.units += amount;
        db::write_private(&self.path, &serde_json::to_string(&day)?)
    }

    fn read(&self) -> Result<Option<Day>> {
        let damaged = || {
            format!(
                "{} cannot be read, so today's spending is unknown",
                self.path.display()
            )
        };
        match text::read_file(&self.path, 4096) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => serde_json::from_str::<Day>(&text.with_context(damaged)?)
                .map(Some)
                .with_context(damaged),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_holds_among_racers_and_renews_each_day() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger {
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

        std::fs::write(&ledger.path, "{\"date\":").unwrap();
        assert!(!spend(4));
    }
}
