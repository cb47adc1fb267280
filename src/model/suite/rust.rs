//! The tests inside a Rust source file: its items under `#[cfg(test)]` or `#[test]`.

use std::ops::Range;

/// Modules inside one file that lie deeper than this are not looked into.
const MAX_DEPTH: usize = 32;

/// The test items of a file, and where its inline modules end.
#[derive(Default)]
struct Outline<'s> {
    items: Vec<TestItem<'s>>,
    module_ends: Vec<(Vec<&'s str>, usize)>,
}

struct TestItem<'s> {
    /// The inline modules around it.
    module: Vec<&'s str>,
    span: Range<usize>,
    /// Without comments and white space.
    tokens: Vec<&'s str>,
}

/// `code` with the test items of `tests` in place of its own. `None` if they are the same.
pub fn with_tests_of(code: &str, tests: &str) -> Option<String> {
    let ours = outline(code);
    let theirs = outline(tests);
    let essence = |outline: &Outline| -> Vec<String> {
        let mut items: Vec<String> =
            outline.items.iter().map(|item| [&item.module[..], &item.tokens].concat().join(" ")).collect();
        items.sort();
        items
    };
    if essence(&ours) == essence(&theirs) {
        return None;
    }

    let mut edits: Vec<(Range<usize>, String)> =
        ours.items.iter().map(|item| (item.span.clone(), String::new())).collect();
    let mut free: Vec<&TestItem> = ours.items.iter().collect();
    for item in &theirs.items {
        // In the place of its counterpart, if there is one: a macro must be defined before it is used.
        let counterpart =
            free.iter().position(|own| own.module == item.module && own.heading() == item.heading());
        let position = match counterpart {
            Some(index) => Some(free.remove(index).span.start),
            // A module that is gone took its tests along.
            None => ours.module_ends.iter().find(|(module, _)| *module == item.module).map(|(_, end)| *end),
        };
        let separator = if counterpart.is_some() { "" } else { "\n" };
        edits.extend(position.map(|position| {
            (position..position, format!("{separator}{}{separator}", &tests[item.span.clone()]))
        }));
    }
    edits.sort_by_key(|(span, _)| (span.start, span.end));

    let mut swapped = String::new();
    let mut copied = 0;
    for (span, text) in edits {
        swapped += &code[copied..span.start];
        swapped += &text;
        copied = span.end;
    }
    Some(swapped + &code[copied..])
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

impl<'s> TestItem<'s> {
    /// Such as `mod tests`.
    fn heading(&self) -> Option<&[&'s str]> {
        self.tokens.windows(2).find(|pair| ["mod", "fn", "use", "impl", "struct", "crate"].contains(&pair[0]))
    }
}

fn outline(source: &str) -> Outline<'_> {
    let spans = tokens(source);
    let texts: Vec<&str> = spans.iter().map(|span| &source[span.clone()]).collect();
    let mut outline = Outline { items: Vec::new(), module_ends: vec![(Vec::new(), source.len())] };
    let mut module: Vec<&str> = Vec::new();
    let mut index = 0;
    while index < texts.len() {
        if texts[index] == "}" {
            outline.module_ends.push((module.clone(), spans[index].start));
            module.pop();
            index += 1;
            continue;
        }
        if texts[index..].starts_with(&["#", "!", "["]) {
            index = after_group(&texts, index + 2);
            continue;
        }
        let start = index;
        let mut is_test = false;
        while texts[index..].starts_with(&["#", "["]) {
            let end = after_group(&texts, index + 1);
            is_test |= is_test_attribute(texts.get(index + 2..end - 1).unwrap_or_default());
            index = end;
        }
        let body = index;
        while index < texts.len() && !["{", ";", "}"].contains(&texts[index]) {
            index = after_group(&texts, index);
        }
        match &texts[body..texts.len().min(index + 1)] {
            [.., "mod", name, "{"] if !is_test && module.len() < MAX_DEPTH => {
                module.push(name);
                index += 1;
                continue;
            }
            [.., "}"] => {}
            _ => index = after_group(&texts, index),
        }
        // As in `use a::{b, c};`.
        if texts.get(index) == Some(&";") {
            index += 1;
        }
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

/// The index after the token at `start`, or after its closing bracket if it opens one.
fn after_group(texts: &[&str], start: usize) -> usize {
    let mut open = 0_usize;
    for (index, text) in texts.iter().enumerate().skip(start) {
        match *text {
            "(" | "[" | "{" => open += 1,
            ")" | "]" | "}" => open = open.saturating_sub(1),
            _ => {}
        }
        if open == 0 {
            return index + 1;
        }
    }
    texts.len()
}

/// Words, literals and single punctuation marks, without comments.
fn tokens(source: &str) -> Vec<Range<usize>> {
    let mut tokens = Vec::new();
    let mut position = 0;
    while let Some(first) = source[position..].chars().next() {
        let rest = &source[position..];
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => comment_length(rest),
            '"' => quoted_length(rest, '"'),
            // Else it is a lifetime.
            '\'' if rest.starts_with("'\\") || rest.chars().nth(2) == Some('\'') => quoted_length(rest, '\''),
            _ if first.is_alphanumeric() || first == '_' => word_length(rest),
            _ => first.len_utf8(),
        };
        if !first.is_whitespace() && first != '\u{feff}' && !rest.starts_with("//") && !rest.starts_with("/*")
        {
            tokens.push(position..position + length);
        }
        position += length;
    }
    tokens
}

fn comment_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut depth = 0;
    let mut index = 0;
    while index + 1 < bytes.len() {
        match &bytes[index..index + 2] {
            b"/*" => depth += 1,
            b"*/" if depth == 1 => return index + 2,
            b"*/" => depth -= 1,
            _ => {
                index += 1;
                continue;
            }
        }
        index += 2;
    }
    text.len()
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return index + 1;
        }
        if character == '\\' {
            characters.next();
        }
    }
    text.len()
}

/// A word, or a raw string that starts like one.
fn word_length(text: &str) -> usize {
    let length = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    if !["r", "br", "cr"].contains(&&text[..length]) {
        return length;
    }
    let after_hashes = text[length..].trim_start_matches('#');
    let Some(content) = after_hashes.strip_prefix('"') else { return length };
    let closer = format!("\"{}", &text[length..text.len() - after_hashes.len()]);
    content.find(&closer).map_or(text.len(), |end| text.len() - content.len() + end + closer.len())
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
        }
    }
}
