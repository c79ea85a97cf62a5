//! The logs of one transaction under each x402 scheme, from the contracts at their real addresses.

use alloy::primitives::{Address, B256, U256, address, keccak256};

use super::chain::{Event, Log, Transfer, wallet};
use crate::chain::{BASE, BASE_USDC};

pub const EXACT_PROXY: Address = address!("0x402085c248EeA27D92E8b30b2C58ed07f9E20001");
pub const UPTO_PROXY: Address = address!("0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002");
pub const BATCH: Address = address!("0x4020074e9dF2ce1deE5A9C1b5c3f541D02a10003");
pub const BATCH_COLLECTOR: Address = address!("0x4020806089470a89826cB9fB1f4059150b550004");
pub const GATEWAY_WALLET: Address = address!("0x77777777Dcc4d5A8B6E418Fd04D8997ef11000eE");
pub const GATEWAY_MINTER: Address = address!("0x2222222d7164433c4C09B0b0D809a9b52C04C205");
/// Versions 1.0 and 1.1.
pub const ESCROWS: [Address; 2] = [
    address!("0xBdEA0D1bcC5966192B070Fdf62aB4EF5b4420cff"),
    address!("0xf96815976523E00e65Be8f34cA5e64b4f41EB19c"),
];
pub const ESCROW_COLLECTORS: [Address; 2] = [
    address!("0x0E3dF9510de65469C4518D7843919c0b8C7A7757"),
    address!("0x8612dfdc421f80336cd14E8EF9cb1E765dB5ab88"),
];
pub const PRE_APPROVAL_COLLECTOR: Address = address!("0x1b77ABd71FCD21fbe2398AE821Aa27D1E6B94bC6");
pub const SPEND_PERMISSION_COLLECTOR: Address =
    address!("0x8d9F34934dc9619e5DC3Df27D0A40b4A744E7eAa");

const CONFIG: &str = "(address,address,address,address,address,uint40,bytes32)";
const CONFIG_TYPE: &str = "ChannelConfig(address payer,address payerAuthorizer,address receiver,\
    address receiverAuthorizer,address token,uint40 withdrawDelay,bytes32 salt)";
const INFO: &str =
    "(address,address,address,address,uint120,uint48,uint48,uint48,uint16,uint16,address,uint256)";

fn number(value: u128) -> B256 {
    U256::from(value).into()
}

fn event(address: Address, signature: &str, indexed: &[B256], data: &[B256]) -> Log {
    Log::Event(Event {
        address,
        topics: [&[keccak256(signature)], indexed].concat(),
        data: data.iter().flat_map(|word| word.0).collect(),
    })
}

fn plain(from: Address, to: Address, units: u128) -> Log {
    Transfer::plain(from, to, units).into()
}

fn authorized(from: Address, to: Address, units: u128) -> Log {
    Transfer::authorized(from, to, units).into()
}

fn caller() -> B256 {
    wallet("facilitator").into_word()
}

pub fn fee_wallet() -> Address {
    wallet("fee wallet")
}

/// The same logs, emitted by an impostor contract.
pub fn forged(mut logs: Vec<Log>) -> Vec<Log> {
    for log in &mut logs {
        if let Log::Event(event) = log {
            event.address = wallet("forger");
        }
    }
    logs
}

pub fn upto(buyer: Address, seller: Address, units: u128) -> Vec<Log> {
    let settled = event(UPTO_PROXY, "Settled()", &[], &[]);
    vec![plain(buyer, seller, units), settled]
}

pub fn permit2(buyer: Address, seller: Address, units: u128) -> Vec<Log> {
    let settled = event(EXACT_PROXY, "SettledWithPermit()", &[], &[]);
    vec![plain(buyer, seller, units), settled]
}

/// The buyer pays `units + fee`, and the first router sends the fee to [`fee_wallet`].
pub fn routed(
    buyer: Address,
    routers: &[Address],
    seller: Address,
    units: u128,
    fee: u128,
) -> Vec<Log> {
    let stops = [routers, &[seller]].concat();
    let mut logs = vec![authorized(buyer, stops[0], units + fee)];
    logs.extend(stops.windows(2).map(|hop| plain(hop[0], hop[1], units)));
    logs.extend((fee > 0).then(|| plain(stops[0], fee_wallet(), fee)));
    logs
}

pub fn gateway_deposit(buyer: Address, units: u128) -> Vec<Log> {
    vec![authorized(buyer, GATEWAY_WALLET, units)]
}

pub fn gateway_withdrawal(seller: Address, units: u128) -> Vec<Log> {
    let signature = "AttestationUsed(address,address,bytes32,uint32,bytes32,bytes32,uint256)";
    let (token, recipient) = (BASE_USDC.into_word(), seller.into_word());
    let data = [number(6), recipient, recipient, number(units)];
    let used = event(
        GATEWAY_MINTER,
        signature,
        &[token, recipient, B256::ZERO],
        &data,
    );
    vec![plain(Address::ZERO, seller, units), used]
}

/// All that a seller has claimed, from any channel, leaves the contract.
pub fn payout(seller: Address, units: u128) -> Vec<Log> {
    let indexed = [seller.into_word(), BASE_USDC.into_word(), caller()];
    let signature = "Settled(address,address,address,uint128)";
    let settled = event(BATCH, signature, &indexed, &[number(units)]);
    vec![plain(BATCH, seller, units), settled]
}

/// A channel of batch settlement. The running totals in its logs are not kept.
#[derive(Clone, Copy)]
pub struct Channel {
    pub payer: Address,
    pub seller: Address,
    /// Whose transfers fund it.
    pub funder: Address,
    pub token: Address,
    pub salt: u64,
    /// Whether its id is the EIP-712 hash that the deployed contract uses, and not a plain hash.
    pub has_typed_id: bool,
}

impl Channel {
    pub fn new(payer: Address, seller: Address) -> Self {
        Self {
            payer,
            seller,
            funder: payer,
            token: BASE_USDC,
            salt: 0,
            has_typed_id: false,
        }
    }

    pub fn salted(self, salt: u64) -> Self {
        Self { salt, ..self }
    }

    fn config(self) -> [B256; 7] {
        let [payer, seller, token] = [self.payer, self.seller, self.token].map(|a| a.into_word());
        let (delay, salt) = (number(900), number(self.salt.into()));
        [payer, payer, seller, seller, token, delay, salt]
    }

    fn id(self) -> B256 {
        let hash = |words: &[B256]| keccak256(words.concat());
        if !self.has_typed_id {
            return hash(&self.config());
        }
        let domain = hash(&[
            keccak256(
                "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)",
            ),
            keccak256("x402 Batch Settlement"),
            keccak256("1"),
            number(BASE.into()),
            BATCH.into_word(),
        ]);
        let config = hash(&[&[keccak256(CONFIG_TYPE)][..], &self.config()].concat());
        keccak256([&[0x19, 0x01], &domain[..], &config[..]].concat())
    }

    /// The calldata of a deposit or a claim: a selector, the configuration, and an amount.
    pub fn calldata(self) -> Vec<u8> {
        [&[1, 2, 3, 4], &self.config().concat()[..], &number(1)[..]].concat()
    }

    fn log(self, signature: &str, data: &[B256]) -> Log {
        event(BATCH, signature, &[self.id(), caller()], data)
    }

    pub fn open(self, units: u128) -> Vec<Log> {
        let signature = format!("ChannelCreated(bytes32,{CONFIG})");
        let mut logs = self.deposit(units);
        let created = event(BATCH, &signature, &[self.id()], &self.config());
        logs.insert(logs.len() - 1, created);
        logs
    }

    pub fn deposit(self, units: u128) -> Vec<Log> {
        let mut logs = vec![
            authorized(self.funder, BATCH_COLLECTOR, units),
            plain(BATCH_COLLECTOR, BATCH, units),
        ];
        logs.retain(|_| self.token == BASE_USDC);
        logs.push(self.log(
            "Deposited(bytes32,address,uint128,uint128)",
            &[number(units); 2],
        ));
        logs
    }

    pub fn claim(self, units: u128) -> Vec<Log> {
        vec![self.log(
            "Claimed(bytes32,address,uint128,uint128)",
            &[number(units); 2],
        )]
    }

    pub fn refund(self, units: u128) -> Vec<Log> {
        let refunded = self.log("Refunded(bytes32,address,uint128)", &[number(units)]);
        vec![refunded, plain(BATCH, self.payer, units)]
    }
}

/// One payment under auth-capture.
#[derive(Clone, Copy)]
pub struct Escrowed {
    pub payer: Address,
    pub seller: Address,
    /// Whose transfer funds it.
    pub funder: Address,
    pub salt: u64,
    /// 0 for version 1.0, and 1 for 1.1.
    pub minor_version: usize,
    /// In basis points, to [`fee_wallet`].
    pub fee_rate: u128,
    /// The payer signs for this much more, and gets it back at once.
    pub change: u128,
    /// A collector that draws on an allowance, in place of the one for EIP-3009.
    pub allowance_collector: Option<Address>,
}

impl Escrowed {
    pub fn new(payer: Address, seller: Address, salt: u64) -> Self {
        Self {
            payer,
            seller,
            funder: payer,
            salt,
            minor_version: 1,
            fee_rate: 0,
            change: 0,
            allowance_collector: None,
        }
    }

    /// Where the escrow keeps its operator's money.
    pub fn store() -> Address {
        wallet("token store")
    }

    fn info(self) -> [B256; 12] {
        let mut info = [number(10_000); 12];
        let parties = [self.payer, self.seller, BASE_USDC].map(|a| a.into_word());
        info[1..4].copy_from_slice(&parties);
        (info[0], info[10], info[11]) = (caller(), B256::ZERO, number(self.salt.into()));
        info
    }

    fn log(self, signature: &str, data: &[&[B256]]) -> Log {
        let id = keccak256(self.info().map(|word| word.0).concat());
        event(
            ESCROWS[self.minor_version],
            signature,
            &[id],
            &data.concat(),
        )
    }

    fn collector(self) -> Address {
        self.allowance_collector
            .unwrap_or(ESCROW_COLLECTORS[self.minor_version])
    }

    /// The fee's Solidity type in this version's events, and the encoded fee and its receiver.
    fn stated_fee(self, units: u128) -> (&'static str, [B256; 2]) {
        let (kind, fee) = match self.minor_version {
            0 => ("uint16", self.fee_rate),
            _ => ("uint256", self.fee(units)),
        };
        (kind, [number(fee), fee_wallet().into_word()])
    }

    fn fee(self, units: u128) -> u128 {
        units * self.fee_rate / 10_000
    }

    fn collect(self, units: u128) -> Vec<Log> {
        let (collector, store) = (self.collector(), Self::store());
        match self.allowance_collector {
            Some(PRE_APPROVAL_COLLECTOR) => return vec![plain(self.funder, store, units)],
            Some(_) => {
                return vec![
                    plain(self.funder, collector, units),
                    plain(collector, store, units),
                ];
            }
            None => {}
        }
        let mut logs = vec![authorized(self.funder, collector, units + self.change)];
        logs.extend((self.change > 0).then(|| plain(collector, self.funder, self.change)));
        logs.push(plain(collector, store, units));
        logs
    }

    fn pay_out(self, units: u128) -> Vec<Log> {
        let fee = self.fee(units);
        let shares = [(fee_wallet(), fee), (self.seller, units - fee)].into_iter();
        let paid = shares.filter(|(_, units)| *units > 0);
        paid.map(|(to, units)| plain(Self::store(), to, units))
            .collect()
    }

    pub fn charge(self, units: u128) -> Vec<Log> {
        let (kind, fee) = self.stated_fee(units);
        let signature = format!("PaymentCharged(bytes32,{INFO},uint256,address,{kind},address)");
        let taken = [number(units), self.collector().into_word()];
        let charged = self.log(&signature, &[&self.info(), &taken, &fee]);
        [vec![charged], self.collect(units), self.pay_out(units)].concat()
    }

    pub fn authorize(self, units: u128) -> Vec<Log> {
        let signature = format!("PaymentAuthorized(bytes32,{INFO},uint256,address)");
        let taken = [number(units), self.collector().into_word()];
        [
            vec![self.log(&signature, &[&self.info(), &taken])],
            self.collect(units),
        ]
        .concat()
    }

    pub fn capture(self, units: u128) -> Vec<Log> {
        let (kind, fee) = self.stated_fee(units);
        let signature = format!("PaymentCaptured(bytes32,uint256,{kind},address)");
        [
            vec![self.log(&signature, &[&[number(units)], &fee])],
            self.pay_out(units),
        ]
        .concat()
    }

    pub fn void(self, units: u128) -> Vec<Log> {
        let voided = self.log("PaymentVoided(bytes32,uint256)", &[&[number(units)]]);
        vec![voided, plain(Self::store(), self.payer, units)]
    }

    /// The seller supplies the money.
    pub fn refund(self, units: u128) -> Vec<Log> {
        let data = [number(units), self.collector().into_word()];
        vec![
            self.log("PaymentRefunded(bytes32,uint256,address)", &[&data]),
            plain(self.seller, Self::store(), units),
            plain(Self::store(), self.payer, units),
        ]
    }
}
