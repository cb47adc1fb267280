//! What a person decides about gates: assent clauses, overrules, and changes to the policy.

use anyhow::Result;

use super::requirement::Replacement;
use super::{Evaluator, Requirement};
use crate::assent::{self, Purpose, Request};
use crate::model::clause::Clause;
use crate::model::console::Question;
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::policy::{self, Gate, Transport};
use crate::model::record::AssentKind;
use crate::model::report::{Decision, Detail, State};

impl Evaluator<'_> {
    pub(super) fn decide_assent(&self, gate: &Requirement, may_ask: bool) -> Result<Decision> {
        let (assent_queue, changes) = (self.project.assent_queue(), self.target_changes(gate)?);
        let subject = self.change_subject(AssentKind::Change, gate, &changes)?;
        let standing =
            || assent::standing(&self.project.ledger, &self.scope.trust, AssentKind::Change, subject);
        let mut decision = if changes.is_empty() {
            Some(Decision::new(State::Skipped, "no target changed"))
        } else {
            standing()?
        };
        match (self.scope.asking, &decision) {
            (Some(asking), None) if may_ask => {
                assent_queue.ask(&self.change_request(gate, asking.occasion)?, asking.wait)?;
                decision = standing()?;
            }
            (Some(asking), Some(_)) => assent_queue.withdraw(&self.slot(gate, asking.occasion)),
            _ => {}
        }
        let details =
            || changes.iter().map(|change| Detail::new(&change.path, None, change.verb())).collect();
        let decision = decision.unwrap_or_else(|| {
            Decision::new(State::Pending, format!("waits for a person: {}", clause_of(gate)))
        });
        if matches!(decision.state, State::Passed | State::Skipped) {
            return Ok(decision);
        }
        let mut next = assent::how_to_answer(transport(gate), &self.naming_arguments()?);
        if !self.scope.trust.is_local() {
            next += ", signs with a key that `trust` allows assent, and runs `git anchors sync`";
        }
        Ok(decision.with_details(details()).with_next(next))
    }

    /// The question of an assent gate about the current change.
    pub fn change_request(&self, gate: &Requirement, occasion: &str) -> Result<Request> {
        self.request(
            AssentKind::Change,
            gate,
            self.slot(gate, occasion),
            format!("Assent to {}", gate.name()),
            clause_of(gate),
            None,
        )
    }

    pub fn overrule_request(&self, gate: &Requirement, reason: &str) -> Result<Request> {
        let clause = format!("This change may pass although the gate does not hold. Reason: {reason}");
        self.request(
            AssentKind::Overrule,
            gate,
            self.slot(gate, "overrule"),
            format!("Overrule {}", gate.name()),
            clause,
            Some(reason),
        )
    }

    /// One question about all the gates that the change alters or removes, and that are not accepted yet.
    pub fn policy_request(&self, gates: &[Requirement]) -> Result<Option<Request>> {
        let (mut subjects, mut shown) = (Vec::new(), String::new());
        for gate in gates {
            let Some(in_force) = gate.gate() else { continue };
            let Some(subject) =
                self.policy_subject(gate)?.filter(|_| matches!(self.accepted_change(gate), Ok(None)))
            else {
                continue;
            };
            let spell = |gate: &Gate| serde_yaml::to_string(&gate.definition);
            let new =
                if let Some(Replacement::By(new)) = gate.replacement() { spell(new)? } else { String::new() };
            let diff = similar::TextDiff::from_lines(spell(&in_force.gate)?, new)
                .unified_diff()
                .context_radius(99)
                .header(gate.name(), gate.name())
                .to_string();
            shown += &diff;
            subjects.push((subject, gate.name().to_owned()));
        }
        let mut changes = self.diff_from_commit(self.scope.base)?.to_vec();
        changes.retain(|change| policy::is_policy_file(&change.path));
        let clause = "These gates may be changed or removed.".to_owned();
        let question = Question {
            title: "Accept a change to the policy".to_owned(),
            clause,
            shown: shown + &self.project.repo.patch(&changes)?,
            reason: None,
        };
        let slot = self.project.assent_queue().slot("policy", &());
        Ok((!subjects.is_empty()).then(|| Request {
            slot,
            question,
            purpose: Purpose::Assent { on: AssentKind::Policy, subjects, paths: Vec::new() },
            transport: Transport::Cli,
        }))
    }

    /// Whether a person, or the forge, accepted that the change alters or removes this gate.
    pub(super) fn accepted_change(&self, gate: &Requirement) -> Result<Option<Decision>> {
        let Some(subject) = self.policy_subject(gate)? else { return Ok(None) };
        if self.scope.accept_policy {
            return Ok(Some(Decision::new(State::Overruled, "its change is accepted by --accept-policy")));
        }
        let accepted = self.allowed(AssentKind::Policy, subject)?;
        Ok(accepted
            .map(|decision| Decision { summary: format!("its change was {}", decision.summary), ..decision }))
    }

    /// A gate that does not hold reads `overruled` if a person allowed this change; else it says how one can.
    pub(super) fn apply_overrule(&self, gate: &Requirement, decision: Decision) -> Result<Decision> {
        let subject = self.change_subject(AssentKind::Overrule, gate, &self.target_changes(gate)?)?;
        if let Some(overruled) = self.allowed(AssentKind::Overrule, subject)? {
            return Ok(Decision {
                subjects: [overruled.subjects.clone(), decision.subjects].concat(),
                ..overruled
            });
        }
        Ok(Decision { next: self.advice(gate, &decision)?, ..decision })
    }

    fn allowed(&self, on: AssentKind, subject: Oid) -> Result<Option<Decision>> {
        let standing = assent::standing(&self.project.ledger, &self.scope.trust, on, subject)?;
        Ok(standing
            .filter(|decision| decision.state == State::Passed)
            .map(|decision| Decision { state: State::Overruled, ..decision }))
    }

    fn request(
        &self,
        on: AssentKind,
        gate: &Requirement,
        slot: String,
        title: String,
        clause: String,
        reason: Option<&str>,
    ) -> Result<Request> {
        let changes = self.target_changes(gate)?;
        let subjects = vec![(self.change_subject(on, gate, &changes)?, gate.name().to_owned())];
        let question = Question {
            title,
            clause,
            shown: self.project.repo.patch(&changes)?,
            reason: reason.map(str::to_owned),
        };
        let paths = changes.into_iter().take(200).map(|change| change.path).collect();
        Ok(Request {
            slot,
            question,
            purpose: Purpose::Assent { on, subjects, paths },
            transport: transport(gate),
        })
    }

    /// The targets' blobs before and after, so that an answer survives a rebase and fits nothing else.
    pub(super) fn change_subject(
        &self,
        on: AssentKind,
        gate: &Requirement,
        changes: &[Change],
    ) -> Result<Oid> {
        assent::subject(&self.project.repo, on, &(gate.condition.digest, changes))
    }

    fn policy_subject(&self, gate: &Requirement) -> Result<Option<Oid>> {
        let new = |replaced: &Replacement| {
            if let Replacement::By(new) = replaced { Some(new.digest) } else { None }
        };
        gate.replacement()
            .map(|replaced| {
                assent::subject(
                    &self.project.repo,
                    AssentKind::Policy,
                    &(gate.condition.digest, new(replaced)),
                )
            })
            .transpose()
    }

    fn slot(&self, gate: &Requirement, occasion: &str) -> String {
        self.project.assent_queue().slot(occasion, &(gate.condition.digest, self.scope.snapshot.commit()))
    }
}

fn clause_of(gate: &Requirement) -> String {
    if let Clause::Assent(clause) = &gate.condition.clause { clause.clone() } else { String::new() }
}

fn transport(gate: &Requirement) -> Transport {
    gate.policy.transport.unwrap_or(Transport::Cli)
}
