//! The processes that led to this one.

struct Process {
    parent_id: u32,
    command_line: Vec<String>,
}

/// The command lines of our parent, its parent, and so on.
pub fn command_lines() -> impl Iterator<Item = Vec<String>> {
    let parent = read_process(std::os::unix::process::parent_id());
    std::iter::successors(parent, parent_of).map(|process| process.command_line)
}

/// Stops short of `init`.
fn parent_of(process: &Process) -> Option<Process> {
    if process.parent_id <= 1 {
        return None;
    }
    read_process(process.parent_id)
}

#[cfg(target_os = "linux")]
fn read_process(id: u32) -> Option<Process> {
    let read = |file: &str| {
        let bytes = std::fs::read(format!("/proc/{id}/{file}")).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let parent_id =
        read("status")?.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())?;
    let command_line = read("cmdline")?.split_terminator('\0').map(str::to_owned).collect();
    Some(Process { parent_id, command_line })
}

#[cfg(not(target_os = "linux"))]
fn read_process(id: u32) -> Option<Process> {
    let column = |name: &str| {
        let output =
            std::process::Command::new("/bin/ps").args(["-ww", "-o", name, "-p", &id.to_string()]).output();
        Some(String::from_utf8_lossy(&output.ok()?.stdout).trim().to_owned())
    };
    // `ps` joins the arguments with spaces, and the program's own path may hold one.
    let first = column("ppid=,comm=")?;
    let (parent_id, program) = first.split_once(' ')?;
    let program = program.trim();
    let line = column("args=")?;
    let arguments = line.strip_prefix(program).or_else(|| Some(line.split_once(' ')?.1)).unwrap_or_default();
    let command_line = [program].into_iter().chain(arguments.split_whitespace()).map(str::to_owned).collect();
    Some(Process { parent_id: parent_id.parse().ok()?, command_line })
}
