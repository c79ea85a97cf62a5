//! Whole checks of simulated sellers: a seller goes in, a report comes out.

mod fetching;
mod hostile;
mod identity;
mod lint;
mod offers;
mod outside;
mod schemes;
mod stock_client;
mod store;
mod unread;

use std::time::Duration;

use alloy::primitives::Address;
use chrono::DateTime;
use serde_json::{Value, json};

use super::*;
use crate::db::DatabaseFile;
use crate::net::OperatorClient;
use crate::sim::web::seller::{self, OfferKey};
use crate::sim::web::{Page, Web};
use crate::util::json::items;

const HOST: &str = "shop.example";
const PLACE: &str = "shop.example/api";
const URL: &str = "https://shop.example/api";
/// The seed of the key whose address is the shop's payTo.
const WALLET: u8 = 1;

fn pay_to() -> Address {
    OfferKey::address(WALLET)
}

fn terms() -> Value {
    seller::terms(URL, pay_to())
}

fn request(input: Value) -> Result<CheckRequest, String> {
    CheckRequest::parse(crate::util::input::read(input).map_err(|error| error.0)?)
}

fn asker() -> Asker {
    Asker {
        transport: "http",
        client: "script",
        caller: "192.0.2.7".into(),
        is_exempt: false,
    }
}

/// A checker without an index, which can reach only its own simulated web.
struct Rig {
    web: Web,
    checker: Arc<Checker>,
    folder: tempfile::TempDir,
}

impl Rig {
    async fn new() -> Self {
        Self::with(&[HOST, "other.example"], "").await
    }

    /// `extra` starts inside `[outbound.connect_to]`.
    async fn with(hosts: &[&str], extra: &str) -> Self {
        let (web, folder) = (
            Web::start(hosts).await.unwrap(),
            tempfile::tempdir().unwrap(),
        );
        let outbound = web.settings(folder.path()).unwrap();
        let extra = extra.replace("WEB", &web.http.to_string());
        let file = folder.path().join("config.toml");
        std::fs::write(
            &file,
            format!("[rpc]\n1 = '{}'\n{outbound}{extra}", web.registry_url()),
        )
        .unwrap();
        let config = config::load(Some(&file)).unwrap();
        let guard = Guard::new(&config.outbound).unwrap();
        let chains = Chains::new(&config, &OperatorClient::new().unwrap());
        let store = ReportStore::new(DatabaseFile::new(DATABASE, &config.data_dir), &config);
        let checker = Checker::open(&config, guard.into(), chains.into(), store.into()).unwrap();
        Self {
            web,
            checker,
            folder,
        }
    }

    async fn try_check(&self, input: Value) -> Result<Checked, CheckError> {
        let request = request(input).unwrap();
        Ok(self.checker.check(request, asker(), None).await?.1)
    }

    async fn check(&self, input: Value) -> Value {
        json!(self.try_check(input).await.unwrap())["report"].take()
    }

    async fn check_page(&self, page: Page) -> Value {
        self.web.serve(PLACE, page);
        self.check(json!({ "url": URL })).await
    }

    async fn check_terms(&self, terms: &Value) -> Value {
        self.check_page(Page::payment_required(terms)).await
    }

    /// A report as it would have been at another time.
    async fn check_at(&self, input: Value, time: DateTime<Utc>) -> Value {
        let Checker {
            guard,
            registries,
            settings,
            ..
        } = &*self.checker;
        let (session, request) = (
            Session::new(guard, Duration::from_secs(60)),
            request(input).unwrap(),
        );
        let (mut evidence, payers) =
            CheckEvidence::gather(&session, registries, &self.checker.contracts, None, request)
                .await
                .unwrap();
        evidence.checked_at = time;
        json!(Report::judge(&evidence, payers, settings, String::new()))
    }
}

fn labels(list: &Value, keep: impl Fn(&str) -> bool) -> String {
    let label = |item: &Value| {
        format!(
            "{}:{}",
            item["id"].as_str().unwrap(),
            item["severity"].as_str().unwrap()
        )
    };
    items(list)
        .iter()
        .map(label)
        .filter(|label| keep(label))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The signals whose id starts with `letter`, such as `E001:red E005:red`.
fn signals(report: &Value, letter: char) -> String {
    labels(&report["signals"], |label| label.starts_with(letter))
}

/// The lint errors and warnings, such as `X115:error X005:warn`.
fn faults(report: &Value) -> String {
    let findings = &report["parts"]["endpoint"]["findings"];
    assert!(items(findings).iter().all(|finding| finding["fix"] != ""));
    labels(findings, |label| !label.ends_with("info"))
}

fn finding<'a>(report: &'a Value, id: &str) -> &'a Value {
    let findings = items(&report["parts"]["endpoint"]["findings"]);
    findings
        .iter()
        .find(|finding| finding["id"] == id)
        .unwrap_or(&Value::Null)
}

#[track_caller]
fn assert_finds(report: &Value, id: &str, words: &str) {
    let message = finding(report, id)["message"].to_string();
    assert!(message.contains(words), "{id}: {message}");
}

/// `value` with each member of `changes` set; a null removes it.
fn edited(value: &Value, changes: &Value) -> Value {
    let mut object = value.as_object().unwrap().clone();
    object.extend(changes.as_object().unwrap().clone());
    object.retain(|_, value| !value.is_null());
    object.into()
}

fn terms_with_entry(changes: Value) -> Value {
    edited(
        &terms(),
        &json!({ "accepts": [edited(&terms()["accepts"][0], &changes)] }),
    )
}
