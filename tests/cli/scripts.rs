//! A script cannot hide a failure, in bash or in a plain `sh`.

use serde_json::{Value, json};

use crate::harness::Repo;

const MUST_FAIL: &[&str] = &[
    "false | tee /dev/null",
    "true | false | true",
    "echo Broken pipe; false | cat",
    "false; true",
    "false | head -n 1",
    r#"n=$(grep BAD missing); [ -z "$n" ]"#,
    "! nosuchgrep BAD a.txt || exit 1",
    "if ! nosuchgrep BAD a.txt; then echo fine; else exit 1; fi",
    "for f in a.txt missing; do [ -f $f ] && [ -s $f ]; done",
    "set +e; false; set -e; x=`nosuchtool | cat`",
    "false\ntrue",
    "false && echo built\necho done",
    "true && false && echo built; echo done",
    "[ -f a.txt ] && false && echo built; echo done",
    "false || false && echo built; echo done",
    "! true; echo done",
    "! grep -q good a.txt\necho done",
    "for f in a.txt b.txt; do grep -q other $f; done",
    "for f in a.txt b.txt; do ! grep -q good $f; done",
    "for f in a.txt b.txt; do grep -q other $f && echo fine; done",
    "for f in a.txt b.txt; do grep other $f >/dev/null | cat; cat missing | cat; done",
    "for f in a.txt b.txt; do grep -q other $f; done && echo fine",
    "for f in a.txt b.txt; do grep -q other $f; done || exit 1",
    "for f in a.txt b.txt; do grep -q other $f; done; exit $?",
    "ls *.txt | while read -r f; do grep -q other $f; done",
    "if true; then false | cat; fi; echo done",
    "case a in a) false && echo built;; esac; echo done",
    "(false; true); echo done",
    "{ false; true; } | cat",
    "lint() { false; echo linted; }; lint",
    "grep good missing-file | wc -l",
    "false & true & wait",
    "cat <<END | false | cat\nit's here\nEND\necho done",
    "test -f a.txt && test -f missing",
    "test -f missing && test -f a.txt",
    "nosuchtool . | tail -n 20",
    r#"test -z "$(nosuchfmt -l {files})""#,
    r#"test -z "`./nosuchfmt 2>/dev/null`" || exit 1"#,
    "! nosuchgrep BAD a.txt",
    "if nosuchgrep BAD a.txt; then exit 1; fi",
    "lint() { ! grep -q good {files}; }\nlint",
];

/// A plain `sh` cannot tell these, since it knows only the status of a pipeline's last part.
const MUST_FAIL_IN_BASH: &[&str] = &[
    "false | tee /dev/null || exit 1",
    "lint() { false | cat; }; lint",
    "false | cat; status=$?; test $status = 0",
];

const MUST_PASS: &[&str] = &[
    "yes | head -n 1",
    "(trap '' PIPE; yes) | head -n 1",
    "grep BAD a.txt && exit 1\nexit 0",
    "for f in *.txt; do grep -q good $f && continue; echo $f; done",
    "command -v nosuchtool && nosuchtool\necho done",
    r#"n=$(grep -c BAD a.txt); [ "$n" -eq 0 ]"#,
    "cat a.txt | while read -r l; do [ $l = zz ] && echo x; done; echo done",
    "if ! nosuchtool --version; then exit 0; fi",
    "set +e; x=$(nosuchtool); echo done",
    "false || true",
    "false | cat || true",
    "false && echo no || echo handled",
    "if false; then exit 1; fi",
    "if false | grep -q x; then exit 1; fi; echo done",
    "! false; echo done",
    "! yes | grep -q n$ -m 0",
    "[ -f missing ] && exit 1; echo done",
    "test -f missing && false && false\necho done",
    "for f in missing a.txt; do [ -f $f ] && cat $f; done",
    "false; test $? = 1",
    "(exit 3)\nstatus=$?\ntest $status = 3",
    "false\nif [ $? -ne 0 ]; then echo handled; fi",
    "false; case $? in 1) ;; *) exit 1;; esac",
    "false || { test $? = 1; }",
    "grep BAD a.txt | wc -l",
    "cat a.txt | grep BAD | sort",
    "ls *.txt | xargs grep BAD | sort",
    "(echo expected; false) | grep -q expected || exit 1",
    "set +e; false; false | cat; false && true; echo done",
    "has() { false; grep -q good a.txt; }; if has; then echo yes; else exit 1; fi",
    "nosuchtool || true",
    "if nosuchtool --version; then echo have; else echo lack; fi",
    "command -v nosuchtool || echo lack; version=$(nosuchtool) || version=none",
    r#"test "$(grep BAD a.txt; echo end)" = end"#,
    "while false; do exit 1; done; n=0; until [ $n = 2 ]; do n=$((n + 1)); done",
    "cat <<'END' | grep -q 'a | b'\na | b; false\nEND\n# false; don't\necho done # false",
    r#"echo "a; false" 'b | false' \; false; test "$(echo 'a\nb' | wc -l)" -eq 2"#,
    "lint() { test $# = 0 && ls {files}; }; set --; lint | grep -q a.txt",
];

const MUST_PASS_IN_BASH: &[&str] = &[
    "[[ a < b && -f missing ]] && exit 1; names=(a b); (( ${#names[@]} == 2 ))",
    "false | true; test ${PIPESTATUS[0]} = 1",
    "diff <(grep BAD a.txt; echo x) <(echo x); test $(<a.txt) = good",
];

/// The state of each script, run as a gate on `a.txt` and `b.txt`.
fn decide(scripts: &[&str], keys: &Value, with_bash: bool) -> Vec<Value> {
    let gate = |(index, script): (usize, &&str)| {
        let mut gate =
            json!({ "name": format!("g{index}"), "run": script, "paths": "*.txt", "timeout": "60s" });
        gate.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        gate
    };
    let repo = Repo::with_policy(
        &json!({ "gates": scripts.iter().enumerate().map(gate).collect::<Vec<_>>() }).to_string(),
    );
    repo.write("b.txt", "other\n");
    let path = if with_bash {
        "$PATH"
    } else {
        let programs = "git git-anchors cat grep head ls sort tail tee wc xargs yes";
        repo.ok(&format!(
            "mkdir ../bare && for name in {programs}; do ln -s $(command -v $name) ../bare; done"
        ));
        "$WORLD/bare"
    };
    let said = repo.run(&format!("PATH={path} git-anchors check --all-files --json")).stdout;
    let envelope: Value = serde_json::from_str(&said).unwrap();
    envelope["result"]["gates"].as_array().unwrap_or_else(|| panic!("{said}")).clone()
}

#[track_caller]
fn assert_all(scripts: &[&str], with_bash: bool, pass: bool) {
    let gates = decide(scripts, &json!({}), with_bash);
    assert_eq!(gates.len(), scripts.len());
    let is_right = |gate: &Value| {
        let has_syntax_error = gate["output"].as_str().is_some_and(|output| output.contains("yntax error"));
        (gate["state"] == "passed") == pass && !has_syntax_error
    };
    let wrong: Vec<_> = scripts.iter().zip(gates).filter(|(_, gate)| !is_right(gate)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_failure_that_the_script_does_not_handle_fails_it() {
    assert_all(&[MUST_FAIL, MUST_FAIL_IN_BASH].concat(), true, false);
    assert_all(MUST_FAIL, false, false);
}

#[test]
fn a_failure_that_the_script_handles_does_not() {
    assert_all(&[MUST_PASS, MUST_PASS_IN_BASH].concat(), true, true);
    assert_all(MUST_PASS, false, true);
}

#[test]
fn the_line_that_failed_is_named() {
    let scripts = [
        "echo one\n\nfalse | cat\necho two",
        "true &&\n  (exit 4) && true",
        "echo\ntest -z \"$(nosuch)\"",
        "exit 5",
    ];
    for with_bash in [true, false] {
        let summaries: Vec<Value> =
            decide(&scripts, &json!({}), with_bash).iter().map(|gate| gate["summary"].clone()).collect();
        assert_eq!(summaries[0], "exit 1 at line 3: false | cat");
        assert!(summaries[1].as_str().unwrap().starts_with("exit 4 at line 2: "), "{summaries:?}");
        assert!(summaries[2].as_str().unwrap().contains("installed?\nline 2: nosuch"), "{summaries:?}");
        assert_eq!(summaries[3], "exit 5");
    }
}

#[test]
fn an_expected_failure_must_be_that_of_the_last_command() {
    let scripts = [
        "cd . && grep -q BAD a.txt",
        "cat a.txt | grep -q BAD",
        "cat missing | grep -q BAD",
        "cd missing && grep -q BAD a.txt",
        "grep -q BAD a.txt; grep -q other b.txt",
    ];
    let states: Vec<Value> =
        decide(&scripts, &json!({ "exit": 1 }), true).iter().map(|gate| gate["state"].clone()).collect();
    assert_eq!(states, ["passed", "passed", "failed", "failed", "failed"]);
}

#[test]
fn links_and_submodules_are_not_among_the_files() {
    let repo = Repo::with_gate("echo {files} >$WORLD/given");
    repo.ok("git init -q ../lib && git -C ../lib commit -q --allow-empty -m lib && git submodule add -q ../lib lib");
    repo.ok("ln -s a.txt link && touch plain && git add -A && git commit -m x");
    assert_eq!(repo.read("../given"), ".gitmodules plain\n");
}

#[test]
fn a_gate_that_reads_the_terminal_is_ended_with_the_reason() {
    let own_group = cfg!(target_os = "linux").then_some("timeout 300 sh -c 'read answer </dev/tty'");
    for ask in ["read answer </dev/tty", "stty -echo </dev/tty"].into_iter().chain(own_group) {
        let repo = Repo::with_gate(ask);
        let mut terminal = repo.terminal("git commit --allow-empty -m x");
        assert!(terminal.exp_string("exit=1").unwrap().contains("waited for an answer on the terminal"));
    }
}
