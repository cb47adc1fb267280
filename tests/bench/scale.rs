//! Awkward inputs at two sizes, ten times apart: time and memory must grow no faster than the work.

use crate::measure::time_and_memory;
use crate::world::Repo;

const POLICY: &str = "gates: [{ name: files, run: 'true {files}' }, { name: lines, forbid: XXX }]";
const COMMIT: &str = "git hook run pre-commit";

/// What grows, its smaller size, how to set that up (as `$N`), and what is timed.
const CASES: [(&str, usize, &str, &str); 9] = [
    (
        "folders deep",
        100,
        r"d=$(yes d | head -n $N | tr '\n' /) && mkdir -p $d && echo x >${d}f && git add -A",
        COMMIT,
    ),
    (
        "changed files, staged",
        10_000,
        "mkdir new && cd new && seq $N | split -l 1 -a 5 && git -c core.bigFileThreshold=1 add -A",
        COMMIT,
    ),
    (
        "changed files, not staged",
        1000,
        "mkdir new && cd new && seq $N | split -l 1 -a 5",
        "git anchors check",
    ),
    (
        "MB in one staged binary file",
        50,
        "head -c ${N}000000 /dev/urandom >big && git -c core.compression=0 add big",
        COMMIT,
    ),
    ("MB in one staged text file", 50, "yes a line | head -c ${N}000000 >big && git add big", COMMIT),
    (
        "commits from the base",
        1000,
        r"git switch -qc work && { echo 'reset refs/heads/work'; echo 'from refs/heads/main'
          for i in $(seq $N); do printf 'commit refs/heads/work\ncommitter B <b@example.com> %s +0000\ndata 0\n' $((2000000000 + i)); done
        } | git fast-import --quiet && touch new && git add new",
        COMMIT,
    ),
    (
        "gates",
        100,
        r#"{ echo gates:; for i in $(seq $N); do echo "- { name: g$i, run: true $i }"; done; } >.anchors.yml && git add -A"#,
        COMMIT,
    ),
    (
        "files in an ignored `node_modules`",
        10_000,
        "echo node_modules >.gitignore && git add -A && mkdir node_modules && cd node_modules && seq $N | split -l 1 -a 5",
        COMMIT,
    ),
    (
        "MB printed by a gate",
        100,
        r#"echo "gates: [{ name: loud, run: yes | head -c ${N}000000 }]" >.anchors.yml && git add -A"#,
        COMMIT,
    ),
];

pub fn run() {
    println!("| input | size | ms | MB | at ten times: ms | MB |\n|---|---|---|---|---|---|");
    for (what, size, setup, timed) in CASES {
        let [(time, memory), (more_time, more_memory)] = [size, size * 10].map(|size| {
            let repo = Repo::with_files(100).adopt(POLICY);
            repo.sh(&format!("N={size}; {setup}"));
            time_and_memory(&repo, timed)
        });
        println!("| {what} | {size} | {time:.0} | {memory:.0} | {more_time:.0} | {more_memory:.0} |");
    }
    let repo = Repo::with_files(300_000).adopt(POLICY);
    repo.sh("git status && touch new && git add new");
    let [(ours, our_memory), (gits, gits_memory)] =
        [COMMIT, "git status"].map(|script| time_and_memory(&repo, script));
    println!(
        "\nAt 300,000 files, a first pre-commit takes {ours:.0} ms and {our_memory:.0} MB; `git status` takes {gits:.0} ms and {gits_memory:.0} MB."
    );
}
