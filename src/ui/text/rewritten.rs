//! The notice that a change rewrote its tests.

use super::more;
use crate::model::report::Rewritten;
use crate::model::text;
use crate::ui::page::{PLAIN, Page, WARN};

const SHOWN_TESTS: usize = 10;
const SHOWN_FILES: usize = 10;

pub(super) fn notice(page: &mut Page, gate: &str, rewritten: &Rewritten) {
    page.paragraph("! ", WARN.bold(), &format!("{gate}: {}", rewritten.headline()));
    for failure in rewritten.failures.iter().take(SHOWN_TESTS) {
        page.line(PLAIN, format!("    ✗ {}: {}", text::shorten(&failure.test, 200), failure.message));
    }
    more(page, "    ", rewritten.tests.len(), SHOWN_TESTS);
    page.quote(&rewritten.output);
    page.line(PLAIN, format!("    Changed: {}", text::list(&rewritten.files, SHOWN_FILES)));
    if let Some(reason) = &rewritten.explanation {
        page.line(PLAIN, format!("    Test-Change: {reason}"));
    }
}
