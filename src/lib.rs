//! Gates, runs and reviews for git. `docs/architecture.md` explains the layers.
//!
//! The library exists for the binary, its tests and its benchmarks. It is not a stable API.

pub mod agent;
mod assent;
mod branch;
mod cache;
mod check;
mod ci;
pub mod cli;
mod dependencies;
mod exec;
mod git;
mod inbox;
mod install;
pub mod judgment;
mod ledger;
mod letter;
pub mod model;
mod project;
mod publish;
mod reviews;
mod runs;
mod system;
mod ui;
mod web;

pub use exec::read_test_report;

/// Property tests are quick, and try the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
