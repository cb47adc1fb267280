//! A branch's report as lines, which the terminal, Markdown and the page all show.

mod markdown;
mod terminal;

pub use self::markdown::markdown;
use crate::model::clause::Layer;
use crate::model::report::{
    Basis, BranchCriterion, BranchGate, BranchReport, BranchRun, Concern, ConcernKind, RunState, State,
};
use crate::model::run::Status;
use crate::model::text::{self, counted, variant_name};

const MAX_TEXT_BYTES: usize = 400;
const SHOWN_NAMES: usize = 10;
/// With more gates than this, only `--json` has their commands.
const SHOWN_COMMANDS: usize = 6;

pub(super) struct Line {
    pub kind: LineKind,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineKind {
    Title,
    Heading,
    Item(Mark),
    /// Below an item.
    Detail,
    Note,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Good,
    Bad,
    Warning,
    Open,
}

pub(super) enum Span {
    /// Our own words.
    Own(String),
    /// Someone's prose.
    Quoted(String),
    /// A name, a path or a command.
    Code(String),
    /// The name of something that the page has a view of.
    Name(Thing, String),
    /// The title of the finding with this id.
    Finding { id: String, title: String },
}

#[derive(Clone, Copy)]
pub(super) enum Thing {
    Gate,
    Run,
    File,
    /// A part of the policy.
    Setting,
}

impl Line {
    fn new(kind: LineKind) -> Self {
        Self { kind, spans: Vec::new() }
    }

    fn own(mut self, text: impl Into<String>) -> Self {
        self.spans.push(Span::Own(text.into()));
        self
    }

    fn quoted(mut self, text: &str) -> Self {
        self.spans.push(Span::Quoted(text::shorten(&text::one_line(text), MAX_TEXT_BYTES)));
        self
    }

    fn code(mut self, text: &str) -> Self {
        self.spans.push(Span::Code(text::shorten(&text::one_line(text), MAX_TEXT_BYTES)));
        self
    }

    fn name(mut self, thing: Thing, name: &str) -> Self {
        self.spans.push(Span::Name(thing, name.to_owned()));
        self
    }

    fn finding(mut self, id: &str, title: &str) -> Self {
        self.spans.push(Span::Finding {
            id: id.to_owned(),
            title: text::shorten(&text::one_line(title), MAX_TEXT_BYTES),
        });
        self
    }

    fn names(mut self, thing: Thing, names: &[String]) -> Self {
        for (index, name) in names.iter().take(SHOWN_NAMES).enumerate() {
            self = self.own(if index == 0 { "" } else { ", " }).name(thing, name);
        }
        match names.len().saturating_sub(SHOWN_NAMES) {
            0 => self,
            more => self.own(format!(" and {more} more")),
        }
    }

    fn basis(self, basis: &Basis) -> Self {
        match basis {
            Basis::Executed => self.own("executed here"),
            Basis::Signed(name) => self.own("signed by ").code(name),
            Basis::Said(name) => self.own("said by ").code(name),
        }
    }
}

/// The most important first, so that a reader, and a limit of size, may stop anywhere.
pub(super) fn lines(report: &BranchReport) -> Vec<Line> {
    let verdict = match report.attention.len() {
        0 => "nothing needs a look".to_owned(),
        1 => "1 thing needs a look".to_owned(),
        count => format!("{count} things need a look"),
    };
    let mut title = Line::new(LineKind::Title);
    if let Some(branch) = &report.branch {
        title = title.code(branch).own(" at ");
    }
    let size = format!("{}, {}", counted(report.commits, "commit"), counted(report.files, "file"));
    let mut lines = vec![title.code(&report.commit.short()).own(format!(" ({size}): {verdict}"))];

    lines.extend(report.attention.iter().flat_map(concern_lines));
    lines.extend(report.runs.iter().filter(|run| run.state != RunState::Abandoned).flat_map(run_lines));
    lines.extend(gate_lines(&report.gates));
    if !report.ended_findings.is_empty() || !report.reviews_due.is_empty() {
        lines.push(Line::new(LineKind::Heading).own("Reviews"));
    }
    if !report.reviews_due.is_empty() {
        let paths: Vec<String> = report.reviews_due.iter().map(ToString::to_string).collect();
        lines
            .push(Line::new(LineKind::Item(Mark::Open)).own("Not reviewed yet: ").names(Thing::File, &paths));
    }
    for finding in &report.ended_findings {
        let line =
            Line::new(LineKind::Item(Mark::Good)).own(format!("Finding {} in ", variant_name(finding.state)));
        lines.push(
            line.name(Thing::File, &finding.path.to_string()).own(": ").finding(&finding.id, &finding.title),
        );
        if !finding.how.is_empty() {
            lines.push(Line::new(LineKind::Detail).quoted(&finding.how));
        }
    }

    let of_criteria = report.runs.iter().flat_map(|run| &run.criteria).map(|criterion| &criterion.basis);
    if of_criteria
        .chain(report.gates.iter().map(|gate| &gate.basis))
        .any(|basis| matches!(basis, Some(Basis::Said(_))))
    {
        lines.push(Line::new(LineKind::Note).own(
            "Said means recorded under that name. It was not executed here, and no trusted key signed it.",
        ));
    }
    lines
}

fn concern_lines(concern: &Concern) -> Vec<Line> {
    let (before, after) = match concern.kind {
        ConcernKind::FailedGate => ("Gate ", " failed"),
        ConcernKind::RewrittenTests => ("Gate ", ""),
        ConcernKind::UncheckedGate => ("Gate ", " is not decided"),
        ConcernKind::OverruledGate => ("Gate ", " was overruled"),
        ConcernKind::PolicyChange => ("Policy change to ", ""),
        ConcernKind::DroppedCriterion => ("Run ", " dropped a criterion"),
        ConcernKind::AbandonedRun => ("Run ", " was abandoned"),
        ConcernKind::OpenRun => ("Run ", " is still open"),
        ConcernKind::StaleRun => ("Run ", " was proven on other content than this"),
        ConcernKind::OpenFinding => ("Open finding in ", ""),
        ConcernKind::DismissedFinding => ("Dismissed finding in ", ""),
        ConcernKind::Warning => ("Warning", ""),
    };
    let mark = if concern.kind == ConcernKind::FailedGate { Mark::Bad } else { Mark::Warning };
    let mut line = Line::new(LineKind::Item(mark)).own(before);
    let thing = match concern.kind {
        ConcernKind::DroppedCriterion
        | ConcernKind::AbandonedRun
        | ConcernKind::OpenRun
        | ConcernKind::StaleRun => Thing::Run,
        ConcernKind::OpenFinding | ConcernKind::DismissedFinding => Thing::File,
        ConcernKind::PolicyChange => Thing::Setting,
        _ => Thing::Gate,
    };
    if !concern.about.is_empty() {
        line = line.name(thing, &concern.about);
    }
    line = line.own(after);
    if let Some(id) = &concern.finding {
        line = line.own(": ").finding(id, &concern.summary);
    } else if !concern.summary.trim().is_empty() {
        line = line.own(": ").quoted(&concern.summary);
    }

    let mut details = Vec::new();
    match (&concern.reason, &concern.by) {
        (Some(reason), Some(by)) => {
            details.push(Line::new(LineKind::Detail).own("Reason, from ").code(by).own(": ").quoted(reason));
        }
        (Some(reason), None) => details.push(Line::new(LineKind::Detail).own("Reason: ").quoted(reason)),
        (None, Some(by)) => line = line.own(" (").quoted(by).own(")"),
        (None, None) => {}
    }
    details.extend(concern.details.iter().map(|detail| Line::new(LineKind::Detail).code(detail)));
    [line].into_iter().chain(details).collect()
}

fn run_lines(run: &BranchRun) -> Vec<Line> {
    let heading = Line::new(LineKind::Heading)
        .own("Goal: ")
        .quoted(&run.goal)
        .own(" (run ")
        .name(Thing::Run, &run.slug);
    let mut heading = heading.own(format!(", {}", variant_name(run.state)));
    if !run.criteria.is_empty() && run.criteria.iter().all(|criterion| criterion.untried) {
        heading = heading.own(", proven only by its holder's own commands");
    }
    let mut lines = vec![heading.own(")")];
    lines.extend(run.criteria.iter().map(criterion_line));
    lines
}

fn criterion_line(criterion: &BranchCriterion) -> Line {
    let mark = match criterion.status {
        Status::Done => Mark::Good,
        Status::Failed => Mark::Bad,
        Status::Stale => Mark::Warning,
        _ => Mark::Open,
    };
    let mut line = Line::new(LineKind::Item(mark));
    line = match &criterion.run {
        Some(command) if *command == criterion.text => line.code(command),
        Some(command) => line.quoted(&criterion.text).own(", by ").code(command),
        None => line.quoted(&criterion.text),
    };
    let Some(basis) = &criterion.basis else {
        let status = if criterion.status == Status::Open {
            "not proven".to_owned()
        } else {
            variant_name(criterion.status)
        };
        return line.own(format!(" ({status})"));
    };

    line = line.own(match criterion.layer {
        Layer::Letter => " (",
        Layer::Judgment => " (an opinion, ",
        Layer::Assent => " (a person's assent, ",
    });
    line = line.basis(basis);
    if let Some(tests) = criterion.tests {
        line = line.own(format!("; {} passed", counted(tests.passed, "test")));
    }
    if let Some(before) = criterion.before {
        line = line.own(format!("; it {before} before the work"));
    }
    if criterion.untried {
        line = line.own("; the holder's own command, never shown to be able to fail");
    }
    if let Some(verdict) = &criterion.verdict {
        line = line.own(": ").quoted(verdict);
    }
    line.own(")")
}

/// The gates that hold. Those that rest on the same thing share a line.
fn gate_lines(gates: &[BranchGate]) -> Vec<Line> {
    let passed = || gates.iter().filter(|gate| gate.state == State::Passed);
    let mut groups: Vec<(&Basis, Layer, Vec<String>)> = Vec::new();
    let mut lines = Vec::new();
    let shows_commands = passed().filter(|gate| gate.run.is_some()).count() <= SHOWN_COMMANDS;
    for gate in passed() {
        let Some(basis) = &gate.basis else { continue };
        if shows_commands && let Some(command) = &gate.run {
            let line = Line::new(LineKind::Item(Mark::Good))
                .name(Thing::Gate, &gate.name)
                .own(" passed: ")
                .code(command);
            lines.push(line.own(" (").basis(basis).own(")"));
            continue;
        }
        match groups.iter_mut().find(|(known, layer, _)| *known == basis && *layer == gate.layer) {
            Some((_, _, names)) => names.push(gate.name.clone()),
            None => groups.push((basis, gate.layer, vec![gate.name.clone()])),
        }
    }

    for (basis, layer, names) in groups {
        let what = match layer {
            Layer::Letter => " passed (",
            Layer::Judgment => " passed in a model's opinion (",
            Layer::Assent => " has a person's assent (",
        };
        lines.push(
            Line::new(LineKind::Item(Mark::Good)).names(Thing::Gate, &names).own(what).basis(basis).own(")"),
        );
    }
    let skipped: Vec<String> =
        gates.iter().filter(|gate| gate.state == State::Skipped).map(|gate| gate.name.clone()).collect();
    if !skipped.is_empty() {
        lines.push(
            Line::new(LineKind::Item(Mark::Open)).names(Thing::Gate, &skipped).own(" had nothing to check"),
        );
    }
    if !lines.is_empty() {
        lines.insert(0, Line::new(LineKind::Heading).own("Gates"));
    }
    lines
}
