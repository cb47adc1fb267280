//! `init`, `uninstall` and `doctor`, beside other hooks.

use crate::harness::{NO_BAD, Repo, column, gate};

#[test]
fn hooks_that_were_there_keep_running_with_their_input() {
    let repo = Repo::unborn("");
    repo.write(
        ".git/hooks/shared.sh",
        "echo \"${0##*/} $1 $(cut -d' ' -f1)\" >>$WORLD/log; test ! -e $WORLD/veto",
    );
    for hook in ["pre-commit", "pre-push"] {
        repo.script(&format!(".git/hooks/{hook}"), ". \"$(dirname \"$0\")/shared.sh\"");
    }
    let before = repo.ok("ls .git/hooks && cat .git/hooks/pre-push");
    let repo = repo.adopt(&gate(NO_BAD)).published();
    repo.ok("rm ../log && git commit --allow-empty -m x && git push");
    assert_eq!(repo.read("../log"), "pre-commit  \npre-push origin refs/heads/main\n");
    repo.run("touch ../veto && git commit --allow-empty -m x").exits(1);
    repo.sneak("a.txt", "BAD");
    repo.run("rm ../veto && git push").blocked_by("gate");
    repo.ok("git anchors uninstall && git push");
    assert_eq!(repo.ok("ls .git/hooks && cat .git/hooks/pre-push"), before);
    assert!(!repo.has(".git/hooks.before-anchors") && !repo.read(".git/config").contains("anchors"));
}

#[test]
fn husky_gets_a_line_in_the_users_own_files() {
    let repo = Repo::unborn("");
    let generated =
        "own=\"$(dirname \"$(dirname \"$0\")\")/${0##*/}\"; test ! -f \"$own\" || sh -e \"$own\" \"$@\"";
    for hook in ["pre-commit", "pre-merge-commit", "commit-msg", "pre-push"] {
        repo.script(&format!(".husky/_/{hook}"), generated);
    }
    let own = "cat >>$WORLD/log\nexit 0\n";
    repo.write(".husky/pre-push", own);
    repo.ok("git config core.hooksPath .husky/_");
    let repo = repo.adopt(&gate(NO_BAD)).published();
    repo.run("echo BAD >a.txt && git commit -am x").blocked_by("gate");
    repo.run("git commit -qanm x && git push").blocked_by("gate");
    assert!(repo.read("../log").starts_with("refs/heads/main"));
    repo.ok("mkdir ../bare && for tool in git sh dirname; do ln -s $(command -v $tool) ../bare/; done");
    repo.run("git config --unset anchors.binary && PATH=$WORLD/bare git commit --allow-empty -m x")
        .exits(1)
        .says("needs git-anchors. Install it");
    repo.ok("git anchors doctor && git anchors uninstall");
    assert_eq!(
        (
            repo.read(".husky/pre-push").as_str(),
            repo.ok("LC_ALL=C ls .husky; git diff HEAD~ -- .husky/_").as_str()
        ),
        (own, "_\npre-push")
    );
}

#[test]
fn another_managers_folder_is_left_alone() {
    let repo = Repo::unborn("");
    let ran = repo.run("git config core.hooksPath $WORLD/shared && git anchors init");
    if repo.run("git hook list pre-commit").code > 1 {
        ran.exits(1).says("git anchors hook NAME");
    } else {
        ran.exits(0).says("by its configuration");
    }
    assert!(!repo.has("../shared"));
}

#[test]
fn a_hook_finds_the_binary_under_a_bare_path_and_blocks_when_it_is_gone() {
    let repo = Repo::with_gate("true");
    repo.ok("mkdir ../apps ../bare && cp \"$(command -v git-anchors)\" ../apps/ && ../apps/git-anchors init && ln -s \"$(command -v git)\" ../bare/");
    let commit = "PATH=$WORLD/bare git commit --allow-empty -m x";
    repo.run(commit).exits(0).says("✓ gate");
    repo.run(&format!("rm ../apps/git-anchors && {commit}")).exits(1).says("git-anchors is gone");
}

#[test]
fn the_starter_policy_fits_the_project() {
    for (files, gates) in [
        ("touch Cargo.toml", "cargo-fmt, cargo-test"),
        (
            r#"touch pnpm-lock.yaml && echo '{"scripts":{"lint":"x","test":"y"}}' >package.json"#,
            "pnpm-lint, pnpm-test",
        ),
        (
            "mkdir tests && printf 'name = \"%s\"\\n' ruff pytest >uv.lock && echo '[tool.ruff]' >pyproject.toml",
            "ruff, pytest",
        ),
        ("touch go.mod", "gofmt, go-vet, go-test"),
    ] {
        let repo = Repo::unborn("");
        for program in ["cargo", "cargo-fmt", "pnpm", "uv", "go", "gofmt"] {
            repo.script(&format!("../bin/{program}"), "true");
        }
        repo.run(&format!("{files} && anchors init"))
            .exits(0)
            .says(&format!("check-case-conflict, {gates}\n"));
    }
}

#[test]
fn the_starter_policy_has_no_command_that_cannot_start() {
    let repo = Repo::unborn("");
    repo.script("../bin/python3", "exit 1");
    repo.run("mkdir tests && touch setup.py && anchors init").exits(0).says("no gate for pytest");
    assert!(!repo.read(".anchors.yml").contains("pytest"));
    repo.ok("git add -A && git commit -m first");
}

#[test]
fn a_hooks_folder_that_is_a_link_keeps_working_and_stays_as_it_is() {
    let repo = Repo::unborn("");
    repo.script("githooks/pre-commit", "test ! -e $WORLD/veto");
    repo.ok("rm -r .git/hooks && ln -s ../githooks .git/hooks");
    let repo = repo.adopt(&gate(NO_BAD));
    assert_eq!(repo.ok("git anchors init >/dev/null && git status --porcelain"), "");
    repo.run("touch ../veto && git commit --allow-empty -m x").exits(1);
    repo.run("rm ../veto && echo BAD >a.txt && git commit -am x").blocked_by("gate");
    repo.script("githooks/post-commit", "touch $WORLD/later");
    repo.ok("git commit -anm x && test -e ../later && git anchors uninstall");
    assert_eq!(repo.ok("readlink .git/hooks && ls githooks"), "../githooks\npost-commit\npre-commit");
}

#[test]
fn doctor_finds_what_is_wrong() {
    let repo = Repo::with_policy("gates: [{ name: lint, run: no-such-linter, paths: '*.typo' }]").published();
    repo.ok("rm .git/hooks/pre-push");
    let steps = repo
        .anchors("doctor")
        .says("pre-push")
        .says("`*.typo` matches no file")
        .says("no-such-linter")
        .result(1);
    assert_eq!(column(&steps["steps"], "state"), "problem ok warning problem ok ok ok");
    repo.run("git anchors check").exits(0).says("matches no file");
}

#[test]
fn a_husky_hook_that_is_only_a_shebang_gets_our_line_below_it() {
    let repo = Repo::unborn("");
    repo.write(".husky/pre-commit", "#!/bin/sh");
    repo.ok("git config core.hooksPath .husky/_ && git anchors init");
    let hook = repo.read(".husky/pre-commit");
    assert_eq!(hook.lines().next(), Some("#!/bin/sh"));
    assert!(hook.lines().nth(1).unwrap().contains("git-anchors"));
}

#[test]
fn a_husky_hook_that_is_not_utf8_keeps_its_bytes() {
    let repo = Repo::with_gate("true");
    repo.ok(r"mkdir .husky && printf '#!/bin/sh\necho caf\351\n' >.husky/pre-commit && cp .husky/pre-commit ../before");
    repo.ok("git anchors init && grep -q git-anchors .husky/pre-commit");
    repo.ok("git anchors uninstall && cmp .husky/pre-commit ../before");
}

#[test]
fn a_hook_that_only_mentions_anchors_is_not_taken_for_a_call_of_ours() {
    for message in ["this hook checks YAML anchors", "YAML anchors: the hook is content"] {
        let repo = Repo::unborn("");
        repo.script(".git/hooks/pre-commit", &format!("echo '{message}'"));
        let repo = repo.adopt(&gate(NO_BAD));
        repo.run("echo BAD >a.txt && git commit -am x").says(message).blocked_by("gate");
    }
}

#[test]
fn a_hook_whose_message_ends_like_a_call_of_ours_still_gets_the_gates() {
    let repo = Repo::unborn("");
    repo.script(".git/hooks/pre-commit", r#"echo "checking anchors in hook $0""#);
    let repo = repo.adopt("gates: [{ name: todo, forbid: TODO }]");
    repo.stage("b.txt", "TODO");
    repo.run("git commit -m x").blocked_by("todo");
}
