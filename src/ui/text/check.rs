//! Gates, and what they block.

use anstyle::Style;

use super::{Render, more, widest};
use crate::model::refusal::Exit;
use crate::model::report::{
    ActReport, Answered, AssentReport, CheckReport, CopyNote, Decision, EarlierHookFailed, FixReport,
    GateReport, Occasion, Origin, PushReport, RefReport, State,
};
use crate::model::text::{self, counted};
use crate::ui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN};

const SHOWN_DETAILS: usize = 20;
const SHOWN_OUTPUT_LINES: usize = 200;

pub(super) fn mark(state: State) -> (Style, &'static str) {
    match state {
        State::Passed => (GOOD, "✓"),
        State::Skipped => (DIM, "-"),
        State::Overruled => (WARN, "!"),
        State::Pending => (WARN, "?"),
        State::Failed | State::Error => (BAD, "✗"),
    }
}

/// The rest of a line that says how a clause came out, and the lines below it.
pub(super) fn decision(page: &mut Page, decision: &Decision, remarks: &[&str]) {
    let state = (!matches!(decision.state, State::Passed | State::Failed))
        .then(|| format!("{}:", text::variant_name(decision.state)));
    let signed = decision.signed_by.as_ref().map(|signer| format!("signed by {signer}"));
    let (summary, rest) = decision.summary.split_once('\n').unwrap_or((&decision.summary, ""));
    let facts = [Some(summary), decision.cached.then_some("cached"), signed.as_deref()];
    let facts: Vec<&str> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
    let words = state.into_iter().chain([facts.join(", ")]).chain(remarks.iter().map(ToString::to_string));
    page.line(PLAIN, words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "));
    page.quote(rest);
    decision
        .details
        .iter()
        .take(SHOWN_DETAILS)
        .for_each(|detail| page.paragraph("    ", PLAIN, &detail.to_string()));
    more(page, "    ", decision.details.len(), SHOWN_DETAILS);
    if decision.state != State::Passed {
        let shown = text::tail(&decision.output, SHOWN_OUTPUT_LINES);
        if shown.len() < decision.output.trim_end().len() {
            page.line(DIM, "    … earlier output is left out; --json has more");
        }
        page.quote(shown);
    }
}

pub(super) fn gates(page: &mut Page, gates: &[GateReport]) {
    let (names, layers) =
        (widest(gates.iter().map(|gate| &gate.name)), widest(gates.iter().map(|gate| gate.layer)));
    for gate in gates {
        let (style, mark) = mark(gate.decision.state);
        let only_reports = !gate.blocks && gate.decision.state.exit() != Exit::Yes;
        page.put(if only_reports { WARN } else { style }, mark)
            .put(PLAIN, format!(" {:names$}  ", gate.name))
            .put(DIM, format!("{:layers$}  ", gate.layer));
        let from = match gate.from {
            Origin::Base => "(the base's gate)",
            Origin::Head => "(HEAD's gate)",
            Origin::Snapshot | Origin::Run => "",
        };
        decision(page, &gate.decision, &[from, if only_reports { "(does not block)" } else { "" }]);
    }
    if let Some(note) = gates.iter().find_map(|gate| gate.decision.copy.as_deref()) {
        copy_note(page, note);
    }
}

fn copy_note(page: &mut Page, note: &CopyNote) {
    page.line(DIM, format!("That ran in the kept copy. For a shell there: {}", note.enter));
    if !note.differing.is_empty() {
        page.line(DIM, format!("    It lacks what your worktree has in: {}", text::list(&note.differing, 8)));
    }
    if !note.ignored.is_empty() {
        page.line(DIM, format!("    It lacks these ignored paths: {}", text::list(&note.ignored, 8)));
        page.line(DIM, "    If a gate needs one, add it to the policy's `link`, or make it in `prepare`.");
    }
}

/// What blocks `what`, and each different next step.
pub(super) fn conclusion(page: &mut Page, what: &str, gates: &[GateReport]) {
    let mut blocking: Vec<&str> =
        gates.iter().filter(|gate| gate.blocks).map(|gate| gate.name.as_str()).collect();
    blocking.dedup();
    let mut steps: Vec<&String> = Vec::new();
    for gate in gates
        .iter()
        .filter(|gate| gate.blocks || (blocking.is_empty() && gate.decision.state == State::Pending))
    {
        steps.extend(gate.decision.next.as_ref().filter(|step| !steps.contains(step)));
    }
    if !blocking.is_empty() {
        page.put(BAD.bold(), format!("{what} blocked by {}.", text::list(&blocking, 10)));
        if steps.len() == 1 { _ = page.put(PLAIN, " ") } else { page.end() }
    }
    steps.iter().take(5).for_each(|step| page.line(PLAIN, step));
}

impl Render for CheckReport {
    fn render(&self, page: &mut Page) {
        let is_hook = matches!(self.occasion, Occasion::Commit | Occasion::Push);
        let shown: Vec<GateReport> = self
            .gates
            .iter()
            .filter(|gate| !is_hook || gate.decision.state != State::Skipped)
            .cloned()
            .collect();
        gates(page, &shown);
        self.warnings.iter().for_each(|warning| page.put(WARN, "warning: ").line(PLAIN, warning));
        conclusion(page, &format!("{:?}", self.occasion), &self.gates);
        if self.gates.is_empty() && !is_hook {
            page.line(DIM, "No gate applies here.");
        }
        if self.to_review > 0 {
            page.line(PLAIN, format!("🔍 {} target(s) to review", self.to_review));
        }
    }
}

impl Render for PushReport {
    fn render(&self, page: &mut Page) {
        for RefReport { name, check, objection } in &self.refs {
            if let Some(check) = check.as_ref().filter(|check| !check.gates.is_empty()) {
                page.put(BOLD, name).line(
                    DIM,
                    check.commit.map(|commit| format!(" at {}", commit.short())).unwrap_or_default(),
                );
                check.render(page);
            }
            if let Some(objection) = objection {
                page.line(BAD, format!("✗ {name} is refused: {objection}. Publish with: git anchors sync"));
            }
        }
        if self.published > 0 {
            page.line(PLAIN, format!("Published {} under refs/anchors/.", counted(self.published, "record")));
        }
    }
}

impl Render for FixReport {
    fn render(&self, page: &mut Page) {
        gates(page, &self.gates);
        if !self.fixed.is_empty() {
            page.line(PLAIN, format!("Fixed {}.", text::list(&self.fixed, 10)));
        }
        if let Some(command) = self.staging_command() {
            page.line(PLAIN, format!("Changed and not staged: {}.", text::list(&self.unstaged, 10)));
            page.line(PLAIN, format!("To stage that too: {command}"));
        } else if self.fixed.is_empty() {
            page.line(PLAIN, "Nothing was changed.");
        }
        if let Some(undo) = &self.undo {
            page.line(DIM, format!("To bring back what was replaced: {undo}"));
        }
        if !self.conflicts.is_empty() {
            page.line(
                WARN,
                format!(
                    "Left alone, since the fix conflicts with unstaged edits: {}",
                    text::list(&self.conflicts, 10)
                ),
            );
            page.next_step("run `git anchors fix`, and stage again");
        }
    }
}

impl Render for ActReport {
    fn render(&self, page: &mut Page) {
        match self.exit {
            None => gates(page, &self.gates),
            Some(0) => {}
            Some(code) => page.line(BAD, format!("The command exited with {code}.")),
        }
        conclusion(page, &self.grant, &self.gates);
    }
}

impl Render for AssentReport {
    fn render(&self, page: &mut Page) {
        for Answered { title, yes } in &self.answers {
            let (state, word) = yes.map_or((State::Pending, "not answered here"), |yes| {
                if yes { (State::Passed, "allowed") } else { (State::Failed, "refused") }
            });
            page.put(mark(state).0, mark(state).1).line(PLAIN, format!(" {title}: {word}"));
        }
        if self.answers.is_empty() {
            page.line(PLAIN, "Nothing waits for an answer.");
        }
    }
}

impl Render for EarlierHookFailed {
    fn render(&self, page: &mut Page) {
        page.line(BAD, format!("Blocked by {}, which runs before the gates.", self.hook));
    }
}
