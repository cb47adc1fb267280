//! The `.git` folder of a scratch repository.

use std::fmt::Write as _;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};

use super::ScratchRepo;
use crate::git::Checkout;
use crate::model::id::Oid;
use crate::system::remove;

impl ScratchRepo {
    /// Writes what a gate's own git needs to see the same history, refs and filters as the user's.
    pub(super) fn describe(&self, head: Option<Oid>) -> Result<()> {
        let Checkout { repo, root, .. } = &self.checkout;
        let mut refs = String::new();
        for prefix in ["refs/heads/", "refs/remotes/", "refs/tags/"] {
            repo.references(prefix)?.iter().try_for_each(|(name, id)| writeln!(refs, "{id} {name}"))?;
        }
        let users = |name: &str| fs::read(repo.common_dir.join(name)).unwrap_or_default();
        let files = [
            (
                "HEAD",
                head.map_or("ref: refs/heads/anchors/unborn\n".to_owned(), |head| format!("{head}\n"))
                    .into_bytes(),
            ),
            (
                "objects/info/alternates",
                [repo.common_dir.join("objects").as_os_str().as_bytes(), b"\n"].concat(),
            ),
            ("config", self.settings().into_bytes()),
            ("packed-refs", refs.into_bytes()),
            ("info/exclude", users("info/exclude")),
            ("info/attributes", users("info/attributes")),
            ("shallow", users("shallow")),
        ];
        for (name, content) in files {
            let file = root.join(".git").join(name);
            if fs::read(&file).unwrap_or_default() != content {
                remove(&file)?;
                if !content.is_empty() {
                    fs::write(&file, content).with_context(|| format!("cannot write {}", file.display()))?;
                }
            }
        }
        Ok(remove(&root.join(".git/index.lock"))?)
    }

    fn settings(&self) -> String {
        const INHERITED: [&str; 11] = [
            "core.autocrlf",
            "core.eol",
            "core.fileMode",
            "core.ignoreCase",
            "core.whitespace",
            "user.name",
            "user.email",
            "filter.lfs.clean",
            "filter.lfs.smudge",
            "filter.lfs.process",
            "filter.lfs.required",
        ];
        let repo = &self.checkout.repo;
        let mut values = vec![
            ("gc.auto", "0".to_owned()),
            ("lfs.storage", repo.common_dir.join("lfs").display().to_string()),
        ];
        if repo.gix.object_hash() == gix::hash::Kind::Sha256 {
            values.extend([
                ("core.repositoryFormatVersion", "1".to_owned()),
                ("extensions.objectFormat", "sha256".to_owned()),
            ]);
        }
        values.extend(INHERITED.iter().filter_map(|key| Some((*key, repo.config(key)?))));
        let line = |(key, value): (&str, String)| {
            let (section, name) = key.rsplit_once('.')?;
            Some(format!(
                "[{section}]\n\t{name} = \"{}\"\n",
                value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
            ))
        };
        values.into_iter().filter_map(line).collect()
    }
}
