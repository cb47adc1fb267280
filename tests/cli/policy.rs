//! Policies as people write them, and as they get them wrong.

use crate::harness::{NO_BAD, Repo, gate};

/// Each case is the text of a second gate, the line of its mistake, and a part of the advice.
#[track_caller]
fn assert_refused(cases: &[(&str, usize, &str)]) {
    let repo = Repo::with_gate("true");
    for (gate, line, advice) in cases {
        repo.write(".anchors.yml", &format!("gates:\n  - {{ name: a, run: 'true' }}\n  - {gate}\n"));
        repo.anchors("check").refused("InvalidConfig").says(&format!(".anchors.yml:{line}:")).says(advice);
    }
}

#[test]
fn a_misspelling_or_another_tools_word_is_refused_with_ours() {
    assert_refused(&[
        ("name: b\n    runn: x", 4, "did you mean `run`"),
        ("name: b\n    run: fmt {file}", 4, "did you mean `{files}`"),
        ("name: b\n    run: x\n    stages: [comit]", 5, "did you mean `commit`"),
        ("use: spelcheck", 3, "did you mean `spellcheck`"),
        ("name: b\n    entry:\n      x", 4, "did you mean `run`"),
        ("name: b\n    run: x\n    stages: [commit-msg]", 5, "did you mean `message`"),
        ("name: b\n    run: lint {1}\n    stages: message", 4, "write `{message}`"),
    ]);
}

#[test]
fn a_value_that_makes_no_sense_is_refused() {
    assert_refused(&[
        ("run: x\n    name: a", 4, "two gates are named"),
        ("name: b\n    run: x\n    timeout: 30", 5, "unit"),
        ("name: b\n    run: x\n    after: b", 5, "circle"),
        ("name: b\n    run: x\n    after: c", 5, "no gate"),
        ("name: b\n    run: x\n    dir: ../up", 5, "outside"),
        ("name: b\n    run: x\n    paths: []", 5, "matches nothing"),
        ("name: b\n    forbid: '('", 4, "unclosed"),
    ]);
}

#[test]
fn keys_that_do_not_go_together_are_refused() {
    assert_refused(&[
        ("name: b\n    run: cat {message}", 4, "stages: [message]"),
        ("name: b\n    run: x\n    forbid: y", 5, "cannot share"),
        ("name: b\n    run: x\n    layer: assent", 5, "layer: letter"),
        ("name: b\n    count: x", 4, "`min` or `max`"),
        ("name: b\n    run: x\n    max: 1", 5, "needs `count`"),
        ("name: b\n    layer: judgment\n    clause: Good", 3, "needs a judge"),
        ("name: b\n    layer: assent\n    clause: Good", 3, "needs a transport"),
        ("name: b\n    layer: letter", 3, "nothing to decide"),
        ("run: x", 3, "no name"),
    ]);
}

#[test]
fn a_value_that_yaml_misreads_is_refused_with_how_to_write_it() {
    assert_refused(&[
        ("name: b\n    run: x\n    paths: *.rs", 5, "quotes"),
        ("name: b\n    run: ! grep BAD a.txt", 4, "quotes"),
        ("name: b\n    run: x\n    paths:\n      - !vendor", 6, "quotes"),
        ("name: b\n    forbid: #[ignore]", 4, "quotes"),
        ("name: b\n    run: x\n    blocking: no", 5, r#"takes `true` or `false`, not \"no\""#),
        ("name: b\n    run: x\n    env: [A=1]", 5, "takes keys with values, not a list"),
        ("name: b\n    forbid: [a, b]", 4, "join patterns with |"),
        ("{ name: b, run: lint {files} }", 3, "if it holds one of ,{}[]"),
        ("name: b\n    <<: *none", 4, "define it above"),
    ]);
}

#[test]
fn a_policy_of_the_wrong_shape_is_refused_with_the_right_one() {
    let repo = Repo::with_gate("true");
    for (policy, advice) in [
        ("gates:\n  lint:\n    run: x", "takes a list, not keys with values"),
        ("```yaml\ngates: []\n```", "backticks"),
        ("gates:\n  - name:\u{a0}a\n    run: x", "no-break space"),
        ("assent: cli", "`{ transport: cli }`"),
        ("grants: [{ name: deploy, requires: assent }]", "`NAME: { requires: assent }`"),
        ("repos:\n  - repo: local", ".anchors.yml:1: unknown key `repos`"),
    ] {
        repo.write(".anchors.yml", policy);
        repo.anchors("check").refused("InvalidConfig").says(advice);
    }
}

#[test]
fn a_policy_that_says_nothing_clear_blocks_the_commit() {
    let repo = Repo::with_gate("true");
    for policy in ["", "# nothing\n", "gate: []", "gates: []\ngates: []", "- a", "gates: []\n---\ngates: []"]
    {
        repo.stage(".anchors.yml", policy);
        repo.run("git commit -m x").exits(1).says(".anchors.yml:");
    }
}

#[test]
fn a_policy_reads_the_same_however_it_is_saved() {
    let clean = "gates:\n  - name: gate\n    paths: [\"src/**\"]\n    forbid: BAD\n";
    let repo = Repo::with_policy("gates: []");
    repo.ok("git rm -q .anchors.yml");
    repo.write("src/b.txt", "BAD");
    for (name, policy) in [
        (".anchors.yaml", clean.to_owned()),
        (".anchors.yml", format!("\u{feff}---\n# Ours\n\n{clean}\n\n").replace('\n', "\r\n")),
        (".anchors.yml", clean.replace("[\"src/**\"]", "./src/")),
        (".anchors.yml", clean.replace("[\"src/**\"]", "src")),
        (".anchors.yml", r#"{"gates": [{"name": "gate", "paths": "src", "forbid": "BAD"}]}"#.to_owned()),
    ] {
        repo.write(name, &policy);
        assert_eq!(repo.anchors("check").states(1), "failed");
        repo.ok(&format!("rm {name}"));
    }
    repo.run("touch .anchors.yml .anchors.yaml && git anchors check").exits(2).says("both");
}

#[test]
fn a_policy_past_its_limits_is_refused() {
    let repo = Repo::with_gate("true");
    let bomb = (1..10).fold("x-0: &a0 [x, x]\n".to_owned(), |text, level| {
        text + &format!("x-{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))
    });
    let wide = format!("x-a: &a [{}]\nx-b: [{}]", "x,".repeat(30_000), "*a,".repeat(30_000));
    for (policy, advice) in [
        ("#".repeat(300_000), "256 KiB"),
        ("[".repeat(200_000), "128 deep"),
        ("- ".repeat(100_000), "limit"),
        (bomb, ""),
        (wide, "8 MiB"),
    ] {
        repo.write(".anchors.yml", &policy);
        repo.run("ulimit -t 20; ulimit -v 1000000; git anchors check --json")
            .refused("InvalidConfig")
            .says(advice);
    }
}

#[test]
fn a_broken_base_stops_verify_but_not_the_repair() {
    let repo = Repo::with_gate("true");
    repo.sneak(".anchors.yml", "gates: [");
    let repo = repo.published_without_init();
    repo.stage(".anchors.yml", &gate(NO_BAD));
    repo.run("git commit -m repair").exits(0).says("cannot be read");
    repo.anchors("verify").refused("UnreadableBase").exits(3);
    repo.ok("git anchors verify --accept-policy");
}

#[test]
fn stages_and_names_select_gates() {
    let repo = Repo::with_policy(
        "gates: [{ name: usual, run: 'true' }, { name: late, run: 'true', stages: push }, { name: ci, run: 'true', stages: ci }]
invariants: [{ name: always, run: 'true' }]",
    );
    for (command, names) in [
        ("check", "usual late always"),
        ("check --stage commit", "usual always"),
        ("check --stage action", "always"),
        ("check --gate late", "late"),
        ("verify", "usual late ci always"),
    ] {
        assert_eq!(crate::harness::column(&repo.anchors(command).result(0)["gates"], "name"), names);
    }
    repo.anchors("verify --gate usaul").refused("UnknownGate").says("did you mean `usual`");
    repo.anchors("check --gate ci").refused("UnknownGate").says("check --gate ci --stage ci");
}

#[test]
fn a_file_that_stops_being_of_a_gates_types_does_not_slip_away() {
    let repo = Repo::unborn("");
    repo.write("a.py", "def test_a(): pass\n");
    repo.write("tool", "#!/usr/bin/env python\ndef test_b(): pass\n");
    let repo = repo.adopt(
        "gates:
  - { name: keep-tests, types: [python, text], count: def test, min: base }
  - { name: suite, types: python, run: 'grep -q test_a a.py' }",
    );
    for (edit, states) in [
        ("rm a.py && ln -s tool a.py", "failed failed"),
        (r"printf 'test_a\0' >a.py", "failed passed"),
        ("echo 'def test_b(): pass' >tool", "failed skipped"),
    ] {
        repo.ok(edit);
        assert_eq!(repo.anchors("check").states(1), states, "{edit}");
        repo.ok("git reset -q --hard");
    }
    repo.ok("echo 'def test_c(): pass' >>a.py");
    repo.anchors("check").exits(0).says("3 matching lines");
}

#[test]
fn many_lines_that_came_and_went_are_found_in_linear_time() {
    let repo = Repo::with_policy("gates: [{ name: gate, forbid: BAD, history: true }]");
    repo.ok("seq 30000 >a.txt && git add -A && git commit -qm base --no-verify && git branch start");
    repo.ok("seq 30000 | sed 's/^/BAD /' >>a.txt && git commit -qam add --no-verify");
    repo.ok("seq 30001 >a.txt && git commit -qam remove --no-verify");
    repo.run("ulimit -t 30; git anchors verify --base start").exits(1).says("BAD 1");
}

#[test]
fn a_gate_can_merge_keys_that_were_merged_themselves() {
    let repo = Repo::with_policy(
        "x-a: &a { run: 'exit $CODE', env: { CODE: 1 }, exit: 2 }
x-b: &b { <<: *a, env: { CODE: 3 } }
gates: [{ <<: *b, name: one, exit: 3 }, { <<: [*b], name: two }]",
    );
    assert_eq!(repo.anchors("check").states(1), "passed failed");
}

#[test]
fn text_that_looks_like_a_number_keeps_its_spelling() {
    let repo = Repo::with_policy(
        r#"x-version: &version 3.10
bounds: { cost: 0.50 }
gates:
  - { name: magic, forbid: 0xDEADBEEF }
  - { name: env, run: 'test "$V $max $N" = "3.10 1e3 7"', env: { V: *version, <<: { max: 1e3 }, N: 7 }, exit: 0x0 }"#,
    );
    repo.write("a.txt", "0xDEADBEEF");
    assert_eq!(repo.anchors("check").states(1), "failed passed");
}
