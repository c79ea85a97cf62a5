//! The arithmetic of an endpoint's budget: what is spare now, and how long some work will take.

use chrono::{DateTime, Datelike};

use crate::config::BudgetedUrl;
use crate::util::time::DAY;

/// A little over a second, since calls do not all take equally long to arrive.
pub(super) const SECOND_MILLIS: u64 = 1050;
const LONGEST_MONTH_DAYS: u64 = 31;
/// Work that would take longer gets no estimate.
const MOST_DAYS: u32 = 3660;

/// A budget renews at the start of each, in UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Day,
    Month,
}

impl Period {
    /// The Unix times at which the period that holds `time` starts and ends.
    pub fn around(self, time: u64) -> (u64, u64) {
        let midnight = time - time % DAY;
        let date = DateTime::from_timestamp(time.cast_signed(), 0).unwrap_or_default();
        let (days_gone, days) = match self {
            Self::Day => (0, 1),
            Self::Month => (date.day0().into(), date.num_days_in_month().into()),
        };
        let start = midnight.saturating_sub(days_gone * DAY);
        (start, start + days * DAY)
    }
}

#[derive(Clone, Copy, Debug)]
struct Quota {
    /// `None` for no limit. Calls are counted all the same.
    limit: Option<u64>,
    used: u64,
    /// When the count in `used` lapses.
    until: u64,
}

/// An endpoint's limits, and how much of them is used.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub per_second: Option<u32>,
    /// Background work leaves this many calls for following the head.
    pub head_calls_a_day: u64,
    /// By [`Period`].
    quotas: [Quota; 2],
}

impl Allowance {
    pub fn new(setting: &BudgetedUrl) -> Self {
        let quota = |limit| Quota {
            limit: Some(limit).filter(|calls| *calls > 0),
            used: 0,
            until: 0,
        };
        Self {
            per_second: Some(setting.calls_per_second).filter(|calls| *calls > 0),
            head_calls_a_day: 0,
            quotas: [quota(setting.calls_per_day), quota(setting.calls_per_month)],
        }
    }

    pub fn limit(&self, period: Period) -> Option<u64> {
        self.quotas[period as usize].limit
    }

    /// The most calls a day that all of its limits allow, day after day.
    pub fn sustained_calls_a_day(&self) -> Option<u64> {
        let by_second = self.per_second.map(|calls| u64::from(calls) * DAY);
        let by_month = self.limit(Period::Month).map(|n| n / LONGEST_MONTH_DAYS);
        let limits = [by_second, self.limit(Period::Day), by_month];
        limits.into_iter().flatten().min()
    }

    pub fn used(&self, period: Period, now: u64) -> u64 {
        let quota = &self.quotas[period as usize];
        if now < quota.until { quota.used } else { 0 }
    }

    /// Counts calls against one period alone.
    pub fn count_in(&mut self, period: Period, calls: u64, now: u64) {
        let used = self.used(period, now).saturating_add(calls);
        let quota = &mut self.quotas[period as usize];
        (quota.used, quota.until) = (used, period.around(now).1);
    }

    pub fn count(&mut self, calls: u64, now: u64) {
        self.count_in(Period::Day, calls, now);
        self.count_in(Period::Month, calls, now);
    }

    /// The calls that are left in the period, and how many of them the head needs.
    fn left_and_kept(&self, period: Period, now: u64) -> Option<(u64, u64)> {
        let (limit, (start, end)) = (self.limit(period)?, period.around(now));
        let head_needs = |seconds: u64| self.head_calls_a_day.saturating_mul(seconds) / DAY;
        // If the budget is too small to follow the head for the whole period, it is split evenly
        // between the head and background work.
        let kept = match head_needs(end - start) <= limit {
            true => head_needs(end - now),
            false => limit / 2,
        };
        Some((limit.saturating_sub(self.used(period, now)), kept))
    }

    /// Says why this many more calls may not be made now, if they may not.
    pub fn refusal(&self, calls: u64, is_background: bool, now: u64) -> Option<String> {
        [Period::Month, Period::Day].into_iter().find_map(|period| {
            let (left, kept) = self.left_and_kept(period, now)?;
            let state = match left.checked_sub(calls) {
                None => "is used up",
                Some(rest) if is_background && rest < kept => "is down to what the head needs",
                Some(_) => return None,
            };
            let (unit, until) = match period {
                Period::Day => ("day", "midnight UTC"),
                Period::Month => ("month", "the month ends"),
            };
            let limit = self.limit(period)?;
            Some(format!(
                "its budget of {limit} calls a {unit} (calls_per_{unit}) {state}, until {until}"
            ))
        })
    }

    /// How long this many background calls take, if the endpoint answers `pace` of them a second.
    ///
    /// Every estimate of time that coldread gives comes from here.
    pub fn seconds_for(mut self, calls: u64, pace: f64, now: u64) -> Option<u64> {
        let pace = pace.min(self.background_calls_a_second());
        let (mut left, mut time) = (calls as f64, now);
        for _ in 0..MOST_DAYS {
            let seconds = DAY - time % DAY;
            let spare = [Period::Day, Period::Month].map(|period| self.left_and_kept(period, time));
            let spare = spare.into_iter().flatten();
            let spare = spare.map(|(left, kept)| left.saturating_sub(kept) as f64);
            let today = spare.fold(pace * seconds as f64, f64::min);
            if left <= today {
                return Some(time - now + (left / pace).ceil() as u64);
            }
            let by_head = self.head_calls_a_day.saturating_mul(seconds) / DAY;
            self.count(today as u64 + by_head, time);
            (left, time) = (left - today, time + seconds);
        }
        None
    }

    fn background_calls_a_second(&self) -> f64 {
        let Some(limit) = self.per_second else {
            return f64::INFINITY;
        };
        let all = f64::from(limit) * 1000.0 / SECOND_MILLIS as f64;
        (all - self.head_calls_a_day as f64 / DAY as f64).max(all / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Midnight UTC on 1 April 2027. The month has 30 days.
    const APRIL: u64 = 1_806_537_600;

    fn allowance(per_second: u32, per_day: u64, per_month: u64, head: u64) -> Allowance {
        Allowance {
            head_calls_a_day: head,
            ..Allowance::new(&BudgetedUrl {
                url: "http://127.0.0.1:1".parse().unwrap(),
                calls_per_second: per_second,
                calls_per_day: per_day,
                calls_per_month: per_month,
            })
        }
    }

    #[test]
    fn background_calls_leave_the_budget_that_following_the_head_needs() {
        let kept =
            |allowance: Allowance, period, now| allowance.left_and_kept(period, now).unwrap().1;
        let daily = allowance(0, 100_000, 0, 80_000);
        assert_eq!(kept(daily, Period::Day, APRIL), 80_000);
        assert_eq!(kept(daily, Period::Day, APRIL + DAY / 4 * 3), 20_000);
        assert_eq!(kept(allowance(0, 1000, 0, 80_000), Period::Day, APRIL), 500);
        let monthly = allowance(0, 0, 3_000_000, 40_000);
        assert_eq!(kept(monthly, Period::Month, APRIL + 20 * DAY), 400_000);
    }

    #[test]
    fn a_monthly_budget_is_spent_at_once_and_a_daily_one_day_by_day() {
        let seconds = |allowance: Allowance, calls| allowance.seconds_for(calls, 20.0, APRIL);
        let monthly = allowance(0, 0, 3_000_000, 40_000);
        assert_eq!(seconds(monthly, 220_000), Some(11_000));
        // The month has 1.8 million to spare, so the rest waits for May.
        assert_eq!(seconds(monthly, 2_000_000), Some(30 * DAY + 10_000));
        let daily = allowance(0, 100_000, 0, 40_000);
        assert_eq!(seconds(daily, 220_000), Some(3 * DAY + 2000));
        assert_eq!(seconds(allowance(0, 1, 0, 1), 10), None);
    }
}
