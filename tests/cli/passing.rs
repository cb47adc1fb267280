//! Good content must pass.

use crate::harness::{NO_BAD, Repo, gate};

#[test]
fn what_is_not_being_committed_does_not_count() {
    let repo = Repo::with_gate(NO_BAD);
    repo.stage("a.txt", "fine");
    repo.ok("echo BAD >a.txt && echo BAD >later && git add -N later && git commit -m x");
    assert_eq!(repo.ok("git show HEAD:a.txt && cat a.txt"), "fineBAD");
}

#[test]
fn a_push_that_carries_no_code_passes() {
    let repo = Repo::with_gate("false").published();
    repo.ok("git push --no-verify origin main:old && git push origin :old && git push");
    repo.ok("git notes add -m note && git push origin refs/notes/commits");
    repo.ok("git tag blob HEAD:a.txt && git push origin blob");
}

#[test]
fn the_first_push_to_an_empty_remote_passes() {
    let repo = Repo::with_policy(
        "gates: [{ name: gate, run: 'test -f {files}', paths: a.txt }, { name: frozen, untouched: a.txt }]",
    );
    repo.run(
        "git init -q --bare ../origin.git && git remote add origin ../origin.git && git push origin main",
    )
    .exits(0)
    .says("Published 2 records");
}

#[test]
fn one_commit_adds_a_test_and_the_gate_on_it() {
    let repo = Repo::with_policy("gates: []").published();
    repo.write(".anchors.yml", "gates: [{ name: frozen, untouched: test.py }]");
    repo.ok("git switch -qc work && touch test.py && git add -A && git commit -m test");
    repo.ok("echo more >>a.txt && git commit -am work && git push origin work && git anchors verify");
    repo.run("echo pass >test.py && git commit -am weaken").blocked_by("frozen");
    repo.run("git commit -qanm weaken && git anchors verify").exits(1);
}

#[test]
fn nobody_is_blamed_for_what_came_from_upstream() {
    for conflict in [false, true] {
        let repo = Repo::with_policy(
            "gates: [{ name: frozen, untouched: a.txt }, { name: old, run: 'test ! -e new' }]",
        )
        .published();
        let upstream = repo.clone_as("upstream", "");
        upstream.write(".anchors.yml", "gates: [{ name: frozen, untouched: a.txt }]");
        upstream
            .ok("echo theirs | tee a.txt new >both && git add -A && git commit -qm theirs && git push -q");
        repo.ok(&format!(
            "git switch -qc work && echo ours >{} && git add -A && git commit -qm ours && git fetch -q",
            if conflict { "both" } else { "b" }
        ));
        if conflict {
            repo.run("git merge origin/main").exits(1);
            repo.anchors("check --staged").refused("UnmergedIndex");
            repo.ok("git anchors check && echo merged >both && git commit -am merge");
        } else {
            repo.ok("git merge origin/main");
        }
        repo.ok("git push origin work && git anchors verify");
    }
}

#[test]
fn a_backport_is_compared_with_its_release_branch() {
    let repo =
        Repo::with_policy("branches: [main, 'release/*']\ngates: [{ name: frozen, untouched: a.txt }]")
            .published();
    repo.ok("git switch -qc release/1");
    repo.sneak("a.txt", "version 1");
    repo.ok("git push -q --no-verify origin release/1 && git switch -qc backport && touch fix && git add fix && git commit -m fix");
    repo.ok("git push origin backport && git push origin backport:release/1 --dry-run");
    repo.clone_as("ci", "--depth 1 -b backport").ok("git anchors verify");
}

#[test]
fn a_fork_is_verified_against_the_gates_at_the_tip() {
    let repo = Repo::with_gate("true").published();
    let fork = repo.clone_as("fork", "");
    fork.sneak("b.txt", "BAD");
    repo.sneak(".anchors.yml", &format!("{}  - {{ name: newer, forbid: BAD }}\n", gate("true")));
    repo.ok("git push -q --no-verify && git fetch -q ../fork main");
    assert_eq!(repo.anchors("verify FETCH_HEAD --base main --accept-policy").states(1), "passed failed");
    fork.sneak("b.txt", "good");
    repo.ok("git fetch -q ../fork main && git anchors verify FETCH_HEAD --base main");
}

#[test]
fn a_background_child_that_holds_stdout_is_not_waited_for() {
    let repo =
        Repo::with_policy("gates: [{ name: gate, run: 'sleep 600 & echo $! >../child', timeout: 60s }]");
    repo.ok("git commit --allow-empty -m x && kill $(cat ../child)");
}

/// Commits and pushes good and bad content, in the worktree and through the copy.
#[track_caller]
fn works_in(repo: &Repo) {
    repo.stage("a.txt", "BAD\n");
    repo.write("a.txt", "good\n");
    repo.run("git commit -m x").blocked_by("gate");
    repo.stage("a.txt", "fine\n");
    repo.write("a.txt", "BAD\n");
    repo.run("git commit -m x && git restore a.txt && git push").exits(0).says("Published");
    repo.ok("git anchors verify && git anchors anchor r --goal g --run true && git anchors prove r && git anchors close r && git anchors sync");
    repo.ok("git fsck --strict");
}

#[test]
fn every_kind_of_repository_works() {
    let policy = gate(&format!("{NO_BAD} && git status >/dev/null"));
    works_in(&Repo::unborn("--object-format=sha256").adopt(&policy).published());
    works_in(&Repo::unborn("--ref-format=reftable").adopt(&policy).published());
    let repo = Repo::with_policy(&policy).published();
    repo.sneak("far/b.txt", "far away");
    repo.ok("git push -q --no-verify && git -C ../origin.git config uploadpack.allowFilter true");
    for (name, flags, setup) in [
        ("shallow", "--depth 1", "true"),
        ("partial", "--filter=blob:none", "true"),
        ("sparse", "--filter=blob:none --sparse", "git sparse-checkout set --sparse-index near"),
        ("split", "", "git update-index --split-index --index-version 4"),
    ] {
        repo.ok("git -C ../origin.git update-ref -d refs/anchors/runs");
        let clone = repo.clone_as(name, flags);
        clone.ok(&format!("{setup} && git anchors init"));
        clone.sneak("a.txt", name);
        works_in(&clone);
        assert_eq!(clone.ok("git rev-parse --is-shallow-repository") == "true", name == "shallow");
    }
}

#[test]
fn a_sparse_checkout_is_checked_whole() {
    let repo = Repo::with_gate("test -f far/b.txt");
    repo.sneak("far/b.txt", "");
    repo.ok("git sparse-checkout set --sparse-index near && git anchors check --fresh");
}

#[test]
fn the_copy_has_links_modes_line_ends_and_filtered_content_as_a_checkout_does() {
    let repo = Repo::unborn("");
    repo.ok("git config core.autocrlf true && git config filter.up.clean 'tr a-z A-Z' && git config filter.up.smudge 'tr A-Z a-z'");
    repo.ok("echo '*.up filter=up -text' >.gitattributes && echo quiet >b.up && ln -s a.txt link && printf 'x\\r\\n' >dos && touch tool && chmod +x tool");
    let repo = repo
        .adopt(&gate(r#"test -L link && test -x tool && grep -q quiet b.up && test "$(wc -c <dos)" -eq 3"#));
    repo.run("touch dos b.up && git commit --allow-empty -m x").exits(0).omits("kept copy");
    repo.run("touch untracked && git anchors check --staged --fresh").exits(0).says("kept copy");
}

#[test]
fn a_submodule_is_seen_at_its_pinned_commit() {
    let repo = Repo::with_gate("grep -q good lib/code");
    repo.ok("git init -q ../lib && cd ../lib && echo good >code && git add code && git commit -qm lib");
    repo.run("git submodule add -q ../lib lib && git commit -m lib").exits(0).omits("kept copy");
    repo.run("echo BAD >lib/code && git anchors check --staged --fresh").exits(0).says("kept copy");
    repo.run("git -C lib commit -qam bad && git add lib && echo good >lib/code && git commit -m bump")
        .blocked_by("gate");
}

#[test]
fn a_gate_that_only_reports_does_not_block() {
    let repo = Repo::with_policy("gates: [{ name: lint, run: 'echo ugly; false', blocking: false }]");
    repo.run("git commit --allow-empty -m x").exits(0).says("ugly").says("does not block");
}

#[test]
fn gates_run_side_by_side_in_their_folder_with_unmixed_output() {
    let repo = Repo::with_policy(
        r#"x-meet: &meet
  run: 'touch $WORLD/$ME; until test -e $WORLD/$OTHER; do sleep 0.05; done; for i in 1 2 3; do echo $ME; done; false'
  timeout: 60s
gates:
  - { name: last, run: 'test -e $WORLD/one && test -f {files} && git cat-file -e {base}', after: one, dir: sub, paths: "sub/*" }
  - { <<: *meet, name: one, env: { ME: one, OTHER: two } }
  - { <<: *meet, name: two, env: { ME: two, OTHER: one } }"#,
    );
    repo.write("sub/b.txt", "");
    let result = repo.anchors("check").result(1);
    assert_eq!(crate::harness::column(&result["gates"], "state"), "failed passed failed");
    assert_eq!(crate::harness::column(&result["gates"], "output"), "one\none\none\n null two\ntwo\ntwo\n");
}

#[test]
fn upstreams_files_are_not_ours_in_a_merge_or_in_a_forks_sync() {
    let repo =
        Repo::with_policy("gates: [{ name: gate, run: '! grep BAD {files}', paths: '*.txt' }]").published();
    repo.clone_as("upstream", "")
        .ok("git clone -q --bare . ../fork.git && echo BAD >a.txt && git commit -qam theirs && git push -q");
    repo.ok("git switch -qc work && touch b.txt && git add b.txt && git commit -m ours && git fetch -q && git merge origin/main");
    repo.ok("git remote add fork ../fork.git && git push fork origin/main:main");
}

#[test]
fn an_image_that_holds_a_pattern_by_chance_has_no_lines() {
    let repo = Repo::with_policy("gates: [{ name: lines, forbid: XXX }, { name: few, count: XXX, max: 0 }]");
    repo.ok(r"printf '\211PNG\0\nXXX\n' >logo.png && git add -A && git commit -m logo");
}
