//! The cache of commands that passed.

mod environment;
mod key;
mod store;

pub use self::key::{CacheKeys, CommandInput};
pub use self::store::{CachedPass, ResultCache};
