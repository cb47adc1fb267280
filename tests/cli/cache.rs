//! What the cache of passes spares, and what it never does.

use crate::harness::{Repo, gate};

const COUNT: &str = "echo >>$WORLD/count";

fn runs(repo: &Repo) -> usize {
    repo.read("../count").len()
}

#[test]
fn what_passed_in_check_does_not_run_again_at_commit_reword_or_push() {
    let repo = Repo::with_gate(COUNT).published();
    repo.ok("echo new >b.txt && git anchors check && git add -A && git commit -m x && git commit --amend -m y && git push");
    assert_eq!(runs(&repo), 1);
    repo.ok("git anchors check --fresh && git anchors verify");
    assert_eq!(runs(&repo), 3);
}

#[test]
fn failures_uncached_gates_and_changed_programs_run_again() {
    for policy in [gate(&format!("{COUNT}; false")), gate(COUNT) + "    cache: false"] {
        let repo = Repo::with_policy(&policy);
        repo.run("git anchors check; git anchors check");
        assert_eq!(runs(&repo), 2);
    }
    let repo = Repo::with_gate("LEVEL=1 linter");
    repo.script("../bin/linter", "true");
    repo.ok("git anchors check");
    repo.script("../bin/linter", "false");
    repo.run("git anchors check").exits(1);
}

#[test]
fn inputs_narrow_what_a_pass_depends_on() {
    let repo = Repo::with_policy(&(gate(COUNT) + "    inputs: '*.txt'"));
    repo.ok("git anchors check && touch notes.md && git anchors check");
    assert_eq!(runs(&repo), 1);
    repo.ok("touch b.txt && git anchors check");
    repo.ok("touch Cargo.toml && git add Cargo.toml && git anchors check");
    assert_eq!(runs(&repo), 3);
}

#[test]
fn a_criterion_and_a_gate_share_one_run_of_their_command() {
    let command = format!("{COUNT}; echo 3 tests passed");
    let repo = Repo::with_gate(&command).published();
    repo.ok(&format!(
        "git anchors anchor work --goal g --run '{command}' && echo new >b.txt && git anchors prove work"
    ));
    repo.ok("git add -A && touch stray && git commit -m x && git commit --amend -m y && git push");
    assert_eq!(runs(&repo), 1);

    repo.ok("echo newer >b.txt && git anchors check && git anchors prove work");
    assert_eq!(runs(&repo), 2);
    assert_eq!(
        repo.anchors("status work").result(0)["criteria"][0]["evidence"]["grounded"]["output"],
        "3 tests passed"
    );
    repo.ok("git anchors evidence work c1");
    assert_eq!(runs(&repo), 3);
}

#[test]
fn a_pass_does_not_outlive_its_dependencies_or_its_variables() {
    let repo = Repo::with_policy(&(gate(COUNT) + "link: data"));
    repo.sneak(".gitignore", "node_modules\n.venv312\n.env\ndata\nout");
    repo.ok("mkdir -p node_modules/@scope/a .venv312/lib/python3.11/site-packages data/deep && touch .venv312/pyvenv.cfg");
    repo.ok("git anchors check");
    for change in [
        "rmdir node_modules/@scope/a && mkdir node_modules/@scope/b",
        "mkdir .venv312/lib/python3.11/site-packages/six-1.0.dist-info",
        "mkdir -p node_modules/.prisma/client && touch node_modules/.prisma/client/index.js",
        "echo A=1 >.env",
        "echo 1 >data/deep/file",
        "export STRICT=1",
        "mkdir ../more && export PATH=$WORLD/more:$PATH",
    ] {
        let before = runs(&repo);
        repo.ok(&format!("{change} && git anchors check && git anchors check"));
        assert_eq!(runs(&repo), before + 1, "{change}");
    }
}

#[test]
fn another_terminal_an_agent_and_a_builds_own_files_still_find_the_pass() {
    let repo = Repo::with_gate(COUNT);
    repo.sneak(".gitignore", "node_modules\nout");
    repo.ok("mkdir -p node_modules/a && git anchors check && mkdir node_modules/.cache out");
    let variables =
        "TERM=xterm TMUX_PANE=%3 SSH_AUTH_SOCK=/s NO_COLOR=1 CLAUDECODE=1 ANCHORS_BY=human:x SHLVL=4";
    repo.ok(&format!("cd out && {variables} PATH=$PATH:$PATH git-anchors check"));
    assert_eq!(runs(&repo), 1);
}

#[test]
fn a_variable_that_the_script_names_always_counts() {
    let repo = Repo::with_gate(r#"test "${GIT_AUTHOR_EMAIL-}" != nobody@example.com"#);
    repo.run("git anchors check && GIT_AUTHOR_EMAIL=nobody@example.com git anchors check").exits(1);
}

#[test]
fn a_suites_own_scratch_repositories_do_not_tie_it_to_the_commit() {
    let repo = Repo::with_gate(&format!("{COUNT}; cd $(mktemp -d); git init -q; git status")).published();
    repo.ok("echo new >a.txt && git anchors check && git commit -am x && git push");
    assert_eq!(runs(&repo), 1);
}
