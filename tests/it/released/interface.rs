//! Every command, flag, setting, route, field and tool of each release is still there.

use std::collections::BTreeSet;

use coldread::sim::web::Page;
use serde_json::{Value, json};

use super::compare::assert_same_shape;
use super::{NO_ENDPOINT, TIMELESS, for_each_release, text, write};
use crate::harness::shop::{Shop, URL};
use crate::harness::{Install, eventually, with_node};

/// What callers may rely on, one thing to a line.
type Promises = BTreeSet<String>;

#[track_caller]
fn assert_kept(released: &Promises, today: &Promises, what: &str) {
    assert!(!released.is_empty(), "{what}");
    let lost: Vec<_> = released.difference(today).collect();
    assert!(lost.is_empty(), "{what} has lost {lost:#?}");
}

/// The flags, listed values and environment variables that a help text names.
fn names_in_help<'a>(lines: impl Iterator<Item = &'a str>) -> Promises {
    let mut names = Promises::new();
    for line in lines.map(str::trim) {
        let words = line.split([' ', ',']).filter(|word| !word.is_empty());
        let flags = words
            .clone()
            .take_while(|word| word.starts_with('-') && *word != "-");
        let is_variable = |word: &&str| {
            word.contains('_')
                && word
                    .chars()
                    .all(|c| c == '_' || c.is_ascii_uppercase() || c.is_ascii_digit())
        };
        let listed = line.split_once("[possible values: ").map(|(_, rest)| rest);
        let listed = listed
            .into_iter()
            .flat_map(|rest| rest.trim_end_matches(']').split(", "));
        let explained = line
            .strip_prefix("- ")
            .and_then(|rest| rest.split(':').next());
        let found = flags
            .chain(words.filter(is_variable))
            .chain(listed)
            .chain(explained);
        names.extend(found.map(str::to_owned));
    }
    names
}

#[test]
fn commands_and_flags() {
    for_each_release(|release| {
        let install = Install::new(&[NO_ENDPOINT.into()], "");
        for (command, help) in release
            .read_json("interface/commands.json")
            .as_object()
            .unwrap()
        {
            let args: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
            let today = install.run(&args);
            assert_eq!(today.code, 0, "{command}: {today:?}");
            let released = names_in_help(help.as_array().unwrap().iter().map(text));
            assert_kept(&released, &names_in_help(today.stdout.lines()), command);
        }
    });
}

/// `keys show` loads the settings, and contacts none of the hosts in them.
#[test]
fn settings() {
    for_each_release(|release| {
        let install = release.offline("full", "");
        let show_keys = |settings: Vec<u8>| {
            write(&install.path().join("config.toml"), settings);
            install.run(&["keys", "show"])
        };
        for file in ["interface/config.toml", "interface/optional-settings.toml"] {
            // The changelog's one step for a settings file is to delete this line.
            let released = String::from_utf8(release.read(file)).unwrap();
            let removed = released
                .lines()
                .find(|line| line.starts_with("ipfs_gateway ="));
            if removed.is_some() {
                show_keys(released.clone().into()).assert_fails(2, "reports.ipfs_gateway:");
            }
            let ran = show_keys(
                removed
                    .map_or(released.clone(), |line| released.replace(line, ""))
                    .into(),
            );
            assert!(ran.code == 0 && ran.stdout.contains("retired"), "{ran:?}");
        }
        show_keys("[indexer]\nback_fill = '1h'".into()).assert_fails(2, "back_fill");
    });
}

/// The fields and values that a schema allows, by their paths, whatever its types are called.
struct Flattener<'a> {
    document: &'a Value,
    /// An input's optional fields must stay optional.
    is_input: bool,
    promises: &'a mut Promises,
    references: Vec<&'a str>,
}

fn flatten(document: &Value, schema: &Value, at: &str, is_input: bool, promises: &mut Promises) {
    promises.insert(at.to_owned());
    let mut flattener = Flattener {
        document,
        is_input,
        promises,
        references: Vec::new(),
    };
    flattener.add(schema, at);
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

impl<'a> Flattener<'a> {
    fn add(&mut self, schema: &'a Value, at: &str) {
        if !schema.is_object() {
            return;
        }
        if let Some(reference) = schema["$ref"].as_str()
            && !self.references.contains(&reference)
            && let Some(target) = self.document.pointer(reference.trim_start_matches('#'))
        {
            self.references.push(reference);
            self.add(target, at);
            self.references.pop();
        }
        for value in items(&schema["enum"]).chain(schema.get("const")) {
            self.promises.insert(format!("{at} = {value}"));
        }
        for (name, field) in members(&schema["properties"]) {
            let at = format!("{at}.{name}");
            if self.is_input && !items(&schema["required"]).any(|required| required == name) {
                self.promises.insert(format!("{at} is optional"));
            }
            self.add(field, &at);
            self.promises.insert(at);
        }
        for combination in ["oneOf", "anyOf", "allOf"] {
            items(&schema[combination]).for_each(|part| self.add(part, at));
        }
        self.add(&schema["items"], &format!("{at}[]"));
        self.add(&schema["additionalProperties"], &format!("{at}.*"));
    }
}

fn promises_of_api(api: &Value) -> Promises {
    let mut promises = Promises::new();
    for (path, methods) in members(&api["paths"]) {
        for (method, operation) in members(methods) {
            let route = format!("{method} {path}");
            for parameter in items(&operation["parameters"]) {
                let at = format!("{route} takes {}", text(&parameter["name"]));
                flatten(api, &parameter["schema"], &at, true, &mut promises);
                if parameter["required"] != true {
                    promises.insert(format!("{at} is optional"));
                }
            }
            for (media, body) in members(&operation["requestBody"]["content"]) {
                let at = format!("{route} takes {media} ");
                flatten(api, &body["schema"], &at, true, &mut promises);
            }
            for (status, response) in members(&operation["responses"]) {
                promises.insert(format!("{route} gives {status}"));
                for (media, body) in members(&response["content"]) {
                    let at = format!("{route} gives {status} {media} ");
                    flatten(api, &body["schema"], &at, false, &mut promises);
                }
            }
        }
    }
    promises
}

fn promises_of_tools(tools: &Value) -> Promises {
    let mut promises = Promises::new();
    for tool in items(tools) {
        let (name, input) = (text(&tool["name"]), &tool["inputSchema"]);
        flatten(input, input, name, true, &mut promises);
    }
    promises
}

fn metric_names(exposition: &[u8]) -> Promises {
    let lines = std::str::from_utf8(exposition).unwrap().lines();
    let types = lines.filter_map(|line| line.strip_prefix("# TYPE "));
    types.map(str::to_owned).collect()
}

#[test]
fn documented_routes_and_their_fields() {
    for_each_release(|release| {
        let install = release.offline("full", "");
        let released = promises_of_api(&release.read_json("interface/openapi.json"));
        let deep =
            "get /v1/demand/{addresses} gives 200 application/json .demand.buyers[].standing";
        assert!(released.contains(&format!("{deep} = \"seller_funded\"")));
        let today = promises_of_api(&install.serve().get("/openapi.json").json);
        assert_kept(&released, &today, "the API");
    });
}

#[test]
fn tools_and_their_arguments() {
    for_each_release(|release| {
        let install = release.offline("full", "");
        let released = promises_of_tools(&release.read_json("interface/tools.json"));
        assert!(released.contains("coldread_demand.window is optional"));
        let listing = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
        let today = install.serve().post("/mcp", &listing).json;
        assert_kept(
            &released,
            &promises_of_tools(&today["result"]["tools"]),
            "MCP",
        );
    });
}

#[test]
fn pages_plain_routes_and_metrics() {
    for_each_release(|release| {
        let (_, node) = with_node((release.chain)());
        let (install, shop) = (Install::on(&node, ""), Shop::open(""));
        // The directory's routes show a list and a monitored URL only while the settings name them.
        let list = shop.web.handle_plain("/list", |_| Page::status(503));
        let watched = format!("directory.sources = ['{list}']\nmonitor.urls = ['{URL}']");
        let outbound = shop.web.settings(install.path()).unwrap();
        install.configure(&[node.url()], &format!("{TIMELESS}{watched}\n{outbound}"));
        release.add_data(&install, "full");
        let server = install.serve();
        for route in release.read_list("interface/routes.json") {
            let path = text(&route["path"]);
            // The ranking and readiness take a moment.
            let today = eventually(|| match server.get(path) {
                reply if reply.status == 503 => Err(format!("{path}: {}", reply.json)),
                reply => Ok(reply),
            });
            assert_eq!(today.status, 200, "{path}");
            assert_eq!(
                today.headers["content-type"],
                text(&route["content_type"]),
                "{path}"
            );
            assert_same_shape(&route["json"], &today.json, path);
        }
        let today = metric_names(&server.get("/metrics").bytes);
        assert_kept(
            &metric_names(&release.read("interface/metrics.txt")),
            &today,
            "/metrics",
        );
    });
}
