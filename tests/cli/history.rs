//! Gates that read every new commit: `forbid`, and those on messages.

use crate::harness::{Ran, Repo};

const TICKET: &str =
    "gates: [{ name: ticket, stages: [message], run: 'echo >>$WORLD/count; grep -q ^PAY- {message}' }]";

fn key() -> String {
    format!("AKIA{}", "A".repeat(16))
}

fn on_branch(policy: &str) -> Repo {
    let repo = Repo::with_policy(policy).published();
    repo.ok("git switch -qc work");
    repo
}

fn add_and_remove(repo: &Repo, line: &str) {
    repo.sneak("k.txt", &format!("first\n{line}\n"));
    repo.ok("git rm -q k.txt && git commit -qnm remove");
}

fn commit(repo: &Repo, message: &str) {
    repo.ok(&format!("echo {message:?} >>a.txt && git commit -qnam {message:?}"));
}

fn verify_in_shallow_clone(repo: &Repo) -> Ran {
    repo.ok("git push -qf --no-verify origin work && rm -rf ../ci");
    repo.clone_as("ci", "--depth 1 -b work").run("git anchors verify --text")
}

#[test]
fn a_secret_that_a_later_commit_removes_blocks_the_push_verify_and_a_server() {
    let repo = on_branch("gates: [{ name: gate, paths: '*.txt', forbid: 'AKIA[A-Z]{16}' }]");
    add_and_remove(&repo, &key());
    let added = repo.ok("git rev-parse --short=7 HEAD~");
    repo.run("git push origin work").blocked_by("gate").says(&format!("k.txt:2: in {added}")).omits(&key());
    verify_in_shallow_clone(&repo).exits(1).says("git rebase -i").omits(&key());
    repo.origin().ok("git anchors init");
    repo.run("git push --no-verify origin work:other").blocked_by("gate");
    repo.ok("git reset -q --soft main && git commit -qm clean --allow-empty && git push -f origin work");
}

#[test]
fn a_removed_debug_line_blocks_only_with_history() {
    for (history, exit) in [("false", 0), ("true", 1)] {
        let repo = on_branch(&format!("gates: [{{ name: gate, forbid: print, history: {history} }}]"));
        add_and_remove(&repo, r#"print(f"token={token}")"#);
        repo.run("git push origin work").exits(exit);
        verify_in_shallow_clone(&repo).exits(exit);
    }
}

#[test]
fn a_secret_that_upstream_has_or_that_is_older_than_the_gate_is_not_the_changes_own() {
    let repo = Repo::with_policy("gates: [{ name: gate, forbid: AKIA }]");
    repo.sneak("old.txt", &key());
    let repo = repo.published();
    repo.ok("git switch -qc work && git mv old.txt moved.txt && git commit -qnm move && git switch -q main");
    repo.sneak("theirs.txt", &format!("{} theirs", key()));
    repo.ok("git push -q --no-verify && git switch -q work && git merge -q --no-verify main");
    repo.ok("git rm -q moved.txt theirs.txt && git commit -qm clean && git push origin work");
    verify_in_shallow_clone(&repo).exits(0);

    let repo = on_branch("gates: []");
    add_and_remove(&repo, &key());
    repo.sneak(".anchors.yml", "gates: [{ name: gate, forbid: AKIA }]");
    repo.ok("git push origin work");
    add_and_remove(&repo, &key());
    repo.run("git push origin work").blocked_by("gate");
}

#[test]
fn a_secret_on_a_side_branch_or_in_a_merge_itself_is_found_in_a_shallow_clone() {
    let repo = on_branch("gates: [{ name: gate, forbid: AKIA }]");
    repo.ok("git switch -qc side");
    add_and_remove(&repo, &key());
    repo.ok("for i in $(seq 40); do git commit -qnm x --allow-empty; done");
    repo.ok("git switch -q work && git merge -q --no-ff --no-verify side");
    verify_in_shallow_clone(&repo).exits(1);

    repo.ok("git switch -qC side main && git commit -qnm x --allow-empty && git switch -qC work main");
    repo.ok("git merge -q --no-ff --no-commit side");
    add_and_remove(&repo, &key());
    verify_in_shallow_clone(&repo).exits(1);
}

#[test]
fn an_overrule_of_history_holds_for_those_lines_and_no_others() {
    let repo = on_branch("gates: [{ name: gate, forbid: AKIA }]");
    add_and_remove(&repo, &key());
    repo.allow("git anchors assent --overrule gate --reason example --rev HEAD");
    repo.ok("git push origin work");
    add_and_remove(&repo, &format!("AKIA{}", "B".repeat(16)));
    repo.run("git push origin work").blocked_by("gate");
}

#[test]
fn every_new_message_is_checked_at_push_and_in_verify() {
    let repo = on_branch(TICKET);
    commit(&repo, "no ticket");
    commit(&repo, "PAY-2 good");
    repo.run("git push origin work").blocked_by("ticket").says("no ticket").omits("PAY-2 good");
    verify_in_shallow_clone(&repo).exits(1).says("it fails on 1 commit message").says("git rebase -i");

    repo.ok("git reset -q --hard main");
    commit(&repo, "PAY-1 good");
    repo.ok("git push -f origin work && : >../count");
    commit(&repo, "PAY-2 good");
    repo.ok("git push origin work");
    assert_eq!(repo.read("../count").len(), 1, "what the remote has is not checked again at a push");
    verify_in_shallow_clone(&repo).exits(0).says("2 messages");
}

#[test]
fn merges_reverts_and_fixups_need_no_such_message() {
    let repo = on_branch(TICKET);
    commit(&repo, "PAY-1 good");
    repo.ok(
        "git -c core.hooksPath=/dev/null revert --no-edit HEAD && git commit -qn --allow-empty --fixup HEAD~",
    );
    repo.ok("git switch -q main && git commit -qnm theirs --allow-empty && git push -q --no-verify");
    repo.ok("git switch -q work && git merge -q --no-verify main && git push origin work");
    verify_in_shallow_clone(&repo).exits(0).says("1 message");
}

#[test]
fn a_forges_squash_is_excused_only_on_a_protected_branch() {
    let repo = on_branch(TICKET);
    commit(&repo, "Add a thing (#12)");
    verify_in_shallow_clone(&repo).exits(1);
    repo.ok("git push -q --no-verify origin work:main");
    repo.clone_as("squashed", "--depth 1").run("git anchors verify").exits(0);

    commit(&repo, "straight to main");
    repo.ok("git push -q --no-verify origin work:main");
    let clone = repo.clone_as("direct", "--depth 1");
    clone.run("git anchors verify").exits(1);
    clone.run("GITLAB_CI=true git anchors verify").exits(0);
}

#[test]
fn a_gate_that_reads_gits_own_message_file_finds_each_message_there() {
    let repo =
        on_branch("gates: [{ name: ticket, stages: [message], run: 'grep -q ^PAY- .git/COMMIT_EDITMSG' }]");
    commit(&repo, "PAY-1 good");
    verify_in_shallow_clone(&repo).exits(0);
    commit(&repo, "no ticket");
    commit(&repo, "PAY-3 good");
    repo.run("git push origin work").blocked_by("ticket").says("no ticket");
}

#[test]
fn a_new_message_gate_leaves_the_commits_before_it_alone() {
    let repo = on_branch("gates: []");
    commit(&repo, "no ticket");
    repo.stage(".anchors.yml", TICKET);
    repo.ok("git commit -qm PAY-1 && git push origin work");
}

#[test]
fn listed_branches_neither_hide_new_commits_from_a_shallow_clone_nor_add_old_ones() {
    let repo = Repo::with_policy(&format!("branches: [main, 'release/*', absent]\n{TICKET}"));
    commit(&repo, "old, without a ticket");
    let repo = repo.published();
    repo.ok("git switch -qc work");
    commit(&repo, "PAY-1 good");
    repo.ok("git switch -q main && git commit -qnm theirs --allow-empty && git push -q --no-verify");
    repo.ok("git switch -q work && git merge -q --no-verify main");
    verify_in_shallow_clone(&repo).exits(0).says("1 message");

    let before = repo.ok("git rev-parse main");
    commit(&repo, "no ticket");
    commit(&repo, "PAY-2 good");
    repo.ok("git push -q --no-verify origin work:main main~:refs/heads/release/1");
    let push = |before: &str| {
        let event = format!(r#"{{"ref":"refs/heads/main","before":"{before}"}}"#);
        format!(
            "echo '{event}' >../event; GITHUB_ACTIONS=true GITHUB_EVENT_PATH=../event git anchors verify --text"
        )
    };
    repo.clone_as("landed", "--depth 1").run(&push(&before)).exits(1).says("1 commit message");
    repo.clone_as("first", "--depth 1").run(&push(&"0".repeat(40))).exits(1).says("4 commit messages");

    repo.ok("git switch -qc backport origin/release/1 && git merge -q --no-ff --no-verify work");
    repo.ok("git anchors verify --base origin/release/1");
}
