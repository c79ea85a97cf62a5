//! A valid example of a setting, taken from the shipped file, for an error message to show.

/// The shipped file, and the only place that holds the defaults.
pub(super) const SHIPPED: &str = include_str!("../../config.toml");

/// Each `key = value` of the shipped file, commented out or not, with its table.
fn lines() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let mut table = "";
    SHIPPED.lines().filter_map(move |line| {
        let line = line.strip_prefix("# ").unwrap_or(line);
        let line = line.split(" #").next()?.trim_end();
        if let Some(name) = line.strip_prefix('[') {
            table = name.trim_end_matches(']');
        }
        let (key, value) = line.split_once(" = ")?;
        let value = if value == "[]" { "[\"…\"]" } else { value };
        (!key.contains(' ')).then_some((table, key, value))
    })
}

/// An example for the setting at `path`, or for its nearest parent. A table shows its first key.
pub fn at(path: &[String]) -> Option<String> {
    let exactly = |path: &[String]| {
        let (name, tables) = path.split_last()?;
        let (own_table, as_table) = (tables.join("."), path.join("."));
        lines().find_map(|(table, key, value)| match table {
            _ if table == own_table && key == name => Some(format!("{key} = {value}")),
            _ if table == as_table => Some(format!("[{table}] and under it {key} = {value}")),
            _ => None,
        })
    };
    (1..=path.len())
        .rev()
        .find_map(|length| exactly(&path[..length]))
}

/// An example for a line of invalid TOML, if its key is known. The line's value is never echoed.
pub fn like(line: &str) -> Option<String> {
    let name = line.split_once('=')?.0.rsplit('.').next()?.trim();
    let (_, key, value) = lines().find(|(_, key, _)| *key == name)?;
    Some(format!("{key} = {value}"))
}
