//! Timing commands side by side.

use std::process::Command;
use std::time::Instant;

use crate::world::Repo;

const ROUNDS: usize = 21;

#[derive(Clone, Copy)]
pub struct Timing {
    /// The first round, which finds no cache of ours for its work.
    pub first: f64,
    pub median: f64,
}

/// Milliseconds that a command takes to succeed.
#[track_caller]
pub fn time(command: &mut Command) -> f64 {
    let start = Instant::now();
    let output = command.output().unwrap();
    let took = start.elapsed().as_secs_f64() * 1000.0;
    assert!(
        output.status.success(),
        "{command:?}\n{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
    took
}

/// Gives each contender a turn in each round. `turn` prepares, times and checks one.
pub fn interleave<T>(contenders: &[T], mut turn: impl FnMut(&T) -> f64) -> Vec<Timing> {
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 0..=ROUNDS {
        for at in (0..contenders.len()).map(|at| (at + round) % contenders.len()) {
            times[at].push(turn(&contenders[at]));
        }
    }
    let timing = |mut times: Vec<f64>| {
        let first = times.remove(0);
        times.sort_by(f64::total_cmp);
        Timing { first, median: times[ROUNDS / 2] }
    };
    times.into_iter().map(timing).collect()
}

/// Milliseconds and peak megabytes of a script, its children included.
pub fn time_and_memory(repo: &Repo, script: &str) -> (f64, f64) {
    let file = repo.outside("memory");
    let took =
        time(&mut repo.command(&["time", "-f", "%M", "-o", file.to_str().unwrap(), "sh", "-c", script]));
    (took, std::fs::read_to_string(file).unwrap().trim().parse::<f64>().unwrap() / 1024.0)
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}

/// Text that no earlier call gave.
pub fn fresh() -> String {
    static NEXT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    format!("edit {}\n", NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
}
