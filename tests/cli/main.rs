//! Every test drives the real binary and real git, in a scratch world with its own HOME.

mod harness;

mod agent;
mod agents;
mod assent;
mod backends;
mod blocked;
mod cache;
mod ci;
mod copy;
mod dependencies;
mod docs;
mod fixes;
mod forges;
mod history;
mod in_force;
mod install;
mod judgment;
mod kept;
mod ledger;
mod newcomer;
mod page;
mod passing;
mod policy;
mod publishing;
mod report;
mod reviews;
mod runs;
mod safety;
mod scripts;
mod simulation;
mod stop;
mod test_suites;
mod trust;
mod upgrade;
