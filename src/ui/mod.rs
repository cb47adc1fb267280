//! Reports as text, JSON or HTML, progress and prompts. The only code that prints.

pub mod ci;
pub mod html;
mod output;
mod page;
mod terminal;
mod text;

pub use self::output::{Format, Output, Shown, print_protocol};
pub use self::terminal::{Choice, Terminal, Walker, tell_terminal};
