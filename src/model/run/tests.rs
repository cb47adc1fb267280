//! Properties of the fold, over arbitrary records, including ones that no honest writer would produce.

use proptest::prelude::*;

use super::{CriterionSpec, Rigor, Run, Status};
use crate::model::clause::Layer;
use crate::model::document::Text;
use crate::model::id::{Digest, Oid};
use crate::model::record::{
    Amend, Anchor, Body, Close, Evidence, Fact, Fail, Grounded, LabelledCriterion, Note, Record, Redact, Set,
    Successor, Supersede,
};

const WRITERS: [&str; 3] = ["agent:a/holder", "agent:b/validator", "human:person"];
const COMMANDS: [&str; 2] = ["make test", "true"];

fn tree() -> Oid {
    Oid::from_bytes(&[7; 20])
}

fn content(version: usize) -> Digest {
    Digest::of(&version)
}

/// A run with a criterion of each kind, and the lines written to it so far.
#[derive(Debug)]
struct Story {
    records: Vec<Record>,
    lines: Vec<String>,
}

impl Story {
    fn new() -> Self {
        let text = || Some(Text("It works".to_owned()));
        let specs = [
            CriterionSpec { run: Some(Text(COMMANDS[0].to_owned())), ..CriterionSpec::default() },
            CriterionSpec { text: text(), ..CriterionSpec::default() },
            CriterionSpec { text: text(), judgment: Some(true), ..CriterionSpec::default() },
            CriterionSpec { text: text(), layer: Some(Layer::Assent), ..CriterionSpec::default() },
            CriterionSpec { text: text(), layer: Some(Layer::Judgment), ..CriterionSpec::default() },
            CriterionSpec { max_changed_lines: Some(9), ..CriterionSpec::default() },
        ];
        let anchor = Anchor {
            slug: "run".parse().unwrap(),
            goal: "Goal".to_owned(),
            plan: None,
            rigor: Rigor::Standard,
            criteria: LabelledCriterion::after(0, &specs),
            snapshot: tree(),
            head: None,
            base: None,
            protected: Vec::new(),
            model: None,
        };
        let mut story = Self { records: Vec::new(), lines: Vec::new() };
        story.write(Body::Anchor(anchor), 0, 0);
        story
    }

    /// The writer has seen all but the last `unseen` records.
    fn write(&mut self, body: Body, writer: usize, unseen: usize) {
        let seen_count = self.records.len().saturating_sub(unseen);
        let seen = self.records[..seen_count].iter().map(|record| record.id).collect();
        let subject = self.records.first().map(Record::subject);
        let fact = Fact { body, at: String::new(), by: WRITERS[writer].parse().unwrap(), subject, seen };
        let (record, line) = Record::seal(&fact, &self.lines.len().to_string()).unwrap();
        self.records.push(record);
        self.lines.push(line);
    }

    fn criterion(&self, place: usize) -> Digest {
        self.records[0].part(place)
    }

    fn evidence(
        &self,
        place: usize,
        layer: Layer,
        command: Option<usize>,
        exit: i32,
        version: usize,
    ) -> Evidence {
        let grounded = command.map(|command| Grounded {
            command: COMMANDS[command].to_owned(),
            exit: Some(exit),
            output: None,
            tests: None,
            before: None,
        });
        Evidence {
            grounded,
            verdict: Some("Fine".to_owned()),
            ..Evidence::new(self.criterion(place), layer, true, tree(), content(version))
        }
    }

    fn fail(&self, place: usize) -> Body {
        Body::Fail(Fail { criterion: self.criterion(place), verdict: "No".to_owned(), snapshot: None })
    }

    fn reject(&self, places: impl IntoIterator<Item = usize>) -> Body {
        let reject = places.into_iter().map(|place| self.criterion(place)).collect();
        Body::Amend(Amend {
            label: "a1".to_owned(),
            reason: "Why".to_owned(),
            add: Vec::new(),
            supersede: Vec::new(),
            reject,
        })
    }

    fn close(&self, version: usize) -> Body {
        let scopes = (0..6).map(|place| (self.criterion(place), content(version))).collect();
        Body::Close(Close { reason: None, snapshot: tree(), base: None, scopes, edits: Vec::new() })
    }

    /// Whether anyone wrote passing evidence for `criterion`, on `scope` if one is given.
    fn has_pass(&self, criterion: Digest, scope: Option<Digest>) -> bool {
        self.records.iter().any(|record| {
            let Body::Evidence(evidence) = &record.body else { return false };
            evidence.criterion == criterion
                && evidence.passed
                && scope.is_none_or(|scope| evidence.scope == scope)
        })
    }

    fn fold(&self, order: impl IntoIterator<Item = usize>) -> Run {
        let lines: Vec<&str> =
            order.into_iter().map(|index| self.lines[index % self.lines.len()].as_str()).collect();
        Run::fold(&Note::parse(self.records[0].subject(), lines.join("\n").as_bytes())).unwrap()
    }

    fn run(&self) -> Run {
        self.fold(0..self.lines.len())
    }
}

fn statuses(run: &Run) -> Vec<Status> {
    run.criteria.iter().map(|criterion| run.status(criterion, content(0))).collect()
}

fn stories() -> impl Strategy<Value = Story> {
    let step = (
        0..8,
        0..6_usize,
        0..3_usize,
        0..3_usize,
        0..3_usize,
        prop::option::of(0..2_usize),
        0..2,
        0..2_usize,
    );
    prop::collection::vec(step, 0..16).prop_map(|steps| {
        let mut story = Story::new();
        for (kind, place, writer, unseen, layer, command, exit, version) in steps {
            let evidence = story.evidence(
                place,
                [Layer::Letter, Layer::Judgment, Layer::Assent][layer],
                command,
                exit,
                version,
            );
            let body = match kind {
                0 => story.fail(place),
                1 => story.reject(place..6),
                2 => story.close(version),
                3 => Body::Evidence(Evidence { passed: false, ..evidence }),
                _ => Body::Evidence(evidence),
            };
            story.write(body, writer, unseen);
        }
        story
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn order_and_duplication_change_nothing(story in stories(), extra: Vec<usize>, keys: [u8; 32]) {
        let mut order: Vec<usize> = (0..story.lines.len()).collect();
        order.sort_by_key(|index| keys[*index]);
        let plain = story.run();
        let shuffled = story.fold(extra.into_iter().chain(order));
        prop_assert_eq!(statuses(&plain), statuses(&shuffled));
        prop_assert_eq!(plain.is_open(), shuffled.is_open());
    }

    #[test]
    fn nothing_is_done_or_closed_without_evidence(story in stories()) {
        let run = story.run();
        for (criterion, status) in run.criteria.iter().zip(statuses(&run)) {
            prop_assert!(status != Status::Done || story.has_pass(criterion.id, Some(content(0))));
        }
        if !run.is_open() {
            prop_assert!(run.active().count() > 0);
            prop_assert!(run.active().all(|criterion| story.has_pass(criterion.id, None)));
        }
    }

    #[test]
    fn redaction_changes_no_id_and_no_failure(mut story in stories(), pick: usize) {
        let before = statuses(&story.run());
        let target = story.records[pick % story.records.len()].id;
        story.write(Body::Redact(Redact { record: target }), 2, 0);
        let mut note = Note::parse(story.records[0].subject(), story.lines.join("\n").as_bytes());
        note.apply_redactions(|_| true);
        prop_assert!(note.records().iter().any(|record| record.id == target && record.redacted));
        for (before, after) in before.into_iter().zip(statuses(&Run::fold(&note).unwrap())) {
            prop_assert!(before != Status::Failed || after == Status::Failed);
        }
    }
}

#[test]
fn evidence_counts_only_from_whom_and_in_what_form_the_rules_allow() {
    use Layer::{Assent, Judgment, Letter};
    for (place, writer, layer, command, exit, counts) in [
        (0, 0, Letter, Some(0), 0, true),
        (0, 1, Letter, Some(1), 0, false),
        (0, 0, Letter, Some(0), 1, false),
        (0, 0, Judgment, Some(0), 0, false),
        (0, 1, Judgment, None, 0, false),
        (1, 1, Letter, Some(1), 0, true),
        (1, 1, Letter, Some(1), 1, false),
        (1, 0, Letter, Some(1), 0, false),
        (1, 1, Judgment, None, 0, false),
        (2, 1, Judgment, None, 0, true),
        (2, 1, Letter, Some(1), 0, true),
        (2, 1, Letter, None, 0, false),
        (2, 0, Judgment, None, 0, false),
        (3, 2, Assent, None, 0, true),
        (3, 1, Assent, None, 0, false),
        (3, 2, Judgment, None, 0, false),
        (4, 1, Judgment, None, 0, true),
        (4, 0, Judgment, None, 0, false),
        (4, 1, Letter, Some(0), 0, false),
        (5, 0, Letter, Some(0), 0, true),
        (5, 1, Judgment, None, 0, false),
    ] {
        let mut story = Story::new();
        story.write(Body::Evidence(story.evidence(place, layer, command, exit, 0)), writer, 0);
        assert_eq!(
            statuses(&story.run())[place] == Status::Done,
            counts,
            "c{} by {} as {layer}, {command:?}",
            place + 1,
            WRITERS[writer]
        );
    }
}

#[test]
fn a_close_stands_only_if_it_saw_its_evidence_and_all_that_speaks_against_it() {
    let proven = || {
        let mut story = Story::new();
        story.write(story.reject(1..6), 0, 0);
        story.write(Body::Evidence(story.evidence(0, Layer::Letter, Some(0), 0, 0)), 0, 0);
        story
    };
    for (version, unseen, closes) in [(0, 0, true), (1, 0, false), (0, 1, false)] {
        let mut story = proven();
        story.write(story.close(version), 0, unseen);
        assert_eq!(story.run().is_open(), !closes, "content {version}, {unseen} unseen");
    }
    for meanwhile in [proven().fail(0), proven().fail(1), proven().reject([1])] {
        let mut story = proven();
        story.write(meanwhile, 1, 0);
        story.write(story.close(0), 0, 1);
        assert!(story.run().is_open());
    }
}

#[test]
fn a_criterion_goes_through_each_status() {
    let mut story = Story::new();
    let pass = |story: &Story, version| Body::Evidence(story.evidence(1, Layer::Letter, Some(1), 0, version));
    assert_eq!(statuses(&story.run())[1], Status::Open);
    for (body, status, command) in [
        (pass(&story, 1), Status::Stale, Some("true")),
        (pass(&story, 0), Status::Done, Some("true")),
        (story.fail(1), Status::Failed, None),
        (pass(&story, 0), Status::Done, Some("true")),
        (story.reject([1]), Status::Rejected, Some("true")),
    ] {
        story.write(body, 1, 0);
        let run = story.run();
        assert_eq!(statuses(&run)[1], status);
        assert_eq!(run.criteria[1].command(), command);
    }
}

#[test]
fn a_criterion_is_superseded_only_by_another_that_exists() {
    let existing = |place| Successor::Existing(Story::new().criterion(place));
    for (by, status) in [
        (Successor::Added(0), Status::Superseded),
        (existing(1), Status::Superseded),
        (Successor::Added(1), Status::Open),
        (existing(0), Status::Open),
    ] {
        let mut story = Story::new();
        let amend = Amend {
            label: "a1".to_owned(),
            reason: "Why".to_owned(),
            add: LabelledCriterion::after(6, &[CriterionSpec::default()]),
            supersede: vec![Supersede { criterion: story.criterion(0), by }],
            reject: Vec::new(),
        };
        story.write(Body::Amend(amend), 0, 0);

        let run = story.run();
        assert_eq!(statuses(&run)[0], status);
        assert_eq!(run.criteria.len(), 7);
    }
}

#[test]
fn a_run_knows_its_holders_model_its_fields_and_its_close() {
    let mut story = Story::new();
    let set = Set { criterion: story.criterion(0), field: "points".to_owned(), value: 3.into() };
    story.write(Body::Set(set), 0, 0);
    let Body::Close(close) = story.close(0) else { unreachable!() };
    story.write(Body::Close(Close { reason: Some("Not needed".to_owned()), ..close }), 0, 0);
    let run = story.run();
    assert!(run.is_held_by_model("holder") && !run.is_held_by_model("validator"));
    assert_eq!(run.criteria[0].fields["points"], 3);
    let (_, close) = run.closed().unwrap();
    assert_eq!(close.reason.as_deref(), Some("Not needed"));
}

#[test]
fn evidence_that_had_not_seen_a_failure_is_defeated() {
    let mut story = Story::new();
    story.write(story.fail(0), 1, 0);
    story.write(Body::Evidence(story.evidence(0, Layer::Letter, Some(0), 0, 0)), 0, 1);
    assert_eq!(statuses(&story.run())[0], Status::Failed);
}

#[test]
fn redacting_either_a_frozen_command_or_its_evidence_leaves_it_done() {
    for place in [0, 1] {
        let mut story = Story::new();
        story.write(Body::Evidence(story.evidence(0, Layer::Letter, Some(0), 0, 0)), 0, 0);
        story.lines[place] = String::from_utf8(story.records[place].signable().to_vec()).unwrap();
        assert_eq!(statuses(&story.run())[0], Status::Done);
    }
}

#[test]
fn a_field_keeps_a_number_with_many_digits() {
    let mut story = Story::new();
    for number in [7.887_233_511_355_132e-10, 6.495_461_355_254_984e-13, 8.599_465_287_952_899e-10] {
        let set = Set { criterion: story.criterion(0), field: "error".to_owned(), value: number.into() };
        story.write(Body::Set(set), 0, 0);
        assert_eq!(story.run().criteria[0].fields["error"], number);
    }
}
