//! An agent's settings file, edited so that all but our own entries stays as it is written.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstRootNode};

use super::layout;
use crate::model::agent::Agent;

/// The part of a hook's command by which we recognise it as ours.
const HOOK_MARKER: &str = "anchors hook agent";
const WRONG_SHAPE: &str = "`hooks` is not a mapping from events to lists";

pub(super) struct Settings {
    agent: Agent,
    document: CstRootNode,
}

impl Settings {
    /// Refuses what the agent itself would refuse, since it would then run no hook.
    pub fn parse(agent: Agent, content: &str) -> Result<Self, String> {
        let content = content.trim_start_matches('\u{feff}');
        let options = ParseOptions {
            allow_comments: agent == Agent::Gemini,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let content = if content.trim().is_empty() { "{}\n" } else { content };
        let document = CstRootNode::parse(content, &options).map_err(|error| error.to_string())?;
        Ok(Self { agent, document })
    }

    /// The events on which our hook runs, whatever the tool.
    pub fn hooked_events(&self) -> Vec<&'static str> {
        let is_hooked = |event: &&str| {
            let entries = self.entries(event).map_or_default(|list| list.elements());
            entries.iter().any(|entry| !has_matcher(entry) && !our_handlers(entry).is_empty())
        };
        layout::events(self.agent).iter().copied().filter(is_hooked).collect()
    }

    /// Adds our hook to each event, and brings up to date those that have it. A command of the user's own stays.
    pub fn add_hooks(&self) -> Result<(), String> {
        let top = self.document.object_value_or_create().ok_or(WRONG_SHAPE)?;
        if layout::is_flat(self.agent) && top.get("version").is_none() {
            top.insert(0, "version", 1_u64.into());
        }
        let hooks = top.object_value_or_create("hooks").ok_or(WRONG_SHAPE)?;
        for event in layout::events(self.agent) {
            let list = hooks.array_value_or_create(event).ok_or(WRONG_SHAPE)?;
            let handlers: Vec<CstObject> = list.elements().iter().flat_map(our_handlers).collect();
            if handlers.is_empty() {
                list.append(layout::entry(self.agent, event));
            }
            for command in handlers.iter().filter_map(|handler| handler.get("command")) {
                if text_of(command.value()).is_some_and(|text| text.starts_with("git-anchors hook agent")) {
                    command.set_value(layout::command(self.agent).into());
                }
            }
        }
        Ok(())
    }

    /// Removes our handlers, and whatever held nothing else. Returns whether there were any.
    pub fn remove_hooks(&self) -> bool {
        let Some(hooks) = self.hooks() else { return false };
        let mut has_removed = false;
        for event in hooks.properties() {
            let Some(list) = event.array_value() else { continue };
            for entry in list.elements() {
                let ours = our_handlers(&entry);
                if ours.is_empty() {
                    continue;
                }
                has_removed = true;
                if ours.len() < handlers(&entry).len() {
                    ours.into_iter().for_each(CstObject::remove);
                } else if list.elements().len() > 1 {
                    entry.remove();
                } else {
                    event.remove();
                    break;
                }
            }
        }
        if has_removed
            && hooks.properties().is_empty()
            && let Some(property) = self.document.object_value().and_then(|top| top.get("hooks"))
        {
            property.remove();
        }
        has_removed
    }

    pub fn is_empty(&self) -> bool {
        let content: String = self.text().split_whitespace().collect();
        content == "{}" || (layout::is_flat(self.agent) && content == r#"{"version":1}"#)
    }

    pub fn text(&self) -> String {
        self.document.to_string()
    }

    fn hooks(&self) -> Option<CstObject> {
        self.document.object_value()?.object_value("hooks")
    }

    fn entries(&self, event: &str) -> Option<CstArray> {
        self.hooks()?.array_value(event)
    }
}

/// An entry is a handler itself, or a group of them.
fn handlers(entry: &CstNode) -> Vec<CstObject> {
    let Some(entry) = entry.as_object() else { return Vec::new() };
    match entry.array_value("hooks") {
        Some(group) => group.elements().iter().filter_map(CstNode::as_object).collect(),
        None => vec![entry],
    }
}

fn our_handlers(entry: &CstNode) -> Vec<CstObject> {
    let is_ours = |handler: &CstObject| {
        let command = handler.get("command").or_else(|| handler.get("bash"));
        command.and_then(|command| text_of(command.value())).is_some_and(|text| text.contains(HOOK_MARKER))
    };
    handlers(entry).into_iter().filter(is_ours).collect()
}

fn has_matcher(entry: &CstNode) -> bool {
    let matcher = entry.as_object().and_then(|entry| text_of(entry.get("matcher")?.value()));
    matcher.is_some_and(|matcher| !matches!(matcher.as_str(), "" | "*" | ".*"))
}

fn text_of(value: Option<CstNode>) -> Option<String> {
    value?.as_string_lit()?.decoded_value().ok()
}
