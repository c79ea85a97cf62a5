//! An answer's breakdown by payment scheme, and the revenue whose buyers are not visible on chain.

use super::answer::{NotVisible, SchemeShare, Schemes};
use super::funnel::Funnel;
use super::{Period, Rules, Verdict};
use crate::chain::Units;
use crate::store::{AddressId, SalesReader, Scheme, StoreError};
use crate::util::words::count;

impl Schemes {
    pub(super) fn fill(
        &mut self,
        sales: SalesReader,
        subjects: &[AddressId],
        period: &Period,
        funnel: &Funnel,
    ) -> Result<(), StoreError> {
        if !period.window.scheme_gaps.is_empty() {
            return Ok(());
        }
        let mut exact = SchemeShare {
            scheme: Scheme::Exact,
            payments: funnel.payments.count,
            units: funnel.payments.units,
        };
        let mut others = Vec::new();
        for (&scheme, paid) in &funnel.by_scheme {
            exact.payments -= paid.count;
            exact.units.0 -= paid.units.0;
            others.push(SchemeShare {
                scheme,
                payments: paid.count,
                units: paid.units,
            });
        }
        let exact = (exact.payments > 0).then_some(exact);
        self.by_scheme = Some(exact.into_iter().chain(others).collect());
        let since = period.window.positions().start;
        let found = sales.not_visible(subjects, period.history(), since)?;
        let has_takings = funnel.payments.units + found.gateway + found.older_deposits > Units(0);
        let unattributed = match has_takings {
            true => Units(0),
            false => sales.unattributed_claims(period.window.positions())?,
        };
        self.not_visible = Some(NotVisible {
            gateway_units: found.gateway,
            older_deposit_units: found.older_deposits,
            unattributed_units: (unattributed > Units(0)).then_some(unattributed),
        });
        Ok(())
    }
}

impl NotVisible {
    /// Whether `verdict`, which rests on the `visible` payments alone, would mislead.
    pub(super) fn overturns(self, verdict: Verdict, visible: Units, rules: Rules) -> bool {
        let (gateway, older) = (self.gateway_units, self.older_deposit_units);
        let unattributed = self.unattributed_units.unwrap_or_default();
        match rules {
            Rules::V1 | Rules::V2 => older > visible || visible == Units(0) && gateway > visible,
            // Hidden revenue overturns only "few buyers" verdicts, so a ring cannot hide behind it.
            Rules::V3 => verdict.finds_few_buyers() && gateway + older + unattributed > visible,
        }
    }

    /// `None` if no revenue is hidden.
    pub fn sentence(self) -> Option<String> {
        let sources = [
            (self.gateway_units, "that it drew from Circle Gateway"),
            (
                self.older_deposit_units,
                "from channels or escrows that were funded before the index starts",
            ),
            (
                self.unattributed_units.unwrap_or_default(),
                "claimed on channels whose seller cannot be read, and may be this one,",
            ),
        ];
        let some = sources.into_iter().filter(|(units, _)| *units > Units(0));
        let parts = some.map(|(units, source)| format!("{} USDC {source}", count(units)));
        let all = parts.reduce(|first, second| format!("{first} and {second}"))?;
        Some(format!("the buyers behind {all} are not visible"))
    }
}
