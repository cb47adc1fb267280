//! Explicit marks of what is open, and of what is claimed to be done.

use std::sync::LazyLock;

use regex::Regex;

use super::{Fault, prose};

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

/// Whether a page has no ticked box and no word of completion, so that there is nothing to judge.
pub fn claims_nothing(text: &str) -> bool {
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
        let words = "done|complete|finished|implemented|shipped|fixed|pass|green|ready|works";
        Regex::new(&format!(r"(?i-u:\[x\]|100%|\b({words}))|[✅✔✓☑]")).expect("valid")
    });
    !CLAIM.is_match(text)
}
