//! Content of a commit that a clone may lack, so that commands pass without having seen it.

use std::path::Path;

use anyhow::Result;

use crate::model::content::Mode;
use crate::model::id::Oid;
use crate::model::text;
use crate::project::Project;

const LFS_POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/";
const MAX_LFS_POINTER_BYTES: u64 = 1024;
const SHOWN_PATHS: usize = 5;

/// A warning about submodules, and one about files in Git LFS.
pub(super) fn content_not_checked_out(project: &Project, tree: Oid) -> Result<Vec<String>> {
    let repo = &project.repo;
    let Ok(root) = repo.root() else { return Ok(Vec::new()) };
    let files = repo.files(tree)?;
    let mut uses_lfs = false;
    for (_, entry) in files.iter().filter(|(path, _)| path.name() == b".gitattributes") {
        uses_lfs |= repo.file_text(Some(*entry))?.contains("filter=lfs");
    }

    let mut submodules = Vec::new();
    let mut pointers = Vec::new();
    for (path, entry) in &files {
        if entry.mode == Mode::Submodule && repo.submodule(path).is_none() {
            submodules.push(path);
        } else if uses_lfs && entry.is_file() && is_lfs_pointer(&root.join(path.as_path())) {
            pointers.push(path);
        }
    }

    let mut warnings = Vec::new();
    for (paths, what, remedy) in [
        (submodules, "submodules", "git submodule update --init --recursive"),
        (pointers, "files in Git LFS", "git lfs pull"),
    ] {
        if !paths.is_empty() {
            let paths = text::list(&paths, SHOWN_PATHS);
            warnings.push(format!("no command saw these {what}, which are not checked out: {paths}. Before verify, run: {remedy}"));
        }
    }
    Ok(warnings)
}

fn is_lfs_pointer(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.len() <= MAX_LFS_POINTER_BYTES)
        && std::fs::read(file).is_ok_and(|content| content.starts_with(LFS_POINTER_START))
}
