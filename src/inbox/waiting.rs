//! What waits for a person now, in all worktrees.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::assent::{Asker, Purpose, Request};
use crate::check::{self, Evaluator, Scope, Selection, in_force};
use crate::model::clause::Layer;
use crate::model::refusal::Refusal;
use crate::model::report::State;
use crate::project::Project;
use crate::runs;

#[derive(Default)]
pub struct Inbox {
    /// One for each purpose, the oldest first.
    pub items: Vec<Item>,
    /// Why it is not known what is due in some worktree.
    pub problems: Vec<Refusal>,
}

pub struct Item {
    pub request: Request,
    /// The top folder of the worktree that it is about.
    pub worktree: PathBuf,
    pub asker: Option<Asker>,
    /// `false` for an assent that is due, but that no command has asked for.
    pub is_posted: bool,
    /// The no that a person has given to it, which a yes would lift.
    pub refusal: Option<String>,
}

impl Inbox {
    /// A request about content that has changed is asked anew about the present content, or else withdrawn.
    pub fn read(project: &Project) -> Result<Self> {
        let own = project.repo.root()?;
        let queue = project.assent_queue();
        let tops = project
            .worktree
            .others()
            .into_iter()
            .filter(|top| top.join(".git").exists())
            .chain([own.to_owned()]);
        let mut by_worktree: BTreeMap<PathBuf, Vec<Item>> = tops.map(|top| (top, Vec::new())).collect();
        for request in queue.pending() {
            let asker = queue.asker_of(&request);
            let worktree = asker.as_ref().map_or(own, |asker| &asker.worktree).to_owned();
            if !worktree.is_dir() {
                queue.withdraw(&request.slot);
                continue;
            }
            let item = Item { request, worktree: worktree.clone(), asker, is_posted: true, refusal: None };
            by_worktree.entry(worktree).or_default().push(item);
        }

        let mut inbox = Self::default();
        for (top, posted) in by_worktree {
            if top == own {
                inbox.add_worktree(project, posted)?;
            } else {
                let known = inbox.problems.len();
                match project.open_worktree(&top) {
                    Ok(other) => inbox.add_worktree(&other, posted)?,
                    Err(error) => inbox.problems.push(Refusal::from_error(&error)),
                }
                for problem in &mut inbox.problems[known..] {
                    problem.message = format!("in {}: {}", top.display(), problem.message);
                }
            }
        }
        inbox.items.sort_by_key(|item| (!item.is_posted, item.asker.as_ref().map(|asker| asker.at.clone())));
        Ok(inbox)
    }

    fn add_worktree(&mut self, project: &Project, posted: Vec<Item>) -> Result<()> {
        let due = due_in_worktree(project).unwrap_or_else(|error| {
            self.problems.push(Refusal::from_error(&error));
            Vec::new()
        });
        for item in posted {
            if let Some(item) = brought_up_to_date(project, item, &due)? {
                self.add(item);
            }
        }
        for item in due {
            self.add(item);
        }
        Ok(())
    }

    fn add(&mut self, item: Item) {
        match self.items.iter_mut().find(|known| known.request.purpose == item.request.purpose) {
            Some(known) if known.refusal.is_none() => known.refusal = item.refusal,
            Some(_) => {}
            None => self.items.push(item),
        }
    }

    /// The requests that somebody has asked and nobody has answered.
    pub fn posted(self) -> Vec<Request> {
        self.items.into_iter().filter(|item| item.is_posted).map(|item| item.request).collect()
    }
}

fn brought_up_to_date(project: &Project, item: Item, due: &[Item]) -> Result<Option<Item>> {
    let Some(asker) = item.asker.clone() else { return Ok(Some(item)) };
    let Some(content) = &asker.content else { return Ok(Some(item)) };
    if project.still_has(content)? {
        return Ok(Some(item));
    }

    let mut candidates: Vec<Request> =
        due.iter().filter(|due| due.refusal.is_none()).map(|due| due.request.clone()).collect();
    if let Purpose::Criterion { run, .. } = item.request.purpose
        && let Some(run) = project.run_by_id(run)?.filter(|run| run.require_provable().is_ok())
    {
        candidates.extend(runs::assent_requests(project, &run, project.worktree_snapshot()?)?);
    }
    let queue = project.assent_queue();
    let Some(successor) = candidates.into_iter().find(|due| due.purpose.is_like(&item.request.purpose))
    else {
        queue.withdraw(&item.request.slot);
        return Ok(None);
    };
    let request = Request { slot: item.request.slot.clone(), ..successor };
    queue.post_from(asker, &request)?;
    Ok(Some(Item { request, ..item }))
}

/// The assents that the worktree lacks, and those of its run that were refused.
fn due_in_worktree(project: &Project) -> Result<Vec<Item>> {
    // A broken policy must not look as if nothing were due.
    project.policies.on_disk()?;
    // Every assent needs a transport, and most policies have none.
    if check::binding_policies(project)?.iter().all(|policy| policy.transport.is_none()) {
        return Ok(Vec::new());
    }

    let snapshot = project.worktree_snapshot()?;
    let mut items = of_gates(project, &Scope::of(project, snapshot)?)?;
    if let Some(run) = project.current_run()? {
        for (request, refusal) in runs::refused_requests(project, &run, snapshot)? {
            items.push(Item::due(request, project.repo.root()?, Some(refusal)));
        }
    }
    Ok(items)
}

/// The assent gates that are pending or refused in `scope`. Nothing is posted or withdrawn.
pub(super) fn of_gates(project: &Project, scope: &Scope) -> Result<Vec<Item>> {
    let mut requirements = in_force(project, scope, &Selection::any())?;
    requirements.retain(|requirement| requirement.condition.layer() == Layer::Assent);

    let evaluator = Evaluator::new(project, scope);
    let mut items = Vec::new();
    for (requirement, report) in requirements.iter().zip(evaluator.evaluate(&requirements)?) {
        let refusal = match report.decision.state {
            State::Pending => None,
            State::Failed => Some(report.decision.summary),
            _ => continue,
        };
        items.push(Item::due(
            evaluator.change_request(requirement, "assent")?,
            project.repo.root()?,
            refusal,
        ));
    }
    Ok(items)
}

impl Item {
    fn due(request: Request, worktree: &Path, refusal: Option<String>) -> Self {
        Self { request, worktree: worktree.to_owned(), asker: None, is_posted: false, refusal }
    }
}
