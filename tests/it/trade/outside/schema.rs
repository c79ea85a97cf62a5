//! The routes against their own OpenAPI description.

use std::process::Command;

use crate::harness::Ran;
use crate::trade::fake_chain::FakeChain;

#[test]
#[ignore = "outside check: needs schemathesis"]
fn answers_fit_their_schema() {
    let chain = FakeChain::new("gate.per_minute = 0\nmarket.per_minute = 0");
    let server = chain.install.serve();
    // The examples are for Base, whose simulated node runs no contracts.
    let api = server.get("/openapi.json").json.to_string();
    let api = api.replace("8453", "1").replace("cbBTC", "WBTC");
    std::fs::write(chain.install.path().join("api.json"), api).unwrap();
    let flags = "run api.json --checks not_a_server_error,response_schema_conformance \
                 --include-path-regex ^/(preflight|verify|safety|route|quotecheck|depth|usage|info) \
                 --phases examples,fuzzing --max-examples 20 --seed 1 --request-timeout 120 \
                 --suppress-health-check all --no-color --url";
    let mut command = Command::new(std::env::var("SCHEMATHESIS").unwrap_or("schemathesis".into()));
    command.args(flags.split_whitespace()).arg(&server.url);
    let ran = Ran::from(command.current_dir(chain.install.path()).output().unwrap());
    assert_eq!(ran.code, 0, "{}", ran.stdout);
    let passes = server.get("/usage").json["byVerdict"]["PASS"].as_u64();
    assert!(passes > Some(0), "the example never reached the gate");
}
