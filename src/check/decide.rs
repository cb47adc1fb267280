//! The decisions that need no command and no person: from git's objects, or from the ledger.

use anyhow::{Context, Result};

use super::{Evaluator, Requirement};
use crate::exec::Reuse;
use crate::model::clause::{ContentRule, Judgment, Layer};
use crate::model::id::Digest;
use crate::model::record::{Body, LedgerRef};
use crate::model::report::{Decision, State};
use crate::{judgment, letter};

impl Evaluator<'_> {
    pub(super) fn decide_content(&self, requirement: &Requirement, rule: &ContentRule) -> Result<Decision> {
        let facts = letter::Facts {
            repo: &self.project.repo,
            condition: &requirement.condition,
            tree: self.scope.snapshot.tree,
            changes: if rule.needs_base() {
                self.target_changes_under_rule(requirement)?
            } else {
                Vec::new()
            },
            fresh: self.scope.reuse != Reuse::Results,
        };
        self.with_earlier_lines(requirement, letter::decide(rule, facts)?)
    }

    pub(super) fn decide_judgment(&self, requirement: &Requirement, judgment: &Judgment) -> Result<Decision> {
        let cases = self.cases(requirement, judgment)?;
        let decisions = cases.iter().map(|case| self.standing(case)).collect::<Result<_>>()?;
        let decision = judgment::combine(&cases, decisions);
        if decision.state != State::Pending {
            return Ok(decision);
        }
        Ok(decision.with_next(if self.scope.trust.is_local() {
            format!("Ask the judge: git anchors judge{}", self.scope.snapshot.rev_flag())
        } else {
            "Ask the judge here with `verify --judge`, or sync a verdict that a key in `trust` signed"
                .to_owned()
        }))
    }

    /// The verdicts that a judgment needs.
    pub fn cases(&self, requirement: &Requirement, judgment: &Judgment) -> Result<Vec<judgment::Case>> {
        let condition = &requirement.condition;
        let facts = judgment::Facts {
            repo: &self.project.repo,
            condition,
            judge: requirement.policy.judge.as_ref().context("the policy has no judge")?,
            tree: self.scope.snapshot.tree,
            changes: &self.changes(requirement)?,
            all_files: (self.scope.all_files && self.scope.only.is_empty())
                || (requirement.gate().is_none() && condition.paths.is_some()),
        };
        judgment::cases(judgment, facts)
    }

    pub fn standing(&self, case: &judgment::Case) -> Result<Decision> {
        judgment::standing(&self.project.ledger, &self.scope.trust, &self.scope.own_verdicts, case)
    }

    /// A trusted pass of this very gate, tree, base and files, that had seen every trusted fail.
    pub(super) fn signed_pass(
        &self,
        requirement: &Requirement,
        files_digest: Digest,
    ) -> Result<Option<Decision>> {
        let trust = &self.scope.trust;
        if !trust.may_count(Layer::Letter) {
            return Ok(None);
        }
        let note = self.project.ledger.note(LedgerRef::Evidence, self.scope.snapshot.tree)?;
        if note.has_newer() {
            return Ok(None);
        }
        let records = note.records();
        let mut passes = Vec::new();
        let mut fails = Vec::new();
        for record in &records {
            if let Body::Result(result) = &record.body
                && result.definition == requirement.condition.digest
                && result.base == self.scope.base
                && result.files_digest == files_digest
                && let Some(signer) = trust.signer(record, Layer::Letter)
            {
                if result.passed {
                    passes.push((record, signer));
                } else {
                    fails.push(record);
                }
            }
        }
        let pass = passes.into_iter().find(|(pass, _)| pass.has_seen(fails.iter().copied(), &records));
        Ok(pass.map(|(_, signer)| Decision {
            signed_by: Some(signer.to_owned()),
            ..Decision::new(State::Passed, "")
        }))
    }
}
