//! The explanatory text of a `demand/2` or `demand/3` answer. It says where money went, never why.

use super::rules::{is_over_a_tenth, prorate};
use crate::chain::Units;
use crate::payers::demand::rules::is_over_half;
use crate::payers::demand::verdict::{ENOUGH_CUSTOMERS, ENOUGH_PAYMENTS, Evidence};
use crate::payers::demand::{Rules, Verdict, v1};
use crate::util::words::{count, counted};

pub const LIMITS_OF_VERSION_2: [&str; 5] = [
    v1::wording::LIMITS[0],
    "Only Base USDC counts. Buyers through Circle Gateway are not visible, nor are those on a \
     channel that was opened before the index starts; ERC-7710 payments appear as other inflows.",
    "The thresholds were tried on simulated sellers and a few published cases, and are not \
     calibrated on a labelled sample.",
    "Finding no link is no endorsement. A link is hidden by an exchange in between, by dilution \
     with a large or a circling float, or by funding older than the history.",
    "An honest seller that pays most of its takings back to its buyers, as a game does, looks \
     self-dealt.",
];

pub const LIMITS: [&str; 6] = [
    LIMITS_OF_VERSION_2[0],
    LIMITS_OF_VERSION_2[1],
    LIMITS_OF_VERSION_2[2],
    "Finding no link is no endorsement: five withdrawals from an exchange look like five customers, \
     and real buyers can be bribed.",
    "Backing trusts the reference sellers, and a corrupt one can vouch for anyone. Having no \
     backing is no fault: a new seller has none.",
    "An honest seller that pays nearly all of its takings back to its buyers, as some games do, \
     looks self-dealt.",
];

const NO_PAYMENTS: &str =
    "No x402 payment that the chain shows reached this address in the window.";

const OWN_MONEY: &str =
    "Own money came from this address, or went back from it to its payers, as a refund also does.";

pub fn meaning(
    rules: Rules,
    verdict: Verdict,
    evidence: &Evidence,
    funding_unread: bool,
) -> String {
    let (all, own, outside) = (evidence.payments, evidence.own, evidence.by_customers);
    let is_third_version = rules == Rules::V3;
    let mut own_share = format!(
        "{} of {} USDC was its own money",
        count(own.units),
        count(all.units)
    );
    if is_third_version {
        own_share += &format!(" ({})", percent(own.units, all.units));
    }
    // `demand/3` says "outside" only of money that it has traced back to a hub.
    let customers = match is_third_version {
        true => "Buyers with no link found",
        false => "Outside buyers",
    };
    let mut sentences = vec![match verdict {
        Verdict::Incomplete => return v1::wording::meaning(verdict).into(),
        Verdict::NoPayments => return NO_PAYMENTS.into(),
        Verdict::SelfDealt => self_dealt(&own_share, evidence, funding_unread, is_third_version),
        Verdict::Mixed => format!(
            "{own_share}, but it also has {} whose money came from outside, and they paid {} USDC. {OWN_MONEY}",
            counted(evidence.seen_customers, "customer"),
            count(evidence.by_seen_customers.units)
        ),
        Verdict::FundingUnseen => format!(
            "{} paid {} USDC, but the money of only {} of them could be followed back to a hub, such \
             as an exchange. That neither accuses nor endorses the seller.",
            counted(evidence.customers, "customer"),
            count(outside.units),
            evidence.seen_customers
        ),
        Verdict::OutsideDemand if is_third_version => format!(
            "{} made {}, worth {} USDC, and the money of {} of them was followed back to a hub, such \
             as an exchange. That is no endorsement: only no link was found.",
            counted(evidence.customers, "customer"),
            counted(outside.count, "payment"),
            count(outside.units),
            count(evidence.seen_customers)
        ),
        Verdict::NoOutsideBuyers => format!(
            "It got {}, all from itself, from wallets with its money, or from wallets that try many sellers.",
            counted(all.count, "payment")
        ),
        Verdict::TooLittleEvidence => format!(
            "{customers} made {}, worth {} USDC. Saying more takes {ENOUGH_PAYMENTS} payments \
             from {ENOUGH_CUSTOMERS} customers.",
            counted(outside.count, "payment"),
            count(outside.units)
        ),
        Verdict::Concentrated => format!(
            "One customer, which may be many wallets with one funder, paid {} of the {} USDC that came from {}.",
            count(evidence.top_customer),
            count(outside.units),
            customers.to_lowercase()
        ),
        Verdict::OutsideDemand => format!(
            "{} made {}, worth {} USDC. That is no endorsement: only no link was found.",
            counted(evidence.customers, "outside customer"),
            counted(outside.count, "payment"),
            count(outside.units)
        ),
    }];
    let is_about_own_money = matches!(verdict, Verdict::SelfDealt | Verdict::Mixed);
    let is_worth_saying = match is_third_version {
        true => is_over_a_tenth(own.units, all.units),
        false => own.units > Units(0),
    };
    if is_worth_saying && !is_about_own_money {
        sentences.push(format!("In all, {own_share}. {OWN_MONEY}"));
    }
    sentences.extend(largest_cluster(evidence).filter(|_| is_third_version));
    if funding_unread && !is_about_own_money {
        sentences.push("Where most of the buyers' money came from has not been read yet.".into());
    }
    sentences.join(" ")
}

/// Rounded down.
fn percent(part: Units, whole: Units) -> String {
    format!("{}%", prorate(Units(100), part, whole).0)
}

/// `None` unless a cluster paid over a quarter of the value.
fn largest_cluster(evidence: &Evidence) -> Option<String> {
    let ((funder, paid), all) = (evidence.largest_cluster?, evidence.payments.units);
    (paid.0.saturating_mul(4) > all.0).then(|| {
        let share = percent(paid, all);
        format!(
            "Wallets that {funder:#x} funded paid {share} of the value, and count as one customer."
        )
    })
}

fn self_dealt(
    own_share: &str,
    evidence: &Evidence,
    funding_unread: bool,
    is_third_version: bool,
) -> String {
    let (all, own) = (evidence.payments, evidence.own);
    let rest = match evidence.customers {
        _ if own.units == all.units => String::new(),
        0 => "; no outside customer paid".into(),
        _ if funding_unread => "; the funding of the rest has not been read".into(),
        customers if is_third_version => {
            format!(
                "; it also has {} with no link found",
                counted(customers, "customer")
            )
        }
        customers => format!("; {} paid the rest", counted(customers, "outside customer")),
    };
    let by_count = match own.count {
        0 => String::new(),
        own => format!(
            "It, or wallets with its money, made {} of the {}. ",
            count(own),
            counted(all.count, "payment")
        ),
    };
    // The figure that decided the verdict comes first.
    match is_over_half(own.units, all.units) {
        true => format!("{own_share}{rest}. {by_count}{OWN_MONEY}"),
        false => format!("{by_count}{own_share}{rest}. {OWN_MONEY}"),
    }
}
