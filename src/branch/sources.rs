//! What the report on a branch is made from.

use anyhow::Result;

use crate::check::{Requirement, Scope, Selection, in_force};
use crate::model::trust::TrustPolicy;
use crate::project::Project;

pub(super) struct Branch<'a> {
    pub(super) project: &'a Project,
    pub(super) scope: &'a Scope,
    pub(super) trust: TrustPolicy,
    pub(super) requirements: Vec<Requirement>,
}

impl<'a> Branch<'a> {
    pub(super) fn new(project: &'a Project, scope: &'a Scope, names: &[String]) -> Result<Self> {
        let selection = Selection { policy_optional: true, ..Selection::new(&Selection::OF_VERIFY, names) };
        Ok(Self {
            project,
            scope,
            trust: TrustPolicy::Signed(project.policies.trust_in(scope.rules)),
            requirements: in_force(project, scope, &selection)?,
        })
    }
}
