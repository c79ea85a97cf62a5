//! What an operator does between installing and upgrading.

mod backup;
pub mod doctor;
mod keys;
mod watching;

use crate::harness::{Install, Ran};

#[test]
fn completions_are_printed_for_each_common_shell() {
    let install = Install::new(&["http://127.0.0.1:1".into()], "");
    for shell in ["bash", "zsh", "fish"] {
        let Ran { code, stdout, .. } = install.run(&["completions", shell]);
        assert!(
            code == 0 && stdout.contains("rotate") && stdout.contains("fail-on"),
            "{shell}"
        );
    }
    install.run(&["completions", "cmd"]).assert_fails(2, "bash");
}
