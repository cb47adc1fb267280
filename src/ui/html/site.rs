//! The views, and links between them.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use maud::{Markup, html};
use regex::Regex;

use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::ui::page::visible;

/// A text with more words that look like paths than this has the rest left as they are.
const MAX_LINKS_IN_TEXT: usize = 200;

/// One address of the served site, or a place in the exported file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Report,
    Reviews,
    Findings,
    Runs,
    Map,
    File,
    Finding,
    Run,
    Gate,
    Find,
    /// Leads on to the next file to read.
    Next,
    /// What the script asks for, to learn of new requests.
    Waiting,
}

impl View {
    pub const MAIN: [Self; 5] = [Self::Report, Self::Reviews, Self::Findings, Self::Runs, Self::Map];

    pub fn at(path: &str) -> Option<Self> {
        let others =
            [Self::File, Self::Finding, Self::Run, Self::Gate, Self::Find, Self::Next, Self::Waiting];
        Self::MAIN.into_iter().chain(others).find(|view| view.path() == path)
    }

    pub fn title(self) -> String {
        format!("{self:?}")
    }

    fn path(self) -> String {
        if self == Self::Report { "/".to_owned() } else { format!("/{self:?}").to_lowercase() }
    }
}

/// What a link calls the worktree at `top`.
pub fn worktree_key(top: &std::path::Path) -> Digest {
    Digest::of_bytes(top.as_os_str().as_encoded_bytes())
}

/// What links are made from.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The repository's name.
    pub name: &'a str,
    /// The access token that each link of a served site carries; `None` for a file that stands alone.
    pub token: Option<&'a str>,
    /// The key of the worktree, unless it is the one that the server was started in.
    pub worktree: Option<Digest>,
    /// Whether the worktree has such a file.
    pub has_file: &'a dyn Fn(&RepoPath) -> bool,
}

/// An address. In an exported file, it is that of the element with [`Link::id`].
#[derive(Clone)]
pub struct Link {
    view: View,
    /// The token and the worktree. Empty in an exported file.
    access: Vec<(&'static str, String)>,
    fields: Vec<(&'static str, String)>,
    line: Option<usize>,
}

impl Link {
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.fields.push((name, value.to_string()));
        self
    }

    #[must_use]
    pub fn at_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }

    pub(super) fn is_served(&self) -> bool {
        !self.access.is_empty()
    }

    pub(super) fn id(&self) -> String {
        match self.fields.first() {
            Some((_, value)) => format!("{}-{}", self.view.title(), Digest::of(value).short()),
            None => self.view.title(),
        }
    }

    /// For a form that is sent with GET, which drops the query of its action.
    pub(super) fn hidden_fields(&self) -> Markup {
        html! { @for (name, value) in &self.access { input type="hidden" name=(name) value=(value); } }
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.is_served() {
            return write!(f, "#{}", self.id());
        }
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.access.iter().chain(&self.fields))
            .finish();
        write!(f, "{}?{query}", self.view.path())?;
        match self.line {
            Some(line) => write!(f, "#L{line}"),
            None => Ok(()),
        }
    }
}

impl Site<'_> {
    pub fn is_served(&self) -> bool {
        self.token.is_some()
    }

    pub fn link(&self, view: View) -> Link {
        let mut access = Vec::new();
        if let Some(token) = self.token {
            access.push(("token", token.to_owned()));
            access.extend(self.worktree.map(|key| ("worktree", key.short())));
        }
        Link { view, access, fields: Vec::new(), line: None }
    }

    pub fn link_to_file(&self, path: &RepoPath) -> Link {
        self.link(View::File).with("path", path)
    }

    pub(super) fn file(&self, path: &RepoPath, line: Option<usize>) -> Markup {
        html! { a.path href=(self.link_to_file(path).at_line(line)) { (path) @if let Some(line) = line { ":" (line) } } }
    }

    pub(super) fn gate(&self, name: &str) -> Markup {
        html! { a.name href=(self.link(View::Gate).with("name", name)) { (name) } }
    }

    /// Someone's text or a program's output, in which each `path` or `path:line` of the worktree is a link.
    pub(super) fn linked(&self, text: &str) -> Markup {
        static PLACE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"([\w@./+-]*[./][\w@+-]+)(?::(\d+))?").expect("it is valid"));

        let lines: Vec<_> = text.lines().map(visible).collect();
        let text = lines.join("\n");
        let mut pieces = Vec::new();
        let mut position = 0;
        for found in PLACE.captures_iter(&text).take(MAX_LINKS_IN_TEXT) {
            let Some(path) =
                RepoPath::default().resolve(found[1].as_bytes()).filter(|path| (self.has_file)(path))
            else {
                continue;
            };
            let line = found.get(2).and_then(|line| line.as_str().parse().ok());
            let whole = found.get_match();
            pieces.push(html! { (text[position..whole.start()]) a href=(self.link_to_file(&path).at_line(line)) { (whole.as_str()) } });
            position = whole.end();
        }
        html! { @for piece in pieces { (piece) } (text[position..]) }
    }
}
