//! `verify` in the clones that CI makes, and `pre-receive` on a server.

use crate::harness::{NO_BAD, Repo};

const FORBID: &str = "gates: [{ name: gate, forbid: BAD }]";

#[test]
fn verify_passes_a_good_commit_and_fails_one_that_skipped_the_hooks() {
    let repo = Repo::with_gate(NO_BAD).published();
    repo.run("echo fine >b.txt && git add -A && git commit -m good && git push")
        .exits(0)
        .says("Published 1 record");
    for (name, flags) in [("plain", ""), ("shallow", "--depth 1")] {
        let clone = repo.clone_as(name, flags);
        assert_eq!(clone.anchors("verify").states(0), "passed");
        assert_eq!(clone.ok("git for-each-ref refs/anchors-remote"), "", "nothing in the ledger could count");
    }
    repo.sneak("b.txt", "BAD");
    repo.ok("git push --no-verify");
    for (name, flags) in [("plain2", ""), ("shallow2", "--depth 1")] {
        assert_eq!(repo.clone_as(name, flags).anchors("verify").states(1), "failed");
    }
}

#[test]
fn verify_on_the_default_branch_takes_every_target() {
    let repo = Repo::with_policy("gates: [{ name: gate, paths: '*.txt', run: '! grep -q BAD {files}' }]")
        .published();
    repo.sneak("a.txt", "BAD");
    repo.sneak("unrelated", "");
    repo.ok("git push --no-verify");
    repo.clone_as("ci", "--depth 1").run("git anchors verify").exits(1);
}

/// A checkout of `work` as a runner makes it: shallow, detached, and with no other ref.
fn runner(repo: &Repo, name: &str) -> Repo {
    repo.ok(&format!(
        "git init -q ../{name} && cd ../{name} && git remote add origin file://$WORLD/origin.git"
    ));
    let runner = repo.at(&format!("../{name}"));
    runner.ok(&format!(
        "git fetch -q --depth 1 origin {} && git checkout -q FETCH_HEAD",
        repo.ok("git rev-parse work")
    ));
    runner
}

/// `work` has a bad commit below forty good ones, and `main` has moved on.
fn bad_branch() -> Repo {
    let repo = Repo::with_policy(FORBID).published();
    repo.ok("git switch -qc work");
    repo.sneak("b,c.txt", "<b>BAD</b> 100%");
    repo.ok("for i in $(seq 40); do git commit -qnm x --allow-empty; done; git switch -q main && git commit -qnm x --allow-empty");
    repo.ok("git push -q --no-verify origin main work");
    repo
}

#[test]
fn verify_finds_its_base_in_every_ci_event() {
    let repo = bad_branch();
    let (first, previous) = (repo.ok("git rev-parse main~"), repo.ok("git rev-parse work~"));
    let github =
        |event: &str| format!("echo '{event}' >../event; GITHUB_ACTIONS=true GITHUB_EVENT_PATH=../event");
    let push = |branch: &str, before: &str| {
        github(&format!(
            r#"{{"ref":"refs/heads/{branch}","before":"{before}","repository":{{"default_branch":"main"}}}}"#
        ))
    };
    let events = [
        String::new(),
        github(r#"{"pull_request":{"base":{"ref":"main"}}}"#),
        github(&format!(r#"{{"merge_group":{{"base_sha":"{first}"}}}}"#)),
        push("main", &first),
        push("work", &previous),
        push("work", &"0".repeat(40)),
        "GITLAB_CI=true CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main".to_owned(),
        format!("GITLAB_CI=true CI_DEFAULT_BRANCH=main CI_COMMIT_BRANCH=main CI_COMMIT_BEFORE_SHA={first}"),
    ];
    for (at, event) in events.iter().enumerate() {
        let result = runner(&repo, &format!("runner{at}"))
            .run(&format!("HOME=/nonexistent; {event} git anchors verify --json"))
            .result(1);
        assert_eq!(result["base"], first, "{event}");
    }
    for base in ["main", "origin/main", &first] {
        assert_eq!(
            runner(&repo, &base.replace('/', "-")).anchors(&format!("verify --base {base}")).result(1)["base"],
            first
        );
    }
}

#[test]
fn verify_writes_annotations_a_summary_and_junit() {
    let runner = runner(&bad_branch(), "runner");
    let verify = runner
        .run("GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=../summary git anchors verify --junit ../junit.xml");
    verify.exits(1).says("::error title=gate (letter),file=b%2Cc.txt,line=1::<b>BAD</b> 100%25");
    assert!(runner.read("../summary").contains("Gate `gate` failed"));
    assert!(
        runner.read("../junit.xml").contains("failures=\"1\"")
            && runner.read("../junit.xml").contains("&lt;b&gt;BAD")
    );
}

#[test]
fn verify_cannot_decide_without_its_remote() {
    let runner = runner(&bad_branch(), "runner");
    runner.ok("mv ../origin.git ../gone");
    runner.anchors("verify").refused("RemoteUnreachable").exits(3);
}

#[test]
fn a_server_enforces_what_needs_no_command_and_runs_nothing() {
    let repo =
        Repo::with_policy("gates: [{ name: gate, forbid: BAD }, { name: code, run: 'touch $WORLD/ran' }]")
            .published();
    repo.origin().ok("git anchors init");
    repo.sneak("a.txt", "BAD");
    repo.run("git push --no-verify").blocked_by("gate");
    repo.sneak(".anchors.yml", "gates: []");
    repo.run("git push --no-verify origin main:other").blocked_by("gate");
    repo.sneak("a.txt", "fine");
    repo.ok("git push --no-verify");
    assert!(!repo.has("../ran"));
}

#[test]
fn a_server_takes_what_is_pending_only_outside_protected_branches() {
    let repo =
        Repo::with_policy(&format!("{}assent: {{ transport: cli }}", crate::assent::SCHEMA)).published();
    repo.origin().ok("git anchors init");
    repo.sneak("a.sql", "drop table");
    repo.ok("git push --no-verify origin main:draft");
    repo.run("git push --no-verify origin main").blocked_by("schema");
}

#[test]
fn a_server_keeps_the_ledger_whole_apart_from_redactions() {
    let repo = Repo::with_gate("true").published();
    repo.origin().ok("git anchors init");
    let run =
        repo.anchors("anchor r --goal 'a secret' --run true").result(0)["id"].as_str().unwrap().to_owned();
    repo.ok("git anchors sync && git anchors claim r note && git anchors sync");
    let rewrite = "$(git commit-tree -m squashed refs/anchors/runs^{tree})";
    for (source, why) in
        [("", "deleted"), ("refs/anchors/runs~", "remove or alter"), (rewrite, "without a redaction")]
    {
        repo.run(&format!("git push --force origin {source}:refs/anchors/runs")).exits(1).says(why);
    }
    let forger = repo.teammate("forger");
    forger.tamper("runs", &run, "cat; echo junk");
    forger.run("git push origin refs/anchors/runs").exits(1).says("malformed");
    repo.ok(&format!("git anchors redact {run} && git anchors sync"));
    assert!(!repo.origin().ledger_text().contains("a secret"));
}

#[test]
fn neither_another_remote_name_nor_a_new_protected_branch_hides_earlier_commits() {
    let repo = Repo::with_policy(&format!("branches: [main, 'release/*']\n{FORBID}")).published();
    repo.sneak(".anchors.yml", "gates: [] # BAD");
    repo.sneak("a.txt", "BAD");
    repo.ok("git commit -qnm last --allow-empty && git push -q --no-verify origin main:work main:release/2");
    for (name, flags) in [("plain", "-b work"), ("renamed", "-o up --single-branch -b work")] {
        assert_eq!(repo.clone_as(name, flags).anchors("verify").states(1), "failed");
    }
}
