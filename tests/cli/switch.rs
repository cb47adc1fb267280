//! The gates that `init` makes of other runners' configurations. `tests/real/switch.sh` has the runners themselves.

use serde_json::{Value, json};

use crate::harness::Repo;

fn switched(files: &[(&str, &str)]) -> (Repo, String) {
    let repo = Repo::unborn("");
    for (path, content) in files {
        repo.write(path, content);
    }
    repo.ok("git add -A && git commit -m first");
    let said = repo.ok("git anchors init");
    (repo, said)
}

fn yaml(repo: &Repo, path: &str) -> Value {
    serde_yaml::from_str(&repo.read(path)).unwrap()
}

#[test]
fn pre_commit_hooks_become_builtins_commands_or_calls_of_the_tool() {
    let config = "\u{feff}exclude: ^vendor/\r
repos:
- repo: https://github.com/pre-commit/pre-commit-hooks
  rev: v6.0.0
  hooks: [{ id: trailing-whitespace }, { id: check-added-large-files, args: [--maxkb, 9] }, { id: check-ast, stages: [manual] }]
- repo: https://example.com/formatter
  rev: v1
  hooks: [{ id: x-format }]
- repo: local
  hooks:
  - { id: lint, name: Lint, language: system, entry: lint -q, args: ['a b'], types: [python], stages: [pre-push] }
  - { id: subject, name: Subject, language: script, entry: check-subject, stages: [commit-msg] }
";
    let (repo, _) = switched(&[(".pre-commit-config.yaml", config)]);
    let policy = yaml(&repo, ".anchors.yml");
    let paths = ["!regex:^vendor/"];
    let format = policy["gates"][2]["run"].as_str().unwrap();
    assert!(format.ends_with(" run x-format --files {files}"));
    assert_eq!(
        policy,
        json!({ "replaces": ["pre-commit"], "gates": [
            { "use": "trailing-whitespace", "paths": paths, "stages": ["commit"], "autofix": true },
            { "use": "check-added-large-files", "args": ["--maxkb", "9"], "paths": paths, "stages": ["commit"] },
            { "name": "x-format", "run": format, "fix": format, "autofix": true, "paths": paths, "stages": ["commit"] },
            { "name": "lint", "run": "lint -q 'a b' {files}", "split": true, "paths": paths, "types": ["python"], "stages": ["push"] },
            { "name": "subject", "run": "./check-subject {message}", "stages": ["message"] },
        ] })
    );
}

#[test]
fn the_stage_of_a_fetched_hook_comes_from_its_manifest_and_is_never_guessed() {
    let config =
        "{ default_install_hook_types: [commit-msg], repos: [{ repo: a/b, hooks: [{ id: subject }] }] }";
    let (repo, said) = switched(&[(".pre-commit-config.yaml", config)]);
    assert!(said.contains("only its repository says when subject runs"), "{said}");
    assert!(!repo.read(".anchors.yml").contains("replaces"));

    repo.write(
        "../home/.cache/prek/repos/1/.pre-commit-hooks.yaml",
        "[{ id: subject, entry: x, stages: [commit-msg] }]",
    );
    repo.ok("rm .anchors.yml && git anchors init");
    assert_eq!(yaml(&repo, ".anchors.yml")["gates"][0]["stages"], json!(["message"]));
}

#[test]
fn a_replaced_runners_hook_still_runs_on_a_branch_without_the_policy() {
    let repo = Repo::unborn("");
    repo.write(".pre-commit-config.yaml", "repos: [{ repo: builtin, hooks: [{ id: check-json }] }]");
    repo.ok("git add -A && git commit -m first && git branch old");
    repo.script(".git/hooks/pre-commit", ": hook-impl; exit 1");
    repo.ok("git anchors init && git add -A && git commit -m switch");
    repo.run("git switch -q old && git commit --allow-empty -m x").exits(1).says("runs before the gates");
}

#[test]
fn what_lefthook_must_still_run_stays_in_its_configuration() {
    let config = "# About this file
post-merge: { jobs: [{ run: make }] } # kept
pre-commit:
  commands:
    style: { root: web/, glob: '*.{js,ts}', exclude: [web/gen/*.js], run: 'style \"{staged_files}\"', stage_fixed: true }
    asks: { run: ask, interactive: true }
";
    let (repo, said) = switched(&[("lefthook.yml", config), ("web/a.js", "")]);
    assert!(said.contains("not carried over: `asks` in lefthook.yml, since it has `interactive`"), "{said}");
    assert_eq!(
        yaml(&repo, ".anchors.yml"),
        json!({ "gates": [{
            "name": "style", "paths": ["/web/**/*.{js,ts}", "!/web/gen/**/*.js"], "run": "style {files}", "stages": ["commit"],
            "dir": "web", "fix": "style {files}", "autofix": true,
        }] })
    );
    let left = yaml(&repo, "lefthook.yml")["pre-commit"]["commands"].clone();
    assert_eq!(left.as_object().unwrap().keys().collect::<Vec<_>>(), ["asks", "git-anchors"]);
    assert!(
        repo.read("lefthook.yml")
            .starts_with("# About this file\npost-merge: { jobs: [{ run: make }] } # kept\n")
    );

    repo.ok("sed -i.old s/About/Of/ lefthook.yml && git anchors uninstall");
    assert_eq!(repo.read("lefthook.yml"), config.replace("About", "Of"));
}

#[test]
fn a_husky_script_comes_over_if_it_is_a_list_of_commands() {
    let branching = "if test -e x; then\n  check\nfi\n";
    let (repo, said) = switched(&[
        (".lintstagedrc.mjs", "// Tasks\nexport default { '*.ts?(x)': ['eslint', 'spell'], };\n"),
        (".husky/pre-commit", "#!/bin/sh\nnpx lint-staged && make out\ngit add out\n"),
        (".husky/commit-msg", "make subject"),
        (".husky/pre-push", branching),
    ]);
    let gates = yaml(&repo, ".anchors.yml")["gates"].clone();
    assert_eq!(crate::harness::column(&gates, "name"), "eslint spell subject");
    assert_eq!(
        gates[1],
        json!({ "name": "spell", "paths": ["*.ts{,x}"], "run": "spell {files}", "stages": ["commit"], "after": ["eslint"] })
    );
    assert_eq!(said.matches("not carried over").count(), 3, "{said}");
    assert!(repo.read(".husky/pre-commit").ends_with("then the gates\nmake out\ngit add out\n"));
    assert!(repo.read(".husky/pre-push").ends_with(branching));
    assert_eq!(repo.ok("git anchors uninstall >/dev/null && git status --porcelain"), "?? .anchors.yml");
}

#[test]
fn a_lint_staged_program_is_left_running() {
    let (repo, said) = switched(&[
        ("lint-staged.config.js", "export default { '*.ts': () => 'tsc' }"),
        (".husky/pre-commit", "pnpm exec lint-staged\n"),
    ]);
    assert!(said.contains("lint-staged.config.js is a program"), "{said}");
    assert!(repo.read(".husky/pre-commit").ends_with("pnpm exec lint-staged\n"));
}

#[test]
fn a_configuration_that_cannot_be_read_is_named_and_nothing_changes() {
    for (path, content) in [
        (".pre-commit-config.yaml", "repos: [{ repo: local, hooks: [{ name: no id }] }]"),
        ("prek.toml", "repos = ["),
        ("lefthook.yml", "pre-commit: [a, b"),
        ("lefthook.yml", "pre-commit: { commands: [a] }"),
        (".lintstagedrc.json", "{ \"*.js\": 3 }"),
        ("package.json", "{ \"simple-git-hooks\": "),
    ] {
        let repo = Repo::unborn("");
        repo.write(".husky/pre-commit", "lint\n");
        repo.write(path, content);
        let state = || repo.ok("ls -A . .husky .git/hooks && cat .husky/* .git/config");
        let before = state();
        repo.anchors("init").refused("InvalidConfig").says(path);
        assert_eq!(state(), before);
    }
}

#[test]
fn init_after_uninstall_takes_the_checks_out_of_the_old_runner_again() {
    let lefthook = "pre-commit:\n  commands:\n    lint: { run: 'lint {staged_files}', glob: '*.js' }\n    asks: { run: ask, interactive: true }\n";
    let tasks = r#""lint-staged": { "*.js": ["prettier --write", "eslint"] }"#;
    let package = format!("{{ {tasks} }}");
    let simple =
        format!(r#"{{ "simple-git-hooks": {{ "pre-commit": "npx lint-staged && make" }}, {tasks} }}"#);
    for files in [
        vec![("lefthook.yml", lefthook)],
        vec![(".husky/pre-commit", "npx lint-staged\nmake\n"), ("package.json", &package)],
        vec![
            (".husky/pre-commit", "prek run\n"),
            ("prek.toml", "repos = [{ repo = 'builtin', hooks = [{ id = 'check-json' }] }]"),
        ],
        vec![("package.json", &simple)],
    ] {
        let (repo, _) = switched(&files);
        let (path, original) = files[0];
        let after_switch = repo.read(path);
        for _ in 0..2 {
            repo.ok("git anchors uninstall");
            assert_eq!(repo.read(path), original);
            repo.ok("git anchors init");
            assert_eq!(repo.read(path), after_switch);
        }
        repo.run("git anchors init").omits("not carried over");
        assert_eq!(repo.read(path), after_switch);
    }
}

#[test]
fn beside_a_policy_a_runner_keeps_each_check_that_no_gate_takes_the_place_of() {
    let policy = "gates:
  - { name: renamed, run: same }
  - { name: narrower, run: narrower, paths: '*.js' }
  - { name: later, run: later, stages: [push] }
  - { name: advice, run: advice, blocking: false }
";
    let lefthook = "pre-commit: { jobs: [{ run: same }, { run: narrower }, { run: later }, { run: advice }, { run: other }] }";
    let (repo, said) = switched(&[
        (".anchors.yml", policy),
        ("lefthook.yml", lefthook),
        (".husky/pre-commit", "same\nother\n"),
    ]);
    let left = yaml(&repo, "lefthook.yml")["pre-commit"]["jobs"].clone();
    assert_eq!(crate::harness::column(&left, "run"), "narrower later advice other");
    assert!(said.contains("`other` in lefthook.yml, since the policy has no gate just like it"), "{said}");
    assert!(repo.read(".husky/pre-commit").ends_with("same\nother\n"), "`other` may need what `same` makes");
    assert_eq!(repo.read(".anchors.yml"), policy);

    let (_, said) = switched(&[(".anchors.yml", policy), (".lintstagedrc.json", "{")]);
    assert!(said.contains("kept the policy"), "{said}");
}

#[test]
fn a_command_in_a_comment_becomes_no_gate() {
    for script in ["lint # && deploy\n", "lint\t# was: x && deploy\n"] {
        let (repo, _) = switched(&[(".husky/pre-commit", script)]);
        assert!(!repo.read(".anchors.yml").contains("deploy"));
        assert!(repo.read(".husky/pre-commit").ends_with(script));
    }
}

#[test]
fn a_fixer_stays_with_its_runner_if_the_policys_gate_does_not_fix() {
    let (repo, _) = switched(&[
        (".anchors.yml", "gates: [{ name: format, run: 'prettier --write {files}', paths: '*.js' }]"),
        (".husky/pre-commit", "npx lint-staged\n"),
        (".lintstagedrc.json", r#"{ "*.js": "prettier --write" }"#),
    ]);
    assert!(repo.read(".husky/pre-commit").contains("lint-staged"));
}
