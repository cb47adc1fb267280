//! Rules in a spec, and the comments that mark code as fulfilling them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::fault::Fault;

/// Such as `PAY-B02`.
const CODE: &str = "[A-Z][A-Z0-9]*(?:-[A-Z0-9]+)*-[A-Z]*[0-9]+";

/// The text of each rule, by its code.
#[derive(Default)]
pub struct Rules(BTreeMap<String, String>);

/// What the marks in one source file refer to.
pub struct MarkedRules {
    /// The marks that name no rule.
    pub faults: Vec<Fault>,
    /// The text of the rules that the others name.
    pub text: String,
}

/// The rule whose lines are being read.
struct OpenRule {
    code: String,
    is_heading: bool,
}

impl Rules {
    /// A rule starts on a line that leads with its code. It ends at the next rule or heading, or,
    /// unless it is a heading itself, at the next paragraph that is not indented.
    pub fn add_spec(&mut self, spec: &str) {
        static START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!(r"^[-\t #*+|>_`\[0-9.)]*({CODE})(?-u:\b)")).expect("valid"));

        let mut open_rule = None;
        let mut after_blank_line = false;
        for line in spec.trim_start_matches('\u{feff}').lines() {
            let is_heading = line.starts_with('#');
            let starts_paragraph = after_blank_line && line.starts_with(|c: char| !c.is_whitespace());
            if let Some(start) = START.captures(line) {
                open_rule = Some(OpenRule { code: start[1].to_owned(), is_heading });
            } else if let Some(rule) = &open_rule
                && (is_heading || (starts_paragraph && !rule.is_heading))
            {
                open_rule = None;
            }

            let is_blank = line.trim().is_empty();
            if let Some(rule) = &open_rule
                && !is_blank
            {
                let text = self.0.entry(rule.code.clone()).or_default();
                text.push_str(line.trim_end());
                text.push('\n');
            }
            after_blank_line = is_blank;
        }
    }

    /// `None` if `source` has no marks.
    pub fn marked_in(&self, source: &str) -> Option<MarkedRules> {
        static MARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"(?://[/!]?|#|--|/\*|;|%|<!--|(?m:^)[\t ]*\*)[\t ]*({CODE}):"))
                .expect("valid")
        });

        let mut codes = BTreeSet::new();
        let mut faults = Vec::new();
        for mark in MARK.captures_iter(source).filter_map(|captures| captures.get(1)) {
            let code = mark.as_str();
            codes.insert(code);
            if !self.0.contains_key(code) {
                faults.push(Fault::new(mark.start(), format!("{code} names no rule")));
            }
        }
        if codes.is_empty() {
            return None;
        }

        let text = codes.into_iter().filter_map(|code| self.0.get(code)).cloned().collect();
        Some(MarkedRules { faults, text })
    }
}
