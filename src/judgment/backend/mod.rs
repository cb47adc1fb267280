//! The ways to reach a model, behind one interface.

mod http;
mod interface;
mod program;
mod proxy;
mod wire;

use std::path::Path;

pub use self::interface::{Backend, Call, Destination, Usage};
use crate::model::policy::{Api, JudgeSettings};
use crate::system;

/// `user_url` is one that the user set outside the repository.
pub fn new(settings: &JudgeSettings, user_url: Option<String>, root: &Path) -> Box<dyn Backend> {
    let model = settings.model().to_owned();
    let api = match settings.api {
        Api::Openai => &wire::OPENAI,
        Api::Anthropic => &wire::ANTHROPIC,
        Api::Ollama => &wire::OLLAMA,
        Api::Claude => return Box::new(program::Claude { model }),
        Api::Codex => return Box::new(program::Codex { model }),
        Api::Command => {
            let script = settings.command.as_deref().unwrap_or_default().to_owned();
            return Box::new(program::Custom { model, script, root: root.to_owned() });
        }
    };

    let key = system::variable(api.key_variable);
    Box::new(http::Http::new(api, model, settings.url.clone(), user_url, key))
}
