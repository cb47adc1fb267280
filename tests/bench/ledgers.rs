//! Large ledgers, written straight into a repository.

use std::io::{BufWriter, Write};
use std::process::Stdio;

use git_anchors::model::clause::Layer;
use git_anchors::model::document::Text;
use git_anchors::model::id::{Digest, Oid};
use git_anchors::model::path::RepoPath;
use git_anchors::model::policy::Policy;
use git_anchors::model::record::{
    Anchor, Body, Close, Evidence, Fact, FindingText, GateResult, Grounded, LabelledCriterion, Record, Review,
};
use git_anchors::model::run::{CriterionSpec, Rigor};

use crate::world::Repo;

pub const POLICY: &str = "gates:
  - { name: look, paths: src, review: { ask: 'Is it right?' } }
  - { name: tidy, forbid: XXX }
invariants: [{ untouched: LICENSE }]
";

/// A note's subject, and its lines.
type Note = (Oid, String);

fn made_up(what: &str, number: usize) -> Oid {
    Oid::from_bytes(&Digest::of(&(what, number)).subject().as_bytes()[..20])
}

fn seal(body: Body, subject: Option<Oid>, seen: Vec<Digest>) -> (Record, String) {
    let fact = Fact {
        body,
        at: "2026-01-01T00:00:00.000Z".to_owned(),
        by: "human:bench".parse().unwrap(),
        subject,
        seen,
    };
    Record::seal(&fact, "0123456789abcdef0123456789abcdef").unwrap()
}

/// Closed runs of three records each.
pub fn runs(count: usize) -> impl Iterator<Item = Note> {
    (0..count).map(|number| {
        let (snapshot, scope) = (made_up("tree", number), Digest::of(&number));
        let criteria = LabelledCriterion::after(
            0,
            &[CriterionSpec { run: Some(Text("true".to_owned())), ..CriterionSpec::default() }],
        );
        let (slug, goal, rigor) =
            (format!("run-{number}").parse().unwrap(), format!("Goal {number}"), Rigor::Standard);
        let (plan, head, base, protected, model) = Default::default();
        let (anchor, first) = seal(
            Body::Anchor(Anchor {
                slug,
                goal,
                plan,
                rigor,
                criteria,
                snapshot,
                head,
                base,
                protected,
                model,
            }),
            None,
            Vec::new(),
        );
        let grounded = Some(Grounded {
            tests: None,
            command: "true".to_owned(),
            exit: Some(0),
            output: Some("ok".to_owned()),
            before: None,
        });
        let evidence =
            Evidence { grounded, ..Evidence::new(anchor.part(0), Layer::Letter, true, snapshot, scope) };
        let (evidence, second) = seal(Body::Evidence(evidence), Some(anchor.subject()), vec![anchor.id]);
        let close = Close {
            reason: None,
            snapshot,
            base: Some(made_up("base", number)),
            scopes: [(anchor.part(0), scope)].into(),
            edits: Vec::new(),
        };
        (
            anchor.subject(),
            [first, second, seal(Body::Close(close), Some(anchor.subject()), vec![evidence.id]).1].join("\n"),
        )
    })
}

/// Half of the targets are reviewed as they are now, and the other reviews are of earlier content.
pub fn reviews(repo: &Repo, count: usize) -> impl Iterator<Item = Note> {
    let question = Policy::parse("policy", POLICY.as_bytes()).unwrap().gates[0].question().unwrap();
    let listed = repo.sh("git ls-files --format='%(objectname) %(path)' src");
    let files: Vec<(Oid, RepoPath)> =
        listed.lines().map(|line| (line[..40].parse().unwrap(), RepoPath::new(&line[41..]))).collect();
    (0..count).map(move |number| {
        let (blob, path) = files[number % files.len()].clone();
        let blob = if number < files.len() && number % 2 == 0 { blob } else { made_up("blob", number) };
        let finding = (number < 200).then(|| FindingText {
            title: format!("Finding {number}"),
            detail: String::new(),
            line: None,
            path: None,
        });
        let review = Review {
            gate: "look".to_owned(),
            question,
            path,
            head: None,
            findings: finding.into_iter().collect(),
        };
        (blob, seal(Body::Review(review), Some(blob), Vec::new()).1)
    })
}

/// Five results on each tree.
pub fn results(count: usize) -> impl Iterator<Item = Note> {
    (0..count / 5).map(|number| {
        let line = |gate: usize| {
            let (definition, commit) = (Digest::of(&gate), made_up("commit", number));
            let result = GateResult {
                rewritten: None,
                gate: format!("g{gate}"),
                definition,
                commit,
                base: None,
                files_digest: definition,
                passed: true,
            };
            seal(Body::Result(result), Some(made_up("tree", number)), Vec::new()).1
        };
        let mut lines: Vec<String> = (0..5).map(line).collect();
        lines.sort();
        (made_up("tree", number), lines.join("\n"))
    })
}

pub fn import(repo: &Repo, book: &str, notes: impl Iterator<Item = Note>) {
    let mut git =
        repo.command(&["git", "fast-import", "--quiet", "--depth=5"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut out = BufWriter::new(git.stdin.take().unwrap());
    write!(out, "commit refs/anchors/{book}\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n").unwrap();
    for (subject, lines) in notes {
        let hex = subject.to_string();
        write!(
            out,
            "M 644 inline {}/{}/{}\ndata {}\n{lines}\n",
            &hex[..2],
            &hex[2..4],
            &hex[4..],
            lines.len() + 1
        )
        .unwrap();
    }
    drop(out);
    assert!(git.wait().unwrap().success());
}
