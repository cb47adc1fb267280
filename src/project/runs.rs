//! Finding runs, and what this clone alone knows about them.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Project;
use crate::ledger::require_readable;
use crate::model::content::{Edit, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::record::{Book, Note, REDACTED, Tag};
use crate::model::refusal::Kind;
use crate::model::run::{Criterion, Run, Slug};
use crate::model::text;
use crate::system::variable;

impl Project {
    /// The run with this slug, or with an id that starts so, and the note that it was folded from.
    pub fn find_run(&self, name: &str) -> Result<(Run, Note)> {
        let slug: Slug = name.parse()?;
        let mut notes = self.ledger.tagged(Book::Runs, Tag::Slug(slug.as_str()))?;
        if let Some(start) = name.get(..6).filter(|_| notes.is_empty()) {
            notes = self.ledger.tagged(Book::Runs, Tag::Id(start))?;
            notes.retain(|note| note.subject().to_string().starts_with(name));
        }
        let mut found: Vec<(Run, Note)> =
            notes.into_iter().filter_map(|note| Some((Run::fold(&note)?, note))).collect();
        if found.len() > 1 {
            let refusal = Kind::Ambiguous
                .because(format!("several clones each anchored `{slug}`; name the run by its hash"));
            let choice = |(run, _): &(Run, Note)| {
                format!("{}: {} ({}, {})", run.id.short(), run.anchor.goal, run.holder, run.at)
            };
            return Err(found.iter().fold(refusal, |refusal, run| refusal.suggest(choice(run))).into());
        }
        let Some((run, note)) = found.pop() else {
            let refusal = Kind::UnknownRun.because(format!("there is no run `{slug}`"));
            let unfetched = "this clone has never fetched the ledger; fetch it: git anchors sync --fetch";
            return Err(refusal
                .suggest(if self.ledger.is_unfetched()? {
                    unfetched
                } else {
                    "list the runs: git anchors status"
                })
                .into());
        };
        Ok((run, require_readable(note)?))
    }

    /// What to call a run in a command: its slug, unless another run has that too.
    pub fn name_of_run(&self, run: &Run) -> Result<String> {
        let is_taken =
            self.ledger.subjects(Book::Runs, &[Tag::Slug(run.anchor.slug.as_str())])?.concat().len() > 1;
        Ok(if is_taken { run.id.short() } else { run.anchor.slug.to_string() })
    }

    pub fn run_by_id(&self, id: Oid) -> Result<Option<Run>> {
        Ok(Run::fold(&require_readable(self.ledger.note(Book::Runs, id)?)?))
    }

    /// `ANCHORS_RUN`, or else the last run that was anchored in this worktree and is still open.
    pub fn current_run(&self) -> Result<Option<Run>> {
        if let Some(name) = variable("ANCHORS_RUN") {
            return Ok(Some(self.find_run(&name)?.0).filter(Run::is_open));
        }
        for id in self.anchored_here().into_iter().rev() {
            if let Some(run) = self.run_by_id(id)?.filter(Run::is_open) {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// Makes `run` the current one if it is open, and forgets it here if it is not.
    pub fn track_run(&self, run: &Run) -> Result<()> {
        let mut runs = self.anchored_here();
        runs.retain(|id| *id != run.id);
        runs.extend(run.is_open().then_some(run.id));
        self.repo.worktree_store().save("runs", &runs)
    }

    fn anchored_here(&self) -> Vec<Oid> {
        self.repo.worktree_store().load("runs").unwrap_or_default()
    }

    /// The digest of the content that evidence for `criterion` is about.
    pub fn scope_of(&self, criterion: &Criterion, tree: Oid) -> Result<Digest> {
        let Ok(Some(paths)) = criterion.spec.scope() else { return Ok(Digest::of(&tree)) };
        let name = format!("scope-{}", Digest::of(&paths).short());
        self.repo.listings().memo(&name, Digest::of(&(&paths, tree)), || {
            let files = self.repo.files_matching(tree, &paths)?;
            // A pattern that matches nothing must not make evidence hold for ever.
            Ok(if files.is_empty() { Digest::of(&tree) } else { Digest::of(&files) })
        })
    }

    /// That digest for each active criterion.
    pub fn scopes_of(&self, run: &Run, tree: Oid) -> Result<BTreeMap<Digest, Digest>> {
        run.active().map(|criterion| Ok((criterion.id, self.scope_of(criterion, tree)?))).collect()
    }

    /// The active criteria that are not done at `tree`.
    pub fn unproven<'r>(&self, run: &'r Run, tree: Oid) -> Result<Vec<&'r Criterion>> {
        let scopes = self.scopes_of(run, tree)?;
        Ok(run.active().filter(|it| run.status(it, scopes[&it.id]).is_unproven()).collect())
    }

    /// What a run's own comparisons start from: where it began, with what upstream has brought since.
    pub fn start_of(&self, run: &Run, base: Option<Oid>) -> Result<Oid> {
        let repo = &self.repo;
        let available = |commit: Option<Oid>| commit.filter(|commit| repo.has(*commit));
        let start = match (repo.has(run.anchor.snapshot), available(run.anchor.head)) {
            (true, _) => run.anchor.snapshot,
            (false, head) => {
                repo.edit(repo.tree_of(head.or(available(run.anchor.base)).or(base))?, &run.anchor.protected)?
            }
        };
        let (Some(then), Some(now)) = (available(run.anchor.base), base) else { return Ok(start) };
        let others = self.upstream.work_of_others(then, now)?;
        others.into_iter().try_fold(start, |start, (from, to)| self.carry_over(start, from, to))
    }

    /// `start` with the change between two commits, wherever that applies cleanly.
    fn carry_over(&self, start: Oid, from: Oid, to: Oid) -> Result<Oid> {
        let repo = &self.repo;
        let mut edits: Vec<Edit> = Vec::new();
        for change in repo.diff(repo.tree_of(Some(from))?, repo.tree_of(Some(to))?)? {
            let ours = repo.entry(start, &change.path)?;
            if ours == change.before {
                edits.push((change.path, change.after));
            } else if let [Some(before), Some(ours), Some(after)] =
                [change.before, ours, change.after].map(|side| side.filter(Entry::is_file))
                && let Some(merged) =
                    repo.merge_text(&repo.blob(before.id)?, &repo.blob(ours.id)?, &repo.blob(after.id)?)?
            {
                edits.push((change.path, Some(Entry { id: repo.new_blob(merged)?, ..ours })));
            }
        }
        repo.edit(start, &edits)
    }

    /// Notes that a user of this clone wrote or confirmed `command` for `criterion`.
    pub fn approve_command(&self, criterion: Digest, command: &str) -> Result<()> {
        self.repo.store().folder("approved").save(&Digest::of(&(criterion, command)).to_string(), &())
    }

    /// A command from another clone runs only once it was shown and confirmed.
    pub fn require_approved(&self, criterion: &Criterion, command: &str, confirmed: bool) -> Result<()> {
        if command == REDACTED {
            let refusal =
                Kind::UnconfirmedCommand.because(format!("the command of {} was redacted", criterion.label));
            return Err(refusal.suggest("supersede the criterion: git anchors amend").into());
        }
        if self.repo.store().folder("approved").has(&Digest::of(&(criterion.id, command)).to_string()) {
            return Ok(());
        }
        let variables = criterion
            .spec
            .env
            .iter()
            .flatten()
            .map(|(name, value)| format!("{name}={} ", text::shell_word(value)));
        let folder = criterion.spec.dir.iter().map(|dir| format!("cd {}; ", text::shell_word(dir)));
        let shown = format!(
            "the command of {} came from another clone: {}{command}",
            criterion.label,
            folder.chain(variables).collect::<String>()
        );
        if confirmed {
            self.console.notice(&shown);
        } else if !self.console.confirm(&format!("{shown}\nRun it?")) {
            return Err(Kind::UnconfirmedCommand
                .because(shown)
                .suggest("read it, and if it is safe, add --yes")
                .into());
        }
        self.approve_command(criterion.id, command)
    }
}
