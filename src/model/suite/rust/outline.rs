//! Finding the test items of a Rust source file.

use std::collections::HashSet;
use std::ops::Range;

use super::tokens::{after_group, tokens};

/// Modules inside one file that lie deeper than this are not looked into.
pub const MAX_DEPTH: usize = 32;

/// The test items of a file, and where its inline modules end.
#[derive(Default)]
pub struct Outline<'s> {
    pub items: Vec<TestItem<'s>>,
    /// Inner attributes such as `#![cfg(not(test))]`, which can leave out all the tests below them.
    pub switches: Vec<Range<usize>>,
    pub module_ends: Vec<(Vec<&'s str>, usize)>,
}

pub struct TestItem<'s> {
    /// The inline modules around it.
    pub module: Vec<&'s str>,
    pub span: Range<usize>,
    /// Without comments and white space.
    pub tokens: Vec<&'s str>,
}

impl<'s> TestItem<'s> {
    /// Such as `mod tests;`, whose content is in another file.
    pub fn is_module_declaration(&self) -> bool {
        matches!(self.tokens.as_slice(), [.., "mod", _, ";"])
    }

    /// Such as `mod tests`.
    pub fn heading(&self) -> Option<&[&'s str]> {
        self.tokens.windows(2).find(|pair| ["mod", "fn", "use", "impl", "struct", "crate"].contains(&pair[0]))
    }
}

pub fn outline(source: &str) -> Outline<'_> {
    let spans = tokens(source);
    let texts: Vec<&str> = spans.iter().map(|span| &source[span.clone()]).collect();
    let mut outline = Outline { module_ends: vec![(Vec::new(), source.len())], ..Outline::default() };
    let mut module: Vec<&str> = Vec::new();
    let mut test_macros = TestMacros::default();
    let mut index = 0;
    while index < texts.len() {
        if texts[index] == "}" {
            outline.module_ends.push((module.clone(), spans[index].start));
            module.pop();
            index += 1;
            continue;
        }
        if texts[index..].starts_with(&["#", "!", "["]) {
            let end = after_group(&texts, index + 2);
            if texts[index..end].contains(&"cfg") && texts[index..end].contains(&"test") {
                outline.switches.push(spans[index].start..spans[end - 1].end);
            }
            index = end;
            continue;
        }
        let start = index;
        let attributes = Attributes::at(&texts, start);
        index = before_body(&texts, attributes.end);
        if let [.., "mod", name, "{"] = &texts[attributes.end..texts.len().min(index + 1)]
            && !attributes.is_test
            && module.len() < MAX_DEPTH
        {
            module.push(name);
            index += 1;
            continue;
        }
        index = after_item(&texts, attributes.end);
        let is_test = attributes.is_test || test_macros.makes_tests(&texts[attributes.end..index]);
        if is_test {
            let span = spans[start].start..spans[index - 1].end;
            outline.items.push(TestItem {
                module: module.clone(),
                span,
                tokens: texts[start..index].to_vec(),
            });
        }
    }
    outline
}

/// The attributes in front of an item.
pub struct Attributes {
    /// The index of the token after them.
    pub end: usize,
    pub is_test: bool,
}

impl Attributes {
    pub fn at(texts: &[&str], start: usize) -> Self {
        let mut attributes = Self { end: start, is_test: false };
        while texts[attributes.end..].starts_with(&["#", "["]) {
            let end = after_group(texts, attributes.end + 1);
            attributes.is_test |=
                is_test_attribute(texts.get(attributes.end + 2..end - 1).unwrap_or_default());
            attributes.end = end;
        }
        attributes
    }
}

/// The index of the `{` or `;` that ends the heading of the item at `start`.
pub fn before_body(texts: &[&str], start: usize) -> usize {
    let mut index = start;
    while index < texts.len() && !["{", ";", "}"].contains(&texts[index]) {
        index = after_group(texts, index);
    }
    index
}

pub fn after_item(texts: &[&str], start: usize) -> usize {
    let mut index = before_body(texts, start);
    if texts.get(index) != Some(&"}") {
        index = after_group(texts, index);
    }
    // As in `use a::{b, c};`.
    if texts.get(index) == Some(&";") { index + 1 } else { index }
}

/// The macros of a file that make tests and nothing else.
#[derive(Default)]
struct TestMacros<'s>(HashSet<&'s str>);

impl<'s> TestMacros<'s> {
    /// Whether `item` defines or calls such a macro.
    fn makes_tests(&mut self, item: &[&'s str]) -> bool {
        let Some(bang) = item.iter().position(|token| *token == "!") else { return false };
        let is_macro = bang > 0 && (bang == 1 || item[bang - 2] == ":");
        if !is_macro || item[..bang].iter().any(|token| ["fn", "impl", "="].contains(token)) {
            return false;
        }
        let has_test = item.windows(4).any(|window| window == ["#", "[", "test", "]"]);
        let has_code = item.iter().any(|token| ["pub", "impl"].contains(token));
        if let ["macro_rules", "!", name, ..] = item
            && has_test
            && !has_code
        {
            self.0.insert(name);
        }
        (has_test && !has_code) || self.0.contains(item[bang - 1])
    }
}

/// `cfg(test)`, `cfg(all(test, …))`, `test`, `tokio::test` and the like.
fn is_test_attribute(tokens: &[&str]) -> bool {
    let path = tokens.split(|token| *token == "(").next().unwrap_or_default();
    match tokens {
        ["cfg", "(", "test", ")"] => true,
        ["cfg", "(", "all", "(", conditions @ ..] => {
            let mut index = 0;
            while index < conditions.len() && conditions[index] != "test" {
                index = after_group(conditions, index);
            }
            index < conditions.len()
        }
        _ => matches!(path.last(), Some(&("test" | "rstest"))),
    }
}
