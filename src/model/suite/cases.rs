//! The test cases of one execution of a suite.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::record::TestCounts;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    /// In the report's order. Names may repeat.
    pub cases: Vec<TestCase>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCase {
    /// The file, module or suites that hold it; may be empty.
    pub group: String,
    pub name: String,
    pub outcome: CaseOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CaseOutcome {
    Passed,
    /// Also a failure that the test declares as expected.
    Skipped,
    /// With the first line of the failure.
    Failed(String),
    /// The case stands for a file whose tests could not be loaded.
    NotLoaded(String),
}

impl TestRun {
    pub fn failures(&self) -> impl Iterator<Item = (&TestCase, &str)> {
        self.cases.iter().filter_map(|case| match &case.outcome {
            CaseOutcome::Failed(message) | CaseOutcome::NotLoaded(message) => Some((case, message.as_str())),
            CaseOutcome::Passed | CaseOutcome::Skipped => None,
        })
    }

    /// Why this report does not bear out a command that exited as expected.
    pub fn objection(&self) -> Option<String> {
        if let Some((case, message)) = self.failures().next() {
            return Some(format!("its report has a failure: {}: {message}", case.id()));
        }
        let has_pass = self.cases.iter().any(|case| case.outcome == CaseOutcome::Passed);
        (!has_pass).then(|| "its report has no test that passed".to_owned())
    }

    /// The ids of the tests that are skipped here, and not in `other`.
    pub fn skipped_unlike(&self, other: &Self) -> BTreeSet<String> {
        let skipped = |run: &Self| -> BTreeSet<String> {
            run.cases.iter().filter(|case| case.outcome == CaseOutcome::Skipped).map(TestCase::id).collect()
        };
        &skipped(self) - &skipped(other)
    }

    pub fn counts(&self) -> TestCounts {
        let count = |outcome: CaseOutcome| self.cases.iter().filter(|case| case.outcome == outcome).count();
        TestCounts {
            passed: count(CaseOutcome::Passed),
            failed: self.failures().count(),
            skipped: count(CaseOutcome::Skipped),
        }
    }

    pub fn named(&self, name: &str) -> Vec<&TestCase> {
        self.cases.iter().filter(|case| case.is_named(name)).collect()
    }

    /// The names that someone who wrote `name` may have meant, the likeliest first.
    pub fn names_near(&self, name: &str) -> Vec<&str> {
        const SHOWN: usize = 3;
        let wanted = last_part(name);
        let mut names: Vec<&str> =
            self.cases.iter().map(|case| without_parameters(last_part(&case.name))).collect();
        names.sort_unstable();
        names.dedup();
        names.retain(|found| *found != wanted);
        let mut scored: Vec<(f64, &str)> =
            names.into_iter().map(|found| (strsim::jaro_winkler(wanted, found), found)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take(SHOWN).map(|(_, found)| found).collect()
    }
}

impl TestCase {
    pub fn id(&self) -> String {
        if self.group.is_empty() || self.group == self.name {
            return self.name.clone();
        }
        format!("{}::{}", self.group, self.name)
    }

    /// Whether it belongs to the file or module that the case `file` stands for.
    pub fn is_in(&self, file: &Self) -> bool {
        self.group.strip_prefix(&file.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether `wanted` is its name or the name's last parts, with or without parameters and group.
    fn is_named(&self, wanted: &str) -> bool {
        [self.name.as_str(), without_parameters(&self.name)].into_iter().any(|name| {
            if let Some(before) = name.strip_suffix(wanted) {
                // Jest joins titles with a space, and repeats them as the group.
                let is_jest = self.group == self.name && before.ends_with(' ');
                return before.is_empty() || before.ends_with("::") || before.ends_with(" > ") || is_jest;
            }
            wanted.strip_suffix(name).is_some_and(|qualifier| self.is_in_group(qualifier))
        })
    }

    /// `qualifier` is what stands before a name, as in `tests/test_pay.py::TestRefund::`.
    fn is_in_group(&self, qualifier: &str) -> bool {
        let dotted = |text: &str| {
            format!(
                ".{}",
                text.replace(".py::", "::").replace("::", ".").replace(" > ", ".").replace('/', ".")
            )
        };
        let qualifier = dotted(qualifier);
        qualifier.ends_with('.') && (dotted(&self.group) + ".").ends_with(&qualifier)
    }
}

fn last_part(name: &str) -> &str {
    let name = name.rsplit("::").next().unwrap_or(name);
    name.rsplit(" > ").next().unwrap_or(name)
}

fn without_parameters(name: &str) -> &str {
    match name.split_once('[') {
        Some((plain, _)) if name.ends_with(']') && !plain.is_empty() => plain.trim_end(),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn case(group: &str, name: &str) -> TestCase {
        TestCase { group: group.to_owned(), name: name.to_owned(), outcome: CaseOutcome::Passed }
    }

    #[test]
    fn a_case_is_found_by_its_name_or_its_last_parts() {
        let pytest = case("tests.test_pay.TestRefund", "test_once[eur-1.5]");
        for name in [
            "test_once",
            "test_once[eur-1.5]",
            "TestRefund::test_once",
            "tests/test_pay.py::TestRefund::test_once",
        ] {
            assert!(pytest.is_named(name), "{name}");
        }
        for name in ["once", "test_once[usd]", "Refund::test_once", "5]", "test_on", "xtest_once"] {
            assert!(!pytest.is_named(name), "{name}");
        }
        assert!(case("app", "pay::tests::once").is_named("tests::once"));
        assert!(case("a.test.ts", "refund > works once").is_named("a.test.ts > refund > works once"));
        assert!(!case("a.test.ts", "refund > works once").is_named("once"));
        assert!(case("refund works once", "refund works once").is_named("works once"));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn every_case_is_found_by_the_id_that_is_shown_for_it(group in "[a-c./é]{0,6}", name in r"[a-c\[\] >:é]{1,8}") {
            let case = case(&group, &name);
            assert!(case.is_named(&case.id()));
        }
    }
}
