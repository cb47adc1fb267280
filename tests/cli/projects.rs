//! Folders with a policy of their own.

use crate::harness::{Repo, column};

fn repo() -> Repo {
    let repo = Repo::unborn("");
    repo.write("api/.anchors.yml", "gates: [{ name: lint, paths: '*.py', run: '! grep BAD {files}' }]");
    let web = "gates: [{ name: build, run: 'test -e page && ! grep BAD ../../shared/lib', inputs: ../../shared }, { name: test, run: 'true', after: build }]";
    repo.write("packages/web/.anchors.yml", web);
    repo.write("packages/web/page", "");
    repo.write("packages/plain/file", "");
    repo.write("shared/lib", "good");
    repo.adopt("projects: [api, 'packages/*']").published()
}

#[test]
fn a_projects_gates_start_in_its_folder_and_only_for_its_changes() {
    let repo = repo();
    repo.write("top.py", "BAD");
    let gates = repo.anchors("check").result(0)["gates"].clone();
    assert_eq!(column(&gates, "name"), "api:lint packages/web:build packages/web:test");
    assert_eq!(column(&gates, "state"), "skipped skipped skipped");
    repo.write("shared/lib", "BAD");
    assert_eq!(repo.anchors("check").states(1), "skipped failed skipped");
    repo.stage("api/deep/a.py", "BAD");
    repo.at("api").run("git commit -m x").blocked_by("api:lint");
}

#[test]
fn a_change_cannot_weaken_a_projects_gates() {
    let repo = repo();
    repo.sneak("api/a.py", "BAD");
    repo.sneak("api/.anchors.yml", "gates: []");
    repo.run("git anchors verify").blocked_by("api:lint");
    repo.sneak(".anchors.yml", "gates: []");
    repo.run("git anchors verify").blocked_by("api:lint");
}

#[test]
fn a_mistake_is_found_in_its_own_file() {
    let repo = repo();
    repo.write("api/.anchors.yml", "gates:\n  - { name: a, run: b }\n  - { name: c, run: d, after: e }");
    repo.anchors("check").refused("InvalidConfig").says("api/.anchors.yml:3");
    repo.ok("rm api/.anchors.yml");
    repo.anchors("check").refused("InvalidConfig").says("no api/.anchors.yml");
}

#[test]
fn a_policy_that_is_not_listed_is_pointed_out() {
    let repo = repo();
    repo.write("tools/.anchors.yml", "gates: []");
    for command in ["check", "doctor", "init"] {
        repo.run(&format!("git anchors {command}"))
            .says("tools/.anchors.yml is not read")
            .omits("api/.anchors.yml");
    }
}
