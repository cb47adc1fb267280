//! Text that goes to a forge or into an artifact.

use super::page::visible;
use crate::model::secrets;
use crate::system;

/// Text without secrets, colours, or characters that XML forbids. A report may reach more people than the log.
pub(super) fn clean(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    let masked = secrets::mask(&plain, system::variables()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    masked.lines().map(visible).collect::<Vec<_>>().join("\n")
}
