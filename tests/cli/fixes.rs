//! Fixes, by hand and at a commit.

use crate::harness::{Ran, Repo, gate};

const TIDY: &str = r#"gates:
  - name: tidy
    paths: "*.txt"
    run: "! grep -q ugly {files}"
    fix: 'for f in {files}; do sed s/ugly/tidy/ "$f" >"$f.new" && mv "$f.new" "$f"; done'
"#;

#[test]
fn fix_repairs_the_worktree_and_leaves_the_index() {
    let repo = Repo::with_policy(TIDY);
    repo.stage("a.txt", "ugly\n");
    repo.run("git commit -m x").blocked_by("tidy").says("git anchors fix --staged");
    assert_eq!(repo.ok("git anchors fix >/dev/null && cat a.txt && git show :a.txt"), "tidy\nugly");
}

#[test]
fn autofix_keeps_unstaged_edits_unstaged() {
    let repo = Repo::with_policy(&format!("{TIDY}    autofix: true"));
    repo.stage("a.txt", "ugly\n2\n3\n4\n");
    repo.write("a.txt", "ugly\n2\n3\nunstaged\n");
    repo.ok("git commit -m x");
    assert_eq!(
        (repo.ok("git show HEAD:a.txt"), repo.read("a.txt")),
        ("tidy\n2\n3\n4".into(), "tidy\n2\n3\nunstaged\n".into())
    );
    for commit in ["git commit -qam x", "git commit -qm x a.txt"] {
        assert_eq!(
            repo.ok(&format!(
                "echo ugly >>a.txt && {commit} && git status --short && git show HEAD:a.txt | tail -n 1"
            )),
            "tidy"
        );
    }
}

#[test]
fn a_fix_that_conflicts_with_an_unstaged_edit_leaves_the_file_alone() {
    let repo = Repo::with_policy(&format!("{TIDY}    autofix: true"));
    repo.stage("a.txt", "ugly\n");
    repo.write("a.txt", "ugly, and unstaged\n");
    repo.run("git anchors fix --staged").exits(1).says("conflicts");
    repo.run("git commit -m x").blocked_by("tidy");
    assert_eq!(repo.ok("git show :a.txt && cat a.txt"), "ugly\nugly, and unstaged");
}

#[test]
fn what_a_killed_fixer_wrote_is_dropped() {
    let repo = Repo::with_policy(&(gate("true") + "    fix: ': >a.txt; kill -KILL $$'\n    autofix: true"));
    assert_eq!(
        repo.ok("echo precious >a.txt && git commit -qam x && cat a.txt && git show HEAD:a.txt"),
        "precious\nprecious"
    );
}

fn with_autofix(run: &str, fix: &str) -> Repo {
    Repo::with_policy(&format!("{}    fix: {}\n    autofix: true", gate(run), serde_json::Value::from(fix)))
}

fn undo_command(ran: &Ran) -> &str {
    ran.said[ran.said.find("git restore").expect(&ran.said)..].lines().next().unwrap()
}

#[test]
fn a_fix_that_failed_is_never_committed() {
    for fix in [
        "echo half >a.txt; exit 1",
        ": >a.txt",
        "if test -s a.txt; then : >a.txt; exit 1; fi",
        "false | tee a.txt",
    ] {
        let repo = with_autofix("! grep -q ugly a.txt", fix);
        repo.run("echo ugly >a.txt && git commit -am x").blocked_by("gate").says("was not applied");
        assert_eq!(repo.read("a.txt"), "ugly\n", "{fix}");
    }
}

#[test]
fn one_fix_that_fails_does_not_take_anothers_work_with_it() {
    let broken = "  - { name: broken, run: 'true', fix: 'echo half >a.txt; false', autofix: true }";
    let repo = Repo::with_policy(&format!("{TIDY}    autofix: true\n{broken}"));
    assert_eq!(repo.ok("echo ugly >a.txt && git commit -qam x && git show HEAD:a.txt"), "tidy");
}

#[test]
fn a_fixer_that_exits_1_for_a_change_runs_once_more_and_is_then_its_own_check() {
    let both = "echo >>$WORLD/count; if grep -q ugly a.txt; then echo tidy >a.txt; exit 1; fi";
    let repo = with_autofix(both, both).published();
    assert_eq!(repo.ok("echo ugly >a.txt && git commit -qam x && git show HEAD:a.txt"), "tidy");
    assert_eq!(repo.read("../count").len(), 2);
    repo.ok("echo clean >a.txt && git commit -qam x && git push");
    assert_eq!(repo.read("../count").len(), 3);
}

#[test]
fn no_fix_runs_on_content_that_has_passed() {
    let repo = with_autofix("true", "touch $WORLD/fixed");
    repo.ok("echo new >a.txt && git anchors check && git commit -am x");
    assert!(!repo.has("../fixed"));
}

#[test]
fn every_batch_of_files_is_fixed() {
    let repo = Repo::with_policy(
        &(gate("false") + "    fix: 'for f in {files}; do echo tidy >$f; done; exit 1'\n    paths: many"),
    );
    (0..3000).for_each(|number| {
        repo.write(&format!("many/a-rather-long-name-that-fills-a-batch-{number}"), "ugly");
    });
    repo.run("git anchors fix").exits(1);
    repo.run("grep -r ugly many").exits(1);
}

#[test]
fn the_printed_command_brings_back_what_a_fix_replaced() {
    let repo = Repo::with_policy(&format!("{TIDY}    autofix: true"));
    repo.stage("a.txt", "ugly\n2\n3\n4\n");
    repo.write("a.txt", "ugly\n2\n3\nunstaged\n");
    repo.ok(undo_command(&repo.run("git commit -m x").exits(0)));
    assert_eq!(repo.read("a.txt"), "ugly\n2\n3\nunstaged\n");

    repo.write("new/untracked.txt", "ugly\n");
    let fixed = repo.at("new").run("git anchors fix").exits(0);
    assert_eq!(repo.read("new/untracked.txt"), "tidy\n");
    repo.at("new").ok(undo_command(&fixed));
    assert_eq!(repo.ok("cat new/untracked.txt a.txt"), "ugly\nugly\n2\n3\nunstaged");
}

#[test]
fn a_file_that_a_crashing_fixer_empties_in_the_worktree_is_put_back() {
    let repo = with_autofix("false", ": >a.txt; exit 2");
    repo.run("echo precious >a.txt && git anchors fix").exits(3).says("emptied a.txt");
    assert_eq!(repo.read("a.txt"), "precious\n");
}

#[test]
fn what_a_fix_writes_to_other_files_is_kept_and_named() {
    let repo = with_autofix(
        "cmp a.txt copy.txt && cmp a.txt new/copy.txt",
        "mkdir -p new; cp a.txt copy.txt; cp a.txt new/copy.txt",
    );
    repo.sneak("copy.txt", "good\n");
    repo.stage("a.txt", "other\n");
    repo.run("git commit -m x").blocked_by("gate").says("git add -- copy.txt new/copy.txt");
    assert_eq!(repo.ok("git add -- copy.txt new/copy.txt && git commit -qm x && git status --short"), "");
}

#[test]
fn a_fix_that_empties_the_commit_stops_it() {
    let repo = with_autofix("grep -q good a.txt", "echo good >a.txt");
    repo.run("echo ugly >a.txt && git commit -am x").blocked_by("autofix").says("--allow-empty");
    repo.ok("echo ugly >a.txt && git commit -a --amend -m reworded");
    assert_eq!(repo.ok("git rev-list --count HEAD"), "1");
    repo.ok("echo ugly >a.txt && git commit -a --allow-empty -m x");
}

#[test]
fn what_a_gate_overwrites_during_a_check_can_be_brought_back() {
    let repo = Repo::with_gate("echo generated >a.txt");
    repo.ok(undo_command(&repo.run("echo precious >a.txt && git anchors check").exits(1)));
    assert_eq!(repo.read("a.txt"), "precious\n");
}

#[test]
fn line_ends_that_git_converts_are_no_unstaged_edit() {
    let repo = Repo::with_policy(&format!("{TIDY}    autofix: true"));
    repo.sneak(".gitattributes", "*.txt text eol=crlf");
    repo.stage("a.txt", "ugly\nsecond\n");
    assert_eq!(repo.ok("git commit -qm x && git show HEAD:a.txt && git status --short"), "tidy\nsecond");
}
