//! A branch's report on a terminal.

use super::{Line, LineKind, Mark, Span, lines};
use crate::model::report::BranchReport;
use crate::ui::page::{BAD, BOLD, DIM, GOOD, HINT, PLAIN, Page, WARN};
use crate::ui::text::Render;

impl Render for BranchReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        for Line { kind, spans } in lines(self) {
            let style = match kind {
                LineKind::Title | LineKind::Heading => BOLD,
                LineKind::Item(_) => PLAIN,
                LineKind::Detail | LineKind::Note => DIM,
            };
            match kind {
                LineKind::Title => {}
                LineKind::Heading | LineKind::Note => page.end(),
                LineKind::Item(mark) => {
                    let (style, symbol) = match mark {
                        Mark::Good => (GOOD, "✓ "),
                        Mark::Bad => (BAD, "✗ "),
                        Mark::Warning => (WARN, "! "),
                        Mark::Open => (DIM, "- "),
                    };
                    page.put(style, symbol);
                }
                LineKind::Detail => {
                    page.put(PLAIN, "    ");
                }
            }
            for span in spans {
                match span {
                    Span::Code(text) | Span::Name(_, text) if style == PLAIN => page.put(HINT, text),
                    Span::Own(text)
                    | Span::Quoted(text)
                    | Span::Code(text)
                    | Span::Name(_, text)
                    | Span::Finding { title: text, .. } => page.put(style, text),
                };
            }
            page.end();
        }
    }
}
