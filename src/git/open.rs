//! Finding and opening a repository.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::{Repo, command};
use crate::model::path::RepoPath;
use crate::model::refusal::Kind;
use crate::system;

impl Repo {
    /// The repository that git itself would use in `folder`.
    pub fn discover(folder: &Path) -> Result<Rc<Self>> {
        let gix = options().discover_with_environment_overrides(folder).map_err(|error| {
            Kind::NotARepository
                .because(format!("no git repository can be opened here: {error}"))
                .suggest("change to a repository, or create one with `git init`")
        })?;
        if gix.git_dir_trust() == gix::sec::Trust::Full {
            return Self::new(gix);
        }

        // Another user's repository can name commands for us to run. Git knows whether the user trusts it.
        let output = command::run_unchecked(
            std::process::Command::new("git").args(["rev-parse", "--git-dir"]).current_dir(folder),
        )?;
        if !output.status.success() {
            let refusal = Kind::Untrusted
                .because(format!("git refuses this repository: {}", command::error_summary(&output)));
            return Err(refusal.suggest("if you trust its owner, add it to git's `safe.directory`").into());
        }
        Self::new(options().with_trust(gix::sec::Trust::Full).discover_with_environment_overrides(folder)?)
    }

    /// The repository of a submodule, if it is checked out.
    pub fn submodule(&self, path: &RepoPath) -> Option<Rc<Self>> {
        let folder = self.root.as_ref()?.join(path.as_path());
        if !folder.join(".git").exists() {
            return None;
        }
        Self::new(options().open(folder).ok()?).ok()
    }

    pub(super) fn new(mut gix: gix::Repository) -> Result<Rc<Self>> {
        let root = gix.workdir().map(Path::canonicalize).transpose()?;
        let git_dir = gix.git_dir().canonicalize()?;
        let common_dir = gix.common_dir().canonicalize()?;
        let quarantine = include_quarantine(&mut gix)?;
        gix.objects.ignore_replacements = true;
        // By default gix looks for new packs only now and then, and so misses those that our own git has just made.
        gix.objects.refresh = gix::odb::store::RefreshMode::AfterAllIndicesLoaded;

        Ok(Rc::new(Self {
            gix,
            root,
            git_dir,
            common_dir,
            unwritten: RefCell::default(),
            in_worktree: RefCell::default(),
            kept_objects: OnceCell::new(),
            recent: RefCell::default(),
            _quarantine: quarantine,
        }))
    }
}

fn options() -> gix::open::Options {
    // gix does not read what `git -c` hands to hooks and subcommands.
    let overrides = system::variable("GIT_CONFIG_PARAMETERS").and_then(|quoted| shlex::split(&quoted));
    gix::open::Options::default()
        .cli_overrides(overrides.unwrap_or_default())
        .config_overrides(["core.useReplaceRefs=false"])
}

/// In `pre-receive`, pushed objects wait in a folder that gix does not know of. This points gix at an
/// empty, temporary object database whose alternates are that folder and the real one.
fn include_quarantine(gix: &mut gix::Repository) -> Result<Option<tempfile::TempDir>> {
    let Some(incoming) = std::env::var_os("GIT_QUARANTINE_PATH") else { return Ok(None) };
    let folders = [Path::new(&incoming).canonicalize()?, gix.common_dir().join("objects").canonicalize()?];
    let alternates = folders.map(|folder| folder.into_os_string().into_encoded_bytes()).join(&b'\n');

    let database = tempfile::tempdir()?;
    std::fs::create_dir(database.path().join("info"))?;
    std::fs::write(database.path().join("info/alternates"), alternates)?;

    let objects = gix::odb::at(database.path(), gix.object_hash())?;
    gix.objects = gix::OdbHandle::from(objects).with_write_passthrough();
    Ok(Some(database))
}

pub fn is_inside_repository(folder: &Path) -> bool {
    Repo::discover(folder).is_ok()
}
