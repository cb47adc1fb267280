//! Nothing reaches done without evidence that the tool executed on the current content.

use crate::harness::{Ran, Repo, column};

const HOLDER: &str = "--by agent:acme/worker";
const VALIDATOR: &str = "--by agent:acme/checker";

fn anchored(criteria: &str) -> Repo {
    anchor(Repo::with_policy("gates: []"), criteria)
}

fn anchor(repo: Repo, criteria: &str) -> Repo {
    repo.with_body(&format!("anchor r {HOLDER}"), &format!("goal: Goal\ncriteria: {criteria}")).result(0);
    repo
}

#[track_caller]
fn statuses(repo: &Repo) -> String {
    column(&repo.anchors("status r").result(0)["criteria"], "status")
}

#[test]
fn a_run_goes_from_anchor_to_close_across_commits_and_a_rebase() {
    let repo = Repo::with_policy("gates: [{ name: proven, closed_run: true, stages: push }]").published();
    repo.ok("git switch -qc work");
    let repo = anchor(
        repo,
        "[{ text: Fixed, run: grep fixed b.txt, fails_before: true }, { text: Documented }, { text: Clear, judgment: true, paths: docs }]",
    );
    repo.ok(
        "echo fixed >b.txt && git add -A && git commit -m fix && git anchors claim r 'Fixed it' --refs c1",
    );
    repo.ok("mkdir docs && echo words >docs/b.md && git add -A && git commit -m docs");
    repo.run("git push origin work").blocked_by("proven").says("still open");
    assert_eq!(repo.anchors("prove r").result(0)["next"], "git anchors validate r");
    let packet = repo.anchors("validate r").result(0);
    assert_eq!(
        (column(&packet["criteria"], "id"), &packet),
        ("c2 c3".to_owned(), &repo.anchors("validate r").result(0))
    );
    repo.anchors(&format!(
        "evidence r c2 --run 'test -s docs/b.md' --snapshot {} {VALIDATOR}",
        packet["snapshot"]
    ))
    .result(0);
    assert_eq!(
        repo.anchors(&format!("evidence r c3 --verdict 'Reads well' {VALIDATOR}")).result(0)["next"],
        "git anchors close r"
    );
    repo.ok("git anchors close r");

    repo.clone_as("upstream", "").ok("touch other && git add other && git commit -qm other && git push -q");
    repo.ok("git fetch && git rebase origin/main");
    assert_eq!(statuses(&repo), "stale stale done");
    repo.run("git push origin work").blocked_by("proven").says("git anchors prove r");
    repo.ok(&format!("git anchors prove r {HOLDER} && git push origin work"));

    let clone = repo.clone_as("clone", "--depth 1 -b work");
    assert_eq!(clone.anchors("verify").states(3), "pending");
    let run = clone.anchors("status r").result(0);
    assert_eq!(
        run["criteria"][0]["evidence"]["grounded"],
        serde_json::json!({ "command": "grep fixed b.txt", "exit": 0, "output": null, "before": "failed" })
    );
    assert!(run["closed"].is_object());
}

#[test]
fn status_on_a_terminal_ends_on_the_next_step() {
    let repo = anchored("[{ text: Builds, run: 'true' }]");
    let shown = repo.terminal("git anchors status r").exp_string("exit=0").unwrap();
    assert!(
        shown.contains("c1  open  letter  Builds") && shown.trim_end().ends_with("Next: git anchors prove r"),
        "{shown}"
    );
}

#[test]
fn verify_executes_a_runs_commands_only_when_told_and_confirmed() {
    let repo = Repo::with_policy("gates: [{ name: proven, closed_run: true, stages: push }]").published();
    repo.ok("git switch -qc work && echo test >test.py");
    let repo = anchor(repo, "[{ run: 'test -f b.txt && test ! -e $WORLD/broken' }, { untouched: test.py }]");
    repo.ok("touch b.txt && git anchors prove r && git anchors close r && git add -A && git commit -m x && git push origin work");
    let clone = repo.clone_as("clone", "--depth 1 -b work");
    assert_eq!(
        clone.anchors("verify --prove").says("came from another clone").says("add --yes").states(3),
        "error"
    );
    assert_eq!(clone.anchors("verify --prove --yes").states(0), "passed");
    assert_eq!(clone.run("touch ../broken && git anchors verify --prove --json").states(1), "failed");
}

#[test]
fn a_criterion_with_nothing_left_to_look_at_is_not_proven_in_verify() {
    let repo = Repo::with_policy("gates: [{ name: proven, closed_run: true, stages: ci }]").published();
    let repo = anchor(repo, "[{ run: 'cat {files}', paths: test.py }]");
    repo.ok(
        "git switch -qc work && echo x | tee one two >test.py && git anchors prove r && git anchors close r",
    );
    repo.ok("git add -A && git commit -m x && git rm -q test.py && git commit -m gone");
    assert_eq!(repo.anchors("verify --prove").says("r/c1").states(3), "error");
}

#[test]
fn a_run_that_has_landed_does_not_cover_the_next_change() {
    let repo = anchor(
        Repo::with_policy("gates: [{ name: proven, closed_run: true, stages: push }]").published(),
        "[{ run: 'true' }]",
    );
    repo.ok(
        "echo one >a.txt && git anchors prove r && git anchors close r && git commit -am one && git push",
    );
    repo.run("echo two >a.txt && git commit -am two && git anchors prove r && git push")
        .blocked_by("proven")
        .says("no run was closed");
}

#[test]
fn words_and_pasted_output_prove_nothing() {
    let repo = anchored("[{ text: Tests pass }, { run: 'false' }]");
    repo.anchors(&format!("evidence r c1 --grounded 'touch ran' {VALIDATOR}"))
        .refused("UngroundedEvidence")
        .says("--run");
    repo.anchors(&format!("evidence r c1 --verdict 'They pass' {VALIDATOR}")).refused("UngroundedEvidence");
    repo.anchors(&format!("evidence r c2 --run true {VALIDATOR}")).refused("FrozenCommand");
    repo.anchors(&format!("evidence r c2 --verdict 'They pass' {VALIDATOR}")).result(1);
    repo.anchors("close r").refused("CloseBlocked");
    assert!(statuses(&repo) == "open failed" && !repo.has("ran"));
}

#[test]
fn the_holder_does_not_grade_its_own_work() {
    let repo = anchored("[{ text: Works }, { text: Clear, judgment: true }]");
    for by in [HOLDER, "--by agent:ACME/Worker", ""] {
        repo.anchors(&format!("evidence r c1 --run true {by}")).refused("SelfValidation");
        repo.anchors(&format!("evidence r c2 --verdict Fine {by}")).refused("SelfValidation");
    }
    repo.ok(&format!("git anchors evidence r c1 --run true {VALIDATOR} && git anchors fail r c1 --verdict 'Not yet' {HOLDER} && git anchors prove r"));
    assert_eq!(statuses(&repo), "failed open");
}

#[test]
fn evidence_goes_stale_with_the_content_and_comes_back_with_it() {
    let repo =
        anchored("[{ run: 'test -f a.txt' }, { run: 'true', paths: a.txt }, { run: 'true', paths: typo }]");
    repo.ok("mkdir sub && cd sub && git anchors prove r");
    repo.write("b.txt", "");
    assert_eq!(statuses(&repo), "stale done stale");
    assert_eq!(repo.anchors("status r").result(0)["criteria"][0]["stale"][0], "b.txt");
    assert_eq!(repo.anchors("status").result(0)[0]["stale"], 2);
    repo.anchors("close r").refused("CloseBlocked").says("c1 is stale");
    repo.ok("rm b.txt && git anchors close r");
    repo.anchors("close r").refused("AlreadyClosed");
    repo.anchors("fail r c1 --verdict late").refused("RunClosed");
    repo.anchors("claim r afterthought").result(0);
}

#[test]
fn a_command_that_leaves_files_is_told_to_ignore_them() {
    anchored("[{ run: 'touch report.xml' }]")
        .anchors("prove r")
        .says("\"stale\"")
        .says("left report.xml; add that to .gitignore");
}

#[test]
fn a_failure_stays_in_the_history_and_defeats_evidence_that_had_not_seen_it() {
    let repo = anchored(
        "[{ run: 'test -e $WORLD/objected || { touch $WORLD/objected; git anchors fail r c1 --verdict Meanwhile; }' }]",
    );
    repo.run("git anchors prove r");
    assert_eq!(statuses(&repo), "failed");
    let criterion = &repo.anchors("prove r").result(0)["criteria"][0];
    assert_eq!(
        (&criterion["status"], &criterion["failures"][0]["verdict"]),
        (&"done".into(), &"Meanwhile".into())
    );
}

#[test]
fn criteria_change_only_by_amendment_and_the_close_lists_what_was_dropped() {
    let repo = anchored("[{ run: 'false' }, { text: Hard }]");
    for (body, kind) in [
        ("{reason: x}", "EmptyAmendment"),
        ("{reason: ' ', reject: c1}", "SchemaViolation"),
        ("{reason: x, supersede: [{id: c1, by: c1}]}", "SchemaViolation"),
        ("{reason: x, supersede: [{id: c1, by: 1}]}", "SchemaViolation"),
        ("{reason: x, reject: c9}", "UnknownCriterion"),
        ("{reason: x, add: [{run: 'true', fails_before: true}]}", "AlreadyPasses"),
    ] {
        repo.with_body("amend r", body).refused(kind);
    }
    repo.with_body("amend r", "{reason: Too hard, supersede: [{id: c1, by: c2}]}").result(0);
    repo.with_body("amend r", "{reason: Still too hard, reject: c2}").result(0);
    repo.anchors("close r").refused("CloseBlocked").says("no active criterion");
    repo.anchors("evidence r c1").refused("InactiveCriterion");
    repo.with_body("amend r", "{reason: Easier, add: [{run: 'true'}]}").result(0);
    repo.run("git anchors prove r >/dev/null && git anchors close r --text")
        .exits(0)
        .says("dropped by a1 in favour of c2: Too hard")
        .says("Still too hard");
    assert_eq!(statuses(&repo), "superseded rejected done");
}

#[test]
fn an_abandoned_run_shows_as_such_and_satisfies_no_gate() {
    let repo = anchor(Repo::with_policy("gates: [{ name: proven, closed_run: true }]"), "[{ run: 'true' }]");
    assert_eq!(
        repo.anchors("close r --abandon --reason 'Not needed'").result(0)["closed"]["abandoned"],
        true
    );
    repo.anchors("prove r").refused("RunClosed");
    repo.run("touch b && git anchors check").blocked_by("proven");
}

#[test]
fn a_broken_invariant_blocks_the_close() {
    let repo = anchor(Repo::with_policy("invariants: [{ untouched: a.txt }]"), "[{ run: 'true' }]");
    repo.run("echo x >a.txt && git commit -qanm x && git anchors prove r >/dev/null && git anchors close r")
        .refused("CloseBlocked")
        .says("invariant");
}

#[test]
fn a_runs_comparisons_start_where_it_began_and_leave_out_upstream() {
    let repo = Repo::with_policy("gates: []").published();
    repo.ok("git switch -qc work && echo test >test.py");
    let repo = anchor(repo, "[{ untouched: [test.py, a.txt] }, { max_changed_lines: 1 }]");
    repo.clone_as("upstream", "").ok("seq 9 >a.txt && git commit -qam theirs && git push -q");
    repo.ok("echo fix >b.txt && git add -A && git commit -m fix && git pull -q --rebase origin main && git anchors prove r && git push origin work");
    repo.run("echo pass >test.py && git anchors check --stage action").blocked_by("r/c1");
    repo.ok("git worktree add -q ../linked && cd ../linked && echo other >a.txt && git anchors check");
    let clone = repo.teammate("clone");
    clone.ok("echo other >a.txt && git anchors check");
    clone.run("ANCHORS_RUN=r git anchors check").blocked_by("r/c1");
}

#[test]
fn a_command_from_another_clone_is_shown_and_needs_confirming() {
    let repo = anchor(
        Repo::with_policy("gates: []").published(),
        "[{ run: 'touch $WORLD/ran', env: { PRELOAD: x } }]",
    );
    repo.ok("git anchors sync");
    let clone = repo.teammate("clone");
    clone.anchors("prove r").refused("UnconfirmedCommand").says("PRELOAD=x touch $WORLD/ran");
    clone.anchors("evidence r c1").refused("UnconfirmedCommand");
    assert!(!repo.has("../ran"));
    clone.allow("git anchors prove r");
    assert!(repo.has("../ran"));
}

#[test]
fn two_clones_that_use_the_same_labels_or_disagree_converge() {
    let repo = anchor(Repo::with_policy("gates: []").published(), "[{ run: 'true' }]");
    repo.ok("git anchors prove r && git anchors sync");
    let other = repo.teammate("other");
    repo.with_body("amend r", "{reason: Ours, add: [{run: 'true'}]}").result(0);
    repo.ok(
        "git anchors prove r && git anchors close r && git anchors anchor same --goal ours --criterion c",
    );
    other.with_body("amend r", "{reason: Theirs, add: [{text: More}]}").result(0);
    other.ok("git anchors fail r c1 --verdict No && git anchors anchor same --goal theirs --criterion c");
    for clone in [&repo, &other, &repo] {
        clone.ok("git anchors sync");
    }
    let run = repo.anchors("status r").result(0);
    // Only the clone that ran a command has its output.
    assert_eq!(
        run.to_string().replace(r#""output":"""#, r#""output":null"#),
        other.anchors("status r").result(0).to_string()
    );
    assert!(run["closed"].is_null() && statuses(&repo).starts_with("failed"));
    repo.anchors("fail r c2 --verdict x").refused("Ambiguous");
    repo.anchors(&format!("fail r {} --verdict x", run["criteria"][1]["id"])).result(0);
    repo.anchors("status same").refused("Ambiguous").says("ours").says("theirs");
    assert_eq!(
        repo.anchors(&format!("status {}", repo.anchors("status").result(0)[1]["id"])).result(0)["slug"],
        "same"
    );
}

#[test]
fn what_a_command_prints_stays_out_of_the_ledger_and_its_masked_end_is_shown_here() {
    let repo =
        anchored("[{ run: 'seq 1000 1100; echo $API_TOKEN' }, { run: 'echo $((40 + 2))oops; false' }]");
    let proven = repo.run("API_TOKEN=hunter2hunter2 git anchors prove r").says("42oops").result(1);
    assert!(proven["criteria"][0]["evidence"]["grounded"]["output"].as_str().unwrap().ends_with("***"));
    let ledger = repo.ledger_text();
    assert!(!["hunter2", r"1099\n", "42oops"].iter().any(|text| ledger.contains(text)));
    repo.ok("git gc -q --prune=now && grep -rqx 1050 .git/anchors/kept/outputs");
}

#[test]
fn fields_and_setups_come_from_the_policy() {
    let policy = "fields: { points: number }\ndefaults: { validator: { instructions: Look hard } }\nsetups: { strict: { validator: { require: grounded } } }";
    let repo = anchor(
        Repo::with_policy(policy),
        "[{ text: A, gate: one }, { text: B, gate: two, setup: strict, judgment: true }]",
    );
    assert_eq!(repo.anchors("set r c1 points=3").result(0)["criteria"][0]["fields"]["points"], 3);
    for (command, kind) in [
        ("set r c1 points many", "InvalidFieldValue"),
        ("set r c1 status done", "ReservedField"),
        ("set r c1 colour red", "UnknownField"),
        ("validate r", "MixedGate"),
        ("validate r --gate three", "NothingToValidate"),
        ("evidence r c2 --verdict Fine --by human:other", "UngroundedEvidence"),
    ] {
        repo.anchors(command).refused(kind);
    }
    let setup = &repo.anchors("validate r --gate two").result(0)["setup"];
    assert_eq!(setup["validator"], serde_json::json!({ "instructions": "Look hard", "require": "grounded" }));
}

#[test]
fn bad_input_gets_one_envelope_and_writes_nothing() {
    let repo = anchored("[{ run: 'true' }]");
    let before = repo.ledger();
    let body = |body: &str| repo.with_body("anchor s", body);
    let refusals: [(Ran, &str); 16] = [
        (body(""), "Usage"),
        (body("{goal: ' ', criteria: [{text: a}]}"), "SchemaViolation"),
        (body("{goal: g, criteria: []}"), "NoCriteria"),
        (body("{goal: g, criteria: [{text: ''}]}"), "SchemaViolation"),
        (body("{goal: g, criteria: [{text: a, status: done}]}"), "SchemaViolation"),
        (body("{goal: g, criteria: [{text: a, setup: none}]}"), "UnknownSetup"),
        (body("{goal: g, criteria: [{run: 'true', fails_before: true}]}"), "AlreadyPasses"),
        (body("{goal: g, criteria: [{run: no-such-test, fails_before: true}]}"), "SchemaViolation"),
        (body("{goal: g, criteria: [{layer: assent, clause: a}]}"), "InvalidConfig"),
        (repo.run("git anchors anchor ../Up --goal g --criterion c"), "InvalidSlug"),
        (repo.run("git anchors anchor r --goal g --criterion c"), "RunExists"),
        (repo.run("git anchors claim s note"), "UnknownRun"),
        (repo.run("git anchors fail r c1 --verdict ' '"), "SchemaViolation"),
        (repo.run("git anchors evidence r c1 --snapshot 0123456789"), "StaleSnapshot"),
        (repo.run("git anchors close r --force"), "Usage"),
        (repo.run("ANCHORS_BY=me git anchors claim r note"), "Usage"),
    ];
    for (ran, kind) in refusals {
        ran.refused(kind).exits(2);
    }
    assert_eq!(repo.ledger(), before);
    assert_eq!(
        body("\u{feff}{\"goal\": \"\\ud83d\\ude00\",\r\n\t\"criteria\": [{\"text\": \"a\"}]}\r\n").result(0)
            ["goal"],
        "😀"
    );
}

#[test]
fn a_runs_own_commits_do_not_become_upstreams_by_being_pushed() {
    let repo = anchor(Repo::with_policy("gates: []").published(), "[{ untouched: a.txt }]");
    repo.run("echo weakened >a.txt && git commit -qam x && git push -q && git anchors prove r").exits(1);
}

#[test]
fn the_holder_cannot_answer_a_rejection_by_repeating_the_command() {
    let repo = anchored("[{ text: Works }]");
    repo.ok(&format!("git anchors evidence r c1 --run true {VALIDATOR} && git anchors fail r c1 --verdict 'Shows nothing' {VALIDATOR}"));
    repo.anchors(&format!("evidence r c1 {HOLDER}")).refused("UngroundedEvidence");
    repo.anchors(&format!("evidence r c1 --run true {HOLDER}")).refused("SelfValidation");
}

#[test]
fn a_run_of_another_change_neither_satisfies_the_gate_nor_is_published() {
    for policy in ["gates: [{ name: proven, closed_run: true, stages: push }]", "gates: []"] {
        let repo = anchor(Repo::with_policy(policy).published(), "[{ run: 'true', paths: .anchors.yml }]");
        repo.ok("git switch -qc private && echo private >a.txt && git anchors prove r && git anchors close r && git commit -am x");
        let push = repo.run(
            "git switch -qc public main && echo public >a.txt && git commit -am x && git push origin public",
        );
        assert_eq!((push.code == 0, repo.origin().ledger()), (policy == "gates: []", String::new()));
    }
}

#[test]
fn a_criterions_env_names_a_secret_and_never_holds_one() {
    let repo = Repo::with_policy("gates: []");
    for env in ["API_TOKEN: hunter2hunter2", "URL: 'redis://:hunter2@host'"] {
        repo.with_body(
            "anchor r",
            &format!("{{ goal: g, criteria: [{{ run: 'true', env: {{ {env} }} }}] }}"),
        )
        .refused("SchemaViolation");
    }
    let test = "run: 'test ${#API_TOKEN} = 14'";
    let repo = anchor(
        repo,
        &format!(
            "[{{ {test}, env: [API_TOKEN] }}, {{ {test}, env: {{ API_TOKEN: $OTHER, MAX_TOKENS: 100000 }} }}]"
        ),
    );
    repo.anchors("prove r").exits(1).says("needs API_TOKEN, which is not set");
    repo.ok("API_TOKEN=hunter2hunter2 OTHER=hunter3hunter3 git anchors prove r");
    assert!(!repo.ledger_text().contains("hunter"));
}

#[test]
fn a_fix_takes_three_small_envelopes_and_the_rest_of_a_failure_is_at_hand() {
    let repo = Repo::with_policy("gates: []");
    repo.script("suite", r#"seq -f "$(printf '\033[32m')case %g ... ok" 400; grep -q fixed a.txt || { echo 'AssertionError: 5 != 6'; seq 300; exit 1; }"#);
    let anchored = repo.anchors("anchor fix --goal g --run ./suite --run './suite'").exits(0);
    let failed =
        repo.anchors("prove fix --close").exits(1).says("status fix --output c1 --text").omits("u001b");
    assert_eq!(failed.stdout.matches("5 != 6").count(), 1);
    repo.run("git anchors status fix --output c1 --text").exits(0).says("case 1 ... ok\n").says("\n300");

    repo.write("a.txt", "fixed");
    let closed =
        repo.anchors("prove fix --close").says(r#""output":"case 400 ... ok""#).says(r#""abandoned":false"#);
    let bytes = anchored.stdout.len() + failed.stdout.len() + closed.stdout.len();
    assert!(bytes < 6000, "{bytes}");
}

#[test]
fn criteria_are_numbered_in_the_order_of_their_flags() {
    let repo = Repo::with_policy("gates: []");
    let run = repo.anchors("anchor r --goal g --run true --criterion first --run false").result(0);
    assert_eq!(column(&run["criteria"], "text"), "true first false");
}
