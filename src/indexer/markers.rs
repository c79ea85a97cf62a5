//! Reads the logs of the schemes' contracts.

use alloy::primitives::{Address, B256, U256};
use alloy::sol_types::SolEvent;

use crate::chain::{BASE_USDC, Units};
use crate::store::Scheme;
use crate::store::contracts::Contract;
use crate::store::marker::{Fee, Notice, Terms};

const BASIS_POINTS: u128 = 10_000;

mod proxy {
    alloy::sol! {
        event Settled();
        event SettledWithPermit();
    }
}

pub mod batch {
    alloy::sol! {
        struct ChannelConfig {
            address payer;
            address payerAuthorizer;
            address receiver;
            address receiverAuthorizer;
            address token;
            uint40 withdrawDelay;
            bytes32 salt;
        }
        event ChannelCreated(bytes32 indexed id, ChannelConfig config);
        event Deposited(bytes32 indexed id, address indexed sender, uint128 amount, uint128 balance);
        event Claimed(bytes32 indexed id, address indexed sender, uint128 amount, uint128 total);
        event Settled(address indexed receiver, address indexed token, address indexed sender, uint128 amount);
        event Refunded(bytes32 indexed id, address indexed sender, uint128 amount);
        event WithdrawFinalized(bytes32 indexed id, address indexed sender, uint128 amount);
    }
}

/// Version 1.0 states a fee in basis points, and 1.1 as an amount.
mod escrow {
    alloy::sol! {
        struct Info {
            address operator;
            address payer;
            address receiver;
            address token;
            uint120 maxAmount;
            uint48 preApprovalExpiry;
            uint48 authorizationExpiry;
            uint48 refundExpiry;
            uint16 minFeeBps;
            uint16 maxFeeBps;
            address feeReceiver;
            uint256 salt;
        }
        event PaymentAuthorized(bytes32 indexed id, Info info, uint256 amount, address collector);
        event PaymentCharged(bytes32 indexed id, Info info, uint256 amount, address collector, uint16 fee, address feeReceiver);
        event PaymentCharged(bytes32 indexed id, Info info, uint256 amount, address collector, uint256 fee, address feeReceiver);
        event PaymentCaptured(bytes32 indexed id, uint256 amount, uint16 fee, address feeReceiver);
        event PaymentCaptured(bytes32 indexed id, uint256 amount, uint256 fee, address feeReceiver);
        event PaymentVoided(bytes32 indexed id, uint256 amount);
        event PaymentReclaimed(bytes32 indexed id, uint256 amount);
        event PaymentRefunded(bytes32 indexed id, uint256 amount, address collector);
    }
}

mod gateway {
    alloy::sol! {
        event AttestationUsed(address indexed token, address indexed recipient, bytes32 indexed transfer, uint32 domain, bytes32 depositor, bytes32 signer, uint256 value);
    }
}

/// The first topic of every log that is read.
pub const TOPICS: [B256; 17] = [
    proxy::Settled::SIGNATURE_HASH,
    proxy::SettledWithPermit::SIGNATURE_HASH,
    batch::ChannelCreated::SIGNATURE_HASH,
    batch::Deposited::SIGNATURE_HASH,
    batch::Claimed::SIGNATURE_HASH,
    batch::Settled::SIGNATURE_HASH,
    batch::Refunded::SIGNATURE_HASH,
    batch::WithdrawFinalized::SIGNATURE_HASH,
    escrow::PaymentAuthorized::SIGNATURE_HASH,
    escrow::PaymentCharged_0::SIGNATURE_HASH,
    escrow::PaymentCharged_1::SIGNATURE_HASH,
    escrow::PaymentCaptured_0::SIGNATURE_HASH,
    escrow::PaymentCaptured_1::SIGNATURE_HASH,
    escrow::PaymentVoided::SIGNATURE_HASH,
    escrow::PaymentReclaimed::SIGNATURE_HASH,
    escrow::PaymentRefunded::SIGNATURE_HASH,
    gateway::AttestationUsed::SIGNATURE_HASH,
];

#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub topics: &'a [B256],
    pub data: &'a [u8],
}

impl Log<'_> {
    /// `None` if it says nothing about USDC, or is no event of such a contract.
    pub fn notice(self, contract: Contract) -> Option<Notice> {
        let is_settled = || self.is::<proxy::Settled>() || self.is::<proxy::SettledWithPermit>();
        match contract {
            Contract::ExactPermit2 => is_settled().then_some(Notice::Settled(Scheme::ExactPermit2)),
            Contract::Upto => is_settled().then_some(Notice::Settled(Scheme::Upto)),
            Contract::BatchSettlement => self.of_channel(),
            Contract::AuthCapture => self.of_escrow(),
            Contract::GatewayMinter => {
                let used: gateway::AttestationUsed = self.read()?;
                let (recipient, units) = (used.recipient, units(used.value)?);
                (used.token == BASE_USDC).then_some(Notice::Withdrawn { recipient, units })
            }
            Contract::Collector | Contract::AllowanceCollector | Contract::GatewayWallet => None,
        }
    }

    fn is<E: SolEvent>(self) -> bool {
        self.topics.first() == Some(&E::SIGNATURE_HASH)
    }

    fn read<E: SolEvent>(self) -> Option<E> {
        E::decode_raw_log(self.topics.iter().copied(), self.data).ok()
    }

    fn of_channel(self) -> Option<Notice> {
        let id = *self.topics.get(1)?;
        Some(match self.topics[0] {
            batch::ChannelCreated::SIGNATURE_HASH => {
                let config = self.read::<batch::ChannelCreated>()?.config;
                match terms(config.token, config.payer, config.receiver) {
                    Some(terms) => Notice::ChannelOpened { id, terms },
                    None => Notice::OtherToken { id },
                }
            }
            batch::Deposited::SIGNATURE_HASH => {
                let units = units(self.read::<batch::Deposited>()?.amount)?;
                Notice::Deposited { id, units }
            }
            batch::Claimed::SIGNATURE_HASH => {
                let units = units(self.read::<batch::Claimed>()?.amount)?;
                Notice::Claimed { id, units }
            }
            batch::Refunded::SIGNATURE_HASH => {
                let units = units(self.read::<batch::Refunded>()?.amount)?;
                Notice::Returned { id, units }
            }
            batch::WithdrawFinalized::SIGNATURE_HASH => {
                let units = units(self.read::<batch::WithdrawFinalized>()?.amount)?;
                Notice::Returned { id, units }
            }
            _ => {
                let paid = self.read::<batch::Settled>();
                let paid = paid.filter(|paid| paid.token == BASE_USDC)?;
                let (receiver, units) = (paid.receiver, units(paid.amount)?);
                Notice::PaidOut { receiver, units }
            }
        })
    }

    fn of_escrow(self) -> Option<Notice> {
        let id = *self.topics.get(1)?;
        let collected = |info: escrow::Info, amount, collector, charge| {
            Some(match terms(info.token, info.payer, info.receiver) {
                None => Notice::OtherToken { id },
                Some(terms) => Notice::Collected {
                    id,
                    terms,
                    units: units::<U256>(amount)?,
                    collector,
                    charge,
                },
            })
        };
        let captured = |amount, fee| {
            let units = units::<U256>(amount)?;
            Some(Notice::Captured { id, units, fee })
        };
        let voided = |amount| units::<U256>(amount).map(|units| Notice::Voided { id, units });
        match self.topics[0] {
            escrow::PaymentAuthorized::SIGNATURE_HASH => {
                let log: escrow::PaymentAuthorized = self.read()?;
                collected(log.info, log.amount, log.collector, None)
            }
            escrow::PaymentCharged_0::SIGNATURE_HASH => {
                let log: escrow::PaymentCharged_0 = self.read()?;
                let fee = fee_by_rate(log.amount, log.fee, log.feeReceiver)?;
                collected(log.info, log.amount, log.collector, Some(fee))
            }
            escrow::PaymentCharged_1::SIGNATURE_HASH => {
                let log: escrow::PaymentCharged_1 = self.read()?;
                let fee = fee(log.fee, log.feeReceiver)?;
                collected(log.info, log.amount, log.collector, Some(fee))
            }
            escrow::PaymentCaptured_0::SIGNATURE_HASH => {
                let log: escrow::PaymentCaptured_0 = self.read()?;
                captured(
                    log.amount,
                    fee_by_rate(log.amount, log.fee, log.feeReceiver)?,
                )
            }
            escrow::PaymentCaptured_1::SIGNATURE_HASH => {
                let log: escrow::PaymentCaptured_1 = self.read()?;
                captured(log.amount, fee(log.fee, log.feeReceiver)?)
            }
            escrow::PaymentVoided::SIGNATURE_HASH => {
                voided(self.read::<escrow::PaymentVoided>()?.amount)
            }
            escrow::PaymentReclaimed::SIGNATURE_HASH => {
                voided(self.read::<escrow::PaymentReclaimed>()?.amount)
            }
            _ => {
                let units = units(self.read::<escrow::PaymentRefunded>()?.amount)?;
                Some(Notice::Refunded { id, units })
            }
        }
    }
}

fn terms(token: Address, payer: Address, receiver: Address) -> Option<Terms> {
    (token == BASE_USDC).then_some(Terms { payer, receiver })
}

/// A larger amount is of another token.
fn units<T: TryInto<u128>>(amount: T) -> Option<Units> {
    let units = amount.try_into().ok().map(Units);
    units.filter(|units| *units <= Units::LARGEST_TRANSFER)
}

fn fee(amount: U256, receiver: Address) -> Option<Fee> {
    units(amount).map(|units| Fee { units, receiver })
}

fn fee_by_rate(amount: U256, rate: u16, receiver: Address) -> Option<Fee> {
    let units = Units(units(amount)?.0 * u128::from(rate) / BASIS_POINTS);
    Some(Fee { units, receiver })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As published for the deployed contracts.
    #[test]
    fn the_topics_are_those_on_chain() {
        let known = "97088ec3 de5b89d1 69d8248d 6c2a0935 36bd546b 7337b438 a84286cf 546ce1e2 \
                     1c81fb2e 943ae434 137b0e73 e749f7bb ac1e0db1 cadce8c3 78e1d723 1bf41537";
        for (topic, start) in TOPICS.iter().zip(known.split(' ')) {
            assert_eq!(alloy::hex::encode(&topic[..4]), start);
        }
    }
}
