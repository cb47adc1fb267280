//! What a clone keeps for itself takes little disk, and is there when it is needed.

use crate::harness::Repo;

fn kilobytes(repo: &Repo, folder: &str) -> usize {
    repo.ok(&format!("du -sk {folder} | cut -f1")).parse().unwrap()
}

#[test]
fn a_check_writes_no_object_and_a_dump_is_never_kept() {
    let repo = Repo::with_policy(
        "gates: [{ name: a, run: 'true', review: { ask: Good? } }, { name: b, forbid: BAD }]",
    );
    let objects = || repo.ok("find .git/objects -type f | sort");
    let before = objects();
    repo.ok("head -c 6000000 /dev/urandom >dump && echo new >b.txt && git anchors check && git anchors check --rev HEAD");
    assert_eq!(objects(), before);
    repo.ok("git anchors anchor r --goal g --run true && echo more >>dump && git anchors prove r");
    assert!(kilobytes(&repo, ".git") < 1000);
}

#[test]
fn a_listing_of_uncommitted_files_is_brought_up_to_date_and_not_made_again() {
    let repo = Repo::with_policy("gates: [{ name: look, paths: src, review: { ask: Good? } }]");
    let listings = || repo.ok("cksum .git/anchors/cache/v1/listings/standing-*");
    repo.write("src/deep/one.txt", "one");
    assert_eq!(repo.anchors("check").result(0)["to_review"], 1);
    let before = listings();
    repo.write("src/deep/two.txt", "two");
    assert_eq!(repo.anchors("check").result(0)["to_review"], 2);
    assert_eq!(listings(), before);
}

#[test]
fn a_read_only_git_folder_does_not_stop_a_check() {
    let repo = Repo::with_policy(
        "gates: [{ name: a, run: '! grep BAD *.txt', review: { ask: Good? } }, { name: b, forbid: BAD }]",
    )
    .published();
    repo.teammate("other").ok("git anchors review a.txt && git anchors sync");
    repo.ok("git fetch -q && echo BAD >b.txt && chmod -R a-w .git");
    // Root overrides permissions unless it gives that up.
    let as_user =
        "$(test $(id -u) != 0 || echo setpriv --bounding-set=-dac_override --inh-caps=-dac_override)";
    repo.ok(&format!("! {as_user} touch .git/written"));
    let checked = repo.run(&format!("{as_user} git anchors check --json"));
    repo.ok("chmod -R u+w .git");
    let result = checked.result(1);
    assert_eq!(crate::harness::column(&result["gates"], "state"), "failed failed");
    assert_eq!(result["to_review"], 2);
}

#[test]
fn a_file_that_git_filters_is_checked_as_git_would_store_it() {
    let repo = Repo::with_policy("gates: [{ name: gate, forbid: BAD }]");
    repo.sneak(".gitattributes", "*.txt text eol=crlf\n");
    repo.write("b.txt", "BAD\r\n");
    assert_eq!(repo.anchors("check").states(1), "failed");
}

#[test]
fn many_records_on_one_run_take_disk_in_proportion() {
    let repo = Repo::with_policy("gates: []").published();
    repo.ok("git anchors anchor r --goal g --run true");
    repo.ok("for i in $(seq 100); do git anchors claim r $(head -c 5000 /dev/urandom | base64 -w0 | tr -d /+) >/dev/null; done");
    // The claims take 650 KB, and a version of the note for each would take 25 MB.
    assert!(kilobytes(&repo, ".git") < 5000);
    repo.ok("git anchors sync && test -z \"$(ls .git/anchors/journal-runs)\"");
    assert_eq!(repo.teammate("other").anchors("status r").result(0)["trail"].as_array().unwrap().len(), 100);
}

#[test]
fn old_outputs_and_snapshots_go_but_not_what_open_work_or_a_last_review_needs() {
    let repo = Repo::with_policy("gates: [{ name: look, paths: b.txt, review: { ask: Good? } }]").published();
    repo.ok("echo closed >c.txt && git anchors anchor done --goal g --run 'echo output-1' && git anchors prove done && git anchors close done");
    repo.ok("rm c.txt && echo reviewed >b.txt && git anchors review b.txt && echo start >b.txt");
    repo.with_body(
        "anchor open",
        "{ goal: g, criteria: [{ max_changed_lines: 2 }, { run: echo output-2 }] }",
    )
    .result(0);
    repo.ok("git anchors prove open && echo now >b.txt && git gc -q --prune=now");
    repo.ok("find .git/anchors/kept -type f -exec touch -t 202001010000 {} + && git anchors claim open note");

    assert_eq!(repo.ok("cat .git/anchors/kept/outputs/* | grep -o 'output-.'"), "output-2");
    repo.ok("test -z \"$(find .git/anchors/kept/objects -name $(echo closed | git hash-object --stdin | cut -c3-))\"");
    repo.run("git anchors review --diff b.txt").says("-reviewed");
    repo.run("git anchors status open --text").says("changed since: b.txt");
    repo.ok("git anchors prove open");
}
