//! Checks that do real work, beside prek and lefthook: how soon a failure shows, `split`, and the built-in checks.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use crate::measure::{fresh, interleave, time, verdict};
use crate::world::{Repo, file};

const BUILTINS: [&str; 9] = [
    "trailing-whitespace",
    "end-of-file-fixer",
    "mixed-line-ending",
    "check-merge-conflict",
    "detect-private-key",
    "check-case-conflict",
    "check-json",
    "check-yaml",
    "check-toml",
];

/// Ours comes first.
fn row(work: &str, goal: f64, medians: &[f64]) {
    let fastest_peer = medians[1..].iter().copied().fold(f64::MAX, f64::min);
    let ratio = fastest_peer / medians[0];
    let lefthook = medians.get(2).map_or_default(|time| format!("{time:.0}"));
    let met = verdict(ratio >= goal);
    println!("| {work} | {:.0} | {:.0} | {lefthook} | {ratio:.2}× | {goal}× {met} |", medians[0], medians[1]);
}

fn medians<T>(contenders: &[T], turn: impl FnMut(&T) -> f64) -> Vec<f64> {
    interleave(contenders, turn).iter().map(|timing| timing.median).collect()
}

fn configured(files: usize, name: &str, settings: &str, install: &str) -> Repo {
    let repo = Repo::with_files(files);
    repo.write(name, settings);
    repo.publish();
    repo.sh(install);
    repo
}

fn local_hooks(hooks: &[&str]) -> String {
    let hook =
        |(index, keys)| format!("{{ id: h{index}, name: h{index}, language: system, priority: 0, {keys} }}");
    format!(
        "repos: [{{ repo: local, hooks: [{}] }}]",
        hooks.iter().enumerate().map(hook).collect::<Vec<_>>().join(", ")
    )
}

fn stage(repo: &Repo, files: usize) {
    let edit = fresh();
    (0..files).for_each(|number| repo.write(&file(number), &edit));
    repo.sh("git add -u && sleep 0.02");
}

/// One check fails at once, and another takes half a second.
fn first_failure() {
    let lint = "sh -c 'echo COMPLAINT | tr A-Z a-z; exit 1'";
    let gates = format!("gates: [{{ name: lint, run: \"{lint}\" }}, {{ name: slow, run: sleep 0.5 }}]");
    // prek shows the results of one priority together, so the quick check goes before the other.
    let hooks = local_hooks(&[&format!("entry: \"{lint}\""), "entry: sleep 0.5, pass_filenames: false"])
        .replace("priority: 0, ", "");
    let jobs = format!(
        "no_auto_install: true\npre-commit: {{ parallel: true, jobs: [{{ run: \"{lint}\" }}, {{ run: sleep 0.5 }}] }}"
    );
    let repos = [
        configured(1000, ".anchors.yml", &gates, "git anchors init"),
        configured(1000, ".pre-commit-config.yaml", &hooks, "prek install"),
        configured(1000, "lefthook.yml", &jobs, "lefthook install"),
    ];
    let times = medians(&repos, |repo| {
        stage(repo, 1);
        let start = Instant::now();
        let mut hook =
            repo.command(&["git", "hook", "run", "pre-commit"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(hook.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("complaint")));
        let took = start.elapsed().as_secs_f64() * 1000.0;
        lines.for_each(drop);
        assert!(!hook.wait().unwrap().success());
        took
    });
    row("until the first failure shows", 1.0, &times);
}

/// The linter counts to 100,000 for each file, on one core.
fn split() {
    let lint = "awk 'FNR == 1 { for (n = 0; n < 100000; n++) sum += n }'";
    let gates = format!("gates: [{{ name: lint, run: \"{lint} {{files}}\", split: true }}]");
    let jobs =
        format!("no_auto_install: true\npre-commit: {{ jobs: [{{ run: \"{lint} {{staged_files}}\" }}] }}");
    let repos = [
        configured(1000, ".anchors.yml", &gates, "git anchors init"),
        configured(
            1000,
            ".pre-commit-config.yaml",
            &local_hooks(&[&format!("entry: \"{lint}\"")]),
            "prek install",
        ),
        configured(1000, "lefthook.yml", &jobs, "lefthook install"),
    ];
    let times = medians(&repos, |repo| {
        stage(repo, 150);
        time(&mut repo.command(&["git", "hook", "run", "pre-commit"]))
    });
    row("a linter on one core, 150 files, with `split`", 1.0, &times);
}

/// A tenth each of the files are JSON, YAML and TOML. All have 100 lines.
fn mixed_files() -> Repo {
    let repo = Repo::empty();
    for number in 0..10_000 {
        let lines = |line: &dyn Fn(usize) -> String| (0..100).map(line).collect::<Vec<_>>();
        let (extension, content) = match number % 10 {
            0 => (
                "json",
                format!(
                    "{{\n{}\n}}",
                    lines(&|line| format!("  \"key{line}\": [{number}, \"text\"]")).join(",\n")
                ),
            ),
            1 => ("yaml", lines(&|line| format!("key{line}: [{number}, text]")).join("\n")),
            2 => ("toml", lines(&|line| format!("key{line} = [{number}, \"text\"]")).join("\n")),
            _ => (
                "py",
                lines(&|line| format!("    value_{line} = compute({number}, limit={line})")).join("\n"),
            ),
        };
        repo.write(&format!("{}.{extension}", file(number)), &(content + "\n"));
    }
    repo.commit_all();
    repo
}

fn builtins() {
    let list = |key: &str| {
        let item = |id: &str| {
            let arguments = if id == "check-merge-conflict" { ", args: [--assume-in-merge]" } else { "" };
            format!("{{ {key}: {id}{arguments} }}")
        };
        BUILTINS.map(item).join(", ")
    };
    let repo = mixed_files();
    repo.write(".anchors.yml", &format!("gates: [{}]\n", list("use")));
    repo.write(
        ".pre-commit-config.yaml",
        &format!("repos: [{{ repo: builtin, hooks: [{}] }}]\n", list("id")),
    );
    repo.publish();
    for (work, goal, is_first) in [
        ("nine built-in checks, 10,000 files, first time", 2.0, true),
        ("the same, after an edit", 5.0, false),
    ] {
        let times =
            medians(&[["git-anchors", "check", "--all-files"], ["prek", "run", "--all-files"]], |words| {
                repo.write(&format!("{}.py", file(9)), &fresh());
                repo.sh(if is_first { "git add -u && rm -rf .git/anchors/cache" } else { "git add -u" });
                time(&mut repo.command(words))
            });
        row(work, goal, &times);
    }
}

pub fn run() {
    println!("| work | ours, ms | prek | lefthook | faster by | goal |\n|---|---|---|---|---|---|");
    first_failure();
    split();
    builtins();
}
