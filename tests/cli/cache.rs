//! What the cache of passes spares, and what it never does.

use std::fs::File;
use std::time::{Duration, SystemTime};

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

#[test]
fn a_script_of_the_project_counts_by_its_content_and_an_ignored_one_by_its_file() {
    let repo = Repo::with_gate("./tracked && tools/ignored");
    repo.script("tracked", COUNT);
    repo.script("tools/ignored", "true");
    repo.write(".gitignore", "tools");
    repo.ok("git anchors check && touch -t 200101010000 tracked && git anchors check");
    assert_eq!(runs(&repo), 1);
    repo.script("tools/ignored", "false");
    repo.run("git anchors check").exits(1);
}

#[test]
fn each_gate_depends_on_the_env_file_of_its_own_folder() {
    let repo = Repo::with_policy(
        "gates: [{ name: top, run: 'true' }, { name: api, dir: api, run: grep good .env }, { name: web, dir: web, run: grep good .env }]",
    );
    repo.write(".gitignore", ".env");
    for file in ["api/.env", "api/code", "web/.env", "web/code"] {
        repo.write(file, "good");
    }
    repo.ok("git anchors check");
    repo.write("web/.env", "not right");
    assert_eq!(repo.anchors("check").states(1), "passed passed failed");
}

#[test]
fn a_pass_lasts_for_a_day_and_is_then_removed() {
    let repo = Repo::with_gate(COUNT);
    let age = |hours| {
        for path in repo.ok("find .git -path '*/results/*'").lines() {
            let file = File::open(repo.dir.join(path)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
        }
    };
    repo.ok("git anchors check");
    age(23);
    repo.ok("git anchors check");
    assert_eq!(runs(&repo), 1);

    repo.ok("echo other >a.txt && git anchors check && git checkout -q .");
    age(25);
    repo.ok("git anchors check");
    assert_eq!(runs(&repo), 3);
    assert_eq!(repo.ok("find .git -path '*/results/*' -mmin +60"), "");
}

#[test]
fn a_command_that_calls_git_keeps_its_pass_for_each_branch() {
    let repo = Repo::with_gate(&format!("{COUNT}; git branch --show-current"));
    repo.ok("git anchors check && git switch -qc topic && git anchors check");
    assert_eq!(runs(&repo), 2);
    repo.ok("git switch -q main && git anchors check");
    assert_eq!(runs(&repo), 2);
}

#[test]
fn a_failure_withdraws_an_earlier_pass() {
    let repo = Repo::with_gate("test ! -e $WORLD/broken");
    repo.ok("git anchors check && touch ../broken && git anchors check");
    repo.run("git anchors check --fresh").exits(1);
    repo.run("git anchors check").exits(1);
}

#[test]
fn a_pass_does_not_count_for_a_gate_whose_timeout_it_overran() {
    let repo = Repo::with_policy(
        "gates: [{ name: patient, run: sleep 1.2 }, { name: hasty, run: sleep 1.2, timeout: 1s }]",
    );
    repo.ok("git anchors check --gate patient");
    repo.run("git anchors check --gate hasty").exits(3).says("timed out");
}

#[test]
fn old_tests_that_failed_are_not_run_again_unless_that_is_asked_for() {
    let repo = Repo::with_policy(&(gate(&format!("{COUNT}; sh tests/run")) + "    tests: true"));
    repo.sneak("tests/run", "grep good a.txt");
    repo.write("a.txt", "other");
    repo.write("tests/run", "grep other a.txt");
    repo.run("git anchors check").exits(0).says("rewritten");
    let first = runs(&repo);
    repo.run("git anchors check").exits(0).says("rewritten");
    assert_eq!(runs(&repo), first);
    repo.run("git anchors check --fresh").exits(0).says("rewritten");
    assert_eq!(runs(&repo), 2 * first);
}

#[test]
fn the_bases_gate_depends_on_what_the_bases_policy_links() {
    let repo = Repo::with_policy(&(gate("grep good data") + "link: data"));
    repo.sneak(".gitignore", "data");
    repo.write(".anchors.yml", &gate("true"));
    repo.ok("echo good >data && git anchors check && echo not right >data");
    assert_eq!(repo.anchors("check").states(1), "passed failed");
}

#[test]
fn a_pass_from_the_cache_says_so() {
    let repo = Repo::with_gate("true");
    repo.run("git anchors check").exits(0).omits("cached");
    repo.run("git anchors check").exits(0).says("cached");
}
