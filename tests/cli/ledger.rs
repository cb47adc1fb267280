//! Records are never lost, and never leak.

use crate::harness::{Ran, Repo, column};

fn with_run() -> Repo {
    let repo = Repo::with_gate("true").published();
    repo.ok("git anchors anchor r --goal goal --run true");
    repo
}

fn claims(repo: &Repo) -> Vec<String> {
    let mut claims: Vec<String> = column(&repo.anchors("status r").result(0)["trail"], "claim")
        .split_whitespace()
        .map(String::from)
        .collect();
    claims.sort();
    claims
}

#[test]
fn results_are_real_git_notes_without_output() {
    let repo = Repo::with_gate("echo loud").published();
    repo.ok("git anchors check && git commit --allow-empty -m x");
    assert_eq!(repo.ledger(), "", "results on the worktree and the index stay in the cache");
    repo.ok("git push && git anchors check --rev HEAD --base HEAD~");
    let note = repo
        .origin()
        .ok("git update-ref refs/notes/copy refs/anchors/evidence && git notes --ref copy show main^{tree}");
    assert!(
        note.starts_with(r#"{"v":1,"kind":"result""#) && !note.contains("loud") && note.lines().count() == 1
    );
    assert_eq!(column(&repo.anchors("log").result(0)["records"], "gate"), "gate");
}

#[test]
fn twenty_writers_all_succeed_while_git_packs_and_collects() {
    let repo = with_run();
    let collector =
        repo.spawn("until test -e ../done -o ! -d $WORLD; do git pack-refs --all; git gc -q; done");
    let writers: Vec<_> = (10..30)
        .map(|writer| repo.spawn(&format!("git anchors claim r {writer}a && git anchors claim r {writer}b")))
        .collect();
    for writer in writers {
        Ran::of(writer).exits(0);
    }
    repo.write("../done", "");
    Ran::of(collector);
    assert_eq!(claims(&repo).len(), 40);
    assert_eq!(repo.ok("git fsck --no-dangling && git rev-list --count refs/anchors/runs"), "1");
}

#[test]
fn an_object_that_git_drops_in_silence_is_written_again() {
    let repo = with_run();
    // As happens when `git gc` removes an empty folder at the wrong moment.
    let drop_new_blob = r"git cat-file --batch-check --batch-all-objects | grep blob | grep -vFf $WORLD/before |
        sed -E 's,^(..)([^ ]*).*,.git/objects/\1/\2,' | xargs rm && rm $WORLD/before";
    let git = repo.ok("git cat-file --batch-check --batch-all-objects >../before && command -v git");
    repo.script(
        "../bin/git",
        &format!("{git} \"$@\" || exit\ncase $* in *unpack-objects*) test ! -e $WORLD/before || {{ {drop_new_blob}; }};; esac"),
    );
    repo.ok("git-anchors claim r kept && test ! -e ../before && git fsck --no-dangling");
    assert_eq!(claims(&repo), ["kept"]);
}

#[test]
fn clones_that_publish_at_once_lose_nothing() {
    let repo = with_run();
    repo.ok("git anchors sync");
    let clones = ["b", "c", "d", "e"].map(|name| (name, repo.teammate(name)));
    let syncs = clones
        .each_ref()
        .map(|(name, clone)| clone.spawn(&format!("git anchors claim r {name} && git anchors sync")));
    for sync in syncs {
        Ran::of(sync).exits(0);
    }
    repo.ok("git anchors claim r a && git fetch --prune");
    assert_eq!(claims(&repo), ["a", "b", "c", "d", "e"]);
}

#[test]
fn a_rewound_or_deleted_remote_loses_nothing() {
    for damage in
        ["git update-ref refs/anchors/runs refs/anchors/runs~", "git update-ref -d refs/anchors/runs"]
    {
        let repo = with_run();
        repo.ok("git anchors sync && git anchors claim r kept && git anchors sync");
        repo.origin().ok(damage);
        repo.run("git anchors sync").exits(0).says("rewound");
        repo.origin().ok(damage);
        repo.ok("git fetch --prune && git anchors sync");
        assert_eq!(claims(&repo.teammate("later")), ["kept"]);
    }
}

#[test]
fn a_dry_run_another_remote_or_an_opt_out_publishes_nothing() {
    let repo = Repo::with_gate("true").published();
    repo.ok("git commit --allow-empty -m x && git init -q --bare ../other.git && git remote add other ../other.git");
    repo.ok("git push --dry-run && git push -n && git -c alias.try='push -vn' try && git push other main && git -c anchors.publish=false push");
    assert_eq!(repo.origin().ledger() + &repo.at("../other.git").ledger(), "");
}

#[test]
fn private_work_does_not_leave_with_a_push_of_something_else() {
    let repo =
        Repo::with_policy("gates: [{ name: gate, run: 'cat *.txt', review: { ask: Good? } }]").published();
    repo.ok("git switch -qc private && echo PRIVATE >private.txt && git add -A && git commit -m x && git anchors check --rev HEAD");
    repo.ok("git anchors anchor private --goal PRIVATE --run 'cat *.txt' && git anchors prove private && git anchors close private");
    repo.ok("git anchors review private.txt --findings PRIVATE && git switch -q main && echo PRIVATE >untracked.txt");
    repo.ok("git anchors review untracked.txt --findings PRIVATE && git anchors check && echo new >a.txt && git anchors review a.txt");
    repo.run("git commit -am public && git push").exits(0).says("Published 2 records");
    assert!(!repo.origin().ok("git cat-file --batch-all-objects --batch | tr -d '\\0'").contains("PRIVATE"));
}

#[test]
fn a_remote_that_refuses_the_ledger_still_gets_the_branch() {
    let repo = Repo::with_gate("true").published();
    repo.script("../origin.git/hooks/update", "case $1 in refs/anchors/*) exit 1;; esac");
    repo.run("git commit --allow-empty -m x && git push").exits(0).says("no records were published");
    assert_eq!(repo.origin().ok("git rev-parse main"), repo.ok("git rev-parse main"));
    repo.anchors("sync").refused("RemoteUnreachable");
    repo.run("rm ../origin.git/hooks/update && git anchors sync").exits(0).says("published 1 record");
}

#[test]
fn a_clone_that_never_fetched_says_so() {
    let repo = with_run();
    repo.ok("git anchors sync");
    let clone = repo.clone_as("clone", "");
    for command in ["status", "log", "findings", "map", "review --pending"] {
        clone.anchors(command).refused("LedgerNotFetched").says("sync --fetch");
    }
    clone.anchors("status r").says("sync --fetch");
    assert_eq!(
        column(&clone.run("git anchors sync --fetch >/dev/null && git anchors status").result(0), "slug"),
        "r"
    );
}

#[test]
fn a_malformed_record_is_reported_and_a_newer_one_leaves_its_subject_undecided() {
    let repo = with_run();
    let run = repo.anchors("claim r honest").result(0)["id"].as_str().unwrap().to_owned();
    repo.ok("git anchors sync");
    repo.origin().tamper("runs", &run, "tee $WORLD/note; echo junk; sed -n s/honest/altered/p $WORLD/note");
    repo.run("git anchors claim r more && git anchors sync").exits(0).says("2 malformed records");
    assert_eq!(claims(&repo.teammate("other")), ["honest", "more"]);
    repo.origin().tamper("runs", &run, r#"cat; echo '{"v":3}'"#);
    repo.ok("git anchors sync");
    repo.anchors("status r").refused("NewerFormat").exits(3);
}

#[test]
fn a_corrupt_cache_and_a_lock_left_by_a_kill_need_nobody() {
    let repo = with_run();
    repo.ok("git anchors check && git anchors status && git anchors claim r one");
    repo.ok("find .git/anchors/cache -type f -exec sh -c 'head -c 5000 /dev/urandom >$0' {} ';' && touch -t 202001010000 .git/refs/anchors/runs.lock");
    repo.ok(
        "git anchors claim r two && git anchors check && rm -r .git/anchors/cache && git gc -q --prune=now",
    );
    assert_eq!(claims(&repo), ["one", "two"]);
}

#[test]
fn a_write_that_does_not_fit_on_the_disk_is_not_acknowledged() {
    let repo = with_run();
    repo.run("trap '' XFSZ; ulimit -f 0; git anchors claim r lost").refused("Io").exits(3);
    repo.ok("git anchors claim r kept && git fsck");
    assert_eq!(claims(&repo), ["kept"]);
}

#[test]
fn a_ledger_of_format_1_opens_whole() {
    let repo = Repo::unborn("");
    repo.ok(&format!(
        "git fast-import --quiet <{}/tests/cli/fixtures/format-1.export && git reset -q --hard",
        env!("CARGO_MANIFEST_DIR")
    ));
    let written = repo.ledger_text().lines().filter(|line| line.starts_with('{')).count();
    repo.ok("git init -q --bare ../origin.git && git remote add origin ../origin.git && git push -q origin main work");
    // One more links the run to its branch.
    repo.run("git anchors sync --all")
        .exits(0)
        .says(&format!("published {} records", written + 1))
        .omits("malformed");
    let run = repo.run("git switch -q work && git anchors status refund").result(0);
    assert_eq!(column(&run["criteria"], "status"), "done superseded done done");
    assert_eq!(
        (&run["closed"]["abandoned"], &run["trail"][0]["claim"], &run["criteria"][0]["fields"]["ticket"]),
        (&false.into(), &"[redacted]".into(), &7.into())
    );
    assert_eq!(column(&repo.anchors("findings --all").result(0)["findings"], "state"), "dismissed open");
    let verified = repo.anchors("verify").result(0);
    assert_eq!(column(&verified["gates"], "state"), "passed passed passed passed overruled");
    assert_eq!(
        (column(&verified["gates"], "signed_by").as_str(), &verified["to_review"]),
        ("fixture fixture fixture fixture fixture", &0.into())
    );
}

#[test]
fn a_fetch_in_the_middle_of_a_write_hides_nothing() {
    let repo = with_run();
    repo.ok("git anchors sync");
    repo.teammate("other").ok("git anchors claim r theirs && git anchors sync");
    // Signing comes between reading the ledger and writing it.
    repo.script("../bin/ssh-keygen", "git fetch -q; for last; do :; done; echo signature >\"$last.sig\"");
    repo.ok("git -c anchors.signingKey=key anchors claim r ours");
    assert_eq!(claims(&repo), ["ours", "theirs"]);
}

#[test]
fn results_of_a_push_that_did_not_publish_are_kept_until_they_go() {
    let repo = Repo::with_gate("true").published();
    let quiet_push = "echo more >>a.txt && git commit -qam x && git -c anchors.publish=false push -q";
    let results = |repo: &Repo, revision: &str| {
        column(&repo.anchors(&format!("log {revision}")).result(0)["records"], "passed")
    };
    repo.ok(&format!("{quiet_push} && git gc -q --prune=now && rm -r .git/anchors/cache"));
    assert_eq!(results(&repo, "HEAD"), "true");
    repo.run("git anchors doctor").says("only this clone holds");
    // Any other write takes them into the ref, and a publication takes them along.
    repo.ok("git anchors anchor r --goal goal --run true");
    assert_eq!(repo.ledger_text().matches(r#""kind":"result""#).count(), 1);
    repo.run(&format!("{quiet_push} && git anchors sync")).says("published 3 records");
    let other = repo.teammate("other");
    assert_eq!([results(&other, "HEAD"), results(&other, "HEAD~")], ["true", "true"]);
    assert_eq!(repo.ok("ls .git/anchors/journal"), "");
}

#[test]
fn the_journal_is_searched_like_the_ref_and_its_damage_is_reported() {
    let repo = Repo::with_gate("true").published();
    let quiet_push = "echo more >>a.txt && git commit -qam x && git -c anchors.publish=false push -q";
    let line = repo.ok(&format!("{quiet_push} && git anchors log"));
    repo.ok(&format!("git anchors redact {} && {quiet_push}", &line[..10]));
    repo.run("echo junk >.git/anchors/journal/$(git rev-parse HEAD^{tree}) && git anchors sync")
        .exits(0)
        .says("is left out");
    repo.run("git anchors doctor").says("nothing to publish");
}

#[test]
fn a_private_record_in_a_newer_format_does_not_leave() {
    let repo = Repo::with_gate("true").published();
    repo.ok("git switch -qc private && git commit -q --allow-empty -m x");
    let run = repo.anchors("anchor r --goal g --run true").result(0)["id"].as_str().unwrap().to_owned();
    repo.tamper("runs", &run, r#"cat; echo '{"v":3,"note":"PRIVATE"}'"#);
    repo.run("git switch -q main && git commit -q --allow-empty -m y && git push").says("Published");
    assert!(!repo.origin().ledger_text().contains("PRIVATE"));
}

#[test]
fn a_lost_record_in_a_newer_format_goes_back() {
    let repo = with_run();
    let run = repo.anchors("status r").result(0)["id"].as_str().unwrap().to_owned();
    repo.ok("git anchors sync");
    repo.origin().tamper("runs", &run, r#"cat; echo '{"v":3,"note":"NEWER"}'"#);
    repo.ok("git anchors sync --fetch");
    repo.origin().ok("git update-ref -d refs/anchors/runs");
    repo.ok("git anchors sync");
    assert!(repo.origin().ledger_text().contains("NEWER"));
}

#[test]
fn a_remote_that_is_pushed_to_elsewhere_is_not_tried_for_minutes() {
    let repo = with_run();
    repo.ok("git init -q --bare ../elsewhere.git && git config remote.origin.pushurl ../elsewhere.git");
    repo.ok("git anchors sync && git anchors claim r more");
    repo.anchors("sync").refused("RemoteUnreachable").says("than a fetch does");
}
