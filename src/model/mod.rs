//! Clauses, policy, records, standing and reports. Nothing here does I/O.

pub mod actor;
pub mod agent;
pub mod ci;
pub mod clause;
pub mod console;
pub mod content;
pub mod document;
pub mod excerpt;
pub mod finding;
pub mod globs;
pub mod id;
pub mod lineage;
pub mod message;
pub mod path;
pub mod policy;
pub mod push;
pub mod record;
pub mod refusal;
pub mod report;
pub mod run;
pub mod script;
pub mod secrets;
pub mod shell;
pub mod suite;
pub mod text;
pub mod trust;
