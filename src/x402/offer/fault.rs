//! Everything that can be wrong or unusual about one entry of `accepts`.

use std::fmt;

use super::Shape;
use crate::chain::Units;

/// A text field that every entry needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Scheme,
    Network,
    Asset,
    PayTo,
}

/// One fault of an entry. The lint, the gate and pay decisions each map these to their own codes in
/// an exhaustive `match`, so a new fault cannot be overlooked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Missing(Field),
    NotText(Field),
    /// A version 1 entry has `null` in the named optional field.
    NullInVersion1(&'static str),

    UnknownVersion1Network,
    NetworkNotCaip2,
    BadChainId,
    /// No official client can pay on this network.
    UnsupportedNetwork,
    /// An EVM chain that coldread knows nothing about.
    UnknownChain,
    Testnet,

    /// Holds a description of the network's address format.
    PayeeMalformed(&'static str),
    PayeeChecksum,
    PayeeBurn,
    PayeeIsToken,

    /// This and the other `Amount` faults with a string hold the name of the price field in the
    /// entry's x402 version.
    AmountMissing(&'static str),
    AmountNotWhole(&'static str),
    AmountIsNumber(&'static str),
    AmountTooLarge(&'static str),
    /// A decimal price on an unknown network, whose clients may take one.
    AmountDecimal(&'static str),
    AmountsDiffer,
    ZeroPrice,
    HighPrice(Units),
    DustPrice,
    LargeDeposit(Units),

    AssetMalformed,
    AssetChecksum,
    UsdcOfAnotherNetwork,
    UnknownAsset,

    UnknownScheme,
    UnknownPaymentFlow,
    UnknownTransferMethod,
    /// The signature is meant for another contract than the token.
    SignsForOtherContract,
    /// `extra.verifyingContract` is not the token, though the rest of the domain is the token's.
    NamesOtherContract,
    DomainMissing,
    DomainWrong,
    /// The domain is wrong, but this scheme does not sign with it.
    UnusedDomainWrong,
    /// The scheme's client refuses the address's letter case.
    LetterCase(Field),
    ExtraMissing(&'static str, Shape),
    ExtraMalformed(&'static str, Shape),

    Gateway,
    GatewayIncomplete,
    UnknownGatewayWallet,

    TimeoutMissing,
    TimeoutInvalid,
    TimeoutTooShort,
    TimeoutUnusual,
}

impl Field {
    pub const ALL: [Self; 4] = [Self::Scheme, Self::Network, Self::Asset, Self::PayTo];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scheme => "scheme",
            Self::Network => "network",
            Self::Asset => "asset",
            Self::PayTo => "payTo",
        }
    }
}

impl Fault {
    /// Whether a stock client could not pay the entry, or would pay it wrongly.
    pub fn is_fatal(&self) -> bool {
        use Fault::*;
        match self {
            Missing(_) | NotText(_) | NetworkNotCaip2 | BadChainId => true,
            PayeeMalformed(_) | PayeeChecksum | PayeeBurn | PayeeIsToken => true,
            AmountMissing(_) | AmountNotWhole(_) | AmountIsNumber(_) => true,
            AmountTooLarge(_) | AmountsDiffer | AssetMalformed => true,
            DomainMissing | DomainWrong | LetterCase(_) => true,
            ExtraMissing(..) | ExtraMalformed(..) | TimeoutMissing | TimeoutInvalid => true,

            NullInVersion1(_) | UnknownVersion1Network | UnsupportedNetwork => false,
            UnknownChain | Testnet | AmountDecimal(_) | ZeroPrice | HighPrice(_) => false,
            DustPrice | LargeDeposit(_) | AssetChecksum | UsdcOfAnotherNetwork => false,
            UnknownAsset | UnknownScheme | UnknownPaymentFlow | UnknownTransferMethod => false,
            SignsForOtherContract | NamesOtherContract | UnusedDomainWrong => false,
            Gateway | GatewayIncomplete | UnknownGatewayWallet => false,
            TimeoutTooShort | TimeoutUnusual => false,
        }
    }
}

/// One sentence, which quotes none of the seller's text.
impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        use Fault::*;
        let text: &str = match self {
            Missing(field) => &format!("{} is missing.", field.name()),
            NotText(field) => &format!("{} is not a string.", field.name()),
            NullInVersion1(name) => &format!("{name} is null, which the version 1 client refuses."),

            UnknownVersion1Network => "Version 1 clients expect a network name that they know.",
            NetworkNotCaip2 => "Version 2 needs the network as a CAIP-2 id.",
            BadChainId => "What follows eip155: is not a chain id.",
            UnsupportedNetwork => "Stock clients cannot pay on this network.",
            UnknownChain => "This is an unknown network, so its asset and payers were not checked.",
            Testnet => "The network is a testnet, whose tokens are worth nothing.",

            PayeeMalformed(form) => &format!("payTo is not {form}."),
            PayeeChecksum => "payTo fails its EIP-55 checksum, so it may be mistyped.",
            PayeeBurn => "payTo is a burn address: money sent there is lost.",
            PayeeIsToken => "payTo is the token's own contract: money sent there is lost.",

            AmountMissing(name) => &format!("{name} is missing."),
            AmountNotWhole(name) | AmountDecimal(name) => {
                &format!("{name} is not a whole number of atomic units.")
            }
            AmountIsNumber(name) => {
                &format!("{name} is a JSON number, and the reference schema needs a string.")
            }
            AmountTooLarge(name) => &format!("{name} is too large for this scheme."),
            AmountsDiffer => {
                "amount and maxAmountRequired differ, so the price depends on the client."
            }
            ZeroPrice => "The price is zero.",
            HighPrice(price) => &format!("The price is {price} USDC, which is high for one call."),
            DustPrice => "The price is under 0.0001 USDC, so payments look like dust on the chain.",
            LargeDeposit(deposit) => &format!(
                "extra.minDeposit makes a client deposit {deposit} USDC, over ten times the price."
            ),

            AssetMalformed => "asset is not a token address.",
            AssetChecksum => "asset fails its EIP-55 checksum, so it may be mistyped.",
            UsdcOfAnotherNetwork => "asset is the address of USDC on another network.",
            UnknownAsset => "The asset is not a known USDC, so the price cannot be shown.",

            UnknownScheme => "Stock clients do not know this scheme here.",
            UnknownPaymentFlow => "Stock clients do not know this payment flow.",
            UnknownTransferMethod => "Stock clients do not know this transfer method.",
            SignsForOtherContract => {
                "Stock clients do not know how to sign for another contract than the token."
            }
            NamesOtherContract => {
                "extra.verifyingContract is not the token, so a client may sign for something else."
            }
            DomainMissing => "extra.name or extra.version is missing, so clients cannot sign.",
            DomainWrong => {
                "extra is not this token's EIP-712 domain, so every payment signature will be invalid."
            }
            UnusedDomainWrong => "extra names an EIP-712 domain that is not this token's.",
            LetterCase(field) => &format!(
                "This scheme's client refuses the letter case of {}.",
                field.name()
            ),
            ExtraMissing(name, _) => &format!("extra.{name} is missing, so clients cannot sign."),
            ExtraMalformed(name, shape) => {
                &format!("extra.{name} is not {shape}, so clients cannot sign.")
            }

            Gateway => "This entry is paid from a Circle Gateway deposit, with Circle's client.",
            GatewayIncomplete => {
                "Circle's client takes a Gateway entry only with version 1 and its wallet's address."
            }
            UnknownGatewayWallet => "extra.verifyingContract is not Circle Gateway's wallet.",

            TimeoutMissing | TimeoutInvalid => {
                "maxTimeoutSeconds is not a positive whole number, and clients need it to sign."
            }
            TimeoutTooShort => {
                "maxTimeoutSeconds is under the least time for which this entry's payments must hold."
            }
            TimeoutUnusual => {
                "maxTimeoutSeconds is under 10 seconds, or far longer than a payment needs."
            }
        };
        out.write_str(text)
    }
}
