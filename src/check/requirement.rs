//! What the evaluator decides: a condition, and who requires it.

use std::rc::Rc;

use anyhow::Result;

use crate::model::clause::{Clause, Command, Condition, ContentRule};
use crate::model::file_check::FileCheck;
use crate::model::id::Oid;
use crate::model::policy::{Gate, Policy};
use crate::model::refusal::Refusal;
use crate::model::report::Origin;
use crate::model::run::{Criterion, Run};
use crate::model::suite::TestsGate;

#[derive(Clone)]
pub struct Requirement {
    pub condition: Condition,
    /// The policy whose settings it uses.
    pub policy: Rc<Policy>,
    pub owner: Owner,
}

#[derive(Clone)]
pub enum Owner {
    Gate(Box<GateInForce>),
    /// A run's criterion or a finding's test. It is never skipped, and no person can overrule it.
    Proof {
        /// The tree that it compares with, if not the base's.
        since: Option<Oid>,
        /// Whether its tests must also fail on the code of that tree.
        fails_before: bool,
    },
}

/// A gate of the snapshot's policy, or of an earlier one that still binds the change.
#[derive(Clone)]
pub struct GateInForce {
    pub gate: Gate,
    pub origin: Origin,
    /// Whether the base lacks it.
    pub is_new: bool,
    /// Whether it came in, as it is, with what counts as changed here.
    pub is_just_written: bool,
    /// For a gate that the change itself alters or removes: what takes its place.
    pub replaced: Option<Replacement>,
    /// All the gates that it waits for, also through others.
    pub waits_for: Vec<String>,
}

#[derive(Clone)]
pub enum Replacement {
    Removed,
    By(Box<Gate>),
}

impl Requirement {
    pub fn proof(condition: Condition, policy: Rc<Policy>, since: Option<Oid>) -> Self {
        Self { condition, policy, owner: Owner::Proof { since, fails_before: false } }
    }

    /// `command` is the one that a validator chose, if any. `start` is where the run began.
    pub fn criterion(
        run: &Run,
        criterion: &Criterion,
        command: Option<&str>,
        policy: Rc<Policy>,
        start: Oid,
    ) -> Result<Self> {
        let name = format!("{}/{}", run.anchor.slug, run.name_of(criterion));
        let condition = criterion.spec.condition(&name, command).map_err(Refusal::from)?;
        let fails_before = criterion.spec.fails_before == Some(true);
        Ok(Self { condition, policy, owner: Owner::Proof { since: Some(start), fails_before } })
    }

    pub fn name(&self) -> &str {
        &self.condition.name
    }

    pub fn command(&self) -> Option<&Command> {
        self.condition.clause.command()
    }

    pub fn gate(&self) -> Option<&GateInForce> {
        match &self.owner {
            Owner::Gate(gate) => Some(gate),
            Owner::Proof { .. } => None,
        }
    }

    pub fn tests(&self) -> Option<&TestsGate> {
        self.gate()?.gate.tests.as_ref()
    }

    pub fn is_message_gate(&self) -> bool {
        self.gate().is_some_and(|in_force| in_force.gate.is_message_gate())
    }

    /// Whether it is about each commit of a change, and not only about where that ends.
    pub fn reads_every_commit(&self) -> bool {
        let finds_secrets = matches!(
            self.condition.clause,
            Clause::Content(ContentRule::Forbid(_)) | Clause::Check(FileCheck::DetectPrivateKey)
        );
        self.is_message_gate() || (finds_secrets && self.gate().is_some())
    }

    pub fn origin(&self) -> Origin {
        self.gate().map_or(Origin::Run, |gate| gate.origin)
    }

    pub(super) fn since(&self) -> Option<Oid> {
        match self.owner {
            Owner::Gate(_) => None,
            Owner::Proof { since, .. } => since,
        }
    }

    pub fn is_blocking(&self) -> bool {
        self.gate().is_none_or(|in_force| in_force.gate.blocking)
    }

    pub(super) fn replacement(&self) -> Option<&Replacement> {
        self.gate()?.replaced.as_ref()
    }

    pub fn waits_for(&self) -> &[String] {
        self.gate().map_or(&[], |gate| &gate.waits_for)
    }
}
