//! The examples in a source file's documentation, which `cargo test` and Python's doctest run as tests.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::path::RepoPath;
use crate::model::text::{Replacement, splice};

const RUST_MODULE: &str = r"(?m)(?<doc>(?:^[ \t]*//!.*\n)+)";
const RUST_ITEM: &str = r#"(?mx)^(?<doc>(?:[\ \t]*///.*\n)*) (?:[\ \t]*(?:\#\[[^\]]*\].*|//[^/!\n].*)\n)*
    [\ \t]*(?:pub\S*\ |const\ |async\ |unsafe\ |extern\ "C"\ )*
    (?<name>(?:fn|struct|enum|trait|type|const|static|mod|macro_rules!)\ \w+|impl\b[^{\n]*)"#;
const DOCSTRING: &str = r#"(?<doc>\s*[rRuU]?(?s:""".*?"""|'''.*?''')[ \t]*\r?\n)?"#;
const PYTHON_MODULE: &str = r"\A\u{feff}?(?:[ \t]*(?:#.*)?\r?\n)*";
const PYTHON_ITEM: &str = r"(?m)^(?<name>[ \t]*(?:async )?(?:def|class) \w+)(?x:
    (?: [^:\n(\[] | \((?:[^()]|\([^()]*\))*\) | \[[^:]*\] )* : [\ \t]* (?:\#.*)? \r?\n (?:[\ \t]*\#.*\n)*)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
}

/// A module, a function or a type.
struct Item<'s> {
    name: &'s str,
    /// For a method, the name of its type or class.
    owner: &'s str,
    /// Where its documentation is, or would go.
    doc: Range<usize>,
    /// The lines of its examples, without the prose around them.
    examples: Vec<&'s str>,
}

impl Language {
    pub fn of(path: &RepoPath) -> Option<Self> {
        match path.name() {
            [.., b'.', b'r', b's'] => Some(Self::Rust),
            [.., b'.', b'p', b'y'] => Some(Self::Python),
            _ => None,
        }
    }

    /// `code` with the examples that only `tests` has. `None` if there are none.
    ///
    /// An item that is gone took its examples along.
    pub fn with_examples_of(self, code: &str, tests: &str) -> Option<String> {
        self.with_some_examples(code, tests, |_name| true)
    }

    /// The same for the items that have moved here from the file `tests`, which are called `names`.
    pub fn with_moved_examples(self, code: &str, tests: &str, names: &BTreeSet<String>) -> Option<String> {
        self.with_some_examples(code, tests, |name| names.contains(name))
    }

    fn with_some_examples(self, code: &str, tests: &str, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        if !tests.contains(if self == Self::Rust { "```" } else { ">>>" }) {
            return None;
        }
        let present = self.items(code);
        let mut wanted = self.items(tests);
        wanted.retain(|item| !item.examples.is_empty() && is_wanted(last_word(item.name)));
        let present_examples: HashSet<&Vec<&str>> = present.iter().map(|item| &item.examples).collect();
        let wanted_examples: HashSet<&Vec<&str>> = wanted.iter().map(|item| &item.examples).collect();

        let mut lost: HashMap<(&str, &str), VecDeque<&Item>> = HashMap::new();
        for item in wanted.iter().filter(|item| !present_examples.contains(&item.examples)) {
            lost.entry((item.owner, item.name)).or_default().push_back(item);
        }
        let mut replacements: Vec<Replacement> = Vec::new();
        for item in present.iter().filter(|item| !wanted_examples.contains(&item.examples)) {
            if replacements.last().is_some_and(|last| item.doc.start < last.span.end) {
                continue;
            }
            if let Some(counterpart) = lost.get_mut(&(item.owner, item.name)).and_then(VecDeque::pop_front) {
                replacements.push(Replacement::new(item.doc.clone(), &tests[counterpart.doc.clone()]));
            }
        }
        if replacements.is_empty() {
            return None;
        }
        Some(splice(code, replacements))
    }

    /// In the order of the file, from the module itself on.
    fn items(self, source: &str) -> Vec<Item<'_>> {
        static RUST: LazyLock<[Regex; 2]> = LazyLock::new(|| [RUST_MODULE, RUST_ITEM].map(regex));
        static PYTHON: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [PYTHON_MODULE, PYTHON_ITEM].map(|heading| regex(&[heading, DOCSTRING].concat()))
        });
        let [module, item] = if self == Self::Rust { &*RUST } else { &*PYTHON };

        let mut items = Vec::new();
        let mut outer = "";
        for found in module.captures(source).into_iter().chain(item.captures_iter(source)) {
            let end = found.get_match().end();
            let doc = found.name("doc").map_or(end..end, |doc| doc.range());
            let name = found.name("name").map_or("", |name| name.as_str());
            let is_inner = found.name("name").is_some_and(|name| is_indented(source, name.start()));
            if !is_inner {
                outer = last_word(name);
            }
            let owner = if is_inner { outer } else { "" };
            items.push(Item { name, owner, examples: self.examples_in(&source[doc.clone()]), doc });
        }
        if items.first().is_none_or(|first| !first.name.is_empty()) {
            items.insert(0, Item { name: "", owner: "", doc: 0..0, examples: Vec::new() });
        }
        items.sort_by_key(|item| item.doc.start);
        items
    }

    fn examples_in(self, doc: &str) -> Vec<&str> {
        let mut is_inside = false;
        let mut examples = Vec::new();
        for line in doc.lines().map(str::trim) {
            let was_inside = is_inside;
            match self {
                Self::Rust => is_inside ^= line.trim_start_matches(['/', '!', ' ']).starts_with("```"),
                Self::Python => is_inside = line.contains(">>>") || (is_inside && !line.is_empty()),
            }
            if is_inside || was_inside {
                examples.push(line);
            }
        }
        examples
    }
}

/// Whether the line that holds `position` is indented.
fn is_indented(source: &str, position: usize) -> bool {
    let line_start = source[..position].rfind('\n').map_or(0, |line_end| line_end + 1);
    source[line_start..].starts_with([' ', '\t'])
}

/// `Stack` in `struct Stack` and in `impl<T> Stack<T>`.
fn last_word(heading: &str) -> &str {
    let word = heading
        .split_whitespace()
        .rfind(|word| !word.ends_with('>') || word.contains('<'))
        .unwrap_or_default();
    word.split('<').next().unwrap_or(word)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rust(prose: &str, example: &str, code: &str) -> String {
        let doc = |mark: &str, value: u8| match example {
            "" => String::new(),
            _ => format!("{mark} {prose}\n{mark} ```\n{mark} {example}({value})\n{mark} ```\n"),
        };
        format!(
            "{}use a;\nimpl A {{\n{}    #[cfg_attr(\n a,\n b)]\n    // Note.\n    pub const fn f() {{ {code} }}\n}}\n",
            doc("//!", 1),
            doc("    ///", 2)
        )
    }

    fn python(prose: &str, example: &str, code: &str) -> String {
        let doc = |indent: &str, value: u8| match example {
            "" => String::new(),
            _ => {
                format!("{indent}\"\"\"{prose}\n\n{indent}>>> {example}()\n{indent}{value}\n{indent}\"\"\"\n")
            }
        };
        format!(
            "# c\n{}def f(\n    a=(1),\n) -> tuple[\n    int\n]:\n    # Note.\n{}    return {code}\n",
            doc("", 1),
            doc("    ", 2)
        )
    }

    #[test]
    fn the_example_of_a_type_that_is_gone_goes_to_no_other() {
        let other = "impl B {\n    fn new() {}\n}\n";
        let old =
            format!("impl<T> A<T> {{\n    /// ```\n    /// a()\n    /// ```\n    fn new() {{}}\n}}\n{other}");
        assert_eq!(Language::Rust.with_examples_of(other, &old), None);
    }

    #[test]
    fn changed_and_removed_examples_come_back_and_prose_does_not_count() {
        type File = fn(&str, &str, &str) -> String;
        for (language, file) in [(Language::Rust, rust as File), (Language::Python, python)] {
            let old = file("Old.", "strict", "old");
            for example in ["weak", ""] {
                let swapped = language.with_examples_of(&file("New.", example, "new"), &old);
                assert_eq!(swapped, Some(file("Old.", "strict", "new")));
            }
            assert_eq!(language.with_examples_of(&file("New.", "strict", "new"), &old), None);
            assert_eq!(language.with_examples_of(&old, &file("", "", "old")), None);
        }
    }
}
