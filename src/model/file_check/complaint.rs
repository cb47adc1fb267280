//! What a built-in check has against a file.

use serde::{Deserialize, Serialize};

/// The first thing that is wrong with a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Complaint {
    pub line: Option<usize>,
    pub text: String,
}

impl Complaint {
    pub fn new(line: Option<usize>, text: impl Into<String>) -> Self {
        Self { line, text: text.into() }
    }

    /// About the line that holds the byte at `offset`.
    pub(super) fn at(content: &[u8], offset: usize, text: impl Into<String>) -> Self {
        let before = &content[..offset.min(content.len())];
        Self::new(Some(before.split(|byte| *byte == b'\n').count()), text)
    }
}
