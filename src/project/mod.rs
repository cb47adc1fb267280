//! One repository as the jobs see it: its policies, its upstream, its ledger and its worktree.
//!
//! A project reads refs, the index and the files once. Each request opens its own.

mod approval;
mod belonging;
mod callers;
mod kept;
mod matcher;
mod places;
mod policies;
mod policy_files;
mod rewrites;
mod run_content;
mod runs;
mod trails;
mod upstream;
mod work;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

pub use self::belonging::{Belongings, Progress};
pub use self::callers::{Caller, Callers, GivenName};
pub use self::kept::Kept;
pub use self::places::Places;
pub use self::policies::Policies;
pub use self::upstream::Upstream;
pub use self::work::Work;
use crate::assent::AssentQueue;
use crate::dependencies::Installed;
use crate::git::{Repo, Worktree};
use crate::ledger::Ledger;
use crate::model::actor::Actor;
use crate::model::console::Console;
use crate::model::content::{Entry, Snapshot};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::Record;
use crate::model::refusal::Kind;
use crate::system;

pub struct Project {
    pub repo: Rc<Repo>,
    pub console: Arc<dyn Console>,
    pub policies: Rc<Policies>,
    pub upstream: Rc<Upstream>,
    pub ledger: Ledger,
    pub kept: Rc<Kept>,
    pub places: Rc<Places>,
    pub worktree: Worktree,
    installed: OnceCell<Installed>,
    /// Where it was opened.
    folder: PathBuf,
    named_actor: Option<Actor>,
    /// What `--by` said, where the agent's hook knew better. It may still tell the model.
    given_name: Option<Actor>,
}

impl Project {
    pub fn open(console: Arc<dyn Console>, folder: &Path) -> Result<Self> {
        let repo = Repo::discover(folder)?;
        let policies = Rc::new(Policies::new(repo.clone()));
        // A local file that cannot be read is refused when its gates are asked for.
        if let Ok(Some(local)) = policies.local() {
            system::shell::add_to_path(local.path(), repo.root()?);
        }
        let upstream = Rc::new(Upstream::new(repo.clone(), policies.clone()));
        let trust_source = upstream.clone();
        let trust = Box::new(move || trust_source.trust());
        let kept = Rc::new(Kept::new(repo.clone(), upstream.clone()));
        let places = Rc::new(Places::new(repo.clone(), upstream.clone()));
        let before_storing = {
            let kept = kept.clone();
            let places = places.clone();
            Box::new(move |records: &[Record]| places.note(records).and_then(|()| kept.keep_for(records)))
        };
        let ledger =
            Ledger::new(repo.clone(), console.clone(), upstream.remote.clone(), trust, before_storing);
        Ok(Self {
            worktree: Worktree::new(repo.clone()),
            installed: OnceCell::new(),
            repo,
            console,
            policies,
            upstream,
            ledger,
            kept,
            places,
            folder: folder.to_owned(),
            named_actor: None,
            given_name: None,
        })
    }

    /// Finds out who is running `subcommand`, in whose name records are then written.
    pub fn identify(self, subcommand: &str, given: GivenName) -> Result<Self> {
        let given_name = given.flag.clone();
        let named_actor = Callers::of(&self.repo).identify(subcommand, given)?;
        Ok(Self {
            given_name: given_name.filter(|name| Some(name) != named_actor.as_ref()),
            named_actor,
            ..self
        })
    }

    #[must_use]
    pub fn acting_as(self, actor: Actor) -> Self {
        Self { named_actor: Some(actor), ..self }
    }

    /// The repository as it is now.
    pub fn reopen(&self) -> Result<Self> {
        self.open_worktree(&self.folder)
    }

    /// Another worktree, for the same user.
    pub fn open_worktree(&self, top: &Path) -> Result<Self> {
        Ok(Self {
            named_actor: self.named_actor.clone(),
            given_name: self.given_name.clone(),
            ..Self::open(self.console.clone(), top)?
        })
    }

    /// The worktree, with the untracked files that are not ignored.
    pub fn worktree_snapshot(&self) -> Result<Snapshot> {
        self.worktree.snapshot()
    }

    /// What git is about to commit.
    pub fn staged_snapshot(&self) -> Result<Snapshot> {
        self.worktree.staged()
    }

    /// The dependencies that a command in the worktree would use.
    pub fn installed(&self) -> Result<&Installed> {
        if let Some(installed) = self.installed.get() {
            return Ok(installed);
        }
        let installed = Installed::find(&self.worktree)?;
        Ok(self.installed.get_or_init(|| installed))
    }

    /// Who records are written by.
    pub fn author(&self) -> Actor {
        self.named_actor.clone().unwrap_or_else(|| self.git_user())
    }

    /// Who acts where no name is given.
    pub fn git_user(&self) -> Actor {
        let email = system::variable("GIT_AUTHOR_EMAIL").or_else(|| self.repo.config("user.email"));
        Actor::unnamed(email.as_deref().unwrap_or("unknown"))
    }

    pub fn assent_queue(&self) -> AssentQueue<'_> {
        // An answer is a person's, even to a question that an agent's command asked.
        let person =
            self.named_actor.clone().filter(|actor| !actor.is_agent()).unwrap_or_else(|| self.git_user());
        AssentQueue {
            repo: &self.repo,
            ledger: &self.ledger,
            console: &*self.console,
            asker: self.author(),
            person,
        }
    }

    /// The model of the agent that works in this worktree, if it told us lately.
    pub fn agent_model(&self) -> Option<Actor> {
        let store = self.repo.worktree_store();
        let is_recent = system::age(&store.path("model")).is_some_and(|age| age < Duration::from_hours(24));
        if is_recent { store.load("model") } else { self.given_name.clone() }
    }

    pub fn learn_agent_model(&self, model: &Actor) {
        self.repo.worktree_store().cache("model", model);
    }

    /// What the worktree has at a path that the user named.
    pub fn require_file(&self, path: &RepoPath) -> Result<Entry> {
        self.require_in(self.worktree.snapshot()?.tree, path)
    }

    pub fn require_in(&self, tree: Oid, path: &RepoPath) -> Result<Entry> {
        let Some(entry) = self.repo.entry(tree, path)? else {
            return Err(Kind::NotATarget
                .because(format!("{path} does not exist, or git ignores it"))
                .suggest("check its spelling; `git anchors map` shows the targets")
                .into());
        };
        Ok(entry)
    }

    /// A path as the user typed it, from the current folder.
    pub fn locate(&self, path: &Path) -> Result<RepoPath> {
        // A bare repository gets a refusal of its own.
        self.repo.root()?;
        let Some(located) = self.repo.locate(path) else {
            return Err(Kind::NotATarget
                .because(format!("{} is outside the repository", path.display()))
                .suggest("give a path inside it")
                .into());
        };
        Ok(located)
    }
}
