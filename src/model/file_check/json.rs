//! JSON as Python reads it, which allows `NaN` and `Infinity`. No object may have a key twice.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::Complaint;
use crate::model::text;

pub(super) fn check(content: &[u8]) -> Result<(), Complaint> {
    let original = text::of_file(content);
    let is_utf16 = content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff");
    // Decoding makes a copy of UTF-8 only if it has to replace a byte.
    if !is_utf16 && matches!(original, Cow::Owned(_)) {
        super::syntax::utf8(content)?;
    }
    if let Err(error) = serde_json::from_str::<IgnoredAny>(&original) {
        // `[]` is valid in the same places as these words, inside a string too. `null` would make `\NaN` valid.
        let standard = original.replace("NaN", "[]").replace("-Infinity", "[]").replace("Infinity", "[]");
        if serde_json::from_str::<IgnoredAny>(&standard).is_err() {
            return Err(Complaint::new(Some(error.line()), error.to_string()));
        }
    }
    check_keys(&original)
}

/// `json` is valid, so a string is a key if a colon follows it.
fn check_keys(json: &str) -> Result<(), Complaint> {
    let bytes = json.as_bytes();
    let mut open_objects: Vec<HashSet<Cow<str>>> = Vec::new();
    let mut last_string = 0..0;
    let mut offset = 0;
    while let Some(byte) = bytes.get(offset) {
        match byte {
            b'{' => open_objects.push(HashSet::new()),
            b'}' => drop(open_objects.pop()),
            b'"' => {
                last_string = offset..closing_quote(bytes, offset) + 1;
                offset = last_string.end - 1;
            }
            b':' => {
                let quoted = &json[last_string.clone()];
                if open_objects.last_mut().is_some_and(|keys| !keys.insert(unquoted(quoted))) {
                    let problem = format!("the key {} is there twice", text::shorten(quoted, 100));
                    return Err(Complaint::at(bytes, offset, problem));
                }
            }
            _ => {}
        }
        offset += 1;
    }
    Ok(())
}

fn closing_quote(bytes: &[u8], opening: usize) -> usize {
    let mut offset = opening + 1;
    while offset + 1 < bytes.len() && bytes[offset] != b'"' {
        offset += if bytes[offset] == b'\\' { 2 } else { 1 };
    }
    offset
}

fn unquoted(quoted: &str) -> Cow<'_, str> {
    if quoted.contains('\\')
        && let Ok(text) = serde_json::from_str::<String>(quoted)
    {
        return text.into();
    }
    quoted[1..quoted.len() - 1].into()
}
