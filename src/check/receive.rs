//! Enforcement on a server, which runs none of the pushed code.

use anyhow::Result;

use super::{Scope, Selection, check};
use crate::exec::Reuse;
use crate::ledger;
use crate::model::policy::Stage;
use crate::model::push::PushedRef;
use crate::model::report::{Occasion, PushReport, RefReport, State};
use crate::model::trust::TrustPolicy;
use crate::project::Project;

pub fn pre_receive(project: &Project, refs: &[PushedRef]) -> Result<PushReport> {
    let mut report = PushReport::default();
    for pushed in refs {
        let name = pushed.name.clone();
        if name.starts_with(ledger::REFS) {
            let trust = project.upstream.trust();
            let objection = ledger::check_update(&project.repo, pushed.old, pushed.new, &trust)?;
            report.refs.extend(objection.is_some().then_some(RefReport { name, check: None, objection }));
        } else if let Some(mut scope) =
            Scope::of_pushed(project, pushed, true)?.filter(|_| pushed.holds_code())
        {
            scope.reuse = Reuse::Dependencies;
            scope.trust = TrustPolicy::Signed(project.policies.trust_in(scope.rules));
            let selection = Selection {
                stages: vec![Stage::Commit, Stage::Push],
                without_commands: true,
                policy_optional: true,
                ..Selection::default()
            };
            let mut check = check(project, &scope, &selection, Occasion::Push)?;
            // A draft may be pushed before it is judged, though not to a protected branch.
            let is_protected = name
                .strip_prefix("refs/heads/")
                .map(|branch| project.upstream.is_protected(branch))
                .transpose()?;
            for gate in check.gates.iter_mut().filter(|_| is_protected == Some(false)) {
                gate.blocks &= gate.decision.state != State::Pending;
            }
            report.refs.push(RefReport { name, check: Some(check), objection: None });
        }
    }
    Ok(report)
}
