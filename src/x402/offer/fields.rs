//! The faults of the fields that every scheme shares.

use alloy::primitives::U256;

use super::{Fault, Field};
use crate::chain::Units;
use crate::x402::network::{self, Family, USDC, Usdc, evm_address, fails_checksum};
use crate::x402::{Account, Entry, same_account};

const HIGH_PRICE: Units = Units(5_000_000);
/// The version 1 client's schema lets these be left out, but not be `null`.
const NEVER_NULL_IN_VERSION_1: [&str; 2] = ["outputSchema", "extra"];

pub fn faults(entry: &Entry, usdc: Option<&Usdc>, price: Option<U256>) -> Vec<Fault> {
    let mut found = Vec::new();
    for field in Field::ALL {
        let value = entry.field(field.name());
        if value.is_null() || value == "" {
            found.push(Fault::Missing(field));
        } else if !value.is_string() {
            found.push(Fault::NotText(field));
        }
    }
    for name in NEVER_NULL_IN_VERSION_1 {
        if entry.is_v1() && entry.has_null(name) {
            found.push(Fault::NullInVersion1(name));
        }
    }
    inspect_network(entry, &mut found);
    inspect_payee(entry, &mut found);
    inspect_amount(entry, price, &mut found);
    found.extend(price.and_then(|price| price_fault(price, usdc.is_some())));
    inspect_asset(entry, usdc.is_some(), &mut found);
    found
}

pub fn has_unknown_v1_name(entry: &Entry) -> bool {
    entry.is_v1() && network::id_of_name(entry.text("network")).is_none()
}

fn inspect_network(entry: &Entry, found: &mut Vec<Fault>) {
    let sent = entry.text("network");
    if sent.is_empty() {
        return;
    }
    if has_unknown_v1_name(entry) {
        found.push(Fault::UnknownVersion1Network);
    } else if !entry.is_v1() && !network::is_caip2(sent) {
        found.push(Fault::NetworkNotCaip2);
    } else if entry.family() == Family::Evm && network::chain_id(entry.network()).is_none() {
        found.push(Fault::BadChainId);
    } else if entry.family() == Family::Unknown {
        return found.push(Fault::UnsupportedNetwork);
    }
    if network::is_testnet(entry.network()) {
        found.push(Fault::Testnet);
    } else if !network::is_known(entry.network()) {
        found.push(Fault::UnknownChain);
    }
}

fn inspect_payee(entry: &Entry, found: &mut Vec<Fault>) {
    let pay_to = entry.pay_to();
    if pay_to.is_empty() {
        return;
    }
    let is_token = || same_account(pay_to, entry.asset()).then_some(Fault::PayeeIsToken);
    found.extend(payee_fault(entry, pay_to).or_else(is_token));
}

fn payee_fault(entry: &Entry, pay_to: &str) -> Option<Fault> {
    let is_on_solana = entry.network().starts_with("solana:");
    match (entry.family(), Account::named_by(pay_to)) {
        (_, Some(key @ Account::Solana(_))) if is_on_solana => {
            key.is_burn().then_some(Fault::PayeeBurn)
        }
        _ if is_on_solana => Some(Fault::PayeeMalformed("32 bytes in base58")),
        (Family::Stellar, _) if !network::is_stellar_address(pay_to, &['G', 'C', 'M']) => {
            Some(Fault::PayeeMalformed("a Stellar address"))
        }
        (Family::Evm, Some(account @ Account::Evm(address))) => match account.is_burn() {
            true => Some(Fault::PayeeBurn),
            false => fails_checksum(pay_to, address).then_some(Fault::PayeeChecksum),
        },
        (Family::Evm, _) => Some(Fault::PayeeMalformed("an EVM address")),
        _ => None,
    }
}

fn inspect_amount(entry: &Entry, price: Option<U256>, found: &mut Vec<Fault>) {
    let (name, value) = (entry.amount_field(), entry.amount());
    if entry.field(name).is_null() {
        found.push(Fault::AmountMissing(name));
    }
    let Some(price) = price else {
        return found.extend(fractional_amount_fault(entry).filter(|_| !value.is_null()));
    };
    if value.is_number() {
        found.push(Fault::AmountIsNumber(name));
    }
    if price.bit_len() > amount_bits(entry) {
        found.push(Fault::AmountTooLarge(name));
    }
    let mut both = ["amount", "maxAmountRequired"]
        .into_iter()
        .filter_map(|name| Entry::whole_number(entry.field(name)));
    if both.any(|other| other != price) {
        found.push(Fault::AmountsDiffer);
    }
}

fn price_fault(price: U256, is_usdc: bool) -> Option<Fault> {
    let units = Units::saturating_from(price);
    if price.is_zero() {
        Some(Fault::ZeroPrice)
    } else if is_usdc && units >= HIGH_PRICE {
        Some(Fault::HighPrice(units))
    } else {
        (is_usdc && !units.is_real()).then_some(Fault::DustPrice)
    }
}

fn amount_bits(entry: &Entry) -> usize {
    match (entry.family(), entry.scheme()) {
        (Family::Solana, _) => 64,
        (Family::Evm, "auth-capture") => 120,
        (Family::Evm, "batch-settlement") => 128,
        _ => 256,
    }
}

fn fractional_amount_fault(entry: &Entry) -> Option<Fault> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_decimal = entry
        .amount()
        .as_str()
        .and_then(|text| text.split_once('.'))
        .is_some_and(|(whole, fraction)| is_digits(whole) && is_digits(fraction));
    let takes_decimals = match entry.family() {
        Family::Xrpl => entry.asset() != "XRP",
        _ => entry.network().starts_with("hyperliquid:"),
    };
    match entry.family() {
        _ if is_decimal && takes_decimals => None,
        Family::Unknown if is_decimal => Some(Fault::AmountDecimal(entry.amount_field())),
        _ => Some(Fault::AmountNotWhole(entry.amount_field())),
    }
}

fn inspect_asset(entry: &Entry, is_usdc: bool, found: &mut Vec<Fault>) {
    let asset = entry.asset();
    if evm_address(asset).is_some_and(|address| fails_checksum(asset, address)) {
        found.push(Fault::AssetChecksum);
    }
    if asset.is_empty() || is_usdc {
        return;
    }
    let is_address = match entry.family() {
        Family::Evm => evm_address(asset).is_some(),
        Family::Solana => network::is_solana_address(asset),
        Family::Stellar => network::is_stellar_address(asset, &['C']),
        _ => true,
    };
    found.push(if !is_address {
        Fault::AssetMalformed
    } else if USDC.iter().any(|token| same_account(token.address, asset)) {
        Fault::UsdcOfAnotherNetwork
    } else {
        Fault::UnknownAsset
    });
}

/// `None` unless it is a positive whole number.
pub fn timeout_seconds(entry: &Entry) -> Option<u64> {
    let seconds = entry.field("maxTimeoutSeconds").as_f64()?;
    (seconds > 0.0 && seconds.fract() == 0.0).then_some(seconds as u64)
}

pub fn timeout_fault(entry: &Entry, seconds: Option<u64>) -> Option<Fault> {
    match (seconds, entry.least_timeout_seconds()) {
        (None, _) if entry.field("maxTimeoutSeconds").is_null() => Some(Fault::TimeoutMissing),
        (None, _) => Some(Fault::TimeoutInvalid),
        (Some(seconds), Some(least)) if seconds < least => Some(Fault::TimeoutTooShort),
        (Some(10..=3600), _) => None,
        (Some(seconds), Some(least)) if least > 3600 && seconds <= least.saturating_mul(10) => None,
        (Some(_), _) => Some(Fault::TimeoutUnusual),
    }
}
