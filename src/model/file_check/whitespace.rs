//! White space at the ends of lines and of files.

use bstr::ByteSlice;

use super::Complaint;
use crate::model::file_type::extension;
use crate::model::path::RepoPath;

const WHITE_SPACE: &[u8] = b" \t\n\r\x0b\x0c";
/// In Markdown, a line that ends in this is followed by a line break.
const MARKDOWN_BREAK: &[u8] = b"  ";

#[derive(Clone, Debug, clap::Args)]
pub struct TrailingWhitespace {
    #[arg(long, value_delimiter = ',')]
    markdown_linebreak_ext: Vec<String>,
    #[arg(long)]
    chars: Option<String>,
}

/// A line without the white space that is to go.
struct TrimmedLine<'a> {
    text: &'a [u8],
    markdown_break: &'a [u8],
    end: &'a [u8],
}

impl TrimmedLine<'_> {
    fn len(&self) -> usize {
        self.text.len() + self.markdown_break.len() + self.end.len()
    }
}

impl TrailingWhitespace {
    pub(super) fn complaint(&self, path: &RepoPath, content: &[u8]) -> Option<Complaint> {
        let keeps_breaks = self.keeps_breaks_in(path);
        let mut lines = content.lines_with_terminator();
        let index = lines.position(|line| self.trim(line, keeps_breaks).len() != line.len())?;
        Some(Complaint::new(Some(index + 1), "white space at the end of the line"))
    }

    pub(super) fn fixed(&self, path: &RepoPath, content: &[u8]) -> Vec<u8> {
        let keeps_breaks = self.keeps_breaks_in(path);
        let mut fixed = Vec::with_capacity(content.len());
        for line in content.lines_with_terminator() {
            let TrimmedLine { text, markdown_break, end } = self.trim(line, keeps_breaks);
            fixed.extend([text, markdown_break, end].concat());
        }
        fixed
    }

    fn keeps_breaks_in(&self, path: &RepoPath) -> bool {
        self.markdown_linebreak_ext.iter().any(|wanted| {
            wanted == "*" || wanted.trim_start_matches('.').as_bytes().eq_ignore_ascii_case(extension(path))
        })
    }

    fn trim<'a>(&self, line: &'a [u8], keeps_breaks: bool) -> TrimmedLine<'a> {
        let text = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line);
        let end = &line[text.len()..];
        let unwanted = self.chars.as_ref().map_or(WHITE_SPACE, String::as_bytes);
        match text.strip_suffix(MARKDOWN_BREAK) {
            Some(text) if keeps_breaks && !trim_end(text, WHITE_SPACE).is_empty() => {
                TrimmedLine { text: trim_end(text, unwanted), markdown_break: MARKDOWN_BREAK, end }
            }
            _ => TrimmedLine { text: trim_end(text, unwanted), markdown_break: b"", end },
        }
    }
}

fn trim_end<'a>(text: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    let last = text.iter().rposition(|byte| !unwanted.contains(byte));
    &text[..last.map_or(0, |index| index + 1)]
}

pub(super) fn end_complaint(content: &[u8]) -> Option<Complaint> {
    let text = trim_end(content, b"\r\n");
    match &content[text.len()..] {
        b"" if text.is_empty() => None,
        b"" => Some(Complaint::new(None, "no line end at the end of the file")),
        b"\n" | b"\r\n" | b"\r" if !text.is_empty() => None,
        _ => Some(Complaint::new(None, "blank lines at the end of the file")),
    }
}

pub(super) fn with_one_line_end(content: &[u8]) -> Vec<u8> {
    let text = trim_end(content, b"\r\n");
    if text.is_empty() {
        return Vec::new();
    }
    let end: &[u8] = match &content[text.len()..] {
        [b'\r', b'\n', ..] => b"\r\n",
        [b'\r', ..] => b"\r",
        // An LF would give this file mixed line ends.
        [] if text.lines_with_terminator().next().is_some_and(|line| line.ends_with(b"\r\n")) => b"\r\n",
        _ => b"\n",
    };
    [text, end].concat()
}

#[derive(Clone, Debug, clap::Args)]
pub struct MixedLineEnding {
    #[arg(long, short, default_value = "auto")]
    fix: WantedEnding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum WantedEnding {
    /// The one that the file has most often.
    Auto,
    /// The same, but nothing is fixed.
    No,
    Cr,
    Crlf,
    Lf,
}

impl MixedLineEnding {
    pub(super) fn has_fix(&self) -> bool {
        self.fix != WantedEnding::No
    }

    pub(super) fn complaint(&self, content: &[u8]) -> Option<Complaint> {
        if content.find_byte(b'\r').is_none() && !matches!(self.fix, WantedEnding::Cr | WantedEnding::Crlf) {
            return None;
        }
        let wanted = self.ending_for(content);
        let (index, (_, end)) =
            lines(content).enumerate().find(|(_, (_, end))| !end.is_empty() && *end != wanted)?;
        Some(Complaint::new(
            Some(index + 1),
            format!("the line ends in {}, not in {}", name_of(end), name_of(wanted)),
        ))
    }

    pub(super) fn fixed(&self, content: &[u8]) -> Vec<u8> {
        let wanted = self.ending_for(content);
        lines(content).flat_map(|(text, _)| [text, wanted]).flatten().copied().collect()
    }

    fn ending_for(&self, content: &[u8]) -> &'static [u8] {
        match self.fix {
            WantedEnding::Cr => b"\r",
            WantedEnding::Crlf => b"\r\n",
            WantedEnding::Lf => b"\n",
            WantedEnding::Auto | WantedEnding::No => {
                // Of equally frequent ones, the last in this list wins.
                let endings: [&[u8]; 3] = [b"\r", b"\r\n", b"\n"];
                let count = |ending: &&[u8]| lines(content).filter(|(_, end)| end == ending).count();
                endings.into_iter().max_by_key(count).unwrap_or(b"\n")
            }
        }
    }
}

/// The text and the end of each line. Here a CR alone ends a line too.
fn lines(mut content: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        if content.is_empty() {
            return None;
        }
        let (text, rest) = content.split_at(content.find_byteset(b"\r\n").unwrap_or(content.len()));
        let (end, rest) = rest.split_at(if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) });
        content = rest;
        Some((text, end))
    })
}

fn name_of(ending: &[u8]) -> &'static str {
    match ending {
        b"\r\n" => "CRLF",
        b"\r" => "CR",
        _ => "LF",
    }
}
