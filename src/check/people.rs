//! What a person decides about gates: assent clauses, overrules, and changes to the policy.

use anyhow::Result;

use super::requirement::{GateInForce, Replacement};
use super::{Evaluator, Requirement};
use crate::assent::{self, Purpose, Request};
use crate::model::clause::Clause;
use crate::model::console::Question;
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::policy::{self, Transport};
use crate::model::record::AssentKind;
use crate::model::report::{Decision, Detail, State};

/// A request names no more paths than this, so that its record stays small.
const MAX_REQUEST_PATHS: usize = 200;

impl Evaluator<'_> {
    pub(super) fn decide_assent(&self, requirement: &Requirement, may_ask: bool) -> Result<Decision> {
        let changes = self.target_changes(requirement)?;
        let subject = self.change_subject(AssentKind::Change, requirement, &changes)?;
        let standing =
            || assent::standing(&self.project.ledger, &self.scope.trust, AssentKind::Change, subject);
        let mut decision = if changes.is_empty() {
            Some(Decision::new(State::Skipped, "no target changed"))
        } else {
            standing()?
        };

        if let Some(asking) = self.scope.asking {
            let assent_queue = self.project.assent_queue();
            if decision.is_some() {
                assent_queue.withdraw(&self.slot(requirement, asking.occasion));
            } else if may_ask {
                assent_queue.ask(&self.change_request(requirement, asking.occasion)?, asking.wait)?;
                decision = standing()?;
            }
        }

        let decision = decision.unwrap_or_else(|| {
            Decision::new(State::Pending, format!("waits for a person: {}", clause_of(requirement)))
        });
        if matches!(decision.state, State::Passed | State::Skipped) {
            return Ok(decision);
        }

        let mut next = assent::how_to_answer(transport(requirement), &self.naming_arguments()?);
        if !self.scope.trust.is_local() {
            next += ", signs with a key that `trust` allows assent, and runs `git anchors sync`";
        }
        let details = changes.iter().map(|change| Detail::new(&change.path, None, change.verb())).collect();
        Ok(decision.with_details(details).with_next(next))
    }

    /// The question of an assent gate about the current change.
    pub fn change_request(&self, requirement: &Requirement, occasion: &str) -> Result<Request> {
        let slot = self.slot(requirement, occasion);
        let title = format!("Assent to {}", requirement.name());
        self.request(AssentKind::Change, requirement, slot, title, clause_of(requirement), None)
    }

    pub fn overrule_request(&self, requirement: &Requirement, reason: &str) -> Result<Request> {
        let slot = self.slot(requirement, "overrule");
        let title = format!("Overrule {}", requirement.name());
        let clause = format!("This change may pass although the gate does not hold. Reason: {reason}");
        self.request(AssentKind::Overrule, requirement, slot, title, clause, Some(reason))
    }

    /// One question about all the gates that the change alters or removes, and that are not accepted yet.
    pub fn policy_request(&self, requirements: &[Requirement]) -> Result<Option<Request>> {
        let mut subjects = Vec::new();
        let mut shown = String::new();
        for requirement in requirements {
            if let Some(in_force) = requirement.gate()
                && let Some(subject) = self.policy_subject(requirement)?
                && matches!(self.accepted_change(requirement), Ok(None))
            {
                shown += &definition_diff(in_force)?;
                subjects.push((subject, requirement.name().to_owned()));
            }
        }

        let mut changes = self.diff_from_commit(self.scope.base)?.to_vec();
        changes.retain(|change| policy::is_policy_file(&change.path));
        shown += &self.project.repo.patch(&changes)?;
        if subjects.is_empty() {
            return Ok(None);
        }

        let question = Question {
            title: "Accept a change to the policy".to_owned(),
            clause: "These gates may be changed or removed.".to_owned(),
            shown,
            reason: None,
        };
        Ok(Some(Request {
            slot: self.project.assent_queue().slot("policy", &()),
            question,
            purpose: Purpose::Assent { on: AssentKind::Policy, subjects, paths: Vec::new() },
            transport: Transport::Cli,
            content: None,
        }))
    }

    /// Whether a person, or the forge, accepted that the change alters or removes this gate.
    pub(super) fn accepted_change(&self, requirement: &Requirement) -> Result<Option<Decision>> {
        let Some(subject) = self.policy_subject(requirement)? else { return Ok(None) };
        if self.scope.accept_policy {
            return Ok(Some(Decision::new(State::Overruled, "its change is accepted by --accept-policy")));
        }
        let accepted = self.find_permission(AssentKind::Policy, subject)?;
        Ok(accepted
            .map(|decision| Decision { summary: format!("its change was {}", decision.summary), ..decision }))
    }

    /// A gate that does not hold reads `overruled` if a person allowed this change; else it says how one can.
    pub(super) fn apply_overrule(&self, requirement: &Requirement, decision: Decision) -> Result<Decision> {
        let subject =
            self.change_subject(AssentKind::Overrule, requirement, &self.target_changes(requirement)?)?;
        if let Some(overruled) = self.find_permission(AssentKind::Overrule, subject)? {
            return Ok(Decision {
                subjects: [overruled.subjects.clone(), decision.subjects].concat(),
                rewritten: decision.rewritten,
                ..overruled
            });
        }
        Ok(Decision { next: self.advice(requirement, &decision)?, ..decision })
    }

    fn find_permission(&self, on: AssentKind, subject: Oid) -> Result<Option<Decision>> {
        let standing = assent::standing(&self.project.ledger, &self.scope.trust, on, subject)?;
        Ok(standing
            .filter(|decision| decision.state == State::Passed)
            .map(|decision| Decision { state: State::Overruled, ..decision }))
    }

    fn request(
        &self,
        on: AssentKind,
        requirement: &Requirement,
        slot: String,
        title: String,
        clause: String,
        reason: Option<&str>,
    ) -> Result<Request> {
        let changes = self.target_changes(requirement)?;
        let subjects = vec![(self.change_subject(on, requirement, &changes)?, requirement.name().to_owned())];
        let question = Question {
            title,
            clause,
            shown: self.project.repo.patch(&changes)?,
            reason: reason.map(str::to_owned),
        };
        let paths = changes.into_iter().take(MAX_REQUEST_PATHS).map(|change| change.path).collect();
        Ok(Request {
            slot,
            question,
            purpose: Purpose::Assent { on, subjects, paths },
            transport: transport(requirement),
            content: self
                .project
                .watched_content(requirement.condition.paths.as_ref(), self.scope.snapshot)?,
        })
    }

    /// The targets' blobs before and after, so that an answer survives a rebase and fits nothing else.
    pub(super) fn change_subject(
        &self,
        on: AssentKind,
        requirement: &Requirement,
        changes: &[Change],
    ) -> Result<Oid> {
        let repo = &self.project.repo;
        if on == AssentKind::Overrule
            && let Some(history) = self.history_digest(requirement)?
        {
            return assent::subject(repo, on, &(requirement.condition.digest, changes, history));
        }
        assent::subject(repo, on, &(requirement.condition.digest, changes))
    }

    fn policy_subject(&self, requirement: &Requirement) -> Result<Option<Oid>> {
        let new_digest = match requirement.replacement() {
            None => return Ok(None),
            Some(Replacement::Removed) => None,
            Some(Replacement::By(new_gate)) => Some(new_gate.digest),
        };
        let digests = (requirement.condition.digest, new_digest);
        Ok(Some(assent::subject(&self.project.repo, AssentKind::Policy, &digests)?))
    }

    fn slot(&self, requirement: &Requirement, occasion: &str) -> String {
        self.project
            .assent_queue()
            .slot(occasion, &(requirement.condition.digest, self.scope.snapshot.commit()))
    }
}

fn clause_of(requirement: &Requirement) -> String {
    if let Clause::Assent(clause) = &requirement.condition.clause { clause.clone() } else { String::new() }
}

fn transport(requirement: &Requirement) -> Transport {
    requirement.policy.transport.unwrap_or(Transport::Cli)
}

/// A gate's definition against that of its replacement, both in full.
fn definition_diff(in_force: &GateInForce) -> Result<String> {
    let old = serde_yaml::to_string(&in_force.gate.definition)?;
    let new = match &in_force.replaced {
        Some(Replacement::By(new_gate)) => serde_yaml::to_string(&new_gate.definition)?,
        Some(Replacement::Removed) | None => String::new(),
    };
    let name = &in_force.gate.name;
    Ok(similar::TextDiff::from_lines(old, new)
        .unified_diff()
        .context_radius(99)
        .header(name, name)
        .to_string())
}
