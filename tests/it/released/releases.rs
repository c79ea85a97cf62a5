//! How the recorded releases differ.

use coldread::sim::Scripted;

use super::chain::{chain, chain_with_schemes};

pub struct Release {
    pub version: &'static str,
    /// Of the names and contents of all its files.
    pub digest: &'static str,
    /// Its default rules, which today's binary must be asked for by name.
    pub demand_rules: &'static str,
    /// The simulated chain that it indexed.
    pub chain: fn() -> Scripted,
    /// Each report's name, anchor state and verdict on demand. Only the first three have proofs.
    pub reports: &'static [(&'static str, &'static str, &'static str)],
    pub exported_tables: &'static [&'static str],
    /// The columns of its exports that follow the default rules, and so may have other values today.
    pub judged_columns: &'static [&'static str],
}

pub const V0_1_0: Release = Release {
    version: "0.1.0",
    digest: "801bedb1e2e747d56f5553b5350d44d17cde7c7ab67715c1e831af10e744702d",
    demand_rules: "demand/1",
    chain,
    reports: &[
        ("short-history", "confirmed", "outside_demand"),
        ("honest", "confirmed", "outside_demand"),
        ("dealer", "stamped", "self_dealt"),
        ("fleet", "pending", "concentrated"),
        ("ring", "pending", "outside_demand"),
    ],
    exported_tables: &["transfers", "payments", "payers", "sellers"],
    judged_columns: &["verdict", "customers", "returning_customers"],
};

pub const V0_2_0: Release = Release {
    version: "0.2.0",
    digest: "7119f21c8373ff96ff8ba1b6b4f25847ab2b2b2a56b89963f640f6db188224a7",
    demand_rules: "demand/2",
    chain: chain_with_schemes,
    reports: &[
        ("short-history", "confirmed", "incomplete"),
        ("honest", "confirmed", "outside_demand"),
        ("dealer", "stamped", "self_dealt"),
        ("fleet", "pending", "concentrated"),
        ("ring", "pending", "self_dealt"),
        ("channels", "pending", "too_little_evidence"),
        ("escrows", "pending", "too_little_evidence"),
        ("routed", "pending", "too_little_evidence"),
        ("channel-ring", "pending", "self_dealt"),
        ("old-channels", "pending", "incomplete"),
        ("gateway", "pending", "incomplete"),
        ("several-pay-tos", "pending", "outside_demand"),
        ("with-query", "pending", "outside_demand"),
        ("with-body", "pending", "too_little_evidence"),
    ],
    exported_tables: &["transfers", "payments", "sales", "payers", "sellers"],
    judged_columns: &["standing", "outside_units", "own_units", "unjudged_units"],
};

/// Prints each version first, so that a failed test's output says which one failed.
pub fn for_each_release(test: impl Fn(&Release)) {
    for release in [V0_1_0, V0_2_0] {
        println!("release {}", release.version);
        test(&release);
    }
}
