//! Gitignore-style patterns that pick targets.

use globset::{Candidate, GlobBuilder, GlobSet, GlobSetBuilder};

use super::path::RepoPath;

/// The last pattern that matches a path, or a folder above it, decides; `!` excludes.
#[derive(Clone, Debug)]
pub struct Globs {
    patterns: Vec<Pattern>,
    set: GlobSet,
}

#[derive(Clone, Debug)]
struct Pattern {
    text: String,
    excludes: bool,
    folders_only: bool,
}

impl serde::Serialize for Globs {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.patterns.iter().map(|pattern| &pattern.text))
    }
}

impl Globs {
    pub fn new(texts: &[String]) -> Result<Self, String> {
        if texts.is_empty() {
            return Err("an empty list of patterns matches nothing".to_owned());
        }
        let mut set = GlobSetBuilder::new();
        let mut patterns = Vec::new();
        for text in texts {
            let (pattern, glob) = translate(text.trim())?;
            let glob = GlobBuilder::new(&glob).literal_separator(true).backslash_escape(true).build();
            set.add(glob.map_err(|error| format!("`{text}` is no valid pattern: {}", error.kind()))?);
            patterns.push(pattern);
        }
        Ok(Self { patterns, set: set.build().map_err(|error| error.to_string())? })
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        match self.matching(path).into_iter().max() {
            Some(last) => !self.patterns[last].excludes,
            // A list that starts by excluding starts from every file.
            None => self.patterns[0].excludes,
        }
    }

    /// The including patterns that match none of `paths`.
    pub fn unused<'p>(&self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Vec<&str> {
        let mut unused: Vec<usize> =
            (0..self.patterns.len()).filter(|at| !self.patterns[*at].excludes).collect();
        for path in paths {
            if unused.is_empty() {
                break;
            }
            let matching = self.matching(path);
            unused.retain(|at| !matching.contains(at));
        }
        unused.into_iter().map(|at| self.patterns[at].text.as_str()).collect()
    }

    fn matching(&self, path: &RepoPath) -> Vec<usize> {
        let bytes = path.as_bytes();
        let mut found = self.set.matches_candidate(&Candidate::from_bytes(bytes));
        found.retain(|at| !self.patterns[*at].folders_only);
        for (end, _) in bytes.iter().enumerate().filter(|(_, byte)| **byte == b'/') {
            found.extend(self.set.matches_candidate(&Candidate::from_bytes(&bytes[..end])));
        }
        found
    }
}

/// Whether `path` is a target under `paths`. Without any, every file is.
pub fn covers(paths: Option<&Globs>, path: &RepoPath) -> bool {
    paths.is_none_or(|paths| paths.matches(path))
}

fn translate(text: &str) -> Result<(Pattern, String), String> {
    let body = text.strip_prefix('!').unwrap_or(text);
    let pattern =
        Pattern { text: text.to_owned(), excludes: body != text, folders_only: body.ends_with('/') };
    if matches!(body, "." | "./" | "/") {
        return Ok((Pattern { folders_only: false, ..pattern }, "**".to_owned()));
    }
    let body = body.trim_end_matches('/');
    if body.is_empty() || body.split('/').any(|part| part == "..") {
        return Err(format!("`{text}` can match no file of the repository"));
    }
    let from_top = body.trim_start_matches("./").trim_start_matches('/');
    Ok((pattern, if body.contains('/') { from_top.to_owned() } else { format!("**/{body}") }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_read_as_in_gitignore() {
        for (patterns, path, expected) in [
            ("*.rs", "src/deep/a.rs", true),
            ("src/*.rs", "src/deep/a.rs", false),
            ("src", "src/deep/a.rs", true),
            ("./src/", "src/a.rs", true),
            ("./src/", "lib/src/a.rs", false),
            ("src/", "src", false),
            ("docs/**/*.md", "docs/a.md", true),
            ("*.{js,ts}", "a.ts", true),
            ("*.rs !vendor", "vendor/a.rs", false),
            ("*.rs !vendor vendor/ours.rs", "vendor/ours.rs", true),
            ("!*.lock", "a.rs", true),
            ("!*.lock", "a.lock", false),
            (".", "a", true),
        ] {
            let globs = Globs::new(&patterns.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();
            assert_eq!(globs.matches(&RepoPath::new(path)), expected, "{patterns} on {path}");
        }
    }
}
