//! The receipt ladder: six levels of how much of a sale could later be proven. Levels 0 to 2 can be
//! checked without paying.

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::CheckStatus;
use super::buyer::NoTerms;
use super::probe::MethodRetried;
use crate::x402::Challenge;
use crate::x402::offers::{self, OfferResult, OfferVerdict, SignedOffers};

const DEFINITION: &str = "https://www.npmjs.com/package/agent-receipt-verify";

const RUNGS: [(&str, &str); 6] = [
    (
        "Payment terms",
        "A 402 whose first entry has a scheme, a network, a payTo and an amount.",
    ),
    (
        "Offer extension",
        "The terms declare the offer-receipt extension.",
    ),
    (
        "Signed offer",
        "Every offer is unexpired, matches the terms and the URL, and is signed by a payTo \
         or by a key that the host's DID document or _controllers record lists.",
    ),
    (
        "Signed receipt",
        "A paid call returns a receipt from the same signer.",
    ),
    (
        "Salted receipt",
        "That receipt is of version 2 and has a salt.",
    ),
    (
        "Settled receipt",
        "Its commitment matches one settlement on chain.",
    ),
];

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ladder {
    /// The end of the unbroken run of passes; -1 for none.
    pub highest_level: i8,
    pub levels: Vec<LadderLevel>,
    pub method_retried: Option<MethodRetried>,
    pub definition: &'static str,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct LadderLevel {
    pub level: i8,
    pub name: &'static str,
    pub requirement: &'static str,
    pub status: CheckStatus,
    pub evidence: String,
}

type LevelResult = (CheckStatus, String);

/// Renames the older spellings of `accepts` and of the offer extension, which the ladder also
/// accepts.
pub fn with_standard_names(terms: &Challenge) -> Challenge {
    let mut raw = terms.raw.clone();
    if raw["accepts"].is_null() {
        raw["accepts"] = raw["paymentRequirements"].clone();
    }
    let is_alias = |name: &&str| {
        let name = name.to_ascii_lowercase();
        name.contains("offer-receipt") || name.contains("offerreceipt")
    };
    if terms.extension(offers::EXTENSION).is_null()
        && let Some(alias) = terms.extension_names().find(is_alias)
    {
        raw["extensions"] = json!({ offers::EXTENSION: terms.extension(alias) });
    }
    Challenge::new(raw, terms.carrier)
}

impl Ladder {
    pub fn climb(
        found: Result<(&Challenge, &SignedOffers), &NoTerms>,
        method_retried: Option<MethodRetried>,
    ) -> Self {
        let mut reached = match found {
            Ok((terms, offers)) => outcomes(terms, offers),
            Err(none) => vec![(none.status, format!("No terms: {}.", none.reason))],
        }
        .into_iter();
        let levels = (0..).zip(RUNGS).map(|(level, (name, requirement))| {
            let unreached = || (CheckStatus::NotEvaluated, "Not reached.".to_owned());
            let (status, evidence) = reached.next().unwrap_or_else(unreached);
            LadderLevel {
                level,
                name,
                requirement,
                status,
                evidence,
            }
        });
        let levels: Vec<_> = levels.collect();
        let passed = levels
            .iter()
            .take_while(|level| level.status == CheckStatus::Pass);
        Self {
            highest_level: passed.last().map_or(-1, |level| level.level),
            levels,
            method_retried,
            definition: DEFINITION,
        }
    }
}

/// The outcome of each level, up to the first one that does not pass.
fn outcomes(terms: &Challenge, offers: &SignedOffers) -> Vec<LevelResult> {
    let mut reached = vec![judge_terms(terms)];
    if reached[0].0 != CheckStatus::Pass {
        return reached;
    }
    if !terms
        .extension_names()
        .any(|name| name == offers::EXTENSION)
    {
        reached.push((CheckStatus::Fail, "The terms do not declare it.".into()));
        return reached;
    }
    reached.push((CheckStatus::Pass, "The terms declare it.".into()));
    reached.push(judge_offers(offers));
    if offers.offers_checked > 0 {
        let unpaid = "It takes a payment to see, and this check never pays.";
        reached.resize(RUNGS.len(), (CheckStatus::NotMeasured, unpaid.into()));
    }
    reached
}

fn judge_terms(terms: &Challenge) -> LevelResult {
    let first = terms.entries.first();
    let Some(first) = first.filter(|_| terms.raw["accepts"].is_array()) else {
        return (CheckStatus::Fail, "The 402 lists no way to pay.".into());
    };
    let mut missing: Vec<_> = ["scheme", "network", "payTo"]
        .into_iter()
        .filter(|field| first.text(field).is_empty())
        .collect();
    if crate::util::json::scalar_text(first.amount()).is_none_or(|amount| amount.is_empty()) {
        missing.push("amount");
    }
    match missing[..] {
        [] => (CheckStatus::Pass, "The first entry has all four.".into()),
        _ => {
            let evidence = format!("The first entry lacks: {}.", missing.join(", "));
            (CheckStatus::Fail, evidence)
        }
    }
}

fn judge_offers(offers: &SignedOffers) -> LevelResult {
    let (found, checked) = (offers.offers_found, offers.offers_checked);
    if found == 0 {
        return (CheckStatus::Fail, "The extension holds no offer.".into());
    }
    for status in [CheckStatus::Fail, CheckStatus::NotMeasured] {
        let mut numbered = (1..).zip(&offers.results);
        if let Some((number, offer)) = numbered.find(|(_, offer)| status_of(offer) == status) {
            let evidence = format!("Offer {number} of {found}: {}", describe(offer));
            return (status, evidence);
        }
    }
    if checked < found {
        let evidence = format!("Only the first {checked} of {found} offers were examined.");
        return (CheckStatus::NotMeasured, evidence);
    }
    let evidence = format!("{found} of {found} offers hold, and their signers speak for the host.");
    (CheckStatus::Pass, evidence)
}

fn status_of(offer: &OfferResult) -> CheckStatus {
    match offer.verdict {
        OfferVerdict::ValidAuthorized => CheckStatus::Pass,
        OfferVerdict::InvalidSignature if offer.key_unread || offer.unsupported => {
            CheckStatus::NotMeasured
        }
        OfferVerdict::ValidSignerUnproven if offer.authorization.unread().is_some() => {
            CheckStatus::NotMeasured
        }
        _ => CheckStatus::Fail,
    }
}

fn describe(offer: &OfferResult) -> String {
    match (offer.verdict, offer.authorization.unread()) {
        _ if offer.unsupported => "Its algorithm or DID method is not supported here.".into(),
        (OfferVerdict::ValidSignerUnproven, Some(cause)) => {
            format!("The signature holds, but the host's keys are unknown: {cause}.")
        }
        _ => offer.summary.clone(),
    }
}
