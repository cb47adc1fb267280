//! What commands are given, and how their results are shown while others run.

use std::io::{BufRead, BufReader};

use crate::harness::{Repo, gate};

const SLOW: &str = "{ name: slow, run: 'until test -e $WORLD/go; do sleep 0.05; done' }";

#[test]
fn a_failure_is_shown_while_another_gate_runs_and_only_once() {
    for quick in ["run: '! grep BAD a.txt'", "paths: a.txt, forbid: BAD"] {
        let repo = Repo::with_policy(&format!("gates: [{SLOW}, {{ name: quick, {quick} }}]"));
        repo.stage("a.txt", "BAD line");
        let mut commit = repo.spawn("git commit -m x 2>&1");
        let mut lines = BufReader::new(commit.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("BAD line")));
        repo.write("../go", "");
        let rest: Vec<String> = lines.collect();
        assert!(rest[0].starts_with("✓ slow") && rest[1].starts_with("Commit blocked by quick"), "{rest:?}");
        assert!(!commit.wait().unwrap().success());
    }
}

#[test]
fn a_failure_that_is_shown_early_at_a_push_stands_below_its_ref() {
    let repo =
        Repo::with_policy("gates: [{ name: mild, run: 'true' }, { name: hard, run: '! grep BAD a.txt' }]")
            .published();
    repo.sneak("a.txt", "BAD line");
    let said = repo.run("git push").blocked_by("hard").said;
    assert_eq!(said.matches("refs/heads/main at ").count(), 1, "{said}");
    assert!(said.find("refs/heads/main at ") < said.find("✗ hard"), "{said}");

    let said = repo.run("git push origin main main:refs/heads/other").blocked_by("hard").said;
    assert!(said.find("refs/heads/main at ") < said.find("✗ hard"), "{said}");
}

#[test]
fn fail_fast_stops_at_a_failure_that_blocks() {
    let repo = Repo::with_policy(&format!(
        "gates: [{SLOW}, {{ name: mild, run: 'false', blocking: false }}, {{ name: hard, run: 'false', after: mild }}, {{ name: last, run: 'true', after: slow }}]"
    ));
    assert_eq!(repo.anchors("check --fail-fast").states(1), "skipped failed failed skipped");
    repo.write("../go", "");
    assert_eq!(repo.anchors("check --gate slow").result(0)["gates"][0]["cached"], false);
}

#[test]
fn named_paths_are_checked_whether_or_not_they_changed() {
    let repo = Repo::with_policy(
        "gates: [{ name: lint, paths: '*.txt', run: 'echo given {files}; ! grep BAD {files}' }, { name: docs, paths: '*.md', run: 'false' }]",
    );
    repo.write("b.txt", "BAD");
    repo.write("c.md", "");
    repo.run("git anchors check a.txt").exits(0).omits("given");
    repo.run("git anchors check a.txt --verbose").exits(0).says("given a.txt\n");
    assert_eq!(repo.anchors("check b.txt").states(1), "failed skipped");
    repo.anchors("check typo.txt").refused("NotATarget");
}

#[test]
fn split_gives_each_file_to_one_of_several_processes() {
    let repo = Repo::with_policy(
        "gates: [{ name: lint, paths: 'f*', split: true, run: 'echo {files} >>$WORLD/given; ! grep BAD {files}' }]",
    );
    repo.ok("for n in 1 2 3 4 5 6 7 8; do echo good >f$n; done; git anchors check");
    assert_eq!(repo.ok("xargs -n1 <../given | sort | xargs"), "f1 f2 f3 f4 f5 f6 f7 f8");
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(repo.read("../given").lines().count(), cores.min(2));
    for file in ["f1", "f2"] {
        repo.run(&format!("echo good | tee f1 >f2; echo BAD >{file}; git anchors check")).blocked_by("lint");
    }
}

#[test]
fn a_linter_keeps_its_colours_on_a_terminal_and_a_test_gate_gets_none() {
    let repo = Repo::with_policy(
        "gates: [{ name: lint, run: paint }, { name: tests, run: paint, tests: true, after: lint }]",
    );
    repo.script(
        "../bin/paint",
        r"test -t 1 && printf '\033[35mpainted\033[0m\033]0;title\007\n' || echo plain; exit 1",
    );
    let mut terminal = repo.terminal("unset NO_COLOR; TERM=xterm git anchors check");
    let shown = terminal.exp_string("exit=1").unwrap();
    assert!(
        shown.contains("\x1b[35mpainted") && shown.contains("plain") && !shown.contains("title"),
        "{shown:?}"
    );
    repo.run("git anchors check").omits("painted");
}

#[test]
fn the_projects_own_programs_are_on_path_unless_a_commit_brings_them() {
    let repo = Repo::unborn("");
    repo.write(".gitignore", "node_modules\n.venv\n");
    repo.write("package.json", "{}");
    repo.script("node_modules/.bin/node-linter", "true");
    let repo = repo.adopt(&gate("node-linter && ! grep BAD a.txt")).published();
    repo.ok("git anchors check && git anchors doctor");
    repo.run("touch stray && git commit --allow-empty -m x && git anchors check --staged --fresh")
        .exits(0)
        .says("kept copy");

    repo.script("node_modules/.bin/grep", "exit 1");
    repo.ok("rm stray && echo BAD >a.txt && git add -f a.txt node_modules && git commit -qnm x");
    assert_ne!(repo.run("git anchors verify").code, 0);
}

#[test]
fn a_message_gate_sees_what_git_will_store() {
    let repo =
        Repo::with_policy("gates: [{ name: message, stages: [message], run: 'cp {message} $WORLD/seen' }]");
    repo.script(
        "../bin/editor",
        r#"{ printf '\nSubject \n\n\n#1 first\n;2 second\n'; cat "$1"; } >"$1.new"; mv "$1.new" "$1""#,
    );
    for flags in [
        "commit -v",
        "-c core.commentChar=';' commit -v",
        "commit --cleanup=scissors",
        "-c commit.cleanup=whitespace commit --no-status",
        "commit -m '#1 is no comment'",
    ] {
        repo.ok(&format!("echo more >>a.txt && git add a.txt && GIT_EDITOR=editor git {flags}"));
        assert_eq!(
            repo.read("../seen"),
            repo.run("git cat-file commit HEAD | sed '1,/^$/d'").stdout,
            "{flags}"
        );
    }
}

#[test]
fn what_a_message_gate_adds_is_stored() {
    let repo =
        Repo::with_policy("gates: [{ name: trailer, stages: [message], run: 'echo Trailer >>{message}' }]");
    repo.ok("echo more >>a.txt && git commit -av -e -m Subject");
    assert_eq!(repo.ok("git log -1 --format=%B"), "Subject\nTrailer");
}

#[test]
fn a_fix_that_is_the_check_and_fails_runs_once() {
    let command = "'echo ran >>$WORLD/ran; ! grep BAD {files}'";
    let repo = Repo::with_policy(&format!(
        "gates: [{{ name: lint, run: {command}, fix: {command}, autofix: true }}]"
    ));
    repo.stage("a.txt", "BAD");
    repo.run("git commit -m x").blocked_by("lint").says("│ BAD");
    assert_eq!(repo.read("../ran"), "ran\n");
}
