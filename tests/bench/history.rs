//! A push of many commits, whose every line the content gates read.

use std::fmt::Write;

use crate::measure::{interleave, time, verdict};
use crate::world::{Repo, file, random};

const FILES: usize = 5000;
const COMMITS: usize = 1000;

pub fn run() {
    println!("| gates | ours, ms | `git log -p` | ratio | goal |\n|---|---|---|---|---|");
    for (what, gates) in [
        ("one `forbid`", "{ name: keys, forbid: 'AKIA[A-Z0-9]{16}' }"),
        (
            "three `forbid`, one with `history`; `count`, `untouched`, `max_changed_lines`",
            "{ name: keys, forbid: 'AKIA[A-Z0-9]{16}' }, { name: marks, forbid: '^<{7} ' }, \
             { name: todo, forbid: TODO, history: true }, { name: few, count: FIXME, max: base }, \
             { name: frozen, untouched: LICENSE }, { name: small, max_changed_lines: 1000000 }",
        ),
    ] {
        let repo = Repo::with_files(FILES).adopt(&format!("gates: [{gates}]"));
        repo.write("../commits", &commits());
        repo.sh("git fast-import --quiet <../commits && git config anchors.publish false && git switch -q work && git gc -q");
        let tip = repo.sh("git rev-parse work");
        let push = format!(
            "echo refs/heads/work {} refs/heads/work {} | git-anchors hook pre-push -- origin ../origin.git",
            tip.trim(),
            "0".repeat(40)
        );
        let contenders = [push.as_str(), "git log -p main..work >/dev/null"];
        let timings = interleave(&contenders, |script| time(&mut repo.command(&["sh", "-c", script])));
        let ratio = timings[0].median / timings[1].median;
        let goal = verdict(ratio <= 2.0);
        println!(
            "| {what} | {:.0} | {:.0} | {ratio:.2}× | 2× {goal} |",
            timings[0].median, timings[1].median
        );
    }
}

/// For `git fast-import`. Each commit adds a line to three files.
fn commits() -> String {
    let mut random = random();
    let mut stream = String::from("reset refs/heads/work\nfrom refs/heads/main\n");
    for commit in 0..COMMITS {
        stream +=
            "commit refs/heads/work\ncommitter Bench <bench@example.com> 1700000000 +0000\ndata 5\nwork\n";
        for number in [random(FILES), random(FILES), random(FILES)] {
            let content = format!("{}edit {commit}\n", format!("line of file {number}\n").repeat(30));
            write!(stream, "M 100644 inline {}\ndata {}\n{content}", file(number), content.len()).unwrap();
        }
    }
    stream
}
