//! Benchmarks and stress tests. `docs/performance.md` has the method and the results.
//!
//! `cargo bench` runs `hooks` and `commands`; `cargo bench -- PART…` runs the named parts.

#![expect(clippy::print_stdout, reason = "the tables are this program's output")]

mod commands;
mod day;
mod history;
mod hooks;
mod ledgers;
mod linters;
mod measure;
mod scale;
mod stress;
mod suites;
mod world;

const PARTS: [(&str, fn()); 13] = [
    ("day", day::run),
    ("hooks", hooks::run),
    ("linters", linters::run),
    ("commands", commands::run),
    ("copies", copies),
    ("suites", suites::run),
    ("history", history::run),
    ("real", hooks::on_real_tree),
    ("scale", scale::run),
    ("kills", stress::kills),
    ("crowd", stress::crowd),
    ("faults", stress::faults),
    ("million", stress::million),
];

/// This part shares its projects with the tests of real toolchains, so it is a script as they are.
fn copies() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/copies.sh");
    assert!(std::process::Command::new(script).env("PATH", world::search_path()).status().unwrap().success());
}

fn main() {
    let mut asked: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if asked.is_empty() {
        asked = vec!["hooks".to_owned(), "commands".to_owned()];
    }
    for name in asked {
        let part = PARTS.iter().find(|(known, _)| *known == name);
        println!("\n## {name}\n");
        part.unwrap_or_else(|| panic!("the parts are {:?}", PARTS.map(|(name, _)| name))).1();
    }
}
