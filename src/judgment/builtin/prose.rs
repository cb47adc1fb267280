//! The parts of a Markdown page that are not code.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

pub(super) struct ProseSpan<'a> {
    /// In bytes from the start of the page.
    pub(super) offset: usize,
    pub(super) text: &'a str,
}

pub(super) fn prose(page: &str) -> Vec<ProseSpan<'_>> {
    let mut spans = Vec::new();
    let mut in_code_block = false;
    for (event, range) in Parser::new(page).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code_block = true,
            Event::End(TagEnd::CodeBlock) => in_code_block = false,
            Event::Text(_) | Event::Html(_) | Event::InlineHtml(_) if !in_code_block => {
                spans.push(ProseSpan { offset: range.start, text: &page[range] });
            }
            _ => {}
        }
    }
    spans
}
