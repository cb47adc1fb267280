//! All that was written for a branch goes with its push, and nothing that was written for another.

use std::collections::BTreeSet;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::harness::Repo;

const POLICY: &str = "gates: [{ name: look, review: { ask: Good? } }]";

pub fn published() -> Repo {
    Repo::with_policy(POLICY).published()
}

/// Writes a run and a finding that say `mark`, about a new file of that name, and commits the file.
pub fn work(mark: &str) -> String {
    format!(
        "git anchors anchor {mark} --goal {mark}-goal --run true && echo {mark} >{mark} && \
         git anchors review {mark} --findings {mark}-finding && git add {mark} && git commit -qm change"
    )
}

pub fn arrived(repo: &Repo) -> BTreeSet<String> {
    let text = repo.origin().ledger_text();
    let mark = regex::Regex::new(r"(\w+)-(goal|finding)").unwrap();
    mark.find_iter(&text).map(|found| found.as_str().to_owned()).collect()
}

pub fn marks<S: std::fmt::Display>(names: impl IntoIterator<Item = S>) -> BTreeSet<String> {
    names.into_iter().flat_map(|name| [format!("{name}-goal"), format!("{name}-finding")]).collect()
}

#[test]
fn records_follow_their_branch_wherever_git_takes_it() {
    let move_main = "git switch -q main && echo theirs >other && git add other && git commit -qm change";
    for steps in [
        "echo more >>mine && git commit -qa --amend -m other && git push origin work",
        &format!("{move_main} && git push && git rebase -q main work && git push origin work"),
        "git branch -m renamed && git push origin HEAD",
        "git switch -q main && git branch -m work renamed && git push origin renamed:other",
        "git reset -q --soft main && echo more >>mine && git commit -qam squashed && git push origin work",
        "git switch -q main && git merge -q work && git branch -qd work && git push",
        &format!("{move_main} && git merge -q work && git branch -qd work && git push"),
        &format!(
            "{move_main} && git merge -q --squash work && git commit -qm all && git branch -qD work && echo more >>mine && git commit -qa --amend -m all && git push"
        ),
        &format!("{move_main} && git cherry-pick work && git push"),
        "git switch -q main && git worktree add -q ../linked work && cd ../linked && git push origin work",
        "git tag v1 && git switch -q main && git push origin v1",
        "git push --no-verify origin work && git switch -q main && git anchors sync",
    ] {
        let repo = published();
        repo.ok(&format!("git switch -qc private && {}", work("secret")));
        repo.ok(&format!("git switch -qc work main && {}", work("mine")));
        repo.ok(steps);
        assert_eq!(arrived(&repo), marks(["mine"]), "{steps}");
    }
}

/// Commits one more line of `file`.
pub fn edit(file: &str) -> String {
    format!("echo line >>{file} && git add {file} && git commit -qm {file}")
}

#[test]
fn a_branch_that_only_looks_like_another_takes_none_of_its_records() {
    let open = "git anchors anchor secret --goal secret-goal --run true";
    let close = "git anchors prove secret && git anchors close secret";
    let (bump, hidden, other) = (edit("version"), edit("hidden"), edit("other"));
    for steps in [
        format!(
            "git switch -qc private && {open} && {bump} && {hidden} && git switch -qc work main && {other} && {bump}"
        ),
        format!(
            "git switch -qc private && {open} && {bump} && {hidden} && {close} && git switch -qc work main && {other} && git cherry-pick private~"
        ),
        format!(
            "git switch -qc private && {open} && {hidden} && {bump} && {close} && git switch -qc work main && {other} && git cherry-pick private"
        ),
        format!("{open} && echo more >>a.txt && git stash -q && git switch -qc work && {other}"),
        format!("git switch -qc work && {open} && {hidden} && git switch -qC work main && {other}"),
        format!("git switch -qc work && {open} && {hidden} && git reset -q --hard origin/main && {other}"),
        format!(
            "git switch -qc work && {other} && git branch -c zcopy && git switch -q zcopy && {open} && {hidden}"
        ),
        format!(
            "git switch -qc work && {other} && git branch private && git commit -q --amend -m new && git switch -q private && {open}"
        ),
        format!(
            "git switch -qc work && {open} && git switch -qc private && {hidden} && {close} && git switch -q work && {other}"
        ),
        format!(
            "{open} && git worktree add -q ../linked -b work && cd ../linked && {other} && git anchors sync"
        ),
    ] {
        let repo = published();
        repo.ok(&format!("{steps} && git push origin work"));
        assert_eq!(arrived(&repo), marks::<&str>([]), "{steps}");
    }
}

#[test]
fn a_closed_run_goes_with_its_reworked_commits() {
    let open = "git anchors anchor mine --goal mine-goal --run true";
    let close = "git anchors prove mine && git anchors close mine";
    let change = edit("a.txt");
    for steps in [
        format!(
            "{open} && {change} && git reset -q --soft @~ && git switch -qc work && {change} && {close} && git push origin work"
        ),
        format!(
            "git switch -qc work && {open} && {change} && {close} && git branch -c zcopy && git push origin work"
        ),
        format!(
            "git switch -qc work && {open} && {change} && {close} && git switch -q main && git merge -q --squash work && echo more >>a.txt && git commit -qam all && git push"
        ),
    ] {
        let repo = published();
        repo.ok(&steps);
        assert_eq!(arrived(&repo), ["mine-goal".to_owned()].into(), "{steps}");
    }
}

#[test]
fn a_teammates_amend_keeps_the_branchs_records() {
    let repo = published();
    repo.ok(&format!("git switch -qc work && {} && git push origin work", work("mine")));
    let teammate = repo.teammate("teammate");
    teammate.ok(
        "git switch -q work && echo anew >mine && git commit -qa --amend -m anew && git push -f origin work",
    );
    repo.teammate("lead").run("git anchors report origin/work --text").says("mine-goal").says("mine-finding");
}

#[test]
fn work_in_a_worktree_that_is_gone_arrives_with_its_merge() {
    let repo = published();
    repo.ok(&format!("git worktree add -q ../linked -b work && cd ../linked && {}", work("mine")));
    repo.ok("git merge -q work && git worktree remove ../linked && git branch -qd work && git push");
    assert_eq!(arrived(&repo), marks(["mine"]));
}

#[test]
fn work_that_is_begun_on_main_or_detached_goes_with_its_commits() {
    for start in ["git switch -q main", "git switch -q --detach"] {
        let repo = published();
        repo.ok(&format!("{start} && {}", work("mine").replace("git add", "git switch -qc work && git add")));
        repo.ok("git switch -q main && echo more >>a.txt && git commit -qam other && git push && git anchors sync");
        assert_eq!(arrived(&repo), marks::<&str>([]), "{start}");
        repo.ok("git push origin work");
        assert_eq!(arrived(&repo), marks(["mine"]), "{start}");
    }
}

#[test]
fn a_deleted_branchs_records_do_not_go_with_a_new_one_of_its_name() {
    let repo = published();
    repo.ok(&format!(
        "git switch -qc work && {} && git switch -q main && git branch -qD work",
        work("secret")
    ));
    repo.ok(&format!("git switch -qc work && {} && git push origin work && git anchors sync", work("mine")));
    assert_eq!(arrived(&repo), marks(["mine"]));

    repo.run("git push --mirror origin").exits(1).says("work that is not pushed");
    assert_eq!(arrived(&repo), marks(["mine"]));
    repo.ok("git anchors sync --all && git push --mirror origin");
    assert_eq!(arrived(&repo), marks(["mine", "secret"]));
}

#[test]
fn what_is_written_after_another_branch_has_forked_stays_with_its_own() {
    let repo = published();
    repo.ok(&format!("git switch -qc first && {} && git branch second", work("both")));
    repo.ok("git anchors anchor later --goal later-goal --run true && git anchors review both --findings later-finding");
    repo.ok("git push origin second");
    assert_eq!(arrived(&repo), marks(["both"]));
    repo.ok("git switch -q main && git merge -q first && git push");
    assert_eq!(arrived(&repo), marks(["both", "later"]));
}

#[test]
fn an_abandoned_run_and_a_finding_on_an_edited_file_arrive() {
    let repo = published();
    repo.ok(&format!(
        "git switch -qc work && {} && git anchors close mine --abandon --reason GIVEN-UP",
        work("mine")
    ));
    repo.ok("echo more >>mine && git commit -qam more && git push origin work");
    assert!(arrived(&repo) == marks(["mine"]) && repo.origin().ledger_text().contains("GIVEN-UP"));
}

#[test]
fn a_redaction_goes_alone_and_clears_this_clones_copies() {
    let repo = published();
    repo.ok(&format!("git switch -qc private && {}", work("secret")));
    repo.ok("git switch -qc work main && git anchors anchor r --goal g --run 'echo hunter$((1 + 1))' && git anchors claim r hunter2");
    repo.ok("git anchors prove r && git commit -qm x --allow-empty && git push origin work && git anchors claim r later-goal");
    let records = repo.anchors("log r").result(0)["records"].clone();
    let claim = records.as_array().unwrap().iter().find(|record| record["note"] == "hunter2").unwrap();
    repo.ok(&format!("git anchors redact {} && git gc -q --prune=now", claim["id"]));
    assert!(arrived(&repo).is_empty() && !repo.origin().ledger_text().contains("hunter2"));
    repo.ok("! grep -r hunter2 .git/anchors && ! git cat-file --batch-all-objects --batch | grep -a hunter2");
}

#[test]
fn closed_run_neither_takes_nor_offers_another_branchs_run() {
    let repo = Repo::with_policy("gates: [{ name: proven, closed_run: true, stages: [push] }]").published();
    repo.ok("git switch -qc docs && git anchors anchor r --goal g --run true && echo docs >>a.txt");
    repo.ok("git anchors prove r && git anchors close r && git commit -qam docs && git push origin docs");
    let teammate = repo.teammate("teammate");
    for clone in [&repo, &teammate] {
        let push = clone.run("git switch -qc feature main && echo feature >>a.txt && git commit -qam x && git push origin feature");
        push.blocked_by("proven").omits("prove r");
        clone.run("git anchors prove r --yes && git push origin feature").blocked_by("proven");
    }
}

/// A branch of the simulation, and the marks of all the work that it holds.
struct Branch {
    name: String,
    marks: BTreeSet<String>,
}

fn simulate(seed: u8) {
    let mut source = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut random = |below: usize| source.next_u32() as usize % below;
    let repo = published();
    let mut branches = vec![Branch { name: "main".to_owned(), marks: BTreeSet::new() }];
    let mut expected = BTreeSet::new();
    let mut history = Vec::new();
    for step in 0..45 {
        let chosen = random(branches.len());
        let name = branches[chosen].name.clone();
        let mark = format!("m{step}");
        let main_marks = branches[0].marks.clone();
        let has_own_work = !branches[chosen].marks.is_subset(&main_marks);
        let script = match random(12) {
            0..=2 => {
                branches
                    .push(Branch { name: format!("b{step}"), marks: &main_marks | &[mark.clone()].into() });
                let start = format!("git switch -qc b{step}");
                match random(2) {
                    0 => format!("git switch -q main && {start} && {}", work(&mark)),
                    _ => format!(
                        "git switch -q main && {}",
                        work(&mark).replace("git add", &format!("{start} && git add"))
                    ),
                }
            }
            3 => {
                branches[chosen].marks.insert(mark.clone());
                format!("git switch -q {name} && {}", work(&mark))
            }
            4 if has_own_work => format!("git switch -q {name} && git commit -q --amend -m amended{step}"),
            5 if has_own_work => {
                branches[chosen].marks.extend(main_marks);
                format!("git rebase -q main {name}")
            }
            6 if chosen > 0 => {
                branches[chosen].name = format!("r{step}");
                format!("git branch -m {name} r{step}")
            }
            7 if has_own_work => {
                let merged = branches.remove(chosen);
                branches[0].marks.extend(merged.marks);
                let merge = [
                    format!("git merge -q {name}"),
                    format!("git merge -q --squash {name} && git commit -qm all"),
                ];
                format!("git switch -q main && {} && git branch -qD {name}", merge[random(2)])
            }
            8 if chosen > 0 => {
                branches.remove(chosen);
                format!("git switch -q main && git branch -qD {name}")
            }
            9 => {
                expected.extend(branches[chosen].marks.clone());
                format!("git tag t{step} {name} && git push origin t{step}")
            }
            _ => {
                expected.extend(branches[chosen].marks.clone());
                format!("git push -f origin {name}")
            }
        };
        repo.ok(&script);
        history.push(script);
        assert_eq!(arrived(&repo), marks(&expected), "seed {seed}:\n{}", history.join("\n"));
    }
    assert!(!expected.is_empty(), "seed {seed}");
}

#[test]
fn in_random_histories_exactly_the_pushed_work_arrives() {
    let seeds = std::env::var("SEEDS").map_or(3, |count| count.parse().unwrap());
    (1..=seeds).for_each(simulate);
}
