//! Which gates are in force, which of them are skipped, and what they are given.

use crate::harness::{NO_BAD, Repo, column, gate};

#[test]
fn a_gate_with_targets_is_skipped_until_one_of_them_changes() {
    let repo = Repo::with_policy(
        "gates: [{ name: run, paths: a.txt, run: 'false' }, { name: few, paths: a.txt, count: good, max: 0 }]",
    );
    assert_eq!(repo.run("touch other && git anchors check --json").states(0), "skipped skipped");
    assert_eq!(repo.anchors("check --all-files").states(1), "failed failed");
    assert_eq!(repo.run("echo more >>a.txt && git anchors check --json").states(1), "failed failed");
}

#[test]
fn a_commit_gives_its_own_files_even_one_that_it_puts_back() {
    let repo = Repo::with_gate("echo {files} >$WORLD/given").published();
    repo.ok("git switch -qc work && echo more | tee -a a.txt >b.txt && git add -A && git commit -m both");
    repo.ok("git checkout -q main a.txt && git commit -m back");
    assert_eq!(repo.read("../given"), "a.txt\n");
}

#[test]
fn a_gate_that_only_head_has_binds_the_commit_that_removes_it() {
    let repo = Repo::with_policy("gates: []").published();
    repo.ok("git switch -qc work");
    repo.sneak(".anchors.yml", &gate(NO_BAD));
    repo.run("echo 'gates: []' >.anchors.yml && echo BAD >a.txt && git commit -am x")
        .blocked_by("gate")
        .says("(HEAD's gate)");
}

#[test]
fn a_policy_that_is_only_on_disk_holds_only_while_git_has_none() {
    let untrack =
        "git rm -q --cached .anchors.yml && echo 'gates: [{ name: loose, run: false }]' >.anchors.yml";
    let in_force = |repo: &Repo| column(&repo.anchors("check --staged").result(0)["gates"], "from");
    let at_base = Repo::with_gate("true");
    at_base.ok(untrack);
    assert_eq!(in_force(&at_base), "base");

    let at_head = Repo::unborn("");
    at_head.sneak("a.txt", "good");
    let at_head = at_head.published_without_init().adopt(&gate("true"));
    at_head.ok(untrack);
    assert_eq!(in_force(&at_head), "head");
    at_head.anchors("check --rev origin/main").refused("NoPolicy");
}

#[test]
fn hooks_pass_a_branch_that_has_no_policy() {
    let repo = Repo::with_gate("true");
    repo.ok("git switch -q --orphan pages && git commit --allow-empty -m pages");
    repo.ok("git init -q --bare ../origin.git && git -C ../origin.git anchors init && git push ../origin.git pages");
    repo.anchors("check").refused("NoPolicy");
}

#[test]
fn a_gate_starts_only_after_the_one_that_it_waits_for() {
    let repo = Repo::with_policy(
        "gates: [{ name: build, run: 'sleep 0.3; touch $WORLD/built' }, { name: use, run: 'test -e $WORLD/built', after: build }]",
    );
    let gates = &repo.anchors("check --gate use").result(0)["gates"];
    assert_eq!((column(gates, "name"), column(gates, "next")), ("build use".into(), "null null".into()));
}

#[test]
fn a_runs_criteria_bind_only_the_worktree() {
    let repo = Repo::with_policy("gates: [{ name: proven, closed_run: true }]");
    assert_eq!(repo.anchors("check").states(0), "skipped");
    repo.with_body("anchor r", "{ goal: g, criteria: [{ untouched: a.txt }] }").result(0);
    repo.stage("a.txt", "changed");
    for (flags, names) in [("", "proven r/c1"), ("--staged", "proven"), ("--stage commit", "proven")] {
        assert_eq!(column(&repo.anchors(&format!("check {flags}")).result(1)["gates"], "name"), names);
    }
}

#[test]
fn a_closed_run_covers_its_change_although_the_next_is_open() {
    let repo = Repo::with_policy("gates: [{ name: proven, closed_run: true }]");
    repo.ok(
        "git anchors anchor r --goal g --run true && touch b && git anchors prove r && git anchors close r",
    );
    assert_eq!(
        repo.run("git anchors anchor next --goal g --run true >&2 && git anchors check --json").states(0),
        "passed"
    );
}

#[test]
fn more_gates_than_run_at_once_each_get_their_own_result() {
    let many =
        (0..40).map(|number| format!("- {{ name: g{number}, run: 'echo {number}; exit {}' }}\n", number % 2));
    let odd =
        "- { name: hangs, run: sleep 600, timeout: 300ms }\n- { name: lost, run: 'true', dir: nowhere }\n";
    let repo = Repo::with_policy(&format!("gates:\n{odd}{}", many.collect::<String>()));
    let gates = &repo.anchors("check").result(1)["gates"];
    assert_eq!(column(gates, "state"), format!("error error{}", " passed failed".repeat(20)));
    assert_eq!(gates[41]["output"], "39\n");
}
