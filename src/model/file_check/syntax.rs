//! What the checks of syntax share, and the one that needs no more than its parser.

use super::Complaint;

/// The text of a file that must be in UTF-8, without its byte order mark.
pub(super) fn utf8(content: &[u8]) -> Result<&str, Complaint> {
    match str::from_utf8(content) {
        Ok(text) => Ok(text.strip_prefix('\u{feff}').unwrap_or(text)),
        Err(error) => Err(Complaint::at(content, error.valid_up_to(), "this is not UTF-8")),
    }
}

pub(super) fn check_toml(content: &[u8]) -> Result<(), Complaint> {
    let text = utf8(content)?;
    let Err(error) = toml::de::DeTable::parse(text) else { return Ok(()) };
    Err(Complaint::at(text.as_bytes(), error.span().map_or(0, |span| span.start), error.message()))
}
