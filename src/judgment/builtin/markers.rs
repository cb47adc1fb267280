//! Explicit marks of what is open, and of what is claimed to be done.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::fault::Fault;
use super::prose::prose;

pub fn open_markers(text: &str) -> Vec<Fault> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u:\b)(TODO|TBD|TBC|FIXME|XXX|NEEDS CLARIFICATION)(?-u:\b)|\?\?\?").expect("valid")
    });

    let mut faults = Vec::new();
    for span in prose(text) {
        for marker in MARKER.find_iter(span.text) {
            faults
                .push(Fault::new(span.offset + marker.start(), format!("{} is still open", marker.as_str())));
        }
    }
    faults
}

/// Whether a page marks no work as done, so that there is nothing to judge. A word in a sentence is no such mark.
pub fn claims_nothing(text: &str) -> bool {
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
        let done = "(?:done|completed?|finished|implemented|shipped|passing|passed|green)";
        let forms = [
            // A ticked box, or a tick.
            r"^[\s>]*(?:[-*+]|\d+[.)]) +\[x\]|[✅✔✓☑]|:white_check_mark:|:heavy_check_mark:".to_owned(),
            format!(
                r"^#+ (?:.* )?{done}\b|\| *[*_]*{done}\b|\d+ passed\b|\b(?:suite|tests|build|CI) (?:now )?(?:pass|passes|passed|is green)\b"
            ),
            format!(r"^\W*fully {done}\b"),
            // A status by itself: a heading, a label, a table's cell, or the end of an item.
            format!(r"(?:^[\s#>*+-]*|[|:(\[—–]\s*| - )[*_]*{done}[*_!.]*\s*(?:$|[|:)\]])"),
            format!(
                r"\d+ ?% +{done}|\d+ ?(?:/|of) ?\d+ (?:\w+ )?{done}|^\W*(?:progress|status)\W*:.*(?:\d|{done})"
            ),
            r"\b(?:all|every|\d+)(?: \w+){0,2} (?:tests?|checks?|builds?) (?:now |are |is )*(?:pass|green)"
                .to_owned(),
            format!(
                r"^\W*(?:[\w-]+ ){{1,6}}(?:is|are|has been|have been) (?:now |all |fully )*{done}[*_]*(?:[.!,;]| and\b|$)"
            ),
        ];
        Regex::new(&format!("(?im){}", forms.join("|"))).expect("valid")
    });
    !CLAIM.is_match(&without_code(text))
}

fn without_code(page: &str) -> String {
    let mut kept = String::new();
    let mut position = 0;
    for (event, range) in Parser::new(page).into_offset_iter() {
        if matches!(event, Event::Start(Tag::CodeBlock(_)) | Event::Code(_)) && range.start >= position {
            kept.extend([&page[position..range.start], "code"]);
            position = range.end;
        }
    }
    kept + &page[position..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_is_a_mark_of_progress_and_not_a_word() {
        for page in [
            "- [x] Export",
            "| Export | Done |",
            "## Completed",
            "Status: **complete**",
            "3 of 5 done",
            "All 12 tests pass.",
            "Phase 2 is now complete.",
            "- Export (done)",
            "Tests: 42 passed, 0 failed",
            "The test suite passes.",
            "## Phase 1 Complete",
            "| Export | Done (v2) |",
            "Fully implemented and tested.",
            "Migration is complete and all callers use it.",
        ] {
            assert!(!claims_nothing(page), "{page}");
        }
        for page in [
            "- [ ] Export",
            "Pass a path. It works once it is done loading.",
            "## Fixed\n- A crash",
            "```sh\nfor a in b; do c\ndone\n```",
            "Call `done`.",
        ] {
            assert!(claims_nothing(page), "{page}");
        }
    }
}
