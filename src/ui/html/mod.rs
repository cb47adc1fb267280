//! Reports as HTML. `maud` escapes all text, and no page has a script.

mod map;
mod views;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use self::map::map;
pub use self::views::{assents, findings, reviews, runs};
use super::page::{DiffLine, visible};
use crate::model::path::RepoPath;
use crate::model::refusal::Refusal;

/// One page of the served site, or one section of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Assents,
    Runs,
    Map,
    Reviews,
    Findings,
}

impl View {
    pub const ALL: [Self; 5] = [Self::Assents, Self::Runs, Self::Map, Self::Reviews, Self::Findings];

    pub fn path(self) -> String {
        if self == Self::Assents { "/".to_owned() } else { format!("/{self:?}").to_lowercase() }
    }
}

/// What all pages share, and what links between them are made from.
pub struct Site {
    /// The repository's name.
    pub name: String,
    /// The access token that each link of a served site carries; `None` for a file that stands alone.
    pub token: Option<String>,
}

impl Site {
    pub fn link(&self, view: View, path: Option<&RepoPath>) -> String {
        let Some(token) = &self.token else { return format!("#{view:?}") };
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("token", token);
        if let Some(path) = path {
            query.append_pair("path", &path.to_string());
        }
        format!("{}?{}", view.path(), query.finish())
    }

    /// A whole HTML document. If it `reloads`, the browser fetches it again to show new requests.
    pub fn document(&self, sections: &[(View, Markup)], reloads: bool) -> String {
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="generator" content="git anchors";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy"
                        content="default-src 'none'; style-src 'unsafe-inline'";
                    @if reloads { meta http-equiv="refresh" content="3"; }
                    title { (self.name) " · git anchors" }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header {
                        span.brand { "git anchors " span.dim { (self.name) } }
                        (self.navigation(sections))
                    }
                    main {
                        @for (view, content) in sections {
                            section id=(format!("{view:?}")) { h1 { (format!("{view:?}")) } (content) }
                        }
                    }
                }
            }
        };
        document.into_string()
    }

    /// A served page links to every view, and a file only to the sections that it holds.
    fn navigation(&self, sections: &[(View, Markup)]) -> Markup {
        let views: Vec<View> = if self.token.is_some() {
            View::ALL.to_vec()
        } else {
            sections.iter().map(|(view, _)| *view).collect()
        };
        let current_view = match sections {
            [(only, _)] => Some(*only),
            _ => None,
        };
        html! {
            nav aria-label="Views" {
                @for view in views {
                    @let aria_current = (current_view == Some(view)).then_some("page");
                    a href=(self.link(view, None)) aria-current=[aria_current] { (format!("{view:?}")) }
                }
            }
        }
    }
}

pub fn problem(refusal: &Refusal) -> Markup {
    html! {
        article role="alert" {
            p.bad { (refusal.message) }
            @for suggestion in &refusal.suggestions { p { (suggestion) } }
        }
    }
}

fn badge(tone: &str, text: impl std::fmt::Display) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

fn diff(text: &str) -> Markup {
    html! {
        pre.diff tabindex="0" {
            @for line in text.lines() { span class=(diff_class(line)) { (visible(line)) "\n" } }
        }
    }
}

fn diff_class(line: &str) -> &'static str {
    match DiffLine::of(line) {
        DiffLine::Context => "context",
        DiffLine::File => "file",
        DiffLine::Hunk => "hunk",
        DiffLine::Added => "added",
        DiffLine::Removed => "removed",
    }
}
