//! Networks and their USDC, by CAIP-2 id and by x402 version 1 name.

pub const BASE: &str = "eip155:8453";
const SOLANA: &str = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp";
const SOLANA_DEVNET: &str = "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1";
const SOLANA_TESTNET: &str = "solana:4uhcVJyU9pJkvQyS88uRDiswHXSCkY3z";
/// The largest chain id that clients accept, because JavaScript rounds larger numbers.
const MAX_CHAIN_ID: u64 = (1 << 53) - 1;

const V1_NAMES: &[(&str, &str)] = &[
    ("base", BASE),
    ("base-sepolia", "eip155:84532"),
    ("ethereum", "eip155:1"),
    ("sepolia", "eip155:11155111"),
    ("polygon", "eip155:137"),
    ("polygon-amoy", "eip155:80002"),
    ("avalanche", "eip155:43114"),
    ("avalanche-fuji", "eip155:43113"),
    ("monad", "eip155:143"),
    ("monad-testnet", "eip155:10143"),
    ("sei", "eip155:1329"),
    ("sei-testnet", "eip155:1328"),
    ("celo", "eip155:42220"),
    ("abstract", "eip155:2741"),
    ("abstract-testnet", "eip155:11124"),
    ("iotex", "eip155:4689"),
    ("peaq", "eip155:3338"),
    ("story", "eip155:1514"),
    ("educhain", "eip155:41923"),
    ("skale-base-sepolia", "eip155:324705682"),
    ("megaeth", "eip155:4326"),
    ("stable", "eip155:988"),
    ("stable-testnet", "eip155:2201"),
    ("flare", "eip155:14"),
    ("solana", SOLANA),
    ("solana-devnet", SOLANA_DEVNET),
    ("solana-testnet", SOLANA_TESTNET),
];

/// Mainnets of the official SDK that have neither a version 1 name nor a row in [`USDC`].
const OTHER_MAINNETS: &[&str] = &[
    "eip155:31612",
    "eip155:36900",
    "eip155:38833",
    "eip155:190415",
    "eip155:723487",
    "algorand:wGHE2Pwdvd7S12BL5FaOP20EGYesN73k",
    "aptos:1",
    "canton:mainnet",
    "cardano:mainnet",
    "ccd:9dd9ca4d19e9393877d2c44b70f89acb",
    "cip34:1-764824073",
    "hedera:mainnet",
    "keeta:21378",
    "near:mainnet",
    "stellar:pubnet",
    "tvm:-239",
    "xrpl:0",
];

const TESTNETS: &[&str] = &[
    "eip155:84532",
    "eip155:11155111",
    "eip155:80002",
    "eip155:421614",
    "eip155:11155420",
    "eip155:43113",
    "eip155:1328",
    "eip155:11124",
    "eip155:324705682",
    "eip155:2201",
    "eip155:51",
    "eip155:97",
    "eip155:998",
    "eip155:1301",
    "eip155:1952",
    "eip155:4801",
    "eip155:10143",
    "eip155:31611",
    "eip155:42431",
    "eip155:72344",
    "eip155:181228",
    "eip155:5042002",
    "eip155:11142220",
    SOLANA_DEVNET,
    SOLANA_TESTNET,
    "algorand:SGO1GKSzyE7IEPItTxCByw9x8FmnrCDe",
    "aptos:2",
    "canton:devnet",
    "canton:testnet",
    "cardano:preprod",
    "cardano:preview",
    "ccd:4221332d34e1694168c2a0c0b3fd0f27",
    "cip34:0-1",
    "cip34:0-2",
    "hedera:testnet",
    "keeta:1413829460",
    "near:testnet",
    "stellar:testnet",
    "tvm:-3",
    "xrpl:1",
    "xrpl:2",
];

/// A group of networks that one package of the official client supports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Evm,
    Solana,
    Concordium,
    Hedera,
    Stellar,
    Ton,
    Xrpl,
    /// The official client supports it, but we check none of its scheme-specific fields.
    Other,
    /// The official client cannot pay there.
    Unknown,
}

impl Family {
    pub fn of(id: &str) -> Self {
        match id.split_once(':').unwrap_or_default().0 {
            "eip155" => Self::Evm,
            _ if !is_known(id) => Self::Unknown,
            "solana" => Self::Solana,
            "ccd" => Self::Concordium,
            "hedera" => Self::Hedera,
            "stellar" => Self::Stellar,
            "tvm" => Self::Ton,
            "xrpl" => Self::Xrpl,
            "algorand" | "aptos" | "canton" | "cardano" | "cip34" | "keeta" | "near" => Self::Other,
            _ => Self::Unknown,
        }
    }
}

/// USDC on one network. All have 6 decimals, and EIP-712 version "2" on EVM.
#[derive(Debug)]
pub struct Usdc {
    pub network: &'static str,
    pub address: &'static str,
    /// The token's EIP-712 domain name, where it has one and that is confirmed.
    pub domain_name: Option<&'static str>,
}

const fn usdc(
    network: &'static str,
    address: &'static str,
    domain_name: Option<&'static str>,
) -> Usdc {
    Usdc {
        network,
        address,
        domain_name,
    }
}

#[rustfmt::skip]
pub const USDC: &[Usdc] = &[
    usdc(BASE,              "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", Some("USD Coin")),
    usdc("eip155:1",        "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", Some("USD Coin")),
    usdc("eip155:10",       "0x0b2c639c533813f4aa9d7837caf62653d097ff85", Some("USD Coin")),
    usdc("eip155:50",       "0xfA2958CB79b0491CC627c1557F441eF849Ca8eb1", Some("USDC")),
    usdc("eip155:51",       "0xb5AB69F7bBada22B28e79C8FFAECe55eF1c771D4", Some("USDC")),
    usdc("eip155:137",      "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359", Some("USD Coin")),
    usdc("eip155:143",      "0x754704Bc059F8C67012fEd69BC8A327a5aafb603", Some("USDC")),
    usdc("eip155:1328",     "0x4fCF1784B31630811181f670Aea7A7bEF803eaED", Some("USDC")),
    usdc("eip155:1329",     "0xe15fC38F6D8c56aF07bbCBe3BAf5708A2Bf42392", Some("USDC")),
    usdc("eip155:5042",     "0x3600000000000000000000000000000000000000", Some("USDC")),
    usdc("eip155:10143",    "0x534b2f3A21130d7a60830c2Df862319e593943A3", Some("USDC")),
    usdc("eip155:42161",    "0xaf88d065e77c8cC2239327C5EDb3A432268e5831", Some("USD Coin")),
    usdc("eip155:42220",    "0xcebA9300f2b948710d2653dD7B07f33A8B32118C", Some("USDC")),
    usdc("eip155:43114",    "0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E", Some("USD Coin")),
    usdc("eip155:84532",    "0x036CbD53842c5426634e7929541eC2318f3dCF7e", Some("USDC")),
    usdc("eip155:421614",   "0x75faf114eafb1BDbe2F0316DF893fd58CE46AA4d", Some("USD Coin")),
    usdc("eip155:5042002",  "0x3600000000000000000000000000000000000000", Some("USDC")),
    usdc("eip155:11142220", "0x01C5C0122039549AD1493B8220cABEdD739BC44E", Some("USDC")),
    usdc("eip155:11155111", "0x1c7D4B196Cb0C7B01d743Fbc6116a902379C7238", None),
    usdc(SOLANA,            "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v", None),
    usdc(SOLANA_DEVNET,     "4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU", None),
    usdc(SOLANA_TESTNET,    "4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU", None),
];

pub fn usdc_on(id: &str) -> Option<&'static Usdc> {
    USDC.iter().find(|token| token.network == id)
}

/// The CAIP-2 id of a version 1 name.
pub fn id_of_name(name: &str) -> Option<&'static str> {
    V1_NAMES
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, id)| *id)
}

/// The version 1 name of a CAIP-2 id.
pub fn name_of_id(id: &str) -> Option<&'static str> {
    V1_NAMES
        .iter()
        .find(|(_, known)| *known == id)
        .map(|(name, _)| *name)
}

/// Display names for networks that have no name in x402 version 1.
const MORE_NAMES: [(&str, &str); 4] = [
    ("eip155:10", "optimism"),
    ("eip155:42161", "arbitrum"),
    ("eip155:421614", "arbitrum-sepolia"),
    ("eip155:11155420", "optimism-sepolia"),
];

/// A network's display name, such as `Base Sepolia` for `eip155:84532`.
pub fn title(id: &str) -> Option<String> {
    let more = MORE_NAMES.iter().find(|(known, _)| *known == id);
    let name = name_of_id(id).or(more.map(|(_, name)| *name))?;
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    Some(Vec::from_iter(name.split('-').map(capital)).join(" "))
}

/// The CAIP-2 id of a known name; anything else as it is.
pub fn normalise(network: &str) -> &str {
    id_of_name(network).unwrap_or(network)
}

/// Like [`normalise`], for a name that a person typed: it ignores case, and accepts a few aliases.
pub fn id_of_alias(text: &str) -> &str {
    match text.to_lowercase().as_str() {
        "base-mainnet" => BASE,
        "mainnet" => "eip155:1",
        "arbitrum" => "eip155:42161",
        "solana-mainnet" => SOLANA,
        name => id_of_name(name).unwrap_or(text),
    }
}

pub fn is_caip2(network: &str) -> bool {
    let Some((namespace, reference)) = network.split_once(':') else {
        return false;
    };
    let in_namespace = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let in_reference = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    (3..=8).contains(&namespace.len())
        && namespace.bytes().all(in_namespace)
        && (1..=32).contains(&reference.len())
        && reference.bytes().all(in_reference)
}

pub fn is_testnet(id: &str) -> bool {
    TESTNETS.contains(&id)
}

/// The chain id in `eip155:N`, if clients can read it.
pub fn chain_id(id: &str) -> Option<u64> {
    let digits = id.strip_prefix("eip155:")?;
    let number: u64 = digits.parse().ok()?;
    ((1..=MAX_CHAIN_ID).contains(&number) && number.to_string() == digits).then_some(number)
}

pub fn is_known(id: &str) -> bool {
    name_of_id(id).is_some()
        || TESTNETS.contains(&id)
        || OTHER_MAINNETS.contains(&id)
        || usdc_on(id).is_some()
}

/// Whether the text is 32 bytes in base58.
pub fn is_solana_address(text: &str) -> bool {
    text.len() <= 44
        && bs58::decode(text)
            .into_vec()
            .is_ok_and(|bytes| bytes.len() == 32)
}

/// Whether the text is an EVM or a Solana address, and so can be shown without being quoted.
pub fn is_address(text: &str) -> bool {
    evm_address(text).is_some() || is_solana_address(text)
}

/// Whether the text has the form of a Stellar account or contract, by its first letter.
pub fn is_stellar_address(text: &str, first_letters: &[char]) -> bool {
    let length = if text.starts_with('M') { 69 } else { 56 };
    let is_base32 = |byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7');
    text.starts_with(first_letters) && text.len() == length && text.bytes().all(is_base32)
}

/// The address in `0x` and 40 hex digits of any case.
pub fn evm_address(text: &str) -> Option<alloy::primitives::Address> {
    text.starts_with("0x").then(|| text.parse().ok()).flatten()
}

/// As [`evm_address`], but mixed case must be the address's checksum.
pub fn checked_evm_address(text: &str) -> Option<alloy::primitives::Address> {
    evm_address(text).filter(|address| !fails_checksum(text, *address))
}

/// Whether the address fails its EIP-55 checksum. Only an address in mixed case has one.
pub fn fails_checksum(text: &str, address: alloy::primitives::Address) -> bool {
    let digits = text.trim_start_matches("0x");
    let is_mixed = digits.contains(char::is_uppercase) && digits.contains(char::is_lowercase);
    is_mixed && address.to_checksum(None) != text
}
