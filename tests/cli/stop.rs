//! What an agent is held to when it stops.

use serde_json::json;

use crate::agent::Agent;
use crate::harness::Repo;

/// Each word in `a.txt` that starts with `bad` is a failing test, unless `tests/allowed` lists it.
const SUITE: &str = r#"echo >>"$WORLD/runs"
! grep -o 'bad[a-z]*' a.txt | grep -vxFf tests/allowed | sed 's/^/FAILED t.py::/' | grep ."#;

fn project(more_policy: &str) -> Agent {
    let repo = Repo::unborn("");
    repo.script("suite", SUITE);
    repo.write("tests/allowed", "nothing\n");
    let repo = repo.adopt(&format!(
        "gates:\n  - {{ name: tests, run: ./suite, tests: true, stages: [push] }}\n{more_policy}"
    ));
    repo.write("../runs", "");
    Agent::new("claude", &repo.published())
}

fn suite_runs(agent: &Agent) -> usize {
    agent.repo.read("../runs").len()
}

#[test]
fn an_agent_is_held_to_a_suite_that_it_broke_which_runs_once_for_each_content() {
    for name in Agent::NAMES {
        let agent = Agent::new(name, &project("").repo);
        assert!(agent.start().unwrap().contains("must pass before you stop: tests"));
        assert_eq!((agent.stop(false), suite_runs(&agent)), (None, 0));

        agent.repo.write("a.txt", "badone");
        assert!(agent.stop(false).unwrap().contains("FAILED t.py::badone"));
        assert_eq!((0..9).filter_map(|_| agent.stop(true)).count(), 4);
        assert_eq!(suite_runs(&agent), 2, "once now, and once on what it found");
        agent.prompt();
        assert_eq!(agent.stop(false), None, "the person has been shown this content");

        agent.repo.write("a.txt", "badone again");
        assert!(agent.stop(false).is_some());
        agent.repo.write("a.txt", "repaired");
        assert_eq!(agent.stop(true).or(agent.stop(false)), None);
        agent.repo.ok("git anchors check");
        assert_eq!(suite_runs(&agent), 4);
    }
}

#[test]
fn it_is_held_to_a_new_failure_and_not_to_one_that_it_found() {
    let agent = project("  - { name: no-todo, forbid: TODO }");
    agent.repo.write("a.txt", "badold TODO\n");
    agent.start();
    assert_eq!(suite_runs(&agent), 0);

    agent.repo.write("a.txt", "more\nbadold TODO\n");
    assert!(agent.notice().contains("tests does not pass, nor did it before"));
    for (content, gate) in
        [("badold TODO\nbadnew\n", "✗ tests"), ("badold TODO\nanother TODO\n", "✗ no-todo")]
    {
        agent.repo.write("a.txt", content);
        let reason = agent.stop(false).unwrap();
        assert!(reason.contains("break 1 gate") && reason.contains(gate), "{reason}");
    }
}

#[test]
fn a_linter_that_failed_before_holds_it_only_for_more() {
    let agent = project("  - { name: lint, run: '! grep -Hn ugly {files}', paths: '*.py' }");
    agent.repo.sneak("old.py", "ugly\n");
    agent.repo.ok("git push -q --no-verify");
    agent.start();
    agent.repo.ok("sed -i '1i first' old.py && echo fine >new.py");
    assert_eq!(agent.stop(false), None);
    agent.repo.ok("echo ugly >>old.py");
    assert!(agent.stop(false).unwrap().contains("old.py:3"));
}

#[test]
fn what_a_person_broke_between_turns_or_on_another_branch_is_not_its_doing() {
    let agent = project("");
    agent
        .repo
        .ok("git switch -qc theirs && echo badtheirs >a.txt && git commit -qam theirs && git switch -q main");
    agent.start();
    assert_eq!(agent.stop(false), None);
    agent.repo.write("a.txt", "badperson");
    agent.prompt();
    assert_eq!(agent.stop(false), None);

    agent.prompt();
    agent.repo.ok("git switch -qf theirs");
    assert_eq!(agent.stop(false), None);
    agent.prompt();
    agent.repo.ok("echo badown >>a.txt && git commit -qam own && git switch -qc renamed");
    assert!(agent.stop(false).unwrap().contains("badown"));
}

#[test]
fn rewritten_tests_are_put_to_it_once_and_shown_to_the_person() {
    let agent = project("");
    agent.start();
    agent.repo.ok("echo badone | tee a.txt >tests/allowed");
    assert!(agent.stop(false).unwrap().contains("tell the user which tests you changed"));
    assert!(agent.notice().contains("tests were rewritten: 1 old test fails"));

    agent.prompt();
    agent.repo.write("b.txt", "other work");
    assert_eq!(agent.event("Stop", json!({})), None);
}

#[test]
fn it_answers_for_tests_that_only_its_branch_has() {
    let agent = project("");
    agent
        .repo
        .ok("echo badone | tee a.txt >tests/allowed && git commit -qanm old && git push -q --no-verify");
    agent.repo.ok("echo good >a.txt && echo nothing >tests/allowed && git commit -qanm stricter");
    agent.start();
    agent.repo.ok("echo badone | tee a.txt >tests/allowed");
    assert!(agent.stop(false).unwrap().contains("1 old test fails"));
}

#[test]
fn it_is_held_after_an_edit_to_a_run_that_it_closed_but_not_in_a_later_turn() {
    let agent = project("");
    agent.start();
    agent
        .repo
        .ok("git anchors anchor r --goal g --run true && git anchors prove r --close && echo more >a.txt");
    assert!(agent.stop(false).unwrap().contains("`r` was closed before your last edits"));
    agent.repo.ok("git anchors prove r");
    assert_eq!(agent.stop(true), None);
    agent.prompt();
    agent.repo.write("a.txt", "the next task");
    assert_eq!(agent.stop(false), None);
}

#[test]
fn it_is_not_held_while_a_subagent_runs_but_a_server_is_no_excuse() {
    let agent = project("");
    agent.repo.ok("git anchors anchor r --goal 'Refund once' --criterion c");
    assert!(agent.start().unwrap().contains("`r` is open here. Its goal: Refund once"));
    for (task, is_held) in [("subagent", false), ("shell", true)] {
        let stop = json!({ "background_tasks": [{ "type": task, "status": "running" }] });
        assert_eq!(agent.event("Stop", stop).is_some(), is_held, "{task}");
    }
}

#[test]
fn a_person_can_switch_the_gates_at_stop_off_and_the_agent_cannot() {
    for (is_off_at_start, is_held) in [(true, false), (false, true)] {
        let off = "agents: { check_at_stop: false }";
        let agent = project(if is_off_at_start { off } else { "" });
        agent.start();
        agent
            .repo
            .ok(&format!("echo badone >a.txt; grep -q agents .anchors.yml || echo '{off}' >>.anchors.yml"));
        assert_eq!(agent.stop(false).is_some(), is_held);
    }
}

#[test]
fn it_is_held_to_what_it_broke_in_another_worktree() {
    let agent = project("");
    agent.repo.ok("git worktree add -q ../other");
    agent.start();
    assert_eq!(agent.edit("../other/a.txt"), None);
    agent.repo.write("../other/a.txt", "badone");
    assert!(agent.stop(false).unwrap().contains("other: The work is not done"));
}

#[test]
fn an_old_failure_hides_no_rewritten_test() {
    let agent = project("");
    agent.repo.write("a.txt", "badold\n");
    agent.start();
    agent.repo.ok("echo badnew | tee -a a.txt >tests/allowed");
    let reason = agent.stop(false).unwrap();
    assert!(
        reason.contains("1 old test fails") && reason.contains("badnew") && !reason.contains("badold"),
        "{reason}"
    );
}

#[test]
fn what_a_person_edits_before_their_first_message_is_not_its_doing() {
    let agent = project("");
    agent.start();
    agent.repo.write("a.txt", "badperson");
    agent.prompt();
    assert_eq!(agent.stop(false), None);
}

#[test]
fn a_failure_that_depends_on_the_branch_is_not_held_against_another() {
    let gate = "  - { name: branch, run: 'grep -q good a.txt || git branch --show-current | grep topic' }\n";
    let agent = project(gate);
    agent.start();
    agent.repo.write("a.txt", "edited");
    assert!(agent.stop(false).unwrap().contains("branch"));
    agent.repo.ok("git switch -c topic");
    assert_eq!(agent.stop(true), None);
}

#[test]
fn a_gate_that_changed_files_still_fails_at_the_next_stop() {
    let agent = project("  - { name: format, run: 'grep -q good a.txt || echo good >a.txt' }\n");
    agent.start();
    agent.repo.write("a.txt", "edited");
    // The stop finds the content in the copy, so the gate does not repair the worktree.
    agent.repo.ok("git init -q nested");
    assert!(agent.stop(false).unwrap().contains("it changed the files that it checks"));
    assert!(agent.stop(true).unwrap().contains("it changed the files that it checks"));
}
