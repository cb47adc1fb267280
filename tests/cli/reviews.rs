//! Reviews fall due by blob, and findings end in a failing test and a fix, or a reason.

use crate::harness::{Repo, column};

const POLICY: &str = "gates:\n  - name: rule-fulfilled\n    paths: src\n    review:\n      ask: \"Does each marked snippet do what its rule says?\"\n";
const PAY: &str = "one\ntwo\nthree\nrefund twice\n";

fn repo() -> Repo {
    let repo = Repo::unborn("");
    repo.write("src/pay.go", PAY);
    repo.adopt(POLICY).published()
}

#[track_caller]
fn due(repo: &Repo) -> String {
    column(&repo.anchors("review --pending").result(0)["targets"], "path")
}

fn found(repo: &Repo) -> String {
    let review = "review src/pay.go --gate rule-fulfilled --by agent:vendor/model --findings '### 1. B02 refunds twice (src/pay.go:41) — ...'";
    column(&repo.anchors(review).result(0)["findings"], "id")
}

#[test]
fn a_review_follows_the_content_and_never_blocks() {
    let repo = repo();
    repo.run("git anchors check && git anchors verify").exits(0).says("\n🔍 1 target(s) to review\n");
    repo.ok("anchors review src/pay.go --gate rule-fulfilled --by human:ana");
    repo.run("git mv src/pay.go src/paid.go && git commit -m rename && git push && git anchors check")
        .exits(0)
        .omits("🔍");
    repo.ok("echo more >>src/paid.go && git commit -am edit");
    assert_eq!(due(&repo), "src/paid.go");
    repo.ok("git revert HEAD && git reset -q --soft HEAD~3 && git commit -m squashed");
    assert_eq!(due(&repo), "");
    let windows = repo.clone_as("windows", "-c core.autocrlf=true");
    windows.ok("git anchors sync --fetch && touch src/paid.go");
    assert!(windows.read("src/paid.go").contains('\r') && due(&windows).is_empty());
    repo.write(".anchors.yml", &POLICY.replace("marked", "tagged"));
    assert_eq!(due(&repo), "src/paid.go");
}

#[test]
fn the_smallest_change_comes_first_with_its_diff() {
    let repo = repo();
    repo.ok("seq 100 >src/big.go && printf '\\0\\1' >src/logo.png && cd src && git anchors review pay.go big.go logo.png --by human:ana");
    repo.ok(
        "git add -A && git commit -qm x && echo 101 >>src/big.go && seq 9 >>src/pay.go && seq 3 >src/new.go",
    );
    assert_eq!(due(&repo), "src/big.go src/new.go src/pay.go");
    repo.run("cd src && git anchors review --pending")
        .says("since human:ana")
        .says("git anchors review big.go --gate rule-fulfilled --diff");
    repo.run("git anchors review src/big.go --diff").says(" 100\n+101").omits("\n 50\n");
    repo.terminal("GIT_PAGER='sed s/^/paged:/' git anchors review src/big.go --diff")
        .exp_string("paged:+101")
        .unwrap();
    repo.ok("git add src/new.go src/pay.go && git commit -qm x");
    assert_eq!(
        column(&repo.anchors("review --pending --since HEAD").result(0)["targets"], "path"),
        "src/big.go"
    );
}

#[test]
fn many_targets_stay_readable_and_are_recorded_in_one_write() {
    let repo = repo();
    (0..1000).for_each(|number| repo.write(&format!("src/many/{number}.go"), &number.to_string()));
    assert!(
        repo.ok("git anchors review --pending").lines().count() < 40
            && repo.ok("git anchors map").lines().count() < 200
    );
    let trace = repo.run("GIT_TRACE=1 GIT_TRACE2=$WORLD/trace git anchors review src/many/*.go").exits(0);
    assert_eq!(
        (repo.read("../trace").matches("cmd_name update-ref").count(), due(&repo).as_str()),
        (1, "src/pay.go"),
        "{}",
        trace.said
    );
}

#[test]
fn the_walk_shows_each_diff_and_takes_findings_in_the_editor() {
    let repo = repo();
    repo.ok("echo a >src/a.go && seq 2 >src/b.go");
    repo.script("../bin/editor", "printf '### 1. First\\n### 2. Second\\n' >>\"$1\"");
    let mut terminal = repo.terminal("GIT_EDITOR=editor git anchors review");
    for (shown, answer) in [("+a", "r"), ("+2", "s"), ("+refund twice", "f")] {
        assert!(terminal.exp_string("[q]uit: ").unwrap().contains(shown));
        terminal.send_line(answer).unwrap();
    }
    terminal.exp_string("exit=0").unwrap();
    assert_eq!(
        (due(&repo), column(&repo.anchors("findings").result(0)["findings"], "title")),
        ("src/b.go".into(), "First Second".into())
    );
}

#[test]
fn a_finding_is_seen_elsewhere_followed_across_a_rename_and_resolved_by_a_failing_test() {
    let repo = repo();
    let id = found(&repo);
    repo.ok("git commit --allow-empty -m x && git push");
    let other = repo.teammate("other");
    other.ok("git mv src/pay.go src/refund.go && echo five >>src/refund.go && git commit -am rename");
    assert_eq!(column(&other.anchors("findings").result(0)["findings"], "path"), "src/refund.go");
    // The test sits in the target itself, so it must be seen to fail before the fix.
    other.ok("echo '! grep -q ^refund.twice src/refund.go' >>src/refund.go");
    let resolve = format!("resolve {id} --run 'tail -n 1 src/refund.go | sh'");
    assert_eq!(other.anchors(&resolve).result(1)["state"], "open");
    other.ok("sed 's/^refund twice/refund once/' src/refund.go >t && mv t src/refund.go");
    assert_eq!(other.anchors(&resolve).result(0)["state"], "resolved");
    other.ok("git commit -am fix && git push");
    assert_eq!(
        column(&repo.run("git fetch -q && git anchors findings --all --json").result(0)["findings"], "state"),
        "resolved"
    );
}

#[test]
fn a_test_that_never_failed_resolves_nothing() {
    let repo = repo();
    let id = found(&repo);
    repo.run(&format!("git anchors resolve {id} --run 'test -e $WORLD/flaky || ! touch $WORLD/flaky'"))
        .exits(1);
    repo.run(&format!("git anchors resolve {id} --run 'test -e $WORLD/flaky || ! touch $WORLD/flaky'"))
        .exits(1)
        .says("on the earlier code too");
    repo.run(&format!("git anchors resolve {id} --run later")).exits(1).says("no failing test");
    repo.script("../bin/later", "true");
    repo.write("src/pay.go", "refund once\n");
    for test in ["true", "later"] {
        repo.run(&format!("git anchors resolve {id} --run {test}")).exits(1).says("on the earlier code too");
    }
    repo.run(&format!("git anchors resolve {id} --run 'grep -q once src/pay.go'"))
        .exits(0)
        .says("failed on the earlier code");
    assert_eq!(repo.read("src/pay.go"), "refund once\n");
}

#[test]
fn two_clones_keep_both_reviews_and_the_map_shows_them() {
    let repo = repo();
    let other = repo.teammate("other");
    let id = found(&repo);
    other.ok("git anchors review src/pay.go --by human:ana && git anchors sync");
    repo.run("echo new >src/new.go && git anchors sync && git anchors map")
        .says("src/  2 targets  1 reviewed  1 to review  1 open finding");
    repo.ok(&format!("git anchors dismiss {id} --reason 'The caller locks'"));
    repo.anchors(&format!("dismiss {id} --reason again")).refused("FindingClosed");
    repo.run("git anchors map src/pay.go")
        .says("human:ana")
        .says("agent:vendor/model")
        .says("dismissed: The caller locks");
}

#[test]
fn bad_input_is_refused_with_the_choices_and_records_nothing() {
    let repo = repo();
    for (arguments, kind, choice) in [
        ("review src/pay.go src/pya.go", "NotATarget", "did you mean `src/pay.go`"),
        ("review a.txt", "NotATarget", "src/pay.go"),
        ("review src", "NotATarget", "not folders"),
        ("review ../outside", "NotATarget", "outside"),
        ("review src/pya.go --diff", "NotATarget", "src/pay.go"),
        ("review src/pay.go --gate rule", "UnknownGate", "rule-fulfilled"),
        ("review src/pay.go --by ana", "Usage", "human:NAME"),
        ("review src/pay.go --findings ' '", "SchemaViolation", "blank"),
        ("review src/pay.go --findings -", "SchemaViolation", "blank"),
        ("dismiss 0123456789 --reason x", "UnknownFinding", "findings"),
    ] {
        repo.anchors(arguments).refused(kind).says(choice);
    }
    assert_eq!(repo.ledger(), "");
}

#[test]
fn a_finding_is_filed_on_the_target_whose_whole_path_it_names() {
    for (title, expected) in [
        ("src/a.tsx:3 leaks", "src/a.tsx"),
        ("src/a.ts.map is stale, as is src/a.tsx.", "src/a.tsx"),
        ("src/a.ts leaks, unlike src/a.tsx", "src/a.ts"),
    ] {
        let repo = repo();
        repo.write("src/a.ts", "one");
        repo.write("src/a.tsx", "two");
        let review = format!("review src/a.ts src/a.tsx --by human:ana --findings '### 1. {title}'");
        assert_eq!(column(&repo.anchors(&review).result(0)["findings"], "path"), expected, "{title}");
    }
}

fn reviewed_everywhere() -> Repo {
    Repo::with_policy("gates: [{ name: look, paths: '*.txt', review: { ask: Good? } }]")
}

#[test]
fn lines_that_came_after_the_diff_was_read_do_not_count_as_reviewed() {
    let repo = reviewed_everywhere();
    repo.ok("git anchors review a.txt --diff --by human:first && echo unseen >>a.txt");
    repo.anchors("review a.txt").refused("StaleSnapshot").says("review a.txt --diff");
    repo.ok("git anchors review --diff --by human:second");
    repo.anchors("review a.txt --by human:first").refused("StaleSnapshot");
    repo.ok("git anchors review a.txt --by human:second");
    repo.ok("git anchors review a.txt --diff --by human:first && git anchors review a.txt --by human:first");
}

#[test]
fn a_finding_on_several_files_must_name_one_and_may_name_its_line() {
    let repo = reviewed_everywhere();
    repo.write("docs/b.txt", "one\ntwo\n");
    repo.anchors("review a.txt docs/b.txt --findings 'It is unclear'")
        .refused("Ambiguous")
        .says("which file");
    repo.anchors("review a.txt docs/b.txt --findings 'See vendor/b.txt'").refused("Ambiguous");
    assert_eq!(repo.ledger(), "");
    repo.ok("git anchors review a.txt docs/b.txt --findings 'b.txt:2 is unclear'");
    repo.run("git anchors findings").says("docs/b.txt:2");
}

#[test]
fn the_branchs_files_come_first_the_rest_is_paged_and_what_has_no_text_is_not_asked_about() {
    let repo = reviewed_everywhere();
    repo.ok(r"for n in $(seq 70); do echo $n >old$n.txt; done; echo >blank.txt; printf '\211PNG\0\377\0' >image.txt");
    repo.ok("git add -A && git commit -qm old");
    let repo = repo.published();
    repo.ok("git switch -qc work && seq 99 >work.txt");

    let first = repo.anchors("review --pending").result(0);
    assert_eq!(
        (&first["targets"][0]["path"], &first["total"], &first["pages"]),
        (&"work.txt".into(), &72.into(), &3.into())
    );
    let pages = ["", "--page 2", "--page 3"]
        .map(|page| column(&repo.anchors(&format!("review --pending {page}")).result(0)["targets"], "path"));
    let all = column(&repo.anchors("review --pending --all").result(0)["targets"], "path");
    assert!(pages.join(" ") == all && !all.contains("blank") && !all.contains("image"), "{all}");
    repo.run("git anchors check").says("72 target(s)");
}

#[test]
fn findings_follow_many_files_that_were_moved_and_edited_at_once() {
    let repo = repo();
    let lines = |number: usize| format!("first {number}\nsecond {number}\nthird {number}\n");
    let mut report = Vec::new();
    for number in 0..200 {
        repo.write(&format!("src/old/{number}.go"), &lines(number));
        report.push(format!("### {number}. wrong in {number}.go:2"));
    }
    repo.write("../report", &report.join("\n"));
    repo.ok("git anchors review src/old/*.go --findings \"$(cat ../report)\"");
    // A second finding, on a later version of one file.
    repo.ok("echo later >>src/old/7.go && git anchors review src/old/7.go --findings 'wrong in 7.go:1' && rm -r src/old");
    for number in 0..200 {
        repo.write(&format!("src/new/{number}.moved"), &(lines(number) + "edit\n"));
    }

    let listed = repo.anchors("findings").result(0);
    let findings = listed["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 201);
    for finding in findings {
        let title = finding["title"].as_str().unwrap();
        let (number, _) = title.strip_prefix("wrong in ").unwrap().split_once('.').unwrap();
        assert_eq!(finding["path"], format!("src/new/{number}.moved"));
    }
}

#[test]
fn a_lone_carriage_return_does_not_split_a_line_of_a_diff() {
    let repo = reviewed_everywhere();
    repo.write("b.txt", "first\rlast\n");
    repo.ok("git anchors review b.txt");
    repo.write("b.txt", "first\rhidden\rlast\n");
    let diff = repo.anchors("review b.txt --diff").result(0)["diff"].clone();
    assert!(diff.as_str().unwrap().ends_with("\n-first\rlast\n+first\rhidden\rlast\n"), "{diff}");
}
