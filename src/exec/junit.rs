//! Reading the report that a test runner wrote for `{report}`, in the `JUnit` format.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::model::suite::{CaseOutcome, TestCase, TestRun, message_in};
use crate::model::text;
use crate::system::files;

const MAX_BYTES: u64 = 64 << 20;
const MAX_DEPTH: usize = 128;
const SCRIPT_ENDINGS: [&str; 8] = [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"];

/// The cases in `file`, or why it shows nothing. `folder` is where the runner was started.
pub fn read(file: &Path, folder: &Path) -> Result<TestRun, String> {
    let size = match file.metadata() {
        Ok(found) if found.is_file() => found.len(),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            return Err(format!("its report cannot be read: {error}"));
        }
        _ => return Err("it wrote no report to {report}".to_owned()),
    };
    if size > MAX_BYTES {
        return Err(format!("its report is larger than {} MiB", MAX_BYTES >> 20));
    }
    let parse = || -> anyhow::Result<TestRun> {
        // A test may print any bytes, and some runners copy them into the report.
        let mut reader = Reader::from_reader(files::as_text(File::open(file)?));
        reader.config_mut().expand_empty_elements = true;
        let mut parser = Parser::new(folder);
        let mut buffer = Vec::new();
        loop {
            match reader.read_event_into(&mut buffer)? {
                Event::Start(element) => parser.start(&element)?,
                Event::End(_) => parser.end(),
                Event::Text(content) => parser.text(&content),
                Event::CData(content) => parser.text(&content),
                Event::GeneralRef(name) => {
                    let reference = format!("&{};", &*name);
                    parser.text(&quick_xml::escape::unescape(&reference).unwrap_or_default());
                }
                Event::Eof => return parser.finish(),
                _ => {}
            }
            buffer.clear();
        }
    };
    parse().map_err(|error| {
        format!("its report is not whole JUnit XML: {}", text::shorten(&error.to_string(), 200))
    })
}

enum Element {
    /// With its name.
    Suite(String),
    Case,
    Failure,
    Output,
    Other,
}

struct Parser<'a> {
    folder: &'a Path,
    run: TestRun,
    open: Vec<Element>,
    case: Option<OpenCase>,
    has_root: bool,
    /// Whether a suite counts failures, which need not be any case's.
    counts_failures: bool,
    /// Node counts a failing `todo` test as a failure, and exits 0.
    has_todo: bool,
}

struct OpenCase {
    group: String,
    name: String,
    is_skipped: bool,
    is_todo: bool,
    /// The failure's `message`, and then the start of its text.
    failure: Option<String>,
    /// Rust's test harness says when it starts, and when it has come to its end.
    harness_started: bool,
    harness_ended: bool,
}

impl<'a> Parser<'a> {
    fn new(folder: &'a Path) -> Self {
        Self {
            folder,
            run: TestRun::default(),
            open: Vec::new(),
            case: None,
            has_root: false,
            counts_failures: false,
            has_todo: false,
        }
    }

    fn start(&mut self, element: &BytesStart) -> anyhow::Result<()> {
        anyhow::ensure!(self.open.len() < MAX_DEPTH, "it is nested more than {MAX_DEPTH} deep");
        let attribute = |name: &str| -> anyhow::Result<String> {
            let Some(found) = element.try_get_attribute(name)? else { return Ok(String::new()) };
            Ok(found.normalized_value(XmlVersion::Implicit1_0)?.into_owned())
        };
        let opened = match (element.local_name().as_ref(), &mut self.case) {
            (kind @ ("testsuites" | "testsuite"), None) => {
                self.has_root = true;
                for count in [attribute("failures")?, attribute("errors")?] {
                    self.counts_failures |= count.parse::<u64>().is_ok_and(|count| count > 0);
                }
                if kind == "testsuite" { Element::Suite(attribute("name")?) } else { Element::Other }
            }
            ("testcase", None) if !self.open.is_empty() => {
                self.case = Some(OpenCase {
                    group: self.group(&attribute("classname")?),
                    name: attribute("name")?.trim().to_owned(),
                    is_skipped: ["notrun", "disabled", "skipped"].contains(&attribute("status")?.as_str()),
                    is_todo: false,
                    failure: None,
                    harness_started: false,
                    harness_ended: false,
                });
                Element::Case
            }
            ("failure" | "error", Some(case)) if case.failure.is_none() => {
                case.failure = Some(attribute("message")? + "\n");
                Element::Failure
            }
            ("failure" | "error", None) => {
                self.fail_suite(first_line(&attribute("message")?));
                Element::Other
            }
            ("skipped", Some(case)) => {
                case.is_skipped = true;
                case.is_todo = attribute("type")? == "todo";
                self.has_todo |= case.is_todo;
                Element::Other
            }
            ("system-out", Some(_)) if matches!(self.open.last(), Some(Element::Case)) => Element::Output,
            _ => Element::Other,
        };
        self.open.push(opened);
        Ok(())
    }

    /// Node's runner calls every class `test`, and nests a suite for each `describe`.
    fn group(&self, class: &str) -> String {
        if class != "test" {
            return class.trim().to_owned();
        }
        let suites = self.open.iter().filter_map(|element| match element {
            Element::Suite(name) => Some(name.as_str()),
            _ => None,
        });
        suites.collect::<Vec<_>>().join(" > ")
    }

    fn text(&mut self, content: &str) {
        let Some(case) = &mut self.case else { return };
        match (self.open.last(), &mut case.failure) {
            (Some(Element::Failure), Some(failure)) if failure.len() < 4096 => {
                *failure += &text::shorten(content, 4096);
            }
            (Some(Element::Output), _) => {
                case.harness_started |= content.contains("running 1 test");
                case.harness_ended |= content.contains("test result:");
            }
            _ => {}
        }
    }

    fn end(&mut self) {
        if let Some(Element::Case) = self.open.pop()
            && let Some(mut case) = self.case.take()
        {
            let folder = format!("{}/", self.folder.display());
            case.failure = case.failure.map(|failure| failure.replace(&folder, ""));
            let outcome = self.outcome(&case);
            self.run.cases.push(TestCase { group: case.group, name: case.name, outcome });
        }
    }

    fn outcome(&self, case: &OpenCase) -> CaseOutcome {
        // Runners give a case to a file for which they have no tests to name.
        let is_file = (case.group.is_empty() || case.group == case.name)
            && SCRIPT_ENDINGS.iter().any(|ending| case.name.ends_with(ending))
            && self.folder.join(&case.name).is_file();
        match &case.failure {
            _ if case.is_todo => CaseOutcome::Skipped,
            None if case.is_skipped || case.name.is_empty() => CaseOutcome::Skipped,
            Some(failure) if is_file || failure.starts_with("collection failure") => {
                CaseOutcome::NotLoaded(first_line(failure))
            }
            Some(failure) => CaseOutcome::Failed(first_line(failure)),
            None if (case.harness_started && !case.harness_ended)
                || (is_file && self.defines_tests(&case.name)) =>
            {
                CaseOutcome::Failed("the process ended before its tests did".to_owned())
            }
            None => CaseOutcome::Passed,
        }
    }

    /// A helper among the tests has none, and a plain script of assertions is one test itself.
    fn defines_tests(&self, file: &str) -> bool {
        let source = std::fs::read_to_string(self.folder.join(file)).unwrap_or_default();
        let starts_test =
            |line: &str| ["test(", "it(", "describe("].iter().any(|call| line.starts_with(call));
        source.contains("node:test") && source.lines().any(starts_test)
    }

    fn fail_suite(&mut self, message: String) {
        let outcome = CaseOutcome::NotLoaded(message);
        self.run.cases.push(TestCase { group: String::new(), name: "the suite".to_owned(), outcome });
    }

    fn finish(mut self) -> anyhow::Result<TestRun> {
        anyhow::ensure!(self.has_root, "it has no `testsuite`");
        anyhow::ensure!(self.open.is_empty(), "it is cut off");
        if self.counts_failures && self.run.failures().next().is_none() && !self.has_todo {
            self.fail_suite("it counts a failure that is no test's".to_owned());
        }
        Ok(self.run)
    }
}

/// The first line that says what went wrong. Some runners begin with words that any failure has.
fn first_line(failure: &str) -> String {
    let failure = anstream::adapter::strip_str(failure).to_string();
    let lines = || failure.lines().map(str::trim).filter(|line| !line.is_empty());
    if failure.starts_with("collection failure") {
        return message_in(lines().filter_map(|line| line.strip_prefix("E ")).next_back().or(lines().next()));
    }
    // A doctest's failure starts with a listing of its docstring.
    if failure.contains(">>> ")
        && let Some(start) =
            lines().position(|line| line == "Expected:" || line.starts_with("UNEXPECTED EXCEPTION"))
    {
        let said: Vec<&str> = lines()
            .skip(start)
            .take_while(|line| !line.ends_with("DocTestFailure") && !line.starts_with("Traceback"))
            .collect();
        return message_in([said.join(" ").as_str()]);
    }
    let is_heading = |line: &&str| line.starts_with("thread '") && line.contains("panicked at");
    if lines().all(|line| is_heading(&line)) {
        return message_in(lines());
    }
    message_in(lines().skip_while(is_heading))
}
