//! Which gates are in force, which of them are skipped, and what they are given.

use crate::harness::{NO_BAD, Repo, column, gate};

#[test]
fn a_gate_with_targets_is_skipped_until_one_of_them_changes() {
    let repo = Repo::with_policy(
        "gates: [{ name: run, paths: a.txt, run: 'false' }, { name: few, paths: a.txt, count: good, max: 0 }]",
    );
    assert_eq!(repo.run("touch other && git anchors check --json").states(0), "skipped skipped");
    assert_eq!(repo.anchors("check --all-files").states(1), "failed failed");
    assert_eq!(repo.run("echo more >>a.txt && git anchors check --json").states(1), "failed failed");
}

#[test]
fn a_commit_gives_its_own_files_even_one_that_it_puts_back() {
    let repo = Repo::with_gate("echo {files} >$WORLD/given").published();
    repo.ok("git switch -qc work && echo more | tee -a a.txt >b.txt && git add -A && git commit -m both");
    repo.ok("git checkout -q main a.txt && git commit -m back");
    assert_eq!(repo.read("../given"), "a.txt\n");
}

#[test]
fn a_gate_that_only_head_has_binds_the_commit_that_removes_it() {
    let repo = Repo::with_policy("gates: []").published();
    repo.ok("git switch -qc work");
    repo.sneak(".anchors.yml", &gate(NO_BAD));
    repo.run("echo 'gates: []' >.anchors.yml && echo BAD >a.txt && git commit -am x")
        .blocked_by("gate")
        .says("(HEAD's gate)");
}

#[test]
fn a_policy_that_is_only_on_disk_holds_only_while_git_has_none() {
    let untrack =
        "git rm -q --cached .anchors.yml && echo 'gates: [{ name: loose, run: false }]' >.anchors.yml";
    let in_force = |repo: &Repo| column(&repo.anchors("check --staged").result(0)["gates"], "from");
    let at_base = Repo::with_gate("true");
    at_base.ok(untrack);
    assert_eq!(in_force(&at_base), "base");

    let at_head = Repo::unborn("");
    at_head.sneak("a.txt", "good");
    let at_head = at_head.published_without_init().adopt(&gate("true"));
    at_head.ok(untrack);
    assert_eq!(in_force(&at_head), "head");
    at_head.anchors("check --rev origin/main").refused("NoPolicy");
}

#[test]
fn hooks_pass_a_branch_that_has_no_policy() {
    let repo = Repo::with_gate("true");
    repo.ok("git switch -q --orphan pages && git commit --allow-empty -m pages");
    repo.ok("git init -q --bare ../origin.git && git -C ../origin.git anchors init && git push ../origin.git pages");
    repo.anchors("check").refused("NoPolicy");
}

#[test]
fn a_gate_starts_only_after_the_one_that_it_waits_for() {
    let repo = Repo::with_policy(
        "gates: [{ name: build, run: 'sleep 0.3; touch $WORLD/built' }, { name: use, run: 'test -e $WORLD/built', after: build }]",
    );
    let gates = &repo.anchors("check --gate use").result(0)["gates"];
    assert_eq!((column(gates, "name"), column(gates, "next")), ("build use".into(), "null null".into()));
}

#[test]
fn a_runs_criteria_bind_only_the_worktree() {
    let repo = Repo::with_policy("gates: [{ name: proven, closed_run: true }]");
    assert_eq!(repo.anchors("check").states(0), "skipped");
    repo.with_body("anchor r", "{ goal: g, criteria: [{ untouched: a.txt }] }").result(0);
    repo.stage("a.txt", "changed");
    for (flags, names) in [("", "proven r/c1"), ("--staged", "proven"), ("--stage commit", "proven")] {
        assert_eq!(column(&repo.anchors(&format!("check {flags}")).result(1)["gates"], "name"), names);
    }
}

#[test]
fn a_closed_run_covers_its_change_although_the_next_is_open() {
    let repo = Repo::with_policy("gates: [{ name: proven, closed_run: true }]");
    repo.ok(
        "git anchors anchor r --goal g --run true && touch b && git anchors prove r && git anchors close r",
    );
    assert_eq!(
        repo.run("git anchors anchor next --goal g --run true >&2 && git anchors check --json").states(0),
        "passed"
    );
}

#[test]
fn more_gates_than_run_at_once_each_get_their_own_result() {
    let many =
        (0..40).map(|number| format!("- {{ name: g{number}, run: 'echo {number}; exit {}' }}\n", number % 2));
    let odd =
        "- { name: hangs, run: sleep 600, timeout: 300ms }\n- { name: lost, run: 'true', dir: nowhere }\n";
    let repo = Repo::with_policy(&format!("gates:\n{odd}{}", many.collect::<String>()));
    let gates = &repo.anchors("check").result(1)["gates"];
    assert_eq!(column(gates, "state"), format!("error error{}", " passed failed".repeat(20)));
    assert_eq!(gates[41]["output"], "39\n");
}

#[test]
fn a_change_that_adds_a_gate_runs_it_and_older_files_only_warn() {
    let repo = Repo::with_policy("gates: []").published();
    repo.ok("git switch -qc work");
    let verify_with = |keys: &str| {
        repo.sneak(".anchors.yml", &format!("gates: [{{ name: gate, paths: '*.txt', {keys} }}]"));
        repo.anchors("verify")
    };
    assert_eq!(verify_with("run: 'false'").states(1), "failed");
    assert_eq!(verify_with("count: good, max: 0").states(1), "failed");
    assert_eq!(verify_with("run: 'no-such-linter {files}'").states(3), "error");
    assert_eq!(verify_with("run: 'grep good {files}'").states(0), "passed");
    assert_eq!(verify_with("run: 'sed -i s/good/fixed/ {files}'").states(0), "failed");
    assert_eq!(repo.read("a.txt"), "good\n");
    verify_with("run: '! grep -H good {files}'").exits(0).says("a.txt:good");
    repo.run("git push origin work").exits(0).says("does not block");
    repo.sneak("b.txt", "good");
    repo.run("git push origin work").blocked_by("gate");
}

#[test]
fn a_change_to_a_gates_script_runs_it_and_all_files_covers_its_settings() {
    let repo = Repo::unborn("");
    repo.write("lint.sh", "! grep -f words \"$@\"");
    repo.write("words", "BAD");
    let repo = repo.adopt(
        "gates: [{ name: all, paths: '*.txt', run: sh lint.sh a.txt }, { name: each, paths: '*.txt', run: 'sh lint.sh {files}' }]",
    );
    let repo = repo.published();
    repo.sneak("words", "good");
    assert_eq!(repo.anchors("verify").states(0), "skipped skipped");
    assert_eq!(repo.anchors("verify --all-files").states(1), "failed failed");
    repo.sneak("lint.sh", "false");
    assert_eq!(column(&repo.anchors("verify").result(1)["gates"], "blocks"), "true false");
}

#[test]
fn a_pattern_for_the_files_of_a_submodule_sees_its_bump() {
    let repo = Repo::with_policy(
        "gates: [{ name: a, untouched: vendor/lib/ }, { name: b, untouched: 'vendor/lib/**' }, \
         { name: c, untouched: vendor/lib/src }, { name: d, untouched: '*.c' }, { name: e, untouched: [vendor, '!vendor/lib/'] }]",
    );
    let bump =
        "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendor/lib && git commit -qnm bump";
    repo.ok(bump);
    let repo = repo.published();
    repo.ok(bump);
    assert_eq!(repo.anchors("verify").states(1), "failed failed failed skipped skipped");
}

#[test]
fn forbid_and_count_read_utf16_and_latin1() {
    let repo = Repo::with_policy(
        "gates: [{ name: a, forbid: 'password.*=$' }, { name: b, count: '^password.*=', max: 0 }, { name: c, max_changed_lines: 2 }]",
    );
    let text = "first\r\npassword_clé =\r\nlast\r\n";
    let utf16 =
        |to_bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect();
    let latin1: Vec<u8> = text.chars().map(|c| u8::try_from(c).unwrap()).collect();
    for content in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), latin1] {
        std::fs::write(repo.dir.join("settings"), content).unwrap();
        let result = repo.anchors("check").result(1);
        assert_eq!(column(&result["gates"], "state"), "failed failed failed");
        assert_eq!(result["gates"][0]["details"][0]["line"], 2);
    }
}

#[test]
fn any_number_of_edited_renames_adds_only_the_edited_lines() {
    let repo = Repo::unborn("");
    let content = |package: &str, number: usize| {
        format!("package {package};\n// TODO\nclass F{number};\nend of {number}\n")
    };
    for number in 0..1200 {
        repo.write(&format!("old/F{number}.java"), &content("old", number));
    }
    let repo = repo.adopt("gates: [{ name: a, forbid: TODO }, { name: b, max_changed_lines: 2400 }]");
    repo.ok("rm -r old");
    for number in 0..1200 {
        let name = if number % 2 == 0 { "F" } else { "Renamed" };
        repo.write(&format!("new/{name}{number}.java"), &content("new", number));
    }
    assert_eq!(repo.anchors("check").states(0), "passed passed");
    repo.write("new/More.java", &content("new", 1));
    assert_eq!(repo.anchors("check").states(1), "failed failed");
}
