//! The processes that led to this one.

/// The command lines of our parent, its parent, and so on.
pub fn command_lines() -> impl Iterator<Item = Vec<String>> {
    let first = describe(std::os::unix::process::parent_id());
    std::iter::successors(first, |(parent, _)| (*parent > 1).then(|| describe(*parent))?)
        .map(|(_, words)| words)
}

/// A process's parent and its words.
#[cfg(target_os = "linux")]
fn describe(process: u32) -> Option<(u32, Vec<String>)> {
    let read = |file: &str| {
        Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{process}/{file}")).ok()?).into_owned())
    };
    let parent = read("status")?.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())?;
    Some((parent, read("cmdline")?.split_terminator('\0').map(str::to_owned).collect()))
}

#[cfg(not(target_os = "linux"))]
fn describe(process: u32) -> Option<(u32, Vec<String>)> {
    let listed = std::process::Command::new("/bin/ps")
        .args(["-ww", "-o", "ppid=,args=", "-p", &process.to_string()])
        .output()
        .ok()?;
    let listed = String::from_utf8_lossy(&listed.stdout);
    let mut words = listed.split_whitespace();
    Some((words.next()?.parse().ok()?, words.map(str::to_owned).collect()))
}
