//! A payer's pattern and label. Only real transfers say anything about their sender.

use serde::Serialize;
use utoipa::ToSchema;

/// Changes whenever the same transfers could give another answer.
pub const VERSION: &str = "summary/1";

pub const BURST_SECONDS: u64 = 3600;
pub const BROAD_PAYEES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Dust,
    Single,
    BurstOnly,
    #[serde(rename = "returned_after_1h")]
    ReturnedAfter1h,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Dust,
    #[serde(rename = "self")]
    Subject,
    KnownSweeper,
    BroadPayer,
    Unclassified,
    RepeatOrNarrow,
}

/// `seconds` is the time from the payer's first real transfer to its last.
pub fn pattern(real_transfers: u64, seconds: u64) -> Pattern {
    match real_transfers {
        0 => Pattern::Dust,
        1 => Pattern::Single,
        _ if seconds <= BURST_SECONDS => Pattern::BurstOnly,
        _ => Pattern::ReturnedAfter1h,
    }
}

pub struct Facts {
    pub pattern: Pattern,
    pub is_subject: bool,
    pub is_known_sweeper: bool,
    /// Distinct addresses that the payer made real transfers to in the window.
    pub payees: usize,
    pub outgoing_fully_read: bool,
}

pub fn label(payer: &Facts) -> Label {
    match payer {
        _ if payer.pattern == Pattern::Dust => Label::Dust,
        _ if payer.is_subject => Label::Subject,
        _ if payer.is_known_sweeper => Label::KnownSweeper,
        _ if payer.payees >= BROAD_PAYEES => Label::BroadPayer,
        _ if !payer.outgoing_fully_read => Label::Unclassified,
        _ => Label::RepeatOrNarrow,
    }
}

/// One sentence that gives the evidence for the label.
pub fn evidence(label: Label, payees: usize) -> String {
    match label {
        Label::Dust => "each of its transfers here is under 0.0001 USDC".into(),
        Label::Subject => "it is one of the addresses asked about".into(),
        Label::KnownSweeper => "it is on this installation's list of known sweepers".into(),
        Label::BroadPayer => format!("it paid {BROAD_PAYEES} or more addresses in the window"),
        Label::Unclassified => format!("it paid {payees} address(es) in the blocks that were read"),
        Label::RepeatOrNarrow => format!("it paid {payees} address(es) in the window"),
    }
}
