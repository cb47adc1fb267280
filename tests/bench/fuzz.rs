//! Mutates valid inputs of the parsers that we wrote, for `SECONDS_EACH` (default 120) each.
//!
//! It is not guided by coverage. A panic prints the input, which then belongs in a test.

use std::time::{Duration, Instant};

use git_anchors::agent::Payload;
use git_anchors::judgment::{JudgePrompt, Section, read_answers};
use git_anchors::model::policy::Policy;
use git_anchors::model::push::PushedRef;
use git_anchors::model::record::{Note, Record};
use git_anchors::model::run::Run;
use git_anchors::model::{finding, text};

use crate::world::random;

const LEDGER: &[u8] = include_bytes!("../cli/fixtures/format-1.export");
const PIECES: [&str; 24] = [
    "\"",
    "\\",
    "'",
    "\n",
    "\r\n",
    "{",
    "}",
    "[",
    "]",
    ":",
    ",",
    " ",
    "é",
    "\u{feff}",
    "\0",
    "null",
    "-1",
    "18446744073709551616",
    "###",
    "```",
    "<<",
    "$(",
    "git -c ",
    "{files}",
];

/// Its name, a valid input, and a function that says whether it accepted some input.
type Target = (&'static str, Vec<u8>, fn(&[u8]) -> bool);

fn records(input: &[u8]) -> bool {
    let Some(first) = input.split(|byte| *byte == b'\n').find_map(|line| Record::parse(line).ok()) else {
        return false;
    };
    let mut note = Note::parse(first.subject(), input);
    note.apply_redactions(|_| true);
    assert_eq!(Note::parse(first.subject(), &note.to_bytes()).to_bytes(), note.to_bytes());
    note.records().iter().for_each(|record| drop(record.tags()));
    Run::fold(&note).is_some()
}

fn reply(input: &[u8]) -> bool {
    let brief = JudgePrompt {
        items: vec!["Clear".to_owned()],
        guidance: String::new(),
        judged: vec![Section::new("a", "+plain\nwörds")],
        reference: Vec::new(),
    };
    let answers = read_answers(&String::from_utf8_lossy(input), &brief);
    assert!(
        answers
            .iter()
            .flatten()
            .all(|answer| "+plain wörds".contains(&answer.citation) && answer.citation.len() >= 3)
    );
    answers.is_ok()
}

pub fn run() {
    let limit =
        Duration::from_secs(std::env::var("SECONDS_EACH").map_or(120, |seconds| seconds.parse().unwrap()));
    // Skeletons have no seal to break, so more of their mutations reach the fold.
    let parsed: Vec<Record> =
        LEDGER.split(|byte| *byte == b'\n').filter_map(|line| Record::parse(line).ok()).collect();
    let run = parsed.iter().find(|record| record.fact.subject.is_none()).unwrap().subject();
    let skeletons: Vec<&[u8]> =
        parsed.iter().filter(|record| record.subject() == run).map(Record::signable).collect();
    let payload = r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","model":"m","tool_input":{"command":"A=1 bash -c 'git -C a commit -m \"é\"' >o 2>&1 <<E\nx\nE"}}"#;
    let targets: [Target; 6] = [
        ("records", skeletons.join(&b'\n'), records),
        ("findings", "Intro\n### 1. Oné\n```\n### 2. x\n```\n### 2) Two".into(), |input| {
            text::decode(input, "input").is_ok_and(|report| finding::parse(&report).is_ok())
        }),
        ("pre-push input", format!("HEAD@{{1 day}} {0} refs/heads/é {0}\n", "a".repeat(40)).into(), |input| {
            PushedRef::from_pre_push(input).is_ok() | PushedRef::from_pre_receive(input).is_ok()
        }),
        ("agents' payloads", payload.into(), |input| Payload::parse(input).is_ok()),
        ("judges' replies", r#"{"answers":[{"item":1,"citation":"plain wörds","holds":true,"remediation":""}]}"#.into(), reply),
        ("policies", "x-a: &a { run: 'é \"$(fmt {files})\" \\{base} # x' }\ngates: [{ <<: *a, name: a, paths: ['!*.{a,b}'] }]".into(), |input| {
            Policy::parse("policy", input).is_ok()
        }),
    ];
    let mut random = random();
    for (name, seed, parse) in targets {
        assert!(parse(&seed), "{name}");
        let (start, mut accepted, mut tried) = (Instant::now(), vec![seed], 0_u64);
        while start.elapsed() < limit {
            let mut input = accepted[random(accepted.len())].clone();
            for _ in 0..=random(3) {
                let at = random(input.len());
                let end = (at + random(12)).min(input.len());
                let piece = match random(4) {
                    0 => Vec::new(),
                    1 => vec![u8::try_from(random(256)).unwrap()],
                    2 => input.iter().skip(random(input.len())).take(random(80)).copied().collect(),
                    _ => PIECES[random(PIECES.len())].into(),
                };
                input.splice(at..if random(2) == 0 { at } else { end }, piece);
            }
            let is_accepted = std::panic::catch_unwind(|| parse(&input))
                .unwrap_or_else(|_| panic!("{name}: {}", input.escape_ascii()));
            if is_accepted && input.len() < 20_000 {
                accepted.truncate(1 + random(2000));
                accepted.push(input);
            }
            tried += 1;
        }
        println!("{name}: {tried} inputs in {limit:?}, no panic");
    }
}
