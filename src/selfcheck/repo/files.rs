//! Classifies a repository's files by name. Letter case matters only for lockfiles and manifests.

use serde_json::Value;

const LOCKFILES: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "bun.lockb",
    "go.sum",
    "gradle.lockfile",
    "packages.lock.json",
    "Package.resolved",
    "yarn.lock",
    "bun.lock",
    "deno.lock",
    "Cargo.lock",
    "poetry.lock",
    "Pipfile.lock",
    "uv.lock",
    "Gemfile.lock",
    "composer.lock",
    "pubspec.lock",
    "mix.lock",
    "flake.lock",
];
const MANIFESTS: &[&str] = &[
    "package.json",
    "Cargo.toml",
    "pyproject.toml",
    "requirements.txt",
    "Pipfile",
    "Gemfile",
    "composer.json",
];
const SIGNATURE_ENDINGS: &[&str] = &[
    ".sig",
    ".asc",
    ".minisig",
    ".sigstore",
    ".sigstore.json",
    ".intoto.jsonl",
    ".attestation",
    ".cosign.bundle",
];
const PROMISING_WORDS: &[&str] = &[
    "release",
    "publish",
    "deploy",
    "sign",
    "sbom",
    "attest",
    "provenance",
    "codeql",
    "security",
    "scan",
    "audit",
];

pub struct File {
    pub path: String,
    pub is_link: bool,
    lowercase: String,
}

impl File {
    /// Reads an entry of a Git tree. Returns `None` for a folder or a submodule.
    pub fn new(entry: &Value) -> Option<Self> {
        let path = entry["path"].as_str().filter(|_| entry["type"] == "blob")?;
        Some(Self {
            path: path.to_owned(),
            is_link: entry["mode"] == "120000",
            lowercase: path.to_ascii_lowercase(),
        })
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Folder and name, in lower case.
    fn place(&self) -> (&str, &str) {
        let path = &self.lowercase;
        path.rsplit_once('/').unwrap_or(("", path))
    }
}

pub fn is_policy(file: &File) -> bool {
    matches!(
        file.place(),
        (
            "" | ".github" | "docs",
            "security.md" | "security.txt" | "security.rst"
        )
    )
}

pub fn is_workflow(file: &File) -> bool {
    let (folder, name) = file.place();
    folder == ".github/workflows" && ends_with_any(name, &[".yml", ".yaml"])
}

/// Whether the workflow's name suggests a release or a scan, so that it is read first.
pub fn is_promising_workflow(file: &File) -> bool {
    let (_, name) = file.place();
    PROMISING_WORDS.iter().any(|word| name.contains(word))
}

pub fn is_lockfile(file: &File) -> bool {
    LOCKFILES.contains(&file.name())
}

pub fn is_manifest(file: &File) -> bool {
    MANIFESTS.contains(&file.name())
}

pub fn is_update_config(file: &File) -> bool {
    matches!(
        file.place(),
        (".github", "dependabot.yml" | "dependabot.yaml")
            | (
                "" | ".github" | ".gitlab",
                "renovate.json" | "renovate.json5"
            )
            | ("", ".renovaterc" | ".renovaterc.json" | ".renovaterc.json5")
    )
}

pub fn is_license(file: &File) -> bool {
    let (folder, name) = file.place();
    let stem = name.split(['.', '-', '_']).next().unwrap_or_default();
    folder.is_empty() && matches!(stem, "license" | "licence" | "copying" | "unlicense")
}

pub fn is_sbom(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_named_so =
        name.starts_with("sbom.") || name.starts_with("bom.") || name.contains("cyclonedx");
    (is_named_so && ends_with_any(&name, &[".json", ".xml"]))
        || ends_with_any(&name, &[".spdx", ".spdx.json", ".cdx", ".cdx.json"])
}

pub fn is_signature(name: &str) -> bool {
    ends_with_any(&name.to_ascii_lowercase(), SIGNATURE_ENDINGS)
}

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_counts_only_in_the_folder_where_it_has_effect() {
        type Rule = fn(&File) -> bool;
        let sbom: Rule = |file| is_sbom(file.name());
        let cases: [(Rule, &str, &str); 6] = [
            (
                is_policy,
                "SECURITY.md docs/Security.rst",
                "src/SECURITY.md security.rs",
            ),
            (
                is_workflow,
                ".github/workflows/a.YAML",
                ".github/workflows/old/a.yml",
            ),
            (is_lockfile, "a/b/Cargo.lock go.sum", "cargo.lock my.lock"),
            (
                is_update_config,
                ".gitlab/renovate.json5 .renovaterc",
                "dependabot.yml",
            ),
            (
                is_license,
                "LICENSE-MIT Licence.md COPYING",
                "a/LICENSE licensed.rs",
            ),
            (
                sbom,
                "a/SBOM.json bom.v1.xml a.spdx a-cyclonedx.xml",
                "bomb.json sbom.rs",
            ),
        ];
        for (rule, yes, no) in cases {
            let holds = |path| {
                rule(&File::new(&serde_json::json!({ "path": path, "type": "blob" })).unwrap())
            };
            assert!(yes.split(' ').all(holds), "{yes}");
            assert!(!no.split(' ').any(holds), "{no}");
        }
    }
}
