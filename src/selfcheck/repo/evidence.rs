//! Gathers what GitHub shows of a repository, and remembers what it could not read.

use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use serde_json::Value;

use super::files::{self, File};
use super::github::{GitHub, Miss, Seen};
use super::name::RepoName;
use super::policy;
use super::workflow::{self, WorkflowCall};
use crate::util::json;

const KIB: usize = 1024;
const MAX_TREE_BYTES: usize = 3 * KIB * KIB;
const MAX_API_BYTES: usize = KIB * KIB;
const MAX_MANIFEST_BYTES: usize = 200 * KIB;
const MAX_WORKFLOW_BYTES: usize = 64 * KIB;
const MAX_POLICY_BYTES: usize = 16 * KIB;
const MAX_WORKFLOWS: usize = 12;
const MAX_POLICIES: usize = 3;
pub const MAX_ADVISORIES: usize = 30;

pub struct RepoEvidence {
    pub about: RepoMetadata,
    pub tree: Seen<Vec<File>>,
    /// The names of the assets of the newest releases.
    pub assets: Seen<Vec<String>>,
    pub advisories: Option<usize>,
    /// The time of the newest commit. A complete read with `None` means that there are no commits.
    pub last_commit: Seen<Option<DateTime<Utc>>>,
    /// Which policy names a contact, and of what kind.
    pub contact: Seen<Option<String>>,
    pub workflows: Seen<Vec<Workflow>>,
    /// Whether the root package.json has a `renovate` key.
    pub renovate_key: Seen<bool>,
}

pub struct RepoMetadata {
    pub archived: bool,
    pub pushed_at: Option<DateTime<Utc>>,
    pub license: Option<String>,
}

pub struct Workflow {
    pub path: String,
    pub calls: Vec<WorkflowCall>,
}

impl RepoEvidence {
    /// Fails only if the repository itself cannot be read.
    pub async fn gather(github: &GitHub<'_>, repo: &RepoName) -> Result<Self, Miss> {
        let about = github.api(repo, "", MAX_API_BYTES, read_about).await?;
        let about = about.content.ok_or(Miss::NotFound)?;

        let list = format!("/security-advisories?per_page={MAX_ADVISORIES}&state=published");
        let (tree, assets, advisories, last_commit) = tokio::join!(
            tree(github, repo),
            github.api(repo, "/releases?per_page=8", MAX_API_BYTES, read_assets),
            github.api(repo, &list, MAX_API_BYTES, read_count),
            github.api(repo, "/commits?per_page=1", MAX_API_BYTES, read_commit),
        );
        let tree = or_nothing(tree);
        let (contact, workflows, renovate_key) = tokio::join!(
            contact(github, repo, &tree),
            workflows(github, repo, &tree),
            renovate_key(github, repo, &tree),
        );
        Ok(Self {
            about,
            tree,
            assets: or_nothing(assets),
            advisories: advisories.ok().map(|count| count.content),
            last_commit: or_nothing(last_commit),
            contact,
            workflows,
            renovate_key,
        })
    }

    pub fn is_whole(&self) -> bool {
        self.tree.is_whole
            && self.assets.is_whole
            && self.advisories.is_some()
            && self.last_commit.is_whole
            && self.contact.is_whole
            && self.workflows.is_whole
            && self.renovate_key.is_whole
    }
}

/// Turns a failed read into empty content. That counts as complete only if the repository is empty;
/// after any other failure, the content is unknown.
fn or_nothing<T: Default>(result: Result<Seen<T>, Miss>) -> Seen<T> {
    result.unwrap_or_else(|miss| Seen {
        content: T::default(),
        is_whole: miss == Miss::Empty,
    })
}

fn date(value: &Value) -> Option<DateTime<Utc>> {
    value.as_str()?.parse().ok()
}

/// Treats a private repository as missing, since an over-privileged token could otherwise expose it
/// to callers.
fn read_about(repo: &Value) -> Option<Seen<Option<RepoMetadata>>> {
    let license = &repo["license"];
    let spdx_id = license["spdx_id"]
        .as_str()
        .filter(|id| *id != "NOASSERTION");
    let about = RepoMetadata {
        archived: repo["archived"] == true,
        pushed_at: date(&repo["pushed_at"]),
        license: spdx_id.or(license["name"].as_str()).map(str::to_owned),
    };
    let is_public = repo["private"] != true;
    repo.is_object()
        .then(|| Seen::whole(is_public.then_some(about)))
}

fn read_assets(releases: &Value) -> Option<Seen<Vec<String>>> {
    let releases = releases.as_array()?.iter();
    let published = releases.filter(|release| release["draft"] != true);
    let assets = published.flat_map(|release| json::items(&release["assets"]));
    let names = assets.filter_map(|asset| Some(asset["name"].as_str()?.to_owned()));
    Some(Seen::whole(names.collect()))
}

fn read_count(list: &Value) -> Option<Seen<usize>> {
    Some(Seen::whole(list.as_array()?.len()))
}

fn read_commit(commits: &Value) -> Option<Seen<Option<DateTime<Utc>>>> {
    let commit = &commits.as_array()?.first()?["commit"];
    let date = date(&commit["committer"]["date"]).or(date(&commit["author"]["date"]))?;
    Some(Seen::whole(Some(date)))
}

async fn tree(github: &GitHub<'_>, repo: &RepoName) -> Result<Seen<Vec<File>>, Miss> {
    let read = |tree: &Value| {
        let entries = tree["tree"].as_array()?;
        Some(Seen {
            content: entries.iter().filter_map(File::new).collect(),
            is_whole: tree["truncated"] != true,
        })
    };
    let call = "/git/trees/HEAD?recursive=1";
    github.api(repo, call, MAX_TREE_BYTES, read).await
}

/// Examines up to `most` of the files. The result is complete only if every file was read in full.
async fn read_files<'a, T: Default>(
    github: &GitHub<'_>,
    repo: &RepoName,
    files: &[&'a File],
    (most, max_bytes): (usize, usize),
    examine: fn(&str) -> Seen<T>,
) -> Seen<Vec<(&'a File, T)>> {
    // Skip symbolic links, whose content is only the path of their target.
    let chosen: Vec<_> = files
        .iter()
        .filter(|file| !file.is_link)
        .take(most)
        .collect();
    let reads = chosen
        .iter()
        .map(|file| github.file(repo, &file.path, max_bytes, examine));
    let reads = join_all(reads).await.into_iter();
    let reads: Vec<_> = reads.map(Result::unwrap_or_default).collect();
    let is_whole = chosen.len() == files.len() && reads.iter().all(|read| read.is_whole);
    let contents = reads.into_iter().map(|read| read.content);
    Seen {
        content: chosen.into_iter().copied().zip(contents).collect(),
        is_whole,
    }
}

/// Looks for a contact in the repository's own security policy or, if it has none, in its owner's
/// default policy.
async fn contact(
    github: &GitHub<'_>,
    repo: &RepoName,
    own: &Seen<Vec<File>>,
) -> Seen<Option<String>> {
    let defaults = repo.owner_defaults();
    if own.content.iter().any(files::is_policy) || repo.name == defaults.name {
        return contact_in(github, repo, own).await;
    }
    let owners = match tree(github, &defaults).await {
        Err(Miss::NotFound | Miss::Moved) => Seen::whole(Vec::new()),
        other => or_nothing(other),
    };
    let mut contact = contact_in(github, &defaults, &owners).await;
    contact.is_whole &= own.is_whole;
    contact
}

async fn contact_in(
    github: &GitHub<'_>,
    repo: &RepoName,
    tree: &Seen<Vec<File>>,
) -> Seen<Option<String>> {
    let policies: Vec<_> = tree
        .content
        .iter()
        .filter(|file| files::is_policy(file))
        .collect();
    let caps = (MAX_POLICIES, MAX_POLICY_BYTES);
    let read = read_files(github, repo, &policies, caps, policy::contact).await;
    let describe = |(file, kind): &(&File, Option<&str>)| {
        Some(format!("{} in {repo} has {}", file.path, (*kind)?))
    };
    Seen {
        content: read.content.iter().find_map(describe),
        is_whole: read.is_whole && tree.is_whole,
    }
}

async fn workflows(
    github: &GitHub<'_>,
    repo: &RepoName,
    tree: &Seen<Vec<File>>,
) -> Seen<Vec<Workflow>> {
    let mut found: Vec<_> = tree
        .content
        .iter()
        .filter(|file| files::is_workflow(file))
        .collect();
    found.sort_by_key(|file| !files::is_promising_workflow(file));
    let caps = (MAX_WORKFLOWS, MAX_WORKFLOW_BYTES);
    let read = read_files(github, repo, &found, caps, workflow::calls).await;
    let workflows = read.content.into_iter().map(|(file, calls)| Workflow {
        path: file.path.clone(),
        calls,
    });
    Seen {
        content: workflows.collect(),
        is_whole: read.is_whole && tree.is_whole,
    }
}

async fn renovate_key(github: &GitHub<'_>, repo: &RepoName, tree: &Seen<Vec<File>>) -> Seen<bool> {
    if tree.content.iter().any(files::is_update_config) {
        // The file list already decides this signal, so package.json need not be fetched.
        return Seen::whole(false);
    }
    let examine = |text: &str| match json::lenient(text.as_bytes()) {
        Some(manifest) => Seen::whole(manifest.get("renovate").is_some()),
        None => Seen::default(),
    };
    let manifest = tree.content.iter().find(|file| file.path == "package.json");
    let caps = (1, MAX_MANIFEST_BYTES);
    let read = read_files(github, repo, manifest.as_slice(), caps, examine).await;
    Seen {
        content: read.content.iter().any(|(_, has_key)| *has_key),
        is_whole: read.is_whole && tree.is_whole,
    }
}
