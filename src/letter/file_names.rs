//! The built-in checks that go by a file's size, its name, or where it links to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::Repo;
use crate::model::content::{Change, Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::report::Detail;

/// As many as Linux follows in one path.
const MAX_LINKS_FOLLOWED: usize = 40;

/// A file in Git LFS is a small pointer here, so it passes.
pub fn large_files(repo: &Repo, changes: &[Change], max_kb: u64, only_added: bool) -> Result<Vec<Detail>> {
    let mut large = BTreeMap::new();
    let mut candidates = Vec::new();
    for change in changes.iter().filter(|change| !only_added || change.before.is_none()) {
        let Some(blob) = change.after.filter(Entry::is_file).map(|entry| entry.id) else { continue };
        let size = match repo.size(blob) {
            Some(size) => size,
            None => repo.blob(blob)?.len() as u64,
        };
        if size.div_ceil(1024) > max_kb {
            large.insert(&change.path, size.div_ceil(1024));
            candidates.push(change.clone());
        }
    }
    // A large file that was only renamed is not new.
    if only_added && !candidates.is_empty() {
        candidates.extend(changes.iter().filter(|change| change.after.is_none()).cloned());
        for moved in repo.join_renames(candidates)?.iter().filter(|change| change.before.is_some()) {
            large.remove(&moved.path);
        }
    }
    Ok(large
        .into_iter()
        .map(|(path, kb)| Detail::new(path, None, format!("{kb} KB, at most {max_kb}")))
        .collect())
}

/// The files and folders on the way to `paths` that have a neighbour whose name differs only in case.
pub fn case_conflicts(repo: &Repo, tree: Oid, paths: &[&RepoPath]) -> Result<Vec<Detail>> {
    let mut names_by_folder: BTreeMap<RepoPath, BTreeSet<Vec<u8>>> = BTreeMap::new();
    for path in paths {
        let mut path = (*path).clone();
        while !path.is_top() {
            let is_new = names_by_folder.entry(path.parent()).or_default().insert(path.name().to_owned());
            if !is_new {
                // The folders above it were added along with it.
                break;
            }
            path = path.parent();
        }
    }

    let mut details = Vec::new();
    for (folder, names) in names_by_folder {
        let entry = if folder.is_top() { None } else { repo.entry(tree, &folder)? };
        let mut spellings: BTreeMap<Vec<u8>, Vec<Vec<u8>>> = BTreeMap::new();
        repo.for_each_child(entry.map_or(tree, |entry| entry.id), |name, _| {
            spellings.entry(name.to_lowercase()).or_default().push(name.to_owned());
        })?;
        for alike in spellings.values().filter(|alike| alike.len() > 1) {
            let Some(name) = alike.iter().find(|name| names.contains(*name)) else { continue };
            for other in alike.iter().filter(|other| *other != name) {
                let text = format!("differs only in case from {}", folder.join(other));
                details.push(Detail::new(&folder.join(name), None, text));
            }
        }
    }
    Ok(details)
}

pub fn broken_links(repo: &Repo, tree: Oid, changes: &[Change]) -> Result<Vec<Detail>> {
    let mut details = Vec::new();
    for change in changes {
        if let Some(link) = change.after.filter(|entry| entry.mode == Mode::Symlink)
            && !leads_somewhere(repo, tree, &change.path)?
        {
            let text = format!("a link to {}, which does not exist", repo.blob(link.id)?.as_bstr());
            details.push(Detail::new(&change.path, None, text));
        }
    }
    Ok(details)
}

/// Follows `path` through `tree`. Only where it leaves the repository does the disk decide.
fn leads_somewhere(repo: &Repo, tree: Oid, path: &RepoPath) -> Result<bool> {
    let mut folder = RepoPath::default();
    let mut pending: Vec<Vec<u8>> = path.as_bytes().rsplit_str("/").map(<[u8]>::to_vec).collect();
    let mut links_followed = 0;
    while let Some(name) = pending.pop() {
        let exists_from = |start: &Path| {
            let rest: Vec<&[u8]> = pending.iter().rev().map(Vec::as_slice).collect();
            start.join(RepoPath::new(rest.join(&b'/')).as_path()).exists()
        };
        let Some(next) = folder.resolve(&name) else {
            return Ok(repo.root().is_ok_and(|root| exists_from(&root.join(".."))));
        };
        if matches!(name.as_slice(), b"" | b"." | b"..") {
            folder = next;
            continue;
        }
        let Some(entry) = repo.entry(tree, &next)? else { return Ok(false) };
        match entry.mode {
            Mode::Tree => folder = next,
            // What is in it cannot be seen from here.
            Mode::Submodule => return Ok(true),
            Mode::File | Mode::Executable => return Ok(pending.is_empty()),
            Mode::Symlink if links_followed == MAX_LINKS_FOLLOWED => return Ok(false),
            Mode::Symlink => {
                let target = repo.blob(entry.id)?;
                if target.starts_with(b"/") {
                    let target = RepoPath::new(target);
                    return Ok(if pending.is_empty() {
                        target.as_path().exists()
                    } else {
                        exists_from(target.as_path())
                    });
                }
                links_followed += 1;
                pending.extend(target.rsplit_str("/").map(<[u8]>::to_vec));
            }
        }
    }
    Ok(true)
}
