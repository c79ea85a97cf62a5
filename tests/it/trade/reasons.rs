//! Each reason code of the gate, from a request that raises it and nothing else.

use alloy::primitives::{Address, U256};
use alloy::sol_types::SolValue;
use serde_json::{Value, json};

use super::fake_chain::{DECLINED, FakeChain, ODD_TOKEN, PAYER, PERSON, REVERTER, ROUTER, USDC};
use super::{codes, merged, post};
use crate::harness::now;

const SOLANA_WALLET: &str = "9WzDXwBbmkg8ZTbNMqUxvQRAyrZzDsGYdLVL9zYtAWWM";
const BAD_CHECKSUM: &str = "0xa0B86991c6218b36c1d19D4a2e9Eb0cE3606eB48";
/// These need a chain's age, an index or a report, and have tests beside those.
const TESTED_ELSEWHERE: &str = "stale_block payee_lookalike payee_self_dealt payee_funding_unread report_not_found report_terms_mismatch report_stale report_red_flags too_few_customers too_little_backing daily_limit_exceeded limit_not_applied unpayable needs_own_client large_amount pay_to_changed price_rose payee_unread host_not_delivering";

pub fn sound_payment() -> Value {
    json!({
        "kind": "payment", "from": PAYER, "scheme": "exact", "network": "eip155:1", "asset": USDC,
        "amount": "290000", "payTo": PERSON, "resource": "https://shop.example/api", "maxTimeoutSeconds": 60,
    })
}

pub fn sound_transaction() -> Value {
    json!({"kind": "transaction", "from": PAYER, "to": USDC, "data": data("a9059cbb", (PERSON, 5).abi_encode_params())})
}

fn data(selector: &str, arguments: Vec<u8>) -> String {
    format!("0x{selector}{}", alloy::hex::encode(arguments))
}

#[rustfmt::skip]
fn payment_cases() -> Vec<(&'static str, Value)> {
    let solana = |changes| merged(json!({"network": "solana", "asset": "USDC", "from": SOLANA_WALLET, "payTo": SOLANA_WALLET}), &changes);
    vec![
        ("", json!({})),
        ("", json!({"network": "mainnet", "asset": "usdc", "chainId": 1, "scheme": "Exact", "extra": {"name": "USD Coin", "version": "2"}})),
        ("", json!({"policy": {"maxAmountUsd": 0.29, "allowedNetworks": ["ethereum"], "allowedAssets": ["USDC"], "allowedPayTo": [PERSON], "expectedResource": "https://shop.example/api/"}})),
        ("", json!({"network": "base-sepolia", "asset": "USDC"})),
        ("", solana(json!({}))),
        ("invalid_payer!", json!({"from": BAD_CHECKSUM})),
        ("invalid_payer!", solana(json!({"from": PAYER}))),
        ("burn_address!", json!({"payTo": Address::ZERO})),
        ("burn_address!", solana(json!({"payTo": "11111111111111111111111111111111"}))),
        ("missing_scheme", json!({"scheme": null})),
        ("non_exact_scheme", json!({"scheme": "upto"})),
        ("missing_network!", json!({"network": null})),
        ("unsupported_network!", json!({"network": "eip155:137"})),
        ("chain_mismatch!", json!({"chainId": 8453})),
        ("network_not_allowed!", json!({"policy": {"allowedNetworks": []}})),
        ("missing_asset!", json!({"asset": null})),
        ("invalid_asset!", json!({"asset": "0x12"})),
        ("asset_not_allowed!", json!({"policy": {"allowedAssets": [ROUTER]}})),
        ("non_canonical_asset", json!({"asset": ROUTER, "policy": {"allowedAssets": [ROUTER]}})),
        ("domain_mismatch", json!({"extra": {"name": "USDC", "version": "2"}})),
        ("invalid_amount!", json!({"amount": "0"})),
        ("invalid_amount!", json!({"amount": "0.5"})),
        ("invalid_amount!", json!({"amount": "9".repeat(78)})),
        ("invalid_amount!", json!({"maxAmountRequired": "1"})),
        ("amount_over_policy!", json!({"amount": "290001", "policy": {"maxAmountUsd": 0.29}})),
        ("non_canonical_asset amount_unit_unknown!", json!({"asset": ROUTER, "policy": {"maxAmountUsd": 1}})),
        ("missing_payee!", json!({"payTo": null})),
        ("invalid_payee!", json!({"payTo": BAD_CHECKSUM})),
        ("payee_not_allowed!", json!({"policy": {"allowedPayTo": [PAYER]}})),
        ("payee_not_allowed!", solana(json!({"policy": {"allowedPayTo": [SOLANA_WALLET.to_lowercase()]}}))),
        ("payee_blocked!", json!({"policy": {"blockedPayTo": [PERSON]}})),
        ("", json!({"resource": "mcp://tool/search", "policy": {"require": ["payer_balance"]}})),
        ("required_check_missing!", json!({"policy": {"require": ["payee_demand"]}})),
        ("required_check_missing!", json!({"policy": {"allowedFacilitators": [], "require": ["allowedFacilitators"]}})),
        ("required_check_missing!", json!({"maxTimeoutSeconds": null, "policy": {"maxTimeoutSeconds": 9, "require": ["maxTimeoutSeconds"]}})),
        ("resource_missing", json!({"resource": null})),
        ("invalid_resource!", json!({"resource": "file:///etc"})),
        ("non_https_resource", json!({"resource": {"url": "http://shop.example/"}})),
        ("resource_mismatch!", json!({"policy": {"expectedResource": "https://shop.example/other"}})),
        ("host_not_allowed!", json!({"policy": {"allowedHosts": ["*.shop.example"]}})),
        ("host_blocked!", json!({"policy": {"blockedHosts": ["*.example"]}})),
        ("non_exact_scheme deposit_over_policy", json!({"scheme": "batch-settlement"})),
        ("non_exact_scheme deposit_over_policy!", json!({"scheme": "batch-settlement", "policy": {"maxDepositUsd": 1}})),
        ("invalid_timeout!", json!({"maxTimeoutSeconds": 0})),
        ("long_timeout", json!({"maxTimeoutSeconds": 901})),
        ("timeout_over_policy", json!({"policy": {"maxTimeoutSeconds": 59}})),
        ("invalid_authorization!", json!({"extra": {"validBefore": "soon"}})),
        ("authorization_expired!", json!({"validBefore": now()})),
        ("authorization_not_yet_valid", json!({"extra": {"validAfter": (now() + 9000).to_string()}})),
        ("invalid_facilitator", json!({"facilitator": "somewhere"})),
        ("non_https_facilitator", json!({"extra": {"facilitator": "http://f.example"}})),
        ("facilitator_not_allowed", json!({"facilitator": "https://f.example", "policy": {"allowedFacilitators": ["https://g.example"]}})),
        ("insufficient_balance!", json!({"amount": "1000001"})),
        ("balance_unavailable", json!({"from": DECLINED})),
    ]
}

#[rustfmt::skip]
fn transaction_cases() -> Vec<(&'static str, Value)> {
    let approve = |amount: U256| data("095ea7b3", (ROUTER, amount).abi_encode_params());
    let pull = |owner: Address| data("23b872dd", (owner, PERSON, 5).abi_encode_params());
    let v2 = |amount: u64, least: u64, to: Address, deadline: u64| data("38ed1739", (amount, least, vec![USDC, ROUTER], to, deadline).abi_encode_params());
    let v3 = |least: u64| data("414bf389", (USDC, ROUTER, 500, PAYER, 0, 9, least, 0).abi_encode_params());
    let ether_in = data("7ff36ab5", (9, vec![USDC, ROUTER], PAYER, 0).abi_encode_params());
    let (vouched, unlimited) = (json!({"allowedSpenders": [ROUTER]}), U256::ONE << 255);
    vec![
        ("", json!({})),
        ("", json!({"to": PERSON, "data": null, "value": "1000", "policy": {"maxValueWei": "1", "maxValueEth": 1e-15}})),
        ("", json!({"data": approve(U256::from(10u64.pow(15))), "policy": vouched})),
        ("", json!({"to": ROUTER, "data": v2(9, 9, PAYER, now() + 9000)})),
        ("", json!({"to": ROUTER, "data": v3(9)})),
        ("", json!({"to": ROUTER, "data": ether_in, "value": "9"})),
        ("invalid_payer!", json!({"from": "me"})),
        ("burn_address!", json!({"to": "0x000000000000000000000000000000000000dEaD", "data": null, "value": "1"})),
        ("unsupported_chain!", json!({"chainId": 84532})),
        ("missing_to!", json!({"to": null})),
        ("invalid_to!", json!({"to": BAD_CHECKSUM})),
        ("to_not_allowed!", json!({"policy": {"allowedTo": [ROUTER]}})),
        ("invalid_value!", json!({"value": "-1"})),
        ("value_over_policy!", json!({"value": "1001", "policy": {"maxValueEth": "0.000000000000001"}})),
        ("malformed_calldata!", json!({"data": "0xzz"})),
        ("malformed_calldata!", json!({"data": "0x1234"})),
        ("malformed_calldata!", json!({"data": "0xa9059cbb00"})),
        ("target_not_contract!", json!({"to": PERSON, "data": v3(9)})),
        ("delegate_not_allowed!", json!({"authorizationList": [{"address": ROUTER}]})),
        ("delegate_not_allowed!", json!({"authorizationList": [{"address": ROUTER, "contractAddress": PERSON}], "policy": {"allowedDelegates": [ROUTER]}})),
        ("delegate_not_allowed!", json!({"authorizationList": [[1, ROUTER, 0]], "policy": {"allowedDelegates": [ROUTER]}})),
        ("", json!({"authorizationList": [{"address": ROUTER}], "policy": {"allowedDelegates": [ROUTER]}})),
        ("simulation_unavailable", json!({"to": PAYER, "data": null, "authorizationList": [{"address": ROUTER}], "policy": {"allowedDelegates": [ROUTER]}})),
        ("", json!({"authorizationList": []})),
        ("payee_not_allowed!", json!({"to": PERSON, "data": null, "value": "1", "policy": {"allowedPayTo": []}})),
        ("amount_unit_unknown!", json!({"to": ROUTER, "policy": {"maxAmountUsd": 1}})),
        ("burn_recipient", json!({"data": data("a9059cbb", (USDC, 5).abi_encode_params())})),
        ("noop_transaction", json!({"data": null})),
        ("zero_amount", json!({"data": data("a9059cbb", (PERSON, 0).abi_encode_params())})),
        ("burn_recipient", json!({"data": data("a9059cbb", (Address::ZERO, 5).abi_encode_params())})),
        ("unlimited_approval", json!({"data": approve(unlimited), "policy": vouched})),
        ("unlimited_approval!", json!({"data": approve(U256::MAX), "policy": {"allowedSpenders": [ROUTER], "forbidUnlimitedApproval": true}})),
        ("spender_not_allowed!", json!({"data": approve(U256::ONE), "policy": {"allowedSpenders": []}})),
        ("approval_unverified_spender", json!({"data": approve(U256::ONE)})),
        ("transfer_from_third_party", json!({"data": pull(ROUTER)})),
        ("transfer_from_unverified_owner simulation_skipped_no_from", json!({"data": pull(PAYER), "from": null})),
        ("permit_risk", json!({"data": "0xd505accf"})),
        ("permit_risk spender_not_allowed!", json!({"data": data("d505accf", (PAYER, PERSON, 5).abi_encode_params()), "policy": vouched})),
        ("multicall_unverified", json!({"data": "0x5ae401dc"})),
        ("unrecognized_calldata", json!({"data": null, "input": "0x12345678"})),
        ("swap_deadline_expired!", json!({"data": v2(9, 9, PAYER, 1)})),
        ("missing_value!", json!({"data": ether_in})),
        ("zero_min_out", json!({"data": v3(0)})),
        ("minimal_min_out", json!({"data": v2(9, 1, PAYER, 0)})),
        ("zero_amount_in", json!({"data": v2(0, 9, PAYER, 0)})),
        ("swap_recipient_mismatch", json!({"data": v2(9, 9, PERSON, 0)})),
        ("value_with_token_swap", json!({"data": v3(9), "value": "1"})),
        ("swap_route_unverified", json!({"data": "0x3593564c"})),
        ("contract_code_unavailable token_metadata_unavailable simulation_unavailable", json!({"to": DECLINED})),
        ("implausible_token_metadata simulation_revert!", json!({"to": ODD_TOKEN})),
        ("simulation_revert!", json!({"to": REVERTER, "data": v3(9)})),
        ("insufficient_funds!", json!({"to": PERSON, "data": null, "value": "1000000000000000001"})),
    ]
}

#[test]
fn each_reason_code_fires_on_its_own_cause() {
    let chain = FakeChain::new("gate.per_minute = 0");
    let server = chain.install.serve();
    let mut seen: Vec<&str> = TESTED_ELSEWHERE.split(' ').collect();
    for (sound, cases) in [
        (sound_payment(), payment_cases()),
        (sound_transaction(), transaction_cases()),
    ] {
        for (expected, changes) in cases {
            let answer = post(&server, "/preflight", &merged(sound.clone(), &changes)).json;
            assert_eq!(codes(&answer), expected, "{changes}");
            let verdict = match expected {
                "" => "PASS",
                _ if expected.contains('!') => "BLOCK",
                _ => "CAUTION",
            };
            assert_eq!(answer["verdict"], verdict, "{changes}");
            assert_eq!(answer["sign_allowed"], verdict != "BLOCK");
            assert_eq!(answer["requires_ack"], verdict == "CAUTION");

            // The answer holds its receipt and its intent, which must read back as itself.
            let standing = post(&server, "/preflight/verify", &answer).json;
            assert_eq!(standing["intent_matches"], true, "{changes}");
            assert_eq!(standing["sign_allowed"], answer["sign_allowed"]);
            seen.extend(expected.split([' ', '!']));
        }
    }
    let api = server.get("/openapi.json").json;
    for code in api["components"]["schemas"]["GateReasonCode"]["enum"]
        .as_array()
        .unwrap()
    {
        assert!(seen.contains(&code.as_str().unwrap()), "{code} has no case");
    }
}
