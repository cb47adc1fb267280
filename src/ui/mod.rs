//! Reports as text, JSON or HTML, progress and prompts. The only code that prints.

pub mod branch;
pub mod ci;
pub mod html;
mod output;
mod page;
mod progress;
mod shared_text;
mod terminal;
mod text;
mod walker;

pub use self::output::{AnyReport, Format, Output, print_protocol};
pub use self::terminal::{Terminal, tell_terminal};
pub use self::walker::{Choice, InteractiveReview};
