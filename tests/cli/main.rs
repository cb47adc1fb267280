//! Every test drives the real binary and real git, in a scratch world with its own HOME.

mod harness;

mod agents;
mod assent;
mod backends;
mod blocked;
mod ci;
mod copy;
mod docs;
mod in_force;
mod install;
mod judgment;
mod ledger;
mod newcomer;
mod page;
mod passing;
mod policy;
mod reviews;
mod runs;
mod safety;
mod simulation;
mod trust;
