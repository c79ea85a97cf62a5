//! ERC-8004 reads against a real EVM, whose reverts and empty answers a mock could get wrong.

use std::process::Command;

use alloy::primitives::{Address, address};
use coldread::sim::web::Agent;
use serde_json::json;

use super::anvil::Anvil;
use super::rig;
use crate::harness::shop::{Shop, URL, pay_to};
use crate::model::assert_has;

const REGISTRY: Address = address!("0x8004A169FB4a3325136EB29fA0ceB6D2e539a432");

alloy::sol! {
    function register(string uri, address wallet);
}

#[test]
#[ignore = "outside check: needs anvil and solc"]
fn an_agent_is_read_from_a_real_chain() {
    let (anvil, shop) = (Anvil::with_usdc(), Shop::open(""));
    shop.configure(&anvil.url, "");
    let identity = |id| {
        shop.install.json(&["check", URL, "--agent-id", id])["report"]["parts"]["erc8004"].take()
    };
    assert_eq!(
        identity("0")["status"],
        "rpc_error",
        "there is no registry yet"
    );

    let mut solc = Command::new(rig("node_modules/.bin/solcjs"));
    solc.current_dir(rig(""))
        .args(["--bin", "Registry.sol", "-o"]);
    assert!(solc.arg(shop.install.path()).status().unwrap().success());
    let code = std::fs::read_to_string(shop.install.path().join("Registry_sol_Registry.bin"));
    let deployed = anvil.deploy(code.unwrap().parse().unwrap());
    let code = anvil.rpc("eth_getCode", json!([deployed, "latest"]));
    anvil.rpc("anvil_setCode", json!([REGISTRY, code]));
    let (owner, Agent { uri, wallet, .. }) = (anvil.accounts[1], Agent::serving(URL, pay_to()));
    anvil.send(owner, REGISTRY, registerCall { uri, wallet });

    let expected = json!({"status": "found", "owner": owner, "matched_by": "agentWallet", "binding": "registration_only"});
    assert_has(&identity("0"), expected);
    assert_eq!(identity("1")["status"], "not_found");
}
