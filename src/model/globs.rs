//! Patterns that pick targets: as in gitignore, or regular expressions.

use globset::{Candidate, GlobBuilder, GlobSet, GlobSetBuilder};
use regex::bytes::Regex;

use super::content::{Change, Entry, Mode};
use super::path::RepoPath;

/// What starts a pattern that is a regular expression. `FOLDER/` may come before it.
pub const REGEX_PREFIX: &str = "regex:";

/// A list of patterns that is never empty.
///
/// The last pattern that matches a path, or a folder above it, decides; `!` excludes.
#[derive(Clone, Debug)]
pub struct Globs {
    patterns: Vec<Pattern>,
    /// One glob for each pattern, at the same index.
    set: GlobSet,
}

#[derive(Clone, Debug)]
struct Pattern {
    /// As the user wrote it.
    text: String,
    /// The same in `globset`'s syntax.
    glob: String,
    excludes: bool,
    folders_only: bool,
    /// If there is one, it decides in place of the glob.
    regex: Option<PathRegex>,
}

/// Is searched for in the paths below a folder, as they are from there.
#[derive(Clone, Debug)]
struct PathRegex {
    /// Empty, or it ends in a slash.
    folder: String,
    regex: Regex,
}

impl PathRegex {
    fn matches(&self, path: &[u8]) -> bool {
        path.strip_prefix(self.folder.as_bytes()).is_some_and(|rest| self.regex.is_match(rest))
    }
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        let excludes = text.starts_with('!');
        let body = text.strip_prefix('!').unwrap_or(text);
        let everything =
            Self { text: text.to_owned(), glob: "**".to_owned(), excludes, folders_only: false, regex: None };
        if matches!(body, "." | "./" | "/") {
            return Ok(everything);
        }
        if let Some((folder, regex)) = split_regex(body) {
            let regex =
                Regex::new(regex).map_err(|error| format!("`{text}` is no valid pattern: {error}"))?;
            let folder = folder.trim_start_matches('/').to_owned();
            return Ok(Self { glob: String::new(), regex: Some(PathRegex { folder, regex }), ..everything });
        }

        let folders_only = body.ends_with('/');
        let body = body.trim_end_matches('/');
        if body.is_empty() || body.split('/').any(|part| part == "..") {
            return Err(format!("`{text}` can match no file of the repository"));
        }

        // As in gitignore, a slash ties the pattern to the top. Without one it matches at any depth.
        let glob = if body.contains('/') {
            body.trim_start_matches("./").trim_start_matches('/').to_owned()
        } else {
            format!("**/{body}")
        };
        Ok(Self { glob, folders_only, ..everything })
    }
}

fn split_regex(pattern: &str) -> Option<(&str, &str)> {
    pattern.split_once(REGEX_PREFIX).filter(|(folder, _)| folder.is_empty() || folder.ends_with('/'))
}

/// A pattern that was written for `folder`, as it would be written at the top. It may start with `../`.
pub fn from_top(pattern: &str, folder: &RepoPath) -> String {
    let pattern = pattern.trim();
    if let Some(body) = pattern.strip_prefix('!') {
        return format!("!{}", from_top(body, folder));
    }
    if split_regex(pattern).is_some() {
        return format!("{folder}/{}", pattern.trim_start_matches('/'));
    }
    let end = if pattern.ends_with('/') { "/" } else { "" };
    let body = pattern.trim_end_matches('/');
    let is_tied = body.contains('/') || matches!(body, "" | "." | "..");
    let relative = if is_tied { body.to_owned() } else { format!("**/{body}") };
    match RepoPath::new(globset::escape(&folder.to_string())).resolve(relative.as_bytes()) {
        Some(resolved) if resolved.is_top() => "/".to_owned(),
        Some(resolved) => format!("/{resolved}{end}"),
        // It leaves the repository, and is refused for that.
        None => pattern.to_owned(),
    }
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

        let mut builder = GlobSetBuilder::new();
        let mut patterns = Vec::new();
        for text in texts {
            let pattern = Pattern::parse(text.trim())?;
            let glob = GlobBuilder::new(&pattern.glob)
                .literal_separator(true)
                .backslash_escape(true)
                .empty_alternates(true)
                .build()
                .map_err(|error| format!("`{text}` is no valid pattern: {}", error.kind()))?;
            builder.add(glob);
            patterns.push(pattern);
        }

        let set = builder.build().map_err(|error| error.to_string())?;
        Ok(Self { patterns, set })
    }

    /// What [`Self::new`] was given.
    pub fn texts(&self) -> Vec<String> {
        self.patterns.iter().map(|pattern| pattern.text.clone()).collect()
    }

    /// Matches just these files.
    pub fn of_paths(paths: &[RepoPath]) -> Result<Self, String> {
        // A byte that is no text, or white space at the end, is matched by `?`.
        let escape = |byte: &u8| match char::from(*byte) {
            plain if plain.is_ascii_alphanumeric() || plain == '/' || plain == '.' => plain.to_string(),
            special if special.is_ascii_graphic() => format!("\\{special}"),
            _ => "?".to_owned(),
        };
        let pattern =
            |path: &RepoPath| format!("/{}", path.as_bytes().iter().map(escape).collect::<String>());
        Self::new(&paths.iter().map(pattern).collect::<Vec<_>>())
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        // A list that starts by excluding starts from every file.
        self.decision(path).unwrap_or(self.patterns[0].excludes)
    }

    /// A submodule stands for all the files in it, so a pattern for any of those matches it too.
    pub fn matches_entry(&self, path: &RepoPath, entry: Entry) -> bool {
        if entry.mode != Mode::Submodule {
            return self.matches(path);
        }
        match self.patterns_for_submodule(path).into_iter().max() {
            Some(last) => !self.patterns[last].excludes,
            None => self.patterns[0].excludes,
        }
    }

    pub fn matches_change(&self, change: &Change) -> bool {
        [change.before, change.after]
            .into_iter()
            .flatten()
            .any(|entry| self.matches_entry(&change.path, entry))
    }

    /// Whether the last pattern that matches includes `path`; `None` if none matches.
    pub fn decision(&self, path: &RepoPath) -> Option<bool> {
        let last = self.matching_patterns(path).into_iter().max()?;
        Some(!self.patterns[last].excludes)
    }

    /// The including patterns that match none of `paths`.
    pub fn unused(&self, files: &[(RepoPath, Entry)]) -> Vec<&str> {
        let mut unused: Vec<usize> =
            (0..self.patterns.len()).filter(|index| !self.patterns[*index].excludes).collect();
        for (path, entry) in files {
            if unused.is_empty() {
                break;
            }
            let mut matching = self.matching_patterns(path);
            if entry.mode == Mode::Submodule {
                matching.extend(self.patterns_for_submodule(path));
            }
            unused.retain(|index| !matching.contains(index));
        }
        unused.into_iter().map(|index| self.patterns[index].text.as_str()).collect()
    }

    /// The indices of the patterns that match every file in the submodule, or that include some by its path.
    fn patterns_for_submodule(&self, path: &RepoPath) -> Vec<usize> {
        let mut indices = self.matching_patterns(&path.join(b"\0"));
        let folder = format!("{path}/");
        for (index, pattern) in self.patterns.iter().enumerate() {
            if !pattern.excludes && pattern.glob.starts_with(&folder) {
                indices.push(index);
            }
        }
        indices
    }

    /// The indices of the patterns that match `path` or a folder above it.
    fn matching_patterns(&self, path: &RepoPath) -> Vec<usize> {
        let bytes = path.as_bytes();
        let mut indices = self.set.matches_candidate(&Candidate::from_bytes(bytes));
        indices.retain(|index| !self.patterns[*index].folders_only);

        for (end, byte) in bytes.iter().enumerate() {
            if *byte == b'/' {
                let folder = Candidate::from_bytes(&bytes[..end]);
                indices.extend(self.set.matches_candidate(&folder));
            }
        }
        for (index, pattern) in self.patterns.iter().enumerate() {
            if pattern.regex.as_ref().is_some_and(|regex| regex.matches(bytes)) {
                indices.push(index);
            }
        }
        indices
    }
}

impl std::fmt::Display for Globs {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.texts().join(" "))
    }
}

/// Whether `path` is a target under `paths`. Without any, every file is.
pub fn covers(paths: Option<&Globs>, path: &RepoPath) -> bool {
    paths.is_none_or(|paths| paths.matches(path))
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
            ("*.ts{,x}", "a.ts", true),
            (r"regex:^src/.*\.rs$ !regex:gen", "src/a/b.rs", true),
            (r"regex:^src/.*\.rs$ !regex:gen", "src/gen/b.rs", false),
            ("api/regex:^a", "api/a.rs", true),
            ("api/regex:a", "web/a.rs", false),
        ] {
            let globs = Globs::new(&patterns.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();
            assert_eq!(globs.matches(&RepoPath::new(path)), expected, "{patterns} on {path}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_pattern_means_the_same_from_the_top(
            pattern in r"(regex:\^?[ab]|/?[ab*](/([ab*]|\*\*/a))?/?)",
            path in "[ab](/[ab]){0,3}",
        ) {
            let folder = RepoPath::new("a/[b]");
            let moved = Globs::new(&[from_top(&pattern, &folder)]).unwrap();
            let expected = Globs::new(&[pattern]).unwrap().matches(&RepoPath::new(path.clone()));
            assert_eq!(moved.matches(&folder.join(path.as_bytes())), expected);
            assert!(!moved.matches(&RepoPath::new(path)));
        }
    }
}
