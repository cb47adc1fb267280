//! Lines that should never be committed: git's conflict markers, and the headers of private keys.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;

use super::Complaint;
use crate::model::text;

/// A row of `=` also underlines a heading, so it counts only in a merge.
pub fn conflict_markers(content: &[u8], in_merge: bool) -> impl Iterator<Item = Complaint> {
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    let is_marker = move |line: &[u8]| {
        let is_middle = line.starts_with(b"======= ") || matches!(line, b"=======\n" | b"=======\r\n");
        line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ") || (in_merge && is_middle)
    };
    // One search rules out most files.
    let may_have_any = [b"<<<<<<< ", b">>>>>>> "].iter().any(|marker| content.contains_str(marker))
        || (in_merge && content.contains_str("======="));
    let content = if may_have_any { content } else { b"" };
    let markers = content.lines_with_terminator().enumerate().filter(move |(_, line)| is_marker(line));
    markers.map(|(index, line)| {
        Complaint::new(Some(index + 1), format!("the conflict marker {}", line[..7].as_bstr()))
    })
}

pub fn private_key(content: &[u8]) -> Option<Complaint> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = "(RSA |DSA |EC |OPENSSH |PGP |(SSH2 )?ENCRYPTED )?";
        Regex::new(&format!("BEGIN ({kinds}PRIVATE KEY|OpenVPN Static key V1)|PuTTY-User-Key-File-[23]"))
            .expect("the pattern is valid")
    });
    // Programs that read keys hold these very words.
    if text::is_data(content) {
        return None;
    }
    let content = text::of_file(content);
    let header = HEADER.find(&content)?;
    Some(Complaint::at(content.as_bytes(), header.start(), "a private key"))
}
