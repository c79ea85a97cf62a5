//! Each release's questions, put again to its index with no endpoint to help.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::compare::{assert_same_shape, assert_same_values};
use super::{Release, V0_1_0, V0_2_0, for_each_release, text};
use crate::harness::{Install, Server};

struct Question {
    /// `payers` or `demand`.
    ask: String,
    addresses: String,
    options: Map<String, Value>,
    answer: Value,
}

fn questions(release: &Release, folder: &str) -> Vec<Question> {
    let question = |mut recorded: Value| {
        let mut options = recorded["options"].as_object().unwrap().clone();
        if recorded["ask"] == "demand" {
            options
                .entry("rules")
                .or_insert(release.demand_rules.into());
        }
        Question {
            ask: text(&recorded["ask"]).into(),
            addresses: text(&recorded["addresses"]).into(),
            answer: recorded["answer"].take(),
            options,
        }
    };
    let recorded = release.read_list(&format!("answers/{folder}.json"));
    recorded.into_iter().map(question).collect()
}

impl Question {
    fn pairs(&self) -> Vec<String> {
        let pair = |(name, value)| format!("{name}={value}").replace('"', "");
        self.options.iter().map(pair).collect()
    }

    fn path(&self) -> String {
        let query = self.pairs().join("&");
        format!("/v1/{}/{}?{query}", self.ask, self.addresses)
    }

    fn by_command(&self, install: &Install) -> Value {
        let flag = |pair: &String| {
            let (name, value) = pair.split_once('=').unwrap();
            format!("--{}={value}", name.replace('_', "-"))
        };
        let flags: Vec<String> = self.pairs().iter().map(flag).collect();
        let mut args = vec![self.ask.as_str(), &self.addresses];
        args.extend(flags.iter().map(String::as_str));
        install.json(&args)
    }

    fn by_tool(&self, server: &Server) -> Value {
        let mut arguments = self.options.clone();
        arguments.insert("address".into(), self.addresses.as_str().into());
        let params = json!({"name": format!("coldread_{}", self.ask), "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        server.post("/mcp", &call).json["result"]["structuredContent"].take()
    }
}

/// The index holds what the release said that it held, and gives the answers that it gave.
#[track_caller]
pub fn assert_answers_as_released(release: &Release, install: &Install, folder: &str) {
    let released = release.read_json(&format!("answers/{folder}-status.json"));
    let status = install.json(&["status"]);
    assert_same_shape(&released, &status, "status");
    for field in ["indexed_block", "transfers", "coverage", "unproven"] {
        assert_same_values(&released[field], &status[field], field);
    }
    if let Some(unread) = released.get("unread_schemes") {
        assert_same_values(unread, &status["unread_schemes"], "unread_schemes");
    }
    for question in questions(release, folder) {
        let today = question.by_command(install);
        assert_same_values(&question.answer, &today, &question.path());
    }
}

#[test]
fn commands_give_the_released_answers() {
    for_each_release(|release| {
        assert_answers_as_released(release, &release.offline("full", ""), "full");
    });
}

#[test]
fn a_watchlist_gives_the_released_answers() {
    for_each_release(|release| {
        let install = release.offline("watchlist", "indexer.scope = 'watchlist'");
        assert_answers_as_released(release, &install, "watchlist");
    });
}

#[test]
fn routes_and_tools_give_the_released_answers() {
    for_each_release(|release| {
        let install = release.offline("full", "");
        let server = install.serve();
        for question in questions(release, "full") {
            let path = question.path();
            assert_same_values(&question.answer, &server.get(&path).json, &path);
            assert_same_values(&question.answer, &question.by_tool(&server), &path);
        }
    });
}

/// The ranking follows the default rules, and so its figures may change.
#[test]
fn the_ranking_keeps_its_shape() {
    for_each_release(|release| {
        let today = release.offline("full", "").json(&["sellers"]);
        assert_same_shape(
            &release.read_json("answers/sellers.json"),
            &today,
            "sellers",
        );
    });
}

#[test]
fn a_pruned_index_still_knows_the_channels_of_its_dropped_blocks() {
    assert_answers_as_released(&V0_2_0, &V0_2_0.offline("pruned", ""), "pruned");
}

/// Their verdicts and shares follow the default rules, but the sums of sales do not.
#[test]
fn the_other_views_keep_their_shape_and_their_sums() {
    let install = V0_2_0.offline("full", "");
    for view in V0_2_0.read_list("answers/views.json") {
        let args = Vec::from_iter(view["args"].as_array().unwrap().iter().map(text));
        let (today, command) = (install.json(&args), args.join(" "));
        assert_same_shape(&view["answer"], &today, &command);
        let sums = match args[0] {
            "buyer" => "/buyer",
            "wallet" => "/wallet/spent",
            "volume" => "/volume/payments",
            _ => continue,
        };
        let [released, today] = [&view["answer"], &today].map(|answer| answer.pointer(sums));
        assert_same_values(released.unwrap(), today.unwrap(), &command);
    }
}

/// The cells of each column.
fn columns(csv: &[u8]) -> BTreeMap<String, Vec<String>> {
    let mut reader = csv::Reader::from_reader(csv);
    let names = reader.headers().unwrap().clone();
    let mut columns = BTreeMap::<String, Vec<String>>::new();
    for row in reader.records() {
        for (name, cell) in names.iter().zip(&row.unwrap()) {
            columns.entry(name.into()).or_default().push(cell.into());
        }
    }
    columns
}

#[test]
fn exports_keep_every_row_and_column() {
    for_each_release(|release| {
        let install = release.offline("full", "");
        for &table in release.exported_tables {
            let (file, about) = (
                format!("{table}.csv"),
                release.read_json(&format!("exports/{table}.json")),
            );
            let window = text(&about["window"]);
            let mut args = vec!["export", table, "--window", window, "--out", &file];
            if let Some(rules) = about["rules"].as_str() {
                args.extend(["--rules", rules]);
            }
            let answer = install.json(&args);
            assert_same_values(&about["answer"], &answer, table);
            let today = columns(&std::fs::read(install.path().join(&file)).unwrap());
            let released = columns(&release.read(format!("exports/{file}")));
            let lost: BTreeSet<_> = released
                .keys()
                .filter(|name| !today.contains_key(*name))
                .collect();
            assert!(lost.is_empty(), "{table} has lost {lost:?}");
            for (name, cells) in released {
                let follows_default_rules =
                    about["rules"].is_null() && release.judged_columns.contains(&name.as_str());
                assert!(
                    follows_default_rules || today[&name] == cells,
                    "{table}.{name}"
                );
            }
        }
    });
}

#[test]
fn nothing_counts_sales_as_whole_before_the_other_schemes_are_read() {
    let install = V0_1_0.offline("full", "");
    let volume = install.json(&["volume"])["volume"].take();
    assert!(
        text(&volume["reason"]).contains("other schemes"),
        "{volume}"
    );
    let days = volume["rows"].as_array().unwrap();
    assert!(!days.is_empty() && days.iter().all(|day| day["payments"].is_null()));
    let sales = install.json(&["export", "sales", "--out=sales.csv", "--allow-partial"]);
    assert_eq!(sales["status"], "partial");
    let payments = install.json(&[
        "export",
        "payments",
        "--out=payments.csv",
        "--allow-partial",
    ]);
    assert_eq!(payments["unread_schemes"], volume["window"]["scheme_gaps"]);
    let rows = columns(&std::fs::read(install.path().join("payments.csv")).unwrap());
    assert!(rows["sale"].iter().all(String::is_empty));
    let wallet = install.json(&["wallet", &rows["buyer"][0]])["wallet"].take();
    assert!(
        text(&wallet["reason"]).contains("other schemes"),
        "{wallet}"
    );
}
