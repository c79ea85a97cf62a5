//! The names that pages give to the API's codes.

use super::widgets::Tone;
use crate::payers::demand::{Standing, Verdict};
use crate::payers::summary::{Label, Pattern};
use crate::report::Overall;
use crate::store::Scheme;
use crate::util::json::name_of;

pub const PUBLICITY: &str = "Reports are public, unless the URL has a query or JSON is sent: \
    only its own link opens such a report.";
pub const PRIVATE_REPORT: &str = "This report is private, because its request had a query or a \
    body. Anyone whom you give its link can read both.";

pub const BACKING: &str = "Backing is how much of a seller's takings its buyers matched with \
    spending at established reference sellers, so faking a dollar of it costs a dollar; having \
    none is no fault.";
/// Stands in for the standing of a buyer that the seller may have funded.
pub const FUNDING_NOT_READ: &str = "Funding not read";

/// Those that a page offers as a filter, in order.
const VERDICTS: [Verdict; 8] = [
    Verdict::OutsideDemand,
    Verdict::Mixed,
    Verdict::FundingUnseen,
    Verdict::Concentrated,
    Verdict::TooLittleEvidence,
    Verdict::NoOutsideBuyers,
    Verdict::SelfDealt,
    Verdict::Incomplete,
];

/// Each verdict's code, and its name.
pub fn verdict_filters() -> [(String, &'static str); VERDICTS.len()] {
    VERDICTS.map(|verdict| (name_of(verdict), demand(verdict).1))
}

/// `outside_demand` is never shown as good, because a seller can fake it for a few cents.
pub fn demand(verdict: Verdict) -> (Tone, &'static str) {
    match verdict {
        Verdict::Incomplete => (Tone::Unknown, "Incomplete"),
        Verdict::NoPayments => (Tone::Unknown, "No payments"),
        Verdict::SelfDealt => (Tone::Warn, "Self-dealt"),
        Verdict::Mixed => (Tone::Plain, "Mixed"),
        Verdict::FundingUnseen => (Tone::Unknown, "Funding unseen"),
        Verdict::NoOutsideBuyers => (Tone::Plain, "No outside buyers"),
        Verdict::TooLittleEvidence => (Tone::Unknown, "Too little evidence"),
        Verdict::Concentrated => (Tone::Plain, "Concentrated"),
        Verdict::OutsideDemand => (Tone::Plain, "Outside demand"),
    }
}

/// A name, and what it means.
pub fn standing(standing: Standing) -> (&'static str, &'static str) {
    match standing {
        Standing::Subject => ("Self", "The address paid itself"),
        Standing::SellerFunded => (
            "Seller-funded",
            "Its money came from this address, or was paid back",
        ),
        Standing::Sweeper => ("Sweeper", "A scanner that pays many sellers"),
        Standing::SameFunder => ("Same funder", "A cluster, counted as one customer"),
        Standing::Unlinked => ("Unlinked", "No link was found"),
    }
}

/// A name, and what it means.
pub fn scheme(scheme: Scheme) -> (&'static str, &'static str) {
    match scheme {
        Scheme::Exact => ("Fixed price", "by a signed transfer"),
        Scheme::ExactPermit2 => ("Fixed price, by allowance", "through the Permit2 contract"),
        Scheme::Upto => ("Metered", "what was used, up to a ceiling"),
        Scheme::BatchSettlement => ("Batched", "many calls, claimed from a deposit"),
        Scheme::AuthCapture => ("Escrow", "held first, and taken later"),
    }
}

pub fn pattern(pattern: Pattern) -> &'static str {
    match pattern {
        Pattern::Dust => "Dust only",
        Pattern::Single => "Once",
        Pattern::BurstOnly => "One burst",
        Pattern::ReturnedAfter1h => "Returned",
    }
}

pub fn label(label: Label) -> &'static str {
    match label {
        Label::Dust => "Dust",
        Label::Subject => "Self",
        Label::KnownSweeper => "Known sweeper",
        Label::BroadPayer => "Pays many",
        Label::Unclassified => "Unclassified",
        Label::RepeatOrNarrow => "Pays few",
    }
}

pub fn overall(code: Option<Overall>) -> (Tone, &'static str) {
    match code {
        Some(Overall::NoRedFlags) => (Tone::Good, "No red flags"),
        Some(Overall::Attention) => (Tone::Warn, "Needs attention"),
        Some(Overall::RedFlags) => (Tone::Bad, "Red flags"),
        Some(Overall::Unreachable) => (Tone::Unknown, "No terms seen"),
        None => (Tone::Unknown, "Unknown verdict"),
    }
}

/// A code such as `two_way`, in plain words.
pub fn plain(code: &str) -> String {
    let words = super::widgets::sentence(&code.replace('_', " "));
    words.trim_end_matches('.').to_owned()
}
