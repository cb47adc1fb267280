//! Fuzzes the parsers that we wrote. `docs/performance.md` has the command.
//!
//! The first line of an input names its parser, as in the files under `seeds/`.

#![no_main]

use std::path::Path;

use git_anchors::agent::Payload;
use git_anchors::judgment::{JudgePrompt, Section, read_answers};
use git_anchors::model::document::Document;
use git_anchors::model::file_check::FileCheck;
use git_anchors::model::id::Oid;
use git_anchors::model::message::Cleanup;
use git_anchors::model::path::RepoPath;
use git_anchors::model::policy::Policy;
use git_anchors::model::push::PushedRef;
use git_anchors::model::record::{Note, Record};
use git_anchors::model::refusal::Kind;
use git_anchors::model::run::{AnchorBody, Run};
use git_anchors::model::script::{Invocation, Script};
use git_anchors::model::shell::{self, Dialect};
use git_anchors::model::suite::{self, Language, Manifest, Surroundings, rust};
use git_anchors::model::{diagnostics, finding, secrets};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(end_of_name) = input.iter().position(|byte| *byte == b'\n') else { return };
    let bytes = &input[end_of_name + 1..];
    let text = &String::from_utf8_lossy(bytes);
    match &input[..end_of_name] {
        b"policy" => drop(Policy::parse("policy", bytes)),
        b"run" => run_body(bytes),
        b"script" => script(text),
        b"records" => records(bytes),
        b"findings" => drop(finding::parse(text)),
        b"push" => drop((PushedRef::from_pre_push(bytes), PushedRef::from_pre_receive(bytes))),
        b"payload" => drop(Payload::parse(bytes)),
        b"reply" => judges_reply(text),
        b"junit" => test_report(bytes),
        b"output" => output(text),
        b"source" => source(text),
        b"manifest" => manifest(text),
        b"file" => checked_file(bytes),
        b"message" => drop(Cleanup { mode: "default", was_edited: true, comment: "auto" }.apply(bytes)),
        _ => {}
    }
});

/// For a function that compares two versions of a text.
fn two_versions(text: &str) -> (&str, &str) {
    text.split_once("\n====\n").unwrap_or((text, ""))
}

fn run_body(input: &[u8]) {
    let Ok(document) = Document::parse("stdin", input, Kind::SchemaViolation) else { return };
    let Ok(body) = document.read::<AnchorBody>() else { return };
    for criterion in body.criteria {
        let _ = criterion.check(&Policy::default());
    }
}

fn script(text: &str) {
    for mut call in shell::calls(text, Path::new("/repo"), "/home").into_iter().flatten() {
        call.remove_wrappers();
    }
    let Ok(script) = Script::parse(text) else { return };
    suite::scripts_run_by(&script, &RepoPath::default());
    script.plain_words();
    for dialect in [Dialect::Bash, Dialect::Sh] {
        let base = Oid::from_bytes(&[1; 20]);
        script.program(Invocation { dialect, base, file_count: 2, has_message: true, expected_exit: 0 });
    }
}

fn records(input: &[u8]) {
    let mut lines = input.split(|byte| *byte == b'\n');
    let Some(first) = lines.find_map(|line| Record::parse(line).ok()) else { return };
    let mut note = Note::parse(first.subject(), input);
    note.apply_redactions(|_| true);
    assert_eq!(Note::parse(first.subject(), &note.to_bytes()).to_bytes(), note.to_bytes());
    for record in note.records() {
        record.tags();
    }
    Run::fold(&note);
}

fn judges_reply(reply: &str) {
    let prompt = JudgePrompt {
        items: vec!["Clear".to_owned()],
        guidance: String::new(),
        judged: vec![Section::new("a", "+plain\nwörds")],
        reference: Vec::new(),
    };
    for answer in read_answers(reply, &prompt).into_iter().flatten() {
        assert!("+plain wörds".contains(&answer.citation) && answer.citation.len() >= 3);
    }
}

fn test_report(input: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    if let Ok(run) = git_anchors::read_test_report(file.path(), Path::new("/nowhere")) {
        assert!(run.objection().is_some() || run.failures().next().is_none());
        run.names_near("test");
    }
}

fn output(text: &str) {
    let (now, before) = two_versions(text);
    suite::failures_in(now);
    diagnostics::new_in(now, before);
    assert!(diagnostics::new_in(now, now).is_empty());
    secrets::mask(now, [("TOKEN".to_owned(), before.to_owned())]);
}

fn source(text: &str) {
    let (code, tests) = two_versions(text);
    rust::with_tests_of(code, tests);
    rust::tests_as_module(tests, "moved");
    rust::declares_test_module(code, "tests");
    assert!(rust::have_same_tests(&[code.to_owned()], &[code.to_owned()]));

    let names = suite::defined_names(tests);
    suite::without_names(code, &names);
    suite::differ_only_in_imports(code, tests);
    assert!(suite::keeps_assertions(code, code));
    for file in ["a.rs", "a.py"] {
        let language = Language::of(&RepoPath::new(file)).unwrap();
        language.with_examples_of(code, tests);
        language.with_moved_examples(code, tests, &names);
    }
}

fn manifest(text: &str) {
    let (code, tests) = two_versions(text);
    for file in ["package.json", "Cargo.toml", "pyproject.toml", "setup.cfg"] {
        let around = Surroundings { called: &["npm", "test"], is_on_both_sides: &|_| true };
        Manifest::at(&RepoPath::new(file)).unwrap().with_tests_of(code.as_bytes(), tests.as_bytes(), around);
    }
    suite::files_loaded_by(code);
    suite::test_patterns_in(code).count();
}

fn checked_file(content: &[u8]) {
    static CHECKS: std::sync::LazyLock<Vec<FileCheck>> = std::sync::LazyLock::new(|| {
        FileCheck::ids().iter().map(|id| FileCheck::new(id, &[]).unwrap()).collect()
    });
    for check in CHECKS.iter() {
        check.complaint(&RepoPath::new("file"), content);
    }
}
