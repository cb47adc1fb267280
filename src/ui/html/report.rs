//! A branch's report, the files that the branch has changed, and one gate.

use maud::{Markup, html};

use super::{Site, View, badge};
use crate::model::path::RepoPath;
use crate::model::policy::FILE_NAMES;
use crate::model::report::{BranchGate, BranchReport, State};
use crate::model::text::{counted, shell_word, variant_name};
use crate::ui::branch::{Line, LineKind, Mark, Span, Thing, lines};

const SHOWN_FILES: usize = 300;

/// A file that differs between the base and the worktree.
pub struct ChangedFile {
    pub path: RepoPath,
    pub verb: &'static str,
    pub is_committed: bool,
    pub is_due: bool,
}

pub fn report(site: &Site, report: &BranchReport) -> Markup {
    html! {
        article.report {
            @for Line { kind, spans } in lines(report) {
                @let content = html! { @for part in &spans { (span(site, part)) } };
                @match kind {
                    LineKind::Title => h2 { (content) },
                    LineKind::Heading => h3 { (content) },
                    LineKind::Item(mark) => p.item { (symbol(mark)) span { (content) } },
                    LineKind::Detail => p.detail { (content) },
                    LineKind::Note => p.dim { (content) },
                }
            }
        }
    }
}

fn symbol(mark: Mark) -> Markup {
    let (tone, symbol) = match mark {
        Mark::Good => ("good", "✓"),
        Mark::Bad => ("bad", "✗"),
        Mark::Warning => ("warn", "!"),
        Mark::Open => ("dim", "–"),
    };
    html! { b class=(tone) { (symbol) } }
}

fn span(site: &Site, span: &Span) -> Markup {
    let path_of = |name: &str| serde_json::from_value(name.into()).unwrap_or_default();
    html! {
        @match span {
            Span::Own(text) => (text),
            Span::Quoted(text) => (site.linked(text)),
            Span::Code(text) => code { (site.linked(text)) },
            Span::Name(Thing::Gate, name) => (site.gate(name)),
            Span::Name(Thing::Run, name) => a.name href=(site.link(View::Run).with("name", name)) { (name) },
            Span::Name(Thing::File, name) => (site.file(&path_of(name), None)),
            Span::Name(Thing::Setting, name) => a.name href=(site.link_to_file(&policy_file(site)).with("since", "base")) { (name) },
            Span::Finding { id, title } => a href=(site.link(View::Finding).with("id", id)) { (title) },
        }
    }
}

fn policy_file(site: &Site) -> RepoPath {
    FILE_NAMES
        .map(RepoPath::new)
        .into_iter()
        .find(site.has_file)
        .unwrap_or_else(|| RepoPath::new(FILE_NAMES[0]))
}

pub fn changed_files(site: &Site, files: &[ChangedFile]) -> Markup {
    let due = files.iter().filter(|file| file.is_due).count();
    html! {
        @if !files.is_empty() {
            article {
                div.row {
                    h2 { (counted(files.len(), "changed file")) }
                    @if due > 0 { a.button.main href=(site.link(View::Next)) { "Review " (counted(due, "file")) } }
                }
                @if files.iter().any(|file| !file.is_committed) {
                    p.dim { "The report above is about the last commit. These are the files as they are now." }
                }
                ul.list {
                    @for file in files.iter().take(SHOWN_FILES) {
                        li.row {
                            (site.file(&file.path, None))
                            span {
                                span.dim { (file.verb) } " "
                                @if !file.is_committed { (badge("", "not committed")) " " }
                                @if file.is_due { (badge("warn", "to review")) }
                            }
                        }
                    }
                }
                @if files.len() > SHOWN_FILES { p.dim { "And " (files.len() - SHOWN_FILES) " more." } }
            }
        }
    }
}

/// A gate or a grant. `standing` is how the last commit stands with it.
pub fn gate(
    site: &Site,
    name: &str,
    definition: &str,
    is_reviewed: bool,
    standing: &[&BranchGate],
) -> Markup {
    html! {
        article id=(site.link(View::Gate).with("name", name).id()) {
            h2 { (name) }
            @for gate in standing {
                @let tone = match gate.state {
                    State::Passed => "good",
                    State::Failed | State::Error => "bad",
                    State::Pending | State::Overruled => "warn",
                    State::Skipped => "",
                };
                p { "At the last commit: " (badge(tone, variant_name(gate.state))) " " (site.linked(&gate.summary)) }
                @for detail in &gate.details { p.detail.text { (site.linked(detail)) } }
            }
            @if !standing.is_empty() { p.dim { "To decide it now: " code { "git anchors check --gate " (shell_word(name)) } } }
            @if is_reviewed && site.is_served() { p { a href=(site.link(View::Reviews).with("gate", name)) { "What is to review for it" } } }
            pre { (definition) }
            p.dim { "From " (site.file(&policy_file(site), None)) }
        }
    }
}
