//! Deciding the built-in letter checks.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::{Evaluator, Requirement};
use crate::exec::Reuse;
use crate::git::ListingCache;
use crate::letter::{self, ContentCheck};
use crate::model::content::{Change, Source};
use crate::model::file_check::FileCheck;
use crate::model::id::Digest;
use crate::model::report::{Decision, Detail, Occasion, State};
use crate::model::text::counted;

/// A report names no more files than this.
const MAX_DETAILS: usize = 1000;

/// What the checks that read files found, by the digest of their gate.
pub(super) type FileFindings = HashMap<Digest, Vec<Detail>>;

impl Evaluator<'_> {
    /// Reads each file once for all the built-in checks among `requirements`.
    pub(super) fn read_for_checks(&self, requirements: &[Requirement]) -> Result<FileFindings> {
        let repo = &self.project.repo;
        let in_merge = self.scope.heads.len() > 1;
        let mut checks = Vec::new();
        let mut changed = BTreeMap::new();
        for requirement in requirements {
            let Some(check) = ContentCheck::of(&requirement.condition, in_merge) else { continue };
            checks.push(check);
            if !self.takes_whole_tree() {
                let targets = self.changes_to_check(requirement)?;
                changed.extend(targets.into_iter().filter_map(|change| Some((change.path, change.after?))));
            }
        }
        if checks.is_empty() {
            return Ok(FileFindings::new());
        }

        let found = if self.takes_whole_tree() {
            let digests: Vec<Digest> = checks.iter().map(|check| check.condition.digest).collect();
            let key = Digest::of(&(env!("CARGO_PKG_VERSION"), digests, in_merge));
            let cache = (self.scope.reuse == Reuse::Results).then(|| ListingCache::of("checks", key));
            repo.derive_from_entries(cache, self.scope.snapshot.tree, |files| {
                letter::check_contents(repo, &checks, files)
            })?
        } else {
            letter::check_contents(repo, &checks, changed.into_iter().collect())?
        };

        let mut findings = FileFindings::new();
        for (path, of_file) in found {
            for finding in of_file {
                let detail = Detail::new(&path, finding.complaint.line, finding.complaint.text);
                findings.entry(checks[finding.check].condition.digest).or_default().push(detail);
            }
        }
        Ok(findings)
    }

    pub(super) fn decide_check(
        &self,
        requirement: &Requirement,
        check: &FileCheck,
        findings: &FileFindings,
    ) -> Result<Decision> {
        if let FileCheck::NoCommitToBranch { branch, pattern } = check {
            return self.decide_branch(branch, pattern);
        }
        let repo = &self.project.repo;
        let tree = self.scope.snapshot.tree;
        let mut details = match check {
            // With all files too, only those that the change adds are added.
            FileCheck::CheckAddedLargeFiles { maxkb, enforce_all: false } => {
                letter::large_files(repo, &self.own_targets_under_rule(requirement)?, *maxkb, true)?
            }
            FileCheck::CheckAddedLargeFiles { maxkb, .. } => {
                letter::large_files(repo, &self.changes_to_check(requirement)?, *maxkb, false)?
            }
            FileCheck::CheckCaseConflict => {
                let changes = self.changes_to_check(requirement)?;
                let present = changes.iter().filter(|change| change.after.is_some());
                letter::case_conflicts(repo, tree, &present.map(|change| &change.path).collect::<Vec<_>>())?
            }
            FileCheck::CheckSymlinks => {
                letter::broken_links(repo, tree, &self.changes_to_check(requirement)?)?
            }
            _ => self.own_findings(requirement, check, findings)?,
        };

        let summary = if details.is_empty() { String::new() } else { counted(details.len(), "file") };
        details.truncate(MAX_DETAILS);
        self.with_earlier_lines(
            requirement,
            Decision::holds_if(details.is_empty(), summary).with_details(details),
        )
    }

    /// Gates that came in at different commits were given different files.
    fn own_findings(
        &self,
        requirement: &Requirement,
        check: &FileCheck,
        findings: &FileFindings,
    ) -> Result<Vec<Detail>> {
        let Some(found) = findings.get(&requirement.condition.digest) else { return Ok(Vec::new()) };
        let takes_only_new_markers =
            matches!(check, FileCheck::CheckMergeConflict { assume_in_merge: false })
                && self.scope.heads.len() < 2;
        let changes = if takes_only_new_markers {
            self.own_targets_under_rule(requirement)?
        } else {
            self.changes_to_check(requirement)?
        };

        let mut details = Vec::new();
        for detail in found {
            let Ok(index) = changes.binary_search_by(|change| change.path.cmp(&detail.path)) else {
                continue;
            };
            let change = &changes[index];
            if !takes_only_new_markers
                || letter::has_new_markers(&self.project.repo, change.blob_before(), change.blob_after())?
            {
                details.push(detail.clone());
            }
        }
        Ok(details)
    }

    fn decide_branch(&self, names: &[String], patterns: &[regex::Regex]) -> Result<Decision> {
        let snapshot = self.scope.snapshot;
        if self.occasion != Some(Occasion::Commit) || snapshot.source != Source::Index {
            return Ok(Decision::new(State::Skipped, "only the commit hook decides it"));
        }
        let Some(branch) = self.project.repo.branch_of(snapshot)? else {
            return Ok(Decision::holds_if(true, ""));
        };
        let starts_with =
            |pattern: &regex::Regex| pattern.find(&branch).is_some_and(|found| found.start() == 0);
        if !names.contains(&branch) && !patterns.iter().any(starts_with) {
            return Ok(Decision::holds_if(true, ""));
        }
        Ok(Decision::holds_if(false, format!("{branch} takes no commits"))
            .with_next("Commit on a branch: git switch -c NAME"))
    }

    fn takes_whole_tree(&self) -> bool {
        self.scope.all_files && self.scope.only.is_empty()
    }

    /// The files that a command would be given, and links too.
    pub(super) fn changes_to_check(&self, requirement: &Requirement) -> Result<Vec<Change>> {
        if self.scope.all_files {
            return self.named_targets(requirement, &self.diff_from_commit(None)?);
        }
        self.own_targets_under_rule(requirement)
    }
}
