//! Commands, agents' hooks and the page, beside git's own commands.

use crate::ledgers;
use crate::measure::{fresh, interleave, time, verdict};
use crate::world::{Repo, file};

const STATUS: &[&str] = &["git", "status"];
const NOTE: &[&str] = &["git", "-c", "core.fsync=all", "notes", "append", "-m", "note"];
const REV_PARSE: &[&str] = &["git", "rev-parse", "HEAD"];

const BEFORE: &str =
    r#"{"hook_event_name":"PreToolUse","tool_name":"Edit","tool_input":{"file_path":"src/a.txt"}}"#;
const BEFORE_SHELL: &str =
    r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"make test"}}"#;
const AFTER: &str = r#"{"hook_event_name":"PostToolUse","tool_name":"Edit"}"#;
const STOP: &str = r#"{"hook_event_name":"Stop"}"#;

/// Our arguments, their input, git's command, and how many times as long ours may take.
const WORK: [(&str, &str, &[&str], f64); 14] = [
    ("check", "", STATUS, 2.0),
    ("status", "", STATUS, 2.0),
    ("status open", "", STATUS, 2.0),
    ("validate open", "", STATUS, 2.0),
    ("fail open c2 --verdict no", "", STATUS, 2.0),
    ("claim run-7 note", "", NOTE, 3.0),
    ("review --pending", "", STATUS, 2.0),
    ("findings", "", STATUS, 2.0),
    ("map", "", STATUS, 2.0),
    ("hook agent claude", AFTER, STATUS, 2.0),
    ("hook agent claude", BEFORE, REV_PARSE, 3.0),
    ("hook agent claude", BEFORE_SHELL, REV_PARSE, 3.0),
    ("log", "", STATUS, 2.0),
    ("report", "", STATUS, 2.0),
];

pub fn run() {
    println!(
        "| command | files | ours, ms | first run | git's command | its ms | ratio | goal |\n|---|---|---|---|---|---|---|---|"
    );
    for (files, size) in [(5000, "5,000"), (30_000, "30,000")] {
        let repo = Repo::with_files(files).adopt(ledgers::POLICY);
        ledgers::import(&repo, "runs", ledgers::runs(10_000));
        ledgers::import(&repo, "reviews", ledgers::reviews(&repo, 100_000));
        repo.sh("git anchors anchor open --goal goal --criterion one --criterion two --run true && git anchors prove open");
        for (arguments, input, gits, goal) in WORK {
            repo.write("../input", input);
            let ours: Vec<&str> = ["git-anchors"].into_iter().chain(arguments.split(' ')).collect();
            let timings = interleave(&[&ours[..], gits], |words| {
                // Each command meets an edit that it has not seen.
                repo.write(&file(0), &fresh());
                time(repo.command(words).stdin(std::fs::File::open(repo.outside("input")).unwrap()))
            });
            let name = match input {
                AFTER => "an agent's hook, after an action".to_owned(),
                BEFORE => "an agent's hook, before an edit".to_owned(),
                BEFORE_SHELL => "an agent's hook, before a command".to_owned(),
                _ => format!("`{arguments}`"),
            };
            let (ours, first, theirs, git) = (
                timings[0].median,
                timings[0].first,
                timings[1].median,
                if gits == NOTE { "notes append" } else { gits[1] },
            );
            println!(
                "| {name} | {size} | {ours:.1} | {first:.0} | `{git}` | {theirs:.1} | {:.1}× | {goal}× {} |",
                ours / theirs,
                verdict(ours <= goal * theirs)
            );
        }
        page(&repo, size);
    }
    stop();
    one_loop();
}

/// An agent has changed a file, and the gates have passed on that.
fn stop() {
    for (files, size) in [(5000, "5,000"), (30_000, "30,000")] {
        let repo = Repo::with_files(files)
            .adopt("gates: [{ name: tests, run: 'true' }, { name: no-todo, forbid: TODO }]");
        repo.sh(r#"echo '{"hook_event_name":"SessionStart"}' | git-anchors hook agent claude"#);
        repo.write("../input", STOP);
        let commands: [&[&str]; 2] = [&["git-anchors", "hook", "agent", "claude"], &["git-anchors", "check"]];
        let timings = interleave(&commands, |words| {
            repo.write(&file(0), &fresh());
            repo.sh("git anchors check");
            time(repo.command(words).stdin(std::fs::File::open(repo.outside("input")).unwrap()))
        });
        let (stop, check) = (timings[0].median, timings[1].median);
        println!(
            "| an agent's stop, on content that has passed | {size} | {stop:.1} | {:.0} | our `check` | {check:.1} | {:.2}× | 1× {} |",
            timings[0].first,
            stop / check,
            verdict(stop <= check)
        );
    }
}

fn page(repo: &Repo, size: &str) {
    let mut server =
        rexpect::session::spawn_command(repo.command(&["git-anchors", "serve"]), Some(60_000)).unwrap();
    let address = server.exp_regex("http://127.0.0.1:[0-9]+/\\?token=[0-9a-f]{32}").unwrap().1;
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let finding = repo.sh("git anchors findings | head -c 10");
    let views = [
        "?".to_owned(),
        "reviews?".to_owned(),
        format!("file?path={}&", file(0)),
        "findings?".to_owned(),
        format!("finding?id={finding}&"),
        "runs?".to_owned(),
        "run?name=open&".to_owned(),
        "map?".to_owned(),
        "find?text=12&".to_owned(),
        "waiting?".to_owned(),
    ];
    let get = |view: &str| {
        let start = std::time::Instant::now();
        let mut response = client.get(address.replace("/?", &format!("/{view}"))).call().unwrap();
        response.body_mut().with_config().read_to_vec().unwrap();
        start.elapsed().as_secs_f64() * 1000.0
    };
    for view in &views {
        let timings = interleave(&[Some(view), None], |view| {
            repo.write(&file(0), &fresh());
            view.map_or_else(|| time(&mut repo.command(STATUS)), |view| get(view))
        });
        let (ours, theirs) = (timings[0].median, timings[1].median);
        println!(
            "| the page, `/{}` | {size} | {ours:.1} | {:.0} | `status` | {theirs:.1} | {:.1}× | 2× {} |",
            view.split('?').next().unwrap(),
            timings[0].first,
            ours / theirs,
            verdict(ours <= 2.0 * theirs)
        );
    }

    let lines: Vec<String> = (0..50_000).map(|number| format!("line {number} of a large change")).collect();
    repo.write(&file(0), &lines.join("\n"));
    let timings = interleave(&[&views[2]], |view| get(view));
    println!(
        "| the page, a change of 50,000 lines | {size} | {:.1} | {:.0} | | | | |",
        timings[0].median, timings[0].first
    );
}

fn one_loop() {
    let repo = Repo::with_files(1000).adopt("gates: [{ name: tests, run: 'sleep 2; echo >>../count' }]");
    repo.sh("git anchors anchor work --goal g --run 'sleep 2; echo >>../count'");
    let script = "echo edit >new.txt && git anchors prove work && git anchors check && git add -A && git commit -m x \
                  && git commit --amend -m y && git push";
    let took = time(&mut repo.command(&["sh", "-c", script]));
    let runs = repo.sh("cat ../count").len();
    println!(
        "\nEdit, `prove`, `check`, commit, reword and push with a 2-second gate: {took:.0} ms; runs of the gate: {runs}, {}.",
        verdict(runs == 1)
    );
}
