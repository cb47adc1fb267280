//! The mistakes of a first day lose nothing, never read as an all-clear, and lead to a step that works.

use crate::harness::{Repo, column};

const REVIEWED: &str = "gates: [{ name: clear, paths: docs, review: { ask: Clear? } }]";

#[test]
fn a_report_replaces_only_an_earlier_report() {
    let repo = Repo::with_gate("true");
    for command in ["map --html", "verify --junit"] {
        repo.write("page.html", "<title>git anchors</title>");
        for taken in ["a.txt", "page.html", "."] {
            repo.anchors(&format!("{command} {taken}")).refused("Usage").says("a new file");
        }
        repo.ok(&format!("git anchors {command} ../report && git anchors {command} ../report"));
    }
    assert_eq!(repo.read("a.txt"), "good\n");
}

#[test]
fn a_mistyped_filter_is_refused() {
    let repo = Repo::with_policy(REVIEWED);
    repo.write("docs/a.md", "");
    repo.write("docs/gone.md", "text");
    repo.ok("git anchors review docs/gone.md --findings Vague && rm docs/gone.md");
    for command in ["findings doc", "review --pending doc", "log docs"] {
        repo.anchors(command).refused("NotATarget");
    }
    repo.anchors("findings --gate claer").refused("UnknownGate").says("did you mean `clear`");
    assert_eq!(column(&repo.anchors("findings docs/gone.md").result(0)["findings"], "title"), "Vague");
}

#[test]
fn a_secret_in_a_claim_is_found_and_redacted() {
    let repo = Repo::with_gate("true");
    repo.ok("git anchors anchor r --goal goal --run true && git anchors claim r hunter2 && git branch r");
    assert_eq!(column(&repo.anchors("log --run r").result(0)["records"], "kind"), "anchor claim");
    let line = repo.ok("git branch -qd r && git anchors log r | grep hunter2");
    repo.ok(&format!("git anchors redact {}", &line[..10]));
    assert!(!repo.ledger_text().contains("hunter2"));
}

#[test]
fn a_policy_that_is_not_found_says_where_it_is() {
    let repo = Repo::unborn("");
    repo.ok("git commit -q --allow-empty -m first && git anchors init");
    repo.anchors("verify").refused("NoPolicy").says("commit it");
    repo.run("mv .anchors.yml anchors.yml && git anchors check --json")
        .refused("NoPolicy")
        .says("if anchors.yml is");
}

#[test]
fn a_typo_in_a_frozen_command_leads_to_an_amendment() {
    let repo = Repo::with_gate("true");
    let said =
        repo.run("git anchors anchor r --goal goal --run ture && git anchors prove r --text").exits(1).said;
    repo.ok(&said.rsplit_once("is wrong: ").unwrap().1.replace("CMD", "true"));
    repo.ok("git anchors prove r && git anchors close r");
}

#[test]
fn a_formatter_in_run_is_sent_to_fix() {
    let repo = Repo::with_gate("echo tidy >a.txt");
    repo.run("git commit --allow-empty -m x").blocked_by("gate").says("autofix: true");
}

#[test]
fn a_broken_setting_is_named_before_it_gets_in_the_way() {
    let repo = Repo::with_policy("assent: { transport: cli }\ngrants: [deploy: { requires: assent }]");
    repo.run("git -c anchors.signingKey=gone anchors doctor").exits(1).says("there is no gone");
    repo.run("git -c anchors.remote=upstream anchors sync").exits(3).says("no remote `upstream`");
    repo.anchors("act deploy -- 'echo hi'").refused("Usage").says("separate words");
}

#[test]
fn each_example_in_the_help_is_one_whole_command() {
    let repo = Repo::unborn("");
    let definition = git_anchors::cli::definition();
    // The stand-in prints the words that the shell would hand to us.
    repo.script("../stand-in/git", r#"printf '%s\0' "$@" >"$WORLD/words""#);
    for command in definition.get_subcommands().map(clap::Command::get_name) {
        let help = repo.ok(&format!("git anchors {command} -h"));
        for example in help.split_once("Example:\n").unwrap().1.lines() {
            repo.ok(&format!("mkdir -p ~/.config/fish/conf.d; PATH=$WORLD/stand-in:$PATH; {example}"));
            let words = repo.read("../words");
            assert!(
                definition.clone().try_get_matches_from(words.split_terminator('\0')).is_ok(),
                "{example}"
            );
        }
    }
}

#[test]
fn a_gate_that_cannot_start_is_not_committed() {
    let repo = Repo::with_policy("gates: []");
    repo.stage(".anchors.yml", "gates: [{ name: lint, paths: '*.py', run: 'ruf check {files}' }]");
    repo.run("git commit -m x").blocked_by_error_in("lint").says("`ruf` cannot be found");
    repo.write(".anchors.yml", "gates:\n  - name: lint\n    paths: *.py");
    repo.anchors("check").refused("InvalidConfig").says("as in '*.py'");
}

#[test]
fn prove_takes_the_run_that_is_open() {
    let repo = Repo::with_gate("true");
    repo.anchors("prove").refused("UnknownRun");
    repo.ok("git anchors anchor r --goal goal --run true && git anchors prove && git anchors close r");
}
