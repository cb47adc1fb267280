//! `anchors` is another name for the `git-anchors` beside it.

use std::os::unix::process::CommandExt;

fn main() -> std::io::Result<()> {
    let program = std::env::current_exe()?.canonicalize()?.with_file_name("git-anchors");
    Err(std::process::Command::new(program).args(std::env::args_os().skip(1)).exec())
}
