//! The result cache, the kept copy, and fixes.

use crate::harness::{Repo, gate};

const COUNT: &str = "echo >>$WORLD/count";

fn runs(repo: &Repo) -> usize {
    repo.read("../count").len()
}

#[test]
fn what_passed_in_check_does_not_run_again_at_commit_reword_or_push() {
    let repo = Repo::with_gate(COUNT).published();
    repo.ok("echo new >b.txt && git anchors check && git add -A && git commit -m x && git commit --amend -m y && git push");
    assert_eq!(runs(&repo), 1);
    repo.ok("git anchors check --fresh && git anchors verify");
    assert_eq!(runs(&repo), 3);
}

#[test]
fn failures_uncached_gates_and_changed_programs_run_again() {
    for policy in [gate(&format!("{COUNT}; false")), gate(COUNT) + "    cache: false"] {
        let repo = Repo::with_policy(&policy);
        repo.run("git anchors check; git anchors check");
        assert_eq!(runs(&repo), 2);
    }
    let repo = Repo::with_gate("LEVEL=1 linter");
    repo.script("../bin/linter", "true");
    repo.ok("git anchors check");
    repo.script("../bin/linter", "false");
    repo.run("git anchors check").exits(1);
}

#[test]
fn inputs_narrow_what_a_pass_depends_on() {
    let repo = Repo::with_policy(&(gate(COUNT) + "    inputs: '*.txt'"));
    repo.ok("git anchors check && touch notes.md && git anchors check");
    assert_eq!(runs(&repo), 1);
    repo.ok("touch b.txt && git anchors check");
    assert_eq!(runs(&repo), 2);
}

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
fn quick_gates_in_a_large_worktree_still_see_only_the_snapshot() {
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

const TIDY: &str = r#"gates:
  - name: tidy
    paths: "*.txt"
    run: "! grep -q ugly {files}"
    fix: 'for f in {files}; do sed s/ugly/tidy/ "$f" >"$f.new" && mv "$f.new" "$f"; done'
"#;

#[test]
fn fix_repairs_the_worktree_and_leaves_the_index() {
    let repo = Repo::with_policy(TIDY);
    repo.stage("a.txt", "ugly\n");
    repo.run("git commit -m x").blocked_by("tidy").says("git anchors fix --staged");
    assert_eq!(repo.ok("git anchors fix >/dev/null && cat a.txt && git show :a.txt"), "tidy\nugly");
}

#[test]
fn autofix_keeps_unstaged_edits_unstaged() {
    let repo = Repo::with_policy(&format!("{TIDY}    autofix: true"));
    repo.stage("a.txt", "ugly\n2\n3\n4\n");
    repo.write("a.txt", "ugly\n2\n3\nunstaged\n");
    repo.ok("git commit -m x");
    assert_eq!(
        (repo.ok("git show HEAD:a.txt"), repo.read("a.txt")),
        ("tidy\n2\n3\n4".into(), "tidy\n2\n3\nunstaged\n".into())
    );
    for commit in ["git commit -qam x", "git commit -qm x a.txt"] {
        assert_eq!(
            repo.ok(&format!(
                "echo ugly >>a.txt && {commit} && git status --short && git show HEAD:a.txt | tail -n 1"
            )),
            "tidy"
        );
    }
}

#[test]
fn a_fix_that_conflicts_with_an_unstaged_edit_leaves_the_file_alone() {
    let repo = Repo::with_policy(&format!("{TIDY}    autofix: true"));
    repo.stage("a.txt", "ugly\n");
    repo.write("a.txt", "ugly, and unstaged\n");
    repo.run("git anchors fix --staged").exits(1).says("conflicts");
    repo.run("git commit -m x").blocked_by("tidy");
    assert_eq!(repo.ok("git show :a.txt && cat a.txt"), "ugly\nugly, and unstaged");
}

#[test]
fn what_a_killed_fixer_wrote_is_dropped() {
    let repo = Repo::with_policy(&(gate("true") + "    fix: ': >a.txt; kill -KILL $$'\n    autofix: true"));
    assert_eq!(
        repo.ok("echo precious >a.txt && git commit -qam x && cat a.txt && git show HEAD:a.txt"),
        "precious\nprecious"
    );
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
