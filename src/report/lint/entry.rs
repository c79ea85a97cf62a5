//! The lint's id, level and advice for each fault of one entry of `accepts`.

use serde_json::Value;

use super::finding::{Level, LintFindings};
use crate::x402::network;
use crate::x402::offer::{Fault, Field, PaymentOption};

const WRITE_UNITS: &str = "Write atomic units as a string of digits: \"10000\" is 0.01 USDC.";
const COPY_ADDRESS: &str = "Copy the address again from the wallet that should be paid.";
const OFFER_EXACT: &str = "Offer an exact entry too. Put it first.";
/// What Circle's own server adds, for the time that a payment takes to arrive.
const TIMEOUT_MARGIN_SECONDS: u64 = 100;

pub fn lint(option: &PaymentOption) -> LintFindings {
    let mut out = LintFindings::default();
    for fault in &option.faults {
        let Some((id, fix, found)) = advice(fault, option) else {
            continue;
        };
        out.add(level(fault), id, fault.to_string())
            .fix(fix)
            .found(found);
    }
    out
}

fn level(fault: &Fault) -> Level {
    use Fault::*;
    match fault {
        _ if fault.is_fatal() => Level::Error,
        UnknownChain | HighPrice(_) | DustPrice | UnknownAsset | Gateway => Level::Info,
        _ => Level::Warn,
    }
}

/// The finding's id, its fix and the value at fault. `None` if no stock client would notice it.
fn advice<'a>(
    fault: &Fault,
    option: &'a PaymentOption,
) -> Option<(&'static str, String, &'a Value)> {
    use Fault::*;
    let entry = &option.entry;
    let [network, pay_to, asset, extra] =
        ["network", "payTo", "asset", "extra"].map(|name| entry.field(name));
    let (amount, nothing) = (entry.amount(), &Value::Null);
    let (id, fix, found): (_, &str, _) = match fault {
        Missing(field) | NotText(field) => ("X110", &format!("Set {}.", field.name()), nothing),
        NullInVersion1(name) => ("X214", &format!("Leave {name} out."), nothing),

        UnknownVersion1Network | NetworkNotCaip2 => ("X111", &network_fix(option), network),
        BadChainId => {
            let fix = "Write it in decimal digits, such as \"eip155:8453\".";
            ("X111", fix, network)
        }
        UnsupportedNetwork => {
            let fix = "Check its id, or put an entry on a common network before this one.";
            ("X207", fix, network)
        }
        UnknownChain => {
            let fix = "Buyers: check the token and the payTo yourself.";
            ("X207", fix, network)
        }
        Testnet => ("X112", "Name a mainnet before you go live.", network),

        PayeeMalformed(_) | PayeeChecksum | PayeeBurn => ("X113", COPY_ADDRESS, pay_to),
        PayeeIsToken => ("X114", "Set payTo to your wallet.", nothing),

        AmountMissing(name) => (
            "X110",
            &format!("Put the price in {name}, where this version's clients look."),
            nothing,
        ),
        AmountNotWhole(_) | AmountIsNumber(_) | AmountTooLarge(_) | AmountDecimal(_) => {
            ("X115", WRITE_UNITS, amount)
        }
        AmountsDiffer => (
            "X208",
            &format!("Send only {}.", entry.amount_field()),
            nothing,
        ),
        ZeroPrice => {
            let fix = "Set a price, or serve the route without x402.";
            ("X115", fix, nothing)
        }
        HighPrice(_) => ("X115", "Check the decimals: USDC has 6.", nothing),
        DustPrice => {
            let fix = "Nothing is wrong if that is the price. USDC has 6 decimals.";
            ("X115", fix, nothing)
        }
        LargeDeposit(_) => {
            let fix = "Ask for ten times the price, as the official server does.";
            ("X215", fix, &extra["minDeposit"])
        }

        AssetMalformed | UsdcOfAnotherNetwork | UnknownAsset => ("X116", &asset_fix(option), asset),

        UnknownScheme => ("X117", OFFER_EXACT, entry.field("scheme")),
        UnknownPaymentFlow => ("X117", OFFER_EXACT, &extra["paymentFlow"]),
        UnknownTransferMethod => ("X117", OFFER_EXACT, &extra["assetTransferMethod"]),
        SignsForOtherContract => ("X117", OFFER_EXACT, &extra["verifyingContract"]),
        DomainMissing | DomainWrong => ("X118", &domain_fix(option), extra),
        LetterCase(field) => (
            if *field == Field::PayTo {
                "X113"
            } else {
                "X116"
            },
            "Write it in lowercase, or with its EIP-55 checksum.",
            entry.field(field.name()),
        ),
        ExtraMissing(name, shape) | ExtraMalformed(name, shape) => (
            "X209",
            &format!(
                "Set extra.{name} to {shape}. The official server takes most such values \
                 from its facilitator's /supported."
            ),
            &extra[name],
        ),

        Gateway => {
            let fix = "Nothing is wrong. Buyers without a deposit need a plain exact entry.";
            ("X213", fix, nothing)
        }
        GatewayIncomplete | UnknownGatewayWallet => (
            "X209",
            "Set extra.version to \"1\" and extra.verifyingContract to the Gateway wallet.",
            extra,
        ),

        TimeoutMissing | TimeoutInvalid | TimeoutTooShort | TimeoutUnusual => (
            "X119",
            &timeout_fix(option),
            entry.field("maxTimeoutSeconds"),
        ),

        AssetChecksum | NamesOtherContract | UnusedDomainWrong => return None,
    };
    Some((id, fix.to_owned(), found))
}

fn network_fix(option: &PaymentOption) -> String {
    let sent = option.entry.text("network");
    if option.entry.is_v1() {
        return match network::name_of_id(sent) {
            Some(name) => format!("Write \"{name}\", or move to version 2."),
            None => "Move to version 2, which takes any CAIP-2 network.".to_owned(),
        };
    }
    match network::id_of_name(&sent.to_lowercase()) {
        Some(id) => format!("Write \"{id}\"."),
        None => "Write it as namespace:reference, such as \"eip155:8453\".".to_owned(),
    }
}

fn asset_fix(option: &PaymentOption) -> String {
    match network::usdc_on(option.network()) {
        Some(token) => format!("USDC on this network is {}.", token.address),
        None => "Buyers: check the token's address and decimals yourself.".to_owned(),
    }
}

fn domain_fix(option: &PaymentOption) -> String {
    match option.usdc.and_then(|token| token.domain_name) {
        Some(name) => format!("Set extra.name to \"{name}\" and extra.version to \"2\"."),
        None => "Set extra.name and extra.version to the token's EIP-712 domain.".to_owned(),
    }
}

fn timeout_fix(option: &PaymentOption) -> String {
    match option.entry.least_timeout_seconds() {
        Some(least) => format!(
            "Set it to {}.",
            least.saturating_add(TIMEOUT_MARGIN_SECONDS)
        ),
        None => "Set it to a number such as 60 or 300.".to_owned(),
    }
}
