//! A first policy that fits the project.

use std::path::Path;

const HEADER: &str = "\
# What must hold before a commit or a push. Every key is described in: git anchors schema
gates:
  - name: no-conflict-markers
    layer: letter
    forbid: '^(<{7}|>{7}) '
";

pub fn policy(root: &Path) -> String {
    let gates = [cargo(root), node(root), python(root), go(root)].concat();
    gates.into_iter().fold(HEADER.to_owned(), |policy, gate| policy + &gate)
}

fn gate(name: &str, run: &str, keys: &[(&str, &str)]) -> String {
    let keys = keys.iter().map(|(key, value)| format!("    {key}: {value}\n")).collect::<Vec<_>>().concat();
    format!("  - name: {name}\n    layer: letter\n    run: {run}\n{keys}")
}

/// Slow gates wait for the push.
const AT_PUSH: (&str, &str) = ("stages", "[push]");

fn read(root: &Path, name: &str) -> String {
    std::fs::read_to_string(root.join(name)).unwrap_or_default()
}

fn cargo(root: &Path) -> Vec<String> {
    if !root.join("Cargo.toml").exists() {
        return Vec::new();
    }
    vec![
        gate("cargo-fmt", "cargo fmt --all --check", &[("paths", "\"*.rs\""), ("fix", "cargo fmt --all")]),
        gate("cargo-test", "cargo test --workspace", &[AT_PUSH]),
    ]
}

fn node(root: &Path) -> Vec<String> {
    let package: serde_json::Value =
        serde_json::from_str(read(root, "package.json").trim_start_matches('\u{feff}')).unwrap_or_default();
    let locks = [("pnpm-lock.yaml", "pnpm"), ("pnpm-workspace.yaml", "pnpm"), ("yarn.lock", "yarn")];
    let runner = locks.iter().find(|(file, _)| root.join(file).exists()).map_or("npm", |(_, runner)| runner);
    // `npm init` writes a test script that only fails.
    let has = |script: &&(&str, &[(&str, &str)])| {
        package["scripts"][script.0].as_str().is_some_and(|command| !command.contains("no test specified"))
    };
    let scripts: [(&str, &[(&str, &str)]); 3] =
        [("lint", &[]), ("typecheck", &[AT_PUSH]), ("test", &[AT_PUSH])];
    scripts
        .iter()
        .filter(has)
        .map(|(script, keys)| gate(&format!("{runner}-{script}"), &format!("{runner} run {script}"), keys))
        .collect()
}

fn python(root: &Path) -> Vec<String> {
    if !["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"]
        .iter()
        .any(|file| root.join(file).exists())
    {
        return Vec::new();
    }
    let environments = [
        ("uv.lock", "uv run "),
        ("poetry.lock", "poetry run "),
        (".venv/pyvenv.cfg", ".venv/bin/"),
        ("venv/pyvenv.cfg", "venv/bin/"),
    ];
    let within =
        environments.iter().find(|(file, _)| root.join(file).exists()).map_or("", |(_, prefix)| prefix);
    let settings = read(root, "pyproject.toml");
    let mut gates = Vec::new();
    if settings.contains("[tool.ruff") || root.join("ruff.toml").exists() {
        gates.push(gate(
            "ruff",
            &format!("{within}ruff check {{files}}"),
            &[("paths", "\"*.py\""), ("fix", &format!("{within}ruff check --fix {{files}}"))],
        ));
    }
    if settings.contains("pytest")
        || ["tests", "test", "pytest.ini"].iter().any(|name| root.join(name).exists())
    {
        gates.push(gate("pytest", &format!("{within}python3 -m pytest -q"), &[AT_PUSH]));
    }
    gates
}

fn go(root: &Path) -> Vec<String> {
    if !root.join("go.mod").exists() {
        return Vec::new();
    }
    vec![
        gate(
            "gofmt",
            r#"out=$(gofmt -l {files}) && echo "$out" && test -z "$out""#,
            &[("paths", "\"*.go\""), ("fix", "gofmt -w {files}")],
        ),
        gate("go-vet", "go vet ./...", &[("paths", "\"*.go\"")]),
        gate("go-test", "go test ./...", &[AT_PUSH]),
    ]
}
