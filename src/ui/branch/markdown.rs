//! A branch's report for a forge, where users' text must make no markup, link, image or mention.

use std::sync::LazyLock;

use regex::Regex;

use super::{Line, LineKind, Mark, Span, lines};
use crate::model::report::BranchReport;
use crate::model::text::{counted, one_line};
use crate::ui::shared_text::clean;

/// A comment on GitHub may have 65,536 characters, which is the least of the forges' limits.
const MAX_BYTES: usize = 60_000;
/// A word joiner shows nothing, but keeps a forge from seeing an address, a mention or a reference.
const JOINER: &str = "\u{2060}";

pub fn markdown(report: &BranchReport) -> String {
    let lines = lines(report);
    let mut page = String::new();
    for (index, line) in lines.iter().enumerate() {
        let text = render(line);
        if page.len() + text.len() > MAX_BYTES {
            let left_out = counted(lines.len() - index, "less important line");
            return format!("{page}\n**Cut to fit: {left_out} left out.** `git anchors report` shows all.\n");
        }
        page += &text;
    }
    page
}

fn render(line: &Line) -> String {
    let spans = line.spans.iter().map(|span| match span {
        Span::Own(text) => text.clone(),
        Span::Quoted(text) | Span::Finding { title: text, .. } => prose(&clean(text)),
        Span::Code(text) | Span::Name(_, text) => code(&clean(&one_line(text))),
    });
    let text: String = spans.collect();
    match line.kind {
        LineKind::Title => format!("### git anchors: {text}\n\n"),
        LineKind::Heading => format!("\n#### {text}\n\n"),
        LineKind::Item(Mark::Good) => format!("- ✅ {text}\n"),
        LineKind::Item(Mark::Bad) => format!("- ❌ {text}\n"),
        LineKind::Item(Mark::Warning) => format!("- ⚠️ {text}\n"),
        LineKind::Item(Mark::Open) => format!("- ➖ {text}\n"),
        LineKind::Detail => format!("  - {text}\n"),
        LineKind::Note => format!("\n<sub>{text}</sub>\n"),
    }
}

/// Forges look for references after Markdown is read, so escapes alone do not stop them.
fn prose(text: &str) -> String {
    static REFERENCE_START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)[@#!%~&$:]|w{3,}|\bgh-|[0-9a-f]{6}").expect("the pattern is valid")
    });
    let mut escaped = String::new();
    for character in REFERENCE_START
        .replace_all(text, format!("${{0}}{JOINER}"))
        .replace(&format!("{JOINER} "), " ")
        .chars()
    {
        if character.is_ascii_punctuation() && !",;'\"?/".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// No forge reads anything into a code span. Its fence is longer than any run of backticks in it.
fn code(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let space = if longest > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_is_read_back_as_just_that_text(text in r"(https://a\.b|www\.a\.b|@a|#1|!\[a\]\(b\)|<b>|:x:|1\.|[ -~]){1,12}") {
            let text = crate::model::text::one_line(&text);
            for (markdown, is_code) in [(prose(&text), false), (code(&text), true)] {
                let mut read = String::new();
                for event in Parser::new_ext(&format!("x {markdown} x"), Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
                    match event {
                        Event::Text(part) | Event::Code(part) => read += &part,
                        other => assert!(matches!(other, Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph)), "{other:?}"),
                    }
                }
                assert!(is_code || !["://", "www.", "@a", "#1", ":x:"].iter().any(|reference| read.contains(reference)), "{read}");
                assert_eq!(read.replace(JOINER, "")[1..].trim_end_matches('x').trim(), format!("{text} ").trim_end_matches('x').trim());
            }
        }
    }
}
