//! Styled lines, in which users' text cannot act on the terminal.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const HINT: Style = AnsiColor::Cyan.on_default();

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    /// Adds to the current line.
    pub fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        // Spaces at the end stay outside the style, where the end of the line can drop them.
        let text = text.to_string();
        let (words, spaces) = text.split_at(text.trim_end_matches(' ').len());
        let style = if words.is_empty() { PLAIN } else { style };
        let _ = write!(self.0, "{style}{}{style:#}{spaces}", visible(words));
        self
    }

    /// Ends the current line.
    pub fn end(&mut self) {
        self.0.truncate(self.0.trim_end_matches(' ').len());
        self.0.push('\n');
    }

    pub fn line(&mut self, style: Style, text: impl Display) {
        self.put(style, text).end();
    }

    /// Several lines, the first after `lead` and the others indented as far.
    pub fn paragraph(&mut self, lead: &str, style: Style, text: &str) {
        for (at, line) in text.lines().enumerate() {
            self.put(style, if at == 0 { lead.to_owned() } else { " ".repeat(lead.chars().count()) })
                .line(style, line);
        }
    }

    /// A command's output, behind a bar so that it cannot pass for ours.
    pub fn quote(&mut self, output: &str) {
        for line in output.trim_end().lines() {
            let last_drawn = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line);
            self.put(DIM, "    │ ").line(PLAIN, anstream::adapter::strip_str(last_drawn));
        }
    }

    pub fn diff(&mut self, diff: &str) {
        for line in diff.lines() {
            self.line([PLAIN, BOLD, HINT, GOOD, BAD][DiffLine::of(line) as usize], line);
        }
    }

    pub fn next_step(&mut self, step: impl Display) {
        self.put(BOLD, "Next: ").line(PLAIN, step);
    }
}

#[derive(Clone, Copy)]
pub enum DiffLine {
    Context,
    File,
    Hunk,
    Added,
    Removed,
}

impl DiffLine {
    pub fn of(line: &str) -> Self {
        match line.as_bytes() {
            _ if ["--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null"]
                .iter()
                .any(|start| line.starts_with(start)) =>
            {
                Self::File
            }
            [b'@', ..] => Self::Hunk,
            [b'+', ..] => Self::Added,
            [b'-', ..] => Self::Removed,
            _ => Self::Context,
        }
    }
}

/// Spells out control characters, and those that reorder the text around them.
pub fn visible(text: &str) -> std::borrow::Cow<'_, str> {
    let acts = |c: char| {
        (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    text.chars()
        .map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect::<String>()
        .into()
}
