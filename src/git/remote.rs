//! Talking to a remote, through git and with the user's credentials.

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;
use super::command::{attempt, complaint};
use crate::model::id::Oid;
use crate::model::refusal::Kind;

pub enum PushOutcome {
    Accepted,
    /// The remote's ref was not where we expected it: someone else was quicker.
    Overtaken,
    Refused(String),
}

impl Repo {
    pub fn remotes(&self) -> Vec<String> {
        self.gix.remote_names().iter().map(ToString::to_string).collect()
    }

    /// Whether `name`, as git tells it to a pre-push hook, is `remote` or its URL.
    pub fn is_remote(&self, remote: &str, name: &str) -> bool {
        name == remote
            || ["url", "pushurl"]
                .iter()
                .any(|key| self.config(&format!("remote.{remote}.{key}")).as_deref() == Some(name))
    }

    /// Fetches exactly `refspecs`, and changes nothing else of the user's.
    pub fn fetch(&self, remote: &str, options: &[&str], refspecs: &[String]) -> Result<()> {
        let mut git = self.git([
            "-c",
            "core.logAllRefUpdates=false",
            "-c",
            "fetch.pruneTags=false",
            "fetch",
            "--quiet",
            "--no-tags",
            "--refmap=",
        ]);
        git.args(["--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance"]);
        Self::reach(remote, git.args(options).arg("--").arg(remote).args(refspecs)).map(drop)
    }

    /// The branch that the remote's HEAD names.
    pub fn ask_default_branch(&self, remote: &str) -> Result<Option<String>> {
        let listed = Self::reach(remote, &mut self.git(["ls-remote", "--symref", "--", remote, "HEAD"]))?;
        let branch =
            listed.lines().find_map(|line| line.strip_prefix(b"ref: refs/heads/")?.strip_suffix(b"\tHEAD"));
        Ok(branch.map(|branch| branch.to_str_lossy().into_owned()))
    }

    /// Moves each remote ref to a commit, if it is still at the commit that we last saw there.
    pub fn push(&self, remote: &str, updates: &[super::RefUpdate]) -> Result<PushOutcome> {
        let mut git =
            self.git(["-c", &format!("remote.{remote}.mirror=false"), "push", "--porcelain", "--no-verify"]);
        git.args(["--no-follow-tags", "--recurse-submodules=no"]);
        for update in updates {
            git.arg(format!(
                "--force-with-lease={}:{}",
                update.name,
                update.old.as_ref().map(Oid::to_string).unwrap_or_default()
            ));
        }
        git.arg("--")
            .arg(remote)
            .args(updates.iter().map(|update| format!("{}:{}", update.new, update.name)));
        let output = attempt(&mut git)?;
        if output.status.success() {
            return Ok(PushOutcome::Accepted);
        }
        let said = format!("{}\n{}", output.stdout.to_str_lossy(), output.stderr.to_str_lossy());
        let races = ["stale info", "but expected", "File exists", "already exists", "incorrect old value"];
        Ok(if races.iter().any(|race| said.contains(race)) {
            PushOutcome::Overtaken
        } else {
            let rejected =
                said.lines().find(|line| line.starts_with('!')).and_then(|line| line.rsplit('\t').next());
            PushOutcome::Refused(
                rejected
                    .into_iter()
                    .map(str::to_owned)
                    .chain([complaint(&output)])
                    .collect::<Vec<_>>()
                    .join("; "),
            )
        })
    }

    fn reach(remote: &str, git: &mut std::process::Command) -> Result<Vec<u8>> {
        let output = attempt(git)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let refusal =
            Kind::RemoteUnreachable.because(format!("cannot fetch from `{remote}`: {}", complaint(&output)));
        Err(refusal.suggest("nothing was lost; try again when the remote can be reached").into())
    }
}
