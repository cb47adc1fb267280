//! Spares each start of a hook some of the loader's work.

use std::path::Path;

fn main() -> std::io::Result<()> {
    // Loading at a fixed address saves about a third of the time to start.
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // A kernel that caches the file in large pieces can then map each in one step.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=0x200000");
        // With the unwinder built in, there is one shared library less to load.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive");
    }
    // The dictionary of typos becomes sorted text.
    let entries = typos_dict::WORD.map.entries();
    let mut lines: Vec<String> = entries
        .map(|(typo, fixes)| format!("{} {}", typo.into_inner().to_lowercase(), fixes.join(", ")))
        .collect();
    lines.sort();
    let out = std::env::var_os("OUT_DIR").ok_or(std::io::ErrorKind::NotFound)?;
    println!("cargo::rerun-if-changed=src/build.rs");
    std::fs::write(Path::new(&out).join("typos.txt"), lines.join("\n"))
}
