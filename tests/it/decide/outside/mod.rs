//! The official clients, with the hooks installed from their built packages.

mod agents;
mod buyers;
mod chain;
mod clients;
mod listings;
mod seller;

use std::process::Command;

use crate::harness::{Install, Ran};
use crate::outside::rig;

#[test]
#[ignore = "outside check: needs the MCP clients"]
fn the_official_mcp_clients_hand_a_rate_limit_to_the_model() {
    let install = Install::new(&["http://127.0.0.1:1".into()], "api.queries_per_minute = 1");
    let server = install.serve();
    let mut client = Command::new("node");
    client
        .arg(rig("hooks/limited.mjs"))
        .arg(format!("{}/mcp", server.url));
    let ran = Ran::from(client.output().unwrap());
    assert_eq!(ran.code, 0, "{ran:?}");
}
