//! The commits of a change, and what `forbid` and `detect-private-key` find in them.

use std::rc::Rc;

use anyhow::Result;

use super::requirement::GateInForce;
use super::{Evaluator, Requirement};
use crate::letter::{self, CommitChanges, EarlierLine, HistorySearch};
use crate::model::ci::Landing;
use crate::model::clause::{Clause, ContentRule};
use crate::model::id::{Digest, Oid};
use crate::model::policy::Policy;
use crate::model::report::{Decision, State};
use crate::model::text::counted;

const SHOWN_LINES: usize = 100;

impl Evaluator<'_> {
    /// The commits of the change that a gate binds, oldest first. One that the base lacks binds those that have it.
    pub(super) fn commits_under(&self, requirement: &Requirement) -> Result<Vec<Oid>> {
        let mut commits = self.new_commits()?.to_vec();
        let Some(GateInForce { gate, is_new: true, .. }) = requirement.gate() else { return Ok(commits) };
        // A message was written to the rule of its day, but a secret is one under any wording of the gate.
        let has_gate = |policy: Rc<Policy>| {
            policy.has(gate) || (!gate.is_message_gate() && policy.gate(&gate.name).is_some())
        };
        commits.retain(|commit| self.project.policies.readable_in(Some(*commit)).is_some_and(has_gate));
        Ok(commits)
    }

    fn new_commits(&self) -> Result<Rc<Vec<Oid>>> {
        if let Some(known) = self.new_commits.get() {
            return Ok(known.clone());
        }
        let Some(tip) = self.scope.snapshot.commit() else { return Ok(Rc::default()) };
        let mut known: Vec<Oid> = self.scope.base.into_iter().chain(self.scope.rules).collect();
        if self.scope.trust.is_local() {
            known.extend(self.project.upstream.protected_tips()?);
        } else {
            // Of the other protected branches only this one, since anyone may have made a `release/*`.
            known.extend(self.project.upstream.default_tip_without(tip)?);
        }
        let commits = if self.scope.base.is_some()
            && self.project.repo.commit(tip)?.parents == self.scope.base.as_slice()
        {
            vec![tip]
        } else {
            self.project.repo.commits(&[tip], &known)?.into_iter().rev().collect()
        };
        Ok(self.new_commits.get_or_init(|| Rc::new(commits)).clone())
    }

    /// Fails a gate also for lines that are gone from the snapshot, and still in its commits.
    pub(super) fn with_earlier_lines(&self, requirement: &Requirement, at_tip: Decision) -> Result<Decision> {
        let lines = self.earlier_lines(requirement)?;
        let Some(first) = lines.first() else { return Ok(at_tip) };

        let mut summary = format!("{} that a later commit removed", counted(lines.len(), "forbidden line"));
        if at_tip.state == State::Failed {
            summary = format!("{}, and {summary}", at_tip.summary);
        }
        let rewrite = format!("Take that out of the commits: git rebase -i {}^", first.commit.short());
        let next = match (self.scope.landing, lines.iter().any(|line| line.is_secret)) {
            (Landing::Proposed, true) => {
                format!("{rewrite}. If the secret has left this machine, replace it too")
            }
            (Landing::Proposed, false) => rewrite,
            (_, true) => "That is on a protected branch already, so replace the secret".to_owned(),
            (_, false) => "That is on a protected branch already. It does not fail later pushes".to_owned(),
        };
        let earlier = lines.into_iter().take(SHOWN_LINES).map(|line| line.detail);
        let details = at_tip.details.into_iter().chain(earlier).collect();
        Ok(Decision::new(State::Failed, summary).with_details(details).with_next(next))
    }

    /// What a gate objects to, or may object to, in the commits themselves. An overrule is for just that.
    pub(super) fn history_digest(&self, requirement: &Requirement) -> Result<Option<Digest>> {
        let texts: Vec<String> = if requirement.is_message_gate() {
            self.new_messages(requirement)?.into_iter().map(|message| message.text).collect()
        } else {
            self.earlier_lines(requirement)?.into_iter().map(|line| line.text).collect()
        };
        Ok((!texts.is_empty()).then(|| Digest::of(&texts)))
    }

    fn earlier_lines(&self, requirement: &Requirement) -> Result<Vec<EarlierLine>> {
        let Some(in_force) = requirement.gate() else { return Ok(Vec::new()) };
        if !requirement.reads_every_commit() || requirement.is_message_gate() {
            return Ok(Vec::new());
        }
        let repo = &self.project.repo;
        let condition = &requirement.condition;
        let history = self.earlier_commits(&self.commits_under(requirement)?)?;
        let ends = [repo.tree_of(self.scope.base)?, self.scope.snapshot.tree];
        let Clause::Content(ContentRule::Forbid(pattern)) = &condition.clause else {
            return letter::earlier_keys(repo, condition, &history, ends);
        };
        HistorySearch { repo, condition, pattern, only_secrets: !in_force.gate.history, ends }
            .lines_in(&history)
    }

    /// What each of `commits` did, but for the snapshot's own. Gates share that work.
    fn earlier_commits(&self, commits: &[Oid]) -> Result<Vec<Rc<CommitChanges>>> {
        let mut known = self.commit_changes.borrow_mut();
        let mut history = Vec::new();
        for commit in commits.iter().filter(|commit| Some(**commit) != self.scope.snapshot.commit()) {
            if !known.contains_key(commit) {
                known.insert(*commit, Rc::new(CommitChanges::of(&self.project.repo, *commit)?));
            }
            history.push(known[commit].clone());
        }
        Ok(history)
    }
}
