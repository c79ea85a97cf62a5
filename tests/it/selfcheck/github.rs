//! GitHub on loopback, with the shapes and statuses of its REST documentation.

use chrono::{TimeDelta, Utc};
use coldread::sim::web::{Page, Web};
use serde_json::{Value, json};

pub const TREE: &str = "/git/trees/HEAD";

pub struct Repo<'a> {
    web: &'a Web,
    pub name: String,
}

pub fn days_ago(days: i64) -> String {
    let time = Utc::now() - TimeDelta::days(days);
    time.format("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub fn error(status: u16, message: &str) -> Page {
    let documentation_url = "https://docs.github.com/rest";
    let body = json!({ "message": message, "documentation_url": documentation_url, "status": status.to_string() });
    Page::json(status, &body).header("x-ratelimit-limit", "5000")
}

pub fn tree<'a>(paths: impl IntoIterator<Item = &'a str>, truncated: bool) -> Page {
    let blob = |path| json!({ "path": path, "mode": "100644", "type": "blob" });
    let entries: Vec<_> = paths.into_iter().map(blob).collect();
    Page::json(
        200,
        &json!({ "sha": "0".repeat(40), "tree": entries, "truncated": truncated }),
    )
}

pub fn commits(days: i64) -> Page {
    let person = |days| json!({ "name": "A", "email": "a@shop.example", "date": days_ago(days) });
    let commit = json!({ "author": person(900), "committer": person(days), "message": "m" });
    Page::json(200, &json!([{ "sha": "0".repeat(40), "commit": commit }]))
}

pub fn workflow(steps: &[&str]) -> String {
    let head = "on: push\njobs:\n  build:\n    runs-on: ubuntu-latest\n    steps:\n";
    steps.iter().fold(head.to_owned(), |text, step| {
        format!("{text}      - {step}\n")
    })
}

impl<'a> Repo<'a> {
    /// A public repository with these files, no release, and no commit for 200 days.
    pub fn new(web: &'a Web, name: &str, files: &[(&str, &str)]) -> Self {
        let repo = Self {
            web,
            name: name.to_owned(),
        };
        repo.describe(json!({}));
        repo.api(TREE, tree(files.iter().map(|(path, _)| *path), false));
        repo.api("/releases", Page::json(200, &json!([])));
        repo.api("/security-advisories", Page::json(200, &json!([])));
        repo.api("/commits", commits(200));
        for (path, text) in files {
            repo.raw(path, Page::status(200).body(*text));
        }
        repo
    }

    pub fn describe(&self, changes: Value) {
        let mut about = json!({
            "id": 1, "full_name": self.name, "private": false, "archived": false,
            "default_branch": "main", "pushed_at": days_ago(200), "license": null,
        });
        for (field, value) in changes.as_object().unwrap() {
            about[field] = value.clone();
        }
        self.api("", Page::json(200, &about));
    }

    pub fn api(&self, rest: &str, page: Page) {
        self.web
            .serve(&format!("api.github.com/repos/{}{rest}", self.name), page);
    }

    pub fn raw(&self, path: &str, page: Page) {
        self.web.serve(
            &format!("raw.githubusercontent.com/{}/HEAD/{path}", self.name),
            page,
        );
    }
}
