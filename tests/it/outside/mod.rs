//! Checks against real programs and the data in `../shared`. `.ci/run` installs what they need.

pub mod anvil;
mod clock;
mod demand;
mod edge_reports;
mod identity;
mod indexing;
mod operations;
mod ots;
mod published_cases;
mod real_sellers;
mod reports;
mod schemes;

use std::path::{Path, PathBuf};
use std::process::Command;

use alloy::primitives::Bytes;

/// A file that `.ci/run` has installed under `tests/rig`.
pub fn rig(path: &str) -> PathBuf {
    let path = Path::new("tests/rig").join(path);
    path.canonicalize()
        .unwrap_or_else(|_| panic!("{} is missing; run .ci/run", path.display()))
}

/// The code that deploys each of these contracts of `tests/rig/FILE.sol`.
pub fn compile<const N: usize>(file: &str, contracts: [&str; N]) -> [Bytes; N] {
    let built = tempfile::tempdir().unwrap();
    let mut solc = Command::new(rig("node_modules/.bin/solcjs"));
    solc.args(["--bin", &format!("{file}.sol"), "-o"]);
    assert!(
        solc.arg(built.path())
            .current_dir(rig("."))
            .status()
            .unwrap()
            .success()
    );
    contracts.map(|name| {
        let code = std::fs::read_to_string(built.path().join(format!("{file}_sol_{name}.bin")));
        code.unwrap().parse().unwrap()
    })
}

pub fn shared_json(path: &str) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(Path::new("../shared").join(path)).unwrap()).unwrap()
}
