//! Lays the settings file and the environment over the defaults, and checks the result.

use std::path::Path;

use figment::error::Kind;
use figment::providers::Serialized;
use figment::value::{Dict, Map};
use figment::{Figment, Metadata, Profile, Provider};
use toml::{Table, Value};

use super::Config;
use super::example::{self, SHIPPED};
use super::values::{NOT_A_LIST, with_home};
use crate::util::text;

const DEFAULT_FILE: &str = "config.toml";
const ENV_PREFIX: &str = "COLDREAD_";
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl Default for Config {
    fn default() -> Self {
        parse("", std::iter::empty()).expect("the shipped settings are valid")
    }
}

/// Loads `file`, else `./config.toml` if there is one, else the defaults.
pub fn load(file: Option<&Path>) -> Result<Config, ConfigError> {
    let fallback = Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists());
    let env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let Some(file) = file.or(fallback) else {
        let config = parse("", env).map_err(|cause| ConfigError(format!("settings: {cause}")));
        return Ok(config?.with_paths_from(Path::new("")));
    };
    read(&with_home(file), env)
}

/// Loads `file` with no override from the environment.
pub fn load_file_alone(file: &Path) -> Result<Config, ConfigError> {
    read(file, std::iter::empty())
}

fn read(file: &Path, env: impl Iterator<Item = (String, String)>) -> Result<Config, ConfigError> {
    let failed = |cause| ConfigError(format!("settings in {}: {cause}", file.display()));
    let source =
        text::read_file(file, MAX_FILE_BYTES).map_err(|error| failed(error.to_string()))?;
    let config = parse(&source, env).map_err(failed)?;
    Ok(config.with_paths_from(file.parent().unwrap_or(Path::new(""))))
}

pub(super) fn parse(
    source: &str,
    env: impl Iterator<Item = (String, String)>,
) -> Result<Config, String> {
    let (own, mut shipped) = (parse_table(source)?, parse_table(SHIPPED)?);
    let overrides: Vec<_> = env
        .filter_map(|(name, text)| Override::read(name, &text, &shipped))
        .collect();
    match own.get("rpc") {
        Some(Value::Table(_)) => drop(shipped.remove("rpc")),
        Some(_) => {
            return Err("rpc: expected a table, such as [rpc] with 8453 = [\"https://…\"]".into());
        }
        None => {}
    }
    let files = Figment::from(Serialized::defaults(shipped)).merge(Serialized::defaults(own));
    let layers = overrides.into_iter().fold(files, Figment::merge);
    let config: Config = layers.extract().map_err(explain)?;
    config.check()?;
    Ok(config)
}

fn explain(error: figment::Error) -> String {
    let layer = error.metadata.as_ref().map(|layer| &*layer.name);
    let origin = match layer.filter(|name| name.starts_with(ENV_PREFIX)) {
        Some(variable) => format!(" (set by {variable})"),
        None => String::new(),
    };
    let wrong_type = match &error.kind {
        Kind::InvalidType(..) => Some("the value is of the wrong type"),
        Kind::InvalidValue(..) => Some("the value is out of range"),
        Kind::Message(message) if message == NOT_A_LIST => Some(NOT_A_LIST),
        _ => None,
    };
    let cause = match (wrong_type.zip(example::at(&error.path)), &error.kind) {
        (Some((fault, line)), _) => format!("{fault}; for example, {line}"),
        (None, Kind::UnknownField(_, known)) => format!(
            "unknown field; delete it, or correct it to one of: {}. After an upgrade, see CHANGELOG.md",
            known.join(", ")
        ),
        (None, kind) => kind.to_string(),
    };
    format!("{}: {cause}{origin}", error.path.join("."))
}

/// An error gives only the line's number. The parser's own would quote it, and could leak a secret.
fn parse_table(source: &str) -> Result<Table, String> {
    source.parse().map_err(|error: toml::de::Error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = source.bytes().take(offset).filter(|b| *b == b'\n').count() + 1;
        let example = source.lines().nth(line - 1).and_then(example::like);
        let example = example.map(|line| format!("; for example, {line}"));
        format!(
            "line {line}: {}{}",
            error.message(),
            example.unwrap_or_default()
        )
    })
}

/// An environment variable, as a layer that holds one key.
struct Override {
    variable: String,
    layer: Value,
}

impl Override {
    /// The text is read as the kind of value that the key's default is.
    fn read(variable: String, text: &str, shipped: &Table) -> Option<Self> {
        let path = variable.strip_prefix(ENV_PREFIX)?.to_lowercase();
        let keys: Vec<&str> = path.split("__").collect();
        let section = shipped.get(keys[0]);
        // Other programs use the prefix too, so only a known top-level key counts.
        if keys.len() == 1 && section.is_none_or(Value::is_table) {
            return None;
        }
        let default = section.and_then(|top| keys[1..].iter().try_fold(top, |at, key| at.get(key)));
        let value = match (keys[0], default) {
            ("rpc", _) | (_, Some(Value::Array(_))) => list(text),
            (_, Some(Value::String(_))) => text.into(),
            _ => text.parse().unwrap_or_else(|_| text.into()),
        };
        let nest = |inner, key: &&str| Table::from_iter([(key.to_string(), inner)]).into();
        Some(Self {
            layer: keys.iter().rfold(value, nest),
            variable,
        })
    }
}

impl Provider for Override {
    fn metadata(&self) -> Metadata {
        Metadata::named(self.variable.clone())
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        Serialized::defaults(&self.layer).data()
    }
}

/// A TOML array, or items with commas between them.
fn list(text: &str) -> Value {
    if let Ok(array @ Value::Array(_)) = text.parse() {
        return array;
    }
    let items = text.split(',').map(str::trim);
    let items = items.filter(|item| !item.is_empty()).map(Value::from);
    Value::Array(items.collect())
}
