//! What a tests gate costs beside its runner: further executions, and reading a large report.

use std::fmt::Write;

use crate::measure::{time_and_memory, verdict};
use crate::world::Repo;

/// The runner only counts its executions and hands over a report that is ready.
const POLICY: &str =
    "gates: [{ name: tests, tests: true, run: 'echo >>$HOME/count; cp $HOME/report {report}' }]";
const NAMED_TEST: &str = "git anchors anchor work --goal g --test test_case_7 && echo 3 >code";

pub fn run() {
    println!("| work | cases | executions | ms | MB | goal |\n|---|---|---|---|---|---|");
    for cases in [100, 100_000] {
        let repo = Repo::with_files(1000);
        repo.write("tests/old", "1");
        repo.write("report", &report(cases));
        repo.sh("mv report $HOME/");
        let repo = repo.adopt(POLICY);
        for (work, edit, command, expected) in [
            ("`check`, no test changed", "echo 1 >code", "git anchors check", 1),
            ("`check`, a test changed", "echo 2 >code && echo 2 >tests/old", "git anchors check", 2),
            ("`check` again", "true", "git anchors check", 0),
            (
                "`prove` of a named test, then `check`",
                NAMED_TEST,
                "git anchors prove work && git anchors check",
                2,
            ),
        ] {
            repo.sh(&format!("{edit} && : >$HOME/count"));
            let (ms, megabytes) = time_and_memory(&repo, command);
            let executions: usize = repo.sh("wc -l <$HOME/count").trim().parse().unwrap();
            let goal = verdict(executions == expected && ms < 1000.0 && megabytes < 100.0);
            println!("| {work} | {cases} | {executions} | {ms:.0} | {megabytes:.0} | {goal} |");
        }
    }
}

fn report(cases: usize) -> String {
    let mut xml = String::from("<testsuites><testsuite name=\"pytest\">\n");
    for case in 0..cases {
        let class = format!("tests.unit.test_module_{}.TestGroup", case / 100);
        writeln!(xml, r#"<testcase classname="{class}" name="test_case_{case}[eur-1.5]" time="0.001" />"#)
            .unwrap();
    }
    xml + "</testsuite></testsuites>\n"
}
