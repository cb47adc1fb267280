//! A first policy that fits the project.

use std::fmt::Write;
use std::path::Path;

const HEADER: &str = "\
# What must hold before a commit or a push. Every key is described in: git anchors schema
gates:
  - name: no-conflict-markers
    layer: letter
    forbid: '^(<{7}|>{7}) '
";

/// nextest takes a report's path only from a settings file. The output shows a test that ended the process.
const NEXTEST: &str = r#"|
      printf '[profile.default.junit]\npath = "%s"\nstore-success-output = true\n' {report} >{report}.toml
      cargo nextest run --workspace --tool-config-file anchors:{report}.toml"#;
const NODE_REPORTERS: &str = "--test-reporter=spec --test-reporter-destination=stdout \
    --test-reporter=junit --test-reporter-destination={report}";

pub fn policy(root: &Path) -> String {
    let mut policy = HEADER.to_owned();
    for gates in [cargo_gates(root), node_gates(root), python_gates(root), go_gates(root)] {
        policy.extend(gates.into_iter().map(|gate| gate.yaml));
    }
    policy
}

/// One item of the policy's `gates`. Its keys are written in the order in which they are added.
struct StarterGate {
    yaml: String,
}

impl StarterGate {
    fn new(name: &str, command: &str) -> Self {
        Self { yaml: format!("  - name: {name}\n    layer: letter\n    run: {command}\n") }
    }

    fn tests(name: &str, command: &str) -> Self {
        Self::new(name, command).only_at_push().with_key("tests", "true")
    }

    fn paths(self, glob: &str) -> Self {
        self.with_key("paths", &format!("\"{glob}\""))
    }

    fn fix(self, command: &str) -> Self {
        self.with_key("fix", command)
    }

    /// For a gate that is too slow to run at each commit.
    fn only_at_push(self) -> Self {
        self.with_key("stages", "[push]")
    }

    fn with_key(mut self, key: &str, value: &str) -> Self {
        let _ = writeln!(self.yaml, "    {key}: {value}");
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
    let uses_nextest = root.join(".config/nextest.toml").exists();
    vec![
        StarterGate::new("cargo-fmt", "cargo fmt --all --check").paths("*.rs").fix("cargo fmt --all"),
        StarterGate::tests("cargo-test", if uses_nextest { NEXTEST } else { "cargo test --workspace" }),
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
        gates.push(match script {
            "test" => StarterGate::tests(&name, &with_node_report(&run, command, &package)),
            "lint" => StarterGate::new(&name, &run),
            _ => StarterGate::new(&name, &run).only_at_push(),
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
    let prefix = python_command_prefix(root);
    let pyproject = read_or_empty(root, "pyproject.toml");

    let mut gates = Vec::new();
    if pyproject.contains("[tool.ruff") || root.join("ruff.toml").exists() {
        let check = format!("{prefix}ruff check {{files}}");
        let fix = format!("{prefix}ruff check --fix {{files}}");
        gates.push(StarterGate::new("ruff", &check).paths("*.py").fix(&fix));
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
        gates.push(StarterGate::tests("unittest", &command));
    } else if names_pytest || folder.is_some() {
        gates.push(StarterGate::tests(
            "pytest",
            &format!("{prefix}python3 -m pytest -q --continue-on-collection-errors --junitxml={{report}}"),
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

/// What to put in front of a program so that it runs in the project's environment.
fn python_command_prefix(root: &Path) -> &'static str {
    let environments = [
        ("uv.lock", "uv run "),
        ("poetry.lock", "poetry run "),
        (".venv/pyvenv.cfg", ".venv/bin/"),
        ("venv/pyvenv.cfg", "venv/bin/"),
    ];
    for (marker_file, prefix) in environments {
        if root.join(marker_file).exists() {
            return prefix;
        }
    }
    ""
}

fn go_gates(root: &Path) -> Vec<StarterGate> {
    if !root.join("go.mod").exists() {
        return Vec::new();
    }
    let check_format = r#"out=$(gofmt -l {files}) && echo "$out" && test -z "$out""#;
    vec![
        StarterGate::new("gofmt", check_format).paths("*.go").fix("gofmt -w {files}"),
        StarterGate::new("go-vet", "go vet ./...").paths("*.go"),
        StarterGate::tests("go-test", "go test ./..."),
    ]
}
