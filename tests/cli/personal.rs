//! `SKIP` and `.anchors.local.yml`.

use crate::harness::{NO_BAD, Repo};

#[test]
fn skip_leaves_a_gate_out_of_a_persons_hooks_and_nothing_else() {
    let repo = Repo::with_gate(NO_BAD).published();
    repo.stage("a.txt", "BAD");
    repo.run("SKIP=other git commit -m x").blocked_by("gate");
    repo.run("SKIP=gate ANCHORS_BY=agent:v/m git commit -m x").blocked_by("gate");
    repo.run("SKIP='other, gate' git commit -m x").exits(0).says("gate is left out");
    repo.run("SKIP=gate git anchors check").blocked_by("gate");
    repo.run("SKIP=gate git push origin HEAD:work").exits(0).says("gate is left out");
    repo.run("SKIP=gate git anchors verify").blocked_by("gate");
}

#[test]
fn no_command_sees_skip() {
    let repo = Repo::with_gate("test -n \"$SKIP\"");
    repo.run("SKIP=inner git commit --allow-empty -m x").blocked_by("gate");
}

#[test]
fn a_local_gate_holds_here_and_is_neither_content_nor_recorded() {
    let repo = Repo::with_gate("test ! -e $WORLD/veto").published();
    let snapshot = || repo.anchors("check --gate gate").result(0)["snapshot"].clone();
    let before = snapshot();
    repo.write(".anchors.local.yml", "gates: [{ name: mine, forbid: TODO }]");
    assert_eq!(snapshot(), before);
    repo.run("echo TODO >a.txt && git add -A && git commit -m x").blocked_by("mine").says("your own gate");
    repo.ok(
        "SKIP=mine git commit -m x && git anchors verify && echo fine >a.txt && git commit -am y && git push",
    );
    assert!(!repo.ok("git ls-files").contains("local") && !repo.ledger_text().contains("mine"));
    repo.run("git add -f .anchors.local.yml && git commit -m x").exits(1).says("git rm --cached");
}

#[test]
fn a_local_file_weakens_nothing() {
    let repo = Repo::with_gate(NO_BAD);
    repo.stage("a.txt", "BAD");
    repo.script("../home/fakes/grep", "exit 1");
    repo.write(".anchors.local.yml", "path: ~/fakes");
    repo.run("git commit -m x").blocked_by("gate");
    for local in ["gates: [{ name: gate, run: 'true' }]", "install: 'true'"] {
        repo.write(".anchors.local.yml", local);
        repo.anchors("check").refused("InvalidConfig").says(".anchors.local.yml:1");
    }
}

#[test]
fn a_local_path_lets_a_hook_find_a_program() {
    let repo = Repo::with_gate("my-linter");
    repo.script("../home/tools/my-linter", "true");
    repo.run("git commit --allow-empty -m x")
        .blocked_by_error_in("gate")
        .says("`path` in .anchors.local.yml");
    repo.write(".anchors.local.yml", "path: [~/tools]");
    repo.ok("git commit --allow-empty -m x");
}
