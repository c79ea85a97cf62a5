//! One entry of `accepts`, judged alone.

use alloy::primitives::{Address, U256, address};

use super::finding::Findings;
use crate::chain::Units;
use crate::x402::network::{self, USDC, evm_address, fails_checksum};
use crate::x402::{Entry, same_account};

const BURN_ADDRESSES: [Address; 4] = [
    Address::ZERO,
    address!("0x0000000000000000000000000000000000000001"),
    address!("0x000000000000000000000000000000000000dead"),
    address!("0xdead00000000000000000000000000000000dead"),
];
const HIGH_PRICE: Units = Units(5_000_000);

pub fn lint(entry: &Entry) -> Findings {
    let mut out = Findings::default();
    for name in ["scheme", "network", "asset", "payTo"] {
        if entry.text(name).is_empty() {
            out.error("X110", format!("{name} is missing or is not a string."))
                .fix(format!("Set {name}."));
        }
    }
    lint_network(entry, &mut out);
    lint_pay_to(entry, &mut out);
    lint_amount(entry, &mut out);
    lint_asset(entry, &mut out);
    lint_scheme(entry, &mut out);
    lint_timeout(entry, &mut out);
    out
}

fn is_evm(entry: &Entry) -> bool {
    entry.network().starts_with("eip155:")
}

fn lint_network(entry: &Entry, out: &mut Findings) {
    let (sent, value) = (entry.text("network"), entry.field("network"));
    if sent.is_empty() {
        return;
    }
    if entry.is_v1() && network::id_of_name(sent).is_none() {
        let fix = match network::name_of_id(sent) {
            Some(name) => format!("Write \"{name}\", or move to version 2."),
            None => "Move to version 2, which takes any CAIP-2 network.".to_owned(),
        };
        out.warn(
            "X111",
            "Version 1 clients expect a network name that they know.",
        )
        .fix(fix)
        .found(value);
    } else if !entry.is_v1() && !network::is_caip2(sent) {
        let fix = match network::id_of_name(&sent.to_lowercase()) {
            Some(id) => format!("Write \"{id}\"."),
            None => "Write it as namespace:reference, such as \"eip155:8453\".".to_owned(),
        };
        out.error("X111", "Version 2 needs the network as a CAIP-2 id.")
            .fix(fix)
            .found(value);
    }
    if network::is_testnet(entry.network()) {
        out.warn(
            "X112",
            "The network is a testnet, whose tokens are worth nothing.",
        )
        .fix("Name a mainnet before you go live.")
        .found(value);
    } else if !network::is_known(entry.network()) {
        out.info(
            "X207",
            "This is an unknown network, so its asset and payers were not checked.",
        )
        .fix("Buyers: check the token and the payTo yourself.")
        .found(value);
    }
}

fn lint_pay_to(entry: &Entry, out: &mut Findings) {
    let pay_to = entry.pay_to();
    let fault = match entry.evm_pay_to() {
        _ if pay_to.is_empty() => None,
        _ if entry.network().starts_with("solana:") => {
            (!network::is_solana_address(pay_to)).then_some("payTo is not 32 bytes in base58.")
        }
        _ if !is_evm(entry) => None,
        None => Some("payTo is not an EVM address."),
        Some(address) if BURN_ADDRESSES.contains(&address) => {
            Some("payTo is a burn address: money sent there is lost.")
        }
        Some(address) => fails_checksum(pay_to, address)
            .then_some("payTo fails its EIP-55 checksum, so it may be mistyped."),
    };
    if let Some(message) = fault {
        out.error("X113", message)
            .fix("Copy the address again from the wallet that should be paid.")
            .found(entry.field("payTo"));
    }
    if !pay_to.is_empty() && same_account(pay_to, entry.asset()) {
        out.error(
            "X114",
            "payTo is the token's own contract: money sent there is lost.",
        )
        .fix("Set payTo to your wallet.");
    }
}

fn lint_amount(entry: &Entry, out: &mut Findings) {
    const WRITE_UNITS: &str = "Write atomic units as a string of digits: \"10000\" is 0.01 USDC.";
    let (name, value) = (entry.amount_field(), entry.amount());
    if entry.field(name).is_null() {
        out.error("X110", format!("{name} is missing."))
            .fix(format!(
                "Put the price in {name}, where this version's clients look."
            ));
    }
    let Some(units) = entry.units() else {
        if !value.is_null() {
            out.error(
                "X115",
                format!("{name} is not a whole number of atomic units."),
            )
            .fix(WRITE_UNITS)
            .found(value);
        }
        return;
    };
    if value.is_number() {
        out.error(
            "X115",
            format!("{name} is a JSON number, and the reference schema needs a string."),
        )
        .fix(WRITE_UNITS)
        .found(value);
    }
    let mut prices = ["amount", "maxAmountRequired"]
        .into_iter()
        .filter_map(|name| Entry::whole_number(entry.field(name)));
    if prices.any(|price| price != units) {
        out.error(
            "X208",
            "amount and maxAmountRequired differ, so the price depends on the client.",
        )
        .fix(format!("Send only {name}."));
    }
    match entry.usdc_price() {
        _ if units == U256::ZERO => out
            .warn("X115", "The price is zero.")
            .fix("Set a price, or serve the route without x402."),
        Some(price) if price >= HIGH_PRICE => out
            .info(
                "X115",
                format!("The price is {price} USDC, which is high for one call."),
            )
            .fix("Check the decimals: USDC has 6."),
        Some(price) if !price.is_real() => out
            .info(
                "X115",
                "The price is under 0.0001 USDC, so payments look like dust on the chain.",
            )
            .fix("Nothing is wrong if that is the price. USDC has 6 decimals."),
        _ => return,
    };
}

fn lint_asset(entry: &Entry, out: &mut Findings) {
    let (asset, value) = (entry.asset(), entry.field("asset"));
    if asset.is_empty() || entry.usdc().is_some() {
        return;
    }
    let fix = match USDC.iter().find(|token| token.network == entry.network()) {
        Some(token) => format!("USDC on this network is {}.", token.address),
        None => "Buyers: check the token's address and decimals yourself.".to_owned(),
    };
    let finding = if is_evm(entry) && evm_address(asset).is_none() {
        out.error("X116", "asset is not a token address.")
    } else if USDC.iter().any(|token| same_account(token.address, asset)) {
        out.warn("X116", "asset is the address of USDC on another network.")
    } else {
        out.info(
            "X116",
            "The asset is not a known USDC, so the price cannot be shown.",
        )
    };
    finding.fix(fix).found(value);
}

fn lint_scheme(entry: &Entry, out: &mut Findings) {
    if entry.settles_indirectly() {
        return;
    }
    if !matches!(entry.scheme(), "" | "exact" | "upto") {
        out.warn("X117", "Stock clients do not know this scheme.")
            .fix("Offer an exact entry too.")
            .found(entry.field("scheme"));
    }
    let signs_with_token = matches!(entry.extra("assetTransferMethod"), None | Some("eip3009"));
    if !(is_evm(entry) && entry.scheme() == "exact" && signs_with_token) {
        return;
    }
    let known_name = entry.usdc().and_then(|token| token.domain_name);
    let fix = match known_name {
        Some(name) => format!("Set extra.name to \"{name}\" and extra.version to \"2\"."),
        None => "Set extra.name and extra.version to the token's EIP-712 domain.".to_owned(),
    };
    let is_wrong = |domain| known_name.is_some_and(|name| (name, "2") != domain);
    let message = match entry.extra("name").zip(entry.extra("version")) {
        None => "extra.name or extra.version is missing, so clients cannot sign.",
        Some(domain) if is_wrong(domain) => {
            "extra is not this token's EIP-712 domain, so every payment signature will be invalid."
        }
        Some(_) => return,
    };
    out.error("X118", message)
        .fix(fix)
        .found(entry.field("extra"));
}

fn lint_timeout(entry: &Entry, out: &mut Findings) {
    let value = entry.field("maxTimeoutSeconds");
    let finding = match value.as_f64().filter(|seconds| *seconds > 0.0) {
        None => out.error(
            "X119",
            "maxTimeoutSeconds is not a positive number, and clients need it to sign.",
        ),
        Some(10.0..=3600.0) => return,
        Some(_) => out.warn(
            "X119",
            "maxTimeoutSeconds is under 10 seconds or over an hour.",
        ),
    };
    finding
        .fix("Set it to a number such as 60 or 300.")
        .found(value);
}
