//! What a check without a model finds in a text.

pub(super) struct Fault {
    /// In bytes from the start of the text.
    pub(super) offset: usize,
    pub(super) message: String,
}

impl Fault {
    pub(super) fn new(offset: usize, message: String) -> Self {
        Self { offset, message }
    }
}
