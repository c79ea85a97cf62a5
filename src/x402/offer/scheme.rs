//! How an entry settles, which client can sign it, and the faults of its `extra`.

use alloy::primitives::U256;
use serde_json::Value;

use super::extra::{self, Shape};
use super::{Fault, Field, fields};
use crate::chain::Units;
use crate::config::Contracts;
use crate::x402::Entry;
use crate::x402::network::{self, Family, Usdc, evm_address};

/// Without `extra.minDeposit`, the stock client deposits this many times the price.
const DEFAULT_DEPOSIT_MULTIPLE: u64 = 5;
/// The official seller package asks for a deposit of this many times the price.
const USUAL_DEPOSIT_MULTIPLE: u64 = 10;
const SMALL_DEPOSIT: Units = Units(1_000_000);

/// The client that can pay an entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    /// The official `@x402` packages.
    Stock,
    CircleGateway,
    Unknown,
}

/// How the buyer's money reaches the payTo.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settlement {
    /// In one transfer for each payment.
    Direct,
    /// Claimed later from the buyer's deposit, under `batch-settlement`.
    Channel,
    /// Captured later from one of the escrows in `[contracts]`.
    Escrow,
    /// From a deposit at Circle Gateway, off the chain.
    Gateway,
    UnknownContract,
}

impl Settlement {
    pub(super) fn of(entry: &Entry, contracts: &Contracts) -> Self {
        let is_known = |text| evm_address(text).is_some_and(|at| contracts.holds_deposits(at));
        let named = ["authCaptureEscrow", "escrowAddress"].map(|name| entry.extra(name));
        let names_known_contracts = named.into_iter().flatten().all(is_known);
        match entry.scheme() {
            _ if entry.is_gateway() => Self::Gateway,
            "batch-settlement" if names_known_contracts => Self::Channel,
            "auth-capture" if names_known_contracts => Self::Escrow,
            _ if entry.settles_indirectly() => Self::UnknownContract,
            _ => Self::Direct,
        }
    }
}

/// The deposit that the official client would sign for a channel. It ignores a `minDeposit` that is
/// not a string of digits, or is under the price.
pub fn deposit(entry: &Entry, price: Option<U256>) -> Option<U256> {
    let price = price.filter(|_| entry.scheme() == "batch-settlement")?;
    // Treat a number that overflows as the maximum, so that it is flagged and not ignored.
    let digits = entry.extra("minDeposit").filter(|text| is_digits(text));
    let asked = digits.map(|digits| U256::from_str_radix(digits, 10).unwrap_or(U256::MAX));
    let usual = price.saturating_mul(U256::from(DEFAULT_DEPOSIT_MULTIPLE));
    Some(asked.filter(|asked| *asked >= price).unwrap_or(usual))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Flags a deposit that is unusually large for its price. Both amounts must be in USDC.
pub fn deposit_fault(price: U256, deposit: U256) -> Option<Fault> {
    let units = Units::saturating_from(deposit);
    let usual = price.saturating_mul(U256::from(USUAL_DEPOSIT_MULTIPLE));
    (deposit > usual && units > SMALL_DEPOSIT).then_some(Fault::LargeDeposit(units))
}

/// Adds the faults of `extra`, and says which client can sign the entry.
pub fn inspect(
    entry: &Entry,
    usdc: Option<&Usdc>,
    contracts: &Contracts,
    found: &mut Vec<Fault>,
) -> Client {
    if entry.is_gateway() {
        let fault = gateway_fault(entry, contracts);
        found.push(fault);
        return match fault {
            Fault::Gateway => Client::CircleGateway,
            _ => Client::Unknown,
        };
    }
    let needs = extra::needs(entry);
    let is_evm = entry.family() == Family::Evm;
    let domain = domain_fault(entry, usdc).filter(|_| is_evm);
    let unknown = match needs {
        Some(_) => unknown_feature(entry, domain),
        // Other faults already say that these are missing or unknown.
        None if entry.scheme().is_empty() || entry.family() == Family::Unknown => None,
        None => Some(Fault::UnknownScheme),
    };
    found.extend(unknown);

    // The official client treats an unknown transfer method as EIP-3009, so it needs the domain.
    let is_tried = needs.is_some() && matches!(unknown, None | Some(Fault::UnknownTransferMethod));
    match domain {
        Some(fault) if is_tried && signs_with_domain(entry) => found.push(fault),
        Some(Fault::DomainWrong) => found.push(Fault::UnusedDomainWrong),
        _ => {}
    }
    if is_evm && entry.names_another_contract() && unknown != Some(Fault::SignsForOtherContract) {
        found.push(Fault::NamesOtherContract);
    }
    let (Some(needs), None) = (needs, unknown) else {
        return Client::Unknown;
    };
    if is_evm {
        inspect_letter_case(entry, contracts, found);
    }
    let extra = entry.field("extra");
    found.extend(needs.iter().filter_map(|need| need.fault(extra, contracts)));
    match fields::has_unknown_v1_name(entry) {
        true => Client::Unknown,
        false => Client::Stock,
    }
}

/// A feature of the entry that the official client lacks, although it supports the scheme.
fn unknown_feature(entry: &Entry, domain: Option<Fault>) -> Option<Fault> {
    let extra = entry.field("extra");
    let is_known =
        |value: &Value, known: &[&str]| value.is_null() || known.iter().any(|name| value == name);
    if !is_known(
        &extra["paymentFlow"],
        &["authorization", "upfront", "escrow"],
    ) {
        Some(Fault::UnknownPaymentFlow)
    } else if entry.family() != Family::Evm {
        None
    } else if !is_known(&extra["assetTransferMethod"], &["eip3009", "permit2"]) {
        Some(Fault::UnknownTransferMethod)
    } else {
        let is_foreign = entry.names_another_contract() && domain.is_some();
        is_foreign.then_some(Fault::SignsForOtherContract)
    }
}

fn gateway_fault(entry: &Entry, contracts: &Contracts) -> Fault {
    let wallet = entry.extra("verifyingContract").and_then(evm_address);
    // `[contracts]` lists only the mainnet wallet. Any wallet is accepted on a testnet, where a
    // signature moves nothing of value.
    let is_known =
        |wallet| contracts.gateway_wallet.contains(&wallet) || network::is_testnet(entry.network());
    match wallet {
        Some(wallet) if !is_known(wallet) => Fault::UnknownGatewayWallet,
        Some(_) if entry.extra("version") == Some("1") => Fault::Gateway,
        _ => Fault::GatewayIncomplete,
    }
}

fn domain_fault(entry: &Entry, usdc: Option<&Usdc>) -> Option<Fault> {
    let differs = |key: &str, own: &str| {
        let given = &entry.field("extra")[key];
        !given.is_null() && given != "" && given != own
    };
    let known_name = usdc.and_then(|token| token.domain_name);
    if known_name.is_some_and(|name| differs("name", name) || differs("version", "2")) {
        return Some(Fault::DomainWrong);
    }
    let is_given = entry.extra("name").is_some() && entry.extra("version").is_some();
    (!is_given).then_some(Fault::DomainMissing)
}

fn signs_with_domain(entry: &Entry) -> bool {
    match entry.scheme() {
        "upto" => false,
        "auth-capture" => true,
        // Version 1 clients know no Permit2.
        _ => entry.is_v1() || entry.extra("assetTransferMethod") != Some("permit2"),
    }
}

fn inspect_letter_case(entry: &Entry, contracts: &Contracts, found: &mut Vec<Fault>) {
    if !matches!(entry.scheme(), "batch-settlement" | "auth-capture") {
        return;
    }
    for field in [Field::PayTo, Field::Asset] {
        let fits = |shape: Shape| shape.fits(entry.field(field.name()), contracts);
        if fits(Shape::EvmAddress) && !fits(Shape::StrictEvmAddress) {
            found.push(Fault::LetterCase(field));
        }
    }
}
