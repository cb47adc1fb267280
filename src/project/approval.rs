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
        self.approvals().save(&approval_key(criterion, command), &())
    }

    /// A command from another clone runs only once it was shown and confirmed.
    pub fn require_approved(&self, criterion: &Criterion, command: &str, confirmed: bool) -> Result<()> {
        let label = &criterion.label;
        if command == REDACTED {
            let refusal = Kind::UnconfirmedCommand.because(format!("the command of {label} was redacted"));
            return Err(refusal.suggest("supersede the criterion: git anchors amend").into());
        }
        if self.approvals().has(&approval_key(criterion.id, command)) {
            return Ok(());
        }

        let command_line = full_command_line(criterion, command);
        let message = format!("the command of {label} came from another clone: {command_line}");
        if confirmed {
            self.console.notice(&message);
        } else if !self.console.confirm(&format!("{message}\nRun it?")) {
            let refusal = Kind::UnconfirmedCommand.because(message);
            return Err(refusal.suggest("read it, and if it is safe, add --yes").into());
        }
        self.approve_command(criterion.id, command)
    }

    fn approvals(&self) -> Store {
        self.repo.store().folder("approved")
    }
}

fn approval_key(criterion: Digest, command: &str) -> String {
    Digest::of(&(criterion, command)).to_string()
}

/// The command with its folder and variables, since those also decide what it does.
fn full_command_line(criterion: &Criterion, command: &str) -> String {
    let mut parts = Vec::new();
    if let Some(dir) = &criterion.spec.dir {
        parts.push(format!("cd {};", shell_word(dir)));
    }
    for (name, value) in criterion.spec.env.iter().flat_map(|variables| &variables.0) {
        parts.push(format!("{name}={}", shell_word(value)));
    }
    parts.push(command.to_owned());
    parts.join(" ")
}
