//! Turning `run` gates into jobs for the workspace, unless a trusted key has signed for them.

use anyhow::Result;

use super::{Evaluator, InForce};
use crate::letter;
use crate::model::clause::{Command, Layer};
use crate::model::content::{Change, Entry, Mode};
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::record::{Body, LedgerRef};
use crate::model::report::{Decision, Origin, State};
use crate::workspace::{Job, Setting};

impl Evaluator<'_> {
    /// Decides the `run` gates that are still open. Returns for each gate the digest of its files.
    pub(super) fn run_commands(
        &self,
        gates: &[InForce],
        decisions: &mut [Option<Decision>],
    ) -> Result<Vec<Digest>> {
        let mut files_digest = vec![Digest::of(&()); gates.len()];
        let (mut places, mut jobs) = (Vec::new(), Vec::<Job>::new());
        for (at, gate) in gates.iter().enumerate() {
            let Some(command) = gate.command().filter(|_| decisions[at].is_none()) else { continue };
            let Some(mut job) = self.job(gate, command)? else {
                decisions[at] = Some(Decision::new(State::Skipped, "there is no file to give it"));
                continue;
            };
            files_digest[at] = Digest::of(&job.files);
            // What another gate waits for may build something for it, so a signature does not stand in.
            if !gates.iter().any(|other| other.after.contains(&gate.name)) {
                decisions[at] = self.signed_pass(gate, files_digest[at])?;
            }
            if decisions[at].is_none() {
                job.after = (0..jobs.len())
                    .filter(|earlier| gate.after.iter().any(|name| name == jobs[*earlier].name))
                    .collect();
                places.push(at);
                jobs.push(job);
            }
        }
        if !jobs.is_empty() {
            let results = self.project.workspace.run(&jobs, &self.setting())?;
            for ((at, job), ran) in places.into_iter().zip(&jobs).zip(results) {
                decisions[at] = Some(letter::decide_command(job.command, ran));
            }
        }
        Ok(files_digest)
    }

    /// `None` if the command takes files and there are none to give it.
    pub(super) fn job<'g>(&self, gate: &'g InForce, command: &'g Command) -> Result<Option<Job<'g>>> {
        let mut files = Vec::new();
        if command.script.takes_files() {
            let is_file = |entry: Entry| entry.mode != Mode::Submodule;
            let targets = |changes: &[Change]| -> Vec<RepoPath> {
                changes
                    .iter()
                    .filter(|it| it.after.is_some_and(is_file) && gate.covers(&it.path))
                    .map(|it| it.path.clone())
                    .collect()
            };
            files = targets(&self.changed(gate)?);
            if self.scope.all_files || (files.is_empty() && gate.origin == Origin::Run) {
                files = targets(&self.diff(self.project.repo.empty_tree())?);
            }
            if files.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(Job {
            name: &gate.name,
            command,
            clause: gate.digest,
            files,
            copy: &gate.policy.copy,
            after: Vec::new(),
        }))
    }

    pub(super) fn setting(&self) -> Setting<'_> {
        let scope = self.scope;
        let base = scope.base.unwrap_or(self.project.repo.empty_tree());
        Setting {
            snapshot: scope.snapshot,
            base,
            staged_over: scope.changed_from,
            message: scope.message.as_deref(),
            fresh: scope.fresh,
        }
    }

    /// A trusted pass of this very gate, tree, base and files, that had seen every trusted fail.
    fn signed_pass(&self, gate: &InForce, files_digest: Digest) -> Result<Option<Decision>> {
        let trust = &self.scope.trust;
        if trust.is_local() || !trust.may_count(Layer::Letter) {
            return Ok(None);
        }
        let note = self.project.ledger.note(LedgerRef::Evidence, self.scope.snapshot.tree)?;
        let records = if note.has_newer() { Vec::new() } else { note.records() };
        let signed = records.iter().filter_map(|record| match &record.body {
            Body::Result(it)
                if (it.definition, it.base, it.files_digest)
                    == (gate.digest, self.scope.base, files_digest) =>
            {
                Some((record, it.passed, trust.signer(record, Layer::Letter)?))
            }
            _ => None,
        });
        let (passes, fails): (Vec<_>, Vec<_>) = signed.partition(|(_, passed, _)| *passed);
        let pass =
            passes.iter().find(|(pass, ..)| pass.has_seen(fails.iter().map(|(fail, ..)| *fail), &records));
        Ok(pass.map(|(.., signer)| Decision {
            signed_by: Some((*signer).to_owned()),
            ..Decision::new(State::Passed, "")
        }))
    }
}
