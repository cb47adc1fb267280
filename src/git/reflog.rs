//! How refs have moved in this clone.

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;
use crate::model::id::Oid;
use crate::model::lineage::RefMove;
use crate::system::files::names_in;

const MAIN_HEAD: &str = "main-worktree/HEAD";

impl Repo {
    /// What every worktree calls this one's HEAD.
    pub fn own_head_name(&self) -> String {
        match self.git_dir.file_name() {
            Some(name) if self.git_dir != self.common_dir => format!("worktrees/{}/HEAD", name.display()),
            _ => MAIN_HEAD.to_owned(),
        }
    }

    pub fn head_names(&self) -> Vec<String> {
        let linked = names_in(&self.common_dir.join("worktrees"));
        linked
            .iter()
            .map(|name| format!("worktrees/{}/HEAD", name.display()))
            .chain([MAIN_HEAD.to_owned()])
            .collect()
    }

    /// The moves of a ref or of a worktree's HEAD, oldest first. Empty if git keeps none.
    pub fn reflog(&self, name: &str) -> Result<Vec<RefMove>> {
        if self.uses_reftable() {
            return self.reflog_from_git(name);
        }
        let file = match name.strip_suffix("/HEAD") {
            Some("main-worktree") => "logs/HEAD".to_owned(),
            Some(worktree) if worktree.starts_with("worktrees/") => format!("{worktree}/logs/HEAD"),
            _ => format!("logs/{name}"),
        };
        let content = std::fs::read(self.common_dir.join(file)).unwrap_or_default();
        Ok(content.to_str_lossy().lines().filter_map(parse_reflog_line).collect())
    }

    fn reflog_from_git(&self, name: &str) -> Result<Vec<RefMove>> {
        let arguments =
            ["log", "-g", "--no-show-signature", "--date=unix", "--format=%H %gd %gs", name, "--"];
        let mut moves = Vec::new();
        let mut old = self.null_id();
        for line in self.ask_git(&arguments)?.unwrap_or_default().lines().rev() {
            if let Some(step) = parse_log_line(line, old) {
                old = step.new;
                moves.push(step);
            }
        }
        Ok(moves)
    }
}

/// A line of a reflog's file: `OLD NEW NAME <EMAIL> TIME ZONE`, then a tab and the message.
fn parse_reflog_line(line: &str) -> Option<RefMove> {
    let (fields, message) = line.split_once('\t').unwrap_or((line, ""));
    let mut words = fields.split(' ');
    let old = words.next()?.parse().ok()?;
    let new = words.next()?.parse().ok()?;
    let time = words.nth_back(1)?.parse().ok()?;
    Some(RefMove { old, new, time, message: message.to_owned() })
}

/// A line of `git log -g`: `NEW REF@{TIME} MESSAGE`. It does not tell where the ref was before.
fn parse_log_line(line: &str, old: Oid) -> Option<RefMove> {
    let mut words = line.splitn(3, ' ');
    let new = words.next()?.parse().ok()?;
    let (_, time) = words.next()?.trim_end_matches('}').rsplit_once('{')?;
    let message = words.next().unwrap_or_default().to_owned();
    Some(RefMove { old, new, time: time.parse().unwrap_or(0), message })
}
