//! A repository's `owner/name`. The caller chooses only this, and never the host that is contacted.

use std::fmt;

use crate::selfcheck::SelfCheckError;

const MAX_INPUT_CHARS: usize = 300;

#[derive(Clone, Debug)]
pub struct RepoName {
    pub owner: String,
    pub name: String,
}

impl RepoName {
    /// Takes `owner/name`, or any github.com address under it.
    pub fn parse(text: &str) -> Result<Self, SelfCheckError> {
        if text.chars().count() > MAX_INPUT_CHARS {
            let cause = format!("the limit is {MAX_INPUT_CHARS} characters");
            return Err(SelfCheckError::field("repo", cause));
        }
        let mut parts = without_host(text.trim()).split(['/', '?', '#']);
        let owner = parts.next().unwrap_or_default();
        let name = parts.next().unwrap_or_default();
        let name = name.strip_suffix(".git").unwrap_or(name);
        if !is_owner(owner) || !is_name(name) {
            let cause = "expected owner/name, or the repository's address on github.com";
            return Err(SelfCheckError::field("repo", cause));
        }
        Ok(Self {
            owner: owner.into(),
            name: name.into(),
        })
    }

    /// The owner's `.github` repository, whose files are the defaults for all of its repositories.
    pub fn owner_defaults(&self) -> Self {
        Self {
            owner: self.owner.clone(),
            name: ".github".into(),
        }
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.owner, self.name)
    }
}

fn without_host(text: &str) -> &str {
    let strip = |text, prefix: &str| {
        let (start, rest) = str::split_at_checked(text, prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    };
    let bare = strip(text, "https://").or(strip(text, "http://"));
    ["github.com/", "www.github.com/", "git@github.com:"]
        .iter()
        .find_map(|host| strip(bare.unwrap_or(text), host))
        .unwrap_or(text)
}

fn is_owner(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    (1..=39).contains(&text.len()) && !text.starts_with('-') && text.bytes().all(allowed)
}

fn is_name(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let is_dots = text == "." || text.contains("..");
    (1..=100).contains(&text.len()) && !is_dots && text.bytes().all(allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_addresses_give_the_name() {
        for text in [
            " a-1/b_.c ",
            "https://github.com/a-1/b_.c.git",
            "HTTPS://www.GitHub.com/a-1/b_.c/tree/main/x",
            "github.com/a-1/b_.c?tab=readme",
            "git@github.com:a-1/b_.c.git",
        ] {
            assert_eq!(RepoName::parse(text).unwrap().to_string(), "a-1/b_.c");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let long = format!("{}/b", "a".repeat(40));
        let texts = [
            "", "a", "a/", "-a/b", "a/.", "a/..", "a/b..c", "a/b%2f", "é/b",
        ];
        for text in texts.into_iter().chain([&long, "https://git.example/a/b"]) {
            assert!(RepoName::parse(text).is_err(), "{text}");
        }
    }
}
