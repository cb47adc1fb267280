//! Rules in a spec, and the comments that mark code as fulfilling them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::Fault;

/// Such as `PAY-B02`.
const CODE: &str = "[A-Z][A-Z0-9]*(?:-[A-Z0-9]+)*-[A-Z]*[0-9]+";

#[derive(Default)]
pub struct Rules(BTreeMap<String, String>);

impl Rules {
    /// A rule starts on a line that leads with its code. It ends at the next rule or heading, or,
    /// unless it is a heading itself, at the next paragraph that is not indented.
    pub fn learn(&mut self, spec: &str) {
        static START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!(r"^[-\t #*+|>_`\[0-9.)]*({CODE})(?-u:\b)")).expect("valid"));
        let (mut current, mut after_blank) = (None, false);
        for line in spec.trim_start_matches('\u{feff}').lines() {
            if let Some(start) = START.captures(line) {
                current = Some((start[1].to_owned(), line.starts_with('#')));
            } else if line.starts_with('#')
                || (after_blank
                    && line.starts_with(|c: char| !c.is_whitespace())
                    && matches!(current, Some((_, false))))
            {
                current = None;
            }
            after_blank = line.trim().is_empty();
            if let Some((code, _)) = current.as_ref().filter(|_| !after_blank) {
                self.0.entry(code.clone()).or_default().extend([line.trim_end(), "\n"]);
            }
        }
    }

    /// The marks that name no rule, and the text of the rules that the others name. `None` without marks.
    pub fn marked_in(&self, source: &str) -> Option<(Vec<Fault>, String)> {
        static MARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"(?://[/!]?|#|--|/\*|;|%|<!--|(?m:^)[\t ]*\*)[\t ]*({CODE}):"))
                .expect("valid")
        });
        let marks: Vec<regex::Match> = MARK.captures_iter(source).filter_map(|mark| mark.get(1)).collect();
        let unknown = marks.iter().filter(|mark| !self.0.contains_key(mark.as_str()));
        let faults = unknown.map(|mark| (mark.start(), format!("{} names no rule", mark.as_str()))).collect();
        let codes: BTreeSet<&str> = marks.iter().map(regex::Match::as_str).collect();
        (!marks.is_empty())
            .then(|| (faults, codes.into_iter().filter_map(|code| self.0.get(code)).cloned().collect()))
    }
}
