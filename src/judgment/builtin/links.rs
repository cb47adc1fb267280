//! Links and paths in a page that lead nowhere.

use anyhow::Result;
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::fault::Fault;
use crate::git::Repo;
use crate::model::content::{Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;

pub fn dead_links(repo: &Repo, tree: Oid, page: &RepoPath, text: &str) -> Result<Vec<Fault>> {
    let resolver = Resolver { repo, tree, root: RepoPath::default(), page_folder: page.parent() };

    let mut faults = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. })
                if link_type != LinkType::Email =>
            {
                if let Some(path) = local_path(&dest_url)
                    && resolver.is_dead_link(path)?
                {
                    faults.push(Fault::new(range.start, format!("the link to {path} leads nowhere")));
                }
            }
            Event::Code(code) if looks_like_file(&code) && resolver.is_missing_file(&code)? => {
                faults.push(Fault::new(range.start, format!("there is no {code}")));
            }
            _ => {}
        }
    }
    Ok(faults)
}

/// Looks up the paths that one page mentions.
struct Resolver<'a> {
    repo: &'a Repo,
    tree: Oid,
    root: RepoPath,
    page_folder: RepoPath,
}

impl Resolver<'_> {
    fn is_dead_link(&self, path: &str) -> Result<bool> {
        let base = if path.starts_with('/') { &self.root } else { &self.page_folder };
        let decoded: Vec<u8> = percent_encoding::percent_decode_str(path).collect();
        Ok(self.entry(base, &decoded)?.is_none())
    }

    /// Code counts as a path only if it starts with one of the repository's own top folders.
    fn is_missing_file(&self, code: &str) -> Result<bool> {
        let top_folder = code.split('/').next().unwrap_or_default();
        let top_entry = self.entry(&self.root, top_folder.as_bytes())?;
        if top_entry.is_none_or(|entry| entry.mode != Mode::Tree) {
            return Ok(false);
        }

        let from_root = self.entry(&self.root, code.as_bytes())?;
        let from_page = self.entry(&self.page_folder, code.as_bytes())?;
        Ok(from_root.is_none() && from_page.is_none())
    }

    fn entry(&self, base: &RepoPath, path: &[u8]) -> Result<Option<Entry>> {
        match base.resolve(path) {
            Some(path) => self.repo.entry(self.tree, &path),
            None => Ok(None),
        }
    }
}

/// The path of a link without its fragment and query; `None` if it leads to no other file here.
fn local_path(url: &str) -> Option<&str> {
    let path = url.split(['#', '?']).next().unwrap_or_default();
    if path.is_empty() || path.contains(':') || path.starts_with("//") {
        return None;
    }
    Some(path)
}

fn looks_like_file(code: &str) -> bool {
    let is_plain = code.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    is_plain
        && !code.starts_with(['/', '.'])
        && code.rsplit_once('/').is_some_and(|(_, name)| name.contains('.'))
}
