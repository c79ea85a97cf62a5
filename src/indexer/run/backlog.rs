//! The blocks that are wanted and not yet stored, worked out once for each turn of the loop.

use super::follower::Follower;
use super::setup::Setup;
use crate::chain::{BlockRange, RangeSet};
use crate::indexer::watch::Watchlist;
use crate::store::Coverage;

pub(super) struct Backlog {
    /// The blocks that the scope covers. `None` until the head and the backfill's start are known.
    pub wanted: Option<BlockRange>,
    /// The same, and as far back as the history of watched and asked-about addresses is read.
    pub wanted_for_questions: Option<BlockRange>,
    /// Whether the first block of that history has been found.
    pub knows_question_start: bool,
    /// It has not been found, and some question needs it.
    pub lacks_question_start: bool,
    /// The blocks of `wanted` that are not stored.
    pub missing: RangeSet,
    /// Stored blocks whose scheme logs are unread.
    pub unread_schemes: RangeSet,
    /// The blocks that questions need, and whose times and scheme logs are unread.
    pub untimed_for_questions: RangeSet,
    /// The blocks that are missing for the scope, or for some question.
    pub left_to_read: RangeSet,
}

impl Backlog {
    pub fn of(
        setup: &Setup,
        follower: &Follower,
        watchlist: &Watchlist,
        coverage: &Coverage,
    ) -> Self {
        let Coverage {
            whole,
            timed,
            schemes,
            ..
        } = coverage;
        let gaps = |stored: &RangeSet, wanted: Option<BlockRange>| {
            let gaps = wanted.map(|wanted| stored.gaps_in(wanted));
            gaps.unwrap_or_default()
        };
        let stored_in_scope = if setup.reads_everything() {
            whole
        } else {
            timed
        };
        let wanted = follower.wanted(setup.goal, stored_in_scope);
        let wanted_for_questions =
            wanted.and_then(|wanted| follower.extend_for_questions(wanted, timed));
        let knows_question_start = follower.knows_question_start(&setup.settings);
        let has_questions = watchlist.has_questions();

        let missing = gaps(stored_in_scope, wanted);
        let asked_for = wanted_for_questions.filter(|_| has_questions && knows_question_start);
        let untimed_for_questions = gaps(timed, asked_for);
        Self {
            wanted,
            wanted_for_questions,
            knows_question_start,
            lacks_question_start: has_questions && !knows_question_start,
            unread_schemes: gaps(schemes, wanted_for_questions).overlap(timed),
            left_to_read: missing
                .joined(&watchlist.unread())
                .joined(&untimed_for_questions),
            missing,
            untimed_for_questions,
        }
    }
}
