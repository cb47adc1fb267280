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
    vec![
        StarterGate::new("cargo-fmt", "cargo fmt --all --check").paths("*.rs").fix("cargo fmt --all"),
        StarterGate::new("cargo-test", "cargo test --workspace").only_at_push(),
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
        let gate = StarterGate::new(&format!("{manager}-{script}"), &format!("{manager} run {script}"));
        gates.push(if script == "lint" { gate } else { gate.only_at_push() });
    }
    gates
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
    if pyproject.contains("pytest") || has_any(root, &["tests", "test", "pytest.ini"]) {
        gates.push(StarterGate::new("pytest", &format!("{prefix}python3 -m pytest -q")).only_at_push());
    }
    gates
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
        StarterGate::new("go-test", "go test ./...").only_at_push(),
    ]
}
