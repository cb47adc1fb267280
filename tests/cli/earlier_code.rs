//! Tests on other code than their own: what proves `fails_before`, and what is told of old tests.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::harness::Repo;
use crate::test_suites::{expects, project, rewrite, rewritten};

/// Runs each file in `tests/` as a script, whose status says what a real runner would find.
///
/// With 2 the file does not load, which ends the suite as in pytest. With 5 it defines no test. With 101 nothing compiles.
const COLLECTING_RUNNER: &str = r#"
status=0 cases=
for name in $(ls tests); do
  sh "tests/$name"
  case $? in
    0) cases="$cases<testcase classname=\"tests.$name\" name=\"$name\"/>" ;;
    2) cases="<testcase name=\"tests.$name\"><error message=\"collection failure\"/></testcase>" status=2; break ;;
    101) echo 'error: could not compile'; exit 101 ;;
  esac
done
echo "<testsuite>$cases</testsuite>" >"$1"
exit $status
"#;

/// A run whose work is done, and whose one criterion must fail before.
fn rounding_run(criterion: &str) -> Repo {
    let repo = project("");
    repo.ok(&format!("git anchors anchor work --goal g {criterion} --fails-before"));
    repo.write("code.txt", "once, rounded\n");
    repo
}

/// The same for the test `rounds`, which ends with `status` on the earlier code.
fn run_whose_test_ended_with(status: u8) -> Repo {
    let repo = rounding_run("--test rounds");
    repo.script("../bin/runner", COLLECTING_RUNNER);
    repo.write("tests/rounds", &format!("grep -q rounded code.txt || exit {status}"));
    repo
}

#[track_caller]
fn proven_before(repo: &Repo) -> Value {
    repo.ok("git anchors prove work");
    repo.anchors("status work").result(0)["criteria"][0]["evidence"]["grounded"]["before"].clone()
}

#[track_caller]
fn assert_unproven(repo: &Repo, reason: &str) {
    repo.run("git anchors prove work --text").exits(1).says(reason);
    repo.anchors("close work").refused("CloseBlocked");
}

#[test]
fn a_command_that_finds_no_test_on_the_earlier_code_has_not_failed_before() {
    let repo = rounding_run("--run 'test -e rounds.case || { echo no tests ran; exit 5; }'");
    repo.write("rounds.case", "");
    assert_unproven(&repo, "no test was found on the earlier code");
}

#[test]
fn the_evidence_says_when_a_commands_tests_only_did_not_load_before() {
    let repo = rounding_run("--run 'sh tests/rounds'");
    repo.write("tests/rounds", "grep -q rounded code.txt || { echo Cannot find module; exit 1; }");
    assert_eq!(proven_before(&repo), "did not load");
}

#[test]
fn a_test_that_fails_only_for_what_the_copy_lacks_has_not_failed_before() {
    let repo = rounding_run("--run 'sh tests/rounds'");
    repo.ok("echo secret >>.git/info/exclude && mkdir secret && touch secret/key");
    repo.write("tests/rounds", "test -e secret/key");
    assert_unproven(&repo, "the kept copy fails it on this code too");
}

#[test]
fn a_named_test_whose_file_did_not_load_before_is_proven_as_such() {
    assert_eq!(proven_before(&run_whose_test_ended_with(2)), "did not load");
}

#[test]
fn a_named_test_whose_crate_did_not_compile_before_is_proven_as_not_loaded() {
    assert_eq!(proven_before(&run_whose_test_ended_with(101)), "did not load");
}

#[test]
fn a_named_test_that_the_earlier_code_leaves_out_has_not_failed_before() {
    assert_unproven(&run_whose_test_ended_with(5), "it did not run on the earlier code");
}

#[test]
fn a_named_test_has_not_failed_before_because_another_file_did_not_load() {
    let repo = run_whose_test_ended_with(2);
    repo.ok("mv tests/rounds tests/other && echo true >tests/rounds");
    assert_unproven(&repo, "another file does not load");
}

#[test]
fn a_named_test_that_fails_is_told_with_its_failure() {
    let repo = project("");
    repo.ok("git anchors anchor work --goal g --test refunds_once && echo twice >code.txt");
    assert_unproven(&repo, "suite::refunds_once failed: no once");
}

#[test]
fn a_named_test_is_not_proven_by_the_clean_report_of_a_runner_that_failed() {
    let repo = project("");
    repo.script("../bin/runner", r#"echo '<testsuite><testcase name="rounds"/></testsuite>' >"$1"; exit 1"#);
    repo.ok("git anchors anchor work --goal g --test rounds");
    assert_unproven(&repo, "no report to go by");
}

#[test]
fn a_named_test_can_be_proven_on_the_branch_that_gives_the_gate_its_report() {
    let repo = project("");
    let with_report = repo.read(".anchors.yml");
    repo.sneak(".anchors.yml", &with_report.replace(" {report}", ""));
    repo.ok("git branch -f main && git push --no-verify origin main");
    repo.write(".anchors.yml", &with_report);
    repo.ok("git anchors anchor work --goal g --test refunds_once && git anchors prove work");
}

#[test]
fn the_old_tests_get_what_an_earlier_gate_builds() {
    let repo = project("    after: [build]\n  - { name: build, run: cp code.txt built }\n");
    repo.ok("echo built >>.git/info/exclude");
    repo.sneak("tests/is_built", "cmp code.txt built");
    repo.write("code.txt", "once, refactored\n");
    repo.write("tests/added", "true");
    repo.run("git anchors check --base HEAD").exits(0).omits("tests were").omits("not compared");
}

#[test]
fn a_test_that_only_the_copy_skips_hides_no_other_old_test_that_fails() {
    let repo = project("");
    repo.ok("echo data >>.git/info/exclude && touch data");
    repo.sneak("tests/needs_data", "test -e data || exit 77");
    rewrite(&repo);
    repo.run("git anchors check --base HEAD").exits(0).says("suite::refunds_once: no once");
}

#[test]
fn a_copy_that_cannot_run_the_tests_is_told_with_the_ignored_files_that_it_lacks() {
    let repo = project("");
    repo.sneak("tests/needs_worktree", "test \"$(pwd -P)\" = \"$WORLD/repo\"");
    repo.write("tests/added", "true");
    let check = || repo.run("git anchors check --base HEAD").exits(0).says("not compared");
    check().omits("it lacks");
    repo.ok("echo key.pem >>.git/info/exclude && touch key.pem");
    check().says("it lacks key.pem");
}

#[test]
fn an_old_test_that_hangs_on_the_new_code_is_not_compared() {
    let repo = project("    timeout: 3s\n");
    repo.sneak("tests/refunds_once", "grep -q once code.txt || sleep 60");
    rewrite(&repo);
    repo.run("git anchors check --base HEAD").exits(0).says("not compared: the old tests did not end");
}

#[test]
fn old_tests_that_the_new_code_skips_altogether_have_not_passed() {
    let repo = project("");
    repo.sneak("tests/refunds_once", "grep -q once code.txt || exit 77");
    rewrite(&repo);
    repo.run("git anchors check --base HEAD").exits(0).says("its report has no test that passed");
}

#[test]
fn the_notice_has_the_end_of_the_output_if_the_runner_names_no_test() {
    let repo = project("");
    repo.sneak(".anchors.yml", "gates: [{ name: tests, run: 'seq 100; sh tests/*', tests: true }]");
    rewrite(&repo);
    let checked = repo.anchors("check --base HEAD").result(0);
    let output = checked["gates"][0]["rewritten"]["output"].as_str().unwrap();
    assert!(output.trim_end().ends_with("100\nno once") && !output.starts_with("1\n"), "{output}");
}

#[test]
fn an_old_test_that_is_both_printed_and_reported_counts_once() {
    let repo = project("");
    let failure = r#"<testcase name="refunds_once"><failure/></testcase>"#;
    repo.script(
        "../bin/runner",
        &format!(
            r#"sh tests/* && echo '<testsuite><testcase name="refunds_once"/></testsuite>' >"$1" && exit
            echo 'FAILED t.py::refunds_once'; echo '<testsuite>{failure}</testsuite>' >"$1"; exit 1"#
        ),
    );
    rewrite(&repo);
    assert_eq!(rewritten(&repo, 0)["tests"], json!(["refunds_once"]));
}

#[test]
fn a_person_who_is_asked_to_approve_is_told_which_old_tests_fail() {
    let repo = project("    test_changes: assent\n");
    rewrite(&repo);
    let question = repo.allow("git anchors assent");
    assert!(question.contains("suite::refunds_once"), "{question}");
}

#[test]
fn no_approval_is_asked_for_where_the_gate_wants_a_reason() {
    let repo = project("    test_changes: explain\n");
    rewrite(&repo);
    let (shown, end) = repo.terminal("git anchors assent").exp_regex(r"\[y/N\]|exit=").unwrap();
    assert_eq!(end, "exit=", "{shown}");
}

#[test]
fn a_report_knows_that_a_check_has_run_the_old_tests() {
    let repo = project("");
    repo.write("code.txt", "once, rounded\n");
    repo.write("tests/rounds", &expects("rounded"));
    repo.ok("git add -A && git commit -m rounds");
    repo.run("git anchors report").says("the old tests have not run");
    repo.ok("git anchors check");
    repo.run("git anchors report").says("✓ tests").omits("the old tests have not run");
}

#[test]
fn an_agent_is_told_how_many_tests_it_rewrote_beside_one_that_already_failed() {
    let repo = project("");
    repo.write("tests/broken", "false");
    repo.write("tests/refunds_again", &expects("once"));
    let agent = Agent::new("claude", &repo);
    agent.start();
    rewrite(&repo);
    repo.write("tests/refunds_again", "true");
    let reason = agent.stop(false).unwrap();
    assert!(reason.contains("2 old tests fail"), "{reason}");
}

#[test]
fn a_named_test_is_proven_by_the_report_of_an_earlier_check() {
    let repo = project("");
    repo.ok("git anchors anchor work --goal g --test refunds_once && git anchors check && : >../count");
    repo.ok("git anchors prove work");
    assert_eq!(repo.read("../count"), "");
    let evidence = &repo.anchors("status work").result(0)["criteria"][0]["evidence"]["grounded"];
    assert_eq!(evidence["tests"]["passed"], 1);
    assert_eq!(evidence["output"], "passed: suite::refunds_once");
}

#[test]
fn a_trial_that_decides_nothing_shows_what_the_command_printed_in_the_copy() {
    let repo = rounding_run("--run 'test -e rounds.case || { echo no tests ran in $((2 + 3))s; exit 5; }'");
    repo.write("rounds.case", "");
    repo.run("git anchors prove work --text").exits(1).says("no tests ran in 5s").says("For a shell there");
}

#[test]
fn the_report_has_the_reason_for_tests_that_were_checked_before_their_commit() {
    let repo = project("");
    rewrite(&repo);
    repo.ok("git anchors check && git commit -am twice --trailer 'Test-Change: refunds may repeat'");
    repo.run("git anchors report").exits(0).says("Reason: refunds may repeat");
}
