//! Gates, and what they block.

use anstyle::Style;

use super::{Render, more, widest};
use crate::model::refusal::Exit;
use crate::model::report::{
    ActReport, Answered, AssentReport, CheckReport, CopyNote, Decision, EarlierHookFailed, FixReport,
    GateReport, Occasion, Origin, PushReport, RefReport, RewrittenGate, Shown, State,
};
use crate::model::text::{self, counted};
use crate::ui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN};

const SHOWN_DETAILS: usize = 20;
const SHOWN_STEPS: usize = 5;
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
    let (summary, rest) = decision.summary.split_once('\n').unwrap_or((&decision.summary, ""));
    page.line(PLAIN, headline(decision, summary, remarks));
    page.quote(rest);

    for detail in decision.details.iter().take(SHOWN_DETAILS) {
        page.paragraph("    ", PLAIN, &detail.to_string());
    }
    more(page, "    ", decision.details.len(), SHOWN_DETAILS);

    if decision.state != State::Passed {
        let shown = text::tail(&decision.output, SHOWN_OUTPUT_LINES);
        if shown.len() < decision.output.trim_end().len() {
            page.line(DIM, "    … earlier output is left out; --json has more");
        }
        page.quote(shown);
    }
}

fn headline(decision: &Decision, summary: &str, remarks: &[&str]) -> String {
    let mut facts = Vec::new();
    if !summary.is_empty() {
        facts.push(summary.to_owned());
    }
    if decision.cached {
        facts.push("cached".to_owned());
    }
    if decision.fails_on_base {
        facts.push("and it fails on the base too".to_owned());
    }
    if let Some(signer) = &decision.signed_by {
        facts.push(format!("signed by {signer}"));
    }

    let mut parts = Vec::new();
    // The mark alone tells a pass or a failure.
    if !matches!(decision.state, State::Passed | State::Failed) {
        parts.push(format!("{}:", text::variant_name(decision.state)));
    }
    parts.push(facts.join(", "));
    parts.extend(remarks.iter().map(ToString::to_string));
    parts.retain(|part| !part.is_empty());
    parts.join(" ")
}

pub(super) fn gates(page: &mut Page, gates: &[GateReport]) {
    for RewrittenGate { gate, rewritten } in &RewrittenGate::among(gates) {
        super::rewritten::notice(page, gate, rewritten);
    }

    let name_width = widest(gates.iter().map(|gate| &gate.name));
    let layer_width = widest(gates.iter().map(|gate| gate.layer));
    for gate in gates {
        match gate.shown {
            Shown::NotYet => gate_line(page, gate, name_width, layer_width),
            Shown::WantsOutput => {
                gate_line(page, gate, name_width, layer_width);
                page.quote(&gate.decision.output);
            }
            Shown::Output => {
                let decision = Decision { output: String::new(), ..gate.decision.clone() };
                gate_line(page, &GateReport { decision, ..gate.clone() }, name_width, layer_width);
            }
            Shown::Whole => {}
        }
    }
    if let Some(note) = gates.iter().find_map(|gate| gate.decision.copy.as_deref()) {
        copy_note(page, note);
    }
}

pub fn gate_line(page: &mut Page, gate: &GateReport, name_width: usize, layer_width: usize) {
    let (style, mark) = mark(gate.decision.state);
    let only_reports = !gate.blocks && gate.decision.state.exit() != Exit::Yes;
    page.put(if only_reports { WARN } else { style }, mark)
        .put(PLAIN, format!(" {:name_width$}  ", gate.name))
        .put(DIM, format!("{:layer_width$}  ", gate.layer));
    let from = match gate.from {
        Origin::Base => "(the base's gate)",
        Origin::Head => "(HEAD's gate)",
        Origin::Local => "(your own gate)",
        Origin::Snapshot | Origin::Run => "",
    };
    decision(page, &gate.decision, &[from, if only_reports { "(does not block)" } else { "" }]);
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
    for gate in gates {
        let needs_attention = gate.blocks || (blocking.is_empty() && gate.decision.state == State::Pending);
        if needs_attention
            && let Some(step) = &gate.decision.next
            && !steps.contains(&step)
        {
            steps.push(step);
        }
    }

    if !blocking.is_empty() {
        page.put(BAD.bold(), format!("{what} blocked by {}.", text::list(&blocking, 10)));
        // A single step goes on the same line.
        if steps.len() == 1 {
            page.put(PLAIN, " ");
        } else {
            page.end();
        }
    }
    for step in steps.iter().take(SHOWN_STEPS) {
        page.line(PLAIN, step);
    }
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
        for warning in &self.warnings {
            page.put(WARN, "warning: ").line(PLAIN, warning);
        }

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
            if let Some(check) = check
                && !check.gates.is_empty()
            {
                let has_begun =
                    check.gates.iter().any(|gate| matches!(gate.shown, Shown::Output | Shown::Whole));
                if !has_begun || self.refs.len() > 1 {
                    page.line(BOLD, RefReport::heading(name, check.commit));
                }
                check.render(page);
            }
            if let Some(objection) = objection {
                page.line(BAD, format!("✗ {name} is refused: {objection}"));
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
            let verb =
                if self.gates.iter().any(|gate| gate.blocks) { "A fix failed. Changed:" } else { "Fixed" };
            page.line(PLAIN, format!("{verb} {}.", text::list(&self.fixed, 10)));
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
            page.next_step("run `git anchors fix`, and stage what you want again with `git add --patch`");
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
            let (state, word) = match yes {
                Some(true) => (State::Passed, "allowed"),
                Some(false) => (State::Failed, "refused"),
                None => (State::Pending, "not answered here"),
            };
            let (style, symbol) = mark(state);
            page.put(style, symbol).line(PLAIN, format!(" {title}: {word}"));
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
