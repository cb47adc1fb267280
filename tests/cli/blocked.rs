//! Bad content must be blocked.

use crate::harness::{NO_BAD, Repo, gate};

#[test]
fn a_bad_commit_is_blocked_with_the_reason_and_the_next_step() {
    let repo = Repo::with_gate("! grep BAD a.txt");
    repo.stage("a.txt", "very BAD");
    repo.run("git commit -m x")
        .blocked_by("gate")
        .says("letter")
        .says("very BAD")
        .says("assent --overrule gate");
    repo.stage("a.txt", "fine");
    repo.ok("git commit -m x");
}

#[test]
fn a_fix_that_is_not_staged_does_not_pass_the_commit() {
    for hide in
        ["true", "git update-index --assume-unchanged a.txt", "git update-index --skip-worktree a.txt"]
    {
        let repo = Repo::with_gate(NO_BAD);
        repo.stage("a.txt", "BAD!");
        repo.ok(hide);
        repo.write("a.txt", "good");
        repo.run("git commit -m x").blocked_by("gate").says("kept copy");
        assert_eq!(repo.read("a.txt"), "good");
    }
}

#[test]
fn an_untracked_file_does_not_help() {
    let repo = Repo::with_gate("test -f deep/needed");
    repo.stage("a.txt", "new");
    repo.write("deep/needed", "");
    repo.ok("git anchors check");
    repo.run("git commit -m x").blocked_by("gate");
}

#[test]
fn every_way_to_commit_is_checked() {
    for commit in [
        "git commit -am x",
        "git commit -m x a.txt",
        "git add a.txt && git commit --amend -m x",
        "mkdir sub && cd sub && git commit -am x",
        "git worktree add -q ../linked && cd ../linked && echo BAD >a.txt && git commit -am x",
    ] {
        let repo = Repo::with_gate(NO_BAD);
        repo.write("a.txt", "BAD");
        repo.run(commit).blocked_by("gate");
    }
}

#[test]
fn the_first_commit_is_checked_even_before_the_policy_is_added() {
    let repo = Repo::unborn("");
    repo.write(".anchors.yml", &gate(NO_BAD));
    repo.ok("git anchors init");
    repo.stage("a.txt", "BAD");
    repo.run("git commit -m x").blocked_by("gate");
    repo.run("git add -A && git commit -m x").blocked_by("gate");
}

#[test]
fn a_clean_merge_of_two_good_branches_can_be_bad() {
    let repo = Repo::with_gate("! { test -f left && test -f right; }");
    repo.ok("git switch -qc side && touch left && git add left && git commit -qm left");
    repo.ok("git switch -q main && touch right && git add right && git commit -qm right");
    repo.run("git merge side").blocked_by("gate");
}

#[test]
fn a_deletion_is_a_change() {
    let repo = Repo::with_policy("gates: [{ name: tests, paths: '*.txt', run: test -f a.txt }]");
    repo.run("git rm -q a.txt && git commit -m x").blocked_by("tests");
}

#[test]
fn every_pushed_ref_is_checked() {
    let repo = Repo::with_gate(NO_BAD).published();
    repo.ok("git branch fine && git switch -qc bad");
    repo.sneak("a.txt", "BAD");
    repo.ok("git tag -a v1 -m v1");
    repo.stage("a.txt", "fixed, but only staged");
    repo.run("git push origin bad").blocked_by("gate");
    repo.ok("git switch -qf main");
    for refs in ["bad", "fine bad", "v1", "--force bad:main", "bad:refs/for/main", "--all"] {
        repo.run(&format!("git push origin {refs}")).blocked_by("gate");
    }
    assert_eq!(repo.origin().ok("git for-each-ref --format='%(refname)'"), "refs/heads/main");
}

#[test]
fn a_change_cannot_weaken_its_own_rules() {
    for weaken in [
        "echo 'gates: []' >.anchors.yml",
        "echo 'gates: [{name: gate, run: true}]' >.anchors.yml",
        "rm .anchors.yml",
        "echo '    blocking: false' >>.anchors.yml",
    ] {
        let repo = Repo::with_gate(NO_BAD).published();
        repo.run(&format!("git switch -qc work && {weaken} && echo BAD >a.txt && git commit -am x"))
            .blocked_by("gate")
            .says("assent --policy");
        repo.ok("git restore a.txt && git commit -qam weaken");
        repo.run("echo BAD >a.txt && git commit -am x").blocked_by("gate");
        repo.run("git commit -qam x --no-verify && git push origin work").blocked_by("gate");
        repo.run("git anchors verify").exits(1).says("--accept-policy");
        assert!(repo.anchors("verify --accept-policy").states(0).ends_with("overruled"));
    }
}

#[test]
fn a_change_cannot_choose_its_own_base_or_sabotage_the_copy() {
    let policy = "gates: [{ name: frozen, untouched: a.txt }, { name: gate, run: '! grep -q BAD b.txt' }]\n";
    let repo = Repo::with_policy(policy).published();
    repo.ok("git switch -qc work");
    repo.write("b.txt", "BAD");
    repo.write(".anchors.yml", &format!("{policy}branches: work\nprepare: echo good >b.txt\n"));
    repo.ok("echo other >a.txt && git add -A && git commit -qnm x && git push -q --no-verify origin work && touch untracked");
    assert_eq!(repo.anchors("check --rev HEAD").states(1), "failed failed failed");
}

#[test]
fn a_gate_that_reads_the_index_sees_what_is_committed() {
    let repo = Repo::with_gate("git diff --cached --check").published();
    repo.write("a.txt", "trailing \n");
    repo.ok("git anchors check");
    repo.run("git commit -am x").blocked_by("gate");
    repo.run("git add a.txt && git commit -m x").blocked_by("gate");
    repo.run("git commit -qnm x && git push").blocked_by("gate");
    repo.run("git anchors verify").exits(1);
}

#[test]
fn a_bad_message_on_the_same_tree_is_blocked() {
    let repo =
        Repo::with_policy("gates: [{ name: subject, run: 'grep -q ^Add {message}', stages: message }]");
    repo.stage("b.txt", "");
    repo.ok("git commit -m 'Add b' && git anchors check --stage message");
    repo.run("git commit --amend -m wip").blocked_by("subject");

    let habit = Repo::with_policy("gates: [{ name: subject, run: 'grep -q ^Add \"$1\"', stages: message }]");
    habit
        .run("git commit --allow-empty -m 'Add c' && git commit --amend --allow-empty -m wip")
        .says("Add c")
        .blocked_by("subject");

    let later = Repo::with_gate("true");
    later.ok("git commit --allow-empty -m wip && git commit --allow-empty -m wip");
    later.stage(".anchors.yml", &repo.read(".anchors.yml"));
    later.run("git commit -m wip").blocked_by("subject");
}

#[test]
fn a_missing_program_or_a_hang_blocks() {
    Repo::with_gate("no-such-linter")
        .run("git commit --allow-empty -m x")
        .blocked_by_error_in("gate")
        .says("could not start");
    let repo = Repo::with_policy(
        "gates: [{ name: slow, run: 'sleep 600 & echo $! >../child; wait', timeout: 500ms }]",
    );
    repo.run("git commit --allow-empty -m x").blocked_by_error_in("slow").says("timed out");
    repo.run("ps -o stat= -p $(cat ../child) | grep -v Z").exits(1);
}

#[test]
fn any_line_of_a_script_can_fail_it() {
    assert_eq!(Repo::with_gate("false\ntrue").anchors("check").states(1), "failed");
}

#[test]
fn a_file_of_any_name_reaches_the_command_as_data() {
    let repo = Repo::with_policy("gates: [{ name: gate, run: 'grep -q BAD {files}', exit: 1 }]");
    let odd_bytes = cfg!(target_os = "linux").then_some(r#""$(printf '\377\376')""#);
    for name in ["-n", "'a b'", r#"\"\'"#, "'$(touch pwned)'", "'a\nb'", "'*'"].into_iter().chain(odd_bytes) {
        repo.run(&format!("echo BAD >./{name} && git add -A && git commit -m x"))
            .blocked_by("gate")
            .says("exit 0");
        repo.ok(&format!("echo good >./{name} && git add -A && git commit -m x"));
    }
    assert!(!repo.has("pwned"));
}

#[test]
fn the_last_of_fifty_thousand_files_is_checked() {
    let repo = Repo::with_policy("gates: [{ name: gate, run: 'grep -q BAD {files}', exit: 1 }]");
    (0..50_000).for_each(|number| {
        repo.write(&format!("many/{}/a-file-with-a-long-name-{number}", number / 1000), "");
    });
    repo.write("z", "BAD");
    repo.run("git add -A && git commit -qm x").blocked_by("gate").says("exit 0");
}

#[test]
fn tests_cannot_be_deleted_skipped_or_rewritten() {
    let repo = Repo::unborn("");
    repo.write("tests/a.rs", "#[test]\nfn a() {}\n#[test]\nfn b() {}\n#[ignore]\nfn old() {}\n");
    repo.write("Makefile", "test:\n");
    let repo = repo.adopt(
        r"gates:
  - { name: no-skips, paths: tests, forbid: '#\[ignore\]$' }
  - { name: keep-tests, paths: 'tests/**', count: '#\[test\]', min: base }
  - { name: make, untouched: Makefile }
  - { name: small, max_changed_lines: 6 }",
    );
    for (edit, gate, reason) in [
        ("printf '#[ignore]\\r\\n' >>tests/a.rs", "no-skips", "tests/a.rs:7: #[ignore]"),
        ("printf '\\0\\n#[ignore]\\n' >tests/b.rs", "no-skips", "tests/b.rs:2"),
        ("tail -n 4 tests/a.rs >t && mv t tests/a.rs", "keep-tests", "tests/a.rs: 1 fewer"),
        ("git mv tests/a.rs a.rs", "keep-tests", "0 matching lines, 2 at the base"),
        ("echo '\ttrue' >>Makefile", "make", "Makefile: changed"),
        ("chmod +x Makefile", "make", "another mode"),
        ("git mv Makefile Other", "make", "Makefile: deleted"),
        ("seq 7 >b.txt", "small", "7 changed lines, at most 6"),
    ] {
        repo.run(&format!("{edit} && git add -A && git commit -m x")).blocked_by(gate).says(reason);
        repo.ok("git reset -q --hard");
    }
    repo.ok(
        "git mv tests/a.rs tests/b.rs && seq 2 >>tests/b.rs && git commit -am 'moved, with its old skip'",
    );
}

#[test]
fn a_count_follows_edits_and_does_not_count_its_own_pattern() {
    let repo = Repo::with_policy("gates: [{ name: few, count: TODO, min: 1, max: 2 }]");
    for (content, state, code) in [
        ("", "failed", 1),
        ("TODO", "passed", 0),
        ("TODO\nTODO TODO", "passed", 0),
        ("TODO\nTODO\nTODO", "failed", 1),
    ] {
        repo.write("a.txt", content);
        assert_eq!(repo.anchors("check").states(code), state);
    }
}

#[test]
fn a_command_that_changes_what_it_checks_fails_and_the_others_do_not() {
    let repo = Repo::with_policy(
        "gates: [{ name: writes, run: 'echo good >a.txt' }, { name: reads, run: 'grep -q other a.txt', after: writes }]",
    );
    repo.stage("a.txt", "other\n");
    assert_eq!(repo.anchors("check --staged").says("changed the files").states(1), "failed passed");
}

#[test]
fn a_gate_on_the_range_of_commits_sees_them_wherever_it_runs() {
    let repo =
        Repo::with_policy("gates: [{ name: gate, run: 'git diff --check {base} HEAD', stages: push }]")
            .published();
    repo.sneak("a.txt", "trailing \n");
    for place in
        ["true", "touch untracked", "rm untracked && git branch work && git commit -qnm reworded --amend"]
    {
        repo.run(&format!("{place} && git push origin HEAD@{{0}}:refs/heads/x")).blocked_by("gate");
    }
}

#[test]
fn neither_another_gates_leavings_nor_a_nested_repository_helps() {
    let repo = Repo::with_policy(
        "gates: [{ name: gate, run: 'sleep 0.3; test -f lib/b' }, { name: makes, run: 'mkdir -p lib; touch lib/b' }]",
    );
    assert_eq!(repo.anchors("verify").states(1), "failed passed");
    assert_eq!(repo.run("git init -q lib && git anchors verify --gate gate --json").states(1), "failed");
}

#[test]
fn a_pushed_commit_that_cannot_be_read_is_not_taken_for_something_else() {
    let repo = Repo::with_gate("true").published();
    let id = repo.ok("git commit-tree -m damaged HEAD^{tree}");
    let file = format!(".git/objects/{}/{}", &id[..2], &id[2..]);
    repo.ok(&format!("rm -f {file} && echo junk >{file}"));
    repo.run(&format!("echo x {id} refs/heads/x {} | git anchors hook pre-push -- origin", "0".repeat(40)))
        .exits(3)
        .says("cannot be read");
}
