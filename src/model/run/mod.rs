//! Runs: a frozen goal, and criteria that must be proven before it closes.

mod fold;
mod rules;
mod slug;
mod spec;
mod standing;
#[cfg(test)]
mod tests;
mod variables;

pub use self::rules::ChangeMatch;
pub use self::slug::Slug;
pub use self::spec::{AmendBody, AnchorBody, CriterionSpec, Proof, Rigor};
pub use self::standing::{Criterion, Run, Status};
