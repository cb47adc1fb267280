//! A first policy that fits the project.

use std::path::Path;

use anyhow::Result;

use crate::exec::search_path_in_worktree;
use crate::model::document::{List, Text};
use crate::model::path::RepoPath;
use crate::model::policy::{GateSpec, Stage, TestsSpec};
use crate::model::report::SetupReport;
use crate::project::Project;
use crate::system::shell::{Shell, is_installed};

const BUILTIN_CHECKS: [&str; 4] =
    ["check-merge-conflict", "detect-private-key", "check-added-large-files", "check-case-conflict"];

/// nextest takes a report's path only from a settings file. The output shows a test that ended the process.
const NEXTEST: &str = r#"printf '[profile.default.junit]\npath = "%s"\nstore-success-output = true\n' {report} >{report}.toml
cargo nextest run --workspace --tool-config-file anchors:{report}.toml"#;
const NODE_REPORTERS: &str = "--test-reporter=spec --test-reporter-destination=stdout \
    --test-reporter=junit --test-reporter-destination={report}";

/// The usual gates that are wanted, but for those whose programs are missing here.
pub fn gates(
    project: &Project,
    is_wanted: impl Fn(&GateSpec) -> bool,
    report: &mut SetupReport,
) -> Result<Vec<GateSpec>> {
    let root = project.repo.root()?;
    let builtin = |id: &str| GateSpec { builtin: Some(id.to_owned()), ..GateSpec::default() };
    let mut gates: Vec<GateSpec> = BUILTIN_CHECKS.into_iter().map(builtin).filter(&is_wanted).collect();

    let tree = project.worktree.ordinary_index_tree()?;
    let path = search_path_in_worktree(&project.worktree, project.installed()?, tree, &RepoPath::default())?;
    let proposed = [cargo_gates(root), node_gates(root), python_gates(root), go_gates(root)];
    for StarterGate { spec, probe } in proposed.into_iter().flatten().filter(|gate| is_wanted(&gate.spec)) {
        if Shell::get().command(&probe).env("PATH", &path).current_dir(root).output()?.status.success() {
            gates.push(spec);
            continue;
        }
        report.warn(
            format!("no gate for {}, which is not installed", spec.name.as_deref().unwrap_or_default()),
            format!(
                "once it is installed, add a gate that runs: {}",
                spec.run.as_deref().unwrap_or_default()
            ),
        );
    }
    Ok(gates)
}

struct StarterGate {
    spec: GateSpec,
    /// A quick command that passes if the gate's own can start.
    probe: String,
}

impl StarterGate {
    fn new(name: &str, command: &str, probe: &str) -> Self {
        let spec = GateSpec {
            name: Some(Text(name.to_owned())),
            run: Some(Text(command.to_owned())),
            ..GateSpec::default()
        };
        Self { spec, probe: probe.to_owned() }
    }

    fn tests(name: &str, command: &str, probe: &str) -> Self {
        let mut gate = Self::new(name, command, probe).only_at_push();
        gate.spec.tests = Some(TestsSpec::Flag(true));
        gate
    }

    fn paths(mut self, glob: &str) -> Self {
        self.spec.paths = Some(List(vec![glob.to_owned()]));
        self
    }

    fn fix(mut self, command: &str) -> Self {
        self.spec.fix = Some(Text(command.to_owned()));
        self
    }

    /// For a gate that is too slow to run at each commit.
    fn only_at_push(mut self) -> Self {
        self.spec.stages = Some(List(vec![Stage::Push]));
        self
    }
}

fn read_or_empty(root: &Path, name: &str) -> String {
    std::fs::read_to_string(root.join(name)).unwrap_or_default()
}

fn has_any(root: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| root.join(name).exists())
}

fn cargo_gates(root: &Path) -> Vec<StarterGate> {
    if !root.join("Cargo.toml").exists() {
        return Vec::new();
    }
    let uses_nextest = root.join(".config/nextest.toml").exists() && is_installed("cargo-nextest");
    vec![
        StarterGate::new("cargo-fmt", "cargo fmt --all --check", "command -v cargo-fmt")
            .paths("*.rs")
            .fix("cargo fmt --all"),
        StarterGate::tests(
            "cargo-test",
            if uses_nextest { NEXTEST } else { "cargo test --workspace" },
            "command -v cargo",
        ),
    ]
}

fn node_gates(root: &Path) -> Vec<StarterGate> {
    let manifest = read_or_empty(root, "package.json");
    let package: serde_json::Value =
        serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
    let manager = node_package_manager(root);

    let mut gates = Vec::new();
    for script in ["lint", "typecheck", "test"] {
        let Some(command) = package["scripts"][script].as_str() else { continue };
        // `npm init` writes a test script that only fails.
        if command.contains("no test specified") {
            continue;
        }
        let name = format!("{manager}-{script}");
        let run = format!("{manager} run {script}");
        let probe = format!("command -v {manager}");
        gates.push(match script {
            "test" => StarterGate::tests(&name, &with_node_report(&run, command, &package), &probe),
            "lint" => StarterGate::new(&name, &run, &probe),
            _ => StarterGate::new(&name, &run, &probe).only_at_push(),
        });
    }
    gates
}

/// `run`, which starts the package's test `script`, with a report if the runner can write one.
fn with_node_report(run: &str, script: &str, package: &serde_json::Value) -> String {
    if script.contains("reporter") {
        return run.to_owned();
    }
    if script.matches("node --test").count() == 1 {
        return format!("NODE_OPTIONS=\"{NODE_REPORTERS}\" {run}");
    }
    // Arguments reach only the script's last command, and npm keeps them unless they follow `--`.
    let last_command = script.rsplit(['&', '|', ';']).next().unwrap_or(script);
    let calls = |program: &str| last_command.split_whitespace().any(|word| word == program);
    let separator = if run.starts_with("npm") { " --" } else { "" };
    if calls("vitest") {
        return format!("{run}{separator} --reporter=default --reporter=junit --outputFile.junit={{report}}");
    }
    if calls("jest") && package["devDependencies"]["jest-junit"].is_string() {
        return format!(
            "JEST_JUNIT_OUTPUT_FILE={{report}} {run}{separator} --reporters=default --reporters=jest-junit"
        );
    }
    run.to_owned()
}

fn node_package_manager(root: &Path) -> &'static str {
    if has_any(root, &["pnpm-lock.yaml", "pnpm-workspace.yaml"]) {
        "pnpm"
    } else if root.join("yarn.lock").exists() {
        "yarn"
    } else {
        "npm"
    }
}

fn python_gates(root: &Path) -> Vec<StarterGate> {
    if !has_any(root, &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"]) {
        return Vec::new();
    }
    let manager = ["uv", "poetry"].into_iter().find(|manager| root.join(format!("{manager}.lock")).exists());
    let prefix = manager.map_or_default(|manager| format!("{manager} run "));
    // A manager installs what its lock file has when it is first needed.
    let probe = |package: &str, without_manager: &str| match manager {
        Some(manager) => format!("command -v {manager} && grep -q '^name = \"{package}\"' {manager}.lock"),
        None => without_manager.to_owned(),
    };
    let pyproject = read_or_empty(root, "pyproject.toml");

    let mut gates = Vec::new();
    if pyproject.contains("[tool.ruff") || root.join("ruff.toml").exists() {
        let check = format!("{prefix}ruff check {{files}}");
        let fix = format!("{prefix}ruff check --fix {{files}}");
        gates.push(
            StarterGate::new("ruff", &check, &probe("ruff", "command -v ruff")).paths("*.py").fix(&fix),
        );
    }
    let folder = ["tests", "test"].into_iter().find(|folder| root.join(folder).is_dir());
    let names_pytest =
        ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt"]
            .iter()
            .any(|name| read_or_empty(root, name).contains("pytest"))
            || has_any(root, &["pytest.ini", "conftest.py"]);
    if !names_pytest && has_only_unittest_files(&root.join(folder.unwrap_or(""))) {
        let command = match folder {
            Some(folder) if !root.join(folder).join("__init__.py").exists() => {
                format!("{prefix}python3 -m unittest discover -s {folder}")
            }
            _ => format!("{prefix}python3 -m unittest"),
        };
        gates.push(StarterGate::tests(
            "unittest",
            &command,
            &format!("command -v {}", manager.unwrap_or("python3")),
        ));
    } else if names_pytest || folder.is_some() {
        gates.push(StarterGate::tests(
            "pytest",
            &format!("{prefix}python3 -m pytest -q --continue-on-collection-errors --junitxml={{report}}"),
            &probe("pytest", "python3 -c 'import pytest'"),
        ));
    }
    gates
}

/// Whether `folder` has tests, and `unittest` would find them all. It passes over plain functions.
fn has_only_unittest_files(folder: &Path) -> bool {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let sources: Vec<String> = entries
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .filter(|name| name.starts_with("test") && Path::new(name).extension() == Some("py".as_ref()))
        .map(|name| read_or_empty(folder, &name))
        .collect();
    sources.iter().any(|source| source.contains("unittest"))
        && !sources.iter().any(|source| source.contains("pytest") || source.contains("\ndef test"))
}

fn go_gates(root: &Path) -> Vec<StarterGate> {
    if !root.join("go.mod").exists() {
        return Vec::new();
    }
    let check_format = r#"out=$(gofmt -l {files}) && echo "$out" && test -z "$out""#;
    vec![
        StarterGate::new("gofmt", check_format, "command -v gofmt").paths("*.go").fix("gofmt -w {files}"),
        StarterGate::new("go-vet", "go vet ./...", "command -v go").paths("*.go"),
        StarterGate::tests("go-test", "go test ./...", "command -v go"),
    ]
}
