//! Looks for eight signs of good security practice in a public GitHub repository. It is not a
//! compliance check.

mod answer;
mod evidence;
mod files;
mod github;
mod name;
mod policy;
mod shell;
mod signals;
mod workflow;
mod yaml;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chrono::Utc;
use hyper::header::HeaderValue;
use schemars::JsonSchema;
use serde::Deserialize;

use super::cache::ExpiringCache;
use super::{HOUR, SelfCheckError};
use crate::config::ConfigError;
use crate::config::selfcheck::SelfCheckSettings;
use crate::net::{FetchError, Guard, Session};
use crate::util::environment::variable;
use crate::util::limits::{Budget, RetryAfter};
use crate::util::sync::Lock;
pub use answer::RepoReadiness;
use evidence::RepoEvidence;
pub use github::RepoSourceOutcome;
use github::{GitHub, Miss};
use name::RepoName;
pub use signals::Visibility;

const TOKEN_VARIABLE: &str = "CRA_CHECK_GITHUB_TOKEN";
const ANONYMOUS_VARIABLE: &str = "CRA_CHECK_ALLOW_ANONYMOUS";
/// Six API calls, twelve workflows, three security policies and package.json.
const MAX_REQUESTS: usize = 22;
/// Checks allowed in an hour. Together with those for missing repositories, they stay within
/// GitHub's hourly limit of 5,000 calls, or 60 without a token.
const PER_HOUR_WITH_TOKEN: u32 = 250;
const PER_HOUR_WITHOUT_TOKEN: u32 = 5;
const ABSENT_PER_FOUND: u32 = 4;
const BRIEF_CACHE_TIME: Duration = Duration::from_secs(300);
const SLOW_DOWN: &str = "GitHub has asked this server to slow down";

#[derive(Clone, Deserialize, JsonSchema)]
pub struct RepoCheckInput {
    /// owner/name, or the repository's address on github.com
    #[schemars(example = &"owner/name", length(max = 300))]
    pub repo: String,
}

/// Permission to call GitHub, with the `Authorization` header if there is a token.
pub struct GitHubAccess(Option<HeaderValue>);

impl GitHubAccess {
    pub fn from_env(settings: &SelfCheckSettings) -> Result<Option<Self>, ConfigError> {
        let Some(token) = variable(TOKEN_VARIABLE) else {
            let is_allowed = settings.repo_anonymous
                || variable(ANONYMOUS_VARIABLE).is_some_and(|value| value == "1");
            return Ok(is_allowed.then_some(Self(None)));
        };
        let mut header = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| ConfigError(format!("{TOKEN_VARIABLE} holds a control character")))?;
        header.set_sensitive(true);
        Ok(Some(Self(Some(header))))
    }
}

pub struct RepoChecker {
    guard: Arc<Guard>,
    access: GitHubAccess,
    deadline: Duration,
    /// The hourly limits for repositories that exist and for those that do not. They are separate
    /// because a missing repository costs one API call, not six.
    found: Budget<()>,
    absent: Budget<()>,
    quiet_until: Mutex<Instant>,
    cache: ExpiringCache<Result<RepoReadiness, SelfCheckError>>,
}

impl RepoChecker {
    pub fn new(guard: Arc<Guard>, access: GitHubAccess, settings: &SelfCheckSettings) -> Self {
        let by_access = match access.0 {
            Some(_) => PER_HOUR_WITH_TOKEN,
            None => PER_HOUR_WITHOUT_TOKEN,
        };
        let per_hour = settings.repo_per_hour.unwrap_or(by_access);
        Self {
            guard,
            access,
            deadline: settings.repo_deadline.0,
            found: Budget::new(per_hour, HOUR),
            absent: Budget::new(per_hour.saturating_mul(ABSENT_PER_FOUND), HOUR),
            quiet_until: Mutex::new(Instant::now()),
            cache: ExpiringCache::new(),
        }
    }

    pub async fn check(&self, input: &RepoCheckInput) -> Result<RepoReadiness, SelfCheckError> {
        let repo = RepoName::parse(&input.repo)?;
        let key = repo.to_string().to_ascii_lowercase();
        if let Some(known) = self.cache.get(&key) {
            return known.map(|known| RepoReadiness {
                cached: true,
                ..known
            });
        }
        let mut slots = self.reserve()?;

        let session = Session::limited(&self.guard, self.deadline, MAX_REQUESTS);
        let github = GitHub::new(session, self.access.0.as_ref());
        let evidence = RepoEvidence::gather(&github, &repo).await;
        if let Some(wait) = github.slow_down() {
            *self.quiet_until.locked() = Instant::now() + wait.0;
            return Err(SelfCheckError::Limited(SLOW_DOWN, wait));
        }
        let (answer, lifetime) = match evidence {
            Ok(evidence) => {
                let lifetime = if evidence.is_whole() {
                    HOUR
                } else {
                    BRIEF_CACHE_TIME
                };
                let answer =
                    RepoReadiness::new(&repo, &evidence, github.sources(), Utc::now(), lifetime);
                (Ok(answer), lifetime)
            }
            Err(miss) => {
                let absence = absence(miss)?;
                slots.unused = &self.found;
                (Err(SelfCheckError::NotFound(absence)), BRIEF_CACHE_TIME)
            }
        };
        self.cache.put(key, answer.clone(), lifetime);
        answer
    }

    /// Takes a slot from both hourly limits, since it is not yet known whether the repository
    /// exists.
    fn reserve(&self) -> Result<HourlySlots<'_>, SelfCheckError> {
        let quiet = self.quiet_until.locked().duration_since(Instant::now());
        if !quiet.is_zero() {
            return Err(SelfCheckError::Limited(SLOW_DOWN, RetryAfter(quiet)));
        }
        self.absent.take(()).map_err(SelfCheckError::hour_spent)?;
        let slots = HourlySlots {
            unused: &self.absent,
        };
        self.found.take(()).map_err(SelfCheckError::hour_spent)?;
        Ok(slots)
    }
}

/// Gives the unused slot back however the check ends, even if its caller hangs up.
struct HourlySlots<'a> {
    unused: &'a Budget<()>,
}

impl Drop for HourlySlots<'_> {
    fn drop(&mut self) {
        self.unused.give_back(&());
    }
}

/// The message for a repository that GitHub says is missing or moved. Any other failure is an
/// error, since it does not show that the repository is missing.
fn absence(miss: Miss) -> Result<&'static str, SelfCheckError> {
    match miss {
        Miss::NotFound => Ok("there is no public repository of that name"),
        Miss::Moved => Ok("that repository was renamed or moved; check it under its new name"),
        Miss::Failed(FetchError::Status(401)) => Err(SelfCheckError::Unreadable(format!(
            "GitHub refused this server's token; its operator must renew {TOKEN_VARIABLE}"
        ))),
        other => Err(SelfCheckError::Unreadable(format!(
            "the repository could not be read from GitHub: {other}"
        ))),
    }
}
