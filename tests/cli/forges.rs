//! The base and the rules in forks, after force pushes and for tags, and what CI services are told.

use crate::harness::Repo;

const FORBID: &str = "gates: [{ name: gate, forbid: BAD }]";

fn github(event: &str) -> String {
    format!(
        "echo '{event}' >../event; GITHUB_ACTIONS=true GITHUB_EVENT_PATH=../event git anchors --json verify"
    )
}

fn push_to_main(before: &str) -> String {
    github(&format!(
        r#"{{"ref":"refs/heads/main","before":"{before}","repository":{{"default_branch":"main"}}}}"#
    ))
}

/// `origin` is a fork that lacks the last commit of the remote `name`. That commit breaks the gate.
fn fork_behind(name: &str) -> Repo {
    let repo = Repo::with_policy(FORBID).published();
    repo.sneak("theirs.txt", "BAD");
    repo.ok(&format!(
        "git clone -q --bare . ../parent.git && git reset -q --hard origin/main
         git remote add {name} ../parent.git && git fetch -q {name} && git switch -qc work {name}/main"
    ));
    repo
}

#[test]
fn in_a_fork_that_is_behind_only_the_users_own_commits_count() {
    let repo = fork_behind("upstream");
    repo.ok("echo mine >>a.txt && git commit -am mine && git push origin work && git anchors verify");
    repo.ok("git push origin upstream/main:refs/heads/main");
    repo.sneak("a.txt", "BAD");
    repo.run("git push origin work").blocked_by("gate").omits("theirs.txt");
    repo.run("git push origin work:main").blocked_by("gate").omits("theirs.txt");
}

#[test]
fn another_remote_is_the_forks_parent_only_if_the_default_branch_follows_it() {
    let repo = fork_behind("other");
    repo.run("git anchors check").exits(1);
    repo.ok("git branch -qu other/main main && git anchors check");
}

#[test]
fn tags_on_protected_commits_run_no_gate_and_other_tags_do() {
    let repo = Repo::with_gate("echo >>$WORLD/count; ! grep BAD a.txt");
    repo.ok("for i in 1 2 3; do echo $i >a.txt; git commit -qnam $i; git tag -am $i v$i; done");
    let repo = repo.published();
    repo.ok("git push --tags");
    assert!(!repo.has("../count"));
    repo.sneak("a.txt", "BAD");
    repo.run("git tag v4 && git push --tags").blocked_by("gate");
}

#[test]
fn a_force_push_is_held_to_the_tip_that_it_replaced() {
    let repo = Repo::with_policy("gates: []");
    repo.sneak("b.txt", "old");
    repo.stage("fix.txt", "fix");
    repo.sneak(".anchors.yml", "gates: [{ name: gate, paths: fix.txt, run: test -e fix.txt }]");
    let repo = repo.published();
    let before = repo.ok("git rev-parse HEAD && git push -q --no-verify origin HEAD:refs/keep/old");
    repo.ok("git reset -q --hard HEAD~ && git push -qf --no-verify");
    assert_eq!(repo.clone_as("rewound", "--depth 1").run(&push_to_main(&before)).states(1), "failed");

    repo.sneak(".anchors.yml", "branches: [other]\ngates: []");
    repo.sneak("c.txt", "more");
    repo.ok("git push -qf --no-verify");
    assert_eq!(repo.clone_as("replaced", "--depth 1").run(&push_to_main(&before)).states(1), "failed");
}

#[test]
fn a_merge_request_that_runs_in_a_fork_is_held_to_its_targets_gates() {
    let repo = Repo::with_policy("gates: []").published();
    repo.sneak(".anchors.yml", FORBID);
    repo.ok("git clone -q --bare . ../target.git && git switch -qc work");
    repo.stage(".anchors.yml", "gates: []");
    repo.sneak("a.txt", "BAD");
    repo.ok(
        "for i in $(seq 40); do git commit -qnm x --allow-empty; done; git push -q --no-verify origin work",
    );
    let verify = |project: &str| {
        format!(
            "GITLAB_CI=true CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main CI_PROJECT_ID=2 CI_MERGE_REQUEST_PROJECT_ID=1 \
             CI_MERGE_REQUEST_PROJECT_URL=file://$WORLD/{project} git anchors --json verify"
        )
    };
    let clone = repo.clone_as("ci", "--depth 1 -b work");
    clone.run(&verify("missing")).refused("RemoteUnreachable");
    assert_eq!(clone.run(&verify("target")).result(1)["base"], repo.ok("git rev-parse main"));
}

#[test]
fn a_checkout_that_lacks_the_pull_requests_head_is_refused() {
    let repo = Repo::with_policy(FORBID).published();
    repo.ok("git switch -qc work");
    repo.sneak("a.txt", "BAD");
    let head = repo.ok("git rev-parse work");
    repo.ok("git switch -qc merge main && git merge -q --no-ff --no-verify work && git push -q --no-verify origin merge");
    let verify =
        github(&format!(r#"{{"pull_request":{{"base":{{"ref":"main"}},"head":{{"sha":"{head}"}}}}}}"#));
    repo.clone_as("plain", "--depth 1").run(&verify).refused("UnknownRevision");
    assert_eq!(repo.clone_as("merged", "--depth 1 -b merge").run(&verify).states(1), "failed");
}

#[test]
fn a_hotfix_gets_past_a_gate_that_the_base_fails_by_the_steps_that_are_printed() {
    for gate in ["run: 'false'", "count: good, max: 0"] {
        let repo = Repo::with_policy(&format!("gates: [{{ name: gate, {gate} }}]")).published();
        repo.ok("git switch -qc work");
        repo.sneak("b.txt", "hotfix");
        for command in ["git push origin work", "git anchors verify --text"] {
            repo.run(command).blocked_by("gate").says("fails on the base too").says("verify --accept-policy");
        }
        repo.sneak(".anchors.yml", &format!("gates: [{{ name: gate, {gate}, blocking: false }}]"));
        repo.allow("git anchors assent --policy");
        repo.ok("git push origin work && git anchors verify --accept-policy");
    }
}

#[test]
fn a_failure_of_the_changes_own_making_is_not_put_down_to_the_base() {
    let repo = Repo::with_gate("! grep BAD {files}").published();
    repo.ok("git switch -qc work");
    repo.sneak("a.txt", "BAD");
    repo.run("git anchors verify --text").exits(1).omits("too");
    repo.ok("git push --no-verify origin work:main");
    repo.stage("new.txt", "BAD");
    repo.sneak("a.txt", "still BAD");
    repo.run("git anchors verify --text").exits(1).omits("too");
}

#[test]
fn every_failing_gate_is_among_the_first_ten_annotations() {
    let gates: Vec<String> =
        (0..12).map(|number| format!("{{ name: gate{number}x, forbid: BAD }}")).collect();
    let repo = Repo::with_policy(&format!("gates: [{}]", gates.join(", "))).published();
    repo.sneak("a.txt", &"BAD\n".repeat(12));
    let first = repo.ok("GITHUB_ACTIONS=true git anchors verify --text 2>&1 | grep ^::error | head -10");
    assert!((0..12).all(|number| first.contains(&format!("gate{number}x"))), "{first}");
}

#[test]
fn reports_hold_no_escape_no_secret_and_nothing_that_xml_forbids() {
    let repo = Repo::with_policy(
        r#"gates: [{ name: run, run: 'printf "a\357\277\277\033[2J\001b"; false' }, { name: keys, forbid: 'acme_\w+' }]"#,
    )
    .published();
    let token = format!("acme_{}", "0a".repeat(12));
    repo.sneak("k.txt", &format!("{token} \u{1b}[2J \u{fffe}\n"));
    let verify =
        "GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=../summary git anchors verify --text --junit ../junit.xml";
    let log = repo.run(verify).exits(1).omits(&token).said;
    let annotations: String = log.lines().filter(|line| line.starts_with("::")).collect();
    for report in [annotations, repo.read("../summary"), repo.read("../junit.xml")] {
        assert!(report.contains("keys") && !report.contains("0a0a"), "{report}");
        assert!(!report.contains(['\u{1b}', '\u{1}', '\u{fffe}', '\u{ffff}']), "{report}");
    }
}

#[test]
fn verify_names_submodules_and_lfs_files_that_are_not_checked_out() {
    let repo = Repo::with_gate("true");
    repo.stage(".gitattributes", "*.bin filter=lfs\n");
    repo.stage("model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    repo.ok(
        "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendor/lib && git commit -qnm more",
    );
    let warnings = repo.published().clone_as("ci", "").anchors("verify").result(0)["warnings"].to_string();
    assert!(warnings.contains("vendor/lib") && warnings.contains("model.bin"), "{warnings}");
}
