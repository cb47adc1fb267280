//! Switching from another hook runner: its checks become gates, and it stops running them itself.
//!
//! Everything is read and worked out before anything is written.

mod commands;
mod edits;
mod lefthook;
mod lefthook_jobs;
mod lint_staged;
mod manifests;
mod node_hooks;
mod plan;
mod pre_commit;
mod pre_commit_config;
mod sources;

use std::rc::Rc;

use anyhow::Result;

pub use self::edits::restore;
pub use self::lefthook::file_names as lefthook_files;
use self::lint_staged::LintStaged;
pub use self::plan::Switch;
use self::sources::Sources;
use crate::model::policy::Policy;
use crate::project::Project;

/// Makes gates of all that can be carried over.
pub fn plan(project: &Project) -> Result<Switch> {
    let sources = Sources::of(project)?;
    let mut switch = Switch::default();
    pre_commit::carry(&sources, &mut switch)?;
    let mut lint_staged = LintStaged::find(&sources, &switch)?;
    lefthook::carry(&sources, &mut lint_staged, &mut switch)?;
    node_hooks::carry(&sources, &mut lint_staged, &mut switch)?;
    lint_staged.carry_if_unused(&mut switch);
    Ok(switch)
}

/// For a project that has a policy, as after `uninstall`. The runners are made to call us, and give up the
/// checks that the policy has gates for.
pub fn plan_beside(project: &Project, policy: Rc<Policy>) -> Result<Switch> {
    let sources = Sources::of(project)?;
    if let Ok(switch) = without_repeated_checks(&sources, &policy) {
        return Ok(switch);
    }
    // Checks that cannot be read are no reason to refuse. They stay, and their runner only calls us too.
    let mut switch = Switch::beside(policy);
    lefthook::keep_calling_us(&sources, &mut switch)?;
    node_hooks::keep_calling_us(&sources, &mut switch)?;
    Ok(switch)
}

fn without_repeated_checks(sources: &Sources, policy: &Rc<Policy>) -> Result<Switch> {
    let mut switch = Switch::beside(Rc::clone(policy));
    switch.replaces.clone_from(&policy.replaces);
    let mut lint_staged = LintStaged::find(sources, &switch)?;
    lefthook::carry(sources, &mut lint_staged, &mut switch)?;
    node_hooks::carry(sources, &mut lint_staged, &mut switch)?;
    Ok(switch)
}
