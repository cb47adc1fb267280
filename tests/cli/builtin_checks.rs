//! The built-in letter checks, and `types`.

use crate::harness::Repo;

fn using(keys: &str) -> Repo {
    Repo::with_policy(&format!("gates: [{{ use: {keys} }}]")).published()
}

/// In two parts, so that this file holds no key.
fn key() -> String {
    format!("-----BEGIN {} KEY-----\nAAAA\n", "OPENSSH PRIVATE")
}

#[test]
fn each_check_blocks_what_is_staged_and_passes_its_repair() {
    for (id, break_it, repair) in [
        ("trailing-whitespace", "echo 'a ' >f", "echo a >f"),
        ("end-of-file-fixer", "printf a >f", "echo a >f"),
        ("mixed-line-ending", r"printf 'a\r\nb\n' >f", r"printf 'a\r\nb\r\n' >f"),
        ("check-added-large-files", "head -c 512001 /dev/zero >f", "head -c 512000 /dev/zero >f"),
        ("check-merge-conflict", "echo '<<<<<<< HEAD' >f", r"printf 'Heading\n=======\n' >f"),
        ("check-case-conflict", "mkdir A.TXT && touch A.TXT/f", "mv A.TXT b"),
        ("check-symlinks", "ln -s gone f", "mkdir d && ln -s .. d/up && ln -sf d/up/a.txt f"),
        ("check-json", "echo '{' >f.json", "echo '{}' >f.json"),
        ("check-yaml", "echo 'a: [' >f.yml", "echo 'a: []' >f.yml"),
        ("check-toml", "echo 'a =' >f.toml", "echo 'a = 1' >f.toml"),
        ("no-commit-to-branch", "touch f", "git switch -c work"),
    ] {
        let repo = using(id);
        repo.run(&format!("{break_it} && git add -A && git commit -m x")).blocked_by(id);
        repo.ok(&format!("{repair} && git add -A && git commit -m x && git anchors verify"));
    }
}

#[test]
fn the_fixes_reach_the_commit_and_leave_unstaged_edits_and_binaries_alone() {
    let repo = Repo::with_policy(
        "gates: [{ use: trailing-whitespace, autofix: true, args: --markdown-linebreak-ext=md }, { use: end-of-file-fixer, autofix: true }]",
    );
    repo.stage("a.md", "break   \n1\n2\n3\n4\nend \t\n\n");
    repo.stage("b.dat", "\0 \n\n");
    repo.write("a.md", "break   \n1\n2\nunstaged\n3\n4\nend \t\n\n");
    repo.run("git commit -m x").exits(0).says("fixed a.md");
    assert_eq!(repo.run("git show HEAD:a.md HEAD:b.dat").stdout, "break  \n1\n2\n3\n4\nend\n\0 \n\n");
    assert_eq!(repo.read("a.md"), "break  \n1\n2\nunstaged\n3\n4\nend\n");
}

#[test]
fn a_fix_of_the_worktree_can_be_undone() {
    let repo = using("trailing-whitespace");
    repo.write("new", "only here \n");
    let undo = repo.anchors("fix").result(0)["undo"].as_str().unwrap().to_owned();
    assert_eq!(repo.read("new"), "only here\n");
    repo.ok(&undo);
    assert_eq!(repo.read("new"), "only here \n");
}

#[test]
fn a_key_that_a_later_commit_removed_stops_the_push_and_the_server() {
    let repo = using("detect-private-key");
    repo.origin().ok("git anchors init");
    repo.sneak("id", &key());
    repo.ok("git rm -q id && git commit -m remove");
    repo.run("git push").blocked_by("detect-private-key").says("id:1: in ").says("replace it too");
    repo.run("git push --no-verify").blocked_by("detect-private-key");
    repo.anchors("verify").result(1);
}

#[test]
fn what_was_there_before_blocks_only_with_all_files() {
    let repo = Repo::unborn("");
    repo.write("old.json", "{");
    repo.write("fixture", "<<<<<<< ours\n");
    repo.ok("head -c 600000 /dev/urandom >large && git add -A && git commit -m old");
    let repo = repo.adopt(
        "gates: [{ use: check-json }, { use: check-merge-conflict }, { use: check-added-large-files }]",
    );
    repo.ok("git init -q --bare ../new.git && git push ../new.git main");
    let repo = repo.published();
    repo.ok("echo more >>fixture && git mv large moved && git commit -am x");
    assert_eq!(repo.anchors("check --all-files").states(1), "failed passed passed");
    repo.write("old.json", "{}");
    assert_eq!(repo.anchors("check --all-files").states(0), "passed passed passed");
}

#[test]
fn a_text_that_is_too_large_to_read_is_refused_and_not_passed() {
    let repo = using("detect-private-key");
    repo.run("yes | head -c 34000000 >huge && git anchors check").exits(1).says("too large to check");
}

#[test]
fn a_wrong_id_argument_or_type_is_named() {
    for (keys, problem) in [
        ("use: check-jsn", "check-json"),
        ("use: check-json, args: --sort", "--sort"),
        ("use: check-json, autofix: true", "has no fix"),
        ("name: a, run: b, types: pyhton", "python"),
        ("name: a, run: b, split: true", "{files}"),
    ] {
        let repo = Repo::unborn("");
        repo.write(".anchors.yml", &format!("gates: [{{ {keys} }}]"));
        repo.anchors("check").refused("InvalidConfig").says(problem);
    }
}

#[test]
fn types_go_by_name_and_by_shebang() {
    let repo = Repo::with_policy(
        "gates: [{ name: py, types: python, run: 'echo {files} >$WORLD/given' }, { name: sh, types: shell, forbid: BAD }]",
    );
    repo.write("a.py", "BAD");
    repo.write("bin/tool", "#!/usr/bin/env python3\nBAD\n");
    repo.write("notes", "BAD\n");
    assert_eq!(repo.anchors("check").states(0), "passed skipped");
    assert_eq!(repo.read("../given"), "a.py bin/tool\n");
    repo.script("run", "BAD");
    assert_eq!(repo.anchors("check").states(1), "passed failed");
}
