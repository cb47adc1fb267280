//! Which records leave the clone when the branch that they were written on does not settle it, and how they arrive.

use crate::harness::{Repo, column};
use crate::publishing::{arrived, edit, marks, published, work};

const SCHEMA: &str = "assent: { transport: cli }
invariants: [{ name: schema, layer: assent, clause: A person approves the schema., paths: '*.sql' }]";

fn remote_has(repo: &Repo, text: &str) -> bool {
    repo.origin().ledger_text().contains(text)
}

/// The states of the findings, as a new clone sees them.
fn findings_on_remote(repo: &Repo) -> String {
    column(&repo.teammate("reader").anchors("findings --all").result(0)["findings"], "state")
}

/// Opens a finding on `a.txt`, and returns its id.
fn open_finding(repo: &Repo, text: &str) -> String {
    repo.ok(&format!("git anchors review a.txt --findings {text}"));
    column(&repo.anchors("findings").result(0)["findings"], "id")
}

/// With one finding on `a.txt` that the remote has, and its id.
fn with_published_finding() -> (Repo, String) {
    let repo = published();
    let id = open_finding(&repo, "known-finding");
    repo.ok("git anchors sync");
    (repo, id)
}

/// Starts the branch `work` from `main`, commits a file of its own, and pushes it.
fn push_other_work(repo: &Repo) {
    repo.ok(&format!("git switch -qc work main && {} && git push origin work", edit("other")));
}

// Reviews and runs of content that was not committed yet.

#[test]
fn a_review_goes_with_the_branch_that_commits_its_content() {
    let repo = published();
    repo.ok("git switch -qc draft && echo new >a.txt && git anchors review a.txt --findings mine-finding");
    repo.ok("git switch -qc work main && git commit -qam new && git push origin work");
    assert!(remote_has(&repo, "mine-finding"));
}

#[test]
fn a_review_of_a_discarded_edit_does_not_go_with_another_edit_of_the_file() {
    let repo = published();
    repo.ok("git switch -qc draft && echo idea >a.txt && git anchors review a.txt --findings secret-finding");
    repo.ok(&format!(
        "git restore . && git switch -qc work main && {} && git push origin work",
        edit("a.txt")
    ));
    assert!(!remote_has(&repo, "secret-finding"));
}

#[test]
fn a_clone_that_lost_its_notes_of_branches_publishes_only_reviews_of_pushed_content() {
    let repo = published();
    repo.ok("git anchors review a.txt --findings mine-finding");
    repo.ok(&format!("git switch -qc private && {} && rm -r .git/anchors/places", work("secret")));
    push_other_work(&repo);
    assert_eq!(arrived(&repo), ["mine-finding".to_owned()].into());
}

#[test]
fn a_closed_run_goes_with_the_branch_that_commits_its_content_and_builds_on_it() {
    let repo = published();
    repo.ok("git switch -qc draft && git anchors anchor mine --goal mine-goal --run true && echo new >a.txt");
    repo.ok("git anchors prove mine && git anchors close mine");
    repo.ok("git switch -qc work main && git commit -qam new");
    repo.ok("echo newer >a.txt && git commit -qam newer && git push origin work");
    assert!(remote_has(&repo, "mine-goal"));
}

#[test]
fn a_run_does_not_go_with_the_branch_from_which_it_was_abandoned() {
    let repo = published();
    repo.ok("git switch -qc private && git anchors anchor secret --goal secret-goal --run true");
    repo.ok(&format!("git switch -qc work main && {}", edit("other")));
    repo.ok("git anchors close secret --abandon --reason 'Not needed' && git push origin work");
    assert!(!remote_has(&repo, "secret-goal"));
}

// What was done about a finding.

#[test]
fn a_finding_that_was_dismissed_on_its_branch_arrives_dismissed() {
    let repo = published();
    repo.ok(&format!("git switch -qc work && {}", edit("a.txt")));
    let id = open_finding(&repo, "mine-finding");
    repo.ok(&format!("git anchors dismiss {id} --reason Intended && git push origin work"));
    assert_eq!(findings_on_remote(&repo), "dismissed");
}

#[test]
fn the_dismissal_of_a_private_finding_stays_with_that_finding() {
    let repo = published();
    repo.ok(&format!("git switch -qc private && {}", edit("a.txt")));
    // An earlier review of the same content is public, which says nothing of the next one.
    repo.ok("git anchors review a.txt && git anchors sync --all");
    let id = open_finding(&repo, "secret-finding");
    repo.ok(&format!("git switch -qc work main && {}", edit("other")));
    repo.ok(&format!("git anchors dismiss {id} --reason SECRET-REASON && git push origin work"));
    assert!(!remote_has(&repo, "secret-finding") && !remote_has(&repo, "SECRET-REASON"));

    repo.ok("git push origin private && git anchors sync");
    assert_eq!(findings_on_remote(&repo), "dismissed");
}

#[test]
fn the_dismissal_of_another_branchs_published_finding_goes_with_its_own_branch() {
    let repo = published();
    repo.ok(&format!("git switch -qc audit && {}", edit("a.txt")));
    let id = open_finding(&repo, "known-finding");
    repo.ok(&format!("git push origin audit && git switch -qc work main && {}", edit("other")));
    repo.ok(&format!("git anchors dismiss {id} --reason Intended && git push origin work"));
    assert_eq!(findings_on_remote(&repo), "dismissed");
}

#[test]
fn a_fix_takes_along_the_finding_that_was_made_on_main() {
    let repo = published();
    let id = open_finding(&repo, "mine-finding");
    repo.ok("git switch -qc work && echo fixed >a.txt");
    repo.ok(&format!("git anchors resolve {id} --run 'grep -q fixed a.txt'"));
    repo.ok("git commit -qam fix && git push origin work");
    assert_eq!(findings_on_remote(&repo), "resolved");
}

#[test]
fn a_finding_stays_open_for_others_while_its_fix_is_not_pushed() {
    let (repo, id) = with_published_finding();
    repo.ok("git switch -qc private && echo SECRET >a.txt");
    repo.ok(&format!("git anchors resolve {id} --run 'grep -q SECRET a.txt' && git stash -q"));
    push_other_work(&repo);
    assert!(!remote_has(&repo, "SECRET"));
    assert_eq!(findings_on_remote(&repo), "open");
}

#[test]
fn a_resolution_goes_with_the_branch_that_commits_the_fixed_file() {
    let (repo, id) = with_published_finding();
    repo.ok("git switch -qc draft && echo fixed >a.txt");
    repo.ok(&format!("git anchors resolve {id} --run 'grep -q fixed a.txt'"));
    repo.ok("git switch -qc work main && echo more >other && git add -A && git commit -qm fix");
    repo.ok("git push origin work");
    assert_eq!(findings_on_remote(&repo), "resolved");
}

#[test]
fn a_resolution_goes_with_the_branch_that_commits_the_removal_of_the_file() {
    let (repo, id) = with_published_finding();
    repo.ok(&format!("git switch -qc draft && rm a.txt && git anchors resolve {id} --run 'test ! -e a.txt'"));
    repo.ok("git switch -qc work main && git commit -qam remove && git push origin work");
    assert_eq!(findings_on_remote(&repo), "resolved");
}

// Assents and verdicts.

#[test]
fn an_assent_from_another_branch_goes_with_a_push_that_depends_on_it() {
    let repo = Repo::with_policy(SCHEMA).published();
    repo.ok("git switch -qc private && echo 'create table' >a.sql && seq 20 >hidden");
    repo.ok("git add -A && git commit -qm both");
    repo.allow("git anchors assent");
    repo.ok("git switch -qc work main && git checkout private -- a.sql && git commit -qm schema");
    repo.ok("git push origin work");
    assert_eq!(
        repo.teammate("reader").run("git switch -q work && git anchors check --json").states(0),
        "passed"
    );
}

#[test]
fn an_assent_to_a_private_change_does_not_go_with_another_change_of_the_file() {
    let repo = Repo::with_policy(SCHEMA).published();
    repo.ok(
        "git switch -qc private && echo 'create table secret' >a.sql && git add -A && git commit -qm one",
    );
    repo.allow("git -c user.email=secret@example.com anchors assent");
    repo.ok("git switch -qc work main && echo 'create view mine' >a.sql && git add -A && git commit -qm two");
    repo.allow("git -c user.email=mine@example.com anchors assent");
    repo.ok("git push origin work");
    assert!(remote_has(&repo, "mine@example.com") && !remote_has(&repo, "secret@example.com"));
}

#[test]
fn a_verdict_on_a_private_file_does_not_go_with_a_file_of_the_same_content() {
    let policy = "judge: { api: command, command: 'false', model: unused }
gates: [{ name: clear, rubric: It is clear, paths: '*.md' }]";
    let repo = Repo::with_policy(policy).published();
    repo.ok("git switch -qc private && echo words >secret.md && git add -A && git commit -qm one");
    repo.run("git anchors judge secret.md --gate clear --verdict pass --reason SECRET-REASON").exits(3);
    repo.ok("git switch -qc work main && echo words >mine.md && git add -A && git commit -qm two");
    repo.ok("git push origin work");
    assert!(!remote_has(&repo, "secret.md") && !remote_has(&repo, "SECRET-REASON"));

    repo.ok("git push origin private");
    assert!(remote_has(&repo, "SECRET-REASON"));
}

// What `sync` takes the remote to have.

#[test]
fn sync_publishes_a_review_of_a_remote_branch_that_was_only_looked_at() {
    let repo = published();
    push_other_work(&repo);
    let reviewer = repo.teammate("reviewer");
    reviewer.ok("git switch -q --detach origin/work && git anchors review other --findings mine-finding");
    reviewer.ok("git switch -q main && git anchors sync");
    assert!(remote_has(&repo, "mine-finding"));
}

#[test]
fn sync_keeps_a_review_of_a_detached_commit_that_was_never_pushed() {
    let repo = published();
    repo.ok(&format!("git switch -q --detach && {}", edit("hidden")));
    repo.ok("git anchors review hidden --findings secret-finding && git anchors sync");
    repo.ok("git switch -q main && git anchors sync");
    assert!(!remote_has(&repo, "secret-finding"));
}

#[test]
fn sync_publishes_the_records_of_landed_work_in_a_clone_without_a_local_main() {
    let repo = published();
    repo.ok(&format!("git switch -qc work && {} && git push --no-verify origin work:main", work("mine")));
    repo.ok(&format!("git switch -qc private && {} && git branch -qD main work", work("secret")));
    repo.ok("git anchors sync");
    assert_eq!(arrived(&repo), marks(["mine"]));
}

#[test]
fn sync_in_a_fork_keeps_the_records_of_work_that_only_the_original_has() {
    let repo = published();
    repo.ok("git clone -q --bare ../origin.git ../original.git && git remote add upstream ../original.git");
    repo.ok(&format!("git fetch -q upstream && git switch -qc work && {}", work("secret")));
    repo.ok("git push upstream work:main && git anchors sync");
    assert_eq!(arrived(&repo), marks::<&str>([]));
}

// Pushes of several refs.

#[test]
fn a_mirror_push_carries_the_records_of_the_branches_that_it_pushes() {
    let repo = published();
    repo.ok(&format!("git switch -qc work && {} && git push --mirror origin", work("mine")));
    assert_eq!(arrived(&repo), marks(["mine"]));
}

#[test]
fn a_commit_that_is_pushed_to_two_protected_branches_is_checked_against_each() {
    let repo =
        Repo::with_policy("branches: [main, release]\ngates: [{ name: no-todo, forbid: TODO }]").published();
    repo.ok("git push origin main:release");
    repo.sneak("a.txt", "TODO\n");
    repo.ok(&format!("git push --no-verify && {}", edit("other")));
    repo.run("git push origin main main:release").blocked_by("no-todo");
    repo.ok("git push origin main");
}

// How records arrive.

/// With a run that is begun on `main`, and not published yet.
fn with_run() -> Repo {
    let repo = published();
    repo.ok("git anchors anchor mine --goal mine-goal --run true");
    repo
}

#[test]
fn a_publication_adds_to_the_remotes_history() {
    let repo = with_run();
    repo.ok("git anchors sync");
    let first = repo.origin().ok("git rev-parse refs/anchors/runs");
    repo.ok("git anchors claim mine more && git anchors sync");
    assert_eq!(repo.origin().ok("git rev-parse refs/anchors/runs~"), first);
}

#[test]
fn sync_counts_only_the_records_that_the_remote_lacked() {
    let repo = with_run();
    repo.ok("git anchors sync && git anchors claim mine more");
    assert_eq!(repo.anchors("sync").result(0)["published"], 1);
}

#[test]
fn a_clone_without_init_counts_each_published_record_once() {
    let clone = published().clone_as("plain", "");
    clone.ok("git anchors sync --fetch && git anchors review a.txt");
    assert_eq!(clone.anchors("sync --all").result(0)["published"], 1);
}

#[test]
fn records_that_a_repacking_server_turns_down_once_still_arrive() {
    let repo = with_run();
    repo.ok("git anchors review a.txt --findings mine-finding");
    let records = repo.anchors("log mine").result(0)["records"].as_array().unwrap().len() + 1;
    repo.script(
        "../origin.git/hooks/update",
        "[ $1 != refs/anchors/runs ] || [ -e repacked ] || { touch repacked; echo 'error: missing necessary objects'; exit 1; }",
    );
    assert_eq!(repo.anchors("sync").result(0)["published"], records);
    assert_eq!(arrived(&repo), marks(["mine"]));
}

#[test]
fn sync_gives_up_on_a_server_that_keeps_missing_objects() {
    let repo = with_run();
    // It relents in the end, so that endless retries fail this test and do not hang it.
    repo.script(
        "../origin.git/hooks/update",
        "echo >>attempts; [ $(wc -l <attempts) -gt 5 ] || { echo 'error: missing necessary objects'; exit 1; }",
    );
    repo.anchors("sync").refused("RemoteUnreachable").says("missing necessary objects");
}
