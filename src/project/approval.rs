//! Which commands from the ledger may run in this clone.

use anyhow::Result;

use super::Project;
use crate::model::id::Digest;
use crate::model::record::REDACTED;
use crate::model::refusal::Kind;
use crate::model::run::Criterion;
use crate::model::text::shell_word;
use crate::system::store::Store;

impl Project {
    /// Notes that a user of this clone wrote or confirmed `command` for `criterion`.
    pub fn approve_command(&self, criterion: Digest, command: &str) -> Result<()> {
        self.approvals().save(&name(criterion, command), &())
    }

    /// A command from another clone runs only once it was shown and confirmed.
    pub fn require_approved(&self, criterion: &Criterion, command: &str, confirmed: bool) -> Result<()> {
        let label = &criterion.label;
        if command == REDACTED {
            let refusal = Kind::UnconfirmedCommand.because(format!("the command of {label} was redacted"));
            return Err(refusal.suggest("supersede the criterion: git anchors amend").into());
        }
        if self.approvals().has(&name(criterion.id, command)) {
            return Ok(());
        }
        let shown =
            format!("the command of {label} came from another clone: {}", in_full(criterion, command));
        if confirmed {
            self.console.notice(&shown);
        } else if !self.console.confirm(&format!("{shown}\nRun it?")) {
            let refusal = Kind::UnconfirmedCommand.because(shown);
            return Err(refusal.suggest("read it, and if it is safe, add --yes").into());
        }
        self.approve_command(criterion.id, command)
    }

    fn approvals(&self) -> Store {
        self.repo.store().folder("approved")
    }
}

fn name(criterion: Digest, command: &str) -> String {
    Digest::of(&(criterion, command)).to_string()
}

/// With its folder and variables, which bear on what it does.
fn in_full(criterion: &Criterion, command: &str) -> String {
    let folder = criterion.spec.dir.iter().map(|dir| format!("cd {}; ", shell_word(dir)));
    let variables =
        criterion.spec.env.iter().flatten().map(|(name, value)| format!("{name}={} ", shell_word(value)));
    folder.chain(variables).collect::<String>() + command
}
