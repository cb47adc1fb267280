//! Paths inside a repository.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{ByteSlice, ByteVec};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A path from the top of the repository: bytes, separated by `/`. The top itself is empty.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    /// Follows `relative` from this folder. `None` if that leaves the repository.
    pub fn resolve(&self, relative: &[u8]) -> Option<Self> {
        let mut parts: Vec<&[u8]> = self.components().collect();
        for part in relative.split_str("/") {
            match part {
                b"" | b"." => {}
                b".." => {
                    parts.pop()?;
                }
                name => parts.push(name),
            }
        }
        Some(Self(parts.join(&b'/')))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn is_top(&self) -> bool {
        self.0.is_empty()
    }

    pub fn components(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split_str("/").filter(|part| !part.is_empty())
    }

    #[must_use]
    pub fn join(&self, name: &[u8]) -> Self {
        if self.is_top() { Self::new(name) } else { Self([&self.0, name].join(&b'/')) }
    }

    #[must_use]
    pub fn parent(&self) -> Self {
        match self.0.rsplit_once_str("/") {
            Some((folder, _)) => Self::new(folder),
            None => Self::default(),
        }
    }

    pub fn name(&self) -> &[u8] {
        match self.0.rsplit_once_str("/") {
            Some((_, name)) => name,
            None => &self.0,
        }
    }

    /// Whether this is `folder` or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        if folder.is_top() {
            return true;
        }
        let Some(rest) = self.0.strip_prefix(folder.as_bytes()) else { return false };
        rest.is_empty() || rest.starts_with(b"/")
    }

    /// Whether this is within one of the paths given to a command. An empty list selects everything.
    pub fn is_selected_by(&self, paths: &[Self]) -> bool {
        paths.is_empty() || paths.iter().any(|path| self.is_within(path))
    }

    /// How to reach this path from `folder`, in a form that no program takes for an option.
    #[must_use]
    pub fn as_argument_from(&self, folder: &Self) -> Self {
        let shared = self.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
        let levels_up = folder.components().count() - shared;
        let mut parts: Vec<&[u8]> = vec![b".."; levels_up];
        parts.extend(self.components().skip(shared));

        let path = parts.join(&b'/');
        match path.first() {
            None | Some(b'-' | b'+' | b'@') => Self([b"./", &path[..]].concat()),
            Some(_) => Self(path),
        }
    }

    /// The path as one word of a shell command that a person can paste.
    pub fn as_shell_word(&self) -> String {
        if let Some(plain) = self.as_plain_str() {
            return super::text::shell_word(plain);
        }
        let escaped = self.0.escape_bytes().to_string().replace('\'', r"\'");
        format!("$'{escaped}'")
    }

    /// The path as text, unless it needs escapes or could be mistaken for a quoted path.
    fn as_plain_str(&self) -> Option<&str> {
        let text = self.0.to_str().ok()?;
        if text.starts_with('"') || text.contains(char::is_control) {
            return None;
        }
        Some(text)
    }

    /// Plain names as they are; others in double quotes with escapes, so that no byte is lost.
    fn text(&self) -> Cow<'_, str> {
        match self.as_plain_str() {
            Some(plain) => plain.into(),
            None => format!("\"{}\"", self.0.escape_bytes()).into(),
        }
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.text())
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&self.text())
        } else {
            serializer.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return <&[u8]>::deserialize(deserializer).map(Self::new);
        }
        let text = String::deserialize(deserializer)?;
        Ok(match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(escaped) => Self(Vec::unescape_bytes(escaped)),
            None => Self::new(text),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_bytes_survive_json(bytes: Vec<u8>) {
            let path = RepoPath::new(bytes);
            let json = serde_json::to_string(&path).unwrap();
            assert_eq!(serde_json::from_str::<RepoPath>(&json).unwrap(), path);
        }

        #[test]
        fn an_argument_leads_back_to_its_path(path in "[-ab]{1,2}(/[-ab]{1,2}){0,3}", from in "([ab]/){0,3}") {
            let path = RepoPath::new(path);
            let from = RepoPath::new(from.trim_end_matches('/'));
            let argument = path.as_argument_from(&from);
            assert!(!argument.as_bytes().starts_with(b"-"));
            assert_eq!(from.resolve(argument.as_bytes()), Some(path));
        }
    }
}
