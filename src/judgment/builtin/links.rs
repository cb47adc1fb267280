//! Links and paths in a page that lead nowhere.

use anyhow::Result;
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::Fault;
use crate::git::Repo;
use crate::model::content::Mode;
use crate::model::id::Oid;
use crate::model::path::RepoPath;

pub fn dead(repo: &Repo, tree: Oid, page: &RepoPath, text: &str) -> Result<Vec<Fault>> {
    let (top, folder) = (RepoPath::default(), page.parent());
    let find =
        |from: &RepoPath, path: &[u8]| from.resolve(path).map_or(Ok(None), |path| repo.entry(tree, &path));
    let mut faults = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. })
                if link_type != LinkType::Email =>
            {
                let path = dest_url.split(['#', '?']).next().unwrap_or_default();
                let decoded: Vec<u8> = percent_encoding::percent_decode_str(path).collect();
                let is_local = !path.is_empty() && !path.contains(':') && !path.starts_with("//");
                if is_local && find(if path.starts_with('/') { &top } else { &folder }, &decoded)?.is_none() {
                    faults.push((range.start, format!("the link to {path} leads nowhere")));
                }
            }
            // Code counts as a path only if it names a file below one of the repository's own folders.
            Event::Code(code) if looks_like_file(&code) => {
                let first = code.split('/').next().unwrap_or_default();
                let is_ours = find(&top, first.as_bytes())?.is_some_and(|entry| entry.mode == Mode::Tree);
                if is_ours && find(&top, code.as_bytes())?.or(find(&folder, code.as_bytes())?).is_none() {
                    faults.push((range.start, format!("there is no {code}")));
                }
            }
            _ => {}
        }
    }
    Ok(faults)
}

fn looks_like_file(code: &str) -> bool {
    let is_plain = code.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    is_plain
        && !code.starts_with(['/', '.'])
        && code.rsplit_once('/').is_some_and(|(_, name)| name.contains('.'))
}
