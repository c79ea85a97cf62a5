//! The order of imports that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A module imports only from those after it.
const ORDER: &str = "fuzz cli daemon sim api app admin directory agents decision trade selfcheck verify anchor \
                     report sellers payers indexer store x402 chain net db config util";

type Module = Vec<String>;

/// Each module's source, without its tests and comments.
fn sources() -> BTreeMap<Module, String> {
    fn walk(folder: &Path, parent: &Module, found: &mut BTreeMap<Module, String>) {
        for entry in folder.read_dir().unwrap() {
            let path = entry.unwrap().path();
            let mut module = parent.clone();
            match path.file_stem().unwrap().to_str().unwrap() {
                "tests" | "lib" | "main" => continue,
                "mod" => {}
                name => module.push(name.to_owned()),
            }
            if path.is_dir() {
                walk(&path, &module, found);
            } else if path.extension().is_some_and(|kind| kind == "rs") {
                let text = std::fs::read_to_string(path).unwrap();
                let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
                let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
                found.insert(module, Vec::from_iter(lines).join("\n"));
            }
        }
    }
    let mut found = BTreeMap::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    walk(&root, &Module::new(), &mut found);
    found
}

/// The paths that start with `crate` or `super`, made absolute. Of a braced list, each item's start.
fn imports(module: &Module, code: &str) -> Vec<Module> {
    let is_in_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
    let mut paths = Vec::new();
    let mut rest = code;
    while let Some(start) = rest.find(is_in_path) {
        let length = rest[start..].find(|letter| !is_in_path(letter));
        let (word, after) = rest[start..].split_at(length.unwrap_or(rest.len() - start));
        rest = after;
        if !word.starts_with("crate::") && !word.starts_with("super::") {
            continue;
        }
        match after
            .strip_prefix('{')
            .and_then(|list| list.split_once('}'))
        {
            Some((list, _)) => {
                paths.extend(list.split(',').map(|item| word.to_owned() + item.trim()))
            }
            None => paths.push(word.to_owned()),
        }
    }
    let absolute = |path: &String| {
        let mut whole = module.clone();
        for part in path.split("::").filter(|part| !part.is_empty()) {
            match part {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                name => whole.push(name.to_owned()),
            }
        }
        whole
    };
    paths.iter().map(absolute).collect()
}

#[test]
fn a_layer_imports_only_from_those_below_it() {
    let rank = |name: &str| ORDER.split(' ').position(|layer| layer == name);
    let mut upward = BTreeSet::new();
    for (module, code) in sources() {
        let own = rank(&module[0]).unwrap_or_else(|| panic!("{module:?} has no place"));
        for import in imports(&module, &code) {
            let layer = import.first().and_then(|name| rank(name));
            if layer.is_some_and(|layer| layer < own) {
                upward.insert(format!("{} -> {}", module.join("::"), import.join("::")));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn sibling_modules_import_each_other_in_no_circle() {
    let sources = sources();
    let mut edges = BTreeSet::new();
    for (module, code) in &sources {
        for import in imports(module, code) {
            let shared = module
                .iter()
                .zip(&import)
                .take_while(|(a, b)| a == b)
                .count();
            if let (Some(from), Some(to)) = (module.get(..=shared), import.get(..=shared))
                && sources.contains_key(to)
            {
                edges.insert((from.join("::"), to.join("::")));
            }
        }
    }
    assert!(edges.len() > 100);
    // An import is in a circle only if its target imports something, and its source is imported.
    loop {
        let before = edges.clone();
        edges.retain(|(from, to)| {
            before.iter().any(|edge| edge.0 == *to) && before.iter().any(|edge| edge.1 == *from)
        });
        if edges.len() == before.len() {
            break;
        }
    }
    assert!(edges.is_empty(), "{edges:#?}");
}

#[test]
fn only_the_api_speaks_http_and_only_the_commands_have_flags() {
    for (module, code) in sources() {
        let may = |layers: &[&str]| layers.contains(&module[0].as_str());
        assert!(
            may(&["api", "sim", "fuzz"]) || !code.contains("axum"),
            "{module:?}"
        );
        assert!(may(&["cli"]) || !code.contains("clap"), "{module:?}");
    }
}

/// USDC's logs alone show a router or a collector where the seller is, and miss other schemes.
#[test]
fn only_the_summary_and_demand_1_read_raw_flows() {
    let below_the_rules = ["store", "indexer"];
    let whole_transfers = ["admin::export", "admin::doctor"];
    let frozen_rules = ["payers::summary", "payers::demand::v1"];
    // Each of these has the one call that it makes on behalf of the frozen rules.
    let shared_with_frozen_rules = [
        ("payers::reach", "each_raw_recipient("),
        ("payers::demand::buyers", "raw_payees_up_to::"),
        ("payers::demand::version", "raw_flows("),
    ];
    for (module, code) in sources() {
        let name = module.join("::");
        let is_in = |places: &[&str]| places.iter().any(|place| name.starts_with(place));
        if is_in(&below_the_rules) || is_in(&frozen_rules) {
            continue;
        }
        for call in ["raw_flows(", "each_raw_recipient(", "raw_payees_up_to::"] {
            let allowed = usize::from(shared_with_frozen_rules.contains(&(&name, call)));
            let calls = code.matches(call).count();
            assert!(calls <= allowed, "{name} calls {call}; read `sales()`");
        }
        for call in ["index.each_transfer(", ".transfers_in("] {
            let is_allowed = is_in(&whole_transfers) || !code.contains(call);
            assert!(is_allowed, "{name} calls {call}; read `sales()`");
        }
    }
}

#[test]
fn trade_never_reads_the_index() {
    for (module, code) in sources() {
        for import in imports(&module, &code) {
            let is_index = |layer: &String| ["payers", "indexer", "store"].contains(&&**layer);
            let reads_it = module[0] == "trade" && import.first().is_some_and(is_index);
            assert!(!reads_it, "{module:?} imports {import:?}");
        }
    }
}
