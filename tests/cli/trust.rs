//! `verify` believes only what it executes, or what a key in the base's `trust` signed.

use crate::harness::{Repo, column};

const GATE: &str = "gates: [{ name: gate, run: 'echo >>$WORLD/count; test -e $WORLD/works' }]";

/// Makes a key, and returns its entry for `trust`.
fn key(repo: &Repo, name: &str, may: &str) -> String {
    let public =
        repo.ok(&format!("ssh-keygen -q -t ed25519 -N '' -C '' -f ../{name}.key && cat ../{name}.key.pub"));
    format!("trust: [{{ name: 'human:{name}', key: '{public}', may: [{may}] }}]\n")
}

/// On a branch with one commit, signing with a key that `main` trusts for `may`.
fn trusting(may: &str, policy: &str) -> Repo {
    let repo = Repo::unborn("");
    let trust = key(&repo, "ana", may);
    let repo = repo.adopt(&(trust + policy)).published();
    repo.ok("git config anchors.signingKey $WORLD/ana.key && git switch -qc work");
    repo.sneak("b.txt", "work\n");
    repo
}

/// Pushes while the gate passes, then breaks it, so that only a believed record can pass it.
fn push_a_pass(repo: &Repo) {
    repo.ok("touch ../works && git push -f origin work && rm ../works ../count");
}

fn verify(repo: &Repo, flags: &str) -> crate::harness::Ran {
    repo.ok("rm -rf ../ci");
    repo.clone_as("ci", "--depth 1 -b work").anchors(&format!("verify {flags}"))
}

#[test]
fn a_signed_pass_spares_the_command_and_names_its_signer() {
    let repo = trusting("letter", GATE);
    push_a_pass(&repo);
    assert_eq!(column(&verify(&repo, "").result(0)["gates"], "signed_by"), "human:ana");
    assert!(!repo.has("../count"));
    repo.run("git anchors check --rev HEAD --fresh || git anchors sync").exits(0);
    assert_eq!(verify(&repo, "").states(1), "failed", "a signed fail withdraws it");
}

#[test]
fn a_signature_holds_only_for_its_layer_base_and_exact_bytes() {
    let repo = trusting("assent", GATE);
    push_a_pass(&repo);
    assert_eq!(verify(&repo, "").states(1), "failed");

    let repo = trusting("letter", GATE);
    repo.sneak("c.txt", "more\n");
    push_a_pass(&repo);
    assert_eq!(verify(&repo, &format!("--base {}", repo.ok("git rev-parse HEAD~"))).states(1), "failed");

    let passed = repo.ok("git rev-parse HEAD^{tree}");
    repo.sneak("c.txt", "broken\n");
    let tree = repo.ok("git push -q --no-verify origin work && git rev-parse HEAD^{tree}");
    let signed = "git grep -h passed refs/anchors/evidence";
    repo.origin().tamper("evidence", &tree, &format!("{signed}; {signed} | sed s/{passed}/{tree}/"));
    assert_eq!(verify(&repo, "").states(1), "failed");

    repo.run("git anchors verify; git anchors sync");
    repo.origin().tamper("evidence", &tree, "sed 's/\"passed\":false/\"passed\":true/'");
    assert_eq!(verify(&repo, "").states(1), "failed");
}

#[test]
fn an_unsigned_record_a_key_added_by_the_change_and_a_removed_key_count_for_nothing() {
    let repo = trusting("letter", GATE);
    repo.ok("git config --unset anchors.signingKey");
    push_a_pass(&repo);
    assert_eq!(verify(&repo, "").states(1), "failed");

    repo.sneak(".anchors.yml", &(key(&repo, "own", "letter") + GATE));
    repo.ok("git config anchors.signingKey $WORLD/own.key");
    push_a_pass(&repo);
    assert_eq!(verify(&repo, "").states(1), "failed");

    let repo = trusting("letter", GATE);
    push_a_pass(&repo);
    repo.ok("git switch -q main");
    repo.sneak(".anchors.yml", GATE);
    repo.ok("git push --no-verify");
    assert_eq!(verify(&repo, "").states(1), "failed");
}

#[test]
fn signed_verdicts_assents_overrules_and_evidence_count_also_after_a_squash() {
    let server = crate::judgment::judge();
    let gates = "gates:
  - { name: clear, rubric: It is clear, paths: b.txt }
  - { name: fine, layer: assent, clause: It is fine }
  - { name: frozen, untouched: b.txt }
  - { name: proven, closed_run: true }";
    let policy = format!(
        "judge: {{ api: openai, url: '{}', model: m }}\nassent: {{ transport: cli }}\n{gates}",
        server.url
    );
    let repo = trusting("letter, judgment, assent", &policy);
    repo.ok("git anchors judge && git anchors anchor r --goal g --run 'test -s b.txt' && git anchors prove r && git anchors close r");
    repo.allow("git anchors assent --overrule frozen --reason Needed");
    repo.allow("git push origin work");
    let gates = &verify(&repo, "").result(0)["gates"];
    assert_eq!(column(gates, "state"), "passed passed overruled passed");
    assert_eq!(column(gates, "signed_by"), ["human:ana"; 4].join(" "));
    repo.ok("git switch -q main && touch other && git add other && git commit -qnm other && git merge -q --squash work && git commit -qnm squashed");
    repo.ok("git push --no-verify");
    let ci = repo.clone_as("after", "--depth 1");
    assert_eq!(ci.anchors("verify").states(3), "passed passed overruled pending");
    assert_eq!(ci.anchors("verify --prove --yes").states(0), "passed passed overruled passed");
}

#[test]
fn where_a_key_is_trusted_an_answer_without_its_signature_counts_for_nothing() {
    let gates =
        "gates: [{ name: fine, layer: assent, clause: It is fine }, { name: frozen, untouched: b.txt }]";
    let repo = trusting("assent", &format!("assent: {{ transport: cli }}\n{gates}"));
    key(&repo, "own", "assent");
    for signing in ["anchors.signingKey=", "anchors.signingKey=$WORLD/own.key"] {
        repo.sneak("b.txt", signing);
        repo.allow(&format!("git -c {signing} anchors assent --overrule frozen --reason Needed"));
        repo.allow(&format!("git -c {signing} push origin work"));
        assert_eq!(verify(&repo, "").states(1), "pending failed");
    }
}

#[test]
fn an_agent_held_key_signs() {
    let repo = trusting("letter", GATE);
    repo.ok("git config anchors.signingKey \"key::$(cat ../ana.key.pub)\" && touch ../works");
    repo.ok("ssh-agent -a $WORLD/agent sh -c 'ssh-add -q ../ana.key && rm ../ana.key && git push origin work' && rm ../works");
    assert_eq!(verify(&repo, "").states(0), "passed");
    repo.anchors("anchor r --goal g --criterion c").refused("Io").says("could not sign");
}

#[test]
fn init_offers_the_key_that_signs_commits() {
    let repo = Repo::with_gate("true");
    repo.run("git config gpg.format ssh && git config user.signingKey /keys/mine && git anchors init")
        .says("anchors.signingKey /keys/mine");
    repo.allow("git anchors init");
    assert_eq!(repo.ok("git config anchors.signingKey"), "/keys/mine");
}

#[test]
fn a_redaction_removes_text_everywhere_needs_trust_and_leaves_a_fail_a_fail() {
    let repo = trusting("assent", "");
    repo.ok("git push origin work");
    repo.ok("git anchors anchor r --goal g --run true && git anchors prove r && git anchors fail r c1 --verdict hunter2 && git anchors sync");
    repo.ok("git anchors claim r later && git anchors sync");
    let records = repo.anchors("log").result(0)["records"].clone();
    let id = &records.as_array().unwrap().iter().find(|record| record["kind"] == "fail").unwrap()["id"];
    let other = repo.teammate("other");
    other.anchors(&format!("redact {id}")).refused("Untrusted");
    other.ok("git anchors claim r unpublished");
    repo.ok(&format!("git anchors redact {id}"));
    assert!(!repo.origin().ledger_text().contains("hunter2"));
    other.ok("git anchors sync");
    for clone in [&repo, &other, &repo.origin()] {
        assert!(!clone.ledger_text().contains("hunter2") && clone.ledger_text().contains("later"));
    }
    let run = repo.teammate("fresh").anchors("status r").result(0);
    assert_eq!(
        (column(&run["criteria"], "status"), column(&run["trail"], "claim")),
        ("failed".into(), "later unpublished".into())
    );
}

#[test]
fn every_kind_of_key_that_trust_accepts_is_believed() {
    for kind in ["ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"] {
        let repo = Repo::unborn("");
        let public = repo.ok(&format!("ssh-keygen -q -t {kind} -N '' -C '' -f ../key && cat ../key.pub"));
        let repo = repo
            .adopt(&format!("trust: [{{ name: ci, key: '{public}', may: [letter] }}]\n{GATE}"))
            .published();
        repo.ok("git config anchors.signingKey $WORLD/key && git switch -qc work");
        repo.sneak("b.txt", "work\n");
        push_a_pass(&repo);
        assert_eq!(column(&verify(&repo, "").result(0)["gates"], "signed_by"), "ci", "{kind}");
    }
}

#[test]
fn a_keys_passphrase_is_asked_on_the_terminal_also_in_a_hook() {
    let repo = trusting("letter", GATE);
    repo.ok("ssh-keygen -q -p -N swordfish -f ../ana.key && touch ../works");
    let mut terminal = repo.terminal("DISPLAY=:99 SSH_ASKPASS=/nonexistent git push origin work");
    terminal.exp_string("passphrase").unwrap();
    terminal.send_line("swordfish").unwrap();
    terminal.exp_string("exit=0").unwrap();
    assert_eq!(column(&verify(&repo, "").result(0)["gates"], "signed_by"), "human:ana");
}

#[test]
fn a_hotfix_gets_past_a_gate_that_the_base_fails_with_the_signed_overrule_that_is_printed() {
    let repo = trusting("assent", GATE);
    repo.run("git push origin work").blocked_by("gate").says("fails on the base too");
    repo.ok("git push --no-verify origin work");
    let merge = "git merge -q --no-ff origin/work && git anchors verify --text";
    let said = repo.clone_as("merge", "").run(merge).says("fails on the base too").said;
    let step = said.lines().find_map(|line| Some(line.split_once("an overrule: ")?.1)).unwrap();
    repo.allow(step);
    repo.at("../merge").ok("git anchors verify");
    assert_eq!(verify(&repo, "").states(0), "overruled");
}

#[test]
fn a_signed_pass_of_a_message_gate_is_for_those_very_messages() {
    let repo =
        trusting("letter", "gates: [{ name: gate, stages: [message], run: 'grep -q change {message}' }]");
    repo.ok("git push origin work");
    assert_eq!(column(&verify(&repo, "").result(0)["gates"], "signed_by"), "human:ana");
    repo.ok("git commit -qn --amend -m other && git push -f --no-verify origin work");
    assert_eq!(verify(&repo, "").states(1), "failed");
}
