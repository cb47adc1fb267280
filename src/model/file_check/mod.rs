//! The built-in letter checks. They have the ids, the arguments and the verdicts of pre-commit-hooks.

mod complaint;
mod json;
mod markers;
mod syntax;
mod whitespace;
mod yaml;

use std::sync::LazyLock;

use clap::{CommandFactory, Parser};
use regex::Regex;

pub use self::complaint::Complaint;
pub use self::markers::{conflict_markers, private_key};
use self::whitespace::{MixedLineEnding, TrailingWhitespace};
use super::file_type::{FileTypes, KnownFile};
use super::path::RepoPath;
use super::text;

#[derive(Clone, Debug, Parser)]
#[command(
    no_binary_name = true,
    disable_help_flag = true,
    disable_help_subcommand = true,
    infer_long_args = true
)]
pub enum FileCheck {
    TrailingWhitespace(TrailingWhitespace),
    EndOfFileFixer,
    MixedLineEnding(MixedLineEnding),
    CheckAddedLargeFiles {
        #[arg(long, default_value_t = 500)]
        maxkb: u64,
        #[arg(long)]
        enforce_all: bool,
    },
    CheckMergeConflict {
        #[arg(long)]
        assume_in_merge: bool,
    },
    DetectPrivateKey,
    CheckCaseConflict,
    CheckSymlinks,
    CheckJson,
    CheckYaml {
        #[arg(long, short = 'm', alias = "multi")]
        allow_multiple_documents: bool,
        #[arg(long = "unsafe")]
        syntax_only: bool,
    },
    CheckToml,
    NoCommitToBranch {
        #[arg(long, short, default_values = ["main", "master"])]
        branch: Vec<String>,
        #[arg(long, short)]
        pattern: Vec<Regex>,
    },
}

impl FileCheck {
    pub fn ids() -> &'static [String] {
        static IDS: LazyLock<Vec<String>> = LazyLock::new(|| {
            FileCheck::command().get_subcommands().map(|check| check.get_name().to_owned()).collect()
        });
        &IDS
    }

    pub fn new(id: &str, arguments: &[String]) -> Result<Self, String> {
        let words = std::iter::once(id).chain(arguments.iter().map(String::as_str));
        Self::try_parse_from(words).map_err(|error| {
            let said = error.render().to_string();
            text::one_line(said.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
        })
    }

    pub fn has_fix(&self) -> bool {
        match self {
            Self::TrailingWhitespace(_) | Self::EndOfFileFixer => true,
            Self::MixedLineEnding(settings) => settings.has_fix(),
            _ => false,
        }
    }

    /// The files whose content it reads. `None` for a check of names, sizes or the branch.
    pub fn file_types(&self) -> Option<FileTypes> {
        let name = match self {
            Self::TrailingWhitespace(_)
            | Self::EndOfFileFixer
            | Self::MixedLineEnding(_)
            | Self::CheckMergeConflict { .. } => "text",
            // One odd byte must not hide a key.
            Self::DetectPrivateKey => return Some(FileTypes::default()),
            Self::CheckJson => "json",
            Self::CheckYaml { .. } => "yaml",
            Self::CheckToml => "toml",
            Self::CheckAddedLargeFiles { .. }
            | Self::CheckCaseConflict
            | Self::CheckSymlinks
            | Self::NoCommitToBranch { .. } => return None,
        };
        FileTypes::new(&[name]).ok()
    }

    /// For a file of its [types](Self::file_types).
    pub fn complaint(&self, path: &RepoPath, content: &[u8]) -> Option<Complaint> {
        match self {
            Self::TrailingWhitespace(settings) => settings.complaint(path, content),
            Self::EndOfFileFixer => whitespace::end_complaint(content),
            Self::MixedLineEnding(settings) => settings.complaint(content),
            Self::CheckMergeConflict { assume_in_merge } => {
                conflict_markers(content, *assume_in_merge).next()
            }
            Self::DetectPrivateKey => private_key(content),
            Self::CheckJson => json::check(content).err(),
            Self::CheckYaml { allow_multiple_documents, syntax_only } => {
                yaml::check(content, *allow_multiple_documents, *syntax_only).err()
            }
            Self::CheckToml => syntax::check_toml(content).err(),
            _ => None,
        }
    }

    /// What a file that it complains of is to become.
    pub fn fixed(&self, file: KnownFile) -> Option<Vec<u8>> {
        let content = file.content?;
        if !self.has_fix() || self.file_types()?.matches(file) != Some(true) {
            return None;
        }
        self.complaint(file.path, content)?;
        match self {
            Self::TrailingWhitespace(settings) => Some(settings.fixed(file.path, content)),
            Self::EndOfFileFixer => Some(whitespace::with_one_line_end(content)),
            Self::MixedLineEnding(settings) => Some(settings.fixed(content)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::content::Mode;

    fn check(line: &str) -> FileCheck {
        let words: Vec<String> = line.split(' ').map(String::from).collect();
        FileCheck::new(&words[0], &words[1..]).unwrap()
    }

    #[test]
    fn verdicts_on_syntax() {
        for (line, content, passes) in [
            ("check-json", "\u{feff}{\"a\": [1e999, NaN, -Infinity, \"\\ud800 NaN\"]}\r\n", true),
            ("check-json", "{\"a\": 1, \"\\u0061\": 2}", false),
            ("check-json", "[{\"a\": 1}, {\"a\": {\"a\": 1}}]", true),
            ("check-json", "{\"a\": 1,}", false),
            ("check-json", "", false),
            ("check-json", r#"["C:\NaN"]"#, false),
            ("check-yaml", "a: &x {b: 1}\nc:\n  <<: *x\n  b: !!str 2", true),
            ("check-yaml", "a: 1\n'a': 2", false),
            ("check-yaml", "1: a\n'1': b", true),
            ("check-yaml", "a: *nowhere", false),
            ("check-yaml", "a: {{ template }}", false),
            ("check-yaml", "a: !Ref b", false),
            ("check-yaml", "a: [!vendor, b]", false),
            ("check-yaml", "a: [!<tag:yaml.org,2002:str>, !<tag:yaml.org,2002:str> b, 'c!, d']", true),
            ("check-yaml --unsafe", "a: {b: !c, d: !, e: !!str,}", true),
            ("check-yaml --unsafe", "a: !Ref b\n---\nb: {{ c }}", true),
            ("check-yaml", "a: 1\n---\na: 2", false),
            ("check-yaml --allow-multiple-documents", "a: 1\n---\na: 2", true),
            ("check-toml", "\u{feff}a = 1\r\n", true),
            ("check-toml", "a = 1\na = 2", false),
        ] {
            let complaint = check(line).complaint(&RepoPath::new("a"), content.as_bytes());
            assert_eq!(complaint.is_none(), passes, "{line} on {content}: {complaint:?}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_fix_passes_its_check_and_changes_only_white_space(content in "[ab \t\r\n]{0,24}") {
            let path = RepoPath::new("a.md");
            let visible = |bytes: &[u8]| bytes.iter().filter(|byte| !byte.is_ascii_whitespace()).copied().collect::<Vec<_>>();
            for line in [
                "trailing-whitespace",
                "trailing-whitespace --markdown-linebreak-ext=md",
                "end-of-file-fixer",
                "mixed-line-ending",
                "mixed-line-ending --fix=crlf",
            ] {
                let file = KnownFile { path: &path, mode: Mode::File, content: Some(content.as_bytes()) };
                let fixed = check(line).fixed(file).unwrap_or_else(|| content.clone().into_bytes());
                assert_eq!(check(line).complaint(&path, &fixed), None, "{line}");
                assert_eq!(visible(&fixed), visible(content.as_bytes()));
            }
        }

        #[test]
        fn no_text_makes_a_parser_panic(content in r#"[-a1 \n\t:?,&*!|>'"%#@\\\[\]{}=.é\r]{0,16}"#) {
            for line in ["check-json", "check-yaml", "check-toml"] {
                check(line).complaint(&RepoPath::new("a"), content.as_bytes());
            }
        }
    }
}
