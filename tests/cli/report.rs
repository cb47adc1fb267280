//! What a reviewer reads about a branch.

use crate::harness::{Repo, column};

const POLICY: &str = "gates:
  - { name: lint, run: 'echo >>$WORLD/count; ! grep BAD a.txt' }
  - { name: look, paths: '*.txt', review: { ask: Good? } }
";

fn with_closed_run() -> Repo {
    let repo = Repo::with_policy(POLICY).published();
    repo.ok("git switch -qc work");
    repo.with_body(
        "anchor refund",
        "{ goal: Refund once, criteria: [{ text: It is fixed, run: grep fixed a.txt, fails_before: true }] }",
    )
    .result(0);
    repo.ok("echo fixed >a.txt && git anchors prove refund && git anchors close refund && git anchors review a.txt");
    repo.ok("git commit -qam fix");
    repo
}

fn kinds(repo: &Repo) -> String {
    column(&repo.anchors("report").result(0)["attention"], "kind")
}

#[test]
fn a_sound_branch_takes_a_few_lines_and_says_what_was_executed_here() {
    let repo = with_closed_run();
    let commit = repo.ok("git rev-parse --short=10 HEAD && : >../count");
    assert_eq!(
        repo.ok("git anchors report"),
        format!(
            "work at {commit} (1 commit, 1 file): nothing needs a look\n\n\
             Goal: Refund once (run refund, closed)\n✓ It is fixed, by grep fixed a.txt (executed here; it failed before the work)\n\n\
             Gates\n✓ lint passed: echo >>$WORLD/count; ! grep BAD a.txt (executed here)"
        )
    );
    repo.ok("git push origin work");
    let reviewer = repo.teammate("reviewer");
    reviewer
        .run("git anchors report origin/work")
        .says("(said by git:tester@example.com")
        .omits("(executed here");
    assert_eq!(repo.read("../count"), "", "a report executes nothing");
}

#[test]
fn what_needs_a_look_comes_first_in_the_order_of_importance() {
    let repo = with_closed_run();
    repo.ok("git anchors anchor more --goal More --run true --run false && git anchors anchor given-up --goal Hard --run false");
    repo.with_body("amend more --by agent:acme/worker", "{ reason: Out of scope, reject: [c2] }").result(0);
    repo.ok("git anchors close given-up --abandon --reason 'Too hard' && git anchors review a.txt --findings 'Rounds wrongly'");
    repo.stage(".anchors.yml", &POLICY.replace("BAD", "WORSE"));
    repo.sneak("a.txt", "fixed BAD");
    repo.run(
        "git anchors check --rev HEAD --gate lint; git push --no-verify origin work && git anchors sync",
    )
    .exits(0);

    let expected =
        "failed_gate policy_change dropped_criterion abandoned_run open_run stale_run open_finding";
    assert_eq!(kinds(&repo), expected);
    let clone = repo.clone_as("ci", "--depth 1 -b work");
    clone.run("GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=../summary git anchors verify").exits(1);
    for text in [
        "Reason, from `agent:acme/worker`: Out of scope",
        "Too hard",
        "Rounds wrongly",
        "WORSE",
        "Not reviewed yet: `a.txt`",
    ] {
        assert!(repo.read("../summary").contains(text), "no {text} in {}", repo.read("../summary"));
    }
    assert_eq!(kinds(&clone), expected);

    repo.run("git anchors status --text").says("1 dropped").says("1 stale").says("abandoned");
    repo.ok("git anchors dismiss $(git anchors findings --text | head -1 | cut -c1-10) --reason 'Meant so'");
    repo.run("git anchors report --text").says("Dismissed finding in a.txt").says("Meant so");
    let logged = column(&repo.anchors("log main..work").result(0)["records"], "kind");
    assert!(["amend", "close", "review", "result"].iter().all(|kind| logged.contains(kind)), "{logged}");
}

#[test]
fn a_gate_that_nobody_ran_on_the_commit_and_an_overrule_are_shown() {
    let repo = with_closed_run();
    repo.sneak("a.txt", "fixed BAD");
    assert_eq!(kinds(&repo), "unchecked_gate stale_run");
    repo.allow("git anchors assent --overrule lint --reason 'Known problem' --rev HEAD");
    repo.run("git anchors report").says("lint was overruled").says("Known problem");
}

#[test]
fn another_branchs_runs_and_findings_are_left_out_and_a_teammates_rebase_keeps_the_own() {
    let repo = with_closed_run();
    repo.ok("git push origin work && git switch -qc private main && echo fixed >a.txt && echo x >b && git add -A && git commit -qm x");
    repo.ok("git anchors anchor private --goal PRIVATE --run true");
    repo.run("git anchors report work").says("Refund once").omits("PRIVATE");

    let teammate = repo.teammate("teammate");
    teammate
        .ok("git commit -qm theirs --allow-empty && git push && git switch -q work && git rebase -q main");
    teammate.ok("echo other >a.txt && git commit -qam more && git push -f");
    repo.teammate("reviewer").run("git anchors report origin/work").says("Refund once");
}

#[test]
fn a_pull_request_from_a_fork_is_read_with_the_forks_records() {
    let repo = with_closed_run();
    repo.ok("git clone -q --bare ../origin.git ../target.git && git push origin work");
    repo.ok("git -C ../target.git fetch -q ../origin.git work:work && git clone -q --depth 1 -b work file://$WORLD/target.git ../ci");
    let event =
        r#"{"pull_request":{"base":{"ref":"main"},"head":{"repo":{"clone_url":"'$WORLD'/origin.git"}}}}"#;
    let in_ci = format!(
        "echo '{event}' >../event; GITHUB_ACTIONS=true GITHUB_EVENT_PATH=../event git anchors report --markdown"
    );
    repo.at("../ci").run(&in_ci).exits(0).says("Goal: Refund once");
}

#[test]
fn markdown_keeps_text_as_text_and_is_cut_to_a_forges_limit() {
    let repo = with_closed_run();
    let findings: Vec<String> = (1..400)
        .map(|number| format!("### {number}. @all ![x](https://a.example) {}", "word ".repeat(40)))
        .collect();
    repo.write("../findings", &findings.join("\n"));
    repo.ok("git anchors review a.txt --findings \"$(cat ../findings)\"");
    repo.sneak("a.txt", "fixed BAD");
    let page = repo.ok("git anchors report --markdown");
    assert!(page.len() < 65_536 && page.contains("Cut to fit") && page.contains("`lint` is not decided"));
    assert!(!["@all", "![", "://"].iter().any(|markup| page.contains(markup)));
}

#[test]
fn a_command_that_the_holder_chose_and_that_never_failed_is_marked_but_is_no_concern() {
    const CAVEAT: &str = "the holder's own command, never shown to be able to fail";
    const ONLY: &str = "proven only by its holder's own commands";

    for (criteria, is_marked, is_only_proof) in [
        ("{ run: 'true' }", true, true),
        ("{ run: ./written-later }", true, true),
        ("{ run: 'true' }, { run: test -e a.txt }", true, false),
        ("{ run: test -e a.txt }", false, false),
        ("{ run: grep fixed a.txt }", false, false),
        ("{ untouched: .anchors.yml }", false, false),
    ] {
        let repo = Repo::with_gate("test -e a.txt").published();
        repo.ok("git switch -qc work");
        repo.with_body("anchor x", &format!("{{ goal: G, criteria: [{criteria}] }}")).result(0);
        repo.run("git anchors prove x");
        repo.script("written-later", "true");
        repo.ok("echo fixed >a.txt && git anchors prove x --close && git add -A && git commit -qm fix");
        let report = repo.ok("git anchors report");
        assert!(report.contains("nothing needs a look"), "{report}");
        assert_eq!(report.contains(CAVEAT), is_marked, "{report}");
        assert_eq!(report.contains(ONLY), is_only_proof, "{report}");
    }
}

#[test]
fn a_new_gate_does_not_hide_a_change_to_the_policys_settings() {
    let repo = with_closed_run();
    repo.sneak(
        ".anchors.yml",
        &format!("{POLICY}  - {{ name: new, forbid: 'Z+Q' }}\nagents: {{ check_at_stop: false }}\n"),
    );
    repo.run("git anchors report")
        .says("new here")
        .says(r#"agents: the default becomes {"check_at_stop":false}"#);
}

/// The command that `report` prints after `lead`.
fn advice(repo: &Repo, lead: &str) -> String {
    let said = repo.ok("git anchors report");
    said.split_once(lead).unwrap_or_else(|| panic!("{said}")).1.lines().next().unwrap().to_owned()
}

#[test]
fn a_gate_that_has_not_run_comes_with_the_command_that_decides_it() {
    for gate in ["run: 'wc {files}', stages: [commit]", "run: 'true', stages: [ci]"] {
        let repo = Repo::with_policy(&format!("gates: [{{ name: lint, {gate} }}]")).published();
        repo.ok("git switch -qc work && for name in b c; do touch $name && git add $name && git commit -m x; done");
        assert_eq!(kinds(&repo), "unchecked_gate");
        repo.ok(&advice(&repo, "To run it: "));
        assert_eq!(kinds(&repo), "");
    }
}

#[test]
fn the_advice_for_a_stale_run_proves_the_commit_and_not_the_worktree() {
    let repo = Repo::with_policy("gates: [{ name: todo, forbid: TODO }]").published();
    repo.ok("git switch -qc work && git anchors anchor fix --goal g --run 'grep fixed a.txt'");
    repo.ok("echo fixed >a.txt && touch notes && git anchors prove fix --close && git commit -am x");
    assert_eq!(kinds(&repo), "stale_run");
    repo.ok(&advice(&repo, "or run: "));
    assert_eq!(kinds(&repo), "");
}
