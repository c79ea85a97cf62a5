//! How many blocks one endpoint will answer at once: narrowed on refusal, and grown back.

/// The first requests are narrow, so that an endpoint that hangs on wide ones still serves some.
pub const FIRST_WIDTH: u64 = 128;
const LEAST_PATIENCE: u32 = 2;
const MOST_PATIENCE: u32 = 128;
/// A small response counts as this many successes, since it is far from any cap on results.
const SMALL_ANSWER_WEIGHT: u32 = 32;

#[derive(Debug)]
pub struct Width {
    blocks: u64,
    most: u64,
    /// The width before the last growth, until the new one has worked.
    before_growth: Option<u64>,
    ever_refused: bool,
    /// The narrowest request that was refused, until a wider one is served.
    ceiling: Option<u64>,
    successes: u32,
    /// Successes to wait for before growing. It rises each time that growing fails.
    patience: u32,
}

impl Width {
    pub fn growing_to(most: u64) -> Self {
        Self {
            blocks: FIRST_WIDTH.min(most),
            ..Self::starting_at(most)
        }
    }

    pub fn starting_at(most: u64) -> Self {
        Self {
            blocks: most,
            most,
            before_growth: None,
            ever_refused: false,
            ceiling: None,
            successes: 0,
            patience: 1,
        }
    }

    pub fn blocks(&self) -> u64 {
        self.blocks
    }

    /// The width, if a refusal holds it there.
    pub fn cap(&self) -> Option<u64> {
        self.ever_refused.then_some(self.blocks)
    }

    /// Halfway to the width that was refused, which finds a cap that no refusal names.
    fn next_to_try(&self) -> u64 {
        let factor = if self.ever_refused { 2 } else { 4 };
        let wider = (self.blocks * factor).min(self.most);
        match self.ceiling {
            Some(ceiling) if ceiling > self.blocks + self.blocks / 8 + 1 => {
                wider.min(self.blocks.midpoint(ceiling))
            }
            _ => wider,
        }
    }

    pub fn widen_to(&mut self, blocks: u64) {
        self.blocks = self.blocks.max(blocks.min(self.most));
    }

    pub fn served(&mut self, blocks: u64, is_small: bool) {
        if self
            .before_growth
            .take_if(|before| blocks > *before)
            .is_some()
        {
            self.patience = self.patience.min(LEAST_PATIENCE);
        }
        self.ceiling.take_if(|ceiling| blocks >= *ceiling);
        if blocks * 2 <= self.blocks {
            return;
        }
        self.successes += if is_small { SMALL_ANSWER_WEIGHT } else { 1 };
        if self.successes >= self.patience && self.before_growth.is_none() {
            self.before_growth = Some(self.blocks);
            self.blocks = self.next_to_try();
            self.successes = 0;
        }
    }

    /// A hint counts only if it is narrower than what was refused.
    pub fn refused(&mut self, blocks: u64, hint: Option<u64>) {
        if blocks > self.blocks {
            // It was sent before the last narrowing, and tells nothing new.
            return;
        }
        self.ever_refused = true;
        self.ceiling = Some(blocks.min(self.ceiling.unwrap_or(blocks)));
        self.successes = 0;
        let last_good = self.before_growth.take().filter(|before| *before < blocks);
        if last_good.is_some() {
            self.patience *= 4;
        }
        self.patience = self.patience.clamp(LEAST_PATIENCE, MOST_PATIENCE);
        let hint = hint.filter(|hint| *hint < blocks);
        let narrower = hint.max(last_good).unwrap_or(blocks / 2);
        self.blocks = self.blocks.min(narrower).max(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes requests against a cap, and counts the refusals.
    fn drive(width: &mut Width, requests: u32, cap: u64, hint: Option<u64>) -> usize {
        let mut refusals = 0;
        for _ in 0..requests {
            let blocks = width.blocks();
            if blocks > cap {
                width.refused(blocks, hint);
                refusals += 1;
            } else {
                width.served(blocks, false);
            }
        }
        refusals
    }

    #[test]
    fn the_width_settles_under_a_cap_and_grows_again_when_the_cap_lifts() {
        for hint in [None, Some(50), Some(10_000), Some(1)] {
            let mut width = Width::growing_to(10_000);
            let refusals = drive(&mut width, 200, 50, hint);
            assert!(refusals < 20, "{hint:?}: {refusals}");
            assert!(width.blocks() > 40, "{hint:?}: {width:?}");
            assert_eq!(drive(&mut width, 160, 10_000, None), 0);
            assert_eq!(width.blocks(), 10_000);
        }
    }
}
