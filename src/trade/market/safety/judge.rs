//! The verdict on a token: a pure function of the evidence.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Elsewhere, Liquidity, Pair, SafetyEvidence, Sellability, TradeSimulation, Trading};
use crate::trade::market::decimal::Decimal;

const WORST_ROUND_TRIP_PCT: u64 = 10;
const RUINOUS_TAX_PCT: u64 = 50;
const LEAST_LIQUIDITY_USD: u64 = 50_000;
const FEWEST_TRADES: u64 = 5;
/// With more trades than this, too few sales are a warning.
const MANY_TRADES: u64 = 20;
const MOST_TRADES_PER_SALE: u64 = 20;
const STEEPEST_RISE_PCT: f64 = 500.0;
const YOUNGEST_PAIR_SECONDS: u64 = 24 * 3600;
const PARTS: [&str; 5] = [
    "market",
    "sellability",
    "liquidity",
    "simulation",
    "price-sanity",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Safety {
    #[default]
    Trust,
    Caution,
    Avoid,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SafetyJudgement {
    verdict: Safety,
    /// Why it is not TRUST.
    reasons: Vec<String>,
    /// What checked out.
    notes: Vec<String>,
    checked: Vec<&'static str>,
    not_checked: Vec<&'static str>,
}

impl SafetyJudgement {
    pub(super) fn of(evidence: &SafetyEvidence, now: u64) -> Self {
        let mut out = Self {
            checked: vec!["contract"],
            ..Self::default()
        };
        match &evidence.trading {
            _ if !evidence.contract.has_code => out.avoid("There is no contract at this address."),
            None => out.avoid(
                "The contract gives no usable decimals(), so it is not a working ERC-20 token.",
            ),
            Some(trading) => {
                out.market(evidence, now);
                out.trades(trading);
                out.price(trading, evidence.market.as_ref());
            }
        }
        let skipped = PARTS.into_iter().filter(|part| !out.checked.contains(part));
        out.not_checked.extend(skipped);
        out
    }

    fn avoid(&mut self, reason: impl Into<String>) {
        self.verdict = Safety::Avoid;
        self.reasons.push(reason.into());
    }

    fn caution(&mut self, reason: impl Into<String>) {
        self.verdict = self.verdict.max(Safety::Caution);
        self.reasons.push(reason.into());
    }

    fn market(&mut self, evidence: &SafetyEvidence, now: u64) {
        if let Some(cause) = &evidence.market_error {
            return self.caution(format!("Market data was not read: {cause}."));
        }
        self.checked.push("market");
        let Some(pair) = &evidence.market else {
            return self.caution("The market data lists no pair for this token.");
        };
        self.activity(pair);
        self.history(pair, now);
    }

    fn activity(&mut self, pair: &Pair) {
        match pair.liquidity_usd.map(|usd| usd.cut(0)) {
            None => self.caution("The deepest pair's liquidity is unknown."),
            Some(usd) if usd < Decimal::whole(LEAST_LIQUIDITY_USD) => {
                self.caution(format!("The deepest pair holds only ${usd} of liquidity."))
            }
            Some(usd) => self
                .notes
                .push(format!("The deepest pair holds ${usd} of liquidity.")),
        }
        match pair
            .buys24h
            .zip(pair.sells24h)
            .map(|(buys, sells)| (buys.saturating_add(sells), sells))
        {
            None => self.caution("The number of recent trades is unknown."),
            Some((trades, _)) if trades < FEWEST_TRADES => {
                self.caution(format!("There were only {trades} trades in 24 hours."))
            }
            Some((trades, sells))
                if trades > MANY_TRADES && sells.saturating_mul(MOST_TRADES_PER_SALE) < trades =>
            {
                self.caution(format!(
                    "Only {sells} of {trades} trades in 24 hours were sales."
                ));
            }
            Some(_) => {}
        }
    }

    fn history(&mut self, pair: &Pair, now: u64) {
        match pair.price_change24h_pct {
            None => self.not_checked.push("price-change"),
            Some(rise) if rise > STEEPEST_RISE_PCT => {
                self.caution(format!("The price rose {rise}% in 24 hours."));
            }
            Some(_) => {}
        }
        match pair.pair_created_at {
            None => self.not_checked.push("pair-age"),
            Some(millis) if now.saturating_sub(millis / 1000) < YOUNGEST_PAIR_SECONDS => {
                self.caution("The deepest pair is under 24 hours old.");
            }
            Some(_) => {}
        }
    }

    fn trades(&mut self, trading: &Trading) {
        if trading.elsewhere != Elsewhere::Nothing || trading.sellability.coverage.is_partial() {
            self.not_checked.push("other-venues");
        }
        if trading.elsewhere == Elsewhere::Only {
            return self.caution(
                "It trades on a venue that is not quoted here, so no sale could be tried.",
            );
        }
        self.sellability(&trading.sellability);
        self.liquidity(&trading.liquidity);
        self.simulation(&trading.simulation);
    }

    fn sellability(&mut self, probe: &Sellability) {
        self.checked.push("sellability");
        if probe.venues_that_quote.is_empty() {
            self.avoid("None of the venues asked quotes a small sale.");
        } else if probe.probe_realized_usd <= Decimal::scaled(1, 6) {
            self.caution("A small sale pays next to nothing.");
        }
    }

    fn liquidity(&mut self, trip: &Liquidity) {
        self.checked.push("liquidity");
        let usd = trip.intended_usd;
        match trip.round_trip_cost_pct {
            None if trip.buy_venue.is_none() => {
                self.caution(format!("No venue quotes a buy of ${usd}."))
            }
            None => self.caution(format!("No venue quotes selling what ${usd} buys.")),
            Some(cost) if cost > Decimal::whole(WORST_ROUND_TRIP_PCT) => {
                self.caution(format!("A round trip of ${usd} costs {cost}%."))
            }
            Some(cost) => self
                .notes
                .push(format!("A round trip of ${usd} is quoted to cost {cost}%.")),
        }
    }

    fn simulation(&mut self, simulation: &TradeSimulation) {
        match simulation {
            TradeSimulation::Unavailable { reason } => {
                return self.caution(format!("A buy and sale could not be simulated, so a blocked or taxed sale would go unseen: {reason}."));
            }
            TradeSimulation::BuyFailed => {
                self.avoid("A buy is quoted, and fails when it is simulated.")
            }
            TradeSimulation::SaleFailed => {
                self.avoid("A simulated buy works, and selling what it bought fails.")
            }
            TradeSimulation::Sold {
                buy_tax_pct: Decimal::ZERO,
                sell_tax_pct: Decimal::ZERO,
            } => {
                self.notes
                    .push("A simulated buy and sale both paid their quotes.".into());
            }
            TradeSimulation::Sold {
                buy_tax_pct,
                sell_tax_pct,
            } => {
                let reason = format!(
                    "The token taxes trades: {buy_tax_pct}% of a buy, and {sell_tax_pct}% of a sale."
                );
                match *buy_tax_pct.max(sell_tax_pct) >= Decimal::whole(RUINOUS_TAX_PCT) {
                    true => self.avoid(reason),
                    false => self.caution(reason),
                }
            }
        }
        self.checked.push("simulation");
    }

    fn price(&mut self, trading: &Trading, pair: Option<&Pair>) {
        let known = pair
            .and_then(|pair| pair.price_usd)
            .or(trading.price.chain_consensus_per_token);
        let Some((offered, known)) = trading.price.offered.zip(known) else {
            return;
        };
        self.checked.push("price-sanity");
        if offered > known.times(Decimal::scaled(15, 1)) {
            self.caution(format!(
                "The offered price, ${offered}, is over 1.5 times the market's."
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use alloy::primitives::{Address, U256};

    use super::super::{PriceComparison, TokenContract};
    use super::*;
    use crate::trade::market::book::Book;
    use crate::trade::market::decimal::Raw;

    const NOW: u64 = 1_800_000_000;

    fn sound() -> (Pair, Trading) {
        let mut pair = Pair::default();
        pair.price_usd = Some(Decimal::whole(2));
        pair.liquidity_usd = Some(Decimal::whole(50_000));
        (pair.buys24h, pair.sells24h) = (Some(95), Some(5));
        let trading = Trading {
            sellability: Sellability {
                can_sell: Some(true),
                probed_in_usd: Some(25),
                probed_units: Raw(U256::ONE),
                venues_that_quote: vec!["a".into()],
                probe_realized_usd: Decimal::whole(24),
                coverage: Book::default().coverage(),
            },
            liquidity: Liquidity {
                intended_usd: Decimal::whole(500),
                buy_venue: None,
                sell_venue: None,
                round_trip_cost_pct: Some(Decimal::whole(10)),
            },
            price: PriceComparison {
                offered: Some(Decimal::whole(3)),
                chain_consensus_per_token: None,
            },
            simulation: taxed(0),
            elsewhere: Elsewhere::Nothing,
        };
        (pair, trading)
    }

    fn taxed(pct: u64) -> TradeSimulation {
        TradeSimulation::Sold {
            buy_tax_pct: Decimal::ZERO,
            sell_tax_pct: Decimal::whole(pct),
        }
    }

    fn judged(change: fn(&mut Pair, &mut Trading)) -> SafetyJudgement {
        let (mut pair, mut trading) = sound();
        change(&mut pair, &mut trading);
        let contract = TokenContract {
            address: Address::ZERO,
            has_code: true,
            name: None,
            symbol: None,
            decimals: Some(18),
            total_supply: None,
        };
        let evidence = SafetyEvidence {
            contract,
            market: Some(pair),
            market_error: None,
            trading: Some(trading),
        };
        SafetyJudgement::of(&evidence, NOW)
    }

    #[track_caller]
    fn check(expected: Safety, naming: &str, change: fn(&mut Pair, &mut Trading)) {
        let judgement = judged(change);
        assert_eq!(judgement.verdict, expected, "{judgement:?}");
        assert!(judgement.reasons.concat().contains(naming), "{judgement:?}");
    }

    #[test]
    fn what_the_market_data_leaves_out_is_not_checked() {
        assert_eq!(judged(|_, _| {}).not_checked, ["price-change", "pair-age"]);
        let whole = judged(|pair, _| {
            (pair.price_change24h_pct, pair.pair_created_at) = (Some(0.0), Some(0));
        });
        assert!(whole.not_checked.is_empty());
    }

    #[test]
    fn each_rule_fires_just_past_its_threshold() {
        use Safety::{Avoid, Caution, Trust};
        check(Trust, "", |_, _| {});
        check(Caution, "unknown", |pair, _| pair.liquidity_usd = None);
        check(Caution, "$49999", |pair, _| {
            pair.liquidity_usd = Some(Decimal::whole(49_999))
        });
        check(Caution, "only 4 trades", |pair, _| {
            (pair.buys24h, pair.sells24h) = (Some(2), Some(2))
        });
        check(Caution, "5 of 101", |pair, _| pair.buys24h = Some(96));
        check(Caution, "rose", |pair, _| {
            pair.price_change24h_pct = Some(501.0)
        });
        check(Caution, "old", |pair, _| {
            pair.pair_created_at = Some((NOW - 86_399) * 1000)
        });
        check(Caution, "1.5 times", |pair, _| {
            pair.price_usd = Some(Decimal::scaled(199, 2))
        });
        check(Caution, "next to nothing", |_, trade| {
            trade.sellability.probe_realized_usd = Decimal::scaled(1, 6)
        });
        check(Caution, "10.01%", |_, trade| {
            trade.liquidity.round_trip_cost_pct = Some(Decimal::scaled(1001, 2))
        });
        check(Caution, "a buy of", |_, trade| {
            trade.liquidity.round_trip_cost_pct = None
        });
        check(Caution, "unseen", |_, trade| {
            trade.simulation = TradeSimulation::unavailable("no")
        });
        check(Caution, "taxes", |_, trade| trade.simulation = taxed(1));
        check(Avoid, "taxes", |_, trade| trade.simulation = taxed(50));
        check(Avoid, "selling", |_, trade| {
            trade.simulation = TradeSimulation::SaleFailed
        });
        check(Avoid, "A buy", |_, trade| {
            trade.simulation = TradeSimulation::BuyFailed
        });
        check(Avoid, "small sale", |_, trade| {
            trade.sellability.venues_that_quote.clear()
        });
    }
}
