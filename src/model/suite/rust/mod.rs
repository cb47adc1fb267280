//! The tests inside a Rust source file: its items under `#[cfg(test)]` or `#[test]`.

mod outline;
mod tokens;

use std::collections::BTreeSet;
use std::ops::Range;

use self::outline::{Attributes, MAX_DEPTH, Outline, TestItem, after_item, before_body, outline};
use self::tokens::tokens;
use crate::model::text::{Replacement, splice};

/// `code` with the test items of `tests` in place of its own. `None` if they are the same.
pub fn with_tests_of(code: &str, tests: &str) -> Option<String> {
    let present = outline(code);
    let wanted = outline(tests);
    let is_wanted =
        |span: &Range<usize>| wanted.switches.iter().any(|other| tests[other.clone()] == code[span.clone()]);
    let extra_switches: Vec<&Range<usize>> =
        present.switches.iter().filter(|span| !is_wanted(span)).collect();
    if sorted_items(&present) == sorted_items(&wanted) && (extra_switches.is_empty() || tests.is_empty()) {
        return None;
    }

    let removed = present.items.iter().map(|item| &item.span).chain(extra_switches);
    let mut replacements: Vec<Replacement> = removed.map(|span| Replacement::new(span.clone(), "")).collect();
    let mut unmatched: Vec<&TestItem> = present.items.iter().collect();
    for item in &wanted.items {
        let text = &tests[item.span.clone()];
        let is_counterpart =
            |other: &&TestItem| other.module == item.module && other.heading() == item.heading();
        if let Some(index) = unmatched.iter().position(is_counterpart) {
            // It keeps that place, since a macro must be defined before it is used.
            replacements.push(Replacement::insertion(unmatched.remove(index).span.start, text));
            continue;
        }
        // A module that is gone took its tests along.
        if !is_promoted(item, code)
            && let Some((_, end)) = present.module_ends.iter().find(|(module, _)| *module == item.module)
        {
            replacements.push(Replacement::insertion(*end, format!("\n{text}\n")));
        }
    }
    Some(splice(code, replacements))
}

/// Each test item with its module, in a form that layout, comments and order do not change.
fn sorted_items(outline: &Outline) -> Vec<String> {
    let mut items: Vec<String> =
        outline.items.iter().map(|item| [&item.module[..], &item.tokens].concat().join(" ")).collect();
    items.sort();
    items
}

/// Whether a helper of the tests has become part of `code`.
fn is_promoted(item: &TestItem, code: &str) -> bool {
    let Some([keyword @ ("fn" | "struct"), name]) = item.heading() else { return false };
    let is_helper = item.tokens.starts_with(&["#", "[", "cfg"]);
    is_helper && ['(', '<', ' ', ';'].iter().any(|next| code.contains(&format!("{keyword} {name}{next}")))
}

/// The tests of a file that is gone, as a module `name` for the file that took over its code.
pub fn tests_as_module(source: &str, name: &str) -> String {
    let outline = outline(source);
    let items = outline.items.iter().filter(|item| item.module.is_empty() && !item.is_module_declaration());
    let texts: Vec<&str> = items.map(|item| &source[item.span.clone()]).collect();
    format!(
        "\n#[cfg(test)]\nmod {name} {{\n#[allow(unused_imports)]\nuse super::*;\n{}\n}}\n",
        texts.join("\n")
    )
}

/// Whether the `new` files have every test and helper of the `old` ones, in whichever file, and no other helper.
pub fn have_same_tests(old: &[String], new: &[String]) -> bool {
    let old = Definitions::in_files(old);
    let new = Definitions::in_files(new);
    // Without the conditions of its modules, a test runs wherever it did.
    let is_kept = |definition: &Definition| {
        new.0.contains(definition)
            || new.0.contains(&Definition { conditions: String::new(), ..definition.clone() })
    };
    let old_texts: BTreeSet<&String> = old.0.iter().map(|definition| &definition.text).collect();
    old.0.iter().all(is_kept)
        && new.0.iter().all(|definition| definition.is_test || old_texts.contains(&definition.text))
}

/// What test modules hold, but for `use` lines.
#[derive(Default)]
struct Definitions(BTreeSet<Definition>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Definition {
    /// Its attributes and tokens.
    text: String,
    /// The attributes of the modules around it, other than `#[cfg(test)]`.
    conditions: String,
    is_test: bool,
}

impl Definitions {
    fn in_files(sources: &[String]) -> Self {
        let mut definitions = Self::default();
        for item in sources.iter().flat_map(|source| outline(source).items) {
            definitions.add(&item.tokens, "", 0);
        }
        definitions
    }

    fn add(&mut self, items: &[&str], conditions: &str, depth: usize) {
        let mut start = 0;
        while start < items.len() {
            let attributes = Attributes::at(items, start);
            let body = before_body(items, attributes.end);
            let end = after_item(items, attributes.end).max(start + 1);
            let own_conditions = items[start..attributes.end].concat().replace("#[cfg(test)]", "");
            match &items[attributes.end..items.len().min(body + 1)] {
                [.., "mod", _, "{"] if depth < MAX_DEPTH => {
                    let inner = items.get(body + 1..end - 1).unwrap_or_default();
                    self.add(inner, &format!("{conditions}{own_conditions}"), depth + 1);
                }
                ["use", ..] => {}
                _ => {
                    self.0.insert(Definition {
                        text: format!("{own_conditions}{}", items[attributes.end..end].join(" ")),
                        conditions: conditions.to_owned(),
                        is_test: attributes.is_test && !own_conditions.is_empty(),
                    });
                }
            }
            start = end;
        }
    }
}

pub fn has_tests(source: &str) -> bool {
    !outline(source).items.is_empty()
}

/// Whether the file starts with `#![cfg(test)]`.
pub fn is_all_tests(source: &str) -> bool {
    let tokens = tokens(source);
    let texts: Vec<&str> = tokens.iter().take(64).map(|token| &source[token.clone()]).collect();
    texts.windows(7).any(|window| window == ["#", "!", "[", "cfg", "(", "test", ")"])
        && !texts.contains(&"mod")
}

/// Whether the file has `#[cfg(test)] mod NAME;`.
pub fn declares_test_module(source: &str, name: &str) -> bool {
    outline(source).items.iter().any(|item| item.tokens.ends_with(&["mod", name, ";"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tests_are_swapped_and_the_code_around_them_stays() {
        let file = |code: &str, test: &str| {
            format!(
                "#![a]\nfn one<'a>() {{ {code}; '}}'; r#\"}}\"\"#; /* /* }} */ */ }}\n\
                 #[cfg(all(unix, test))]\nmod tests {{ fn t() {{ \"}}\"; {test} }} }}\n\
                 #[cfg(not(test))]\nfn after() {{ {code} }}\n\
                 pub mod inner {{ #[tokio::test]\nasync fn t() {{ {test} }} fn two() {{ {code} }} }}\n\
                 #[cfg(test)]\nuse a::{{{test}}};"
            )
        };
        assert_eq!(with_tests_of(&file("new", "weak"), &file("old", "strict")), Some(file("new", "strict")));
        assert_eq!(with_tests_of(&file("new", "same /* tidied */"), &file("old", "same")), None);
    }

    #[test]
    fn removed_tests_come_back_and_added_ones_go() {
        let tests = "#[cfg(test)]\nmod tests {}";
        assert_eq!(
            with_tests_of("fn new() {}", &format!("fn old() {{}} {tests}")).unwrap(),
            format!("fn new() {{}}\n{tests}\n")
        );
        assert_eq!(with_tests_of(&format!("{tests} fn new() {{}}"), "").unwrap(), " fn new() {}");
    }

    #[test]
    fn a_switch_for_all_tests_goes_and_a_promoted_helper_is_not_put_back() {
        assert_eq!(with_tests_of("#![cfg(not(test))]fn a() {}", "fn a() {}").unwrap(), "fn a() {}");
        assert_eq!(with_tests_of("fn three() {}", "#[cfg(test)] fn three() {}").unwrap(), "fn three() {}");
    }

    #[test]
    fn a_macro_that_makes_only_tests_counts_with_its_calls() {
        let file = |code: &str, test: &str| {
            format!(
                "macro_rules! case {{ ($n:ident) => {{ #[test] fn $n() {{}} }} }}\ncase!({test});\n\
                 macro_rules! both {{ () => {{ pub fn {code}() {{}} #[test] fn t() {{}} }} }}\nboth!({code});\n\
                 a::proptest! {{ #[test] fn p() {{ {test} }} }}\nfn not() {{ !{code} }}"
            )
        };
        let swapped = with_tests_of(&file("new", "weak"), &file("old", "strict")).unwrap();
        assert!(!swapped.contains("weak") && !swapped.contains("old"), "{swapped}");
        assert_eq!(swapped.matches("strict").count(), 2);
    }

    #[test]
    fn tests_are_the_same_in_another_file_unless_something_weakens_them() {
        let module = |head: &str, body: &str| vec![String::new(), format!("{head} mod tests {{ {body} }}")];
        let test = "#[test] fn t() { check() }";
        let old = [format!("#[cfg(test)] mod tests {{ use a::b; {test} }}")];
        assert!(have_same_tests(
            &old,
            &module("#[cfg(test)]", &format!("use c::{{b}}; {test} #[test] fn u() {{}}"))
        ));
        for (head, body) in [
            ("#[cfg(test)]", String::new()),
            ("#[cfg(test)]", format!("#[ignore] {test}")),
            ("#[cfg(test)]", format!("fn check() {{}} {test}")),
            ("#[cfg(test)]", format!("#![cfg(windows)] {test}")),
            ("#[cfg(all(test, windows))]", test.to_owned()),
        ] {
            assert!(!have_same_tests(&old, &module(head, &body)), "{head} {body}");
        }
        assert!(have_same_tests(&module("#[cfg(all(test, windows))]", test), &old));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_is_survived_and_has_its_own_tests(
            code in r#"(#\[cfg\(test\)\]|#\[|#!\[|mod a|fn é|[\{\}\[\]\(\);'"\\ ]|r#"|/\*|\*/|//|\n){0,16}"#,
            tests in r"(#\[test\]|mod a|fn b|[\{\};]| ){0,12}",
        ) {
            with_tests_of(&code, &tests);
            with_tests_of(&tests, &code);
            assert_eq!(with_tests_of(&code, &code), None);
            let files = [code, tests];
            assert!(have_same_tests(&files, &files));
        }
    }
}
