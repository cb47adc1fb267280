//! Talking to a remote, through git and with the user's credentials.

use std::process::{Command, Output};

use anyhow::Result;
use bstr::ByteSlice;

use super::command::{error_summary, run_unchecked};
use super::{RefUpdate, Repo};
use crate::model::id::Oid;
use crate::model::refusal::Kind;

/// What git says when a push failed because another one moved or locked the ref first.
const LOST_RACE_MESSAGES: [&str; 5] =
    ["stale info", "but expected", "File exists", "already exists", "incorrect old value"];

/// How a push ended.
pub enum PushOutcome {
    Accepted,
    /// The remote's ref was not where we expected it: someone else was quicker.
    Overtaken,
    /// Any other failure, with git's reason.
    Refused(String),
}

impl Repo {
    pub fn remotes(&self) -> Vec<String> {
        self.gix.remote_names().iter().map(ToString::to_string).collect()
    }

    /// Whether `name`, as git tells it to a pre-push hook, is `remote` or its URL.
    pub fn is_remote(&self, remote: &str, name: &str) -> bool {
        let has_url = |key: &str| self.config(&format!("remote.{remote}.{key}")).as_deref() == Some(name);
        name == remote || has_url("url") || has_url("pushurl")
    }

    /// Fetches exactly `refspecs`, and changes nothing else of the user's.
    pub fn fetch(&self, remote: &str, options: &[&str], refspecs: &[String]) -> Result<()> {
        let mut git = self.git(["-c", "core.logAllRefUpdates=false", "-c", "fetch.pruneTags=false"]);
        git.args(["fetch", "--quiet", "--no-tags", "--refmap="]);
        git.args(["--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance"]);
        git.args(options).arg("--").arg(remote).args(refspecs);
        read_from_remote(remote, &mut git)?;
        Ok(())
    }

    /// The branch that the remote's HEAD names.
    pub fn ask_default_branch(&self, remote: &str) -> Result<Option<String>> {
        let stdout =
            read_from_remote(remote, &mut self.git(["ls-remote", "--symref", "--", remote, "HEAD"]))?;
        let branch =
            stdout.lines().find_map(|line| line.strip_prefix(b"ref: refs/heads/")?.strip_suffix(b"\tHEAD"));
        Ok(branch.map(|branch| branch.to_str_lossy().into_owned()))
    }

    /// Moves each remote ref to a commit, if it is still at the commit that we last saw there.
    pub fn push(&self, remote: &str, updates: &[RefUpdate]) -> Result<PushOutcome> {
        let mut git = self.git(["-c", &format!("remote.{remote}.mirror=false")]);
        git.args(["push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"]);
        for update in updates {
            let expected = update.old.as_ref().map_or_default(Oid::to_string);
            git.arg(format!("--force-with-lease={}:{expected}", update.name));
        }
        git.arg("--").arg(remote);
        for update in updates {
            git.arg(format!("{}:{}", update.new, update.name));
        }
        Ok(push_outcome(&run_unchecked(&mut git)?))
    }
}

fn push_outcome(output: &Output) -> PushOutcome {
    if output.status.success() {
        return PushOutcome::Accepted;
    }
    let messages = format!("{}\n{}", output.stdout.to_str_lossy(), output.stderr.to_str_lossy());
    if LOST_RACE_MESSAGES.iter().any(|message| messages.contains(message)) {
        return PushOutcome::Overtaken;
    }

    // With `--porcelain`, a rejected ref has the line `!<TAB>FROM:TO<TAB>REASON`.
    let rejection = messages.lines().find(|line| line.starts_with('!'));
    match rejection.and_then(|line| line.rsplit('\t').next()) {
        Some(reason) => PushOutcome::Refused(format!("{reason}; {}", error_summary(output))),
        None => PushOutcome::Refused(error_summary(output)),
    }
}

/// Runs `git` and returns its stdout. Any failure is reported as an unreachable remote.
fn read_from_remote(remote: &str, git: &mut Command) -> Result<Vec<u8>> {
    let output = run_unchecked(git)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let refusal =
        Kind::RemoteUnreachable.because(format!("cannot fetch from `{remote}`: {}", error_summary(&output)));
    Err(refusal.suggest("nothing was lost; try again when the remote can be reached").into())
}
