//! The tools that a client has chosen, since each one that is listed costs its model tokens.

use rmcp::model::Tool;

use crate::trade::catalogue;
use crate::trade::market::MarketCheck;
use crate::util::text::clean;

/// `None` is all of them.
#[derive(Clone)]
pub struct Subset(Option<Vec<String>>);

impl Subset {
    /// `list` has commas between names, which may lack `coldread_`. Besides the gate and the
    /// market checks, `others` can be chosen.
    pub fn parse(list: Option<&str>, others: fn() -> Vec<Tool>) -> Result<Self, String> {
        let Some(list) = list else {
            return Ok(Self(None));
        };
        let mut known = Vec::from_iter(others().into_iter().map(|tool| tool.name.into_owned()));
        known.push(catalogue::GATE_TOOL.to_owned());
        known.extend(MarketCheck::ALL.map(|check| catalogue::market(check).tool.to_owned()));
        let find = |name: &str| {
            let is_meant =
                |tool: &&String| *tool == name || tool.strip_prefix("coldread_") == Some(name);
            known.iter().find(is_meant).cloned().ok_or_else(|| {
                let (name, known) = (clean(name, 60), known.join(", "));
                format!("tools: there is no \"{name}\"; choose from {known}")
            })
        };
        let chosen: Result<_, _> = list.split(',').map(str::trim).map(find).collect();
        chosen.map(Some).map(Self)
    }

    pub fn only(tool: &str) -> Self {
        Self(Some(vec![tool.to_owned()]))
    }

    pub fn has(&self, tool: &str) -> bool {
        let chosen = self.0.as_ref();
        chosen.is_none_or(|names| names.iter().any(|name| name == tool))
    }
}
