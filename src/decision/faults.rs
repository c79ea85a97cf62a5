//! Which reason each fault of an entry gives, for decide and for the gate. Pure.

use crate::trade::findings::{Code, Severity};
use crate::x402::offer::{Fault, Field};

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Decide judges an offer, from which a client has yet to build a payment.
    Offer,
    /// The gate judges a payment that its caller has built, and that need not include `extra`.
    BuiltPayment,
}

/// `None` for what is normal in x402, or does not matter at this stage.
pub fn reason_for(fault: &Fault, stage: Stage) -> Option<(Severity, Code)> {
    use Fault::*;
    use Severity::{Block, Caution};
    let is_built = stage == Stage::BuiltPayment;
    let in_an_offer = |severity, code| (!is_built).then_some((severity, code));
    Some(match fault {
        Missing(Field::Network) => (Block, Code::MissingNetwork),
        Missing(Field::Asset) => (Block, Code::MissingAsset),
        Missing(Field::PayTo) => (Block, Code::MissingPayee),
        NotText(Field::Asset) | AssetMalformed | AssetChecksum => (Block, Code::InvalidAsset),
        NotText(Field::PayTo) | PayeeMalformed(_) | PayeeChecksum => (Block, Code::InvalidPayee),
        PayeeBurn | PayeeIsToken => (Block, Code::BurnAddress),
        AmountMissing(_) | AmountNotWhole(_) | AmountDecimal(_) | ZeroPrice => {
            (Block, Code::InvalidAmount)
        }
        TimeoutInvalid => (Block, Code::InvalidTimeout),
        UsdcOfAnotherNetwork | UnknownAsset => (Caution, Code::NonCanonicalAsset),
        SignsForOtherContract | NamesOtherContract | UnusedDomainWrong | UnknownGatewayWallet => {
            (Caution, Code::DomainMismatch)
        }

        Missing(Field::Scheme) if is_built => (Caution, Code::MissingScheme),
        AmountTooLarge(_) | AmountsDiffer if is_built => (Block, Code::InvalidAmount),
        DomainWrong if is_built => (Caution, Code::DomainMismatch),
        Missing(Field::Scheme) | AmountTooLarge(_) | AmountsDiffer | DomainWrong => {
            (Block, Code::Unpayable)
        }

        // These stop a client from building a payment. The gate has its own lists of schemes and networks.
        NotText(Field::Network) | BadChainId | UnsupportedNetwork | UnknownChain => {
            in_an_offer(Block, Code::UnsupportedNetwork)?
        }
        NotText(Field::Scheme)
        | NetworkNotCaip2
        | TimeoutMissing
        | AmountIsNumber(_)
        | DomainMissing
        | LetterCase(_)
        | ExtraMissing(..)
        | ExtraMalformed(..) => in_an_offer(Block, Code::Unpayable)?,
        UnknownScheme
        | UnknownPaymentFlow
        | UnknownTransferMethod
        | UnknownVersion1Network
        | GatewayIncomplete => in_an_offer(Caution, Code::NeedsOwnClient)?,

        // The policy's limits judge amounts and timeouts, and a testnet gets a note.
        HighPrice(_) | DustPrice | LargeDeposit(_) | TimeoutTooShort | TimeoutUnusual => {
            return None;
        }
        Testnet | Gateway | NullInVersion1(_) => return None,
    })
}
