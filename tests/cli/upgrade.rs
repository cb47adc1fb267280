//! A clone that the version of format 1 last used opens whole. That version wrote the fixture.

use crate::harness::{Repo, column};

fn upgraded() -> Repo {
    let repo = Repo::unborn("");
    repo.ok(&format!(
        "cd .. && rm -r repo && tar -xzf {}/tests/cli/fixtures/format-1-clone.tar.gz --no-same-owner",
        env!("CARGO_MANIFEST_DIR")
    ));
    repo.ok("git anchors init");
    repo
}

#[test]
fn its_runs_findings_outputs_and_reviewed_blobs_are_there_before_and_after_its_first_write() {
    let repo = upgraded();
    for _ in 0..2 {
        let runs = repo.anchors("status").result(0);
        assert_eq!(column(&runs, "slug"), "published private unpublished current");
        assert_eq!(column(&runs, "current"), "false false false true");
        let current = repo.anchors("status current").result(0);
        assert_eq!(current["criteria"][0]["evidence"]["grounded"]["output"], "printed-42");
        assert_eq!(current["criteria"][0]["stale"][0], "notes.txt");
        assert_eq!(column(&repo.anchors("findings").result(0)["findings"], "title"), "PRIVATE Unclear");
        repo.run("git anchors review --diff notes.txt").says("-never committed");
        repo.ok("git anchors claim current later && git reflog expire --expire=now --all && git gc -q --prune=now");
    }
    assert_eq!(repo.ok("git for-each-ref refs/anchors-local"), "");
    repo.ok("grep -rq printed-42 .git/anchors/kept/outputs && git anchors prove current");
}

#[test]
fn its_unpublished_records_go_by_content_and_its_kept_ref_goes_nowhere() {
    let repo = upgraded();
    repo.run("git init -q --bare ../mirror.git && git push --mirror ../mirror.git")
        .exits(1)
        .says("only for this clone");
    repo.ok("git push origin work");
    let published = repo.origin().ledger_text();
    assert!(published.contains("unpublished") && !published.contains("PRIVATE"), "{published}");
}
