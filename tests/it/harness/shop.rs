//! An installation whose outbound settings lead to one simulated seller.

use std::sync::Arc;

use alloy::primitives::Address;
use coldread::sim::web::{Page, Web, seller};
use coldread::sim::{Node, Scripted, wallet};
use serde_json::Value;

use super::{Install, base_chain};

pub const URL: &str = "https://shop.example/api";
pub const PLACE: &str = "shop.example/api";

pub struct Shop {
    pub web: Web,
    pub install: Install,
    pub chain: Arc<Scripted>,
    pub node: Node,
    _runtime: tokio::runtime::Runtime,
}

pub fn pay_to() -> Address {
    wallet("shop")
}

pub fn terms() -> Value {
    seller::terms(URL, pay_to())
}

impl Shop {
    /// The seller starts with sound terms.
    pub fn open(settings: &str) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let web = runtime
            .block_on(Web::start(&["shop.example", "other.example"]))
            .unwrap();
        let (chain, node) = base_chain();
        let shop = Self {
            web,
            install: Install::on(&node, ""),
            chain,
            node,
            _runtime: runtime,
        };
        shop.configure(&shop.node.url(), settings);
        shop.sell(&terms());
        shop
    }

    /// Writes the settings anew, as `Install::configure` does.
    pub fn configure(&self, rpc_url: &str, settings: &str) {
        let outbound = self.web.settings(self.install.path()).unwrap();
        let short = "indexer.backfill = '10m'\npayers.window = '5m'";
        self.install.configure(
            &[rpc_url.to_owned()],
            &format!("{short}\n{settings}\n{outbound}"),
        );
    }

    pub fn sell(&self, terms: &Value) {
        self.web.serve(PLACE, Page::payment_required(terms));
    }

    /// Checks the seller from the command line, and saves the answer as `report.json`.
    pub fn save_report(&self) -> Value {
        let answer = self.install.json(&["check", URL]);
        self.write("report.json", answer.to_string());
        answer
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.install.path().join(name), bytes).unwrap();
    }
}

/// The ids of a report's signals, with spaces between them.
pub fn signal_ids(answer: &Value) -> String {
    let signals = answer["report"]["signals"].as_array().unwrap().iter();
    signals
        .map(|signal| signal["id"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}
