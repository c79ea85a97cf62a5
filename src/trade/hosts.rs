//! The host names in a policy.

use url::Host;

/// Names such as `shop.example`, and `*.example` for every name under one.
#[derive(Debug, Default)]
pub struct Hosts(pub Vec<HostPattern>);

#[derive(Debug)]
pub enum HostPattern {
    Exactly(String),
    /// With its leading dot.
    Under(String),
}

impl HostPattern {
    /// `None` for a URL, a port or a misplaced `*`, which would match nothing and say so nowhere.
    pub fn parse(text: &str) -> Option<Self> {
        let parent = text.strip_prefix("*.");
        let name = parent.unwrap_or(text).trim_end_matches('.');
        let host = Host::parse(name).ok().filter(|_| !name.contains('*'))?;
        Some(match parent {
            Some(_) => Self::Under(format!(".{host}")),
            None => Self::Exactly(host.to_string()),
        })
    }
}

impl Hosts {
    pub fn has(&self, host: &str) -> bool {
        // The host of an mcp URL is not normalized when it is parsed.
        let host = host.to_ascii_lowercase();
        self.0.iter().any(|pattern| match pattern {
            HostPattern::Exactly(name) => host == *name,
            HostPattern::Under(suffix) => host.ends_with(suffix),
        })
    }
}
