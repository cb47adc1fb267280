//! The one evaluator of requirements, for gates and criteria alike, and what it has worked out so far.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use super::{Requirement, Scope};
use crate::exec::CommandResult;
use crate::letter;
use crate::model::content::Change;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::refusal::Refusal;
use crate::model::report::{Decision, Occasion, State};
use crate::project::Project;

pub struct Evaluator<'a> {
    pub(super) project: &'a Project,
    pub(super) scope: &'a Scope,
    /// The snapshot's differences from each tree that was asked about.
    pub(super) diffs: RefCell<HashMap<Oid, Rc<Vec<Change>>>>,
    pub(super) suite_runs: OnceCell<Rc<Vec<SuiteRun>>>,
    /// What each condition's command did on made-up content.
    pub(super) trials: RefCell<HashMap<(Digest, Oid), CommandResult>>,
    pub(super) new_commits: OnceCell<Rc<Vec<Oid>>>,
    pub(super) commit_changes: RefCell<HashMap<Oid, Rc<letter::CommitChanges>>>,
    pub(super) runs_old_tests: bool,
    pub(super) occasion: Option<Occasion>,
    /// What failed on one of these trees already only warns.
    pub(super) earlier_trees: Vec<Oid>,
}

/// One execution of a tests gate that writes a report.
pub(super) struct SuiteRun {
    pub requirement: Requirement,
    pub files: Vec<RepoPath>,
    pub result: CommandResult,
    pub decision: Decision,
}

impl<'a> Evaluator<'a> {
    pub fn new(project: &'a Project, scope: &'a Scope) -> Self {
        Self {
            project,
            scope,
            diffs: RefCell::default(),
            suite_runs: OnceCell::new(),
            trials: RefCell::default(),
            new_commits: OnceCell::new(),
            commit_changes: RefCell::default(),
            runs_old_tests: false,
            occasion: None,
            earlier_trees: Vec::new(),
        }
    }

    /// Has each tests gate that passes also run the base's tests, if the change edits any.
    #[must_use]
    pub fn with_old_tests(self) -> Self {
        Self { runs_old_tests: true, ..self }
    }

    /// Takes the further steps that are worth their time on this occasion. A commit waits for none.
    #[must_use]
    pub fn on(self, occasion: Occasion) -> Self {
        Self { runs_old_tests: occasion != Occasion::Commit, occasion: Some(occasion), ..self }
    }

    /// Lets a gate block only for what did not fail on one of these trees. They are tried only after a failure.
    #[must_use]
    pub fn excusing_failures_on(self, earlier_trees: Vec<Oid>) -> Self {
        Self { earlier_trees, ..self }
    }
}

/// One gate that cannot be decided does not hide how the others came out.
pub(super) fn or_error(decision: Result<Decision>) -> Decision {
    decision.unwrap_or_else(|error| {
        let Refusal { message, suggestions, .. } = Refusal::from_error(&error);
        Decision { next: suggestions.into_iter().next(), ..Decision::new(State::Error, message) }
    })
}
