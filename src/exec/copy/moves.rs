//! Where each of the user's folders has its counterpart for the copy.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::home::Home;
use super::python;
use crate::dependencies::Installed;

#[derive(Clone)]
pub(super) struct Moves(Vec<Move>);

#[derive(Clone)]
struct Move {
    from: PathBuf,
    to: PathBuf,
}

impl Moves {
    /// Every worktree leads to the copy, since packages may have been installed for any of them.
    pub fn new(worktree: &Path, installed: &Installed, home: &Home) -> Self {
        let mut moves = Self(Vec::new()).and(worktree, &home.root);
        for other in &installed.other_worktrees {
            moves = moves.and(other, &home.root);
        }
        for env in &installed.virtual_envs {
            moves = moves.and(&env.folder, &python::place(env, &home.root, &home.store));
        }
        moves
    }

    #[must_use]
    pub fn and(mut self, from: &Path, to: &Path) -> Self {
        self.0.insert(0, Move { from: from.to_owned(), to: to.to_owned() });
        // One folder may lie in another, and the inner one decides.
        self.0.sort_by_key(|known| std::cmp::Reverse(known.from.as_os_str().len()));
        self
    }

    pub fn path(&self, path: &Path) -> Option<PathBuf> {
        self.0
            .iter()
            .find_map(|Move { from, to }| Some(to.join(path.strip_prefix(from).ok()?).components().collect()))
    }

    pub fn is_named_in(&self, text: &[u8]) -> bool {
        self.0.iter().any(|known| text.contains_str(known.from.as_os_str().as_encoded_bytes()))
    }

    /// `text` with each folder's path replaced, though not a longer name that starts or ends like it.
    pub fn text(&self, text: &[u8]) -> Vec<u8> {
        let mut moved = Vec::with_capacity(text.len());
        let mut rest = text;
        while let Some((first, after_first)) = rest.split_first() {
            let starts_path = *first == b'/' && !moved.last().copied().is_some_and(is_in_name);
            if starts_path && let Some((to, after)) = self.at_start_of(rest) {
                moved.extend(to.as_os_str().as_encoded_bytes());
                rest = after;
            } else {
                moved.push(*first);
                rest = after_first;
            }
        }
        moved
    }

    /// The counterpart of the folder that `text` starts with, and the text after that folder.
    fn at_start_of<'t>(&self, text: &'t [u8]) -> Option<(&Path, &'t [u8])> {
        for Move { from, to } in &self.0 {
            if let Some(after) = text.strip_prefix(from.as_os_str().as_encoded_bytes())
                && !after.first().copied().is_some_and(is_in_name)
            {
                return Some((to, after));
            }
        }
        None
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_move_and_the_inner_folder_decides() {
        let moves =
            Moves(Vec::new()).and("/app".as_ref(), "/copy".as_ref()).and("/app/env".as_ref(), "/e".as_ref());
        let text = moves.text(b"#!/app/env/bin/python file:///app '/app/src' /apple /usr/app /app/envoy");
        assert_eq!(text.as_bstr(), "#!/e/bin/python file:///copy '/copy/src' /apple /usr/app /copy/envoy");
        assert_eq!(moves.path("/app/env/bin".as_ref()), Some("/e/bin".into()));
        assert_eq!(moves.path("/apple".as_ref()), None);
    }
}
