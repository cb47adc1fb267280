//! The old tests on the new code: whether editing the tests is what made a tests gate pass.

use std::collections::BTreeSet;

use anyhow::Result;

use super::swap::{Swap, Swapper};
use super::trial::Trial;
use super::{Evaluator, Requirement, Selection, in_force};
use crate::exec::{CommandResult, CopyContent, Verdict};
use crate::model::clause::{Clause, Command, Condition};
use crate::model::globs::Globs;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::report::{Decision, Rewritten, State, TestFailure};
use crate::model::suite::{TestChanges, TestRun, TestsGate, explanation_in, failures_in};
use crate::model::text;

const KEPT_FAILURES: usize = 200;
const KEPT_OUTPUT_LINES: usize = 20;

/// A tests gate whose test files differ from the base's.
struct Comparison<'r> {
    command: &'r Command,
    tests: &'r TestsGate,
    swapper: Swapper<'r>,
    swap: Swap,
}

impl Evaluator<'_> {
    /// The `wanted` tests gates whose test files differ from the base's, with those that they wait for.
    pub fn gates_with_changed_tests(&self, wanted: impl Fn(&TestsGate) -> bool) -> Result<Vec<Requirement>> {
        let mut names = Vec::new();
        for requirement in in_force(self.project, self.scope, &Selection::any())? {
            if requirement.tests().is_some_and(&wanted) && self.comparison(&requirement)?.is_some() {
                names.push(requirement.condition.name);
            }
        }
        if names.is_empty() {
            return Ok(Vec::new());
        }
        in_force(self.project, self.scope, &Selection::named(&names))
    }

    /// Adds what the old tests show to the decision of a gate that passed.
    pub(super) fn compare_with_old_tests(
        &self,
        requirement: &Requirement,
        passed: Decision,
        on_snapshot: &CommandResult,
    ) -> Result<Decision> {
        let Some(comparison) = self.comparison(requirement)? else { return Ok(passed) };
        let files = self.files_to_give(requirement, comparison.command)?;
        let trial = Trial { evaluator: self, requirement, command: comparison.command, files: &files };
        let Some(mut rewritten) = self.run_old_tests(&trial, &comparison, on_snapshot)? else {
            return Ok(passed);
        };

        rewritten.explanation = self.explanation(&comparison.swapper)?;
        let decision = match comparison.tests.on_change {
            TestChanges::Explain if rewritten.explanation.is_none() => {
                Decision::new(State::Failed, "its old tests do not pass, and no commit says why").with_next(
                    "If that is meant, say why when you commit the tests, or after that: \
                     git commit --allow-empty --trailer 'Test-Change: REASON'",
                )
            }
            TestChanges::Report | TestChanges::Explain => passed,
            TestChanges::Assent => self.decide_assent(&assent_to(requirement, &rewritten.files)?, true)?,
        };
        Ok(Decision { rewritten: Some(Box::new(rewritten)), ..decision })
    }

    fn comparison<'r>(&'r self, requirement: &'r Requirement) -> Result<Option<Comparison<'r>>> {
        let repo = &self.project.repo;
        let Some(tests) = requirement.tests() else { return Ok(None) };
        let Some(command) = requirement.command() else { return Ok(None) };
        let base = repo.tree_of(self.scope.base)?;
        let swapper = Swapper::for_suite(repo, command, tests.patterns.as_ref());
        let swap = swapper.swap(self.scope.snapshot.tree, base)?;
        // A runner fails where it finds no test, so a project's first tests have nothing to be compared with.
        if swap.files.is_empty() || !swapper.has_tests(base)? {
            return Ok(None);
        }
        Ok(Some(Comparison { command, tests, swapper, swap }))
    }

    /// `None` if the old tests pass.
    fn run_old_tests(
        &self,
        trial: &Trial,
        comparison: &Comparison,
        on_snapshot: &CommandResult,
    ) -> Result<Option<Rewritten>> {
        let swap = &comparison.swap;
        let job = trial.job(swap.tree, &swap.files)?;
        if job.files.is_empty() && trial.command.script.takes_files() {
            return Ok(None);
        }
        let mut cache = self.command_cache()?;
        if let Some(known) = cache.rewritten(&job, swap.tree)? {
            return Ok(Some(Rewritten { files: swap.files.clone(), ..known }));
        }

        let run =
            |tree| trial.run(CopyContent { tree, dependencies_of: self.scope.snapshot.tree }, &swap.files);
        let first = run(swap.tree)?;
        let is_in_doubt =
            first.verdict != Verdict::Passed || !skipped_only_in(&first, on_snapshot).is_empty();
        if is_in_doubt
            && !on_snapshot.ran_in_copy
            && let Some(not_compared) = blame_copy(swap, &first, &trial.run_on_snapshot()?, on_snapshot)
        {
            return Ok(Some(not_compared));
        }
        if first.verdict == Verdict::Passed {
            return Ok(None);
        }
        if first.has_only_failed_to_load() {
            let tree = comparison.swapper.with_new_imports(self.scope.snapshot.tree, swap)?;
            if tree != swap.tree && run(tree)?.verdict == Verdict::Passed {
                return Ok(None);
            }
        }
        // A test that fails only now and then was not rewritten. One that hangs is not waited for twice.
        let is_error = matches!(first.verdict, Verdict::Error { .. });
        let last = if is_error { first } else { run(swap.tree)? };
        let rewritten = match &last.verdict {
            Verdict::Passed => return Ok(None),
            Verdict::Error { reason, .. } => {
                return Ok(Some(describe(swap, &last, Some(format!("the old tests did not end: {reason}")))));
            }
            _ if last.has_only_failed_to_load() => {
                describe(swap, &last, Some("the old tests do not load or compile".to_owned()))
            }
            _ => describe(swap, &last, None),
        };
        cache.record_rewritten(&job, swap.tree, &rewritten)?;
        Ok(Some(rewritten))
    }

    /// The reason that a commit gives, if no change to the tests came after it.
    fn explanation(&self, swapper: &Swapper) -> Result<Option<String>> {
        let repo = &self.project.repo;
        let heads = &self.scope.heads;
        if self.changes_tests(swapper, self.scope.snapshot.tree, heads)? {
            return Ok(None);
        }
        let base = Vec::from_iter(self.scope.base);
        'commits: for commit in repo.commits(heads, &base)? {
            let message = repo.message(commit)?;
            let Some(reason) = explanation_in(&String::from_utf8_lossy(&message)).map(str::to_owned) else {
                continue;
            };
            for later in repo.commits(heads, &[&base[..], &[commit]].concat())? {
                let later = repo.commit(later)?;
                if self.changes_tests(swapper, later.tree, &later.parents)? {
                    continue 'commits;
                }
            }
            return Ok(Some(reason));
        }
        Ok(None)
    }

    /// Whether `tree` has tests that none of `parents` has. What a merge only takes over is no change.
    fn changes_tests(&self, swapper: &Swapper, tree: Oid, parents: &[Oid]) -> Result<bool> {
        let mut changed: Option<Vec<RepoPath>> = None;
        for parent in parents {
            let mut files = swapper.swap(tree, self.project.repo.tree_of(Some(*parent))?)?.files;
            if let Some(earlier) = &changed {
                files.retain(|path| earlier.binary_search(path).is_ok());
            }
            changed = Some(files);
        }
        Ok(changed.is_none_or(|files| !files.is_empty()))
    }
}

/// What a person is asked about a gate's rewritten tests.
pub fn assent_to(requirement: &Requirement, files: &[RepoPath]) -> Result<Requirement> {
    let condition = Condition {
        name: requirement.name().to_owned(),
        digest: Digest::of(&(requirement.condition.digest, "rewritten tests")),
        clause: Clause::Assent(
            "These changes to the tests are meant, although the old tests do not pass on this code."
                .to_owned(),
        ),
        paths: Some(Globs::of_paths(files).map_err(anyhow::Error::msg)?),
    };
    Ok(Requirement { condition, ..requirement.clone() })
}

/// The notice if the copy, and not the code, is why the `old` tests did not all pass. `control` ran the new ones there.
fn blame_copy(
    swap: &Swap,
    old: &CommandResult,
    control: &CommandResult,
    on_snapshot: &CommandResult,
) -> Option<Rewritten> {
    const REMEDY: &str = "Give it what they need with the policy's `link` or `prepare`";
    let not_compared = |why: String, output: String| Rewritten {
        output,
        not_compared: Some(format!("{why}. {REMEDY}")),
        files: swap.files.clone(),
        ..Rewritten::default()
    };
    if control.verdict != Verdict::Passed {
        let why = format!("the kept copy cannot run the new tests either{}", lacking(control));
        return Some(not_compared(why, end_of_output(control)));
    }
    let skipped = skipped_only_in(control, on_snapshot);
    let mut failures = old.tests.iter().flat_map(TestRun::failures);
    if skipped.is_empty() || failures.any(|(case, _)| !skipped.contains(&case.id())) {
        return None;
    }
    let why = format!("the kept copy skips {} that your worktree runs", text::counted(skipped.len(), "test"));
    Some(not_compared(why, text::list(&Vec::from_iter(skipped), 3)))
}

fn skipped_only_in(result: &CommandResult, other: &CommandResult) -> BTreeSet<String> {
    let runs = result.tests.as_ref().zip(other.tests.as_ref());
    runs.map(|(run, other)| run.skipped_unlike(other)).unwrap_or_default()
}

fn describe(swap: &Swap, result: &CommandResult, not_compared: Option<String>) -> Rewritten {
    let is_only_printed = result.tests.is_none() && not_compared.is_none();
    let printed = is_only_printed.then(|| failures_in(&plain_output(result)));
    let failures: Vec<TestFailure> = result
        .tests
        .iter()
        .chain(&printed)
        .flat_map(TestRun::failures)
        .map(|(case, message)| TestFailure { test: case.id(), message: message.to_owned() })
        .collect();
    Rewritten {
        tests: failures.iter().map(|failure| failure.test.clone()).collect(),
        output: if failures.is_empty() { end_of_output(result) } else { String::new() },
        failures: failures.into_iter().take(KEPT_FAILURES).collect(),
        not_compared,
        files: swap.files.clone(),
        ..Rewritten::default()
    }
}

fn plain_output(result: &CommandResult) -> String {
    anstream::adapter::strip_str(&result.output).to_string()
}

fn end_of_output(result: &CommandResult) -> String {
    let output = plain_output(result);
    // Of Rust's compiler, only the errors themselves and their places.
    let is_error = |line: &&str| line.starts_with("error[") || line.trim_start().starts_with("--> ");
    let errors: Vec<&str> =
        output.lines().skip_while(|line| !line.starts_with("error[")).filter(is_error).collect();
    let shown = if errors.is_empty() { output.clone() } else { errors.join("\n") };
    let end = text::tail(&shown, KEPT_OUTPUT_LINES).to_owned();
    match &result.verdict {
        Verdict::Unproven(reason) => format!("{end}\n{reason}"),
        _ => end,
    }
}

fn lacking(result: &CommandResult) -> String {
    match &result.copy {
        Some(note) if !note.ignored.is_empty() => format!("; it lacks {}", text::list(&note.ignored, 2)),
        _ => String::new(),
    }
}
