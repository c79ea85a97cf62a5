//! The actions and commands that a GitHub workflow runs. Step names, comments and printed text are
//! ignored.

use super::github::Seen;
use super::shell;
use super::yaml::{YamlDocument, YamlNode};

/// YAML aliases can repeat a step almost endlessly, so the walk visits at most this many nodes and
/// bytes.
const MAX_WORK: usize = 512 * 1024;

const SHELL_KEYWORDS: &[&str] = &["if", "then", "elif", "else", "do", "while", "!", "{"];
/// Programs that start another one, named among their arguments.
const LAUNCHERS: &[&str] = &[
    "bash", "bun", "bundle", "bunx", "cargo", "composer", "docker", "dotnet", "env", "exec", "go",
    "gradle", "gradlew", "hatch", "java", "just", "make", "mvn", "mvnw", "nix", "npm", "npx",
    "pdm", "pipenv", "pipx", "pnpm", "podman", "poetry", "python", "python3", "sh", "sudo", "time",
    "timeout", "tox", "uv", "uvx", "xargs", "yarn",
];
const INSTALLING: &[&str] = &["install", "binstall", "i", "add", "get", "pull", "require"];

/// One action or command, in lower case.
#[derive(Default)]
pub struct WorkflowCall {
    /// The action, the image, or each word that may name the program.
    programs: Vec<String>,
    /// An action's inputs are here as `--name value`.
    arguments: Vec<String>,
    /// It is a local action or another repository's workflow, which was not read.
    pub is_opaque: bool,
}

impl WorkflowCall {
    /// Whether this call matches `tool`: part of a program's name, optionally followed by a space
    /// and the start of one of its arguments.
    pub fn is(&self, tool: &str) -> bool {
        let (program, argument) = tool.split_once(' ').unwrap_or((tool, ""));
        let has_argument = || self.arguments.iter().any(|word| word.starts_with(argument));
        self.programs.iter().any(|name| name.contains(program))
            && (argument.is_empty() || has_argument())
    }

    fn of_action(uses: &str, inputs: Option<YamlNode>) -> Self {
        let uses = uses.to_lowercase();
        let action = uses.split('@').next().unwrap_or_default();
        if action.starts_with("./") {
            return Self {
                is_opaque: !action.starts_with("./.github/workflows/"),
                ..Self::default()
            };
        }
        let mut arguments = Vec::new();
        for (name, value) in inputs.into_iter().flat_map(YamlNode::members) {
            let value = value.text().unwrap_or_default().to_lowercase();
            if value != "false" {
                arguments.push(format!("--{name}"));
                arguments.extend(value.split_whitespace().map(str::to_owned));
            }
        }
        Self {
            programs: vec![action.to_owned()],
            arguments,
            is_opaque: action.contains("/.github/workflows/"),
        }
    }

    fn of_command(words: &[String]) -> Option<Self> {
        let is_prelude = |word: &String| word.contains('=') || SHELL_KEYWORDS.contains(&&**word);
        let start = words.iter().position(|word| !is_prelude(word))?;
        let (program, rest) = words[start..].split_first()?;
        let program = program.rsplit('/').next().unwrap_or_default();
        let installs = rest
            .iter()
            .take(3)
            .any(|word| INSTALLING.contains(&&**word));
        if matches!(program, "echo" | "printf") {
            return None;
        }
        let mut programs = vec![program.to_owned()];
        if LAUNCHERS.contains(&program) {
            if installs {
                return None;
            }
            programs.extend(rest.iter().filter(|word| !word.starts_with('-')).cloned());
        }
        let arguments = words[..start].iter().chain(rest);
        Some(Self {
            programs,
            arguments: arguments
                .filter(|word| !word.ends_with("=false"))
                .cloned()
                .collect(),
            is_opaque: false,
        })
    }
}

pub fn calls(text: &str) -> Seen<Vec<WorkflowCall>> {
    let document = YamlDocument::parse(text);
    let mut walk = WorkflowWalk {
        calls: Vec::new(),
        work_left: MAX_WORK,
    };
    let is_walked = document
        .root()
        .is_none_or(|root| walk.workflow(root).is_some());
    Seen {
        content: walk.calls,
        is_whole: document.is_valid && is_walked,
    }
}

/// Collects a workflow's calls. Each method returns `None` once `MAX_WORK` is used up.
struct WorkflowWalk {
    calls: Vec<WorkflowCall>,
    work_left: usize,
}

impl WorkflowWalk {
    fn workflow(&mut self, root: YamlNode) -> Option<()> {
        let provenance = asks_npm_for_provenance(root);
        for (_, job) in root.get("jobs").into_iter().flat_map(YamlNode::members) {
            self.charge(job)?;
            if is_disabled(job) {
                continue;
            }
            let provenance = provenance || asks_npm_for_provenance(job);
            let image = job
                .get("container")
                .and_then(|at| at.get("image").unwrap_or(at).text());
            self.calls
                .extend(image.map(|image| WorkflowCall::of_action(image, None)));
            self.step(job, provenance);
            for step in job.get("steps").into_iter().flat_map(YamlNode::items) {
                self.charge(step)?;
                if !is_disabled(step) {
                    self.step(step, provenance || asks_npm_for_provenance(step));
                }
            }
        }
        Some(())
    }

    fn step(&mut self, step: YamlNode, npm_provenance: bool) {
        let text = |key| step.get(key).and_then(YamlNode::text);
        if let Some(uses) = text("uses") {
            self.calls
                .push(WorkflowCall::of_action(uses, step.get("with")));
        }
        let commands = shell::commands(&text("run").unwrap_or_default().to_lowercase());
        for mut call in commands
            .iter()
            .filter_map(|words| WorkflowCall::of_command(words))
        {
            if call.is("npm publish") && (npm_provenance || call.is("npm npm_config_provenance")) {
                call.arguments.push("--provenance".into());
            }
            self.calls.push(call);
        }
    }

    /// Subtracts the size of a job or step from `work_left`, including the values of its `with` and
    /// `env`.
    fn charge(&mut self, node: YamlNode) -> Option<()> {
        let members = node.items().flat_map(|child| child.items().chain([child]));
        for part in members.chain([node]) {
            let cost = 1 + part.text().map_or(0, str::len);
            self.work_left = self.work_left.checked_sub(cost)?;
        }
        Some(())
    }
}

fn is_disabled(node: YamlNode) -> bool {
    let condition = node.get("if").and_then(YamlNode::text).unwrap_or_default();
    condition.trim_matches(|c| "${} ".contains(c)) == "false"
}

fn asks_npm_for_provenance(node: YamlNode) -> bool {
    let mut variables = node.get("env").into_iter().flat_map(YamlNode::members);
    variables.any(|(name, value)| {
        name.eq_ignore_ascii_case("npm_config_provenance") && value.text() == Some("true")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(step: &str, tool: &str) -> bool {
        let seen = calls(&format!("jobs:\n  a:\n    steps:\n    - {step}\n"));
        assert!(seen.is_whole, "{step}");
        seen.content.iter().any(|call| call.is(tool))
    }

    #[test]
    fn a_tool_counts_when_it_is_used_or_run() {
        for (step, tool) in [
            ("uses: AquaSecurity/trivy-action@v1", "trivy"),
            ("uses: docker://aquasec/trivy", "trivy"),
            (
                "{uses: a/trivy@v1, with: {format: cyclonedx}}",
                "trivy cyclonedx",
            ),
            (
                "{uses: a/npm-publish@v1, with: {provenance: true}}",
                " --provenance",
            ),
            (
                "{run: npm publish, env: {NPM_CONFIG_PROVENANCE: true}}",
                " --provenance",
            ),
            ("run: cd a && CI=1 ./bin/trivy fs .", "trivy"),
            ("run: cargo +stable  deny check", "cargo deny"),
            ("run: python -m bandit -r .", "bandit"),
            (r#"run: "gpg \\\n --detach-sign a""#, "gpg --detach"),
            (r#"run: "echo 'a<<EOF'\ntrivy fs""#, "trivy"),
            ("{name: &scan trivy fs, run: *scan}", "trivy"),
        ] {
            assert!(runs(step, tool), "{step}");
        }
    }

    #[test]
    fn a_tool_that_is_only_mentioned_does_not_count() {
        for (step, tool) in [
            (
                "{name: trivy, id: trivy, run: ls, env: {A: trivy}}",
                "trivy",
            ),
            ("run: ls # trivy", "trivy"),
            (r#"run: "ls\n# trivy fs""#, "trivy"),
            (r#"run: "cat <<EOF\ntrivy fs\nEOF""#, "trivy"),
            ("run: echo 'later; trivy fs'", "trivy"),
            ("run: rm trivy.log", "trivy"),
            ("run: python -m pip install bandit", "bandit"),
            ("run: npm ci --no-audit", "npm audit"),
            ("run: npm publish --provenance=false", " --provenance"),
            ("{if: false, uses: a/trivy@v1}", "trivy"),
            ("{uses: a/checkout@trivy, with: {ref: trivy}}", "trivy"),
        ] {
            assert!(!runs(step, tool), "{step}");
        }
    }

    #[test]
    fn broken_yaml_or_an_alias_bomb_counts_as_partly_read() {
        let cut = calls("jobs:\n  a:\n    steps:\n    - run: trivy\n    - run: \"unclosed");
        assert!(!cut.is_whole && cut.content[0].is("trivy"));

        let (steps, jobs) = ("*s,".repeat(5000), "j: *j,".repeat(5000));
        let bomb = format!("a: &s {{run: ls}}\nb: &j {{steps: [{steps}]}}\njobs: {{{jobs}}}");
        assert!(!calls(&bomb).is_whole);
        assert!(!calls(&"[".repeat(60_000)).is_whole);
        assert!(calls(&"- ".repeat(30_000)).content.is_empty());
    }
}
