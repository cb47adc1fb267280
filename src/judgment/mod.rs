//! The judgment layer: a model's opinion, with checked citations and a budget.

mod answers;
mod backend;
mod budget;
mod builtin;
mod calibrate;
mod case;
mod citation;
mod enclosing;
mod judge;
mod prompt;
mod result;
mod standing;

pub use self::answers::read as read_answers;
pub use self::backend::Destination;
pub use self::builtin::rubric_text;
pub use self::calibrate::{Example, calibrate};
pub use self::case::{Case, Facts, cases};
pub use self::judge::Judge;
pub use self::prompt::{JudgePrompt, Section};
pub use self::result::JudgeResult;
pub use self::standing::{combine, decision_of, standing};
