//! What a pass is filed under: all that the command could have read, and nothing of the gate around it.

use std::ffi::OsStr;

use anyhow::Result;

use super::environment::Variables;
use crate::dependencies::{Installed, local_files};
use crate::git::Worktree;
use crate::model::clause::Command;
use crate::model::content::{Snapshot, Source};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::CopySettings;
use crate::system::files::FileStamp;
use crate::system::shell::{find_program, users_path};

/// A command, and what it is run on.
pub struct CommandInput<'a> {
    pub command: &'a Command,
    pub files: &'a [RepoPath],
    pub copy: &'a CopySettings,
    pub tree: Oid,
    pub base: Oid,
}

pub struct CacheKeys<'a> {
    worktree: &'a Worktree,
    installed: &'a Installed,
    variables: Variables,
    /// The stamp of the variables and the installed dependencies.
    environment: Digest,
    /// The stamps of the ignored files, for each folder and `link` that a command had.
    local_files: Vec<(RepoPath, Vec<RepoPath>, Digest)>,
}

impl<'a> CacheKeys<'a> {
    pub fn new(worktree: &'a Worktree, installed: &'a Installed) -> Result<Self> {
        let variables = Variables::of_this_process();
        let environment = Digest::of_bytes(&postcard::to_vec(&(variables.counted(), installed.stamp))?);
        Ok(Self { worktree, installed, variables, environment, local_files: Vec::new() })
    }

    pub fn key(&mut self, input: &CommandInput) -> Result<Digest> {
        let Command { script, exit, dir, env, .. } = input.command;
        let path = env.get("PATH").map_or(users_path(), OsStr::new);
        let folder = self.worktree.root()?.join(dir.as_path());
        let stamp_of_program = |program| FileStamp::of(&find_program(program, path, &folder)?);
        let mut programs = Vec::new();
        for program in script.programs() {
            // A script of the project's own is content, and its time says nothing.
            let path = dir.resolve(program.as_bytes());
            if !program.contains('/') || !self.is_in_snapshot(path.as_ref(), input.tree)? {
                programs.push(stamp_of_program(program));
            }
        }
        let local_files = self.local_files_stamp(dir, &input.copy.link)?;
        Ok(Digest::of(&(
            (script.text(), exit, dir, env),
            (script.takes_base().then_some(input.base), input.files, self.content(input)?),
            (input.copy, programs, self.environment, local_files, self.variables.named_in(script.text())),
        )))
    }

    /// What git would tell a command that asks it, beside the content.
    pub fn git_state(&self, snapshot: Snapshot, changed_from: Option<Oid>) -> Result<Digest> {
        let repo = &self.worktree.repo;
        let head = snapshot.commit().or(repo.head()?);
        let (staged, staged_over) = match snapshot.source {
            Source::Worktree => (self.worktree.ordinary_index_tree()?, head),
            Source::Index | Source::Commit(_) => (snapshot.tree, changed_from),
        };
        Ok(Digest::of(&(repo.branch_of(snapshot)?, head, repo.merge_heads(), staged, staged_over)))
    }

    fn is_in_snapshot(&self, path: Option<&RepoPath>, tree: Oid) -> Result<bool> {
        let Some(path) = path else { return Ok(false) };
        Ok(self.worktree.repo.entry(tree, path)?.is_some_and(|entry| entry.is_file()))
    }

    fn content(&self, input: &CommandInput) -> Result<Digest> {
        let Some(inputs) = &input.command.inputs else { return Ok(Digest::of(&input.tree)) };
        let repo = &self.worktree.repo;
        // The manifests decide what the kept copy installs, and a script of the project's is an input too.
        let mut others: Vec<RepoPath> = input.files.to_vec();
        others.extend(self.installed.manifests.all().cloned());
        let programs = input.command.script.programs().into_iter().filter(|program| program.contains('/'));
        others.extend(programs.filter_map(|program| input.command.dir.resolve(program.as_bytes())));
        Ok(Digest::of(&(repo.files_matching(input.tree, inputs)?, repo.entries(input.tree, &others)?)))
    }

    fn local_files_stamp(&mut self, folder: &RepoPath, linked: &[RepoPath]) -> Result<Digest> {
        let known = self.local_files.iter().find(|(known, links, _)| known == folder && links == linked);
        if let Some((.., stamp)) = known {
            return Ok(*stamp);
        }
        let files = local_files(self.worktree.checkout()?, self.installed, &[folder], linked)?;
        let stamp = Digest::of(&files.iter().map(|file| (&file.path, file.stamp)).collect::<Vec<_>>());
        self.local_files.push((folder.clone(), linked.to_vec(), stamp));
        Ok(stamp)
    }
}
