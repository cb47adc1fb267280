//! Tests gates: rewritten tests, reports, criteria that name a test, and `fails_before`.
//!
//! The runner here is a small script. `tests/real/runners.sh` has the real ones.

use serde_json::Value;

use crate::harness::Repo;

/// Runs each file in `tests/` as a script. Status 77 is a skipped test.
const RUNNER: &str = r#"
echo >>"$WORLD/count"
status=0 cases=
for file in tests/*; do
  [ -f "$file" ] || continue
  said=$(sh "$file" 2>&1)
  case $? in
    0) inner= ;;
    77) inner='<skipped/>' ;;
    *) inner="<failure message=\"$said\"/>" status=1; echo "$file: $said" ;;
  esac
  cases="$cases<testcase classname=\"suite\" name=\"${file#tests/}\">$inner</testcase>"
done
[ -z "$1" ] || echo "<testsuite>$cases</testsuite>" >"$1"
exit $status
"#;

pub fn expects(word: &str) -> String {
    format!("grep -q {word} code.txt || {{ echo no {word}; exit 1; }}\n")
}

/// On a branch, off a published `main` whose one test passes.
pub fn project(more_keys: &str) -> Repo {
    let repo = Repo::unborn("");
    repo.script("../bin/runner", RUNNER);
    repo.write("code.txt", "once\n");
    repo.write("tests/refunds_once", &expects("once"));
    let policy = format!("gates:\n  - name: tests\n    run: runner {{report}}\n    tests: true\n{more_keys}");
    let repo = repo.adopt(&policy).published();
    repo.ok("git switch -c work && : >../count");
    repo
}

pub fn rewrite(repo: &Repo) {
    repo.write("code.txt", "twice\n");
    repo.write("tests/refunds_once", &expects("twice"));
}

pub fn executions(repo: &Repo) -> usize {
    repo.read("../count").len()
}

pub fn rewritten(repo: &Repo, code: i32) -> Value {
    repo.anchors("check").result(code)["gates"][0]["rewritten"].clone()
}

#[test]
fn a_rewritten_test_leads_the_output_of_check_push_and_verify_but_not_of_a_commit() {
    let repo = project("");
    rewrite(&repo);
    repo.run("git commit -am twice").exits(0).omits("rewritten");
    assert_eq!(executions(&repo), 1);
    let notice = "! tests: tests were rewritten: 1 old test fails on the new code\n    \
        ✗ suite::refunds_once: no once\n    Changed: tests/refunds_once\n";
    for command in ["git anchors check --text", "git push origin work", "git anchors verify --text"] {
        let said = repo.ok(&format!("{command} 2>&1"));
        assert!(said.find(notice).unwrap() < said.find("✓ tests").unwrap(), "{said}");
    }
    let found = rewritten(&repo, 0);
    assert_eq!(found["files"], serde_json::json!(["tests/refunds_once"]));
    assert_eq!(found["tests"], serde_json::json!(["suite::refunds_once"]));
}

#[test]
fn on_github_a_rewritten_test_is_an_annotation_and_in_the_summary() {
    let repo = project("");
    rewrite(&repo);
    repo.ok("git commit -am twice");
    repo.run("GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=$WORLD/summary git anchors verify --base main --text")
        .exits(0)
        .says(",file=tests/refunds_once::suite::refunds_once: no once");
    assert!(repo.read("../summary").contains("rewritten"));
}

#[test]
fn the_suite_runs_once_more_only_when_tests_changed_and_never_again_on_that_content() {
    let repo = project("");
    repo.write("code.txt", "once, refactored\n");
    assert_eq!((rewritten(&repo, 0), executions(&repo)), (Value::Null, 1));
    repo.ok("git mv tests/refunds_once tests/renamed && echo true >tests/added");
    assert_eq!((rewritten(&repo, 0), executions(&repo)), (Value::Null, 3));
    repo.write("code.txt", "once more\n");
    assert_eq!((rewritten(&repo, 0), executions(&repo)), (Value::Null, 5));
    repo.ok("git add -A && git commit -m tidy && git push origin work");
    assert_eq!(executions(&repo), 5);
}

#[test]
fn weakening_in_one_commit_and_breaking_in_the_next_is_seen() {
    let repo = project("");
    repo.ok("echo true >tests/refunds_once && git commit -am weaken && git push origin work");
    repo.run("echo twice >code.txt && git commit -am break && git push origin work").says("were rewritten");
}

#[test]
fn an_old_test_that_fails_only_once_was_not_rewritten() {
    let repo = project("");
    repo.sneak("tests/flaky", "test ! -e $WORLD/fail || ! rm $WORLD/fail");
    repo.ok("git rm -q tests/flaky && touch ../fail");
    let checked = repo.anchors("check --base HEAD").result(0);
    assert_eq!(checked["gates"][0]["rewritten"], Value::Null);
    assert!(!repo.has("../fail"));
}

#[test]
fn a_copy_that_cannot_run_the_new_tests_either_is_not_compared() {
    let repo = project("");
    repo.ok("echo secret >>.git/info/exclude && mkdir secret && touch secret/key");
    repo.sneak("tests/needs_key", "test -e secret/key");
    repo.write("tests/added", "true");
    repo.run("git anchors check --base HEAD --text").exits(0).says("not compared: the kept copy cannot run");
}

#[test]
fn a_test_that_only_the_copy_skips_is_not_compared_until_the_copy_has_what_it_needs() {
    let repo = project("");
    let needs_data = |word| format!("test -e built/data || exit 77\n{}", expects(word));
    repo.ok("echo built >>.git/info/exclude && mkdir built && touch built/data");
    repo.sneak("tests/always", "true");
    repo.sneak("tests/refunds_once", &needs_data("once"));
    repo.write("code.txt", "twice\n");
    repo.write("tests/refunds_once", &needs_data("twice"));
    repo.run("git anchors check --base HEAD").says("not compared: the kept copy skips 1 test").says("`link`");
    repo.ok("echo 'link: [built]' >>.anchors.yml && git commit -nm link .anchors.yml");
    repo.run("git anchors check --base HEAD").says("1 old test fails");
}

#[test]
fn explain_needs_a_reason_on_or_after_the_last_change_to_the_tests() {
    let repo = project("    test_changes: explain\n");
    rewrite(&repo);
    repo.ok("git commit -am twice");
    repo.run("git push origin work").blocked_by("tests").says("Test-Change: REASON");
    repo.ok("git commit --amend --no-edit --trailer 'Test-Change: REASON'");
    repo.run("git push origin work").blocked_by("tests");
    repo.ok("git commit --allow-empty -m why --trailer 'Test-Change: refunds may repeat'");
    repo.ok("echo more >>code.txt && git commit -am code");
    repo.run("git push origin work").exits(0).says("Test-Change: refunds may repeat");
    repo.ok("echo true >tests/refunds_once");
    repo.anchors("check").exits(1);
    repo.ok("git commit -am weaken");
    repo.anchors("verify").exits(1);
}

#[test]
fn assent_waits_for_a_person_and_lapses_when_the_tests_change_again() {
    let repo = project("    test_changes: assent\n");
    rewrite(&repo);
    assert_eq!(repo.anchors("check").states(3), "pending");
    repo.allow("git anchors assent");
    assert!(rewritten(&repo, 0).is_object());
    repo.write("tests/refunds_once", "true");
    assert_eq!(repo.anchors("check").states(3), "pending");
}

#[test]
fn a_change_cannot_take_its_tests_out_of_the_comparison() {
    let repo = project("    test_changes: explain\n");
    rewrite(&repo);
    repo.write(".anchors.yml", "gates: [{ name: tests, run: 'runner {report}', tests: ['!tests'] }]");
    assert_eq!(repo.run("git anchors check --text").exits(1).stdout.matches("were rewritten").count(), 1);
    repo.write(".anchors.yml", "gates: [{ name: tests, run: 'runner {report}', tests: true }]");
    assert_eq!(repo.run("git anchors check --text").exits(1).stdout.matches("were rewritten").count(), 1);
}

#[test]
fn a_test_that_is_dropped_while_its_package_moves_is_run_at_the_new_place() {
    let repo = Repo::unborn("");
    repo.write("packages/a/package.json", "{}");
    repo.write("packages/a/code.txt", "once");
    repo.write("packages/a/tests/always", "true");
    repo.write("packages/a/tests/refunds_once", &expects("once"));
    let repo = repo
        .adopt("gates: [{ name: t, tests: true, run: 'cd packages/*; for f in tests/*; do sh $f; done' }]");
    repo.ok("git mv packages/a packages/b");
    repo.run("git anchors check").exits(0).omits("tests were");
    repo.ok("echo twice >packages/b/code.txt && rm packages/b/tests/refunds_once");
    repo.run("git anchors check").exits(0).says("were rewritten");
}

#[test]
fn a_bad_report_is_never_a_pass() {
    let passed = "<testcase name=\"a\"/>";
    let writes = |xml: &str| format!("echo '{xml}' >{{report}}");
    for (command, cause) in [
        ("true {report}".to_owned(), "no report"),
        ("mkfifo {report}".to_owned(), "no report"),
        (": >{report}".to_owned(), "no `testsuite`"),
        (writes("<testsuite/>"), "no test that passed"),
        (writes("<testsuite><testcase name=\"a\"><skipped/></testcase></testsuite>"), "no test that passed"),
        (writes(&format!("<testsuite>{passed}")), "cut off"),
        (writes(&format!("<testsuite>{passed}<testca")), "not whole"),
        (writes(&format!("<testsuite errors=\"1\">{passed}</testsuite>")), "has a failure"),
        (writes(&format!("<testsuite>{passed}<testcase><error/></testcase></testsuite>")), "has a failure"),
        (writes(&format!("<testsuite>{passed}<error/></testsuite>")), "has a failure"),
        (
            writes(&format!("<testsuite>{passed}<testcase><failure/><skipped/></testcase></testsuite>")),
            "has a failure",
        ),
        (
            writes(&format!("<testsuite errors=\"3\">{passed}<testcase><skipped/></testcase></testsuite>")),
            "has a failure",
        ),
        (writes("<testsuite><testcase name=\"a\" status=\"notrun\"/></testsuite>"), "no test that passed"),
        (writes(&format!("<testsuite/>{passed}")), "no test that passed"),
        (writes(&"<testsuite>".repeat(200)), "nested"),
        ("dd if=/dev/null of={report} bs=1M seek=65".to_owned(), "larger than 64 MiB"),
        (writes(&format!("<testsuite>{passed}</testsuite>")) + "; exit 1", "exit 1"),
    ] {
        Repo::with_gate(&command).run("git anchors check --text").exits(1).says(cause);
    }
    let saved = format!(r"printf '\357\273\277\r\n<testsuite>\r\n{passed}</testsuite>\r\n' >{{report}}");
    Repo::with_gate(&saved).ok("git anchors check");
}

#[test]
fn a_tests_name_stays_text() {
    let repo = project("");
    let name = "x&#10;::error::&#27;[2J&lt;img&gt;";
    repo.sneak(&format!("tests/{name}"), &expects("once"));
    repo.ok("git branch base && git rm -q 'tests/x*'");
    rewrite(&repo);
    repo.ok("git commit -am twice");
    let verify =
        "GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=$WORLD/summary git anchors verify --base base --text";
    repo.run(verify).says("2 old tests fail").omits("\n::error::").omits("\u{1b}[2J");
    let summary = repo.read("../summary");
    assert!(summary.contains("- `suite::x ::error::<img>`\n"), "{summary}");
}

#[test]
fn one_execution_proves_the_gate_and_every_named_test() {
    let repo = project("");
    repo.sneak("tests/rounds_down", "true");
    repo.ok("git branch -f main && git push --no-verify origin main");
    repo.ok("git anchors anchor work --goal g --test refunds_once --test suite::rounds_down");
    repo.write("code.txt", "once, better\n");
    repo.ok("git anchors prove work && git anchors check && git anchors close work");
    assert_eq!(executions(&repo), 1);
}

#[test]
fn a_name_that_matches_nothing_or_a_skipped_test_says_so() {
    let repo = project("");
    repo.write("tests/refunds_later", "exit 77");
    repo.ok("git anchors anchor work --goal g --test refund_once --test refunds_later");
    repo.run("git anchors prove work --text")
        .exits(1)
        .says("no test is named `refund_once`; did you mean refunds_once")
        .says("suite::refunds_later was skipped");
    repo.anchors("close work").refused("CloseBlocked");
}

#[test]
fn a_named_test_needs_a_gate_with_a_report() {
    Repo::with_gate("true").run("git anchors anchor work --goal g --test a").exits(2).says("{report}");
}

#[test]
fn fails_before_means_that_the_present_test_fails_on_the_earlier_code() {
    for anchor in [
        "echo '{goal: g, criteria: [{test: rounds, fails_before: true}]}' | git anchors anchor work",
        "git anchors anchor work --goal g --test rounds --fails-before",
        "git anchors anchor work --goal g --run 'sh tests/rounds' --fails-before",
    ] {
        let repo = project("");
        repo.ok(anchor);
        repo.write("tests/rounds", "true");
        repo.write("code.txt", "once, rounded\n");
        repo.run("git anchors prove work --text").exits(1).says("started from too");
        repo.anchors("close work").refused("CloseBlocked");

        repo.write("tests/rounds", &expects("rounded"));
        repo.ok("git anchors prove work");
        let status = repo.anchors("status work").result(0);
        assert_eq!(status["criteria"][0]["evidence"]["grounded"]["before"], "failed");
        repo.ok("git anchors close work && git add -A && git commit -m done && git anchors verify");
    }
}

#[test]
fn closing_a_run_shows_the_tests_that_it_rewrote() {
    let repo = project("");
    repo.ok("git anchors anchor work --goal g --test refunds_once");
    rewrite(&repo);
    repo.run("git anchors prove work && git anchors close work --text").exits(0).says("were rewritten");
}

#[test]
fn a_test_that_did_not_exist_resolves_no_finding() {
    let repo = project("");
    repo.write(".anchors.yml", "gates: [{ name: look, review: { ask: Is it right }, paths: code.txt }]");
    repo.ok("git commit --no-verify -am policy");
    let found = repo.anchors("review code.txt --findings '### 1. It does not round (code.txt:1)'").result(0);
    let id = found["findings"][0]["id"].as_str().unwrap().to_owned();
    let resolve = format!("git anchors resolve {id} --run 'sh tests/rounds'");
    repo.run(&resolve).exits(1);
    repo.write("tests/rounds", "true");
    repo.write("code.txt", "once, rounded\n");
    repo.run(&resolve).exits(1).says("on the earlier code too");
    repo.write("tests/rounds", &expects("rounded"));
    repo.ok(&resolve);
}

#[test]
fn tests_that_follow_a_new_dependency_raise_nothing_unless_code_or_assertions_change() {
    let repo = project("");
    let test = |version: u8, body: &str| {
        format!("grep -q {version} deps.lock || {{ echo Cannot find module; exit 1; }}\n{body}")
    };
    repo.stage("deps.lock", "1");
    repo.stage(".anchors.yml", "gates: [{ name: tests, run: runner, tests: true }]");
    repo.sneak("tests/refunds_once", &test(1, "true assert"));
    repo.write("deps.lock", "2");
    repo.write("tests/refunds_once", &test(2, "true"));
    let check = || repo.run("git anchors check --base HEAD --text").exits(0);
    check().says("not compared");
    repo.write("tests/refunds_once", &test(2, "true assert"));
    check().omits("tests were");
    repo.write("code.txt", "twice\n");
    check().says("not compared");
}
