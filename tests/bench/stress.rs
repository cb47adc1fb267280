//! The ledger under kills, crowds, faults and size. Each part panics if a record is lost.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::ledgers;
use crate::measure::{fresh, interleave, time, time_and_memory, verdict};
use crate::world::{Repo, file, random};

const POLICY: &str = "gates: [{ name: gate, run: 'true', review: { ask: 'Is it right?' } }]";
const EVERYTHING: &str = "git grep -h . refs/anchors/runs refs/anchors/reviews";

fn with_run() -> Repo {
    let repo = Repo::with_files(200).adopt(POLICY);
    repo.sh(&format!(
        "git anchors anchor r --goal goal --run true && git anchors review {} && git anchors sync",
        file(9)
    ));
    repo
}

fn start(repo: &Repo, words: &[&str]) -> Child {
    let log = std::fs::File::options().append(true).create(true).open(repo.outside("log")).unwrap();
    repo.command(words).process_group(0).stdout(Stdio::null()).stderr(log).spawn().unwrap()
}

fn kill(child: &mut Child) -> std::process::ExitStatus {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    child.wait().unwrap()
}

/// A server on loopback, which outlives its clients as a real one does.
struct Daemon(Child);

impl Daemon {
    fn serve(repo: &Repo) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let flags =
            format!("--listen=127.0.0.1 --port={port} --export-all --base-path=.. --max-connections=0");
        let daemon = Self(start(repo, &["sh", "-c", &format!("exec git daemon {flags}")]));
        repo.sh(&format!("git remote set-url origin git://127.0.0.1:{port}/origin.git && git -C ../origin.git config daemon.receivepack true"));
        repo.sh("for try in $(seq 100); do git ls-remote origin && exit; sleep 0.1; done; false");
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        kill(&mut self.0);
    }
}

pub fn kills() {
    let (repo, mut random) = (with_run(), random());
    let _server = Daemon::serve(&repo);
    let (mut acknowledged, mut killed) = (Vec::new(), [0; 4]);
    // Each kind's window follows its real duration, so that kills land in every phase of it.
    let mut windows = [20_000; 4];
    while killed.iter().sum::<usize>() < 1000 {
        let (kind, mark, target) = (random(4), fresh().trim().replace(' ', "-") + "-end", file(0));
        repo.write(&target, &mark);
        if kind == 3 {
            repo.sh(&format!("git add {target} && echo unstaged >>{target}"));
        }
        let commands: [&[&str]; 4] = [
            &["git-anchors", "claim", "r", &mark],
            &["git-anchors", "review", &target, "--findings", &mark],
            &["git-anchors", "sync"],
            &["git", "hook", "run", "pre-commit"],
        ];
        let mut child = start(&repo, commands[kind]);
        std::thread::sleep(Duration::from_micros(random(windows[kind]) as u64));
        match kill(&mut child).code() {
            None => (killed[kind], windows[kind]) = (killed[kind] + 1, windows[kind] * 21 / 20),
            Some(0) => {
                windows[kind] = windows[kind] * 9 / 10;
                acknowledged.extend((kind < 2).then_some(mark));
            }
            Some(code) => panic!(
                "{:?} exited with {code} after a kill:\n{}",
                commands[kind],
                repo.sh("tail -n 4 ../log")
            ),
        }
    }
    repo.sh("git anchors claim r last && git anchors sync && git commit -qm last && git fsck --strict && git -C ../origin.git fsck --strict");
    let published = repo.at("origin.git").sh(EVERYTHING);
    assert!(acknowledged.iter().all(|mark| published.contains(mark)));
    println!(
        "Kills of claims, reviews, syncs and hooks: {killed:?}. All {} acknowledged records reached the remote.",
        acknowledged.len()
    );
    println!("No later command failed, no lock was removed by hand, and `git fsck` is clean on both sides.");
}

pub fn crowd() {
    let repo = with_run();
    let clones: Vec<Repo> = (0..50)
        .map(|number| {
            (
                repo.sh(&format!("git clone -q file://$PWD/../origin.git ../c{number}")),
                repo.at(&format!("c{number}")),
            )
                .1
        })
        .collect();
    for (number, clone) in clones.iter().enumerate() {
        clone.sh(&format!("git anchors sync --fetch && git anchors claim r claim-{number}-end && git anchors review {} --findings review-{number}-end", file(0)));
    }
    let mut collector = start(
        &repo.at("origin.git"),
        &["sh", "-c", "until test -e ../done; do git gc -q; echo >>../collected; done"],
    );
    let began = Instant::now();
    std::thread::scope(|scope| {
        for clone in &clones {
            scope.spawn(|| clone.sh("git anchors sync"));
        }
    });
    let took = began.elapsed();
    repo.write("../done", "");
    collector.wait().unwrap();
    let tips: Vec<String> = clones
        .iter()
        .map(|clone| clone.sh("git anchors sync >/dev/null && git for-each-ref refs/anchors/"))
        .collect();
    let published = repo.at("origin.git").sh(EVERYTHING);
    assert!((0..50).all(|number| published.contains(&format!("claim-{number}-end"))
        && published.contains(&format!("review-{number}-end"))));
    assert!(tips.iter().all(|tip| *tip == tips[0]));
    println!(
        "50 clones published 100 records at once in {took:.1?}, during {} runs of `git gc`. All arrived, and all clones agree.",
        repo.sh("cat ../collected").len()
    );
}

/// The full disk is a small `tmpfs` in a mount namespace of its own, so this part needs Linux.
pub fn faults() {
    let remote = |script: &str| format!("(cd ../origin.git && {script}); git anchors sync");
    let junk = "git update-ref refs/anchors/runs $(git commit-tree -m x -p refs/anchors/runs $(printf '100644 blob %s\\tjunk' $(git hash-object -w HEAD) | git mktree))";
    let full = "mkdir ../small && unshare -rm sh -c 'mount -t tmpfs -o size=8m none ../small && cp -a .git ../small/ && cd ../small
        cat /dev/zero >filler 2>/dev/null; git anchors claim r lost --text; code=$?; rm -rf filler ../repo/.git; cp -a .git ../repo/; exit $code'";
    println!("| fault | exit | message |\n|---|---|---|");
    for (fault, script, repair) in [
        ("a full disk", full.to_owned(), "true"),
        ("a corrupt cache", "for f in $(find .git/anchors/cache -type f); do head -c 9999 /dev/urandom >$f; done; git anchors sync".to_owned(), "true"),
        ("a rewound remote", remote("git update-ref refs/anchors/runs refs/anchors/runs~"), "true"),
        ("a deleted ledger", remote("git update-ref -d refs/anchors/runs"), "true"),
        ("a deleted remote", remote("mv ../origin.git ../away"), "mv ../away ../origin.git"),
        ("a read-only remote", remote("git config daemon.receivepack false"), "git -C ../origin.git config daemon.receivepack true"),
        ("malformed records", remote(junk), "true"),
    ] {
        let repo = with_run();
        let _server = Daemon::serve(&repo);
        repo.sh("git anchors claim r published && git anchors sync && git anchors claim r waiting");
        let (code, said) = repo.attempt(&format!("exec 2>&1; {script}"));
        let after = repo.sh(&format!("{repair} && git anchors status r && git anchors sync && git fsck && cd ../origin.git && {EVERYTHING}"));
        assert!(["\"note\":\"published\"", "\"note\":\"waiting\""].iter().all(|note| after.contains(note)) && !after.contains("lost"), "{fault}");
        println!("| {fault} | {code} | {} |", said.lines().next().unwrap_or_default());
    }
}

pub fn million() {
    let repos = [1000, 1_000_000].map(|records| {
        let repo = Repo::with_files(1000).adopt(ledgers::POLICY);
        let origin = repo.at("origin.git");
        ledgers::import(&origin, "runs", ledgers::runs(records / 100));
        ledgers::import(&origin, "reviews", ledgers::reviews(&repo, records / 5));
        ledgers::import(&origin, "evidence", ledgers::results(records - records / 5 - records / 100 * 3));
        let (fetch, memory) = time_and_memory(&repo, "git anchors sync --fetch");
        let (index, index_memory) = time_and_memory(&repo, "git anchors status run-1 && git anchors findings && git anchors map");
        println!("{records} records: the first fetch takes {fetch:.0} ms and {memory:.0} MB, and the first index {index:.0} ms and {index_memory:.0} MB.\n");
        repo.sh("cp -a . ../other && git anchors anchor open --goal goal --run true && git anchors sync");
        repo
    });
    println!(
        "| command | 1,000 records, ms | 1,000,000, ms | ratio | MB | goal |\n|---|---|---|---|---|---|"
    );
    let review = format!("review {}", file(1));
    for arguments in [
        "check",
        "status open",
        "claim open note",
        "prove open",
        &review,
        "review --pending",
        "findings",
        "map",
        "log",
        "verify --base HEAD~",
        "sync",
    ] {
        let words: Vec<&str> = ["git-anchors"].into_iter().chain(arguments.split(' ')).collect();
        let prepare = |repo: &Repo| {
            repo.write(&file(1), &fresh());
            if arguments == "sync" {
                repo.sh("git anchors claim run-1 ours && cd ../other && git anchors claim run-2 theirs && git anchors sync");
            }
        };
        let timings = interleave(&repos, |repo| (prepare(repo), time(&mut repo.command(&words))).1);
        prepare(&repos[1]);
        let (small, large, memory) =
            (timings[0].median, timings[1].median, time_and_memory(&repos[1], &words.join(" ")).1);
        let name = arguments.replace(&file(1), "PATH");
        println!(
            "| `{name}` | {small:.1} | {large:.1} | {:.1}× | {memory:.0} | {} |",
            large / small,
            verdict(large <= 2.0 * small && memory < 100.0)
        );
    }
    report_beside_status(&repos[1]);
}

/// On a pushed branch of three commits, with a closed run and a finding.
fn report_beside_status(repo: &Repo) {
    repo.sh("git commit -qam edits && git push -q && git switch -qc work && git anchors anchor work --goal g --run true");
    repo.sh(&format!(
        "for i in 1 2 3; do echo $i >>{0}; git commit -qam $i; done; git anchors review {0} --findings f",
        file(2)
    ));
    repo.sh("git anchors prove work && git anchors close work && git push -q origin work");
    let timings =
        interleave(&[["git-anchors", "report"], ["git", "status"]], |words| time(&mut repo.command(words)));
    let (ours, gits) = (timings[0].median, timings[1].median);
    println!(
        "\n`report` takes {ours:.1} ms and `git status` {gits:.1}: {:.1}×, {}.",
        ours / gits,
        verdict(ours <= 2.0 * gits)
    );
}
