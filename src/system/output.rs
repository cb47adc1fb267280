//! A command's output, in bounded memory.

use std::collections::VecDeque;

/// How much is kept of the start of an output, and as much again of its end.
const KEPT_BYTES: usize = 512 * 1024;

#[derive(Default)]
pub(super) struct BoundedOutput {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
}

impl BoundedOutput {
    pub fn push(&mut self, bytes: &[u8]) {
        let (start, end) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.start.len()));
        self.start.extend(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(KEPT_BYTES);
        self.end.drain(..excess);
        self.left_out += excess;
    }

    pub fn is_cut(&self) -> bool {
        self.left_out > 0
    }

    pub fn into_text(mut self) -> String {
        if self.is_cut() {
            self.start.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
