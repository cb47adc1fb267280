//! Turns the dictionary of typos into sorted text, which a hook need not load to start.

use std::path::Path;

fn main() -> std::io::Result<()> {
    let entries = typos_dict::WORD.map.entries();
    let mut lines: Vec<String> = entries
        .map(|(typo, fixes)| format!("{} {}", typo.into_inner().to_lowercase(), fixes.join(", ")))
        .collect();
    lines.sort();
    let out = std::env::var_os("OUT_DIR").ok_or(std::io::ErrorKind::NotFound)?;
    println!("cargo::rerun-if-changed=src/build.rs");
    std::fs::write(Path::new(&out).join("typos.txt"), lines.join("\n"))
}
