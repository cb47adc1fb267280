//! What the kept copy holds beside the snapshot. `tests/real/toolchains.sh` does this with real tools.

use crate::harness::{Ran, Repo, gate, wait_until};

const IGNORED: &str = "node_modules\ndist\n.env\n.env.local\n.npmrc\nvendor\n";
/// Like most builds, it adds outputs and never removes one.
const BUILD: &str = "mkdir -p dist && cp src/* dist && sh -e dist/main.sh";

/// With a stray file, so that every commit is checked in the copy.
fn with_stray(policy: &str) -> Repo {
    let repo = Repo::with_policy(policy);
    repo.sneak(".gitignore", IGNORED);
    repo.write("stray", "");
    repo
}

fn commit(repo: &Repo) -> Ran {
    repo.run("echo more >>a.txt && git add a.txt && git commit -m x")
}

#[test]
fn an_output_does_not_stand_in_for_a_deleted_source() {
    for policy in [gate(BUILD), gate("sh -e dist/main.sh") + &format!("install: {BUILD}")] {
        let repo = with_stray(&policy);
        repo.sneak("src/util.sh", "true");
        repo.sneak("src/main.sh", ". dist/util.sh");
        commit(&repo).exits(0);
        repo.run("git rm -q src/util.sh && git commit -m x")
            .exits(1)
            .says("blocked by gate")
            .says("cannot open dist/util.sh");
    }
}

#[test]
fn verify_drops_outputs_and_fresh_drops_everything() {
    let repo = with_stray(
        &(gate("mkdir -p dist; echo >>dist/runs; cat dist/runs >$WORLD/runs")
            + "install: echo >>$WORLD/installs"),
    );
    let counts = || [repo.read("../runs").len(), repo.read("../installs").len()];
    commit(&repo).exits(0);
    commit(&repo).exits(0);
    assert_eq!(counts(), [2, 1]);
    repo.ok("git anchors verify");
    assert_eq!(counts(), [1, 1]);
    repo.ok("git anchors check --staged --fresh");
    assert_eq!(counts(), [1, 2]);
}

#[test]
fn the_install_runs_again_for_a_manifest_and_what_it_left_outlives_the_outputs() {
    let install = "mkdir -p vendor; cat Gemfile .npmrc >vendor/list; test $HUSKY = 0; echo >>$WORLD/installs";
    let repo = with_stray(
        &(gate("cp vendor/list $WORLD; test ! -e vendor/out; touch vendor/out") + "install: " + install),
    );
    repo.write(".npmrc", "registry\n");
    repo.sneak("Gemfile", "one\n");
    repo.sneak("b.txt", "");
    commit(&repo).exits(0);
    repo.ok("git rm -q b.txt && git commit -m x");
    assert_eq!(repo.read("../installs").len(), 1);
    repo.stage("Gemfile", "two\n");
    commit(&repo).exits(0);
    assert_eq!(repo.read("../list"), "two\nregistry\n");
}

#[test]
fn a_failed_install_is_the_error_of_the_gates_that_needed_it_and_the_next_try_starts_clean() {
    let install =
        "test ! -e vendor; mkdir vendor; test -e $WORLD/online || { echo no route to the registry; exit 7; }";
    let repo = with_stray(&format!(
        "{}  - {{ name: lines, forbid: BAD }}\ninstall: '{install}'",
        gate("test -d vendor")
    ));
    commit(&repo)
        .blocked_by_error_in("gate")
        .says("exit 7")
        .says("no route to the registry")
        .says("try again");
    assert_eq!(repo.anchors("check --staged").states(3), "error passed");
    repo.ok("touch ../online && git commit -m x");
}

#[test]
fn an_install_ends_with_us_and_leaves_nothing_that_is_trusted() {
    let install = "test ! -e vendor; mkdir vendor; test -e $WORLD/pid || { echo $$ >$WORLD/pid; sleep 600; }; touch vendor/whole";
    for victim in ["us", "the install"] {
        let repo = with_stray(&(gate("test -f vendor/whole") + "install: " + install));
        let check = repo.spawn("exec git-anchors check --staged");
        wait_until(|| repo.has("../pid") && repo.read("../pid").ends_with('\n'));
        if victim == "us" {
            repo.ok(&format!("kill -s KILL {}", check.id()));
            assert_ne!(Ran::of(check).code, 0);
            wait_until(|| repo.run("ps -o stat= -p $(cat ../pid) | grep -v Z").code != 0);
        } else {
            repo.ok("kill -s KILL -- -$(cat ../pid)");
            Ran::of(check).exits(3).says("exit 137");
        }
        commit(&repo).exits(0);
    }
}

#[test]
fn env_files_are_copied_for_their_owner_alone_and_never_for_verify() {
    let repo =
        with_stray(&gate("ls -l .env web/.env.local | cut -c 1-10 >$WORLD/modes; cat .env >$WORLD/seen"));
    repo.sneak("web/package.json", "{}");
    repo.write("web/.env.local", "");
    for value in ["A=1", "A=22"] {
        repo.write(".env", value);
        commit(&repo).exits(0);
        assert_eq!(repo.read("../seen"), value);
    }
    assert_eq!(repo.read("../modes"), "-rw-------\n-rw-------\n");
    repo.run("git anchors verify").exits(1).says("ignored paths: .env");
    repo.ok("rm .env");
    commit(&repo).blocked_by("gate");
}

#[test]
fn packages_are_copied_while_the_manifests_agree_and_installed_when_they_differ() {
    let repo = with_stray(&(gate("cat node_modules/dep/version >$WORLD/seen") + "link: node_modules"));
    repo.script("../bin/npm", "echo \"$1\" >>$WORLD/calls; mkdir -p node_modules/dep; cp package-lock.json node_modules/dep/version");
    repo.sneak("package.json", "{}");
    repo.sneak("package-lock.json", "one");
    repo.write("node_modules/dep/version", "mine");
    commit(&repo).exits(0).omits("installs");
    assert_eq!(repo.read("../seen"), "mine");

    repo.stage("package-lock.json", "two");
    repo.write("package-lock.json", "one");
    commit(&repo).exits(0).says("installs its own dependencies: npm ci");
    repo.write("node_modules/other/index.js", "");
    commit(&repo).exits(0);
    assert_eq!(repo.ok("cat ../calls ../seen node_modules/dep/version"), "ci\ntwomine");
}

#[test]
fn what_a_packages_own_scripts_build_is_built_from_the_snapshot() {
    let repo = with_stray(&gate("grep -q good node_modules/code"));
    repo.script("../bin/npm", "test \"$*\" = 'run prepare' && cp code node_modules");
    repo.sneak("package.json", r#"{ "scripts": { "prepare": "build", "postinstall": "husky" } }"#);
    repo.sneak("code", "good");
    repo.write("node_modules/dep/index.js", "");
    commit(&repo).exits(0);
    repo.stage("code", "BAD");
    commit(&repo).blocked_by("gate");
}

#[test]
fn a_nested_worktree_never_passes_on_the_sources_of_the_one_around_it() {
    let repo =
        Repo::with_gate("grep -q good node_modules/lib/code || grep -q good ../../node_modules/lib/code");
    repo.sneak(".gitignore", "node_modules\nnested");
    repo.sneak("package.json", "{}");
    repo.sneak("lib/code", "good");
    repo.ok("mkdir node_modules && ln -s ../lib node_modules/lib && git worktree add -q nested/work");
    let nested = repo.at("nested/work");
    commit(&nested).exits(0);
    nested.stage("lib/code", "BAD");
    commit(&nested).blocked_by("gate");
}

#[test]
fn nothing_is_written_through_a_link_that_the_snapshot_has() {
    let repo = with_stray(&(gate("true") + "link: vendor/data")).published();
    repo.ok("git switch -qc other && ln -s $WORLD/repo/vendor vendor && git add -f vendor && git commit -qnm link");
    repo.ok("git switch -q main");
    repo.write("vendor/data", "mine");
    repo.run("git push origin other").blocked_by_error_in("gate").says("behind a link");
    assert_eq!(repo.read("vendor/data"), "mine");
}

#[test]
fn a_link_among_the_linked_files_does_not_lead_back_to_the_users_file() {
    let repo = with_stray(&(gate("grep mine vendor/file; echo theirs >vendor/file") + "link: vendor"));
    repo.ok("mkdir vendor && echo mine >../outside && ln -s ../../outside vendor/file");
    commit(&repo).exits(0);
    assert_eq!(repo.read("../outside"), "mine\n");
}

#[test]
fn a_plain_pip_in_the_install_finds_the_copys_own_environment() {
    let repo = with_stray(&(gate("test -f .venv/installed") + "install: pip install -r requirements.txt"));
    repo.sneak(".gitignore", ".venv");
    repo.script("../bin/pip", "touch $VIRTUAL_ENV/installed");
    repo.script(".venv/bin/python", "for last; do :; done; mkdir $last && touch $last/pyvenv.cfg");
    repo.write(".venv/pyvenv.cfg", "");
    commit(&repo).exits(0);
    assert!(!repo.has(".venv/installed"));
}
