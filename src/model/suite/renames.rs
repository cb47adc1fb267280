//! Telling a test that only follows code to its new place or name from one that was changed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Statements of JavaScript, Python and Rust that bring in names.
const IMPORTS: &str = r#"(?mx)^[\ \t]*(
      import\s[^;"'()]*\sfrom\s+["'][^"'\n]+["']
    | (const|let|var)\s[^=;()]+=\s*require\(["'][^"'\n]+["']\)
    | from\ [\w.]+\ import\ (\([^()]*\)|[\w,*\ ]+)
    | import\ [\w.,\ ]+
    | use\ [^;()]+
);?[\ \t]*\r?$"#;

/// The second form is a variant of an enum.
const DEFINITION: &str = r"(?mx)
      \b(?:fn|def|func|function|class|struct|enum|trait|type|const|static)\ +([\pL_]\w*)
    | ^[\ \t]+([A-Z]\w*),\r?$";

/// The names of the functions, types and constants that `source` defines.
pub fn defined_names(source: &str) -> BTreeSet<String> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(DEFINITION).expect("the pattern is valid"));
    PATTERN.captures_iter(source).map(|found| found.extract::<1>().1[0].to_owned()).collect()
}

/// `source` with one and the same word in place of each of `names`.
pub fn without_names(source: &str, names: &BTreeSet<String>) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+").expect("the pattern is valid"));
    let replacement =
        |word: &Captures| if names.contains(&word[0]) { "_".to_owned() } else { word[0].to_owned() };
    WORD.replace_all(source, replacement).into_owned()
}

/// Whether `new` has no fewer assertions than `old`, and no more ways to skip one.
pub fn keeps_assertions(old: &str, new: &str) -> bool {
    let count =
        |text: &str, words: &[&str]| words.iter().map(|word| text.matches(word).count()).sum::<usize>();
    let assertions = ["assert", "expect(", "t.Error", "t.Fatal", "#[test]", "def test"];
    let skips = ["skip", "Skip", "ignore", "xfail", "should_panic", ".only", ".todo", ".fail"];
    count(new, &assertions) >= count(old, &assertions) && count(new, &skips) <= count(old, &skips)
}

pub fn differ_only_in_imports(old: &str, new: &str) -> bool {
    other_lines(old) == other_lines(new)
}

fn other_lines(source: &str) -> Vec<&str> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(IMPORTS).expect("the pattern is valid"));
    PATTERN.split(source).flat_map(str::lines).filter(|line| !line.trim().is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_may_change_and_nothing_else() {
        for import in [
            "import {\n  a,\n  b,\n} from \"../src/x\";",
            "const { a } = require('./x')",
            "from x.y import (\n    a,\n)",
            "import x.y as z\r",
            "    use super::x::{\n a, b };",
        ] {
            assert!(differ_only_in_imports("check()\n", &format!("{import}\n\ncheck()\n")), "{import}");
        }
        for other in ["import './mock';", "import x; x.a = 1", "const a = require('x').fake()", "skip()"] {
            assert!(!differ_only_in_imports("check()\n", &format!("{other}\ncheck()\n")), "{other}");
        }
    }
}
