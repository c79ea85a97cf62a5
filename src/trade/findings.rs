//! Reason codes, and the record of what a preflight did and did not examine.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Every check that `checked` can name, besides policy keys.
pub const CHECKS: [&str; 23] = [
    "scheme",
    "network",
    "asset",
    "amount",
    "payee",
    "resource",
    "timeout",
    "authorization_window",
    "facilitator",
    "payer_balance",
    "payee_lookalike",
    "payee_demand",
    "pay_to_history",
    "report_terms",
    "chain",
    "recipient",
    "value",
    "delegation",
    "calldata",
    "contract_code",
    "token_metadata",
    "simulation",
    "block_freshness",
];

pub const NEVER_CHECKED: [&str; 7] = [
    "the other party's identity, reputation or sanctions status",
    "contract audits",
    "balance changes and front-running",
    "gas price and limit",
    "the bytes that are finally signed",
    "settlement by the facilitator",
    "instructions hidden in a tool's output",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = GateReasonCode)]
pub enum Code {
    StaleBlock,
    InvalidPayer,
    BurnAddress,
    RequiredCheckMissing,

    MissingScheme,
    NonExactScheme,
    MissingNetwork,
    UnsupportedNetwork,
    ChainMismatch,
    NetworkNotAllowed,
    MissingAsset,
    InvalidAsset,
    AssetNotAllowed,
    NonCanonicalAsset,
    DomainMismatch,
    InvalidAmount,
    AmountOverPolicy,
    AmountUnitUnknown,
    DepositOverPolicy,
    MissingPayee,
    InvalidPayee,
    PayeeNotAllowed,
    PayeeBlocked,
    ResourceMissing,
    InvalidResource,
    NonHttpsResource,
    ResourceMismatch,
    HostNotAllowed,
    HostBlocked,
    InvalidTimeout,
    LongTimeout,
    TimeoutOverPolicy,
    InvalidAuthorization,
    AuthorizationExpired,
    AuthorizationNotYetValid,
    InvalidFacilitator,
    NonHttpsFacilitator,
    FacilitatorNotAllowed,
    InsufficientBalance,
    BalanceUnavailable,

    PayeeLookalike,
    PayeeSelfDealt,
    PayeeFundingUnread,
    TooFewCustomers,
    TooLittleBacking,
    DailyLimitExceeded,
    LimitNotApplied,
    ReportNotFound,
    ReportTermsMismatch,
    ReportStale,
    ReportRedFlags,

    Unpayable,
    NeedsOwnClient,
    LargeAmount,
    PayToChanged,
    PriceRose,
    PayeeUnread,
    HostNotDelivering,

    UnsupportedChain,
    MissingTo,
    InvalidTo,
    ToNotAllowed,
    InvalidValue,
    ValueOverPolicy,
    DelegateNotAllowed,
    MalformedCalldata,
    TargetNotContract,
    NoopTransaction,
    ZeroAmount,
    BurnRecipient,
    UnlimitedApproval,
    SpenderNotAllowed,
    ApprovalUnverifiedSpender,
    TransferFromThirdParty,
    TransferFromUnverifiedOwner,
    PermitRisk,
    MulticallUnverified,
    UnrecognizedCalldata,
    SwapDeadlineExpired,
    MissingValue,
    ZeroMinOut,
    MinimalMinOut,
    ZeroAmountIn,
    SwapRecipientMismatch,
    ValueWithTokenSwap,
    SwapRouteUnverified,
    ContractCodeUnavailable,
    TokenMetadataUnavailable,
    ImplausibleTokenMetadata,
    SimulationRevert,
    InsufficientFunds,
    SimulationUnavailable,
    SimulationSkippedNoFrom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = GateSeverity)]
pub enum Severity {
    Caution,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "UPPERCASE")]
#[schema(as = GateVerdict)]
pub enum Verdict {
    Pass,
    Caution,
    Block,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = GateReason)]
pub struct Reason {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = GateFindings)]
pub struct Findings {
    pub reasons: Vec<Reason>,
    pub checked: Vec<&'static str>,
    /// The ids of checks that were skipped, policy keys that do not apply, and phrases for what is never examined.
    pub not_checked: Vec<&'static str>,
}

impl Findings {
    pub fn add(&mut self, severity: Severity, code: Code, message: impl Into<String>) {
        self.reasons.push(Reason {
            code,
            severity,
            message: message.into(),
        });
    }

    pub fn block(&mut self, code: Code, message: impl Into<String>) {
        self.add(Severity::Block, code, message);
    }

    pub fn caution(&mut self, code: Code, message: impl Into<String>) {
        self.add(Severity::Caution, code, message);
    }

    pub fn record(&mut self, check: &'static str, was_made: bool) {
        let list = match was_made {
            true => &mut self.checked,
            false => &mut self.not_checked,
        };
        if !list.contains(&check) {
            list.push(check);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.reasons.extend_from_slice(&other.reasons);
        self.checked.extend(&other.checked);
        self.not_checked.extend(&other.not_checked);
    }

    pub fn has(&self, code: Code) -> bool {
        self.reasons.iter().any(|reason| reason.code == code)
    }

    pub fn verdict(&self) -> Verdict {
        match self.reasons.iter().map(|reason| reason.severity).max() {
            None => Verdict::Pass,
            Some(Severity::Caution) => Verdict::Caution,
            Some(Severity::Block) => Verdict::Block,
        }
    }
}
