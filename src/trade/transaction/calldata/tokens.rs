//! Every known way to grant an allowance, or to move a token.

use alloy::primitives::{Address, U256};
use serde::Serialize;

use super::{CallAction, Data};
use crate::trade::market::Raw;

#[derive(Debug, Serialize)]
pub struct Grant {
    #[serde(skip)]
    pub token: Address,
    pub spender: Address,
    pub amount: Raw,
}

#[derive(Debug, Serialize)]
pub struct Movement {
    pub token: Address,
    pub to: Address,
    pub amount: Raw,
}

/// Permit2's token, amount, expiration and nonce.
type PermitDetails = (Address, U256, U256, U256);
pub type PermitSingle = (PermitDetails, Address, U256);
pub type PermitBatch = (Vec<PermitDetails>, Address, U256);
/// Permit2's owner, recipient, amount and token.
pub type Pull = (Address, Address, U256, Address);
/// A token or a recipient, and an amount.
type AddressAmount = (Address, U256);

impl Grant {
    fn new(token: Address, spender: Address, amount: U256) -> Self {
        Self {
            token,
            spender,
            amount: Raw(amount),
        }
    }
}

pub fn allowance(data: Data) -> Option<CallAction> {
    let own = |spender, amount| Grant::new(data.target, spender, amount);
    let grant = match data.selector {
        0x095ea7b3 => {
            let (spender, amount) = data.read::<(Address, U256)>()?;
            let amount = Raw(amount);
            return Some(CallAction::Approve { spender, amount });
        }
        // increaseAllowance, increaseApproval, both forms of approveAndCall, approveDelegation
        0x39509351 | 0xd73dd623 | 0x3177029f | 0xcae9ca51 | 0xc04a8a10 => {
            let (spender, amount) = data.read::<(Address, U256)>()?;
            Some(own(spender, amount))
        }
        // Permit2's approve
        0x87517c45 => {
            let (token, spender, amount) = data.read::<(Address, Address, U256)>()?;
            (!amount.is_zero()).then(|| Grant::new(token, spender, amount))
        }
        // ERC-6909's approve
        0x426a8493 => {
            let (spender, _, amount) = data.read::<(Address, U256, U256)>()?;
            (!amount.is_zero()).then(|| own(spender, amount))
        }
        // setApprovalForAll, setOperator
        0xa22cb465 | 0x558a7297 => {
            let (operator, approved) = data.read::<(Address, U256)>()?;
            (!approved.is_zero()).then(|| own(operator, U256::MAX))
        }
        // ERC-777's authorizeOperator
        0x959b8c3f => Some(own(data.read::<(Address,)>()?.0, U256::MAX)),
        _ => return Some(CallAction::Unknown),
    };
    Some(CallAction::Allowance { grant })
}

pub fn permit(data: Data) -> Option<CallAction> {
    let one = |token, spender, amount| permit_of([Grant::new(token, spender, amount)]);
    let target = data.target;
    let known = match data.selector {
        // EIP-2612, and USDC's form with the signature as bytes
        0xd505accf | 0x9fd5a6cf => {
            let start = data.read::<(Address, Address, U256)>();
            start.map(|(_, spender, amount)| one(target, spender, amount))
        }
        // DAI's, which allows all or nothing
        0x8fcbaf0c => {
            let (_, spender, _, _, allowed) =
                data.read::<(Address, Address, U256, U256, U256)>()?;
            Some(one(target, spender, U256::MAX * allowed.min(U256::ONE)))
        }
        // Permit2's, for one token and for several
        0x2b67b570 => Some(single(data.read::<(Address, PermitSingle)>()?.1)),
        0x2a2d80d1 => Some(batch(data.read::<(Address, PermitBatch)>()?.1)),
        // For one NFT: ERC-4494's, and that of a Uniswap position
        0x745a41bc | 0x7ac2ff7b => Some(one(target, data.read::<(Address,)>()?.0, U256::ONE)),
        // A router's selfPermit and selfPermitAllowed, each with its …IfNecessary
        0xf3995c67 | 0xc2e3140a => {
            let (token, amount) = data.read::<(Address, U256)>()?;
            Some(one(token, target, amount))
        }
        0x4659a494 | 0xa4a78f0c => Some(one(data.read::<(Address,)>()?.0, target, U256::MAX)),
        _ => return Some(CallAction::Unknown),
    };
    Some(known.unwrap_or_else(|| permit_of([])))
}

pub fn transfer(data: Data) -> Option<CallAction> {
    let target = data.target;
    Some(match data.selector {
        0xa9059cbb => {
            let (recipient, amount) = data.read::<(Address, U256)>()?;
            let amount = Raw(amount);
            CallAction::Transfer { recipient, amount }
        }
        0x23b872dd => {
            let (from, to, amount) = data.read::<(Address, Address, U256)>()?;
            let amount = Raw(amount);
            CallAction::TransferFrom { from, to, amount }
        }
        // Both forms of transferAndCall
        0x1296ee62 | 0x4000aea0 => {
            let (to, amount) = data.read::<(Address, U256)>()?;
            transfers([(target, to, amount)])
        }
        // transferWithAuthorization and receiveWithAuthorization, each in two forms
        0xe3ee160e | 0xcf092995 | 0xef55bec6 | 0x88b7ab63 => {
            let (_, to, amount) = data.read::<(Address, Address, U256)>()?;
            transfers([(target, to, amount)])
        }
        // Permit2's transferFrom and permitTransferFrom, for one token and for several
        0x36c78516 => pulls(vec![data.read::<Pull>()?]),
        0x0d58b1db => pulls(data.read::<(Vec<Pull>,)>()?.0),
        0x30f28b7a => {
            let (((token, _), ..), (to, amount)) =
                data.read::<((AddressAmount, U256, U256), AddressAmount)>()?;
            transfers([(token, to, amount)])
        }
        0xedd9444b => {
            let ((tokens, ..), shares) =
                data.read::<((Vec<AddressAmount>, U256, U256), Vec<AddressAmount>)>()?;
            let pairs = tokens.into_iter().zip(shares);
            transfers(pairs.map(|((token, _), (to, amount))| (token, to, amount)))
        }
        _ => CallAction::Unknown,
    })
}

pub fn single((details, spender, deadline): PermitSingle) -> CallAction {
    batch((vec![details], spender, deadline))
}

pub fn batch((details, spender, _): PermitBatch) -> CallAction {
    let grant = |(token, amount, ..): PermitDetails| Grant::new(token, spender, amount);
    permit_of(details.into_iter().map(grant))
}

pub fn pulls(pulls: Vec<Pull>) -> CallAction {
    transfers(
        pulls
            .into_iter()
            .map(|(_, to, amount, token)| (token, to, amount)),
    )
}

/// Each is a token, a recipient and an amount.
pub fn transfers(each: impl IntoIterator<Item = (Address, Address, U256)>) -> CallAction {
    let movement = |(token, to, amount)| Movement {
        token,
        to,
        amount: Raw(amount),
    };
    CallAction::Transfers {
        transfers: each.into_iter().map(movement).collect(),
    }
}

fn permit_of(grants: impl IntoIterator<Item = Grant>) -> CallAction {
    let mut grants = grants.into_iter();
    CallAction::Permit {
        grant: grants.next(),
        further: grants.collect(),
    }
}
