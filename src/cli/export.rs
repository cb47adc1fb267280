//! Writing a report to a file that the user named.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use crate::model::refusal::Kind;
use crate::system;

/// What each kind of report has near its start.
const REPORT_MARKERS: [&str; 2] =
    [r#"<meta name="generator" content="git anchors">"#, r#"<testsuites name="git anchors""#];

/// Refuses to overwrite anything but an empty file or an earlier report.
///
/// A user who takes `flag` for a switch may follow it with the path of a source file.
pub fn require_overwritable(file: &Path, flag: &str) -> Result<()> {
    let Ok(metadata) = file.metadata() else { return Ok(()) };
    if metadata.is_file() && is_empty_or_report(file)? {
        return Ok(());
    }
    let refusal =
        Kind::Usage.because(format!("{} is there already, and is no report of ours", file.display()));
    Err(refusal.suggest(format!("follow {flag} with the name of a new file")).into())
}

fn is_empty_or_report(file: &Path) -> Result<bool> {
    let mut start = Vec::new();
    std::fs::File::open(file)?.take(1024).read_to_end(&mut start)?;
    Ok(start.is_empty() || REPORT_MARKERS.iter().any(|marker| start.contains_str(marker)))
}

pub fn write(file: &Path, report: &str) -> Result<()> {
    system::replace_file(&std::path::absolute(file)?, report.as_bytes(), 0o644)
}
