//! What one person adds to the gates in force, or leaves out of a hook. `verify` knows of neither.

use std::rc::Rc;

use anyhow::Result;

use super::requirement::GateInForce;
use super::{Requirement, Scope};
use crate::exec::SKIP_VARIABLE;
use crate::model::content::Source;
use crate::model::path::RepoPath;
use crate::model::policy::{LOCAL_FILE_NAME, Policy};
use crate::model::refusal::Kind;
use crate::model::report::Origin;
use crate::project::Project;
use crate::system;

/// The gates of `.anchors.local.yml`, each with the policy whose settings it uses.
pub(super) fn local_gates(
    project: &Project,
    scope: &Scope,
    shared: Option<&Policy>,
) -> Result<Vec<(GateInForce, Rc<Policy>)>> {
    let Some(local) = project.policies.local()? else { return Ok(Vec::new()) };
    let snapshot = scope.snapshot;
    if snapshot.source == Source::Index
        && project.repo.entry(snapshot.tree, &RepoPath::new(LOCAL_FILE_NAME))?.is_some()
    {
        return Err(Kind::InvalidConfig
            .because(format!("{LOCAL_FILE_NAME} is staged, but it is yours alone"))
            .suggest(format!("git rm --cached {LOCAL_FILE_NAME}, and add it to .gitignore"))
            .into());
    }

    let none = Policy::default();
    let shared = shared.unwrap_or(&none);
    let policy = Rc::new(local.added_to(shared)?);
    let in_force = policy.gates[shared.gates.len()..].iter().map(|gate| GateInForce {
        gate: gate.clone(),
        origin: Origin::Local,
        is_new: false,
        is_just_written: false,
        replaced: None,
        waits_for: policy.prerequisites(gate),
    });
    Ok(in_force.map(|gate| (gate, policy.clone())).collect())
}

/// Takes out the gates that `SKIP` names. A name that is no gate's may be meant for another hook.
pub(super) fn leave_out_skipped(project: &Project, requirements: &mut Vec<Requirement>) {
    let Some(value) = system::variable(SKIP_VARIABLE) else { return };
    let names: Vec<&str> = value.split(',').map(str::trim).collect();
    let is_agent = project.author().is_agent();
    requirements.retain(|requirement| {
        let name = requirement.name();
        if !names.contains(&name) {
            return true;
        }
        if is_agent {
            project.console.notice(&format!("SKIP is not for agents, so {name} is decided"));
        } else {
            project.console.notice(&format!("{name} is left out, as SKIP says; `verify` still decides it"));
        }
        is_agent
    });
}
