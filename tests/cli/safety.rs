//! Nothing of the user's is lost or disturbed.

use crate::harness::{Ran, Repo, wait_until};

const WAITS: &str = "echo $$ >$WORLD/started; until test -e $WORLD/go -o ! -d $WORLD; do sleep 0.05; done";

#[test]
fn a_signal_during_a_hook_leaves_everything_as_it_was() {
    for signal in ["INT", "TERM", "HUP", "KILL"] {
        let repo = Repo::with_gate(WAITS);
        repo.stage("a.txt", "staged");
        repo.write("a.txt", "unstaged");
        let state = || {
            (
                repo.ok("git ls-files -s; git stash list; cat a.txt"),
                repo.dir.join("a.txt").metadata().unwrap().modified().unwrap(),
            )
        };
        let before = state();
        let commit = repo.spawn("exec git commit -m x");
        wait_until(|| repo.has("../started") && repo.read("../started").ends_with('\n'));
        repo.ok(&format!("kill -s {signal} -- -{}", commit.id()));
        assert_ne!(Ran::of(commit).code, 0);
        if signal != "KILL" {
            wait_until(|| repo.run("ps -o stat= -p $(cat ../started) | grep -v Z").code != 0);
        }
        assert_eq!(state(), before);
        repo.ok("touch ../go && git commit -m x");
    }
}

#[test]
fn a_file_saved_during_a_hook_is_kept_and_does_not_decide() {
    let repo = Repo::with_gate(&format!("{WAITS}; ! grep -q BAD a.txt"));
    repo.stage("a.txt", "BAD");
    let commit = repo.spawn("git commit -m x");
    wait_until(|| repo.has("../started"));
    repo.ok("printf saved >a.txt && touch ../go");
    Ran::of(commit).blocked_by("gate").says("files changed while commands ran");
    assert_eq!(repo.read("a.txt"), "saved");
}

#[test]
fn a_file_that_is_changed_and_put_back_voids_the_result_too() {
    let repo = Repo::with_gate(
        "if test \"$PWD\" = $WORLD/repo; then echo good >a.txt; fi; grep -q good a.txt; seen=$?; echo BAD >a.txt; exit $seen",
    );
    repo.stage("a.txt", "BAD\n");
    repo.run("git commit -m x").blocked_by("gate");
}

#[test]
fn a_gate_that_makes_its_own_repository_leaves_ours_alone() {
    let repo = Repo::with_gate(
        "cd $(mktemp -d $WORLD/scratch.XXXX) && git init -q && touch x && git add x && git commit -qm inner && test -z \"$(cat)\"",
    );
    repo.ok("git worktree add -q ../linked && cd ../linked && echo new >a.txt && git commit -am outer");
    assert_eq!(
        repo.ok("git log --format=%s linked && git ls-tree --name-only linked && git config core.bare"),
        "outer\nfirst\n.anchors.yml\na.txt\nfalse"
    );
}

#[test]
fn output_is_bounded_and_cannot_act_on_the_terminal() {
    let repo = Repo::with_gate(
        r"head -c 20000000 /dev/zero | tr '\0' x; printf '\n\033]0;title\007\033[2Jlast\n'; false",
    );
    assert!(repo.anchors("check").says("bytes left out").stdout.len() < 2 << 20);
    repo.run("git anchors check").says("│ last").omits("\x1b").omits("\x07");
}

#[test]
fn colour_and_a_closed_pipe_behave_as_in_git() {
    let repo = Repo::with_gate("true");
    repo.run("git anchors check").omits("\x1b");
    repo.run("git -c color.ui=always anchors check").says("\x1b[32m");
    let mut coloured = repo.terminal("NO_COLOR= TERM=xterm git anchors check");
    assert!(coloured.exp_string("exit=0").unwrap().contains("\x1b[32m"));
    repo.run("{ sleep 0.3; git-anchors schema; echo \"exit=$?\" >&2; } | true")
        .says("exit=141")
        .omits("error");
}

#[test]
fn every_command_has_a_clear_answer_outside_a_repository_and_on_an_unborn_branch() {
    let repo = Repo::unborn("");
    for command in ["init", "check", "verify", "status", "findings", "sync", "log", "doctor", "map", "fix"] {
        repo.at("../home").anchors(command).refused("NotARepository");
    }
    repo.anchors("check").refused("NoPolicy");
    repo.ok("git anchors init && git anchors check && git anchors fix && git anchors doctor && git anchors map && git anchors status");
    repo.anchors("verify").refused("UnknownRevision");
    repo.anchors("log").refused("UnknownRevision");
    repo.anchors("sync").refused("RemoteUnreachable").exits(3);
    repo.anchors("chekc").refused("Usage").says("check");
}

#[test]
fn nothing_runs_in_a_repository_that_git_does_not_trust() {
    let repo = Repo::with_gate("touch $WORLD/ran");
    // Only root can give a repository away.
    if repo.run("chown -R 12345 .").code == 0 {
        repo.run("git-anchors check --json").refused("Untrusted");
        assert!(!repo.has("../ran"));
        repo.ok("git config --global safe.directory \"$PWD\" && git-anchors check");
    }
}

#[test]
fn an_interrupt_takes_the_progress_line_away() {
    let repo = Repo::with_gate(WAITS);
    let mut terminal = repo.terminal("trap : INT; TERM=xterm git-anchors check");
    terminal.exp_string("s gate").unwrap();
    terminal.send_control('c').unwrap();
    assert!(terminal.exp_string("exit=130").unwrap().ends_with("\r\x1b[K"));
}

#[test]
fn line_patterns_find_what_lies_deep_in_a_huge_file() {
    let repo = Repo::with_policy("gates: [{ name: lines, count: '^ba+d$', max: 0 }]");
    // The first of these lies across the end of the first piece.
    let filler = |bytes| format!("head -c {bytes} /dev/zero | tr '\\0' x; printf '\\nbaaaaaaad\\n'");
    repo.ok(&format!("({}; {}) >huge && git add huge", filler(1_048_570), filler(34_000_000)));
    repo.run("git commit -m x").blocked_by("lines").says("huge: 2 lines");
    // To convert these line ends, the staged blob must be read whole.
    repo.run("echo '* text=auto' >.git/info/attributes && printf 'baad\\r\\n' >>huge && git anchors check")
        .blocked_by("lines")
        .says("huge: 3 lines");
    repo.ok("(printf '\\0\\377 '; cat huge) >image && git rm -qf huge && git add image && git commit -m x");
}

#[test]
fn a_fixer_that_crashes_is_not_committed_over_the_users_edit() {
    let repo = Repo::with_policy(
        "gates: [{ name: fmt, run: '! grep -q UGLY a.txt', fix: ': >a.txt; exit 2', autofix: true }]",
    );
    repo.write("a.txt", "UGLY, but the only copy");
    repo.run("git commit -am work").blocked_by("fmt");
    assert_eq!(repo.read("a.txt"), "UGLY, but the only copy");
}

#[test]
fn no_command_starts_in_a_large_worktree_that_has_an_unstaged_edit() {
    let repo = Repo::with_gate("cmp -s a.txt generated || cp a.txt generated");
    (0..20_000).for_each(|number| repo.write(&format!("many/{number}"), ""));
    repo.ok("cp a.txt generated && git add -A && git commit -qm many");
    repo.ok("for n in 1 2 3; do echo $n >other && git add other && git commit -qm quick; done");
    repo.write("generated", "the only copy");
    repo.stage("other", "4");
    repo.ok("git commit -m x");
    assert_eq!(repo.read("generated"), "the only copy");
}

#[test]
fn what_a_command_writes_in_the_copy_never_reaches_the_users_ignored_files() {
    let repo = Repo::with_policy(
        "link: [.env]\ngates: [{ name: gate, run: 'echo theirs | tee .env >node_modules/client/index.js' }]",
    );
    repo.sneak(".gitignore", "node_modules\n.env\n");
    repo.write(".env", "mine");
    repo.write("node_modules/client/index.js", "mine");
    repo.ok("touch untracked && git commit --allow-empty -m x");
    assert_eq!(repo.ok("cat .env node_modules/client/index.js"), "minemine");
}
