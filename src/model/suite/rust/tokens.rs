//! Rust source as tokens.

use std::ops::Range;

/// The index after the token at `start`, or after its closing bracket if it opens one.
pub fn after_group(texts: &[&str], start: usize) -> usize {
    let mut open = 0_usize;
    for (index, text) in texts.iter().enumerate().skip(start) {
        match *text {
            "(" | "[" | "{" => open += 1,
            ")" | "]" | "}" => open = open.saturating_sub(1),
            _ => {}
        }
        if open == 0 {
            return index + 1;
        }
    }
    texts.len()
}

/// Words, literals and single punctuation marks, without comments.
pub fn tokens(source: &str) -> Vec<Range<usize>> {
    let mut tokens = Vec::new();
    let mut position = 0;
    while let Some(first) = source[position..].chars().next() {
        let rest = &source[position..];
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => comment_length(rest),
            '"' => quoted_length(rest, '"'),
            // Else it is a lifetime.
            '\'' if rest.starts_with("'\\") || rest.chars().nth(2) == Some('\'') => quoted_length(rest, '\''),
            _ if first.is_alphanumeric() || first == '_' => word_length(rest),
            _ => first.len_utf8(),
        };
        if !first.is_whitespace() && first != '\u{feff}' && !rest.starts_with("//") && !rest.starts_with("/*")
        {
            tokens.push(position..position + length);
        }
        position += length;
    }
    tokens
}

fn comment_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut depth = 0;
    let mut index = 0;
    while index + 1 < bytes.len() {
        match &bytes[index..index + 2] {
            b"/*" => depth += 1,
            b"*/" if depth == 1 => return index + 2,
            b"*/" => depth -= 1,
            _ => {
                index += 1;
                continue;
            }
        }
        index += 2;
    }
    text.len()
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return index + 1;
        }
        if character == '\\' {
            characters.next();
        }
    }
    text.len()
}

/// A word, or a raw string that starts like one.
fn word_length(text: &str) -> usize {
    let length = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    if !["r", "br", "cr"].contains(&&text[..length]) {
        return length;
    }
    let after_hashes = text[length..].trim_start_matches('#');
    let Some(content) = after_hashes.strip_prefix('"') else { return length };
    let closer = format!("\"{}", &text[length..text.len() - after_hashes.len()]);
    content.find(&closer).map_or(text.len(), |end| text.len() - content.len() + end + closer.len())
}
