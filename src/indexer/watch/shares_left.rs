//! Turns the work that is left for each question into a percentage that never falls.
//!
//! The work can grow, for example when a buyer's funder turns out not to be a hub. The percentage
//! then stays where it is, and its remainder is spread over the larger amount.

use std::collections::BTreeMap;

use alloy::primitives::Address;

use super::plan::QuestionWork;
use crate::indexer::activity::QuestionProgress;

#[derive(Clone, Copy)]
struct Left {
    /// `None` for a question that an earlier process left unfinished.
    work: Option<u64>,
    /// From 1 at the start down to 0.
    share: f64,
}

/// By subjects, since callers see one figure for all questions about the same addresses.
/// It holds only those with work left.
pub struct SharesLeft(BTreeMap<Vec<Address>, Left>);

impl SharesLeft {
    pub fn resuming(earlier: &[QuestionProgress]) -> Self {
        let unfinished = earlier.iter().filter(|question| question.percent < 100);
        let entries = unfinished.map(|question| {
            let share = (100 - question.percent) as f64 / 100.0;
            (question.subjects.clone(), Left { work: None, share })
        });
        Self(entries.collect())
    }

    /// Takes in a new plan, and gives the most work that was done for any question since the last.
    pub fn update(&mut self, standings: &[QuestionWork]) -> u64 {
        let mut unfinished = Vec::from_iter(standings.iter().filter(|s| s.work_left > 0));
        unfinished.retain(|standing| !standing.is_too_large);
        // Of several with the same subjects, the one with the most work comes last and wins.
        unfinished.sort_by_key(|standing| standing.work_left);
        let next = unfinished.into_iter().map(|standing| {
            let work = standing.work_left as f64;
            let share = match self.0.get(&standing.subjects) {
                Some(last) => last.share * last.work.map_or(1.0, |was| work / was as f64).min(1.0),
                None => work / standing.work as f64,
            };
            let work = Some(standing.work_left);
            (standing.subjects.clone(), Left { work, share })
        });
        let next = Self(next.collect());
        let earlier = std::mem::replace(self, next);
        let is_still_asked =
            |subjects: &[Address]| standings.iter().any(|s| s.subjects == subjects);
        let done = earlier.0.iter().filter_map(|(subjects, last)| {
            let was = last.work.filter(|_| is_still_asked(subjects))?;
            Some(was.saturating_sub(self.work(subjects)))
        });
        done.max().unwrap_or(0)
    }

    pub fn work(&self, subjects: &[Address]) -> u64 {
        self.0.get(subjects).and_then(|left| left.work).unwrap_or(0)
    }

    pub fn most_work(&self) -> u64 {
        let each = self.0.values().filter_map(|left| left.work);
        each.max().unwrap_or(0)
    }

    /// 100 only if nothing is left.
    pub fn percent_done(&self, subjects: &[Address]) -> u64 {
        match self.0.get(subjects) {
            Some(left) => (((1.0 - left.share) * 100.0).round() as u64).min(99),
            None => 100,
        }
    }
}
