//! What is wrong with a document, and the way from its top to that place.

use crate::model::refusal::{Kind, Refusal};

/// One step from a document's top towards a value in it.
#[derive(Clone, Debug)]
pub enum Step {
    Key(String),
    Index(usize),
    /// As the last step, points at the key itself rather than at its value.
    Name,
}

/// What is wrong with a document, and where.
#[derive(Debug)]
pub struct DocumentError {
    /// The steps from the top of the document to what is wrong.
    pub(super) place: Vec<Step>,
    pub(super) refusal: Refusal,
}

impl DocumentError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: Vec::new(), refusal: Kind::SchemaViolation.because(message) }
    }

    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self::new(message).under(key)
    }

    /// Places the error inside the value of `key`.
    #[must_use]
    pub fn under(mut self, key: &str) -> Self {
        self.place.insert(0, Step::Key(key.to_owned()));
        self
    }

    /// Places the error inside an item of the list under the key `list`.
    #[must_use]
    pub fn in_item(mut self, list: &str, index: usize) -> Self {
        self.place.insert(0, Step::Index(index));
        self.under(list)
    }

    #[must_use]
    pub fn suggest(self, fix: impl Into<String>) -> Self {
        Self { refusal: self.refusal.suggest(fix), ..self }
    }

    #[must_use]
    pub fn choices<S: AsRef<str>>(self, given: &str, choices: impl IntoIterator<Item = S>) -> Self {
        Self { refusal: self.refusal.choices(given, choices), ..self }
    }
}

/// For input that has no lines to point at. `Document::refuse` adds the file and line.
impl From<DocumentError> for Refusal {
    fn from(error: DocumentError) -> Self {
        if error.refusal.suggestions.is_empty() {
            error.refusal.suggest("correct it and try again")
        } else {
            error.refusal
        }
    }
}
