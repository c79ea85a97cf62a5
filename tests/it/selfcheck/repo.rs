use coldread::sim::web::Page;
use serde_json::{Value, json};

use super::github::{Repo, TREE, commits, days_ago, error, tree, workflow};
use super::{Rig, Server, column, refused};

const CHECK: &str = "/api/cra/check";
const TOKEN: [(&str, &str); 1] = [("CRA_CHECK_GITHUB_TOKEN", "github_pat_test")];
const CI: &str = ".github/workflows/ci.yml";
const MANIFEST: (&str, &str) = ("Cargo.toml", "");

fn named(repo: &str) -> Value {
    json!({ "repo": repo })
}

#[track_caller]
fn check(server: &Server, repo: &Repo) -> Value {
    let reply = server.post(CHECK, &named(&repo.name));
    assert_eq!(reply.status, 200, "{}", reply.json);
    reply.json
}

/// `+` is visible, `-` not visible and `?` not measured, in the order policy, SBOM,
/// provenance, lockfile, updates, scan, maintenance, licence.
fn signs(answer: &Value) -> String {
    let controls = answer["controls"].as_array().unwrap().iter();
    let sign = |control: &Value| {
        let extras = (control["evidence"].is_string(), control["fix"].is_string());
        match (control["status"].as_str().unwrap(), extras) {
            ("visible", (true, false)) => '+',
            ("not_visible", (false, true)) => '-',
            ("not_measured", (false, false)) => '?',
            _ => panic!("{control}"),
        }
    };
    controls.map(sign).collect()
}

fn outcome<'a>(answer: &'a Value, part_of_url: &str) -> &'a Value {
    let mut sources = answer["sources"].as_array().unwrap().iter();
    &sources
        .find(|source| source["url"].as_str().unwrap().contains(part_of_url))
        .unwrap()["outcome"]
}

#[test]
fn a_well_kept_repository_shows_all_eight_and_only_the_api_sees_the_token() {
    let rig = Rig::new("");
    let ci = workflow(&["uses: anchore/sbom-action@v0", "run: cargo deny check"]);
    let files = [
        ("crates/a/Cargo.lock", ""),
        ("package.json", "\u{feff}{\"renovate\":{}}"),
        (".github/workflows/a #?\u{202e}.yml", ""),
    ];
    let repo = Repo::new(&rig.web, "acme/shop", &files);
    repo.raw(
        ".github/workflows/a%20%23%3F%E2%80%AE.yml",
        Page::status(200).body(ci),
    );
    Repo::new(
        &rig.web,
        "acme/.github",
        &[("SECURITY.md", "Write to\r\nsec@shop.example")],
    );
    repo.describe(json!({ "license": { "key": "mit", "name": "MIT License", "spdx_id": "MIT" } }));
    repo.api(
        "/releases",
        Page::json(
            200,
            &json!([{ "draft": false, "assets": [{ "name": "a.tgz.SIG" }] }]),
        ),
    );
    repo.api("/security-advisories", Page::json(200, &json!([{}, {}])));
    repo.api("/commits", commits(90));

    let server = rig.serve(&TOKEN);
    let answer = check(&server, &repo);
    assert_eq!(signs(&answer), "++++++++");
    assert_eq!(
        column(&answer["controls"], "id"),
        "vulnerability-policy sbom release-provenance pinned-dependencies dependency-updates \
         security-scanning maintenance license"
    );
    assert_eq!(
        answer["controls"][5]["evidence"],
        "cargo deny in .github/workflows/a #?.yml"
    );
    assert_eq!(
        answer["summary"],
        json!({ "measured": 8, "visible": 8, "notVisible": 0, "notMeasured": 0 })
    );
    assert!(answer["advisories"].as_str().unwrap().contains('2'));
    assert!(
        answer["notice"]
            .as_str()
            .unwrap()
            .contains("not a compliance check")
    );
    assert_eq!(column(&answer["sources"], "outcome"), ["read"; 9].join(" "));

    let hits = rig.web.take_hits();
    let to_api = |target: &str| target.starts_with("api.github.com/");
    assert_eq!(hits.iter().filter(|hit| to_api(&hit.target)).count(), 6);
    for hit in &hits {
        let sent = hit
            .headers
            .get("authorization")
            .map(|value| value.to_str().unwrap());
        assert_eq!(
            sent,
            to_api(&hit.target).then_some("Bearer github_pat_test")
        );
        assert!(hit.headers.contains_key("user-agent"));
    }
    let again = server
        .post(CHECK, &named("https://github.com/ACME/shop.git"))
        .json;
    assert!(again["cached"] == true && rig.requests().is_empty());
    assert!(!server.log().contains("acme") && !server.log().contains("github_pat"));
    let table = rig.run(&["repo", "acme/shop"], &TOKEN);
    assert!(
        table.code == 0 && table.stdout.contains("GitHub reports MIT"),
        "{table:?}"
    );
}

#[test]
fn what_was_read_in_full_can_be_not_visible() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&TOKEN);
    let ci = workflow(&["{name: trivy cosign syft, run: echo codeql}"]);
    let policy = ("SECURITY.md", "See https://shop.example");
    let bare = Repo::new(&rig.web, "a/bare", &[MANIFEST, (CI, &ci), policy]);
    bare.api("/commits", commits(91));
    bare.api(
        "/releases",
        Page::json(
            200,
            &json!([{ "draft": true, "assets": [{ "name": "a.sig" }] }]),
        ),
    );
    assert_eq!(signs(&check(&server, &bare)), "--------");

    let archived = Repo::new(&rig.web, "a/archived", &[("LICENSE", "")]);
    archived.describe(json!({ "archived": true }));
    archived.api("/commits", commits(1));
    assert_eq!(signs(&check(&server, &archived)), "---?---+");

    let empty = Repo::new(&rig.web, "a/empty", &[]);
    empty.describe(json!({ "pushed_at": days_ago(0) }));
    for call in [TREE, "/commits"] {
        empty.api(call, error(409, "Git Repository is empty."));
    }
    let answer = check(&server, &empty);
    assert_eq!(signs(&answer), "---?----");
    assert_eq!(outcome(&answer, "a/.github"), "not_found");
}

#[test]
fn a_cut_tree_leaves_every_file_signal_unmeasured_unless_seen() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&TOKEN);
    let long_path = "a".repeat(3 << 20);
    for (name, page, expected) in [
        ("a/cut", tree(["Cargo.toml"], true), "??????-?"),
        (
            "a/cut-with-lockfile",
            tree(["Cargo.lock"], true),
            "???+??-?",
        ),
        (
            "a/many",
            tree(vec!["Cargo.toml"; 40_001], false),
            "??????-?",
        ),
        ("a/large", tree([&*long_path], false), "??????-?"),
    ] {
        let repo = Repo::new(&rig.web, name, &[]);
        repo.api(TREE, page);
        let answer = check(&server, &repo);
        assert_eq!(signs(&answer), expected, "{name}");
        assert_eq!(outcome(&answer, &format!("{name}{TREE}")), "partial");
    }
}

#[test]
fn a_failed_call_unmeasures_just_the_signals_that_rest_on_it() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&TOKEN);
    let files = [MANIFEST, (CI, ""), ("package.json", "{}")];
    let failures = [error(500, "Server Error"), Page::status(200).body("<html>")];
    for (turn, failure) in failures.into_iter().enumerate() {
        for (index, (call, expected)) in [
            (TREE, "??????-?"),
            ("/releases", "-??-----"),
            ("/commits", "------?-"),
            ("/security-advisories", "--------"),
        ]
        .into_iter()
        .enumerate()
        {
            let repo = Repo::new(&rig.web, &format!("a/r{turn}{index}"), &files);
            repo.api(call, failure.clone());
            let answer = check(&server, &repo);
            assert_eq!(signs(&answer), expected, "{call}");
            assert_eq!(outcome(&answer, &format!("{}{call}", repo.name)), "failed");
            let is_counted = answer["advisories"].as_str().unwrap().contains('0');
            assert_eq!(is_counted, call != "/security-advisories");
        }
    }
    let repo = Repo::new(&rig.web, "b/files", &files);
    Repo::new(&rig.web, "b/.github", &[]).api(TREE, error(500, "Server Error"));
    repo.raw(CI, Page::status(404));
    repo.raw("package.json", Page::status(503));
    repo.api("/commits", error(500, "Server Error"));
    repo.describe(json!({ "pushed_at": days_ago(3) }));
    assert_eq!(signs(&check(&server, &repo)), "???-??+-");
}

#[test]
fn files_past_a_cap_count_for_what_was_read_of_them() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&TOKEN);
    let padding = "# é\n".repeat(60_000);
    let long_ci = workflow(&["run: trivy fs ."]) + &padding + "      - run: syft .\n";
    let long_policy = format!("{padding}sec@shop.example");
    let long_manifest = json!({ "description": padding, "renovate": {} }).to_string();
    let files = [
        (CI, &*long_ci),
        ("SECURITY.md", &long_policy),
        ("package.json", &long_manifest),
    ];
    let answer = check(&server, &Repo::new(&rig.web, "a/long", &files));
    assert_eq!(signs(&answer), "???-?+--");
    for (path, _) in files {
        assert_eq!(outcome(&answer, path), "partial");
    }

    let paths: Vec<_> = (0..14)
        .map(|n| format!(".github/workflows/{n}.yml"))
        .collect();
    let mut files: Vec<_> = paths.iter().map(|path| (&**path, "")).collect();
    let release = workflow(&["run: npm publish --provenance"]);
    files.extend([MANIFEST, (".github/workflows/z-release.yaml", &release)]);
    rig.requests();
    assert_eq!(
        signs(&check(&server, &Repo::new(&rig.web, "a/busy", &files))),
        "-?+--?--"
    );
    assert_eq!(rig.requests().len(), 6 + 12);

    let shared = "jobs:\n  all:\n    uses: a/ci/.github/workflows/all.yml@v1";
    let repo = Repo::new(&rig.web, "a/shared", &[MANIFEST, (CI, shared)]);
    assert_eq!(signs(&check(&server, &repo)), "-??--?--");
}

#[test]
fn a_hang_costs_its_own_signals_or_else_the_answer() {
    let rig = Rig::unlimited("selfcheck.repo_deadline = '18s'");
    let server = rig.serve(&TOKEN);
    let slow = Repo::new(&rig.web, "a/slow", &[MANIFEST]);
    slow.api("/releases", Page::silence());
    slow.api("/commits", commits(1).stalled_body());
    let dead = Repo::new(&rig.web, "a/dead", &[MANIFEST]);
    dead.api("", Page::silence());
    std::thread::scope(|scope| {
        scope.spawn(|| refused(&server, CHECK, &named("a/dead"), 502, "in time"));
        assert_eq!(signs(&check(&server, &slow)), "-??---?-");
    });
    dead.describe(json!({}));
    assert_eq!(check(&server, &dead)["cached"], false);
}

#[test]
fn absent_private_and_renamed_repositories_draw_on_their_own_budget() {
    let rig = Rig::unlimited("selfcheck.repo_per_hour = 1");
    let server = rig.serve(&TOKEN);
    let moved =
        error(301, "Moved Permanently").header("location", "https://api.github.com/repositories/1");
    Repo::new(&rig.web, "a/old", &[]).api("", moved);
    Repo::new(&rig.web, "a/private", &[]).describe(json!({ "private": true }));
    for (name, naming) in [
        ("a/old", "renamed"),
        ("a/private", "no public"),
        ("a/absent", "no public"),
    ] {
        for _ in 0..2 {
            refused(&server, CHECK, &named(name), 404, naming);
        }
        assert_eq!(rig.requests(), [format!("GET api.github.com/repos/{name}")]);
    }
    refused(&server, CHECK, &named("a/../b"), 400, "owner/name");
    let repo = Repo::new(&rig.web, "a/new", &[]);
    check(&server, &repo);
    refused(&server, CHECK, &named("a/next"), 429, "for the hour");
    assert_eq!(check(&server, &repo)["cached"], true);

    drop(server);
    let server = rig.serve(&TOKEN);
    for number in 0..4 {
        refused(&server, CHECK, &named(&format!("b/{number}")), 404, "");
    }
    refused(&server, CHECK, &named("b/4"), 429, "for the hour");
}

#[test]
fn githubs_limits_are_passed_on_and_then_obeyed() {
    let reset = (crate::harness::now() + 1800).to_string();
    let spent = |status| {
        let page = error(status, "API rate limit exceeded").header("x-ratelimit-remaining", "0");
        page.header("x-ratelimit-reset", &reset)
    };
    let secondary = "You have exceeded a secondary rate limit.";
    let rig = Rig::unlimited("");
    for (call, page, waits) in [
        ("", spent(403), 1200..=1800),
        (TREE, spent(429), 1200..=1800),
        (
            "/releases",
            error(403, "").header("retry-after", "300"),
            300..=300,
        ),
        ("/commits", error(403, secondary), 60..=60),
        ("", error(429, ""), 60..=60),
    ] {
        let server = rig.serve(&TOKEN);
        Repo::new(&rig.web, "a/b", &[]).api(call, page);
        let wait = refused(&server, CHECK, &named("a/b"), 429, "slow down");
        assert!(waits.contains(&wait.unwrap()), "{call}: {wait:?}");
        rig.requests();
        refused(&server, CHECK, &named("a/c"), 429, "slow down");
        assert!(rig.requests().is_empty());
    }

    let server = rig.serve(&TOKEN);
    let repo = Repo::new(&rig.web, "a/b", &[]);
    repo.api(
        "",
        error(403, "Repository access blocked").header("x-ratelimit-remaining", "9"),
    );
    refused(&server, CHECK, &named("a/b"), 502, "HTTP 403");
    repo.api("", error(401, "Bad credentials"));
    refused(&server, CHECK, &named("a/b"), 502, "CRA_CHECK_GITHUB_TOKEN");
}

#[test]
fn without_a_token_it_is_off_or_allows_five_an_hour() {
    let rig = Rig::new("");
    refused(
        &rig.serve(&[]),
        CHECK,
        &named("a/b"),
        503,
        "CRA_CHECK_GITHUB_TOKEN",
    );
    let server = rig.serve(&[("CRA_CHECK_ALLOW_ANONYMOUS", "1")]);
    for number in 0..5 {
        check(&server, &Repo::new(&rig.web, &format!("a/{number}"), &[]));
    }
    refused(&server, CHECK, &named("a/5"), 429, "for the hour");
    assert!(
        rig.web
            .take_hits()
            .iter()
            .all(|hit| !hit.headers.contains_key("authorization"))
    );
}
