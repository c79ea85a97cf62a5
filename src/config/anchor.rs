//! The `[anchor]` table.

use std::path::Path;

use chrono::{DateTime, Utc};
use croner::Cron;
use croner::parser::{CronParser, Seconds};
use serde::Deserialize;
use url::Url;

use super::digest_source::{DigestSource, sources};
use super::require;
use super::values::{SecretUrl, Span, secret_list, url_or_blank, urls, with_home};

const MOST_CALENDARS: usize = 12;
const MOST_SOURCES: usize = 16;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct AnchorSettings {
    pub schedule: Schedule,
    /// An empty list turns anchoring off.
    #[serde(deserialize_with = "urls")]
    pub calendars: Vec<SecretUrl>,
    #[serde(deserialize_with = "sources")]
    pub sources: Vec<DigestSource>,
    pub min_calendars: usize,
    pub upgrade_from: Vec<Origin>,
    pub upgrade_every: Span,
    pub timeout: Span,
    #[serde(deserialize_with = "url_or_blank")]
    pub esplora_url: Option<SecretUrl>,
    #[serde(default, deserialize_with = "url_or_blank")]
    pub bitcoind_url: Option<SecretUrl>,
    /// A program and its first arguments.
    #[serde(deserialize_with = "secret_list")]
    pub publish: Vec<String>,
}

impl AnchorSettings {
    pub fn is_on(&self) -> bool {
        !self.calendars.is_empty()
    }

    /// A bare program name is looked up in `PATH`, and so stays as it is.
    pub(super) fn rebase_paths(&mut self, folder: &Path) {
        if let Some(program) = self.publish.first_mut().filter(|name| name.contains('/')) {
            let path = folder.join(with_home(program.as_ref()));
            *program = path.to_string_lossy().into_owned();
        }
        // The program is run without a shell, so `~` in its arguments is expanded here.
        for argument in self
            .publish
            .iter_mut()
            .filter(|text| text.starts_with("~/"))
        {
            *argument = with_home(argument.as_ref()).to_string_lossy().into_owned();
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let calendars = &self.calendars;
        require(
            is_short_and_distinct(calendars, MOST_CALENDARS),
            "anchor.calendars can list 12 calendars at most, each once",
        )?;
        require(
            !self.is_on() || (1..=calendars.len()).contains(&self.min_calendars),
            "anchor.min_calendars must be at least 1, and at most the number of anchor.calendars",
        )?;
        let source_urls = Vec::from_iter(self.sources.iter().map(|source| &source.url));
        require(
            is_short_and_distinct(&source_urls, MOST_SOURCES),
            "anchor.sources can list 16 sources at most, each once",
        )?;
        require(
            !self.upgrade_every.0.is_zero(),
            "anchor.upgrade_every must be above zero",
        )?;
        require(
            !self.timeout.0.is_zero(),
            "anchor.timeout must be above zero",
        )
    }
}

fn is_short_and_distinct<T: PartialEq>(list: &[T], most: usize) -> bool {
    let is_repeat = |place: usize| list[..place].contains(&list[place]);
    list.len() <= most && !(0..list.len()).any(is_repeat)
}

/// A cron line in UTC.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Schedule {
    /// The cron line in six-field form, which starts with seconds.
    pub six_fields: String,
    cron: Cron,
}

impl Schedule {
    /// The latest scheduled time at or before `now`.
    pub fn last_due(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let second = DateTime::from_timestamp(now.timestamp(), 0)?;
        self.cron.find_previous_occurrence(&second, true).ok()
    }

    pub fn next_due(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let second = DateTime::from_timestamp(now.timestamp(), 0)?;
        self.cron.find_next_occurrence(&second, false).ok()
    }
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        self.six_fields == other.six_fields
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let line = match text.trim().to_ascii_lowercase().as_str() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            _ => &text,
        };
        let fields: Vec<&str> = line.split_whitespace().collect();
        let six_fields = match fields.len() {
            5 => format!("0 {}", fields.join(" ")),
            6 => fields.join(" "),
            _ => return Err("expected cron fields such as \"10 0 * * *\", or \"@daily\"".into()),
        };
        // These options must match those of the scheduler's own parser.
        let parser = CronParser::builder()
            .seconds(Seconds::Required)
            .dom_and_dow(true);
        let cron = parser.build().parse(&six_fields);
        let cron = cron.map_err(|error| format!("not a cron line: {error}"))?;
        let schedule = Self { six_fields, cron };
        match schedule.next_due(Utc::now()) {
            Some(_) => Ok(schedule),
            None => Err("that day never comes".into()),
        }
    }
}

/// An allowlist entry for a site. A host that starts with `*.` matches its subdomains.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Origin(SecretUrl);

impl Origin {
    pub fn allows(&self, url: &Url) -> bool {
        let own = self.0.expose();
        let (pattern, host) = (own.host_str().unwrap_or_default(), url.host_str());
        let host_fits = host.is_some_and(|host| match pattern.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix),
            None => host == pattern,
        });
        host_fits
            && url.scheme() == own.scheme()
            && url.port() == own.port()
            && url.path().trim_end_matches('/') == own.path().trim_end_matches('/')
    }
}

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url: SecretUrl = text.parse()?;
        let host = url.expose().host_str().unwrap_or_default();
        match host.trim_start_matches("*.").contains('*') {
            true => Err("a star can only stand first, as in https://*.calendar.example"),
            false => Ok(Self(url)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_fields_are_minutes_first_and_six_are_seconds_first() {
        let now = "2026-03-01T00:05:00.5Z".parse().unwrap();
        for (line, last) in [
            ("10 0 * * *", "2026-02-28T00:10:00Z"),
            ("30 4 0 * * *", "2026-03-01T00:04:30Z"),
            ("@daily", "2026-03-01T00:00:00Z"),
            ("0 12 * * 5", "2026-02-27T12:00:00Z"),
        ] {
            let schedule = Schedule::try_from(line.to_owned()).unwrap();
            assert_eq!(schedule.last_due(now), last.parse().ok(), "{line}");
        }
        for bad in ["", "daily", "* * * *", "61 * * * *", "0 0 30 2 *"] {
            assert!(Schedule::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_origin_allows_only_its_own_scheme_hosts_port_and_path() {
        let origin = Origin::try_from("https://*.calendar.example".to_owned()).unwrap();
        for (url, allowed) in [
            ("https://alice.btc.calendar.example", true),
            ("https://BOB.calendar.example/", true),
            ("https://calendar.example", false),
            ("https://evilcalendar.example", false),
            ("https://a.calendar.example.evil.example", false),
            ("https://evil.example/a.calendar.example", false),
            ("http://a.calendar.example", false),
            ("https://a.calendar.example:8443", false),
            ("https://a.calendar.example/admin", false),
        ] {
            assert_eq!(origin.allows(&url.parse().unwrap()), allowed, "{url}");
        }
    }
}
