//! Writing a report to a file that the user named.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use crate::model::refusal::Kind;
use crate::system;

/// What each kind of report has near its start.
const MARKS: [&str; 2] =
    [r#"<meta name="generator" content="git anchors">"#, r#"<testsuites name="git anchors""#];

/// `flag` is easily taken for a switch, so that a source file follows it. Only an earlier report is replaced.
pub fn require_free(file: &Path, flag: &str) -> Result<()> {
    let Ok(found) = file.metadata() else { return Ok(()) };
    if found.is_file() {
        let mut start = Vec::new();
        std::fs::File::open(file)?.take(1024).read_to_end(&mut start)?;
        if start.is_empty() || MARKS.iter().any(|mark| start.contains_str(mark)) {
            return Ok(());
        }
    }
    let refusal =
        Kind::Usage.because(format!("{} is there already, and is no report of ours", file.display()));
    Err(refusal.suggest(format!("follow {flag} with the name of a new file")).into())
}

pub fn write(file: &Path, report: &str) -> Result<()> {
    system::replace_file(&std::path::absolute(file)?, report.as_bytes(), 0o644)
}
