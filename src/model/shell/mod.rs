//! Shell scripts: their structure, and the checks that keep one from hiding a failure.

mod calls;
mod checks;
mod idioms;
mod parser;
mod program;
mod syntax;
mod words;

pub use self::calls::{Call, base_name, calls};
pub use self::checks::Dialect;
pub use self::parser::parse;
pub use self::program::{ScriptFault, ShellProgram};
pub use self::syntax::{Statement, invocations};
