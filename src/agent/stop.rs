//! Sending an agent back when it wants to stop with a broken gate or an unfinished run.

use std::fmt::Write;

use anyhow::Result;

use super::payload::Payload;
use super::reach::{self, Worktrees};
use super::reply::Reply;
use super::session::{Session, Start};
use super::{invariants, unfinished};
use crate::assent::WaitMode;
use crate::check::{self, Evaluator, Requirement, Scope, Selection};
use crate::model::agent::Agent;
use crate::model::clause::Layer;
use crate::model::id::{Digest, Oid};
use crate::model::lineage::RefMove;
use crate::model::policy::Stage;
use crate::model::refusal::{Exit, Refusal};
use crate::model::report::{GateReport, Occasion, RewrittenGate, State};
use crate::model::text;
use crate::project::Project;
use crate::system::store::Store;
use crate::system::variable;

/// An agent is kept from stopping this many times in a row, and no more.
const MAX_HOLDS: u32 = 5;
const SHOWN_TESTS: usize = 8;

/// What the worktrees have to say about a stop.
#[derive(Default)]
struct Findings {
    /// Reasons for the agent to go on.
    objections: Vec<String>,
    /// What the person is to learn once the agent stops.
    notices: Vec<String>,
    /// Digests of the content on which gates are broken.
    broken_content: Vec<Digest>,
}

/// Keeps the agent working while there is an objection, up to [`MAX_HOLDS`] times in a row.
pub(super) fn reply(agent: Agent, payload: &Payload, repeated: bool) -> Result<Reply> {
    let mut worktrees = Worktrees::of_agent(payload);
    let own = worktrees.0.clone();
    if variable("CLAUDE_PROJECT_DIR").is_some() {
        worktrees.add_start();
    }

    let mut findings = Findings::default();
    let mut first_store = None;
    // The list grows meanwhile, by the other worktrees that the agent has worked in.
    let mut next = 0;
    while let Some(top) = worktrees.0.get(next).cloned() {
        next += 1;
        let Some(project) = reach::open(&top, agent, payload)? else { continue };
        let session = Session::new(&project, agent, payload);
        for other in session.worktrees() {
            worktrees.add_around(&other);
        }

        let mut found = Findings::default();
        let stop = Stop { project: &project, session: &session, is_own: own.contains(&top) };
        if let Err(error) = stop.examine(&mut found) {
            found.objections.push(Refusal::from_error(&error).in_full());
        }
        if !found.objections.is_empty() || session.store.exists() {
            first_store.get_or_insert_with(|| session.store.clone());
        }
        let place = if next == 1 { String::new() } else { format!("In {}: ", top.display()) };
        findings.objections.extend(found.objections.iter().map(|objection| format!("{place}{objection}")));
        findings.notices.extend(found.notices.iter().map(|notice| format!("{place}{notice}")));
        findings.broken_content.extend(found.broken_content);
    }
    match first_store {
        Some(store) => hold_or_let_go(&store, findings, repeated),
        None => Ok(tell_user(&findings.notices)),
    }
}

fn hold_or_let_go(store: &Store, findings: Findings, repeated: bool) -> Result<Reply> {
    let Findings { objections, mut notices, broken_content } = findings;
    if objections.is_empty() {
        store.remove("holds");
        return Ok(tell_user(&notices));
    }

    let mut holds: u32 = store.load("holds").unwrap_or(0);
    // The count starts again with the person's next turn, unless they have been shown this very failure.
    let is_known = !broken_content.is_empty() && store.load("given-up").as_ref() == Some(&broken_content);
    if !repeated && holds > MAX_HOLDS && !is_known {
        holds = 0;
    }
    holds += 1;
    store.save("holds", &holds)?;
    if holds <= MAX_HOLDS {
        return Ok(Reply::TellAgent(objections.join("\n")));
    }
    store.cache("given-up", &broken_content);
    notices.insert(0, format!("the agent stopped with work unproven. {}", objections.join("\n")));
    Ok(tell_user(&notices))
}

fn tell_user(notices: &[String]) -> Reply {
    if notices.is_empty() { Reply::Pass } else { Reply::TellUser(notices.join("\n")) }
}

/// A stop, as one worktree sees it.
struct Stop<'a> {
    project: &'a Project,
    session: &'a Session<'a>,
    /// Whether the agent works here. Any other worktree counts only if the agent has changed it.
    is_own: bool,
}

impl Stop<'_> {
    fn examine(&self, findings: &mut Findings) -> Result<()> {
        let Self { project, session, .. } = *self;
        let start = match session.start() {
            Some(start) => start,
            None if self.is_own && session.is_adopted() => start_at_head(project)?,
            None => return Ok(()),
        };
        let tree = project.worktree_snapshot()?.tree;
        let has_changed = tree != start.tree;
        if !has_changed && !self.is_own {
            session.finish();
            return Ok(());
        }

        if has_changed {
            session.resume();
            let mut gates = self.decide_gates(&start)?;
            let awaits_assent = gates.iter().any(|gate| gate.blocks && invariants::awaits_assent(gate));
            self.report_rewritten_tests(&gates, &start, findings)?;
            gates.retain(|gate| gate.decision.state.exit() != Exit::Yes && gate.decision.rewritten.is_none());
            sort_failures(gates, tree, findings);
            // The agent can change nothing until it has stopped and told the user of that.
            if awaits_assent {
                findings.notices.append(&mut findings.objections);
                return Ok(());
            }
        }

        if let Some(run) = project.current_run()? {
            findings.objections.extend(unfinished::objection(project, &run)?);
        } else if has_changed
            && let Some(id) = project.last_closed_run().filter(|id| Some(*id) != start.last_closed_run)
            && let Some(run) = project.run_by_id(id)?
            && self.checks_gates(&start)?
        {
            findings.objections.extend(unfinished::objection(project, &run)?);
        }
        if findings.objections.is_empty() {
            session.finish();
        }
        Ok(())
    }

    /// It goes by the policy that the agent found, which it thus cannot switch off for its own work.
    fn checks_gates(&self, start: &Start) -> Result<bool> {
        let policy = match self.project.policies.in_tree(start.tree) {
            Ok(Some(policy)) => policy,
            _ => self.project.policies.on_disk_or_empty()?,
        };
        Ok(policy.agents.check_at_stop)
    }

    /// The invariants and the blocking letter gates. One that failed before the agent began does not block.
    fn decide_gates(&self, start: &Start) -> Result<Vec<GateReport>> {
        let project = self.project;
        project.policies.on_disk()?;
        let snapshot = project.worktree_snapshot()?;
        let mut scope = Scope::of(project, snapshot)?;
        // With no remote, the base moves along with the agent's own commits on the main branch.
        if let Some(head) = start.head.filter(|head| project.repo.has(*head))
            && project.upstream.remote.is_none()
            && scope.base == scope.heads.first().copied()
        {
            scope = Scope::against(project, snapshot, head)?;
        }
        let scope = Scope { reuses_failures: true, ..scope.asking("action", WaitMode::None) };

        let mut selection = Selection::of_hook(Stage::Action);
        if self.checks_gates(start)? {
            selection.stages = Selection::OF_CHECK.to_vec();
        }
        let mut requirements = check::in_force(project, &scope, &selection)?;
        let awaited: Vec<String> = requirements.iter().flat_map(Requirement::waits_for).cloned().collect();
        let holds_agent = |requirement: &Requirement| {
            let is_invariant =
                requirement.gate().is_none_or(|in_force| in_force.gate.stages.contains(&Stage::Action));
            requirement.is_blocking() && (is_invariant || requirement.condition.layer() == Layer::Letter)
        };
        requirements.retain(|requirement| {
            holds_agent(requirement) || awaited.iter().any(|name| name == requirement.name())
        });

        let mut earlier_trees = vec![start.tree];
        earlier_trees.extend(tree_of_others(project, start)?);
        let evaluator =
            Evaluator::new(project, &scope).on(Occasion::Check).excusing_failures_on(earlier_trees);
        let reports = requirements.iter().zip(evaluator.evaluate(&requirements)?);
        Ok(reports.filter(|(requirement, _)| holds_agent(requirement)).map(|(_, report)| report).collect())
    }

    /// Tests that this work rewrote are pointed out to the agent once, and shown to the person when it stops.
    fn report_rewritten_tests(
        &self,
        gates: &[GateReport],
        start: &Start,
        findings: &mut Findings,
    ) -> Result<()> {
        let repo = &self.project.repo;
        let tree = self.project.worktree_snapshot()?.tree;
        for RewrittenGate { gate, rewritten } in RewrittenGate::among(gates) {
            if repo.entries(start.tree, &rewritten.files).ok() == Some(repo.entries(tree, &rewritten.files)?)
            {
                continue;
            }
            let mut notice = format!("{gate}: {}\n", rewritten.headline());
            for failure in rewritten.failures.iter().take(SHOWN_TESTS) {
                let _ = writeln!(notice, "  ✗ {}: {}", failure.test, failure.message);
            }
            let _ = write!(notice, "  Changed: {}", text::list(&rewritten.files, SHOWN_TESTS));

            let name = format!("asked-{}", Digest::of(&(&gate, &rewritten.tests)).short());
            if !self.session.store.has(&name) {
                self.session.store.save(&name, &())?;
                findings.objections.push(format!(
                    "{notice}\nIf the task asks for that behaviour, tell the user which tests you changed and why. \
                     If not, put them back and repair the code. The user will be shown this."
                ));
            }
            findings.notices.push(notice);
        }
        Ok(())
    }
}

/// The agent is held to what it broke. The person hears of the rest.
fn sort_failures(gates: Vec<GateReport>, tree: Oid, findings: &mut Findings) {
    let mut broken = Vec::new();
    for gate in gates {
        let GateReport { name, decision, .. } = &gate;
        match decision.state {
            State::Pending if gate.layer == Layer::Judgment => {}
            State::Pending => findings.notices.push(format!("{name} is pending: {}", decision.summary)),
            _ if gate.blocks => broken.push(gate),
            _ => findings
                .notices
                .push(format!("{name} does not pass, nor did it before this work ({}). It shows no new failure, but may end before it gets to these changes.", decision.summary)),
        }
    }
    if broken.is_empty() {
        return;
    }
    findings.broken_content.push(Digest::of(&tree));
    findings.objections.push(format!(
        "The work is not done: your changes break {}.\n{}Repair that. To decide the gates again: git anchors check",
        text::counted(broken.len(), "gate"),
        invariants::describe_gates(&broken)
    ));
}

/// For a conversation whose start the hooks did not see.
fn start_at_head(project: &Project) -> Result<Start> {
    let head = project.repo.head()?;
    Ok(Start {
        top: project.repo.root()?.to_owned(),
        tree: project.repo.tree_of(head)?,
        head,
        head_moves: project.repo.reflog(&project.repo.own_head_name())?.len(),
        last_closed_run: None,
    })
}

/// The tree of the commit that a switch, a pull or a rebase has last brought in, which is not the agent's work.
fn tree_of_others(project: &Project, start: &Start) -> Result<Option<Oid>> {
    let repo = &project.repo;
    let reflog = repo.reflog(&repo.own_head_name())?;
    let moves = reflog.get(start.head_moves..).unwrap_or_default();
    let only_arrives = |step: &RefMove| {
        let message = &step.message;
        message.starts_with("checkout: ")
            || message.contains("(start): ")
            || message.ends_with(": Fast-forward")
    };
    for step in moves.iter().rev() {
        let arrived =
            if only_arrives(step) { Some(step.new) } else { repo.commit(step.new)?.parents.get(1).copied() };
        let Some(commit) = arrived else { continue };
        let is_own = moves.iter().any(|other| other.new == commit && !only_arrives(other));
        // Going back in the history undoes what the agent found.
        let is_behind = start.head.is_some_and(|head| repo.is_ancestor(commit, head).unwrap_or(true));
        if !is_own && !is_behind {
            return Ok(Some(repo.commit(commit)?.tree));
        }
    }
    Ok(None)
}
