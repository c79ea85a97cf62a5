//! Turns a series of observations into confirmed changes. It does no I/O.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::observation::{LiveTerms, Observation};
use super::way::ListedWays;
use crate::payers::demand::Verdict;
use crate::report::LintVerdict;
use crate::util::json::name_of;

const FAILURES_UNTIL_DOWN: u8 = 3;
/// How many looks in a row must show a new value.
const LOOKS_TO_CONFIRM: u8 = 2;
/// The same for a payTo, after 0, 1 or more rotations. One may be a change between two requests;
/// after more, a seller that draws from a few addresses would often show one twice.
const LOOKS_TO_CONFIRM_PAY_TO: [u8; 3] = [LOOKS_TO_CONFIRM, 4, 12];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Down,
    Up,
    PayToChanged,
    PriceChanged,
    VerdictChanged,
    LintChanged,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EndpointStatus {
    Up,
    Down,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EndpointChange {
    pub kind: EventKind,
    /// Several addresses or amounts have commas between them. `null` if it was never up.
    pub old: Option<String>,
    pub new: String,
    /// The same as one sentence.
    pub text: String,
}

/// What is remembered of one URL. It stays the same for as long as the endpoint does.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    pub state: Option<EndpointStatus>,
    failures: u8,
    /// Looks that saw the payTo rotate, since it last held steady.
    rotations: u8,
    steady_looks: u8,
    pay_tos: Tracked<BTreeSet<String>>,
    prices: Tracked<ListedWays>,
    verdict: Tracked<Verdict>,
    lint: Tracked<LintVerdict>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Tracked<T> {
    known: Option<T>,
    /// Another value, and how many looks in a row have shown it.
    rival: Option<(T, u8)>,
}

impl<T> Default for Tracked<T> {
    fn default() -> Self {
        Self {
            known: None,
            rival: None,
        }
    }
}

impl<T: Clone> Tracked<T> {
    /// Gives the old value once a new one is confirmed. The first value is no change.
    fn see(&mut self, value: &T, needed: u8, is_same: fn(&T, &T) -> bool) -> Option<T> {
        let rival = self.rival.take();
        if is_same(self.known.get_or_insert_with(|| value.clone()), value) {
            return None;
        }
        let same_rival = rival.filter(|(rival, _)| is_same(rival, value));
        let looks = same_rival.map_or(1, |(_, looks)| looks + 1);
        if looks >= needed {
            return self.known.replace(value.clone());
        }
        self.rival = Some((value.clone(), looks));
        None
    }
}

impl Watch {
    /// Once a request has got a price, any answer to it without one is a failure.
    pub fn interpret(&self, observation: &Observation) -> Observation {
        match observation {
            Observation::Inconclusive(why) | Observation::NoPrice(why)
                if self.prices.known.is_some() =>
            {
                Observation::Failure(why.clone())
            }
            other => other.clone(),
        }
    }

    pub fn see(&mut self, observation: &Observation) -> Vec<EndpointChange> {
        match &self.interpret(observation) {
            Observation::Nothing | Observation::Inconclusive(_) => Vec::new(),
            Observation::Failure(why) => Vec::from_iter(self.see_failure(why)),
            Observation::NoPrice(_) => Vec::from_iter(self.see_answer()),
            Observation::Terms(terms) => {
                let changes = [
                    self.see_answer(),
                    self.see_pay_tos(terms),
                    self.see_prices(&terms.ways),
                    self.see_verdict(terms),
                    terms.lint.and_then(|lint| self.see_lint(lint)),
                ];
                changes.into_iter().flatten().collect()
            }
        }
    }

    /// Whether a change waits for another look, which should then come soon.
    pub fn is_unsure(&self) -> bool {
        let awaits = [
            self.pay_tos.rival.is_some() && !self.rotates(),
            self.prices.rival.is_some(),
            self.verdict.rival.is_some(),
            self.lint.rival.is_some(),
        ];
        self.failures == 0 && awaits.contains(&true)
    }

    pub fn is_failing(&self) -> bool {
        (1..FAILURES_UNTIL_DOWN).contains(&self.failures)
    }

    pub fn rotates(&self) -> bool {
        self.rotations > 1 || (self.rotations == 1 && self.steady_looks == 0)
    }

    fn see_failure(&mut self, why: &str) -> Option<EndpointChange> {
        self.failures = (self.failures + 1).min(FAILURES_UNTIL_DOWN);
        if self.failures < FAILURES_UNTIL_DOWN || self.state == Some(EndpointStatus::Down) {
            return None;
        }
        Some(EndpointChange {
            kind: EventKind::Down,
            old: self.state.replace(EndpointStatus::Down).map(name_of),
            new: name_of(EndpointStatus::Down),
            text: format!("The endpoint is down: {why}."),
        })
    }

    fn see_answer(&mut self) -> Option<EndpointChange> {
        self.failures = 0;
        (self.state.replace(EndpointStatus::Up) == Some(EndpointStatus::Down)).then(|| {
            EndpointChange {
                kind: EventKind::Up,
                old: Some(name_of(EndpointStatus::Down)),
                new: name_of(EndpointStatus::Up),
                text: "The endpoint is up again.".to_owned(),
            }
        })
    }

    fn see_pay_tos(&mut self, terms: &LiveTerms) -> Option<EndpointChange> {
        let [.., most_looks] = LOOKS_TO_CONFIRM_PAY_TO;
        if terms.rotates {
            (self.rotations, self.steady_looks) = ((self.rotations + 1).min(2), 0);
            self.pay_tos.rival = None;
            return None;
        }
        let needed = LOOKS_TO_CONFIRM_PAY_TO[usize::from(self.rotations.min(2))];
        if self.rotations > 0 {
            self.steady_looks += 1;
            if self.steady_looks == most_looks {
                (self.rotations, self.steady_looks) = (0, 0);
            } else if self.pay_tos.known.is_none() {
                return None;
            }
        }
        let new = terms.ways.pay_tos();
        let old = self.pay_tos.see(&new, needed, BTreeSet::eq)?;
        (self.rotations, self.steady_looks) = (0, 0);
        let (old, new) = (Vec::from_iter(old), Vec::from_iter(new));
        Some(EndpointChange {
            kind: EventKind::PayToChanged,
            text: moved("address to pay", &old.join(" and "), &new.join(" and ")),
            old: Some(old.join(",")),
            new: new.join(","),
        })
    }

    fn see_prices(&mut self, new: &ListedWays) -> Option<EndpointChange> {
        let is_same = ListedWays::cost_about_the_same;
        let old = self.prices.see(new, LOOKS_TO_CONFIRM, is_same)?;
        Some(EndpointChange {
            kind: EventKind::PriceChanged,
            old: Some(old.units()),
            new: new.units(),
            text: moved("price", &old.prices_in_words(), &new.prices_in_words()),
        })
    }

    /// A verdict counts only while it is about the payTo that is known.
    fn see_verdict(&mut self, terms: &LiveTerms) -> Option<EndpointChange> {
        let is_settled = !terms.rotates && self.pay_tos.known == Some(terms.ways.pay_tos());
        let Some(new) = terms.verdict.filter(|_| is_settled) else {
            self.verdict.rival = None;
            return None;
        };
        let old = self.verdict.see(&new, LOOKS_TO_CONFIRM, Verdict::eq)?;
        let words = |verdict| format!("\"{}\"", name_of(verdict).replace('_', " "));
        Some(EndpointChange {
            kind: EventKind::VerdictChanged,
            old: Some(name_of(old)),
            new: name_of(new),
            text: moved("verdict on its buyers", &words(old), &words(new)),
        })
    }

    fn see_lint(&mut self, new: LintVerdict) -> Option<EndpointChange> {
        let old = self.lint.see(&new, LOOKS_TO_CONFIRM, LintVerdict::eq)?;
        let words = |lint| match lint {
            LintVerdict::Ok => "no faults",
            LintVerdict::Warn => "warnings",
            LintVerdict::Fail => "errors",
        };
        Some(EndpointChange {
            kind: EventKind::LintChanged,
            old: Some(name_of(old)),
            new: name_of(new),
            text: moved("check of its terms", words(old), words(new)),
        })
    }
}

fn moved(what: &str, old: &str, new: &str) -> String {
    format!("The {what} changed from {old} to {new}.")
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;
    use crate::config::{Config, Contracts};
    use crate::sim::wallet;
    use crate::sim::web::seller;
    use crate::x402::offer::Offer;
    use crate::x402::{Carrier, Challenge};

    static CONTRACTS: LazyLock<Contracts> = LazyLock::new(|| Config::default().contracts);

    /// `-` fails, `?` says nothing and `~` rotates. A letter is a payTo, with a price after it.
    fn look(word: &str) -> Observation {
        let (payee, price) = word.split_at(1);
        let mut terms = seller::terms("https://shop.example/", wallet(payee));
        if !price.is_empty() {
            terms["accepts"][0]["amount"] = price.into();
        }
        match word {
            "-" => Observation::Failure("a test".into()),
            "?" => Observation::Nothing,
            _ => Observation::Terms(Box::new(LiveTerms {
                ways: ListedWays::of(&Offer::read(
                    &Challenge::new(terms, Carrier::Header).entries,
                    &CONTRACTS,
                )),
                rotates: word == "~",
                ..LiveTerms::default()
            })),
        }
    }

    #[test]
    fn a_change_is_reported_only_after_later_looks_confirm_it() {
        for (looks, expected) in [
            ("a a a", ""),
            ("a - - a - - a", ""),
            ("a - ? ? - - - - a a", "5:down 8:up"),
            ("- - -", "2:down"),
            ("a b a b a", ""),
            ("a b b b", "2:pay_to_changed"),
            ("a - - - b b", "3:down 4:up 5:pay_to_changed"),
            ("a b c d e", ""),
            ("a ~ b b b b", "5:pay_to_changed"),
            ("a ~ ~ b b b b b ~ a a ~ b b", ""),
            ("~ a a b b b b", ""),
            ("a a9950 a10050 a9900", ""),
            ("a a10090 a10180 a10180", "3:price_changed"),
            ("a0 a1 a1", "2:price_changed"),
        ] {
            let (mut watch, mut told) = (Watch::default(), Vec::new());
            for (step, word) in looks.split(' ').enumerate() {
                let changes = watch.see(&look(word)).into_iter();
                told.extend(changes.map(|change| format!("{step}:{}", name_of(change.kind))));
            }
            assert_eq!(told.join(" "), expected, "{looks}");
        }
    }

    #[test]
    fn a_seller_known_to_alternate_two_addresses_raises_no_more_events() {
        let (mut random, mut watch) = (fastrand::Rng::with_seed(7), Watch::default());
        let draws = (0..2000).map(|_| ["a", "b", "~", "~"][random.usize(..4)]);
        for word in ["a", "~", "~"].into_iter().chain(draws) {
            assert_eq!(watch.see(&look(word)), []);
        }
    }
}
