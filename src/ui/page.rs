//! Styled lines, in which users' text cannot act on the terminal.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Effects, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const HINT: Style = AnsiColor::Cyan.on_default();

/// Text that is being built for a terminal, with its styles as ANSI escapes.
#[derive(Default)]
pub struct Page(pub String);

impl Page {
    /// Adds to the current line.
    pub fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        // Trailing spaces stay outside the style, so that `end` can trim them.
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
        let indent = " ".repeat(lead.chars().count());
        for (index, line) in text.lines().enumerate() {
            let prefix = if index == 0 { lead } else { &indent };
            self.put(style, prefix).line(style, line);
        }
    }

    /// A command's output, behind a bar so that it cannot pass for ours. Of its escapes, only colours are kept.
    pub fn quote(&mut self, output: &str) {
        let mut styles = anstream::adapter::WinconBytes::new();
        for line in output.trim_end().lines() {
            // A progress bar redraws its line after each `\r`. Only the last drawing is kept.
            let last_drawn = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line);
            self.put(DIM, "    │ ");
            for (style, text) in styles.extract_next(last_drawn.as_bytes()) {
                self.put(style.effects(style.get_effects().remove(Effects::HIDDEN)), text);
            }
            self.end();
        }
    }

    pub fn diff(&mut self, diff: &str) {
        for line in diff.lines() {
            self.line(style_in_diff(line), line);
        }
    }

    pub fn next_step(&mut self, step: impl Display) {
        self.put(BOLD, "Next: ").line(PLAIN, step);
    }
}

fn style_in_diff(line: &str) -> Style {
    const FILE_HEADERS: [&str; 4] = ["--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null"];

    if FILE_HEADERS.iter().any(|header| line.starts_with(header)) {
        return BOLD;
    }
    match line.as_bytes() {
        [b'@', ..] => HINT,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        _ => PLAIN,
    }
}

/// Spells out control characters, and those that reorder the text around them.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }

    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

fn needs_escape(c: char) -> bool {
    let is_bidi_control = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidi_control || (c.is_control() && c != '\t')
}
