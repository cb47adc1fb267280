//! What stands around every view: the head, the navigation, the style and the script.

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest as _, Sha256};

use super::{Site, View};
use crate::model::id::Digest;

const SCRIPT: &str = include_str!("page.js");
const STYLE: &str = include_str!("style.css");

/// Nothing may be loaded, and no script but our own may run.
pub fn content_policy() -> String {
    let hash = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT));
    format!(
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'; connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
}

pub struct Frame<'a> {
    pub site: Site<'a>,
    pub title: &'a str,
    /// Those that the navigation lists, and the one among them that this page belongs to.
    pub views: &'a [View],
    pub current: Option<View>,
    pub branch: Option<String>,
    pub other_worktrees: Vec<OtherWorktree>,
    /// What was just recorded.
    pub notice: Option<String>,
}

pub struct OtherWorktree {
    pub key: Digest,
    pub name: String,
}

impl Frame<'_> {
    pub fn around(&self, content: &Markup) -> String {
        let site = &self.site;
        let waiting = site.is_served().then(|| site.link(View::Waiting));
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="generator" content="git anchors";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(content_policy());
                    title { (self.title) " · " (site.name) }
                    style { (PreEscaped(STYLE)) }
                }
                body data-waiting=[waiting] {
                    header { (self.place()) (self.navigation()) @if site.is_served() { (self.file_search()) } }
                    main {
                        @if let Some(notice) = &self.notice { p.notice role="status" { (notice) } }
                        (content)
                    }
                    @if site.is_served() { aside #news role="status" hidden { a href=(site.link(View::Report)) {} } }
                    script type="module" { (PreEscaped(SCRIPT)) }
                }
            }
        };
        document.into_string()
    }

    fn place(&self) -> Markup {
        let label = html! { strong { (self.site.name) } @if let Some(branch) = &self.branch { " " span.dim { (branch) } } };
        html! {
            @if self.other_worktrees.is_empty() {
                span.place { (label) }
            } @else {
                details.place {
                    summary title="Other worktrees" { (label) }
                    div.menu {
                        @for other in &self.other_worktrees {
                            a href=(Site { worktree: Some(other.key), ..self.site }.link(View::Report)) { (other.name) }
                        }
                    }
                }
            }
        }
    }

    fn navigation(&self) -> Markup {
        html! {
            nav aria-label="Views" {
                @for view in self.views {
                    @let aria_current = (self.current == Some(*view)).then_some("page");
                    a href=(self.site.link(*view)) aria-current=[aria_current] { (view.title()) }
                }
            }
        }
    }

    fn file_search(&self) -> Markup {
        let link = self.site.link(View::Find);
        html! {
            form #find role="search" action=(link) {
                (link.hidden_fields())
                input type="search" name="text" placeholder="Find a file  /" aria-label="Find a file" autocomplete="off";
                div.menu hidden {}
            }
        }
    }
}
