//! A person's yes or no, on a terminal, and grants.

use crate::harness::{NO_BAD, Repo, column, gate};

pub const SCHEMA: &str =
    "invariants: [{ name: schema, layer: assent, clause: A person approves the schema., paths: '*.sql' }]\n";

fn repo() -> Repo {
    let repo = Repo::with_policy(&format!("{SCHEMA}assent: {{ transport: cli }}")).published();
    repo.ok("git switch -qc work && echo 'create table' >a.sql && git add -A && git commit -m schema");
    repo
}

/// Takes the default answer, and gives a reason.
fn refuse(repo: &Repo, script: &str, reason: &str) {
    let mut terminal = repo.terminal(script);
    for (prompt, answer) in [("[y/N] ", ""), ("Why not? ", reason)] {
        terminal.exp_string(prompt).unwrap();
        terminal.send_line(answer).unwrap();
    }
    terminal.exp_string("exit=1").unwrap();
}

#[test]
fn a_push_asks_on_the_terminal_and_the_answer_survives_a_rebase_but_no_edit() {
    let repo = repo();
    let shown = repo.allow("git push origin work");
    assert!(shown.contains("+create table") && shown.contains("A person approves the schema."));
    repo.clone_as("upstream", "").ok("touch other && git add other && git commit -qm other && git push -q");
    repo.ok("git pull -q --rebase origin main && git push -f origin work");
    repo.run("echo 'drop table' >>a.sql && git commit -am more && git push origin work").blocked_by("schema");
}

#[test]
fn with_nobody_to_ask_it_stays_pending_until_a_person_runs_assent() {
    let repo = repo();
    assert_eq!(repo.anchors("check").states(3), "pending");
    repo.run("yes | git push origin work").blocked_by("schema").says("git anchors assent --rev");
    repo.run("yes | git anchors assent --json").refused("NobodyToAsk").exits(3);
    repo.allow("git anchors assent");
    repo.ok("git push origin work");
}

#[test]
fn a_piped_yes_is_no_answer_and_a_no_carries_its_reason() {
    let repo = repo();
    refuse(&repo, "yes | git anchors assent", "It lacks an index");
    repo.run("git push origin work").blocked_by("schema").says("It lacks an index");
    repo.allow("git anchors assent");
    assert_eq!(repo.anchors("check").states(0), "passed");
}

#[test]
fn an_overrule_allows_one_change_at_every_stage_and_never_reads_as_passed() {
    let repo = Repo::with_gate(NO_BAD).published();
    repo.stage("a.txt", "BAD");
    repo.write("untracked", "");
    repo.allow("git anchors assent --overrule gate --reason 'A fixture'");
    repo.run("git commit -m x && git push").exits(0).says("overruled").says("A fixture");
    repo.run("echo more >>a.txt && git commit -am x").blocked_by("gate");
    assert_eq!(repo.anchors("verify").states(1), "failed", "verify believes no unsigned overrule");
}

#[test]
fn a_team_moves_to_another_linter_with_one_assent() {
    let repo =
        Repo::with_policy("gates: [{ name: old, run: test -f a.txt }, { name: gate, run: test -s a.txt }]")
            .published();
    repo.stage(".anchors.yml", &gate("true"));
    repo.run("git switch -qc work && git rm -q a.txt && git commit -m move").blocked_by("old, gate");
    assert!(repo.allow("git anchors assent --policy").contains("-run: test -f a.txt"));
    repo.ok("git commit -m move && git commit --allow-empty -m more && git push origin work");
    assert_eq!(repo.anchors("check").states(0), "passed overruled overruled");
    repo.stage(".anchors.yml", "gates: []");
    repo.run("git commit -m 'another change than the accepted one'").blocked_by("gate");
}

#[test]
fn a_person_decides_a_criterion() {
    let repo = Repo::with_policy("assent: { transport: cli }");
    repo.with_body("anchor r", "{goal: g, criteria: [{layer: assent, clause: The wording is right}]}")
        .result(0);
    repo.write("a.txt", "new wording\n");
    repo.anchors("evidence r c1 --verdict Fine --by human:other").result(3);
    refuse(&repo, "git anchors assent", "Too stiff");
    repo.anchors("status r").says("Too stiff");
    assert!(repo.allow("ANCHORS_BY=agent:acme/worker git anchors assent").contains("+new wording"));
    assert_eq!(column(&repo.anchors("close r").result(0)["criteria"], "layer"), "assent");
}

#[test]
fn one_assent_covers_one_command_line_once_in_one_worktree() {
    let repo = Repo::with_policy(
        &(gate(NO_BAD) + "grants: [{ deploy: { requires: [gate, assent] } }]\nassent: { transport: cli }"),
    );
    let act = "git anchors act deploy -- sh -c 'echo >>$WORLD/deployed'";
    repo.run(&format!("echo BAD >a.txt && {act}")).exits(1).blocked_by("gate");
    repo.run(&format!("git restore a.txt && {act}")).exits(3);
    assert!(repo.allow("git anchors assent").contains("echo >>$WORLD/deployed"));
    repo.run("git anchors act deploy -- touch $WORLD/deployed").exits(3);
    repo.run(&format!("git worktree add -q ../linked && cd ../linked && {act}")).exits(3);
    repo.ok(act);
    repo.run(act).exits(3);
    repo.run(&format!(
        "echo 'grants: [{{deploy: {{requires: g}}}}]\ngates: [{{name: g, run: true}}]' >.anchors.yml && {act}"
    ))
    .exits(3);
    repo.anchors("act launch -- true").refused("UnknownGrant");
    assert_eq!(repo.read("../deployed"), "\n");
}

#[test]
fn the_suggested_overrule_fits_the_very_content_that_was_blocked() {
    for around in ["git add other.txt", "touch untracked"] {
        let repo = Repo::with_gate(NO_BAD).published();
        repo.sneak("other.txt", "");
        let commit = "git commit -am x";
        let blocked = repo.run(&format!("echo BAD >a.txt && echo more >other.txt && {around} && {commit}"));
        let said = blocked.blocked_by("gate").said;
        assert!(repo.allow(said.split("this content: ").nth(1).unwrap().trim()).contains("+BAD"));
        repo.run(commit).exits(0).says("overruled");
        repo.run("git anchors verify").blocked_by("gate").says("only if a key that `trust` allows");
    }
}

#[test]
fn nobody_is_asked_while_another_gate_blocks() {
    let repo = repo();
    repo.sneak(".anchors.yml", &(repo.read(".anchors.yml") + "\n" + &gate("false")));
    let mut terminal = repo.terminal("git push origin work");
    assert_eq!(terminal.exp_regex(r"\[y/N\]|exit=\d").unwrap().1, "exit=1");
}
