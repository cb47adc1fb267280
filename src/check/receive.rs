//! Enforcement on a server, which runs none of the pushed code.

use anyhow::Result;

use super::{Scope, Selection, check};
use crate::exec::Reuse;
use crate::ledger;
use crate::model::policy::Stage;
use crate::model::push::PushedRef;
use crate::model::report::{CheckReport, Occasion, PushReport, RefReport, State};
use crate::model::trust::TrustPolicy;
use crate::project::Project;

pub fn pre_receive(project: &Project, refs: &[PushedRef]) -> Result<PushReport> {
    let mut report = PushReport::default();
    for pushed in refs {
        let name = pushed.name.clone();
        if name.starts_with(ledger::REFS) {
            let trust = project.upstream.trust();
            let objection = ledger::check_update(&project.repo, pushed.old, pushed.new, &trust)?;
            if let Some(objection) = objection {
                let objection = Some(format!("{objection}. Publish with: git anchors sync"));
                report.refs.push(RefReport { name, check: None, objection });
            }
        } else if let Some(scope) = Scope::of_pushed(project, pushed, true)?
            && pushed.holds_code()
        {
            let check = check_pushed_ref(project, &name, scope)?;
            report.refs.push(RefReport { name, check: Some(check), objection: None });
        }
    }
    Ok(report)
}

fn check_pushed_ref(project: &Project, ref_name: &str, mut scope: Scope) -> Result<CheckReport> {
    scope.reuse = Reuse::Dependencies;
    scope.trust = TrustPolicy::Signed(project.policies.trust_in(scope.rules));
    let selection = Selection {
        stages: vec![Stage::Commit, Stage::Push],
        without_commands: true,
        policy_optional: true,
        ..Selection::default()
    };
    let mut report = check(project, &scope, &selection, Occasion::Push)?;

    // A draft may be pushed before it is judged, though not to a protected branch.
    if let Some(branch) = ref_name.strip_prefix("refs/heads/")
        && !project.upstream.is_protected(branch)?
    {
        for gate in &mut report.gates {
            if gate.decision.state == State::Pending {
                gate.blocks = false;
            }
        }
    }
    Ok(report)
}
