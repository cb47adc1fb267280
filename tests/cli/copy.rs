//! Where commands run, and what git shows them there.

use crate::harness::{Repo, gate};

#[test]
fn the_copy_keeps_build_outputs_and_is_repaired_before_it_is_trusted() {
    let repo = Repo::with_gate(
        "pwd >$WORLD/where; echo >>built; test ! -e stray && grep -q good a.txt && test \"$(git diff --cached --name-only)\" = b/c",
    );
    repo.sneak(".gitignore", "built\n");
    repo.stage("b/c", "1");
    repo.ok("touch untracked && git anchors check --staged");
    let copy = repo.at(repo.read("../where").trim());
    assert!(!copy.dir.starts_with(&repo.dir));
    copy.ok("echo BAD >a.txt && touch stray && rm -r b && ln -s $WORLD/repo/b b");
    repo.stage("b/c", "2");
    repo.write("b/c", "unstaged");
    repo.ok("git anchors check --staged");
    assert_eq!(
        (copy.read("built"), copy.read("b/c"), repo.read("b/c")),
        ("\n\n".into(), "2".into(), "unstaged".into())
    );
}

#[test]
fn a_file_may_become_a_folder_and_back() {
    let repo = Repo::with_gate("test \"$(git write-tree)\" = \"$(cat $WORLD/tree)\" && git diff --quiet");
    for edit in [
        "rm a.txt && mkdir a.txt && touch a.txt/b a.txt.z",
        "rm -r a.txt && ln -s nowhere a.txt",
        "rm a.txt && touch a.txt",
    ] {
        let seen = repo.run(&format!("{edit} && git anchors check --json")).stdout;
        let tree = repo.ok("git add -A && git write-tree | tee ../tree");
        assert!(seen.contains(&tree));
        repo.ok("touch untracked && git commit -m x && rm untracked");
    }
}

#[test]
fn workspace_links_and_launchers_in_borrowed_folders_lead_into_the_copy() {
    let repo = Repo::with_policy(
        &(gate(
            "grep -q good node_modules/@app/lib/code && .venv/bin/tool && test -f secrets.env -a -f ready",
        ) + "link: secrets.env\nprepare: touch ready"),
    );
    repo.write(".gitignore", "node_modules\n.venv\nsecrets.env\nready\n");
    repo.write("packages/lib/code", "good");
    repo.script(".venv/bin/tool", &format!("grep -q good {}/tool.py", repo.dir.display()));
    repo.ok("mkdir -p node_modules/@app && ln -s ../../packages/lib node_modules/@app/lib && touch .venv/pyvenv.cfg secrets.env && echo good >tool.py");
    repo.ok("git add -A && touch untracked && git commit -m good");
    for file in ["packages/lib/code", "tool.py"] {
        repo.stage(file, "BAD");
        repo.write(file, "good");
        repo.run("git commit -m x").blocked_by("gate");
        repo.stage(file, "good too");
        repo.write(file, "BAD");
        repo.ok("git commit -m x && git checkout -q .");
    }
}

#[test]
fn gates_in_a_large_worktree_see_only_the_snapshot() {
    let repo = Repo::with_gate("read -r line <many/0/0; test $line = good && test ! -e many/1/new");
    (0..20_000).for_each(|number| repo.write(&format!("many/{}/{number}", number / 100), "good\n"));
    repo.ok("git add -A && git commit -qm many");
    let warm = || (0..2).for_each(|_| drop(repo.ok("echo more >>a.txt && git commit -qam warm")));
    warm();
    repo.ok("touch many/1/new && echo more >>a.txt && git commit -qam 'untracked does not count' && rm many/1/new");
    warm();
    repo.sneak("many/0/0", "BAD\n");
    repo.write("many/0/0", "good\n");
    repo.stage("a.txt", "other");
    repo.run("git commit -m x").blocked_by("gate");
}

#[test]
fn a_link_that_was_never_staged_can_be_read_by_git_in_the_copy() {
    let repo = Repo::with_gate("git cat-file blob :link >$WORLD/target");
    // A nested repository is what no tree can describe, so the copy decides.
    repo.ok("ln -s elsewhere link && git init -q nested && git anchors check");
    assert_eq!(repo.read("../target"), "elsewhere");
}

#[test]
fn what_a_gates_own_git_does_to_the_copys_index_is_undone() {
    for meddling in ["git write-tree", "git stash create", "git read-tree --empty"] {
        let repo = Repo::with_gate(&format!("git diff --cached --name-only >$WORLD/seen && {meddling}"));
        for content in ["1", "2", "2"] {
            repo.stage("b/c", content);
            repo.ok("touch untracked && git anchors check --staged --fresh");
            assert_eq!(repo.read("../seen"), "b/c\n", "{meddling}");
        }
    }
}

#[test]
fn git_in_the_copy_tells_the_branch_the_remotes_the_merge_and_the_message() {
    let ask = "git config hooks.mine >/dev/null; git branch --show-current; git remote get-url origin; git rev-parse --abbrev-ref origin/HEAD @{u}; \
               git rev-parse MERGE_HEAD HEAD; head -n 1 .git/COMMIT_EDITMSG";
    let repo =
        Repo::with_policy(&(gate(&format!("({ask}) >$WORLD/seen")) + "    stages: message")).published();
    repo.ok("git config hooks.mine 1 && git remote set-head origin main && git switch -qc side");
    repo.sneak("side", "");
    repo.ok("git switch -q main && git merge -q --no-ff --no-commit side && touch untracked");
    let commits = repo.ok("git rev-parse side HEAD");
    repo.run("git commit -m 'the message'").exits(0).says("kept copy");
    let url = repo.ok("git remote get-url origin");
    assert_eq!(
        repo.read("../seen"),
        format!("main\n{url}\norigin/main\norigin/main\n{commits}\nthe message\n")
    );
}

#[test]
fn a_branch_guard_holds_from_the_cache_and_in_the_copy() {
    let repo = Repo::with_gate("test $(git branch --show-current) != main").published();
    repo.ok("git switch -qc topic && echo new >a.txt && git commit -am x && git switch -q main");
    repo.run("echo new >a.txt && git add a.txt && git commit -m x").blocked_by("gate");
    repo.run("touch untracked && git commit -m x").blocked_by("gate");
    repo.ok("git push origin topic");
}

#[test]
fn commit_all_runs_a_gate_that_calls_git_once_and_in_the_worktree() {
    let repo = Repo::with_gate(
        "test -f ignored; (env -i PATH=$PATH git -C .git/.. -c a.b=c diff --cached --name-only) >>$WORLD/seen; git diff --quiet a.txt; git write-tree",
    );
    repo.sneak(".gitignore", "ignored");
    repo.run("touch ignored && echo 1 >a.txt && git commit -am x").exits(0).omits("kept copy");
    repo.run("echo 2 >a.txt && git commit -m x a.txt").exits(0).omits("kept copy");
    assert_eq!(repo.read("../seen"), "a.txt\na.txt\n");
}

#[test]
fn a_job_that_runs_again_in_the_copy_brings_those_that_it_waits_for() {
    // By its full path, git does not see the index of `git commit -a`.
    let git = Repo::unborn("").ok("command -v git");
    let repo = Repo::with_policy(&format!(
        "gates:\n- {{ name: build, run: cp a.txt out }}\n- {{ name: test, after: build, run: '{git} diff --quiet && grep -q good out' }}"
    ));
    repo.sneak(".gitignore", "out");
    repo.run("echo good 2 >a.txt && git commit -am x").exits(0).says("kept copy");
    repo.run("echo BAD >a.txt && git commit -am x").blocked_by("test");
}

#[test]
fn after_holds_through_a_gate_that_is_skipped_or_of_another_stage() {
    for middle in ["run: 'true', paths: '*.md'", "run: 'true', stages: ci", "forbid: BAD"] {
        let repo = Repo::with_policy(&format!(
            "gates:\n- {{ name: last, after: middle, run: 'rm $WORLD/built', cache: false }}\n\
             - {{ name: middle, after: first, {middle} }}\n- {{ name: first, run: 'sleep 0.3; touch $WORLD/built' }}"
        ));
        repo.ok("echo new >a.txt && git anchors check --gate last && git commit -am x");
    }
}

#[test]
fn the_copy_builds_what_a_skipped_gate_built_in_the_worktree() {
    let repo = Repo::with_policy(
        "gates: [{ name: build, paths: a.txt, run: cp a.txt out }, { name: test, after: build, run: grep good out }]",
    );
    repo.sneak(".gitignore", "out");
    repo.stage("b.txt", "");
    assert_eq!(repo.run("touch untracked && git anchors check --staged --json").states(0), "skipped passed");
    repo.sneak("b.txt", "");
    repo.ok("git rm -q a.txt && git commit -qnm x && git rm -q b.txt");
    repo.run("git commit -m x").blocked_by("test").says("build ran in the kept copy");
}

#[test]
fn a_mode_that_git_overlooks_sends_the_gate_to_the_copy() {
    let repo = Repo::with_gate("./check.sh");
    repo.script("check.sh", "true");
    repo.run("git config core.fileMode false && git add -A && git commit -m x").blocked_by_error_in("gate");
    repo.ok("git add --chmod=+x check.sh && git commit -m x");
}

#[test]
fn a_failure_in_the_copy_says_what_it_lacks_and_how_to_get_there() {
    let repo = Repo::with_gate("test -f local.cfg");
    repo.sneak(".gitignore", "local.cfg");
    let blocked = repo.run("touch local.cfg notes.txt && git commit --allow-empty -m x").blocked_by("gate");
    blocked.says("worktree has in: notes.txt").says("ignored paths: local.cfg").says("`link`");
    let note = repo.anchors("check --staged").result(1)["gates"][0]["copy"].clone();
    assert_eq!(repo.ok(&format!("{} pwd", note["enter"].as_str().unwrap())), note["path"]);
    repo.run("git anchors doctor").says(note["path"].as_str().unwrap()).says(" MB");
}

#[test]
fn without_a_writable_cache_the_copy_goes_among_the_temporary_files() {
    let repo = Repo::with_gate("true");
    repo.run("touch untracked $HOME/.cache && git commit --allow-empty -m x").exits(0).says("kept copy");
    let blocked = repo.run("TMPDIR=$HOME/.cache git anchors check --staged --fresh");
    blocked.exits(3).says("XDG_CACHE_HOME");
}

#[test]
fn copies_go_when_their_worktree_or_the_hooks_do() {
    let repo = Repo::with_policy(&(gate("true") + "    cache: false"));
    let copies = || repo.ok("find $HOME/.cache -name a.txt").lines().count();
    let commit = "touch untracked && git commit --allow-empty -m x && rm untracked";
    repo.ok(&format!("{commit} && git worktree add -q ../linked && cd ../linked && {commit}"));
    assert_eq!(copies(), 2);
    repo.ok("git worktree remove ../linked && git commit --allow-empty -m x");
    assert_eq!(copies(), 1);
    repo.ok("git anchors uninstall");
    assert_eq!(copies(), 0);
}

#[test]
fn a_copy_of_unknown_making_is_not_used() {
    let repo = Repo::with_gate("pwd >$WORLD/where; echo theirs >>node_modules/shared");
    repo.sneak(".gitignore", "node_modules");
    repo.write("node_modules/shared", "mine");
    repo.ok("touch untracked && git anchors check --staged");
    // An earlier version linked the copy's files to the user's, and kept no such state.
    repo.ok("copy=$(cat ../where) && ln -f node_modules/shared $copy/node_modules && rm $copy/../../state");
    repo.ok("git commit --allow-empty -m x && touch b && git add b && git commit -m x");
    assert_eq!(repo.read("node_modules/shared"), "mine");
}

#[test]
fn a_command_that_writes_the_same_bytes_again_goes_straight_to_the_copy_until_it_stops() {
    let repo = Repo::with_gate(
        "echo >>$WORLD/count; if test -e $WORLD/generates; then cat generated >$WORLD/same; cat $WORLD/same >generated; fi",
    );
    repo.sneak("generated", "same");
    let runs = |edit: &str| {
        let ran =
            repo.run(&format!("rm -f ../count && {edit} && echo more >>a.txt && git commit -am x")).exits(0);
        (repo.read("../count").len(), ran.said.contains("kept copy"))
    };
    assert_eq!(runs("touch ../generates"), (2, true));
    assert_eq!(runs("true"), (1, true));
    assert_eq!(runs("rm ../generates"), (1, true));
    assert_eq!(runs("true"), (1, false));
}

#[test]
fn the_notice_tells_an_untracked_file_from_an_unstaged_edit() {
    let repo = Repo::with_gate("true");
    for content in ["first", "second"] {
        repo.stage("b.txt", content);
        repo.run("touch notes && git commit -m x")
            .exits(0)
            .says("notes is untracked")
            .says(".git/info/exclude");
    }
    repo.stage("b.txt", "third");
    repo.run("echo notes >>.git/info/exclude && git commit -m x").exits(0).omits("kept copy");
    repo.stage("b.txt", "fourth");
    repo.run("echo edit >a.txt && git commit -m x").exits(0).says("differs from what is checked at a.txt");
}

#[test]
fn a_file_that_only_the_pushed_branch_has_is_not_called_untracked() {
    let repo = Repo::with_gate("true").published();
    repo.ok("git switch -qc topic");
    repo.sneak("b.txt", "");
    repo.run("git switch -q main && git push origin topic")
        .exits(0)
        .says("differs from what is checked at b.txt");
}

#[test]
fn a_gate_that_reads_the_index_at_a_push_does_not_see_what_is_only_staged() {
    let repo = Repo::with_gate("git show :a.txt | grep good").published();
    repo.sneak("a.txt", "BAD");
    repo.stage("a.txt", "good");
    repo.write("a.txt", "BAD");
    repo.run("git push").blocked_by("gate").says("a gate calls git");
}

#[test]
fn a_failure_that_git_misled_a_gate_into_is_not_shown_and_stops_nothing() {
    for (misled, change) in [
        ("git show :a.txt | grep good", "echo BAD >a.txt && git add a.txt && git restore -s HEAD a.txt"),
        ("! git diff --cached --quiet", "true"),
    ] {
        let repo = Repo::with_policy(&format!(
            "gates: [{{ name: misled, run: '{misled}' }}, {{ name: slow, run: sleep 0.3 }}]"
        ))
        .published();
        repo.sneak("b.txt", "");
        repo.ok(change);
        repo.run("git anchors check --rev HEAD --fail-fast").exits(0).says("✓ slow").omits("✗");
    }
}

#[test]
fn a_failure_in_the_copy_is_shown_while_another_gate_runs_there() {
    let repo = Repo::with_policy(
        "gates: [{ name: quick, run: 'false' }, { name: slow, run: 'until grep -q quick $WORLD/said; do sleep 0.05; done', timeout: 20s }]",
    );
    repo.run("touch notes && git anchors check --staged >../said").exits(1);
    assert!(repo.read("../said").contains("✓ slow"));
}

#[test]
fn after_a_gate_has_changed_a_file_each_gate_runs_only_once_more() {
    let repo = Repo::with_policy(
        "gates: [{ name: reads, run: 'echo >>$WORLD/count' }, { name: writes, run: 'echo changed >a.txt' }]",
    );
    repo.run("git anchors check").blocked_by("writes").says("files changed while commands ran: a.txt");
    assert_eq!(repo.read("../count").len(), 2);
}

#[test]
fn each_gate_runs_in_a_copy_that_its_own_policy_prepared() {
    let policy = |word: &str| format!("prepare: echo {word} >made\n{}", gate(&format!("grep {word} made")));
    let repo = Repo::with_policy(&policy("old"));
    repo.sneak(".gitignore", "made");
    repo.stage(".anchors.yml", &policy("new"));
    assert_eq!(repo.run("touch notes && git anchors check --staged --json").states(0), "passed passed");
}

#[test]
fn a_new_gate_with_a_path_of_its_own_is_not_said_to_lack_its_program() {
    let repo = Repo::with_gate("true");
    repo.script("../tools/linter", "true");
    let own = "  - { name: lint, run: 'linter {files}', paths: '*.py', env: { PATH: ../tools } }\n";
    repo.stage(".anchors.yml", &(gate("true") + own));
    repo.ok("git commit -m lint");
}
