//! Git's hooks, beside prek and lefthook. Both must be on PATH, as their native binaries.

use crate::measure::{fresh, interleave, time, verdict};
use crate::world::Repo;

/// How many times as fast as the faster peer we mean to be, where gates do nothing.
const GOAL: f64 = 1.2;

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Anchors,
    Prek,
    Lefthook,
    /// The floor: a hook that only starts the gates' commands and takes one look at the tracked files.
    Floor,
    /// The least that our promises take, from git's own commands: the staged tree's id, or a look after the gates.
    Plumbing,
    /// No hooks at all.
    Bare,
}

struct Contender {
    tool: Tool,
    repo: Repo,
    /// Five files to stage, and one to leave unstaged, spread over the tree.
    files: Vec<String>,
}

impl Contender {
    fn new(tool: Tool, repo: Repo) -> Self {
        let listed = repo.sh("git ls-files -s | grep ^100644 | cut -f2 | grep -E '[.](txt|c)$'");
        let files = listed.lines().step_by(listed.lines().count() / 6).take(6).map(String::from).collect();
        repo.publish();
        repo.sh("git config anchors.publish false");
        Self { tool, repo, files }
    }

    /// Each gate does nothing but leave a mark, and each tool may run them in parallel.
    fn configure(&self, gates: usize, markers: bool) {
        let each = |line: &dyn Fn(usize, String) -> String| {
            (0..gates)
                .map(|gate| line(gate, format!("touch {}/{gate}", self.repo.outside("ran").display())))
                .collect::<Vec<_>>()
                .concat()
        };
        let (file, settings, install) = match self.tool {
            Tool::Anchors if markers => (
                ".anchors.yml",
                "gates: [{ name: markers, count: '^(<{7}|>{7}) ', max: 0 }]".to_owned(),
                "true",
            ),
            Tool::Prek if markers => {
                let hook = "{ id: check-merge-conflict, args: [--assume-in-merge] }";
                (".pre-commit-config.yaml", format!("repos: [{{ repo: builtin, hooks: [{hook}] }}]"), "true")
            }
            Tool::Anchors => (
                ".anchors.yml",
                format!("gates:\n{}", each(&|gate, run| format!("- {{ name: g{gate}, run: {run} }}\n"))),
                "git anchors init",
            ),
            Tool::Prek => {
                let keys = "language: system, pass_filenames: false, always_run: true, priority: 0";
                let hooks = each(&|gate, run| {
                    format!("  - {{ id: g{gate}, name: g{gate}, entry: {run}, {keys} }}\n")
                });
                (
                    ".pre-commit-config.yaml",
                    format!("repos:\n- repo: local\n  hooks:\n{hooks}"),
                    "prek install -t pre-commit -t pre-push",
                )
            }
            Tool::Lefthook => {
                let jobs = format!(
                    "  parallel: true\n  jobs:\n{}",
                    each(&|gate, run| format!("  - {{ name: g{gate}, run: {run} }}\n"))
                );
                (
                    "lefthook.yml",
                    format!("no_auto_install: true\npre-commit:\n{jobs}pre-push:\n{jobs}"),
                    "lefthook install",
                )
            }
            Tool::Floor | Tool::Plumbing => {
                let (seen, rest) = if self.tool == Tool::Floor {
                    ("exit", "git diff --quiet\nwait")
                } else {
                    ("exec git write-tree", "wait\ngit diff --quiet || true")
                };
                let gates = each(&|_, run| format!("{run} &\n"));
                let hook = format!("#!/bin/sh\ntest -e ../seen && {seen}\n{gates}{rest}\n");
                ("hook", hook, "install hook .git/hooks/pre-commit && install hook .git/hooks/pre-push")
            }
            Tool::Bare => ("settings", fresh(), "true"),
        };
        self.repo.sh("git reset -q --hard");
        self.repo.write(file, &settings);
        self.repo.sh(&format!(
            "git add -f {file} && git commit -qnm gates --allow-empty && git push -q --no-verify && {install}"
        ));
    }

    fn stage(&self) {
        let edit = fresh();
        self.files[..5].iter().for_each(|file| self.repo.write(file, &edit));
        time(self.repo.command(&["git", "add", "-f"]).args(&self.files[..5]));
    }

    /// Times a command, and checks how many gates it really ran.
    fn time(&self, words: &[&str], gates: usize) -> f64 {
        // Nobody saves a file and commits in the same tick of the clock.
        std::thread::sleep(std::time::Duration::from_millis(20));
        let took = time(&mut self.repo.command(words));
        let marks = self
            .repo
            .outside("ran")
            .read_dir()
            .unwrap()
            .map(|mark| std::fs::remove_file(mark.unwrap().path()).unwrap());
        assert_eq!(marks.count(), if self.tool == Tool::Bare { 0 } else { gates }, "{words:?}");
        took
    }

    fn pre_commit(&self, gates: usize) -> f64 {
        self.time(&["git", "hook", "run", "pre-commit"], gates)
    }
}

/// With [`Tool::Bare`] among the contenders, this compares what each tool adds to its time.
fn row(
    size: &str,
    work: &str,
    goal: f64,
    contenders: &[&Contender],
    mut turn: impl FnMut(&Contender) -> f64,
) {
    let timings = interleave(contenders, |contender| turn(contender));
    let median = |tool| Some(timings[contenders.iter().position(|it| it.tool == tool)?].median);
    let bare = median(Tool::Bare).unwrap_or(0.0);
    let [ours, prek, lefthook, floor, plumbing] =
        [Tool::Anchors, Tool::Prek, Tool::Lefthook, Tool::Floor, Tool::Plumbing]
            .map(|tool| Some(median(tool)? - bare));
    let (ours, first) = (ours.unwrap(), timings[0].first - bare);
    let ratio = prek.into_iter().chain(lefthook).fold(f64::MAX, f64::min) / ours;
    let [prek, lefthook, floor, plumbing] =
        [prek, lefthook, floor, plumbing].map(|time| time.map_or(String::new(), |time| format!("{time:.1}")));
    println!(
        "| {work} | {size} | {ours:.1} | {first:.0} | {prek} | {lefthook} | {floor} | {plumbing} | {ratio:.2}× | {goal}× {} |",
        verdict(ratio >= goal)
    );
}

fn compare(size: &str, seen_goal: f64, make: impl Fn() -> Repo) {
    let all = [Tool::Anchors, Tool::Prek, Tool::Lefthook, Tool::Floor, Tool::Plumbing, Tool::Bare]
        .map(|tool| Contender::new(tool, make()));
    let tools = &all.each_ref()[..5];
    let configure = |gates, markers| all.iter().for_each(|contender| contender.configure(gates, markers));
    configure(1, false);
    row(size, "pre-commit, new content", GOAL, tools, |it| (it.stage(), it.pre_commit(1)).1);
    row(size, "pre-commit, content already seen", seen_goal, tools, |it| {
        it.repo.write("../seen", "");
        let took = it.pre_commit(usize::from(matches!(it.tool, Tool::Prek | Tool::Lefthook)));
        std::fs::remove_file(it.repo.outside("seen")).unwrap();
        took
    });
    row(size, "pre-commit, an unstaged edit", GOAL, tools, |it| {
        it.stage();
        it.repo.write(&it.files[5], &fresh());
        it.pre_commit(1)
    });
    configure(10, false);
    row(size, "pre-commit, ten gates", GOAL, tools, |it| (it.stage(), it.pre_commit(10)).1);
    configure(1, false);
    row(size, "added to `git commit`", GOAL, &all.each_ref(), |it| {
        (it.stage(), it.time(&["git", "commit", "-qm", "x"], 1)).1
    });
    row(size, "pre-push, not publishing", GOAL, tools, |it| {
        it.stage();
        let line = it.repo.sh("git commit -qnm x && echo refs/heads/main $(git rev-parse HEAD) refs/heads/main $(git rev-parse origin/main)");
        it.repo.write("../refs", &line);
        let took = it.time(
            &["git", "hook", "run", "--to-stdin=../refs", "pre-push", "--", "origin", "../origin.git"],
            1,
        );
        it.repo.sh("git push -q --no-verify");
        took
    });
    publishing(size, &all[0]);
    configure(0, true);
    for (work, flags) in
        [("conflict markers in all files", &[][..]), ("the same, with `--fresh`", &["--fresh"])]
    {
        let ours = [&["git-anchors", "check", "--all-files"], flags].concat();
        row(size, work, GOAL, &[&all[0], &all[1], &all[4]], |it| {
            it.stage();
            let words: &[&str] = match it.tool {
                Tool::Anchors => &ours,
                Tool::Prek => &["prek", "run", "--all-files"],
                _ if flags.is_empty() => &["git", "status"],
                _ => &["sh", "-c", "! git grep --cached -q -e '^<<<<<<< ' -e '^>>>>>>> '"],
            };
            it.time(words, 0)
        });
    }
}

fn publishing(size: &str, ours: &Contender) {
    let timings = interleave(&["anchors.publish=true", "anchors.publish=false"], |setting| {
        ours.stage();
        ours.repo.sh("git commit -qnm x");
        ours.time(&["git", "-c", setting, "push", "-q"], 1)
    });
    println!(
        "| added by publishing, to a local remote | {size} | {:.1} | | | | | | | |",
        timings[0].median - timings[1].median
    );
}

const HEADER: &str = "| work | files | ours, ms | first run | prek | lefthook | floor | plumbing | faster by | goal |\n|---|---|---|---|---|---|---|---|---|---|";

pub fn run() {
    println!("{HEADER}");
    compare("1,000", 3.0, || Repo::with_files(1000));
    compare("30,000", 8.0, || Repo::with_files(30_000));
}

/// `TREE` names a folder with some project's sources.
pub fn on_real_tree() {
    let source = Repo::empty();
    source.sh(&format!("cp -a '{}'/. .", std::env::var("TREE").expect("set TREE to a folder of sources")));
    source.commit_all();
    println!("{HEADER}");
    compare(source.sh("git ls-files | wc -l").trim(), 8.0, || {
        let repo = Repo::empty();
        repo.sh(&format!(
            "rm -rf .git && git clone -q {} . && git remote remove origin && sleep 1 && git status",
            source.dir.display()
        ));
        repo
    });
}
