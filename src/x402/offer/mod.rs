//! What a 402 offers, read once: who each entry of `accepts` pays, how much, and what is wrong with it.
//!
//! The lint, the gate, decisions, reports and the directory all take these facts from here.

mod extra;
mod fault;
mod fields;
mod scheme;

use alloy::primitives::{Address, U256};

pub use self::extra::Shape;
pub use self::fault::{Fault, Field};
pub use self::scheme::{Client, Settlement};
use super::network::{self, Usdc};
use super::{Account, Entry};
use crate::chain::Units;
use crate::config::Contracts;

/// The ways to pay one 402, in the seller's order.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    pub options: Vec<PaymentOption>,
}

/// One entry of `accepts`, understood.
#[derive(Clone, Debug)]
pub struct PaymentOption {
    /// As the seller sent it.
    pub entry: Entry,
    /// The address that payTo names, even where a fault says that it must not be paid.
    pub payee: Option<Account>,
    pub asset: Option<Account>,
    /// The asset, if it is this network's USDC.
    pub usdc: Option<&'static Usdc>,
    /// In the asset's atomic units.
    pub price: Option<U256>,
    /// For a channel, what the stock client signs to open it or top it up.
    pub deposit: Option<U256>,
    pub timeout_seconds: Option<u64>,
    pub settlement: Settlement,
    /// Which client, if any, supports this entry.
    pub client: Client,
    /// Whether an official client might choose this entry. Clients choose by scheme and network
    /// alone, so they can choose one that has faults.
    pub is_pickable: bool,
    pub faults: Vec<Fault>,
}

/// Why the index cannot show the buyers who use a payment option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unseen {
    NotBaseUsdc,
    HiddenSettlement,
    DustPrice,
    NoAddress,
}

impl Offer {
    pub fn read(entries: &[Entry], contracts: &Contracts) -> Self {
        let read = |entry| PaymentOption::read(entry, contracts);
        Self {
            options: entries.iter().map(read).collect(),
        }
    }

    /// The distinct EVM payTos of all entries. An address counts as the same party on every EVM
    /// chain.
    pub fn evm_payees(&self) -> Vec<Address> {
        let mut payees = Vec::new();
        for payee in self.options.iter().filter_map(PaymentOption::evm_payee) {
            if !payees.contains(&payee) {
                payees.push(payee);
            }
        }
        payees
    }
}

impl PaymentOption {
    pub fn read(entry: &Entry, contracts: &Contracts) -> Self {
        let (usdc, price) = (entry.usdc(), entry.units());
        let settlement = Settlement::of(entry, contracts);
        let deposit = scheme::deposit(entry, price);
        let timeout_seconds = fields::timeout_seconds(entry);

        let mut faults = fields::faults(entry, usdc, price);
        let client = scheme::inspect(entry, usdc, contracts, &mut faults);
        faults.extend(fields::timeout_fault(entry, timeout_seconds));
        faults.extend(usdc.and_then(|_| scheme::deposit_fault(price?, deposit?)));
        Self {
            entry: entry.clone(),
            payee: Account::named_by(entry.pay_to()),
            asset: Account::named_by(entry.asset()),
            usdc,
            price,
            deposit,
            timeout_seconds,
            settlement,
            client,
            is_pickable: is_pickable(entry),
            faults,
        }
    }

    /// A CAIP-2 id, if the network's name is known.
    pub fn network(&self) -> &str {
        self.entry.network()
    }

    /// The network's id, if its USDC is known. The string comes from our own table and not from the
    /// seller, so it is safe to show.
    pub fn known_network(&self) -> Option<&'static str> {
        network::usdc_on(self.network()).map(|usdc| usdc.network)
    }

    pub fn is_on_testnet(&self) -> bool {
        network::is_testnet(self.network())
    }

    pub fn evm_payee(&self) -> Option<Address> {
        self.payee.as_ref().and_then(Account::evm)
    }

    pub fn usdc_price(&self) -> Option<Units> {
        self.in_usdc(self.price)
    }

    /// An amount of this option's asset, if that is USDC.
    pub fn in_usdc(&self, amount: Option<U256>) -> Option<Units> {
        self.usdc.and(amount).map(Units::saturating_from)
    }

    /// Whether some known client can pay it, and the money would arrive.
    pub fn is_payable(&self) -> bool {
        self.client != Client::Unknown && !self.faults.iter().any(Fault::is_fatal)
    }

    pub fn is_base_usdc(&self) -> bool {
        self.usdc.is_some_and(|usdc| usdc.network == network::BASE)
    }

    /// The address under which the index shows this option's sales.
    pub fn indexed_payee(&self) -> Result<Address, Unseen> {
        // A channel's claim adds up many calls, so it shows in the index even if the price is tiny.
        let is_dust = self.usdc_price().is_some_and(|price| !price.is_real())
            && self.settlement != Settlement::Channel;
        match self.settlement {
            _ if !self.is_base_usdc() => Err(Unseen::NotBaseUsdc),
            Settlement::Gateway | Settlement::UnknownContract => Err(Unseen::HiddenSettlement),
            _ if is_dust => Err(Unseen::DustPrice),
            _ => self.evm_payee().ok_or(Unseen::NoAddress),
        }
    }
}

/// Whether a stock client may pick this entry. Only its scheme, network and version count.
pub fn is_pickable(entry: &Entry) -> bool {
    extra::needs(entry).is_some() && !fields::has_unknown_v1_name(entry)
}

impl Unseen {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NotBaseUsdc => "only USDC on Base is indexed",
            Self::HiddenSettlement => {
                "payments settle through Circle Gateway or an unknown contract, so its buyers \
                 are not visible on chain"
            }
            Self::DustPrice => "the price is under 100 units, so payments look like dust",
            Self::NoAddress => "the payTo is not an address",
        }
    }
}
