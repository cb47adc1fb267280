//! What a command gives back, whichever kind of report it makes.

use anyhow::Result;

use crate::model::report::RunReport;
use crate::ui::{AnyReport, Format};

pub(super) type Answer = Result<Box<dyn AnyReport>>;

/// An agent reads an envelope, and pays for each word.
pub(super) fn shown_run(report: Result<RunReport>, format: Format) -> Answer {
    shown(if format == Format::Json { report.map(RunReport::shortened) } else { report })
}

pub(super) fn shown(report: Result<impl AnyReport + 'static>) -> Answer {
    Ok(Box::new(report?))
}
